"""What an adjusted fit's data cannot show: aliased columns, separation and lack of overlap."""

from dataclasses import replace
from weakref import WeakKeyDictionary

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.csgraph import connected_components

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import listing
from bnpclass.inputs.covariates import Covariate
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.inputs.span import Span
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.priors.designs import matched_on
from bnpclass.terms.columns import is_binary

_Levels = tuple[np.ndarray, list[str]]
_N_STRATA = 5
_FAR = 2.5  # standard deviations from a stratum's mean exposure
_MIN_EXPECTED = 5.0  # rows, before their absence counts
_MAX_UNSUPPORTED = 0.3  # the share of the rows that may be extrapolated to without a warning
_ENOUGH_ROWS = 50_000  # to judge overlap, unless levels are many or rare
# Freezing, advice and coefficients all ask about the same data.
_ALIASED: WeakKeyDictionary[Observations, list[list[str]]] = WeakKeyDictionary()


def advise_adjusted(data: Observations, roles: Roles) -> list[str]:
    """Return the warnings about an adjusted fit's columns."""
    advice = [
        f"{listing(names)} are collinear. The exposure's curve is still right, but their own "
        "coefficients cannot be told apart. Leave one of them out."
        for names in find_aliased(data, roles)
    ]
    data = data.with_trials()
    for column in [*roles.playing("x"), *roles.playing("by")]:
        if labels := find_separated(data, roles, column):
            advice.append(
                f"The outcome never varies where {column.name!r} is {listing(labels)}, so the far "
                "end of an interval for a ratio comes from the prior."
                + " Risks and their differences still hold."
                * likelihood_of(data).is_probability
            )
    if incomplete := [
        column.name
        for column in roles.playing("adjust")
        if np.isnan(data.column(roles.columns.index(column))).any()
    ]:
        advice.append(
            f"Rows that lack {listing(incomplete)} are adjusted only for that fact, so confounding "
            + mention("can remain in them. Compare the result with that of {missing='drop'}.")
        )
    is_standardized = data.sets is None
    return (
        advice + _empty_cells(data, roles) + (_poor_overlap(data, roles) if is_standardized else [])
    )


def find_aliased(data: Observations, roles: Roles) -> list[list[str]]:
    """Return each set of columns among which there is an exact linear relation."""
    if data not in _ALIASED:
        columns = [column for role in ("x", "by", "adjust") for column in roles.playing(role)]
        rows = data.with_trials()
        is_related = Span(
            columns, [rows.column(roles.columns.index(column)) for column in columns]
        ).relations()
        labels = connected_components(is_related)[1]
        sets = (np.flatnonzero(labels == label) for label in np.unique(labels))
        _ALIASED[data] = [[columns[j].name for j in each] for each in sets if len(each) > 1]
    return _ALIASED[data]


def find_unidentified(data: Observations, roles: Roles) -> set[str]:
    """Name the columns that are collinear, or on which the sets were matched."""
    names = {name for names in find_aliased(data, roles) for name in names}
    return names | {roles.names[j] for j in matched_on(data)}


def find_separated(data: Observations, roles: Roles, column: Covariate) -> list[str]:
    """Return the levels of a category or a binary column whose rows all have one outcome."""
    if not likelihood_of(data).has_events or (levels := _levels(data, roles, column)) is None:
        return []
    codes, labels = levels
    if likelihood_of(data).name == "ordinal":  # only all at the lowest or highest level separates
        top = data.trials * (len(data.coding.levels) - 1)
        data = replace(data, successes=data.trials * data.outcomes, trials=top)
    events, trials = (
        np.bincount(codes, counts, len(labels)) for counts in (data.successes, data.trials)
    )
    is_bounded = likelihood_of(data).link_name == "log odds"
    is_separated = (events == 0) | (is_bounded & (events == trials))
    return [label for k, label in enumerate(labels) if is_separated[k]]


def _levels(data: Observations, roles: Roles, column: Covariate) -> _Levels | None:
    """Return each row's level, past the last if missing, and the labels. None for a measurement."""
    values = data.column(roles.columns.index(column))
    is_missing = np.isnan(values)
    if column == roles.columns[0] and column.is_ordered and column.is_coded:
        return None  # its levels lie along a curve, and inform each other
    if column.kind == "category":
        labels = list(column.categories)
    elif is_missing.all() or not is_binary(present := values[~is_missing]):
        return None
    else:
        ends = [present.min(), present.max()]
        values, labels = values > ends[0], roles.format(ends, roles.features_of(column)[0])
    return np.where(is_missing, len(labels), values).astype(np.int64), labels


def _empty_cells(data: Observations, roles: Roles) -> list[str]:
    """Find a level of `by`, however small, that lacks one of the exposure's levels."""
    own = _levels(data, roles, roles.columns[0])
    for column in roles.playing("by"):
        if own and (other := _levels(data, roles, column)):
            table = np.zeros((len(other[1]), len(own[1])), dtype=bool)
            table[other[0], own[0]] = True
            for level, value in np.argwhere(~table)[:1]:
                return [
                    f"No row has {column.name} {other[1][level]!r} and {roles.names[0]} "
                    f"{own[1][value]!r}, so the value for that pair is a guess from the other "
                    "levels and the prior. Do not report it, or merge levels."
                ]
    return []


def _poor_overlap(data: Observations, roles: Roles) -> list[str]:
    """Find an adjuster in many of whose strata an ordinary value of the exposure is unseen."""
    others = [*roles.playing("by"), *roles.playing("adjust")]
    n_rows = _ENOUGH_ROWS + 50 * max((len(column.categories) for column in others), default=0)
    if levels := _levels(data, roles, roles.columns[0]):
        n_rows = max(n_rows, 500 * len(data.x) // max(int(np.bincount(levels[0]).min()), 1))
    data = data.sample(np.random.default_rng(0), n_rows)
    levels, strata = _levels(data, roles, roles.columns[0]), {}
    for column in others:
        own = _levels(data, roles, column)
        strata[repr(column.name)] = (
            own[0] if own else _quantile_strata(data.column(roles.columns.index(column)))
        )
    exposure = data.x[:, 0] if levels is None else levels[0] == 1
    share = 0.5 if levels is None else np.average(exposure, weights=data.trials)
    # Levels with few exposed rows each would seem to predict the exposure, by chance alone.
    most_levels = min(share, 1 - share) * data.trials.sum() / _MIN_EXPECTED
    if len(joint := [column for column in others if len(column.categories) <= most_levels]) > 1:
        span = Span(joint, [data.column(roles.columns.index(column)) for column in joint])
        strata["the adjusters together"] = _quantile_strata(span.fitted(exposure))
    shares = {name: _unsupported(data, roles, levels, codes) for name, codes in strata.items()}
    for name in shares:  # in order, so that a single column is named where it explains the lack
        share, label = shares[name]
        if share > _MAX_UNSUPPORTED and share > 0.7 * max(shares.values())[0]:
            exposure_name = roles.names[0]
            return [
                f"{exposure_name!r} hardly overlaps across the values of {name}: {share:.0%} of "
                f"the rows are of a kind in which {exposure_name} {label} does not occur. There "
                "the standardized curve extrapolates from the model. Prefer contrasts between "
                "values that all kinds of rows have, or fit a narrower population."
            ]
    return []


def _quantile_strata(values: np.ndarray) -> np.ndarray:
    edges = np.nanquantile(values, np.arange(1, _N_STRATA) / _N_STRATA)
    return np.where(np.isnan(values), _N_STRATA, np.searchsorted(edges, values))


def _unsupported(
    data: Observations, roles: Roles, levels: _Levels | None, strata: np.ndarray
) -> tuple[float, str]:
    """Return the largest share of trials in strata that lack a value, and that value."""
    sizes = np.bincount(strata, data.trials)
    if levels is not None:
        codes, labels = levels
        rates = np.bincount(codes, data.trials, len(labels)) / sizes.sum()
        least_size = _MIN_EXPECTED / np.maximum(rates, 1e-300)
        # Empty cells may be too many to list, so subtract the strata that do have a level.
        ordered = np.sort(sizes)
        due = sizes.sum() - np.append(0, ordered.cumsum())[ordered.searchsorted(least_size)]
        cells = sparse.csr_array((data.trials, (strata, codes))).tocoo()
        size, level = sizes[cells.row], cells.col
        is_met = (size >= least_size[level]) & (cells.data >= 0.02 * size * rates[level])
        lacking = due - np.bincount(level, size * is_met, len(labels))
    else:
        x = data.x[:, 0]
        points = np.quantile(x, [0.1, 0.9], weights=data.trials, method="inverted_cdf")
        seen = pd.Series(x).groupby(strata).agg(["min", "max", "mean", "std"])
        least, most, mean, sd = seen.reindex(range(len(sizes))).fillna(0).to_numpy().T[..., None]
        is_lacking = ((points < least) | (points > most)) & (abs(points - mean) > _FAR * sd)
        is_lacking &= sizes[:, None] >= 2 * _MIN_EXPECTED
        lacking, labels = sizes @ is_lacking, roles.format(points)
    return float(lacking.max() / sizes.sum()), labels[lacking.argmax()]
