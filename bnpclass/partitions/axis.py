"""The frozen map from one covariate to the unit interval, where partitions live."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.base.records import Record


class Tallies(NamedTuple):
    """Distinct positions in increasing order, with running totals that start at zero."""

    positions: np.ndarray
    successes: np.ndarray
    failures: np.ndarray


@dataclass(frozen=True, eq=False)
class Axis(Record):
    """Maps x to [0, 1], linearly over the domain or by mid-ranks."""

    lower: float
    upper: float
    values: np.ndarray | None = None  # on ranks: the distinct training values
    ranks: np.ndarray | None = None  # and their mid-ranks

    @classmethod
    def on_ranks(cls, lower: float, upper: float, x: np.ndarray, trials: np.ndarray) -> "Axis":
        """Freeze the mid-ranks of `x`, weighted by trials."""
        values, totals = _running_totals(x, trials, trials)
        if len(values) == 0:
            raise ValueError(
                mention("{scale='rank'} needs at least one trial. Use {scale='linear'}.")
            )
        return cls(lower, upper, values, (totals[:-1] + totals[1:]) / (2 * totals[-1]))

    def to_unit(self, x: np.ndarray) -> np.ndarray:
        """Map a vector or a one-column matrix. Beyond the domain the edge value holds."""
        if x.ndim == 2 and x.shape[1] != 1:
            raise ValueError(f"This prior takes one covariate, but x has {x.shape[1]} columns.")
        x = x.reshape(-1)
        if self.values is not None and self.ranks is not None:
            # A step map, unlike interpolation, commutes with increasing transforms of x.
            order, positions = np.argsort(x), np.empty(len(x))  # sorted searches stay in cache
            positions[order] = self.ranks[np.searchsorted(self.values[1:], x[order], side="right")]
            return positions
        if self.upper == self.lower:
            return np.full(len(x), 0.5)
        return np.clip((x - self.lower) / (self.upper - self.lower), 0.0, 1.0)

    def from_unit(self, positions: np.ndarray) -> np.ndarray:
        """Return the least x that maps to each position or past it."""
        if self.values is not None and self.ranks is not None:
            index = np.searchsorted(self.ranks, positions)
            return self.values[np.minimum(index, len(self.values) - 1)]
        return self.lower + positions * (self.upper - self.lower)

    def outside(self, x: np.ndarray) -> np.ndarray:
        """Return the values of `x` that lie outside the domain."""
        return x[(x < self.lower) | (x > self.upper)]

    def tally(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Tallies:
        """Sort and merge the data, so that any cell's counts are two subtractions."""
        outside = self.outside(x)
        if outside.size:
            raise ValueError(
                f"{outside.size} values of x, such as {outside[0]:g}, lie outside the domain "
                f"[{self.lower:g}, {self.upper:g}] that was fixed when the model was built. "
                "Build the model again, or give the prior a wider domain."
            )
        positions, ones, totals = _running_totals(self.to_unit(x), trials, successes, trials)
        totals -= ones
        return Tallies(positions, ones, totals)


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
