"""Reversible moves on the jumps of a step function.

The ordered jumps have prior density P(m) m! on the unit interval. Every move replaces up to two
neighboring jumps by up to two others, so one routine prices and applies them all.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import BetaPrior, accept, beta_prior, draw_heights, log_marginal, pick
from bnpclass.partitions.axis import Tallies
from bnpclass.partitions.jumps.bands import draw_band, log_band_ratio

MOVES: tuple[str, ...]
MOVES = ("birth", "death", "move", "far_move", "split", "merge", "pair_birth", "pair_death")
MOVES += ("band_birth", "band_death")
BIRTH, DEATH, MOVE, FAR_MOVE, SPLIT, MERGE, PAIR_BIRTH, PAIR_DEATH = range(8)
BAND_BIRTH, BAND_DEATH = 8, 9

# Columns of `edges`, whose rows are the left end, the jumps in order, and the right end.
# The first three are also the columns of `Gaps.table`, whose rows are the gaps' left ends.
POSITION, SUCCESSES, FAILURES, GAP, LOG_MARGINAL = range(5)


class Gaps(NamedTuple):
    """The gaps between distinct positions, with the counts to the left of each."""

    table: np.ndarray
    buckets: np.ndarray  # the gap at each point of an even grid, which narrows a search
    spacing: float  # the smallest scale worth proposing at

    @classmethod
    def between(cls, tallies: Tallies) -> "Gaps":
        positions = tallies.positions
        table = np.zeros((len(positions) + 2, 3))
        table[1:-1, POSITION], table[-1, POSITION] = positions, 1.0
        table[:-1, SUCCESSES], table[:-1, FAILURES] = tallies.successes, tallies.failures
        # A power of two makes the grid, and so the bucket of a position, exact.
        n_buckets = 2 ** max(len(positions).bit_length() - 1, 0)
        buckets = np.searchsorted(positions, np.arange(n_buckets + 2) / n_buckets)
        steps = np.diff(positions)
        spacing = np.quantile(steps, 0.1, overwrite_input=True) if len(steps) else 1.0
        return cls(table, buckets.astype(np.int32), min(float(spacing), 0.1))


class Proposal(NamedTuple):
    """Replace `n_old` jumps after edge `left` by `n_new` others."""

    left: int
    n_old: int
    n_new: int
    first: float
    second: float
    log_ratio: float  # prior and proposal terms, less P(m) and the location density


@kernel
def find_gap(gaps: Gaps, position: float) -> int:
    """Count the data strictly left of a position: a point on a jump belongs to the right cell."""
    bucket = int(position * (len(gaps.buckets) - 2))
    low, high = np.int64(gaps.buckets[bucket]), np.int64(gaps.buckets[bucket + 1])
    while low < high:
        middle = (low + high) // 2
        if gaps.table[middle + 1, POSITION] < position:
            low = middle + 1
        else:
            high = middle
    return int(low)


@kernel
def place(gaps: Gaps, edges: np.ndarray, row: int, position: float) -> None:
    gap = find_gap(gaps, position)
    edges[row, POSITION] = position
    edges[row, SUCCESSES] = gaps.table[gap, SUCCESSES]
    edges[row, FAILURES] = gaps.table[gap, FAILURES]
    edges[row, GAP] = gaps.table[gap + 1, POSITION] - gaps.table[gap, POSITION]


@kernel
def price(edges: np.ndarray, row: int, prior: BetaPrior) -> float:
    """Store and return the log marginal likelihood of the cell that starts at an edge."""
    successes = edges[row + 1, SUCCESSES] - edges[row, SUCCESSES]
    failures = edges[row + 1, FAILURES] - edges[row, FAILURES]
    edges[row, LOG_MARGINAL] = log_marginal(successes, failures, prior)
    return edges[row, LOG_MARGINAL]


@kernel
def build_edges(
    table: np.ndarray, buckets: np.ndarray, spacing: float, jumps: np.ndarray, capacity: int
) -> np.ndarray:
    """Lay out sorted jumps. `Gaps` comes in pieces, which Numba dispatches on much faster."""
    gaps = Gaps(table, buckets, spacing)
    edges = np.zeros((capacity + 2, 5))
    for jump in range(len(jumps)):
        place(gaps, edges, jump + 1, jumps[jump])
    end = len(jumps) + 1
    edges[end, POSITION] = 1.0
    edges[end, SUCCESSES] = gaps.table[-2, SUCCESSES]
    edges[end, FAILURES] = gaps.table[-2, FAILURES]
    return edges


@kernel
def draw_location(rng: np.random.Generator, table: np.ndarray) -> float:
    """Draw uniformly on the domain or in a random gap, so that crowded data are visited too."""
    if rng.random() < 0.5:
        return rng.random()
    gap = pick(rng, len(table) - 1)
    return table[gap, POSITION] + rng.random() * (table[gap + 1, POSITION] - table[gap, POSITION])


@kernel
def location_density(gap_length: float, n_gaps: int) -> float:
    return 0.5 + 0.5 / (n_gaps * gap_length)


@kernel
def cell_of(edges: np.ndarray, count: int, position: float) -> int:
    low, high = 0, count
    while low < high:
        middle = (low + high) // 2
        if edges[middle + 1, POSITION] <= position:
            low = middle + 1
        else:
            high = middle
    return low


@kernel
def birth(edges: np.ndarray, count: int, position: float) -> Proposal:
    # The prior's m + 1 cancels the 1 / (m + 1) with which a death picks this jump.
    return Proposal(cell_of(edges, count, position), 0, 1, position, position, 0.0)


@kernel
def death(left: int) -> Proposal:
    return Proposal(left, 1, 0, 0.0, 0.0, 0.0)


@kernel
def move(rng: np.random.Generator, edges: np.ndarray, left: int, spacing: float) -> Proposal:
    """Shift a jump between its neighbors, on a scale from their distance down to the data's."""
    span = edges[left + 2, POSITION] - edges[left, POSITION]
    scale = span * min(spacing / span, 1.0) ** (rng.random() ** 2)
    position = edges[left + 1, POSITION] + scale * (rng.random() - 0.5)
    return Proposal(left, 1, 1, position, position, 0.0)


@kernel
def log_split_ratio(edges: np.ndarray, left: int, right: int, one: float, width: float) -> float:
    """Return the proposal term for splitting the jump `one` into two that are `width` apart."""
    split_density = 1.0 / ((one - edges[left, POSITION]) * (edges[right, POSITION] - one))
    merge_density = 1.0 / width
    return math.log(merge_density / split_density)


@kernel
def split(rng: np.random.Generator, edges: np.ndarray, count: int, left: int) -> Proposal:
    """Replace a jump by one on each side of it: the way to add a step to a staircase."""
    one = edges[left + 1, POSITION]
    first = one - rng.random() * (one - edges[left, POSITION])
    second = one + rng.random() * (edges[left + 2, POSITION] - one)
    log_prior = math.log(count + 1)
    log_proposal = log_split_ratio(edges, left, left + 2, one, second - first)
    return Proposal(left, 1, 2, first, second, log_prior + log_proposal)


@kernel
def merge(rng: np.random.Generator, edges: np.ndarray, count: int, left: int) -> Proposal:
    width = edges[left + 2, POSITION] - edges[left + 1, POSITION]
    one = edges[left + 1, POSITION] + rng.random() * width
    log_prior = -math.log(count)
    log_proposal = -log_split_ratio(edges, left, left + 3, one, width)
    return Proposal(left, 2, 1, one, one, log_prior + log_proposal)


@kernel
def log_pair_ratio(larger_count: int, width: float, spacing: float) -> float:
    # The prior's m (m - 1), over the m - 1 pairs that a death picks from and the width's density.
    return math.log(larger_count * width * -math.log(spacing))


@kernel
def pair_birth(
    edges: np.ndarray, count: int, position: float, width: float, spacing: float
) -> Proposal:
    """Add both sides of a narrow cell, where neither would be accepted alone."""
    log_ratio = log_pair_ratio(count + 2, width, spacing)
    return Proposal(cell_of(edges, count, position), 0, 2, position, position + width, log_ratio)


@kernel
def pair_death(edges: np.ndarray, count: int, left: int, spacing: float) -> Proposal:
    width = edges[left + 2, POSITION] - edges[left + 1, POSITION]
    log_ratio = -log_pair_ratio(count, width, spacing) if width >= spacing else -np.inf
    return Proposal(left, 2, 0, 0.0, 0.0, log_ratio)


@kernel
def band_move(
    rng: np.random.Generator, boxes: np.ndarray, edges: np.ndarray, count: int, kind: int
) -> Proposal:
    """Add a jump or a pair where the data point, or remove one that lies there."""
    size = 1 + pick(rng, 2)
    if kind == BAND_BIRTH and len(boxes):
        size, first, last = draw_band(rng, boxes)
        log_ratio = log_band_ratio(boxes, size, first, last, count + size)
        return Proposal(cell_of(edges, count, first), 0, size, first, last, log_ratio)
    if kind == BAND_BIRTH or count < size:
        return Proposal(0, 0, 0, 0.0, 0.0, -np.inf)
    left = pick(rng, count - size + 1)
    first, last = edges[left + 1, POSITION], edges[left + size, POSITION]
    return Proposal(left, size, 0, 0.0, 0.0, -log_band_ratio(boxes, size, first, last, count))


@kernel
def choose_move(uniform: float) -> int:
    """Pick a kind of move. Each is as likely as its reverse, whatever the count."""
    if uniform < 0.3:
        return BIRTH if uniform < 0.15 else DEATH
    if uniform < 0.6:
        return SPLIT if uniform < 0.45 else MERGE
    if uniform < 0.7:
        return PAIR_BIRTH if uniform < 0.65 else PAIR_DEATH
    if uniform < 0.74:
        return BAND_BIRTH if uniform < 0.72 else BAND_DEATH
    return MOVE if uniform < 0.97 else FAR_MOVE


@kernel
def propose(
    rng: np.random.Generator, gaps: Gaps, edges: np.ndarray, count: int, kind: int
) -> Proposal:
    if kind == BIRTH:
        return birth(edges, count, draw_location(rng, gaps.table))
    if kind == PAIR_BIRTH:
        width = gaps.spacing ** rng.random()
        return pair_birth(edges, count, draw_location(rng, gaps.table), width, gaps.spacing)
    n_choices = count - 1 if kind in (MERGE, PAIR_DEATH) else count
    if n_choices < 1:
        return Proposal(0, 0, 0, 0.0, 0.0, -np.inf)
    left = pick(rng, n_choices)
    if kind == MOVE:
        return move(rng, edges, left, gaps.spacing)
    if kind == SPLIT:
        return split(rng, edges, count, left)
    if kind == MERGE:
        return merge(rng, edges, count, left)
    return pair_death(edges, count, left, gaps.spacing) if kind == PAIR_DEATH else death(left)


@kernel
def copy_rows(source: np.ndarray, start: int, target: np.ndarray, to: int, n_rows: int) -> None:
    """Copy rows in the order that is safe when the two ranges overlap."""
    for step in range(n_rows):
        row = n_rows - 1 - step if to > start else step
        for column in range(5):
            target[to + row, column] = source[start + row, column]


@kernel
def stage(
    gaps: Gaps, edges: np.ndarray, staged: np.ndarray, proposal: Proposal, prior: BetaPrior
) -> float:
    """Write the new edges, between their two neighbors, to `staged`.

    Returns the change in log likelihood, or NaN if they do not fit between the neighbors.
    """
    left, right = proposal.left, proposal.left + proposal.n_old + 1
    if proposal.n_new > 0:
        if not edges[left, POSITION] < proposal.first <= proposal.second < edges[right, POSITION]:
            return np.nan
        place(gaps, staged, 1, proposal.first)
    if proposal.n_new > 1:
        place(gaps, staged, 2, proposal.second)
    for column in range(5):
        staged[0, column] = edges[left, column]
        staged[proposal.n_new + 1, column] = edges[right, column]
    change = 0.0
    for row in range(proposal.n_new + 1):
        change += price(staged, row, prior)
    for row in range(left, right):
        change -= edges[row, LOG_MARGINAL]
    return change


@kernel
def commit(edges: np.ndarray, count: int, staged: np.ndarray, proposal: Proposal) -> int:
    """Put the staged edges in place and return the new count."""
    right = proposal.left + proposal.n_old + 1
    growth = proposal.n_new - proposal.n_old
    if growth:
        copy_rows(edges, right, edges, right + growth, count + 2 - right)
    copy_rows(staged, np.int64(0), edges, proposal.left, proposal.n_new + 1)
    return count + growth


@kernel
def far_move(
    rng: np.random.Generator,
    gaps: Gaps,
    edges: np.ndarray,
    spare: np.ndarray,
    staged: np.ndarray,
    count: int,
    prior: BetaPrior,
) -> tuple[float, float]:
    """Make a death and then a birth in `spare`. Returns the likelihood and proposal terms."""
    copy_rows(edges, np.int64(0), spare, np.int64(0), count + 2)
    removal = death(pick(rng, count))
    old_density = location_density(edges[removal.left + 1, GAP], len(gaps.table) - 1)
    change = stage(gaps, spare, staged, removal, prior)
    commit(spare, count, staged, removal)
    addition = birth(spare, count - 1, draw_location(rng, gaps.table))
    change += stage(gaps, spare, staged, addition, prior)
    commit(spare, count - 1, staged, addition)
    return change, math.log(old_density / location_density(staged[1, GAP], len(gaps.table) - 1))


@kernel
def advance(
    rng: np.random.Generator,
    table: np.ndarray,
    buckets: np.ndarray,
    spacing: float,
    boxes: np.ndarray,
    edges: np.ndarray,
    count: int,
    log_prior: np.ndarray,
    alpha: float,
    beta: float,
    power: float,
    n_proposals: int,
    tally: np.ndarray,
) -> tuple[int, float]:
    """Update `edges` in place. Returns the count and the log marginal likelihood."""
    gaps, n_gaps = Gaps(table, buckets, spacing), len(table) - 1
    prior = beta_prior(alpha, beta)
    staged, spare = np.zeros((4, 5)), np.empty_like(edges)
    for row in range(count + 1):
        price(edges, row, prior)

    for _ in range(n_proposals):
        kind = choose_move(rng.random())
        if kind == FAR_MOVE and count > 0:
            change, log_ratio = far_move(rng, gaps, edges, spare, staged, count, prior)
            if accept(rng, power * change + log_ratio, tally, kind):
                copy_rows(spare, np.int64(0), edges, np.int64(0), count + 2)
            continue
        is_guided = kind >= BAND_BIRTH
        if is_guided:
            proposal = band_move(rng, boxes, edges, count, kind)
        else:
            proposal = propose(rng, gaps, edges, count, kind)
        new_count = count + proposal.n_new - proposal.n_old
        log_ratio = proposal.log_ratio if new_count < len(log_prior) else -np.inf
        if log_ratio > -np.inf:
            log_ratio += log_prior[new_count] - log_prior[count]
            log_ratio += power * stage(gaps, edges, staged, proposal, prior)
            if proposal.n_old == 0 and not is_guided:
                log_ratio -= math.log(location_density(staged[1, GAP], n_gaps))
            elif proposal.n_new == 0 and not is_guided:
                log_ratio += math.log(location_density(edges[proposal.left + 1, GAP], n_gaps))
        if accept(rng, log_ratio, tally, kind):
            count = commit(edges, count, staged, proposal)

    log_likelihood = 0.0
    for row in range(count + 1):
        log_likelihood += edges[row, LOG_MARGINAL]
    return count, log_likelihood


@kernel
def draw_state(
    rng: np.random.Generator, edges: np.ndarray, count: int, alpha: float, beta: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return padded jumps, heights and mean heights."""
    jumps = np.empty(len(edges) - 2)
    for slot in range(len(jumps)):
        if slot < count:
            # Shuffled, because the model's slots are exchangeable.
            other = pick(rng, slot + 1)
            jumps[slot] = jumps[other]
            jumps[other] = edges[slot + 1, POSITION]
        else:
            jumps[slot] = rng.random()
    successes, failures = np.empty(count + 1), np.empty(count + 1)
    for cell in range(count + 1):
        successes[cell] = edges[cell + 1, SUCCESSES] - edges[cell, SUCCESSES]
        failures[cell] = edges[cell + 1, FAILURES] - edges[cell, FAILURES]
    heights, means = draw_heights(rng, successes, failures, alpha, beta, len(jumps) + 1)
    return jumps, heights, means
