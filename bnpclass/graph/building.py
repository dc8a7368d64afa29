"""Adding a term to the open PyMC model."""

from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable

import bnpclass.graph.step  # noqa: F401  (registers the step methods)
from bnpclass.base.records import Record
from bnpclass.graph.counts import interpret
from bnpclass.graph.distributions import heights_dist, outcome_dist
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
    for key, variable in variables.items():
        variable.tag.is_partition = True
        model.register_rv(variable, key, default_transform=None)
    op = Probability(prior, family, observations, tuple(variables))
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


def current_value(value: Any) -> Any:
    """Return what a `pm.Data`, or an expression of some, holds now."""
    if not isinstance(value, TensorVariable):
        return value
    if rvs_in_graph(value):
        raise ValueError(f"x, y and trials must be data, but {value} is a random variable.")
    return interpret([], value)()


def with_column_names(x: Any, value: Any) -> Any:
    """Name the columns of a `pm.Data` by its coords, so that new tables are matched by name."""
    model = pm.modelcontext(None)
    dims = model.named_vars_to_dims.get(x.name, []) if isinstance(x, TensorVariable) else []
    names = model.coords.get(dims[1]) if len(dims) == 2 else None
    return value if names is None else pd.DataFrame(value, columns=list(names))


def as_tensor(given: Any, checked: np.ndarray) -> TensorVariable:
    """Keep a user's own tensor. Hold arrays as shared, which PyTensor does not copy into code."""
    return given if isinstance(given, TensorVariable) else pytensor.shared(np.array(checked))
