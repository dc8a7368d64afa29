"""The sections that say what was found, and draw it."""

from functools import partial

import numpy as np

from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.typical import typical_point
from bnpclass.plots.adjusted import plot_difference, plot_standardized
from bnpclass.plots.kinds import KINDS, main_kind
from bnpclass.plots.survival import plot_survival
from bnpclass.report.blocks import Block, Picture, Section, Text
from bnpclass.report.subject import Subject
from bnpclass.results.adjusted import wording
from bnpclass.results.curves import n_outputs
from bnpclass.results.effects import point_label
from bnpclass.results.extra import extra_of, extra_sd
from bnpclass.results.importance import notable
from bnpclass.results.statements.drivers import drivers
from bnpclass.results.statements.finding import finding
from bnpclass.results.statements.main_effect import main_effect
from bnpclass.results.statements.method import method as plain_method
from bnpclass.results.statements.spread import spread
from bnpclass.results.statements.wording import chance, two_digits

_MAX_DIFFERENCES = 3
_CAPTIONS = {
    "curve": "The posterior mean with a pointwise {level} band. Dots are observed {mean}s. "
    "Ticks mark {ticks}. Any shaded stretch has no data, and there the curve rests on the "
    "prior.",
    "surface": "The posterior mean and its uncertainty. Far from any data, both reflect the prior.",
    "partial_dependence": "The average {mean} if one covariate were set to each value in every "
    "row, estimated from a sample of the rows, with a pointwise {level} band.",
    "embedding": "The rows, placed so as to keep their distances as well as two dimensions can.",
    "term": "The posterior mean of {name}. Any band is a pointwise {level} interval. Every draw "
    "averages zero over the rows, so a band leaves out the uncertainty of the intercept. Any dots "
    "are the model's outcome, on an axis of its own.",
}


def conclusion(subject: Subject) -> Section:
    return "Finding", [*stated(subject), Text(_caveat(subject), "note")]


def stated(subject: Subject) -> list[Block]:
    """Return the finding, which the printed fit shares."""

    def write(_: str, view: Posterior) -> list[Block]:
        lead, *rest = _sentences(subject, view)
        if subject.has_one_curve:
            rest = [*main_effect(subject.views, view, subject.ci_prob), *rest]
        return [Text(lead, "lead"), *map(Text, rest)]

    notes = wording.comparison_sentences(subject.adjusted) if subject.adjusted else []
    notes += _extra_sentences(subject) + _relative_sentences(subject)
    return [*subject.for_each_view(write), *map(Text, notes)]


def _relative_sentences(subject: Subject) -> list[str]:
    if not subject.views.likelihood.is_relative:
        return []
    data = subject.views.pooled().observations
    return [
        f"Log odds are relative to {point_label(data, typical_point(data))}, within matched sets."
    ]


def _extra_sentences(subject: Subject) -> list[str]:
    posterior = subject.posterior
    extra = extra_of(posterior)
    if extra is None or (probability := np.mean((sd := extra_sd(posterior.draws)) > 0)) <= 0.5:
        return []
    words, name = posterior.likelihood, posterior.observations.covariates.names[0]
    return [
        f"The counts vary more between {'rows' if extra.is_by_row else f'values of {name}'} than "
        f"{words.adjective} ones, with probability {chance(probability)}: by a standard deviation "
        f"of about {two_digits(np.median(sd[sd > 0]))} in the {words.link_name}. The curve "
        "averages over this, and its intervals allow for it."
    ]


def _sentences(subject: Subject, view: Posterior) -> list[str]:
    if subject.views.is_curved:
        return list(finding(view, subject.ci_prob).sentences)
    if subject.adjusted:
        return wording.level_sentences(subject.adjusted, view, subject.ci_prob)
    overall = spread(view) if n_outputs(view) == 1 else []
    if not subject.terms:
        return overall
    terms = notable(subject.terms)
    lead, *details = drivers(view, terms, subject.ci_prob)
    is_named = any(len(term.covariates) == 1 for term in terms)
    return [lead, *overall[-1:], *details] if is_named else [*overall, lead]


def _caveat(subject: Subject) -> str:
    if subject.adjusted:
        return wording.caveat(subject.adjusted)
    if not subject.posterior.likelihood.has_outcome:
        return (
            f"{subject.posterior.outcome_name} is one term of a larger model. Its units, what it "
            "is adjusted for and whether that model fits the data all depend on the rest, which "
            "this report does not check."
        )
    shared = (
        "Each covariate's effect is given the others in the fit. Covariates that carry the same "
        "information share it, so one may seem not to matter although it would alone. "
    )
    others = "other variables" if subject.views.is_curved else "variables outside the fit"
    data = subject.posterior.observations
    others += " apart from those matched on" * (data.sets is not None)
    is_independent = data.sets is None and not (data.design and data.design.has_psus)
    return (
        shared
        * (len(subject.terms) > 1)
        + f"This is an unadjusted association: it takes no account of {others}, and by itself it "
        "shows no cause."
        + " The rows are assumed independent: repeated measures or clusters would make the "
        "intervals too narrow." * is_independent
    )


def estimate(subject: Subject) -> Section:
    """Draw the main figure, unless that is left to the sections about covariates."""
    curves, risk = subject.adjusted, subject.views.likelihood.risk_name
    if subject.has_one_curve and subject.views.likelihood.is_relative:
        return "Curve", []  # the section on the effect has it
    if curves is None:
        blocks = [] if subject.terms else main_figure(subject)
        return "Curve" if subject.views.is_curved else "Surface", blocks
    crude = curves.crude()
    text = (
        f"The standardized {risk} is the average {risk} if {wording.setting(curves)} were set to "
        "each value in every row, with all else as observed."
    ) + " The crude estimate comes from the same model without the adjusters." * bool(crude)
    plot = partial(plot_standardized, curves, ci_prob=subject.ci_prob, crude=crude)
    blocks = [Picture.draw(f"The standardized {risk}", plot), Text(text, "note")]
    return "Curve" if curves.is_curved else f"{risk.capitalize()}s", blocks


def over_time(subject: Subject) -> Section:
    if subject.posterior.observations.entry is None or subject.terms:
        return "Risk against time", []
    plot = partial(plot_survival, subject.views, ci_prob=subject.ci_prob)
    return "Risk against time", [Picture.draw("The risk against time", plot)]


def main_figure(subject: Subject) -> list[Block]:
    posterior, kind = subject.posterior, main_kind(subject.posterior)
    options = {} if kind == "embedding" else {"ci_prob": subject.ci_prob}
    plot, words = partial(KINDS[kind], posterior, **options), posterior.likelihood
    picture = Picture.draw(f"The estimated {words.mean_name}", plot)
    return [picture, caption(subject, kind if words.has_outcome else "term")]


def caption(subject: Subject, kind: str) -> Text:
    words, name = subject.views.likelihood, subject.posterior.outcome_name
    ticks = "rows with events (top) and without (bottom)" if words.is_probability else "the rows"
    text = _CAPTIONS[kind].format(level=subject.level, mean=words.mean_name, ticks=ticks, name=name)
    return Text(text, "note")


def differences(subject: Subject) -> Section:
    heading, curves = f"Differences by {subject.views.name}", subject.adjusted
    if curves is None:
        return heading, []
    plot = partial(plot_difference, curves, ci_prob=subject.ci_prob)
    pictures = [
        Picture.draw("The difference between two levels", partial(plot, a=level))
        for level in list(curves.views)[1 : 1 + _MAX_DIFFERENCES]
    ]
    return heading, [*map(Text, wording.shape_sentences(curves)), *pictures]


def method(subject: Subject) -> Section:
    curves, ci_prob = subject.adjusted, subject.ci_prob
    text = wording.method(curves, ci_prob) if curves else plain_method(subject.posterior, ci_prob)
    return "Method", [Text(text)]
