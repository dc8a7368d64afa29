"""The adjusters' effects and the clusters' spread, as one would read them from a regression.

The predictor is a sum, so an adjuster's effect is what changing it does to any one row.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import interval_probabilities
from bnpclass.inputs.covariates import Covariate
from bnpclass.partitions.family import blocks
from bnpclass.priors.confounding import find_separated, find_unidentified
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.levels import common_levels, name_as_shown

CURVED = "not linear: this is its average slope"
SEPARATED = "the outcome never varies in a level: the prior sets the size"
ALIASED = "collinear: the data cannot give this effect"
MATCHED = "matched on, or collinear: the data cannot give this effect"
_MIN_CURVED = 0.95
_N_POINTS = 200
_N_SHOWN = 15  # levels of each category, in a figure or a report
_DAYS_IN_YEAR = 365.25


def coefficients(
    curves: Standardized, ci_prob: float, max_levels: int | None = None
) -> pd.DataFrame:
    """Return a row per slope, per level after a category's first, and per grouping."""
    data, roles, ratio = curves.posterior.observations, curves.roles, curves.likelihood.ratio_name
    quantiles = [0.5, *interval_probabilities(ci_prob)]
    aliased = find_unidentified(data, roles)
    rows = []
    for column in roles.playing("adjust"):
        for term, values, note in log_ratios(curves, column, max_levels):
            ends = np.quantile(values, quantiles)
            with np.errstate(over="ignore"):
                numbers = [values.mean(), values.std(), *ends[1:], *np.exp(ends)]
            if column.name in aliased:
                numbers, note = [np.nan] * len(numbers), ALIASED if data.sets is None else MATCHED
            rows.append([term, *numbers, note])
    for column, values in curves.cluster_spreads():
        numbers = [values.mean(), values.std(), *np.quantile(values, quantiles[1:])]
        note = f"{len(column.categories):,} clusters"
        rows.append([f"sd({column.name})", *numbers, np.nan, np.nan, np.nan, note])
    columns = ["mean", "sd", "lower", "upper", f"{ratio}", f"{ratio}_lower", f"{ratio}_upper"]
    table = pd.DataFrame(rows, columns=["term", *columns, "note"]).set_index("term")
    table = table if ratio else table.drop(columns=columns[4:])
    table.attrs["ci_prob"] = ci_prob
    return table


def shown_ratios(curves: Standardized, ci_prob: float) -> tuple[pd.DataFrame, list[str]]:
    """Return the adjusters' ratios or differences, with ends and notes, and the cut categories."""
    table = coefficients(curves, ci_prob, _N_SHOWN).drop(columns="sd")
    table = table.iloc[: len(table) - len(curves.cluster_spreads()), -4:]
    cut = [one for one in curves.roles.playing("adjust") if len(one.categories) > _N_SHOWN]
    columns = ["ratio", "lower", "upper", "note"]
    return table.set_axis(columns, axis=1), [name_as_shown(one, _N_SHOWN) for one in cut]


def log_ratios(
    curves: Standardized, column: Covariate, max_levels: int | None = None
) -> Iterator[tuple[str, np.ndarray, str]]:
    """Yield the name, draws of the log ratio, and note of each of an adjuster's terms."""
    data, index = curves.posterior.observations, curves.roles.names.index(column.name)
    separated = set(find_separated(data, curves.roles, column))
    if column.kind != "category":
        slope, is_curved = _slope(curves, column)
        note = CURVED if is_curved else SEPARATED if separated else ""
        if column.kind == "date":
            yield f"{column.name} (per year)", slope * _DAYS_IN_YEAR, note
        else:
            yield column.feature_names[0], slope, note
        return
    reference = column.categories[0]
    codes = common_levels(data, index, max_levels or len(column.categories))
    codes = codes[codes > 0]
    for block in blocks(len(codes), curves.posterior.n_draws):
        f = _predictor(curves, column, column.from_codes(np.append(0, codes[block])))
        for code, values in zip(codes[block], (f[:, 1:] - f[:, :1]).T, strict=True):
            label = column.categories[code]
            note = SEPARATED if separated & {label, reference} else ""
            yield f"{column.name}: {label} vs {reference}", values, note


def _slope(curves: Standardized, column: Covariate) -> tuple[np.ndarray, bool]:
    """Return the least-squares slope without wild values, and whether the effect surely bends."""
    data = curves.posterior.observations
    feature, adjusters = curves.roles.features_of(column)[0], curves.recipe.adjusters
    x, limits = data.x[:, feature], (-np.inf, np.inf)
    if adjusters.limits is not None:
        [limits] = adjusters.limits[adjusters.features == feature]
    is_tame = x == x.clip(*limits)  # and not missing
    x, trials = x[is_tame], data.trials[is_tame]
    shares = (np.arange(_N_POINTS) + 0.5) / _N_POINTS
    values = np.quantile(x, shares, weights=trials, method="inverted_cdf")
    values = values if np.ptp(values) else np.array([x.min(), x.max()])
    f, deviations = _predictor(curves, column, values[:, None]), values - values.mean()
    rounding = 1e-9 * (1 + abs(f).max(axis=1))
    f -= f.mean(axis=1, keepdims=True)
    slope = f @ deviations / (deviations @ deviations)
    bends = abs(f - np.outer(slope, deviations)).max(axis=1) > rounding
    return slope, bends.mean() >= _MIN_CURVED


def _predictor(curves: Standardized, column: Covariate, values: np.ndarray) -> np.ndarray:
    """Return the predictor of the first row, with a column set to each of some encoded values."""
    x = np.repeat(curves.posterior.observations.x[:1], len(values), axis=0)
    x[:, curves.roles.features_of(column)] = values
    draws = curves.posterior.draws
    # The row's cell may change with a category, and is no part of that category's effect.
    names = draws.keys() & {"cluster_effects", "mean_slopes"} if curves.recipe.cells else ()
    return curves.whole.predictors(draws | {name: 0 * draws[name] for name in names}, x)[:, :, 0]
