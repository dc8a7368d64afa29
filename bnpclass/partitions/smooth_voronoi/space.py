"""The points and the possible centers, arranged for the moves."""

from typing import NamedTuple

import numpy as np

from bnpclass.base.limits import check_array_size
from bnpclass.base.messages import mention
from bnpclass.partitions.geometry import distinct_rows
from bnpclass.partitions.smooth_voronoi.packing import Packing
from bnpclass.partitions.smooth_voronoi.target import Centers
from bnpclass.partitions.smooth_voronoi.tessellations import N_SPARE, Points


class Space(NamedTuple):
    points: Points
    centers: Centers
    rows: np.ndarray  # each row's point, since equal rows share one

    def totals(self, values: np.ndarray) -> np.ndarray:
        """Sum a value per row over each point's rows. Rows past the last value count as zero."""
        n_points = self.points.columns.shape[1]
        return np.bincount(self.rows[: len(values)], values, n_points).astype(float, copy=False)


def arrange(packing: Packing, x: np.ndarray) -> Space:
    """Merge equal rows, and refuse what would not fit in memory."""
    geometry, x, rows = packing.geometry, packing.coordinates(x), np.arange(len(x))
    if not geometry.is_precomputed:
        first, rows = distinct_rows(x)
        x = x[first]
    check_array_size(
        "A chain's distances from the cells of a tessellation to the points",
        2 * (packing.capacity // packing.n_tessellations + N_SPARE) * len(x),
        mention("Lower {max_cells}, or round x so that rows coincide."),
    )
    candidates = np.arange(geometry.n_candidates)
    if not geometry.is_euclidean:
        check_array_size(
            "The table of distances from candidate centers to points",
            len(candidates) * len(x),
            mention("Give fewer candidates in {centers=}, or use {metric='euclidean'}."),
        )
    points = packing.points(x, candidates)
    anchors = points.table.argmin(axis=1) if points.table.size else candidates[:0]
    box = np.empty((2, 0)) if geometry.box is None else packing.scaled(geometry.box)
    return Space(points, Centers(packing.sites, anchors, box), rows)


def check_count_varies(packing: Packing, log_prior: np.ndarray) -> None:
    """Refuse a fixed count here and not in the prior, since pm.do and pm.observe can fix it too."""
    counts = np.flatnonzero(log_prior > -np.inf)
    if len(counts) == 1 and counts[0] > 0 and packing.n_tessellations > 1:
        raise ValueError(
            f"n_cells is fixed at {counts[0]}, but the {packing.n_tessellations} "
            "tessellations trade cells only by births and deaths, so the chain would miss "
            "part of the posterior. Let the count vary, as in "
            f"n_cells=pm.Poisson.dist({counts[0]}), or set n_tessellations=1."
        )
