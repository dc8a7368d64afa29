"""Proposals for a block of heights that follow the data, wherever the jumps have moved.

With many trials, a jump cannot change unless the heights near it change to match. Since f is linear
in the heights, weighted least squares approximates their conditional posterior. The guide draws
from that, one height at a time, with logistic tails and within the bounds that the prior allows.
Its density enters the acceptance ratio, so a poor approximation costs speed and never accuracy.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.partitions.smooth_jumps.curves import (
    FAILURES,
    HEIGHT,
    LOCATION,
    SUCCESSES,
    WIDTH,
    Grid,
    blend,
    split,
    values_on,
)

_LOGISTIC_SCALE = 0.6  # of the logistic that is closest to a standard normal
_EPSILON = 1e-7  # for finite differences
_RIDGES = (50.0, 2.0, 12.0)  # precisions, without data, of a location, a log width and a height


class HeightPrior(NamedTuple):
    """Independent Beta heights, which a direction of 1 or -1 sorts upward or downward."""

    alpha: float
    beta: float
    direction: int


@kernel
def _normal_equations(
    grid: Grid, pieces: np.ndarray, terms: np.ndarray, pilot: np.ndarray, power: float
) -> np.ndarray:
    """Regress the observed rates, less row 0 of `terms`, on its other rows B.

    Returns [B'WB, B'Wr], lower triangle only, with the variances that the rates `pilot` imply.
    Both `terms` and `pilot` are overwritten.
    """
    block, size = len(terms) - 1, len(pilot)
    weights, floor = pilot, 0.5 / (grid.successes[-1] + grid.failures[-1] + 1.0)
    for i in range(size):
        trials = pieces[SUCCESSES, i] + pieces[FAILURES, i]
        terms[0, i] = pieces[SUCCESSES, i] / trials - terms[0, i]
        weights[i] = power * trials / (pilot[i] * (1.0 - pilot[i]) + floor)
    system = np.zeros((block, block + 1))
    for j in range(block):
        begin, end = 0, size
        while begin < end and terms[1 + j, begin] == 0.0:
            begin += 1
        while begin < end and terms[1 + j, end - 1] == 0.0:
            end -= 1
        for k in range(j + 2):
            total = 0.0
            for i in range(np.uint64(begin), np.uint64(end)):
                total += weights[i] * terms[1 + j, i] * terms[k, i]
            system[j, k - 1] = total  # the residual's column comes last
    return system


@kernel
def _eliminate(system: np.ndarray) -> None:
    """Integrate out later unknowns, so that row j describes unknown j given those before it."""
    for j in range(len(system) - 1, -1, -1):
        for k in range(j):
            factor = system[j, k] / system[j, j]
            system[k, -1] -= factor * system[j, -1]
            for column in range(k + 1):
                system[k, column] -= factor * system[j, column]


@kernel
def _height_system(
    grid: Grid,
    prior: HeightPrior,
    power: float,
    curve: np.ndarray,
    first: int,
    stop: int,
    pilot: np.ndarray,
) -> np.ndarray:
    pieces, size = split(grid, curve)
    terms = blend(curve, pieces, size, first, stop)
    system = _normal_equations(grid, pieces, terms, values_on(pilot, pieces, size), power)
    mean = prior.alpha / (prior.alpha + prior.beta)
    # Truncation to [0, 1] already supplies most of a uniform prior's precision of 12.
    precision = max((prior.alpha + prior.beta + 1.0) / (mean * (1.0 - mean)) - 8.0, 4.0)
    for j in range(len(system)):
        system[j, j] += precision
        system[j, -1] += precision * mean
    _eliminate(system)
    return system


@kernel
def _bounds(curve: np.ndarray, row: int, stop: int, direction: int) -> tuple[float, float]:
    """Return the range of a height, given those on its left and those from `stop` on."""
    before = curve[row - 1, HEIGHT] if row > 0 and direction else 1.0 * (direction < 0)
    after = curve[stop, HEIGHT] if stop < len(curve) and direction else 1.0 * (direction >= 0)
    return min(before, after), max(before, after)


@kernel
def guide_heights(
    rng: np.random.Generator,
    grid: Grid,
    prior: HeightPrior,
    power: float,
    curve: np.ndarray,
    first: int,
    stop: int,
    pilot: np.ndarray,
    redraw: bool,
) -> float:
    """Return log(prior density / guide density) of the heights in rows `first` to `stop`.

    With `redraw`, draw them first, in place. The Beta's normalizing constant is left out.
    """
    system = _height_system(grid, prior, power, curve, first, stop, pilot)
    log_weight = 0.0
    for j in range(stop - first):
        center = system[j, -1]
        for k in range(j):
            center -= system[j, k] * curve[first + k, HEIGHT]
        lower, upper = _bounds(curve, first + j, stop, prior.direction)
        scale = _LOGISTIC_SCALE / math.sqrt(system[j, j])
        # Farther out, the truncated logistic keeps its shape and only loses digits.
        center = min(max(center / system[j, j], lower - 5 * scale), upper + 5 * scale)
        below = 1.0 / (1.0 + math.exp((center - lower) / scale))
        mass = 1.0 / (1.0 + math.exp((center - upper) / scale)) - below
        if redraw:
            quantile = below + mass * rng.random()
            curve[first + j, HEIGHT] = center + scale * math.log(quantile / (1.0 - quantile))
        height = curve[first + j, HEIGHT]
        if not lower < height < upper:
            return math.nan
        distance = abs(height - center) / scale
        log_weight += distance + math.log(scale * mass * (1.0 + math.exp(-distance)) ** 2)
        if prior.alpha != 1.0 or prior.beta != 1.0:
            log_weight += (prior.alpha - 1.0) * math.log(height)
            log_weight += (prior.beta - 1.0) * math.log1p(-height)
    return log_weight


@kernel
def _shape_system(grid: Grid, power: float, curve: np.ndarray, first: int, stop: int) -> np.ndarray:
    """Return the Fisher information on a block's locations and log widths, in pairs.

    The heights about the block are integrated out. A sharp jump has no derivative, and gets none.
    """
    pieces, size = split(grid, curve)
    f, shapes = values_on(curve, pieces, size), 2 * (stop - first)
    heights = blend(curve, pieces, size, first - 1, stop)
    terms, nearby = np.zeros((shapes + len(heights), size)), curve.copy()
    for j in range(shapes):
        row, column = first + j // 2, j % 2
        if curve[row, WIDTH] > 0.0:
            nearby[row, column] += _EPSILON * (curve[row, WIDTH] if column == WIDTH else 1.0)
            shifted = values_on(nearby, pieces, size)
            nearby[row, column] = curve[row, column]
            for i in range(size):
                terms[1 + j, i] = (shifted[i] - f[i]) / _EPSILON
    for j in range(1, len(heights)):
        for i in range(size):
            terms[shapes + j, i] = heights[j, i]
    system = _normal_equations(grid, pieces, terms, f, power)
    for j in range(len(system)):
        system[j, j] += _RIDGES[j % 2 if j < shapes else HEIGHT]
    _eliminate(system)
    return system


@kernel
def guide_shapes(
    rng: np.random.Generator,
    grid: Grid,
    power: float,
    origin: np.ndarray,
    first: int,
    stop: int,
    scale: float,
    target: np.ndarray,
    redraw: bool,
) -> float:
    """Return the log density of a normal step of the ramps in rows `first` to `stop`.

    The step goes from `origin` to `target`, in (location, log width), with covariance `scale`
    squared over the Fisher information at `origin`. With `redraw`, draw `target` first, in place.
    """
    system = _shape_system(grid, power, origin, first, stop)
    steps, log_density = np.zeros(2 * (stop - first)), 0.0
    for j in range(len(steps)):
        row, is_width = first + j // 2, j % 2 == WIDTH
        if origin[row, WIDTH] == 0.0:
            continue
        center, deviation = 0.0, scale / math.sqrt(system[j, j])
        for k in range(j):
            center -= system[j, k] * steps[k] / system[j, j]
        if redraw:
            steps[j] = center + deviation * rng.standard_normal()
            if is_width:
                target[row, WIDTH] = origin[row, WIDTH] * math.exp(steps[j])
            else:
                target[row, LOCATION] = origin[row, LOCATION] + steps[j]
        elif is_width:
            steps[j] = math.log(target[row, WIDTH] / origin[row, WIDTH])
        else:
            steps[j] = target[row, LOCATION] - origin[row, LOCATION]
        log_density -= math.log(deviation) + 0.5 * ((steps[j] - center) / deviation) ** 2
    return log_density
