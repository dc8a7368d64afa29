"""The data, arranged for the Voronoi moves, and the chains that run on them."""

import functools
from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree
from scipy.special import gammaln

from bnpclass.base.kernels import beta_prior
from bnpclass.base.limits import check_array_size
from bnpclass.base.messages import mention
from bnpclass.partitions.family import Parameters, State, blocks
from bnpclass.partitions.geometry import Geometry, distinct_rows
from bnpclass.partitions.voronoi import moves, tessellation
from bnpclass.partitions.voronoi.arrays import (
    PADDING,
    WORD,
    Layout,
    PriorNumbers,
    aligned,
    allocate,
    as_fields,
)
from bnpclass.partitions.voronoi.nearest import FLOOR, tie_breaks

# A metric other than the Euclidean has its distances tabulated, if they are at most this many.
MAX_TABLE_SIZE = 2**25
# Otherwise each draw measures from its centers and a random number of others, in this range.
POOL_EXTRAS = 64, 192

# Draws on few distinct points are cheap, so there they may make several tempering excursions.
_MAX_EXCURSIONS, _POINTS_PER_DRAW = 7, 2500

_N_LOG_GAMMAS = 4096
_NO_ROWS = np.empty((0, 0))


@dataclass(frozen=True)
class CellPrior:
    """The prior on cells, given their count."""

    geometry: Geometry
    capacity: int
    weight_sigma: float  # zero for unweighted cells
    relevance_shape: float  # zero for fixed relevance


class VoronoiSampler:
    """Merges equal points, and orders them: candidates first, and neighbors together."""

    def __init__(
        self, prior: CellPrior, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
    ) -> None:
        self.prior, self.geometry = prior, prior.geometry
        self.geometry.check(x)
        self.n_candidates = self.geometry.n_candidates
        outcomes = np.array([successes, trials - successes])
        if self.geometry.is_precomputed:
            self.points, self.outcomes, self.order = x, outcomes, self._order_rows(x)
            self.labels = np.arange(self.n_candidates)
        else:
            self.points, self.outcomes = self._merge(x[trials > 0], outcomes[:, trials > 0])
            self.labels = _neighbors_together(self.points[: self.n_candidates], self.geometry)
            others = _neighbors_together(self.points[self.n_candidates :], self.geometry)
            self.order = np.concatenate([self.labels, self.n_candidates + others])
        self.places = np.argsort(self.labels)  # `labels` has the candidate at each place
        check_array_size(
            f"The distances from up to {prior.capacity} cells to {len(self.order):,} points",
            prior.capacity * len(self.order),
            mention("Lower {max_cells}, or round x so that more rows merge."),
        )
        self.layout = self._shared_layout()
        affordable = _POINTS_PER_DRAW // max(len(self.order), 1) if self.layout else 1
        self.max_excursions = min(max(affordable, 1), _MAX_EXCURSIONS)

    def chain(self, state: State, parameters: Parameters) -> "VoronoiChain":
        return VoronoiChain(self, state, parameters)

    def n_proposals(self, typical_count: float) -> int:
        """Make more proposals with many cells, and with few features, where they are cheap."""
        n_features = self.geometry.n_features if self.geometry.is_euclidean else 0
        return int(160 + (2200 + 60 * typical_count) / max(n_features + 3, 5))

    def draw_pool(self, rng: np.random.Generator, centers: np.ndarray) -> tuple[Layout, np.ndarray]:
        """Return a layout whose candidates are these centers and some random others, and those."""
        size = len(centers) + int(rng.integers(*POOL_EXTRAS, endpoint=True))
        if self.geometry.box is None:
            pool = moves.fill_candidates(rng, centers, self.n_candidates, size)
            places = self.places[pool]
            order = np.concatenate([self.order[places], np.delete(self.order, places)])
            return self._tabulate(pool, self.points, self.outcomes, order), pool
        pool = self.geometry.draw_in_box(rng, size)
        pool[: len(centers)] = centers
        points = np.vstack([pool, self.points])
        outcomes = np.pad(self.outcomes, ((0, 0), (size, 0)))
        order = np.concatenate([np.arange(size), size + self.order])
        return self._tabulate(pool, points, outcomes, order), pool

    def _order_rows(self, matrix: np.ndarray) -> np.ndarray:
        if matrix.shape[0] != matrix.shape[1]:
            raise ValueError(
                mention(
                    "To sample, {metric='precomputed'} needs the square matrix of distances "
                    "between the training points, but x has shape {}.",
                    matrix.shape,
                )
            )
        rows = self.geometry.locate(np.arange(self.n_candidates))
        return np.concatenate([rows, np.delete(np.arange(len(matrix)), rows)])

    def _merge(self, x: np.ndarray, outcomes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Return the candidates followed by the other distinct points, and their outcomes."""
        candidates = self.geometry.candidates
        points = self.geometry.clip(x) if candidates is None else np.vstack([candidates, x])
        first, inverse = distinct_rows(points)
        merged = [np.bincount(inverse[self.n_candidates :], row, len(first)) for row in outcomes]
        return points[first], np.array(merged, dtype=np.int64)

    def _shared_layout(self) -> Layout | None:
        """Return the layout for all draws, or None if each needs a pool of its own."""
        geometry = self.geometry
        if geometry.is_euclidean:
            points = geometry.standardized(self.points[self.order])
            extent = points[: self.n_candidates]
            extent = extent if geometry.box is None else geometry.standardized(geometry.box)
            box = np.array([extent.min(axis=0), extent.max(axis=0)])
            outcomes = _padded(self.outcomes[:, self.order])
            return Layout(_padded(points.T), _NO_ROWS, outcomes, tie_breaks(self.labels), box)
        is_small = self.n_candidates * len(self.order) <= MAX_TABLE_SIZE
        leaves_few = self.n_candidates < self.prior.capacity + POOL_EXTRAS[1]
        if geometry.box is None and (is_small or leaves_few):
            return self._tabulate(self.labels, self.points, self.outcomes, self.order)
        return None

    def _tabulate(
        self, centers: np.ndarray, points: np.ndarray, outcomes: np.ndarray, order: np.ndarray
    ) -> Layout:
        outcomes, located = _padded(outcomes[:, order]), self.geometry.locate(centers)
        table = np.full((len(centers), outcomes.shape[1]), FLOOR)
        for block in blocks(len(centers), len(order)):
            distances = self.geometry.squared_distances(located[block], points)
            table[block, : len(order)] += distances[:, order]
        factors = tie_breaks(self.geometry.tie_ranks(centers))
        return Layout(_NO_ROWS, table, outcomes, factors, _NO_ROWS)


class VoronoiChain:
    """The tessellation is built on first use, since a pool of candidates needs random numbers."""

    def __init__(self, sampler: VoronoiSampler, state: State, parameters: Parameters) -> None:
        self.sampler, self.state, self.parameters = sampler, state, parameters
        self.tally = np.zeros((len(moves.MOVES), 2), dtype=np.int64)
        self.fields: tuple = ()

    def advance(self, rng: np.random.Generator, n_proposals: int, power: float) -> float:
        return moves.advance(rng, self.fields or self._build(rng), n_proposals, power)

    def draw(self, rng: np.random.Generator) -> State:
        log_weights, relevance, heights, means = moves.draw_state(
            rng, self.fields or self._build(rng)
        )
        prior, count = self.sampler.prior, int(self.tessellation.cells.size[0])
        state = {"n_cells": count, "centers": self._centers(rng, count)}
        if prior.weight_sigma:
            state["log_weights"] = log_weights
        if prior.relevance_shape:
            state["relevance"] = relevance
        return state | {"heights": heights, "mean_heights": means}

    def _build(self, rng: np.random.Generator) -> tuple:
        sampler, prior, count = self.sampler, self.sampler.prior, int(self.state["n_cells"])
        log_prior, alpha, beta = self.parameters
        centers, layout, self.labels = self.state["centers"][:count], sampler.layout, sampler.labels
        if layout is None:
            layout, self.labels = sampler.draw_pool(rng, centers)
            # Given the pool, the centers are a draw from it, of any count that can lead to it.
            extras = len(self.labels) - np.arange(len(log_prior))
            possible = (POOL_EXTRAS[0] <= extras) & (extras <= POOL_EXTRAS[1])
            log_prior = np.where(possible, log_prior, -np.inf)
        heights_prior = beta_prior(alpha, beta), _log_gammas(alpha, beta)
        priors = PriorNumbers(log_prior, *heights_prior, prior.weight_sigma, prior.relevance_shape)
        t = self.tessellation = allocate(layout, priors, self.tally)
        t.cells.size[0] = count
        if sampler.layout is None:
            t.cells.candidates[:count] = np.arange(count)
        elif sampler.n_candidates:
            t.cells.candidates[:count] = sampler.places[centers]
        else:
            t.cells.positions[:count] = sampler.geometry.standardized(centers)
        if prior.weight_sigma:
            t.cells.log_weights[:count] = self.state["log_weights"][:count]
        if prior.relevance_shape:
            t.cells.relevance[:] = self.state["relevance"]
        self.fields = as_fields(t)
        tessellation.assign_points(self.fields)
        return self.fields

    def _centers(self, rng: np.random.Generator, count: int) -> np.ndarray:
        """Return the model's `centers`, with prior draws in the unused slots."""
        sampler, geometry, t = self.sampler, self.sampler.geometry, self.tessellation
        capacity = sampler.prior.capacity
        if geometry.box is None:
            used = self.labels[t.cells.candidates[:count]]
            return moves.fill_candidates(rng, used, sampler.n_candidates, capacity)
        centers = geometry.draw_in_box(rng, capacity)
        if geometry.is_euclidean:
            varies = geometry.scale > 0
            offsets = t.cells.positions[:count, varies] / geometry.scale[varies]
            centers[:count, varies] = geometry.origin[varies] + offsets
        else:
            centers[:count] = self.labels[t.cells.candidates[:count]]
        return centers


def _neighbors_together(points: np.ndarray, geometry: Geometry) -> np.ndarray:
    """Return an order that lets the moves skip runs of points that a cell does not reach."""
    if len(points) == 0:
        return np.zeros(0, dtype=np.int64)
    return KDTree(geometry.standardized(points), leafsize=WORD).indices.astype(np.int64)


def _padded(rows: np.ndarray) -> np.ndarray:
    """Append zeros, which stand for points without trials, to fill whole vectors."""
    size = rows.shape[1]
    width = max(-(-size // PADDING), 1) * PADDING
    padded = aligned((len(rows), width)).view(rows.dtype)
    padded[:, :size], padded[:, size:] = rows, 0
    return padded


@functools.lru_cache(maxsize=4)
def _log_gammas(alpha: float, beta: float) -> np.ndarray:
    table = gammaln(np.array([[alpha], [beta], [alpha + beta]]) + np.arange(_N_LOG_GAMMAS))
    return table - table[:, :1]
