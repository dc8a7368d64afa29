"""Very many values of one covariate, summed into bins, with sharp jumps left unrounded.

The kernel's rows are then the bins, and a jump's value in the bin that it splits is the share of
the trials on its high side. What the jump explains within that bin comes from running totals: the
kernel adds a Gaussian stand-in for it, and `remainder` compares that with the binomial likelihood.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.partitions.piecewise.pieces import DIRECTION, JUMP, LOCATION, SHAPE
from bnpclass.partitions.regression import Column

# The rows of `Bins.totals`.
POSITION, TRIALS, SUCCESSES, BIN = range(4)


class Bins(NamedTuple):
    """`totals` has a column per distinct position, in order, and one at infinity.

    It holds the position, the trials and successes before it, and its bin.
    """

    totals: np.ndarray
    starts: np.ndarray  # each bin's first column, and then the last column


class Split(NamedTuple):
    """How a piece divides a bin."""

    bin: int  # -1 if it divides none
    first: int  # the first column on the right
    share: float  # of the bin's trials, on the right
    excess: float  # the successes on the right, less their share
    weight: float  # the bin's binomial variance


NO_BINS = Bins(np.empty((4, 0)), np.empty(0, np.int64))


def make_bins(
    positions: np.ndarray, successes: np.ndarray, trials: np.ndarray, starts: np.ndarray
) -> Bins:
    """Arrange distinct positions that have trials, given the first of each bin."""
    totals, starts = np.zeros((4, len(positions) + 1)), np.append(starts, len(positions))
    totals[POSITION] = np.append(positions, np.inf)
    totals[TRIALS, 1:], totals[SUCCESSES, 1:] = trials.cumsum(), successes.cumsum()
    totals[BIN] = np.repeat(np.arange(len(starts)), np.append(np.diff(starts), 1))
    return Bins(totals, starts)


@kernel
def find_split(bins: Bins, piece: np.ndarray) -> Split:
    totals, starts = bins
    if len(starts) == 0 or piece[0, SHAPE] != JUMP:
        return Split(-1, 0, 0.0, 0.0, 0.0)
    first, above = 0, totals.shape[1] - 1
    while first < above:
        middle = (first + above) // 2
        if totals[POSITION, middle] < piece[0, LOCATION]:
            first = middle + 1
        else:
            above = middle
    index = int(totals[BIN, first])
    if starts[index] == first:
        return Split(-1, 0, 0.0, 0.0, 0.0)
    start, end = starts[index], starts[index + 1]
    trials = totals[TRIALS, end] - totals[TRIALS, start]
    successes = totals[SUCCESSES, end] - totals[SUCCESSES, start]
    share = (totals[TRIALS, end] - totals[TRIALS, first]) / trials
    excess = totals[SUCCESSES, end] - totals[SUCCESSES, first] - share * successes
    rate = (successes + 0.5) / (trials + 1.0)
    return Split(index, first, share, excess, trials * rate * (1.0 - rate))


@kernel
def mean_value(split: Split, piece: np.ndarray) -> float:
    """Return a jump's mean over the bin that it splits."""
    return split.share if piece[0, DIRECTION] > 0 else 1.0 - split.share


@inner_kernel
def within(bins: Bins, split: Split, pieces: np.ndarray, column: Column, n_fixed: int) -> Column:
    """Add to the inner products of the last piece, a jump, their parts within its bin."""
    direction = pieces[len(pieces) - 1, 0, DIRECTION]
    for k in range(len(pieces) - 1):
        other = find_split(bins, pieces[k])
        if other.bin == split.bin:
            overlap = min(split.share, other.share) - split.share * other.share
            column.cross[n_fixed + k] += (
                direction * pieces[k, 0, DIRECTION] * split.weight * overlap
            )
    square = column.square + split.weight * split.share * (1.0 - split.share)
    return Column(column.cross, square, column.score + direction * split.excess, column.precision)


@kernel
def remainder(bins: Bins, pieces: np.ndarray, coefficients: np.ndarray, f: np.ndarray) -> tuple:
    """Return the log likelihood that the bins' mean log odds `f` miss, and its stand-in."""
    totals, starts = bins
    splits = [find_split(bins, piece) for piece in pieces]
    missed, stand_in, done = 0.0, 0.0, [-1]
    for split in splits:
        if split.bin in done:
            continue
        done.append(split.bin)
        start, end, mean = starts[split.bin], starts[split.bin + 1], f[split.bin]
        while start < end:  # over the stretches between the bin's jumps
            stop, change = end, 0.0
            for k, other in enumerate(splits):
                if other.bin == split.bin:
                    size = coefficients[k] * pieces[k, 0, DIRECTION]
                    change += size * ((other.first <= start) - other.share)
                    stop = min(stop, other.first) if other.first > start else stop
            trials = totals[TRIALS, stop] - totals[TRIALS, start]
            linear = change * (totals[SUCCESSES, stop] - totals[SUCCESSES, start])
            share = trials / (totals[TRIALS, end] - totals[TRIALS, starts[split.bin]])
            missed += linear - trials * (_softplus(mean + change) - _softplus(mean))
            stand_in += linear - 0.5 * split.weight * share * change**2
            start = stop
    return missed, stand_in


@kernel
def _softplus(value: float) -> float:
    return max(value, 0.0) + math.log1p(math.exp(-abs(value)))
