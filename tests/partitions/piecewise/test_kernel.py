import numpy as np
import pytest

from bnpclass.terms.pieces import values as p
from bnpclass.partitions.piecewise.kernel import PieceKernel
from bnpclass.terms.pieces.prior import Block, Covariate, tabulate
from bnpclass.engine.surrogate import Likelihood
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.partitions.piecewise import reference

COUNTS = np.array([[0.2, 0.3, 0.4, 0.1], [0.5, 0.3, 0.2, 0.0]])
ORDERS = (0.5, 0.3, 0.2)


@pytest.fixture(scope="module")
def prior():
    with np.errstate(divide="ignore"):
        first, second = np.log(COUNTS)
    blocks = [Block(first, {0: 1.5, 1: 0.5}, ORDERS), Block(second, {0: 1.0}, mask=2)]
    shapes = {p.JUMP: 1.0, p.RAMP: 0.5, p.KINK: 2.0, p.STRAIGHT: 0.5}
    return tabulate(
        blocks, [Covariate(shapes), Covariate({p.SUBSET: 1}, n_levels=3), Covariate({})], 5
    )


def table(rng, n):
    x = np.column_stack([rng.random(n), rng.integers(3, size=n), np.arange(n) % 2])
    x[0, 0] = x[1, 1] = np.nan
    return x


def test_without_data_the_chain_recovers_the_prior(prior):
    kernel = PieceKernel(prior, table(np.random.default_rng(0), 4), np.ones((4, 1)), [2.0])
    flat = Likelihood(lambda f: 0.0, lambda f: (0 * f, 0 * f))
    states = [point.state for point in reference.sample(kernel, flat, 6000)]
    used = [state["pieces"][: state["n_pieces"]] for state in states]
    for block, probabilities in enumerate(COUNTS):
        assert_frequencies([np.sum(one[:, 0, p.BLOCK] == block) for one in used], probabilities)
    pieces = np.concatenate(used)
    pieces = pieces[pieces[:, 0, p.BLOCK] == 0]
    assert_frequencies((pieces[:, :, p.SHAPE] > 0).sum(axis=1) - 1, ORDERS)
    factors = pieces[pieces[:, :, p.SHAPE] > 0]
    assert_frequencies(factors[:, p.SHAPE], np.array([0, 3, 1.5, 6, 1.5, 4]) / 16)
    assert_mean(factors[:, [p.LOCATION, p.DIRECTION, p.MISSING]], [0.5, 0, 0.5])
    assert_frequencies(factors[factors[:, p.SHAPE] == p.SUBSET, p.LEVELS], np.full(8, 1 / 8))
    assert_mean(np.log(factors[factors[:, p.WIDTH] > 0, p.WIDTH]), np.log(0.1 * 2) / 2)
    assert_mean(np.log([state["scales"] for state in states]), np.log(0.7 * 3) / 2)
    assert_mean([2 * kernel.penalty(state) - state["n_pieces"] for state in states], 1)


@pytest.mark.parametrize("has_anchors", [False, True])
def test_a_run_ends_at_the_dense_regression_of_its_pieces(prior, has_anchors):
    rng = np.random.default_rng(1)
    x, fixed, offset = table(rng, 30), rng.normal(size=(30, 2)), rng.normal(size=30)
    anchors, clusters = table(rng, 9) if has_anchors else None, np.arange(30) % 4
    kernel = PieceKernel(prior, x, fixed, [1, 3], anchors=anchors, offset=offset, clusters=clusters)
    weights, scores = rng.random(30), rng.normal(size=30)
    state = kernel.start(rng, [2, 1]) | {"cluster_scale": 0.6}
    for _ in range(20):
        state, f, _ = kernel.run(rng, state, weights, scores, 30, noise=0.0)
        used = state["pieces"][: state["n_pieces"]]
        columns = [
            reference.column(one, x, anchors if has_anchors else x, prior.masks) for one in used
        ]
        design = np.column_stack([fixed, *columns, np.eye(4)[clusters]])
        scales = [state["scales"][int(one[0, p.BLOCK])] * p.spread(one) for one in used]
        precision = design.T * weights @ design + np.diag(np.r_[1, 3, scales, [0.6] * 4] ** -2.0)
        mean = np.linalg.solve(precision, design.T @ (scores - weights * offset))
        np.testing.assert_allclose(f, offset + design @ mean, atol=1e-10)
        np.testing.assert_allclose(kernel.predictor(state), f, atol=1e-10)
        np.testing.assert_allclose(kernel.centers(state), state["centers"], atol=1e-12)
