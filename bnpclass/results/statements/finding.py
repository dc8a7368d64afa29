"""What a fit of one covariate shows, in words: no change, a trend, a threshold, or none of them."""

from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inference.settings import CI_PROB
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Jumps
from bnpclass.results.checks.dispersion import has_line, overdispersion, overdispersion_warning
from bnpclass.results.statements.forms import form_finding
from bnpclass.results.statements.thresholds import CROWDED, MIN_ABRUPT, raises_odds, thresholds
from bnpclass.results.statements.wording import (
    Finding,
    Profile,
    abrupt_sentence,
    chance,
    change_phrase,
    describe_largest,
    estimate,
    extremes_sentence,
    find_profile,
    places,
    rate_name,
)

_MAX_SHARP = 0.1  # the probability of a dominant sharp jump up to which a change is called gradual
_MAX_FLAT = 0.05  # the probability of a flat curve below which the rate is said to change
_PRESUMED = (
    "This prior fixes in advance whether changes are sharp: a jump may be a step in a trend."
)
_CROWDED = "Values of {} are crowded in places, and on this scale a slope can look abrupt."
_REMEDY = "To test for a threshold, fit again with the default prior, Piecewise()."


def finding(posterior: Posterior, ci_prob: float = CI_PROB) -> Finding:
    """Say whether and how the rate changes with the covariate."""
    data = posterior.observations
    if not has_line(data):
        raise ValueError("A finding needs a fit of one covariate of numbers or dates.")
    if (ratio := overdispersion(posterior)) and np.ptp(data.x):
        lead = (
            f"The counts vary more than {posterior.likelihood.adjective} ones, so this fit cannot "
            f"say how the {rate_name(data)} changes with {data.covariates.names[0]}."
        )
        return Finding("not established", (lead, overdispersion_warning(posterior, ratio)))
    if len((profile := find_profile(posterior)).x) < 2:
        reason = "The data hold fewer than two values of {}, so they cannot show a change."
        return Finding("not established", (reason.format(data.covariates.names[0]),))
    if (outline := posterior.family.outline(posterior.draws)) is not None:
        return form_finding(posterior, outline, profile, ci_prob)
    jumps = posterior.family.list_jumps(posterior.draws)
    result = _judge(posterior, jumps, profile, ci_prob)
    if jumps is None or not jumps.direction:
        return result
    excluded = "fall" if jumps.direction > 0 else "rise"
    caveat = f"The prior is monotone, so a {excluded} would not show in this fit."
    return Finding(result.kind, (*result.sentences, caveat))


def _judge(posterior: Posterior, jumps: Jumps | None, profile: Profile, ci_prob: float) -> Finding:
    data = posterior.observations
    name, rate = data.covariates.names[0], rate_name(data)
    table = pd.DataFrame() if jumps is None else thresholds(posterior, ci_prob=ci_prob)
    can_tell = jumps is not None and 0 < jumps.sharp_probability < 1
    if jumps is not None and can_tell and (abrupt := _is_threshold(table, jumps)).any():
        return Finding("threshold", _threshold_sentences(data, table, abrupt, ci_prob))
    flat, prior_flat = _flat_probabilities(posterior)
    if not _changes(profile, flat, prior_flat):
        return _without_change(
            data, profile, flat, prior_flat, jumps.direction if jumps else 0, ci_prob
        )
    if jumps is not None and can_tell:
        return _trend_or_undecided(data, profile, table, jumps, ci_prob)
    extent = extremes_sentence(data, profile, ci_prob)
    lead = f"The {rate} changes with {name}, but this fit cannot tell a threshold from a trend."
    windows = _window_sentences(data, table, ci_prob)
    return Finding("not established", (lead, extent, *windows, f"{_PRESUMED} {_REMEDY}"))


def _flat_probabilities(posterior: Posterior) -> tuple[float, float]:
    """Return the posterior and prior probability of a single cell."""
    least, prior = posterior.family.min_count, np.exp(posterior.log_prior)
    return float(posterior.count_probabilities()[least]), float(prior[least] / prior.sum())


def _changes(profile: Profile, flat: float, prior_flat: float) -> bool:
    """A prior that all but excludes a flat curve cannot vouch for a change; a large one can."""
    difference = profile.f[:, profile.end] - profile.f[:, profile.start]
    is_large = abs(difference.mean()) > 4 * difference.std()
    is_refuted = prior_flat >= 0.1 and raises_odds(1 - flat, 1 - prior_flat, 10)
    return flat <= _MAX_FLAT and (is_large or is_refuted)


def _is_threshold(table: pd.DataFrame, jumps: Jumps) -> pd.Series:
    abrupt = table["probability"] * table["probability_abrupt"]
    is_sure = (abrupt >= MIN_ABRUPT) & raises_odds(abrupt, jumps.sharp_probability)
    return is_sure & (table["note"] != CROWDED)


def _threshold_sentences(
    data: Observations, table: pd.DataFrame, abrupt: pd.Series, ci_prob: float
) -> tuple[str, ...]:
    name = data.covariates.names[0]
    sentences = [
        f"The {rate_name(data)} changes abruptly with {name}: the data support a threshold.",
        *_window_sentences(data, table[abrupt], ci_prob),
    ]
    if not abrupt.all():
        sentences.append("It also changes elsewhere, where the change may be gradual.")
    sentences.append(
        f"Abrupt means too fast for these data to resolve: a change between neighboring values of "
        f"{name} could still be a steep slope."
    )
    return tuple(sentences)


def _trend_or_undecided(
    data: Observations, profile: Profile, table: pd.DataFrame, jumps: Jumps, ci_prob: float
) -> Finding:
    name, rate = data.covariates.names[0], rate_name(data)
    largest_sharp = np.where(jumps.widths == 0, abs(jumps.sizes), 0).max(axis=1, initial=0)
    sharp = float(np.mean(2 * largest_sharp > np.ptp(profile.f, axis=1)))
    odds = f"The probability that one sharp jump makes half the change or more is {chance(sharp)}."
    suspects = table[table["probability_abrupt"] >= 0.5]
    is_gradual = sharp <= _MAX_SHARP and raises_odds(1 - sharp, 1 - jumps.sharp_probability)
    if is_gradual and suspects.empty:
        lead = f"The {rate} changes gradually with {name}: the data support a trend."
        return Finding("gradual trend", (lead, extremes_sentence(data, profile, ci_prob), odds))
    remedy = f"More observations at closely spaced values of {name} would tell."
    if (suspects["note"] == CROWDED).any():
        remedy = f"{_CROWDED.format(name)} {_REMEDY}"
    return Finding(
        "not established",
        (
            f"The {rate} changes with {name}, but the data do not settle whether abruptly.",
            extremes_sentence(data, profile, ci_prob),
            *(_window_sentences(data, suspects, ci_prob) or [odds]),
            remedy,
        ),
    )


def _without_change(
    data: Observations,
    profile: Profile,
    flat: float,
    prior_flat: float,
    direction: int,
    ci_prob: float,
) -> Finding:
    name, rate = data.covariates.names[0], rate_name(data)
    if direction:
        allowed = "rises" if direction > 0 else "falls"
        lead = f"The data do not show that the {rate} {allowed} with {name}."
        return Finding("not established", (lead,))
    odds = (
        f"The probability that it is the same throughout is {chance(flat)}, against "
        f"{chance(prior_flat)} before seeing the data."
    )
    if flat > 0.5 and prior_flat < 1 and raises_odds(flat, prior_flat):
        level = estimate(data, profile.f.mean(axis=1), ci_prob)
        first, last = data.covariates.format(profile.x[[0, -1]])
        return Finding(
            "no change",
            (
                f"The data show no change in the {rate} with {name}.",
                f"From {name} {first} to {last} it is about {level}.",
                odds,
                "A change that is small, or confined to few observations, could have been missed.",
            ),
        )
    return Finding(
        "not established",
        (f"The data do not establish whether the {rate} changes with {name}.", odds),
    )


def _window_sentences(data: Observations, table: pd.DataFrame, ci_prob: float) -> list[str]:
    return describe_largest(table, lambda row: _window_sentence(data, row, ci_prob))


def _window_sentence(data: Observations, row: Any, ci_prob: float) -> str:
    lower, upper, start, end = places(
        data, row.lower, row.upper, row.window_lower, row.window_upper
    )
    text = (
        f"Between {data.covariates.names[0]} {start} and {end} it "
        f"{change_phrase(data, row, ci_prob)}, with {row.events_left:,} events in "
        f"{row.trials_left:,} trials before and {row.events_right:,} in {row.trials_right:,} after."
    )
    if (start, end) != (lower, upper):
        text += f" The jump lies between {lower} and {upper} ({percent(ci_prob)} interval)."
    if not hasattr(row, "probability_abrupt") or row.note == CROWDED:
        return text
    return f"{text} {abrupt_sentence(row)}"
