"""Predicted risks beside what happened: of new rows, or of training rows that are left out."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.columns import counted, listing
from bnpclass.inputs.new_rows import read_new_rows
from bnpclass.results import curves
from bnpclass.results.prediction.cases import Cases
from bnpclass.results.prediction.left_out import batches, leave_out
from bnpclass.results.prediction.metrics import Placements, Scored, place


@dataclass(frozen=True, eq=False)
class Trial:
    cases: Cases
    risks: np.ndarray  # by case and output
    ranks: np.ndarray  # by which cases may be sorted
    classes: tuple[Any, ...]  # the outputs' labels, if there are several
    basis: str  # what was predicted, in words
    paired: list[Placements] | None = None  # where the risks may not be ranked against each other

    @property
    def outputs(self) -> dict[Any, int]:
        """The outputs that can be judged, by label: a class needs a case."""
        labels = self.classes or ("",)
        return {label: k for k, label in enumerate(labels) if self.scored(k).events.any()}

    def scored(self, output: int) -> Scored:
        return self.cases.scored(self.risks, output)

    def placements(self, output: int) -> Placements:
        return self.paired[output] if self.paired else place(self.scored(output))

    def each(self, table_of: Callable[[int], pd.DataFrame]) -> pd.DataFrame:
        """Return the outputs' tables, under an index level if there are classes."""
        tables = {label: table_of(k) for label, k in self.outputs.items()}
        return pd.concat(tables, names=["class"]) if self.classes else tables[""]


def require_risks(posterior: Posterior, purpose: str) -> None:
    """Refuse `purpose` for a fit that predicts no probability of an event."""
    posterior.require_outcome(purpose, "Judge that model with pm.sample_posterior_predictive.")
    posterior.require_level(purpose)
    if not posterior.likelihood.is_probability:
        raise ValueError(
            f"{purpose} judges predicted risks, and {posterior.likelihood.regression_name} gives "
            "none. Compare such fits with loo()."
        )


def make_trial(posterior: Posterior, purpose: str, data: Any = None, **columns: Any) -> Trial:
    """Predict new rows as `predict` does or, without any, leave out each training outcome."""
    require_risks(posterior, purpose)
    fitted = posterior.observations
    classes = fitted.classes if curves.n_outputs(posterior) > 1 else ()
    if data is None:
        if given := [name for name, value in columns.items() if value is not None]:
            raise ValueError(f"{listing(given)} would describe new rows, so pass those as data=.")
        rows, clusters = fitted, None
    else:
        rows, clusters = read_new_rows(fitted, data, **columns)
    cases = Cases.of(rows, batches(posterior, rows.x) if clusters is None else clusters)
    if len(np.unique(cases.labels[cases.weights > 0])) < 2:
        raise ValueError(
            f"{purpose} needs rows with and without the event, but these all have the same "
            f"outcome. Check {fitted.outcome!r}, or use more rows."
        )
    total = counted(int(cases.copies.sum()), "outcome")
    if fitted.coding is not None:
        total += f" ({posterior.likelihood.event(fitted, is_spelled=True)})"
    if data is None:
        risks, ranks, paired = leave_out(posterior, cases)
        return Trial(cases, risks, ranks, classes, f"{total} of the fit, each left out", paired)
    risks = curves.mean(posterior, rows.x).reshape(len(rows.x), -1)[cases.rows]
    # Rounding must not break the tie between rows that the fit cannot tell apart.
    risks = risks.round(14)
    return Trial(cases, risks, risks, classes, f"{total} in new data")
