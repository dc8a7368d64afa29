"""Stated limits on size, checked before anything large is allocated."""

from numbers import Integral
from typing import Any

MAX_ROWS = 100_000_000
MAX_FEATURES = 10_000
MAX_VALUES = 1_000_000_000  # rows times features
MAX_MATRIX_SIDE = 30_000
MAX_TRIALS = 10**12  # in all; past it, rounding in log Gamma reaches the posterior
MIN_SHAPE, MAX_SHAPE = 1e-3, 1e8  # alpha and beta: past these, mixing or rounding fails
MAX_COUNT = 10_000  # jumps or cells
MAX_CLASSES = 50
MAX_FIXED_COLUMNS = 1_000  # slopes of a table under Piecewise
MAX_SET_WORK = 5_000_000  # the sum over matched sets of their cases times their sizes
MAX_EXACT_VALUES = 25_000
MAX_EXACT_TABLE = 20_000_000  # distinct values times jumps summed over
MAX_ARRAY_BYTES = 4 * 2**30


def check_whole(name: str, value: Any, least: int) -> None:
    """Require a whole number from `least` to `MAX_COUNT`."""
    if not (isinstance(value, Integral) and least <= int(value) <= MAX_COUNT):
        raise ValueError(
            f"{name} must be a whole number from {least} to {MAX_COUNT:,}, not {value!r}."
        )


def check_array_size(what: str, n_values: int, remedy: str) -> None:
    """Refuse to build `n_values` eight-byte numbers where they pass `MAX_ARRAY_BYTES`."""
    if 8 * n_values > MAX_ARRAY_BYTES:
        raise ValueError(
            f"{what} would take {8 * n_values / 2**30:,.1f} GB, and the limit is "
            f"{MAX_ARRAY_BYTES // 2**30} GB. " + remedy
        )
