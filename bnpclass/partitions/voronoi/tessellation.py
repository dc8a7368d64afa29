"""A Voronoi partition with the caches that make a proposal cost one pass over the points.

Moves work on one cell at a time. `lift` takes that cell out, so that `owner` and `best` describe
the partition by the other centers, and `inside` marks the points that the lifted cell takes from
them. Any center and weight for it can then be priced by one comparison per point.
"""

import math
from typing import Any, NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.partitions.kernels import log_gamma
from bnpclass.partitions.voronoi.nearest import TILE, claim, inner_kernel, measure

# Arrays over points are padded to a multiple of this, and `flags` are scanned a word at a time.
PADDING = 32
WORD = 8
# Up to this many cells, a vector pass per cell beats following single points.
FEW_CELLS = 8
# The last slots hold a proposed center, a second one, and a point that guides the second.
SPARE, PARTNER, IMAGE = -1, -2, -3


class Tessellation(NamedTuple):
    """Kernels called from Python take it as a plain tuple, which Numba dispatches on faster."""

    # The data. The first points are the candidates, one for each of `tie_breaks`.
    coordinates: np.ndarray  # features by points; no rows where `table` is used
    table: np.ndarray  # squared distances, candidates by points
    outcomes: np.ndarray  # a row of successes and a row of failures
    tie_breaks: np.ndarray  # empty where centers are uniform in `box`
    box: np.ndarray
    # The prior.
    log_prior: np.ndarray
    alpha: float
    beta: float
    log_gammas: np.ndarray  # of alpha, beta and their sum, plus 0, 1, 2, ...
    weight_sigma: float  # zero for unweighted cells
    relevance_shape: float  # zero for fixed relevance
    # The state, with a slot per cell.
    n_cells: np.ndarray  # one number, in an array so that kernels can change it
    candidates: np.ndarray
    positions: np.ndarray
    log_weights: np.ndarray
    relevance: np.ndarray
    # Caches.
    factors: np.ndarray  # weight times tie break
    rows: np.ndarray  # unweighted squared distances, slots by points
    totals: np.ndarray  # successes and failures in each cell
    owner: np.ndarray
    best: np.ndarray  # the weighted squared distance to the owner
    inside: np.ndarray
    inside_words: np.ndarray  # the same memory, eight points at a time
    # Room for a proposal.
    changes: np.ndarray  # to `totals`
    flags: np.ndarray  # +1 where the lifted cell gains a point and -1 where it loses one
    flag_words: np.ndarray
    new_owner: np.ndarray
    new_best: np.ndarray
    tally: np.ndarray


def allocate(data: tuple, prior: tuple, tally: np.ndarray) -> Tessellation:
    """Make room for a state. `data` and `prior` hold the fields of their groups, in order."""
    n_features, n_points = len(data[0]), data[2].shape[1]
    n_slots = len(prior[0]) - 1 - IMAGE
    inside, flags = np.zeros(n_points, np.int8), np.zeros(n_points, np.int8)
    room: dict[str, Any] = {
        "n_cells": np.zeros(1, np.int64),
        "candidates": np.zeros(n_slots, np.int64),
        "positions": np.zeros((n_slots, n_features)),
        "log_weights": np.zeros(n_slots),
        "relevance": np.ones(n_features),
        "factors": np.empty(n_slots),
        "rows": aligned((n_slots, n_points)),
        "totals": np.zeros((n_slots, 2), np.int64),
        "owner": aligned((n_points,)).view(np.int64),
        "best": aligned((n_points,)),
        "inside": inside,
        "inside_words": inside.view(np.int64),
        "changes": np.zeros((n_slots, 2), np.int64),
        "flags": flags,
        "flag_words": flags.view(np.int64),
        "new_owner": aligned((n_points,)).view(np.int64),
        "new_best": aligned((n_points,)),
        "tally": tally,
    }
    return Tessellation(*data, *prior, **room)


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return an empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + size].reshape(shape)


@kernel
def assign_points(fields: tuple) -> None:
    t = Tessellation(*fields)
    best, owner, outcomes, totals = t.best, t.owner, t.outcomes, t.totals
    for i in range(len(best)):
        best[i], owner[i] = np.inf, 0
    for cell in range(t.n_cells[0]):
        place(t, cell)
        claim(t.rows[cell], t.factors[cell], cell, best, owner)
    for i in range(len(best)):
        totals[owner[i], 0] += outcomes[0, i]
        totals[owner[i], 1] += outcomes[1, i]


@inner_kernel
def place(t: Tessellation, slot: int) -> None:
    """Compute a slot's factor and distances from its weight and its candidate or position."""
    row, candidate = t.rows[slot], t.candidates[slot]
    t.factors[slot] = math.exp(t.log_weights[slot])
    if len(t.tie_breaks):
        t.factors[slot] *= t.tie_breaks[candidate]
        for j in range(len(t.coordinates)):
            t.positions[slot, j] = t.coordinates[j, candidate]
    if len(t.table):
        copy(t.table[candidate], row)
        return
    for start in range(0, len(row), TILE):
        measure(t.coordinates, start, t.positions[slot], t.relevance, row[start : start + TILE])


@inner_kernel
def copy(source: np.ndarray, target: np.ndarray) -> None:
    for i in range(len(target)):
        target[i] = source[i]


@inner_kernel
def copy_center(t: Tessellation, source: int, target: int) -> None:
    t.candidates[target], t.factors[target] = t.candidates[source], t.factors[source]
    t.log_weights[target] = t.log_weights[source]
    copy(t.positions[source], t.positions[target])
    copy(t.rows[source], t.rows[target])


@inner_kernel
def log_marginal(t: Tessellation, successes: int, failures: int) -> float:
    """Return log B(alpha + successes, beta + failures)."""
    known, trials = t.log_gammas, successes + failures
    if trials < known.shape[1]:
        return known[0, successes] + known[1, failures] - known[2, trials]
    a, b = t.alpha + successes, t.beta + failures
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


@inner_kernel
def log_likelihood(t: Tessellation) -> float:
    total, empty = 0.0, log_marginal(t, 0, 0)
    for cell in range(t.n_cells[0]):
        total += log_marginal(t, t.totals[cell, 0], t.totals[cell, 1]) - empty
    return total


@inner_kernel
def lift(t: Tessellation, cell: int) -> None:
    """Mark a cell's points as `inside`, and find their nearest among the other centers."""
    owner, best, inside, count = t.owner, t.best, t.inside, t.n_cells[0]
    for i in range(len(owner)):
        inside[i] = owner[i] == cell
        best[i] = np.inf if owner[i] == cell else best[i]
    members, size = t.new_owner, 0
    for word in range(len(t.inside_words) if count > FEW_CELLS else 0):
        if t.inside_words[word]:
            for i in range(WORD * word, WORD * word + WORD):
                members[size] = i
                size += inside[i]
    for other in range(count):
        row, factor = t.rows[other], t.factors[other]
        if other != cell and count <= FEW_CELLS:
            claim(row, factor, other, best, owner)
        elif other != cell:
            for member in range(size):
                point = np.uint64(members[member])  # unsigned, which spares a test for wrapping
                distance, least, holder = factor * row[point], best[point], owner[point]
                best[point] = distance if distance < least else least
                owner[point] = other if distance < least else holder


@inner_kernel
def settle(t: Tessellation, cell: int) -> None:
    """Put a lifted cell back."""
    owner, best, inside, row, factor = t.owner, t.best, t.inside, t.rows[cell], t.factors[cell]
    for i in range(len(inside)):
        distance, least, holder = factor * row[i], best[i], owner[i]
        best[i] = distance if inside[i] else least
        owner[i] = cell if inside[i] else holder
        inside[i] = 0


@inner_kernel
def close_gap(t: Tessellation, cell: int) -> None:
    """Give up a vacant slot, by moving the last cell into it."""
    t.n_cells[0] -= 1
    last, owner, totals = t.n_cells[0], t.owner, t.totals
    if cell < last:
        copy_center(t, last, cell)
        totals[cell, 0], totals[cell, 1] = totals[last, 0], totals[last, 1]
        totals[last, 0], totals[last, 1] = 0, 0
        for i in range(len(owner)):
            owner[i] = cell if owner[i] == last else owner[i]


@inner_kernel
def price_cell(t: Tessellation, cell: int, row: np.ndarray, factor: float) -> float:
    """Return the log likelihood ratio for giving the lifted cell these distances."""
    flags, inside, best, words = t.flags, t.inside, t.best, t.flag_words
    for i in range(len(flags)):
        flags[i] = np.int8(factor * row[i] < best[i]) - inside[i]
    changes, owner, successes, failures = t.changes, t.owner, t.outcomes[0], t.outcomes[1]
    count, busy_words = t.n_cells[0], 0
    for word in range(len(words)):
        busy_words += words[word] != 0
    # Summing all points once per cell is vectorized, and wins when many of them change hands.
    dense = 40 * busy_words > (count - 1) * len(words)
    for other in range(count):
        ones, zeros = 0, 0
        if dense and other != cell:
            for i in range(len(flags)):
                sign = flags[i] * (owner[i] == other)
                ones, zeros = ones + sign * successes[i], zeros + sign * failures[i]
        changes[other, 0], changes[other, 1] = -ones, -zeros
    for word in range(0 if dense else len(words)):
        if words[word]:
            for i in range(WORD * word, WORD * word + WORD):
                holder = np.uint64(owner[i])
                changes[holder, 0] -= flags[i] * successes[i]
                changes[holder, 1] -= flags[i] * failures[i]
    ones, zeros = 0, 0  # what the others lose, the lifted cell gains
    for other in range(count):
        ones, zeros = ones + changes[other, 0], zeros + changes[other, 1]
    changes[cell, 0] -= ones
    changes[cell, 1] -= zeros
    return price_changes(t)


@inner_kernel
def commit_cell(t: Tessellation) -> None:
    """Apply what `price_cell` last priced."""
    flags, inside = t.flags, t.inside
    for i in range(len(flags)):
        inside[i] += flags[i]
    commit_changes(t)


@inner_kernel
def assign_with_relevance(t: Tessellation, feature: int, step: float) -> None:
    """Find the new owners if `step` is added to a feature's relevance."""
    for start in range(0, len(t.best), TILE):
        x, best = t.coordinates[feature, start:], t.new_best[start : start + TILE]
        owner = t.new_owner[start:]
        for i in range(len(best)):
            best[i] = np.inf
        for cell in range(t.n_cells[0]):
            row, factor, center = t.rows[cell, start:], t.factors[cell], t.positions[cell, feature]
            for i in range(len(best)):
                distance = factor * (row[i] + step * (x[i] - center) ** 2)
                least, holder = best[i], owner[i]
                best[i] = distance if distance < least else least
                owner[i] = cell if distance < least else holder


@inner_kernel
def add_relevance(t: Tessellation, feature: int, step: float) -> None:
    x = t.coordinates[feature]
    t.relevance[feature] += step
    for cell in range(t.n_cells[0]):
        row, center = t.rows[cell], t.positions[cell, feature]
        for i in range(len(row)):
            row[i] += step * (x[i] - center) ** 2


@inner_kernel
def assign_with_pair(t: Tessellation, first: int, second: int) -> None:
    """Find the new owners if two cells take the centers in the spare slots."""
    best = t.new_best
    for i in range(len(best)):
        best[i] = np.inf
    for cell in range(t.n_cells[0]):
        slot = SPARE if cell == first else PARTNER if cell == second else cell
        claim(t.rows[slot], t.factors[slot], cell, best, t.new_owner)


@inner_kernel
def price_owners(t: Tessellation) -> float:
    """Return the log likelihood ratio for `new_owner`."""
    changes, flags, words, old, new = t.changes, t.flags, t.flag_words, t.owner, t.new_owner
    for cell in range(t.n_cells[0]):
        changes[cell, 0], changes[cell, 1] = 0, 0
    for i in range(len(old)):
        flags[i] = old[i] != new[i]
    for word in range(len(words)):
        if words[word]:
            for i in range(WORD * word, WORD * word + WORD):
                if flags[i]:
                    for side in range(2):
                        changes[old[i], side] -= t.outcomes[side, i]
                        changes[new[i], side] += t.outcomes[side, i]
    return price_changes(t)


@inner_kernel
def commit_owners(t: Tessellation) -> None:
    """Apply what `price_owners` last priced."""
    owner, best, new_owner, new_best = t.owner, t.best, t.new_owner, t.new_best
    for i in range(len(owner)):
        owner[i], best[i] = new_owner[i], new_best[i]
    commit_changes(t)


@inner_kernel
def price_changes(t: Tessellation) -> float:
    totals, changes, log_ratio = t.totals, t.changes, 0.0
    for cell in range(t.n_cells[0]):
        if changes[cell, 0] or changes[cell, 1]:
            successes, failures = totals[cell, 0], totals[cell, 1]
            log_ratio += log_marginal(t, successes + changes[cell, 0], failures + changes[cell, 1])
            log_ratio -= log_marginal(t, successes, failures)
    return log_ratio


@inner_kernel
def commit_changes(t: Tessellation) -> None:
    totals, changes = t.totals, t.changes
    for cell in range(t.n_cells[0]):
        totals[cell, 0] += changes[cell, 0]
        totals[cell, 1] += changes[cell, 1]
