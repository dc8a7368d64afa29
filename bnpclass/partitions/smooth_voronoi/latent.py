"""The collapsed moves as a `LatentKernel`, for a term in a model of the user's own."""

import copy
import math
from typing import Any

import numpy as np

from bnpclass.base.vectors import Counts
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.smooth_voronoi import collapsed_moves
from bnpclass.partitions.smooth_voronoi.collapsed_moves import PROPOSALS_PER_VISIT
from bnpclass.partitions.smooth_voronoi.columns import Gaussian
from bnpclass.partitions.smooth_voronoi.packing import Packing
from bnpclass.partitions.smooth_voronoi.space import arrange, check_count_varies
from bnpclass.partitions.smooth_voronoi.target import MOVES, Target
from bnpclass.partitions.smooth_voronoi.tessellations import HEIGHT, duplicate, log_odds
from bnpclass.partitions.surrogate import Run

_NO_COUNTS = Counts(np.zeros(0), np.zeros(0))


class LatentCells:
    """A state holds one `Ensemble`, without an intercept. f has a mean of zero over `anchors`."""

    target: Target

    def __init__(self, packing: Packing, x: np.ndarray, anchors: np.ndarray) -> None:
        self.packing = packing
        self.space = arrange(packing, x if np.array_equal(x, anchors) else np.vstack([x, anchors]))
        self.rows, n_points = self.space.rows[: len(x)], self.space.points.columns.shape[1]
        masses = np.bincount(self.space.rows[-len(anchors) :], minlength=n_points) / len(anchors)
        self.points = self.space.points._replace(masses=masses)

    def given(self, log_prior: np.ndarray) -> "LatentCells":
        check_count_varies(self.packing, log_prior)
        other = copy.copy(self)
        other.target = self.packing.target(Parameters(log_prior, 1.0, 1.0), _NO_COUNTS, 1.0)
        return other

    def enter(self, values: State) -> State:
        return {"ensemble": self.packing.pack(values)}

    def leave(self, rng: np.random.Generator, state: State) -> State:
        values = self.packing.unpack(rng, state["ensemble"])
        del values["baseline"], values["mean_heights"]
        return values

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        if not self.packing.relevance:
            return state
        ensemble = duplicate(state["ensemble"])
        self.packing.draw_relevance(rng, ensemble)
        return {"ensemble": ensemble}

    def n_proposals(self, typical_count: float) -> int:
        return PROPOSALS_PER_VISIT * max(self.packing.n_tessellations // 2, 4)

    def run(
        self,
        rng: np.random.Generator,
        state: State,
        weights: np.ndarray,
        scores: np.ndarray,
        n_proposals: int,
        *,
        guide: Any = None,
        noise: float = 1.0,
    ) -> Run:
        start, tally = state["ensemble"], np.zeros((len(MOVES), 2), dtype=np.int64)
        data = Gaussian(self.space.totals(weights), self.space.totals(scores))
        n_visits = math.ceil(n_proposals / PROPOSALS_PER_VISIT)
        plan = collapsed_moves.draw_plan(rng, start, n_visits, noise)
        ensemble, f = collapsed_moves.run(
            rng, self.points, self.space.centers, self.target, data, plan, start, tally
        )
        return Run({"ensemble": ensemble}, f[self.rows], tally)

    def predictor(self, state: State) -> np.ndarray:
        return log_odds(self.points, state["ensemble"])[self.rows]

    def penalty(self, state: State) -> float:
        heights = state["ensemble"].cells[: state["ensemble"].n_cells[0], HEIGHT]
        return float(heights @ heights) / 2

    def guide(self, weights: np.ndarray, scores: np.ndarray) -> None:
        return None
