import numpy as np
import pytest
from scipy import special

from bnpclass.base.kernels import accept, draw_beta, log_gamma
from tests.monte_carlo import assert_mean


def test_log_gamma_matches_scipy():
    z = np.geomspace(1e-3, 1e12, 500)
    np.testing.assert_allclose([log_gamma(value) for value in z], special.gammaln(z), rtol=1e-13)


@pytest.mark.parametrize(("a", "b"), [(0.02, 0.05), (1e-9, 3e-9), (3.0, 0.5)])
def test_beta_draws(a, b):
    rng, cuts = np.random.default_rng(0), np.array([1e-8, 0.1, 0.5, 0.99])
    draws = np.array([draw_beta(rng, a, b) for _ in range(8000)])
    assert_mean(draws[:, None] < cuts, special.betainc(a, b, cuts))


def test_nan_is_rejected_and_counted():
    tally = np.zeros((1, 2), dtype=np.int64)
    assert not accept(np.random.default_rng(0), np.nan, tally, 0)
    assert tally.tolist() == [[1, 0]]
