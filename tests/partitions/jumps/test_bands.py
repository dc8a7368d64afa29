"""The proposals that the data guide, in both samplers that use them."""

from dataclasses import replace

import numpy as np
import pytest
from scipy.stats import chi2_contingency

import bnpclass as bnp
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Parameters
from bnpclass.partitions.jumps import bands
from bnpclass.partitions.jumps.family import JumpFamily
from tests.monte_carlo import assert_mean
from tests.partitions.smooth_jumps.test_moves import (
    COUNTS,
    VARIANTS,
    assert_matches_weighted_prior,
    run,
)

# Wide boxes that overlap, so that these moves carry much of a chain on the prior.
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
    assert find(x, rng.binomial(100, rates), 100)[0][1:] == (1200, 1206)
    assert all(log_odds < 2 for log_odds, *_ in find(x, rng.binomial(100, 0.3, 3000), 100))


def test_the_score_is_the_weaker_contrast_with_a_flank():
    log_odds, start, stop = find(*spike(700, 70), 100)[0]
    table = [[70, 30], [80 * 20, 80 * 80]]
    deviance = chi2_contingency(table, correction=False, lambda_="log-likelihood").statistic
    assert (start, stop) == (700, 701)
    assert log_odds == pytest.approx(deviance / 2 - 2 * np.log(1999))


def count_frequencies(boxes):
    family, rng = JumpFamily(capacity=4, axis=Axis(0.0, 1.0)), np.random.default_rng(0)
    sampler = replace(family.sampler(*NO_DATA), boxes=boxes)
    chain = sampler.chain(family.start(rng, 2), Parameters(np.log(COUNTS), 1.0, 1.0))
    rows = []
    for _ in range(20_000):
        chain.advance(rng, 100, 1.0)
        rows.append(
            [
                *(chain.count == np.arange(5)),
                *(chain.edges[1 : chain.count + 1, :1] < [0.2, 0.5]).sum(axis=0),
            ]
        )
    assert chain.tally[-1, 1] > 5000
    return np.array(rows)


def test_guided_moves_keep_the_prior_of_a_step_function():
    expected = [*COUNTS, *(COUNTS @ np.arange(5) * np.array([0.2, 0.5]))]
    assert_mean(count_frequencies(BOXES), expected)
    # Weights that sum to 2 make the stated density wrong.
    with pytest.raises(AssertionError, match="tolerances"):
        assert_mean(count_frequencies(BOXES * [1, 2, 1, 1, 1, 1]), expected)


@pytest.mark.parametrize("family", VARIANTS.values(), ids=VARIANTS)
def test_guided_moves_keep_the_prior_of_a_smoothed_step_function(family):
    rng, sampler = np.random.default_rng(0), replace(family.sampler(*NO_DATA), boxes=BOXES)
    draws = run(rng, sampler, 3000)
    assert_matches_weighted_prior(draws, family, lambda exact: np.zeros(len(exact["jumps"])))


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
