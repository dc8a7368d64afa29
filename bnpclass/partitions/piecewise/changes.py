"""Proposals that turn one piece into another.

Each edits the last of `pieces`, a copy of piece `slot`, and returns the log of the prior ratio
times the proposal ratio. Factors are exchangeable, so their order within a piece is ignored.
"""

import math

import numpy as np

from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import pick
from bnpclass.partitions.piecewise.piece_prior import (
    PiecePrior,
    draw_factor,
    draw_form,
    has_width,
    log_uniform,
)
from bnpclass.partitions.piecewise.pieces import (
    BLOCK,
    COVARIATE,
    JUMP,
    LEVELS,
    LOCATION,
    N_FIELDS,
    SHAPE,
    SUBSET,
    WIDTH,
    order_of,
)


@inner_kernel
def shift(rng: np.random.Generator, prior: PiecePrior, piece: np.ndarray, finest: float) -> float:
    """Move a factor and stretch a ramp, by steps of any size from `finest`, or flip a level."""
    factor = piece[pick(rng, order_of(piece))]
    covariate = int(factor[COVARIATE])
    if factor[SHAPE] == SUBSET:
        factor[LEVELS] = int(factor[LEVELS]) ^ (1 << pick(rng, prior.n_levels[covariate]))
        return 0.0
    # Data place a jump to about 1 / n, and anything smoother to about the root of that.
    size = log_uniform(rng, finest if factor[SHAPE] == JUMP else 0.3 * math.sqrt(finest), 0.3)
    factor[LOCATION] += size * rng.standard_normal()
    is_inside = 0.0 <= factor[LOCATION] <= 1.0
    if has_width(factor[SHAPE]):
        factor[WIDTH] *= math.exp(4.0 * size * rng.standard_normal())
        is_inside &= prior.widths[covariate, 0] <= factor[WIDTH] <= prior.widths[covariate, 1]
    return 0.0 if is_inside else -math.inf


@inner_kernel
def reshape(rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, slot: int) -> float:
    """Draw a factor's shape, width and sides anew, at the same place."""
    draw_form(rng, prior, pieces, slot, pick(rng, order_of(pieces[len(pieces) - 1])))
    return 0.0


@inner_kernel
def redraw(rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, slot: int) -> float:
    """Draw a whole factor anew."""
    piece = pieces[len(pieces) - 1]
    draw_factor(rng, prior, pieces, slot, pick(rng, order_of(piece)), int(piece[0, BLOCK]))
    return 0.0


@inner_kernel
def reorder(rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, slot: int) -> float:
    """Add a factor from the prior, or drop one."""
    piece = pieces[len(pieces) - 1]
    order, block = order_of(piece), int(piece[0, BLOCK])
    new_order = order + 2 * pick(rng, 2) - 1
    if not 1 <= new_order <= len(piece):
        return -math.inf
    if new_order > order:
        draw_factor(rng, prior, pieces, slot, order, block)
    else:
        dropped = pick(rng, order)
        for field in range(N_FIELDS):
            piece[dropped, field] = piece[new_order, field]
            piece[new_order, field] = 0.0
    return math.log(prior.orders[block, new_order - 1] / prior.orders[block, order - 1])
