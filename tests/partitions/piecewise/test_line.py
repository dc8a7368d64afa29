"""The samplers for one covariate, against importance sampling from the documented prior."""

from functools import cache

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, softmax

import bnpclass as bnp
from bnpclass.inputs.observations import read_observations
from bnpclass.partitions.family import Parameters
from bnpclass.partitions.piecewise import line, moves, tails
from bnpclass.terms.pieces.bands import find_bands
from bnpclass.terms.pieces.values import DIRECTION, JUMP, LOCATION, SHAPE
from bnpclass.partitions.piecewise.tails import leap, swing
from bnpclass.engine.surrogate import Likelihood, locate
from tests.monte_carlo import assert_mean
from tests.partitions.piecewise import reference

X = np.array([0.0, 0.2, 0.35, 0.5, 0.8, 1.0])
Y = np.array([0, 0, 2, 1, 1, 1])
TRIALS = np.full(6, 2)
CAPACITY = 3
LOG_COUNTS = np.log(0.5) * np.arange(CAPACITY + 1)
LOGPS = {
    "logit": lambda f: f @ Y - np.logaddexp(0, f) @ TRIALS,
    "poisson": lambda f: f @ Y - np.exp(np.minimum(f, 50)).sum(axis=-1),
}


def features(counts, n_jumps, f):
    return np.column_stack([counts[:, None] == np.arange(CAPACITY + 1), n_jumps, expit(f)])


@cache
def exact(likelihood, is_steps=False, size=600_000):
    """Return the posterior mean of `features`. Its error is under a third of the chains'."""
    rng, slots = np.random.default_rng(0), (size, CAPACITY, 1)
    counts = rng.choice(CAPACITY + 1, size, p=softmax(LOG_COUNTS))
    shares = rng.dirichlet(np.ones(3), size).cumsum(axis=1)
    shapes = (rng.random((size, CAPACITY, 1)) > shares[:, None]).sum(axis=2) * (not is_steps)
    scales, f = 0.7 * (6 / 0.7) ** rng.random((size, 1)), np.zeros((size, len(X)))
    places, widths = rng.random(slots), 0.1 * 20 ** rng.random(slots)
    for k in range(CAPACITY):
        past = rng.choice([-1, 1], (size, 1)) * (X - places[:, k])
        t, shape = np.clip(past / widths[:, k] + 0.5, 0, 1), shapes[:, [k]]
        ramp = np.maximum(1, 2 * widths[:, k]) * t * t * (3 - 2 * t)
        piece = np.select([shape == 0, shape == 1], [past > 0, ramp], 4 * np.maximum(past, 0))
        f += (counts[:, None] > k) * rng.normal(0, scales) * piece
    f += 4 * rng.standard_t(7, (size, 1)) * X * (not is_steps)
    # The intercept comes from a narrower proposal than its prior, which would waste most draws.
    intercepts = rng.normal(-0.5, 1.3, size)
    f += intercepts[:, None] - f.mean(axis=1, keepdims=True)
    log_weights = (intercepts + 0.5) ** 2 / 3.38 - 4 * np.log1p(intercepts**2 / 175)
    weights = softmax(log_weights + LOGPS[likelihood](f))
    assert 1 / (weights @ weights) > 20_000
    n_jumps = ((shapes == 0) & (np.arange(CAPACITY) < counts[:, None])).sum(axis=1)
    return weights @ features(counts, n_jumps, f)


def freeze(x=X, y=Y, trials=TRIALS, **options):
    data = read_observations(x, y, trials=trials)
    return bnp.Piecewise(max_pieces=CAPACITY, **options).freeze(data)


def tuned_walk(family, log_counts=LOG_COUNTS, data=(X, Y, TRIALS)):
    sampler = family.sampler(data[0][:, None], *data[1:])
    walk = sampler.walk(np.random.default_rng(0), Parameters(log_counts, 1.0, 1.0))
    for _ in range(100):
        walk.step(True)
    return walk


def run(walk, n_draws=2500):
    return [(walk.step(False), walk.state)[1] for _ in range(n_draws)]


def check(family, states, expected):
    draws = {name: np.array([state[name] for state in states]) for name in states[0]}
    n_jumps = (draws["pieces"][:, :, 0, SHAPE] == JUMP).sum(axis=1)
    assert_mean(features(draws["n_pieces"], n_jumps, family.predictor(draws, X[:, None])), expected)


def test_a_logit_matches_importance_sampling():
    check(freeze(), run(tuned_walk(freeze())), exact("logit"))


def test_a_wrong_birth_ratio_fails():
    walk = tuned_walk(freeze(), LOG_COUNTS + np.log(1.5) * np.arange(CAPACITY + 1))
    with pytest.raises(AssertionError, match="tolerances"):
        check(freeze(), run(walk, 1500), exact("logit"))


@pytest.mark.slow
def test_a_poisson_likelihood_matches_importance_sampling_and_its_surrogate_does_not():
    family = freeze()
    kernel = family.kernel(X[:, None], LOG_COUNTS)
    poisson = Likelihood(LOGPS["poisson"], lambda f: (Y - np.exp(f), np.exp(f)))
    points = reference.sample(kernel, poisson, 8000)
    check(family, [point.state for point in points], exact("poisson"))
    weights = Y + 0.5
    scores = weights * np.log(weights)
    quadratic = Likelihood(
        lambda f: f @ (scores - weights * f / 2), lambda f: (scores - weights * f, weights)
    )
    points = reference.sample(kernel, quadratic, 2000)
    with pytest.raises(AssertionError, match="tolerances"):
        check(family, [point.state for point in points], exact("poisson"))


@pytest.mark.slow
def test_paired_births_keep_the_posterior():
    walk = tuned_walk(freeze())
    walk.surrogate.guide = np.array([[0, 0, 0.1, 0.4, 0.45, 0.9], [0, 0, 0.0, 0.7, 0.7, 1.0]])
    walk.kernel.moves = np.append(np.arange(5), [moves.BAND_BIRTH, moves.BAND_DEATH] * 10)
    check(freeze(), run(walk, 6000), exact("logit"))


def run_with(move, n_draws):
    walk, states = tuned_walk(freeze()), []
    for _ in range(n_draws):
        walk.step(False)
        for _ in range(3):
            walk.point = move(walk.rng, walk.kernel, walk.likelihood, walk.point, np.full(6, 0.3))
        states.append(walk.state)
    return states


@pytest.mark.slow
@pytest.mark.parametrize("move", [leap, swing])
def test_moves_of_the_coefficients_keep_the_posterior(move):
    check(freeze(), run_with(move, 1500), exact("logit"))


def run_directly(walk, n_draws):
    for _ in range(n_draws):
        walk.move_directly(150)
        state = walk.kernel.update_scales(walk.rng, walk.state)
        walk.point = walk.point._replace(state=state)
        yield state


def test_direct_moves_alone_match_importance_sampling_and_need_their_ratio():
    check(freeze(), list(run_directly(tuned_walk(freeze()), 4000)), exact("logit"))
    tilted = tuned_walk(freeze(), LOG_COUNTS + np.log(1.5) * np.arange(CAPACITY + 1))
    with pytest.raises(AssertionError, match="tolerances"):
        check(freeze(), list(run_directly(tilted, 1500)), exact("logit"))


def test_direct_moves_alone_keep_the_prior_of_the_coefficients():
    walk = tuned_walk(freeze(), data=(X, 0 * Y, 0 * TRIALS))
    fixed = np.array([state["fixed_coefficients"] for state in run_directly(walk, 3000)])
    assert_mean(abs(fixed) < stats.t.ppf(0.75, 7) * np.array([5, 4]), 0.5)


def test_direct_moves_do_not_round_jumps_within_bins(monkeypatch):
    family = freeze(shapes="jump", trend=False)
    monkeypatch.setattr(line, "MAX_VALUES", 4)
    check(family, list(run_directly(tuned_walk(family), 2000)), exact("logit", is_steps=True))


def with_a_jump(walk, location, size, intercept, scale):
    pieces = np.zeros_like(walk.state["pieces"])
    pieces[0, 0, [SHAPE, LOCATION, DIRECTION]] = JUMP, location, 1
    state = walk.state | {"n_pieces": 1, "pieces": pieces, "scales": np.array([scale])}
    state["coefficients"], state["fixed_coefficients"] = np.array([size, 0, 0]), intercept
    state["centers"] = walk.kernel.centers(state)
    return state, walk.kernel.predictor(state)


def test_swings_alone_keep_the_prior_and_need_their_ratio(monkeypatch):
    walk, flat = tuned_walk(freeze(trend=False)), Likelihood(lambda f: 0.0, None)

    def squares():
        point = locate(flat, *with_a_jump(walk, 0.6, 1.0, np.zeros(1), 2.0))
        for _ in range(1200):
            point = swing(walk.rng, walk.kernel, flat, point, np.full(6, 0.3))
            yield point.state["coefficients"][0] ** 2

    assert_mean(np.array(list(squares())), 4.0)
    offer = tails._Coefficients.offer
    monkeypatch.setattr(tails._Coefficients, "offer", lambda *args: offer(*args[:3], 0.0))
    with pytest.raises(AssertionError, match="tolerances"):
        assert_mean(np.array(list(squares())), 4.0)


def test_a_chain_leaves_a_huge_jump_over_a_few_events_at_the_edge():
    x = np.linspace(0, 1, 200)
    data = x, np.where(x > 0.982, 1, np.arange(200) % 2), np.ones(200, int)
    walk = tuned_walk(freeze(*data), data=data)
    stuck = locate(walk.likelihood, *with_a_jump(walk, 0.982, 14.0, np.array([0.28, 0]), 6.0))
    ends = []
    for _ in range(10):
        walk.point = stuck
        ends.append(min((walk.step(False), walk.point.f[-1])[1] for _ in range(100)))
    assert np.mean(np.array(ends) < 3) >= 0.7


@pytest.mark.slow
def test_jumps_within_bins_are_not_rounded(monkeypatch):
    family = freeze(shapes="jump", trend=False)
    monkeypatch.setattr(line, "MAX_VALUES", 4)
    walk = tuned_walk(family)
    assert len(walk.point.f) == 2
    check(family, run(walk, 3000), exact("logit", is_steps=True))


def test_bins_give_the_likelihood_of_the_rows(monkeypatch):
    monkeypatch.setattr(line, "MAX_VALUES", 6)
    rng = np.random.default_rng(0)
    x, trials = rng.random(60), rng.integers(1, 5, 60)
    y = rng.binomial(trials, np.where(abs(x - 0.5) < 0.1, 0.9, 0.2))
    family = freeze(x, y, trials, shapes="jump", trend=False)
    walk = tuned_walk(family, data=(x, y, trials))
    for _ in range(100):
        logp = walk.step(False)[0]
        draws = {name: np.array([value]) for name, value in walk.state.items()}
        f = family.predictor(draws, x[:, None])[0]
        assert logp == pytest.approx(y @ f - trials @ np.logaddexp(0, f), abs=1e-8)
        np.testing.assert_allclose(walk.kernel.predictor(walk.state), walk.point.f, atol=1e-10)


def test_the_guide_points_at_a_narrow_band_on_a_trend():
    x, weights = np.linspace(0, 1, 500), np.full(500, 20.0)
    bands = find_bands(x, weights, weights * (x + 2 * (np.arange(500) == 123)))
    np.testing.assert_array_equal(bands[0, 2:], x[[122, 123, 123, 124]])
