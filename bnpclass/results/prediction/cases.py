"""The outcomes on which predictions are judged, and how they were sampled."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import stats

from bnpclass.inputs.observations import Observations
from bnpclass.results.prediction.metrics import Scored


class Error(NamedTuple):
    """A standard error, with the degrees of freedom of the design."""

    size: float
    degrees: float

    def quantile(self, probability: float) -> float:
        return float(stats.t.ppf(probability, self.degrees))


@dataclass(frozen=True, kw_only=True, eq=False)
class Cases:
    """A case is one outcome of a row, so that a row of counts makes two."""

    rows: np.ndarray
    labels: np.ndarray  # the output whose event happened; with one output, 1 means no event
    copies: np.ndarray  # how many outcomes were seen
    weights: np.ndarray  # and how many they stand for
    units: np.ndarray | None = None  # codes of the clusters, if cases are not independent

    @classmethod
    def of(cls, data: Observations, clusters: np.ndarray | None = None) -> "Cases":
        if data.labels is None:
            counts = np.c_[data.successes, data.trials - data.successes]
            rows, labels = np.nonzero(counts)
            copies = counts[rows, labels]
        else:
            rows = np.flatnonzero(data.trials)
            labels, copies = data.labels[rows], data.trials[rows]
        units = None if clusters is None else np.unique(clusters[rows], return_inverse=True)[1]
        return cls(rows=rows, labels=labels, copies=copies, weights=1.0 * copies, units=units)

    def scored(self, risks: np.ndarray, output: int) -> Scored:
        """Return one output's event against all else, given risks by case and output."""
        is_event = self.labels == output
        return Scored(risks[:, output], self.weights * is_event, self.weights * ~is_event)

    def error(self, effects: np.ndarray) -> Error:
        """Return the sampling error of an estimate, given its linearization."""
        if self.units is None or not self.units.any():
            return Error(np.sqrt(effects**2 @ (1 / self.copies)), np.inf)
        totals = np.bincount(self.units, effects)
        return Error(np.sqrt(len(totals) * totals.var(ddof=1)), len(totals) - 1)
