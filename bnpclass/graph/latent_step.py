"""The step method for terms on the link scale, registered so that plain `pm.sample()` picks it."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pymc as pm
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import Competence, StepMethodState
from pymc.step_methods.state import dataclass_state
from pymc.util import get_random_generator
from pytensor.tensor import TensorVariable

from bnpclass.graph.distributions import role_of
from bnpclass.graph.latent_moves import LatentReader, Progress, Statistics
from bnpclass.graph.latent_terms import Predictor, find_latent_terms
from bnpclass.graph.stepping import Point, RestartingStep
from bnpclass.graph.terms import CHECKSUM

STAT_NAMES = (*Statistics._fields, CHECKSUM)


@dataclass_state
class LatentMoveState(StepMethodState):
    progress: list[Progress]
    tune: bool


class LatentMove(RestartingStep):
    r"""Samples terms f given all other variables, under any differentiable likelihood L.

    A run of births, deaths and changes targets the prior times a Gaussian surrogate Q of L, with
    the coefficients integrated out. Its end is accepted with probability

    .. math:: \min\left(1, \frac{L(f') / Q(f')}{L(f) / Q(f)}\right),

    so a poor surrogate costs speed and never correctness. The user's intercept, if one is found,
    is integrated out with the coefficients.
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
        point, starts = dict(point), []
        stats: list[float] = []
        for reader, progress in zip(self.readers, self.progress, strict=True):
            reader.refresh(point)
            is_dispersed = not progress.tuning.surrogates and all(
                np.array_equal(point[key], self.default_start[key]) for key in reader.keys.values()
            )
            kernel = reader.kernel
            starts.append(
                kernel.leave(self.rng, kernel.start(self.rng))
                if is_dispersed
                else reader.read(point)
            )
        f = {
            reader.op: reader.kernel.predictor(reader.kernel.enter(start))[0]
            for reader, start in zip(self.readers, starts, strict=True)
            if len(self.readers) > 1
        }
        for reader, progress, state in zip(self.readers, self.progress, starts, strict=True):
            with np.errstate(all="ignore"):  # a proposal may overflow, and is then rejected
                stats += reader.move(self.rng, point, state, f, progress, self.tune)
            stats.append(reader.checksum)
        return point, [dict(zip(self.stat_names, stats, strict=True))]

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool = False) -> Competence:
        """Claim the variables of terms on the link scale."""
        return Competence.IDEAL if isinstance(role_of(var), Predictor) else Competence.INCOMPATIBLE


STEP_METHODS.insert(0, LatentMove)  # a tie goes to the earlier method
