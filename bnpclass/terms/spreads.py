"""Moving prior scales within a run, where the coefficients that they govern are integrated out.

Given its coefficients, a scale can hardly move, and nor can small coefficients given their scale.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import pick
from bnpclass.terms.pieces.prior import log_uniform
from bnpclass.terms.pieces.values import BLOCK, spread


class SpreadPrior(NamedTuple):
    """How the spreads enter one output's regression. Each block of pieces has one, in order."""

    precisions: np.ndarray  # of the fixed columns, in units of their spreads
    groups: np.ndarray  # each fixed column's spread, or a negative number
    movable: np.ndarray  # the spreads to move, which are log-uniform
    limits: np.ndarray
    outside: np.ndarray  # the number and the sum of squares of what each governs in other outputs


@inner_kernel
def propose_spreads(rng: np.random.Generator, prior: SpreadPrior, spreads: np.ndarray) -> float:
    """Change one in place. Return the log of the prior ratio times the proposal ratio."""
    group = prior.movable[pick(rng, len(prior.movable))]
    old, step = spreads[group], log_uniform(rng, 0.2, 1.5) * rng.standard_normal()
    spreads[group] = new = old * math.exp(step)
    if not prior.limits[group, 0] <= new <= prior.limits[group, 1]:
        return -math.inf
    count, squares = prior.outside[0, group], prior.outside[1, group]
    return -count * step - 0.5 * squares * (1.0 / new**2 - 1.0 / old**2)  # type: ignore[no-any-return]


@inner_kernel
def fill_precisions(
    prior: SpreadPrior, spreads: np.ndarray, pieces: np.ndarray, out: np.ndarray
) -> None:
    """Write the prior precisions of the fixed columns, and then those of the pieces."""
    for k in range(len(prior.groups)):
        out[k] = prior.precisions[k] / (
            spreads[prior.groups[k]] ** 2 if prior.groups[k] >= 0 else 1.0
        )
    for k in range(len(pieces)):
        out[len(prior.groups) + k] = (
            1.0 / (spreads[int(pieces[k, 0, BLOCK])] * spread(pieces[k])) ** 2
        )
