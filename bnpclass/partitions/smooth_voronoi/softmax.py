"""Passes over all points in double precision: distances, the softmax and inner products.

The C library's exp and log would stop LLVM from vectorizing these loops, so they are written out
as polynomials, good to about 1e-14.
"""

import math
from typing import Any, NamedTuple

import numba
import numpy as np
from llvmlite import ir
from numba.extending import intrinsic

from bnpclass.base.compiling import compiled

_FINITE = {"contract", "nnan", "ninf", "nsz"}
scalar = compiled(error_model="numpy", fastmath=_FINITE, forceinline=True)
_options = {"nogil": True, "error_model": "numpy", "fastmath": _FINITE | {"reassoc"}}
vectorized, _allocating = compiled(**_options, _nrt=False), compiled(**_options, _nrt=True)

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(17, 0, -2))
_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)
_FAR = 1e300


class Counts(NamedTuple):
    """The data at each point, as floats."""

    successes: np.ndarray
    trials: np.ndarray


@intrinsic
def _float_from_bits(typing_context: Any, bits: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.bitcast(arguments[0], context.get_value_type(numba.float64))

    return numba.float64(numba.int64), generate


@intrinsic
def lesser(typing_context: Any, one: Any, other: Any) -> Any:
    """Return the minimum. LLVM turns ``a[i] = min(a[i], b)`` into a slow, masked store."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = arguments[0].type
        function = builder.module.declare_intrinsic(
            "llvm.minnum", [kind], ir.FunctionType(kind, [kind, kind])
        )
        return builder.call(function, arguments, fastmath=("nnan", "nsz"))

    return one(one, one), generate


@scalar
def exp_negative(x: float) -> float:
    """Return exp(-x) for x >= 0, with a floor that keeps products clear of slow subnormals."""
    x = min(x, 200.0)
    halvings = np.floor(x * (1 / _LOG_2) + 0.5)
    remainder, series = halvings * _LOG_2 - x, 0.0
    for coefficient in _EXP_SERIES:
        series = series * remainder + coefficient
    return series * _float_from_bits((1023 - np.int64(np.int32(halvings))) << 52)


@scalar
def softplus(z: float) -> float:
    """Return log(1 + exp(z))."""
    x = exp_negative(abs(z))
    ratio = (x + (1 - _ROOT_2)) / (x + (1 + _ROOT_2))
    square, series = ratio * ratio, 0.0
    for coefficient in _ATANH_SERIES:
        series = series * square + coefficient
    return max(z, 0.0) + (2 * ratio * series + _LOG_2 / 2)


@vectorized
def copy(source: np.ndarray, out: np.ndarray) -> None:
    """Do ``out[:] = source``, which Numba is slow to compile and to run."""
    for row in range(len(out)):
        out[row] = source[row]


@vectorized
def add_scaled(start: np.ndarray, factor: float, values: np.ndarray, out: np.ndarray) -> None:
    for row in range(len(out)):
        out[row] = start[row] + factor * values[row]


@vectorized
def add_squares(
    columns: np.ndarray, weights: np.ndarray, center: np.ndarray, out: np.ndarray
) -> None:
    """Add weighted squared differences from a center, skipping the features without weight."""
    for feature in range(len(weights)):
        weight, coordinate = weights[feature], center[feature]
        if weight != 0.0:
            for row in range(len(out)):
                out[row] += weight * (columns[feature, row] - coordinate) ** 2


@_allocating
def all_shares(distances: np.ndarray, sharpness: np.ndarray) -> np.ndarray:
    """Return each cell's share of each point, by a softmax of -sharpness * distances."""
    n_cells, n_points = distances.shape
    least, total, out = np.empty(n_points), np.zeros(n_points), np.empty((n_cells, n_points))
    least.fill(_FAR)
    for cell in range(n_cells):
        factor = sharpness[cell]
        for row in range(n_points):
            least[row] = lesser(least[row], factor * distances[cell, row])
    for cell in range(n_cells):
        factor = sharpness[cell]
        for row in range(n_points):
            term = exp_negative(_excess(factor * distances[cell, row], least[row]))
            out[cell, row] = term
            total[row] += term
    for row in range(n_points):
        total[row] = 1 / max(total[row], 1.0)
    for cell in range(n_cells):
        for row in range(n_points):
            out[cell, row] *= total[row]
    return out


@scalar
def _excess(score: float, least: float) -> float:
    # A fused multiply-subtract would leave the nearest cell its rounding error, which is large
    # at a far point. The comparison, made on the rounded product, gives it exactly zero.
    return score - least if score > least else 0.0


@_allocating
def multiply(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty(columns.shape)
    for cell in range(len(columns)):
        for row in range(len(weights)):
            out[cell, row] = columns[cell, row] * weights[row]
    return out


@vectorized
def dot(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for row in range(len(one)):
        total += one[row] * other[row]
    return total


@_allocating
def inner_products(few: np.ndarray, many: np.ndarray) -> np.ndarray:
    """Return ``few @ many.T``. BLAS would start threads of its own beside the chains'."""
    out = np.empty((len(few), len(many)))
    for j in range(0, len(many), 3):
        j1, j2 = min(j + 1, len(many) - 1), min(j + 2, len(many) - 1)
        for i in range(0, len(few), 3):
            i1, i2 = min(i + 1, len(few) - 1), min(i + 2, len(few) - 1)
            # Nine sums stay in registers, so that each load serves three products.
            a0 = a1 = a2 = b0 = b1 = b2 = c0 = c1 = c2 = 0.0
            for row in range(few.shape[1]):
                a, b, c = few[i, row], few[i1, row], few[i2, row]
                x, y, z = many[j, row], many[j1, row], many[j2, row]
                a0, b0, c0 = a0 + a * x, b0 + b * x, c0 + c * x
                a1, b1, c1 = a1 + a * y, b1 + b * y, c1 + c * y
                a2, b2, c2 = a2 + a * z, b2 + b * z, c2 + c * z
            out[i, j], out[i1, j], out[i2, j] = a0, b0, c0
            out[i, j1], out[i1, j1], out[i2, j1] = a1, b1, c1
            out[i, j2], out[i1, j2], out[i2, j2] = a2, b2, c2
    return out


@vectorized
def log_likelihood(counts: Counts, log_odds: np.ndarray) -> float:
    (successes, trials), total = counts, 0.0
    for row in range(len(log_odds)):
        total += successes[row] * log_odds[row] - trials[row] * softplus(log_odds[row])
    return total
