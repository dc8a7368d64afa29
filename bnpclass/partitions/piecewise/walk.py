"""A chain of the piecewise kernel under a likelihood that NumPy can compute."""

from collections.abc import Callable

import numpy as np

from bnpclass.partitions import surrogate
from bnpclass.partitions.family import State
from bnpclass.partitions.kernels import ACCEPTED, PROPOSED
from bnpclass.partitions.piecewise.kernel import PieceKernel
from bnpclass.partitions.piecewise.moves import MOVES
from bnpclass.partitions.surrogate import Likelihood
from bnpclass.partitions.transition import Adaptation


def binomial_likelihood(successes: np.ndarray, trials: np.ndarray) -> Likelihood:
    """Return the likelihood of log odds f, without binomial coefficients."""
    successes, trials = successes.astype(float), trials.astype(float)

    def logp(f: np.ndarray) -> float:
        return successes @ f - trials @ (np.maximum(f, 0) + np.log(1 + np.exp(-abs(f))))

    def derivatives(f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        odds = np.exp(-abs(f))
        larger = 1 / (1 + odds)
        smaller = odds * larger
        return successes - trials * np.where(f > 0, larger, smaller), trials * larger * smaller

    return Likelihood(logp, derivatives)


class SurrogateWalk:
    """A `Walk` of surrogate runs.

    `n_proposals` is a function of the typical number of pieces. `held` returns any part of the log
    likelihood that the kernel holds itself.
    """

    stat_names = ("observed_logp", "run_acceptance_rate", *(f"{m}_acceptance_rate" for m in MOVES))

    def __init__(
        self,
        rng: np.random.Generator,
        kernel: PieceKernel,
        likelihood: Likelihood,
        state: State,
        n_proposals: Callable[[float], int],
        held: Callable[[State, np.ndarray], float] | None = None,
    ) -> None:
        self.rng, self.kernel, self.likelihood = rng, kernel, likelihood
        self.n_proposals, self.held, self.adaptation = n_proposals, held, Adaptation()
        self.point, self.surrogate = surrogate.start(rng, kernel, likelihood, state, n_proposals(8))

    @property
    def state(self) -> State:
        return self.point.state

    def step(self, tune: bool) -> list[float]:
        n_proposals = self.n_proposals(self.adaptation.typical_count)
        (state, f, logp), tally, rate = surrogate.step(
            self.rng, self.kernel, self.likelihood, self.point, self.surrogate, n_proposals, tune
        )
        self.point = surrogate.Point(self.kernel.update_scales(self.rng, state), f, logp)
        if tune:
            self.adaptation.observe(state["n_pieces"])
        rates = tally[:, ACCEPTED] / np.maximum(tally[:, PROPOSED], 1)
        return [logp + self.held(state, f) if self.held else logp, rate, *rates.tolist()]
