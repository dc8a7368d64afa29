import numpy as np
import pytest
from scipy import stats

from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Parameters
from bnpclass.partitions.jumps import moves
from bnpclass.partitions.jumps.family import JumpFamily
from tests.monte_carlo import assert_curve, assert_frequencies, assert_mean
from tests.partitions.jumps.reference import CASES, fit_case, log_marginal

FAMILY = JumpFamily(capacity=8, axis=Axis(0.0, 1.0))


def crowded_data(rng, n=60):
    x = np.round(rng.random(n) ** 3, 3)
    trials = rng.integers(0, 40, n)
    return x[:, None], rng.binomial(trials, 0.2 + 0.5 * (x > 0.1)), trials


def run_without_likelihood(log_prior, n_draws):
    rng = np.random.default_rng(0)
    sampler = FAMILY.sampler(*crowded_data(rng))
    chain = sampler.chain(FAMILY.start(rng, log_prior.argmax()), Parameters(log_prior, 1.0, 1.0))
    states = []
    for _ in range(n_draws):
        chain.advance(rng, 60, 0.0)
        states.append(chain.draw(rng))
    return np.array([s["n_jumps"] for s in states]), np.array([s["jumps"] for s in states])


def test_without_the_likelihood_the_chain_returns_the_prior():
    prior = stats.poisson.pmf(range(9), 3) / stats.poisson.cdf(8, 3)
    counts, jumps = run_without_likelihood(np.log(prior), 30_000)
    assert_frequencies(counts, prior)
    cuts = np.array([0.002, 0.02, 0.1, 0.5, 0.9])
    assert_mean(jumps[counts > 0, :1] < cuts, cuts)
    distance = np.abs(jumps[:, 0] - jumps[:, 1])[counts > 1, None]
    assert_mean(distance < cuts, 1 - (1 - cuts) ** 2)


def test_a_fixed_count_leaves_the_jumps_uniform():
    counts, jumps = run_without_likelihood(np.where(np.arange(9) == 2, 0.0, -np.inf), 10_000)
    cuts = np.array([0.02, 0.1, 0.5, 0.9])
    assert (counts == 2).all()
    assert_mean(jumps[:, :2].min(axis=1, keepdims=True) < cuts, 1 - (1 - cuts) ** 2)


def test_a_wrong_ratio_is_detected():
    prior = stats.poisson.pmf(range(9), 3) / stats.poisson.cdf(8, 3)
    counts, _ = run_without_likelihood(np.log(prior) + 0.05 * np.arange(9), 30_000)
    with pytest.raises(AssertionError):
        assert_frequencies(counts, prior)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
@pytest.mark.slow_after_first
def test_mcmc_matches_the_reference(case):
    fit = fit_case(case)
    assert_frequencies(fit.idata["posterior"]["n_jumps"], case["count_probabilities"])
    np.testing.assert_allclose(fit.predict(case["at"]), assert_curve(fit, case["at"], case["mean"]))


def test_the_running_likelihood_matches_its_twin():
    rng = np.random.default_rng(1)
    x, successes, trials = crowded_data(rng)
    parameters = Parameters(np.zeros(9), 0.7, 2.5)
    chain = FAMILY.sampler(x, successes, trials).chain(FAMILY.start(rng, 3), parameters)
    for _ in range(200):
        running, state = chain.advance(rng, 20, 0.05), chain.draw(rng)
        cells = (x >= state["jumps"][: state["n_jumps"]]).sum(axis=1)
        assert running == pytest.approx(log_marginal(cells, successes, trials, 0.7, 2.5), rel=1e-11)
        np.testing.assert_array_equal(FAMILY.cells(state, x), cells)


def test_a_point_on_a_jump_is_in_the_right_cell():
    x = np.array([0.0, 0.25, 0.5, 0.51, 1.0])
    gaps = moves.Gaps.between(FAMILY.axis.tally(x, np.ones(5, int), np.ones(5, int)))
    assert [moves.find_gap(gaps, value) for value in x] == [0, 1, 2, 3, 4]
    heights = np.array([[0.1, 0.9]])
    draws = {"n_jumps": np.array([1]), "jumps": np.array([[0.5]]), "heights": heights}
    expected = [0.1, 0.1, 0.9, 0.9, 0.9]
    np.testing.assert_array_equal(FAMILY.evaluate(draws, x[:, None])[0], expected)
    np.testing.assert_allclose(FAMILY.mean(draws | {"mean_heights": heights}, x), expected)
