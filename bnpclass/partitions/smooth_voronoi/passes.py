"""The sweep's passes over all points, in single precision. Nearly all of a fit's time goes here.

Single precision doubles the width of a vector and halves the polynomials for exp and log. It
disturbs the log odds by about 1e-6. Long sums, stored draws and predictions are in double
precision, and so is the likelihood of large counts, which would magnify its rounding.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from numba.extending import intrinsic
from numpy.polynomial import Chebyshev, Polynomial

from bnpclass.base.vectors import Counts, lesser, scalar, softplus, vectorized

_PADDING = 16  # points; whole vectors leave no scalar loop at the end
_BLOCK = 256  # points whose terms are summed in single precision
_MAX_SQUARED_TRIALS = 4e6  # summed over points; the log likelihood is then good to about 1e-3
_MAX_COORDINATE = 1e12  # so that squares stay finite

_ZERO, _HALF, _ONE, _FAR, _MAX_SQUARE = map(np.float32, [0, 0.5, 1, 1e37, _MAX_COORDINATE**2])
_BITS_PER_NAT = np.float32(1 / math.log(2))
_MAX_HALVINGS = np.float32(40)  # keeps products clear of slow subnormals


def _series(function: Any, degree: int, lower: float, upper: float) -> tuple:
    """Return the coefficients of a nearly best polynomial, from the highest power down."""
    fitted = Chebyshev.interpolate(function, degree, (lower, upper)).convert(kind=Polynomial)
    return tuple(fitted.coef[::-1].astype(np.float32))


_POWER_SERIES = _series(np.exp2, 5, -0.5, 0.5)
_LOG_SERIES = _series(lambda x: np.log1p(x) / x, 8, 0.0, 1.0)


class Data(NamedTuple):
    """The points and their counts, followed by points without trials."""

    columns: np.ndarray  # scaled coordinates, features by points
    successes: np.ndarray
    trials: np.ndarray
    large: Counts  # the counts in double precision if they need it, and otherwise empty


def narrow(columns: np.ndarray, counts: Counts) -> Data:
    """Round and pad coordinates and counts."""
    rows = np.vstack([columns.clip(-_MAX_COORDINATE, _MAX_COORDINATE), *counts], dtype=np.float32)
    rows = np.ascontiguousarray(np.pad(rows, ((0, 0), (0, -rows.shape[1] % _PADDING))))
    is_large = counts.trials @ counts.trials > _MAX_SQUARED_TRIALS
    large = counts if is_large else Counts(np.zeros(0), np.zeros(0))
    return Data(rows[:-2], rows[-2], rows[-1], large)


@intrinsic
def _whole_power_of_half(typing_context: Any, exponent: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        integer = context.get_value_type(numba.int32)
        biased = builder.sub(integer(127), builder.fptosi(arguments[0], integer))
        return builder.bitcast(builder.shl(biased, integer(23)), arguments[0].type)

    return numba.float32(numba.float32), generate


@scalar
def _power_of_half(x: Any) -> Any:
    """Return 2**-x for x >= 0."""
    x = min(x, _MAX_HALVINGS)
    halvings = np.floor(x + _HALF)
    remainder, series = halvings - x, _ZERO
    for coefficient in _POWER_SERIES:
        series = series * remainder + coefficient
    return series * _whole_power_of_half(halvings)


@vectorized
def copy_squares(squares: np.ndarray, out: np.ndarray) -> None:
    """Round a row of a table of squared distances, and pad it."""
    for row in range(len(squares)):
        out[row] = min(squares[row], _MAX_SQUARE)
    for row in range(len(squares), len(out)):
        out[row] = _ZERO


@vectorized
def add_squares(
    columns: np.ndarray, weights: np.ndarray, center: np.ndarray, out: np.ndarray
) -> None:
    """Add weighted squared differences from a center, three features with weight at a time."""
    i = _next_weighted(weights, 0)
    while i < len(weights):
        j = _next_weighted(weights, i + 1)
        k = _next_weighted(weights, j + 1)
        (a, at_a, xs), (b, at_b, ys), (c, at_c, zs) = (
            _feature(columns, weights, center, i),
            _feature(columns, weights, center, j),
            _feature(columns, weights, center, k),
        )
        for row in range(len(out)):
            x, y, z = xs[row] - at_a, ys[row] - at_b, zs[row] - at_c
            out[row] += a * (x * x) + b * (y * y) + c * (z * z)
        i = _next_weighted(weights, k + 1)


@scalar
def _next_weighted(weights: np.ndarray, feature: int) -> int:
    while feature < len(weights) and weights[feature] == 0.0:
        feature += 1
    return feature


@scalar
def _feature(columns: np.ndarray, weights: np.ndarray, center: np.ndarray, feature: int) -> tuple:
    """Return a feature's weight, the center's coordinate and the points'. Past the last, none."""
    if feature >= len(weights):
        return _ZERO, _ZERO, columns[0]
    return np.float32(weights[feature]), np.float32(center[feature]), columns[feature]


@vectorized
def mix(
    distances: np.ndarray,
    sharpness: np.ndarray,
    heights: np.ndarray,
    skip: int,
    least: np.ndarray,
    total: np.ndarray,
    value: np.ndarray,
) -> None:
    """Average the heights of all cells but `skip` by a softmax of -sharpness * distances.

    The softmax's denominator is left as ``total * 2**-least``. Without cells the value is zero.
    """
    for row in range(len(value)):
        least[row], total[row], value[row] = _FAR, _ZERO, _ZERO
    for cell in range(len(heights)):
        if cell != skip:
            factor = np.float32(sharpness[cell] * _BITS_PER_NAT)
            for row in range(len(value)):
                least[row] = lesser(least[row], factor * distances[cell, row])
    for cell in range(len(heights)):
        if cell != skip:
            factor, height = np.float32(sharpness[cell] * _BITS_PER_NAT), np.float32(heights[cell])
            for row in range(len(value)):
                # The comparison, made on the rounded product, gives the nearest cell exactly zero.
                score = factor * distances[cell, row]
                term = _power_of_half(score - least[row] if score > least[row] else _ZERO)
                total[row] += term
                value[row] += term * height
    for row in range(len(value)):
        value[row] /= max(total[row], _HALF)


@vectorized
def fill_share(
    distances: np.ndarray, sharpness: float, least: np.ndarray, total: np.ndarray, out: np.ndarray
) -> None:
    """Find the part of each point that one more cell would take from those that `mix` saw."""
    factor = np.float32(sharpness * _BITS_PER_NAT)
    for row in range(len(out)):
        lead = least[row] - factor * distances[row]
        small = _power_of_half(abs(lead))
        own, others = (_ONE, small) if lead > _ZERO else (small, _ONE)
        out[row] = own / (own + others * total[row])


@vectorized
def log_likelihood(
    data: Data, offset: np.ndarray, gain: float, rest: np.ndarray, share: np.ndarray, height: float
) -> float:
    """Return the log likelihood at the log odds offset + gain (rest + share (height - rest))."""
    (successes, trials), total = data.large, 0.0
    if len(trials):
        for row in range(len(trials)):
            z = offset[row] + gain * (rest[row] + share[row] * (height - rest[row]))
            total += successes[row] * z - trials[row] * softplus(z)
        return total
    factor, level = np.float32(gain), np.float32(height)
    for start in range(0, len(rest), _BLOCK):
        part = _ZERO
        # An unsigned index needs no test for negative values, which would stop vectorizing.
        for row in range(np.uint64(start), np.uint64(min(start + _BLOCK, len(rest)))):
            x = offset[row] + factor * (rest[row] + share[row] * (level - rest[row]))
            small, series = _power_of_half(abs(x) * _BITS_PER_NAT), _ZERO
            for coefficient in _LOG_SERIES:
                series = series * small + coefficient
            slope = data.successes[row] - data.trials[row] * (_ONE if x > _ZERO else _ZERO)
            part += slope * x - data.trials[row] * small * series
        total += float(part)
    return total


@vectorized
def expand_in_height(
    data: Data, offset: np.ndarray, gain: float, rest: np.ndarray, share: np.ndarray
) -> tuple[float, float]:
    """Return b and c in log likelihood = b h - c h**2 / 2 + constant, for one more cell's height h.

    The expansion is about the log odds without that cell, so a birth and its death agree on it.
    """
    factor, linear, curvature = np.float32(gain), _ZERO, _ZERO
    for row in range(len(rest)):
        z = offset[row] + factor * rest[row]
        small = _power_of_half(abs(z) * _BITS_PER_NAT)
        larger = _ONE / (_ONE + small)
        expected = data.trials[row] * (larger if z > _ZERO else small * larger)
        weight = data.trials[row] * small * larger * larger * share[row]
        linear += share[row] * (data.successes[row] - expected + weight * factor * rest[row])
        curvature += share[row] * weight
    return gain * float(linear), gain * gain * float(curvature)
