"""Averaging a mean over the rows, in time that does not depend on their number.

The standardized mean is the average over rows of the inverse link at baseline + t, where t is the
exposure's part of f. Each draw keeps its baselines as a quadrature rule: their range is cut into
bins, and each bin becomes two nodes with the same mass, mean, variance and skewness. The error is
of the fourth order in a bin's width: under 1e-5 where the baselines span 12 in the log odds.
"""

import math

import numpy as np
from scipy.special import roots_hermitenorm

from bnpclass.base.compiling import kernel

N_BINS = 24
FAR = 40.0  # log odds past which a risk is 0 or 1, so that a wild row cannot widen every bin
_NARROW_RULE, _WIDE_RULE = roots_hermitenorm(9), roots_hermitenorm(41)


def normal_rule(sds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a row of Gauss-Hermite nodes and shares for each standard deviation."""
    nodes, weights = _NARROW_RULE if sds.max(initial=0) <= 1 else _WIDE_RULE
    return np.outer(sds, nodes), np.tile(weights / weights.sum(), (len(sds), 1))


@kernel
def condense(
    baselines: np.ndarray, masses: np.ndarray, far: float
) -> tuple[np.ndarray, np.ndarray]:
    """Return nodes and their shares of the masses. Baselines count as no larger than `far`."""
    lower, upper = far, -far
    for value in baselines:
        lower, upper = max(min(lower, value), -far), min(max(upper, value), far)
    width = max(upper - lower, 1e-100) / N_BINS
    moments, total = np.zeros((N_BINS, 4)), 0.0
    for i in range(len(baselines)):
        place = (min(max(baselines[i], lower), upper) - lower) * (1.0 / width)
        index, term = min(int(place), N_BINS - 1), masses[i]
        total += term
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
            shares[2 * index], shares[2 * index + 1] = (
                mass / total * share,
                mass / total * (1.0 - share),
            )
    return nodes, shares
