"""The piecewise kernel as a `LatentKernel`."""

from copy import copy
from typing import Any

import numpy as np

from bnpclass.partitions.family import State
from bnpclass.partitions.piecewise.kernel import PieceKernel
from bnpclass.partitions.surrogate import Run


class LatentPieces:
    """Wraps a `PieceKernel`. The prior of its first block's count comes later, from `given`."""

    def __init__(self, kernel: PieceKernel) -> None:
        self.kernel = kernel

    def given(self, log_prior: np.ndarray) -> "LatentPieces":
        result, prior = copy(self), self.kernel.prior
        result.kernel = copy(self.kernel)
        log_counts = np.vstack([log_prior, prior.log_counts[1:]])
        result.kernel.prior = prior._replace(log_counts=log_counts)
        return result

    def with_intercept(self, n_rows: int) -> "LatentPieces":
        """Return the kernel with a Normal intercept, as the effect of one cluster of all rows."""
        result = copy(self)
        result.kernel = copy(self.kernel)
        result.kernel.clusters = np.zeros(n_rows, dtype=np.int64)
        return result

    def enter(self, values: State) -> State:
        return values | {"centers": self.kernel.centers(values)}

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        return self.kernel.update_scales(rng, state)

    def leave(self, rng: np.random.Generator, state: State) -> State:
        return state

    def n_proposals(self, typical_count: float) -> int:
        return int(20 + 10 * typical_count)

    def run(self, *arguments: Any, **options: Any) -> Run:
        return self.kernel.run(*arguments, **options)

    def predictor(self, state: State) -> np.ndarray:
        return self.kernel.predictor(state)

    def penalty(self, state: State) -> float:
        return self.kernel.penalty(state)

    def guide(self, weights: np.ndarray, scores: np.ndarray) -> Any:
        return self.kernel.guide(weights, scores)
