"""What the moves sample: the prior's constants, the data, and the names of the moves."""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import pick
from bnpclass.base.vectors import Counts, copy
from bnpclass.partitions.smooth_voronoi.tessellations import (
    CANDIDATE,
    COORDINATES,
    HEIGHT,
    LOG_WEIGHT,
)

# Means and standard deviations of Normal priors on logarithms. Squared distances average 2.
AMPLITUDE_MU, AMPLITUDE_SIGMA = 1.0, 1.0
TEMPERATURE_MU, TEMPERATURE_SIGMA = -0.5, 1.5
WEIGHT_SIGMA = 0.5
RELEVANCE_SHAPE = 1.0  # of a Gamma with mean 1

MOVES = ("birth", "death", "move", "weight", "height", "temperature", "relevance", "shared")
# NumPy integers, since Numba would compile a function anew for each Python integer passed to it.
BIRTH, DEATH, MOVE, REWEIGHT, RAISE, TEMPERATURE, FEATURES, SHARED = np.arange(len(MOVES))


class Centers(NamedTuple):
    """Where a center may lie: at one of `sites` or, if there are none, anywhere in `box`."""

    sites: np.ndarray  # scaled coordinates of the candidates; no columns with a table
    anchors: np.ndarray  # with a table, the point nearest to each candidate
    box: np.ndarray


class Target(NamedTuple):
    """Prior times likelihood**power."""

    counts: Counts
    power: float
    log_prior: np.ndarray
    alpha: float
    beta: float
    weight_sigma: float  # zero for unweighted cells
    rates: np.ndarray  # prior means of the feature weights; no rows without relevance


@kernel
def log_normal_ratio(new: float, old: float, mu: float, sigma: float) -> float:
    return ((old - mu) ** 2 - (new - mu) ** 2) / (2 * sigma**2)


@kernel
def any_scale(rng: np.random.Generator, span: float) -> float:
    """Draw a step size from exp(-span) to 1, so that some steps suit any amount of data."""
    return math.exp(-span * rng.random())


@kernel
def place(centers: Centers, candidate: int, cell: np.ndarray) -> None:
    cell[CANDIDATE] = candidate
    copy(centers.sites[candidate], cell[COORDINATES:])


@kernel
def draw_cell(
    rng: np.random.Generator, centers: Centers, weight_sigma: float, cell: np.ndarray
) -> None:
    """Draw a cell's center, weight and height from the prior."""
    cell[HEIGHT], cell[LOG_WEIGHT] = rng.standard_normal(), weight_sigma * rng.standard_normal()
    if len(centers.sites):
        place(centers, pick(rng, len(centers.sites)), cell)
        return
    cell[CANDIDATE] = 0
    for feature in range(centers.box.shape[1]):
        lower, upper = centers.box[0, feature], centers.box[1, feature]
        cell[COORDINATES + feature] = lower + (upper - lower) * rng.random()
