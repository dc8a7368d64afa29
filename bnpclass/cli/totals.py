"""Finding summary rows by their arithmetic, whatever their labels say."""

import warnings

import numpy as np
import pandas as pd

from bnpclass.inputs.columns import counted, listing

_MIN_TOTAL = 20  # smaller counts, such as 1, 2 and 3, add up by chance
_MAX_GROUPS = 2000


def rows_to_drop(
    counts: pd.DataFrame, keys: pd.DataFrame, choice: str | None, keep_last: bool
) -> pd.Index:
    """Return the rows whose counts add up others, or refuse them if there is no choice.

    `keys` holds the cells that tell rows apart.
    """
    if choice == "keep":
        return pd.Index([])
    rows = _find(counts[counts.notna().all(axis="columns")], keys)
    if rows.empty and len(counts) > 3 and counts.notna().all().sum() == 1 < counts.shape[1]:
        # A suppressed cell hides the sum of its column, but the other column still adds up.
        whole = counts.dropna(axis="columns")
        rows = whole.index[_halves(whole, [])]
    rows = rows.drop(keys.index[-1:] if keep_last else [], errors="ignore")
    if rows.empty or counts.loc[rows].sum().sum() < _MIN_TOTAL:
        return pd.Index([])
    cause = f"the sum of other rows in {listing(counts.columns)}"
    if choice != "drop":
        raise ValueError(
            f"Row {rows[0]}{f' (and {len(rows) - 1:,} more)' * (len(rows) > 1)} is {cause}, so it "
            "may be a total that would count them twice. Pass --summary-rows drop to leave totals "
            "out, or --summary-rows keep if this is a coincidence."
        )
    warnings.warn(
        f"Dropped {counted(len(rows), 'row')} with {cause}: {listing(rows)}.", stacklevel=1
    )
    return rows


def _find(counts: pd.DataFrame, keys: pd.DataFrame) -> pd.Index:
    counts = counts[counts.sum(axis="columns") > 0]
    if len(counts) < 3:
        return pd.Index([])
    values, keys = counts.to_numpy(dtype=float), keys.loc[counts.index]
    is_total = _at_either_end(values)
    for names in [[], list(keys), *(list(keys.columns.drop(name)) for name in keys)]:
        is_total |= _halves(counts, [keys[name] for name in names])
    if not is_total.any() and keys.shape[1]:
        is_total = _within_settings(values, keys) | _whole_label(counts, keys)
    if not is_total.any() and len(values) > 3 and values[-2].all():
        # A remainder, such as "unknown", may follow the total.
        is_total[-2] = (values[-2] == values[:-2].sum(axis=0)).all()
    return counts.index[is_total]


def _at_either_end(values: np.ndarray) -> np.ndarray:
    return _closing(values) | _closing(values[::-1])[::-1]


def _within_settings(values: np.ndarray, keys: pd.DataFrame) -> np.ndarray:
    """Flag totals over a column that is not read, which recur among the rows of every x."""
    is_total = np.zeros(len(values), dtype=bool)
    groups = keys.groupby(list(keys), sort=False).indices.values()
    for rows in groups if len(groups) <= _MAX_GROUPS else ():
        is_total[rows] = _at_either_end(values[rows])
    return is_total & (sum(is_total[rows].any() for rows in groups) >= 0.75 * max(len(groups), 2))


def _whole_label(counts: pd.DataFrame, keys: pd.DataFrame) -> np.ndarray:
    """Flag the rows of a label, such as "Both sexes", that holds half of every count."""
    is_total = np.zeros(len(counts), dtype=bool)
    for name in keys:
        sums = counts.groupby(keys[name], sort=False).sum()
        if len(sums) > 2 and sums.to_numpy().all():
            is_total |= keys[name].isin(sums.index[_halves(sums, [])]).to_numpy()
    return is_total


def _closing(values: np.ndarray) -> np.ndarray:
    """Flag subtotals and a grand total, if the table is made of blocks that each end in one."""
    is_total = np.zeros(len(values), dtype=bool)
    sums = values.cumsum(axis=0)
    above, start = sums - values, 0
    # A row adds up the block that starts where the running sum was `above - values`.
    starts = np.searchsorted(above.sum(axis=1), (above - values).sum(axis=1)).clip(0, len(sums) - 1)
    is_sum = (above[starts] == above - values).all(axis=1)
    longest = 0
    for row in np.flatnonzero(is_sum).tolist():
        if starts[row] == start:
            is_total[row], longest, start = True, max(longest, row - start), row + 1
    if start == len(values) - 1 and (values[-1] == values[is_total].sum(axis=0)).all():
        is_total[-1] = True
    return is_total & (is_total[-1] and longest > 1)  # pairs of equal rows are just replicates


def _halves(counts: pd.DataFrame, by: list[pd.Series]) -> np.ndarray:
    """Flag the rows that hold half of their group, if nearly all rows are in such groups."""
    groups = [*by] or [pd.Series(0, index=counts.index)]
    grouped = counts.groupby(groups, sort=False)
    is_half = (2 * counts == grouped.transform("sum")).all(axis="columns")
    is_half &= grouped[counts.columns[0]].transform("size") > 2
    is_usual = is_half.groupby(groups, sort=False).transform("any").mean() >= 0.75
    return is_half.to_numpy(dtype=bool) & is_usual
