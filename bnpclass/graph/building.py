"""Adding a term to the open PyMC model."""

from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

import bnpclass.graph.step  # noqa: F401  (registers the step methods)
from bnpclass.base.records import Record
from bnpclass.graph.data import as_tensor
from bnpclass.graph.distributions import heights_dist, mark, outcome_dist
from bnpclass.graph.ops import Probability
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Family


def add_probability(
    prior: Record,
    family: Family,
    observations: Observations,
    variables: dict[str, TensorVariable],
    heights_prior: tuple[Any, Any],
    x: Any,
) -> TensorVariable:
    """Register a term's variables, with marginalized heights if it has no others, and return f."""
    model, variables = pm.modelcontext(None), dict(variables)
    if any(model.name_for(name) in model.named_vars for name in (family.count_name, "heights")):
        raise ValueError(
            f"The model already has {family.count_name!r} or 'heights'. Put a second term in "
            'a named submodel: with pm.Model("second"): prior.likelihood(...).'
        )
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


def add_outcome(
    name: str, f: TensorVariable, y: Any, trials: Any, dims: Any = None
) -> TensorVariable:
    """Register the observed variable of a term whose probability is `f`."""
    observations = f.owner.op.observations
    n = 1 if trials is None else trials  # one number serves any length of x
    n = n if np.isscalar(n) else as_tensor(trials, observations.trials)
    return pm.modelcontext(None).register_rv(
        outcome_dist(n, f),
        name,
        observed=as_tensor(y, observations.successes),
        dims=(dims,) if isinstance(dims, str) else dims,
    )
