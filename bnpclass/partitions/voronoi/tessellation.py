"""A Voronoi partition with the caches that make a proposal cost one pass over the points.

Moves work on one cell at a time. `lift` takes that cell out, so that `owner` and `best` describe
the partition by the other centers, and `inside` marks the points that the lifted cell takes from
them. Any center and weight for it can then be priced by one comparison per point.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import log_marginal
from bnpclass.base.vectors import copy
from bnpclass.partitions.voronoi.arrays import PARTNER, SPARE, WORD, Tessellation, assemble
from bnpclass.partitions.voronoi.nearest import TILE, claim, inner_kernel, measure

# Up to this many cells, a vector pass per cell beats following single points.
FEW_CELLS = 8


@kernel
def assign_points(fields: tuple) -> None:
    t = assemble(fields)
    best, owner, outcomes, totals = t.points.best, t.points.owner, t.layout.outcomes, t.cells.totals
    for i in range(len(best)):
        best[i], owner[i] = np.inf, 0
    for cell in range(t.cells.size[0]):
        place(t, cell)
        claim(t.cells.rows[cell], t.cells.factors[cell], cell, best, owner)
    for i in range(len(best)):
        totals[owner[i], 0] += outcomes[0, i]
        totals[owner[i], 1] += outcomes[1, i]


@inner_kernel
def place(t: Tessellation, slot: int) -> None:
    """Compute a slot's factor and distances from its weight and its candidate or position."""
    row, candidate = t.cells.rows[slot], t.cells.candidates[slot]
    t.cells.factors[slot] = math.exp(t.cells.log_weights[slot])
    if len(t.layout.tie_breaks):
        t.cells.factors[slot] *= t.layout.tie_breaks[candidate]
        for j in range(len(t.layout.coordinates)):
            t.cells.positions[slot, j] = t.layout.coordinates[j, candidate]
    if len(t.layout.table):
        copy(t.layout.table[candidate], row)
        return
    for start in range(0, len(row), TILE):
        out = row[start : start + TILE]
        measure(t.layout.coordinates, start, t.cells.positions[slot], t.cells.relevance, out)


@inner_kernel
def copy_center(t: Tessellation, source: int, target: int) -> None:
    t.cells.candidates[target] = t.cells.candidates[source]
    t.cells.factors[target] = t.cells.factors[source]
    t.cells.log_weights[target] = t.cells.log_weights[source]
    copy(t.cells.positions[source], t.cells.positions[target])
    copy(t.cells.rows[source], t.cells.rows[target])


@inner_kernel
def look_up_marginal(t: Tessellation, successes: int, failures: int) -> float:
    """Return `log_marginal`, from a table where the counts are small."""
    known, trials = t.prior.log_gammas, successes + failures
    if trials < known.shape[1]:
        return known[0, successes] + known[1, failures] - known[2, trials]
    return log_marginal(successes, failures, t.prior.heights)


@inner_kernel
def log_likelihood(t: Tessellation) -> float:
    total = 0.0
    for cell in range(t.cells.size[0]):
        total += look_up_marginal(t, t.cells.totals[cell, 0], t.cells.totals[cell, 1])
    return total


@inner_kernel
def lift(t: Tessellation, cell: int) -> None:
    """Mark a cell's points as `inside`, and find their nearest among the other centers."""
    owner, best, inside, count = t.points.owner, t.points.best, t.points.inside, t.cells.size[0]
    for i in range(len(owner)):
        inside[i] = owner[i] == cell
        best[i] = np.inf if owner[i] == cell else best[i]
    members, size = t.scratch.new_owner, 0
    for word in range(len(t.points.inside_words) if count > FEW_CELLS else 0):
        if t.points.inside_words[word]:
            for i in range(WORD * word, WORD * word + WORD):
                members[size] = i
                size += inside[i]
    for other in range(count):
        row, factor = t.cells.rows[other], t.cells.factors[other]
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
    owner, best, inside = t.points.owner, t.points.best, t.points.inside
    row, factor = t.cells.rows[cell], t.cells.factors[cell]
    for i in range(len(inside)):
        distance, least, holder = factor * row[i], best[i], owner[i]
        best[i] = distance if inside[i] else least
        owner[i] = cell if inside[i] else holder
        inside[i] = 0


@inner_kernel
def close_gap(t: Tessellation, cell: int) -> None:
    """Give up a vacant slot, by moving the last cell into it."""
    t.cells.size[0] -= 1
    last, owner, totals = t.cells.size[0], t.points.owner, t.cells.totals
    if cell < last:
        copy_center(t, last, cell)
        totals[cell, 0], totals[cell, 1] = totals[last, 0], totals[last, 1]
        totals[last, 0], totals[last, 1] = 0, 0
        for i in range(len(owner)):
            owner[i] = cell if owner[i] == last else owner[i]


@inner_kernel
def price_cell(t: Tessellation, cell: int, row: np.ndarray, factor: float) -> float:
    """Return the log likelihood ratio for giving the lifted cell these distances."""
    changes, flags, words = t.scratch.changes, t.scratch.flags, t.scratch.flag_words
    owner, best, inside = t.points.owner, t.points.best, t.points.inside
    for i in range(len(flags)):
        flags[i] = np.int8(factor * row[i] < best[i]) - inside[i]
    successes, failures = t.layout.outcomes[0], t.layout.outcomes[1]
    count, busy_words = t.cells.size[0], 0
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
    flags, inside = t.scratch.flags, t.points.inside
    for i in range(len(flags)):
        inside[i] += flags[i]
    commit_changes(t)


@inner_kernel
def assign_with_relevance(t: Tessellation, feature: int, step: float) -> None:
    """Find the new owners if `step` is added to a feature's relevance."""
    for start in range(0, len(t.points.best), TILE):
        x, best = t.layout.coordinates[feature, start:], t.scratch.new_best[start : start + TILE]
        owner = t.scratch.new_owner[start:]
        for i in range(len(best)):
            best[i] = np.inf
        for cell in range(t.cells.size[0]):
            row, factor = t.cells.rows[cell, start:], t.cells.factors[cell]
            center = t.cells.positions[cell, feature]
            for i in range(len(best)):
                distance = factor * (row[i] + step * (x[i] - center) ** 2)
                least, holder = best[i], owner[i]
                best[i] = distance if distance < least else least
                owner[i] = cell if distance < least else holder


@inner_kernel
def add_relevance(t: Tessellation, feature: int, step: float) -> None:
    x = t.layout.coordinates[feature]
    t.cells.relevance[feature] += step
    for cell in range(t.cells.size[0]):
        row, center = t.cells.rows[cell], t.cells.positions[cell, feature]
        for i in range(len(row)):
            row[i] += step * (x[i] - center) ** 2


@inner_kernel
def assign_with_pair(t: Tessellation, first: int, second: int) -> None:
    """Find the new owners if two cells take the centers in the spare slots."""
    best = t.scratch.new_best
    for i in range(len(best)):
        best[i] = np.inf
    for cell in range(t.cells.size[0]):
        slot = SPARE if cell == first else PARTNER if cell == second else cell
        claim(t.cells.rows[slot], t.cells.factors[slot], cell, best, t.scratch.new_owner)


@inner_kernel
def price_owners(t: Tessellation) -> float:
    """Return the log likelihood ratio for `new_owner`."""
    changes, flags, words = t.scratch.changes, t.scratch.flags, t.scratch.flag_words
    old, new = t.points.owner, t.scratch.new_owner
    for cell in range(t.cells.size[0]):
        changes[cell, 0], changes[cell, 1] = 0, 0
    for i in range(len(old)):
        flags[i] = old[i] != new[i]
    for word in range(len(words)):
        if words[word]:
            for i in range(WORD * word, WORD * word + WORD):
                if flags[i]:
                    for side in range(2):
                        changes[old[i], side] -= t.layout.outcomes[side, i]
                        changes[new[i], side] += t.layout.outcomes[side, i]
    return price_changes(t)


@inner_kernel
def commit_owners(t: Tessellation) -> None:
    """Apply what `price_owners` last priced."""
    copy(t.scratch.new_owner, t.points.owner)
    copy(t.scratch.new_best, t.points.best)
    commit_changes(t)


@inner_kernel
def price_changes(t: Tessellation) -> float:
    totals, changes, log_ratio = t.cells.totals, t.scratch.changes, 0.0
    for cell in range(t.cells.size[0]):
        if changes[cell, 0] or changes[cell, 1]:
            successes, failures = totals[cell, 0], totals[cell, 1]
            log_ratio += look_up_marginal(
                t, successes + changes[cell, 0], failures + changes[cell, 1]
            )
            log_ratio -= look_up_marginal(t, successes, failures)
    return log_ratio


@inner_kernel
def commit_changes(t: Tessellation) -> None:
    totals, changes = t.cells.totals, t.scratch.changes
    for cell in range(t.cells.size[0]):
        totals[cell, 0] += changes[cell, 0]
        totals[cell, 1] += changes[cell, 1]
