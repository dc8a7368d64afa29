"""The proposals that the data guide, in both samplers that use them."""

from functools import partial

import numpy as np
import pytest
from scipy.stats import chi2_contingency

import bnpclass as bnp
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.jumps import bands, moves
from bnpclass.partitions.smooth_jumps import moves as smooth
from tests.monte_carlo import assert_mean
from tests.partitions.smooth_jumps import reference
from tests.partitions.smooth_jumps.test_moves import (
    COUNTS,
    VARIANTS,
)

# Wide boxes that overlap, so that these moves are often accepted under the prior.
BOXES = np.array(
    [(2, 0.4, 0.0, 0.6, 0.3, 1.0), (2, 0.2, 0.1, 0.4, 0.4, 0.9), (1, 0.4, 0.2, 0.9, 0.2, 0.9)]
)
NO_DATA = np.zeros((0, 1)), np.zeros(0, int), np.zeros(0, int)


def spike(at, events, n=2000):
    return np.arange(n), np.where(np.arange(n) == at, events, 20)


def find(x, successes, trials):
    trials = np.broadcast_to(trials, len(x))
    return bands.find_bands(Axis(x.min(), x.max()).tally(x, successes, trials))


def test_the_scan_finds_a_band_on_a_trend_and_none_in_noise():
    rng, x = np.random.default_rng(0), np.arange(3000)
    rates = np.where((x >= 1200) & (x < 1206), 0.15, 0.1 + x / 4000)
    assert (1200, 1206) in [band[1:] for band in find(x, rng.binomial(100, rates), 100)]
    assert all(log_odds < 2 for log_odds, *_ in find(x, rng.binomial(100, 0.3, 3000), 100))


def test_the_score_is_the_weaker_contrast_with_a_flank():
    log_odds, start, stop = find(*spike(700, 70), 100)[0]
    table = [[70, 30], [80 * 20, 80 * 80]]
    deviance = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert (start, stop) == (700, 701)
    assert log_odds == pytest.approx(deviance / 2 - 2 * np.log(1999))


def drift(starts, step, describe):
    """Return how one birth or death changes exact draws from the prior: not at all, on average."""
    rng = np.random.default_rng(0)
    changes = np.array(
        [
            np.subtract(describe(step(rng, each, rng.random() < 0.5)), describe(each))
            for each in starts
        ]
    )
    assert np.mean(changes[:, 0] != 0) > 0.03
    return changes


def sharp_step(rng, jumps, is_birth, boxes=BOXES):
    edges = np.zeros((len(jumps) + 2, 5))
    edges[1:, 0] = [*jumps, 1]
    kind = moves.BAND_BIRTH if is_birth else moves.BAND_DEATH
    left, n_old, n_new, first, last, log_ratio = moves.band_move(
        rng, boxes, edges, len(jumps), kind
    )
    new = [*jumps[:left], *[first, last][:n_new], *jumps[left + n_old :]]
    if len(new) >= len(COUNTS) or new != sorted(new):
        return jumps
    return (
        new if rng.random() < np.exp(log_ratio) * COUNTS[len(new)] / COUNTS[len(jumps)] else jumps
    )


def test_guided_moves_alone_keep_the_prior_of_a_step_function():
    rng = np.random.default_rng(1)
    starts = [sorted(rng.random(count)) for count in rng.choice(5, 6000, p=COUNTS)]

    def describe(jumps):
        return [len(jumps), len(jumps) ** 2, sum(jumps)]

    assert_mean(drift(starts, sharp_step, describe), 0)
    wrong = partial(sharp_step, boxes=BOXES * [1, 2, 1, 1, 1, 1])  # overstates the density
    with pytest.raises(AssertionError, match="tolerances"):
        assert_mean(drift(starts, wrong, describe), 0)


@pytest.mark.parametrize("family", VARIANTS.values(), ids=VARIANTS)
def test_guided_moves_alone_keep_the_prior_of_a_smoothed_step_function(family):
    draws = reference.draw_prior(np.random.default_rng(1), family, COUNTS, 5000)
    starts = [c[: m + 1] for c, m in zip(family.curves(draws), draws["n_jumps"], strict=True)]
    grid = family.sampler(*NO_DATA).fine
    heights = smooth.HeightPrior(family.alpha, family.beta, family.direction)

    def step(rng, curve, is_birth):
        move = smooth.band_birth if is_birth else smooth.band_death
        proposal = move(rng, curve, BOXES, np.log(COUNTS), family.width_prior, heights)
        log_ratio = smooth.refit(rng, curve, proposal, grid, heights, 1.0)
        return proposal.curve if np.log(rng.random()) < log_ratio else curve

    assert_mean(drift(starts, step, lambda c: [len(c), len(c) ** 2, *c[1:].sum(axis=0)]), 0)


@pytest.mark.filterwarnings("ignore:The (chains|effective)")
@pytest.mark.parametrize("prior", [bnp.StepFunction(), bnp.SmoothStepFunction()], ids=repr)
@pytest.mark.parametrize("at", [700, 1999])
def test_one_unusual_value_in_two_thousand_is_found(prior, at):
    options = {"draws": 40, "tune": 20, "chains": 2, "random_seed": 0, "progressbar": False}
    fit = bnp.fit(*spike(at, 70), trials=100, prior=prior, **options)
    assert fit.predict([at - 1, at]) == pytest.approx([0.2, 71 / 102], abs=0.03)


@pytest.mark.slow
@pytest.mark.parametrize(
    "prior", [bnp.StepFunction(), bnp.SmoothStepFunction(sharp_probability=1)], ids=repr
)
def test_a_doubtful_band_gets_its_exact_weight(prior):
    x, events = spike(300, 50, n=800)
    exact = bnp.fit(x, events, trials=100, method="exact", draws=1).predict([300])
    fit = bnp.fit(x, events, trials=100, prior=prior, random_seed=0, progressbar=False)
    assert 0.25 < exact[0] < 0.47
    assert_mean(fit.draws([300]).to_numpy().reshape(-1, 1), exact)
