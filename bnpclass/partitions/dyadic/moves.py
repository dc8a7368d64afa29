"""The depth is the whole partition, so it is drawn from its exact conditional."""

import numpy as np

from bnpclass.base.kernels import draw_heights, total_log_marginal
from bnpclass.partitions.family import Parameters, State

DEEPEST = 1023  # floating point can tell no finer cells apart


def cell_edges(positions: np.ndarray, depth: int) -> np.ndarray:
    """Return the left edge of each position's cell. The last cell includes 1."""
    depth = min(depth, DEEPEST)
    return np.ldexp(np.floor(np.ldexp(np.minimum(positions, 1 - 2**-53), depth)), -depth) + 0.0


def separation_depths(positions: np.ndarray) -> np.ndarray:
    """Return the least depth that puts each pair of neighbors in different cells."""
    depths = np.full(max(len(positions) - 1, 0), DEEPEST)
    together = np.arange(len(depths))
    for depth in range(1, DEEPEST):
        if len(together) == 0:
            break
        apart = cell_edges(positions[together], depth) < cell_edges(positions[together + 1], depth)
        depths[together[apart]] = depth
        together = together[~apart]
    return depths


class DepthSampler:
    """The data's running totals, and the depth at which each gap is split."""

    def __init__(self, counts: np.ndarray, separations: np.ndarray, n_heights: int) -> None:
        self.counts, self.separations, self.n_heights = counts, separations, n_heights
        self._cache: tuple[tuple[float, float], np.ndarray] = ((np.nan, np.nan), np.empty(0))

    def cell_counts(self, depth: int) -> np.ndarray:
        """Return the successes and failures of the occupied cells, from the left."""
        splits = np.flatnonzero(self.separations <= depth) + 1
        bounds = np.concatenate([[0], splits, [self.counts.shape[1] - 1]])
        return np.ascontiguousarray(np.diff(self.counts[:, bounds], axis=1))

    def log_likelihoods(self, alpha: float, beta: float, size: int) -> np.ndarray:
        """Return log p(y | depth). It is constant once all distinct values are apart."""
        key, table = self._cache
        if key != (alpha, beta):
            table = np.empty(self.separations.max(initial=0) + 1)
            for depth in np.union1d([0], self.separations):
                table[depth:] = total_log_marginal(self.cell_counts(depth), alpha, beta)
            self._cache = (alpha, beta), table
        return table[np.minimum(np.arange(size), len(table) - 1)]

    def chain(self, state: State, parameters: Parameters) -> "DepthChain":
        return DepthChain(self, int(state["depth"]), parameters)

    def n_proposals(self, typical_count: float) -> int:
        return 1


class DepthChain:
    def __init__(self, sampler: DepthSampler, depth: int, parameters: Parameters) -> None:
        self.sampler, self.depth, self.parameters = sampler, depth, parameters
        self.tally = np.zeros((0, 2), dtype=np.int64)

    def advance(self, rng: np.random.Generator, n_proposals: int, power: float) -> float:
        log_prior, alpha, beta = self.parameters
        table = self.sampler.log_likelihoods(alpha, beta, len(log_prior))
        if n_proposals:
            self.depth = int(np.argmax(log_prior + power * table + rng.gumbel(size=len(table))))
        return float(table[self.depth])

    def draw(self, rng: np.random.Generator) -> State:
        successes, failures = self.sampler.cell_counts(self.depth)
        if len(successes) > self.sampler.n_heights:
            raise ValueError(
                "These data need deeper cells than those that the model was built on. Build the "
                "model again."
            )
        _, alpha, beta = self.parameters
        heights, means = draw_heights(rng, successes, failures, alpha, beta, self.sampler.n_heights)
        return {"depth": self.depth, "heights": heights, "mean_heights": means}
