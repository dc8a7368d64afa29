"""Checks on matrices of distances that stand in for covariates."""

from typing import Any

import numpy as np
import pandas as pd

from bnpclass import limits


def as_square_distances(x: Any) -> np.ndarray:
    """Return the distances among the training points, without copying a float array."""
    shape = np.shape(x)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise ValueError(
            f"With metric='precomputed', x must be a square matrix of distances, but its shape "
            f"is {shape}. scipy.spatial.distance.squareform expands a condensed one."
        )
    if shape[0] > limits.MAX_MATRIX_SIDE:
        raise ValueError(
            f"The distance matrix has {shape[0]:,} rows, and the limit is "
            f"{limits.MAX_MATRIX_SIDE:,}. Pass coordinates and a metric instead."
        )
    matrix = _checked(x)
    if matrix.size and matrix.diagonal().max() > 1e-3 * matrix.max():
        hint = "If x holds similarities, convert them to distances."
        if isinstance(x, pd.DataFrame) and set(x.index) == set(x.columns):
            hint += " Its rows and columns must be in the same order."
        raise ValueError(
            "The distance from a point to itself must be 0, but the diagonal of x reaches "
            f"{matrix.diagonal().max():g}. {hint}"
        )
    return matrix


def as_distances(x: Any, kept_points: np.ndarray) -> np.ndarray:
    """Return distances from new points to the training points that the fit kept."""
    shape = np.shape(x)
    n_given, n_kept = len(kept_points), int(kept_points.sum())
    if len(shape) not in (1, 2) or shape[-1] not in (n_given, n_kept):
        also = f" (or to the {n_kept:,} that were not dropped)" if n_kept < n_given else ""
        raise ValueError(
            f"With metric='precomputed', each row of x must hold the distances to the "
            f"{n_given:,} training points{also}, but its shape is {shape}."
        )
    if np.prod(shape) > limits.MAX_VALUES:
        raise ValueError(
            f"x has shape {shape}, and the limit is {limits.MAX_VALUES:,} distances. "
            "Predict fewer points at a time."
        )
    matrix = np.atleast_2d(_checked(x))
    return np.ascontiguousarray(matrix if shape[-1] == n_kept else matrix[:, kept_points])


def _checked(x: Any) -> np.ndarray:
    try:
        matrix = np.asarray(x, dtype=float)
    except (TypeError, ValueError) as error:
        raise ValueError("Distances must all be numbers, with none missing.") from error
    # The extremes show any NaN or infinity, and need no second matrix.
    least, greatest = matrix.min(initial=0), matrix.max(initial=0)
    if np.isnan(least) or np.ma.is_masked(x):
        raise ValueError("The distances have missing values. Remove those points or fill them in.")
    if least < 0:
        raise ValueError(f"Distances cannot be negative, but x holds {least:g}.")
    if np.isinf(greatest):
        raise ValueError("The distances have infinite values. Replace them with a large number.")
    return matrix
