"""The chain against exact answers: the prior, importance sampling and calibration."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax, xlogy

from bnpclass import SmoothVoronoi
from bnpclass.inputs.reading import read_observations
from bnpclass.partitions.family import Parameters
from bnpclass.partitions.smooth_voronoi.moves import PROPOSALS_PER_VISIT
from tests.monte_carlo import Z, assert_frequencies, assert_mean
from tests.partitions.smooth_voronoi import reference

# Few and unevenly spaced candidates, where a wrong proposal ratio for a center shows.
X = np.array([[0, 0], [0.1, 0.3], [0.2, 0.1], [0.3, 2], [1.5, 0.2], [1.7, 1.9], [3, 1], [0, 0]])
SUCCESSES, TRIALS = np.array([0, 0, 0, 1, 2, 1, 1, 0]), np.array([1, 1, 0, 1, 2, 1, 2, 1])
LOG_PRIOR = np.log([0.05, 0.1, 0.15, 0.25, 0.2, 0.15, 0.1])
VARIANTS = {
    "default": {"n_tessellations": 2},
    "box": {"n_tessellations": 3, "centers": "uniform", "alpha": 2.0, "beta": 0.7},
    "table": {"n_tessellations": 1, "metric": "cityblock", "weighted": False},
}
SWEEP = 4 * PROPOSALS_PER_VISIT
every_variant = pytest.mark.parametrize("variant", VARIANTS)


def freeze(variant):
    observations = read_observations(X, SUCCESSES, trials=TRIALS)
    return replace(
        SmoothVoronoi(**VARIANTS[variant]).freeze(observations), capacity=len(LOG_PRIOR) - 1
    )


def stack(states):
    return {name: np.array([state[name] for state in states]) for name in states[0]}


def run(rng, family, state, successes, n_draws, power=1.0, log_prior=LOG_PRIOR):
    sampler, states = family.sampler(X, successes, TRIALS), []
    for _ in range(n_draws):
        chain = sampler.chain(state, Parameters(log_prior, family.alpha, family.beta))
        log_likelihood = chain.advance(rng, SWEEP, power)
        state = chain.draw(rng)
        states.append(state | {"log_likelihood": log_likelihood})
    return stack(states)


def log_likelihood(f, successes=SUCCESSES):
    return (xlogy(successes, f) + xlogy(TRIALS - successes, 1 - f)).sum(axis=-1)


def statistics(family, draws):
    """Return quantities that between them see every variable, with a row per draw."""
    first_center = family.geometry.locate(draws["centers"][:, 0])
    columns = [
        draws["n_cells"],
        draws["baseline"],
        np.log(draws["amplitude"]),
        np.log(draws["temperatures"]),
        draws["heights"][:, 0],
        draws["tessellations"][:, 0] == draws["tessellations"][:, 1],
        first_center,
        reference.evaluate(family, draws, X[:7]),
    ]
    if family.weighted:
        columns.append(draws["log_weights"][:, 0])
    if family.relevance:
        columns += [np.sqrt(draws["relevance"]), np.sqrt(draws["feature_weights"][:, -1])]
    return np.column_stack(columns).astype(float)


def assert_target(variant, power, log_prior=LOG_PRIOR, n_draws=3000):
    rng, family = np.random.default_rng(0), freeze(variant)
    prior = reference.draw_prior(rng, family, LOG_PRIOR, 30_000)
    f = np.clip(reference.evaluate(family, prior, X), 1e-15, 1 - 1e-15)
    weights = softmax(power * log_likelihood(f))
    draws = run(rng, family, family.start(rng, 3), SUCCESSES, n_draws, power, log_prior)
    assert_moments(family, draws, prior, weights)
    return draws


def assert_moments(family, draws, prior, weights):
    """Compare two moments of each statistic with importance sampling from the prior."""
    assert 1 / (weights @ weights) > 1000  # or the comparison would have no force
    exact, found = statistics(family, prior), statistics(family, draws)
    center = weights @ exact
    exact, found = (np.hstack([values, (values - center) ** 2]) for values in (exact, found))

    # Relevance, the slowest, is correlated over some 30 draws, so batches must be longer.
    expected, batches = weights @ exact, found.reshape(25, -1, found.shape[1]).mean(axis=1)
    variance = weights**2 @ (exact - expected) ** 2 + batches.var(axis=0, ddof=1) / len(batches)
    errors = np.abs(found.mean(axis=0) - expected) / (np.sqrt(variance) + 1e-9)
    limit = stats.t.isf(stats.norm.sf(Z), len(batches) - 1)
    assert errors.max() < limit, f"off by {errors.max():.1f} standard errors"


@every_variant
@pytest.mark.slow
def test_curves_and_the_running_likelihood_match_the_definition(variant):
    rng, family = np.random.default_rng(1), freeze(variant)
    prior = reference.draw_prior(rng, family, LOG_PRIOR, 100)
    assert_allclose(family.evaluate(prior, X), reference.evaluate(family, prior, X), atol=1e-11)
    draws = run(rng, family, family.start(rng, 3), SUCCESSES, 50)
    expected = log_likelihood(reference.evaluate(family, draws, X))
    assert_allclose(draws["log_likelihood"], expected, atol=1e-3)


@every_variant
@pytest.mark.slow
def test_without_the_likelihood_the_chain_returns_the_prior(variant):
    draws = assert_target(variant, power=0.0, n_draws=6000)  # the relevance drifts slowly
    assert_frequencies(draws["n_cells"], np.exp(LOG_PRIOR))
    assert_mean(draws["heights"][:, -1] ** 2, 1.0)  # a slot that is mostly unused


@pytest.mark.parametrize(("variant", "power"), [("default", 1.0), ("box", 0.5), ("table", 1.0)])
@pytest.mark.slow
def test_the_posterior_matches_importance_sampling(variant, power):
    assert_target(variant, power, n_draws=9000)  # shorter batches miss the relevance's long tail


@pytest.mark.slow
def test_a_birth_ratio_that_is_off_by_a_quarter_is_caught():
    with pytest.raises(AssertionError, match="off by"):
        assert_target("default", 1.0, LOG_PRIOR + np.log(1.25) * np.arange(7))


@pytest.mark.slow
def test_simulation_based_calibration():
    """The truth's rank among posterior draws is uniform, for data drawn from the prior."""
    rng, family, n_runs, n_kept = np.random.default_rng(2), freeze("default"), 150, 4
    truths = reference.draw_prior(rng, family, LOG_PRIOR, n_runs)
    outcomes = rng.binomial(TRIALS, reference.evaluate(family, truths, X))
    ranks = []
    for number, successes in enumerate(outcomes):
        chain = run(rng, family, family.start(rng, 3), successes, 10 + 8 * n_kept)
        draws = {
            name: np.concatenate([values[[number]], chain[name][17::8]])
            for name, values in truths.items()
        }
        fit = log_likelihood(reference.evaluate(family, draws, X), successes)
        values = np.column_stack([statistics(family, draws), fit])
        values += 1e-13 * rng.random(values.shape)  # breaks ties
        ranks.append((values[1:] < values[0]).sum(axis=0))
    frequencies = (np.array(ranks)[..., None] == np.arange(n_kept + 1)).sum(axis=0)
    assert stats.chisquare(frequencies, axis=1).pvalue.min() > 0.002 / len(frequencies)


@pytest.mark.slow
def test_advancing_is_reversible_as_tempering_needs():
    """From exact draws, a state and its successor must be exchangeable."""
    rng, family, size = np.random.default_rng(4), freeze("default"), 4000
    before, sampler = (
        reference.draw_prior(rng, family, LOG_PRIOR, size),
        family.sampler(X, SUCCESSES, TRIALS),
    )
    states = []
    for number in range(size):
        state = {name: values[number] for name, values in before.items()}
        chain = sampler.chain(state, Parameters(LOG_PRIOR, family.alpha, family.beta))
        chain.advance(rng, 2 * PROPOSALS_PER_VISIT, 0.0)
        states.append(chain.draw(rng))
    after = stack(states)

    def excess(weighing, ranking):
        """The weights' squared distance from what the relevance leads one to expect."""
        means = ranking["relevance"] * reference.feature_rates(family).sum(axis=0)
        return (np.sqrt(weighing["feature_weights"].sum(axis=1)) - np.sqrt(means)) ** 2

    assert_mean(excess(before, after) - excess(after, before), 0.0)


@pytest.mark.slow
def test_a_chain_leaves_its_starting_state_alone():
    rng, family = np.random.default_rng(3), freeze("box")
    state = family.start(rng, 4)
    before = {name: np.copy(value) for name, value in state.items()}
    run(rng, family, state, SUCCESSES, 1)
    np.testing.assert_equal(state, before)
