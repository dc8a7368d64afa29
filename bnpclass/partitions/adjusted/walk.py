"""A chain of the adjusted model."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Any

import numpy as np

from bnpclass.partitions import surrogate
from bnpclass.partitions.adjusted.effects import ClusteredKernel, EffectMoves
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.piecewise.line import LineKernel
from bnpclass.partitions.piecewise.tails import LeapingWalk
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


class _WalkWithEffects(SurrogateWalk):
    """Follows each surrogate run with the moves of the clusters' effects, if there are any."""

    effect_moves: EffectMoves | None = None

    def step(self, tune: bool) -> list[float]:
        _, *stats = super().step(tune)
        if self.effect_moves is not None:
            weights = self.surrogate.curvature
            scores = self.surrogate.gradient + weights * self.surrogate.reference
            state, f = self.effect_moves(self.rng, *self.point[:2], weights, scores, tune)
            self.point = surrogate.locate(self.likelihood, state, f)
        return [self.point.logp, *stats]


class AdjustedWalk(LeapingWalk, _WalkWithEffects):
    """Each of a leaping walk's rounds moves the effects too, and a draw keeps its baselines."""

    def __init__(self, rng: np.random.Generator, data: AdjustedSampler, kernel: LineKernel) -> None:
        tables = kernel.prior.log_counts
        n_blocks = int(np.isfinite(tables[:, 1:]).any(axis=1).sum())
        # With few rows proposals are cheap, and the count wanders over a wider range.
        effort = np.clip(np.sqrt(8000 / len(data.trials)), 0.6, 5)

        def n_proposals(typical_count: float) -> int:
            return int(effort * (10 * n_blocks + 5 * typical_count))

        whole: Any = kernel
        if data.clusters:
            whole = ClusteredKernel(kernel, data.clusters)
            self.effect_moves = EffectMoves(whole, data.successes, data.trials)
        likelihood = binomial_likelihood(data.successes, data.trials)
        state = whole.start(rng, _first_counts(rng, tables))
        super().__init__(rng, whole, likelihood, state, n_proposals)
        self.derive = partial(data.derive, kernel)
        self.derived = self.derive(*self.point[:2])

    @property
    def state(self) -> State:
        return self.point.state | self.derived

    def step(self, tune: bool) -> list[float]:
        stats = super().step(tune)
        if not tune:
            self.derived = self.derive(*self.point[:2])
        return stats


def _first_counts(rng: np.random.Generator, tables: np.ndarray) -> list[int]:
    """Draw each block's count from its prior, within the capacity that they share."""
    counts = [draw_count(rng, tables[0])]
    for table in tables[1:]:
        room = min(_MOST_AT_START, len(table) - 1 - sum(counts))
        counts.append(draw_count(rng, table[: room + 1]))
    return counts
