"""Where the rate probably jumps or bends, by how much, and whether abruptly."""

from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import softmax

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inference.settings import CI_PROB
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Jumps, Outline, blocks
from bnpclass.results.checks.dispersion import overdispersion
from bnpclass.results.statements.bends import MIN_CORNER, Bend, find_bends
from bnpclass.results.statements.outlines import cutoff_rows, discount, prior_of_a_line
from bnpclass.results.statements.windows import PlacedJumps, PriorProbability, find_windows

MIN_PROBABILITY = 0.8
MIN_ABRUPT = 0.75  # the probability of an abrupt change from which it is called a threshold
_MIN_JUMP = 2 / 3  # and from which `Piecewise` calls it a probable jump: twice as likely as not
_MAX_RAMP = 0.25  # of the axis: a wider ramp is only part of a curve
_WINDOW = (0.005, 0.995)  # the quantiles of a bend's place that its window runs between
MIN_BAYES_FACTOR = 3.0  # a wide gap is likely to hold a jump before any data are seen
_MIN_AGREEMENT = 0.95  # of the draws, on the direction of the change
_MIN_PRIOR_FLAT = 0.01
_CLEAR_DEVIATIONS = 3.5
_MAX_CROWDING = 4.0  # the middle of a normal sample stays below this up to a million rows
CROWDED = "crowded values can make a trend look abrupt: use the default prior"
NO_RAMPS = "without ramps, a smooth curve gives jumps and kinks too"
CUTOFF = "at a given cutoff"

_PLACES = ["lower", "upper", "window_lower", "window_upper"]
_SIDES = ["events_left", "trials_left", "events_right", "trials_right"]
_COLUMNS = [*_PLACES, "probability", "prior_probability", *_SIDES]
_COLUMNS += ["change", "change_lower", "change_upper", "probability_abrupt"]
SLOPES = [f"slope_{side}{end}" for side in ("before", "after") for end in ("", "_lower", "_upper")]


def thresholds(
    posterior: Posterior, *, ci_prob: float = CI_PROB, min_probability: float = MIN_PROBABILITY
) -> pd.DataFrame:
    """Return a row per probable jump or bend, from the left, by the rules in the manual."""
    return find_thresholds(posterior, ci_prob, min_probability)[0]


def find_thresholds(
    posterior: Posterior, ci_prob: float = CI_PROB, min_probability: float = MIN_PROBABILITY
) -> tuple[pd.DataFrame, list[Bend]]:
    """Return the table of `thresholds`, and the draws of its bends."""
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
    levels, outline = placed.take(placed.width < np.inf), posterior.family.outline(posterior.draws)
    prior = partial(_prior_probability, posterior.log_prior, axis, outline)
    windows = sorted(find_windows(levels, posterior.n_draws, prior, min_probability))
    rows = [_describe(posterior, prior, placed, window, quantiles) for window in windows]
    rows = [row for row in rows if _is_supported(row, softmax(posterior.log_prior)[0])]
    worth = 1.0 if outline is None else discount(posterior, outline)
    least = min_probability / worth
    rows = [row for row in rows if row["probability"] >= least]
    bends: list[Bend] = []
    if outline is not None:
        rows = [row for row in rows if row["kind"] == "jump" or row["width"] <= _MAX_RAMP]
        breaks = [_extent(axis, row) for row in rows]
        breaks += map(tuple, outline.cutoff_gaps)
        found = find_bends(posterior, outline, np.array(breaks))
        bends = [bend for bend in found if bend.is_bent.mean() >= least]
        rows += [_bend_row(posterior, outline, bend, quantiles, least) for bend in bends]
        rows.sort(key=lambda row: row["location"])
    if rows and overdispersion(posterior):  # such counts give jumps by chance
        rows, bends = [], []
    table = pd.DataFrame(rows, columns=_COLUMNS, dtype=float)
    table[_SIDES] = _count_sides(data, table["lower"].to_numpy(), table["upper"].to_numpy())
    if outline is not None:
        for name in ("probability_kink", "kind", "location", *SLOPES):
            values = [row.get(name, np.nan) for row in rows]
            table[name] = pd.Series(values, dtype=str if name == "kind" else float)
        table["probability"] *= worth
        table.loc[table["kind"].isin(["bend", "kink"]), "probability_kink"] *= worth
        can_curve = "ramp" in outline.shapes or outline.is_smooth is not None
        table["note"] = "" if can_curve else NO_RAMPS
        table = _with_cutoffs(table, posterior, outline, quantiles)
    elif jumps.sharp_probability < 1:
        # The share of sharp jumps is learned, so false ones in one place sway every row.
        is_crowded = jumps.min_width and any(
            _crowding(data, axis, ends, jumps.min_width) > _MAX_CROWDING
            for ends in table[["lower", "upper"]].to_numpy()
        )
        table["note"] = CROWDED if is_crowded else "unless abrupt, a step in a trend"
    else:
        table = table.drop(columns="probability_abrupt").assign(note="may be a step in a trend")
    for name in table.columns.intersection([*_PLACES, "location"]):
        table[name] = data.covariates.decode(table[name].to_numpy())
    table.attrs["ci_prob"] = ci_prob
    return table, bends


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
    log_prior: np.ndarray,
    axis: Axis,
    outline: Outline | None,
    lowers: np.ndarray,
    uppers: np.ndarray,
) -> np.ndarray:
    """Return 1 - E (1 - length)^M for each pair of a lower and an upper end."""
    lengths = np.maximum(axis.to_unit(uppers) - axis.to_unit(lowers)[:, None], 0)
    if outline and (share := outline.control_share):
        lengths = (1 - share) * lengths + share * ((lowers[:, None] <= 0) & (uppers > 0))
    weights = np.polynomial.polynomial.polytrim(softmax(log_prior), 1e-13)
    return 1 - np.polynomial.polynomial.polyval(1 - lengths, weights / weights.sum())


def _describe(
    posterior: Posterior,
    prior: PriorProbability,
    placed: PlacedJumps,
    window: tuple[float, float],
    quantiles: tuple[float, float],
) -> dict[str, Any]:
    """Summarize a window over the draws that have a jump in it, each by its largest there."""
    inside, ends = placed.within(*window), np.array(window)[:, None]
    # Only part of a ramp that is wider than the window can act within it.
    length = np.ptp(posterior.family.require_axis("A window").to_unit(ends))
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
        "prior_probability": prior(*ends).item(),
        "change": change.mean(),
        "change_lower": change_lower,
        "change_upper": change_upper,
        "probability_abrupt": np.mean(main.width == 0),
        "probability_kink": len(np.unique(inside.draw[inside.width == np.inf])) / len(draws),
        "kind": "jump" if np.sum(main.width == 0) >= _MIN_JUMP * posterior.n_draws else "ramp",
        "location": np.median(main.below / 2 + main.above / 2),
        "width": np.median(main.width),
        "is_clear": abs(change.mean()) > _CLEAR_DEVIATIONS * change.std(),
        "agreement": max(np.mean(change > 0), np.mean(change < 0)),
    }


def _extent(axis: Axis, row: dict[str, Any]) -> tuple[float, float]:
    """Return the stretch that a jump or a ramp takes up, in which no bend is sought."""
    ends = np.array([row["window_lower"], row["window_upper"]])
    wider = axis.from_unit(axis.to_unit(ends) + row["width"] * np.array([-0.5, 0.5]))
    return min(ends[0], wider[0]), max(ends[1], wider[1])


def _bend_row(
    posterior: Posterior,
    outline: Outline,
    bend: Bend,
    quantiles: tuple[float, float],
    min_probability: float,
) -> dict[str, Any]:
    """Summarize a bend over the draws that have it. `probability` is that of its kind."""
    axis, corner = posterior.family.require_axis("A bend"), bend.is_corner.mean()
    is_kink, places = corner >= max(MIN_CORNER, min_probability), bend.places[bend.is_bent]
    shares = [*quantiles, min(quantiles[0], _WINDOW[0]), max(quantiles[1], _WINDOW[1]), 0.5]
    row = dict(zip([*_PLACES, "location"], np.quantile(places, shares), strict=True))
    ends = np.array([[row["window_lower"]], [row["window_upper"]]])
    change = np.diff(posterior.evaluate(ends)[bend.is_bent])[:, 0]
    slopes = np.quantile(bend.slopes[:, bend.is_bent], [0.5, *quantiles], axis=1)
    straight = prior_of_a_line(posterior, outline)
    prior = _prior_probability(posterior.log_prior, axis, outline, *ends).item() / len(
        outline.shapes
    )
    return row | {
        "kind": "kink" if is_kink else "bend",
        "probability": corner if is_kink else bend.is_bent.mean(),
        "prior_probability": (prior if is_kink else 1 - straight) / 2,  # either way is as likely
        "probability_abrupt": 0.0,
        "probability_kink": corner,
        "change": change.mean(),
        **dict(zip(["change_lower", "change_upper"], np.quantile(change, quantiles), strict=True)),
        **dict(zip(SLOPES, slopes.T.ravel(), strict=True)),
    }


def _with_cutoffs(
    table: pd.DataFrame, posterior: Posterior, outline: Outline, quantiles: tuple[float, float]
) -> pd.DataFrame:
    """Add a row per cutoff. A latent term has no events to count."""
    if outline.cutoffs:
        cutoffs, added = np.array(outline.cutoffs), cutoff_rows(posterior, outline, quantiles)
        added[_SIDES] = _count_sides(posterior.observations, *outline.cutoff_gaps.T)
        added = added.assign(
            **dict.fromkeys([*_PLACES, "location"], cutoffs), kind="jump", note=CUTOFF
        )
        table = pd.concat([added.reindex(columns=table.columns), table])
        table = table.sort_values("location", ignore_index=True)
    return table if posterior.likelihood.has_events else table.drop(columns=_SIDES)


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
    data = data.unsampled()
    # Even bins lie between intervals, ends included, and odd bins strictly inside one.
    edges = np.column_stack([np.nextafter(lowers, np.inf), uppers]).ravel()
    edges = np.maximum.accumulate(edges)  # the intervals of bends can overlap
    totals = np.zeros((len(edges) + 1, 2), dtype=np.int64)
    for block in blocks(len(data.x) if len(edges) else 0, 4):
        bins = np.searchsorted(edges, data.x[block, 0], side="right")
        for column, counts in enumerate((data.successes, data.trials)):
            totals[:, column] += np.bincount(bins, counts[block], len(totals)).astype(np.int64)
    return np.hstack([totals[:-1:2], totals[2::2]])
