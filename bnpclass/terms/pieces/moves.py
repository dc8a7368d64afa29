"""A reversible run of births, deaths and changes, with all coefficients integrated out."""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import accept
from bnpclass.base.sums import dot, products
from bnpclass.engine import regression as algebra
from bnpclass.engine.regression import NONE, Column
from bnpclass.terms.pieces.changes import BIRTH, DEATH, N_MOVES, propose
from bnpclass.terms.pieces.prior import PiecePrior
from bnpclass.terms.pieces.rows import (
    Absorbed,
    Rows,
    Totals,
    axis_of,
    fill_column,
    fill_cross,
    fill_levels,
)
from bnpclass.terms.pieces.values import BLOCK, COVARIATE, N_FIELDS, copy_piece, spread
from bnpclass.terms.spreads import SpreadPrior, fill_precisions, propose_spreads, propose_swap

RESCALE = N_MOVES
_PIECE_WEIGHT = 45.0  # how many times more often the pieces are moved than each spread
_SWAP_SHARE = 0.2  # of the births and deaths trade with a smooth term, where there is one


@kernel
def run(
    rng: np.random.Generator,
    prior: PiecePrior,
    spread_prior: SpreadPrior,
    rows: Rows,
    totals: Totals,
    absorbed: Absorbed,
    start: np.ndarray,
    coefficients: np.ndarray,
    spreads: np.ndarray,
    n_proposals: int,
    noise: float,
) -> tuple[np.ndarray, ...]:
    """Make proposals from the pieces `start`, whose `coefficients` follow the fixed columns'.

    Returns the pieces, all coefficients and the spreads; the levels' mean effects before and after;
    the tally; and three logs: the Gaussian likelihood before and after, and the evidence after.
    """
    n_fixed, n_levels, gain = len(totals.gram), len(absorbed.variances), totals.gain
    slots = min(len(start) + n_proposals, prior.log_counts.shape[1] - 1) + 1
    most, width = n_fixed + slots, rows.x.shape[1]
    regression, spare = algebra.empty(most), algebra.empty(most)
    pieces, axes = np.empty((slots, start.shape[1], N_FIELDS)), np.empty(slots, np.int64)
    columns, rough = np.empty((slots, width), np.float32), np.empty(width, np.float32)
    room = np.empty((2, max(width, rows.anchors.shape[1], n_levels, most)))
    by_level, means, gram = (
        np.empty((most, n_levels)),
        np.empty((2, n_levels)),
        np.empty((most, most)),
    )
    scores, precisions, trial = np.empty(most), np.empty(most), np.empty(len(spreads))
    spreads, tally, logs = spreads.copy(), np.zeros((N_MOVES + 1, 2), np.int64), np.empty(3)
    # The columns in use enter first, by the same steps as the proposals that follow them.
    size, evidence, is_stale = 0, math.nan, False
    rescale_share = len(spread_prior.movable) / (len(spread_prior.movable) + _PIECE_WEIGHT)
    for step in range(-n_fixed - len(start), n_proposals + 1):
        count, move, slot, log_ratio, rival = size - n_fixed, RESCALE, np.int64(NONE), 0.0, -1
        if step == 0 or is_stale:
            fill_precisions(spread_prior, spreads, pieces[:count], precisions)
            algebra.refactor(regression, gram, scores, precisions[:size])
            evidence, is_stale = math.nan, False
        if step == 0:
            logs[0] = algebra.log_likelihood(regression, coefficients)
            _fill_means(absorbed, gain, by_level, coefficients, means[0])
        if step == n_proposals:
            break
        _copy(spreads, trial)
        if step < 0:
            move = BIRTH
        elif rng.random() < rescale_share:
            log_ratio = propose_spreads(rng, spread_prior, trial)
        else:
            move, slot, log_ratio = propose(rng, prior, pieces[: count + 1], rows.finest)
            if move <= DEATH and log_ratio > -math.inf and rng.random() < _SWAP_SHARE:
                factor = pieces[count if move == BIRTH else slot, 0]
                rival = spread_prior.rivals[int(factor[BLOCK]), int(factor[COVARIATE])]
            if rival >= 0:
                log_ratio += propose_swap(rng, spread_prior, trial, rival, move == BIRTH)
        index, cross = NONE if slot == NONE else n_fixed + slot, gram[size]
        column, is_new = Column(cross, 0.0, 0.0, 1.0), move != DEATH and move != RESCALE
        if is_new and log_ratio > -math.inf:
            if count < 0:
                _copy(totals.gram[size], cross)
                _copy(absorbed.fixed[size], by_level[size])
                scores[size] = totals.fixed_scores[size]
            else:
                if step < 0:
                    copy_piece(start[count], pieces[count])
                axes[count], used = axis_of(rows, pieces[count]), columns[: count + 1]
                fill_column(rows, prior.masks, pieces[count], room[0], columns[count])
                scores[size] = fill_cross(totals, rows.starts, axes, used, room, rough, cross)
                fill_levels(absorbed, axes[count], room[0], by_level[size])
            scores[size] -= _absorb(absorbed, gain, by_level[: size + 1], room, cross)
        if step < 0:
            size += 1
            continue
        if log_ratio == -math.inf:
            pass
        elif move == RESCALE or rival >= 0:
            fill_precisions(spread_prior, trial, pieces[: count + is_new], precisions)
            if move == DEATH:
                precisions[index] = math.inf
            algebra.refactor(spare, gram, scores, precisions[: size + is_new])
            evidence = algebra.log_evidence(regression) if math.isnan(evidence) else evidence
            logs[2] = algebra.log_evidence(spare)
            log_ratio += logs[2] - evidence
        elif move == DEATH:
            log_ratio += algebra.price_removal(regression, index)
        else:
            deviation = spreads[int(pieces[count, 0, BLOCK])] * spread(pieces[count])
            column = Column(cross, cross[size], scores[size], 1.0 / deviation**2)
            log_ratio += algebra.price(regression, column, index)
        if accept(rng, log_ratio, tally, move):
            _copy(trial, spreads)
            evidence, is_stale = math.nan, rival >= 0
            if move == RESCALE:
                regression, spare, evidence = spare, regression, logs[2]
            elif move == DEATH and not is_stale:
                algebra.remove(regression, index)
            elif not is_stale:
                algebra.add(regression, column, index)
            size += (move == BIRTH) - (move == DEATH)
            if slot != NONE:  # the column after the last takes the place of the one that goes
                copy_piece(pieces[size - n_fixed], pieces[slot])
                _copy(columns[size - n_fixed], columns[slot])
                _copy(by_level[size], by_level[index])
                axes[slot], scores[index] = axes[size - n_fixed], scores[size]
                for k in range(size):
                    gram[max(k, index), min(k, index)] = gram[size, size if k == index else k]
    drawn = algebra.draw(rng, regression, noise)
    _fill_means(absorbed, gain, by_level, drawn, means[1])
    logs[1], logs[2] = algebra.log_likelihood(regression, drawn), algebra.log_evidence(regression)
    return pieces[: len(drawn) - n_fixed], drawn, spreads, means, tally, logs


@inner_kernel
def _absorb(
    absorbed: Absorbed, gain: float, by_level: np.ndarray, room: np.ndarray, cross: np.ndarray
) -> float:
    """Finish the last column's inner products in `cross`. Return what its score loses."""
    shares, last = room[0][: by_level.shape[1]], by_level[len(by_level) - 1]
    for level in range(len(shares)):
        shares[level] = gain * last[level] * absorbed.variances[level]
    if len(shares):
        products(by_level, np.int64(0), shares, room[1])
    for k in range(len(by_level)):
        cross[k] = gain * (cross[k] - (room[1, k] if len(shares) else 0.0))
    return dot(absorbed.scores, shares)  # type: ignore[no-any-return]


@inner_kernel
def _fill_means(
    absorbed: Absorbed, gain: float, by_level: np.ndarray, coefficients: np.ndarray, out: np.ndarray
) -> None:
    for level in range(len(out)):
        score = absorbed.scores[level]
        for k in range(len(coefficients)):
            score -= gain * coefficients[k] * by_level[k, level]
        out[level] = score * absorbed.variances[level]


@inner_kernel
def _copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(source)):
        target[i] = source[i]
