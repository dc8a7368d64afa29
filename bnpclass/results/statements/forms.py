"""The finding of a piecewise fit: no change, a straight line, a smooth curve, a kink or a jump."""

from functools import partial
from typing import Any, NamedTuple

import pandas as pd
from scipy.special import softmax

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Outline
from bnpclass.results.statements.outlines import form_probabilities
from bnpclass.results.statements.thresholds import CROWDED, CUTOFF, MIN_ABRUPT, thresholds
from bnpclass.results.statements.wording import (
    Finding,
    Profile,
    chance,
    change_phrase,
    describe_largest,
    estimate,
    extremes_sentence,
    places,
    rate_name,
)

_SURE = 0.9
_MIN_JUMP = 2 / 3  # twice as likely as not; below `MIN_ABRUPT` it is called only probable
_MIN_FLAT = 0.6  # three times the prior odds
_MIN_PRIOR = 0.01  # of having no piece, and of having some: below it the prior has decided
_LEADS = {
    "no change": "The data show no change in {subject} with {name}.",
    "straight line": "{Subject} changes steadily with {name}: {line} describes the data.",
    "smooth curve": "{Subject} changes along a curve in {name}, with no clear kink or jump.",
    "kink": "{Subject} probably has a kink: its slope against {name} changes at one place.",
    "jump": "{Subject} jumps with {name}: the data support a threshold.",
    "probable jump": "{Subject} probably jumps with {name}: a threshold is likelier than a slope.",
    "unsure of change": "The data do not establish whether {subject} changes with {name}.",
    "unsure of bend": "{Subject} changes with {name}, and not as {line}. The data do not settle "
    "whether by a curve, a kink or a jump.",
    "unsure of form": "{Subject} changes with {name}, but the data do not settle in what form.",
    "two values": "{Subject} differs between the two values of {name}.",
    "presumed": "This prior decides in advance whether there are pieces, so the fit cannot test "
    "whether {subject} is flat, straight or bent against {name}.",
}
_CAVEATS = {
    "no change": "A change that is small, or confined to few observations, could have been missed.",
    "straight line": "A slight bend or a small jump could have been missed.",
    "kink": "A smooth curve with one bend, such as one that levels off, often passes for a kink. "
    "The data show that the slope changes about there, more surely than that it changes at once.",
    "jump": "A jump is a change too fast for these data to resolve: between neighboring values of "
    "{name} it could still be a steep slope.",
}


class _Voice(NamedTuple):
    """What the sentences are about."""

    data: Observations
    ci_prob: float
    axis: Axis

    def fill(self, template: str) -> str:
        likelihood, name = likelihood_of(self.data), self.data.covariates.names[0]
        subject, title, line = self.data.outcome, f"The term {self.data.outcome}", "a straight line"
        if likelihood.has_outcome:
            subject, title = (f"{the} {rate_name(self.data)}" for the in ("the", "The"))
            line += f" in the {likelihood.link_name}"
        if self.axis.ranks is not None or self.axis.log_from is not None:
            line += f" against the {'logarithm' if self.axis.ranks is None else 'rank'} of {name}"
        return template.format(subject=subject, Subject=title, name=name, line=line)


def form_finding(
    posterior: Posterior, outline: Outline, profile: Profile, ci_prob: float
) -> Finding:
    """Name the form that the data support, and give the probability of each."""
    voice = _Voice(posterior.observations, ci_prob, posterior.family.require_axis("A finding"))
    table = thresholds(posterior, ci_prob=ci_prob)
    cutoffs, table = table[table["note"] == CUTOFF], table[table["note"] != CUTOFF]
    abrupt = table["probability"] * table["probability_abrupt"]
    claimed = table[((abrupt >= _MIN_JUMP) | (table["kind"] == "kink")) & (table["note"] == "")]
    windows = claimed.loc[claimed["kind"] == "kink", ["window_lower", "window_upper"]]
    kinks = (voice.data.covariates.encode(list(ends)) for ends in windows.itertuples(index=False))
    probabilities = form_probabilities(posterior, outline, kinks)
    verdict = _verdict(probabilities, claimed, outline, len(profile.x))
    if claimed.empty and not _MIN_PRIOR < softmax(posterior.log_prior)[0] < 1 - _MIN_PRIOR:
        verdict = "presumed"
    kind = verdict if verdict in probabilities else "not established"
    found = describe_largest(claimed, partial(_place_sentence, voice))
    notes = _caveats(voice, verdict, table, outline)
    if verdict not in ("presumed", "two values"):
        notes.insert(0, _odds_sentence(voice, probabilities, outline))
    if outline.cutoffs:
        kind = "jump" if (cutoffs["probability"] >= _SURE).any() else "not established"
        at_cutoffs = [_cutoff_sentence(voice, row) for row in cutoffs.itertuples()]
        return Finding(kind, (*at_cutoffs, *found, *notes))
    extent = extremes_sentence(voice.data, profile, ci_prob)
    if verdict in ("no change", "unsure of change"):
        extent = f"On average it is {estimate(voice.data, profile.f.mean(axis=1), ci_prob)}."
    if verdict == "jump" and abrupt.max() < MIN_ABRUPT:
        verdict = "probable jump"
    return Finding(kind, (voice.fill(_LEADS[verdict]), *found, extent, *notes))


def _verdict(
    probabilities: dict[str, float], claimed: pd.DataFrame, outline: Outline, n_values: int
) -> str:
    """A kink or a jump is named only with its place. Stray ones turn up in draws of any curve."""
    for kind in ("jump", "kink"):
        if (claimed["kind"] == kind).any():
            return kind
    flat, line = probabilities["no change"], probabilities["straight line"]
    if flat >= _MIN_FLAT:
        return "no change"
    if flat > 1 - _SURE:
        return "unsure of change"
    if n_values == 2:
        return "two values"
    if line > 0.5:
        return "straight line"
    is_bent = flat + line <= 1 - _SURE and "ramp" in outline.shapes
    if is_bent and probabilities["smooth curve"] > 0.5:
        return "smooth curve"
    return "unsure of bend" if is_bent else "unsure of form"


def _place_sentence(voice: _Voice, row: Any) -> str:
    name, level = voice.data.covariates.names[0], percent(voice.ci_prob)
    lower, upper, start, end = places(
        voice.data, row.lower, row.upper, row.window_lower, row.window_upper
    )
    share = row.probability_kink if row.kind == "kink" else row.probability_abrupt
    text = (
        f"A {row.kind} lies between {name} {lower} and {upper} ({level} interval), and the "
        f"probability of one about there is {chance(row.probability * share)}."
    )
    change = change_phrase(voice.data, row, voice.ci_prob)
    return text if row.kind == "kink" else f"{text} From {start} to {end} it {change}."


def _cutoff_sentence(voice: _Voice, row: Any) -> str:
    return (
        f"At the cutoff of {places(voice.data, row.lower)[0]}, {voice.fill('{subject}')} "
        f"{change_phrase(voice.data, row, voice.ci_prob)}. From even odds, the probability of a "
        f"jump there is {chance(row.probability)}, and of a change of slope "
        f"{chance(row.probability_kink)}."
    )


def _odds_sentence(voice: _Voice, probabilities: dict[str, float], outline: Outline) -> str:
    labels = ["no change", voice.fill("{line}"), "a smooth curve", "a kink", "a jump"]
    allowed = [
        True,
        outline.slopes is not None,
        outline.shapes != ("jump",),
        *(shape in outline.shapes for shape in ("kink", "jump")),
    ]
    parts = [
        f"{label} ({chance(probability)})"
        for label, probability, is_allowed in zip(
            labels, probabilities.values(), allowed, strict=True
        )
        if is_allowed
    ]
    lead = "Apart from any jump and kink at a cutoff, the" if outline.cutoffs else "The"
    return (
        f"{lead} probabilities of the forms are: {', '.join(parts)}. Any jump counts, however "
        "small. A kink counts if it is the only bend or its place is clear."
    )


def _caveats(voice: _Voice, verdict: str, table: pd.DataFrame, outline: Outline) -> list[str]:
    if "ramp" not in outline.shapes and len(table):
        return [
            "This prior has no ramps, so a jump or kink in thresholds() may be part of a curve."
        ]
    if (table["note"] == CROWDED).any():
        crowded = "Values of {name} are crowded in places, where a slope can look abrupt. "
        return [voice.fill(crowded) + mention("Fit again with {scale='rank'} or {scale='log'}.")]
    return [voice.fill(_CAVEATS[verdict])] if verdict in _CAVEATS and not outline.cutoffs else []
