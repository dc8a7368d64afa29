"""A few points that tell what a fit shows, and their names."""

import numpy as np

from bnpclass.inference.posterior import evenly_spaced
from bnpclass.inputs.observations import Observations
from bnpclass.results import curves
from bnpclass.results.effects import point_label
from bnpclass.results.levels import common_levels
from bnpclass.results.views import Views

_SHARES = {1: [0.5], 2: [0.25, 0.75], 3: [0.1, 0.5, 0.9], 5: [0.05, 0.25, 0.5, 0.75, 0.95]}
_OF_CURVES = 15  # quantities, by default
_N_CANDIDATES = 200
_MAX_NAMED = 3  # covariates in the label of a point


def telling_points(views: Views, most: int = 5) -> np.ndarray:
    """Return quantiles or common levels of one covariate, or rows from a low mean to a high one."""
    data, n_curves = views.pooled().observations, len(views.split().views)
    n_points = max(n for n in _SHARES if n == 1 or (n <= most and n * n_curves <= _OF_CURVES))
    column, rows = data.covariates.columns[0], data.x[data.trials > 0]
    if not len(rows):
        return views.first.family.probes(rows, n_points)
    if len(data.covariates.names) > 1 or data.covariates.is_pairwise:
        rows = rows[evenly_spaced(len(rows), _N_CANDIDATES)]
        means = curves.mean(views.first, rows, views.first.thinned(100)).reshape(len(rows), -1)
        places = np.unique((np.array(_SHARES[n_points]) * len(rows)).astype(int))
        return rows[means[:, 0].argsort(kind="stable")[places]]
    if column.kind == "category":
        return column.from_codes(
            common_levels(data, 0, max(min(_OF_CURVES // n_curves, 3 * most), 2))
        )
    values = rows[~np.isnan(rows)]
    if len(distinct := np.unique(values)) > max(n_points, 2):
        distinct = np.unique(np.quantile(values, _SHARES[n_points], method="inverted_cdf"))
    return distinct[:, None]


def point_labels(data: Observations, x: np.ndarray) -> list[str]:
    """Name points by their values or, where those are many, by their place among the rows."""
    covariates = data.covariates
    if len(covariates.names) > _MAX_NAMED or covariates.is_pairwise:
        same = ((data.x == row) | (np.isnan(data.x) & np.isnan(row)) for row in x)
        rows = [np.flatnonzero(one.all(axis=1)) for one in same]
        labels = [f"row {r[0]}" if len(r) else f"point {k}" for k, r in enumerate(rows)]
    elif x.shape[1] == 1 and not covariates.is_indicator.any():
        labels = [f"{covariates.names[0]} {label}" for label in covariates.format(x)]
    else:
        labels = [point_label(data, row[None]) for row in x]
    is_distinct = len(set(labels)) == len(labels)
    return labels if is_distinct else [f"{label} ({k})" for k, label in enumerate(labels)]
