"""Effects and extremes, against the draws and contrasts of saved fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.special import logit

import bnpclass as bnp
from tests.data.record_kinds import FOLDER, make_frame

ENDS = ["median", "lower", "upper"]
QUANTILES = [0.5, 0.05, 0.95]
FRAME = make_frame()


def saved(kind):
    return bnp.load(FOLDER / f"format_2_pymc6_{kind}.nc")


def test_an_effect_is_the_odds_ratio_of_the_draws(steps_fit):
    f = logit(steps_fit.draws([0.2, 0.8, 0.5]).stack(sample=["chain", "draw"]).to_numpy())
    found = steps_fit.effect([0.2, 0.8, 0.5], 0.5)
    expected = np.exp(np.quantile(f - f[-1], QUANTILES, axis=1))
    np.testing.assert_allclose(found[ENDS].to_dataarray(), expected)
    assert found.attrs == {"ci_prob": 0.9, "measure": "odds_ratio", "reference": "x 0.5"}


@pytest.mark.parametrize(
    ("kind", "x", "reference"), [("by", 0.2, 0.7), ("groups", 0.9, 0.1), ("arms", "c", "b")]
)
def test_an_adjusted_effect_is_the_conditional_ratio(kind, x, reference):
    fit = saved(kind)
    expected = fit.contrast(x, reference, kind="conditional_odds_ratio")[ENDS]
    found = fit.effect([x], reference)[ENDS].to_dataarray().squeeze("point")
    np.testing.assert_allclose(found.T, expected.squeeze())


def test_each_class_is_set_against_the_rest():
    fit, rows = saved("classes"), FRAME[["x", "z", "town"]].iloc[[0, 2]]
    f = logit(fit.draws(rows).stack(sample=["chain", "draw"]).to_numpy())
    found = fit.effect(rows[:1], rows[1:])["median"].squeeze("point")
    np.testing.assert_allclose(np.log(found), np.median(f[0] - f[1], axis=1), rtol=1e-5)
    assert list(found["class"]) == list(fit.classes)


def test_the_effect_of_a_term_is_a_difference():
    fit = saved("term")
    f, found = fit.draws([0.9, 0.1]), fit.effect([0.9], 0.1)
    assert found.attrs["measure"] == "difference"
    assert found["median"].item() == pytest.approx((f[..., 0] - f[..., 1]).median().item())


def test_the_default_reference_is_typical_and_shared():
    median = np.sort(FRAME["x"])[len(FRAME) // 2 - 1]
    assert saved("by").effect().identical(saved("by").effect(reference=median))
    levels = saved("arms").effect()
    assert list(levels["x"]) == ["a", "b", "c"]
    assert (levels["upper"][:, 0] == 1).all()


def test_bad_points_are_refused_or_warned_of(steps_fit):
    with pytest.raises(ValueError, match="reference must be one point"):
        steps_fit.effect(reference=[0.1, 0.2])
    with pytest.warns(UserWarning, match="outside the domain"):
        steps_fit.effect(reference=7)
    with pytest.raises(ValueError, match=r"minimum\(\) needs one covariate"):
        saved("holes").minimum()


def test_extremes_of_steps_span_their_cell():
    table = pd.DataFrame({"day": pd.date_range("2020-01-01", periods=9), "n": 2000})
    table["k"] = np.repeat([1500, 200, 1000], 3)
    options = {"trials": "n", "method": "exact", "draws": 100, "random_seed": 0}
    prior = bnp.StepFunction(n_jumps=2)
    fit = bnp.fit("day", "k", data=table, prior=prior, **options)
    low, high = fit.minimum().squeeze(), fit.maximum().squeeze()
    days = table["day"]
    assert days[2] < low["lower"] <= days[3] < low["median"] < days[5] <= low["upper"] < days[6]
    assert low["value_lower"] < 0.1 < low["value_upper"] < 0.11
    assert (low["probability_edge"], high["probability_edge"]) == (0, 1)
    assert high["value"] == pytest.approx(0.75, abs=0.01)


def test_a_fit_keeps_its_interval_probability(tmp_path):
    data = bnp.datasets.simulate("steps", n=100, random_seed=0)
    fit = bnp.fit("x", "y", data=data, method="exact", draws=50, ci_prob=0.5, random_seed=0)
    fit.save(tmp_path / "fit.nc")
    for copy in (bnp.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        assert copy.curve().identical(fit.curve(ci_prob=0.5))
    results = fit.effect(), fit.minimum(), fit.contrast(0.2, 0.8), fit.crossing()
    assert {result.attrs["ci_prob"] for result in results} == {0.5}
    assert fit.curve(ci_prob=0.8).attrs["ci_prob"] == 0.8
    assert "50% pointwise band" in fit.plot().get_legend_handles_labels()[1]
    assert "50% interval" in repr(fit)
    with pytest.raises(ValueError, match="ci_prob must be between 0 and 1"):
        bnp.fit("x", "y", data=data, ci_prob=95)
