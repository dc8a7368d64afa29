"""The passes in double precision against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from bnpclass.partitions.smooth_voronoi import softmax


def test_log_likelihood_from_the_middle_to_the_far_tails():
    z = np.concatenate([np.linspace(-40, 40, 401), [-1e6, -800, 800, 1e6]])
    counts = softmax.Counts(np.array([2.0]), np.array([5.0]))
    found = [softmax.log_likelihood(counts, np.array([value])) for value in z]
    assert_allclose(found, 2 * special.log_expit(z) + 3 * special.log_expit(-z), rtol=1e-12)


@pytest.mark.parametrize("scale", [0.0, 1.0, 1e3, 1e200])
def test_shares_are_a_softmax(scale):
    rng = np.random.default_rng(0)
    distances, sharpness = scale * rng.random((5, 37)), rng.random(5)
    expected = special.softmax(-sharpness[:, None] * distances, axis=0)
    assert_allclose(softmax.all_shares(distances, sharpness), expected, atol=1e-12)
