"""Checks on matrices of distances that stand in for covariates."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.base import limits
from bnpclass.inputs.columns import column_names, listing
from bnpclass.inputs.labels import label_text

Labels = tuple[str, ...]
_BY_POSITION = "or pass .to_numpy() to take the columns in the order of the training rows"


def as_square_distances(x: Any) -> tuple[np.ndarray, Labels]:
    """Return the distances among the training points, and the points' labels if they have any.

    A float array is not copied.
    """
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
    matrix, labels = _in_row_order(_checked(x), x)
    if not _has_zero_diagonal(matrix):
        raise ValueError(
            "The distance from a point to itself must be 0, but the diagonal of x reaches "
            f"{matrix.diagonal().max():g}. If x holds similarities, convert them to distances. "
            "Its rows and columns must be the same points in the same order."
        )
    if _is_one_sided(matrix):
        raise ValueError(
            "The distance matrix is triangular: each distance is given one way and is 0 the "
            "other way. Fill in the other half with D + D.T."
        )
    return matrix, labels


def as_distances(x: Any, kept_points: np.ndarray, labels: Labels) -> np.ndarray:
    """Return distances from new points to the training points that the fit kept."""
    order = _find_columns(_column_labels(x), labels, kept_points)
    if order is not None:
        x = np.asanyarray(x)[..., order]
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


def _column_labels(x: Any) -> Labels:
    if isinstance(x, xr.DataArray) and x.ndim in (1, 2):
        x = x.to_pandas()
    names = x.index if isinstance(x, pd.Series) else column_names(x)
    return () if names is None else tuple(map(label_text, names))


def _is_numbering(labels: Labels) -> bool:
    """Whether these are 0, 1, 2, ..., as pandas labels what was given no labels."""
    return all(label == str(number) for number, label in enumerate(labels))


def _in_row_order(matrix: np.ndarray, x: Any) -> tuple[np.ndarray, Labels]:
    """Put labelled columns in the order of the rows, and return the labels in that order."""
    columns = _column_labels(x)
    rows = _column_labels(x.T) if isinstance(x, pd.DataFrame | xr.DataArray) else columns
    if rows == columns or (_is_numbering(columns) and _has_zero_diagonal(matrix)):
        return matrix, rows
    if set(rows) == set(columns) and len(set(rows)) == len(rows):
        return matrix[:, pd.Index(columns).get_indexer(pd.Index(rows))], rows
    return matrix, columns


def _find_columns(given: Labels, labels: Labels, kept_points: np.ndarray) -> np.ndarray | None:
    """Return the column of each kept training point, or None to go by position."""
    # Any other width is refused later: spare columns suggest that these are not the same points.
    widths = len(labels), kept_points.sum()
    if not labels or given == labels or len(given) not in widths:
        return None
    kept = tuple(label for label, is_kept in zip(labels, kept_points, strict=True) if is_kept)
    if given == kept:
        return None
    names, wanted = pd.Index(given), pd.Index(kept)
    absent = wanted.difference(names, sort=False)
    if _is_numbering(given):
        if len(absent):
            return None
        raise ValueError(
            "The columns of x are 0, 1, 2, ..., which may be positions or the labels that the "
            "training points had in another order. Order them by label, as in x[train.index], "
            f"{_BY_POSITION}."
        )
    if len(absent):
        raise ValueError(
            f"x has no distances to the training points {listing(absent)}: its columns are "
            f"{listing(given)}. Label them as in the fit, {_BY_POSITION}."
        )
    for index in (names, wanted):
        if index.has_duplicates:
            raise ValueError(
                "The columns of x differ from those of the fit, and cannot be matched because "
                f"the labels {listing(index[index.duplicated()].unique())} repeat. Give each "
                f"point its own label, {_BY_POSITION}."
            )
    return names.get_indexer(wanted)


def _has_zero_diagonal(matrix: np.ndarray) -> bool:
    return bool(matrix.diagonal().max(initial=0) <= 1e-3 * matrix.max(initial=0))


def _is_one_sided(matrix: np.ndarray) -> bool:
    """Whether no pair is apart both ways, as in a triangle with its points in any order."""
    both_ways = (np.minimum(matrix[row, :row], matrix[:row, row]) for row in range(len(matrix)))
    return not any(distances.any() for distances in both_ways) and bool(matrix.any())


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
