import numpy as np
import pandas as pd
import pytest

import bnpclass as bnp
from bnpclass.inputs.reading import read_observations

X, Y, FREQUENCIES = [1, 1, 2, 2], [False, True, False, True], [16, 4, 4, 16]
EXACT = {"method": "exact", "draws": 250, "random_seed": 0, "progressbar": False}
# R's UCBAdmissions (Bickel, Hammel and O'Connell, 1975), as as.data.frame lays it out
ADMISSIONS = pd.DataFrame(
    {
        "Admit": ["Admitted", "Rejected"] * 12,
        "Gender": ["Male", "Male", "Female", "Female"] * 6,
        "Dept": np.repeat(list("ABCDEF"), 4),
        "Freq": np.ravel(
            [
                [512, 313, 89, 19, 353, 207, 17, 8, 120, 205, 202, 391],
                [138, 279, 131, 244, 53, 138, 94, 299, 22, 351, 24, 317],
            ]
        ),
    }
)


@pytest.fixture(scope="module")
def pair():
    """A weighted fit, and the fit of the rows that it stands for."""
    expanded = np.repeat(X, FREQUENCIES), np.repeat(Y, FREQUENCIES)
    return bnp.fit(X, Y, weights=FREQUENCIES, **EXACT), bnp.fit(*expanded, **EXACT)


def test_weighted_rows_give_the_posterior_of_the_expanded_rows(pair):
    weighted, expanded = pair
    np.testing.assert_allclose(weighted.predict([1, 2]), [0.2, 0.8], atol=0.03)
    np.testing.assert_allclose(weighted.predict([1, 2]), expanded.predict([1, 2]))
    assert weighted.log_evidence == pytest.approx(expanded.log_evidence)


def test_loo_leaves_out_one_copy_of_a_row(pair):
    weighted, expanded = (fit.loo() for fit in pair)
    for name in ("elpd", "se", "p", "n_data_points", "elpd_i"):
        np.testing.assert_allclose(getattr(weighted, name), getattr(expanded, name), rtol=0.01)


def test_predictive_checks_see_the_expanded_rows(pair):
    weighted, expanded = (fit.posterior_predictive() for fit in pair)
    assert weighted["observed_data"]["y"].equals(expanded["observed_data"]["y"])
    assert weighted["posterior_predictive"]["y"].shape == (4, 250, 40)
    assert pair[0].idata["observed_data"]["y"].size == 4


def test_weights_are_saved_and_described(pair, tmp_path):
    pair[0].save(tmp_path / "fit.nc")
    assert bnp.load(tmp_path / "fit.nc").observations.describe() == (
        "4 rows (40 with their weights), 20 events (y = 'True' counted as 1); no rows dropped."
    )


def test_admissions_are_read_as_they_come():
    data = read_observations(
        ["Gender", "Dept"], "Admit", data=ADMISSIONS, weights="Freq", positive="Admitted"
    )
    assert (data.successes.sum(), data.trials.sum(), data.has_labels) == (1755, 4526, True)


def test_a_sample_of_weighted_rows_is_one_of_the_expanded_rows():
    data = read_observations(np.arange(2000) // 2, [0, 1] * 1000, weights=[900, 100] * 1000)
    sample = data.sample(np.random.default_rng(0), 1000)
    assert sample.trials.max() == 1
    assert sample.successes.mean() == pytest.approx(0.1, abs=4 * np.sqrt(0.09 / 1000))


def test_weights_repeat_rows_of_counts():
    data = read_observations([1, 2], [1, 3], trials=5, weights=[2, 10**9])
    assert data.successes.tolist() == [2, 3 * 10**9] and data.trials.tolist() == [10, 5 * 10**9]
    assert data.unweighted().successes.tolist() == [1, 3] and not data.has_labels


def test_a_row_of_weight_zero_is_not_there():
    data = read_observations([1, 99, None, 2], ["no", "?", "no", "yes"], weights=[2, 0, 0, 3])
    assert data.x.tolist() == [[1], [2]] and data.n_dropped == 0
    distances = np.abs(np.subtract.outer([0, 1, 3], [0, 1, 3]))
    data = read_observations(distances, [0, 1, 1], weights=[2, 0, 3], pairwise=True)
    assert data.x.tolist() == [[0, 3], [3, 0]]


@pytest.mark.parametrize(
    ("weights", "message"),
    [
        ([1, 1, 1, 0.5], "0.5. .* in survey="),
        ([1, 1, 1, -1], "negative"),
        ([1, 1, 1, None], "1 in 'weights'"),
        (list("abcd"), "With weights=, 'weights' must hold counts"),
        ([1, 1], "lengths differ"),
        (0, "no rows"),
        (10**12, "limit"),
    ],
)
def test_bad_weights_are_refused(weights, message):
    with pytest.raises(ValueError, match=message):
        read_observations(X, Y, weights=weights)


@pytest.mark.parametrize("y", [Y, pd.array(Y), pd.Categorical(Y), ["no", "yes"] * 2])
def test_frequencies_given_as_trials_are_refused(y):
    with pytest.raises(ValueError, match="weights="):
        read_observations(X, y, trials=FREQUENCIES)


def test_zeros_and_ones_with_trials_warn_only_if_they_come_in_pairs():
    with pytest.warns(UserWarning, match="weights="):
        read_observations(X, [0, 1, 0, 1], trials=FREQUENCIES)
    with pytest.warns(UserWarning, match="weights="):
        read_observations([1, 1, 2, 2, 3, 4], [0, 1, 0, 1, 1, 1], trials=[16, 4, 4, 16, 20, 20])
    assert read_observations([1, 2, 3, 4], [0, 1, 0, 1], trials=FREQUENCIES).trials.sum() == 40


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # the chains are short
@pytest.mark.parametrize("name", [name for name, _ in bnp.PRIORS.values()])
def test_every_prior_takes_weights(name):
    settings = {"draws": 200, "tune": 200, "chains": 2, "cores": 1, "random_seed": 0}
    weights = 50 * np.array(FREQUENCIES)
    fit = bnp.fit(X, Y, weights=weights, prior=getattr(bnp, name)(), progressbar=False, **settings)
    np.testing.assert_allclose(fit.predict([1, 2]), [0.2, 0.8], atol=0.01)
    entropy = -0.2 * np.log(0.2) - 0.8 * np.log(0.8)
    assert fit.loo().elpd == pytest.approx(-2000 * entropy - 2, abs=1)  # less a unit per rate
