"""Passes over all rows, which several families share.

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
vectorized, allocating = compiled(**_options, _nrt=False), compiled(**_options, _nrt=True)

_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(11, -1, -1))
_ATANH_SERIES = tuple(1 / power for power in range(17, 0, -2))
_LOG_2, _ROOT_2 = math.log(2), math.sqrt(2)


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
def log_likelihood(counts: Counts, log_odds: np.ndarray) -> float:
    (successes, trials), total = counts, 0.0
    for row in range(len(log_odds)):
        total += successes[row] * log_odds[row] - trials[row] * softplus(log_odds[row])
    return total
