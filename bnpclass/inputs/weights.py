"""Frequency weights: a row that stands for several identical rows."""

import warnings

import numpy as np
import pandas as pd

from bnpclass.base import limits
from bnpclass.base.messages import mention
from bnpclass.inputs.columns import Column
from bnpclass.inputs.outcomes import WEIGHTS_REMEDY, whole_numbers

_WHY_WHOLE = mention(
    "Such a weight is the number of identical rows that a row stands for. Give sampling or "
    "inverse-probability weights in {survey=}."
)


def read_weights(column: Column) -> np.ndarray:
    """Return how many rows each row stands for. A missing weight is given as 1."""
    is_present = column.values.notna().to_numpy()
    weights = np.ones(len(is_present), dtype=np.int64)
    present = Column(column.name, column.values[is_present])
    weights[is_present] = whole_numbers(present, mention("{weights=}"), _WHY_WHOLE)
    return weights


def multiply(
    successes: np.ndarray, trials: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the successes and trials of all the copies of each row."""
    if (total := trials.astype(float) @ weights) > limits.MAX_TRIALS:
        raise ValueError(
            f"With their weights the rows hold {total:.3g} trials, and the limit is "
            f"{limits.MAX_TRIALS:.0e}."
        )
    return successes * weights, trials * weights


def warn_of_frequencies(
    name: str, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
) -> None:
    """Warn if counts look like a table with a row for each of two outcomes at each x."""
    if len(x) < 4 or not np.ptp(trials) or np.ptp(successes) != 1 or successes.max() > 2:
        return
    is_higher = pd.Series(successes == successes.max())
    shares = is_higher.groupby(list(x.T), dropna=False).transform("mean")
    paired = (shares == 0.5).mean()
    # A table from a group-by leaves out its empty cells, but never repeats one.
    is_sparse = paired >= 0.3 and not pd.DataFrame(np.c_[x, successes]).duplicated().any()
    if paired >= 0.75 or is_sparse:
        warnings.warn(
            f"{name!r} is read as a count of successes, but it has a row with {successes.min()} "
            f"and a row with {successes.max()} for the same x, as an outcome would. "
            + WEIGHTS_REMEDY,
            stacklevel=5,
        )
