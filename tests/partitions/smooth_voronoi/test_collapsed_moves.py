"""The collapsed moves against dense algebra and importance sampling."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import logit, softmax

from bnpclass.engine.kernel import Gaussian
from bnpclass.partitions.smooth_voronoi import collapsed_moves, columns, sampler
from bnpclass.partitions.smooth_voronoi.softmax import inner_products
from tests.partitions.smooth_voronoi import reference
from tests.partitions.smooth_voronoi.test_moves import (
    LOG_PRIOR,
    X,
    assert_moments,
    assert_target,
    freeze,
    stack,
)

WEIGHTS, RESPONSES = np.linspace(0.1, 0.8, 8), np.array([-1, -1, 0, 1, 2, 0, 1, -2.0])


def centered(family, draws):
    total = reference.add_up(family, draws, X)
    return total - total.mean(axis=1, keepdims=True)


@pytest.mark.parametrize(("n_few", "n_many"), [(0, 4), (1, 1), (4, 0), (5, 7), (6, 3)])
def test_inner_products_of_any_shape(n_few, n_many):
    rng = np.random.default_rng(0)
    few, many = rng.random((n_few, 21)), rng.random((n_many, 21))
    assert_allclose(inner_products(few, many), few @ many.T)


@pytest.mark.slow
def test_the_evidence_is_that_of_a_dense_normal_model():
    rng, family = np.random.default_rng(0), replace(freeze("box"), anchors=X)
    x, state = X[:7], family.start(rng, 6) | {"baseline": 0.3}
    weights, responses, draws = WEIGHTS[:7], RESPONSES[:7], stack([state])
    design = np.vstack(
        [reference.add_up(family, draws | {"heights": h[None]}, x) for h in np.eye(6)]
    )
    is_chosen = np.array([True, False, True])
    inside = is_chosen[state["tessellations"]]
    assert 0 < inside.sum() < 6
    mean = logit(0.3) + state["heights"][~inside] @ design[~inside]
    covariance = design[inside].T @ design[inside] + np.diag(1 / weights)
    expected = stats.multivariate_normal(mean, covariance).logpdf(responses)
    expected -= stats.norm.logpdf(responses, 0, weights**-0.5).sum()

    data, ensemble = Gaussian(weights, weights * responses), family.pack(state)
    block = columns.open_block(family.points(x, None), data, ensemble, is_chosen, 0)
    assert columns.log_evidence(data, ensemble, block) == pytest.approx(expected)


@pytest.mark.parametrize(("variant", "block_size"), [("default", 16), ("box", 2), ("table", 16)])
@pytest.mark.slow
def test_mostly_collapsed_sweeps_match_importance_sampling(monkeypatch, variant, block_size):
    monkeypatch.setattr(sampler, "COLLAPSED_SHARE", 0.8)  # the rest move the baseline
    monkeypatch.setattr(collapsed_moves, "_BLOCK_SIZE", block_size)
    assert_target(variant, 1.0)


def assert_latent_target(log_prior):
    rng, family = np.random.default_rng(1), replace(freeze("default"), anchors=X)
    prior = reference.draw_prior(rng, family, LOG_PRIOR, 30_000)
    weights = softmax(-((centered(family, prior) - RESPONSES) ** 2) @ WEIGHTS / 2)
    kernel = family.kernel(X).given(log_prior)
    values, states, gaussian = family.start(rng, 3), [], Gaussian(WEIGHTS, WEIGHTS * RESPONSES)
    for _ in range(3000):
        run = kernel.run(rng, kernel.enter(values), 0, gaussian, 18, None)
        values = kernel.leave(rng, kernel.refresh(rng, run.state))
        states.append(values)
    draws = stack(states)
    assert_allclose(run.f, centered(family, draws)[-1], atol=1e-9)
    half = {"baseline": np.full(30_000, 0.5)}
    assert_moments(family, draws | {"baseline": half["baseline"][:3000]}, prior | half, weights)


@pytest.mark.slow
def test_the_latent_kernel_matches_importance_sampling():
    assert_latent_target(LOG_PRIOR)


@pytest.mark.slow
def test_a_latent_birth_ratio_that_is_off_by_a_quarter_is_caught():
    with pytest.raises(AssertionError, match="off by"):
        assert_latent_target(LOG_PRIOR + np.log(1.25) * np.arange(7))


@pytest.mark.slow
def test_a_term_stays_centered_on_its_first_rows():
    rng, family = np.random.default_rng(2), replace(freeze("default"), anchors=X)
    draws, new = stack([family.start(rng, count) for count in (0, 3, 6)]), X[:3] + 0.2
    level = reference.add_up(family, draws, X).mean(axis=1, keepdims=True)
    expected = reference.add_up(family, draws, new) - level
    assert_allclose(family.evaluate(draws, new), expected, atol=1e-10)
    assert_allclose(family.mean(draws, new), expected.mean(axis=0), atol=1e-10)
    kernel = family.kernel(new)
    state = kernel.enter({name: values[2] for name, values in draws.items()})
    assert_allclose(kernel.predictor(state)[0], expected[2], atol=1e-10)
