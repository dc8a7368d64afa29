"""The smoothed step function and its likelihood, at a cost that the number of rows does not set.

A *curve* is a matrix with a row (location, width, height) per jump, from the left. Row 0 holds the
first height, as a sharp jump at minus infinity.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.partitions.axis import Tallies

LOCATION, WIDTH, HEIGHT = 0, 1, 2  # columns of a curve
POSITION, KNOT, SUCCESSES, FAILURES = 0, 1, 2, 3  # rows of a matrix of pieces


class Grid(NamedTuple):
    """Tallied data, in runs of positions at which every ramp is read at one knot."""

    positions: np.ndarray
    successes: np.ndarray  # running totals, as in `Tallies`
    failures: np.ndarray
    starts: np.ndarray  # each run's first index, and then the number of positions
    knots: np.ndarray


def to_knots(positions: np.ndarray, resolution: int) -> np.ndarray:
    """Round positions to multiples of 1 / resolution. A resolution of zero rounds nothing."""
    return np.rint(positions * resolution) / resolution if resolution else positions


def make_grid(tallies: Tallies, resolution: int) -> Grid:
    """Group the positions that share a knot."""
    knots = to_knots(tallies.positions, resolution)
    starts = np.flatnonzero(np.diff(knots, prepend=-1.0))
    return Grid(*tallies, np.append(starts, len(knots)), knots[starts])


def coarsen(grid: Grid, resolution: int) -> Grid:
    """Merge runs at their center of mass, or return `grid` itself where that would save little."""
    firsts = np.flatnonzero(np.diff(to_knots(grid.knots, resolution), prepend=-1.0))
    if 2 * len(firsts) >= len(grid.knots):
        return grid
    trials = np.diff(grid.successes[grid.starts] + grid.failures[grid.starts])
    knots = np.add.reduceat(trials * grid.knots, firsts) / np.add.reduceat(trials, firsts)
    return grid._replace(starts=np.append(grid.starts[firsts], grid.starts[-1]), knots=knots)


@kernel
def count_below(values: np.ndarray, end: int, bound: float) -> int:
    """Count the sorted ``values[:end]`` that are less than `bound`."""
    start = 0
    while start < end:
        middle = (start + end) >> 1
        if values[middle] < bound:
            start = middle + 1
        else:
            end = middle
    return start


@kernel
def ramp(z: float) -> float:
    """Return the smoothstep S(z), which rises from 0 at -1/2 to 1 at 1/2."""
    t = min(max(z + 0.5, 0.0), 1.0)
    return t * t * (3.0 - 2.0 * t)


@kernel
def split(grid: Grid, curve: np.ndarray) -> tuple[np.ndarray, int]:
    """Cut the runs at the sharp jumps. Return the pieces, on which f is constant, and how many."""
    positions, successes, failures, starts, knots = grid
    pieces = np.empty((4, len(knots) + len(curve)))
    size = run = start = 0
    for row in range(1, len(curve) + 1):
        cut = len(positions)
        if row < len(curve):
            if curve[row, WIDTH] > 0.0:
                continue
            cut = count_below(positions, cut, curve[row, LOCATION])
        while start < cut:
            stop = min(starts[run + 1], cut)
            pieces[POSITION, size] = positions[start]
            pieces[KNOT, size] = knots[run]
            pieces[SUCCESSES, size] = successes[stop] - successes[start]
            pieces[FAILURES, size] = failures[stop] - failures[start]
            size += 1
            run += stop == starts[run + 1]
            start = stop
    return pieces, size


@kernel
def blend(curve: np.ndarray, pieces: np.ndarray, size: int, first: int, stop: int) -> np.ndarray:
    """Write f on sorted pieces as a linear function of the heights in rows `first` to `stop`.

    Row 0 of the result is what the other heights contribute, so it is f if no rows are named.
    Row 1 + k is the weight of the height in row ``first + k``.
    """
    positions, knots = pieces[POSITION], pieces[KNOT]
    terms = np.zeros((1 + stop - first, size))
    remaining = np.ones(size)
    end = size  # past a finished jump, the earlier ones have no weight
    for row in range(len(curve) - 1, -1, -1):
        location, width = curve[row, LOCATION], curve[row, WIDTH]
        if width > 0.0:
            begun = count_below(knots, end, location - width / 2)
            finished = count_below(knots, end, location + width / 2)
        else:
            begun = finished = count_below(positions, end, location)
        term, factor = (1 + row - first, 1.0) if first <= row < stop else (0, curve[row, HEIGHT])
        slope = 1.0 / width
        # Unsigned indices spare the check for wraparound, which would stop vectorization.
        for i in range(np.uint64(begun), np.uint64(finished)):
            weight = remaining[i] * ramp((knots[i] - location) * slope)
            terms[term, i] += weight * factor
            remaining[i] -= weight
        for i in range(np.uint64(finished), np.uint64(end)):
            terms[term, i] += remaining[i] * factor
        end = finished
    return terms


@kernel
def values_on(curve: np.ndarray, pieces: np.ndarray, size: int) -> np.ndarray:
    """Return f on sorted pieces."""
    none = np.int64(0)  # a literal would compile `blend` a second time
    return blend(curve, pieces, size, none, none)[0]


@kernel
def log_likelihood(grid: Grid, curve: np.ndarray) -> float:
    """Return the log probability of the 0/1 sequence."""
    pieces, size = split(grid, curve)
    f = values_on(curve, pieces, size)
    total = successes = failures = 0.0
    for i in range(size):
        successes += pieces[SUCCESSES, i]
        failures += pieces[FAILURES, i]
        if i + 1 < size and f[i + 1] == f[i]:
            continue  # a flat stretch needs its logarithms once
        if successes > 0.0:
            total += successes * math.log(f[i])
        if failures > 0.0:
            total += failures * math.log(1.0 - f[i])
        successes = failures = 0.0
    return total


@kernel
def evaluate_curves(curves: np.ndarray, counts: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return f for padded curves, at sorted points given as rows of positions and knots."""
    size = points.shape[1]
    result = np.empty((len(curves), size))
    for draw in range(len(curves)):
        f = values_on(curves[draw, : counts[draw] + 1], points, size)
        for i in range(size):
            result[draw, i] = min(f[i], 1.0)
    return result


@kernel
def jump_sizes(curves: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """Return how far f at each jump's location moves as that jump goes from undone to done.

    For a sharp jump this is the discontinuity of f, which overlapping ramps make differ from the
    difference of two heights.
    """
    sizes = np.zeros((len(curves), curves.shape[1] - 1))
    for draw in range(len(curves)):
        curve = curves[draw]
        for own in range(1, counts[draw] + 1):
            level = curve[0, HEIGHT]
            for row in range(1, counts[draw] + 1):
                share = 1.0 * (row < own)
                if curve[row, WIDTH] > 0.0:
                    share = ramp((curve[own, LOCATION] - curve[row, LOCATION]) / curve[row, WIDTH])
                if row < own:
                    level += share * (curve[row, HEIGHT] - level)
                elif row == own:
                    sizes[draw, own - 1] = curve[row, HEIGHT] - level
                else:
                    sizes[draw, own - 1] *= 1.0 - share
    return sizes
