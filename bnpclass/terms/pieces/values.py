"""What a piece is, and its values.

A piece is a matrix with a row of fields per factor. The factors in use come first, and the rest
are zero. Covariates `x` have a row per covariate: positions in [0, 1], a category's codes, or NaN.
"""

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.sums import dot

# DIRECTION is 1 for a factor that faces right, and -1 for left. MISSING is its value at NaN.
# LEVELS has a bit for each level of a category at which it is 1. For other shapes it chooses among
# the rows of `x` that stand for one covariate, from its own on. BLOCK is the same in all factors.
SHAPE, COVARIATE, LOCATION, WIDTH, DIRECTION, MISSING, LEVELS, BLOCK = range(8)
N_FIELDS = 8
# RAMP is the cubic that rises from 0 to 1 over its width, and STRAIGHT the line that does.
UNUSED, JUMP, RAMP, KINK, STRAIGHT, SUBSET = range(6)
N_SHAPES = 6
NO_MASK = -1  # which the first block always has
_CHUNK = 1024  # points at a time, so that a piece's values stay in the fastest cache
KINK_SPREAD = 4.0  # a typical kink changes f as much over a quarter of the domain as a jump does


@inner_kernel
def order_of(piece: np.ndarray) -> int:
    """Return the number of factors."""
    order = 0
    while order < len(piece) and piece[order, SHAPE] != UNUSED:
        order += 1
    return order


@inner_kernel
def spread(piece: np.ndarray) -> float:
    """Return the prior sd of the coefficient over its block's scale.

    Only part of a wide ramp lies in the domain, so it is scaled up.
    """
    result = 1.0
    for d in range(order_of(piece)):
        result *= (
            KINK_SPREAD
            if piece[d, SHAPE] == KINK
            else max(1.0, (2.0 if piece[d, SHAPE] == RAMP else 1.5) * piece[d, WIDTH])
        )
    return result


@inner_kernel
def copy_piece(source: np.ndarray, target: np.ndarray) -> None:
    for d in range(len(source)):
        for field in range(N_FIELDS):
            target[d, field] = source[d, field]


@inner_kernel
def fill(piece: np.ndarray, x: np.ndarray, first: int, out: np.ndarray) -> None:
    """Write the product of the factors from the point `first` on, neither centered nor masked.

    Each shape has its own loop, so that the loops vectorize.
    """
    for d in range(order_of(piece)):
        shape, location, missing = piece[d, SHAPE], piece[d, LOCATION], piece[d, MISSING]
        direction, levels = piece[d, DIRECTION], int(piece[d, LEVELS])
        at = x[int(piece[d, COVARIATE]) + (0 if shape == SUBSET else levels)][first:]
        if shape == JUMP:
            above, below = 0.5 + 0.5 * direction, 0.5 - 0.5 * direction
            for i in range(len(out)):
                value = above if at[i] >= location else (below if at[i] < location else missing)
                out[i] = value * out[i] if d else value
        elif shape == SUBSET:
            for i in range(len(out)):
                is_in = (np.int32(levels) >> np.int32(at[i] if at[i] == at[i] else 0.0)) & 1
                value = (1.0 if is_in else 0.0) if at[i] == at[i] else missing
                out[i] = value * out[i] if d else value
        else:
            slope, middle, top = direction / piece[d, WIDTH], 0.5, 1.0
            if shape == KINK:
                slope, middle, top = direction, 0.0, np.inf
            for i in range(len(out)):
                t = slope * (at[i] - location) + middle
                t = 0.0 if t < 0.0 else t
                t = top if t > top else t
                value = t * t * (3.0 - (t + t)) if shape == RAMP else t
                value = value if at[i] == at[i] else missing
                out[i] = value * out[i] if d else value


@kernel
def sum_pieces(
    counts: np.ndarray,
    pieces: np.ndarray,
    coefficients: np.ndarray,
    centers: np.ndarray,
    masks: np.ndarray,
    x: np.ndarray,
    masses: np.ndarray,
    out: np.ndarray,
) -> None:
    """Add the centered pieces to `out`, which has shape (draws, points).

    If `masses` has a row for each block, the points are the anchors, and `centers` are written
    too. If it has none, pieces whose coefficient is zero cost nothing.
    """
    room, shifts = np.empty(_CHUNK), np.empty(len(masks))
    for draw in range(len(counts)):
        for first in range(0, x.shape[1], _CHUNK):
            values, f = room[: min(_CHUNK, x.shape[1] - first)], out[draw][first:]
            for k in range(counts[draw]):
                coefficient, block = coefficients[draw, k], int(pieces[draw, k, 0, BLOCK])
                if coefficient != 0.0 or len(masses):
                    fill(pieces[draw, k], x, first, values)
                    _add(f, coefficient, values, x[masks[block]][first:], masks[block])
                if len(masses):
                    share = dot(masses[block][first:], values)
                    centers[draw, k] = centers[draw, k] + share if first else share
        for block in range(len(masks)):
            shifts[block] = 0.0
        for k in range(counts[draw]):
            block = int(pieces[draw, k, 0, BLOCK])
            shifts[block if masks[block] != NO_MASK else 0] += (
                coefficients[draw, k] * centers[draw, k]
            )
        for block in range(len(masks)):
            if shifts[block] != 0.0:
                f, mask, shift = out[draw], x[masks[block]], shifts[block]
                for i in range(len(f)):
                    f[i] -= shift if masks[block] == NO_MASK else shift * mask[i]


@inner_kernel
def _add(f: np.ndarray, size: float, values: np.ndarray, flags: np.ndarray, mask: int) -> None:
    for i in range(len(values)):
        f[i] += size * (values[i] if mask == NO_MASK else values[i] * flags[i])


def by_block(masses: np.ndarray, x: np.ndarray, masks: np.ndarray) -> np.ndarray:
    """Return for each block the masses of the points in its mask, with a sum of one."""
    rows = np.array([masses if mask == NO_MASK else masses * x[mask] for mask in masks], float)
    return rows / rows.sum(axis=1, keepdims=True).clip(1e-300)
