"""The sections about each covariate: those of a table, or the adjusters and clusters."""

from functools import partial

import numpy as np
import pandas as pd
from scipy.special import ndtri

from bnpclass.inference.posterior import interval_probabilities
from bnpclass.inputs.observations import Observations
from bnpclass.plots.features import plot_partial_dependence, plot_relevance
from bnpclass.plots.importance import draw_importance, leading
from bnpclass.plots.kinds import main_kind
from bnpclass.report.blocks import Block, Picture, Section, Table, Text
from bnpclass.report.findings import caption, main_figure
from bnpclass.report.subject import Subject
from bnpclass.results.adjusted.coefficients import shown_ratios
from bnpclass.results.importance import MIN_PROBABILITY, notable, tabulate
from bnpclass.results.statements.drivers import N_DESCRIBED
from bnpclass.results.statements.wording import chance, joined

_N_PAIRS = 2


def importance(subject: Subject) -> Section:
    heading, posterior = "Which covariates matter", subject.posterior
    if len(subject.terms) < 2:
        return heading, []
    table = tabulate(posterior, subject.terms, subject.ci_prob)
    rows = [
        {
            "covariate or pair": term
            + f" (with {row.get('judged_with')})" * bool(row.get("judged_with")),
            "importance": f"{row['mean']:.2g}",
            f"{subject.level} interval": f"{row['lower']:.2g} to {row['upper']:.2g}",
            "P(effect as estimated)": chance(row["probability"]),
        }
        for term, row in leading(table).iterrows()
    ]
    note = (
        f"A covariate's importance is the mean change in a row's {posterior.likelihood.value_name} "
        "when it takes that covariate from another row. A pair's is the part of such a change that "
        "adding their two effects would miss. Importance cannot be negative, so an interval above "
        "zero proves nothing: an effect counts as established where the draws agree on its "
        f"direction, and it passes what noise would give, with probability {MIN_PROBABILITY}."
    )
    picture = Picture.draw("Importance", partial(draw_importance, posterior, table))
    return heading, [picture, Table(pd.DataFrame(rows)), Text(note, "note")]


def shapes(subject: Subject) -> Section:
    posterior, terms = subject.posterior, subject.terms
    heading, names = "How they matter", posterior.observations.covariates.names
    if not terms:
        return heading, []
    singles = [names[term.covariates[0]] for term in terms if len(term.covariates) == 1]
    pairs = [term.covariates for term in notable(terms) if len(term.covariates) == 2]
    plot = partial(plot_partial_dependence, posterior, ci_prob=subject.ci_prob)
    blocks: list[Block] = [
        Picture.draw("Partial dependence", partial(plot, features=singles[:N_DESCRIBED])),
        caption(subject, "partial_dependence"),
    ]
    if main_kind(posterior) == "surface":
        blocks, pairs = main_figure(subject) + blocks, []
    for pair in pairs[:_N_PAIRS]:
        # The one with more values goes along the axis.
        by, along = sorted(pair, key=partial(_n_values, posterior.observations))
        lines = partial(plot, features=[names[along]], by=names[by])
        blocks.append(Picture.draw(f"{names[along]} by {names[by]}", lines))
    if "relevance" in posterior.draws:
        relevance = partial(plot_relevance, posterior, ci_prob=subject.ci_prob)
        blocks.append(Picture.draw("Feature relevance", relevance))
    return heading if len(terms) > 1 else "Curves", blocks


def _n_values(data: Observations, index: int) -> int:
    values = data.x[:, np.searchsorted(data.covariates.sources, index)]
    return len(data.covariates.columns[index].categories) or len(pd.unique(values))


def adjusters(subject: Subject) -> Section:
    if not (subject.adjusted and subject.adjusted.roles.playing("adjust")):
        return "Adjusters", []
    table, cut = shown_ratios(subject.adjusted, subject.ci_prob)
    ratio = subject.views.likelihood.ratio_words
    shown = pd.DataFrame(
        [(term, *_ratio_cells(*numbers), note) for term, *numbers, note in table.itertuples()],
        columns=["adjuster", ratio, f"{subject.level} interval", "note"],
    )
    note = (
        f"Each {ratio} is per unit of a number, with the exposure and the other adjusters held "
        "fixed. The model was chosen for the exposure, so these are not the adjusters' own causal "
        "effects."
    )
    if cut:
        note += f" The table shows only {joined(cut)}. coefficients() has them all."
    shown = shown if table["note"].any() else shown.drop(columns="note")
    return "Adjusters", [Table(shown), Text(note, "note")]


def _ratio_cells(ratio: float, lower: float, upper: float) -> tuple[str, str]:
    """Write a ratio and its interval with three digits, or more if the interval is narrow."""
    if not -np.inf < lower < upper < np.inf:
        return "", ""
    digits = int(np.clip(2 - np.floor(np.log10(np.log(upper / lower))), 3, 9)) if lower > 0 else 3
    texts = [f"{value:#.{digits}g}".rstrip(".") for value in (ratio, lower, upper)]
    return texts[0], f"{texts[1]} to {texts[2]}"


def clusters(subject: Subject) -> Section:
    blocks: list[Block] = []
    words = subject.views.likelihood
    for column, draws in subject.adjusted.cluster_spreads() if subject.adjusted else ():
        lower, upper = np.quantile(draws, interval_probabilities(subject.ci_prob))
        text = (
            f"The {len(column.categories):,} clusters of {column.name} differ with a standard "
            f"deviation of {draws.mean():#.3g} in the {words.link_name} ({subject.level} interval "
            f"{lower:#.3g} to {upper:#.3g})."
        )
        if words.ratio_name:
            ratio = np.exp(np.sqrt(2) * draws.mean() * ndtri(0.75))
            text += (
                f" For like rows in two clusters chosen at random, the median {words.ratio_words} "
                f"of the higher to the lower is {ratio:.2f}."
            )
        blocks.append(Text(text))
    return "Clusters", blocks
