"""What an adjusted fit's data cannot show: aliased columns, separation and lack of overlap."""

import numpy as np
import pandas as pd
from scipy.sparse.csgraph import connected_components

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import listing
from bnpclass.inputs.covariates import Covariate
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.terms.columns import is_binary

_N_STRATA = 5
_FAR = 2.5  # standard deviations from a stratum's mean exposure
_MIN_EXPECTED = 5.0  # rows, before their absence counts
_MAX_UNSUPPORTED = 0.3  # the share of the rows that may be extrapolated to without a warning


def advise_adjusted(data: Observations, roles: Roles) -> list[str]:
    """Return the warnings about an adjusted fit's columns."""
    data = data if data.trials.all() else data.take(data.trials > 0)
    advice = [
        f"{listing(names)} are collinear. The exposure's curve is still right, but their own "
        "coefficients cannot be told apart. Leave one of them out."
        for names in find_aliased(data, roles)
    ]
    for column in [*roles.playing("x"), *roles.playing("by")]:
        if labels := find_separated(data, roles, column):
            advice.append(
                f"The outcome never varies where {column.name!r} is {listing(labels)}. Risks and "
                "their differences still hold, but the far end of an interval for a ratio comes "
                "from the prior."
            )
    if incomplete := [
        column.name
        for column in roles.playing("adjust")
        if np.isnan(data.x[:, roles.features_of(column)[0]]).any()
    ]:
        advice.append(
            f"Rows that lack {listing(incomplete)} are adjusted only for that fact, so confounding "
            + mention("can remain in them. Compare the result with that of {missing='drop'}.")
        )
    return advice + _empty_cells(data, roles) + _poor_overlap(data, roles)


def find_aliased(data: Observations, roles: Roles) -> list[list[str]]:
    """Return each set of columns among which there is an exact linear relation."""
    features = _free_features(roles, ("x", "by", "adjust"))
    columns = _standardized(data.x[data.trials > 0][:, features])
    values, vectors = np.linalg.eigh(columns.T @ columns / len(columns))
    null = vectors[:, values < 1e-10]
    is_related = abs(null @ null.T) > 1e-6
    sets = connected_components(is_related)[1]
    found = [
        tuple(roles.names[j] for j in np.unique(roles.sources[features[sets == label]]))
        for label in np.unique(sets[is_related.any(axis=0)])
    ]
    return [list(names) for names in dict.fromkeys(found) if len(names) > 1]


def find_separated(data: Observations, roles: Roles, column: Covariate) -> list[str]:
    """Return the levels of a category or a binary column whose rows all have one outcome."""
    if (levels := _levels(data, roles, column)) is None:
        return []
    codes, labels = levels
    events, trials = (
        np.bincount(codes, counts, len(labels)) for counts in (data.successes, data.trials)
    )
    return [label for k, label in enumerate(labels) if events[k] in (0, trials[k])]


def _levels(
    data: Observations, roles: Roles, column: Covariate
) -> tuple[np.ndarray, list[str]] | None:
    """Return each row's level, past the last if missing, and the labels. None for a measurement."""
    features = roles.features_of(column)
    values = data.x[:, features]
    is_missing = np.isnan(values[:, 0])
    if column.kind == "category":
        codes, labels = values.argmax(axis=1), list(column.categories)
    elif is_binary(present := values[~is_missing, 0]):
        ends = [present.min(), present.max()]
        codes, labels = (values[:, 0] > ends[0]).astype(np.int64), roles.format(ends, features[0])
    else:
        return None
    return np.where(is_missing, len(labels), codes), labels


def _free_features(roles: Roles, among: tuple[str, ...]) -> np.ndarray:
    """Return the encoded columns of some roles, less the first flag of each category."""
    kept = [
        roles.features_of(column)[int(column.kind == "category") :]
        for role in among
        for column in roles.playing(role)
    ]
    return np.concatenate([np.empty(0, np.int64), *kept])


def _standardized(columns: np.ndarray) -> np.ndarray:
    columns = np.nan_to_num(columns - np.nanmean(columns, axis=0), copy=False)
    return columns / np.maximum(columns.std(axis=0), np.finfo(float).tiny)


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
                    f"{own[1][value]!r}, so the risk shown for that pair is a guess from the other "
                    "levels and the prior. Do not report it, or merge levels."
                ]
    return []


def _poor_overlap(data: Observations, roles: Roles) -> list[str]:
    """Find an adjuster in many of whose strata an ordinary value of the exposure is unseen."""
    others = [*roles.playing("by"), *roles.playing("adjust")]
    levels, strata = _levels(data, roles, roles.columns[0]), {}
    for column in others:
        own = _levels(data, roles, column)
        values = data.x[:, roles.features_of(column)[0]]
        strata[repr(column.name)] = _quantile_strata(values) if own is None else own[0]
    if len(others) > 1:
        columns = _standardized(data.x[:, _free_features(roles, ("by", "adjust"))])
        exposure = _standardized(data.x[:, _free_features(roles, ("x",))[:1]])[:, 0]
        slopes = np.linalg.lstsq(columns.T @ columns, columns.T @ exposure)[0]
        strata["the adjusters together"] = _quantile_strata(columns @ slopes)
    shares = {name: _unsupported(data, roles, levels, codes) for name, codes in strata.items()}
    for name in shares:  # in order, so that a single column is named where it explains the lack
        share, label = shares[name]
        if share > _MAX_UNSUPPORTED and share > 0.7 * max(shares.values())[0]:
            exposure_name = roles.names[0]
            return [
                f"{exposure_name!r} hardly overlaps across the values of {name}: {share:.0%} of "
                f"the rows are of a kind in which {exposure_name} {label} does not occur. There "
                "the standardized risk extrapolates from the model. Prefer contrasts between "
                "values that all kinds of rows have, or fit a narrower population."
            ]
    return []


def _quantile_strata(values: np.ndarray) -> np.ndarray:
    edges = np.nanquantile(values, np.arange(1, _N_STRATA) / _N_STRATA)
    return np.where(np.isnan(values), _N_STRATA, np.searchsorted(edges, values))


def _unsupported(
    data: Observations,
    roles: Roles,
    levels: tuple[np.ndarray, list[str]] | None,
    strata: np.ndarray,
) -> tuple[float, str]:
    """Return the largest share of trials in strata that lack a value, and that value."""
    sizes = np.bincount(strata, data.trials)
    if levels is not None:
        codes, labels = levels
        table = np.zeros((len(sizes), len(labels)))
        np.add.at(table, (strata, codes), data.trials)
        expected = np.outer(sizes, table.sum(axis=0)) / sizes.sum()
        is_lacking = (expected >= _MIN_EXPECTED) & (table < 0.02 * expected)
    else:
        x = data.x[:, 0]
        points = np.quantile(x, [0.1, 0.9], weights=data.trials, method="inverted_cdf")
        seen = pd.Series(x).groupby(strata).agg(["min", "max", "mean", "std"])
        least, most, mean, sd = seen.reindex(range(len(sizes))).fillna(0).to_numpy().T[..., None]
        is_lacking = ((points < least) | (points > most)) & (abs(points - mean) > _FAR * sd)
        is_lacking &= sizes[:, None] >= 2 * _MIN_EXPECTED
        labels = roles.format(points)
    shares = sizes @ is_lacking / sizes.sum()
    return float(shares.max()), labels[shares.argmax()]
