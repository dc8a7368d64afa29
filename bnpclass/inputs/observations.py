"""The boundary where a user's data are checked once and become plain arrays."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.inputs.columns import Column, check_pairing, counted, one_column, select, split
from bnpclass.inputs.covariates import Covariate, Covariates, learn_covariates
from bnpclass.inputs.distances import as_square_distances
from bnpclass.inputs.outcomes import WEIGHTS_REMEDY, Reading, read_classes, read_counts, read_labels
from bnpclass.inputs.roles import ROLES, Grouping, Roles, cast_roles, learn_roles
from bnpclass.inputs.sampling import check_frequencies, check_unmatched
from bnpclass.inputs.text import check_labels, warn_of_twins
from bnpclass.inputs.weights import multiply, read_weights, warn_of_frequencies

_BY_ROW = ("successes", "trials", "labels", "weights", "values", "time", "entry")
_DECLARE = "declare them with .astype('category')"


@dataclass(frozen=True, kw_only=True, eq=False)
class Observations(Record):
    """Checked data, in arrays that share no memory with the user's."""

    x: np.ndarray  # float64, (rows, features), C-contiguous
    successes: np.ndarray  # int64
    trials: np.ndarray  # int64; for Bernoulli rows, a read-only broadcast of 1
    is_counts: bool
    covariates: Covariates
    outcome: str
    positive: str  # the label counted as 1; for counts, "1"
    n_dropped: int = 0
    missing_counts: tuple[tuple[str, int], ...] = ()  # by column, among the dropped rows
    classes: tuple[Any, ...] = ()  # the outcome's labels, where there could have been several
    labels: np.ndarray | None = None  # with three or more classes, each row's index into them
    # How many identical rows each stands for. `successes` and `trials` already count them all.
    weights: np.ndarray | None = None
    # The rows of a term in a user's model: `outcome` is its name, and each is one empty trial.
    is_latent: bool = False
    likelihood: str = "binomial"  # unless `labels` or `is_latent` say otherwise
    coding: Any = None  # a record of what the likelihood has learned of the outcome
    values: np.ndarray | None = None  # the outcome, if it is a number, a level or a cause
    time: np.ndarray | None = None  # the end of follow-up or, for counts, its length
    entry: np.ndarray | None = None
    # The names of the columns that were given as `trials`, `time` and so on, for reading new rows.
    count_names: tuple[tuple[str, str], ...] = ()

    @property
    def exposures(self) -> np.ndarray:
        """What successes are counted among: trials, or person-time."""
        is_timed = self.time is not None and self.values is None
        return self.trials * self.time if is_timed else self.trials

    @property
    def has_labels(self) -> bool:
        """Whether each row is one outcome, perhaps with a frequency, and not a count of them."""
        if self.weights is None:
            return not self.is_counts
        return np.array_equal(self.trials, self.weights)

    @property
    def outcomes(self) -> np.ndarray:
        """Each row's value, its label among several classes, or else its successes."""
        if self.values is not None:
            return self.values
        return self.successes if self.labels is None else self.labels

    def take(self, rows: Any) -> "Observations":
        """Return some rows under the same encoding. A distance matrix keeps all its columns."""
        columns = {name: getattr(self, name) for name in _BY_ROW}
        taken = {name: column[rows] for name, column in columns.items() if column is not None}
        return replace(self, x=np.ascontiguousarray(self.x[rows]), **taken)

    def with_outcomes(self, x: np.ndarray, y: np.ndarray, trials: Any) -> "Observations":
        """Return other encoded rows, given what `outcomes` is to be."""
        y, trials = y.astype(np.int64), np.broadcast_to(trials, y.shape).astype(np.int64)
        if self.labels is None:
            return replace(self, x=x, successes=y, trials=trials, weights=None)
        return replace(
            self, x=x, successes=trials * (y == 0), trials=trials, labels=y, weights=None
        )

    def sample(self, rng: np.random.Generator, n_rows: int) -> "Observations":
        """Return about `n_rows` random rows, or all if there are no more."""
        if len(self.x) <= n_rows:
            return self
        if self.weights is None:
            return self.take(rng.choice(len(self.x), n_rows, replace=False))
        # Keeping or dropping all copies of a row together would add noise that the data lack.
        copies = rng.binomial(self.weights, n_rows / self.weights.sum())
        return self.unweighted().take(np.repeat(np.arange(len(copies)), copies))

    def unweighted(self) -> "Observations":
        """Return one copy of each row."""
        if self.weights is None:
            return self
        return replace(
            self,
            successes=self.successes // self.weights,
            trials=self.trials // self.weights,
            is_counts=not self.has_labels,
            weights=None,
        )

    def for_class(self, index: int) -> "Observations":
        """Return the same rows, with one of several classes counted as 1."""
        successes = self.trials * (self.labels == index)
        return replace(self, successes=successes, positive=str(self.classes[index]))

    def describe(self) -> str:
        """Say in one line what was fitted, what counted as an event and what was dropped."""
        rows, events = counted(len(self.x), "row"), counted(int(self.successes.sum()), "event")
        if self.is_latent:
            return f"{rows}. Results are on the scale of {self.outcome}, which is centered on them."
        if self.weights is not None:
            rows += f" ({self.weights.sum():,} with their weights)"
        if self.labels is not None:
            sizes = np.bincount(self.labels, self.trials, len(self.classes))
            shown = (f"{label!r}: {n:,.0f}" for n, label in zip(sizes, self.classes, strict=True))
            text = f"{rows}, {len(sizes)} classes of {self.outcome} ({', '.join(shown)})"
        elif self.coding is not None:
            text = f"{rows}, {self.coding.describe(self)}"
        elif self.likelihood != "binomial":
            during = "" if self.time is None else f" in a time of {self.exposures.sum():,.6g}"
            text = f"{rows}, {events}{during} ({self.outcome!r} counts them)"
        elif not self.has_labels:
            trials = counted(int(self.trials.sum()), "trial")
            text = f"{rows}, {events} in {trials} ({self.outcome!r} counts the events)"
        else:
            text = f"{rows}, {events} ({self.outcome} = {self.positive!r} counted as 1)"
        if self.covariates.keeps_missing:
            n_kept = int(np.isnan(self.x).any(axis=1).sum())
            text += f"; {counted(n_kept, 'row')} with missing covariates kept"
        if isinstance(self.covariates, Roles) and (roles := self.covariates.describe()):
            text += f"; {roles}"
        if not self.n_dropped:
            return f"{text}; no rows dropped."
        dropped = counted(self.n_dropped, "row")
        return f"{text}; {dropped} dropped for missing values ({_by_column(self.missing_counts)})."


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
    the user's choice, if there was one, and `columns` are the further arguments that it reads,
    such as `time`. Without `can_drop`, the user has no `missing` to pass.
    """
    if missing not in ("keep", "raise", "drop"):
        raise ValueError(f"missing must be 'keep', 'raise' or 'drop', not {missing!r}.")
    if missing == "keep" and not (any_table or roles):
        raise ValueError(
            mention("{missing='keep'} needs {Piecewise()}. With this prior, use {missing='drop'}.")
        )
    if trials is not None and positive is not None:
        raise ValueError(
            mention("{positive=} does not apply with {trials=}, where y counts the successes. ")
            + WEIGHTS_REMEDY
        )
    distances, labels = as_square_distances(x) if pairwise else (None, ())
    inputs = _covariate_columns(x, data) if distances is None else [_matrix_rows(x)]
    outputs = _outcome_columns(y, trials, data)
    for argument, values in (columns := columns or {}).items():
        outputs.append(_per_row(values, argument, len(outputs[0].values), data))
    if weights is not None:
        outputs.append(_per_row(weights, "weights", len(outputs[0].values), data))
    if roles:
        given = {"x": inputs} | {r: _role_columns(roles[r], data, r) for r in ROLES if r in roles}
        cast, inputs = cast_roles(given, outputs), [c for each in given.values() for c in each]
    check_pairing(inputs + outputs)
    _check_outcome_apart(inputs, outputs[0])
    frequencies = None if weights is None else read_weights(outputs[-1])
    is_used = np.ones(len(outputs[0].values), bool) if frequencies is None else frequencies > 0
    required = inputs * (missing != "keep") + outputs
    complete, missing_counts = complete_rows(required, missing, among=is_used, can_drop=can_drop)
    if not complete.any() and not allow_empty:
        cause = f" without missing values ({_by_column(missing_counts)})" if missing_counts else ""
        raise ValueError(f"The data are empty: there are no rows{cause}.")
    if not complete.all():
        inputs, outputs = _keep(inputs, complete), _keep(outputs, complete)

    is_counts = trials is not None or weights is not None
    if distances is None:
        covariates, matrix = (
            learn_roles(inputs, cast, is_counts)
            if roles
            else learn_covariates(inputs, keeps_order=any_table, may_code=any_table)
        )
        for column, covariate in zip(inputs, covariates.columns, strict=True):
            if covariate.kind != "category" or column.values.dtype == "category":
                continue
            if isinstance(covariate, Grouping):
                warn_of_twins(column, _DECLARE)
            else:
                check_labels(column, is_counts, _DECLARE)
        covariates = replace(covariates, admits_unseen=any_table, keeps_missing=missing == "keep")
    else:
        covariates = Covariates(
            (Covariate("distance"),), is_named=False, kept_points=complete, point_labels=labels
        )
        matrix = np.ascontiguousarray(distances[np.ix_(complete, complete)])
    codes: np.ndarray | None = None
    classes: tuple[Any, ...] = ()
    is_own = bool(likelihood) and likelihood.name not in ("binomial", "categorical")
    is_declared = bool(likelihood) and likelihood.name == "categorical"
    if is_declared and trials is not None:
        template = "{likelihood='categorical'} takes a label in each row, and no {trials=}. "
        raise ValueError(mention(template) + WEIGHTS_REMEDY)
    if any_table and trials is None and (is_declared or not likelihood):
        codes, classes = read_classes(outputs[0], positive, is_declared)
    further = dict(zip(columns, outputs[1 + (trials is not None) :], strict=False))
    reading = Reading(outputs[0], further, positive, censored)
    if not is_own:
        reading.refuse(likelihood.name if likelihood else "binomial", "time", "entry", "censored")
    if is_own:
        if trials is not None:
            template = "{likelihood} takes no {trials=}. For identical rows, use {weights=}."
            raise ValueError(mention(template, likelihood=likelihood.name))
        successes, label = np.zeros(len(matrix), np.int64), "1"
        totals = np.broadcast_to(np.int64(1), successes.shape)
    elif codes is not None:
        if outputs[0].values.dtype != "category":
            warn_of_twins(outputs[0], _DECLARE)
        successes, label = (codes == 0).astype(np.int64), str(classes[0])
        totals = np.broadcast_to(np.int64(1), successes.shape)
    elif trials is None:
        successes, label = read_labels(outputs[0], positive, classes[-1] if is_declared else None)
        totals = np.broadcast_to(np.int64(1), successes.shape)
    else:
        (successes, totals), label = read_counts(*outputs[:2]), "1"
    if frequencies is not None:
        frequencies = frequencies[complete]
        if trials is None and not is_own:
            outcomes = successes if codes is None else codes
            check_frequencies(outputs[-1].name, matrix, outcomes, frequencies)
        successes, totals = multiply(successes, totals, frequencies)
    elif trials is not None:
        warn_of_frequencies(outputs[0].name, matrix, successes, totals)
    if isinstance(covariates, Roles) and not is_own:
        for grouping in covariates.playing("groups"):
            sets = matrix[:, covariates.features_of(grouping)[0]]
            check_unmatched(grouping.name, sets, successes, totals)

    counts = ["trials"] * (trials is not None) + [*columns] + ["weights"] * (weights is not None)
    n_dropped = int(is_used.sum()) - len(successes)
    if n_dropped:
        warnings.warn(
            f"Dropped {n_dropped:,} of {len(complete):,} rows for missing values "
            f"({_by_column(missing_counts)}).",
            stacklevel=3,
        )
    result = Observations(
        x=matrix,
        successes=successes,
        trials=totals,
        is_counts=is_counts,
        covariates=covariates,
        outcome=outputs[0].name,
        positive=label,
        n_dropped=n_dropped,
        missing_counts=missing_counts,
        classes=classes,
        labels=codes,
        weights=frequencies,
        count_names=tuple(zip(counts, (column.name for column in outputs[1:]), strict=False)),
        likelihood=likelihood.name if is_own else "binomial",
    )
    return likelihood().read(result, reading) if is_own else result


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


def _outcome_columns(y: Any, trials: Any, data: Any) -> list[Column]:
    is_name = np.isscalar(y) and (data is not None or isinstance(y, str))
    outcome = _named_column(y, data, "y") if is_name else one_column(y, "y")
    if trials is None:
        return [outcome]
    return [outcome, _per_row(trials, "trials", len(outcome.values), data)]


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
            f"There are missing values ({_by_column(tuple(counts))}). "
            + mention(f"Fill them in, or {remedy}.")
        )
    return complete, tuple(counts)


def _keep(columns: list[Column], rows: np.ndarray) -> list[Column]:
    return [
        replace(column, values=pd.Series(column.values.array[rows], copy=False), index=None)
        for column in columns
    ]


def _by_column(counts: tuple[tuple[str, int], ...]) -> str:
    shown = ", ".join(f"{count:,} in {name!r}" for name, count in counts[:10])
    return shown + (f" and more in {len(counts) - 10:,} other columns" if counts[10:] else "")
