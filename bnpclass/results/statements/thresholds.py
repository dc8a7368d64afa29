"""Where the rate probably jumps, by how much, and whether abruptly."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bnpclass.inference.posterior import CI_PROB, Posterior, interval_probabilities
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Jumps, Outline, blocks
from bnpclass.results.checks.dispersion import breaks, overdispersion
from bnpclass.results.statements.outlines import cutoff_rows, reach_probabilities
from bnpclass.results.statements.windows import PlacedJumps, find_windows

MIN_PROBABILITY = 0.8
MIN_ABRUPT = 0.75  # the probability of an abrupt change from which it is called a threshold
# Noisy data seldom rule out a smooth bend, so a lone kink is listed from even odds.
# Among other bends it must be sure, since a polygon can stand in for any curve.
_MIN_KINK, _MIN_ALONE, _SURE_KINK = 0.5, 1 / 3, 0.9
MIN_BAYES_FACTOR = 3.0  # a wide gap is likely to hold a jump before any data are seen
_MIN_AGREEMENT = 0.95  # of the draws, on the direction of the change
_MIN_PRIOR_FLAT = 0.01
_CLEAR_DEVIATIONS = 3.5
_MAX_CROWDING = 4.0  # the middle of a normal sample stays below this up to a million rows
CROWDED = "crowded values can make a trend look abrupt: try scale='rank'"
NO_RAMPS = "without ramps, a smooth curve gives jumps and kinks too"
OVERDISPERSED = "the counts are overdispersed, so these probabilities are too high: use groups="
CUTOFF = "at a given cutoff"

_PLACES = ["lower", "upper", "window_lower", "window_upper"]
_SIDES = ["events_left", "trials_left", "events_right", "trials_right"]
_COLUMNS = [*_PLACES, "probability", "prior_probability", *_SIDES]
_COLUMNS += ["change", "change_lower", "change_upper", "probability_abrupt"]


def thresholds(
    posterior: Posterior, *, ci_prob: float = CI_PROB, min_probability: float = MIN_PROBABILITY
) -> pd.DataFrame:
    """Return a row per disjoint window that probably holds a jump, from the left.

    docs/thresholds.md defines the columns, and which windows are listed.
    """
    jumps = posterior.family.list_jumps(posterior.draws)
    if jumps is None:
        raise ValueError(
            "thresholds() needs StepFunction or SmoothStepFunction, or Piecewise with two classes "
            "and one covariate of numbers or dates, without missing='keep'. This fit of "
            f"{type(posterior.prior).__name__} is none of those. Fit again, or compare points "
            "with contrast()."
        )
    quantiles = interval_probabilities(ci_prob)
    if not (isinstance(min_probability, Real) and 0 < min_probability <= 1):
        raise ValueError(
            f"min_probability must be above 0 and at most 1, such as 0.8, not {min_probability!r}."
        )
    data, axis = posterior.observations, posterior.family.require_axis("thresholds()")
    placed = _place(jumps, axis, data)
    prior = partial(_prior_probability, posterior.log_prior, axis)
    levels, outline = placed.take(placed.width < np.inf), posterior.family.outline(posterior.draws)
    windows = sorted(find_windows(levels, posterior.n_draws, prior, min_probability))
    rows = [_describe(posterior, axis, placed, window, quantiles) for window in windows]
    rows = [row for row in rows if _is_supported(row, softmax(posterior.log_prior)[0])]
    if outline is not None:
        rows = _with_kinks(rows, _kink_rows(posterior, axis, outline, placed, quantiles))
    rows = [row for row in rows if row["probability"] >= min_probability]
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=float)
    table[_SIDES] = _count_sides(data, table["lower"].to_numpy(), table["upper"].to_numpy())
    crowding = [
        _crowding(data, axis, ends, jumps.min_width) if jumps.min_width else 0.0
        for ends in table[["lower", "upper"]].to_numpy()
    ]
    # The share of sharp jumps is learned, so false ones in one place sway every row.
    is_crowded = max(crowding, default=0.0) > _MAX_CROWDING
    if outline is not None:
        table["probability_kink"] = np.array([row["probability_kink"] for row in rows], dtype=float)
        table["kind"] = pd.Series([row["kind"] for row in rows], dtype=str)
        table["note"] = CROWDED if is_crowded else "" if "ramp" in outline.shapes else NO_RAMPS
        table = _with_cutoffs(table, posterior, outline, quantiles)
    elif jumps.sharp_probability < 1:
        table["note"] = CROWDED if is_crowded else "unless abrupt, a step in a trend"
    else:
        table = table.drop(columns="probability_abrupt").assign(note="may be a step in a trend")
    if len(table) and (ratio := overdispersion(posterior)):
        table = _beyond_scatter(table, *breaks(data, ratio))
    for name in _PLACES:
        table[name] = data.covariates.decode(table[name].to_numpy())
    table.attrs["ci_prob"] = ci_prob
    return table


def _beyond_scatter(table: pd.DataFrame, before: np.ndarray, after: np.ndarray) -> pd.DataFrame:
    """Keep the given cutoffs, and the windows that hold a change too large for overdispersion."""
    overlaps = (table[["window_lower"]].to_numpy() < after) & (
        table[["window_upper"]].to_numpy() > before
    )
    kept = table[overlaps.any(axis=1) | (table["note"] == CUTOFF)]
    return kept.assign(note=OVERDISPERSED).reset_index(drop=True)


def raises_odds(posterior: float, prior: float, factor: float = MIN_BAYES_FACTOR) -> bool:
    """Return whether the data multiplied the odds by at least `factor`."""
    return posterior * (1 - prior) >= factor * prior * (1 - posterior)


def _place(jumps: Jumps, axis: Axis, data: Observations) -> PlacedJumps:
    """Put each jump between two observed values, and drop those that have none on one side."""
    observed = data.x[:, 0][data.trials > 0]
    observed.sort()
    first, last = axis.to_unit(observed[[0, -1]]) if len(observed) else (0.0, 0.0)
    used = (jumps.locations > first) & (jumps.locations <= last)
    x = axis.from_unit(jumps.locations[used])
    if len(x):  # rounding in `from_unit` must not carry a jump past either end
        x = x.clip(np.nextafter(observed[0], np.inf), observed[-1])
    above = np.searchsorted(observed, x)
    return PlacedJumps(
        np.nonzero(used)[0],
        observed[above - 1],
        observed[above],
        jumps.sizes[used],
        jumps.widths[used],
    )


def _prior_probability(
    log_prior: np.ndarray, axis: Axis, lowers: np.ndarray, uppers: np.ndarray
) -> np.ndarray:
    """Return 1 - E (1 - length)^M for each pair of a lower and an upper end."""
    lengths = np.maximum(axis.to_unit(uppers) - axis.to_unit(lowers)[:, None], 0)
    weights = np.polynomial.polynomial.polytrim(softmax(log_prior), 1e-13)
    return 1 - np.polynomial.polynomial.polyval(1 - lengths, weights / weights.sum())


def _describe(
    posterior: Posterior,
    axis: Axis,
    placed: PlacedJumps,
    window: tuple[float, float],
    quantiles: tuple[float, float],
) -> dict[str, Any]:
    """Summarize a window over the draws that have a jump in it, each by its largest there."""
    inside, ends = placed.within(*window), np.array(window)[:, None]
    # Only part of a ramp that is wider than the window can act within it.
    length = np.ptp(axis.to_unit(ends))
    order = np.argsort(-abs(inside.size) / np.maximum(inside.width, length), kind="stable")
    draws, firsts = np.unique(inside.draw[order], return_index=True)
    main = inside.take(order[firsts])
    change = np.diff(posterior.evaluate(ends)[draws])[:, 0]
    change_lower, change_upper = np.quantile(change, quantiles)
    return {
        "lower": np.quantile(main.below, quantiles[0], method="lower"),
        "upper": np.quantile(main.above, quantiles[1], method="higher"),
        "window_lower": window[0],
        "window_upper": window[1],
        "probability": len(draws) / posterior.n_draws,
        "prior_probability": _prior_probability(posterior.log_prior, axis, *ends).item(),
        "change": change.mean(),
        "change_lower": change_lower,
        "change_upper": change_upper,
        "probability_abrupt": np.mean(main.width == 0),
        "probability_kink": len(np.unique(inside.draw[inside.width == np.inf])) / len(draws),
        "kind": "jump" if np.mean(main.width == 0) > 0.5 else "ramp",
        "is_clear": abs(change.mean()) > _CLEAR_DEVIATIONS * change.std(),
        "agreement": max(np.mean(change > 0), np.mean(change < 0)),
    }


def _kink_rows(
    posterior: Posterior,
    axis: Axis,
    outline: Outline,
    placed: PlacedJumps,
    quantiles: tuple[float, float],
) -> list[dict[str, Any]]:
    """Describe the windows that probably hold a kink. Its rival is any ramp that reaches there."""

    def prior(lowers: np.ndarray, uppers: np.ndarray) -> np.ndarray:
        return _prior_probability(posterior.log_prior, axis, lowers, uppers) / len(outline.shapes)

    kinks, rows = placed.take(placed.width == np.inf), []
    n_bends = np.bincount(placed.draw[placed.width > 0], minlength=posterior.n_draws)
    for window in find_windows(kinks, posterior.n_draws, prior, _MIN_KINK):
        row, inside = _describe(posterior, axis, kinks, window, quantiles), kinks.within(*window)
        turns = np.bincount(inside.draw, inside.size)[np.unique(inside.draw)]
        is_agreed = max(np.mean(turns > 0), np.mean(turns < 0)) >= _MIN_AGREEMENT
        kink, ends = row["probability"], np.array(window)[:, None]
        n_inside = np.bincount(inside.draw, minlength=posterior.n_draws)
        alone = np.mean(n_inside[n_inside > 0] == n_bends[n_inside > 0])
        is_likely = kink >= (_MIN_KINK if alone >= _MIN_ALONE else _SURE_KINK)
        if is_agreed and is_likely and raises_odds(kink, prior(*ends).item()):
            after, before = reach_probabilities(outline, posterior.log_prior, *axis.to_unit(ends))
            row |= {"probability": max(after, kink), "prior_probability": before, "kind": "kink"}
            rows.append(row | {"probability_kink": kink / row["probability"]})
    return rows


def _with_kinks(rows: list[dict[str, Any]], kinks: list[dict[str, Any]]) -> list[dict[str, Any]]:
    """Keep the windows disjoint: a jump goes before a kink, and a kink before a ramp."""
    kept: list[dict[str, Any]] = []
    for row in sorted(rows + kinks, key=lambda row: ["jump", "kink", "ramp"].index(row["kind"])):
        lower, upper = row["window_lower"], row["window_upper"]
        if all(one["window_upper"] <= lower or upper <= one["window_lower"] for one in kept):
            kept.append(row)
    return sorted(kept, key=lambda row: row["lower"])


def _with_cutoffs(
    table: pd.DataFrame, posterior: Posterior, outline: Outline, quantiles: tuple[float, float]
) -> pd.DataFrame:
    """Add a row per cutoff. A latent term has no events to count."""
    if outline.cutoffs:
        cutoffs, added = np.array(outline.cutoffs), cutoff_rows(posterior, outline, quantiles)
        added[_SIDES] = _count_sides(
            posterior.observations, np.nextafter(cutoffs, -np.inf), cutoffs
        )
        added = added.assign(**dict.fromkeys(_PLACES, cutoffs), kind="jump", note=CUTOFF)
        table = pd.concat([added[table.columns], table]).sort_values("lower", ignore_index=True)
    return table if posterior.likelihood.has_outcome else table.drop(columns=_SIDES)


def _is_supported(row: dict[str, Any], prior_flat: float) -> bool:
    """A prior that insists on jumps puts them in noise too, so then only a clear change counts."""
    return row["is_clear"] or (
        prior_flat >= _MIN_PRIOR_FLAT
        and raises_odds(row["probability"], row["prior_probability"])
        and row["agreement"] >= _MIN_AGREEMENT
    )


def _crowding(data: Observations, axis: Axis, ends: np.ndarray, min_width: float) -> float:
    """Return the density of trials about a jump, relative to an even spread over the domain.

    Where it is high, the data resolve slopes narrower than any ramp, and those pass for sharp.
    """
    lower, upper = axis.to_unit(ends)
    margin = max(min_width - (upper - lower), 0) / 2
    inside = 0
    for block in blocks(len(data.x), 4):
        positions = axis.to_unit(data.x[block])
        inside += data.trials[block] @ ((positions > lower - margin) & (positions < upper + margin))
    return inside / data.trials.sum() / (upper - lower + 2 * margin)


def _count_sides(data: Observations, lowers: np.ndarray, uppers: np.ndarray) -> np.ndarray:
    """Count events and trials from each interval out to the next, or to the end of the data."""
    # Even bins lie between intervals, ends included, and odd bins strictly inside one.
    edges = np.column_stack([np.nextafter(lowers, np.inf), uppers]).ravel()
    totals = np.zeros((len(edges) + 1, 2), dtype=np.int64)
    for block in blocks(len(data.x) if len(edges) else 0, 4):
        bins = np.searchsorted(edges, data.x[block, 0], side="right")
        for column, counts in enumerate((data.successes, data.trials)):
            totals[:, column] += np.bincount(bins, counts[block], len(totals)).astype(np.int64)
    return np.hstack([totals[:-1:2], totals[2::2]])
