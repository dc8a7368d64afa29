"""Step functions as a `Family`."""

from dataclasses import dataclass, replace

import numpy as np

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Draws, Jumps, LineFamily, Parameters, Solved, State
from bnpclass.partitions.jumps import bands, exact, moves


@dataclass(frozen=True, kw_only=True, eq=False)
class JumpFamily(LineFamily):
    """The first `n_jumps` of `jumps` are in use, in any order. `heights` run from the left."""

    count_name = "n_jumps"
    capacity_option = "max_jumps"
    moves = moves.MOVES
    is_solvable = True

    @property
    def n_heights(self) -> int:
        return self.capacity + 1

    def start(self, rng: np.random.Generator, count: int) -> State:
        return {"n_jumps": count, "jumps": rng.random(self.capacity)}

    def sampler(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> "JumpSampler":
        tallies = self.axis.tally(x, successes, trials)
        return JumpSampler(moves.Gaps.between(tallies), bands.find_boxes(tallies))

    def cells(self, state: State, x: np.ndarray) -> np.ndarray:
        jumps = np.sort(state["jumps"][: state["n_jumps"]])
        return np.searchsorted(jumps, self.axis.to_unit(x), side="right")

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        positions = self.axis.to_unit(x)
        order = np.argsort(positions)
        starts = np.searchsorted(positions[order], sorted_jumps(draws))
        sizes = np.diff(starts, axis=1, prepend=0, append=len(positions))
        heights = draws["heights"][:, : sizes.shape[1]]
        in_order = np.repeat(heights.ravel(), sizes.ravel()).reshape(len(heights), len(positions))
        return in_order.take(np.argsort(order), axis=1)

    def list_jumps(self, draws: Draws) -> Jumps:
        jumps = sorted_jumps(draws)
        sizes = np.diff(draws["heights"][:, : jumps.shape[1] + 1]) * np.isfinite(jumps)
        return Jumps(jumps, sizes, np.zeros_like(jumps), sharp_probability=1.0)

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        # The average of step functions is one step function: a search per point, for any draws.
        jumps, means = sorted_jumps(draws), draws["mean_heights"]
        used = np.isfinite(jumps)
        changes = np.diff(means[:, : jumps.shape[1] + 1], axis=1)[used]
        order = np.argsort(jumps[used])
        levels = np.cumsum(np.append(means[:, 0].sum(), changes[order])) / len(means)
        return levels[np.searchsorted(jumps[used][order], self.axis.to_unit(x), side="right")]

    def solve(
        self, rng: np.random.Generator, data: Observations, parameters: Parameters, n_draws: int
    ) -> Solved:
        log_prior, alpha, beta = parameters
        tallies = self.axis.tally(data.x, data.successes, data.trials)
        problem = exact.Problem.build(tallies, alpha, beta)
        solution, counts, jumps = exact.solve(problem, self.axis, log_prior, rng, n_draws)
        capacity = max(self.capacity, len(solution.count_probabilities) - 1)
        padded = np.pad(jumps, ((0, 0), (0, capacity - jumps.shape[1])))
        states = [{"n_jumps": n, "jumps": row} for n, row in zip(counts, padded, strict=True)]
        return Solved(replace(self, capacity=capacity), solution, states)

    def log_evidence_by_count(
        self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray, alpha: float, beta: float
    ) -> np.ndarray:
        problem = exact.Problem.build(self.axis.tally(x, successes, trials), alpha, beta)
        _, _, opened = problem.forward(self.capacity)
        return opened[:, -1].copy()


def sorted_jumps(draws: Draws) -> np.ndarray:
    """Return each draw's jumps in order, padded with infinity to the largest count."""
    jumps = draws["jumps"][:, : draws["n_jumps"].max()]
    used = np.arange(jumps.shape[1]) < draws["n_jumps"][:, None]
    return np.sort(np.where(used, jumps, np.inf), axis=1)


@dataclass(frozen=True)
class JumpSampler:
    gaps: moves.Gaps
    boxes: np.ndarray

    def chain(self, state: State, parameters: Parameters) -> "JumpChain":
        return JumpChain(self, state, parameters)

    def n_proposals(self, typical_count: float) -> int:
        return int(100 + 50 * typical_count)


class JumpChain:
    def __init__(self, sampler: JumpSampler, state: State, parameters: Parameters) -> None:
        self.gaps, self.boxes, self.parameters = sampler.gaps, sampler.boxes, parameters
        self.count = int(state["n_jumps"])
        jumps = np.sort(state["jumps"][: self.count])
        self.edges = moves.build_edges(*self.gaps, jumps, len(state["jumps"]))
        self.tally = np.zeros((len(moves.MOVES), 2), dtype=np.int64)

    def advance(self, rng: np.random.Generator, n_proposals: int, power: float) -> float:
        self.count, log_likelihood = moves.advance(
            rng,
            *self.gaps,
            self.boxes,
            self.edges,
            self.count,
            *self.parameters,
            power,
            n_proposals,
            self.tally,
        )
        return log_likelihood

    def draw(self, rng: np.random.Generator) -> State:
        _, alpha, beta = self.parameters
        jumps, heights, means = moves.draw_state(rng, self.edges, self.count, alpha, beta)
        return {"n_jumps": self.count, "jumps": jumps, "heights": heights, "mean_heights": means}
