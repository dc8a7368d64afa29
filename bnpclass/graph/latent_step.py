"""The step method for terms on the link scale, registered so that plain `pm.sample()` picks it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import Competence, StepMethodState
from pymc.step_methods.state import dataclass_state
from pymc.util import get_random_generator
from pytensor.tensor import TensorVariable

from bnpclass.graph.conditional import Conditional, Evaluate
from bnpclass.graph.distributions import role_of
from bnpclass.graph.latent_terms import LatentTerm, Predictor, find_latent_terms
from bnpclass.graph.stepping import Point, Reader, RestartingStep
from bnpclass.graph.terms import CHECKSUM
from bnpclass.inputs.observations import Observations
from bnpclass.partitions import surrogate
from bnpclass.partitions.family import State
from bnpclass.partitions.latent import LatentKernel
from bnpclass.partitions.piecewise.slots import draw_block_counts
from bnpclass.partitions.transition import Adaptation, draw_count

INFORMATION = "information"  # the curvature of the log likelihood for a shift of f by sigma
STAT_NAMES = ("observed_logp", "run_acceptance_rate", INFORMATION, CHECKSUM)
N_RUNS = 3  # per draw: a run costs less than the step of NUTS beside it
# The other variables start far from where they belong, so the climb is repeated as they settle.
_CLIMBS = (0, 20, 100)
_DIFFERENCE = 1e-3  # the step of the finite differences, as a share of the term's sigma
_PINNING = 1e6  # a weight that holds f at zero


@dataclass
class Progress:
    """What a chain has learned of one term."""

    adaptation: Adaptation = field(default_factory=Adaptation)
    surrogate: Any = None  # None before the first draw


class LatentReader(Reader):
    """Reads a term on the link scale, and moves it."""

    def __init__(self, term: LatentTerm, compile_kwargs: dict[str, Any] | None) -> None:
        super().__init__(term)
        self.op, self.conditional = term.op, Conditional(term, compile_kwargs)

    def take_data(self, data: Observations) -> None:
        self.kernel: LatentKernel = self.family.latent_kernel(data.x)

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

    def likelihood(self, rng: np.random.Generator, evaluate: Evaluate) -> surrogate.Likelihood:
        sigma = self.family.sigma
        derivatives = surrogate.differences(rng, lambda f: evaluate(f)[1], _DIFFERENCE * sigma)
        return surrogate.Likelihood(
            lambda f: evaluate(f)[0], _remembering(derivatives), sigma, self.conditional.is_changing
        )

    def move(
        self,
        rng: np.random.Generator,
        likelihood: surrogate.Likelihood,
        at: surrogate.Point,
        progress: Progress,
        tune: bool,
    ) -> tuple[surrogate.Point, float]:
        """Make one draw, and return it with the mean acceptance rate of its runs."""
        kernel, adaptation, rate = self.kernel, progress.adaptation, 0.0
        if tune and adaptation.n_draws in _CLIMBS:
            length = kernel.n_proposals(max(adaptation.typical_count, 8))
            at, progress.surrogate = surrogate.start(rng, kernel, likelihood, at.state, length)
        elif progress.surrogate is None:
            derivatives = np.nan_to_num(likelihood.derivatives(at.f), posinf=0.0, neginf=0.0)
            progress.surrogate = surrogate.Surrogate(at.f, *derivatives)
        length = kernel.n_proposals(adaptation.typical_count)
        for _ in range(N_RUNS):
            step = surrogate.step(rng, kernel, likelihood, at, progress.surrogate, length, tune)
            at = step.point._replace(state=kernel.refresh(rng, step.point.state))
            rate += step.acceptance_rate / N_RUNS
        return at, rate


def _remembering(function: Callable[[np.ndarray], Any]) -> Callable[[np.ndarray], Any]:
    """Keep the last result, since all runs of a draw take derivatives at the same reference."""
    last: list[Any] = [None, None]

    def remembered(f: np.ndarray) -> Any:
        if f is not last[0]:
            last[:] = f, function(f)
        return last[1]

    return remembered


@dataclass_state
class LatentMoveState(StepMethodState):
    progress: list[Progress]
    tune: bool


class LatentMove(RestartingStep):
    r"""Samples terms f given all other variables, under any differentiable likelihood L.

    A run of births, deaths and changes targets the prior times a Gaussian surrogate Q of L, with
    the coefficients integrated out. Its end is accepted with probability

    .. math:: \min\left(1, \frac{L(f') / Q(f')}{L(f) / Q(f)}\right),

    so a poor surrogate costs speed and never correctness.
    """

    name = "latent_move"
    _state_class = LatentMoveState

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        model: pm.Model | None = None,
        rng: Any = None,
        blocked: bool = True,
        initial_point: Point | None = None,
        compile_kwargs: dict[str, Any] | None = None,
    ) -> None:
        model = pm.modelcontext(model).root
        terms = find_latent_terms(model)
        self.vars = [model.rvs_to_values[rv] for term in terms for rv in term.free.values()]
        if vars is not None and (taken := set(self.vars) - set(vars)):
            raise ValueError(
                f"Another step has {', '.join(sorted(value.name for value in taken))}, which must "
                "be sampled with the rest of their term. Give your steps only your own variables."
            )
        self.readers = [LatentReader(term, compile_kwargs) for term in terms]
        self.declare_stats([term.prefix + name for term in terms for name in STAT_NAMES])
        self.default_start = model.initial_point()
        self.set_rng(get_random_generator(rng))

    def reset_tuning(self) -> None:
        super().reset_tuning()
        self.progress = [Progress() for _ in self.readers]

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        """Make one draw for every term."""
        point, states, stats = dict(point), [], []
        for reader, progress in zip(self.readers, self.progress, strict=True):
            reader.refresh(point)
            is_dispersed = progress.surrogate is None and all(
                np.array_equal(point[key], self.default_start[key]) for key in reader.keys.values()
            )
            states.append(reader.draw_start(self.rng) if is_dispersed else reader.enter(point))
        f = {r.op: r.kernel.predictor(state) for r, state in zip(self.readers, states, strict=True)}
        for reader, progress, state in zip(self.readers, self.progress, states, strict=True):
            likelihood = reader.likelihood(self.rng, reader.conditional.at(point, f))
            with np.errstate(all="ignore"):  # a proposal may overflow, and is then rejected
                start = surrogate.locate(likelihood, state, f[reader.op])
                end, rate = reader.move(self.rng, likelihood, start, progress, self.tune)
            f[reader.op], values = end.f, reader.kernel.leave(self.rng, end.state)
            if self.tune:
                progress.adaptation.observe(values[reader.family.count_name])
            reader.write(point, reader.op.to_variables(self.rng, values), self.tune)
            information = progress.surrogate.curvature.sum() * reader.family.sigma**2
            stats += [end.logp, rate, information, reader.checksum]
        return point, [dict(zip(self.stat_names, stats, strict=True))]

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool = False) -> Competence:
        """Claim the variables of terms on the link scale."""
        return Competence.IDEAL if isinstance(role_of(var), Predictor) else Competence.INCOMPATIBLE


STEP_METHODS.insert(0, LatentMove)  # a tie goes to the earlier method
