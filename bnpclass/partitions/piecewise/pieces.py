"""What a piece is, and its values.

A piece is a matrix with a row of fields per factor. The factors in use come first, and the rest
are zero. Covariates `x` have a row per covariate: positions in [0, 1], a category's codes, or NaN.
"""

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import array_kernel, inner_kernel

# DIRECTION is 1 for a factor that faces right, and -1 for left. MISSING is its value at NaN.
# LEVELS has a bit for each level of a category at which it is 1. For other shapes it chooses among
# the rows of `x` that stand for one covariate, from its own on. BLOCK is the same in all factors.
SHAPE, COVARIATE, LOCATION, WIDTH, DIRECTION, MISSING, LEVELS, BLOCK = range(8)
N_FIELDS = 8
# RAMP is the cubic that rises from 0 to 1 over its width, and STRAIGHT the line that does.
UNUSED, JUMP, RAMP, KINK, STRAIGHT, SUBSET = range(6)
N_SHAPES = 6
NO_MASK = -1
KINK_SPREAD = 4.0  # a typical kink changes f as much over a quarter of the domain as a jump does


@array_kernel
def order_of(piece: np.ndarray) -> int:
    """Return the number of factors."""
    order = 0
    while order < len(piece) and piece[order, SHAPE] != UNUSED:
        order += 1
    return order


@array_kernel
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


@array_kernel
def copy_piece(source: np.ndarray, target: np.ndarray) -> None:
    for d in range(len(source)):
        for field in range(N_FIELDS):
            target[d, field] = source[d, field]


@array_kernel
def fill(piece: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Write the product of the factors, neither centered nor masked."""
    for i in range(len(out)):
        out[i] = 1.0
    for d in range(order_of(piece)):
        variant = 0.0 if piece[d, SHAPE] == SUBSET else piece[d, LEVELS]
        _multiply(piece[d], x[int(piece[d, COVARIATE] + variant)], out)


@inner_kernel
def _multiply(factor: np.ndarray, x: np.ndarray, out: np.ndarray) -> None:
    """Multiply by one factor. Each shape has its own loop, so that the loops vectorize."""
    real, shape = out.dtype.type, factor[SHAPE]  # a double would halve the speed on singles
    location, direction = real(factor[LOCATION]), real(factor[DIRECTION])
    missing, zero, half, one = real(factor[MISSING]), real(0.0), real(0.5), real(1.0)
    if shape == JUMP:
        above, below = half + half * direction, half - half * direction
        for i in range(len(out)):
            out[i] *= above if x[i] >= location else (below if x[i] < location else missing)
    elif shape == KINK:
        for i in range(len(out)):
            out[i] *= max(direction * (x[i] - location), zero) if x[i] == x[i] else missing
    elif shape == SUBSET:
        levels = int(factor[LEVELS])
        for i in range(len(out)):
            is_in = (levels >> np.int32(x[i] if x[i] == x[i] else zero)) & 1
            out[i] *= (one if is_in else zero) if x[i] == x[i] else missing
    else:
        slope, is_cubic = direction / real(factor[WIDTH]), shape == RAMP
        for i in range(len(out)):
            t = min(max(slope * (x[i] - location) + half, zero), one)
            value = t * t * (real(3.0) - (t + t)) if is_cubic else t
            out[i] *= value if x[i] == x[i] else missing


@array_kernel
def inner_product(first: np.ndarray, second: np.ndarray) -> float:
    total = first.dtype.type(0.0)
    for i in range(len(first)):
        total += first[i] * second[i]
    return np.float64(total)


@array_kernel
def average(values: np.ndarray, x: np.ndarray, masses: np.ndarray, mask: int) -> float:
    """Return the mean of a piece's values over the rows in its mask. The masses sum to one."""
    if mask == NO_MASK:
        return inner_product(values, masses)
    total, mass = 0.0, 0.0
    for i in range(len(values)):
        total += masses[i] * x[mask, i] * values[i]
        mass += masses[i] * x[mask, i]
    return total / mass if mass > 0.0 else 0.0


@array_kernel
def subtract(values: np.ndarray, center: float, x: np.ndarray, mask: int) -> None:
    """Center a piece's values, and zero them outside its mask."""
    rounded = values.dtype.type(center)
    for i in range(len(values)):
        values[i] -= rounded
    if mask != NO_MASK:
        for i in range(len(values)):
            values[i] *= x[mask, i]


@kernel
def find_centers(
    counts: np.ndarray, pieces: np.ndarray, masks: np.ndarray, x: np.ndarray, masses: np.ndarray
) -> np.ndarray:
    """Return each piece's mean over the training rows, with shape (draws, slots)."""
    centers, values = np.zeros((len(pieces), pieces.shape[1])), np.empty(x.shape[1])
    for draw in range(len(counts)):
        for k in range(counts[draw]):
            piece = pieces[draw, k]
            fill(piece, x, values)
            centers[draw, k] = average(values, x, masses, masks[int(piece[0, BLOCK])])
    return centers


@kernel
def sum_pieces(
    counts: np.ndarray,
    pieces: np.ndarray,
    coefficients: np.ndarray,
    centers: np.ndarray,
    masks: np.ndarray,
    x: np.ndarray,
) -> np.ndarray:
    """Return the sum of the centered pieces, with shape (draws, points).

    Pieces whose coefficient is zero cost nothing, which is how to leave out a block.
    """
    f, values = np.zeros((len(counts), x.shape[1])), np.empty(x.shape[1])
    for draw in range(len(counts)):
        for k in range(counts[draw]):
            piece, coefficient = pieces[draw, k], coefficients[draw, k]
            if coefficient != 0.0:
                fill(piece, x, values)
                subtract(values, centers[draw, k], x, masks[int(piece[0, BLOCK])])
                for i in range(len(values)):
                    f[draw, i] += coefficient * values[i]
    return f
