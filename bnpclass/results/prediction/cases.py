"""The outcomes on which predictions are judged, and how they were sampled."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import stats

from bnpclass.base.messages import mention
from bnpclass.inputs.follow_up import CENSORED, EVENT
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.survey import centered_totals, degrees_of_freedom
from bnpclass.likelihoods.incidence import censoring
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

    @classmethod
    def of(cls, sample: Observations, clusters: np.ndarray | None = None) -> "Cases":
        data, factors = sample.unsampled(), np.ones(len(sample.x))
        if data.entry is not None:
            is_event, factors = _by_the_horizon(sample)
            data = replace(
                data, successes=data.trials * is_event, trials=data.trials * (factors > 0)
            )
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
            rows=rows, labels=labels, copies=copies, weights=weights, units=units, strata=strata
        )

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


def _by_the_horizon(data: Observations) -> tuple[np.ndarray, np.ndarray]:
    """Return who had the event by then, and the inverse probability of having been seen so long."""
    time, horizon = np.asarray(data.time), data.coding.horizon
    if np.any(np.asarray(data.entry) > data.coding.limits[0]):
        raise ValueError(
            "Rows that entered late show no risk from the start of follow-up, so their predictions "
            "cannot be judged. Pass the rows that were followed from the start as data=."
        )
    if time.max() < horizon and CENSORED in data.outcomes[time == time.max()]:
        raise ValueError(
            f"These rows were followed only to {time.max():g}, which is before the horizon of "
            f"{horizon:g}. " + mention("Give an earlier {horizon=}.")
        )
    is_known = (time >= horizon) | (data.outcomes != CENSORED)
    seen = 1 - censoring(data).before(np.minimum(time, horizon))
    return (time <= horizon) & (data.outcomes == EVENT), is_known / seen.clip(1e-12)
