"""The variables of a sum of terms, with their true densities."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bnpclass.additive.family import AdditiveFamily
from bnpclass.graph.pieces import log_uniform, piece_variables


def term_variables(family: AdditiveFamily, count: TensorVariable) -> dict[str, TensorVariable]:
    """Return a `.dist()` for each variable, given the user's for the count."""
    recipe, pieces = family.recipe, family.recipe.pieces
    table = pieces.prior(np.zeros(family.capacity + 1))
    variables = piece_variables(table, count if pieces.blocks[0].log_counts is None else None)
    outputs = (recipe.n_outputs,) * (recipe.n_outputs > 1)
    if outputs:  # all ways to allot the count are equally likely
        variables["class_pieces"] = pm.DirichletMultinomial.dist(
            variables["n_pieces"], np.ones(outputs)
        )
    priors = recipe.coefficients
    for name, entries in list(priors.entries.items())[1:]:
        if entries[0] >= len(priors.limits):
            variables[name] = pm.Categorical.dist(priors.chances[entries - len(priors.limits)])
            continue
        lower, upper, half_normal = priors.limits[entries].T
        is_bounded = np.isinf(half_normal).all()
        variables[name] = (
            log_uniform(lower, upper) if is_bounded else pm.HalfNormal.dist(half_normal)
        )
    for name, span in priors.spans.items():
        sigma, groups, degrees = priors.scales[span], priors.groups[span], priors.degrees[span]
        for governor, entries in priors.entries.items():
            is_choice = entries[0] >= len(priors.limits)
            own = priors.choices[span] if is_choice else groups
            if (is_own := np.isin(own, entries)).any():
                value = variables[governor][entries.searchsorted(own) * is_own]
                if is_choice:  # a coefficient that is left out has its prior with a factor of 1
                    factors = np.where(priors.factors[:, span] > 0, priors.factors[:, span], 1.0)
                    value = pt.as_tensor(factors)[value, np.arange(len(own))]
                sigma = sigma * pt.where(is_own, value, 1.0)
        if np.isinf(degrees).any():
            variables[name] = pm.Normal.dist(0.0, sigma, size=(*outputs, len(groups)))
        elif len(groups):
            variables[name] = pm.StudentT.dist(degrees, sigma=sigma, size=(*outputs, len(groups)))
    return variables
