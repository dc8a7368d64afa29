import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bnpclass.engine.walls import fit_walls, log_likelihood
from bnpclass.likelihoods.binomial import LogOdds
from bnpclass.likelihoods.poisson import LogRate

Y, TRIALS = np.array([0.0, 1, 3, 40, 0]), np.array([1.0, 1, 7, 50, 0])
REFERENCE = np.array([-6.0, 20.0, 0.0, 1.5, 0.3])


def plain(walls, f):
    return f @ walls.slopes - np.logaddexp(0, f - walls.places) @ walls.sizes


def test_the_compiled_walls_equal_the_binomial():
    def compiled(walls, f):
        return log_likelihood(walls, f, np.empty(len(f)))

    compiled, f = numba.njit(compiled), np.random.default_rng(0).normal(0, 8, (20, 5))
    walls = fit_walls(LogOdds(Y, TRIALS), REFERENCE.clip(-6, 6), np.ones(5))
    expected = f @ Y - np.logaddexp(0, f) @ TRIALS
    assert_allclose([compiled(walls, one) for one in f], expected, atol=1e-8)
    assert_allclose(plain(walls, f), expected, atol=1e-8)


@pytest.mark.parametrize("target", [LogOdds(Y, TRIALS), LogRate(Y, TRIALS)])
def test_walls_have_the_gradient_of_the_target_at_the_reference(target):
    at = REFERENCE.clip(max=3)
    walls, steps = fit_walls(target, at, np.ones(5)), 1e-5 * np.eye(5)
    found = (plain(walls, at + steps) - plain(walls, at - steps)) / 2e-5
    assert_allclose(found, target.derivatives(at)[0], atol=1e-6)


def test_merged_walls_equal_the_binomial_of_the_merged_rows():
    index, f = np.array([0, 1, 0, 1, 1]), np.random.default_rng(0).normal(0, 4, (20, 2))
    walls = fit_walls(LogOdds(Y, TRIALS), REFERENCE.clip(-6, 6), np.ones(5)).merged(index)
    expected = f[:, index] @ Y - np.logaddexp(0, f[:, index]) @ TRIALS
    assert_allclose(plain(walls, f), expected, atol=1e-8)
