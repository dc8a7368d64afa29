"""A chain of the adjusted model."""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from bnpclass.partitions import surrogate
from bnpclass.partitions.adjusted.effects import ClusteredKernel, EffectMoves
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.piecewise.line import LineKernel
from bnpclass.partitions.piecewise.walk import SurrogateWalk, binomial_likelihood
from bnpclass.partitions.transition import draw_count

_MOST_AT_START = 3  # pieces in a block


@dataclass(frozen=True)
class AdjustedSampler:
    """A `Walker` for binomial rows, which may lie in clusters."""

    make_kernel: Callable[[np.ndarray], LineKernel]  # from the log prior of the exposure's count
    clusters: list[np.ndarray]
    successes: np.ndarray
    trials: np.ndarray
    derive: Callable[[LineKernel, State, np.ndarray], State]  # what else a draw keeps, given f
    kernels: dict[bytes, LineKernel] = field(default_factory=dict)  # chains share the columns

    def walk(self, rng: np.random.Generator, parameters: Parameters) -> "AdjustedWalk":
        if (key := parameters.log_prior.tobytes()) not in self.kernels:
            self.kernels[key] = self.make_kernel(parameters.log_prior)
        return AdjustedWalk(rng, self, self.kernels[key])


class AdjustedWalk(SurrogateWalk):
    """Surrogate runs, each followed by the moves of the clusters' effects."""

    def __init__(self, rng: np.random.Generator, data: AdjustedSampler, kernel: LineKernel) -> None:
        tables = kernel.prior.log_counts
        counts = [draw_count(rng, tables[0])]
        for table in tables[1:]:
            room = min(_MOST_AT_START, len(table) - 1 - sum(counts))
            counts.append(draw_count(rng, table[: room + 1]))
        n_blocks = int(np.isfinite(tables[:, 1:]).any(axis=1).sum())
        # With few rows proposals are cheap, and the count wanders over a wider range.
        effort = np.clip(np.sqrt(8000 / len(data.trials)), 0.6, 5)

        def n_proposals(typical_count: float) -> int:
            return int(effort * (10 * n_blocks + 5 * typical_count))

        whole = ClusteredKernel(kernel, data.clusters) if data.clusters else kernel
        likelihood = binomial_likelihood(data.successes, data.trials)
        super().__init__(rng, whole, likelihood, whole.start(rng, counts), n_proposals)  # type: ignore[arg-type]
        self.effect_moves = None
        if isinstance(whole, ClusteredKernel):
            self.effect_moves = EffectMoves(whole, data.successes, data.trials)
        self.derive = lambda: data.derive(kernel, self.point.state, self.point.f)
        self.derived = self.derive()

    @property
    def state(self) -> State:
        return self.point.state | self.derived

    def step(self, tune: bool) -> list[float]:
        _, *stats = super().step(tune)
        if self.effect_moves is not None:
            weights = self.surrogate.curvature
            scores = self.surrogate.gradient + weights * self.surrogate.reference
            state, f = self.effect_moves(self.rng, *self.point[:2], weights, scores, tune)
            self.point = surrogate.locate(self.likelihood, state, f)
        if not tune:
            self.derived = self.derive()
        return [self.point.logp, *stats]
