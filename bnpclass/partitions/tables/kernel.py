"""A table's kernel for surrogate runs, which serve other likelihoods and large counts."""

from copy import copy
from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.piecewise.line import LineKernel
from bnpclass.partitions.piecewise.piece_prior import PiecePrior
from bnpclass.partitions.piecewise.walk import SurrogateWalk, binomial_likelihood
from bnpclass.partitions.surrogate import Run
from bnpclass.partitions.tables.scales import Scales, draw_fixed_scales
from bnpclass.partitions.transition import draw_count

DEGREES = 2.0  # of freedom of the fixed coefficients, of which a few may be far the largest
_N_RUNS = 6


class TableKernel(LineKernel):
    """The kernel whose fixed coefficients take their scales from the state's `fixed_scales`."""

    degrees = DEGREES

    def __init__(
        self, scales: Scales, prior: PiecePrior, x: np.ndarray, fixed: np.ndarray, **options: Any
    ) -> None:
        super().__init__(prior, x, fixed, np.ones(len(scales.groups)), **options)
        self.scales = scales

    def start(self, rng: np.random.Generator, counts: Any) -> State:
        return super().start(rng, counts) | {"fixed_scales": self.scales.draw(rng)}

    def penalty(self, state: State) -> float:
        return LineKernel.penalty(self._scaled(state), state)

    def run(self, rng: np.random.Generator, state: State, *args: Any, **options: Any) -> Run:
        return LineKernel.run(self._scaled(state), rng, state, *args, **options)

    def guide(self, weights: np.ndarray, scores: np.ndarray) -> Any:
        return None

    def update_scales(self, rng: np.random.Generator, state: State) -> State:
        scales = np.array(state["fixed_scales"], dtype=float)
        draw_fixed_scales(rng, self.scales, np.array([state["fixed_coefficients"]]), scales)
        return super().update_scales(rng, state) | {"fixed_scales": scales}

    def _scaled(self, state: State) -> "TableKernel":
        result = copy(self)
        result.fixed_scales = self.scales.by_coefficient(state["fixed_scales"])
        return result


@dataclass(frozen=True)
class CountSampler:
    """A `Walker` for rows with so many trials that Polya-Gamma draws would be slow."""

    kernel: TableKernel
    successes: np.ndarray
    trials: np.ndarray

    def walk(self, rng: np.random.Generator, parameters: Parameters) -> SurrogateWalk:
        kernel = copy(self.kernel)
        kernel.prior = kernel.prior._replace(log_counts=parameters.log_prior[None].copy())
        state = kernel.start(rng, [draw_count(rng, parameters.log_prior)])
        likelihood = binomial_likelihood(self.successes, self.trials)
        return _LongWalk(rng, kernel, likelihood, state, n_proposals)


class _LongWalk(SurrogateWalk):
    def step(self, tune: bool) -> list[float]:
        steps = np.array([SurrogateWalk.step(self, tune) for _ in range(_N_RUNS)])
        return [steps[-1, 0], *steps[:, 1:].mean(axis=0)]


def n_proposals(typical_count: float) -> int:
    """Return the length of a surrogate run."""
    return int(30 + 2 * typical_count)
