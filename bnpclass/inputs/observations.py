"""Checked data, as plain arrays."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from bnpclass.base.records import Record
from bnpclass.inputs.columns import counted
from bnpclass.inputs.covariates import Covariates
from bnpclass.inputs.roles import Roles
from bnpclass.inputs.survey import SurveyDesign

_BY_ROW = ("successes", "trials", "labels", "weights", "values", "time", "entry")
_BY_ROW_OF_DESIGN = ("sets", "sampling_weights", "psus")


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
    sets: np.ndarray | None = None  # each row's matched set
    # Of a survey. `successes` and `trials` are multiplied by the weights, and so are not whole.
    sampling_weights: np.ndarray | None = None
    psus: np.ndarray | None = None
    design: SurveyDesign | None = None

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
        return np.array_equal(self.unsampled().trials, self.weights)

    @property
    def outcomes(self) -> np.ndarray:
        """Each row's value, its label among several classes, or else its successes."""
        if self.values is not None:
            return self.values
        return self.successes if self.labels is None else self.labels

    def column(self, index: int) -> np.ndarray:
        """Return one covariate's numbers, or a category's codes however it is held."""
        column, block = self.covariates.columns[index], self.x[:, self.covariates.sources == index]
        return np.ascontiguousarray(
            column.codes(block) if column.kind == "category" else block[:, 0]
        )

    def with_trials(self) -> "Observations":
        """Return the rows that have any."""
        return self if self.trials.all() else self.take(self.trials > 0)

    def take(self, rows: Any) -> "Observations":
        """Return some rows under the same encoding. A distance matrix keeps all its columns."""
        columns = {name: getattr(self, name) for name in _BY_ROW + _BY_ROW_OF_DESIGN}
        taken = {name: column[rows] for name, column in columns.items() if column is not None}
        return replace(self, x=np.ascontiguousarray(self.x[rows]), **taken)

    def with_outcomes(self, x: np.ndarray, y: np.ndarray, trials: Any) -> "Observations":
        """Return other encoded rows, given what `outcomes` is to be."""
        y, trials = y.astype(np.int64), np.broadcast_to(trials, y.shape).astype(np.int64)
        plain = replace(self.unsampled(), x=x, trials=trials, weights=None)
        if self.labels is None:
            return replace(plain, successes=y)
        return replace(plain, successes=trials * (y == 0), labels=y)

    def sampled(
        self, weights: np.ndarray, psus: Any, design: Any, size: Any = None
    ) -> "Observations":
        """Return the rows with sampling weights. All trials sum to `size`, or to their number."""
        data = self.unsampled()
        # Single precision drops the rounding by which weights in other units would differ.
        weights = (weights / weights.max()).astype(np.float32).astype(float).clip(1e-30)
        weights = weights * (size or data.trials.sum()) / (weights @ data.trials)
        counts = {"successes": data.successes * weights, "trials": data.trials * weights}
        return replace(data, **counts, sampling_weights=weights, psus=psus, design=design)

    def unsampled(self) -> "Observations":
        """Return the rows without any sampling weights."""
        if (weights := self.sampling_weights) is None:
            return self
        successes, trials = np.rint([self.successes / weights, self.trials / weights]).astype(int)
        return replace(
            self, successes=successes, trials=trials, sampling_weights=None, psus=None, design=None
        )

    def whole_sets(self, size: int) -> Iterator[Any]:
        """Yield the numbers of about `size` rows at a time, which split no matched set."""
        if self.sets is None:
            yield from (slice(start, start + size) for start in range(0, len(self.x), size))
            return
        blocks = (np.bincount(self.sets).cumsum() // size)[self.sets]
        yield from (np.flatnonzero(blocks == block) for block in np.unique(blocks))

    def sample(self, rng: np.random.Generator, n_rows: int) -> "Observations":
        """Return about `n_rows` random rows, or all if there are no more."""
        if len(self.x) <= n_rows:
            return self
        if self.sets is not None:
            return self.take((rng.random(self.sets.max() + 1) < n_rows / len(self.x))[self.sets])
        if self.weights is None or self.design is not None:
            return self.take(rng.choice(len(self.x), n_rows, replace=False))
        # Keeping or dropping all copies of a row together would add noise that the data lack.
        copies = rng.binomial(self.weights, n_rows / self.weights.sum())
        return self.unweighted().take(np.repeat(np.arange(len(copies)), copies))

    def unweighted(self) -> "Observations":
        """Return one copy of each row, with no sampling weight."""
        if self.design is not None:
            return self.unsampled().unweighted()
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
        if self.design is not None and self.psus is not None:
            head, _, tail = self.unsampled().describe().rpartition("; ")
            return f"{head}; {self.design.describe(self.psus, self.trials.sum())}; {tail}"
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
        return f"{text}; {dropped} dropped for missing values ({by_column(self.missing_counts)})."


def by_column(counts: tuple[tuple[str, int], ...]) -> str:
    shown = ", ".join(f"{count:,} in {name!r}" for name, count in counts[:10])
    return shown + (f" and more in {len(counts) - 10:,} other columns" if counts[10:] else "")
