from itertools import permutations

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit

import bnpclass as bnp
from bnpclass.results.prediction import explanation

QUICK = {"chains": 1, "draws": 40, "tune": 30, "random_seed": 0, "progressbar": False}
NAMES = ["a", "b", "c", "kind"]
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")


@pytest.fixture(scope="module")
def frame():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(150, 3)), columns=NAMES[:3])
    frame["kind"], frame["n"] = rng.choice(["p", "$q$", "r"], 150), rng.integers(1, 6, 150)
    f = 3 * (frame.a > 0) * (frame.kind == "p") + frame.b * frame.c - frame.b
    frame["y"] = rng.binomial(frame.n, expit(f))
    return frame.assign(grade=np.minimum(frame.y, 2))


def by_definition(fit, frame, row, link, weights):
    """Return the baseline and the mean over all orders, by draw."""

    def value(chosen):
        hybrids = frame.assign(**{name: row[name] for name in chosen})
        return np.average(link(fit.draws(hybrids, standardize=False)[0]), 1, weights)

    orders = list(permutations(NAMES))
    values = {s: value(s) for s in {frozenset(o[:k]) for o in orders for k in range(5)}}
    parts = {"baseline": values[frozenset()]}
    for name in NAMES:
        befores = [frozenset(order[: order.index(name)]) for order in orders]
        parts[name] = np.mean([values[s | {name}] - values[s] for s in befores], axis=0)
    return parts


def centered(p):
    return np.log(p) - np.log(p).mean("class")


@pytest.mark.parametrize(
    ("x", "options", "link"),
    [
        (NAMES, {"y": "y", "trials": "n"}, logit),
        (NAMES, {"y": "y", "trials": "n", "prior": bnp.Piecewise(max_order=1)}, logit),
        (NAMES, {"y": "y", "trials": "n", "prior": bnp.Voronoi()}, logit),
        (NAMES, {"y": "grade", "likelihood": "categorical"}, centered),
        (
            "a",
            {"y": "y", "likelihood": "poisson", "by": "kind", "adjust": "b", "offset": "c"},
            np.log,
        ),
    ],
)
def test_contributions_are_the_shapley_values(frame, x, options, link):
    fit = bnp.fit(x, data=frame, **options, **QUICK)
    table = fit.explain(frame[3:5])
    assert table.attrs["is_exact"]
    weights = frame.n if "trials" in options else None
    parts = by_definition(fit, frame, frame.iloc[4], link, weights)
    if link is np.log:  # the mean averages over extra variation, which the predictor leaves out
        trace = fit.idata["posterior"]
        parts["baseline"] -= (trace["has_extra"] * trace["extra_sd"].values ** 2 / 2).values.ravel()
        parts["baseline"] -= fit._posterior.derived["extra_shift"]
    for name, draws in parts.items():
        expected = [draws.mean(axis=0), *np.quantile(draws, [0.05, 0.95], axis=0)]
        found = table.xs((1, name), level=("row", "term"))[["mean", "lower", "upper"]]
        assert_allclose(found.T.squeeze(), expected, atol=1e-6)


def test_sampled_sums_are_close_and_still_add_up(frame, monkeypatch):
    fit = bnp.fit(NAMES, "y", trials="n", data=frame, **QUICK)
    exact = fit.explain(frame[:5])
    monkeypatch.setattr(explanation, "MAX_HYBRIDS", 2000)
    sampled = fit.explain(frame[:5])
    assert not sampled.attrs["is_exact"]
    assert_allclose(
        sampled["mean"], exact["mean"], atol=3 / 250**0.5
    )  # parts have an sd of about 1
    predictors = logit(fit.draws(frame[:5])).mean(["chain", "draw"])
    assert_allclose(sampled["mean"].groupby("row").sum(), predictors)
    labels = [
        text.get_text()
        for text in fit.plot(kind="explanation", row=frame.iloc[0]).get_yticklabels()
    ]
    assert f"b = {frame.b[0]:.4g}" in labels
    with pytest.raises(ValueError, match="draws one row"):
        fit.plot(kind="explanation", row=frame[:2])
