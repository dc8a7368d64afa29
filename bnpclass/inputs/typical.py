"""The point against which effects are told, unless the user gives another."""

import numpy as np

from bnpclass.inputs.observations import Observations


def typical_point(data: Observations) -> np.ndarray:
    """Take the median of numbers, but the first of two values or of a category's levels."""
    if not data.trials.any():
        raise ValueError("The data hold no trials, so there is no typical point. Give reference=.")
    if data.covariates.is_pairwise:
        return data.x[[data.x.sum(axis=1).argmin()]]
    parts = []
    for index, column in enumerate(data.covariates.columns):
        if column.kind == "category":
            parts.append(column.from_codes(np.zeros(1, np.int64)))
            continue
        [values] = data.x[:, data.covariates.sources == index].T
        is_known = ~np.isnan(values) & (data.trials > 0)
        values, trials = values[is_known], data.trials[is_known]
        share = 0.5 if len(np.unique(values)) > 2 else 0.0
        parts.append(np.quantile(values, [[share]], weights=trials, method="inverted_cdf"))
    return np.hstack(parts)
