"""Births and deaths of two jumps at once, where the data point to a narrow band.

Neither edge of a narrow band helps alone, and two random jumps all but never enclose it.
A band is a row of five numbers: its covariate, and an interval for each of its two edges.
"""

import math
from typing import Any

import numpy as np

from bnpclass.terms.pieces.prior import PiecePrior, log_density
from bnpclass.terms.pieces.values import BLOCK, COVARIATE, DIRECTION, JUMP, LOCATION, MISSING, SHAPE

_MAX_BANDS = 6
_MAIN_SHARE = 0.8  # of a block's pieces
_MIN_LOG_ODDS = -4.0  # below this a band is not worth proposals
_MAX_VALUES = 4096  # more are scanned in groups


def covariate_of(prior: PiecePrior) -> int | None:
    """Return the covariate to scan: the first block's main one, if it may have lone jumps."""
    shares = prior.shares[0]
    first = int(np.flatnonzero(shares)[0])
    is_main = shares[first] > _MAIN_SHARE * shares.sum()
    return first if is_main and prior.orders.shape[1] == 1 and prior.shapes[first, JUMP] else None


def find_bands(axis: Any, weights: np.ndarray, scores: np.ndarray) -> np.ndarray:
    """Return the stretches of a `bins.Axis` whose pseudo-responses stand out the most."""
    stride = -(-len(axis.values) // _MAX_VALUES)
    positions, index = axis.values[::stride], axis.ranks // stride
    size = int(np.isfinite(positions).sum())
    weight, score = (np.append(0, np.bincount(index, each).cumsum()) for each in (weights, scores))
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
        bands.append([axis.covariate, *edges[:, best]])
        log_odds[(first < end[best]) & (end > first[best])] = -np.inf
    return np.array(bands, dtype=float).reshape(-1, 5)


def propose(
    rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, band: np.ndarray
) -> tuple[np.ndarray, float]:
    """Return other pieces, and the log of the prior ratio times the proposal ratio."""
    return (_birth if rng.random() < 0.5 else _death)(rng, prior, pieces, band)


def _birth(
    rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, band: np.ndarray
) -> tuple[np.ndarray, float]:
    if len(pieces) + 2 >= prior.log_counts.shape[1]:
        return pieces, -math.inf
    born = np.zeros((2, *pieces.shape[1:]))
    born[:, 0, [SHAPE, COVARIATE]] = JUMP, band[0]
    born[:, 0, LOCATION] = band[2::2] - (band[2::2] - band[1::2]) * rng.random(2)
    born[:, 0, DIRECTION], born[:, 0, MISSING] = rng.choice([-1, 1], 2), rng.integers(2, size=2)
    more = np.concatenate([pieces, born])
    return more, _log_birth_ratio(prior, pieces, more, band)


def _death(
    rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, band: np.ndarray
) -> tuple[np.ndarray, float]:
    if not all(map(len, edges := _edges(pieces, band))):
        return pieces, -math.inf
    fewer = np.delete(pieces, [rng.choice(slots) for slots in edges], axis=0)
    return fewer, -_log_birth_ratio(prior, fewer, pieces, band)


def _edges(pieces: np.ndarray, band: np.ndarray) -> list[np.ndarray]:
    """Return the slots of the jumps at each edge of a band."""
    factors, places = pieces[:, 0], pieces[:, 0, LOCATION]
    is_own = (factors[:, SHAPE] == JUMP) & (factors[:, BLOCK] == 0)
    is_own &= factors[:, COVARIATE] == band[0]
    return [
        np.flatnonzero(is_own & (a < places) & (places <= b)) for a, b in band[1:].reshape(2, 2)
    ]


def _log_birth_ratio(
    prior: PiecePrior, fewer: np.ndarray, more: np.ndarray, band: np.ndarray
) -> float:
    """Return the prior ratio times the proposal ratio."""
    count = int(np.sum(more[:, 0, BLOCK] == 0))
    log_prior = prior.log_counts[0, count] - prior.log_counts[0, count - 2]
    log_prior += math.log(count * (count - 1))  # the orders in which they could be listed
    log_prior += log_density(prior, more) - log_density(prior, fewer)
    # For each edge, a birth picks a place and one of four pairs of sides, and a death picks a jump.
    odds = 4 * (band[2::2] - band[1::2]) / list(map(len, _edges(more, band)))
    return float(log_prior + np.log(odds).sum())
