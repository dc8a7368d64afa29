"""Births and deaths of two jumps at once, where the data point to a narrow band.

Neither edge of a narrow band helps alone, and two random jumps all but never enclose it.
A guide has a row per band: its block and covariate, and an interval for each of its two edges.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import accept, pick
from bnpclass.partitions import regression as algebra
from bnpclass.partitions.piecewise.piece_prior import PiecePrior, count_in, log_density
from bnpclass.partitions.piecewise.pieces import (
    BLOCK,
    COVARIATE,
    DIRECTION,
    JUMP,
    LOCATION,
    MISSING,
    N_FIELDS,
    SHAPE,
    copy_piece,
    order_of,
)
from bnpclass.partitions.piecewise.rows import Work, admit, column_of, discard, n_pieces
from bnpclass.partitions.regression import NONE

NO_GUIDE = np.empty((0, 6))
_MAX_BANDS = 6
_MIN_LOG_ODDS = -4.0  # below this a band is not worth proposals


def find_bands(
    x: np.ndarray, weights: np.ndarray, scores: np.ndarray, block: int = 0, covariate: int = 0
) -> np.ndarray:
    """Return a guide to the stretches whose pseudo-responses most differ from those nearby."""
    positions, index = np.unique(x, return_inverse=True)
    size = int(np.isfinite(positions).sum())
    weight, score = (np.append(0, np.bincount(index, v).cumsum()) for v in (weights, scores))
    lengths = np.unique(np.geomspace(1, max(size // 8, 1), 16).astype(int))
    firsts = [np.arange(1 + n // 4, size - n - n // 4, 1 + n // 4) for n in lengths]
    first, length = np.concatenate(firsts), np.repeat(lengths, [len(one) for one in firsts])
    end, slack = first + length, length // 4
    edges = positions[np.array([first - 1 - slack, first + slack, end - 1 - slack, end + slack])]
    ends = np.array(
        [np.maximum(first - 4 * length, 0), first, end, np.minimum(end + 4 * length, size)]
    )
    masses = np.diff(weight[ends], axis=0) + 1e-12
    means = np.diff(score[ends], axis=0) / masses
    sides = (means[1] - means[::2]) / np.sqrt(
        1 / masses[1] + 1 / masses[::2] + 0.25 / masses[1] ** 2
    )
    # A band differs from both its sides in the same direction, which no trend or single step does.
    log_odds = 0.5 * abs(sides).min(axis=0) ** 2 * (sides[0] * sides[1] > 0)
    log_odds += np.log((edges[1] - edges[0]) * (edges[3] - edges[2]))
    bands: list[list[float]] = []
    while len(bands) < _MAX_BANDS and (log_odds > _MIN_LOG_ODDS).any():
        best = log_odds.argmax()
        bands.append([block, covariate, *edges[:, best]])
        log_odds[(first < end[best]) & (end > first[best])] = -np.inf
    return np.array(bands, dtype=float).reshape(-1, 6)


@kernel
def _edge(rng: np.random.Generator, pieces: np.ndarray, band: np.ndarray, side: int) -> tuple:
    """Return the number of lone jumps at one edge of a band, and the slot of a random one."""
    count, slot = 0, NONE
    for k in range(len(pieces)):
        factor = pieces[k, 0]
        is_jump = factor[SHAPE] == JUMP and order_of(pieces[k]) == 1
        is_own = factor[BLOCK] == band[0] and factor[COVARIATE] == band[1]
        if is_jump and is_own and band[2 + 2 * side] < factor[LOCATION] <= band[3 + 2 * side]:
            count += 1
            slot = k if pick(rng, count) == 0 else slot
    return count, slot


@kernel
def _log_birth_ratio(
    rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, band: np.ndarray
) -> float:
    """Return the prior ratio times the proposal ratio for the birth of the last two pieces."""
    block = int(band[0])
    count = count_in(pieces, block)
    log_prior = prior.log_counts[block, count] - prior.log_counts[block, count - 2]
    log_prior += math.log(count * (count - 1))  # the orders in which they could be listed
    log_prior += log_density(prior, pieces) - log_density(prior, pieces[: len(pieces) - 2])
    log_proposal = 0.0
    for side in range(2):  # a birth picks a place and one of four pairs of sides; a death, a jump
        length = band[3 + 2 * side] - band[2 + 2 * side]
        log_proposal += math.log(4.0 * length / _edge(rng, pieces, band, side)[0])
    return log_prior + log_proposal


@kernel
def _swap(pieces: np.ndarray, first: int, second: int) -> None:
    for d in range(pieces.shape[1]):
        for field in range(N_FIELDS):
            held = pieces[first, d, field]
            pieces[first, d, field], pieces[second, d, field] = pieces[second, d, field], held


@kernel
def band_birth(
    rng: np.random.Generator,
    prior: PiecePrior,
    work: Work,
    band: np.ndarray,
    tally: np.ndarray,
    move: int,
) -> None:
    total = n_pieces(work)
    if total + 2 >= prior.log_counts.shape[1]:
        return
    for side in range(2):
        work.pieces[total + side].fill(0.0)
        factor, lower, upper = work.pieces[total + side, 0], band[2 + 2 * side], band[3 + 2 * side]
        factor[SHAPE], factor[BLOCK], factor[COVARIATE] = JUMP, band[0], band[1]
        factor[LOCATION] = upper - (upper - lower) * rng.random()
        factor[DIRECTION], factor[MISSING] = 2 * pick(rng, 2) - 1, pick(rng, 2)
    log_ratio = _log_birth_ratio(rng, prior, work.pieces[: total + 2], band)
    log_ratio -= algebra.log_evidence(work.regression)
    for _ in range(2):
        admit(work)
    if not accept(rng, log_ratio + algebra.log_evidence(work.regression), tally, move):
        discard(work, total + 1)
        discard(work, total)


@kernel
def band_death(
    rng: np.random.Generator,
    prior: PiecePrior,
    work: Work,
    band: np.ndarray,
    tally: np.ndarray,
    move: int,
) -> None:
    total = n_pieces(work)
    left = _edge(rng, work.pieces[:total], band, np.int64(0))[1]
    right = _edge(rng, work.pieces[:total], band, np.int64(1))[1]
    if left == NONE or right == NONE:
        return
    earlier, later = min(left, right), max(left, right)
    pieces = work.pieces[:total].copy()
    _swap(pieces, later, total - 1)
    _swap(pieces, earlier, total - 2)
    log_ratio = algebra.price_removal(work.regression, column_of(work, later))
    log_ratio -= _log_birth_ratio(rng, prior, pieces, band)
    discard(work, later)
    log_ratio += algebra.price_removal(work.regression, column_of(work, earlier))
    if accept(rng, log_ratio, tally, move):
        discard(work, earlier)
    else:
        copy_piece(pieces[total - 1], work.pieces[total - 1])
        admit(work)
