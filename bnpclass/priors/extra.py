"""Whether the data can tell extra variation from the curve. If not, it swallows real effects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from bnpclass.additive.extra import Extra
from bnpclass.additive.family import merge_rows
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.terms.levels import find_parents

_LEAST_VALUES = 8
_MANY, _MOST_SD = 30, 3.0  # units, and the sd that they may then have
_CROWDED = 5  # rows at a typical value of the exposure
_LEAST_REPEATS = 0.25  # the share of the rows that must repeat another
_LEAST_INFORMATION = 0.75  # in a typical unit, as from three trials at even odds


def find_extra(
    data: Observations, cells: Sequence[np.ndarray] = (), has_exposure: bool = True
) -> Extra | None:
    """Return an effect for each row of counts or for each value of the exposure, or None.

    `cells` has the rows' codes in any groupings beside the user's. A survey's PSUs hold their own
    extra variation.
    """
    likelihood, covariates, x = likelihood_of(data), data.covariates, data.x
    if data.design or not (likelihood.can_scatter and data.trials.any()):
        return None
    variance = likelihood.variance(data.successes.sum() / data.exposures.sum())
    groups = covariates.features("groups") if isinstance(covariates, Roles) else np.arange(0)
    groupings = [*x[:, groups].T.astype(int), *cells]

    def can_tell(index: np.ndarray, trials: np.ndarray) -> bool:
        """Clusters that lie within the units have effects of their own already."""
        sizes = np.bincount(index, trials)
        is_large = np.median(sizes[sizes > 0]) * variance >= _LEAST_INFORMATION
        return bool(is_large) and all(find_parents(codes, index) is None for codes in groupings)

    is_counts = not (data.has_labels and likelihood.is_probability) and data.weights is None
    is_numeric = has_exposure and covariates.columns[0].kind != "category"
    values, index = np.unique(x[:, 0], return_inverse=True)
    values = values[np.bincount(index, data.trials) > 0]
    is_by_value = is_numeric and len(values) >= _LEAST_VALUES and can_tell(index, data.exposures)
    if is_counts and can_tell(np.arange(len(x)), data.exposures):
        seen = x[data.trials > 0]
        # Rows that share a value share its effect, unless they are many and unlike, as people are.
        is_shared = is_by_value and (len(seen) < _CROWDED * len(values) or _repeat(seen[:, 1:]))
        if _repeat(seen) or (len(seen) >= _MANY and not (is_shared or _is_named(data))):
            return _extra(x[:, 0].copy(), True, data)
    return _extra(values, False, data) if is_by_value else None


def _extra(values: np.ndarray, is_by_row: bool, data: Observations) -> Extra:
    extra = Extra(values=values, is_by_row=is_by_row, width=data.x.shape[1])
    if len(values) < _MANY:  # a larger sd would pass for any curve, and they show no shape
        return extra
    return replace(extra, most_sd=_MOST_SD, is_resampled=not likelihood_of(data).is_probability)


def _repeat(rows: np.ndarray) -> bool:
    return not rows.size or len(merge_rows(rows)[0]) <= (1 - _LEAST_REPEATS) * len(rows)


def _is_named(data: Observations) -> bool:
    """Return whether a category has a level, and so an effect, for nearly every row."""
    columns = enumerate(data.covariates.columns)
    return any(c.kind == "category" and not _repeat(data.column(j)[:, None]) for j, c in columns)
