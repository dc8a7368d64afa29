"""The report's account of several covariates or classes: which matter, and how."""

from functools import partial

import pandas as pd

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.plots.calibration import plot_calibration
from bnpclass.plots.features import plot_partial_dependence, plot_relevance
from bnpclass.plots.importance import draw_importance, leading
from bnpclass.plots.kinds import main_kind
from bnpclass.report import sections
from bnpclass.report.blocks import Block, Picture, Table, Text
from bnpclass.results import importance
from bnpclass.results.statements.drivers import N_DESCRIBED, drivers
from bnpclass.results.statements.spread import spread
from bnpclass.results.statements.wording import chance

_N_PAIRS = 2


def applies(posterior: Posterior) -> bool:
    """Return whether there are covariates to compare, or classes to follow along one."""
    data = posterior.observations
    is_several = len(data.covariates.names) > 1 or data.labels is not None
    return is_several and bool(data.trials.any()) and not posterior.is_latent


def content(posterior: Posterior, ci_prob: float) -> dict[str, list[Block]]:
    """Return the sections that say what was found."""
    terms = importance.find_terms(posterior)
    notable = importance.notable(terms)
    lead, *details = drivers(posterior, notable, ci_prob)
    overall = spread(posterior) if posterior.observations.labels is None else []
    is_several = len(posterior.observations.covariates.names) > 1
    is_named = any(len(term.covariates) == 1 for term in notable)
    lead, *rest = [lead, *overall[-1:], *details] if is_named else [*overall, lead]
    caveat = (
        "Each covariate's effect is given the others in the fit. Covariates that carry the same "
        "information share it, so one may seem not to matter although it would alone. "
    )
    return {
        "Finding": [
            Text(lead, "lead"),
            *map(Text, rest),
            Text(caveat * is_several + sections.caveat(posterior), "note"),
        ],
        "Which covariates matter": _importance(posterior, terms, ci_prob) if is_several else [],
        "How they matter" if is_several else "Curves": _shapes(posterior, terms, notable, ci_prob),
    }


def _importance(posterior: Posterior, terms: list[importance.Term], ci_prob: float) -> list[Block]:
    table = importance.tabulate(posterior, terms, ci_prob)
    rows = [
        {
            "covariate or pair": term,
            "importance": f"{row['mean']:.2g}",
            f"{percent(ci_prob)} interval": f"{row['lower']:.2g} to {row['upper']:.2g}",
            "P(effect as estimated)": chance(row["probability"]),
        }
        for term, row in leading(table).iterrows()
    ]
    note = (
        "A covariate's importance is the mean change in a row's probability when it takes that "
        "covariate from another row. A pair's is the part of such a change that adding their two "
        "effects would miss. Importance cannot be negative, so an interval above zero proves "
        "nothing: an effect counts as established where the draws agree on its direction with "
        f"probability {importance.MIN_PROBABILITY} or more."
    )
    picture = Picture.draw("Importance", partial(draw_importance, posterior, table))
    return [picture, Table(pd.DataFrame(rows)), Text(note, "note")]


def _shapes(
    posterior: Posterior,
    terms: list[importance.Term],
    notable: list[importance.Term],
    ci_prob: float,
) -> list[Block]:
    names = posterior.observations.covariates.names
    singles = [names[term.covariates[0]] for term in terms if len(term.covariates) == 1]
    plot = partial(plot_partial_dependence, posterior, ci_prob=ci_prob)
    blocks: list[Block] = [
        Picture.draw("Partial dependence", partial(plot, features=singles[:N_DESCRIBED])),
        sections.caption("partial_dependence", ci_prob),
    ]
    if main_kind(posterior) == "surface":
        blocks, notable = sections.estimate(posterior, ci_prob) + blocks, []
    for term in [term for term in notable if len(term.covariates) == 2][:_N_PAIRS]:
        # The one with more values goes along the axis.
        by, along = sorted(term.covariates, key=partial(_n_values, posterior))
        pair = partial(plot, features=[names[along]], by=names[by])
        blocks.append(Picture.draw(f"{names[along]} by {names[by]}", pair))
    if "relevance" in posterior.draws:
        relevance = partial(plot_relevance, posterior, ci_prob=ci_prob)
        blocks.append(Picture.draw("Feature relevance", relevance))
    return blocks


def _n_values(posterior: Posterior, index: int) -> int:
    data = posterior.observations
    values = data.x[:, data.covariates.sources == index]
    return values.shape[1] if values.shape[1] > 1 else len(pd.unique(values[:, 0]))


def calibration(posterior: Posterior, ci_prob: float) -> list[Block]:
    """Return the posterior predictive check of several classes."""
    text = (
        "For each class, rows are grouped by its predicted probability. The same data were "
        "fitted, so this can reveal misfit, but does not measure accuracy on new data."
    )
    plot = partial(plot_calibration, posterior, ci_prob=ci_prob)
    return [Text(text), Picture.draw("Observed against predicted rates", plot)]
