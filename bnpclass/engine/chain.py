"""One chain of any kernel under any likelihood, and the one rule for the effort of a draw.

A *sweep* updates the likelihood's own variables and the prior scales, makes a run for each output
and sometimes a direct one, and then moves the levels' effects. Tuning measures the sweeps'
autocorrelation, and sets how many make a draw. All effort is counted in work and never in time, so
a seed fixes the result.
"""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bnpclass.base.kernels import ACCEPTED, PROPOSED
from bnpclass.engine.climb import climb
from bnpclass.engine.kernel import Kernel, State
from bnpclass.engine.surrogate import (
    PLAIN,
    Conditional,
    Point,
    Surrogate,
    expand,
    step,
    step_directly,
)
from bnpclass.likelihoods.likelihood import Likelihood, Target

MAX_RUNS = 8  # in a draw, for all outputs together
_MEMORY = 6.0  # in draws: the autocorrelation time that is aimed for
_N_CLIMBS = 3  # in turn with the likelihood's variables, which f must first let settle
_REVIEW = 20  # draws of tuning between looks at it
_DIRECT_SHARE, _LEAST_DIRECT = 0.25, 30  # of the sweeps, and proposals
_DIRECT_WORK, _MORE_DIRECT_WORK = 8_000, 180_000  # proposals times rows, in a sweep
_LITTLE_INFORMATION = 12.0  # as from 12 rare events, or 48 rows at even odds


class Outcome(NamedTuple):
    """A likelihood with its targets at the kernel's rows."""

    likelihood: Likelihood
    targets: list[Target]


@dataclass
class Tuning:
    """All that a chain adapts. It is fixed after tuning."""

    surrogates: list[Surrogate] = field(default_factory=list)
    history: list[float] = field(default_factory=list)  # of the log likelihood, by sweep
    n_draws: int = 0
    least_sweeps: int = 1
    wanted_sweeps: int = 1
    typical_count: float = 8.0

    @property
    def n_sweeps(self) -> int:
        """The number in a draw."""
        return max(self.least_sweeps, self.wanted_sweeps)

    def review(self) -> None:
        """Set the sweeps in a draw from the later half of the history."""
        values = np.array(self.history[len(self.history) // 2 :])
        values, lag = values - values.mean(), self.n_sweeps
        correlation = (values[lag:] * values[:-lag]).sum() / max((values**2).sum(), 1e-9)
        correlation = min(max(correlation, 1e-3), 0.999) ** (1 / lag)
        wanted = (1 + correlation) / (1 - correlation) / _MEMORY
        self.wanted_sweeps = int(
            np.clip(round(wanted), 1, max(MAX_RUNS // len(self.surrogates), 2))
        )


def stat_names(kernel: Kernel) -> list[str]:
    """Name what `Chain.draw` returns."""
    return ["observed_logp", *(f"{move}_acceptance_rate" for move in ("run", *kernel.moves))]


class Chain:
    """A state with its f. `pm.sample` makes one for each draw, and keeps only the `tuning`."""

    def __init__(
        self,
        rng: np.random.Generator,
        kernel: Kernel,
        outcome: Outcome,
        state: State,
        tuning: Tuning,
    ) -> None:
        self.rng, self.kernel, self.outcome, self.tuning = rng, kernel, outcome, tuning
        self.state, self.f = state, kernel.predictor(state)
        self.known: list[
            tuple[State, float]
        ] = []  # the last two states, with their log likelihoods

    def logp(self, state: State, f: np.ndarray) -> float:
        """Return the log likelihood of all outputs."""
        likelihood, targets = self.outcome
        found = [pair for pair in self.known if pair[0] is state]
        found = found or [(state, likelihood.logp([target.given(state) for target in targets], f))]
        self.known = self.known[-1:] + found
        return found[0][1]

    def climb(self) -> None:
        """Go to where the posterior has mass, and forget the surrogates."""
        length = self.kernel.n_proposals(self.tuning.typical_count)
        with np.errstate(all="ignore"):
            for _ in range(_N_CLIMBS if self.outcome.likelihood.variables else 1):
                for output in range(len(self.f)):
                    given = self._given(output)
                    point = climb(self.rng, given, given.locate(self.state, self.f[output]), length)
                    self._keep(given, point.state, point.f)
                for _ in range(_N_CLIMBS):
                    self._update_targets()
        self.tuning.surrogates = []

    def draw(self, tune: bool) -> list[float]:
        """Return the log likelihood, and the rates of acceptance of the runs and of each move."""
        tuning, rates, tally = self.tuning, [], np.zeros((len(self.kernel.moves), 2))
        with np.errstate(all="ignore"):  # a proposal may overflow, and is then rejected
            self._prepare(tune)
            for _ in range(tuning.n_sweeps):
                rates.append(self._sweep(tally, tune))
                if tune:
                    count = self.kernel.count(self.state)
                    tuning.history.append(self.logp(self.state, self.f))
                    tuning.typical_count += (count / len(self.f) - tuning.typical_count) / 20
        tuning.n_draws += tune
        if tune and tuning.n_draws % _REVIEW == 0:
            tuning.review()
        by_move = tally[:, ACCEPTED] / np.maximum(tally[:, PROPOSED], 1)
        return [self.logp(self.state, self.f), sum(rates) / len(rates), *by_move.tolist()]

    def _prepare(self, tune: bool) -> None:
        """Freeze each surrogate whenever its history has doubled, and at the end of tuning."""
        surrogates = self.tuning.surrogates
        for output, target in enumerate(self.outcome.targets):
            if output == len(surrogates):
                point = self._given(output).locate(self.state, self.f[output])
                surrogates.append(Surrogate(expand(target, point.f)))
            surrogate = surrogates[output]
            due = 2 * surrogate.n_frozen + 2 if tune else surrogate.n_frozen + 1
            if surrogate.n_tuned >= due:
                surrogate.freeze(self._given(output), self.state)
            if target.is_changing:
                surrogate.follow(target)

    def _sweep(self, tally: np.ndarray, tune: bool) -> float:
        rng, kernel, surrogates, total = self.rng, self.kernel, self.tuning.surrogates, 0.0
        self._update_targets()
        logp = self.logp(self.state, self.f) if len(self.f) == 1 else None
        self.state = kernel.refresh(rng, self.state)
        length = kernel.n_proposals(self.tuning.typical_count)
        for output, surrogate in enumerate(surrogates):
            given = self._given(output)
            start = self.state, self.f[output]
            point = given.locate(*start) if logp is None else Point(*start, logp)
            point, moved, rate = step(rng, given, point, surrogate, length, tune)
            if given.target.has_flat_tails and (n_direct := self._n_direct(surrogate)):
                point = step_directly(rng, given, point, surrogate, n_direct)
            state, f = kernel.move_levels(
                rng, point.state, output, point.f, given.target, surrogate.gaussian
            )
            if tune:
                surrogate.adapt(given.target, f)
            self._keep(given, state, f)
            if logp is not None and f is point.f:
                self.known = [(state, point.logp)]
            tally += moved
            total += rate
        weights = [surrogate.gaussian.weights for surrogate in surrogates]
        self.state, self.f = kernel.stretch(rng, self.state, self.f, self.logp, weights)
        return total / len(surrogates)

    def _update_targets(self) -> None:
        likelihood, targets = self.outcome
        if likelihood.variables:
            targets = [one.updated(self.rng, f) for one, f in zip(targets, self.f, strict=True)]
            self.outcome, self.known = Outcome(likelihood, targets), []

    def _n_direct(self, surrogate: Surrogate) -> int:
        """Draw the length of a direct run, which is often zero unless Gaussians fit badly."""
        # Tuning seldom meets the tail in which chains with little information stick.
        need = (
            1.0
            if surrogate.information < _LITTLE_INFORMATION
            else (1 - surrogate.acceptance[PLAIN]) ** 3
        )
        work = _DIRECT_WORK + need * _MORE_DIRECT_WORK
        mean = work / (self.kernel.direct_cost + 100) / len(self.f)
        mean = min(mean, _DIRECT_SHARE * _LEAST_DIRECT + need * mean)
        return max(int(mean), _LEAST_DIRECT) * (self.rng.random() * _LEAST_DIRECT < mean)

    def _given(self, output: int) -> Conditional:
        likelihood, targets = self.outcome
        return Conditional(self.kernel, output, targets[output], likelihood.offset(self.f, output))

    def _keep(self, given: Conditional, state: State, f: np.ndarray) -> None:
        self.state, self.f[given.output] = state, f if given.offset is None else f - given.offset
