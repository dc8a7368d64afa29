"""The parts from which findings are written."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, evenly_spaced, interval_probabilities, percent
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of

_N_POINTS = 300
_MAX_LISTED = 5
_TAIL = 0.02  # of the trials, at either end: values so rare are not quoted
_SURE_ARM = 0.975


@dataclass(frozen=True)
class Finding:
    """`kind` is "no change", "gradual trend", "threshold" or "not established".

    For a piecewise prior it is one of `forms.FORMS`, or "not established".
    """

    kind: str
    sentences: tuple[str, ...]  # plain text, with the conclusion first


class Profile(NamedTuple):
    """Draws of f at observed values, and where their mean is lowest and highest."""

    x: np.ndarray
    f: np.ndarray
    start: int  # the earlier of the two extremes
    end: int
    is_common: np.ndarray  # whether a value is neither wild nor far out in a tail


def find_profile(posterior: Posterior) -> Profile:
    data = posterior.observations
    observed = np.unique(data.x[:, 0][data.trials > 0])
    x = observed[evenly_spaced(len(observed), _N_POINTS)]
    if len(x) < 2:
        return Profile(x, np.empty((0, 0)), 0, 0, x > 0)
    f = posterior.evaluate(x[:, None])
    values, tame = data.x[:, 0], posterior.family.require_axis("A finding").tame
    trials = data.trials * (values == values.clip(tame[0], tame[1])) if tame else data.trials
    ends = np.quantile(values, [_TAIL, 1 - _TAIL], weights=trials, method="inverted_cdf")
    is_common = x == x.clip(*ends)
    return Profile(x, f, *_extremes(f), is_common | (is_common.sum() < 2))


def _extremes(f: np.ndarray) -> tuple[int, int]:
    """An extreme counts only as far as it is sure, so a noisy edge is not chosen over the bulk."""
    mean, deviation = f.mean(axis=0), f.std(axis=0)
    start, end = sorted((int((mean + deviation).argmin()), int((mean - deviation).argmax())))
    return (start, end) if start < end else (0, len(mean) - 1)


def extremes_sentence(data: Observations, profile: Profile, ci_prob: float) -> str:
    """Tell the largest rise or fall, and each arm before and after it that goes the other way."""
    x, f = profile.x[profile.is_common], profile.f[:, profile.is_common]
    mean, (start, end) = f.mean(axis=0), _extremes(f)
    turns = [start, end]
    for _ in range(2):  # outward from one end, and then from the other
        while len(turns) <= _MAX_LISTED:
            inner, last = turns[-2:]
            beyond = np.arange(last + 1, len(x)) if last > inner else np.arange(last)
            gaps = (f[:, beyond] - f[:, [last]]) * np.sign(mean[inner] - mean[last])
            if not (is_sure := (gaps > 0).mean(axis=0) >= _SURE_ARM).any():
                break
            turns.append(beyond[is_sure][gaps[:, is_sure].mean(axis=0).argmax()])
        turns.reverse()
    points = [
        f"{estimate(data, f[:, k], ci_prob)} at {data.covariates.names[0]} {label}"
        for k, label in zip(turns, data.covariates.format(x[turns]), strict=True)
    ]
    verb, *verbs = ("rises" if mean[b] > mean[a] else "falls" for a, b in pairwise(turns))
    arms = "".join(f", then {v} to {point}" for v, point in zip(verbs, points[2:], strict=True))
    sentence = f"T{told(data)[1:]} {verb} from {points[0]} to {points[1]}{arms}."
    rising, margin = mean[start:end] * np.sign(mean[end] - mean[start]), 2 * f[:, start:end].std(0)
    if (np.maximum.accumulate(rising - margin) > rising + margin).any():
        return f"{sentence} On the way it also moves the other way in places."
    return sentence


def describe_largest(table: pd.DataFrame, describe: Callable[[Any], str]) -> list[str]:
    """Return a sentence for each of the largest changes in a table of thresholds, from the left."""
    if table.empty:
        return []
    listed = table.loc[table["change"].abs().nlargest(_MAX_LISTED).index].sort_index()
    sentences = [describe(row) for row in listed.itertuples()]
    if len(listed) < len(table):
        sentences.append("thresholds() lists further, smaller changes.")
    return sentences


def rate_name(data: Observations) -> str:
    """Return the outcome's rate in words, with the label that counts as 1 unless it is plain."""
    likelihood = likelihood_of(data)
    return f"{likelihood.mean_name} of {likelihood.event(data)}"


def told(data: Observations) -> str:
    """Refer to the mean briefly, or in full if the finding leads with a cause-specific hazard."""
    likelihood = likelihood_of(data)
    if not likelihood.has_outcome:
        return "the term"
    return f"the {rate_name(data) if likelihood.has_rival else likelihood.mean_name}"


def in_units(data: Observations) -> tuple[int, str, str]:
    """Return the factor that a mean is written with, and what follows it and a change in it."""
    return (100, "%", " percentage points") if likelihood_of(data).is_probability else (1, "", "")


def estimate(data: Observations, means: np.ndarray, ci_prob: float, is_change: bool = False) -> str:
    """Return the mean and interval of draws of f, or of a change in it."""
    factor, mark, unit = in_units(data)
    sign, mark, unit = ("+", "", unit) if is_change else ("", mark, mark)
    values = factor * np.array([means.mean(), *np.quantile(means, interval_probabilities(ci_prob))])
    if not values.any():  # as at the reference of matched sets
        return f"0{unit}"
    # Enough decimals to show the interval's width to about one part in five.
    decimals = int(np.clip(np.ceil(-np.log10((values[2] - values[1]) / 5 + 1e-12)), 0, 8))
    mean, lower, upper = (f"{value:{sign}.{decimals}f}" for value in values)
    return f"{mean}{unit} ({percent(ci_prob)} interval {lower}{mark} to {upper}{mark})"


def change_phrase(data: Observations, row: Any, ci_prob: float) -> str:
    """Say how much the curve rises or falls in a row of the table of thresholds."""
    (factor, _, unit), sign = in_units(data), 1 if row.change >= 0 else -1
    values = [sign * row.change, *sorted([sign * row.change_lower, sign * row.change_upper])]
    size, least, most = (two_digits(factor * value) for value in values)
    interval = f"{percent(ci_prob)} interval {least} to {most}"
    return f"{'rises' if sign > 0 else 'falls'} by {size}{unit} ({interval})"


def abrupt_sentence(row: Any) -> str:
    """Quote a row's two probabilities as they stand in the table of thresholds."""
    return (
        f"The probability of a change there is {chance(row.probability)} and, given one, that it "
        f"is abrupt {chance(row.probability_abrupt)}."
    )


def slope_phrase(row: Any, side: str) -> str:
    """Write a bend's slope "before" or "after" it, with its interval."""
    ends = (getattr(row, f"slope_{side}{end}") for end in ("", "_lower", "_upper"))
    return "{:.3g} ({:.3g} to {:.3g})".format(*ends)


def places(data: Observations, *values: Any) -> list[str]:
    """Return labels that tell some values of the one covariate apart."""
    return data.covariates.format(data.covariates.encode(list(values))[:, 0])


def two_digits(value: float) -> str:
    return np.format_float_positional(value, 2, fractional=False, trim="-")


def joined(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))


def chance(probability: float) -> str:
    """Never print 0 or 1, which a finite number of draws cannot show."""
    if probability < 0.01:
        return "below 0.01"
    return "above 0.99" if probability > 0.99 else f"{probability:.2f}"
