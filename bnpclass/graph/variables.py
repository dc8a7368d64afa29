"""The variables of a sum of terms, with their true densities."""

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bnpclass.additive.family import AdditiveFamily
from bnpclass.graph.pieces import log_uniform, piece_variables
from bnpclass.terms.coefficients import Coefficients
from bnpclass.terms.term import StandingTerm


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
    terms = [term for term in recipe.terms if isinstance(term, StandingTerm)]
    priors = Coefficients(terms, table.scales)
    for name, entries in list(priors.entries.items())[1:]:
        lower, upper, half_normal = priors.limits[entries].T
        is_bounded = np.isinf(half_normal).all()
        variables[name] = (
            log_uniform(lower, upper) if is_bounded else pm.HalfNormal.dist(half_normal)
        )
    for name, span in priors.spans.items():
        sigma, groups, degrees = priors.scales[span], priors.groups[span], priors.degrees[span]
        for scale, entries in priors.entries.items():
            if (is_own := np.isin(groups, entries)).any():
                own = variables[scale][entries.searchsorted(groups) * is_own]
                sigma = sigma * pt.where(is_own, own, 1.0)
        if np.isinf(degrees).any():
            variables[name] = pm.Normal.dist(0.0, sigma, size=(*outputs, len(groups)))
        elif len(groups):
            variables[name] = pm.StudentT.dist(degrees, sigma=sigma, size=(*outputs, len(groups)))
    return variables
