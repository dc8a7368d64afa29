"""Finding a part of the data whose rate is far above a rare outcome's overall rate."""

from collections.abc import Iterator

import numpy as np
from scipy.special import betaincinv, rel_entr

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.jumps.bands import window_lengths

_FALSE_ALARMS = 0.01  # the chance, over all windows, of a hot spot in flat data
_MAX_SORTED = 5_000_000  # values, over all orderings of the rows
_MAX_CENTERS = 40


def highest_rate(data: Observations, events: np.ndarray, above: float) -> float | None:
    """Return the rate in the window of rows whose lower confidence bound is highest.

    That is None unless the bound exceeds `above`.
    """
    if not events.any():
        return None
    best, n_windows = [], 0
    for key in _orderings(data, events):
        index = np.unique(key, return_inverse=True)[1]  # ties stay together
        ones, totals = (
            np.append(0, np.bincount(index, counts).cumsum()) for counts in (events, data.trials)
        )
        n_values = len(ones) - 1
        for length in window_lengths(n_values):
            starts = np.append(np.arange(0, n_values - length, -(-length // 2)), n_values - length)
            s, n = ones[starts + length] - ones[starts], totals[starts + length] - totals[starts]
            s, n, n_windows = s[s > above * n], n[s > above * n], n_windows + len(starts)
            if len(s):
                surprise = rel_entr(s, above * n) + rel_entr(n - s, (1 - above) * n)
                # The surest window may be a large, lukewarm one, so the hottest competes too.
                heat = np.maximum(np.sqrt(s) - 2, 0) ** 2 / n
                best += [(s[row], n[row]) for row in (surprise.argmax(), heat.argmax())]
    if not best:
        return None
    s, n = np.array(best).T
    bounds = betaincinv(s, n - s + 1, _FALSE_ALARMS / n_windows)
    return float((s / (n + 1))[bounds.argmax()]) if bounds.max() > above else None


def _orderings(data: Observations, events: np.ndarray) -> Iterator[np.ndarray]:
    """Yield each covariate and, for spots that take several, the distance to some events."""
    n_rows, n_features = data.x.shape
    budget = max(_MAX_SORTED // n_rows, 2)
    if not data.covariates.is_pairwise:
        yield from data.x.T[:budget]
    if n_features == 1:
        return
    rows = np.flatnonzero(events)
    rows = rows[np.argsort(-events[rows] / (data.trials[rows] + 1), kind="stable")]
    n_centers = min(budget, _MAX_CENTERS)
    centers = np.union1d(rows[: n_centers // 2], rows[:: -(-len(rows) // (n_centers // 2))])
    if data.covariates.is_pairwise:
        yield from data.x.T[centers]
        return
    scaled = data.x / np.where((spread := data.x.std(axis=0)) > 0, spread, 1.0)
    for center in centers:
        yield np.square(scaled - scaled[center]).sum(axis=1)
