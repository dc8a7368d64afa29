"""The prior of the pieces and their coefficients: its tables, draws from it, and its density.

Within a block, the covariates' shares and each covariate's shares of the shapes have Dirichlet
priors. They are integrated out, so a factor is drawn from an urn that holds the block's others.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import array_kernel, inner_kernel
from bnpclass.base.kernels import pick
from bnpclass.terms.pieces.values import (
    BLOCK,
    COVARIATE,
    DIRECTION,
    LEVELS,
    LOCATION,
    MISSING,
    N_FIELDS,
    N_SHAPES,
    NO_MASK,
    RAMP,
    SHAPE,
    STRAIGHT,
    SUBSET,
    UNUSED,
    WIDTH,
    spread,
)


class Covariate(NamedTuple):
    """The prior of a factor that reads one covariate."""

    shapes: dict[int, float]  # Dirichlet concentrations by shape; large ones fix the shares
    widths: tuple[float, float] = (0.1, 2.0)  # a ramp's width is log-uniform between these
    n_levels: int = 0  # of a category, whose only shape is SUBSET; otherwise, of variants


class Block(NamedTuple):
    """A sum of pieces with its own count and scale."""

    log_counts: Any  # log P(count = k) from k = 0, or None for the prior that the user chose
    shares: dict[int, float]  # Dirichlet concentrations by covariate
    orders: tuple[float, ...] = (1.0,)  # the probabilities of 1, 2, ... factors
    scales: tuple[float, float] = (0.7, 3.0)  # the coefficients' sd is log-uniform between these
    mask: int = NO_MASK  # a covariate of zeros and ones that multiplies the pieces


class PiecePrior(NamedTuple):
    """Blocks and covariates as arrays, for compiled code."""

    log_counts: np.ndarray  # blocks by capacity + 1; the capacity bounds all blocks together
    shares: np.ndarray  # blocks by covariates
    orders: np.ndarray  # blocks by the most factors
    scales: np.ndarray  # blocks by 2
    masks: np.ndarray
    shapes: np.ndarray  # covariates by N_SHAPES
    widths: np.ndarray  # covariates by 2
    n_levels: np.ndarray


def tabulate(blocks: Sequence[Block], covariates: Sequence[Covariate], capacity: int) -> PiecePrior:
    """Arrange the prior of at most `capacity` pieces."""
    log_counts = np.full((len(blocks), capacity + 1), -np.inf)
    shares = np.zeros((len(blocks), len(covariates)))
    orders = np.zeros((len(blocks), max(len(block.orders) for block in blocks)))
    shapes = np.zeros((len(covariates), N_SHAPES))
    for row, block in enumerate(blocks):
        log_counts[row, : len(block.log_counts)] = block.log_counts[: capacity + 1]
        shares[row, list(block.shares)] = list(block.shares.values())
        orders[row, : len(block.orders)] = np.divide(block.orders, sum(block.orders))
    for row, covariate in enumerate(covariates):
        shapes[row, list(covariate.shapes)] = list(covariate.shapes.values())
    return PiecePrior(
        log_counts,
        shares,
        orders,
        np.array([block.scales for block in blocks], dtype=float),
        np.array([block.mask for block in blocks], dtype=np.int64),
        shapes,
        np.array([covariate.widths for covariate in covariates], dtype=float),
        np.array([covariate.n_levels for covariate in covariates], dtype=np.int64),
    )


@inner_kernel
def has_width(shape: float) -> bool:
    return shape in (RAMP, STRAIGHT)


@inner_kernel
def log_uniform(rng: np.random.Generator, lower: float, upper: float) -> float:
    return lower * math.exp(rng.random() * math.log(upper / lower))


@inner_kernel
def choose(rng: np.random.Generator, weights: np.ndarray, n_others: int) -> int:
    """Draw an index in proportion to `weights`, or -1 in proportion to `n_others`."""
    total = float(n_others)
    for weight in weights:
        total += weight
    rest, chosen = rng.random() * total - n_others, -1
    for index in range(len(weights)):
        if rest >= 0.0 and weights[index] > 0.0:
            rest, chosen = rest - weights[index], index
    return chosen


@inner_kernel
def _matches(pieces: np.ndarray, k: int, d: int, block: int, covariate: int) -> bool:
    """Return whether a factor is in use in a block, and on `covariate` unless that is -1."""
    # No short circuits, whose branches could not be predicted.
    is_in_block = (pieces[k, d, SHAPE] != UNUSED) & (pieces[k, d, BLOCK] == block)
    return is_in_block & ((covariate < 0) | (pieces[k, d, COVARIATE] == covariate))


@inner_kernel
def _from_urn(
    rng: np.random.Generator,
    weights: np.ndarray,
    pieces: np.ndarray,
    skipped: int,
    block: int,
    covariate: int,
) -> int:
    """Draw a shape for `covariate`, or a covariate if that is -1, given the factors in use."""
    size = 0
    for k in range(len(pieces)):
        for d in range(pieces.shape[1]):
            size += (k != skipped) & _matches(pieces, k, d, block, covariate)
    chosen = choose(rng, weights, size)
    if chosen < 0:
        rest = pick(rng, size)
        for k in range(len(pieces)):
            for d in range(pieces.shape[1]):
                rest -= (k != skipped) & _matches(pieces, k, d, block, covariate)
                if rest < 0:
                    return int(pieces[k, d, COVARIATE if covariate < 0 else SHAPE])
    return chosen


@inner_kernel
def draw_form(
    rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, skipped: int, d: int
) -> None:
    """Draw all but the block, covariate and location of factor `d` of the last piece.

    The draw is from the prior, given all other factors in `pieces` but those of piece `skipped`.
    """
    factor = pieces[len(pieces) - 1, d]
    block, covariate = int(factor[BLOCK]), int(factor[COVARIATE])
    factor[SHAPE] = UNUSED
    factor[SHAPE] = _from_urn(rng, prior.shapes[covariate], pieces, skipped, block, covariate)
    factor[WIDTH], factor[LEVELS] = 0.0, 0.0
    if has_width(factor[SHAPE]):
        factor[WIDTH] = log_uniform(rng, prior.widths[covariate, 0], prior.widths[covariate, 1])
    n_levels = prior.n_levels[covariate]
    if n_levels:
        factor[LEVELS] = pick(rng, 1 << n_levels if factor[SHAPE] == SUBSET else n_levels)
    sides = pick(rng, 4)
    factor[DIRECTION], factor[MISSING] = 2 * (sides // 2) - 1, sides % 2


@inner_kernel
def draw_factor(
    rng: np.random.Generator,
    prior: PiecePrior,
    pieces: np.ndarray,
    skipped: int,
    d: int,
    block: int,
) -> None:
    """Draw the whole of factor `d` of the last piece, in the manner of `draw_form`."""
    factor = pieces[len(pieces) - 1, d]
    factor[SHAPE], factor[BLOCK], factor[LOCATION] = UNUSED, block, rng.random()
    factor[COVARIATE] = _from_urn(rng, prior.shares[block], pieces, skipped, block, np.int64(-1))
    draw_form(rng, prior, pieces, skipped, d)


@array_kernel
def draw_piece(rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, block: int) -> None:
    """Draw the last piece from the prior, given the others."""
    last = len(pieces) - 1
    for d in range(pieces.shape[1]):
        for field in range(N_FIELDS):
            pieces[last, d, field] = 0.0
    for d in range(1 + choose(rng, prior.orders[block], np.int64(0))):
        draw_factor(rng, prior, pieces, np.int64(-1), d, block)


@inner_kernel
def count_in(pieces: np.ndarray, block: int) -> int:
    count = 0
    for k in range(len(pieces)):
        count += pieces[k, 0, BLOCK] == block
    return count


def log_density(prior: PiecePrior, pieces: np.ndarray) -> float:
    """Return the log prior of the pieces in use, given how many each block has."""
    uses: Counter[tuple[int, ...]] = Counter()
    total = 0.0
    for piece in pieces.tolist():
        block, factors = int(piece[0][BLOCK]), [one for one in piece if one[SHAPE] != UNUSED]
        density = prior.orders[block, len(factors) - 1]
        for factor in factors:
            j, shape = int(factor[COVARIATE]), int(factor[SHAPE])
            shares, shapes, n_levels = prior.shares[block], prior.shapes[j], int(prior.n_levels[j])
            density *= (shares[j] + uses[block, j]) / (shares.sum() + uses[block,])
            density *= (shapes[shape] + uses[block, j, shape]) / (shapes.sum() + uses[block, j])
            density *= (0 <= factor[LOCATION] <= 1) / 4
            density /= 2**n_levels if shape == SUBSET else max(n_levels, 1)
            uses.update([(block,), (block, j), (block, j, shape)])
            if shape in (RAMP, STRAIGHT):
                (lower, upper), width = prior.widths[j], factor[WIDTH]
                density *= 1 / (width * math.log(upper / lower)) if lower <= width <= upper else 0
        total += math.log(density) if density > 0 else -math.inf
    return total


@kernel
def deviations(pieces: np.ndarray, scales: np.ndarray) -> np.ndarray:
    """Return the prior sd of each piece's coefficient."""
    result = np.empty(len(pieces))
    for k in range(len(pieces)):
        result[k] = scales[int(pieces[k, 0, BLOCK])] * spread(pieces[k])
    return result


def draw_count(rng: np.random.Generator, log_prior: np.ndarray) -> int:
    """Draw a count from its prior, so that chains start apart."""
    return int(np.argmax(log_prior + rng.gumbel(size=len(log_prior))))


def draw_pieces(rng: np.random.Generator, prior: PiecePrior, counts: Sequence[int]) -> np.ndarray:
    """Draw pieces from the prior, given each block's count."""
    pieces = np.zeros((sum(counts), prior.orders.shape[1], N_FIELDS))
    for slot, block in enumerate(np.repeat(np.arange(len(counts)), counts)):
        draw_piece(rng, prior, pieces[: slot + 1], block)
    return pieces


def given_others(prior: PiecePrior, others: np.ndarray) -> PiecePrior:
    """Return the prior of some of one block's pieces, given the rest of them."""
    factors = others[others[:, :, SHAPE] != UNUSED]
    cells = (N_SHAPES * factors[:, COVARIATE] + factors[:, SHAPE]).astype(np.int64)
    uses = np.bincount(cells, minlength=prior.shapes.size).reshape(prior.shapes.shape)
    return prior._replace(
        log_counts=prior.log_counts[:, len(others) :].copy(),
        shares=prior.shares + uses.sum(axis=1),
        shapes=prior.shapes + uses,
    )
