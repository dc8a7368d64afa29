"""The state as arrays for the kernels, and the log odds that it implies."""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.partitions.smooth_voronoi.softmax import add_scaled, add_squares, copy, mix

# A cell is a row of floats. Its center is a row of a distance table, or coordinates from here on.
HEIGHT, LOG_WEIGHT, LABEL, CANDIDATE, COORDINATES = range(5)
# The entries of `Ensemble.shared`.
INTERCEPT, LOG_AMPLITUDE = range(2)
NO_CELL = np.int64(-1)
N_SPARE = 7  # rows for births and a proposal, in a tessellation that is being updated


class Points(NamedTuple):
    """Where f is needed. Euclidean distance fills `columns`, and any other metric `table`."""

    columns: np.ndarray  # scaled coordinates, features by points
    table: np.ndarray  # scaled squared distances, candidates by points


class Ensemble(NamedTuple):
    """One value of every variable."""

    n_cells: np.ndarray  # one integer: how many rows of `cells` are in use, in no particular order
    cells: np.ndarray
    feature_weights: np.ndarray  # tessellations by features; no features with a table
    log_temperatures: np.ndarray
    relevance: np.ndarray
    shared: np.ndarray


@kernel
def gain(ensemble: Ensemble) -> float:
    """Return the factor from a tessellation's value to its part of the log odds."""
    return math.exp(ensemble.shared[LOG_AMPLITUDE]) / math.sqrt(len(ensemble.log_temperatures))


@kernel
def inverse_temperature(log_temperature: float, feature_weights: np.ndarray) -> float:
    """Return the factor for squared distances, which also normalizes the feature weights."""
    return math.exp(-log_temperature) / max(feature_weights.sum(), 1.0)


@kernel
def measure(points: Points, feature_weights: np.ndarray, cell: np.ndarray, out: np.ndarray) -> None:
    """Find the squared distances from a cell's center."""
    if len(points.table):
        copy(points.table[int(cell[CANDIDATE])], out)
    else:
        out.fill(0.0)
        add_squares(points.columns, feature_weights, cell[COORDINATES:], out)


@kernel
def members(ensemble: Ensemble, label: int) -> np.ndarray:
    """Return the slots of one tessellation's cells."""
    slots, size = np.empty(ensemble.n_cells[0], np.int64), 0
    for slot in range(len(slots)):
        if ensemble.cells[slot, LABEL] == label:
            slots[size] = slot
            size += 1
    return slots[:size]


@kernel
def mix_cells(
    cells: np.ndarray,
    distances: np.ndarray,
    factor: float,
    skip: int,
    denominator: np.ndarray,
    out: np.ndarray,
) -> None:
    """Find the value of a tessellation without the cell `skip`, and keep the denominator."""
    sharpness, heights = np.empty(len(cells)), np.empty(len(cells))
    for cell in range(len(cells)):
        sharpness[cell] = factor * math.exp(cells[cell, LOG_WEIGHT])
        heights[cell] = cells[cell, HEIGHT]
    mix(distances, sharpness, heights, skip, denominator[0], denominator[1], out)


@kernel
def gather(points: Points, ensemble: Ensemble, label: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a copy of one tessellation's cells and their distances, followed by spare rows."""
    slots = members(ensemble, label)
    cells = np.empty((len(slots) + N_SPARE, ensemble.cells.shape[1]))
    distances = np.empty((len(cells), points.columns.shape[1]))
    for cell in range(len(slots)):
        copy(ensemble.cells[slots[cell]], cells[cell])
        measure(points, ensemble.feature_weights[label], cells[cell], distances[cell])
    return cells, distances


@kernel
def log_odds(points: Points, ensemble: Ensemble) -> np.ndarray:
    """Return logit f at the points."""
    n_points = points.columns.shape[1]
    result, value, denominator = np.empty(n_points), np.empty(n_points), np.empty((2, n_points))
    result.fill(ensemble.shared[INTERCEPT])
    for label in range(len(ensemble.log_temperatures)):
        cells, distances = gather(points, ensemble, label)
        weights = ensemble.feature_weights[label]
        factor = inverse_temperature(ensemble.log_temperatures[label], weights)
        mix_cells(cells[:-N_SPARE], distances, factor, NO_CELL, denominator, value)
        add_scaled(result, gain(ensemble), value, result)
    return result
