"""Voronoi partitions as a `Family`."""

from dataclasses import dataclass

import numpy as np

from bnpclass.partitions.family import Draws, State, blocks
from bnpclass.partitions.geometry import MAX_COORDINATE, MetricFamily
from bnpclass.partitions.voronoi import moves
from bnpclass.partitions.voronoi.nearest import FLOOR, look_up, tie_breaks
from bnpclass.partitions.voronoi.sampler import CellPrior, VoronoiSampler


@dataclass(frozen=True, kw_only=True, eq=False)
class VoronoiFamily(MetricFamily):
    """The first `n_cells` slots of `centers`, `log_weights` and `heights` are in use."""

    weight_sigma: float  # zero for unweighted cells
    relevance_shape: float  # zero for fixed relevance

    moves = moves.MOVES
    min_count = 1
    tempering = True

    @property
    def can_grow(self) -> bool:
        candidates = self.geometry.candidates
        return candidates is None or self.capacity < len(candidates)

    def start(self, rng: np.random.Generator, count: int) -> State:
        geometry, size = self.geometry, self.capacity
        centers: np.ndarray
        if geometry.candidates is None:
            centers = geometry.draw_in_box(rng, size)
        else:
            centers = rng.choice(len(geometry.candidates), size, replace=False)
        state = {"n_cells": count, "centers": centers}
        if self.weight_sigma:
            state["log_weights"] = rng.normal(0.0, self.weight_sigma, size)
        if self.relevance_shape:
            # A prior draw could all but hide the one feature that matters.
            state["relevance"] = np.ones(geometry.n_features)
        return state

    def sampler(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> VoronoiSampler:
        prior = CellPrior(self.geometry, self.capacity, self.weight_sigma, self.relevance_shape)
        return VoronoiSampler(prior, x, successes, trials)

    def cells(self, state: State, x: np.ndarray) -> np.ndarray:
        draws = {name: np.asarray(value)[None] for name, value in state.items()}
        slots = np.arange(self.capacity, dtype=float)[None]
        return self._look_up(draws, slots, x, n_rows=1)[0].astype(np.int64)

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self._look_up(draws, draws["heights"], x, n_rows=len(draws["heights"]))

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        heights = draws["mean_heights"]
        return self._look_up(draws, heights, x, n_rows=1)[0] / len(heights)

    def _look_up(self, draws: Draws, values: np.ndarray, x: np.ndarray, n_rows: int) -> np.ndarray:
        """Return the value of each point's cell: in a row per draw, or summed in a single row."""
        geometry, counts = self.geometry, draws["n_cells"].astype(np.int64)
        geometry.check(x)
        used = np.arange(self.capacity) < counts[:, None]
        centers, values = draws["centers"][used], values[used].astype(float)
        factors = tie_breaks(geometry.tie_ranks(centers))
        if self.weight_sigma:
            factors *= np.exp(draws["log_weights"][used])
        result = np.zeros((n_rows, len(x)))
        if geometry.is_euclidean:
            positions = np.ascontiguousarray(geometry.standardized(geometry.locate(centers)))
            relevance = np.ones((len(counts), geometry.n_features))
            relevance *= draws["relevance"] if self.relevance_shape else 1.0
            for block in blocks(len(x), geometry.n_features):
                points = geometry.standardized(geometry.clip(x[block])).T
                points = np.clip(points, -MAX_COORDINATE, MAX_COORDINATE, order="C")
                arguments = counts[:0], positions, factors, relevance, values
                look_up(points, counts, *arguments, result, block.start)
        else:
            distinct, rows = np.unique(centers, axis=0, return_inverse=True)
            located, none = geometry.locate(distinct), np.empty((0, 0))
            for block in blocks(len(x), len(distinct)):
                table = geometry.squared_distances(located, geometry.clip(x[block])) + FLOOR
                arguments = rows.ravel(), none, factors, none, values
                look_up(table, counts, *arguments, result, block.start)
        return result
