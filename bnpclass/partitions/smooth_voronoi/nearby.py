"""Proposals for a center close to the present one."""

import math

import numpy as np

from bnpclass.base.compiling import compiled, kernel
from bnpclass.base.kernels import pick
from bnpclass.partitions.smooth_voronoi.target import Centers, any_scale, place
from bnpclass.partitions.smooth_voronoi.tessellations import CANDIDATE, COORDINATES, Points

# Its caller counts no references, which a kernel would inherit, and its sums may be reordered.
_pooling = compiled(nogil=True, error_model="numpy", fastmath={"reassoc"}, _nrt=True)
_FEW_CANDIDATES = 500  # among which a pool of 16 finds neighbors, and a larger one costs too much


@_pooling
def shift_center(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    feature_weights: np.ndarray,
    cell: np.ndarray,
) -> float:
    """Move a cell's center, and return log q(back) / q(forth)."""
    if len(centers.sites) == 0:
        _walk_in_box(rng, centers.box, cell[COORDINATES:])
        return 0.0
    # A random pool of 2 to 64 candidates gives far and near moves in the tessellation's own
    # metric, with no list of neighbors. The move back draws from the same pool.
    n_sizes = 6 if len(centers.sites) > _FEW_CANDIDATES else 4
    pool = np.empty(1 + (2 << int(n_sizes * rng.random())), np.int64)
    pool[0] = int(cell[CANDIDATE])
    for member in range(1, len(pool)):
        pool[member] = pick(rng, len(centers.sites))
    closeness = _closeness(points, centers, feature_weights, pool, pool[0])
    forth = closeness.sum()
    if forth == 0.0:
        return -np.inf
    chosen, remaining = 0, rng.random() * forth
    while remaining >= 0.0 and chosen < len(pool) - 1:
        chosen += 1
        remaining -= closeness[chosen]
    place(centers, pool[chosen], cell)
    return math.log(forth / _closeness(points, centers, feature_weights, pool, pool[chosen]).sum())


@_pooling
def _closeness(
    points: Points, centers: Centers, feature_weights: np.ndarray, pool: np.ndarray, origin: int
) -> np.ndarray:
    """Return a symmetric weight for each pair of `origin` and a member. Twins get none."""
    sites, anchors, table = centers.sites, centers.anchors, points.table
    result = np.zeros(len(pool))
    for member in range(len(pool)):
        other, squared = pool[member], 0.0
        for feature in range(len(feature_weights)):
            gap = sites[other, feature] - sites[origin, feature]
            squared += feature_weights[feature] * gap * gap
        if len(anchors) and other != origin:
            squared = table[origin, anchors[other]] + table[other, anchors[origin]]
        if squared > 1e-20:
            result[member] = 1 / (squared * squared)
    return result


@kernel
def _walk_in_box(rng: np.random.Generator, box: np.ndarray, center: np.ndarray) -> None:
    """Take a Normal step, reflected at the walls."""
    step = 0.5 * any_scale(rng, 5.0)
    for feature in range(len(center)):
        lower, width = box[0, feature], box[1, feature] - box[0, feature]
        if width > 0:
            unit = (center[feature] - lower) / width + step * rng.standard_normal()
            center[feature] = lower + width * abs((unit + 1) % 2 - 1)
