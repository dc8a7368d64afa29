"""The Voronoi sampler against enumeration, importance sampling and the prior."""

import numba
import numpy as np
import pytest
from scipy.spatial.distance import cdist
from scipy.special import digamma

import bnpclass as bnp
from bnpclass.inputs.reading import read_observations
from bnpclass.partitions.family import Parameters
from bnpclass.partitions.transition import Adaptation, Transition
from bnpclass.partitions.voronoi import moves, sampler
from bnpclass.partitions.voronoi.arrays import assemble
from bnpclass.partitions.voronoi.joint_moves import pair_move
from bnpclass.priors.metric import is_pairwise
from bnpclass.priors.voronoi import RELEVANCE_SHAPE, WEIGHT_SIGMA
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.partitions.voronoi import reference

X = np.random.default_rng(3).random((8, 2))
LATTICE = np.array([(a, b) for a in (0.1, 0.2, 0.3, 0.4) for b in (0.1, 0.2)])  # full of ties
TRIALS = np.array([3, 4, 2, 5, 3, 4, 2, 3])
SUCCESSES = np.array([3, 0, 2, 1, 3, 1, 0, 2])
PLAIN = {"weighted": False, "relevance": False, "standardize": False}
both_ways = pytest.mark.parametrize("tempering", [False, True], ids=["cold", "tempered"])


def geometric(capacity, ratio=0.7):
    table = np.append(-np.inf, np.arange(capacity) * np.log(ratio))
    return table - np.logaddexp.reduce(table)


def freeze(x, successes, trials, capacity, **options):
    prior = bnp.Voronoi(max_cells=capacity, **options)
    data = read_observations(x, successes, trials=trials, pairwise=is_pairwise(prior))
    family = prior.freeze(data)
    return family, family.sampler(data.x, data.successes, data.trials)


def sample(x, successes, trials, log_prior, tempering, *, n=3000, heights=(1.0, 1.0), **options):
    family, arranged = freeze(x, successes, trials, len(log_prior) - 1, **options)
    rng, adaptation, states = np.random.default_rng(0), Adaptation(), []
    transition, state = Transition(family, 96, tempering), family.start(rng, 1)
    parameters = Parameters(log_prior, *heights)
    for draw in range(-100, n):
        state, _ = transition(rng, arranged, state, parameters, adaptation, draw < 0)
        states.append(state)
    return family, {name: np.array([s[name] for s in states[100:]]) for name in state}


def assert_matches(family, draws, x, expected):
    assert_frequencies(draws["n_cells"], expected[0])
    assert_mean(family.evaluate(draws, x), expected[1])
    assert_mean(family.evaluate(draws | {"heights": draws["mean_heights"]}, x), expected[1])


@both_ways
@pytest.mark.parametrize(
    ("x", "metric"),
    [(X, "euclidean"), (LATTICE, "euclidean"), (LATTICE, "cityblock"), (LATTICE, "precomputed")],
)
@pytest.mark.slow_after_first
def test_eight_candidates_match_enumeration(x, metric, tempering):
    distances = cdist(x, x, "euclidean" if metric == "precomputed" else metric)
    x = distances if metric == "precomputed" else x
    options = {"heights": (0.7, 1.5), "metric": metric, **PLAIN}
    family, draws = sample(x, SUCCESSES, TRIALS, geometric(8), tempering, **options)
    expected = reference.enumerate_posterior(distances, SUCCESSES, TRIALS, geometric(8), 0.7, 1.5)
    assert_matches(family, draws, x, expected)


def test_enumeration_detects_a_birth_ratio_without_the_unused_share():
    # Leaving out A / (A - K) samples as if the prior had the product of its inverses.
    slip = np.append([0.0, 0.0], np.cumsum(np.log(1 - np.arange(1, 8) / 8)))
    _, draws = sample(X, SUCCESSES, TRIALS, geometric(8) + slip, False, n=1000, **PLAIN)
    expected = reference.enumerate_posterior(cdist(X, X), SUCCESSES, TRIALS, geometric(8))
    with pytest.raises(AssertionError, match="tolerances"):
        assert_frequencies(draws["n_cells"], expected[0])


@both_ways
@pytest.mark.slow
def test_pools_of_candidates_match_enumeration(monkeypatch, tempering):
    monkeypatch.setattr(sampler, "MAX_TABLE_SIZE", 0)
    monkeypatch.setattr(sampler, "POOL_EXTRAS", (1, 4))
    assert freeze(X, SUCCESSES, TRIALS, 4, metric="cityblock")[1].layout is None
    options = {"metric": "cityblock", **PLAIN}
    family, draws = sample(X, SUCCESSES, TRIALS, geometric(4), tempering, **options)
    distances = cdist(X, X, "cityblock")
    expected = reference.enumerate_posterior(distances, SUCCESSES, TRIALS, geometric(4))
    assert_matches(family, draws, X, expected)


GIVEN = np.vstack([np.random.default_rng(4).random((30, 2)), X[:2]])
VARIANTS = {
    "uniform": {"centers": "uniform"},
    "uniform, weighted, relevance": {"centers": "uniform", "weighted": True, "relevance": True},
    "uniform, cityblock": {"centers": "uniform", "metric": "cityblock", "weighted": True},
    "weighted": {"weighted": True},
    "relevance": {"relevance": True},
    "given, weighted, relevance": {"centers": GIVEN, "weighted": True, "relevance": True},
}


@pytest.fixture(scope="module", params=VARIANTS)
def variant(request):
    options, rng = PLAIN | VARIANTS[request.param], np.random.default_rng(1)

    def draw_cells(count, size):
        if "uniform" in request.param:
            centers = rng.uniform(X.min(axis=0), X.max(axis=0), (size, count, 2))
        else:
            candidates = options.get("centers", X)
            centers = candidates[rng.random((size, len(candidates))).argsort(axis=1)[:, :count]]
        gaps = np.abs(centers[:, :, None] - X)
        relevance = rng.gamma(RELEVANCE_SHAPE, size=(size, 1, 1, 2)) ** options["relevance"]
        squares = gaps.sum(axis=-1) ** 2 if "metric" in options else (relevance * gaps**2).sum(-1)
        sigma = WEIGHT_SIGMA * options["weighted"]
        return reference.owners(squares, sigma * rng.standard_normal((size, count)))

    # Mild data keep the weights even, so that this error is well below the sampler's.
    data = np.minimum(SUCCESSES, 2), np.full(8, 2)
    return options, data, reference.importance_posterior(draw_cells, *data, geometric(4), 60_000)


@both_ways
@pytest.mark.slow_after_first
def test_variants_match_importance_sampling(variant, tempering):
    options, data, expected = variant
    family, draws = sample(X, *data, geometric(4), tempering, n=2000, **options)
    assert_matches(family, draws, X, expected)


@both_ways
@pytest.mark.parametrize("centers", ["data", "uniform"])
@pytest.mark.slow_after_first
def test_no_trials_return_the_prior(centers, tempering):
    none = np.zeros(8, dtype=int)
    _, draws = sample(X, none, none, geometric(8), tempering, n=2000, centers=centers)
    assert_frequencies(draws["n_cells"], np.exp(geometric(8)))
    assert_mean(draws["log_weights"] ** 2, WEIGHT_SIGMA**2)
    assert_mean(np.log(draws["relevance"]), digamma(RELEVANCE_SHAPE) - np.log(RELEVANCE_SHAPE))
    assert_mean(draws["heights"], 0.5)
    if centers == "data":
        assert (np.sort(draws["centers"]) == np.arange(8)).all()
        assert_frequencies(draws["centers"][:, 0], np.full(8, 1 / 8))
    else:
        assert_mean(((draws["centers"] - X.min(axis=0)) / np.ptp(X, axis=0)) ** 2, 1 / 3)


@numba.njit(error_model="numpy")
def only_pair_moves(rng, fields):
    t = assemble(fields)
    for _ in range(300):
        pair_move(rng, t, 1.0, moves.PAIR_MOVE)


@pytest.mark.parametrize("centers", ["data", "uniform"])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.slow
def test_pair_moves_keep_the_prior(centers, weighted):
    """Start from exact prior draws. Other moves would hide a wrong ratio, so make none."""
    rng = np.random.default_rng(2)
    x, none = rng.random((300, 2)) ** 2, np.zeros(300, dtype=int)
    family, arranged = freeze(x, none, none, 2, centers=centers, weighted=weighted)
    parameters = Parameters(np.array([-np.inf, -np.inf, 0.0]), 1.0, 1.0)

    def describe(state):
        first, second = family.geometry.locate(state["centers"])
        contrast = np.diff(state.get("log_weights", [0.0, 0.0]))[0]
        return np.array([np.log(np.hypot(*(first - second))), abs(contrast), first[0] + second[0]])

    changes, n_accepted = [], 0
    for _ in range(2000):
        state = family.start(rng, 2)
        chain = arranged.chain(state, parameters)
        chain.advance(rng, 0, 1.0)
        only_pair_moves(rng, chain.fields)
        changes.append(describe(chain.draw(rng)) - describe(state))
        n_accepted += chain.tally[moves.PAIR_MOVE, 1]
    assert n_accepted > 2000
    assert_mean(changes, 0.0)


@pytest.mark.parametrize(
    ("n_features", "count", "options"),
    [
        (1, 3, {}),
        (2, 2, {}),
        (2, 45, {"weighted": False}),
        (7, 12, {"centers": "uniform"}),
        (3, 12, {"metric": "chebyshev"}),
    ],
)
def test_caches_agree_with_a_fresh_computation(n_features, count, options):
    rng = np.random.default_rng(count)
    x = rng.integers(40, size=(1300, n_features)) / 10 + 100
    trials = rng.integers(0, 12, 1300)
    successes = rng.binomial(trials, 0.5)
    family, arranged = freeze(x, successes, trials, count + 5, **options)
    parameters = Parameters(geometric(count + 5, 1.0), 0.5, 2.0)
    chain = arranged.chain(family.start(rng, count), parameters)
    for _ in range(5):
        log_likelihood, state = chain.advance(rng, 400, 0.05), chain.draw(rng)
        cells = family.cells(state, x)
        expected, mean = reference.weigh(cells, successes, trials, 0.5, 2.0)
        assert log_likelihood == pytest.approx(expected, abs=1e-7)
        np.testing.assert_allclose(state["mean_heights"][cells], mean)
    assert chain.tally[: moves.WEIGHT, 1].all()


@pytest.mark.parametrize("n_features", [1, 2, 3, 6, 7])
def test_prediction_agrees_with_numpy(n_features):
    rng = np.random.default_rng(n_features)
    x, new = rng.normal(size=(50, n_features)), rng.normal(size=(1100, n_features))
    family, _ = freeze(x, np.zeros(50, int), np.ones(50, int), 6, relevance=True)
    states = [family.start(rng, count) for count in (1, 6, 3)]
    draws = {name: np.array([state[name] for state in states]) for name in states[0]}
    draws |= {"relevance": rng.random((3, n_features)), "heights": rng.random((3, 6))}
    expected = []
    for draw, count in enumerate(draws["n_cells"]):
        weights = draws["relevance"][draw] / x.var(axis=0)
        squares = cdist(x[draws["centers"][draw, :count]], new, "sqeuclidean", w=weights)
        cells = reference.owners(squares, draws["log_weights"][draw, :count])
        expected.append(draws["heights"][draw, cells])
    np.testing.assert_array_equal(family.evaluate(draws, new), expected)
    mean = family.mean(draws | {"mean_heights": draws["heights"]}, new)
    np.testing.assert_allclose(mean, np.mean(expected, axis=0))
