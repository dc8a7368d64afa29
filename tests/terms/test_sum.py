"""A sum of terms against its prior, and against dense linear algebra."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

from bnpclass.engine.chain import Chain, Outcome, Tuning
from bnpclass.engine.kernel import Gaussian
from bnpclass.likelihoods.binomial import Binomial, LogOdds
from bnpclass.terms import bins
from bnpclass.terms.levels import Levels
from bnpclass.terms.linear import Linear, Offset, ones
from bnpclass.terms.pieces import values as p
from bnpclass.terms.sum import Sum
from tests.additive.problems import hurry
from tests.engine.forcing import only_direct_runs
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.terms.pieces import reference


@pytest.mark.parametrize("force", [hurry, only_direct_runs])
@pytest.mark.slow_after_first
def test_without_data_the_chain_recovers_the_prior(force, monkeypatch):
    force(monkeypatch)
    rng = np.random.default_rng(0)
    x, scales = reference.table(rng, 4), np.array([5.0, 4.0])
    terms = [
        Linear(columns=ones, slots=np.array([0]), scales=5.0, degrees=7),
        Linear(columns=lambda x: x[:, 2:], slots=np.array([1]), scales=4.0, degrees=7),
        reference.term(x),
    ]
    kernel = Sum(terms, x, 5, masses=np.ones(4))
    outcome = Outcome(Binomial(), [LogOdds(np.zeros(4), np.zeros(4))])
    chain = Chain(rng, kernel, outcome, kernel.start(rng), Tuning())
    states = [(chain.draw(draw < 0), chain.state)[1] for draw in range(-20, 5000)][20:]
    used = [state["pieces"] for state in states]
    for block, probabilities in enumerate(reference.COUNTS):
        assert_frequencies([np.sum(one[:, 0, p.BLOCK] == block) for one in used], probabilities)
    pieces = np.concatenate(used)
    pieces = pieces[pieces[:, 0, p.BLOCK] == 0]
    assert_frequencies((pieces[:, :, p.SHAPE] > 0).sum(axis=1) - 1, reference.ORDERS)
    factors = pieces[pieces[:, :, p.SHAPE] > 0]
    assert_frequencies(factors[:, p.SHAPE], np.array([0, 3, 1.5, 6, 1.5, 4]) / 16)
    assert_mean(factors[:, [p.LOCATION, p.DIRECTION, p.MISSING]], [0.5, 0, 0.5])
    assert_frequencies(factors[factors[:, p.SHAPE] == p.SUBSET, p.LEVELS], np.full(8, 1 / 8))
    assert_mean(np.log(factors[factors[:, p.WIDTH] > 0, p.WIDTH]), np.log(0.1 * 2) / 2)
    assert_mean(np.log([state["spreads"] for state in states]), np.log(0.7 * 3) / 2)
    fixed = np.array([state["values"][0] for state in states])
    assert_mean(abs(fixed) < stats.t.ppf(0.75, 7) * scales, 0.5)
    standardized = [
        size / reference.deviation(piece, state["spreads"])
        for state in states
        for piece, size in zip(state["pieces"], state["coefficients"], strict=True)
    ]
    assert_mean(np.square(standardized), 1)


@pytest.mark.parametrize("gain", [1.0, 9.0])  # with sums in single precision, and in double
@pytest.mark.parametrize("is_binned", [False, True])
@pytest.mark.parametrize("has_anchors", [False, True])
def test_a_run_ends_at_the_dense_regression_of_its_pieces(
    has_anchors, is_binned, gain, monkeypatch
):
    if is_binned:  # with a bin for each distinct value
        monkeypatch.setattr(bins, "find_axes", reference.every_axis)
    rng, clusters = np.random.default_rng(1), np.arange(30) % 5 - 1
    x = np.c_[reference.table(rng, 30).round(1), rng.normal(size=(30, 3)), clusters]
    anchors = reference.table(rng, 9) if has_anchors else x
    terms = [
        Linear(columns=lambda x: x[:, 3:5], slots=np.arange(2), scales=np.array([1.0, 3.0])),
        Offset(5, 0.0),
        Levels(codes=lambda x: x[:, 6], slots=2 + np.arange(4), scales=0.6),
        reference.term(anchors, (1.0,) if is_binned else reference.ORDERS),
    ]
    kernel = Sum(terms, x, 5, masses=None if has_anchors else np.ones(30))
    assert kernel.is_summed == is_binned
    gaussian, state = Gaussian(rng.random(30), rng.normal(size=30), gain), kernel.start(rng)
    weights, flags = gain * gaussian.weights, clusters[:, None] == np.arange(4)
    for _ in range(20):
        state, f, *_ = kernel.run(rng, state, 0, gaussian, 30, None, noise=0.0)
        columns = [reference.column(one, x, anchors, kernel.prior.masks) for one in state["pieces"]]
        design = np.column_stack([x[:, 3:5], flags, *columns])
        scales = [reference.deviation(one, state["spreads"]) for one in state["pieces"]]
        precision = design.T * weights @ design + np.diag(np.r_[1, 3, [0.6] * 4, scales] ** -2.0)
        mean = np.linalg.solve(precision, design.T @ (gaussian.scores - weights * x[:, 5]))
        assert_allclose(f, x[:, 5] + design @ mean, atol=2e-5)  # columns are in single precision
        drawn = np.append(state["values"], state["coefficients"])
        assert_allclose(f, x[:, 5] + design @ drawn, atol=1e-12)
        assert_allclose(kernel.predictor(state)[0], f, atol=1e-12)
        assert_allclose(kernel.enter(kernel.leave(rng, state))["centers"], state["centers"])
        # With exact columns, the run's likelihood is the Gaussian itself, whatever the effects.
        state = kernel.refresh(rng, state)
        ended = kernel.run(rng, state, 0, gaussian, 30, None)
        assert ended.log_ratio == pytest.approx(gaussian.log_ratio(ended.f, f), abs=1e-3)
        state = ended.state
