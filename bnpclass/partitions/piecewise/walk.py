"""A chain of the piecewise kernel under a likelihood that NumPy can compute."""

from collections.abc import Callable

import numpy as np

from bnpclass.base.kernels import ACCEPTED, PROPOSED
from bnpclass.partitions import surrogate
from bnpclass.partitions.family import State
from bnpclass.partitions.piecewise.kernel import PieceKernel
from bnpclass.partitions.piecewise.moves import MOVES
from bnpclass.partitions.surrogate import Likelihood
from bnpclass.partitions.transition import Adaptation

_MAX_ROUNDS = 3
_LITTLE_INFORMATION = 12.0  # as from 12 rare events, or 48 rows at even odds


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

    `n_proposals` is a function of the typical number of pieces.
    """

    stat_names = ("observed_logp", "run_acceptance_rate", *(f"{m}_acceptance_rate" for m in MOVES))
    rejection_rate = 0.0  # of plain runs, while tuning

    def __init__(
        self,
        rng: np.random.Generator,
        kernel: PieceKernel,
        likelihood: Likelihood,
        state: State,
        n_proposals: Callable[[float], int],
    ) -> None:
        self.rng, self.kernel, self.likelihood = rng, kernel, likelihood
        self.n_proposals, self.adaptation = n_proposals, Adaptation()
        self.point, self.surrogate = surrogate.start(rng, kernel, likelihood, state, n_proposals(8))

    @property
    def state(self) -> State:
        return self.point.state

    def extra_rounds(self) -> float:
        """Return how much effort goes into moves that need no surrogate, from 0 to 3."""
        if self.surrogate.curvature.sum() < _LITTLE_INFORMATION:
            return _MAX_ROUNDS  # tuning seldom meets the tail in which these chains stick
        return min(6 * self.rejection_rate**2, _MAX_ROUNDS)

    def learn_rejection_rate(self) -> None:
        """Call this once in each draw of tuning, for `extra_rounds`."""
        self.rejection_rate += (1 - self.surrogate.acceptance[0] - self.rejection_rate) / 30

    def step(self, tune: bool) -> list[float]:
        n_proposals = self.n_proposals(self.adaptation.typical_count)
        (state, f, logp), tally, rate = surrogate.step(
            self.rng, self.kernel, self.likelihood, self.point, self.surrogate, n_proposals, tune
        )
        self.point = surrogate.Point(self.kernel.update_scales(self.rng, state), f, logp)
        if tune:
            self.adaptation.observe(state["n_pieces"])
        rates = tally[:, ACCEPTED] / np.maximum(tally[:, PROPOSED], 1)
        return [logp, rate, *rates.tolist()]
