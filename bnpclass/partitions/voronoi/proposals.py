"""Pieces of proposals that several Voronoi moves share. They write to the spare slot."""

import math

import numpy as np

from bnpclass.base.kernels import pick
from bnpclass.partitions.voronoi.arrays import SPARE, WORD, Tessellation
from bnpclass.partitions.voronoi.nearest import inner_kernel


@inner_kernel
def random_step(rng: np.random.Generator, largest: float) -> float:
    """Draw a symmetric step whose scale is log-uniform, so that no scale needs tuning."""
    return largest * math.exp(-3.0 * rng.random()) * (2.0 * rng.random() - 1.0)


@inner_kernel
def log_weight_prior_ratio(t: Tessellation, new: float, old: float) -> float:
    sigma = t.prior.weight_sigma
    return (old * old - new * new) / (2.0 * sigma**2) if sigma > 0.0 else 0.0


@inner_kernel
def is_taken(t: Tessellation, candidate: int) -> bool:
    taken = False
    for cell in range(t.cells.size[0]):
        taken |= t.cells.candidates[cell] == candidate
    return taken


@inner_kernel
def draw_center(rng: np.random.Generator, t: Tessellation) -> bool:
    """Draw uniformly from all candidates or from the box. Fail if the candidate is taken."""
    if len(t.layout.tie_breaks):
        t.cells.candidates[SPARE] = pick(rng, len(t.layout.tie_breaks))
        return not is_taken(t, t.cells.candidates[SPARE])
    for j in range(t.layout.box.shape[1]):
        lower, upper = t.layout.box[0, j], t.layout.box[1, j]
        t.cells.positions[SPARE, j] = lower + rng.random() * (upper - lower)
    return True


@inner_kernel
def slide(rng: np.random.Generator, t: Tessellation, cell: int) -> bool:
    """Take a symmetric step along one feature or all of them. Fail outside the box."""
    n_features = t.layout.box.shape[1]
    only, scale = pick(rng, 2 * n_features), 0.5 * math.exp(-4.0 * rng.random())
    for j in range(n_features):
        position, lower, upper = t.cells.positions[cell, j], t.layout.box[0, j], t.layout.box[1, j]
        if only >= n_features or only == j:
            position += scale * (upper - lower) * (2.0 * rng.random() - 1.0)
        if not lower <= position <= upper:
            return False
        t.cells.positions[SPARE, j] = position
    return True


@inner_kernel
def find_flag(t: Tessellation, rank: int) -> int:
    """Return the flagged candidate that has `rank` flagged ones before it."""
    flags, words, word = t.scratch.flags, t.scratch.flag_words, 0
    while word < len(t.layout.tie_breaks) // WORD:
        in_word = (words[word] * 0x0101010101010101) >> 56  # adds up the bytes
        if in_word > rank:
            break
        rank, word = rank - in_word, word + 1
    i = WORD * word
    while rank >= flags[i]:
        rank, i = rank - flags[i], i + 1
    return i
