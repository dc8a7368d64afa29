"""The PyMC step methods, registered so that plain `pm.sample()` picks them."""

import warnings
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
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bnpclass.graph.counts import check_connected, interpret, support
from bnpclass.graph.data import containers
from bnpclass.graph.distributions import HeightsRV, role_of
from bnpclass.graph.ops import count_by_cell, log_binomial_coefficients
from bnpclass.graph.terms import CHECKSUM, Term, checksum, find_terms
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.kernels import draw_heights
from bnpclass.partitions.transition import Adaptation, Transition, draw_start

Point = dict[str, np.ndarray]


class TermReader:
    """Gives a step a term's data and parameters, read anew whenever they can have changed."""

    def __init__(self, term: Term) -> None:
        term.check()
        self.term, self.family = term, term.family
        self.keys = {name: term.model.rvs_to_values[rv].name for name, rv in term.free.items()}
        graphs = term.model.replace_rvs_by_values([term.log_prior(), term.alpha, term.beta])
        needed = set(ancestors(graphs))
        self.inputs = [value for value in term.model.value_vars if value in needed]
        self.evaluate = interpret(self.inputs, graphs)
        self.containers = containers([*term.data, *graphs])
        self.seen: list[np.ndarray] | None = None
        term.read()  # before PyMC's check of the start, whose errors say less

    def refresh(self, point: Point) -> None:
        values = [container.get_value(borrow=True) for container in self.containers]
        is_new = self.seen is None or list(map(id, values)) != list(map(id, self.seen))
        if is_new:
            self.data = data = self.term.read()
            self.sampler = self.family.sampler(data.x, data.successes, data.trials)
            self.checksum = checksum(data, self.family)
            self.constant = log_binomial_coefficients(data.successes, data.trials)
        if is_new or self.inputs:
            table, alpha, beta = self.evaluate(*(point[value.name] for value in self.inputs))
            self.parameters = Parameters(table[:-1].astype(float), float(alpha), float(beta))
            self.support = support(self.family, table[:-1])
            check_connected(self.family, table[:-1])
            self.is_cut = table[-1] > -np.inf and self.family.can_grow
        self.seen = values

    def state(self, point: Point) -> State:
        state: State = {name: point[key] for name, key in self.keys.items()}
        # The start may lie past the capacity, and a fixed count is not in the point at all.
        low, high = self.support
        count_name = self.family.count_name
        state[count_name] = min(max(int(state.get(count_name, low)), low), high)
        return state


def unless_given(drawn: State, keys: dict[str, str], point: Point, default: Point) -> Point:
    """Return the drawn start of each variable for which the user gave no `initvals`."""
    return {
        key: np.asarray(drawn[name], dtype=point[key].dtype)
        for name, key in keys.items()
        if np.array_equal(point[key], default[key])
    }


class RestartingStep(BlockedStep):
    """A step that samples whole terms, and forgets all that it learned at each chain's start."""

    default_blocked = True

    def __new__(cls, *args: Any, **kwargs: Any) -> "RestartingStep":
        if kwargs.get("blocked") is False:
            raise ValueError(
                f"{cls.__name__} moves a term's variables together. Leave out blocked=False."
            )
        return super().__new__(cls, *args, **kwargs)

    def reset_tuning(self) -> None:
        self.tune = True

    def set_rng(self, rng: Any, *lengths: int, **named_lengths: int) -> None:
        # The one call that every driver makes per chain. Only the sequential one resets.
        self.rng = get_random_generator(rng, copy=False)
        self.reset_tuning()

    setup_chain = set_rng  # its name in PyMC 6

    def declare_stats(self, names: list[str]) -> None:
        self.stat_names = names
        self.stats_dtypes = [dict.fromkeys(names, float)]
        self.stats_dtypes_shapes = {name: (float, []) for name in names}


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
            for name, key in reader.keys.items():
                point[key] = np.asarray(state[name], dtype=point[key].dtype)
            stats += [log_likelihood + reader.constant, *rates, reader.checksum]
            if reader.is_cut and not self.tune and state[family.count_name] == family.capacity:
                warnings.warn(family.capacity_warning, stacklevel=1)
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
    terms = find_terms(model)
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
