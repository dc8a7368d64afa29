"""Dyadic partitions as a `Family`. Only cells that hold data have a stored height."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import betaincinv, logsumexp

from bnpclass.base.records import Record
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.axis import rounding_error
from bnpclass.partitions.dyadic.moves import DEEPEST, DepthSampler, cell_edges, separation_depths
from bnpclass.partitions.family import Draws, LineFamily, Parameters, Solved, State


@dataclass(frozen=True, kw_only=True, eq=False)
class DyadicFamily(LineFamily):
    """`heights` run from the left over the cells that hold one of `positions`."""

    positions: np.ndarray  # of the distinct training values
    max_occupied: int

    count_name = "depth"
    capacity_option = "max_depth"
    moves = ()
    is_solvable = True
    default_tune = 0  # each draw is independent

    @property
    def n_heights(self) -> int:
        return self.max_occupied

    @cached_property
    def separations(self) -> np.ndarray:
        return separation_depths(self.positions)

    @cached_property
    def _tolerances(self) -> np.ndarray:
        """How far from each training position rounding can put the same x."""
        span = (self.axis.upper - self.axis.lower) or 1.0
        gaps = np.diff(self.positions, prepend=-1.0, append=2.0)
        nearest = span * np.minimum(gaps[:-1], gaps[1:])
        return rounding_error(self.axis.from_unit(self.positions), nearest) / span

    def to_unit(self, x: np.ndarray) -> np.ndarray:
        """Map to the unit interval. Doses often lie on a cell's edge, so rounding is undone."""
        positions = self.axis.to_unit(x)
        if len(self.positions) == 0:
            return positions
        index = np.searchsorted((self.positions - self._tolerances)[1:], positions, side="right")
        is_known = np.abs(positions - self.positions[index]) <= self._tolerances[index]
        return np.where(is_known, self.positions[index], positions)

    def start(self, rng: np.random.Generator, count: int) -> State:
        return {"depth": 0}  # the first draw forgets it, and a deep one may not fit in `heights`

    def sampler(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> DepthSampler:
        tallies = self.axis.tally(x, successes, trials)
        if not np.isin(tallies.positions, self.positions).all():
            raise ValueError(
                "Dyadic stores heights only where there were data when the model was built, and x "
                "now has other values. Build the model again."
            )
        upto = np.searchsorted(tallies.positions, np.append(self.positions, np.inf))
        counts = np.stack([tallies.successes[upto], tallies.failures[upto]])
        return DepthSampler(counts, self.separations, self.n_heights)

    def cells(self, state: State, x: np.ndarray) -> np.ndarray:
        # Only a row without trials can fall in an empty cell, and it adds nothing to slot 0.
        edges = cell_edges(self.to_unit(x), int(state["depth"]))
        return np.maximum(self.slots(edges, int(state["depth"])), 0)

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        positions = self.to_unit(x)
        f = np.empty((len(draws["depth"]), len(x)))
        for depth in np.unique(draws["depth"]):
            rows, edges = draws["depth"] == depth, cell_edges(positions, int(depth))
            slots, heights = self.slots(edges, int(depth)), draws["heights"][rows]
            # Only draws from the prior reach past the stored cells.
            is_empty = (slots < 0) | (slots >= self.n_heights)
            values = heights[:, np.where(is_empty, 0, slots)]
            alpha, beta = draws["alpha"][rows, None], draws["beta"][rows, None]
            uniforms = _hashed_uniforms(heights, edges[is_empty])
            is_uniform = (alpha == 1).all() and (beta == 1).all()
            values[:, is_empty] = uniforms if is_uniform else betaincinv(alpha, beta, uniforms)
            f[rows] = values
        return f

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        total, positions = np.zeros(len(x)), self.to_unit(x)
        prior_means = draws["alpha"] / (draws["alpha"] + draws["beta"])
        for depth in np.unique(draws["depth"]):
            rows = draws["depth"] == depth
            means = np.append(draws["mean_heights"][rows].sum(axis=0), prior_means[rows].sum())
            total += means[self.slots(cell_edges(positions, int(depth)), int(depth))]
        return total / len(prior_means)

    def solve(
        self, rng: np.random.Generator, data: Observations, parameters: Parameters, n_draws: int
    ) -> Solved:
        log_prior, alpha, beta = parameters
        sampler = self.sampler(data.x, data.successes, data.trials)
        # All depths past the table have the same likelihood, so the last entry takes their mass.
        if (tail := 1 - np.exp(log_prior).sum()) > 1e-9:
            log_prior = np.append(log_prior[:-1], np.logaddexp(log_prior[-1], np.log(tail)))
        log_evidence, probabilities = depth_posterior(sampler, log_prior, alpha, beta)
        size = max(self.capacity, np.flatnonzero(probabilities > 1e-16)[-1]) + 1
        solution = DyadicSolution(
            log_evidence=log_evidence,
            count_probabilities=probabilities[:size],
            family=self,
            counts=sampler.counts,
            alpha=alpha,
            beta=beta,
        )
        depths = rng.choice(len(probabilities), n_draws, p=probabilities / probabilities.sum())
        states = [{"depth": depth} for depth in depths]
        return Solved(replace(self, capacity=int(size) - 1), solution, states)

    def log_evidence_by_count(
        self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray, alpha: float, beta: float
    ) -> np.ndarray:
        return self.sampler(x, successes, trials).log_likelihoods(alpha, beta, self.capacity + 1)

    def slots(self, edges: np.ndarray, depth: int) -> np.ndarray:
        """Return the slot of the cell with each left edge, or -1 if it has none."""
        is_first = np.append(True, self.separations <= depth)[: len(self.positions)]
        occupied = np.append(cell_edges(self.positions[is_first], depth), np.inf)
        slots = np.searchsorted(occupied, edges)
        return np.where(occupied[slots] == edges, slots, -1)


@dataclass(frozen=True, kw_only=True, eq=False)
class DyadicSolution(Record):
    """The evidence and the posterior of the depth, with the counts behind the mean curve."""

    log_evidence: float
    count_probabilities: np.ndarray
    family: DyadicFamily
    counts: np.ndarray
    alpha: float
    beta: float

    def mean(self, x: np.ndarray) -> np.ndarray:
        family, prior_mean = self.family, self.alpha / (self.alpha + self.beta)
        sampler = DepthSampler(self.counts, family.separations, family.n_heights)
        positions, total = family.to_unit(x), np.zeros(len(x))
        # New points leave the data's cells at depths of their own, so no depth is merged early.
        weights = np.bincount(
            np.minimum(np.arange(len(self.count_probabilities)), DEEPEST), self.count_probabilities
        )
        for depth in np.flatnonzero(weights > 1e-16).tolist():
            successes, failures = sampler.cell_counts(depth)
            means = (self.alpha + successes) / (self.alpha + self.beta + successes + failures)
            slots = family.slots(cell_edges(positions, depth), depth)
            total += weights[depth] * np.append(means, prior_mean)[slots]
        return total


def depth_posterior(
    sampler: DepthSampler, log_prior: np.ndarray, alpha: float, beta: float
) -> tuple[float, np.ndarray]:
    """Return the log evidence and P(depth | y)."""
    log_joint = log_prior + sampler.log_likelihoods(alpha, beta, len(log_prior))
    log_evidence = float(logsumexp(log_joint))
    return log_evidence, np.exp(log_joint - log_evidence)


def _hashed_uniforms(heights: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """Return a uniform number per draw and empty cell, the same at every call.

    There are 2^depth cells, too many to store. The bits of a draw's stored heights seed a
    SplitMix64 hash of the cell's edge.
    """
    seeds = np.ascontiguousarray(heights).view(np.uint64).sum(axis=1)
    bits = _mix(_mix(seeds)[:, None] + _mix(edges.view(np.uint64)))
    return ((bits >> np.uint64(12)) + 0.5) / 2.0**52


def _mix(bits: np.ndarray) -> np.ndarray:
    bits = bits + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))
