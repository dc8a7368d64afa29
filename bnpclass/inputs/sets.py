"""Sets that were matched on the outcome, so that their numbers of cases are fixed."""

import warnings
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.base import limits
from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.inputs.columns import Column, counted


@dataclass(frozen=True)
class Matching(Record):
    """The name of the sets' labels, and how many sets had no case or no control."""

    name: str
    n_dropped: int

    def describe(self, data: Any) -> str:
        cases, sets = int(data.successes.sum()), len(np.unique(data.sets))
        text = f"{counted(cases, 'case')} ({data.outcome} = {data.positive!r}) in "
        text += f"{counted(sets, 'matched set')} of {self.name}"
        lost = f"; {counted(self.n_dropped, 'set')} without a case or a control left out"
        return text + lost * bool(self.n_dropped)


def read_sets(
    column: Column, successes: np.ndarray, trials: np.ndarray, weights: np.ndarray | None
) -> tuple[np.ndarray, Matching]:
    """Return each row's set, or -1 where that has no case or no control and so shows nothing."""
    codes, name = pd.factorize(column.values)[0], column.name
    cases, sizes = np.bincount(codes, successes), np.bincount(codes, trials)
    if not (is_kept := (cases > 0) & (cases < sizes)).any():
        raise ValueError(
            f"No set of {name!r} has both a case and a control, so nothing can be compared. "
            + mention("In {matched=}, a case and its controls must share one label.")
        )
    if (work := (cases * sizes)[is_kept].sum()) > limits.MAX_SET_WORK:
        raise ValueError(
            f"The sets of {name!r} are too large to condition on: their cases times their sizes "
            f"sum to {work:,.0f}, and the limit is {limits.MAX_SET_WORK:,}. "
            + mention("Large strata need no conditioning. Give them as a category in {adjust=}.")
        )
    if n_dropped := int((~is_kept).sum()):
        warnings.warn(
            f"Dropped {n_dropped:,} of the {len(sizes):,} sets of {name!r}, which have no case or "
            "no control.",
            stacklevel=5,
        )
    if weights is not None and np.ptp(weights) and not varies_within(weights, codes):
        warnings.warn(
            mention("{weights=} repeats rows within their set, but here each set has one weight. ")
            + "If it counts identical sets, repeat each set under new labels instead.",
            stacklevel=5,
        )
    kept = np.where(is_kept, is_kept.cumsum() - 1, -1)
    return kept[codes], Matching(name, n_dropped)


def varies_within(values: np.ndarray, sets: np.ndarray) -> bool:
    """Return whether the rows of some set differ in any column."""
    _, first, index = np.unique(sets, return_index=True, return_inverse=True)
    return not np.array_equal(values, values[first][index], equal_nan=True)
