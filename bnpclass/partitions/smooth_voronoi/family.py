"""The smoothed Voronoi prior, frozen to a data set."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit

from bnpclass.partitions.family import Draws, State, blocks
from bnpclass.partitions.geometry import Geometry, MetricFamily
from bnpclass.partitions.smooth_voronoi import target
from bnpclass.partitions.smooth_voronoi.embedding import Embedding
from bnpclass.partitions.smooth_voronoi.latent import LatentCells
from bnpclass.partitions.smooth_voronoi.packing import Packing
from bnpclass.partitions.smooth_voronoi.sampler import SmoothVoronoiSampler
from bnpclass.partitions.smooth_voronoi.tessellations import (
    CANDIDATE,
    log_odds,
)

_CACHED_DRAWS = 2048  # makes blocks of as many points, which stay in the processor's cache


@dataclass(frozen=True, kw_only=True, eq=False)
class SmoothVoronoiFamily(MetricFamily):
    """Cells that each belong to one of `n_tessellations`, whose smoothed heights add up."""

    unit: float  # divides squared distances, so that they average 2 between possible centers
    n_tessellations: int
    weighted: bool
    relevance: bool
    alpha: float
    beta: float
    embedding: Embedding | None = None  # if given, `geometry` is that of its coordinates
    # For a latent term, the rows on which f is centered. It has no baseline, and f is not log odds.
    anchors: np.ndarray | None = None

    moves = target.MOVES
    marginalized = False
    learns_baseline = True
    sigma = 1.0

    @cached_property
    def packing(self) -> Packing:
        sizes = self.capacity, self.n_tessellations
        return Packing(
            self.geometry, self.unit, *sizes, self.weighted, self.relevance, self.embedding
        )

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return (self.embedding or self).geometry.grid(x, n_points)

    def start(self, rng: np.random.Generator, count: int) -> State:
        # The amplitude starts low. A large one would put some points at log
        # odds so wrong that the likelihood has no curvature to guide the heights.
        state = self.packing.draw_slots(rng) | {
            "n_cells": count,
            "baseline": rng.beta(self.alpha + 1, self.beta + 1),
            "amplitude": rng.lognormal(0.0, 0.5),
            "temperatures": rng.lognormal(
                target.TEMPERATURE_MU, target.TEMPERATURE_SIGMA, self.n_tessellations
            ),
        }
        if self.relevance:
            state[self.packing.relevance_name] = np.ones(len(self.packing.is_varying))
            state["feature_weights"] = rng.poisson(self.packing.rates)
        if self.anchors is not None:
            del state["baseline"]
        return state

    def sampler(
        self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
    ) -> SmoothVoronoiSampler:
        return SmoothVoronoiSampler(self.packing, x, successes, trials)

    def kernel(self, x: np.ndarray) -> LatentCells:
        assert self.anchors is not None
        return LatentCells(self.packing, x, self.anchors, self.start)

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        result = self._add_up(draws, x)
        if self.anchors is None:
            return expit(result, out=result)
        return result - self._centers(draws, result if np.array_equal(x, self.anchors) else None)

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        if self.anchors is None:
            return super().mean(draws, x)
        return self._average(draws, x) - self._average(draws, self.anchors).mean()

    def _centers(self, draws: Draws, at_anchors: np.ndarray | None) -> np.ndarray:
        """Return a column with each draw's mean over the anchors."""
        assert self.anchors is not None
        if at_anchors is not None:
            return at_anchors.mean(axis=1, keepdims=True)
        parts = blocks(len(self.anchors), len(draws["n_cells"]))
        sums = [self._add_up(draws, self.anchors[block]).sum(axis=1) for block in parts]
        return np.sum(sums, axis=0)[:, None] / len(self.anchors)

    def _average(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        result = np.empty(len(x))
        for block in blocks(len(x), len(draws["n_cells"])):
            result[block] = self._add_up(draws, x[block]).mean(axis=0)
        return result

    def _add_up(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the sum of the tessellations and any intercept, by draw and point."""
        x = self.packing.coordinates(x)
        counts, used = draws["n_cells"], np.zeros(0, dtype=np.int64)
        if not self.geometry.is_euclidean:
            in_use = np.arange(self.capacity) < counts[:, None]
            used = np.union1d(draws["centers"][in_use], [0])
        result = np.empty((len(counts), len(x)))
        for block in blocks(len(x), max(len(used), _CACHED_DRAWS)):
            points = self.packing.points(x[block], used)
            for draw in range(len(counts)):
                ensemble = self.packing.pack({name: values[draw] for name, values in draws.items()})
                ensemble.cells[:, CANDIDATE] = np.searchsorted(used, ensemble.cells[:, CANDIDATE])
                result[draw, block] = log_odds(points, ensemble)
        return result


def distance_unit(geometry: Geometry, x: np.ndarray) -> float:
    """Return half the mean squared distance between two possible centers, or 1 if that is 0."""
    candidates = geometry.candidates
    if candidates is None:
        unit = np.sum((np.ptp(geometry.open_box, axis=0) * geometry.scale) ** 2) / 12
    elif geometry.is_euclidean:
        unit = geometry.standardized(candidates).var(axis=0).sum()
    else:
        probes = candidates[:: 1 + len(candidates) // 256]
        if geometry.is_precomputed:
            unit = np.mean(x[np.ix_(candidates, probes)] ** 2) / 2
        else:
            unit = geometry.squared_distances(probes, candidates).mean() / 2
    return float(unit) or 1.0
