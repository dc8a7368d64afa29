"""What the engine asks of a prior on f. No method changes the state or the arrays that it gets."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

import numpy as np

from bnpclass.engine.walls import Walls
from bnpclass.likelihoods.likelihood import Target

State = dict[str, Any]


class Gaussian(NamedTuple):
    """The likelihood exp(scores @ f - gain * weights @ f**2 / 2).

    The same arrays come back for as long as they hold, so a kernel may keep its sums of them.
    """

    weights: np.ndarray
    scores: np.ndarray
    gain: float = 1.0

    def log_ratio(self, new: np.ndarray, old: np.ndarray, sets: np.ndarray | None = None) -> float:
        """Return the change in its log from one f to another, each centered within any sets."""
        if sets is not None:
            totals = np.bincount(sets, self.weights).clip(1e-300)
            new, old = (
                f - (np.bincount(sets, self.weights * f) / totals)[sets] for f in (new, old)
            )
        middle = 0.5 * self.gain * self.weights * (new + old)
        return float(((new - old) * (self.scores - middle)).sum())


class Run(NamedTuple):
    """Where a run ended."""

    state: State
    f: np.ndarray
    log_ratio: float  # of the end to the start, in all that the run took for the likelihood
    tally: np.ndarray | None = None  # a row of (proposed, accepted) per move


class Kernel:
    """Moves for the prior of f at fixed rows. It is read-only, so chains on threads share it.

    f has a row for each output of the likelihood, and a run moves one of those.
    """

    moves: tuple[str, ...]
    n_outputs = 1
    takes_intercept = False
    is_local = False  # whether many features cover a few rows, where no Gaussian is right for long
    is_summed = False  # whether new weights take far longer than a run under known ones
    direct_cost = np.inf  # of a proposal in `run_directly`, in rows

    def start(self, rng: np.random.Generator) -> State:
        """Draw from the prior, so that chains start apart, but with f near zero."""
        raise NotImplementedError

    def enter(self, values: State) -> State:
        """Return the state that the model's variables stand for."""
        raise NotImplementedError

    def leave(self, rng: np.random.Generator, state: State) -> State:
        """Return the model's variables in new arrays."""
        raise NotImplementedError

    def given(self, log_prior: np.ndarray) -> "Kernel":
        """Return the kernel for log P(count = k). A hyperprior calls this in every draw."""
        raise NotImplementedError

    def with_intercept(self, scale: float) -> "Kernel":
        """Return the kernel that adds to f a variable `intercept`, with this Normal prior."""
        raise NotImplementedError

    def intercept(self, state: State) -> float:
        """Return that variable, or zero."""
        return 0.0

    def predictor(self, state: State) -> np.ndarray:
        """Return f by output and row."""
        raise NotImplementedError

    def penalty(self, state: State) -> float:
        """Return minus the log prior of the coefficients, up to a constant."""
        raise NotImplementedError

    def count(self, state: State) -> int:
        """Return the number of pieces or cells."""
        raise NotImplementedError

    def n_proposals(self, typical_count: float) -> int:
        """Return the length of a run."""
        raise NotImplementedError

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        """Make the updates that leave f as it is, such as those of prior scales."""
        return state

    def guide(self, state: State, gaussian: Gaussian) -> Any:
        """Return hints for `run` on where to look, and room for what it keeps."""
        return None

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
        """Move reversibly, then draw the coefficients. With no `noise`, return their mean."""
        raise NotImplementedError

    def run_directly(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        walls: Walls,
        n_proposals: int,
        guide: Any,
    ) -> Run:
        """Move reversibly under the walls."""
        raise NotImplementedError

    def move_levels(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        f: np.ndarray,
        target: Target,
        gaussian: Gaussian,
    ) -> tuple[State, np.ndarray]:
        """Update the effects that runs only carry along. `gaussian` only shapes the proposals."""
        return state, f

    def stretch(
        self,
        rng: np.random.Generator,
        state: State,
        f: np.ndarray,
        logp: Callable[[State, np.ndarray], float],
        weights: Sequence[np.ndarray],
    ) -> tuple[State, np.ndarray]:
        """Update prior scales together with the coefficients that they govern."""
        return state, f
