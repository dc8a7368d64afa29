"""Coordinates for points that are known only by their distances, by classical scaling.

The distance to one center mixes every direction in which points differ. Where those are many, a
few dozen centers cannot single out the ones that matter. A principal coordinate averages the
distances to all points, so it can.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh

from bnpclass.base.records import Record
from bnpclass.partitions.family import blocks
from bnpclass.partitions.geometry import Geometry

MAX_LANDMARKS = 3000  # their eigenvectors take a few seconds


@dataclass(frozen=True, kw_only=True, eq=False)
class Embedding(Record):
    """A linear map from a point's squared distances to the landmarks (Gower, 1968)."""

    geometry: Geometry
    landmarks: np.ndarray  # numbers of candidates
    mean_squares: np.ndarray  # of each landmark's distances to the others
    loadings: np.ndarray  # landmarks by components

    def __call__(self, x: np.ndarray) -> np.ndarray:
        """Return the coordinates, with a row per point."""
        self.geometry.check(x)
        located = self.geometry.locate(self.landmarks)
        result = np.empty((len(x), self.loadings.shape[1]))
        for block in blocks(len(x), len(located)):
            squares = self.geometry.squared_distances(located, x[block])
            # Unlike BLAS, this rounds equal rows equally, so that they still merge.
            result[block] = np.einsum("lp,lc->pc", squares, self.loadings)
        return result - self.mean_squares @ self.loadings


def freeze_embedding(geometry: Geometry, x: np.ndarray, n_components: int) -> Embedding:
    """Find the leading principal coordinates of the candidates. There may be fewer than asked."""
    size = min(geometry.n_candidates, MAX_LANDMARKS)
    landmarks = np.sort(np.random.default_rng(0).permutation(geometry.n_candidates)[:size])
    located = geometry.locate(landmarks)
    squares = geometry.squared_distances(
        located, x[located] if geometry.is_precomputed else located
    )
    means = squares.mean(axis=1)
    squares = (squares + squares.T) / 2
    products = (squares.mean(axis=0) + squares.mean(axis=0)[:, None] - squares.mean() - squares) / 2
    values, vectors = eigh(products, subset_by_index=(max(size - n_components, 0), size - 1))
    kept = np.flatnonzero(values > 1e-9 * squares.mean() * size)[::-1]
    if len(kept) == 0:
        raise ValueError("All distances are zero, so they give no coordinates for n_components.")
    vectors = vectors[:, kept] - vectors[:, kept].mean(axis=0)
    vectors *= np.sign(vectors[abs(vectors).argmax(axis=0), np.arange(len(kept))])
    loadings = -vectors / (2 * np.sqrt(values[kept]))
    return Embedding(geometry=geometry, landmarks=landmarks, mean_squares=means, loadings=loadings)
