"""The sections of the report of an adjusted fit."""

from functools import partial

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import interval_probabilities, percent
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


def _labelled(curves: Standardized, level: str, blocks: list[Block]) -> list[Block]:
    """Begin some blocks with the level of `by` that they are about."""
    if curves.by is None:
        return blocks
    first, *rest = blocks
    label = f"Where {curves.by} is {level}:"
    if isinstance(first, Text):
        return [Text(f"{label} {first.text[0].lower()}{first.text[1:]}", first.style), *rest]
    return [Text(label), *blocks]


def _finding(curves: Standardized, ci_prob: float) -> list[Block]:
    blocks: list[Block] = []
    for level, view in curves.views.items():
        lead, *rest = wording.sentences(curves, view, ci_prob)
        blocks += _labelled(curves, level, [Text(lead, "lead"), *map(Text, rest)])
    return [*blocks, Text(wording.caveat(curves), "note")]


def _estimate(curves: Standardized, ci_prob: float) -> list[Block]:
    plot = partial(plots.plot_standardized, curves, ci_prob=ci_prob, crude=curves.crude())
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
            blocks += _labelled(curves, level, own)
    if any(isinstance(block, Table) for block in blocks):
        blocks.append(Text("Changes are standardized. Any counts are as observed.", "note"))
    return blocks


def _adjusters(curves: Standardized, ci_prob: float) -> list[Block]:
    table = coefficients(curves, ci_prob)
    table = table.iloc[: len(table) - len(curves.roles.playing("groups"))]
    if table.empty:
        return []
    shown = pd.DataFrame(
        [_ratio_cells(*row) for row in table.filter(like="odds_ratio").to_numpy()],
        columns=["odds ratio", f"{percent(ci_prob)} interval"],
    ).assign(note=table["note"].to_numpy())
    shown.insert(0, "adjuster", table.index)
    note = (
        "Each odds ratio is per unit of a number, with the exposure and the other adjusters held "
        "fixed. The model was chosen for the exposure, so these are not the adjusters' own causal "
        "effects."
    )
    return [Table(shown if table["note"].any() else shown.drop(columns="note")), Text(note, "note")]


def _ratio_cells(ratio: float, lower: float, upper: float) -> tuple[str, str]:
    """Write a ratio and its interval with three digits, or more if the interval is narrow."""
    if not 0 < lower < upper < np.inf:
        return "", ""
    digits = int(np.clip(2 - np.floor(np.log10(np.log(upper / lower))), 3, 9))
    texts = [f"{value:#.{digits}g}".rstrip(".") for value in (ratio, lower, upper)]
    return texts[0], f"{texts[1]} to {texts[2]}"


def _clusters(curves: Standardized, ci_prob: float) -> list[Block]:
    blocks: list[Block] = []
    for k, column in enumerate(curves.roles.playing("groups")):
        draws = curves.posterior.draws["cluster_sd"][:, k]
        mean, lower, upper = draws.mean(), *np.quantile(draws, interval_probabilities(ci_prob))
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
        blocks += _labelled(curves, level, sections.sensitivity(curves.views[level], result))
    return blocks
