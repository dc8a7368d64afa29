"""The sections of the report of an adjusted fit."""

from functools import partial

import pandas as pd

from bnpclass.inference.posterior import percent
from bnpclass.plots import adjusted as plots
from bnpclass.report import sections
from bnpclass.report.blocks import Block, Picture, Table, Text
from bnpclass.results.adjusted import wording
from bnpclass.results.adjusted.coefficients import coefficients
from bnpclass.results.adjusted.standardized import Standardized

_MAX_DIFFERENCES = 3


def content(curves: Standardized, ci_prob: float, sensitivity: bool) -> dict[str, list[Block]]:
    """Return the sections that say what was found, by heading."""
    is_curved = curves.family.is_curved
    return {
        "Finding": _finding(curves, ci_prob),
        "Curve" if is_curved else "Risks": _estimate(curves, ci_prob),
        f"Differences by {curves.by}": _differences(curves, ci_prob),
        "Thresholds": _thresholds(curves, ci_prob) if is_curved else [],
        "Adjusters": _adjusters(curves, ci_prob),
        "Clusters": _clusters(curves, ci_prob),
        "Method": [Text(wording.method(curves, ci_prob))],
        "Sensitivity to the prior": _sensitivity(curves) if sensitivity and is_curved else [],
    }


def _label(curves: Standardized, level: str) -> str:
    return f"For {curves.by} {level}: " if curves.by else ""


def _finding(curves: Standardized, ci_prob: float) -> list[Block]:
    blocks: list[Block] = []
    for level, view in curves.views.items():
        lead, *rest = wording.sentences(curves, view, ci_prob)
        blocks += [Text(_label(curves, level) + lead, "lead"), *map(Text, rest)]
    return [*blocks, Text(wording.caveat(curves), "note")]


def _estimate(curves: Standardized, ci_prob: float) -> list[Block]:
    plot = partial(plots.plot_standardized, curves, ci_prob=ci_prob, crude=True)
    setting = curves.roles.names[0] + (f" and {curves.by}" if curves.by else "")
    caption = (
        f"The standardized risk is the mean risk if {setting} were set to each value in every "
        "row, with all else as observed."
    )
    if len(curves.roles.columns) > 1 + bool(curves.by):
        caption += f" The crude estimate comes from a fit of {setting} alone."
    return [Picture.draw("The adjusted and the crude risk", plot), Text(caption, "note")]


def _differences(curves: Standardized, ci_prob: float) -> list[Block]:
    _, *others = curves.views
    plot = partial(plots.plot_difference, curves, ci_prob=ci_prob)
    pictures = [
        Picture.draw("The difference between two levels", partial(plot, a=level))
        for level in others[:_MAX_DIFFERENCES]
    ]
    return [*map(Text, wording.shape_sentences(curves)), *pictures]


def _thresholds(curves: Standardized, ci_prob: float) -> list[Block]:
    blocks: list[Block] = []
    for level, view in curves.views.items():
        if own := sections.thresholds(view, ci_prob):
            blocks += [Text(_label(curves, level))] * bool(curves.by) + own
    if any(isinstance(block, Table) for block in blocks):
        blocks.append(Text("Changes are standardized. Events and trials are as observed.", "note"))
    return blocks


def _adjusters(curves: Standardized, ci_prob: float) -> list[Block]:
    table = coefficients(curves, ci_prob)
    table = table.iloc[: len(table) - len(curves.roles.playing("groups"))]
    if table.empty:
        return []
    ratios = table.filter(like="odds_ratio").map(_ratio, na_action="ignore")
    shown = pd.DataFrame(
        {
            "adjuster": table.index,
            "odds ratio": ratios["odds_ratio"].fillna(""),
            f"{percent(ci_prob)} interval": [
                "" if pd.isna(lower) else f"{lower} to {upper}"
                for _, lower, upper in ratios.itertuples(index=False)
            ],
            "note": table["note"],
        }
    )
    note = (
        "Each odds ratio is per unit of a number, with the exposure and the other adjusters held "
        "fixed. The model was chosen for the exposure, so these are not the adjusters' own causal "
        "effects."
    )
    return [Table(shown if table["note"].any() else shown.drop(columns="note")), Text(note, "note")]


def _ratio(ratio: float) -> str:
    """Show at least two digits of a ratio's distance from one."""
    digits = next((n for n in range(3, 8) if abs(ratio - 1) >= 10.0 ** (2 - n)), 8)
    return f"{ratio:#.{digits}g}".rstrip(".")


def _clusters(curves: Standardized, ci_prob: float) -> list[Block]:
    blocks: list[Block] = []
    for column in curves.roles.playing("groups"):
        mean, lower, upper = coefficients(curves, ci_prob).loc[
            f"sd({column.name})", ["mean", "lower", "upper"]
        ]
        text = (
            f"The {len(column.categories):,} clusters of {column.name} differ with a standard "
            f"deviation of {mean:.2f} in the log odds ({percent(ci_prob)} interval {lower:.2f} to "
            f"{upper:.2f}). For like rows in two clusters chosen at random, the median ratio of "
            f"the larger odds to the smaller is {wording.median_odds_ratio(mean):.2f}."
        )
        blocks.append(Text(text))
    return blocks


def _sensitivity(curves: Standardized) -> list[Block]:
    blocks: list[Block] = []
    for level, result in curves.sensitivity(None).items():
        blocks += [Text(_label(curves, level))] * bool(curves.by)
        blocks += sections.sensitivity(curves.views[level], result)
    return blocks
