"""Reversible moves on one Voronoi cell, and the sweep that mixes them with the joint moves.

A visit lifts a random cell, or opens a vacant slot, and makes a fixed number of proposals for it
while the other centers stand still. A vacant slot proposes births. A cell proposes to die, move or
change its weight. During a visit `n_cells` includes the slot, even while it is vacant.

Each proposal fills the spare slot and returns the prior and proposal terms of its log acceptance
ratio, to which `update_slot` adds the likelihood term. docs/mathematics/voronoi.md derives them.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import accept, draw_heights, pick
from bnpclass.partitions.voronoi.arrays import SPARE, Tessellation, assemble
from bnpclass.partitions.voronoi.joint_moves import pair_move, rescale
from bnpclass.partitions.voronoi.nearest import inlined, inner_kernel
from bnpclass.partitions.voronoi.proposals import (
    draw_center,
    find_flag,
    is_taken,
    log_weight_prior_ratio,
    random_step,
    slide,
)
from bnpclass.partitions.voronoi.tessellation import (
    close_gap,
    commit_cell,
    copy_center,
    lift,
    log_likelihood,
    place,
    price_cell,
    settle,
)

MOVES = ("birth", "death", "move", "far_move", "weight", "pair_move", "relevance")
BIRTH, DEATH, MOVE, FAR_MOVE, WEIGHT, PAIR_MOVE, RELEVANCE = range(len(MOVES))

VISIT_LENGTH = 8
VACANT_SHARE = 0.3  # of the visits
DEATH_SHARE, FAR_SHARE, WEIGHT_SHARE = 0.25, 0.08, 0.2  # of the proposals for a cell
RELEVANCE_RATE, PAIR_RATE = 1.3, 200.0
VACANT = -1  # in `candidates`


@inner_kernel
def far_move(rng: np.random.Generator, t: Tessellation) -> float:
    """Draw a center and weight from the prior, which cancels the proposal."""
    t.cells.log_weights[SPARE] = t.prior.weight_sigma * rng.standard_normal()
    return 0.0 if draw_center(rng, t) else -np.inf


@inner_kernel
def log_birth_ratio(t: Tessellation) -> float:
    others = t.cells.size[0] - 1
    if others == 0:
        return np.inf
    log_prior = t.prior.log_counts[others + 1] - t.prior.log_counts[others]
    # The prior draws among the unused candidates, but the proposal among all of them.
    n_candidates = len(t.layout.tie_breaks)
    unused_share = (n_candidates - others) / n_candidates if n_candidates else 1.0
    log_proposal = math.log(DEATH_SHARE * (1 - VACANT_SHARE) / VACANT_SHARE / unused_share)
    return log_prior + log_proposal


@inner_kernel
def death(t: Tessellation) -> float:
    t.cells.factors[SPARE] = np.inf  # so that the cell wins no point
    return -log_birth_ratio(t)


@inner_kernel
def reweight(rng: np.random.Generator, t: Tessellation, cell: int) -> float:
    step = random_step(rng, t.prior.weight_sigma)
    t.cells.log_weights[SPARE] = t.cells.log_weights[cell] + step
    t.cells.factors[SPARE] = t.cells.factors[cell] * math.exp(step)
    return log_weight_prior_ratio(t, t.cells.log_weights[SPARE], t.cells.log_weights[cell])


@inner_kernel
def flag_core(t: Tessellation, slot: int, depth: float) -> int:
    """Flag and count the candidates that are nearer a slot than `depth` times any other center."""
    flags, row, best = t.scratch.flags, t.cells.rows[slot], t.points.best
    factor, size = t.cells.factors[slot] / depth, 0
    for i in range(len(t.layout.tie_breaks)):
        within = factor * row[i] < best[i]
        flags[i] = within
        size += within
    return size


@inner_kernel
def move(rng: np.random.Generator, t: Tessellation, cell: int, depth: float) -> float:
    """Shift the center within the box or to a candidate in the cell's core, and nudge its weight.

    `log_return` completes the proposal term, once the new distances are known.
    """
    step = random_step(rng, t.prior.weight_sigma / 2)
    t.cells.log_weights[SPARE] = t.cells.log_weights[cell] + step
    log_prior = log_weight_prior_ratio(t, t.cells.log_weights[SPARE], t.cells.log_weights[cell])
    if len(t.layout.tie_breaks) == 0:
        return log_prior if slide(rng, t, cell) else -np.inf
    n_choices = flag_core(t, cell, depth)
    if n_choices == 0:
        return -np.inf
    t.cells.candidates[SPARE] = find_flag(t, pick(rng, n_choices))
    return -np.inf if is_taken(t, t.cells.candidates[SPARE]) else log_prior + math.log(n_choices)


@inner_kernel
def log_return(t: Tessellation, cell: int, depth: float) -> float:
    """Return the log probability that `move` picks the old candidate from the new core."""
    n_choices = flag_core(t, len(t.cells.factors) + SPARE, depth)
    return -math.log(n_choices) if t.scratch.flags[t.cells.candidates[cell]] else -np.inf


@inner_kernel
def choose_move(t: Tessellation, uniform: float) -> int:
    if uniform < DEATH_SHARE:
        return DEATH
    if uniform < DEATH_SHARE + FAR_SHARE:
        return FAR_MOVE
    if uniform < DEATH_SHARE + FAR_SHARE + WEIGHT_SHARE and t.prior.weight_sigma > 0.0:
        return WEIGHT
    return MOVE


@inlined
def update_slot(
    rng: np.random.Generator, t: Tessellation, cell: int, kind: int, power: float
) -> bool:
    """Make one proposal for the lifted slot, and apply it if it is accepted."""
    depth, spare = 1.3 * (1.0 - rng.random()) ** 2, len(t.cells.factors) + SPARE
    if kind == BIRTH:
        log_ratio = far_move(rng, t) + log_birth_ratio(t)
    elif kind == DEATH:
        log_ratio = death(t)
    elif kind == WEIGHT:
        log_ratio = reweight(rng, t, cell)
    elif kind == FAR_MOVE:
        log_ratio = far_move(rng, t)
    else:
        log_ratio = move(rng, t, cell, depth)
    has_new_center = kind != DEATH and kind != WEIGHT
    if has_new_center and log_ratio > -np.inf:
        place(t, spare)
        if kind == MOVE and len(t.layout.tie_breaks):
            log_ratio += log_return(t, cell, depth)
    if log_ratio > -np.inf:
        row = t.cells.rows[spare if has_new_center else cell]
        log_ratio += power * price_cell(t, cell, row, t.cells.factors[spare])
    if not accept(rng, log_ratio, t.tally, kind):
        return False
    commit_cell(t)
    if has_new_center:
        copy_center(t, spare, cell)
    elif kind == WEIGHT:
        t.cells.log_weights[cell] = t.cells.log_weights[spare]
        t.cells.factors[cell] = t.cells.factors[spare]
    else:
        t.cells.candidates[cell] = VACANT
    return True


@inlined
def visit(rng: np.random.Generator, t: Tessellation, power: float) -> None:
    if rng.random() < VACANT_SHARE:
        cell = t.cells.size[0]
        if cell + 1 == len(t.prior.log_counts) or t.prior.log_counts[cell + 1] == -np.inf:
            return
        t.cells.candidates[cell] = VACANT
        t.cells.size[0] += 1
    else:
        cell = pick(rng, t.cells.size[0])
        lift(t, cell)
    for _ in range(VISIT_LENGTH):
        kind = BIRTH if t.cells.candidates[cell] == VACANT else choose_move(t, rng.random())
        update_slot(rng, t, cell, kind, power)
    if t.cells.candidates[cell] == VACANT:
        close_gap(t, cell)
    else:
        settle(t, cell)


@kernel
def advance(rng: np.random.Generator, fields: tuple, n_proposals: int, power: float) -> float:
    """Make about `n_proposals` proposals for single cells, with joint moves among them.

    A joint move costs a pass per cell, so large partitions get fewer. That is allowed because
    joint moves never change the count. The order is random, which makes the sweep reversible.
    """
    t = assemble(fields)
    n_features = len(t.layout.coordinates)
    for _ in range(2 * ((n_proposals + VISIT_LENGTH - 1) // VISIT_LENGTH)):
        choice, count = rng.random(), t.cells.size[0]
        if choice < 0.5:
            visit(rng, t, power)
        elif choice < 0.75 and t.prior.relevance_shape > 0.0:
            for _ in range(int(RELEVANCE_RATE * (n_features + 4) / (count + 4) + rng.random())):
                rescale(rng, t, power, RELEVANCE)
        elif choice >= 0.75 and n_features > 0 and count > 1:
            # With many cells or features a pair is seldom adjacent, or its image near a candidate.
            for _ in range(int(PAIR_RATE / (count * max(n_features, 2)) ** 2 + rng.random())):
                pair_move(rng, t, power, PAIR_MOVE)
    return log_likelihood(t)


@kernel
def draw_state(rng: np.random.Generator, fields: tuple) -> tuple:
    """Return log weights, relevance, heights and their means, with prior draws in unused slots.

    The partition depends on neither the common level of the weights nor the total relevance, so
    both are drawn from the prior too.
    """
    t = assemble(fields)
    count, capacity = t.cells.size[0], len(t.prior.log_counts) - 1
    log_weights, relevance = np.empty(capacity), np.empty(len(t.cells.relevance))
    shift, total = t.prior.weight_sigma * rng.standard_normal() / math.sqrt(count), 0.0
    for cell in range(count):
        shift -= t.cells.log_weights[cell] / count
    for cell in range(count):
        log_weights[cell] = t.cells.log_weights[cell] + shift
    for cell in range(count, capacity):
        log_weights[cell] = t.prior.weight_sigma * rng.standard_normal()
    for j in range(len(relevance)):
        total += t.cells.relevance[j]
    shape = t.prior.relevance_shape
    new_total = rng.standard_gamma(shape * len(relevance)) / shape if shape > 0.0 else total
    for j in range(len(relevance)):
        relevance[j] = t.cells.relevance[j] * new_total / total
    totals, (alpha, beta, _) = t.cells.totals[:count], t.prior.heights
    heights, means = draw_heights(rng, totals[:, 0], totals[:, 1], alpha, beta, capacity)
    return log_weights, relevance, heights, means


@kernel
def fill_candidates(
    rng: np.random.Generator, used: np.ndarray, n_candidates: int, capacity: int
) -> np.ndarray:
    """Continue a draw without replacement from `used` until it fills the capacity."""
    centers, taken = np.empty(capacity, np.int64), np.zeros(n_candidates, np.int8)
    for slot in range(capacity):
        centers[slot] = used[slot] if slot < len(used) else pick(rng, n_candidates)
        while taken[centers[slot]]:
            centers[slot] = pick(rng, n_candidates)
        taken[centers[slot]] = 1
    return centers
