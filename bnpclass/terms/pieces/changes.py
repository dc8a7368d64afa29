"""Proposals for the pieces, which draw from their prior wherever they draw something new.

Factors are exchangeable, so their order within a piece is ignored.
"""

import math
from typing import Any

import numpy as np

from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import pick
from bnpclass.engine.regression import NONE
from bnpclass.terms.pieces.prior import (
    PiecePrior,
    count_in,
    draw_factor,
    draw_form,
    draw_piece,
    has_width,
    log_uniform,
)
from bnpclass.terms.pieces.values import (
    BLOCK,
    COVARIATE,
    JUMP,
    LEVELS,
    LOCATION,
    N_FIELDS,
    SHAPE,
    SUBSET,
    WIDTH,
    copy_piece,
    order_of,
)

MOVES = ("birth", "death", "shift", "reshape", "redraw", "reorder")
BIRTH, DEATH, SHIFT, RESHAPE, REDRAW, REORDER = range(len(MOVES))
N_MOVES = len(MOVES)
# How often each is tried. Births and deaths must match, and the last need several factors.
_SCHEDULE = np.repeat(np.arange(N_MOVES), [8, 8, 6, 2, 1, 6])
_N_SIMPLE = int(np.sum(_SCHEDULE != REORDER))


@inner_kernel
def propose(
    rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, finest: float
) -> tuple[int, Any, float]:
    """Choose a move, and unless it is a death, write the new piece as the last of `pieces`.

    Returns the move, the slot of the piece that would go or NONE, and the log of the prior ratio
    times the proposal ratio.
    """
    move = _SCHEDULE[pick(rng, len(_SCHEDULE) if pieces.shape[1] > 1 else _N_SIMPLE)]
    total, slot, log_ratio = len(pieces) - 1, np.int64(NONE), -math.inf
    if move <= DEATH:
        block = pick(rng, len(prior.log_counts))
        count, table = count_in(pieces[:total], block), prior.log_counts[block]
        if move == BIRTH and total + 1 < len(table):
            log_ratio = table[count + 1] - table[count]
            draw_piece(rng, prior, pieces, block)
        elif move == DEATH and count:
            log_ratio, rest = table[count - 1] - table[count], pick(rng, count)
            while rest >= 0:
                slot += 1
                rest -= pieces[slot, 0, BLOCK] == block
    elif total:
        slot, piece, log_ratio = pick(rng, total), pieces[total], 0.0
        copy_piece(pieces[slot], piece)
        order, block = order_of(piece), int(piece[0, BLOCK])
        d = pick(rng, order)
        if move == SHIFT:
            log_ratio = _shift(rng, prior, piece[d], finest)
        elif move == RESHAPE:
            draw_form(rng, prior, pieces, slot, d)
        else:
            new_order = order if move == REDRAW else order + 2 * pick(rng, 2) - 1
            if not 1 <= new_order <= len(piece):
                return move, slot, -math.inf
            log_ratio = math.log(
                prior.orders[block, new_order - 1] / prior.orders[block, order - 1]
            )
            if new_order >= order:
                draw_factor(rng, prior, pieces, slot, d if move == REDRAW else order, block)
            else:
                for field in range(N_FIELDS):
                    piece[d, field] = piece[new_order, field]
                    piece[new_order, field] = 0.0
    return move, slot, log_ratio


@inner_kernel
def _shift(rng: np.random.Generator, prior: PiecePrior, factor: np.ndarray, finest: float) -> float:
    """Move a factor and stretch a ramp, by steps of any size from `finest`, or flip a level."""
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
