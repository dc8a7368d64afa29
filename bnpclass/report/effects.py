"""The sections on the effect against a reference, and on the curve's extremes."""

from functools import partial

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior
from bnpclass.plots.effect import plot_effect
from bnpclass.report.blocks import Block, Picture, Section, Table, Text
from bnpclass.report.subject import Subject
from bnpclass.results.effects import point_label, reference_point
from bnpclass.results.statements.extremes import PLACES, extreme
from bnpclass.results.statements.wording import chance, in_units, places


def effect(subject: Subject) -> Section:
    views, words = subject.views, subject.views.likelihood
    if not (subject.has_one_curve and _varies(views.pooled())):
        return "Effect", []
    data, measure = (
        views.first.observations,
        words.ratio_words if words.ratio_name else "difference",
    )
    text = (
        f"The {measure} against {point_label(data, reference_point(views, None))}"
        + ", other things equal" * (subject.adjusted is not None)
        + f": its posterior median with pointwise {subject.level} intervals"
        + ", on a log axis" * (words.ratio_name is not None)
        + f". The distribution of {data.covariates.names[0]} is beneath."
    )
    plot = partial(plot_effect, views, ci_prob=subject.ci_prob)
    return "Effect", [Picture.draw(f"The {measure}", plot), Text(text, "note")]


def extremes(subject: Subject) -> Section:
    def write(_: object, view: Posterior) -> list[Block]:
        rows = (_row(subject, view, name) for name in ("minimum", "maximum"))
        return [Table(pd.DataFrame(rows))] if _varies(view, 3) else []

    blocks = subject.for_each_view(write) if subject.views.is_curved else []
    note = (
        "Each drawn curve has a lowest and a highest point within the middle 98% of the data. "
        "Where that is probably at an end, the curve may go on, and shows no turning point."
    )
    return "Minimum and maximum", [*blocks, Text(note, "note")] if blocks else []


def _varies(view: Posterior, n_values: int = 2) -> bool:
    data = view.observations
    return len(np.unique(data.x[data.trials > 0], axis=0)) >= n_values


def _row(subject: Subject, view: Posterior, name: str) -> dict[str, str]:
    data, row = view.observations, extreme(view, name, subject.ci_prob).iloc[0]
    (factor, mark, _), interval = in_units(data), f"({subject.level} interval)"
    values = (f"{factor * row[f'value{end}']:.3g}{mark}" for end in ("", "_lower", "_upper"))
    return {
        "extreme": name,
        f"at {data.covariates.names[0]} {interval}": "{} ({} to {})".format(
            *places(data, *row[PLACES])
        ),
        f"{view.likelihood.risk_name} there {interval}": "{} ({} to {})".format(*values),
        "P(at an end of the data)": chance(row["probability_edge"]),
    }
