"""Moves that change several Voronoi cells at once. They need Euclidean coordinates.

The data pin down a boundary far more tightly than the two centers that make it. The boundary is a
sphere, or a plane if the weights are equal, and any two points that are each other's inversion in
it would make it too. `pair_move` jumps between such pairs, which moves of one center cannot.
"""

import math

import numpy as np

from bnpclass.base.kernels import accept, pick
from bnpclass.partitions.voronoi.arrays import IMAGE, PARTNER, SPARE, Tessellation
from bnpclass.partitions.voronoi.nearest import inlined, inner_kernel, measure
from bnpclass.partitions.voronoi.proposals import (
    draw_center,
    find_flag,
    is_taken,
    log_weight_prior_ratio,
    random_step,
    slide,
)
from bnpclass.partitions.voronoi.tessellation import (
    add_relevance,
    assign_with_pair,
    assign_with_relevance,
    commit_owners,
    copy_center,
    place,
    price_owners,
)


@inlined
def rescale(rng: np.random.Generator, t: Tessellation, power: float, kind: int) -> None:
    """Take a symmetric step in one feature's log relevance."""
    feature, log_step = pick(rng, len(t.cells.relevance)), random_step(rng, 4.0)
    step = t.cells.relevance[feature] * math.expm1(log_step)
    log_prior = t.prior.relevance_shape * (log_step - step)  # the Gamma density of the logarithm
    assign_with_relevance(t, feature, step)
    if accept(rng, log_prior + power * price_owners(t), t.tally, kind):
        add_relevance(t, feature, step)
        commit_owners(t)


@inner_kernel
def separation(positions: np.ndarray, relevance: np.ndarray, one: int, other: int) -> float:
    """Return the squared distance between two slots' positions."""
    total = 0.0
    for j in range(len(relevance)):
        total += relevance[j] * (positions[one, j] - positions[other, j]) ** 2
    return total


@inner_kernel
def invert(t: Tessellation, first: int, second: int, slot: int) -> float:
    """Put in `IMAGE` the inversion of a slot's position in the boundary between two others.

    Returns the squared length of half the gradient of the boundary's equation there, or NaN unless
    the position is on the first's side and its image lies in the box.
    """
    positions, relevance = t.cells.positions, t.cells.relevance
    ratio = math.exp(t.cells.log_weights[first] - t.cells.log_weights[second])
    level = ratio * separation(positions, relevance, slot, first)
    level -= separation(positions, relevance, slot, second)
    if level >= 0.0:
        return np.nan
    point, image, slope = positions[slot], positions[IMAGE], 0.0
    for j in range(len(point)):
        image[j] = ratio * (point[j] - positions[first, j]) - (point[j] - positions[second, j])
        slope += relevance[j] * image[j] ** 2
    for j in range(len(point)):
        image[j] = point[j] - level / slope * image[j]
        if not t.layout.box[0, j] <= image[j] <= t.layout.box[1, j]:
            return np.nan
    return slope


@inner_kernel
def flag_near_image(t: Tessellation, limit: float) -> int:
    """Flag and count the candidates whose squared distance from `IMAGE` is below `limit`."""
    row, flags, size = t.scratch.new_best[: len(t.layout.tie_breaks)], t.scratch.flags, 0
    measure(t.layout.coordinates, np.int64(0), t.cells.positions[IMAGE], t.cells.relevance, row)
    for i in range(len(row)):
        flags[i] = row[i] < limit
        size += row[i] < limit
    return size


@inner_kernel
def keep_radius(t: Tessellation, first: int, second: int, stretch: float) -> tuple[float, float]:
    """Weight the new pair, `stretch` times as far apart as the old, for the same radius.

    Returns the logarithms of the weights' prior ratio and Jacobian.
    """
    level = (t.cells.log_weights[first] + t.cells.log_weights[second]) / 2.0
    old = t.cells.log_weights[first] - level
    new = math.asinh(stretch * math.sinh(old))
    t.cells.log_weights[SPARE], t.cells.log_weights[PARTNER] = level + new, level - new
    if t.prior.weight_sigma == 0.0:
        return 0.0, 0.0
    log_jacobian = math.log(stretch * math.cosh(old) / math.cosh(new))
    return 2.0 * log_weight_prior_ratio(t, new, old), log_jacobian


@inner_kernel
def pair_of_candidates(rng: np.random.Generator, t: Tessellation, first: int, second: int) -> float:
    """Propose any candidate for the first cell, and one near its image for the second."""
    positions, relevance, n_slots = t.cells.positions, t.cells.relevance, len(t.cells.factors)
    one, two, image = n_slots + SPARE, n_slots + PARTNER, n_slots + IMAGE
    t.cells.candidates[one] = pick(rng, len(t.layout.tie_breaks))
    for j in range(len(relevance)):
        positions[one, j] = t.layout.coordinates[j, t.cells.candidates[one]]
    if math.isnan(invert(t, first, second, one)) or is_taken(t, t.cells.candidates[one]):
        return -np.inf
    slack = 0.03 * math.exp(-3.0 * rng.random())  # as a share of the pair's squared separation
    n_forward = flag_near_image(t, slack * separation(positions, relevance, one, image))
    if n_forward == 0:
        return -np.inf
    t.cells.candidates[two] = find_flag(t, pick(rng, n_forward))
    for j in range(len(relevance)):
        positions[two, j] = t.layout.coordinates[j, t.cells.candidates[two]]
    old = separation(positions, relevance, first, second)
    stretch = math.sqrt(separation(positions, relevance, one, two) / old)
    log_prior, log_jacobian = keep_radius(t, first, second, stretch)
    if is_taken(t, t.cells.candidates[two]) or math.isnan(invert(t, one, two, first)):
        return -np.inf
    limit = slack * separation(positions, relevance, first, image)
    if separation(positions, relevance, second, image) >= limit:
        return -np.inf
    return log_prior + log_jacobian + math.log(n_forward / flag_near_image(t, limit))


@inner_kernel
def pair_in_box(rng: np.random.Generator, t: Tessellation, first: int, second: int) -> float:
    """Propose a point for the first cell, and its exact image for the second."""
    positions, relevance, n_slots = t.cells.positions, t.cells.relevance, len(t.cells.factors)
    one, two = n_slots + SPARE, n_slots + PARTNER
    possible = slide(rng, t, first) if rng.random() < 0.5 else draw_center(rng, t)
    slope = invert(t, first, second, one) if possible else np.nan
    if math.isnan(slope):
        return -np.inf
    n_dimensions = 0 if t.prior.weight_sigma > 0.0 else -1  # a plane has one fewer than a sphere
    for j in range(len(relevance)):
        positions[two, j] = positions[IMAGE, j]
        n_dimensions += t.layout.box[1, j] > t.layout.box[0, j]
    new = separation(positions, relevance, one, two)
    stretch = math.sqrt(new / separation(positions, relevance, first, second))
    log_jacobian = 0.5 * n_dimensions * math.log(new / slope)
    return keep_radius(t, first, second, stretch)[0] + log_jacobian


@inlined
def pair_move(rng: np.random.Generator, t: Tessellation, power: float, kind: int) -> None:
    """Replace two centers by two others with the same boundary between them, or nearly."""
    count, n_slots = t.cells.size[0], len(t.cells.factors)
    first = pick(rng, count)
    second = (first + 1 + pick(rng, count - 1)) % count
    if len(t.layout.tie_breaks):
        log_ratio = pair_of_candidates(rng, t, first, second)
    else:
        log_ratio = pair_in_box(rng, t, first, second)
    if log_ratio > -np.inf:
        place(t, n_slots + SPARE)
        place(t, n_slots + PARTNER)
        assign_with_pair(t, first, second)
        log_ratio += power * price_owners(t)
    if accept(rng, log_ratio, t.tally, kind):
        copy_center(t, n_slots + SPARE, first)
        copy_center(t, n_slots + PARTNER, second)
        commit_owners(t)
