"""The PyMC step methods, registered so that plain `pm.sample()` picks them."""

from collections.abc import Sequence
from numbers import Integral
from typing import Any, ClassVar

import numpy as np
import pymc as pm
from pymc.pytensorf import rvs_in_graph
from pymc.step_methods import STEP_METHODS
from pymc.step_methods.compound import BlockedStep, Competence, StepMethodState
from pymc.step_methods.state import dataclass_state
from pymc.util import get_random_generator, get_value_vars_from_user_vars
from pytensor.tensor import TensorVariable

from bnpclass.base.kernels import draw_heights
from bnpclass.graph.distributions import HeightsRV, role_of
from bnpclass.graph.ops import count_by_cell, log_binomial_coefficients
from bnpclass.graph.stepping import Point, Reader, RestartingStep, unless_given
from bnpclass.graph.terms import CHECKSUM, Term, find_terms
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Parameters
from bnpclass.partitions.transition import Adaptation, Transition, draw_start


class TermReader(Reader):
    """Reads a term with heights."""

    def __init__(self, term: Term) -> None:
        super().__init__(term, [term.alpha, term.beta])

    def take_data(self, data: Observations) -> None:
        self.sampler = self.family.sampler(data.x, data.successes, data.trials)
        self.constant = log_binomial_coefficients(data.successes, data.trials)

    def take_parameters(self, log_prior: np.ndarray, *parameters: np.ndarray) -> None:
        self.parameters = Parameters(log_prior, *map(float, parameters))


@dataclass_state
class BirthDeathMoveState(StepMethodState):
    adaptations: list[Adaptation]
    is_started: bool
    tune: bool


class BirthDeathMove(RestartingStep):
    r"""Trans-dimensional Metropolis-Hastings for the partition of any bnpclass prior.

    One draw is a compiled sweep of births, deaths and moves, each accepted with probability

    .. math:: \min\left(1, \frac{p(u')}{p(u)} \frac{p(y \mid u')}{p(y \mid u)}
              \frac{q(u \mid u')}{q(u' \mid u)}\right).

    `pm.sample()` picks this step by itself. Build it only to set its options.

    Parameters
    ----------
    vars : list of variables, optional
        Any variable of a term stands for the whole term. By default, all terms.
    n_proposals : int, optional
        Proposals per draw. By default it grows with the count seen during warm-up.
    tempering : bool, optional
        Whether draws include excursions to flatter likelihoods. The default depends on the prior.
    model, rng
        As for PyMC's own step methods.

    Examples
    --------
    >>> with pm.Model():
    ...     bnp.StepFunction().likelihood("y", x, y)
    ...     idata = pm.sample(step=bnp.BirthDeathMove(n_proposals=2000))
    """

    name = "birth_death_move"
    stats_dtypes_shapes: dict[str, Any] = {}  # noqa: RUF012 - each instance has its terms' own
    _state_class = BirthDeathMoveState

    def __init__(
        self,
        vars: Sequence[TensorVariable] | None = None,
        *,
        n_proposals: int | None = None,
        tempering: bool | None = None,
        model: pm.Model | None = None,
        rng: Any = None,
        blocked: bool = True,
        initial_point: Point | None = None,
        compile_kwargs: dict[str, Any] | None = None,
    ) -> None:
        if n_proposals is not None and not (isinstance(n_proposals, Integral) and n_proposals > 0):
            raise ValueError(f"n_proposals must be a positive whole number, not {n_proposals!r}.")
        model = pm.modelcontext(model).root
        terms = _select_terms(model, vars)
        self.readers = [TermReader(term) for term in terms]
        self.transitions = [Transition(term.family, n_proposals, tempering) for term in terms]
        self.vars = [
            model.rvs_to_values[rv]
            for term in terms
            for rv in term.free.values()
            if not _must_come_last(rv)
        ]
        names = [
            term.prefix + name
            for term, transition in zip(terms, self.transitions, strict=True)
            for name in (*transition.stat_names, CHECKSUM)
        ]
        self.declare_stats(names)
        self.default_start = model.initial_point()
        self.set_rng(get_random_generator(rng))

    def reset_tuning(self) -> None:
        super().reset_tuning()
        self.adaptations, self.is_started = [Adaptation() for _ in self.readers], False

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        """Make one draw for every term."""
        point, stats = dict(point), []
        for reader, transition, adaptation in zip(
            self.readers, self.transitions, self.adaptations, strict=True
        ):
            reader.refresh(point)
            family = reader.family
            if not self.is_started:  # PyMC jitters the start only if NUTS is the one step
                drawn = draw_start(family, reader.sampler, reader.parameters, self.rng)
                point |= unless_given(drawn, reader.keys, point, self.default_start)
            start = reader.state(point)
            state, (log_likelihood, *rates) = transition(
                self.rng, reader.sampler, start, reader.parameters, adaptation, self.tune
            )
            reader.write(point, state, self.tune)
            stats += [log_likelihood + reader.constant, *rates, reader.checksum]
        self.is_started = True
        return point, [dict(zip(self.stat_names, stats, strict=True))]

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool = False) -> Competence:
        """Claim the variables that `likelihood` marked."""
        is_ours = role_of(var) == "partition" and not _must_come_last(var)
        return Competence.IDEAL if is_ours else Competence.INCOMPATIBLE


class DrawHeights(BlockedStep):
    """Draws marginalized heights after alpha and beta have moved, so the three are a joint draw.

    PyMC runs the steps that it assigns after the user's, in the order of their first variables.
    """

    name = "draw_heights"
    stats_dtypes_shapes: ClassVar[dict[str, Any]] = {}

    def __init__(self, vars: Sequence[TensorVariable], *, model: pm.Model, **kwargs: Any) -> None:
        terms = _select_terms(model, vars)
        self.vars = [model.rvs_to_values[term.variables["heights"]] for term in terms]
        shapes = [shape for term in terms for shape in (term.alpha, term.beta)]
        for parent in rvs_in_graph(shapes).intersection(model.free_RVs):
            if any(parent.name not in term.op.earlier for term in terms):
                raise ValueError(
                    f"Define {parent.name!r} before the model's first call of likelihood(), so "
                    "that PyMC updates it before the heights that depend on it are drawn."
                )
        self.readers = [TermReader(term) for term in terms]
        self.stats_dtypes: list[dict[str, type]] = [{}]  # the progress bar needs a slot per step
        self.rng = get_random_generator(None)

    def step(self, point: Point) -> tuple[Point, list[dict[str, float]]]:
        point = dict(point)
        for reader in self.readers:
            reader.refresh(point)
            data, size, key = reader.data, reader.family.n_heights, reader.keys["heights"]
            cells = reader.family.cells(reader.state(point), data.x)
            successes, failures = count_by_cell(cells, data.successes, data.trials, size)
            _, alpha, beta = reader.parameters
            point[key], _ = draw_heights(self.rng, successes, failures, alpha, beta, size)
        return point, [{}]

    @staticmethod
    def competence(var: TensorVariable, has_grad: bool = False) -> Competence:
        return Competence.IDEAL if _must_come_last(var) else Competence.INCOMPATIBLE


def _must_come_last(variable: TensorVariable) -> bool:
    node = variable.owner
    return isinstance(node.op, HeightsRV) and bool(rvs_in_graph(node.inputs))


def _select_terms(model: pm.Model, variables: Sequence[TensorVariable] | None) -> list[Term]:
    if not (terms := find_terms(model)):
        raise ValueError(
            "The model has no bnpclass term for BirthDeathMove. Add one with, for example, "
            'bnpclass.StepFunction().likelihood("y", x, y). Piecewise, and any term from prior(), '
            "have another step, which plain pm.sample() picks."
        )
    if variables is None:
        return terms
    wanted = {
        model.values_to_rvs[value] for value in get_value_vars_from_user_vars(variables, model)
    }
    if foreign := wanted.difference(*(term.free.values() for term in terms)):
        names = ", ".join(sorted(variable.name for variable in foreign))
        raise ValueError(f"BirthDeathMove cannot sample {names}. Leave that to another step.")
    return [term for term in terms if wanted.intersection(term.free.values())]


# In front, since a tie goes to the earlier method, and the Gibbs steps claim any Categorical.
STEP_METHODS[:0] = [BirthDeathMove, DrawHeights]
