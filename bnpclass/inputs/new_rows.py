"""New rows with their outcomes, read under the names, labels and encoding of a fit."""

import warnings
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import (
    Column,
    check_pairing,
    column_names,
    counted,
    listing,
    one_column,
    select,
)
from bnpclass.inputs.labels import distinct_texts, find_labels
from bnpclass.inputs.observations import Observations, complete_rows
from bnpclass.inputs.outcomes import read_counts, read_labels
from bnpclass.inputs.roles import NEW_CLUSTER, Roles
from bnpclass.inputs.weights import multiply, read_weights

_MEANINGS = {"y": "the outcome", "trials": "the trials", "weights": "the weights"}


class NewRows(NamedTuple):
    observations: Observations
    clusters: np.ndarray | None  # by row, if the rows come from several clusters that are new


def column_roles(fitted: Observations) -> dict[str, str]:
    """Return the name of each column beside the covariates, by the argument that gave it."""
    counts = dict(fitted.count_names)
    if fitted.is_counts and not counts:  # a user's model, or a file that did not keep the names
        is_used = {"trials": not fitted.has_labels, "weights": fitted.weights is not None}
        counts = {name: name for name in is_used if is_used[name]}
    return {"y": fitted.outcome} | counts


def read_new_rows(fitted: Observations, data: Any, missing: str = "raise", **given: Any) -> NewRows:
    """Check and encode a table. `given` holds columns, or their names, that replace the fit's."""
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}.")
    if unknown := given.keys() - _MEANINGS.keys():
        raise TypeError(
            f"New rows take {listing(_MEANINGS)} and 'missing', not {listing(unknown)}."
        )
    given = {name: value for name, value in given.items() if value is not None}
    covariates = fitted.covariates
    x = covariates.encode(data) if covariates.is_pairwise else None
    inputs = covariates.match(data) if x is None else []
    n_rows = len(inputs[0].values) if x is None else len(x)
    outputs = {
        role: _find(data, role, source, role in given, n_rows)
        for role, source in (column_roles(fitted) | given).items()
    }
    check_pairing([*(inputs or [Column("x", pd.Series(range(n_rows)))]), *outputs.values()])
    kept, counts = complete_rows(
        inputs * (not covariates.keeps_missing) + [*outputs.values()], missing
    )
    if not kept.any():
        raise ValueError("The new data are empty: there are no rows without missing values.")
    if counts:
        warnings.warn(
            f"Dropped {(~kept).sum():,} of {n_rows:,} rows for missing values.", stacklevel=5
        )
    inputs = [_keep(column, kept) for column in inputs]
    if x is None:
        covariates.check_complete(inputs)
    x = covariates.matrix(inputs) if x is None else x[kept]
    rows = _with_outcomes(fitted, x, {role: _keep(c, kept) for role, c in outputs.items()})
    return NewRows(rows, _new_clusters(fitted, inputs, x))


def _find(data: Any, role: str, source: Any, is_given: bool, n_rows: int) -> Column:
    if not isinstance(source, str):
        return one_column(np.full(n_rows, source) if np.isscalar(source) else source, role)
    if not is_given and source not in map(str, column_names(data) or ()):
        raise ValueError(
            f"The new data have no column {source!r}, which held {_MEANINGS[role]} in the fit. "
            + mention("Add it, or give another with {" + role + "=}")
            + (
                ", which may be 1 if each row is one outcome."
                if role in ("trials", "weights")
                else "."
            )
        )
    return select(data, [source])[0]


def _keep(column: Column, rows: np.ndarray) -> Column:
    return replace(column, values=pd.Series(column.values.array[rows], copy=False), index=None)


def _with_outcomes(fitted: Observations, x: np.ndarray, columns: dict[str, Column]) -> Observations:
    y, trials = columns["y"], np.ones(len(x), dtype=np.int64)
    if fitted.labels is not None:
        if "trials" in columns:
            raise ValueError(mention("A fit of classes takes no {trials=}. Use {weights=}."))
        outcomes = _class_codes(y, fitted.classes)
    elif "trials" in columns and (columns["trials"].values != 1).any():
        outcomes, trials = read_counts(y, columns["trials"])
    else:
        outcomes = _events(y, fitted)
    rows = fitted.with_outcomes(x, outcomes, trials)
    if "weights" not in columns:
        return rows
    weights = read_weights(columns["weights"])
    successes, trials = multiply(rows.successes, rows.trials, weights)
    return replace(rows, successes=successes, trials=trials, weights=weights)


def _events(column: Column, fitted: Observations) -> np.ndarray:
    try:
        return read_labels(column, fitted.positive)[0]
    except ValueError:
        raise ValueError(
            f"{column.name!r} must hold {fitted.positive!r}, which the fit counted as 1, and one "
            f"other label, but it has {listing(distinct_texts(column.values.unique()))}. Recode "
            + mention("it as in the fit, or give {trials=} if it counts events.")
        ) from None


def _class_codes(column: Column, classes: tuple[Any, ...]) -> np.ndarray:
    codes, labels = pd.factorize(column.values)
    known = find_labels(labels, classes)
    if (known < 0).any():
        raise ValueError(
            f"{column.name!r} has classes that the fit never saw, in "
            f"{counted(int((known[codes] < 0).sum()), 'row')}: {listing(labels[known < 0])}. It "
            f"knows {listing(classes)}. Recode or remove those rows."
        )
    return known[codes]


def _new_clusters(fitted: Observations, inputs: list[Column], x: np.ndarray) -> np.ndarray | None:
    """Return the codes of the coarsest grouping that has several new clusters."""
    roles, found = fitted.covariates, []
    for grouping in roles.playing("groups") if isinstance(roles, Roles) else ():
        index = roles.columns.index(grouping)
        codes = pd.factorize(inputs[index].values)[0]
        if len(np.unique(codes[x[:, roles.sources.searchsorted(index)] == NEW_CLUSTER])) > 1:
            found.append(codes)
    return min(found, key=np.max, default=None)
