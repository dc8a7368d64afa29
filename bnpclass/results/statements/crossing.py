"""Where the curve reaches a level, as in an ED50."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, evenly_spaced, interval_probabilities

N_POINTS = 1000


def crossing(posterior: Posterior, p: Any, direction: str | None, ci_prob: float) -> pd.DataFrame:
    """Return a row per level in `p`."""
    axis = posterior.family.require_axis("crossing()")
    if direction not in (None, "increasing", "decreasing"):
        raise ValueError(f"direction must be 'increasing' or 'decreasing', not {direction!r}.")
    levels = list(np.ravel(p))
    if not levels or not all(isinstance(level, Real) and 0 < float(level) < 1 for level in levels):
        raise ValueError(f"p must be a probability between 0 and 1, such as 0.5, not {p!r}.")
    low, high = interval_probabilities(ci_prob)
    data = posterior.observations
    observed = np.sort(data.x[data.trials > 0, 0])
    if len(observed) == 0:
        raise ValueError("crossing() needs data with at least one trial.")
    x, weights = _grid(observed, on_ranks=axis.ranks is not None)
    f = posterior.evaluate(x[:, None])

    rows = []
    for level in levels:
        row, draws, cuts = _summarize(f >= level, weights, direction)
        if len(cuts):
            lower = x[np.quantile(cuts, low, method="lower")]
            upper = x[np.quantile(cuts, high, method="higher") + 1]
            # The data cannot place a crossing inside a gap, so the interval covers whole gaps.
            lower = observed[np.searchsorted(observed, lower, side="right") - 1]
            upper = observed[np.searchsorted(observed, upper)]
            before, after = f[draws, cuts], f[draws, cuts + 1]
            row |= {
                "median": np.median(
                    x[cuts] + np.diff(x)[cuts] * (level - before) / (after - before)
                ),
                "lower": lower,
                "upper": upper,
            }
        rows.append(row)
    columns = ["median", "lower", "upper", "direction"]
    columns += ["probability_none", "probability_several", "probability_opposite"]
    table = pd.DataFrame(rows, index=pd.Index(levels, name="p"), columns=columns)
    for name in columns[:3]:
        table[name] = data.covariates.decode(table[name].to_numpy(dtype=float))
    table.attrs["ci_prob"] = ci_prob
    return table


def _grid(observed: np.ndarray, on_ranks: bool) -> tuple[np.ndarray, np.ndarray]:
    """Return points that follow both the data and their range, and a weight for each.

    Only observed values have weight, so that an excursion in an empty stretch counts for nothing.
    On ranks f says nothing between observed values, so crossings are interpolated between them.
    """
    distinct = observed[np.append(True, np.diff(observed) > 0)]
    anchors = distinct[evenly_spaced(len(distinct), 2 * N_POINTS)]
    even = np.linspace(observed[0], observed[-1], 0 if on_ranks else N_POINTS)
    x = np.union1d(anchors, even)
    return x, np.isin(x, anchors).astype(np.int16)


def _summarize(
    above: np.ndarray, weights: np.ndarray, direction: str | None
) -> tuple[dict[str, Any], np.ndarray, np.ndarray]:
    """Count crossings, and return the draws that cross with the last point before the main one.

    The main crossing is the cut that leaves the fewest observed values on the wrong side of the
    level. For a draw that crosses once, it is that crossing.
    """
    at_data = above[:, weights > 0]
    n_crossings = (at_data[:, 1:] != at_data[:, :-1]).sum(axis=1)
    # Observed values below the level, less those above it, up to each cut.
    balance = np.cumsum(np.where(above, -weights, weights), axis=1, dtype=np.int16)
    lean = 2 * balance[:, :-1] - balance[:, -1:]
    scores = {
        "increasing": np.where(~above[:, :-1] & above[:, 1:], lean, -np.inf),
        "decreasing": np.where(above[:, :-1] & ~above[:, 1:], -lean, -np.inf),
    }
    rises = at_data[:, 1:] & ~at_data[:, :-1]
    has = {"increasing": rises.any(axis=1), "decreasing": n_crossings > rises.sum(axis=1)}
    if direction is None:
        best = {name: score.max(axis=1, initial=-np.inf) for name, score in scores.items()}
        votes = {
            "increasing": has["increasing"] & (best["increasing"] >= best["decreasing"]),
            "decreasing": has["decreasing"] & (best["decreasing"] >= best["increasing"]),
        }
        direction = max(votes, key=lambda name: votes[name].sum())
    crosses = has[direction]
    row = {
        "direction": direction if n_crossings.any() else None,
        "probability_none": np.mean(n_crossings == 0),
        "probability_several": np.mean(n_crossings > 1),
        "probability_opposite": np.mean((n_crossings > 0) & ~crosses),
    }
    if not crosses.any():
        return row, np.empty(0, dtype=int), np.empty(0, dtype=int)
    # Ties go to the first cut in half of the draws and to the last in the others.
    chosen = scores[direction][crosses]
    first, last = chosen.argmax(axis=1), chosen.shape[1] - 1 - chosen[:, ::-1].argmax(axis=1)
    return row, np.flatnonzero(crosses), np.where(np.arange(len(chosen)) % 2, first, last)
