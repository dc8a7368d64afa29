"""What the pieces and the fixed columns read from a table, frozen to the training rows.

Factors read positions in [0, 1], which are ranks, or the codes of a category. After the
covariates come the landmarks: distances to training rows, and directions between pairs of them.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy.spatial.distance import cdist
from scipy.special import ndtri

from bnpclass.base.records import Record
from bnpclass.inputs.covariates import UNSEEN, Covariate, Covariates

MAX_FLAGS = 8  # a category with more levels gets a group of effects in place of columns
MAX_CODES = 24  # a factor tells so many levels apart; the rarest share the last code
N_LANDMARKS = 256
_N_KNOTS = 256
_CLIP = 4.0
_MIN_CORRELATION = 0.95  # with its Normal scores, below which a covariate is skewed
_FLAG = np.sqrt(2)  # so that two levels differ as much as those of a binary covariate


@dataclass(frozen=True, kw_only=True, eq=False)
class Feature(Record):
    """One covariate. A category's value is its level's number, and an unseen level comes last."""

    start: int  # its first encoded column
    n_levels: int  # zero unless it is a category
    is_ordered: bool
    knots: np.ndarray  # observed values in order: all of them, or quantiles
    shares: np.ndarray  # of the rows that have a value, from each knot up to the next
    mean: float
    deviation: float
    missing_share: float
    is_coded: bool = False  # as its covariate is

    @property
    def is_nominal(self) -> bool:
        return self.n_levels > 2 and not self.is_ordered

    @property
    def varies(self) -> bool:
        return len(self.knots) > 1 or 0 < self.missing_share < 1

    @property
    def is_wide(self) -> bool:
        return self.is_nominal and self.n_levels > MAX_FLAGS

    @property
    def n_codes(self) -> int:
        return min(self.n_levels + 1, MAX_CODES) if self.is_nominal else 0

    def codes(self, x: np.ndarray) -> np.ndarray:
        """Return a category's levels at encoded points, with NaN for a missing or an unseen one."""
        values = self.values(x)
        return np.where(values < self.n_levels, values, np.nan)

    def values(self, x: np.ndarray) -> np.ndarray:
        """Return its values at encoded points, which the other methods take."""
        return _read(x, self.start, self.n_levels, self.is_coded)

    def positions(self, values: np.ndarray) -> np.ndarray:
        """Return what a factor reads."""
        if self.is_nominal:
            frequency = np.bincount(self.knots.astype(int), self.shares, self.n_levels + 1)
            ranks = np.argsort(np.argsort(-frequency, kind="stable"))
            codes = np.minimum(ranks, MAX_CODES - 1)[np.nan_to_num(values).astype(int)]
            return np.where(np.isnan(values), np.nan, codes)
        if len(self.knots) < 2:
            return values * 0.0
        ranks = np.cumsum(self.shares) - self.shares / 2
        return np.interp(self._known(values), self.knots, (ranks - ranks[0]) / np.ptp(ranks))

    def slopes(self, values: np.ndarray) -> list[np.ndarray]:
        """Return its fixed columns, which are zero at a missing value or an unseen level."""
        if self.is_wide or len(self.knots) < 2:
            columns = []
        elif self.is_nominal:
            is_known = values < self.n_levels
            pairs = zip(self.knots, self.shares, strict=True)
            columns = [is_known * _FLAG * ((values == level) - share) for level, share in pairs]
        elif len(self.knots) == 2:
            columns = [2 * np.nan_to_num(self.positions(values) - self.shares[1])]
        else:
            scores = (self._known(values) - self.mean) / self.deviation
            columns = [scores, *self._normal_scores(values)]
            columns = [np.nan_to_num(column).clip(-_CLIP, _CLIP) for column in columns]
        if 0 < self.missing_share < 1:
            columns.append(2 * (np.isnan(values) - self.missing_share))
        return columns

    def _normal_scores(self, values: np.ndarray) -> list[np.ndarray]:
        """Return a second column for a skewed covariate, which often acts through its logarithm."""
        scores = ndtri((np.cumsum(self.shares) - self.shares / 2).clip(1e-9, 1 - 1e-9))
        scores -= self.shares @ scores
        scores /= np.sqrt(self.shares @ scores**2)
        correlation = (self.shares * scores) @ ((self.knots - self.mean) / self.deviation)
        is_skewed = not self.n_levels and correlation < _MIN_CORRELATION
        return [np.interp(values, self.knots, scores)] if is_skewed else []

    def _known(self, values: np.ndarray) -> np.ndarray:
        return np.where(values == self.n_levels, self.mean, values) if self.n_levels else values


@dataclass(frozen=True, kw_only=True, eq=False)
class Design(Record):
    """The features, and the landmarks in the space of the standardized measurements."""

    features: tuple[Feature, ...]
    has_intercept: bool
    trend: bool
    landmarks: np.ndarray
    landmark_ranges: np.ndarray  # the least and the largest of each distance and direction

    @cached_property
    def measured(self) -> list[int]:
        """The features that distances are taken over."""
        return [j for j, one in enumerate(self.features) if not one.n_levels and len(one.knots) > 2]

    @cached_property
    def wide(self) -> list[int]:
        return [j for j, one in enumerate(self.features) if one.is_wide and self.trend]

    @cached_property
    def n_slopes(self) -> int:
        return sum(len(feature.slopes(np.empty(0))) for feature in self.features) * self.trend

    def positions(self, x: np.ndarray) -> np.ndarray:
        """Return what factors read, with a row per feature and then two per landmark."""
        first = len(self.features)
        result = np.empty((first + 2 * len(self.landmarks), len(x)))
        for j, feature in enumerate(self.features):
            result[j] = feature.positions(feature.values(x))
        if len(self.landmarks):
            lower, upper = self.landmark_ranges[:, :, None]
            for start in range(0, len(x), 4096):
                found = survey(self.landmarks, self.standardized(x[start : start + 4096]))
                result[first:, start : start + 4096] = (found - lower) / (upper - lower)
            # The root gives small neighborhoods more of the prior.
            distances = result[first:][: len(self.landmarks)]
            np.sqrt(distances.clip(0, out=distances), out=distances)
        return result

    def standardized(self, x: np.ndarray) -> np.ndarray:
        """Return points in the landmarks' space."""
        features = (self.features[j] for j in self.measured)
        return np.array([one.slopes(one.values(x))[0] for one in features]).T

    def slopes(self, x: np.ndarray) -> np.ndarray:
        """Return the fixed columns, with a row per point."""
        features = self.features * self.trend
        columns = [column for one in features for column in one.slopes(one.values(x))]
        return np.reshape(columns, (len(columns), len(x))).T


def _read(x: np.ndarray, start: int, n_levels: int, is_coded: bool) -> np.ndarray:
    if is_coded:
        return np.where(x[:, start] == UNSEEN, n_levels, x[:, start])
    if n_levels:
        return n_levels + x[:, start : start + n_levels] @ np.arange(-n_levels, 0.0)
    return x[:, start]


def survey(landmarks: np.ndarray, points: np.ndarray) -> np.ndarray:
    """Return the distances to each landmark, and then the projections on each step to the next."""
    directions = np.roll(landmarks, 1, axis=0) - landmarks
    return np.vstack([cdist(landmarks, points), directions @ points.T])


def learn_design(
    covariates: Covariates,
    x: np.ndarray,
    masses: np.ndarray,
    *,
    has_intercept: bool,
    trend: bool,
    has_landmarks: bool,
) -> Design:
    """Freeze the design to distinct rows and their weights. The outcome plays no part."""
    starts = np.searchsorted(covariates.sources, np.arange(len(covariates.columns)))
    features = tuple(
        _learn_feature(x, masses, int(start), column)
        for start, column in zip(starts, covariates.columns, strict=True)
    )
    fields: dict[str, Any] = {"features": features, "has_intercept": has_intercept, "trend": trend}
    design = Design(**fields, landmarks=np.empty((0, 0)), landmark_ranges=np.empty((2, 0)))
    if not has_landmarks or len(design.measured) < 2:
        return design
    rows = np.random.default_rng(0).permutation(len(x))[:10_000]
    points = design.standardized(x[rows])
    landmarks = points[np.sort(np.unique(points, axis=0, return_index=True)[1])[:N_LANDMARKS]]
    found = np.sort(survey(landmarks, points), axis=1)
    tail = len(points) // 100
    lower, upper = found[:, tail], found[:, -1 - tail]
    lower[: len(landmarks)] = found[: len(landmarks), 1]
    ranges = np.array([lower, np.maximum(upper, lower + 1e-6)])
    return Design(**fields, landmarks=landmarks, landmark_ranges=ranges)


def _learn_feature(x: np.ndarray, masses: np.ndarray, start: int, column: Covariate) -> Feature:
    n_levels = len(column.categories)
    values = _read(x, start, n_levels, column.is_coded)
    is_present = ~np.isnan(values)
    knots, index = np.unique(values[is_present], return_inverse=True)
    shares = np.bincount(index, masses[is_present]) / masses[is_present].sum().clip(1e-300)
    mean = float(shares @ knots)
    # Scaled first, since the squares of a covariate such as 1e200 would overflow.
    unit = np.abs(knots - mean).max(initial=0) or 1.0
    deviation = unit * np.sqrt(shares @ ((knots - mean) / unit) ** 2)
    if len(knots) > _N_KNOTS and not n_levels:
        kept = np.cumsum(shares).searchsorted(np.arange(_N_KNOTS) / _N_KNOTS)
        kept = np.unique(np.concatenate([kept, kept + 1, [len(knots) - 1]]).clip(0, len(knots) - 1))
        knots, shares = knots[kept], np.add.reduceat(shares, kept)
    return Feature(
        start=start,
        n_levels=n_levels,
        is_ordered=column.is_ordered,
        is_coded=column.is_coded,
        knots=knots,
        shares=shares,
        mean=mean,
        deviation=float(deviation),
        missing_share=float(masses[~is_present].sum() / masses.sum()),
    )
