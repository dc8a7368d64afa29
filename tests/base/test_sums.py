import numba
import numpy as np
import pytest
from numpy.testing import assert_allclose

from bnpclass.base import sums

PRECISIONS = [(np.float32, np.float32), (np.float32, np.float64), (np.float64, np.float64)]


@numba.njit
def inner_products(matrix, first, vector):
    out = np.full(len(matrix) + 1, 7.0)
    sums.products(matrix, first, vector, out)
    return out, sums.dot(matrix[0][first:], vector)


@pytest.mark.parametrize(("stored", "summed"), PRECISIONS)
def test_inner_products_of_every_length_read_nothing_beyond_it(stored, summed):
    rng, tolerance = np.random.default_rng(0), 100 * np.finfo(summed).eps
    for length in range(41):
        n_rows, first = 1 + length % 9, length % 4
        matrix, vector = np.full((n_rows, 70), np.nan, stored), np.full(70, np.nan, summed)
        matrix[:, first : first + length] = rng.normal(size=(n_rows, length))
        vector[:length] = rng.normal(size=length)
        expected = matrix[:, first : first + length].astype(float) @ vector[:length]
        found, single = inner_products(matrix, first, vector[:length])
        assert_allclose(found, [*expected, 7.0], atol=tolerance, rtol=0)
        assert single == found[0]


def test_the_order_of_summation_is_fixed():
    rng = np.random.default_rng(0)
    terms = rng.normal(size=(5, 8)) * 10.0 ** rng.integers(-8, 8, (5, 8))
    lanes = terms.cumsum(axis=0)[-1]
    while len(lanes) > 1:
        lanes = np.add(*np.split(lanes, 2))
    assert inner_products(terms.reshape(1, 40), 0, np.ones(40))[1] == lanes[0]


@pytest.mark.parametrize("n_columns", range(10))
def test_weighted_products_and_combinations(n_columns):
    rng = np.random.default_rng(0)
    for length in range(41):
        columns = rng.normal(size=(n_columns, length)).astype(np.float32)
        exact, (weights, scores) = columns.astype(float), rng.random((2, length))
        expected = np.vstack([np.tril(exact * weights @ exact.T), exact @ scores])
        assert_allclose(sums.weighted_products(columns, weights, scores), expected, atol=1e-13)
        found = sums.weighted_products(columns, np.empty(0), scores)
        assert_allclose(found[-1], expected[-1], atol=1e-13)
        coefficients = rng.normal(size=n_columns)
        assert_allclose(sums.combine(coefficients, exact), coefficients @ exact, atol=1e-13)
