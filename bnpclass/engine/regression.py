"""A Gaussian regression whose columns come and go, with the coefficients integrated out.

The likelihood is exp(h'c - c'Gc / 2), and coefficient k has a Normal prior of mean zero and
precision d_k. Only inner products come in, so nothing here knows what a column is. With
LL' = G + diag(d) and z = L^-1 h, the log evidence is sum(log d) / 2 - sum(log diag L) + z'z / 2.

Every operation costs O(size^2). Updating L, and not the inverse of LL', keeps the error near
machine precision times G even where columns coincide, as two jumps between the same doses do.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.sums import dot, products

NONE = -1  # in place of a column's index


class Regression(NamedTuple):
    """Columns are numbered from zero. Those whose precision is infinite are not in the factor."""

    size: np.ndarray  # the columns in the factor, and those that have numbers
    factor: np.ndarray  # L, for the columns in the order of `order`
    whitened: np.ndarray  # z
    order: np.ndarray
    precisions: np.ndarray  # d, by column
    work: np.ndarray


class Column(NamedTuple):
    """A candidate, by its inner products."""

    cross: np.ndarray  # its entries of G with each column in use
    square: float  # its own entry of G
    score: float  # its entry of h
    precision: float


@kernel
def empty(room: int) -> Regression:
    """Return a regression without columns, with room for so many."""
    return Regression(
        np.zeros(2, np.int64),
        np.empty((room + 1, room)),
        np.empty(room),
        np.empty(room, np.int64),
        np.empty(room),
        np.empty((2, room + 1)),
    )


@inner_kernel
def refactor(
    regression: Regression, gram: np.ndarray, scores: np.ndarray, precisions: np.ndarray
) -> None:
    """Start anew from the lower triangle of G, h and d. This alone costs O(size^3)."""
    factor, order, sums, size = regression.factor, regression.order, regression.work[0], 0
    for index in range(len(precisions)):
        regression.precisions[index], order[size] = precisions[index], index
        size += precisions[index] < math.inf
    regression.size[0], regression.size[1] = size, len(precisions)
    for j in range(size):  # z is one more row of L
        products(factor[j : size + 1], np.int64(0), factor[j][:j], sums)
        index = order[j]
        factor[j, j] = math.sqrt(max(gram[index, index] - sums[0], 0.0) + precisions[index])
        inverse = 1.0 / factor[j, j]
        for k in range(j + 1, size):
            factor[k, j] = (gram[order[k], index] - sums[k - j]) * inverse
        regression.whitened[j] = factor[size, j] = (scores[index] - sums[size - j]) * inverse


@inner_kernel
def price(regression: Regression, column: Column, replaced: int) -> float:
    """Return the change in log evidence from adding a column, in place of `replaced` or NONE."""
    pivot, residual = _project(regression, column)
    lost = 0.0
    if replaced != NONE:
        variance, mean = _marginal(regression, replaced)
        overlap = dot(regression.work[0], regression.work[1][: regression.size[0]])
        pivot += overlap * overlap / variance
        residual += overlap * mean / variance
        lost = _gain(regression.precisions[replaced], 1.0 / variance, mean / variance)
    return _gain(column.precision, pivot, residual) - lost


@inner_kernel
def price_removal(regression: Regression, index: int) -> float:
    """Return the change in log evidence from removing a column."""
    variance, mean = _marginal(regression, index)
    return -_gain(regression.precisions[index], 1.0 / variance, mean / variance)


@inner_kernel
def add(regression: Regression, column: Column, replaced: int) -> None:
    """Add a column under the number `replaced`, whose column goes, or as the last if NONE."""
    index = replaced
    if replaced == NONE:
        index = regression.size[1]
        regression.size[1] += 1
    else:
        _drop(regression, replaced)
    pivot, residual = _project(regression, column)
    last = regression.size[0]
    for k in range(last):
        regression.factor[last, k] = regression.work[0, k]
    regression.factor[last, last] = math.sqrt(pivot)
    regression.whitened[last] = residual / math.sqrt(pivot)
    regression.order[last], regression.precisions[index] = index, column.precision
    regression.size[0] += 1


@inner_kernel
def remove(regression: Regression, index: int) -> None:
    """Remove a column. The last one takes its number."""
    _drop(regression, index)
    regression.size[1] = last = regression.size[1] - 1
    regression.precisions[index] = regression.precisions[last]
    for k in range(regression.size[0]):
        if regression.order[k] == last:
            regression.order[k] = index


@inner_kernel
def log_evidence(regression: Regression) -> float:
    """Return the log of the likelihood's mean under the prior."""
    total = 0.0
    for k in range(regression.size[0]):
        ratio = regression.precisions[regression.order[k]] / regression.factor[k, k] ** 2
        total += 0.5 * (math.log(ratio) + regression.whitened[k] ** 2)
    return total


@inner_kernel
def log_likelihood(regression: Regression, coefficients: np.ndarray) -> float:
    """Return h'c - c'Gc / 2."""
    total, size = 0.0, regression.size[0]
    for j in range(size):
        value = 0.0
        for k in range(j, size):
            value += regression.factor[k, j] * coefficients[regression.order[k]]
        total += value * (regression.whitened[j] - 0.5 * value)
        total += (
            0.5
            * regression.precisions[regression.order[j]]
            * coefficients[regression.order[j]] ** 2
        )
    return total


@kernel
def draw(rng: np.random.Generator, regression: Regression, noise: float) -> np.ndarray:
    """Return the coefficients: a posterior draw if `noise` is 1, and their mean if it is 0."""
    size, factor, rest = regression.size[0], regression.factor, regression.work[0]
    coefficients = np.zeros(regression.size[1])
    for k in range(size):
        rest[k] = regression.whitened[k] + noise * rng.standard_normal()
    for k in range(size - 1, -1, -1):
        value = rest[k] / factor[k, k]
        coefficients[regression.order[k]] = value
        for j in range(k):
            rest[j] -= factor[k, j] * value
    return coefficients


@inner_kernel
def whiten(
    regression: Regression, crosses: np.ndarray, out: np.ndarray, explained: np.ndarray
) -> None:
    """Project several candidates at once, each given by a row of its entries of G.

    A row of `out` gets L^-1 cross, and `explained` the part of each score that the columns take.
    """
    factor = regression.factor
    explained[:] = 0.0
    for k in range(regression.size[0]):
        inverse = 1 / factor[k, k]
        for row in range(len(crosses)):
            value = crosses[row, regression.order[k]] - dot(factor[k], out[row][:k])
            out[row, k] = value * inverse
            explained[row] += out[row, k] * regression.whitened[k]


@inner_kernel
def _gain(precision: float, pivot: float, residual: float) -> float:
    return 0.5 * (math.log(precision / pivot) + residual * residual / pivot)


@inner_kernel
def _project(regression: Regression, column: Column) -> tuple[float, float]:
    """Return a column's precision and score given the others, with L^-1 cross in work[0]."""
    factor, work = regression.factor, regression.work
    square, residual = column.square, column.score
    for k in range(regression.size[0]):
        value = (column.cross[regression.order[k]] - dot(factor[k], work[0][:k])) / factor[k, k]
        work[0, k] = value
        square -= value * value
        residual -= value * regression.whitened[k]
    return max(square, 0.0) + column.precision, residual


@inner_kernel
def _marginal(regression: Regression, index: int) -> tuple[float, float]:
    """Return a coefficient's posterior variance and mean, with its column of L^-1 in work[1]."""
    factor, work = regression.factor, regression.work
    first, variance, mean = 0, 0.0, 0.0
    while regression.order[first] != index:
        work[1, first] = 0.0
        first += 1
    for k in range(first, regression.size[0]):
        value = ((k == first) - dot(factor[k][first:], work[1][first:k])) / factor[k, k]
        work[1, k] = value
        variance += value * value
        mean += value * regression.whitened[k]
    return variance, mean


@inner_kernel
def _drop(regression: Regression, index: int) -> None:
    """Delete a column's row of L, and restore the triangle by Givens rotations."""
    factor, z, last = regression.factor, regression.whitened, regression.size[0] - 1
    first = 0
    while regression.order[first] != index:
        first += 1
    for k in range(first, last):
        regression.order[k] = regression.order[k + 1]
        for j in range(k + 2):
            factor[k, j] = factor[k + 1, j]
    for k in range(first, last):
        length = math.sqrt(factor[k, k] ** 2 + factor[k, k + 1] ** 2)
        cos, sin = factor[k, k] / length, factor[k, k + 1] / length
        for i in range(k, last):
            left, right = factor[i, k], factor[i, k + 1]
            factor[i, k], factor[i, k + 1] = cos * left + sin * right, cos * right - sin * left
        z[k], z[k + 1] = cos * z[k] + sin * z[k + 1], cos * z[k + 1] - sin * z[k]
    regression.size[0] = last
