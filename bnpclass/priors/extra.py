"""Whether the data can tell extra variation from the curve. If not, it swallows real effects."""

from collections.abc import Sequence

import numpy as np

from bnpclass.additive.extra import Extra
from bnpclass.additive.family import merge_rows
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.terms.levels import find_parents

_LEAST_VALUES = 8
_LEAST_REPEATS = 0.25  # the share of the rows that must repeat another
_LEAST_INFORMATION = 0.75  # in a typical unit, as from three trials at even odds


def find_extra(data: Observations, cells: Sequence[np.ndarray] = ()) -> Extra | None:
    """Return an effect for each batch or for each value of the exposure, or None.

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
        return is_large and all(find_parents(codes, index) is None for codes in groupings)

    is_counts = not (data.has_labels and likelihood.is_probability) and data.weights is None
    is_numeric = covariates.columns[0].kind != "category"
    values, index = np.unique(x[:, 0], return_inverse=True)
    if is_counts and can_tell(np.arange(len(x)), data.exposures):
        n_points = len(merge_rows(x[data.trials > 0])[0])
        if n_points <= (1 - _LEAST_REPEATS) * np.count_nonzero(data.trials):
            return Extra(values=x[:, 0].copy(), is_by_row=True, width=x.shape[1])
    values = values[np.bincount(index, data.trials) > 0]
    if is_numeric and len(values) >= _LEAST_VALUES and can_tell(index, data.exposures):
        return Extra(values=values, is_by_row=False, width=x.shape[1])
    return None
