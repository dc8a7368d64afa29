"""The section that lists jumps and kinks."""

from typing import Any

import pandas as pd

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inputs.observations import Observations
from bnpclass.report.blocks import Block, Section, Table, Text
from bnpclass.report.subject import Subject
from bnpclass.results.checks.dispersion import overdispersion
from bnpclass.results.checks.smoothness import is_smooth
from bnpclass.results.statements.thresholds import CROWDED, CUTOFF, thresholds
from bnpclass.results.statements.wording import chance, places


def listed(subject: Subject) -> Section:
    if not subject.views.is_curved:
        return "Thresholds", []
    blocks = subject.for_each_view(lambda _, view: of_curve(view, subject.ci_prob))
    if subject.adjusted and any(isinstance(block, Table) for block in blocks):
        blocks.append(Text("Changes are standardized. Any counts are as observed.", "note"))
    return "Thresholds", blocks


def of_curve(view: Posterior, ci_prob: float) -> list[Block]:
    """Return one curve's table, or the reason why it has none."""
    if view.family.list_jumps(view.thinned(1)) is None:
        return []
    if overdispersion(view):
        return [Text("None is listed, since overdispersed counts give jumps by chance.")]
    if is_smooth(view):
        return [Text("None is listed, since a smooth curve explains the data as well.")]
    table = thresholds(view, ci_prob=ci_prob)
    write = _pieces if "kind" in table else _jumps
    return write(table, view.observations, f"({percent(ci_prob)} interval)")


def _pieces(table: pd.DataFrame, data: Observations, interval: str) -> list[Block]:
    """Show a row per jump, ramp, kink and cutoff."""
    if table.empty:
        return [Text("No narrow window probably holds a jump, a kink or the middle of a ramp.")]
    rows = []
    for row in table.to_dict("records"):
        lower, upper = places(data, row["lower"], row["upper"])
        is_cutoff = row["lower"] == row["upper"]  # any other place lies between two values
        place = f"at the cutoff {lower}" if is_cutoff else f"between {lower} and {upper}"
        jump = row["probability"] * row["probability_abrupt"]
        kink = row["probability_kink"] * (1 if is_cutoff else row["probability"])
        rows.append([place, row["kind"], chance(jump), chance(kink), _change(row)])
    columns = [data.covariates.names[0], "most like a", "P(jump)", "P(kink)", f"change {interval}"]
    note = (
        "A ramp is a smooth rise or fall, and is placed by its middle. Each probability is that of "
        "the shape in a window that holds the stated interval, and the change is across it."
    )
    note += "".join(f" Note: {one}." for one in table["note"].unique() if one not in ("", CUTOFF))
    return [Table(pd.DataFrame(rows, columns=columns)), Text(note, "note")]


def _jumps(table: pd.DataFrame, data: Observations, interval: str) -> list[Block]:
    if table.empty:
        return [Text("No narrow window probably holds a jump.")]
    ends = places(data, *table[["lower", "upper"]].stack())
    shown = pd.DataFrame(
        {
            data.covariates.names[0]: f"between {ends[2 * k]} and {ends[2 * k + 1]}",
            "P(jump)": chance(row["probability"]),
            "prior P(jump)": chance(row["prior_probability"]),
            "events / trials before": f"{row['events_left']:,} / {row['trials_left']:,}",
            "events / trials after": f"{row['events_right']:,} / {row['trials_right']:,}",
            f"change in rate {interval}": _change(row),
        }
        for k, row in enumerate(table.to_dict("records"))
    )
    note = (
        "P(jump) and the change refer to a window that holds the stated interval. A jump may be a "
        "step in a trend: "
    )
    if "probability_abrupt" in table:
        shown["P(abrupt)"] = list(map(chance, table["probability_abrupt"]))
        note += "P(abrupt) is the probability that it is not, given that there is one."
        if (table["note"] == CROWDED).any():
            note += " Here the values are so crowded about a jump that a slope can look abrupt."
    else:
        note += "under this prior a smooth slope also gives near-certain jumps."
    return [Table(shown), Text(note, "note")]


def _change(row: Any) -> str:
    return f"{row['change']:+.2g} ({row['change_lower']:+.2g} to {row['change_upper']:+.2g})"
