"""Chains for binomial data. They mix cheap sweeps that keep the heights with collapsed runs."""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import pick
from bnpclass.base.vectors import Counts, log_likelihood
from bnpclass.engine.kernel import Gaussian
from bnpclass.likelihoods.polya_gamma import draw_polya_gamma
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.smooth_voronoi import collapsed_moves
from bnpclass.partitions.smooth_voronoi.moves import PROPOSALS_PER_VISIT, visit_tessellation
from bnpclass.partitions.smooth_voronoi.packing import Packing
from bnpclass.partitions.smooth_voronoi.passes import Data, narrow
from bnpclass.partitions.smooth_voronoi.shared_moves import update_shared
from bnpclass.partitions.smooth_voronoi.space import arrange, check_count_varies
from bnpclass.partitions.smooth_voronoi.target import MOVES, Centers, Target
from bnpclass.partitions.smooth_voronoi.tessellations import Ensemble, Points, log_odds

COLLAPSED_SHARE = 0.1  # of the sweeps, where they are affordable
_CELLS_PER_VISIT, _POINTS_PER_DRAW, _MAX_SWEEPS = 8, 9000, 4
# A collapsed run draws a Polya-Gamma variable per trial, and keeps a column per cell.
_MAX_TRIALS, _MAX_TRIALS_PER_POINT, _MAX_CELLS_PER_TESSELLATION = 100_000, 50, 12


class SmoothVoronoiSampler:
    """Counts at the distinct points, and the possible centers."""

    def __init__(
        self, packing: Packing, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
    ) -> None:
        self.packing, self.space = packing, arrange(packing, x)
        self.counts = Counts(self.space.totals(successes), self.space.totals(trials))
        self.data = narrow(self.space.points.columns, self.counts)
        most = min(_MAX_TRIALS, _MAX_TRIALS_PER_POINT * len(self.counts.trials))
        self.has_few_trials = 0 < trials.sum() <= most

    def chain(self, state: State, parameters: Parameters) -> "SmoothVoronoiChain":
        check_count_varies(self.packing, parameters.log_prior)
        return SmoothVoronoiChain(self, state, parameters)

    def n_proposals(self, typical_count: float) -> int:
        n_visits = max(self.packing.n_tessellations, typical_count / _CELLS_PER_VISIT)
        # Sweeps over few points are cheap, so a draw takes several.
        n_sweeps = np.clip(_POINTS_PER_DRAW / max(len(self.counts.trials), 1), 1, _MAX_SWEEPS)
        return PROPOSALS_PER_VISIT * round(n_visits * n_sweeps)


class SmoothVoronoiChain:
    """A state, with its log odds at the points."""

    def __init__(self, sampler: SmoothVoronoiSampler, state: State, parameters: Parameters) -> None:
        self.sampler, self.parameters = sampler, parameters
        self.ensemble = sampler.packing.pack(state)
        self.log_odds = log_odds(sampler.space.points, self.ensemble)
        self.tally = np.zeros((len(MOVES), 2), dtype=np.int64)

    def advance(self, rng: np.random.Generator, n_proposals: int, power: float) -> float:
        """Make reversible updates in random order, so that the whole call is reversible."""
        sampler, packing = self.sampler, self.sampler.packing
        target = packing.target(self.parameters, sampler.counts, power)
        size, n_visits = packing.n_tessellations, math.ceil(n_proposals / PROPOSALS_PER_VISIT)
        is_small = target.log_prior.argmax() <= _MAX_CELLS_PER_TESSELLATION * size
        share = COLLAPSED_SHARE if power == 1 and sampler.has_few_trials and is_small else 0.0
        lengths = [min(size, n_visits - done) for done in range(0, n_visits, size)]
        steps = lengths + [0] * (len(lengths) * packing.relevance)
        rng.shuffle(steps)
        for length in steps:
            if length == 0:
                packing.draw_relevance(rng, self.ensemble)
            elif rng.random() < share:
                self._run_collapsed(rng, target, length)
            else:
                arrays = sampler.data, target, self.ensemble, self.log_odds, self.tally
                _sweep(rng, length, sampler.space.points, sampler.space.centers, *arrays)
        return log_likelihood(sampler.counts, self.log_odds)

    def draw(self, rng: np.random.Generator) -> State:
        return self.sampler.packing.unpack(rng, self.ensemble)

    def _run_collapsed(self, rng: np.random.Generator, target: Target, n_visits: int) -> None:
        (successes, trials), space = self.sampler.counts, self.sampler.space
        data = Gaussian(draw_polya_gamma(rng, trials, self.log_odds), successes - trials / 2)
        # With many features it is their relevance that mixes worst, and sweeps do as well per
        # second for the cells, so the run's effort goes there.
        n_features = max(len(self.ensemble.relevance), 2)
        n_visits, n_relevance_steps = -(-2 * n_visits // n_features), min(n_features // 2, 16)
        plan = collapsed_moves.draw_plan(rng, self.ensemble, n_visits, 1.0, n_relevance_steps)
        self.ensemble, self.log_odds = collapsed_moves.run(
            rng, space.points, space.centers, target, data, plan, self.ensemble, self.tally
        )


@kernel
def _sweep(
    rng: np.random.Generator,
    n_visits: int,
    points: Points,
    centers: Centers,
    data: Data,
    target: Target,
    ensemble: Ensemble,
    log_odds: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Visit the tessellations in turn and update what they share, or do the mirror image."""
    n_tessellations, is_mirrored = len(ensemble.log_temperatures), rng.random() < 0.5
    first = pick(rng, n_tessellations)
    for step in range(n_visits + 1):
        place = n_visits - step if is_mirrored else step
        if place == n_visits:
            update_shared(rng, target, ensemble, log_odds, tally)
        else:
            label = (first + place) % n_tessellations
            visit_tessellation(rng, points, centers, data, target, ensemble, label, log_odds, tally)
