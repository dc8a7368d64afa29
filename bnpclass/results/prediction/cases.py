"""The outcomes on which predictions are judged, and how they were sampled."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from bnpclass.base.messages import mention
from bnpclass.base.strata import centered_totals, degrees_of_freedom
from bnpclass.inputs.follow_up import CENSORED, EVENT
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.incidence import censoring, reaches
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
    strata: np.ndarray | None = None  # of a survey, by unit
    followed: Observations | None = None  # the cases' rows, if they may be censored

    @classmethod
    def of(cls, sample: Observations, clusters: np.ndarray | None = None) -> "Cases":
        data, factors = sample.unsampled(), np.ones(len(sample.x))
        if data.entry is not None:
            _check_follow_up(sample)
            is_event = (np.asarray(data.time) <= data.coding.horizon) & (data.outcomes == EVENT)
            data, factors = replace(data, successes=data.trials * is_event), _uncensoring(sample)
        if data.labels is None:
            counts = np.c_[data.successes, data.trials - data.successes]
            rows, labels = np.nonzero(counts)
            copies = counts[rows, labels]
        else:
            rows = np.flatnonzero(data.trials)
            labels, copies = data.labels[rows], data.trials[rows]
        units = None if clusters is None else np.unique(clusters[rows], return_inverse=True)[1]
        strata = None
        if (design := sample.design) is not None:
            factors = factors * np.asarray(sample.sampling_weights)
            if design.has_psus or (design.strata.any() and not data.is_counts):
                units, strata = np.asarray(sample.psus)[rows], design.strata
        weights = copies * factors[rows]
        return cls(
            rows=rows,
            labels=labels,
            copies=copies,
            weights=weights,
            units=units,
            strata=strata,
            followed=None if data.entry is None else sample.take(rows),
        )

    def split(self, is_first: np.ndarray) -> "Cases":
        """Make up for censoring within each of two groups, whose risks are then Kaplan-Meier's."""
        if (data := self.followed) is None:
            return self
        weights = np.zeros(len(is_first))
        for group in filter(np.any, (is_first, ~is_first)):
            if not reaches(rows := data.take(group), data.coding.horizon):
                return self
            weights[group] = rows.trials * _uncensoring(rows)
        return replace(self, weights=weights)

    def scored(self, risks: np.ndarray, output: int) -> Scored:
        """Return one output's event against all else, given risks by case and output."""
        is_event = self.labels == output
        return Scored(risks[:, output], self.weights * is_event, self.weights * ~is_event)

    def error(self, effects: np.ndarray) -> Error:
        """Return the sampling error of an estimate, given its linearization."""
        if self.units is None or not self.units.any():
            return Error(np.sqrt(effects**2 @ (1 / self.copies)), np.inf)
        strata = np.zeros(self.units.max() + 1, int) if self.strata is None else self.strata
        totals = centered_totals(np.bincount(self.units, effects, len(strata))[:, None], strata)
        return Error(float(np.linalg.norm(totals)), degrees_of_freedom(self.units, strata))


def _check_follow_up(data: Observations) -> None:
    if np.any(np.asarray(data.entry) > data.coding.limits[0]):
        raise ValueError(
            "Rows that entered late show no risk from the start of follow-up, so their predictions "
            "cannot be judged. Pass the rows that were followed from the start as data=."
        )
    if not reaches(data, data.coding.horizon):
        raise ValueError(
            f"These rows were followed only to {np.asarray(data.time).max():g}, which is before "
            f"the horizon of {data.coding.horizon:g}. " + mention("Give an earlier {horizon=}.")
        )


def _uncensoring(data: Observations) -> np.ndarray:
    """Return the inverse probability of being seen so long, or zero if censored too early."""
    time, horizon = np.asarray(data.time), data.coding.horizon
    is_known = (time >= horizon) | (data.outcomes != CENSORED)
    return is_known / (1 - censoring(data).before(np.minimum(time, horizon))).clip(1e-12)
