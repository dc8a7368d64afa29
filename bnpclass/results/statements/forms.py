"""The finding of a piecewise fit: no change, a straight line, a smooth curve, a kink or a jump."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Outline
from bnpclass.results.statements.outlines import form_probabilities, prior_of_a_line
from bnpclass.results.statements.thresholds import CUTOFF, MIN_ABRUPT, find_thresholds
from bnpclass.results.statements.wording import (
    Finding,
    Profile,
    abrupt_sentence,
    chance,
    change_phrase,
    describe_largest,
    estimate,
    extremes_sentence,
    places,
    rate_name,
    slope_phrase,
    told,
)

_SURE = 0.9
_MIN_FLAT = 0.6  # three times the prior odds
_MIN_PRIOR = 0.01  # of having no piece, and of having some: below it the prior has decided
_LEADS = {
    "no change": "The data show no change in {subject} with {name}.",
    "straight line": "{Subject} changes steadily with {name}: {line} describes the data.",
    "smooth curve": "{Subject} changes along a curve in {name}, with no clear kink or jump.",
    "kink": "{Subject} has a kink: its slope against {name} changes at one place.",
    "jump": "{Subject} jumps with {name}: the data support a threshold.",
    "probable jump": "{Subject} probably jumps with {name}: a threshold is likelier than a slope.",
    "unsure of change": "The data do not establish whether {subject} changes with {name}.",
    "unsure of bend": "{Subject} changes with {name}, and not as {line}. The data do not settle "
    "whether by a curve, a kink or a jump.",
    "unsure of form": "{Subject} changes with {name}, but the data do not settle in what form.",
    "two values": "{Subject} differs between the two values of {name}.",
    "presumed": "This prior decides in advance whether the curve departs from a line, so the fit "
    "cannot test whether {subject} is flat, straight or bent against {name}.",
}
_CAVEATS = {
    "no change": "A change that is small, or confined to few observations, could have been missed.",
    "straight line": "A slight bend or a small jump could have been missed.",
    "jump": "A jump is a change too fast for these data to resolve: between neighboring values of "
    "{name} it could still be a steep slope.",
}


class _Voice(NamedTuple):
    """What the sentences are about."""

    data: Observations
    ci_prob: float
    against: str  # what a straight line is straight in, unless that goes without saying

    def fill(self, template: str) -> str:
        likelihood, name = likelihood_of(self.data), self.data.covariates.names[0]
        subject, title, line = self.data.outcome, f"The term {self.data.outcome}", "a straight line"
        if likelihood.has_outcome:
            subject, title = (f"{the} {rate_name(self.data)}" for the in ("the", "The"))
            if likelihood.has_rival:  # a risk also follows the other causes
                event = f"cause-specific hazard of {self.data.outcome} = {self.data.positive}"
                subject, title = f"the {event}", f"The {event}"
            line += f" in the {likelihood.link_name}"
        line += self.against.format(name=name)
        return template.format(subject=subject, Subject=title, name=name, line=line)


def forms(posterior: Posterior) -> pd.Series:
    """Return the probability of each of the five forms."""
    outline = posterior.family.outline(posterior.draws)
    if outline is None or not posterior.observations.trials.any():
        raise ValueError(
            "forms() needs a fit of Piecewise to data with two classes and one covariate of "
            "numbers or dates. Fit again, or compare points with contrast()."
        )
    table, bends = find_thresholds(posterior)
    return form_probabilities(posterior, outline, table[table["note"] != CUTOFF], bends)


def _against(axis: Axis, outline: Outline, x: np.ndarray) -> str:
    """Name the scale on which the draws that are lines are straight."""
    if axis.ranks is not None:
        return " against the rank of {name}"
    if axis.log_from is None and not axis.bend:
        return ""
    positive = x[x > 0].min(initial=np.inf)
    is_log = not axis.bend or (axis.bend[0] == 0 <= axis.lower and axis.bend[1] <= positive)
    curved = (
        "the logarithm of {name}" if is_log else "{name} with its long tail drawn in by arcsinh"
    )
    raw = 0.0
    if outline.is_raw is not None:
        n_bends = (outline.kinds != "").sum(axis=1) + np.asarray(outline.is_smooth).astype(bool)
        raw = outline.is_raw[n_bends == n_bends.min()].mean()
    return " against " + " or ".join(
        ["{name} itself"] * int(raw > 1 - _SURE) + [curved] * int(raw < _SURE)
    )


def form_finding(
    posterior: Posterior, outline: Outline, profile: Profile, ci_prob: float
) -> Finding:
    """Name the form that the data support, and give the probability of each."""
    data, axis = posterior.observations, posterior.family.require_axis("A finding")
    voice = _Voice(data, ci_prob, _against(axis, outline, profile.x))
    table, bends = find_thresholds(posterior, ci_prob)
    cutoffs, table = table[table["note"] == CUTOFF], table[table["note"] != CUTOFF]
    abrupt, claimed = table["probability"] * table["probability_abrupt"], table[table["note"] == ""]
    probabilities = form_probabilities(posterior, outline, table, bends)
    verdict = _verdict(probabilities, claimed, outline, len(profile.x))
    plain = prior_of_a_line(posterior, outline)
    if claimed.empty and not _MIN_PRIOR < plain < 1 - _MIN_PRIOR:
        verdict = "presumed"
    kind = verdict if verdict in probabilities else "not established"
    found = describe_largest(table, partial(_place_sentence, voice))
    notes = _caveats(voice, verdict, table, outline)
    if verdict not in ("presumed", "two values"):
        notes.insert(0, _odds_sentence(voice, probabilities, outline))
    if outline.cutoffs:
        kind = "jump" if (cutoffs["probability"] >= _SURE).any() else "not established"
        at_cutoffs = [_cutoff_sentence(voice, row) for row in cutoffs.itertuples()]
        return Finding(kind, (*at_cutoffs, *found, *notes))
    extent, gaps = (
        extremes_sentence(data, profile, ci_prob),
        np.diff(profile.f[:, [profile.start, profile.end]]),
    )
    is_moved_by_others = posterior.likelihood.has_rival and abs(gaps.mean()) > 3 * gaps.std()
    if verdict in ("no change", "unsure of change") and not is_moved_by_others:
        extent = f"On average, {told(data)} is {estimate(data, profile.f.mean(axis=1), ci_prob)}."
    if verdict == "jump" and abrupt.max() < MIN_ABRUPT:
        verdict = "probable jump"
    return Finding(kind, (voice.fill(_LEADS[verdict]), *found, extent, *notes))


def _verdict(
    probabilities: pd.Series, claimed: pd.DataFrame, outline: Outline, n_values: int
) -> str:
    """A kink or a jump is named only with its place. Stray ones turn up in draws of any curve."""
    for kind in ("jump", "kink"):
        if (claimed["kind"] == kind).any():
            return kind
    flat, line = probabilities["no change"], probabilities["straight line"]
    if len(claimed):  # a listed change rules out a line
        flat = line = 0.0
    if flat >= _MIN_FLAT:
        return "no change"
    if flat > 1 - _SURE:
        return "unsure of change"
    if n_values == 2:
        return "two values"
    if line > 0.5:
        return "straight line"
    is_bent = flat + line <= 1 - _SURE and _can_curve(outline)
    if is_bent and probabilities["smooth curve"] > 0.5:
        return "smooth curve"
    return "unsure of bend" if is_bent else "unsure of form"


def _can_curve(outline: Outline) -> bool:
    return "ramp" in outline.shapes or outline.is_smooth is not None


def _place_sentence(voice: _Voice, row: Any) -> str:
    name, level = voice.data.covariates.names[0], percent(voice.ci_prob)
    ends = row.location, row.lower, row.upper, row.window_lower, row.window_upper
    if row.kind in ("jump", "ramp"):
        lower, upper, start, end = places(voice.data, *ends[1:])
        return (
            f"A {row.kind} lies between {name} {lower} and {upper} ({level} interval). From "
            f"{start} to {end} {told(voice.data)} "
            f"{change_phrase(voice.data, row, voice.ci_prob)}. " + abrupt_sentence(row)
        )
    at, lower, upper = places(voice.data, *ends[:3])
    scale = likelihood_of(voice.data)
    unit = "day" if voice.data.covariates.is_date else f"unit of {name}"
    corner = f" That it is a sharp corner has probability {chance(row.probability_kink)}."
    return (
        f"A {row.kind} lies at {name} {at} ({level} interval {lower} to {upper}), with probability "
        f"{chance(row.probability)}. The slope{f' of the {scale.link_name}' * scale.has_outcome} "
        f"per {unit} is {slope_phrase(row, 'before')} before it and {slope_phrase(row, 'after')} "
        "after."
    ) + corner * (row.kind == "bend")


def _cutoff_sentence(voice: _Voice, row: Any) -> str:
    return (
        f"At the cutoff of {places(voice.data, row.lower)[0]}, {voice.fill('{subject}')} "
        f"{change_phrase(voice.data, row, voice.ci_prob)}. From even odds, the probability of a "
        f"jump there is {chance(row.probability)}, and of a change of slope "
        f"{chance(row.probability_kink)}."
    )


def _odds_sentence(voice: _Voice, probabilities: pd.Series, outline: Outline) -> str:
    labels = ["no change", voice.fill("{line}"), "a smooth curve", "a kink", "a jump"]
    allowed = [
        True,
        outline.slopes is not None,
        outline.shapes != ("jump",) or _can_curve(outline),
        *(shape in outline.shapes for shape in ("kink", "jump")),
    ]
    parts = [
        f"{label} ({chance(probability)})"
        for label, probability, is_allowed in zip(labels, probabilities, allowed, strict=True)
        if is_allowed
    ]
    lead = "Apart from any jump and kink at a cutoff, the" if outline.cutoffs else "The"
    text = f"{lead} probabilities of the forms are: {', '.join(parts)}."
    curved = 1 - probabilities["no change"] - probabilities["straight line"]
    return text + f" That it is not a line has probability {chance(curved)}." * allowed[1]


def _caveats(voice: _Voice, verdict: str, table: pd.DataFrame, outline: Outline) -> list[str]:
    if not _can_curve(outline) and len(table):
        return [
            "This prior has no ramps, so a jump or kink in thresholds() may be part of a curve."
        ]
    return [voice.fill(_CAVEATS[verdict])] if verdict in _CAVEATS and not outline.cutoffs else []
