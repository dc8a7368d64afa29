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
    listing,
    one_column,
    select,
)
from bnpclass.inputs.labels import distinct_texts
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading, class_codes, read_counts, read_labels
from bnpclass.inputs.reading import complete_rows, keep_rows
from bnpclass.inputs.roles import NEW_CLUSTER, Roles
from bnpclass.inputs.survey import DESIGN_COLUMNS, design_columns, read_design
from bnpclass.inputs.weights import multiply, read_weights

_MEANINGS = {
    "y": "the outcome",
    "trials": "the trials",
    "weights": "the weights",
    "time": "the follow-up",
    "entry": "the time of entry",
    "survey": "part of the design",
}


class NewRows(NamedTuple):
    observations: Observations
    clusters: np.ndarray | None  # by row, if the rows come from several clusters that are new


def column_roles(fitted: Observations) -> dict[str, Any]:
    """Return the name of each column beside the covariates, or its one value, by argument."""
    counts = dict(fitted.count_names)
    if fitted.is_counts and not counts:  # a user's model, or a file that did not keep the names
        is_used = {"trials": not fitted.has_labels, "weights": fitted.weights is not None}
        counts = {name: name for name in is_used if is_used[name]}
    return {"y": fitted.outcome} | ({"survey_weights": 1} if fitted.design else {}) | counts


def read_new_rows(fitted: Observations, data: Any, missing: str = "raise", **given: Any) -> NewRows:
    """Check and encode a table. `given` holds columns, or their names, that replace the fit's."""
    if missing not in ("raise", "drop"):
        raise ValueError(f"missing must be 'raise' or 'drop', not {missing!r}.")
    if unknown := given.keys() - _MEANINGS.keys():
        raise TypeError(
            f"New rows take {listing(_MEANINGS)} and 'missing', not {listing(unknown)}."
        )
    given = {name: value for name, value in given.items() if value is not None}
    roles = column_roles(fitted)
    if "survey" in given:
        roles = {role: name for role, name in roles.items() if role not in DESIGN_COLUMNS}
        given |= design_columns(given.pop("survey"))
    if unused := given.keys() & {"time", "entry"} if fitted.entry is None else ():
        raise ValueError(f"{listing(unused)} has a meaning only for a survival fit. Leave it out.")
    covariates = fitted.covariates
    x = covariates.encode(data) if covariates.is_pairwise else None
    inputs = covariates.match(data) if x is None else []
    n_rows = len(inputs[0].values) if x is None else len(x)
    outputs = {
        role: _find(data, role, source, role in given, n_rows)
        for role, source in (roles | given).items()
    }
    check_pairing([*(inputs or [Column("x", pd.Series(range(n_rows)))]), *outputs.values()])
    weights, psus, design = read_design(outputs) if "survey_weights" in outputs else (1, 0, None)
    required = inputs * (not covariates.keeps_missing) + [*outputs.values()]
    kept, counts = complete_rows(required, missing, among=np.greater(weights, 0))
    if not kept.any():
        raise ValueError("The new data are empty: there are no rows without missing values.")
    if counts:
        warnings.warn(
            f"Dropped {(~kept).sum():,} of {n_rows:,} rows for missing values.", stacklevel=5
        )
    inputs = [keep_rows(column, kept) for column in inputs]
    if x is None:
        covariates.check_complete(inputs)
    x = covariates.matrix(inputs) if x is None else x[kept]
    rows = _with_outcomes(fitted, x, {role: keep_rows(c, kept) for role, c in outputs.items()})
    if design is not None:
        rows = rows.sampled(np.asarray(weights)[kept], np.asarray(psus)[kept], design)
    return NewRows(rows, _new_clusters(fitted, inputs, x))


def _find(data: Any, role: str, source: Any, is_given: bool, n_rows: int) -> Column:
    if not isinstance(source, str):
        return one_column(np.full(n_rows, source) if np.isscalar(source) else source, role)
    if not is_given and source not in map(str, column_names(data) or ()):
        role = "survey" if role in DESIGN_COLUMNS else role
        raise ValueError(
            f"The new data have no column {source!r}, which held {_MEANINGS[role]} in the fit. "
            + mention("Add it, or give another with {" + role + "=}")
            + (
                ", which may be 1 if each row is one outcome."
                if role in ("trials", "weights", "survey")
                else "."
            )
        )
    return select(data, [source])[0]


def _with_outcomes(fitted: Observations, x: np.ndarray, columns: dict[str, Column]) -> Observations:
    y, trials = columns["y"], np.ones(len(x), dtype=np.int64)
    if "trials" in columns and (fitted.labels is not None or fitted.coding is not None):
        raise ValueError(mention("This kind of outcome takes no {trials=}. Use {weights=}."))
    if fitted.labels is not None:
        outcomes = class_codes(y, fitted.classes)
    elif fitted.coding is not None:
        outcomes = 0 * trials
    elif "trials" in columns and (columns["trials"].values != 1).any():
        outcomes, trials = read_counts(y, columns["trials"])
    else:
        outcomes = _events(y, fitted)
    rows = fitted.with_outcomes(x, outcomes, trials)
    if fitted.coding is not None:
        rows = fitted.coding.read(rows, Reading(y, columns))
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


def _new_clusters(fitted: Observations, inputs: list[Column], x: np.ndarray) -> np.ndarray | None:
    """Return the codes of the coarsest grouping that has several new clusters."""
    roles, found = fitted.covariates, []
    for grouping in roles.playing("groups") if isinstance(roles, Roles) else ():
        index = roles.columns.index(grouping)
        codes = pd.factorize(inputs[index].values)[0]
        if len(np.unique(codes[x[:, roles.sources.searchsorted(index)] == NEW_CLUSTER])) > 1:
            found.append(codes)
    return min(found, key=np.max, default=None)
