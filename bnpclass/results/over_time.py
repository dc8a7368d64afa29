"""A survival fit's risks against time."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.likelihoods.follow_up import FollowUp
from bnpclass.likelihoods.incidence import Steps, aalen_johansen

_N_TIMES, _N_DRAWS, _N_ROWS, _N_GROUPS, _MOST_ROWS = 30, 300, 60, 4, 20_000
_LAST = 0.98  # the quantile of follow-up, past which few rows are at risk


class RiskGroup(NamedTuple):
    fitted: np.ndarray  # the mean and the band, by time
    observed: Steps


def times_of(posterior: Posterior) -> np.ndarray:
    """Return times from the start of follow-up to near its end."""
    data = posterior.observations
    if not isinstance(data.coding, FollowUp):
        raise ValueError(mention("kind='survival' needs a fit with {time=}. Choose another kind."))
    last = max(np.quantile(np.asarray(data.time), _LAST), data.coding.horizon)
    return np.linspace(data.coding.limits[0], last, _N_TIMES)


def risks_over_time(posterior: Posterior, x: np.ndarray, times: np.ndarray) -> np.ndarray:
    """Return draws of the risk by time, draw and point. At the first time it is zero."""
    draws = posterior.thinned(_N_DRAWS)
    risks = np.array([posterior.until(time).family.evaluate(draws, x) for time in times[1:]])
    return np.concatenate([0 * risks[:1], risks])


def summarize(risks: np.ndarray, ci_prob: float) -> np.ndarray:
    """Return the mean and the band, given draws along the second axis."""
    return np.array([risks.mean(axis=1), *np.quantile(risks, interval_probabilities(ci_prob), 1)])


def risk_groups(posterior: Posterior, times: np.ndarray, ci_prob: float) -> Iterator[RiskGroup]:
    """Yield the fitted and the observed risks of groups of rows, from the lowest predicted risk."""
    data = posterior.observations.sample(np.random.default_rng(0), _MOST_ROWS)
    predicted = posterior.family.mean(posterior.thinned(_N_DRAWS), data.x).round(12)
    shares = np.arange(1, _N_GROUPS) / _N_GROUPS
    edges = np.quantile(predicted, shares, weights=data.trials, method="inverted_cdf")
    groups = edges.searchsorted(predicted)
    for group in np.unique(groups):
        members = np.flatnonzero(groups == group)
        members = members[predicted[members].argsort()]
        totals = data.trials[members].cumsum()
        chosen = members[totals.searchsorted((np.arange(_N_ROWS) + 0.5) / _N_ROWS * totals[-1])]
        risks = risks_over_time(posterior, data.x[chosen], times).mean(axis=2)
        yield RiskGroup(summarize(risks, ci_prob), aalen_johansen(data.take(members)))
