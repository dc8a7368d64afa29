"""Extending an exposure's prior to the adjusters, levels and clusters of an adjusted fit."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from bnpclass.additive.adjusted import Adjusted
from bnpclass.additive.adjusters import Adjusters
from bnpclass.additive.line import Line
from bnpclass.base.messages import mention
from bnpclass.inputs.columns import listing
from bnpclass.inputs.covariates import Covariate, Covariates
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.priors.automatic_axis import tame_range
from bnpclass.priors.clusters import with_cells, with_means, with_pooling
from bnpclass.priors.confounding import find_aliased
from bnpclass.terms.columns import is_binary

_SPARE_PIECES = 15  # for the adjusters, and two more for each that is curved and for each level
_MAX_SPARE_PIECES = 100


def exposure_only(data: Observations, roles: Roles) -> Observations:
    """Return the data as an unadjusted fit would hold them."""
    return replace(
        data, x=np.ascontiguousarray(data.x[:, roles.features("x")]), covariates=roles.exposure
    )


def freeze_adjusted(
    prior: Any,
    data: Observations,
    roles: Roles,
    freeze_line: Callable[[Any, Observations], tuple[int, Line]],
) -> tuple[int, Adjusted]:
    """Return the capacity and the recipe in which `prior`, a `Piecewise`, is the exposure's."""
    _check_identified(data, roles)
    capacity, line, exposure = 0, None, roles.columns[0]
    if exposure.kind != "category" and not is_binary(data.x[:, 0]):
        capacity, line = freeze_line(prior, exposure_only(data, roles))
    elif prior.cutoffs:
        raise ValueError(
            f"{exposure.name!r} is a category or has two values, "
            + mention("so {cutoffs=} does not apply to it.")
        )
    elif exposure.is_ordered and exposure.is_coded:
        places = replace(exposure_only(data, roles), covariates=Covariates((Covariate("level"),)))
        capacity, line = freeze_line(replace(prior, scale="linear", domain=None), places)
    elif exposure.kind != "category":
        straight = replace(prior, trend=True, scale="linear")
        capacity, line = freeze_line(straight, exposure_only(data, roles))
    masses = data.trials / data.trials.sum()
    adjusters = Adjusters.learn(data.x, masses, roles, tame_range, bool(prior.smooth))
    spare = min(_SPARE_PIECES + 2 * (len(adjusters.curved) + len(roles.levels)), _MAX_SPARE_PIECES)
    recipe = Adjusted(roles=roles, line=line, adjusters=adjusters, anchors=data.x, masses=masses)
    for extend in (with_pooling, with_cells, with_means):
        recipe = extend(recipe, data)
    return prior.max_pieces or spare + capacity, recipe


def _check_identified(data: Observations, roles: Roles) -> None:
    if not data.trials.any():
        raise ValueError("The data hold no trials, so there are no rows to standardize over.")
    for column, feature in zip(roles.playing("groups"), roles.features("groups"), strict=True):
        # The copies that a weight stands for all have one outcome, so they count once.
        trials = data.unweighted().trials
        is_single = np.bincount(data.x[:, feature].astype(np.int64), trials).max() <= 1
        if is_single and likelihood_of(data).variables:
            raise ValueError(
                f"Each cluster of {column.name!r} holds a single row, which cannot show how "
                + mention("clusters differ. Leave it out of {groups=}.")
            )
        if is_single and likelihood_of(data).is_probability:
            raise ValueError(
                f"Each cluster of {column.name!r} holds a single yes or no, which cannot show how "
                + mention(
                    "clusters differ. A label per row needs counts, with {trials=}. In a table of "
                    "frequencies, give a setting's events and non-events the same label."
                )
            )
    exposure = roles.names[0]
    for names in find_aliased(data, roles):
        if exposure in names:
            others = [name for name in names if name != exposure]
            raise ValueError(
                f"{exposure!r} is a linear function of {listing(others)} in these rows, so the "
                "data cannot tell their effects apart. Leave out what repeats the exposure. "
                + mention("For clusters within which it is constant, use {groups=}.")
            )
