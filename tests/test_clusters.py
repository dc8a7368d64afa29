"""Clusters and adjusters that used to lend the exposure an effect which it does not have."""

import re

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

import bnpclass as bnp
from bnpclass.likelihoods.binomial import LogOdds
from bnpclass.results.adjusted import loo

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(chain|draws|sample size|shape|overlaps).*:UserWarning"
)
QUICK = {"draws": 150, "tune": 40, "chains": 1, "random_seed": 0, "progressbar": False}


def log_ratio(fit, a=1, b=0):
    """Return the median and the 99% interval."""
    row = fit.contrast(a, b, kind="conditional_odds_ratio", ci_prob=0.99).iloc[0]
    return np.log(row[["median", "lower", "upper"]].to_numpy(float))


def said(fit):
    return " ".join(repr(fit).split())


def families(seed, n=1000):
    rng, family = np.random.default_rng(seed), np.arange(3 * n) // 3
    x, y = 1 * (rng.random((2, 3 * n)) < expit(1.5 * rng.standard_normal(n)[family]))
    return pd.DataFrame({"x": x, "family": family, "y": y})


@pytest.fixture(scope="module")
def fit():
    return bnp.fit("x", "y", data=families(0), groups="family", **QUICK)


def test_an_exposure_does_not_absorb_the_differences_between_clusters(fit):
    _, lower, upper = log_ratio(fit)
    assert -0.6 < lower < 0 < upper < 0.6  # random intercepts alone give 1.1
    assert abs(fit.coefficients().loc["sd(family)", "mean"] - 1.5) < 0.25
    assert "rests on comparisons within clusters of family" in said(fit)
    assert "they disagree is above 0.99" in said(fit)


def test_standardizing_holds_the_means_fixed_and_so_does_a_saved_fit(fit, tmp_path):
    fit.save(tmp_path / "fit.nc")
    rows = bnp.load(tmp_path / "fit.nc").predict(families(0).assign(x=1))
    assert_allclose(fit.curve([1])["mean"], rows.mean(), atol=1e-5)


def test_a_new_clusters_risk_is_that_of_new_rows_with_its_exposure(fit):
    seen = families(1, 100_000).groupby("x")["y"].mean()
    with pytest.warns(UserWarning, match="a new cluster"):
        assert_allclose(fit.predict({"x": [0, 1], "family": [-1, -2]}), seen, atol=0.03)


@pytest.mark.slow
@pytest.mark.parametrize("kind", ["curve", "category", "through an adjuster"])
def test_other_exposures_are_compared_within_clusters_too(kind):
    rng, group = np.random.default_rng(0), np.arange(3000) // 3
    u, (noise, other) = rng.standard_normal(1000)[group], rng.standard_normal((2, 3000))
    x, effect, roles, (a, b, truth) = 0.7 * (u + noise), 0.0, {}, (1, 0, 0.0)
    if kind == "curve":
        effect, truth = 0.5 * x**2 - 0.5, 0.5
    elif kind == "category":
        x, a, b = np.array(list("abc"))[np.digitize(x, [-0.5, 0.5])], "c", "a"
    else:  # the clusters' means of x have nothing to do with u
        x = noise + 0.7 * other
        roles = {"adjust": u + 0.7 * noise}
    y = rng.random(3000) < expit(1.5 * u + effect)
    _, lower, upper = log_ratio(bnp.fit(x, y, groups=group, **roles, **QUICK), a, b)
    assert truth - 0.8 < lower < truth < upper < truth + 0.8


@pytest.mark.parametrize(
    "roles", [{"groups": ["school", "room"]}, {"groups": "room", "adjust": "school"}]
)
@pytest.mark.slow_after_first
def test_classes_that_are_numbered_within_schools_are_clusters_of_their_own(roles):
    rng, unit = np.random.default_rng(0), np.arange(1800) // 30
    y = rng.random(1800) < expit(rng.normal(0, 1.5, 60)[unit])
    table = pd.DataFrame({"x": rng.random(60)[unit], "school": unit // 4, "room": unit % 4, "y": y})
    fit = bnp.fit("x", "y", data=table.astype({"school": "category"}), **roles, **QUICK)
    assert fit.thresholds().empty
    assert abs(fit.coefficients().loc["sd(school:room)", "mean"] - 1.5) < 0.5
    assert "between clusters of school:room, as it does not vary within them" in said(fit)
    assert np.corrcoef(fit.predict(table), table.groupby(unit)["y"].transform("mean"))[0, 1] > 0.99
    if "adjust" not in roles:
        assert fit.loo(leave_out="school").elpd < fit.loo().elpd - 30


def test_effects_within_a_cluster_are_integrated_out_with_it():
    rng, cell = np.random.default_rng(0), np.array([0, 0, 1, 2, 2, 2])
    successes, rest = rng.binomial(9, 0.3, 6), rng.normal(size=(1, 6))
    members, cells = (loo.sparse.csr_array(np.eye(k.max() + 1)[k]) for k in (cell // 2, cell))
    inner = cells, np.zeros((1, 3)), np.array([[0.8]])
    target = LogOdds(1.0 * successes, np.full(6, 9.0))
    found = loo._integrate([target], members, rest, np.zeros((1, 2)), np.array([[1.2]]), inner)
    grid, step = np.linspace(-8, 8, 321, retstep=True)
    logp = (successes * (rest + grid[:, None]) - 9 * np.logaddexp(0, rest + grid[:, None])) @ cells
    given = np.log(step * stats.norm.pdf(grid[:, None], grid, 0.8) @ np.exp(logp))
    both = given @ np.eye(2)[[0, 0, 1]] + stats.norm.logpdf(grid, 0, 1.2)[:, None]
    assert_allclose(found[0], logsumexp(both, axis=0) + np.log(step), atol=1e-3)


@pytest.mark.parametrize("is_balanced", [True, False])
def test_pairs_among_the_adjusters_give_the_odds_ratio_of_the_discordant_pairs(is_balanced):
    rng, (pair, x) = np.random.default_rng(0), np.divmod(np.arange(1200), 2)
    u = rng.standard_normal(600)[pair]
    x = x if is_balanced else 1 * (rng.random(1200) < expit(1.5 * u))
    y = 1 * (rng.random(1200) < expit(1.5 * u + x - 0.5))
    signs = np.diff(x)[::2] * np.diff(y)[::2]
    wins, losses = (signs > 0).sum(), (signs < 0).sum()
    fit = bnp.fit(x, y, adjust=pd.Series(pair, dtype="category"), **QUICK)
    # Free effects would double the log odds ratio.
    assert abs(log_ratio(fit)[0] - np.log(wins / losses)) < np.sqrt(1 / wins + 1 / losses)


def test_many_noise_adjusters_leave_the_odds_ratio_as_it_is():
    rng, x = np.random.default_rng(0), np.arange(150) % 2
    y = rng.random(150) < expit(x - 0.5)
    median, lower, upper = log_ratio(bnp.fit(x, y, adjust=rng.normal(size=(150, 50)), **QUICK))
    crude = np.diff(np.log([y[x == k].sum() / (~y[x == k]).sum() for k in (0, 1)])).item()
    assert abs(median - crude) < 0.5 and lower < 1 < upper < 3


def test_shrunk_adjusters_still_remove_their_confounding():
    rng = np.random.default_rng(0)
    z = rng.normal(size=(1000, 60))
    x, y = 1 * (rng.random((2, 1000)) < expit(0.2 * z.sum(axis=1)))
    _, lower, upper = log_ratio(bnp.fit(x, y, adjust=z, **QUICK))
    assert lower < 0 < upper < 0.8  # the crude log odds ratio is 1.2


@pytest.mark.slow
@pytest.mark.parametrize("likelihood", ["normal", "ordinal", "poisson", "survival"])
def test_every_outcome_is_compared_within_clusters(likelihood):
    rng, group = np.random.default_rng(0), np.arange(1200) // 3
    u = rng.standard_normal(400)[group]
    x, options = 1 * (rng.random(1200) < expit(2 * u)), {"likelihood": likelihood}
    unit = 1000 if likelihood == "normal" else 1
    if likelihood == "survival":  # with a competing event
        ends = np.column_stack([np.full(1200, 2), rng.exponential(np.exp([-u, 1 + 0 * u])).T])
        y, options = ends.argmin(axis=1), {"time": ends.min(axis=1), "positive": 1}
    else:
        y = {
            "normal": unit * (5 + u + rng.standard_normal(1200)),
            "ordinal": np.digitize(1.5 * u + rng.logistic(size=1200), [-1, 0, 1]),
            "poisson": rng.poisson(np.exp(u)),
        }[likelihood]
    fit = bnp.fit(x, y, groups=group, **options, **QUICK)
    ends = fit.effect([1], 0, ci_prob=0.99)[["lower", "upper"]].to_dataarray().to_numpy()
    lower, upper = ends.ravel() / unit if likelihood == "normal" else np.log(ends.ravel())
    assert -0.7 < lower < 0 < upper < 0.7
    assert "they disagree is above 0.99" in said(fit)
    spread = fit.coefficients()["mean"].iloc[-1] / unit
    assert spread == pytest.approx(1.5 if likelihood == "ordinal" else 1, rel=0.25)


def test_a_measurement_keeps_its_least_squares_effect_among_shrunk_levels():
    rng, pair = np.random.default_rng(0), np.arange(300) // 2
    u, z = rng.standard_normal(150)[pair], rng.standard_normal(300)
    x = 1 * (rng.random(300) < expit(2 * u))
    y = (u + x + z + 0.3 * rng.standard_normal(300)) / 500
    adjust = pd.DataFrame({"pair": pd.Categorical(pair), "z": z})
    fit = bnp.fit(x, y, adjust=adjust, likelihood="normal", **QUICK)
    slopes = np.linalg.lstsq(np.column_stack([x, z, np.eye(150)[pair]]), y)[0]
    assert fit.effect([1], 0)["median"].item() == pytest.approx(slopes[0], rel=0.04)


def test_a_level_is_marked_where_it_has_no_data():
    rng = np.random.default_rng(0)
    is_small = rng.random(1500) < 0.2
    x = rng.random(1500) * np.where(is_small, 3, 10)
    y = rng.random(1500) < expit(np.where(is_small, -1, 0.5 * x - 1))
    fit = bnp.fit(x, y, by=np.where(is_small, "small", "wide"), **QUICK)
    for result in (fit.curve([2, 9]), fit.effect([2, 9], 1)):
        assert result["has_data"].values.tolist() == [[True, False], [True, True]]
    assert fit.difference("small", "wide", [2, 9])["has_data"].values.tolist() == [True, False]
    with pytest.warns(UserWarning, match="is small, the data do not reach"):
        fit.contrast(9, 1)
    quoted = re.findall(r"(?:at|x) (\d[\d.]*\d)", said(fit).split("is wide:")[0])
    assert quoted and max(map(float, quoted)) <= 3
