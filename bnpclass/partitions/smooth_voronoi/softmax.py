"""Passes over all points in double precision: distances, the softmax and inner products."""

import numpy as np

from bnpclass.base.vectors import allocating, exp_negative, lesser, scalar, vectorized

_FAR = 1e300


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


@allocating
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


@allocating
def multiply(columns: np.ndarray, weights: np.ndarray) -> np.ndarray:
    out = np.empty(columns.shape)
    for cell in range(len(columns)):
        for row in range(len(weights)):
            out[cell, row] = columns[cell, row] * weights[row]
    return out


@allocating
def inner_products(few: np.ndarray, many: np.ndarray) -> np.ndarray:
    """Return ``few @ many.T``, faster than `sums.products` would, but in no fixed order."""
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
