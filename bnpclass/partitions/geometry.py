"""The space that Voronoi cells live in: metric, scaling, and where centers may lie."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist

from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.partitions.family import Family

Metric = str | Callable[[np.ndarray, np.ndarray], float]

MAX_COORDINATE = 1e100  # so that squares stay finite

# The metrics that add up differences across columns, so that the columns' units matter.
_STANDARDIZED_BY_DEFAULT = ("euclidean", "sqeuclidean", "cityblock", "chebyshev", "minkowski")
# Other spellings would make SciPy estimate these metrics' covariances anew in every call.
_ALIASES = {"se": "seuclidean", "s": "seuclidean", "mahal": "mahalanobis", "mah": "mahalanobis"}


@dataclass(frozen=True, kw_only=True, eq=False)
class Geometry(Record):
    """A metric and the possible centers, frozen to a data set. Arrays are in the user's units.

    Centers come from `candidates` or, where that is None, from `box`. With precomputed distances
    a point is its row of distances to the training points, and a candidate is a column number.
    """

    metric: Metric
    origin: np.ndarray
    scale: np.ndarray  # multiplies each column; zero for a column that is ignored
    candidates: np.ndarray | None = None
    box: np.ndarray | None = None  # a row of lower bounds and a row of upper bounds
    precision: np.ndarray | None = None  # the inverse covariance, for "mahalanobis"

    @property
    def n_features(self) -> int:
        return len(self.scale)

    @property
    def n_candidates(self) -> int:
        return 0 if self.candidates is None else len(self.candidates)

    @property
    def is_euclidean(self) -> bool:
        return self.metric == "euclidean"

    @property
    def is_precomputed(self) -> bool:
        return self.metric == "precomputed"

    @property
    def open_box(self) -> np.ndarray:
        """The box, with a range for each ignored column: a Uniform on a point has no density."""
        return np.where(self.scale > 0, np.asarray(self.box), [[0.0], [1.0]])

    def draw_in_box(self, rng: np.random.Generator, size: int) -> np.ndarray:
        """Draw uniform centers."""
        return rng.uniform(*self.open_box, size=(size, self.n_features))

    def clip(self, x: np.ndarray) -> np.ndarray:
        """Move points that lie outside the box, if there is one, to its edge."""
        return x if self.box is None else np.clip(x, *self.box)

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        """Return sorted points along a single covariate, and otherwise the training data."""
        if self.n_features > 1 or self.is_precomputed:
            return x
        if self.is_euclidean:  # another metric may mean nothing between the observed values
            extent = x if self.box is None else self.box
            x = np.linspace(extent.min(), extent.max(), n_points) if len(extent) else x
        return np.unique(x)[:, None]

    def tie_ranks(self, centers: np.ndarray) -> np.ndarray:
        """Return numbers by which the lower center wins a tie, whatever slot it is in."""
        if self.box is None:
            return centers
        if self.is_euclidean:  # ties have probability zero
            return np.zeros(len(centers))
        lower, upper = self.open_box
        return 1000 * ((centers - lower) / (upper - lower)).mean(axis=1)

    def standardized(self, x: np.ndarray) -> np.ndarray:
        """Return the coordinates that the metric sees. The last axis holds the features."""
        return (x - self.origin) * self.scale

    def locate(self, centers: np.ndarray) -> np.ndarray:
        """Turn values of the model's `centers` into coordinates, or into column numbers."""
        return centers if self.candidates is None else self.candidates[centers]

    def check(self, x: np.ndarray) -> None:
        """Refuse points that this geometry cannot measure."""
        if x.shape[1] != self.n_features:
            what = "distances, one per training point" if self.is_precomputed else "covariates"
            raise ValueError(f"Each row of x needs {self.n_features} {what}, but has {x.shape[1]}.")
        if self.is_precomputed:
            _check_distances(x, "The precomputed matrix")
        if self.metric == "haversine":
            _check_degrees(x)

    def squared_distances(self, located: np.ndarray, x: np.ndarray) -> np.ndarray:
        """Return squared distances with shape (centers, points), for centers from `locate`."""
        if self.is_precomputed:
            distances = np.ascontiguousarray(x[:, located].T)
        elif self.metric == "haversine":
            distances = _great_circle_angles(located, x)
        else:
            options = {} if self.precision is None else {"VI": self.precision}
            distances = cdist(
                self.standardized(located), self.standardized(x), self.metric, **options
            )
            _check_distances(distances, mention("The result of {metric}", metric=self.metric))
        return np.square(distances, out=distances)


@dataclass(frozen=True, kw_only=True, eq=False)
class MetricFamily(Family):
    """A family of cells around centers, each with a height."""

    geometry: Geometry

    count_name = "n_cells"
    capacity_option = "max_cells"
    default_draws = 400
    default_tune = 150
    max_r_hat = 1.05
    min_ess = 100

    @property
    def n_heights(self) -> int:
        return self.capacity

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return self.geometry.grid(x, n_points)


def divides_by_spread(metric: Metric, standardize: bool | None) -> bool:
    """Whether distances depend on the standard deviations of the columns."""
    if metric in ("seuclidean", "mahalanobis", *_ALIASES):
        return True
    return metric in _STANDARDIZED_BY_DEFAULT if standardize is None else standardize


def freeze_geometry(
    x: np.ndarray,
    trials: np.ndarray,
    *,
    is_indicator: Any,
    metric: Metric,
    centers: Any,
    domain: np.ndarray | None,
    standardize: bool | None,
) -> Geometry:
    """Fix the scaling and the possible centers. Counts act like the rows that they stand for."""
    n_features = x.shape[1]
    origin, scale = np.zeros(n_features), np.ones(n_features)
    weights = trials if trials.any() else np.ones(len(x))
    if metric == "precomputed":
        columns = _distinct_columns(x, np.flatnonzero(weights))
        return Geometry(metric=metric, origin=origin, scale=scale, candidates=columns)

    x, weights = x[weights > 0], weights[weights > 0]
    # Merged, so that counts and their rows round alike: a last digit can part two seeded chains.
    first, rows = distinct_rows(x)
    x, weights = x[first], np.bincount(rows, weights)
    candidates, box = _possible_centers(x, centers, domain)
    extent = np.vstack([part for part in (x, candidates, box) if part is not None])
    if isinstance(metric, str):
        metric = _ALIASES.get(metric, metric)
    if metric == "haversine":
        _check_degrees(extent)
    if standardize is None:
        standardize = metric in _STANDARDIZED_BY_DEFAULT
    if metric == "seuclidean":
        metric, standardize = "euclidean", True
    if standardize:
        spread = _spread(x, weights, extent)
        scale = np.where(np.asarray(is_indicator, dtype=bool), 1.0, 1.0 / spread)
    if metric == "euclidean":
        # A column that never varies says nothing, whatever a new point holds there.
        origin, scale = extent[0], np.where(np.ptp(extent, axis=0) > 0, scale, 0.0)
        _check_magnitude((extent - origin) * scale)
    elif box is not None and (box[0] == box[1]).any():
        raise ValueError(
            mention(
                "A column of x is constant, so x spans no box for {metric}. Give a domain.",
                metric=metric,
            )
        )
    precision = _precision(x * scale, weights) if metric == "mahalanobis" else None
    return Geometry(
        metric=metric,
        origin=origin.copy(),
        scale=scale,
        candidates=candidates,
        box=box,
        precision=precision,
    )


def distinct_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return where each distinct row first occurs, in order, and each row's place in that list."""
    # Adding zero turns -0.0 into 0.0, so that equal rows have equal bytes.
    keys = np.ascontiguousarray(x + 0.0).view(f"V{8 * x.shape[1]}").ravel()
    _, first, inverse = np.unique(keys, return_index=True, return_inverse=True)
    order = np.argsort(first)
    return first[order], np.argsort(order)[inverse]


def _possible_centers(
    x: np.ndarray, centers: Any, domain: np.ndarray | None
) -> tuple[np.ndarray, None] | tuple[None, np.ndarray]:
    """Return the candidates or the box."""
    if isinstance(centers, str) and centers == "uniform":
        return None, _box(x, domain)
    points = x if isinstance(centers, str) else np.asarray(centers, dtype=float)
    if points.ndim == 1 and x.shape[1] == 1:
        points = points[:, None]
    if points.ndim != 2 or points.shape[1] != x.shape[1] or len(points) == 0:
        raise ValueError(
            f"The candidate centers need at least one row and {x.shape[1]} columns, like x, but "
            f"have shape {points.shape}."
        )
    if not np.isfinite(points).all():
        raise ValueError("centers has missing or infinite values. Remove those rows.")
    return points[distinct_rows(points)[0]], None


def _box(x: np.ndarray, domain: np.ndarray | None) -> np.ndarray:
    if domain is None:
        if len(x) == 0 or not np.ptp(x, axis=0).any():
            raise ValueError("x does not vary, so it spans no box for the centers. Give a domain.")
        return np.array([x.min(axis=0), x.max(axis=0)])
    return np.ascontiguousarray(domain.T)


def _spread(x: np.ndarray, weights: np.ndarray, extent: np.ndarray) -> np.ndarray:
    """Return each column's standard deviation or, if x is constant there, the centers' range."""
    width = np.ptp(extent, axis=0)
    width[width == 0] = 1.0
    if len(x) == 0:
        return width
    unit = (x - x[0]) / width  # so that the squares neither overflow nor vanish
    unit -= np.average(unit, axis=0, weights=weights)
    deviation = np.sqrt(np.average(unit**2, axis=0, weights=weights))
    return width * np.where(deviation > 0, deviation, 1.0)


def _precision(x: np.ndarray, weights: np.ndarray) -> np.ndarray:
    covariance = np.atleast_2d(np.cov(x, rowvar=False, aweights=weights, ddof=0))
    deviation = np.sqrt(np.diag(covariance))
    units = np.outer(deviation, deviation)
    if not deviation.all() or np.linalg.matrix_rank(covariance / units) < len(covariance):
        raise ValueError(
            mention(
                "{metric='mahalanobis'} needs an invertible covariance, but a column of x is "
                "constant or a combination of others. Drop that column."
            )
        )
    return np.linalg.inv(covariance / units) / units


def _distinct_columns(matrix: np.ndarray, eligible: np.ndarray) -> np.ndarray:
    """Check a training matrix, and return the eligible columns that repeat no earlier one."""
    if matrix.shape[0] != matrix.shape[1] or len(matrix) == 0:
        raise ValueError(
            mention(
                "{metric='precomputed'} needs a square matrix of distances between the training "
                "points, but x has shape {}.",
                matrix.shape,
            )
        )
    _check_distances(matrix, "The precomputed matrix")
    if np.diagonal(matrix).max() > 1e-3 * matrix.max():
        raise ValueError(
            "The precomputed matrix has a diagonal that is not zero, so it does not hold "
            "distances. Turn similarities into distances first."
        )
    keep = np.zeros(len(matrix), dtype=bool)
    for column in eligible:
        twins = np.flatnonzero(keep & (matrix[column] <= matrix[column, column]))
        keep[column] = not any(np.array_equal(matrix[:, column], matrix[:, t]) for t in twins)
    return np.flatnonzero(keep)


def _great_circle_angles(a: np.ndarray, b: np.ndarray) -> np.ndarray:
    def on_sphere(points: np.ndarray) -> np.ndarray:
        latitude, longitude = np.radians(points).T
        ring = np.cos(latitude)
        return np.column_stack(
            [ring * np.cos(longitude), ring * np.sin(longitude), np.sin(latitude)]
        )

    return 2 * np.arcsin(np.minimum(cdist(on_sphere(a), on_sphere(b)) / 2, 1.0))


def _check_distances(distances: np.ndarray, what: str) -> None:
    if distances.size == 0:
        return
    least, greatest = distances.min(), distances.max()
    if not np.isfinite(greatest):
        raise ValueError(
            f"{what} has missing or infinite distances. Every pair of points needs a finite one: "
            "remove the rows that have none."
        )
    if least < 0:
        raise ValueError(f"{what} has negative entries, such as {least:g}. Distances cannot.")
    _check_magnitude(np.array([greatest]))


def _check_magnitude(values: np.ndarray) -> None:
    greatest = np.abs(values).max()
    if greatest > 1e100 or 0 < greatest < 1e-80:
        raise ValueError(f"Distances near {greatest:g} cannot be squared safely. Rescale x.")


def _check_degrees(x: np.ndarray) -> None:
    if x.shape[1] != 2 or (np.abs(x) > [90, 360]).any():
        raise ValueError(
            mention(
                "{metric='haversine'} needs two columns in degrees: latitude, from -90 to 90, and "
                "then longitude."
            )
        )
