"""The levels of categories, whether they are encoded as flags or as codes."""

from typing import Any

import numpy as np

from bnpclass.inputs.covariates import UNSEEN, Covariate, Covariates
from bnpclass.inputs.observations import Observations

MAX_LEVELS = 40  # of one category, where results choose what to show


def level_labels(column: Covariate, block: np.ndarray, unknown: Any = "") -> np.ndarray:
    """Return the labels of encoded values, with `unknown` for the missing and the unseen."""
    return np.array([*column.categories, unknown], dtype=object)[_codes(column, block)]


def category_labels(covariates: Covariates, x: np.ndarray) -> dict[str, np.ndarray]:
    """Return each categorical covariate's label at encoded points."""
    return {
        column.name: level_labels(column, x[:, covariates.sources == index])
        for index, column in enumerate(covariates.columns)
        if column.kind == "category"
    }


def common_levels(data: Observations, index: int, size: int = MAX_LEVELS) -> np.ndarray:
    """Return the codes of a category's most frequent levels, in their own order."""
    column = data.covariates.columns[index]
    codes = _codes(column, data.x[:, data.covariates.sources == index])
    is_known = codes != UNSEEN
    sizes = np.bincount(codes[is_known], data.trials[is_known], len(column.categories))
    return np.sort(np.argsort(-sizes, kind="stable")[:size])


def name_as_shown(column: Covariate, size: int = MAX_LEVELS) -> str:
    """Return a covariate's name, and say so if only its most frequent levels are shown."""
    total = len(column.categories)
    return column.name + f" (the {size} commonest of {total:,} levels)" * (total > size)


def _codes(column: Covariate, block: np.ndarray) -> np.ndarray:
    codes = column.codes(block)
    return np.nan_to_num(codes, nan=UNSEEN).astype(np.int64)
