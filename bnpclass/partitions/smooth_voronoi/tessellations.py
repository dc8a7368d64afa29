"""The state as arrays for the kernels, and the log odds that it implies."""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.sums import dot
from bnpclass.base.vectors import add_scaled, copy
from bnpclass.partitions.smooth_voronoi.softmax import add_squares, all_shares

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
    masses: np.ndarray  # f has a mean of zero under these; empty if it is not centered


class Ensemble(NamedTuple):
    """One value of every variable."""

    n_cells: np.ndarray  # one integer: how many rows of `cells` are in use, in no particular order
    cells: np.ndarray
    feature_weights: np.ndarray  # tessellations by features; no features with a table
    log_temperatures: np.ndarray
    relevance: np.ndarray
    shared: np.ndarray


class Tessellation(NamedTuple):
    """The geometry of one tessellation. Proposals make new arrays and leave these alone."""

    cells: np.ndarray
    distances: np.ndarray  # squared, cells by points
    feature_weights: np.ndarray
    log_temperature: float


@kernel
def duplicate(ensemble: Ensemble) -> Ensemble:
    return Ensemble(
        ensemble.n_cells.copy(),
        ensemble.cells.copy(),
        ensemble.feature_weights.copy(),
        ensemble.log_temperatures.copy(),
        ensemble.relevance.copy(),
        ensemble.shared.copy(),
    )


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
def take(points: Points, ensemble: Ensemble, label: int) -> tuple[np.ndarray, Tessellation]:
    """Return the slots of one tessellation's cells, and a copy of it."""
    slots, weights = members(ensemble, label), ensemble.feature_weights[label].copy()
    cells = np.empty((len(slots), ensemble.cells.shape[1]))
    distances = np.empty((len(slots), points.columns.shape[1]))
    for cell in range(len(slots)):
        copy(ensemble.cells[slots[cell]], cells[cell])
        measure(points, weights, cells[cell], distances[cell])
    return slots, Tessellation(cells, distances, weights, ensemble.log_temperatures[label])


@kernel
def shares(points: Points, tessellation: Tessellation) -> np.ndarray:
    """Return each cell's share of each point, less its mean if f is centered."""
    cells, distances, weights, log_temperature = tessellation
    sharpness, factor = np.empty(len(cells)), inverse_temperature(log_temperature, weights)
    for cell in range(len(cells)):
        sharpness[cell] = factor * math.exp(cells[cell, LOG_WEIGHT])
    result = all_shares(distances, sharpness)
    for cell in range(len(cells) if len(points.masses) else 0):
        mean = dot(result[cell], points.masses)
        for row in range(len(points.masses)):
            result[cell, row] -= mean
    return result


@kernel
def log_odds(points: Points, ensemble: Ensemble) -> np.ndarray:
    """Return logit f at the points."""
    result = np.empty(points.columns.shape[1])
    result.fill(ensemble.shared[INTERCEPT])
    for label in range(len(ensemble.log_temperatures)):
        tessellation = take(points, ensemble, label)[1]
        columns = shares(points, tessellation)
        for cell in range(len(columns)):
            coefficient = gain(ensemble) * tessellation.cells[cell, HEIGHT]
            add_scaled(result, coefficient, columns[cell], result)
    return result
