"""The adjusted sampler against importance sampling from a prior written out in NumPy."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import bnpclass as bnp
from bnpclass.graph.counts import CountTable
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.observations import read_observations
from bnpclass.partitions.adjusted import effects
from bnpclass.additive.baselines import average_risk, condense
from bnpclass.terms.pieces.values import BLOCK
from tests.monte_carlo import Z, assert_mean

TABLE = pd.DataFrame(
    {
        "x": [0.0, 0.2, 0.5, 0.9, 1.0, 0.6, 0.3, 0.8],
        "z": [1.0, 0.0, 3.0, 2.0, 5.0, 4.0, 0.0, 3.0],
        "sex": list("ffffmmmm"),
        "town": list("aaaabbbb"),
        "ward": list("ppqqrrss"),
        "rater": list("uvuvvuuv"),
        "offset": [0.5, -0.5, 0.0, 1.0, -1.0, 0.0, 0.3, -0.3],
        "y": [0, 1, 2, 2, 0, 1, 0, 1],
        "n": [2, 2, 2, 2, 1, 2, 2, 1],
    }
)
CASES = {
    "one grouping": {"adjust": "z", "groups": "ward", "offset": "offset"},
    "nested and crossed": {"groups": ["town", "ward", "rater"]},
    "by": {"by": "sex", "groups": "rater"},
}


def sample(roles, draws):
    data = read_observations("x", "y", trials="n", data=TABLE, roles=roles)
    prior = bnp.Piecewise(shapes="jump", n_pieces=CountTable.geometric(0))
    return infer(prior, data, Settings(chains=1, draws=draws, tune=200, random_seed=0))


def draw_jumps(rng, size, positions, ratio, scales, rows=1.0):
    """Return the count and the sum of a geometric number of jumps, centered within `rows`."""
    counts, f = rng.geometric(1 - ratio, size) - 1, np.zeros((size, len(TABLE)))
    scale, masses = stats.loguniform(*scales).rvs(size, rng), TABLE["n"].to_numpy() * rows
    for k in range(counts.max()):
        alive = np.flatnonzero(counts > k)
        steps = 1.0 * (positions >= rng.random((len(alive), 1)))
        steps -= (steps @ masses / masses.sum())[:, None]
        f[alive] += rng.normal(0, scale[alive])[:, None] * steps * rows
    return counts, f


def draw_bends(rng, size, positions):
    """The same for an adjuster, whose pieces are jumps, ramps and kinks with Dirichlet shares."""
    counts, f = rng.geometric(0.35, size) - 1, np.zeros((size, len(TABLE)))
    scale = stats.loguniform(0.6, 3).rvs(size, rng)
    edges = rng.dirichlet([1, 1, 1], size).cumsum(axis=1)
    for k in range(counts.max()):
        alive = np.flatnonzero(counts > k)
        column = len(alive), 1
        past = (positions - rng.random(column)) * rng.choice([-1, 1], column)
        width = stats.loguniform(0.1, 0.8).rvs(column, rng)
        t = np.clip(past / width + 0.5, 0, 1)
        shapes = [past > 0, t * t * (3 - 2 * t) * np.maximum(1, 2 * width), 4 * past.clip(0)]
        piece = np.choose((rng.random(column) > edges[alive]).sum(axis=1, keepdims=True), shapes)
        piece = piece - np.average(piece, axis=1, weights=TABLE["n"], keepdims=True)
        f[alive] += rng.normal(0, scale[alive])[:, None] * piece
    return counts, f


def reference(roles, positions, size):
    """Return the posterior means of what `summarize` lists, and their standard errors."""
    rng, masses = np.random.default_rng(1), TABLE["n"].to_numpy() / TABLE["n"].sum()

    def line(name, intercept, slope):
        centered = TABLE[name].to_numpy() - masses @ TABLE[name]
        a, b = rng.standard_t(7, (2, size, 1))
        return intercept * a + slope * b * centered / np.sqrt(masses @ centered**2)

    x = TABLE["x"].to_numpy()
    count, f = draw_jumps(rng, size, x, 0.5, (0.7, 6))
    f, others, sds = f + line("x", 5, 2.5), np.zeros(size), []
    for level in "fm" if "by" in roles else "":
        rows = (TABLE["sex"] == level).to_numpy()
        own, jumps = draw_jumps(rng, size, x, 0.25, (0.7, 6), rows)
        f, others = f + jumps + line("x", 2.5, 1.0) * rows, others + own
    if "adjust" in roles:
        others, bends = draw_bends(rng, size, positions)
        f += bends + line("z", 0, 2.5) + (TABLE["offset"] - masses @ TABLE["offset"]).to_numpy()
    for name in np.atleast_1d(roles["groups"]):
        sds.append(abs(rng.normal(0, 2, size)))
        index = pd.factorize(TABLE[name])[0]
        f += sds[-1][:, None] * rng.standard_normal((size, index.max() + 1))[:, index]
    weights = softmax(f @ TABLE["y"].to_numpy() - np.logaddexp(0, f) @ TABLE["n"].to_numpy())
    values = np.column_stack([count == 0, others == 0, *sds, expit(f)])
    means = weights @ values
    return means, np.sqrt(weights**2 @ (values - means) ** 2)


def summarize(posterior):
    draws = posterior.draws
    others = (draws["pieces"][:, :, 0, BLOCK] > 0).sum(axis=1)
    risks = posterior.evaluate(posterior.observations.x)
    return np.column_stack([draws["n_pieces"] == others, others == 0, draws["cluster_sd"], risks])


def check(roles, n_draws, size):
    posterior = sample(roles, n_draws)
    positions = posterior.family.adjusters.positions(posterior.observations.x).ravel()
    expected, errors = reference(roles, positions, size)
    batches = summarize(posterior).reshape(25, n_draws // 25, -1).mean(axis=1)
    spread = np.hypot(errors, batches.std(axis=0, ddof=1) / 5) + 1e-12
    assert (abs(batches.mean(axis=0) - expected) / spread).max() < Z


def test_the_posterior_with_clusters_an_adjuster_and_an_offset_is_exact():
    check(CASES["one grouping"], 2500, 200_000)


@pytest.mark.slow
@pytest.mark.parametrize("case", ["nested and crossed", "by"])
def test_the_posterior_with_several_groupings_or_curves_is_exact(case):
    check(CASES[case], 4000, 500_000)


@pytest.mark.slow
def test_a_move_of_the_sd_without_its_jacobian_is_caught(monkeypatch):
    right = effects._Given.carry

    def wrong(self, values, old, new):
        carried, logp, log_ratio = right(self, values, old, new)
        return carried, logp, log_ratio - np.log(self._normal(new)[1] / self._normal(old)[1]).sum()

    monkeypatch.setattr(effects._Given, "carry", wrong)
    with pytest.raises(AssertionError):
        check(CASES["one grouping"], 2500, 200_000)


def test_a_trade_between_nested_effects_keeps_their_sums_and_their_prior():
    rng, parents = np.random.default_rng(0), np.arange(30_000) // 3
    children, elders = rng.normal(0, 0.5, 30_000), rng.normal(0, 2, 10_000)
    sums, before = children + elders[parents], elders.copy()
    effects._trade(rng, children, elders, parents, 0.5, 2.0)
    np.testing.assert_allclose(children + elders[parents], sums, atol=1e-12)
    assert (elders != before).all()
    assert_mean(children**2, 0.25)
    assert_mean(elders**2, 4.0)


@pytest.mark.parametrize(("spread", "tolerance"), [(0.0, 1e-9), (2.0, 1e-5), (6.0, 1e-3)])
def test_condensed_baselines_give_the_mean_risk_over_all_rows(spread, tolerance):
    rng = np.random.default_rng(0)
    baselines, masses = spread * rng.standard_normal(3000) - 1, rng.dirichlet(np.ones(3000))
    log_odds = np.linspace(-15, 15, 61)
    nodes, shares = condense(baselines, masses)
    found = average_risk(log_odds[None], nodes[None], shares[None])[0]
    np.testing.assert_allclose(found, expit(log_odds[:, None] + baselines) @ masses, atol=tolerance)
