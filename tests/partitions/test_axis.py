import numpy as np
import pandas as pd
import pytest

import bnpclass as bnp
from bnpclass.inputs.reading import read_observations
from bnpclass.partitions.axis import Axis
from bnpclass.priors.advice import advise

DOSES = np.array([0, 0.01, 0.1, 1, 10, 100, 1000])


def exact(x, events, trials, prior):
    return bnp.fit(x, events, trials=trials, prior=prior, method="exact", draws=50, random_seed=0)


def test_a_zero_control_lies_one_step_below_the_least_dose():
    axis = Axis.on_logs(0.0, 1000.0, DOSES)
    np.testing.assert_allclose(axis.to_unit(DOSES), np.arange(7) / 6, atol=1e-15)
    np.testing.assert_allclose(axis.spaced(7), DOSES)
    assert axis.to_unit(np.array([-1.0, 0.005, 1e9])) == pytest.approx([0, 1 / 12, 1])
    positions = np.linspace(0, 1, 50)
    np.testing.assert_allclose(axis.to_unit(axis.from_unit(positions)), positions, atol=1e-14)


def test_the_log_scale_is_the_linear_scale_of_the_logarithms(tmp_path):
    events, at = [2, 5, 20, 33, 38, 39], np.array([0.02, 0.3, 700])
    exact(DOSES[1:], events, 40, bnp.StepFunction(scale="log")).save(tmp_path / "fit.nc")
    logs = exact(np.log(DOSES[1:]), events, 40, bnp.StepFunction())
    np.testing.assert_allclose(bnp.load(tmp_path / "fit.nc").predict(at), logs.predict(np.log(at)))


@pytest.mark.parametrize(
    ("x", "words"),
    [([-1, 1], "logarithms already"), (pd.date_range("2020-01-01", periods=2), "holds dates")],
)
def test_what_has_no_logarithm_is_refused(x, words):
    with pytest.raises(ValueError, match=words):
        exact(x, [1, 2], 5, bnp.StepFunction(scale="log"))


@pytest.mark.parametrize("prior", [bnp.StepFunction(scale="rank"), bnp.Dyadic()], ids=repr)
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("start", [0, 1, -3])
def test_a_dose_is_found_whatever_its_rounding(prior, dtype, start):
    computed = (np.arange(start, start + 5) * 0.1).astype(dtype)
    typed = computed.astype(float).round(1)
    for fitted, asked in [(computed, typed), (typed, computed)]:
        fit = exact(fitted, [5, 45, 5, 45, 5], 50, prior)
        np.testing.assert_allclose(fit.predict(asked), fit.predict(fitted))
        np.testing.assert_allclose(fit.draws(asked), fit.draws(fitted))


@pytest.mark.parametrize(
    "prior", [bnp.StepFunction(), bnp.StepFunction(domain=(0, 3)), bnp.Dyadic()], ids=repr
)
def test_a_row_without_trials_changes_nothing(prior):
    with_row = exact([0, 1, 2, 3, 50], [2, 3, 7, 8, 0], [10, 10, 10, 10, 0], prior)
    without = exact([0, 1, 2, 3], [2, 3, 7, 8], 10, prior)
    np.testing.assert_allclose(with_row.predict([0, 1.5, 3]), without.predict([0, 1.5, 3]))


@pytest.mark.parametrize("prior", [bnp.StepFunction, bnp.Dyadic])
@pytest.mark.parametrize("last", [99_999, 81])
def test_a_domain_does_not_silence_the_warning_about_crowded_values(prior, last):
    ages = np.append(np.arange(20, 81), last)
    with pytest.warns(UserWarning, match="of its domain .* narrow the domain"):
        exact(ages, 3 + 4 * (ages > 50), 10, prior(domain=(0, 1e5)))


def test_a_row_at_a_cutoff_is_past_it_whatever_its_rounding():
    doses = (np.arange(1, 11) / 10).astype(np.float32)
    family = bnp.Piecewise(cutoffs=0.7).freeze(read_observations(doses, [3] * 10, trials=9))
    assert np.sum(doses.astype(float) >= family.recipe.cutoffs[0]) == 4


def test_a_wild_exposure_is_named_in_an_adjusted_fit():
    ages = np.append(np.arange(20, 81), 99_999)
    data = read_observations(ages, ages > 50, roles={"adjust": ages % 2})
    assert "far from its other values in 1 row, as at 99999" in advise(bnp.Piecewise(), data)[0]
