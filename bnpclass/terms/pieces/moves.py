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
from bnpclass.terms.pieces.values import BLOCK, N_FIELDS, copy_piece, spread


@kernel
def run(
    rng: np.random.Generator,
    prior: PiecePrior,
    rows: Rows,
    totals: Totals,
    absorbed: Absorbed,
    precisions: np.ndarray,
    scales: np.ndarray,
    start: np.ndarray,
    coefficients: np.ndarray,
    n_proposals: int,
    noise: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Make proposals from the pieces `start`, whose `coefficients` follow the fixed columns'.

    Returns the pieces, all coefficients, the levels' mean effects before and after, the tally, and
    three logs: the Gaussian likelihood before and after, and the evidence after.
    """
    n_fixed, n_levels, gain = len(precisions), len(absorbed.variances), totals.gain
    slots = min(len(start) + n_proposals, prior.log_counts.shape[1] - 1) + 1
    size, width = n_fixed + slots, rows.x.shape[1]
    regression, pieces = algebra.empty(size), np.empty((slots, start.shape[1], N_FIELDS))
    columns, rough = np.empty((slots, width), np.float32), np.empty((1, width), np.float32)
    room = np.empty((2, max(width, rows.anchors.shape[1], n_levels)))
    by_level, means, crosses = (
        np.empty((size, n_levels)),
        np.empty((2, n_levels)),
        np.empty((2, size)),
    )
    axes, tally, logs = np.empty(slots, np.int64), np.zeros((N_MOVES, 2), np.int64), np.empty(3)
    # The columns in use enter first, by the same steps as the proposals that follow them.
    for step in range(-n_fixed - len(start), n_proposals + 1):
        if step == 0:
            logs[0] = algebra.log_likelihood(regression, coefficients)
            _fill_means(absorbed, gain, by_level, coefficients, means[0])
        if step == n_proposals:
            break
        size, cross = regression.size[0], crosses[0]
        count, move, slot, log_ratio = size - n_fixed, BIRTH, np.int64(NONE), 0.0
        if step >= 0:
            move, slot, log_ratio = propose(rng, prior, pieces[: count + 1], rows.finest)
        elif count >= 0:
            copy_piece(start[count], pieces[count])
        index, column = NONE if slot == NONE else n_fixed + slot, Column(cross, 0.0, 0.0, 1.0)
        if log_ratio > -math.inf and move == DEATH:
            log_ratio += algebra.price_removal(regression, index)
        elif log_ratio > -math.inf:
            if count < 0:
                _copy(totals.gram[size], cross)
                _copy(absorbed.fixed[size], by_level[size])
                score, precision = totals.fixed_scores[size], precisions[size]
            else:
                piece, used = pieces[count], columns[: count + 1]
                axes[count] = axis_of(rows, piece)
                fill_column(rows, prior.masks, piece, room[0], columns[count])
                score = fill_cross(totals, rows.starts, axes, used, room, rough[0], cross)
                fill_levels(absorbed, axes[count], room[0], by_level[size])
                precision = 1.0 / (scales[int(piece[0, BLOCK])] * spread(piece)) ** 2
            score -= _absorb(absorbed, gain, by_level[: size + 1], room[1], crosses)
            column = Column(cross, cross[size], score, precision)
            if step >= 0:
                log_ratio += algebra.price(regression, column, index)
        if step < 0 or accept(rng, log_ratio, tally, move):
            if move == DEATH:
                algebra.remove(regression, index)
                count -= 1
            else:
                algebra.add(regression, column, index)
            if slot != NONE:
                copy_piece(pieces[count], pieces[slot])
                _copy(columns[count], columns[slot])
                _copy(by_level[n_fixed + count], by_level[index])
                axes[slot] = axes[count]
    drawn = algebra.draw(rng, regression, noise)
    _fill_means(absorbed, gain, by_level, drawn, means[1])
    logs[1], logs[2] = algebra.log_likelihood(regression, drawn), algebra.log_evidence(regression)
    return pieces[: len(drawn) - n_fixed], drawn, means, tally, logs


@inner_kernel
def _absorb(
    absorbed: Absorbed, gain: float, by_level: np.ndarray, room: np.ndarray, crosses: np.ndarray
) -> float:
    """Finish the last column's inner products in `crosses[0]`. Return what its score loses."""
    shares, last = room[: by_level.shape[1]], by_level[len(by_level) - 1]
    for level in range(len(shares)):
        shares[level] = gain * last[level] * absorbed.variances[level]
    if len(shares):
        products(by_level, np.int64(0), shares, crosses[1])
    for k in range(len(by_level)):
        crosses[0, k] = gain * (crosses[0, k] - (crosses[1, k] if len(shares) else 0.0))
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
