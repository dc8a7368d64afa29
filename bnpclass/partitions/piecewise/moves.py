"""A reversible run of births, deaths and changes, with all coefficients integrated out."""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import accept, pick
from bnpclass.partitions import regression as algebra
from bnpclass.partitions.piecewise import changes
from bnpclass.partitions.piecewise.bands import band_birth, band_death
from bnpclass.partitions.piecewise.clusters import Clusters, absorb
from bnpclass.partitions.piecewise.piece_prior import PiecePrior, count_in, draw_piece
from bnpclass.partitions.piecewise.pieces import BLOCK, N_FIELDS, copy_piece
from bnpclass.partitions.piecewise.rows import (
    BATCH,
    Rows,
    Work,
    candidate,
    column_of,
    discard,
    keep,
    load,
    n_pieces,
)
from bnpclass.partitions.regression import NONE

MOVES = ("birth", "death", "shift", "reshape", "redraw", "reorder", "band_birth", "band_death")
BIRTH, DEATH, SHIFT, RESHAPE, REDRAW, REORDER, BAND_BIRTH, BAND_DEATH = range(len(MOVES))
N_MOVES = len(MOVES)


def schedule(prior: PiecePrior) -> np.ndarray:
    """Return the moves, each as often as it is to be tried. Births and deaths must match."""
    reorders = 8 if prior.orders.shape[1] > 1 else 0
    return np.repeat(np.arange(N_MOVES), [8, 8, 10, 4, 2, reorders, 1, 1])


@inner_kernel
def _offer(
    rng: np.random.Generator, work: Work, slot: int, log_ratio: float, tally: np.ndarray, move: int
) -> None:
    """Accept or reject the candidate, given the prior ratio times the proposal ratio."""
    if log_ratio == -math.inf:
        accept(rng, log_ratio, tally, move)
        return
    column = candidate(work)
    log_evidence_ratio = algebra.price(work.regression, column, column_of(work, slot))
    if accept(rng, log_ratio + log_evidence_ratio, tally, move):
        keep(work, column, slot)


@inner_kernel
def _birth(rng: np.random.Generator, prior: PiecePrior, work: Work, tally: np.ndarray) -> None:
    """Draw a piece from the prior, so that only the count's prior is left in the ratio."""
    total, block = n_pieces(work), pick(rng, len(prior.log_counts))
    log_ratio = -math.inf
    if total + 1 < prior.log_counts.shape[1]:
        count = count_in(work.pieces[:total], block)
        log_ratio = prior.log_counts[block, count + 1] - prior.log_counts[block, count]
        draw_piece(rng, prior, work.pieces[: total + 1], block)
    _offer(rng, work, np.int64(NONE), log_ratio, tally, np.int64(BIRTH))


@inner_kernel
def _death(rng: np.random.Generator, prior: PiecePrior, work: Work, tally: np.ndarray) -> None:
    block = pick(rng, len(prior.log_counts))
    count, log_ratio, slot = count_in(work.pieces[: n_pieces(work)], block), -math.inf, -1
    if count:
        rest = pick(rng, count)
        while rest >= 0:
            slot += 1
            rest -= work.pieces[slot, 0, BLOCK] == block
        log_ratio = prior.log_counts[block, count - 1] - prior.log_counts[block, count]
        log_ratio += algebra.price_removal(work.regression, column_of(work, slot))
    if accept(rng, log_ratio, tally, np.int64(DEATH)):
        discard(work, slot)


@inner_kernel
def _change(
    rng: np.random.Generator, prior: PiecePrior, work: Work, tally: np.ndarray, move: int
) -> None:
    total = n_pieces(work)
    slot, pieces = pick(rng, total), work.pieces[: total + 1]
    copy_piece(pieces[slot], pieces[total])
    if move == SHIFT:
        log_ratio = changes.shift(rng, prior, pieces[total], work.rows.finest)
    elif move == RESHAPE:
        log_ratio = changes.reshape(rng, prior, pieces, slot)
    elif move == REDRAW:
        log_ratio = changes.redraw(rng, prior, pieces, slot)
    else:
        log_ratio = changes.reorder(rng, prior, pieces, slot)
    _offer(rng, work, slot, log_ratio, tally, move)


@kernel
def sweep(
    rng: np.random.Generator,
    prior: PiecePrior,
    rows: Rows,
    clusters: Clusters,
    weights: np.ndarray,
    scores: np.ndarray,
    precisions: np.ndarray,
    scales: np.ndarray,
    pieces: np.ndarray,
    moves: np.ndarray,
    bands: np.ndarray | None,
    n_proposals: int,
    noise: float,
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, float]:
    """Make proposals from the pieces in use, chosen at random from `moves`. Overwrites `scores`.

    Returns the pieces in use, their centers, all coefficients with the fixed columns' first, f,
    the tally of the moves, and the regression's log evidence.
    """
    slots = min(len(pieces) + 2 * n_proposals, prior.log_counts.shape[1] - 1) + 1
    room, real = len(precisions) + slots, rows.x.dtype
    absorb(clusters, weights, scores)
    work = Work(
        rows,
        prior.masks,
        scales,
        weights.astype(real),
        scores.astype(real),
        clusters,
        algebra.empty(room),
        np.empty((slots, pieces.shape[1], N_FIELDS)),
        np.empty(slots),
        np.empty((room, len(weights)), real),
        np.empty((BATCH, len(weights)), real),
        np.empty((BATCH, room)),
        np.empty(rows.anchors.shape[1], real),
    )
    for k in range(len(pieces)):
        copy_piece(pieces[k], work.pieces[k])
    load(work, precisions, len(pieces))
    tally = np.zeros((N_MOVES, 2), np.int64)
    for _ in range(n_proposals):
        move = moves[pick(rng, len(moves))]
        if move == BIRTH:
            _birth(rng, prior, work, tally)
        elif move == DEATH:
            _death(rng, prior, work, tally)
        elif move >= BAND_BIRTH:
            if bands is None:  # Numba then does not compile these moves
                continue
            if len(bands) and move == BAND_BIRTH:
                band_birth(rng, prior, work, bands[pick(rng, len(bands))], tally, move)
            elif len(bands):
                band_death(rng, prior, work, bands[pick(rng, len(bands))], tally, move)
        elif n_pieces(work):
            _change(rng, prior, work, tally, move)
    coefficients, count = algebra.draw(rng, work.regression, noise), n_pieces(work)
    f = np.zeros(len(weights))
    for k in range(len(coefficients)):
        coefficient, column = coefficients[k], work.columns[k]
        for i in range(len(f)):
            f[i] += coefficient * column[i]
    evidence = algebra.log_evidence(work.regression)
    return work.pieces[:count], work.centers[:count], coefficients, f, tally, evidence
