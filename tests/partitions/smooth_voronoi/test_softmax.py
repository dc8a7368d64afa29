"""The passes in double precision against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from bnpclass.partitions.smooth_voronoi import softmax


@pytest.mark.parametrize("scale", [0.0, 1.0, 1e3, 1e200])
def test_shares_are_a_softmax(scale):
    rng = np.random.default_rng(0)
    distances, sharpness = scale * rng.random((5, 37)), rng.random(5)
    expected = special.softmax(-sharpness[:, None] * distances, axis=0)
    assert_allclose(softmax.all_shares(distances, sharpness), expected, atol=1e-12)
