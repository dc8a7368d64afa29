"""Pieces as a model's variable, which has a fixed shape and a density in every entry.

A state pads with zeros and has whole numbers in most fields. The variable adds a Uniform(0, 1)
draw to each of those entries, which changes no probability. It keeps PyMC's convergence check
from dividing by the zero variance of a constant. A state is itself a valid value of the variable.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.engine.kernel import State
from bnpclass.terms.pieces.prior import PiecePrior, has_width, log_density
from bnpclass.terms.pieces.values import (
    BLOCK,
    COVARIATE,
    DIRECTION,
    LEVELS,
    LOCATION,
    MISSING,
    N_FIELDS,
    N_SHAPES,
    SHAPE,
    SUBSET,
    UNUSED,
    WIDTH,
)


@inner_kernel
def _whole(value: float, largest: float) -> float:
    return min(np.floor(value), largest) if value > 0.0 else 0.0


@kernel
def decode(values: np.ndarray, count: int, n_blocks: int, n_levels: np.ndarray) -> np.ndarray:
    """Return the pieces of a value. One off the support still gives indices that are in range."""
    pieces = np.zeros(values.shape)
    for k in range(min(count, len(values))):
        for d in range(values.shape[1]):
            value, factor = values[k, d], pieces[k, d]
            factor[SHAPE] = max(_whole(value[SHAPE], N_SHAPES - 1.0), 1.0 if d == 0 else 0.0)
            if factor[SHAPE] == UNUSED:
                break
            factor[BLOCK] = _whole(values[k, 0, BLOCK], n_blocks - 1.0)
            factor[COVARIATE] = _whole(value[COVARIATE], len(n_levels) - 1.0)
            factor[LOCATION], factor[MISSING] = value[LOCATION], _whole(value[MISSING], 1.0)
            factor[DIRECTION] = 1.0 if value[DIRECTION] >= 0.0 else -1.0
            if has_width(factor[SHAPE]):
                factor[WIDTH] = value[WIDTH]
            size = n_levels[int(factor[COVARIATE])]
            n_choices = 2.0**size if factor[SHAPE] == SUBSET else max(size, 1.0)
            factor[LEVELS] = _whole(value[LEVELS], n_choices - 1.0)
    return pieces


@kernel
def encode(rng: np.random.Generator, pieces: np.ndarray) -> np.ndarray:
    """Return a value that stands for padded pieces."""
    values = np.empty(pieces.shape)
    for k in range(len(pieces)):
        for d in range(pieces.shape[1]):
            factor, value = pieces[k, d], values[k, d]
            for field in range(N_FIELDS):
                value[field] = factor[field] + rng.random()
                if value[field] == factor[field] + 1.0:  # rounded up, as many levels' bits are
                    value[field] = factor[field]
            if factor[SHAPE] != UNUSED:
                value[LOCATION] = factor[LOCATION]
            if has_width(factor[SHAPE]):
                value[WIDTH] = factor[WIDTH]
    return values


def to_variables(rng: np.random.Generator, state: State) -> State:
    """Return a state as the model holds it: in random order, and with no constant entry."""
    count, order = state["n_pieces"], np.arange(len(state["pieces"]))
    counts = state.get("class_pieces", [count])
    order[:count] = np.argsort(rng.random(count) + np.repeat(np.arange(len(counts)), counts))
    coefficients = rng.standard_normal(len(order))
    coefficients[:count] = state["coefficients"][order[:count]]
    return state | {"pieces": encode(rng, state["pieces"][order]), "coefficients": coefficients}


def read_pieces(prior: PiecePrior, values: np.ndarray, count: int) -> np.ndarray:
    """Return the padded pieces that a value of the variable stands for."""
    return decode(np.array(values, dtype=float), int(count), len(prior.scales), prior.n_levels)


def from_variables(prior: PiecePrior, values: State) -> State:
    """Invert `to_variables`."""
    count = int(values["n_pieces"])
    coefficients = np.array(values["coefficients"], dtype=float)
    coefficients[count:] = 0.0
    pieces = read_pieces(prior, values["pieces"], count)
    return values | {"n_pieces": count, "pieces": pieces, "coefficients": coefficients}


def log_total_counts(prior: PiecePrior) -> np.ndarray:
    """Return the log prior of the number of pieces in all blocks together."""
    total = prior.log_counts[0]
    for row in prior.log_counts[1:]:
        total = np.array(
            [np.logaddexp.reduce(total[: m + 1] + row[m::-1]) for m in range(len(row))]
        )
    return total


def draw_block_counts(rng: np.random.Generator, prior: PiecePrior, total: int) -> list[int]:
    """Draw how many of `total` pieces each block has, from the last block to the first."""
    if len(prior.log_counts) == 1:
        return [total]
    others = prior._replace(log_counts=prior.log_counts[:-1])
    weights = prior.log_counts[-1, : total + 1] + log_total_counts(others)[total::-1]
    last = int(np.argmax(weights + rng.gumbel(size=total + 1)))
    return [*draw_block_counts(rng, others, total - last), last]


def log_variable_density(
    prior: PiecePrior, log_totals: np.ndarray, values: np.ndarray, count: int
) -> float:
    """Return the log density of the variable given the count, and `log_total_counts`."""
    pieces = read_pieces(prior, values, count)
    excess = values - pieces
    if not (excess.min() >= 0 and excess.max() < 1):
        return -math.inf
    used = pieces[:count]
    total = log_density(prior, used)
    if len(prior.log_counts) > 1:  # the blocks' counts, and which slots are whose
        counts = np.bincount(used[:, 0, BLOCK].astype(int), minlength=len(prior.log_counts))
        total += prior.log_counts[np.arange(len(counts)), counts].sum() - log_totals[len(used)]
        total += sum(math.lgamma(one + 1) for one in counts) - math.lgamma(len(used) + 1)
    return -math.inf if math.isnan(total) else total
