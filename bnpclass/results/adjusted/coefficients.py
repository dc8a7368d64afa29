"""The adjusters' effects and the clusters' spread, as one would read them from a regression."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import interval_probabilities
from bnpclass.inputs.covariates import Covariate
from bnpclass.partitions.piecewise.kernel import by_covariate
from bnpclass.partitions.piecewise.pieces import COVARIATE
from bnpclass.priors.confounding import find_aliased, find_separated
from bnpclass.results.adjusted.standardized import Standardized

CURVED = "not linear: this is its average slope"
SEPARATED = "the outcome never varies in a level: the prior sets the size"
ALIASED = "collinear: the data cannot give this effect"
_COLUMNS = ["mean", "sd", "lower", "upper", "odds_ratio", "odds_ratio_lower", "odds_ratio_upper"]
_MIN_CURVED = 0.95
_N_POINTS = 200
_DAYS_IN_YEAR = 365.25


def coefficients(curves: Standardized, ci_prob: float) -> pd.DataFrame:
    """Return a row per slope, per level after a category's first, and per grouping."""
    data, roles, draws = curves.posterior.observations, curves.roles, curves.posterior.draws
    quantiles = [0.5, *interval_probabilities(ci_prob)]
    aliased = {name for names in find_aliased(data, roles) for name in names}
    rows = []
    for column in roles.playing("adjust"):
        for term, values, note in _terms(curves, column):
            ends = np.quantile(values, quantiles)
            with np.errstate(over="ignore"):
                numbers = [values.mean(), values.std(), *ends[1:], *np.exp(ends)]
            if column.name in aliased:
                numbers, note = [np.nan] * len(numbers), ALIASED
            rows.append([term, *numbers, note])
    for k, column in enumerate(roles.playing("groups")):
        values, note = draws["cluster_sd"][:, k], f"{len(column.categories):,} clusters"
        numbers = [values.mean(), values.std(), *np.quantile(values, quantiles[1:])]
        rows.append([f"sd({column.name})", *numbers, np.nan, np.nan, np.nan, note])
    table = pd.DataFrame(rows, columns=["term", *_COLUMNS, "note"]).set_index("term")
    table.attrs["ci_prob"] = ci_prob
    return table


def _terms(curves: Standardized, column: Covariate) -> Iterator[tuple[str, np.ndarray, str]]:
    """Yield the name, draws of the log odds ratio, and note of each of an adjuster's terms."""
    family, draws = curves.family, curves.posterior.draws
    adjusters, features = family.adjusters, curves.roles.features_of(column)
    own = np.searchsorted(adjusters.features, features)
    first = draws["fixed_coefficients"].shape[1] - len(adjusters.fixed_scales)
    slopes = draws["fixed_coefficients"][:, first + own] / adjusters.changes[own]
    separated = set(find_separated(curves.posterior.observations, curves.roles, column))
    if column.kind == "category":
        reference, *labels = column.categories
        for k, label in enumerate(labels, 1):
            note = SEPARATED if separated & {label, reference} else ""
            yield f"{column.name}: {label} vs {reference}", slopes[:, k] - slopes[:, 0], note
        return
    slope, note = slopes[:, 0], SEPARATED if separated else ""
    if features[0] in adjusters.curved:
        extra, probability = _slope_of_pieces(curves, features[0])
        slope, note = slope + extra, CURVED if probability >= _MIN_CURVED else ""
    if column.kind == "date":
        yield f"{column.name} (per year)", slope * _DAYS_IN_YEAR, note
    else:
        yield column.feature_names[0], slope, note


def _slope_of_pieces(curves: Standardized, feature: int) -> tuple[np.ndarray, float]:
    """Return the least-squares slope of an adjuster's pieces, and the chance that it has any."""
    family, draws = curves.family, curves.posterior.draws
    is_present = ~np.isnan(family.anchors[:, feature])
    values = np.quantile(
        family.anchors[is_present, feature],
        (np.arange(_N_POINTS) + 0.5) / _N_POINTS,
        weights=family.masses[is_present],
        method="inverted_cdf",
    )
    x = np.repeat(family.anchors[:1], _N_POINTS, axis=0)
    x[:, feature] = values
    covariate = family.n_curves + np.searchsorted(family.adjusters.curved, feature)
    is_own = draws["pieces"][:, :, 0, COVARIATE] == covariate
    f = family.sum_pieces(draws, by_covariate(family.positions(x)), is_own)
    deviations = values - values.mean()
    return f @ deviations / (deviations @ deviations or np.inf), is_own.any(axis=1).mean()
