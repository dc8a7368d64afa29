"""The kernels against their definitions, and the chain against exact answers."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import stats
from scipy.special import softmax, xlogy

from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Parameters
from bnpclass.partitions.smooth_jumps import curves, moves
from bnpclass.partitions.smooth_jumps.family import SmoothJumpFamily
from bnpclass.partitions.smooth_jumps.guide import guide_shapes
from tests.monte_carlo import Z, assert_mean
from tests.partitions.smooth_jumps import reference

FAMILY = SmoothJumpFamily(
    capacity=4,
    axis=Axis(0.0, 1.0),
    alpha=1.0,
    beta=1.0,
    direction=0,
    sharp_probability=None,
    width_range=(0.1, 2.0),
    resolution=0,
)
VARIANTS = {
    "default": FAMILY,
    "increasing": replace(FAMILY, direction=1, alpha=0.5, beta=2.0),
    "decreasing ramps": replace(FAMILY, direction=-1, sharp_probability=0.0),
    "rounded": replace(FAMILY, resolution=16, alpha=2.0, sharp_probability=0.3),
}
COUNTS = np.array([0.2, 0.3, 0.2, 0.15, 0.15])
PROBES = np.array([0.05, 0.35, 0.6, 0.9])
each_variant = pytest.mark.parametrize("family", VARIANTS.values(), ids=VARIANTS)


def make_sampler(family, x, successes, trials):
    sampler = family.sampler(x[:, None], successes, trials)
    if family.resolution:  # a grid so rough that the second stage of acceptance has much to undo
        sampler = replace(sampler, coarse=curves.coarsen(sampler.fine, 2))
        assert len(sampler.coarse.knots) == 3
    return sampler


def run(rng, sampler, n_draws, n_proposals=40, power=1.0, tune=20):
    family = sampler.family
    parameters = Parameters(np.log(COUNTS), family.alpha, family.beta)
    chain, states = sampler.chain(family.start(rng, 2), parameters), []
    chain.advance(rng, tune * n_proposals, power)
    for _ in range(n_draws):
        chain.advance(rng, n_proposals, power)
        states.append(chain.draw(rng))
    return {name: np.array([state[name] for state in states]) for name in states[0]}


def assert_matches_weighted_prior(draws, family, log_likelihood):
    """Compare with importance sampling from the prior, allowing for the error of both."""
    exact = reference.draw_prior(np.random.default_rng(1), family, COUNTS, 100_000)
    weights = softmax(log_likelihood(exact))
    values = reference.features(exact, reference.evaluate(exact, PROBES, family.resolution))
    expected = weights @ values
    sampled = reference.features(draws, family.evaluate(draws, PROBES))
    batches = sampled.reshape(50, -1, len(expected)).mean(axis=1)
    variance = weights**2 @ (values - expected) ** 2 + batches.var(axis=0, ddof=1) / 50
    assert 1 / (weights @ weights) > 1000
    assert (abs(batches.mean(axis=0) - expected) <= Z * np.sqrt(variance) + 1e-9).all()


@each_variant
def test_curves_match_the_definition_in_any_order_of_slots(family):
    rng = np.random.default_rng(0)
    draws = reference.draw_prior(rng, family, COUNTS, 200)
    x = np.concatenate([rng.random(50), draws["jumps"][:20, 0], [0, 1, 0.5, 0.5]])
    expected = reference.evaluate(draws, x, family.resolution)
    for row, count in enumerate(draws["n_jumps"]):
        order = rng.permutation(count)
        for name in ("jumps", "widths"):
            draws[name][row, :count] = draws[name][row, order]
        if family.direction:
            rng.shuffle(draws["heights"][row, : count + 1])
    np.testing.assert_allclose(family.evaluate(draws, x), expected, atol=1e-13)
    mean = family.mean(draws | {"mean_heights": draws["heights"]}, x)
    np.testing.assert_allclose(mean, expected.mean(axis=0), atol=1e-13)
    steps = family.direction * np.diff(expected[:, np.argsort(x)])
    assert (steps >= -1e-13).all()


@each_variant
def test_likelihood_matches_a_sum_over_rows(family):
    rng = np.random.default_rng(0)
    draws = reference.draw_prior(rng, family, COUNTS, 50)
    x = np.concatenate([rng.random(200).round(2), draws["jumps"][:, 0]])
    trials = rng.integers(0, 30, len(x))
    successes = rng.binomial(trials, x)
    f = reference.evaluate(draws, x, family.resolution)
    expected = (xlogy(successes, f) + xlogy(trials - successes, 1 - f)).sum(axis=1)
    grid = family.sampler(x[:, None], successes, trials).fine
    pairs = zip(family.curves(draws), draws["n_jumps"], strict=True)
    actual = [curves.log_likelihood(grid, curve[: count + 1]) for curve, count in pairs]
    np.testing.assert_allclose(actual, expected, rtol=1e-10)


def test_the_size_of_a_sharp_jump_is_the_discontinuity():
    draws = reference.draw_prior(np.random.default_rng(0), FAMILY, COUNTS, 300)
    jumps = FAMILY.list_jumps(draws)
    for slot in range(FAMILY.capacity):
        at = draws["jumps"][:, [slot]]
        step = (reference.evaluate(draws, at) - reference.evaluate(draws, at - 1e-12))[:, 0]
        sharp = (slot < draws["n_jumps"]) & (draws["widths"][:, slot] == 0)
        assert sharp.any()
        np.testing.assert_allclose(jumps.sizes[sharp, slot], step[sharp], atol=1e-9)
    assert not jumps.sizes[np.isinf(jumps.locations)].any()


def test_a_death_undoes_a_birth():
    curve = np.array([[-np.inf, 0, 0.2], [0.4, 0.3, 0.6]])
    heights = moves.HeightPrior(2.0, 3.0, 1)
    born = moves.birth(np.random.default_rng(0), curve, np.log(COUNTS), FAMILY.width_prior, heights)
    died = moves.death(born.curve, born.first + 1, np.log(COUNTS), heights)
    # The count's ratio, 3 times the orderings, and 1 / B(2, 3).
    assert born.log_ratio == pytest.approx(np.log(0.2 / 0.3 * 3 * 12))
    assert died.log_ratio == pytest.approx(-born.log_ratio)
    np.testing.assert_array_equal(died.curve, curve)


@each_variant
@pytest.mark.slow_after_first
def test_the_prior_returns_with_the_likelihood_off(family):
    rng = np.random.default_rng(0)
    x = np.linspace(0, 1, 30)
    sampler = make_sampler(family, x, rng.binomial(50, x), np.full(30, 50))
    draws = run(rng, sampler, 2500, power=0.0)
    assert_matches_weighted_prior(draws, family, lambda exact: np.zeros(len(exact["jumps"])))
    if family.sharp_probability is None:  # the unused slots continue the urn
        zeros = (draws["widths"] == 0).sum(axis=1)
        assert_mean(zeros[:, None] == np.arange(5), 0.2)


@each_variant
@pytest.mark.slow_after_first
def test_the_posterior_matches_importance_sampling(family):
    rng = np.random.default_rng(0)
    x = np.linspace(0.02, 0.98, 14)
    trials = np.full(14, 2)
    successes = np.array([0, 0, 0, 1, 0, 0, 1, 1, 2, 1, 2, 2, 1, 2])[:: family.direction or 1]

    def log_likelihood(exact):
        f = reference.evaluate(exact, x, family.resolution)
        return (xlogy(successes, f) + xlogy(trials - successes, 1 - f)).sum(axis=1)

    draws = run(rng, make_sampler(family, x, successes, trials), 4000)
    assert_matches_weighted_prior(draws, family, log_likelihood)


@pytest.mark.slow
def test_gliding_alone_keeps_the_posterior():
    """Its ratio matters with many trials, where the truth is the only exact draw to start from."""
    rng = np.random.default_rng(0)
    family, x, trials = (
        replace(FAMILY, sharp_probability=0.1),
        np.linspace(0, 1, 8),
        np.full(8, 200),
    )
    truths = reference.draw_prior(rng, family, [0, 0.5, 0.5, 0, 0], 1500)
    prior, changes = moves.HeightPrior(1.0, 1.0, 0), []
    for padded, count, f in zip(
        family.curves(truths), truths["n_jumps"], reference.evaluate(truths, x), strict=True
    ):
        grid = family.sampler(x[:, None], rng.binomial(trials, f), trials).fine
        curve = start = padded[: count + 1]
        current = curves.log_likelihood(grid, curve)
        for _ in range(30):
            new, log_ratio = moves.glide(rng, curve, grid, family.width_prior, prior, 1.0)
            proposed = curves.log_likelihood(grid, new)
            if np.log(rng.random()) < log_ratio + proposed - current:
                curve, current = new, proposed
        # A wrong ratio drifts toward shapes with more Fisher information, where steps are short.
        before, after = (
            [
                np.log(c[1:, 1] + 0.01).sum(),
                guide_shapes(rng, grid, 1.0, c, 1, len(c), 1.0, c, False),
            ]
            for c in (start, curve)
        )
        changes.append(np.subtract(after, before))
    assert np.mean(np.array(changes) != 0) > 0.8
    assert_mean(changes, 0)


@pytest.mark.parametrize("name", ["default", "increasing"])
@pytest.mark.slow
def test_simulation_based_calibration(name):
    rng, family, n_runs, n_draws = np.random.default_rng(0), VARIANTS[name], 200, 19
    x, trials = np.linspace(0, 1, 12), np.full(12, 40)
    truths = reference.draw_prior(rng, family, COUNTS, n_runs)
    targets = reference.features(truths, reference.evaluate(truths, PROBES))
    ranks = []
    for f, target in zip(reference.evaluate(truths, x), targets, strict=True):
        sampler = make_sampler(family, x, rng.binomial(trials, f), trials)
        draws = run(rng, sampler, n_draws, n_proposals=150, tune=4)
        values = reference.features(draws, family.evaluate(draws, PROBES))
        ties = (values == target).sum(axis=0)
        ranks.append((values < target).sum(axis=0) + rng.random(len(target)) * (ties + 1))
    assert stats.kstest(np.array(ranks) / (n_draws + 1), "uniform").pvalue.min() > 1e-4
