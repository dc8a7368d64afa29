"""Adding a term to the open PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.basic import Variable
from pytensor.tensor import TensorVariable

import bnpclass.graph.latent_step
import bnpclass.graph.step  # noqa: F401
from bnpclass.base.records import Record
from bnpclass.graph.data import as_tensor
from bnpclass.graph.distributions import heights_dist, mark, outcome_dist, whole_trials
from bnpclass.graph.latent_terms import Predictor
from bnpclass.graph.ops import Probability
from bnpclass.graph.pieces import table_of
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.likelihood import RIVAL
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.family import Family

Variables = dict[str, TensorVariable]


def add_likelihood(
    name: str,
    prior: Record,
    family: Family,
    observations: Observations,
    variables: Variables,
    heights_prior: tuple[Any, Any],
    data: tuple[Any, Any, Any],
    dims: Any = None,
) -> TensorVariable:
    """Register a term's variables and its outcome. `data` is x, y and any trials."""
    model, (x, y, trials) = pm.modelcontext(None), data
    for taken in (family.count_name, "heights", "pieces"):
        if model.name_for(taken) in model.named_vars:
            raise ValueError(
                f"The model already has {taken!r}. Put a second term in a named submodel: "
                'with pm.Model("second"): prior.likelihood(...).'
            )
    weights, observations = observations.sampling_weights, observations.unsampled()
    n = 1 if trials is None else trials  # one number serves any length of x
    n = n if np.isscalar(n) else as_tensor(trials, observations.trials)
    if family.marginalized or "heights" in variables:
        f = _add_probability(prior, family, observations, variables, heights_prior, x)
        outcome = outcome_dist(n, f)
    else:
        likelihood, term = likelihood_of(observations), (prior, family, observations)
        # Under another name than the outcome's, f is sampled given the model's other variables.
        is_plain = not (likelihood.variables or likelihood.is_relative) and weights is None
        label = name if is_plain else "predictor"
        f = add_predictor(label, *term, variables, x, is_latent=False)
        own = {key: model.register_rv(dist, key) for key, dist in likelihood.declare(pm).items()}
        if likelihood.has_rival:
            again = prior.declare(family)  # type: ignore[attr-defined]
            own[RIVAL + "f"] = add_predictor(RIVAL + label, *term, again, x, False, RIVAL)
        n = n if np.isscalar(n) else whole_trials(n)
        outcome = likelihood.given(own).distribution(pm, f, n, observations)
    observed = as_tensor(y, observations.outcomes)
    outcome = model.register_rv(
        outcome, name, observed=observed, dims=(dims,) if isinstance(dims, str) else dims
    )
    if weights is not None:  # each row's log likelihood counts so many times in all
        pm.Potential("sampling_weights", (weights - 1) * pm.logp(outcome, observed, False))
    return outcome


def add_predictor(
    name: str,
    prior: Record,
    family: Family,
    observations: Observations,
    variables: Variables,
    x: Any,
    is_latent: bool,
    prefix: str = "",
) -> TensorVariable:
    """Register a term's variables, and return f on the link scale.

    A latent term's variables are prefixed by its name. Otherwise `name` is the outcome's.
    """
    model, prefix = pm.modelcontext(None), f"{name}_" if is_latent else prefix
    op = Predictor(prior, family, observations, tuple(variables))
    op.label = model.name_for(name)
    op.prefix = op.label.removesuffix(name) + prefix
    op.is_latent, op.table = is_latent, table_of(variables)
    for key, variable in variables.items():
        model.register_rv(mark(variable, op), prefix + key, default_transform=None)
    rows = as_tensor(x, observations.x)
    if is_latent and not isinstance(x, Variable):
        # PyMC takes data without a name to have changed, and would redraw all that follows from f.
        rows.name = model.name_for(f"{name}_covariates")
        model.register_data_var(rows)
    return op(rows, *variables.values())


def _add_probability(
    prior: Record,
    family: Family,
    observations: Observations,
    variables: Variables,
    heights_prior: tuple[Any, Any],
    x: Any,
) -> TensorVariable:
    """Register a term's variables, with marginalized heights if it has no others, and return f."""
    model, variables = pm.modelcontext(None), dict(variables)
    if "heights" in variables:
        variables["heights"] = variables.pop("heights")
    else:
        variables["heights"] = heights_dist(*heights_prior, family.n_heights)
    earlier = frozenset(variable.name for variable in model.root.free_RVs)
    for key, variable in variables.items():
        model.register_rv(mark(variable, "partition"), key, default_transform=None)
    op = Probability(prior, family, observations, tuple(variables), earlier)
    alpha, beta = (pt.cast(value, "float64") for value in heights_prior)
    return op(as_tensor(x, observations.x), alpha, beta, *variables.values())
