"""The regression's columns as dense vectors over the rows, and their inner products."""

from typing import NamedTuple

import numpy as np

from bnpclass.base.inner_kernels import array_kernel, inner_kernel
from bnpclass.base.vectors import fill_products
from bnpclass.partitions import regression as algebra
from bnpclass.partitions.piecewise.bins import Bins, find_split, mean_value, within
from bnpclass.partitions.piecewise.clusters import Clusters, absorb
from bnpclass.partitions.piecewise.pieces import (
    BLOCK,
    average,
    copy_piece,
    fill,
    inner_product,
    spread,
    subtract,
)
from bnpclass.partitions.regression import NONE, Column, Regression

BATCH = 3  # columns whose inner products are taken in one pass


class Rows(NamedTuple):
    """The data that stay the same from run to run. Single precision is about twice as fast."""

    x: np.ndarray  # covariates by rows
    fixed: np.ndarray  # columns by rows: those that are always in the regression
    anchors: np.ndarray  # the training rows, like `x`; without columns if they are `x` itself
    masses: np.ndarray  # of the training rows, with a sum of one
    finest: float  # the least distance by which it is worth moving a jump
    bins: Bins  # empty, unless the rows are bins of one covariate


class Work(NamedTuple):
    """One run's state. The slot after the last piece holds the candidate."""

    rows: Rows
    masks: np.ndarray
    scales: np.ndarray
    weights: np.ndarray
    scores: np.ndarray  # less what the clusters explain
    clusters: Clusters
    regression: Regression  # of the fixed columns, and then the pieces
    pieces: np.ndarray
    centers: np.ndarray
    columns: np.ndarray
    weighted: np.ndarray  # room for `BATCH` columns times the weights
    cross: np.ndarray  # and for their inner products
    at_anchors: np.ndarray


@inner_kernel
def n_pieces(work: Work) -> int:
    return work.regression.size[0] - len(work.rows.fixed)


@array_kernel
def _inner_products(columns: np.ndarray, vector: np.ndarray, out: np.ndarray) -> None:
    """Take four columns at a time. BLAS is no faster, and its threads would fight the chains'."""
    for block in range(len(columns) // 4):
        k = 4 * block
        first, second, third, fourth = columns[k], columns[k + 1], columns[k + 2], columns[k + 3]
        a = b = c = d = vector.dtype.type(0.0)
        for i in range(len(vector)):
            a += first[i] * vector[i]
            b += second[i] * vector[i]
            c += third[i] * vector[i]
            d += fourth[i] * vector[i]
        out[k], out[k + 1], out[k + 2], out[k + 3] = a, b, c, d
    for k in range(len(columns) // 4 * 4, len(columns)):
        out[k] = inner_product(columns[k], vector)


@inner_kernel
def _weigh(work: Work, values: np.ndarray, out: np.ndarray) -> None:
    weights = work.weights
    for i in range(len(values)):
        out[i] = weights[i] * values[i]
    absorb(work.clusters, weights, out)


@inner_kernel
def _describe(work: Work, cross: np.ndarray, precision: float) -> Column:
    """Return the column after the last, given its inner products with the rest and itself."""
    size = work.regression.size[0]
    return Column(cross, cross[size], inner_product(work.columns[size], work.scores), precision)


@inner_kernel
def _describe_piece(work: Work, cross: np.ndarray) -> Column:
    """Do the same for a piece, with its own prior and what it explains within a bin."""
    slot, rows = n_pieces(work), work.rows
    piece = work.pieces[slot]
    column = _describe(work, cross, 1.0 / (work.scales[int(piece[0, BLOCK])] * spread(piece)) ** 2)
    split = find_split(rows.bins, piece)
    if split.bin >= 0:
        return within(rows.bins, split, work.pieces[: slot + 1], column, len(rows.fixed))
    return column


@inner_kernel
def fill_column(
    rows: Rows, mask: int, piece: np.ndarray, values: np.ndarray, at_anchors: np.ndarray
) -> float:
    """Write a piece's centered column in `values`. Return its center."""
    fill(piece, rows.x, values)
    if rows.anchors.shape[1]:
        fill(piece, rows.anchors, at_anchors)
        center = average(at_anchors, rows.anchors, rows.masses, mask)
    else:
        center = average(values, rows.x, rows.masses, mask)
    split = find_split(rows.bins, piece)
    if split.bin >= 0:
        values[split.bin] = mean_value(split, piece)
    subtract(values, center, rows.x, mask)
    return center


@inner_kernel
def _fill_slot(work: Work, slot: int) -> None:
    piece, values = work.pieces[slot], work.columns[column_of(work, slot)]
    mask = work.masks[int(piece[0, BLOCK])]
    work.centers[slot] = fill_column(work.rows, mask, piece, values, work.at_anchors)


@inner_kernel
def candidate(work: Work) -> Column:
    """Compute the candidate's column, and return its inner products."""
    size = work.regression.size[0]
    _fill_slot(work, n_pieces(work))
    _weigh(work, work.columns[size], work.weighted[0])
    _inner_products(work.columns[: size + 1], work.weighted[0], work.cross[0])
    return _describe_piece(work, work.cross[0])


@inner_kernel
def column_of(work: Work, slot: int) -> int:
    """Return a piece's number in the regression. NONE stays NONE."""
    return NONE if slot == NONE else len(work.rows.fixed) + slot


@inner_kernel
def keep(work: Work, column: Column, slot: int) -> None:
    """Put the candidate in place of a piece, or after the last if `slot` is NONE."""
    algebra.add(work.regression, column, column_of(work, slot))
    if slot != NONE:
        _move(work, n_pieces(work), slot)


@inner_kernel
def admit(work: Work) -> None:
    """Put the candidate after the last piece, without a decision."""
    keep(work, candidate(work), np.int64(NONE))


@inner_kernel
def discard(work: Work, slot: int) -> None:
    """Remove a piece. The last one takes its slot."""
    algebra.remove(work.regression, column_of(work, slot))
    _move(work, n_pieces(work), slot)


@inner_kernel
def _move(work: Work, source: int, target: int) -> None:
    copy_piece(work.pieces[source], work.pieces[target])
    work.centers[target] = work.centers[source]
    _copy(work.columns[column_of(work, source)], work.columns[column_of(work, target)])


@inner_kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]


@inner_kernel
def load(work: Work, precisions: np.ndarray, count: int) -> None:
    """Enter the fixed columns and the first `count` pieces into an empty regression."""
    n_fixed = len(precisions)
    for k in range(n_fixed):
        _copy(work.rows.fixed[k], work.columns[k])
    for slot in range(count):
        _fill_slot(work, slot)
    for first in range(0, n_fixed + count, BATCH):
        end = min(first + BATCH, n_fixed + count)
        for k in range(first, end):
            _weigh(work, work.columns[k], work.weighted[k - first])
        fill_products(work.weighted[: end - first], work.columns[:end], work.cross)
        for k in range(first, end):
            cross = work.cross[k - first]
            column = (
                _describe(work, cross, precisions[k])
                if k < n_fixed
                else _describe_piece(work, cross)
            )
            algebra.add(work.regression, column, np.int64(NONE))
