import numpy as np
from numpy.testing import assert_allclose
from scipy import special

from bnpclass.base import vectors


def test_log_likelihood_from_the_middle_to_the_far_tails():
    z = np.concatenate([np.linspace(-40, 40, 401), [-1e6, -800, 800, 1e6]])
    counts = vectors.Counts(np.array([2.0]), np.array([5.0]))
    found = [vectors.log_likelihood(counts, np.array([value])) for value in z]
    assert_allclose(found, 2 * special.log_expit(z) + 3 * special.log_expit(-z), rtol=1e-12)
