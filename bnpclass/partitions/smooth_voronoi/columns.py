"""Some tessellations as the columns of a Gaussian regression.

Given the geometry, f is linear in the heights: a cell's column holds its share of each point.
Under a Gaussian likelihood the heights of a block of tessellations can thus be integrated out.
Its weights must include its gain, which is not read here.
"""

from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.sums import dot, products
from bnpclass.base.vectors import add_scaled, copy
from bnpclass.engine import regression
from bnpclass.engine.kernel import Gaussian
from bnpclass.engine.regression import Regression
from bnpclass.partitions.smooth_voronoi.softmax import inner_products, multiply
from bnpclass.partitions.smooth_voronoi.tessellations import (
    HEIGHT,
    INTERCEPT,
    LABEL,
    Ensemble,
    Points,
    gain,
    shares,
    take,
)

_STRIP = 6  # rows of the Gram matrix that are computed together


class Block(NamedTuple):
    """The ensemble's cells from `first` on. f is `offset` plus their columns times coefficients."""

    first: int
    columns: np.ndarray  # cells by points, with room for births
    gram: np.ndarray  # the columns' weighted inner products
    offset: np.ndarray
    residuals: np.ndarray  # the scores that the offset leaves


@kernel
def open_block(
    points: Points, data: Gaussian, ensemble: Ensemble, is_chosen: np.ndarray, n_births: int
) -> Block:
    """Move the cells of the chosen tessellations to the end, and compute their block."""
    cells, first, n_points = ensemble.cells, ensemble.n_cells[0], len(data.weights)
    for slot in range(ensemble.n_cells[0] - 1, -1, -1):
        if is_chosen[int(cells[slot, LABEL])]:
            first -= 1
            _swap(cells[slot], cells[first])
    size = ensemble.n_cells[0] - first
    room = min(size + n_births, len(cells))
    columns, gram, offset = np.empty((room, n_points)), np.empty((room, room)), np.empty(n_points)
    offset.fill(ensemble.shared[INTERCEPT])
    for label in range(len(is_chosen)):
        slots, tessellation = take(points, ensemble, label)
        own = shares(points, tessellation)
        for cell, slot in enumerate(slots):
            if is_chosen[label]:
                copy(own[cell], columns[slot - first])
            else:
                add_scaled(offset, gain(ensemble) * cells[slot, HEIGHT], own[cell], offset)
    for start in range(0, size, _STRIP):
        stop = min(start + _STRIP, size)
        strip = inner_products(multiply(columns[start:stop], data.weights), columns[:stop])
        fill_gram(gram, start, np.int64(0), strip)
    residuals = np.empty(n_points)
    for point in range(n_points):
        residuals[point] = data.scores[point] - data.weights[point] * offset[point]
    return Block(first, columns, gram, offset, residuals)


@kernel
def fill_gram(gram: np.ndarray, row: int, column: int, sums: np.ndarray) -> None:
    """Write a rectangle of inner products, and its mirror image."""
    for i in range(sums.shape[0]):
        for j in range(sums.shape[1]):
            gram[row + i, column + j] = gram[column + j, row + i] = sums[i, j]


@kernel
def move_to_end(block: Block, ensemble: Ensemble, label: int) -> int:
    """Put one tessellation's cells last, and return how many of the block's are before them."""
    cells, gram = ensemble.cells[block.first : ensemble.n_cells[0]], block.gram
    last = len(cells)
    for cell in range(len(cells) - 1, -1, -1):
        if cells[cell, LABEL] == label:
            last -= 1
            _swap(cells[cell], cells[last])
            _swap(block.columns[cell], block.columns[last])
            _swap(gram[cell][: len(cells)], gram[last][: len(cells)])
            for row in range(len(cells)):
                gram[row, cell], gram[row, last] = gram[row, last], gram[row, cell]
    return last


@kernel
def _swap(one: np.ndarray, other: np.ndarray) -> None:
    for i in range(len(one)):
        one[i], other[i] = other[i], one[i]


@kernel
def project(columns: np.ndarray, values: np.ndarray) -> np.ndarray:
    result = np.empty(len(columns))
    products(columns, np.int64(0), values, result)
    return result


@kernel
def regress(gram: np.ndarray, scores: np.ndarray, deviation: float) -> Regression:
    """Return the regression on the first columns, with this prior for their coefficients."""
    result = regression.empty(len(scores))
    regression.refactor(result, gram, scores, np.full(len(scores), 1 / deviation**2))
    return result


@kernel
def fit_block(ensemble: Ensemble, block: Block) -> Regression:
    """Return the regression on all of a block's columns."""
    columns = block.columns[: ensemble.n_cells[0] - block.first]
    return regress(block.gram, project(columns, block.residuals), gain(ensemble))


@kernel
def log_evidence(data: Gaussian, ensemble: Ensemble, block: Block) -> float:
    """Return the log of the likelihood's mean over the block's heights."""
    at_offset = (dot(block.offset, data.scores) + dot(block.offset, block.residuals)) / 2
    return at_offset + regression.log_evidence(fit_block(ensemble, block))


@kernel
def draw_heights(
    rng: np.random.Generator, ensemble: Ensemble, block: Block, noise: float
) -> np.ndarray:
    """Draw the block's heights together, or with no `noise` take their mean. Return f."""
    coefficients, f = regression.draw(rng, fit_block(ensemble, block), noise), block.offset.copy()
    for cell in range(len(coefficients)):
        ensemble.cells[block.first + cell, HEIGHT] = coefficients[cell] / gain(ensemble)
        add_scaled(f, coefficients[cell], block.columns[cell], f)
    return f
