import numpy as np
import pytest

from bnpclass.likelihoods import polya_gamma
from bnpclass.likelihoods.polya_gamma import draw_polya_gamma
from tests.monte_carlo import assert_mean


def log_cosh(z):
    return np.logaddexp(z, -z) - np.log(2)


@pytest.mark.parametrize("trials", [1, 7])
@pytest.mark.parametrize("f", [0.0, -1.0, 3.1, 3.2, 9.0, -60.0, 3000.0])
def test_draws_have_the_exact_mean_and_laplace_transform(trials, f):
    size = 400_000 // trials
    draws = draw_polya_gamma(
        np.random.default_rng(0), np.full(size, 1.0 * trials), np.full(size, f)
    )
    mean = trials * (np.tanh(f / 2) / (2 * f) if f else 0.25)
    assert_mean(draws / mean, 1.0)
    t = np.array([0.3, 1.0, 4.0]) / mean
    exact = np.exp(trials * (log_cosh(f / 2) - log_cosh(np.sqrt(f**2 / 4 + t / 2))))
    assert_mean(np.exp(-draws[:, None] * t), exact)


@pytest.mark.parametrize("x", [0.4, 0.64, 0.65, 1.0])
def test_the_series_decides_by_the_density(x):
    # Both forms of the series sum to the same density, so the upper one checks the lower.
    n = np.arange(50) + 0.5
    density = np.sum((-1) ** np.arange(50) * np.pi * n * np.exp(-(n**2) * np.pi**2 * x / 2))
    lower = np.pi / 2 * (2 / (np.pi * x)) ** 1.5 * np.exp(-0.5 / x)
    ratio = density / (lower if x <= 0.64 else np.pi / 2 * np.exp(-(np.pi**2) * x / 8))
    assert ratio > polya_gamma._SQUEEZE
    assert polya_gamma._is_below_series(ratio - 1e-10, x)
    assert not polya_gamma._is_below_series(ratio + 1e-10, x)


def test_no_trials_weigh_nothing_and_a_bad_predictor_does_not_hang():
    f = np.array([1.0, np.nan, np.inf])
    draws = draw_polya_gamma(np.random.default_rng(0), np.array([0.0, 1.0, 1.0]), f)
    np.testing.assert_array_equal(draws, [0.0, np.nan, np.nan])
