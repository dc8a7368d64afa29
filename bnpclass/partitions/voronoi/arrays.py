"""The arrays that the Voronoi moves work on, in named groups."""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.kernels import BetaPrior
from bnpclass.partitions.voronoi.nearest import inlined

# Arrays over points are padded to a multiple of this, and `flags` are scanned a word at a time.
PADDING = 32
WORD = 8
# The last slots hold a proposed center, a second one, and a point that guides the second.
SPARE, PARTNER, IMAGE = -1, -2, -3


class Layout(NamedTuple):
    """The data. The first points are the candidates, one for each of `tie_breaks`."""

    coordinates: np.ndarray  # features by points; no rows where `table` is used
    table: np.ndarray  # squared distances, candidates by points
    outcomes: np.ndarray  # a row of successes and a row of failures
    tie_breaks: np.ndarray  # empty where centers are uniform in `box`
    box: np.ndarray


class PriorNumbers(NamedTuple):
    log_counts: np.ndarray  # log P(count)
    heights: BetaPrior
    log_gammas: np.ndarray  # the terms of `log_marginal` for 0, 1, 2, ... outcomes
    weight_sigma: float  # zero for unweighted cells
    relevance_shape: float  # zero for fixed relevance


class Cells(NamedTuple):
    """The state and what follows from it, with a slot per cell."""

    size: np.ndarray  # the count, in an array so that kernels can change it
    candidates: np.ndarray
    positions: np.ndarray
    log_weights: np.ndarray
    relevance: np.ndarray  # of each feature
    factors: np.ndarray  # weight times tie break
    rows: np.ndarray  # unweighted squared distances, slots by points
    totals: np.ndarray  # successes and failures


class Points(NamedTuple):
    """The cell that each point falls in."""

    owner: np.ndarray
    best: np.ndarray  # the weighted squared distance to the owner
    inside: np.ndarray  # whether the lifted cell takes the point
    inside_words: np.ndarray  # the same memory, eight points at a time


class Scratch(NamedTuple):
    """Room for a proposal."""

    changes: np.ndarray  # to `totals`
    flags: np.ndarray  # +1 where the lifted cell gains a point and -1 where it loses one
    flag_words: np.ndarray
    new_owner: np.ndarray
    new_best: np.ndarray


class Tessellation(NamedTuple):
    """A partition, with all that its moves read and write."""

    layout: Layout
    prior: PriorNumbers
    cells: Cells
    points: Points
    scratch: Scratch
    tally: np.ndarray


def as_fields(t: Tessellation) -> tuple:
    """Return plain tuples, which Numba dispatches on faster than on named ones."""
    return *map(tuple, t[:-1]), t.tally


@inlined
def assemble(fields: tuple) -> Tessellation:
    """Invert `as_fields`."""
    layout, prior, cells, points, scratch, tally = fields
    return Tessellation(
        Layout(*layout),
        PriorNumbers(*prior),
        Cells(*cells),
        Points(*points),
        Scratch(*scratch),
        tally,
    )


def allocate(layout: Layout, prior: PriorNumbers, tally: np.ndarray) -> Tessellation:
    """Make room for a state."""
    n_features, n_points = len(layout.coordinates), layout.outcomes.shape[1]
    n_slots = len(prior.log_counts) - 1 - IMAGE
    inside, flags = np.zeros(n_points, np.int8), np.zeros(n_points, np.int8)
    cells = Cells(
        size=np.zeros(1, np.int64),
        candidates=np.zeros(n_slots, np.int64),
        positions=np.zeros((n_slots, n_features)),
        log_weights=np.zeros(n_slots),
        relevance=np.ones(n_features),
        factors=np.empty(n_slots),
        rows=aligned((n_slots, n_points)),
        totals=np.zeros((n_slots, 2), np.int64),
    )
    points = Points(
        owner=aligned((n_points,)).view(np.int64),
        best=aligned((n_points,)),
        inside=inside,
        inside_words=inside.view(np.int64),
    )
    scratch = Scratch(
        changes=np.zeros((n_slots, 2), np.int64),
        flags=flags,
        flag_words=flags.view(np.int64),
        new_owner=aligned((n_points,)).view(np.int64),
        new_best=aligned((n_points,)),
    )
    return Tessellation(layout, prior, cells, points, scratch, tally)


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Return an empty array that starts on a cache line, so that no vector straddles two."""
    size = math.prod(shape)
    memory = np.empty(size + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + size].reshape(shape)
