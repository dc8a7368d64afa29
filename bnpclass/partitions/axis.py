"""The frozen map from one covariate to the unit interval, where partitions live."""

from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.base.records import Record

_MARGIN = 0.02
_ROUNDING = 5e-7  # relative: a few steps of single precision


class Tallies(NamedTuple):
    """Distinct positions in increasing order, with running totals that start at zero."""

    positions: np.ndarray
    successes: np.ndarray
    failures: np.ndarray


@dataclass(frozen=True, eq=False)
class Axis(Record):
    """Maps x to [0, 1]: linearly over the domain, by its logarithm, an arcsinh or mid-ranks."""

    lower: float
    upper: float
    values: np.ndarray | None = None  # on ranks: the distinct training values
    ranks: np.ndarray | None = None  # and their mid-ranks
    log_from: float | None = None  # on logarithms: the least positive value
    zero_gap: float = 0.0  # and how far below its logarithm zero lies. Between, the map is linear.
    bend: tuple[float, ...] = ()  # on asinh((x - c) / s): c and s
    tame: tuple[float, ...] = ()  # the range without wild values, which get a margin beyond it

    @classmethod
    def on_ranks(cls, lower: float, upper: float, x: np.ndarray, trials: np.ndarray) -> "Axis":
        """Freeze the mid-ranks of `x`, weighted by trials."""
        values, totals = _running_totals(x, trials, trials)
        if len(values) == 0:
            raise ValueError(
                mention("{scale='rank'} needs at least one trial. Use {scale='linear'}.")
            )
        return cls(lower, upper, values, (totals[:-1] + totals[1:]) / (2 * totals[-1]))

    @classmethod
    def on_logs(cls, lower: float, upper: float, x: np.ndarray) -> "Axis":
        """Freeze the logarithm. Zero, as of a control, lies one typical step below the rest."""
        if lower > 0:
            return cls(lower, upper, log_from=lower)
        positive = np.unique(np.append(x[x > 0], upper))
        steps = np.diff(np.log(positive))
        # Among many values the steps are tiny, and a change right after zero needs room too.
        gap = max(np.median(steps), 0.1 * steps.sum()) if len(steps) else 1.0
        return cls(lower, upper, log_from=float(positive[0]), zero_gap=float(gap))

    def to_unit(self, x: np.ndarray) -> np.ndarray:
        """Map a vector or a one-column matrix. Beyond the domain the edge value holds."""
        if x.ndim == 2 and x.shape[1] != 1:
            raise ValueError(f"This prior takes one covariate, but x has {x.shape[1]} columns.")
        x = x.reshape(-1)
        if self.ranks is not None:
            # A step map, unlike interpolation, commutes with increasing transforms of x.
            order, positions = np.argsort(x), np.empty(len(x))  # sorted searches stay in cache
            positions[order] = self.ranks[np.searchsorted(self._rank_steps, x[order], side="right")]
            return positions
        return np.clip(self.extended(x), 0.0, 1.0)

    def extended(self, x: np.ndarray) -> np.ndarray:
        """Map a vector as `to_unit` does, but go on beyond the domain unless it is of ranks."""
        if self.ranks is not None:
            return self.to_unit(x)
        knots, places = self._knots
        if knots[0] == knots[-1]:
            return np.full(len(x), 0.5)
        return _broken_line(self._warp(x), knots, places)

    def from_unit(self, positions: np.ndarray) -> np.ndarray:
        """Return the least x that maps to each position or past it."""
        if self.values is not None and self.ranks is not None:
            index = np.searchsorted(self.ranks, positions)
            return self.values[np.minimum(index, len(self.values) - 1)]
        return self._unwarp(_broken_line(positions, *self._knots[::-1]))

    def spaced(self, n_points: int) -> np.ndarray:
        """Return points from end to end, evenly spaced in x or, on a curved scale, on that."""
        if self.log_from is None and not self.bend and not self.tame:
            return np.linspace(self.lower, self.upper, n_points)
        points = self.from_unit(np.linspace(0, 1, n_points))
        points[-1:], points[:1] = self.upper, self.lower
        return points

    def grid(self, n_points: int) -> np.ndarray:
        """Return a column of points for a curve. On ranks, it also has points even in those."""
        even = self.spaced(n_points)
        if self.values is None:
            return even[:, None]
        return np.union1d(even, self.from_unit(np.linspace(0, 1, n_points)))[:, None]

    def probes(self, x: np.ndarray, n_points: int) -> np.ndarray:
        """Return a column of quantiles of the training data."""
        quantiles = np.linspace(0, 1, n_points)
        values = x[:: max(1, len(x) // 10_000), 0] if len(x) else self.grid(100)
        return np.unique(np.quantile(values, quantiles, method="nearest"))[:, None]

    def outside(self, x: np.ndarray) -> np.ndarray:
        """Return the values of `x` that lie outside the domain by more than rounding."""
        below, above = rounding_error(np.array([self.lower, self.upper]), self.upper - self.lower)
        if self.log_from is not None:
            below = 0.0 if self.lower == 0 else _ROUNDING * self.lower
        return x[(x < self.lower - below) | (x > self.upper + above)]

    @cached_property
    def _rank_steps(self) -> np.ndarray:
        """Where each rank but the first begins: just below its value, so that 0.3 finds 3 * 0.1."""
        values = np.asarray(self.values)
        return values[1:] - rounding_error(values[1:], np.diff(values))

    @cached_property
    def _knots(self) -> tuple[np.ndarray, np.ndarray]:
        """Warped values, and their positions."""
        first, last = self.tame or (self.lower, self.upper)
        is_kept = [self.lower < first, True, True, last < self.upper]
        places = [0, _MARGIN * is_kept[0], 1 - _MARGIN * is_kept[3], 1]
        return self._warp(np.array([self.lower, first, last, self.upper]))[is_kept], np.array(
            places
        )[is_kept]

    def _warp(self, x: np.ndarray) -> np.ndarray:
        if self.bend:
            return np.arcsinh((x - self.bend[0]) / self.bend[1])
        if self.log_from is None:
            return x
        logs = np.log(np.maximum(x, self.log_from)) - np.log(self.log_from)
        return logs + self.zero_gap * (np.clip(x, 0, self.log_from) / self.log_from - 1)

    def _unwarp(self, warped: np.ndarray) -> np.ndarray:
        if self.bend:
            return self.bend[0] + self.bend[1] * np.sinh(warped)
        if self.log_from is None:
            return warped
        linear = self.log_from * (1 + warped / (self.zero_gap or 1.0))
        return np.where(warped <= 0, linear, np.exp(warped + np.log(self.log_from)))

    def check_inside(self, x: np.ndarray) -> None:
        """Refuse to sample from rows that `pm.set_data` put outside the domain."""
        outside = self.outside(x)
        if outside.size:
            raise ValueError(
                f"{outside.size} values of x, such as {outside[0]:g}, lie outside the domain "
                f"[{self.lower:g}, {self.upper:g}] that was fixed when the model was built. "
                "Build the model again, or give the prior a wider domain."
            )

    def tally(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Tallies:
        """Sort and merge the data, so that any cell's counts are two subtractions."""
        self.check_inside(with_trials(x, trials))
        positions, ones, totals = _running_totals(self.to_unit(x), trials, successes, trials)
        totals -= ones
        return Tallies(positions, ones, totals)


def _broken_line(x: np.ndarray, knots: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Interpolate, and go on straight past both ends."""
    k = np.searchsorted(knots[1:-1], x) if len(knots) > 2 else 0
    return values[k] + (x - knots[k]) / np.diff(knots)[k] * np.diff(values)[k]


def with_trials(x: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Return the rows of `x` that have trials. The others hold no information, not even a place."""
    return x if trials.all() else x[trials > 0]


def rounding_error(values: np.ndarray, gaps: np.ndarray | float) -> np.ndarray:
    """Return how far a number may lie from each value and still mean it.

    `gaps` are the distances to the next value that could be meant, of which it is a small part.
    """
    return np.minimum(_ROUNDING * np.maximum(np.abs(values), gaps), 0.002 * gaps)


def _running_totals(
    x: np.ndarray, trials: np.ndarray, *columns: np.ndarray
) -> tuple[np.ndarray, ...]:
    """Return the distinct x that have trials, and each column summed up to each of them."""
    order = np.argsort(x)
    if not trials.all():
        order = order[trials[order] > 0]
    x = x[order]
    is_boundary = np.ones(len(x) + 1, dtype=bool)
    is_boundary[1:-1] = x[1:] != x[:-1]
    x = x[is_boundary[1:]]

    def running(counts: np.ndarray) -> np.ndarray:
        totals = np.zeros(len(order) + 1)
        totals[1:] = counts[order]
        return np.cumsum(totals, out=totals)[is_boundary]

    return x, *map(running, columns)
