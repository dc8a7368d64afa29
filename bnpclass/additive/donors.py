"""Values that stand in for a missing one, in a column that had none to learn from."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bnpclass.base.records import Record

_N_DONORS = 40


@dataclass(frozen=True, kw_only=True, eq=False)
class Donors(Record):
    """Rows that hold each covariate's quantiles, in the order of a sample of the training rows.

    So each covariate has its own distribution almost exactly, and they vary together as they did.
    """

    rows: np.ndarray
    is_complete: np.ndarray  # by encoded column

    @classmethod
    def learn(cls, x: np.ndarray, masses: np.ndarray, sources: np.ndarray) -> "Donors":
        """`sources` says which covariate each encoded column belongs to."""
        shares, rng = (np.arange(_N_DONORS) + 0.5) / _N_DONORS, np.random.default_rng(0)
        rows = x[rng.choice(len(x), _N_DONORS, p=masses / masses.sum())]
        for source in np.unique(sources):
            own = np.flatnonzero(sources == source)
            order = np.lexsort(x[:, own].T)
            chosen = order[masses[order].cumsum().searchsorted(shares * masses.sum())]
            rows[np.ix_(np.lexsort(rows[:, own].T), own)] = x[np.ix_(chosen, own)]
        return cls(rows=rows, is_complete=~np.isnan(x).any(axis=0))

    def average(self, means: Callable[[np.ndarray], np.ndarray], x: np.ndarray) -> np.ndarray:
        """Return `means` by draw, point and output, averaged over what each point lacks."""
        is_hole = np.zeros(x.shape, bool)
        is_hole[:, : len(self.is_complete)] = self.is_complete
        is_hole &= np.isnan(x)
        if not (lacks := is_hole.any(axis=1)).any():
            return means(x)
        first, *others = np.pad(self.rows, ((0, 0), (0, x.shape[1] - self.rows.shape[1])))
        result = means(np.where(is_hole, first, x))
        for row in others:
            result[:, lacks] += means(np.where(is_hole[lacks], row, x[lacks]))
        result[:, lacks] /= len(self.rows)
        return result
