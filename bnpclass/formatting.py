"""Values of a covariate as short text."""

from typing import Any

import numpy as np
import pandas as pd

from bnpclass.covariates import Covariates


def format_x(covariates: Covariates, values: Any) -> list[str]:
    """Write encoded values in the user's units, with just the digits that keep them apart."""
    values = np.asarray(values, dtype=float)
    n_distinct = len(np.unique(values))
    if covariates.is_date:
        dates = pd.DatetimeIndex(covariates.decode(values))
        for pattern in ("%Y-%m-%d", "%Y-%m-%d %H:%M", "%Y-%m-%d %H:%M:%S"):
            if len(set(texts := list(dates.strftime(pattern)))) == n_distinct:
                return texts
        return [str(date) for date in dates]
    whole_digits = len(f"{np.abs(values).max(initial=0):.0f}")
    for digits in range(max(3, whole_digits if whole_digits < 13 else 0), 18):
        texts = [f"{value:.{digits}g}" for value in values]
        if len(set(texts)) >= n_distinct:
            break
    return texts
