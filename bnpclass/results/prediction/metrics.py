"""Measures of predicted risks, for rows of a risk, weighted events and weighted non-events.

Frequencies, sampling weights and censoring weights all enter through those two weights. Each
measure comes with its linearization, from which `Cases.error` makes a standard error.
"""

from typing import NamedTuple

import numpy as np
from scipy.special import expit, logit

_TINY = np.finfo(float).eps
_N_NEWTON = 100


class Scored(NamedTuple):
    risks: np.ndarray
    events: np.ndarray
    others: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.events + self.others

    @property
    def log_odds(self) -> np.ndarray:
        return logit(self.risks.clip(_TINY, 1 - _TINY))


class Estimate(NamedTuple):
    value: float
    effects: np.ndarray  # the derivative of the value in the log of each row's weight


class Placements(NamedTuple):
    """For each row, the weighted shares of the other outcome that outrank it and tie with it."""

    above: np.ndarray
    tied: np.ndarray


def ratio(parts: np.ndarray, wholes: np.ndarray) -> Estimate:
    """Return the ratio of two sums over the rows."""
    if not (total := wholes.sum()):
        return Estimate(np.nan, np.zeros(len(parts)))
    value = parts.sum() / total
    return Estimate(value, (parts - value * wholes) / total)


def brier(rows: Scored) -> Estimate:
    return ratio(rows.events * (1 - rows.risks) ** 2 + rows.others * rows.risks**2, rows.weights)


def log_loss(rows: Scored) -> Estimate:
    f = rows.log_odds
    return ratio(rows.events * np.logaddexp(0, -f) + rows.others * np.logaddexp(0, f), rows.weights)


def place(rows: Scored) -> Placements:
    """Rank rows by their risks. No row may hold both events and non-events."""
    index = np.unique(-rows.risks, return_inverse=True)[1]
    shares = np.array([np.bincount(index, each) / each.sum() for each in rows[1:]])
    opposite = (rows.events > 0).astype(int)
    return Placements((shares.cumsum(axis=1) - shares)[opposite, index], shares[opposite, index])


def auc(rows: Scored, placements: Placements) -> Estimate:
    """Return the share of pairs in which the event ranks higher. Its error is then DeLong's."""
    outranked = placements.above + placements.tied / 2
    of_events = ratio(rows.events * (1 - outranked), rows.events)
    of_others = ratio(rows.others * outranked, rows.others)
    return Estimate(min(max(of_events.value, 0), 1), of_events.effects + of_others.effects)


def roc(rows: Scored, placements: Placements) -> tuple[np.ndarray, np.ndarray]:
    """Return false and true positive rates: the distribution of the events' placements."""
    is_event = rows.events > 0
    spans = np.c_[placements.above + placements.tied / 2, placements.tied][is_event]
    spans, index = np.unique(spans.round(12), axis=0, return_inverse=True)
    found = np.r_[0, np.bincount(index.ravel(), rows.events[is_event]).cumsum()]
    false = (spans[:, :1] + spans[:, 1:] * [-0.5, 0.5]).ravel()
    return np.maximum.accumulate(np.r_[0, false, 1]), found.repeat(2) / found[-1]


def calibration_intercept(rows: Scored) -> Estimate:
    """Return a in logit P(event) = a + logit(risk)."""
    return _last_coefficient(rows, np.ones((len(rows.risks), 1)), rows.log_odds)


def calibration_slope(rows: Scored) -> Estimate:
    """Return b in logit P(event) = a + b logit(risk), or NaN if the risks separate the outcomes."""
    f = rows.log_odds
    ones, zeros = f[rows.events > 0], f[rows.others > 0]
    if ones.min() >= zeros.max() or zeros.min() >= ones.max():
        return Estimate(np.nan, np.zeros(len(f)))
    center = np.average(f, weights=rows.weights)
    return _last_coefficient(rows, np.c_[np.ones(len(f)), f - center], np.zeros(len(f)))


def _last_coefficient(rows: Scored, columns: np.ndarray, f: np.ndarray) -> Estimate:
    """Fit a logistic regression with the offset `f` by Newton's method, halving bad steps."""

    def loss(f: np.ndarray) -> float:
        return rows.events @ np.logaddexp(0, -f) + rows.others @ np.logaddexp(0, f)

    value = 0.0
    for _ in range(_N_NEWTON):
        p, q = expit(f), expit(-f)
        residuals = rows.events * q - rows.others * p
        solved = np.linalg.solve((columns.T * rows.weights * p * q) @ columns, columns.T)
        step, most = solved @ residuals, loss(f) * (1 + 1e-12)
        while loss(f + columns @ step) > most:
            step /= 2
        value, f = value + step[-1], f + columns @ step
        if abs(step).max() < 1e-9:
            break
    return Estimate(value, solved[-1] * residuals)


def shares_at(rows: Scored, threshold: float) -> dict[str, tuple[np.ndarray, np.ndarray]]:
    """Return the part and the whole of each share, if one acts on risks from `threshold` up."""
    acts, (_, events, others) = rows.risks >= threshold, rows
    return {
        "flagged": (rows.weights * acts, rows.weights),
        "sensitivity": (events * acts, events),
        "specificity": (others * ~acts, others),
        "ppv": (events * acts, rows.weights * acts),
        "npv": (others * ~acts, rows.weights * ~acts),
    }


def net_benefit(rows: Scored, threshold: float, acts: np.ndarray | bool) -> Estimate:
    """Return true positives per row, less false ones at the odds of the threshold."""
    return ratio(acts * (rows.events - rows.others * threshold / (1 - threshold)), rows.weights)
