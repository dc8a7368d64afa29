"""Averaging a risk over the rows, in time that does not depend on their number.

The standardized risk is the mean over rows of expit(baseline + t), where t is the exposure's part
of the log odds. Each draw keeps its baselines as a quadrature rule: their range is cut into bins,
and each bin becomes two nodes with the same mass, mean, variance and skewness. The error is of
the fourth order in a bin's width: under 1e-5 where the baselines span 12 on the scale of log odds.
"""

import math

import numpy as np

from bnpclass.base.compiling import compiled, kernel

N_BINS = 24
_FAR = 40.0  # log odds past which a risk is 0 or 1, so that a wild row cannot widen every bin


@kernel
def condense(baselines: np.ndarray, masses: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and their shares of the masses."""
    lower, upper = _FAR, -_FAR
    for value in baselines:
        lower, upper = max(min(lower, value), -_FAR), min(max(upper, value), _FAR)
    width = max(upper - lower, 1e-9) / N_BINS
    moments = np.zeros((N_BINS, 4))
    for i in range(len(baselines)):
        place = (min(max(baselines[i], lower), upper) - lower) / width
        index, term = min(int(place), N_BINS - 1), masses[i]
        for power in range(4):
            moments[index, power] += term
            term *= place - index
    nodes, shares = np.zeros(2 * N_BINS), np.zeros(2 * N_BINS)
    for index in range(N_BINS):
        mass = moments[index, 0]
        if mass > 0.0:
            mean, square = moments[index, 1] / mass, moments[index, 2] / mass
            variance, below, above, share = square - mean * mean, 0.0, 0.0, 0.5
            if variance > 1e-10:
                third = moments[index, 3] / mass - mean * (3.0 * variance + mean * mean)
                lean = 0.5 * third / variance
                reach = math.sqrt(lean * lean + variance)
                below, above, share = lean - reach, lean + reach, 0.5 + 0.5 * lean / reach
            nodes[2 * index] = lower + width * (index + mean + below)
            nodes[2 * index + 1] = lower + width * (index + mean + above)
            shares[2 * index], shares[2 * index + 1] = mass * share, mass * (1.0 - share)
    return nodes, shares


def average_risk(log_odds: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Return the mean of expit(baseline + log_odds), with shape (draws, points)."""
    against = np.exp(-np.clip(log_odds, -600, 600), order="C")
    return _average(against, np.exp(-nodes, order="C"), np.array(shares, order="C"))


@compiled(error_model="numpy")
def _average(against: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Sum over nodes, given the odds against the event of both parts."""
    risks = np.zeros(against.shape)
    for draw in range(len(against)):
        for k in range(nodes.shape[1]):
            node, share = nodes[draw, k], shares[draw, k]
            if share > 0.0:
                for i in range(against.shape[1]):
                    risks[draw, i] += share / (1.0 + node * against[draw, i])
        for i in range(against.shape[1]):
            risks[draw, i] = min(risks[draw, i], 1.0)
    return risks
