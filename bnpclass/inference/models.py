"""The PyMC model that stands behind a call of `fit`."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor

from bnpclass.graph.building import add_likelihood
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Draws, Family
from bnpclass.priors.prior import Prior


def build_model(
    model: pm.Model,
    prior: Prior,
    family: Family,
    observations: Observations,
    heights_prior: tuple[Any, Any],
) -> pm.Model:
    """Add the term of a call of `fit` to a model, with data in `x`, `successes` and `trials`."""
    with model:
        data = {name: _add_data(name, value) for name, value in constant_data(observations).items()}
        successes = _add_data("successes", observations.unsampled().outcomes)
        given = data["x"], successes, data.get("trials")
        add_likelihood(
            "y", prior, family, observations, prior.declare(family), heights_prior, given
        )
    return model


def _add_data(name: str, value: np.ndarray) -> Any:
    """Add data as they are. `pm.Data` would cut counts to 32 bits, unlike those in the trace."""
    shared = pytensor.shared(np.array(value), name)
    pm.modelcontext(None).register_data_var(shared)
    return shared


def rebuild_model(posterior: Posterior) -> pm.Model:
    """Return the model of a posterior that was computed, or loaded, without one."""
    if not posterior.can_rebuild_model:
        raise ValueError(
            "A saved fit holds no code, so a model with hyperpriors or of your own making is not "
            "restored. Build it again with your own code; the fit's methods work without it."
        )
    heights_prior = posterior.derived["alpha"][0], posterior.derived["beta"][0]
    return build_model(
        pm.Model(model=None),
        posterior.prior,
        posterior.family,
        posterior.observations,
        heights_prior,
    )


def constant_data(observations: Observations) -> Draws:
    """Return the model's `pm.Data` other than the outcome."""
    x = observations.x
    constants = {"x": x[:, 0] if x.shape[1] == 1 else x}
    return (
        constants | {"trials": observations.unsampled().trials}
        if observations.is_counts
        else constants
    )
