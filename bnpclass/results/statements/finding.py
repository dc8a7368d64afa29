"""What a fit of one covariate shows, in words: no change, a trend, a threshold, or none of them."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import (
    CI_PROB,
    Posterior,
    evenly_spaced,
    interval_probabilities,
    percent,
)
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Jumps
from bnpclass.results.statements.thresholds import CROWDED, raises_odds, thresholds

MIN_ABRUPT = 0.75  # the probability of an abrupt change from which it is called a threshold
_MAX_SHARP = 0.1  # the probability of a dominant sharp jump up to which a change is called gradual
_MAX_FLAT = 0.05  # the probability of a flat curve below which the rate is said to change
_N_POINTS = 300
_MAX_LISTED = 5


@dataclass(frozen=True)
class Finding:
    """`kind` is "no change", "gradual trend", "threshold" or "not established"."""

    kind: str
    sentences: tuple[str, ...]  # plain text, with the conclusion first


class _Profile(NamedTuple):
    """Draws of f at observed values, and where their mean is lowest and highest."""

    x: np.ndarray
    f: np.ndarray
    start: int  # the earlier of the two extremes
    end: int


def finding(posterior: Posterior, ci_prob: float = CI_PROB) -> Finding:
    """Say whether and how the rate changes with the covariate."""
    data = posterior.observations
    if data.x.shape[1] != 1 or data.covariates.is_pairwise:
        raise ValueError("A finding needs a fit of one covariate of numbers or dates.")
    jumps = posterior.family.list_jumps(posterior.draws)
    result = _judge(posterior, jumps, ci_prob)
    if jumps is None or not jumps.direction:
        return result
    excluded = "fall" if jumps.direction > 0 else "rise"
    caveat = f"The prior is monotone, so a {excluded} would not show in this fit."
    return Finding(result.kind, (*result.sentences, caveat))


def _judge(posterior: Posterior, jumps: Jumps | None, ci_prob: float) -> Finding:
    data = posterior.observations
    name, rate = data.covariates.names[0], rate_name(data)
    profile = _profile(posterior)
    if len(profile.x) < 2:
        reason = f"The data hold fewer than two values of {name}, so they cannot show a change."
        return Finding("not established", (reason,))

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
    return Finding(
        "not established",
        (
            f"The {rate} changes with {name}, but this fit cannot tell a threshold from a trend.",
            _extremes_sentence(data, profile, ci_prob),
            *_window_sentences(data, table, ci_prob),
            "This prior fixes in advance whether changes are sharp: a jump may be a step in a "
            "trend. To test for a threshold, fit again with SmoothStepFunction() or, on the "
            "command line, --prior smooth-step.",
        ),
    )


def _profile(posterior: Posterior) -> _Profile:
    data = posterior.observations
    observed = np.unique(data.x[:, 0][data.trials > 0])
    x = observed[evenly_spaced(len(observed), _N_POINTS)]
    if len(x) < 2:
        return _Profile(x, np.empty((0, 0)), 0, 0)
    f = posterior.evaluate(x[:, None])
    # An extreme counts only as far as it is sure, so a noisy edge is not chosen over the bulk.
    mean, deviation = f.mean(axis=0), f.std(axis=0)
    start, end = sorted((int((mean + deviation).argmin()), int((mean - deviation).argmax())))
    return _Profile(x, f, start, end) if start < end else _Profile(x, f, 0, len(x) - 1)


def _flat_probabilities(posterior: Posterior) -> tuple[float, float]:
    """Return the posterior and prior probability of a single cell."""
    least, prior = posterior.family.min_count, np.exp(posterior.log_prior)
    return float(posterior.count_probabilities()[least]), float(prior[least] / prior.sum())


def _changes(profile: _Profile, flat: float, prior_flat: float) -> bool:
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
    data: Observations, profile: _Profile, table: pd.DataFrame, jumps: Jumps, ci_prob: float
) -> Finding:
    name, rate = data.covariates.names[0], rate_name(data)
    largest_sharp = np.where(jumps.widths == 0, abs(jumps.sizes), 0).max(axis=1, initial=0)
    sharp = float(np.mean(2 * largest_sharp > np.ptp(profile.f, axis=1)))
    odds = f"The probability that one sharp jump makes half the change or more is {_chance(sharp)}."
    suspects = table[table["probability_abrupt"] >= 0.5]
    is_gradual = sharp <= _MAX_SHARP and raises_odds(1 - sharp, 1 - jumps.sharp_probability)
    if is_gradual and suspects.empty:
        lead = f"The {rate} changes gradually with {name}: the data support a trend."
        return Finding("gradual trend", (lead, _extremes_sentence(data, profile, ci_prob), odds))
    remedy = f"More observations at closely spaced values of {name} would tell."
    if (suspects["note"] == CROWDED).any():
        remedy = (
            f"Values of {name} are crowded in places, and on this scale a slope can look "
            "abrupt. To tell the two apart, fit again with scale='rank' or, on the command line, "
            "--scale rank."
        )
    return Finding(
        "not established",
        (
            f"The {rate} changes with {name}, but the data do not settle whether abruptly.",
            _extremes_sentence(data, profile, ci_prob),
            *(_window_sentences(data, suspects, ci_prob) or [odds]),
            remedy,
        ),
    )


def _without_change(
    data: Observations,
    profile: _Profile,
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
        f"The probability that it is the same throughout is {_chance(flat)}, against "
        f"{_chance(prior_flat)} before seeing the data."
    )
    if flat > 0.5 and prior_flat < 1 and raises_odds(flat, prior_flat):
        level = _estimate(profile.f.mean(axis=1), ci_prob)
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


def _extremes_sentence(data: Observations, profile: _Profile, ci_prob: float) -> str:
    name, ends = data.covariates.names[0], [profile.start, profile.end]
    first, last = profile.f[:, ends].T
    verb = "rises" if last.mean() > first.mean() else "falls"
    at_first, at_last = data.covariates.format(profile.x[ends])
    sentence = (
        f"It {verb} from {_estimate(first, ci_prob)} at {name} {at_first} "
        f"to {_estimate(last, ci_prob)} at {name} {at_last}."
    )
    rising = profile.f.mean(axis=0) * np.sign(last.mean() - first.mean())
    margin = 2 * profile.f.std(axis=0)
    if (np.maximum.accumulate(rising - margin) > rising + margin).any():
        return f"{sentence} It also turns: in places it moves the other way."
    return sentence


def _window_sentences(data: Observations, table: pd.DataFrame, ci_prob: float) -> list[str]:
    """Describe the largest changes, from the left."""
    if table.empty:
        return []
    listed = table.loc[table["change"].abs().nlargest(_MAX_LISTED).index].sort_index()
    sentences = [_window_sentence(data, row, ci_prob) for row in listed.itertuples()]
    if len(listed) < len(table):
        sentences.append("thresholds() lists further, smaller changes.")
    return sentences


def _window_sentence(data: Observations, row: Any, ci_prob: float) -> str:
    covariates = data.covariates
    ends = [row.lower, row.upper, row.window_lower, row.window_upper]
    lower, upper, start, end = covariates.format(covariates.encode(ends)[:, 0])
    is_wider = (start, end) != (lower, upper)
    sign = np.sign(row.change)
    least, most = sorted([sign * row.change_lower, sign * row.change_upper])
    text = (
        f"Between {covariates.names[0]} {start} and {end} it {'rises' if sign > 0 else 'falls'} "
        f"by {_points(abs(row.change))} percentage points ({percent(ci_prob)} interval "
        f"{_points(least)} to {_points(most)}), with {row.events_left:,} events in "
        f"{row.trials_left:,} trials before and {row.events_right:,} in {row.trials_right:,} after."
    )
    if is_wider:
        text += f" The jump lies between {lower} and {upper} ({percent(ci_prob)} interval)."
    if not hasattr(row, "probability_abrupt") or row.note == CROWDED:
        return text
    chance = _chance(row.probability * row.probability_abrupt)
    return f"{text} The probability of an abrupt change there is {chance}."


def rate_name(data: Observations) -> str:
    """Return the outcome's rate in words, with the label that counts as 1 unless it is plain."""
    if data.positive in ("1", "True"):
        return f"rate of {data.outcome}"
    return f"rate of {data.outcome} = {data.positive}"


def _estimate(rates: np.ndarray, ci_prob: float) -> str:
    lower, upper = np.quantile(rates, interval_probabilities(ci_prob))
    # Enough decimals to show the interval's width to about one part in five.
    decimals = int(np.clip(np.ceil(-np.log10(20 * (upper - lower) + 1e-12)), 0, 8))
    mean, lower, upper = (f"{value:.{decimals}%}" for value in (rates.mean(), lower, upper))
    return f"{mean} ({percent(ci_prob)} interval {lower} to {upper})"


def _points(change: float) -> str:
    return np.format_float_positional(100 * change, 2, fractional=False, trim="-")


def _chance(probability: float) -> str:
    """Never print 0 or 1, which a finite number of draws cannot show."""
    if probability < 0.01:
        return "below 0.01"
    return "above 0.99" if probability > 0.99 else f"{probability:.2f}"
