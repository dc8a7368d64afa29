"""The passes in single precision against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special

from bnpclass.base.vectors import Counts
from bnpclass.partitions.smooth_voronoi import passes


def single(*rows):
    return np.array(rows, dtype=np.float32)


def log_likelihood(counts, z):
    successes, trials = counts
    return successes @ special.log_expit(z) + (trials - successes) @ special.log_expit(-z)


@pytest.mark.parametrize("z", [-1e6, -800, -25, -8, -1, 0, 0.3, 2, 12, 800])
@pytest.mark.parametrize("successes", [0.0, 2.0, 5.0])
def test_log_likelihood_from_the_middle_to_the_far_tails(z, successes):
    counts = Counts(np.array([successes]), np.array([5.0]))
    offset, zeros = single(np.full(16, z), np.zeros(16))
    data = passes.narrow(np.empty((0, 1)), counts)
    found = passes.log_likelihood(data, offset, 1.0, zeros, zeros, 0.0)
    assert found == pytest.approx(log_likelihood(counts, offset[:1].astype(float)), 3e-6, 1e-10)


@pytest.mark.parametrize(("n_points", "n_trials"), [(16, 500), (100_000, 1), (48, 10**8)])
def test_the_log_likelihood_of_many_trials_is_good_to_a_thousandth(n_points, n_trials):
    rng = np.random.default_rng(0)
    rows = single(*rng.normal(size=(2, n_points)), rng.random(n_points))
    offset, rest, share = rows.astype(float)
    z = offset + 1.3 * (rest + share * (0.7 - rest))
    counts = Counts(
        1.0 * rng.binomial(n_trials, special.expit(z)), np.full(n_points, 1.0 * n_trials)
    )
    data = passes.narrow(np.empty((0, n_points)), counts)
    found = passes.log_likelihood(data, rows[0], 1.3, rows[1], rows[2], 0.7)
    assert found == pytest.approx(log_likelihood(counts, z), abs=3e-3)


@pytest.mark.parametrize("weights", [[0, 0, 0, 0, 0], [0, 2, 0, 0, 0], [1, -1, 0, 3, 2]])
def test_weighted_squares(weights):
    rng, weights = np.random.default_rng(0), np.array(weights, dtype=float)
    columns, center, out = single(*rng.random((5, 16))), rng.random(5), np.ones(16, np.float32)
    passes.add_squares(columns, weights, center, out)
    assert_allclose(out, 1 + weights @ (columns - center[:, None]) ** 2, atol=1e-6)


@pytest.mark.parametrize("scale", [0.0, 1.0, 30.0, 1e24])
def test_the_rest_blended_with_one_cell_is_the_whole_softmax(scale):
    rng = np.random.default_rng(0)
    distances = single(*scale * rng.random((5, 37)))
    sharpness, heights = rng.random(5), rng.normal(size=5)
    expected = heights @ special.softmax(-sharpness[:, None] * distances, axis=0)
    least, total, whole, rest, share = np.empty((5, 37), np.float32)
    passes.mix(distances, sharpness, heights, -1, least, total, whole)
    passes.mix(distances, sharpness, heights, 2, least, total, rest)
    passes.fill_share(distances[2], sharpness[2], least, total, share)
    assert_allclose([whole, rest + share * (heights[2] - rest)], [expected, expected], atol=2e-6)


def test_a_first_cell_takes_every_point_from_a_value_of_zero():
    least, total, rest, share = np.empty((4, 3), np.float32)
    passes.mix(np.empty((0, 3), np.float32), np.empty(0), np.empty(0), -1, least, total, rest)
    passes.fill_share(single(0.0, 1.0, 1e24), 1.0, least, total, share)
    assert rest.tolist() == [0, 0, 0] and share.tolist() == [1, 1, 1]


def test_expansion_in_a_height_matches_finite_differences():
    rng = np.random.default_rng(1)
    counts = Counts(rng.integers(4, size=16).astype(float), np.full(16, 3.0))
    rows = single(rng.normal(size=16), np.full(16, 0.4), rng.random(16))
    offset, rest, share = rows.astype(float)
    below, at, above = (
        log_likelihood(counts, offset + 1.3 * (rest + share * step)) for step in (-1e-3, 0.0, 1e-3)
    )
    data = passes.narrow(np.empty((0, 16)), counts)
    linear, curvature = passes.expand_in_height(data, rows[0], 1.3, rows[1], rows[2])
    assert curvature == pytest.approx((2 * at - below - above) / 1e-6, rel=1e-4)
    assert linear - curvature * 0.4 == pytest.approx((above - below) / 2e-3, rel=1e-4)
