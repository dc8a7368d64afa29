"""Where the curve reaches a level, as in an ED50."""

from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, evenly_spaced, interval_probabilities
from bnpclass.partitions.axis import Axis

N_POINTS = 1000


def crossing(
    posterior: Posterior, p: Any, direction: str | None, ci_prob: float, relative: bool = False
) -> pd.DataFrame:
    """Return a row per level in `p`, which if `relative` is a share of each draw's whole change."""
    axis = posterior.family.require_axis("crossing()")
    if direction not in (None, "increasing", "decreasing"):
        raise ValueError(f"direction must be 'increasing' or 'decreasing', not {direction!r}.")
    levels = list(np.ravel(p))
    least, most, meant = 0.0, 1.0, "a probability between 0 and 1, such as 0.5"
    if not (posterior.likelihood.is_probability or relative):
        least, most = posterior.likelihood.mean_range
        meant = f"a value of {posterior.observations.outcome}" + f" above {least:g}" * (least == 0)
    if not levels or not all(isinstance(v, Real) and least < float(v) < most for v in levels):
        raise ValueError(f"p must be {meant}, not {p!r}.")
    quantiles = interval_probabilities(ci_prob)
    data = posterior.observations
    observed = np.sort(data.x[data.trials > 0, 0])
    if len(observed) == 0:
        raise ValueError("crossing() needs data with at least one trial.")
    x, weights = _grid(observed, axis)
    f = posterior.evaluate(x[:, None])
    is_blind = axis.ranks is not None or _has_only_steps(posterior)

    rows = []
    for level in levels:
        excess = f - (f[:, :1] + level * (f[:, -1:] - f[:, :1]) if relative else level)
        row, draws, cuts = _summarize(excess >= 0, weights, direction)
        if len(cuts):
            before, after = excess[draws, cuts], excess[draws, cuts + 1]
            places = x[cuts] + np.diff(x)[cuts] * before / (before - after)
            lower, upper = np.quantile(places, quantiles)
            if is_blind:
                lower, upper = _whole_gaps(observed, x, cuts, quantiles)
            row |= {"median": np.median(places), "lower": lower, "upper": upper}
        rows.append(row)
    columns = ["median", "lower", "upper", "direction"]
    columns += ["probability_none", "probability_several", "probability_opposite"]
    table = pd.DataFrame(rows, index=pd.Index(levels, name="p"), columns=columns)
    for name in columns[:3]:
        table[name] = data.covariates.decode(table[name].to_numpy(dtype=float))
    table.attrs["ci_prob"] = ci_prob
    return table


def _whole_gaps(
    observed: np.ndarray, x: np.ndarray, cuts: np.ndarray, quantiles: tuple[float, float]
) -> tuple[float, float]:
    """Return an interval in observed values, for a prior that cannot locate between them."""
    lower = x[np.quantile(cuts, quantiles[0], method="lower")]
    upper = x[np.quantile(cuts, quantiles[1], method="higher") + 1]
    first = np.searchsorted(observed, lower, side="right") - 1
    return observed[first], observed[np.searchsorted(observed, upper)]


def _grid(observed: np.ndarray, axis: Axis) -> tuple[np.ndarray, np.ndarray]:
    """Return points that follow both the data and their range, and a weight for each.

    Only observed values have weight, so that an excursion in an empty stretch counts for nothing.
    On ranks f says nothing between observed values, so crossings are interpolated between them.
    """
    distinct = observed[np.append(True, np.diff(observed) > 0)]
    anchors = distinct[evenly_spaced(len(distinct), 2 * N_POINTS)]
    lower, upper = axis.to_unit(observed[[0, -1]])
    even = np.linspace(lower, upper, N_POINTS if axis.ranks is None else 0)
    x = np.union1d(anchors, axis.from_unit(even[1:-1]).clip(observed[0], observed[-1]))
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


def _has_only_steps(posterior: Posterior) -> bool:
    """Return whether every curve of the prior is a staircase along one covariate."""
    family, draw = posterior.family, posterior.thinned(1)
    if (outline := family.outline(draw)) is not None:
        return outline.shapes == ("jump",) and outline.slopes is None and not outline.cutoffs
    if (jumps := family.list_jumps(draw)) is not None:
        return jumps.sharp_probability == 1
    return family.is_line and family.marginalized
