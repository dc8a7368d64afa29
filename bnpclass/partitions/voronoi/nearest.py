"""Compiled distances and nearest centers, for sampling and prediction to share.

Points are laid out with a row per feature, so that every inner loop runs over contiguous points
and compiles to vector instructions.
"""

import numba
import numpy as np

from bnpclass.base.compiling import kernel

# For kernels that allocate nothing and that only other kernels call. Counting references to arrays
# would take longer than the work, and wrappers for Python would double the time to compile.
inner_kernel = numba.njit(
    error_model="numpy",
    _nrt=False,
    forceinline=True,
    no_cpython_wrapper=True,
    no_cfunc_wrapper=True,
)
# For a kernel with one caller. LLVM would otherwise optimize its callees again at every level.
inlined = numba.njit(inline="always", error_model="numpy")

# Points are taken this many at a time, so that working arrays stay in the first-level cache.
TILE = 512
# Squared distances start here and not at zero, where `tie_breaks` could break no tie.
FLOOR = 1e-250


def tie_breaks(candidates: np.ndarray) -> np.ndarray:
    """Return factors for squared distances that give each tie to the lower candidate index.

    They are far too close to one to matter otherwise, yet outweigh rounding. So a tie falls the
    same way from coordinates or a matrix, and in whatever order the centers are stored.
    """
    return 1.0 + candidates * 2.0**-36


@inlined
def term(
    coordinates: np.ndarray, start: int, center: np.ndarray, relevance: np.ndarray, feature: int
) -> tuple[np.ndarray, float, float]:
    """Return a feature's values, center and relevance. Past the last, the relevance is zero."""
    j = min(feature, len(center) - 1)
    return coordinates[j, start:], center[j], relevance[j] * (j == feature)


@inner_kernel
def measure(
    coordinates: np.ndarray, start: int, center: np.ndarray, relevance: np.ndarray, out: np.ndarray
) -> None:
    """Fill `out` with the squared distances from a center to the points from `start` on."""
    x0, c0, r0 = term(coordinates, start, center, relevance, 0)
    x1, c1, r1 = term(coordinates, start, center, relevance, 1)
    for i in range(len(out)):
        out[i] = FLOOR + r0 * (x0[i] - c0) ** 2 + r1 * (x1[i] - c1) ** 2
    # Several features per pass, since loading and storing `out` costs more than the arithmetic.
    for j in range(2, len(center), 4):
        x0, c0, r0 = term(coordinates, start, center, relevance, j)
        x1, c1, r1 = term(coordinates, start, center, relevance, j + 1)
        x2, c2, r2 = term(coordinates, start, center, relevance, j + 2)
        x3, c3, r3 = term(coordinates, start, center, relevance, j + 3)
        for i in range(len(out)):
            first = r0 * (x0[i] - c0) ** 2 + r1 * (x1[i] - c1) ** 2
            out[i] += first + (r2 * (x2[i] - c2) ** 2 + r3 * (x3[i] - c3) ** 2)


@inner_kernel
def claim(row: np.ndarray, factor: float, cell: int, best: np.ndarray, owner: np.ndarray) -> None:
    """Give `cell` each point whose distance in `row`, times `factor`, beats the best so far."""
    for i in range(len(best)):
        distance, least, holder = factor * row[i], best[i], owner[i]
        best[i] = distance if distance < least else least
        owner[i] = cell if distance < least else holder


@kernel
def look_up(
    points: np.ndarray,
    counts: np.ndarray,
    rows: np.ndarray,
    centers: np.ndarray,
    factors: np.ndarray,
    relevance: np.ndarray,
    values: np.ndarray,
    out: np.ndarray,
    offset: int,
) -> None:
    """Add the value of each point's cell to `out`: to a row per draw, or all to a single row.

    `factors` and `values` hold the cells in use, one draw after another. So does `rows`, if their
    squared distances are rows of `points`, or else `centers`, and `points` holds coordinates. The
    first point goes to column `offset`.
    """
    row, best, owner = np.empty(TILE), np.empty(TILE), np.zeros(TILE, np.int64)
    n_points = points.shape[1]
    for start in range(0, n_points, TILE):
        size, first = min(TILE, n_points - start), 0
        for draw in range(len(counts)):
            for i in range(size):
                best[i], owner[i] = np.inf, first
            for cell in range(first, first + counts[draw]):
                if len(rows):
                    claim(points[rows[cell]][start:], factors[cell], cell, best[:size], owner)
                else:
                    measure(points, start, centers[cell], relevance[draw], row[:size])
                    claim(row, factors[cell], cell, best[:size], owner)
            first += counts[draw]
            target = out[draw % len(out), offset + start :]
            for i in range(size):
                target[i] += values[owner[i]]
