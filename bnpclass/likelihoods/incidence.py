"""The risk of an event by a time, when another may come first: from hazards, and from the data."""

from typing import NamedTuple

import numpy as np

from bnpclass.base.vectors import allocating, exp_negative
from bnpclass.inputs.follow_up import CENSORED, EVENT
from bnpclass.inputs.observations import Observations


@allocating
def incidence(
    steps: np.ndarray, ratios: np.ndarray, nodes: np.ndarray, shares: np.ndarray
) -> np.ndarray:
    """Return risks by draw and point, averaged over nodes.

    The first three have the two causes along their first axis, and draws along the second. A
    cause's hazard in a step of time is its entry in `steps` times a point's ratio and a node.
    """
    risks, left = np.zeros(ratios.shape[1:]), np.empty(ratios.shape[2])
    for draw in range(len(risks)):
        risk, first, second = risks[draw], ratios[0, draw], ratios[1, draw]
        for k in range(shares.shape[1]):
            if shares[draw, k] > 0.0:
                for i in range(len(left)):
                    left[i] = shares[draw, k]
                for step in range(steps.shape[2]):
                    a = steps[0, draw, step] * nodes[0, draw, k]
                    b = steps[1, draw, step] * nodes[1, draw, k]
                    for i in range(len(left)):
                        own = a * first[i]
                        total = own + b * second[i] + 1e-100
                        stay = exp_negative(total)
                        leave = 1.0 - stay if total > 1e-7 else total
                        risk[i] += left[i] * leave * own / total
                        left[i] *= stay
        for i in range(len(risk)):
            risk[i] = min(risk[i], 1.0)
    return risks


class Steps(NamedTuple):
    """A function of time that starts at zero, and takes each value at its time."""

    times: np.ndarray
    values: np.ndarray

    def at(self, times: np.ndarray | float) -> np.ndarray:
        return np.append(0.0, self.values)[self.times.searchsorted(times, side="right")]

    def before(self, times: np.ndarray | float) -> np.ndarray:
        return np.append(0.0, self.values)[self.times.searchsorted(times)]


def aalen_johansen(data: Observations) -> Steps:
    """Return the observed risk. Without competing events it is one less Kaplan-Meier's curve."""
    times, at_risk, (_, events, others) = _life_table(data)
    left = np.append(1.0, np.cumprod(1 - (events + others) / at_risk))[:-1]
    return Steps(times, np.cumsum(left * events / at_risk))


def reaches(rows: Observations, horizon: float) -> bool:
    """Return whether the rows' risk is known at a time: some are still followed, or none lost."""
    time = np.asarray(rows.time)
    last = time.max(initial=-np.inf)
    return last >= horizon or (len(time) > 0 and CENSORED not in rows.outcomes[time == last])


def effective_size(data: Observations, horizon: float) -> int:
    """Return the number of uncensored rows that would show the risk by a time as precisely."""
    times, at_risk, (_, events, others) = _life_table(data)
    risks, is_early = aalen_johansen(data), times <= horizon
    risk, left = risks.at(horizon), np.append(1.0, np.cumprod(1 - (events + others) / at_risk))[:-1]
    later = risk - risks.values
    terms = (left - later) ** 2 * events + later**2 * others  # the delta method
    variance = (terms / at_risk**2)[is_early].sum()
    size = (
        risk * (1 - risk) / variance
        if 0 < risk < 1
        else at_risk[is_early].min(initial=at_risk.max())
    )
    return int(np.clip(round(size), 1, max(data.trials.sum(), 1)))


def censoring(data: Observations) -> Steps:
    """Return Kaplan-Meier's probability of having been censored. At one time, events come first."""
    times, at_risk, (censored, events, others) = _life_table(data)
    return Steps(times, 1 - np.cumprod(1 - censored / (at_risk - events - others).clip(1e-300)))


def _life_table(data: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the times of exit, the number at risk then, and the exits of each kind."""
    time, entry = np.asarray(data.time), np.asarray(data.entry)
    times, index = np.unique(time, return_inverse=True)
    kinds = range(CENSORED, EVENT + 2)
    exits = np.array([np.bincount(index, data.trials * (data.outcomes == k)) for k in kinds])
    first = np.minimum(times.searchsorted(entry, side="right") * (entry > 0), index)
    arrivals, departures = np.bincount(first, data.trials, len(times)), exits.sum(axis=0)
    return times, np.cumsum(arrivals - departures).clip(0) + departures, exits
