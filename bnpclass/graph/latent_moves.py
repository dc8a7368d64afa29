"""One draw of one term on the link scale, given all other variables."""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bnpclass.additive.family import AdditiveFamily
from bnpclass.additive.walk import arrange
from bnpclass.engine.chain import Chain, Outcome, Tuning
from bnpclass.engine.kernel import Kernel, State
from bnpclass.graph.conditional import Conditional, shifted
from bnpclass.graph.intercepts import Intercept, ModelTarget, find_intercept
from bnpclass.graph.latent_terms import LatentTerm
from bnpclass.graph.stepping import Point, Reader
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.user_model import UserModel

# The other variables start far from where they belong, so the climb is repeated as they settle.
_CLIMBS = (0, 20, 100)
_LEAST_SWEEPS = 2  # in a draw, since PyMC's own work on it takes longer than one


@dataclass
class Progress:
    """What a chain has learned of one term."""

    tuning: Tuning = field(default_factory=lambda: Tuning(least_sweeps=_LEAST_SWEEPS))
    intercept: Intercept | None = None


class Statistics(NamedTuple):
    """What a draw reports."""

    observed_logp: float  # of all factors that hold f
    run_acceptance_rate: float
    information: float  # the curvature of that logp for a shift of f by sigma


class LatentReader(Reader):
    """Reads a term on the link scale, and moves it. Its own outcome needs no compiled graph."""

    def __init__(self, term: LatentTerm, compile_kwargs: dict[str, Any] | None) -> None:
        super().__init__(term)
        self.op = term.op
        self.conditional = Conditional(term, compile_kwargs) if term.outcome is None else None

    def take_data(self, data: Observations) -> None:
        self.with_intercepts: dict[float, Kernel] = {}
        self.kernel: Kernel
        if self.conditional:
            self.kernel = self._whole_kernel(data)
        else:
            self.kernel, self.outcome = arrange(self.family, data)
            self.constant = self.outcome.likelihood.constant(data)

    def take_parameters(self, log_prior: np.ndarray, *parameters: np.ndarray) -> None:
        self.log_prior = self.op.table.log_counts[0] if self.term.has_blocks else log_prior
        self.kernel = self.kernel.given(self.log_prior)

    def read(self, point: Point) -> State:
        """Return the term's variables as a kernel reads them."""
        return self.op.from_variables(self.state(point))

    def move(
        self,
        rng: np.random.Generator,
        point: Point,
        values: State,
        f_by_op: dict[Any, np.ndarray],
        progress: Progress,
        tune: bool,
    ) -> Statistics:
        """Make one draw from `values`, and put it in `point` and `f_by_op`."""
        is_climbing = tune and progress.tuning.n_draws in _CLIMBS
        if self.conditional is None:
            chain = Chain(
                rng, self.kernel, self.outcome, self.kernel.enter(values), progress.tuning
            )
        else:
            evaluate, sigma = self.conditional.at(point, f_by_op), self.family.sigma
            if is_climbing and self.op.is_latent and self.kernel.takes_intercept:
                shared = {key: np.asarray(point[key]) for key in self.conditional.shared}
                [f] = self.kernel.predictor(self.kernel.enter(values))
                progress.intercept = find_intercept(evaluate, shared, f, sigma)
            kernel, level = self.kernel, 0.0
            if intercept := progress.intercept:
                level = float(np.mean(point[intercept.key]) - intercept.center)
                kernel = self._with_intercept(intercept.scale)
            target = ModelTarget(rng, evaluate, kernel, intercept, level)
            target.scale, target.is_changing = sigma, self.conditional.is_changing
            state = kernel.enter(values | {"intercept": level})
            chain = Chain(rng, kernel, Outcome(UserModel(), [target]), state, progress.tuning)
        if is_climbing:
            chain.climb()
        logp, rate, *_ = chain.draw(tune)
        self.write(point, self.op.to_variables(rng, chain.kernel.leave(rng, chain.state)), tune)
        if self.conditional is None:
            logp += self.constant
        else:
            new = kernel.intercept(chain.state)
            f_by_op[self.op] = chain.f[0] - new
            if intercept:
                point[intercept.key] = shifted(np.asarray(point[intercept.key]), new - level)
                logp = float(evaluate(f_by_op[self.op], intercept.key, new - level).logp)
        return Statistics(logp, rate, progress.tuning.surrogates[0].information)

    def _whole_kernel(self, data: Observations) -> Kernel:
        """A model's logp is one number, which says nothing of single rows."""
        if isinstance(family := self.family, AdditiveFamily):
            return family.kernel(family.recipe.complete(data.x), is_separable=False)
        return family.kernel(data.x)  # type: ignore[no-any-return]

    def _with_intercept(self, scale: float) -> Kernel:
        if scale not in self.with_intercepts:
            self.with_intercepts = {scale: self.kernel.with_intercept(scale)}
        return self.with_intercepts[scale].given(self.log_prior)
