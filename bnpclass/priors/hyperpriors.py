"""Options that are PyMC variables: finding them, and putting numbers in their place."""

from dataclasses import fields, replace
from typing import Any

from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable

from bnpclass.graph.counts import CountTable, hyperpriors
from bnpclass.inputs.observations import Observations
from bnpclass.priors.heights import HeightOptions
from bnpclass.priors.line import LineOptions, plain_values
from bnpclass.priors.metric import MetricOptions, plain_geometry
from bnpclass.priors.prior import Prior


def tensor_options(prior: Any) -> dict[str, TensorVariable]:
    """Return the options that are PyMC variables or distributions."""
    values = {field.name: getattr(prior, field.name) for field in fields(prior)}
    return {name: value for name, value in values.items() if isinstance(value, TensorVariable)}


def find_hyperpriors(prior: Prior) -> set[TensorVariable]:
    """Return the random variables that a prior's options depend on."""
    tensors = tensor_options(prior)
    count = tensors.pop(prior.family_class.count_name, None)
    found = set(rvs_in_graph(list(tensors.values())))
    return found if count is None else found | hyperpriors(count)


def detach(
    prior: Any, observations: Observations, count_prior: CountTable, alpha: float, beta: float
) -> Prior:
    """Return the prior with plain values for options, so that it can be saved."""
    options: dict[str, Any] = {}
    if prior.family_class.count_name in tensor_options(prior):
        options[prior.family_class.count_name] = count_prior
    if isinstance(prior, HeightOptions) and prior.base_rate is None:
        options |= {"alpha": alpha, "beta": beta}
    if isinstance(prior, LineOptions):
        options["domain"] = plain_values(prior.domain, observations)
    if getattr(prior, "cutoffs", None):
        options["cutoffs"] = plain_values(prior.cutoffs, observations)
    if isinstance(prior, MetricOptions):
        options |= plain_geometry(prior, observations)
    return replace(prior, **options)
