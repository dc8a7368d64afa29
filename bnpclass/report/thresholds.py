"""The section that lists jumps and bends."""

from typing import Any

import pandas as pd

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inputs.observations import Observations
from bnpclass.report.blocks import Block, Section, Table, Text
from bnpclass.report.subject import Subject
from bnpclass.results.checks.dispersion import overdispersion
from bnpclass.results.statements.thresholds import CUTOFF, thresholds
from bnpclass.results.statements.wording import chance, places, slope_phrase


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
    table = thresholds(view, ci_prob=ci_prob)
    if table.empty and overdispersion(view):
        return [Text("None is listed, since overdispersed counts give jumps by chance.")]
    write = _pieces if "kind" in table else _jumps
    notes = [one for one in table["note"].unique() if one not in ("", CUTOFF)]
    blocks = write(table, view.observations, f"({percent(ci_prob)} interval)")
    return [*blocks, *(Text(f"Note: {one}.", "note") for one in notes)]


def _pieces(table: pd.DataFrame, data: Observations, interval: str) -> list[Block]:
    """Show a row per jump, ramp, bend, kink and cutoff."""
    if table.empty:
        return [Text("No jump, kink or bend is established.")]
    rows: list[list[str]] = []
    row: Any
    for row in table.itertuples():
        lower, upper = places(data, row.lower, row.upper)
        place = f"at the cutoff {lower}" if row.note == CUTOFF else f"between {lower} and {upper}"
        sharp, change = row.probability_abrupt, _change(row._asdict())
        if row.kind in ("bend", "kink"):
            sharp = row.probability_kink
            change = f"slope {slope_phrase(row, 'before')}, then {slope_phrase(row, 'after')}"
        rows.append([place, row.kind, chance(row.probability), chance(sharp), change])
    columns = [data.covariates.names[0], "kind", "probability", "P(sharp)", f"change {interval}"]
    note = (
        "A bend is a change of slope, and a kink is a bend with a corner. Slopes are on the link "
        "scale. A ramp is a steep rise or fall that need not be a jump. For a jump or a ramp, "
        "P(sharp) is the probability that the change is abrupt, given that there is one."
    )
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
    note = "P(jump) and the change refer to a window that holds the stated interval."
    if "probability_abrupt" in table:
        shown["P(abrupt)"] = list(map(chance, table["probability_abrupt"]))
        note += " P(abrupt) is the probability that a jump is sharp, given that there is one."
    return [Table(shown), Text(note, "note")]


def _change(row: Any) -> str:
    return f"{row['change']:+.2g} ({row['change_lower']:+.2g} to {row['change_upper']:+.2g})"
