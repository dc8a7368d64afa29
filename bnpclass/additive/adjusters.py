"""What the adjusters add to the regression: a slope each, and positions for their pieces."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bnpclass.base.records import Record
from bnpclass.inputs.roles import Roles
from bnpclass.terms.columns import is_binary, typical_change

WIDE = 2.5  # the scale of a prior that leaves an effect unshrunk, in log odds per `typical_change`
_N_KNOTS = 101


@dataclass(frozen=True, kw_only=True, eq=False)
class Adjusters(Record):
    """The adjusters' encoded columns, frozen to the training rows.

    A position is the mean of a value's rank and of its place in the range, both in [0, 1]. Ranks
    alone would leave too few pieces for the tails, and the range too few for a skewed bulk.
    """

    features: np.ndarray  # the columns of x that get a slope: all but the codes of many levels
    centers: np.ndarray
    changes: np.ndarray  # the typical change of each
    incomplete: np.ndarray  # the columns of x that get a flag for being missing
    curved: np.ndarray  # the columns of x that get pieces
    knots: np.ndarray  # quantiles of each curved column
    places: np.ndarray  # and their positions
    limits: np.ndarray | None = None  # of each feature: a slope reads a wild value as the nearest
    smooth: bool = False  # whether each curved column has a smooth term
    # Where events are few, effects are shrunk by a learned scale. That alone would leave
    # confounding, so the exposure as these adjusters predict it is one more, which is not shrunk.
    pooled: tuple[int, ...] = ()  # the columns of the roles whose many levels are shrunk
    propensities: np.ndarray | None = None  # if `fixed` is shrunk, the exposure's slopes on it

    @classmethod
    def learn(
        cls, x: np.ndarray, masses: np.ndarray, roles: Roles, tame_range: Callable, smooth: bool
    ) -> "Adjusters":
        features, limits, centers, changes, curved, knots = [], [], [], [], [], []
        incomplete: dict[int, int] = {}
        for feature in roles.features("adjust"):
            is_present, source = ~np.isnan(x[:, feature]), roles.sources[feature]
            if not is_present.all():
                incomplete.setdefault(source, feature)
            if roles.columns[source].is_coded:
                continue
            features.append(feature)
            values, weights = x[is_present, feature], masses[is_present] + 1e-300
            tame = (not is_binary(values) and tame_range(values)) or (-np.inf, np.inf)
            limits.append(
                np.where([values.min() < tame[0], values.max() > tame[1]], tame, [-np.inf, np.inf])
            )
            centers.append(np.average(values.clip(*tame), weights=weights))
            changes.append(typical_change(values.clip(*tame), weights))
            if not is_binary(values):
                curved.append(feature)
                shares = np.linspace(0, 1, _N_KNOTS)
                knots.append(np.quantile(values, shares, weights=weights, method="inverted_cdf"))
        return cls(
            features=np.array(features, dtype=np.int64),
            limits=np.reshape(limits, (-1, 2)),
            smooth=smooth,
            centers=np.array(centers),
            changes=np.array(changes),
            incomplete=np.array(list(incomplete.values()), dtype=np.int64),
            curved=np.array(curved, dtype=np.int64),
            knots=np.reshape(knots, (-1, _N_KNOTS)),
            places=np.reshape(
                list(map(_places, knots, (limits[features.index(j)] for j in curved))),
                (-1, _N_KNOTS),
            ),
        )

    @property
    def fixed_scales(self) -> np.ndarray:
        return np.full(len(self.features) + len(self.incomplete), WIDE)

    def fixed(self, x: np.ndarray) -> np.ndarray:
        """Return the standardized columns, zero where missing, and then the flags."""
        columns = (
            x[:, self.features] if self.limits is None else x[:, self.features].clip(*self.limits.T)
        )
        columns = (columns - self.centers) / self.changes
        columns[np.isnan(columns)] = 0.0
        return np.hstack([columns, np.isnan(x[:, self.incomplete])])

    def propensity(self, x: np.ndarray) -> np.ndarray:
        """Return the exposure's columns as `fixed` predicts them."""
        return self.fixed(x) @ self.propensities

    def position(self, number: int, x: np.ndarray) -> tuple[np.ndarray]:
        """Return what the pieces of one curved column read."""
        return (np.interp(x[:, self.curved[number]], self.knots[number], self.places[number]),)


def _places(knots: np.ndarray, limits: np.ndarray) -> np.ndarray:
    ranks = (knots.searchsorted(knots) + knots.searchsorted(knots, side="right")) / 2
    return np.mean(
        [(each - each[0]) / (np.ptp(each) or 1.0) for each in (ranks, knots.clip(*limits))], axis=0
    )
