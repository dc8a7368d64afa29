"""Rows that are known only to have ended within a gap of time, as between two yearly visits.

If a row's hazard over the whole gap sums to u, it ends there with probability 1 - exp(-u). That is
u, as for an exact time, times the row's mean chance of still being at risk, (1 - exp(-u)) / u.
With competing events each cause has such a factor, which leaves out a term of u u' / 12 in the log.
"""

from typing import Any, NamedTuple

import numpy as np

_TINY = 1e-100


def log_chance(u: Any, math: Any = np) -> Any:
    """Return log((1 - exp(-u)) / u), from an array or a PyTensor variable."""
    half = u / 2 + _TINY
    tanh = math.tanh(half)  # which loses no digits near zero
    return math.log(tanh / (1 + tanh) / half)


def spent(u: np.ndarray) -> np.ndarray:
    """Return the part of u that a row is expected to have met: -d log_chance / d log u."""
    u = u.clip(_TINY, 700.0)
    return 1 - u / np.expm1(u)


class Ties(NamedTuple):
    """The distinct pairs of a row and a gap, each within one step of a baseline hazard."""

    rows: np.ndarray
    steps: np.ndarray
    widths: np.ndarray
    counts: np.ndarray

    @classmethod
    def merge(
        cls, rows: np.ndarray, steps: np.ndarray, widths: np.ndarray, counts: np.ndarray
    ) -> "Ties":
        """Keep the rows whose gaps have a width."""
        kept = widths > 0
        keys, index = np.unique(np.c_[rows, steps, widths][kept], axis=0, return_inverse=True)
        totals = np.bincount(index.ravel(), counts[kept], len(keys))
        return cls(keys[:, 0].astype(int), keys[:, 1].astype(int), keys[:, 2], totals)

    def totals(self, hazards: np.ndarray, ratios: np.ndarray) -> np.ndarray:
        """Return each u, given the steps' hazards and the hazard ratios of `rows`."""
        return hazards[self.steps] * self.widths * ratios
