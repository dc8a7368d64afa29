"""One draw of one term on the link scale, given all other variables."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bnpclass.graph.conditional import Conditional, Evaluate, shifted
from bnpclass.graph.intercepts import Intercept, find_intercept
from bnpclass.graph.latent_terms import LatentTerm
from bnpclass.graph.stepping import Point, Reader
from bnpclass.inputs.observations import Observations
from bnpclass.partitions import surrogate
from bnpclass.partitions.family import State
from bnpclass.partitions.piecewise.latent import LatentPieces
from bnpclass.partitions.piecewise.slots import draw_block_counts
from bnpclass.partitions.piecewise.tails import leap, swing
from bnpclass.partitions.transition import Adaptation, draw_count

_N_RUNS = 2  # per draw
_MORE_RUNS = 4  # for pieces in several covariates, and up to as many where the surrogate is poor
# The other variables start far from where they belong, so the climb is repeated as they settle.
_CLIMBS = (0, 20, 100)
_DIFFERENCE = 1e-3  # the step of the finite differences, as a share of the term's sigma
_PINNING = 1e6  # a weight that holds f at zero


@dataclass
class Progress:
    """What a chain has learned of one term."""

    adaptation: Adaptation = field(default_factory=Adaptation)
    surrogate: Any = None  # None before the first draw
    intercept: Intercept | None = None
    rejection_rate: float = 0.0  # of plain runs, while tuning


class Statistics(NamedTuple):
    """What a draw reports."""

    observed_logp: float  # of all factors that hold f
    run_acceptance_rate: float
    information: float  # the curvature of that logp for a shift of f by sigma


class LatentReader(Reader):
    """Reads a term on the link scale, and moves it."""

    def __init__(self, term: LatentTerm, compile_kwargs: dict[str, Any] | None) -> None:
        super().__init__(term)
        self.op, self.conditional = term.op, Conditional(term, compile_kwargs)

    def take_data(self, data: Observations) -> None:
        self.kernel = self.family.latent_kernel(data.x)

    def take_parameters(self, log_prior: np.ndarray, *parameters: np.ndarray) -> None:
        self.log_prior = log_prior
        own = self.op.table.log_counts[0] if self.term.has_blocks else log_prior
        self.kernel = self.kernel.given(own)

    def enter(self, point: Point) -> State:
        return self.kernel.enter(self.op.from_variables(self.state(point)))

    def draw_start(self, rng: np.random.Generator) -> State:
        """Draw from the prior, but with f near zero, where PyMC found the logp to be finite."""
        count: Any = draw_count(rng, self.log_prior)
        if self.term.has_blocks:
            count = draw_block_counts(rng, self.op.table, count)
        state = self.kernel.enter(self.family.start(rng, count))
        weights = np.full(len(self.data.x), _PINNING / self.family.sigma**2)
        return self.kernel.run(rng, state, weights, 0 * weights, 0, noise=0.0).state

    def move(
        self,
        rng: np.random.Generator,
        point: Point,
        state: State,
        f_by_op: dict[Any, np.ndarray],
        progress: Progress,
        tune: bool,
    ) -> Statistics:
        """Make one draw, and put it in `point` and `f_by_op`."""
        evaluate, f, sigma = (
            self.conditional.at(point, f_by_op),
            f_by_op[self.op],
            self.family.sigma,
        )
        is_climbing = tune and progress.adaptation.n_draws in _CLIMBS
        if is_climbing and self.op.is_latent and isinstance(self.kernel, LatentPieces):
            values = {key: np.asarray(point[key]) for key in self.conditional.shared}
            progress.intercept = find_intercept(evaluate, values, f, sigma)
        kernel, key, level = self.kernel, None, 0.0
        if intercept := progress.intercept:
            kernel, key = kernel.with_intercept(len(f)), intercept.key
            level = float(np.mean(point[key]) - intercept.center)
            state = state | {"cluster_effects": np.array([level]), "cluster_scale": intercept.scale}
        likelihood = self._likelihood(rng, evaluate, intercept, level)
        at = surrogate.locate(likelihood, state, f + level)
        if is_climbing:
            length = kernel.n_proposals(max(progress.adaptation.typical_count, 8))
            at, progress.surrogate = surrogate.start(rng, kernel, likelihood, state, length)
        n_runs = _N_RUNS + _MORE_RUNS * (self.op.table is not None and not self.family.is_line)
        at, rate = _make_runs(rng, kernel, likelihood, at, progress, n_runs, tune)

        new_level = 0.0 if key is None else at.state["cluster_effects"][0]
        f_by_op[self.op] = f = at.f - new_level
        if key is not None:
            point[key] = shifted(np.asarray(point[key]), new_level - level)
        values = kernel.leave(rng, at.state)
        if tune:
            progress.adaptation.observe(values[self.family.count_name])
        self.write(point, self.op.to_variables(rng, values), tune)
        logp = at.logp if key is None else float(evaluate(f, key, new_level - level).logp)
        return Statistics(logp, rate, progress.surrogate.curvature.sum() * sigma**2)

    def _likelihood(
        self,
        rng: np.random.Generator,
        evaluate: Evaluate,
        intercept: Intercept | None,
        level: float,
    ) -> surrogate.Likelihood:
        """With an intercept, the kernel's f includes its `level`: its distance from its center."""
        sigma, key = self.family.sigma, intercept.key if intercept else None
        derivatives = surrogate.differences(
            rng, lambda f: evaluate(f, key, -level).gradient, _DIFFERENCE * sigma
        )
        plain = surrogate.Likelihood(
            lambda f: float(evaluate(f).logp),
            _remembering(derivatives),
            sigma,
            self.conditional.is_changing,
        )
        if intercept is None:
            return plain

        def joint(state: State, f: np.ndarray) -> float:
            """Return the true logp, less the Normal that the kernel has in place of the prior."""
            [new] = state["cluster_effects"]
            values = evaluate(f - new, key, new - level)
            return float(values.logp + values.rest) + (new / intercept.scale) ** 2 / 2

        return plain._replace(logp=lambda f: 0.0, remainder=joint)


def _make_runs(
    rng: np.random.Generator,
    kernel: Any,
    likelihood: surrogate.Likelihood,
    at: surrogate.Point,
    progress: Progress,
    n_runs: int,
    tune: bool,
) -> tuple[surrogate.Point, float]:
    """Return where a draw's runs end, and their mean acceptance rate."""
    if progress.surrogate is None:  # with no tuning
        derivatives = np.nan_to_num(likelihood.derivatives(at.f), posinf=0.0, neginf=0.0)
        progress.surrogate = surrogate.Surrogate(at.f, *derivatives)
    adapted, rates = progress.surrogate, []
    length = kernel.n_proposals(progress.adaptation.typical_count)
    n_more = int(_MORE_RUNS * progress.rejection_rate**2 + rng.random())
    for _ in range(n_runs + n_more):
        step = surrogate.step(rng, kernel, likelihood, at, adapted, length, tune)
        at = step.point._replace(state=kernel.refresh(rng, step.point.state))
        rates.append(step.acceptance_rate)
    if isinstance(kernel, LatentPieces):
        for move in (swing, leap) if n_more else (swing,):
            at = move(rng, kernel.kernel, likelihood, at, adapted.curvature)
    if tune:
        progress.rejection_rate += (1 - adapted.acceptance[0] - progress.rejection_rate) / 30
    return at, sum(rates) / len(rates)


def _remembering(function: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], Any]:
    """Keep the last result, since all runs of a draw take derivatives at the same reference."""
    last: list[Any] = [None, None]

    def remembered(f: np.ndarray) -> Any:
        if f is not last[0]:
            last[:] = f, function(f)
        return last[1]

    return remembered
