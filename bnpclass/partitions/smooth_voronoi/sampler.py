"""The data, arranged for the moves, and the chains that run on them."""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.limits import check_array_size
from bnpclass.base.messages import mention
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.geometry import distinct_rows
from bnpclass.partitions.kernels import pick
from bnpclass.partitions.smooth_voronoi.moves import PROPOSALS_PER_VISIT, visit_tessellation
from bnpclass.partitions.smooth_voronoi.packing import Packing
from bnpclass.partitions.smooth_voronoi.shared_moves import update_shared
from bnpclass.partitions.smooth_voronoi.softmax import Counts, log_likelihood
from bnpclass.partitions.smooth_voronoi.target import (
    MOVES,
    RELEVANCE_SHAPE,
    WEIGHT_SIGMA,
    Centers,
    Target,
)
from bnpclass.partitions.smooth_voronoi.tessellations import N_SPARE, Ensemble, Points, log_odds

_CELLS_PER_VISIT, _POINTS_PER_DRAW = 8, 1500


class SmoothVoronoiSampler:
    """Counts at the distinct points, and the possible centers."""

    def __init__(
        self,
        packing: Packing,
        x: np.ndarray,
        successes: np.ndarray,
        trials: np.ndarray,
    ) -> None:
        geometry, self.packing = packing.geometry, packing
        geometry.check(x)
        rows = np.arange(len(x))
        if not geometry.is_precomputed:
            first, rows = distinct_rows(x)
            x = x[first]
        counts = [np.bincount(rows, values, len(x)) for values in (successes, trials)]
        self.counts = Counts(*np.array(counts, dtype=float))

        check_array_size(
            "A chain's distances from the cells of a tessellation to the points",
            2 * (packing.capacity // packing.n_tessellations + N_SPARE) * len(x),
            mention("Lower {max_cells}, or round x so that rows coincide."),
        )
        candidates = np.arange(geometry.n_candidates)
        if not geometry.is_euclidean:
            check_array_size(
                "The table of distances from candidate centers to points",
                len(candidates) * len(x),
                mention("Give fewer candidates in {centers=}, or use {metric='euclidean'}."),
            )
        self.points = packing.points(x, candidates)
        has_anchors = self.points.table.size > 0
        anchors = self.points.table.argmin(axis=1) if has_anchors else candidates[:0]
        box = np.empty((2, 0)) if geometry.box is None else packing.scaled(geometry.box)
        self.centers = Centers(packing.sites, anchors, box)

    def chain(self, state: State, parameters: Parameters) -> "SmoothVoronoiChain":
        # Checked here and not in the prior, since pm.do and pm.observe can fix the count too.
        counts = np.flatnonzero(parameters.log_prior > -np.inf)
        if len(counts) == 1 and counts[0] > 0 and self.packing.n_tessellations > 1:
            raise ValueError(
                f"n_cells is fixed at {counts[0]}, but the {self.packing.n_tessellations} "
                "tessellations trade cells only by births and deaths, so the chain would miss "
                "part of the posterior. Let the count vary, as in "
                f"n_cells=pm.Poisson.dist({counts[0]}), or set n_tessellations=1."
            )
        return SmoothVoronoiChain(self, state, parameters)

    def n_proposals(self, typical_count: float) -> int:
        n_visits = max(self.packing.n_tessellations, typical_count / _CELLS_PER_VISIT)
        # Sweeps over few points are cheap, so a draw takes up to two.
        n_sweeps = np.clip(_POINTS_PER_DRAW / max(len(self.counts.trials), 1), 1, 2)
        return PROPOSALS_PER_VISIT * round(n_visits * n_sweeps)


class SmoothVoronoiChain:
    """A state, with its log odds at the points."""

    def __init__(self, sampler: SmoothVoronoiSampler, state: State, parameters: Parameters) -> None:
        self.sampler, self.parameters = sampler, parameters
        self.ensemble = sampler.packing.pack(state)
        self.log_odds = log_odds(sampler.points, self.ensemble)
        self.tally = np.zeros((len(MOVES), 2), dtype=np.int64)

    def advance(self, rng: np.random.Generator, n_proposals: int, power: float) -> float:
        sampler, packing = self.sampler, self.sampler.packing
        weight_sigma = WEIGHT_SIGMA if packing.weighted else 0.0
        log_prior, alpha, beta = self.parameters
        target = Target(
            sampler.counts, float(power), log_prior, alpha, beta, weight_sigma, packing.rates
        )
        n_visits = math.ceil(n_proposals / PROPOSALS_PER_VISIT)
        arrays = sampler.points, sampler.centers, target, self.ensemble, self.log_odds, self.tally
        for done in range(0, n_visits, packing.n_tessellations):
            _sweep(rng, min(packing.n_tessellations, n_visits - done), *arrays)
            if packing.relevance:
                self._draw_relevance(rng)
        return log_likelihood(sampler.counts, self.log_odds, 0.0, self.log_odds)

    def _draw_relevance(self, rng: np.random.Generator) -> None:
        """Draw from the Gamma conditional given the Poisson feature weights."""
        shape = RELEVANCE_SHAPE + self.ensemble.feature_weights.sum(axis=0)
        rate = RELEVANCE_SHAPE + self.sampler.packing.rates.sum(axis=0)
        self.ensemble.relevance[:] = rng.standard_gamma(shape) / rate

    def draw(self, rng: np.random.Generator) -> State:
        return self.sampler.packing.unpack(rng, self.ensemble)


@kernel
def _sweep(
    rng: np.random.Generator,
    n_visits: int,
    points: Points,
    centers: Centers,
    target: Target,
    ensemble: Ensemble,
    log_odds: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Visit the tessellations in turn, from a random one, and then update what they share."""
    n_tessellations = len(ensemble.log_temperatures)
    label = pick(rng, n_tessellations)
    for _ in range(n_visits):
        visit_tessellation(rng, points, centers, target, ensemble, label, log_odds, tally)
        label = (label + 1) % n_tessellations
    update_shared(rng, target, ensemble, log_odds, tally)
