"""The boundary where a user's data are checked once and become `Observations`."""

import warnings
from collections.abc import Mapping
from dataclasses import replace
from numbers import Real
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import Column, check_pairing, one_column, select, split
from bnpclass.inputs.covariates import Covariate, Covariates, learn_covariates
from bnpclass.inputs.distances import as_square_distances
from bnpclass.inputs.observations import Observations, by_column
from bnpclass.inputs.outcomes import WEIGHTS_REMEDY, Reading, read_classes, read_counts, read_labels
from bnpclass.inputs.roles import ROLES, Grouping, Roles, cast_roles, learn_roles
from bnpclass.inputs.sampling import check_frequencies, check_unmatched
from bnpclass.inputs.sets import read_sets
from bnpclass.inputs.survey import DESIGN_COLUMNS, read_design
from bnpclass.inputs.text import check_labels, warn_of_twins
from bnpclass.inputs.weights import multiply, read_weights, warn_of_frequencies

_DECLARE = "declare them with .astype('category')"
_OF_LABELS = ("binomial", "categorical", "matched")  # other likelihoods read their own outcome


class _Outcome(NamedTuple):
    """The fields of `Observations` that follow from y, `trials` and `weights`."""

    successes: np.ndarray
    trials: np.ndarray
    positive: str
    classes: tuple[Any, ...]
    labels: np.ndarray | None
    weights: np.ndarray | None


def read_observations(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    trials: Any = None,
    weights: Any = None,
    positive: Any = None,
    missing: str = "raise",
    pairwise: bool = False,
    allow_empty: bool = False,
    any_table: bool = False,
    roles: Mapping[str, Any] | None = None,
    likelihood: Any = None,
    can_drop: bool = True,
    columns: Mapping[str, Any] | None = None,
    censored: Any = None,
) -> Observations:
    """Check and encode the data arguments of `fit`.

    With `pairwise`, x is a square matrix of distances. `allow_empty` admits data with no rows,
    for a model that is sampled from its prior. `any_table` admits missing covariates, several
    classes and, in new points, unseen categories. `roles` holds those of `adjust`, `by`, `groups`
    and `offset` that were given. With either, a category of many levels is coded. `likelihood` is
    the class of the user's choice, if there was one. `columns` are any of `time`, `entry`,
    `matched` and `DESIGN_COLUMNS`. Without `can_drop`, the user has no `missing` to pass.
    """
    if missing not in ("keep", "raise", "drop"):
        raise ValueError(f"missing must be 'keep', 'raise' or 'drop', not {missing!r}.")
    if missing == "keep" and not (any_table or roles):
        raise ValueError(
            mention("{missing='keep'} needs {Piecewise()}. With this prior, use {missing='drop'}.")
        )
    distances, labels = as_square_distances(x) if pairwise else (None, ())
    inputs = _covariate_columns(x, data) if distances is None else [_matrix_rows(x)]
    outputs = _outcome_columns(y, {"trials": trials, **(columns or {}), "weights": weights}, data)
    cast: list[str] = []
    if roles:
        given = {"x": inputs} | {r: _role_columns(roles[r], data, r) for r in ROLES if r in roles}
        taken = [column for name, column in outputs.items() if name not in DESIGN_COLUMNS]
        cast, inputs = cast_roles(given, taken), [c for each in given.values() for c in each]
    check_pairing([*inputs, *outputs.values()])
    _check_outcome_apart(inputs, outputs["y"])

    n_rows, design = len(outputs["y"].values), None
    is_used = np.ones(n_rows, bool) if weights is None else read_weights(outputs["weights"]) > 0
    if "survey_weights" in outputs:
        sampling_weights, psus, design = read_design(outputs)
        is_used &= sampling_weights > 0
    required = inputs * (missing != "keep") + [*outputs.values()]
    kept, missing_counts = complete_rows(required, missing, among=is_used, can_drop=can_drop)
    if not kept.any() and not allow_empty:
        cause = f" without missing values ({by_column(missing_counts)})" if missing_counts else ""
        raise ValueError(f"The data are empty: there are no rows{cause}.")
    n_dropped, name = int(is_used.sum() - kept.sum()), likelihood.name if likelihood else None

    def reading() -> Reading:
        own = {key: keep_rows(column, kept) for key, column in outputs.items()}
        return Reading(own.pop("y"), own, positive, censored)

    outcome, fields = _read_outcome(reading(), name, any_table), dict[str, Any]()
    if "matched" in outputs:
        sets, fields["coding"] = read_sets(reading().columns["matched"], *outcome[:2], outcome[-1])
        kept[kept], fields["sets"] = sets >= 0, sets[sets >= 0]
        outcome = _read_outcome(reading(), name, any_table)
    is_counts = trials is not None or weights is not None
    if distances is None:
        inputs = [keep_rows(column, kept) for column in inputs]
        covariates, matrix = _encode(inputs, cast, is_counts, any_table)
        covariates = replace(covariates, admits_unseen=any_table, keeps_missing=missing == "keep")
    else:
        covariates = Covariates(
            (Covariate("distance"),), is_named=False, kept_points=kept, point_labels=labels
        )
        matrix = np.ascontiguousarray(distances[np.ix_(kept, kept)])
    fixed = {"y"} | {k for k, v in (columns or {}).items() if isinstance(v, Real) and k != "time"}
    result = Observations(
        x=matrix,
        is_counts=is_counts,
        covariates=covariates,
        outcome=outputs["y"].name,
        n_dropped=n_dropped,
        missing_counts=missing_counts,
        count_names=tuple(
            (key, column.name) for key, column in outputs.items() if key not in fixed
        ),
        likelihood="binomial" if name in (None, "categorical") else str(name),
        **outcome._asdict(),
        **fields,
    )
    if name in (None, "binomial", "categorical"):
        _check_sampling(result)
    else:
        result = likelihood().read(result, reading())
    if design is not None:
        if design.has_psus and len(np.unique(psus[kept])) < 2:
            raise ValueError("All rows lie in one PSU, which cannot show the sampling error.")
        result = result.sampled(sampling_weights[kept], psus[kept], design)
    if n_dropped:
        warnings.warn(
            f"Dropped {n_dropped:,} of {n_rows:,} rows for missing values "
            f"({by_column(missing_counts)}).",
            stacklevel=3,
        )
    return result


def _encode(
    inputs: list[Column], cast: list[str], is_counts: bool, any_table: bool
) -> tuple[Covariates, np.ndarray]:
    covariates, matrix = (
        learn_roles(inputs, cast, is_counts)
        if cast
        else learn_covariates(inputs, keeps_order=any_table, may_code=any_table)
    )
    for column, covariate in zip(inputs, covariates.columns, strict=True):
        if covariate.kind != "category" or column.values.dtype == "category":
            continue
        if isinstance(covariate, Grouping):
            warn_of_twins(column, _DECLARE)
        else:
            check_labels(column, is_counts, _DECLARE)
    return covariates, matrix


def _read_outcome(reading: Reading, likelihood: str | None, any_table: bool) -> _Outcome:
    """Read labels or counts. For any other outcome, give the rows only their trials."""
    y, columns, positive = reading.outcome, reading.columns, reading.positive
    is_own, is_declared = likelihood not in (None, *_OF_LABELS), likelihood == "categorical"
    trials = np.broadcast_to(np.int64(1), len(y.values))
    successes, label = np.zeros(len(trials), np.int64), "1"
    codes: np.ndarray | None = None
    classes: tuple[Any, ...] = ()
    if likelihood in (None, "binomial", "categorical"):
        reading.refuse(likelihood or "binomial", "time", "entry", "censored")
    if "trials" in columns:
        if is_own or is_declared:
            template = "{likelihood} takes one outcome in each row, and no {trials=}. "
            raise ValueError(mention(template, likelihood=likelihood) + WEIGHTS_REMEDY)
        if positive is not None:
            template = "{positive=} does not apply with {trials=}, where y counts the successes. "
            raise ValueError(mention(template) + WEIGHTS_REMEDY)
        successes, trials = read_counts(y, columns["trials"])
    elif not is_own:
        if any_table and (is_declared or not likelihood):
            codes, classes = read_classes(y, positive, is_declared)
        if codes is None:
            successes, label = read_labels(y, positive, classes[-1] if is_declared else None)
        else:
            successes, label = (codes == 0).astype(np.int64), str(classes[0])
            if y.values.dtype != "category":
                warn_of_twins(y, _DECLARE)
    weights = read_weights(columns["weights"]) if "weights" in columns else None
    if weights is not None:
        successes, trials = multiply(successes, trials, weights)
    return _Outcome(successes, trials, label, classes, codes, weights)


def _check_sampling(data: Observations) -> None:
    """Notice labels or counts that were not sampled as independent rows."""
    names, roles, single = dict(data.count_names), data.covariates, data.unweighted()
    if data.weights is not None and "trials" not in names:
        check_frequencies(names["weights"], data.x, single.outcomes, data.weights)
    elif data.weights is None and "trials" in names:
        warn_of_frequencies(data.outcome, data.x, data.successes, data.trials)
    for grouping in roles.playing("groups") if isinstance(roles, Roles) else ():
        sets = data.x[:, roles.columns.index(grouping) == roles.sources][:, 0]
        check_unmatched(grouping.name, sets, data.successes, data.trials)


def _check_outcome_apart(inputs: list[Column], outcome: Column) -> None:
    for column in inputs:
        if column.is_named and column.name == outcome.name and column.values.equals(outcome.values):
            raise ValueError(
                f"{column.name!r} is both the outcome and a covariate, so it would predict itself. "
                "Leave it out of the covariates."
            )


def _role_columns(x: Any, data: Any, role: str) -> list[Column]:
    if role == "offset" and isinstance(x, Real) and np.isfinite(float(x)):
        return []  # the intercept takes up what all rows share
    if isinstance(x, list | tuple) and any(isinstance(item, pd.Series) for item in x):
        return [column for item in x for column in _covariate_columns(item, data, role)]
    is_empty = isinstance(x, list | tuple | pd.Index) and len(x) == 0
    return [] if is_empty else _covariate_columns(x, data, role)


def _covariate_columns(x: Any, data: Any, argument: str = "x") -> list[Column]:
    if np.isscalar(x) and (data is not None or isinstance(x, str)):
        return [_named_column(x, data, argument)]
    is_list = isinstance(x, list | tuple | pd.Index) and len(x) > 0
    if data is not None and is_list and all(isinstance(name, str) for name in x):
        return select(data, x)
    columns = split(x, argument)
    if not columns:
        raise ValueError(f"{argument} has no columns. Give at least one covariate.")
    return columns


def _outcome_columns(y: Any, others: Mapping[str, Any], data: Any) -> dict[str, Column]:
    is_name = np.isscalar(y) and (data is not None or isinstance(y, str))
    outcome = _named_column(y, data, "y") if is_name else one_column(y, "y")
    return {"y": outcome} | {
        name: _per_row(values, name, len(outcome.values), data)
        for name, values in others.items()
        if values is not None
    }


def _per_row(values: Any, argument: str, n_rows: int, data: Any) -> Column:
    """Return an argument that is a column, the name of one, or one number for all rows."""
    if isinstance(values, str):
        return _named_column(values, data, argument)
    if np.isscalar(values) or getattr(values, "shape", None) == ():
        values = np.broadcast_to(values, n_rows)
    return one_column(values, argument)


def _named_column(name: Any, data: Any, argument: str) -> Column:
    if data is None:
        raise ValueError(f"{argument}={name!r} names a column, so pass the table as data=.")
    return select(data, [name])[0]


def _matrix_rows(x: Any) -> Column:
    """Stand in for a distance matrix when its rows are paired with the outcome."""
    index = x.index if isinstance(x, pd.DataFrame) else None
    return Column("x", pd.Series(range(len(x))), index)


def complete_rows(
    columns: list[Column], missing: str, *, among: np.ndarray | bool = True, can_drop: bool = True
) -> tuple[np.ndarray, tuple[tuple[str, int], ...]]:
    """Flag the rows with no missing value, and count the missing values by column.

    Only the rows flagged in `among` are considered.
    """
    complete = np.ones(len(columns[0].values), dtype=bool) & among
    counts = []
    for column in columns:
        absent = column.values.isna().to_numpy() & among
        if count := int(np.count_nonzero(absent)):
            counts.append((column.name, count))
            complete &= ~absent
    if counts and missing == "raise":
        remedy = (
            "pass {missing='drop'} to leave those rows out" if can_drop else "remove those rows"
        )
        raise ValueError(
            f"There are missing values ({by_column(tuple(counts))}). "
            + mention(f"Fill them in, or {remedy}.")
        )
    return complete, tuple(counts)


def keep_rows(column: Column, rows: np.ndarray) -> Column:
    """Return the flagged rows of a column."""
    if rows.all():
        return column
    return replace(column, values=pd.Series(column.values.array[rows], copy=False), index=None)
