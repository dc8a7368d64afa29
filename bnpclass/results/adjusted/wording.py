"""What an adjusted fit shows and how it was made, in words."""

from functools import partial
from itertools import combinations

import numpy as np

from bnpclass.additive.clusters import EXPOSURE
from bnpclass.inference.posterior import Posterior
from bnpclass.results.adjusted.difference import probability_shapes_differ
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.statements.method import (
    computation,
    curve_sentences,
    extra_sentences,
    opening,
)
from bnpclass.results.statements.wording import chance, estimate, joined, rate_name
from bnpclass.terms.levels import find_parents

_MAX_LISTED = 6
_DOUBT = 0.025


def level_sentences(curves: Standardized, view: Posterior, ci_prob: float) -> list[str]:
    """Compare the levels of an exposure that has no curve, with the conclusion first."""
    name, rate = curves.roles.names[0], rate_name(view.observations)
    x, (first, *labels) = curves.shown_levels()
    means, say = view.evaluate(x).T, partial(estimate, view.observations, ci_prob=ci_prob)
    comparisons = [
        f"With {name} {label} it is {say(mean)}, a difference of "
        f"{say(mean - means[0], is_change=True)}."
        for label, mean in zip(labels[:_MAX_LISTED], means[1:], strict=False)
    ]
    lead = f"With {name} {first}, the standardized {rate} is {say(means[0])}."
    more = ["contrast() compares any other pair."] * (len(labels) > 1)
    if curves.likelihood.is_relative:
        surest = max(max(np.mean(mean > means[0]), np.mean(mean < means[0])) for mean in means[1:])
        verb = "differ" if surest >= 1 - _DOUBT / len(labels) else "are not shown to differ"
        return [
            f"The odds of {view.likelihood.event(view.observations)} {verb} with {name}.",
            *more,
        ]
    if len(labels) > _MAX_LISTED:
        more.insert(0, f"In all, {name} has {len(curves.roles.columns[0].categories):,} levels.")
    return [" ".join([lead, *comparisons]), *more]


def shape_sentences(curves: Standardized) -> list[str]:
    """Say for pairs of levels whether the exposure acts differently in them."""
    pairs = list(combinations(curves.views, 2))
    pairs = pairs if len(pairs) <= _MAX_LISTED else pairs[: len(curves.views) - 1]
    return [
        f"The probability that the effect of {curves.roles.names[0]} on the "
        f"{curves.likelihood.link_name} differs between {curves.name} {a} and {b} is "
        f"{chance(probability_shapes_differ(curves, a, b))}, from even odds before seeing the data."
        for a, b in pairs
    ]


def comparison_sentences(curves: Standardized) -> list[str]:
    """Say for each grouping whether the effect rests on comparisons within clusters or between."""
    recipe, name, sentences = curves.recipe, curves.roles.names[0], []
    x = recipe.anchors
    for k, column in enumerate(recipe.groupings):
        lead, clusters = f"The effect of {name} rests on comparisons", f"clusters of {column.name}"
        if means := recipe.means_of(k):
            sentences.append(f"{lead} within {clusters}.")
            slopes = means.coefficients(curves.posterior.draws)[:, means.kinds == EXPOSURE]
            sentences[-1] += bool(slopes.size) * (
                " Comparisons between them count only as far as they agree, and the probability "
                f"that they disagree is {chance(slopes.any(axis=1).mean())}."
            )
            continue
        values = np.unique(x[:, curves.roles.features("x")], axis=0, return_inverse=True)[1]
        is_fixed = find_parents(recipe.owner_codes(k, False, x), values) is not None
        how = (
            "between {}, as it does not vary within them"
            if is_fixed
            else "between {}, and not only within"
        )
        sentences.append(
            f"{lead} {how.format(clusters)}. Anything else in which they differ can confound it."
        )
    return sentences


def caveat(curves: Standardized) -> str:
    """Say what was adjusted for, and what that does not show."""
    names = [column.name for column in curves.roles.playing("adjust")]
    if not names:
        return "No confounder was adjusted for, so by itself this association shows no cause."
    return (
        f"The results are adjusted for {joined(names)}. Adjustment does not prove cause: a "
        "confounder that is left out or poorly measured can still bias the curve, and so can "
        "adjusting for something that the exposure itself affects."
    )


def setting(curves: Standardized) -> str:
    """Name what standardizing sets in every row."""
    return joined(curves.roles.names[: 2 if curves.name else 1])


def method(curves: Standardized, ci_prob: float) -> str:
    """Return a paragraph for the methods section of a paper."""
    posterior, roles, recipe = curves.posterior, curves.roles, curves.recipe
    exposure, words, parts = roles.names[0], curves.likelihood, opening(posterior)
    if recipe.line is not None and recipe.is_curved:
        parts += curve_sentences(posterior, recipe.line)
    else:
        parts.append(f"Each level of {exposure} had its own effect.")
    if curves.name:
        parts.append(f"Each level of {curves.name} could depart from this in level and in shape.")
    if adjusters := [column.name for column in roles.playing("adjust")]:
        curved = [roles.names[j] for j in roles.sources[recipe.adjusters.curved]]
        bends = f", allowing nonlinear effects of {joined(curved)}" if curved else ""
        parts.append(f"We adjusted additively for {joined(adjusters)}{bends}.")
    if len(recipe.adjusters.incomplete):
        parts.append("Missing values of adjusters were marked by indicators.")
    parts += [f"The offset was {column.name}." for column in roles.playing("offset")]
    parts += [
        f"The {len(column.categories):,} clusters of {column.name} had normal random intercepts, "
        "with a half-normal prior on their standard deviation."
        for column in recipe.groupings
    ]
    parts += _pooling_sentences(curves) + extra_sentences(posterior)
    slopes = "Slopes" if recipe.adjusters.propensities is None else "Other slopes"
    parts.append(f"{slopes} had wide Student-t priors.")
    if not words.is_relative:
        parts.append(
            f"We report standardized {words.risk_name}s, found by setting {setting(curves)} to "
            f"each value in every row and averaging the predicted {words.value_name}."
        )
    if words.ratio_name:
        parts.append(f"Each {words.ratio_words} is conditional on the rest of the model.")
    return " ".join([*parts, computation(posterior, ci_prob)])


def _pooling_sentences(curves: Standardized) -> list[str]:
    recipe, names = curves.recipe, curves.roles.names
    sentences = []
    if held := [recipe.groupings[m.owner].name for m in recipe.means if not m.is_adjuster]:
        sentences.append(
            f"To compare within clusters of {joined(held)}, we adjusted for any differences in "
            f"their means of {names[0]} and of the other covariates, with prior mass at zero."
        )
    shrunk = [f"the effects of the levels of {names[j]}" for j in recipe.adjusters.pooled]
    shrunk += ["the adjusters' slopes"] * (recipe.adjusters.propensities is not None)
    if shrunk:
        sentences.append(
            f"Since they were many for these data, we shrank {joined(shrunk)} by a learned scale, "
            f"and also adjusted for {names[0]} as they predict it."
        )
    return sentences
