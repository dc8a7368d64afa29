"""The smoothed Voronoi prior, frozen to a data set."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from bnpclass.partitions.family import Draws, blocks
from bnpclass.partitions.geometry import Geometry
from bnpclass.partitions.smooth_voronoi import target
from bnpclass.partitions.smooth_voronoi.latent import LatentCells
from bnpclass.partitions.smooth_voronoi.packing import Packing
from bnpclass.partitions.smooth_voronoi.sampler import SmoothVoronoiSampler
from bnpclass.partitions.smooth_voronoi.tessellations import CANDIDATE, log_odds

_CACHED_DRAWS = 2048  # makes blocks of as many points, which stay in the processor's cache


@dataclass(frozen=True, kw_only=True, eq=False)
class SmoothVoronoiFamily(Packing):
    """Cells that each belong to one of `n_tessellations`, whose smoothed heights add up."""

    moves = target.MOVES
    marginalized = False
    learns_baseline = True
    sigma = 1.0

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return (self.embedding or self).geometry.grid(x, n_points)

    def sampler(
        self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
    ) -> SmoothVoronoiSampler:
        return SmoothVoronoiSampler(self, x, successes, trials)

    def kernel(self, x: np.ndarray) -> LatentCells:
        return LatentCells(self, x)

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        result = self._add_up(draws, x)
        if self.anchors is None:
            return expit(result, out=result)
        is_at_anchors = np.array_equal(x, self.anchors)
        return result - (result.mean(axis=1) if is_at_anchors else self._levels(draws))[:, None]

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        if self.anchors is None:
            return super().mean(draws, x)
        result = np.empty(len(x))
        for block in blocks(len(x), len(draws["n_cells"])):
            result[block] = self._add_up(draws, x[block]).mean(axis=0)
        return result - self._levels(draws).mean()

    def _levels(self, draws: Draws) -> np.ndarray:
        """Return each draw's mean over the anchors."""
        assert self.anchors is not None
        parts = blocks(len(self.anchors), len(draws["n_cells"]))
        sums = [self._add_up(draws, self.anchors[block]).sum(axis=1) for block in parts]
        return np.sum(sums, axis=0) / len(self.anchors)

    def _add_up(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the sum of the tessellations and any intercept, by draw and point."""
        x = self.coordinates(x)
        counts, used = draws["n_cells"], np.zeros(0, dtype=np.int64)
        if not self.geometry.is_euclidean:
            in_use = np.arange(self.capacity) < counts[:, None]
            used = np.union1d(draws["centers"][in_use], [0])
        result = np.empty((len(counts), len(x)))
        for block in blocks(len(x), max(len(used), _CACHED_DRAWS)):
            points = self.points(x[block], used)
            for draw in range(len(counts)):
                ensemble = self.pack({name: values[draw] for name, values in draws.items()})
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
