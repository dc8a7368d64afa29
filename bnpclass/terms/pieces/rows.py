"""Pieces as columns of the regression, and their inner products.

A column has a value for each *bin* of one *axis*. With few rows, or with pieces of several factors,
there is one axis and its bins are the rows. Otherwise each covariate has an axis, and weighted
totals by bin and by pair of bins stand in for the rows. Columns are rounded to single precision.
All of this shapes the surrogate alone, so it costs acceptances and never correctness.
"""

from typing import NamedTuple

import numpy as np

from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.sums import dot, products
from bnpclass.terms.pieces.values import BLOCK, COVARIATE, NO_MASK, fill


class Rows(NamedTuple):
    """What pieces read."""

    x: np.ndarray  # covariates by the bins of their own axis
    anchors: np.ndarray  # like `x`, the points that center pieces; no columns if those are the bins
    masses: np.ndarray  # blocks by the anchors, or by the bins of all axes in turn
    axes: np.ndarray  # each covariate's
    starts: np.ndarray  # where each axis begins among all bins, and then their number
    finest: float  # the least distance by which it is worth moving a jump


class Totals(NamedTuple):
    """A Gaussian likelihood, summed by bin."""

    weights: np.ndarray
    scores: np.ndarray
    fixed: np.ndarray  # each fixed column's weighted mean in each bin
    pairs: np.ndarray  # the weight that two bins of different axes share
    gram: np.ndarray  # the lower triangle for the fixed columns
    fixed_scores: np.ndarray
    gain: float  # multiplies all weights
    is_rough: bool  # whether sums in single precision will do, which are twice as fast


class Absorbed(NamedTuple):
    """Normal effects of levels, integrated out along with the coefficients.

    Their block of the precision is diagonal, so its Schur complement only changes inner products:
    a'Wb loses (sum of w a)(sum of w b) times the variance, for each level.
    """

    cells: np.ndarray  # a level and a bin for each pair of them that share rows, by axis
    starts: np.ndarray  # where each axis begins among those
    weights: np.ndarray  # by cell
    fixed: np.ndarray  # each fixed column's weighted total in each level
    scores: np.ndarray  # by level
    variances: np.ndarray  # of the effects, given the coefficients


@inner_kernel
def axis_of(rows: Rows, piece: np.ndarray) -> int:
    return rows.axes[int(piece[0, COVARIATE])]  # type: ignore[no-any-return]


@inner_kernel
def fill_column(
    rows: Rows, masks: np.ndarray, piece: np.ndarray, room: np.ndarray, column: np.ndarray
) -> None:
    """Write a piece's centered column, and the same rounded values at the start of `room`."""
    axis, block = axis_of(rows, piece), int(piece[0, BLOCK])
    start, size = rows.starts[axis], rows.starts[axis + 1] - rows.starts[axis]
    center, n_anchors = 0.0, rows.anchors.shape[1]
    for is_last in range(0 if n_anchors else 1, 2):  # a loop, so that `fill` is compiled in once
        values = room[: size if is_last else n_anchors]
        fill(piece, rows.x if is_last else rows.anchors, np.int64(0), values)
        if not (is_last and n_anchors):
            center = dot(rows.masses[block][0 if n_anchors else start :], values)
    mask, is_masked = rows.x[masks[block]], masks[block] != NO_MASK
    for i in range(size):
        column[i] = (room[i] - center) * (mask[i] if is_masked else 1.0)
        room[i] = column[i]
    for i in range(size, len(column)):
        column[i] = 0.0


@inner_kernel
def fill_cross(
    totals: Totals,
    starts: np.ndarray,
    axes: np.ndarray,
    columns: np.ndarray,
    room: np.ndarray,
    rough: np.ndarray,
    cross: np.ndarray,
) -> float:
    """Write the inner products of the last of `columns`, whose values are in `room[0]` too.

    They are with the fixed columns, and then with all of `columns`. Returns its score.
    """
    axis, n_fixed, zero = axes[len(columns) - 1], len(totals.fixed), np.int64(0)
    start, end = starts[axis], starts[axis + 1]
    values, weighted, weights = (
        room[0][: end - start],
        room[1][: end - start],
        totals.weights[start:],
    )
    if totals.is_rough:
        for i in range(len(values)):
            rough[i] = weights[i] * values[i]
        products(totals.fixed, start, rough[: len(values)], cross)
        products(columns, zero, rough[: len(values)], cross[n_fixed:])
    else:
        for i in range(len(values)):
            weighted[i] = weights[i] * values[i]
        products(totals.fixed, start, weighted, cross)
        products(columns, zero, weighted, cross[n_fixed:])
    for other in range(len(starts) - 1):
        pairs, is_known = totals.pairs[starts[other] : starts[other + 1]], False
        for k in range(len(columns)):
            if axes[k] == other != axis:
                if totals.is_rough and not is_known:
                    products(pairs, start, columns[len(columns) - 1][: len(values)], room[1])
                elif not is_known:
                    products(pairs, start, values, room[1])
                cross[n_fixed + k], is_known = dot(columns[k], room[1][: len(pairs)]), True
    return dot(totals.scores[start:], values)  # type: ignore[no-any-return]


@inner_kernel
def fill_levels(absorbed: Absorbed, axis: int, values: np.ndarray, out: np.ndarray) -> None:
    """Write a column's weighted total in each level."""
    for level in range(len(out)):
        out[level] = 0.0
    cells, weights = absorbed.cells, absorbed.weights
    for cell in range(np.uint64(absorbed.starts[axis]), np.uint64(absorbed.starts[axis + 1])):
        out[cells[0, cell]] += weights[cell] * values[cells[1, cell]]
