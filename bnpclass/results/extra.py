"""Extra variation between days, batches or tied values, for results about the training rows."""

from dataclasses import replace

import numpy as np

from bnpclass.additive.extra import Extra
from bnpclass.additive.family import AdditiveFamily
from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.family import Draws


def extra_of(posterior: Posterior) -> Extra | None:
    """Return the model's extra effects, if it has any."""
    family = posterior.family
    return family.recipe.extra if isinstance(family, AdditiveFamily) else None


def extra_sd(draws: Draws) -> np.ndarray:
    """Return the effects' standard deviation by draw, which is zero where there are none."""
    return (draws["has_extra"] * draws["extra_sd"])[:, 0]


def with_own_effects(posterior: Posterior) -> Posterior:
    """Return a posterior whose rows know their effects, which they otherwise average over."""
    if (extra := extra_of(posterior)) is None:
        return posterior
    data = posterior.observations
    return replace(posterior, observations=replace(data, x=extra.complete(data.x)))
