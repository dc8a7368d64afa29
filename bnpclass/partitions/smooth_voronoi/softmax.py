"""Passes over all points in double precision: distances, the softmax and inner products."""

import numpy as np

from bnpclass.base.vectors import (
    allocating,
    exp_negative,
    fill_products,
    lesser,
    scalar,
    vectorized,
)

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


@vectorized
def dot(one: np.ndarray, other: np.ndarray) -> float:
    total = 0.0
    for row in range(len(one)):
        total += one[row] * other[row]
    return total


@allocating
def inner_products(few: np.ndarray, many: np.ndarray) -> np.ndarray:
    """Return ``few @ many.T``."""
    out = np.empty((len(few), len(many)))
    fill_products(few, many, out)
    return out
