"""What an adjusted fit shows and how it was made, in words."""

from collections.abc import Sequence
from itertools import combinations

import numpy as np
from scipy.special import ndtri

from bnpclass.inference.posterior import Posterior, interval_probabilities, percent
from bnpclass.inputs.columns import counted
from bnpclass.results.adjusted.difference import probability_shapes_differ
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.statements.finding import finding
from bnpclass.results.statements.wording import chance, rate_name

_MAX_LISTED = 6


def exposure_labels(curves: Standardized) -> list[str]:
    """Return the labels of an exposure that has only levels."""
    categories = curves.roles.columns[0].categories
    return list(categories) or curves.roles.format(curves.points(None))


def sentences(curves: Standardized, view: Posterior, ci_prob: float) -> Sequence[str]:
    """Say what one standardized curve shows, with the conclusion first."""
    if curves.family.is_curved:
        return finding(view, ci_prob).sentences
    name, rate = curves.roles.names[0], rate_name(view.observations)
    (first, *labels), risks = exposure_labels(curves), view.evaluate(curves.points(None)).T
    quantiles, level = interval_probabilities(ci_prob), f"{percent(ci_prob)} interval"
    # One decimal at least, and more where an interval is narrow.
    digits = int(np.clip(np.ceil(-np.log10(100 * risks.std(axis=1).min() + 1e-9)) + 1, 1, 8))

    def estimate(values: np.ndarray, sign: str, unit: str) -> str:
        mean, lower, upper = (
            f"{100 * value:{sign}.{digits}f}"
            for value in (values.mean(), *np.quantile(values, quantiles))
        )
        mark = unit if unit == "%" else ""
        return f"{mean}{unit} ({level} {lower}{mark} to {upper}{mark})"

    comparisons = [
        f"With {name} {label} it is {estimate(risk, '', '%')}, a difference of "
        f"{estimate(risk - risks[0], '+', ' percentage points')}."
        for label, risk in zip(labels[:_MAX_LISTED], risks[1:], strict=False)
    ]
    lead = f"With {name} {first}, the standardized {rate} is {estimate(risks[0], '', '%')}."
    more = ["contrast() compares any other pair."] * (len(labels) > 1)
    return [f"{lead} {comparisons[0]}", *comparisons[1:], *more]


def shape_sentences(curves: Standardized) -> list[str]:
    """Say for pairs of levels whether the exposure acts differently in them."""
    pairs = list(combinations(curves.views, 2))
    pairs = pairs if len(pairs) <= _MAX_LISTED else pairs[: len(curves.views) - 1]
    return [
        f"The probability that the effect of {curves.roles.names[0]} on the log odds differs "
        f"between {curves.by} {a} and {b} is {chance(probability_shapes_differ(curves, a, b))}, "
        "from even odds before seeing the data."
        for a, b in pairs
    ]


def caveat(curves: Standardized) -> str:
    """Say what was adjusted for, and what that does not show."""
    names = [column.name for column in curves.roles.playing("adjust")]
    if not names:
        return "No confounder was adjusted for, so by itself this association shows no cause."
    return (
        f"Rates are adjusted for {_join(names)}. Adjustment does not prove cause: a confounder "
        "that is left out or poorly measured can still bias the curve, and so can adjusting for "
        "something that the exposure itself affects."
    )


def method(curves: Standardized, ci_prob: float) -> str:
    """Return a paragraph for the methods section of a paper."""
    posterior, roles, family = curves.posterior, curves.roles, curves.family
    data, exposure, (chains, draws) = posterior.observations, roles.names[0], posterior.shape
    size = f"{len(data.x):,} rows"
    if data.is_counts:
        size += f" that stood for {data.trials.sum():,} observations"
    parts = [
        f"We modeled the {rate_name(data)} in {size} by Bayesian logistic regression "
        f"(bnpclass {posterior.versions['bnpclass']})."
    ]
    if data.n_dropped:
        parts.append(f"We left out {counted(data.n_dropped, 'further row')} with missing values.")
    if family.line is not None and family.is_curved:
        pieces = _join([f"{shape}s" for shape in family.line.shapes])
        parts.append(
            f"The effect of {exposure} on the log odds was "
            f"{'a straight line plus ' * family.line.trend}a random number of {pieces} at unknown "
            f"places (prior on their number: {posterior.count_prior.description})."
        )
        if family.line.cutoffs:
            cutoffs = _join(roles.format(family.line.cutoffs))
            parts.append(f"A jump and a change of slope were allowed at {cutoffs}.")
    else:
        parts.append(f"Each level of {exposure} had its own effect.")
    if curves.by:
        parts.append(f"Each level of {curves.by} could depart from this in level and in shape.")
    if adjusters := [column.name for column in roles.playing("adjust")]:
        curved = [roles.names[j] for j in roles.sources[family.adjusters.curved]]
        bends = f", allowing nonlinear effects of {_join(curved)}" if curved else ""
        parts.append(f"We adjusted additively for {_join(adjusters)}{bends}.")
    if len(family.adjusters.incomplete):
        parts.append("Missing values of adjusters were marked by indicators.")
    parts += [f"The offset was {column.name}." for column in roles.playing("offset")]
    parts += [
        f"The {len(column.categories):,} clusters of {column.name} had normal random intercepts, "
        "with a half-normal prior on their standard deviation."
        for column in roles.playing("groups")
    ]
    setting = exposure + (f" and {curves.by}" if curves.by else "")
    parts.append(
        "Slopes had wide Student-t priors. We report standardized risks, found by setting "
        f"{setting} to each value in every row and averaging the predicted probabilities, with "
        f"equal-tailed {percent(ci_prob)} credible intervals from {chains} Markov chains of "
        f"{draws:,} draws."
    )
    return " ".join(parts)


def median_odds_ratio(sd: float) -> float:
    """Return the median ratio of the larger odds to the smaller, over pairs of clusters."""
    return float(np.exp(np.sqrt(2) * sd * ndtri(0.75)))


def _join(names: Sequence[str]) -> str:
    return " and ".join(filter(None, [", ".join(names[:-1]), names[-1]]))
