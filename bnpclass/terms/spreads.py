"""Moving prior scales and choices within a run, where their coefficients are integrated out.

Given its coefficients, a scale can hardly move, and nor can small coefficients given their scale.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import pick
from bnpclass.terms.coefficients import Coefficients
from bnpclass.terms.pieces.prior import PiecePrior, choose, log_uniform
from bnpclass.terms.pieces.values import BLOCK, spread
from bnpclass.terms.smooth import Smooth


class SpreadPrior(NamedTuple):
    """How the spreads of `coefficients.py` enter one output's regression."""

    precisions: np.ndarray  # of the fixed columns, in units of their spreads
    governors: np.ndarray  # each fixed column's scale and its choice, or negative numbers
    factors: np.ndarray  # options by fixed columns
    movable: np.ndarray  # the entries to move. Their scales are log-uniform.
    limits: np.ndarray  # by scale
    chances: np.ndarray  # of each choice's options
    outside: (
        np.ndarray
    )  # the number and the sum of squares of what a scale governs in other outputs
    rivals: np.ndarray  # by block and covariate, the choice of the smooth term there, or -1


def arrange_spreads(
    priors: Coefficients,
    places: np.ndarray,
    smooths: list[tuple[Smooth, np.ndarray]],
    pieces: PiecePrior,
) -> SpreadPrior:
    """Return all but the precisions, for a run whose fixed columns lie at `places`."""
    governors, rivals = (
        np.array([priors.groups[places], priors.choices[places]]),
        np.full(pieces.shares.shape, -1),
    )
    for term, own in smooths:
        rivals[term.block, term.covariate] = priors.choices[own[0]]
    movable = np.union1d(np.arange(len(pieces.masks)), governors[governors >= 0])
    movable = np.setdiff1d(movable, np.flatnonzero(np.isfinite(priors.limits[:, 2])))
    outside, factors = np.zeros((2, len(priors.limits))), priors.factors[:, places].copy()
    return SpreadPrior(
        np.empty(0), governors, factors, movable, priors.limits, priors.chances, outside, rivals
    )


@inner_kernel
def propose_spreads(rng: np.random.Generator, prior: SpreadPrior, spreads: np.ndarray) -> float:
    """Change one in place. Return the log of the prior ratio times the proposal ratio."""
    entry = prior.movable[pick(rng, len(prior.movable))]
    old = spreads[entry]
    if entry >= len(prior.limits):
        spreads[entry] = choose(rng, prior.chances[entry - len(prior.limits)], np.int64(0))
        return -math.inf if spreads[entry] == old else 0.0
    step = log_uniform(rng, 0.3, 1.5) * rng.standard_normal()
    spreads[entry] = new = old * math.exp(step)
    if not prior.limits[entry, 0] <= new <= prior.limits[entry, 1]:
        return -math.inf
    count, squares = prior.outside[0, entry], prior.outside[1, entry]
    return -count * step - 0.5 * squares * (1.0 / new**2 - 1.0 / old**2)  # type: ignore[no-any-return]


@inner_kernel
def propose_swap(
    rng: np.random.Generator, prior: SpreadPrior, spreads: np.ndarray, entry: int, is_birth: bool
) -> float:
    """Let a smooth term give way to a newborn piece, or take the place of a dying one."""
    chances = prior.chances[entry - len(prior.limits)]
    if is_birth == (spreads[entry] == 0.0):
        return -math.inf
    spreads[entry] = 0 if is_birth else 1 + choose(rng, chances[1:], np.int64(0))
    return (1.0 if is_birth else -1.0) * math.log(chances[0] / (1.0 - chances[0]))


@inner_kernel
def fill_precisions(
    prior: SpreadPrior, spreads: np.ndarray, pieces: np.ndarray, out: np.ndarray
) -> None:
    """Write the prior precisions of the fixed columns, and then those of the pieces."""
    n_fixed = len(prior.precisions)
    for k in range(n_fixed):
        group, choice = prior.governors[0, k], prior.governors[1, k]
        unit = prior.factors[int(spreads[choice]) if choice >= 0 else 0, k]
        out[k] = prior.precisions[k] / (unit * (spreads[group] if group >= 0 else 1.0)) ** 2
    for k in range(len(pieces)):
        out[n_fixed + k] = 1.0 / (spreads[int(pieces[k, 0, BLOCK])] * spread(pieces[k])) ** 2
