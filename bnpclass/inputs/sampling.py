"""Noticing rows that were sampled in a way that the likelihood does not describe."""

import warnings

import numpy as np
import pandas as pd
from scipy import stats

from bnpclass.base.messages import mention

_BY_CHANCE, _LEAST_SETS = 1e-3, 5
_HEAVY, _MANY = 5, 10


class SamplingWeightsError(ValueError):
    """Frequencies that can only be sampling weights."""


def check_unmatched(name: str, sets: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> None:
    """Refuse clusters whose number or share of cases is fixed, and warn if it is so in most."""
    cases, sizes = (np.bincount(sets.astype(np.int64), counts) for counts in (successes, trials))
    cases, sizes = cases[sizes > 1], sizes[sizes > 1]
    if (is_mixed := (cases > 0) & (cases < sizes)).sum() < _LEAST_SETS:
        return
    number, share = (stats.mode(each[is_mixed]).mode for each in (cases, cases / sizes))
    for fixed, what in [(number, f"{number:g}"), (np.round(share * sizes), f"{share:.0%}")]:
        n_fixed = int((is_mixed & (cases == fixed)).sum())
        chance = stats.binom.pmf(fixed, sizes, cases.sum() / sizes.sum()).mean()
        if (
            n_fixed < 0.8 * len(sizes)
            or stats.binom.sf(n_fixed - 1, len(sizes), chance) > _BY_CHANCE
        ):
            continue
        message = (
            f"The cases number exactly {what} in {n_fixed:,} of the {len(sizes):,} sets of "
            f"{name!r}, as when sets are matched on the outcome. Such data show no risks, and "
            "random intercepts would bias their odds ratios. "
        ) + mention("Give the sets in {matched=}, in place of {groups=}.")
        if n_fixed == len(sizes):
            raise ValueError(message)
        return warnings.warn(message, stacklevel=5)


def check_frequencies(name: str, x: np.ndarray, outcomes: np.ndarray, weights: np.ndarray) -> None:
    """Refuse weights that cannot be counts of independent rows, and warn of doubtful ones.

    Many rows at one x would show both outcomes, unless the risk there is 0 or 1. A risk that
    swings between those from one x to the next is the mark of single rows that were weighted up.
    """
    rows = pd.DataFrame({"outcome": outcomes, "weight": weights})
    cells = rows.groupby(list(x.T), dropna=False)
    is_pure = cells["outcome"].nunique() == 1
    is_heavy = is_pure & (cells["weight"].min() >= _HEAVY)
    is_copied = is_pure & (cells["weight"].min() > 1)
    swings = np.count_nonzero(np.diff(cells["outcome"].first()[is_copied])) >= _MANY
    message = f"{name!r} looks like sampling weights, " + mention(
        "but {weights=} counts identical rows, so the fit would overstate the amount of data and "
        "find false jumps. Give sampling weights in {survey=}. If they do count independent rows, "
        "give the events with {trials=}."
    )
    # Or one outcome stands alone, time and again, among heavy rows of the other.
    by_outcome = rows.groupby("outcome")["weight"]
    typical, is_alone = by_outcome.median(), cells["outcome"].transform("nunique") == 1
    is_lopsided = (
        typical.max() >= 2 * typical.min()
        and is_alone[outcomes == typical.idxmin()].mean() > 2 / 3
        and np.count_nonzero(np.diff(cells["outcome"].first()[is_pure])) >= _MANY
    )
    is_plain = (by_outcome.nunique() == 1).all() or (x.shape[1] == 1 and typical.max() >= _HEAVY)
    if (swings and is_heavy.mean() > 2 / 3) or (is_lopsided and is_plain):
        raise SamplingWeightsError(message)
    # A table of frequencies has few rows for each x, however many columns it was split by.
    is_repeated = len(x) > 2 * _MANY * max(len(is_pure), _MANY) and np.median(weights) >= _MANY
    is_repeated = is_repeated or (is_lopsided and typical.max() >= _HEAVY)
    if is_repeated or (swings and is_pure.mean() > 2 / 3 and 1 < weights.min() < weights.max()):
        warnings.warn(message, stacklevel=5)
