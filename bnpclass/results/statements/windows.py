"""Searching the draws for disjoint windows in which jumps gather."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

_MAX_BINS = 300


@dataclass(frozen=True)
class PlacedJumps:
    """The jumps that separate observations, by draw and then from the left."""

    draw: np.ndarray
    below: np.ndarray  # the nearest observed x on the left, encoded
    above: np.ndarray  # and on the right
    size: np.ndarray
    width: np.ndarray

    def take(self, rows: np.ndarray) -> "PlacedJumps":
        return PlacedJumps(*(values[rows] for values in vars(self).values()))

    def within(self, lower: float, upper: float) -> "PlacedJumps":
        return self.take((self.below >= lower) & (self.above <= upper))


# The prior probability of a jump between each lower end (rows) and each upper end (columns).
PriorProbability = Callable[[np.ndarray, np.ndarray], np.ndarray]


def find_windows(
    jumps: PlacedJumps, n_draws: int, prior: PriorProbability, min_probability: float
) -> Iterator[tuple[float, float]]:
    """Yield the window whose probability the data raised most, then search either side of it.

    Rises and falls are sought apart, so that the two edges of a narrow spike get a window each.
    """
    pending = [jumps]
    while pending:
        jumps = pending.pop()
        if len(np.unique(jumps.draw)) < min_probability * n_draws:
            continue
        groups = [jumps.take(rows) for rows in (jumps.size >= 0, jumps.size < 0) if rows.any()]
        _, lower, upper = max(_best_window(group, n_draws, prior) for group in groups)
        yield lower, upper
        pending += [jumps.within(-np.inf, lower), jumps.within(upper, np.inf)]


def _best_window(
    jumps: PlacedJumps, n_draws: int, prior: PriorProbability
) -> tuple[float, float, float]:
    """Return the largest posterior less prior probability, and the window that has it."""
    while True:
        gaps, first, gap = np.unique(jumps.below, return_index=True, return_inverse=True)
        # Bins of neighboring gaps bound the work. The search then zooms in on the best bins.
        n_bins = min(len(gaps), _MAX_BINS)
        edges = -(-np.arange(n_bins + 1) * len(gaps) // n_bins)
        lowers, uppers = gaps[edges[:-1]], jumps.above[first[edges[1:] - 1]]
        hits = _count_hits(jumps.draw, gap * n_bins // len(gaps), n_bins)
        gain = np.where(np.tri(n_bins, dtype=bool).T, hits / n_draws - prior(lowers, uppers), -2)
        left, right = divmod(int(gain.argmax()), n_bins)
        if n_bins == len(gaps) or 2 * (right - left + 3) > n_bins:
            return gain[left, right], lowers[left], uppers[right]
        jumps = jumps.within(lowers[max(left - 1, 0)], uppers[min(right + 1, n_bins - 1)])


def _count_hits(draw: np.ndarray, bins: np.ndarray, n_bins: int) -> np.ndarray:
    """Count the draws with a jump in bins a to b, for all a <= b.

    A jump is its draw's first in the window if a lies past the jump before it, and not past itself.
    """
    previous = np.where(np.diff(draw, prepend=-1) == 0, np.roll(bins, 1), -1)
    changes = np.zeros((n_bins + 1, n_bins))
    np.add.at(changes, (previous + 1, bins), 1)
    np.add.at(changes, (bins + 1, bins), -1)
    return changes.cumsum(axis=0).cumsum(axis=1)[:-1]
