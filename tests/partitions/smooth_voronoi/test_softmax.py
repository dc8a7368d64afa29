"""The vectorized passes against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from bnpclass.partitions.smooth_voronoi import softmax


def test_log_likelihood_from_the_middle_to_the_far_tails():
    z = np.concatenate([np.linspace(-40, 40, 401), [-1e6, -800, 800, 1e6]])
    counts = softmax.Counts(np.array([2.0]), np.array([5.0]))
    found = [softmax.log_likelihood(counts, np.array([v - 1]), 0.5, np.array([2.0])) for v in z]
    assert_allclose(found, 2 * special.log_expit(z) + 3 * special.log_expit(-z), rtol=1e-12)


@pytest.mark.parametrize("scale", [0.0, 1.0, 1e3, 1e200])
def test_the_rest_blended_with_one_cell_is_the_whole_softmax(scale):
    rng = np.random.default_rng(0)
    distances, sharpness, heights = scale * rng.random((5, 37)), rng.random(5), rng.normal(size=5)
    expected = heights @ special.softmax(-sharpness[:, None] * distances, axis=0)
    least, total, whole, rest, share, blended = np.empty((6, 37))
    softmax.mix(distances, sharpness, heights, -1, least, total, whole)
    softmax.mix(distances, sharpness, heights, 2, least, total, rest)
    softmax.fill_share(distances[2], sharpness[2], least, total, share)
    softmax.blend(rest, share, heights[2], blended)
    assert_allclose([whole, blended], [expected, expected], atol=1e-12)


def test_a_first_cell_takes_every_point_from_a_value_of_zero():
    least, total, rest, share = np.empty((4, 3))
    softmax.mix(np.empty((0, 3)), np.empty(0), np.empty(0), -1, least, total, rest)
    softmax.fill_share(np.array([0.0, 1.0, 1e200]), 1.0, least, total, share)
    assert rest.tolist() == [0, 0, 0] and share.tolist() == [1, 1, 1]


def test_expansion_in_a_height_matches_finite_differences():
    rng = np.random.default_rng(1)
    counts = softmax.Counts(rng.integers(4, size=20).astype(float), np.full(20, 3.0))
    offset, rest, share = rng.normal(size=20), np.full(20, 0.4), rng.random(20)
    below, at, above = (
        softmax.log_likelihood(counts, offset, 1.3, rest + share * step)
        for step in (-1e-3, 0.0, 1e-3)
    )
    linear, curvature = softmax.expand_in_height(counts, offset, 1.3, rest, share)
    assert curvature == pytest.approx((2 * at - below - above) / 1e-6, rel=1e-4)
    assert linear - curvature * 0.4 == pytest.approx((above - below) / 2e-3, rel=1e-4)
