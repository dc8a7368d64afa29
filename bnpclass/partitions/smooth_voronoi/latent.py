"""The collapsed moves as a kernel of the engine, for a term in a model of the user's own."""

import copy
import math
from typing import Any

import numpy as np

from bnpclass.base.vectors import Counts
from bnpclass.engine.kernel import Gaussian, Kernel, Run
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.smooth_voronoi import collapsed_moves
from bnpclass.partitions.smooth_voronoi.collapsed_moves import PROPOSALS_PER_VISIT
from bnpclass.partitions.smooth_voronoi.packing import Packing
from bnpclass.partitions.smooth_voronoi.space import arrange, check_count_varies
from bnpclass.partitions.smooth_voronoi.target import MOVES, Target
from bnpclass.partitions.smooth_voronoi.tessellations import HEIGHT, duplicate, log_odds
from bnpclass.terms.pieces.prior import draw_count

_NO_COUNTS = Counts(np.zeros(0), np.zeros(0))
_PINNING = 1e6  # a weight that holds f at zero


class LatentCells(Kernel):
    """A state holds one `Ensemble` without an intercept, and its f, centered on `anchors`."""

    moves = MOVES
    target: Target
    log_prior: np.ndarray

    def __init__(self, packing: Packing, x: np.ndarray) -> None:
        self.packing, anchors = packing, packing.anchors
        assert anchors is not None
        self.space = arrange(packing, x if np.array_equal(x, anchors) else np.vstack([x, anchors]))
        self.rows, n_points = self.space.rows[: len(x)], self.space.points.columns.shape[1]
        masses = np.bincount(self.space.rows[-len(anchors) :], minlength=n_points) / len(anchors)
        self.points = self.space.points._replace(masses=masses)

    def given(self, log_prior: np.ndarray) -> "LatentCells":
        check_count_varies(self.packing, log_prior)
        other = copy.copy(self)
        other.target = self.packing.target(Parameters(log_prior, 1.0, 1.0), _NO_COUNTS, 1.0)
        other.log_prior = log_prior
        return other

    def start(self, rng: np.random.Generator) -> State:
        state = self.enter(self.packing.start(rng, draw_count(rng, self.log_prior)))
        pinned = Gaussian(np.full(len(self.rows), _PINNING), np.zeros(len(self.rows)))
        return self.run(rng, state, 0, pinned, 0, None, 0.0).state

    def enter(self, values: State) -> State:
        ensemble = self.packing.pack(values)
        return {"ensemble": ensemble, "f": log_odds(self.points, ensemble)[self.rows]}

    def leave(self, rng: np.random.Generator, state: State) -> State:
        values = self.packing.unpack(rng, state["ensemble"])
        del values["baseline"], values["mean_heights"]
        return values

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        if not self.packing.relevance:
            return state
        ensemble = duplicate(state["ensemble"])
        self.packing.draw_relevance(rng, ensemble)
        return state | {"ensemble": ensemble}

    def n_proposals(self, typical_count: float) -> int:
        return PROPOSALS_PER_VISIT * max(self.packing.n_tessellations // 2, 4)

    def run(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        gaussian: Gaussian,
        n_proposals: int,
        guide: Any,
        noise: float = 1.0,
    ) -> Run:
        start, tally = state["ensemble"], np.zeros((len(MOVES), 2), dtype=np.int64)
        weights, scores, gain = gaussian
        data = Gaussian(self.space.totals(gain * weights), self.space.totals(scores))
        n_visits = math.ceil(n_proposals / PROPOSALS_PER_VISIT)
        plan = collapsed_moves.draw_plan(rng, start, n_visits, noise)
        ensemble, f = collapsed_moves.run(
            rng, self.points, self.space.centers, self.target, data, plan, start, tally
        )
        f = f[self.rows]
        return Run({"ensemble": ensemble, "f": f}, f, gaussian.log_ratio(f, state["f"]), tally)

    def predictor(self, state: State) -> np.ndarray:
        return np.array([state["f"]])

    def count(self, state: State) -> int:
        return int(state["ensemble"].n_cells[0])

    def penalty(self, state: State) -> float:
        heights = state["ensemble"].cells[: state["ensemble"].n_cells[0], HEIGHT]
        return float(heights @ heights) / 2
