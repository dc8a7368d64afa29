"""What all priors share: checked options, freezing to data, and the PyMC variables."""

import warnings
from abc import ABC, abstractmethod
from dataclasses import dataclass, fields, replace
from numbers import Integral, Real
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pymc.util import check_dist_not_registered
from pytensor.tensor import TensorVariable

import bnpclass.graph.step  # noqa: F401  (registers the step methods)
from bnpclass.base.limits import MAX_COUNT, MAX_SHAPE, MIN_SHAPE, check_whole
from bnpclass.base.records import Record
from bnpclass.graph.counts import (
    CountTable,
    check_count_dist,
    describe,
    fresh_copy,
    hyperpriors,
    interpret,
    support,
)
from bnpclass.graph.distributions import heights_dist, outcome_dist
from bnpclass.graph.ops import Blueprint, Probability
from bnpclass.inputs.observations import Observations, read_observations
from bnpclass.partitions.family import Draws, Family, Parameters, Sampler, Solution, State


class Frozen(NamedTuple):
    """A prior's options, settled for one data set."""

    family: Family
    count_prior: CountTable
    alpha: Any  # a float, or a PyMC variable
    beta: Any


class ExactResult(NamedTuple):
    family: Family  # its capacity may have grown
    solution: Solution
    draws: Draws  # independent states, with `mean_heights` and `observed_logp`


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Prior(Record, ABC):
    """Base of the priors.

    A subclass has a field named after its family's `count_name`, and usually one named after its
    `capacity_option`. It implements `_freeze` and `_declare`.
    """

    alpha: Any = 1.0
    beta: Any = 1.0
    base_rate: float | str | None = None

    family_class: ClassVar[type[Family]]

    def __post_init__(self) -> None:
        self._check_heights()
        count_name, min_count = self.family_class.count_name, self.family_class.min_count
        if isinstance(self._count, Integral):
            check_whole(count_name, self._count, min_count)
        elif not isinstance(self._count, CountTable | None):
            check_count_dist(count_name, self._count)
            if self._count.owner.op.name == "geometric" and min_count == 0:
                warnings.warn(
                    f"pm.Geometric starts at 1, which rules out {count_name} = 0, a flat curve. "
                    "pm.NegativeBinomial.dist(n=1, p=p) is the geometric that starts at 0.",
                    stacklevel=3,
                )
        if self._given_capacity is not None:
            check_whole(self.family_class.capacity_option, self._given_capacity, 1)

    def __repr__(self) -> str:
        values = {field.name: (getattr(self, field.name), field.default) for field in fields(self)}
        options = [
            f"{name}={_show(value)}"
            for name, (value, default) in values.items()
            if not (isinstance(value, Real | str | None) and value == default)
        ]
        return f"{type(self).__name__}({', '.join(options)})"

    def likelihood(
        self, name: str, x: Any, y: Any, trials: Any = None, dims: Any = None
    ) -> TensorVariable:
        r"""Add the prior's variables and the observed outcome to the open PyMC model.

        .. math:: y_i \sim \operatorname{Binomial}(n_i, f(x_i))

        The domain, scaling and capacity are frozen here. A second term goes in a named submodel.

        Parameters
        ----------
        name : str
            Name of the observed variable.
        x : array_like or pm.Data
            Covariates, a row per observation. Use `pm.Data` to predict with `pm.set_data`.
        y : array_like or pm.Data
            Outcomes as 0 and 1, or numbers of successes.
        trials : array_like or pm.Data, optional
            Numbers of trials. By default each row is one trial.
        dims : str, optional
            The dimension of the rows.

        Returns
        -------
        TensorVariable
            The observed variable.

        Examples
        --------
        >>> with pm.Model():
        ...     bnp.StepFunction().likelihood("y", pm.Data("x", x), y)
        ...     idata = pm.sample()
        """
        data = [_current_value(value) for value in (x, y, trials)]
        observations = read_observations(
            data[0] if self._pairwise else _with_column_names(x, data[0]),
            data[1],
            trials=data[2],
            pairwise=self._pairwise,
            allow_empty=True,
        )
        if observations.outcome == "y":
            observations = replace(observations, outcome=name)
        return self._add_term(name, observations, self._settle(observations), x, y, trials, dims)

    def _add_term(
        self,
        name: str,
        observations: Observations,
        frozen: Frozen,
        x: Any,
        y: Any,
        trials: Any,
        dims: Any = None,
    ) -> TensorVariable:
        model, family = pm.modelcontext(None), frozen.family
        if model.name_for(family.count_name) in model.named_vars or (
            model.name_for("heights") in model.named_vars
        ):
            raise ValueError(
                f"The model already has {family.count_name!r} or 'heights'. Put a second term in "
                'a named submodel: with pm.Model("second"): prior.likelihood(...).'
            )
        variables = {family.count_name: self._count_dist(), **self._declare(family)}
        if "heights" in variables:
            variables["heights"] = variables.pop("heights")
        else:
            variables["heights"] = heights_dist(frozen.alpha, frozen.beta, family.n_heights)
        for key, variable in variables.items():
            variable.tag.is_partition = True
            model.register_rv(variable, key, default_transform=None)

        blueprint = Blueprint(self, family, observations, tuple(variables))
        alpha, beta = (pt.cast(value, "float64") for value in (frozen.alpha, frozen.beta))
        f = Probability(blueprint)(_tensor(x, observations.x), alpha, beta, *variables.values())
        n = 1 if trials is None else trials  # one number serves any length of x
        n = n if np.isscalar(n) else _tensor(trials, observations.trials)
        dims = (dims,) if isinstance(dims, str) else dims
        observed = _tensor(y, observations.successes)
        return model.register_rv(outcome_dist(n, f), name, observed=observed, dims=dims)

    def _settle(self, observations: Observations) -> Frozen:
        """Freeze everything that depends on the data."""
        count_prior, family_class = self._count_table(), self.family_class
        capacity = self._given_capacity
        if capacity is None:
            if count_prior.reach() > MAX_COUNT:
                raise ValueError(
                    f"The prior on {family_class.count_name} has mass past the limit of "
                    f"{MAX_COUNT:,} or below zero. Use a narrower prior."
                )
            largest = np.flatnonzero(count_prior.log_probabilities > -np.inf)[-1]
            capacity = count_prior.reach() + self._data_capacity(observations)
            capacity = max(int(min(capacity, largest, MAX_COUNT)), 1)
        family = self._freeze(observations, int(capacity))
        support(family, count_prior.head(family.capacity + 1))
        return Frozen(family, count_prior, *self._heights_prior(observations))

    @abstractmethod
    def _freeze(self, observations: Observations, capacity: int) -> Family:
        """Return the family for these data."""

    @abstractmethod
    def _declare(self, family: Any) -> dict[str, TensorVariable]:
        """Return a `.dist()` for each variable besides the count and marginalized heights."""

    def _solve(
        self, observations: Observations, frozen: Frozen, rng: np.random.Generator, n_draws: int
    ) -> ExactResult:
        raise ValueError(
            f"{type(self).__name__} has no exact solver; StepFunction and Dyadic do. "
            "Use method='mcmc'."
        )

    def _exact_log_prior(self, frozen: Frozen) -> np.ndarray:
        """Return the count's whole table or, if the user bounded it, the truncated prior."""
        if self._given_capacity is None:
            return frozen.count_prior.head(MAX_COUNT + 1)
        table = frozen.count_prior.head(self._given_capacity + 1)
        return table - np.logaddexp.reduce(table)

    def _data_capacity(self, observations: Observations) -> int:
        """Return how far past the prior's reach these data could push the count."""
        return int(min(3 * len(observations.x), 2 * observations.trials.sum() ** (1 / 3)))

    def _alternatives(self, observations: Observations) -> dict[str, Self]:
        """Return other reasonable priors, by label."""
        name, start = self.family_class.count_name, self.family_class.min_count
        priors = {
            f"{name}: geometric, mean {start + (1 - p) / p:g}": self._with_count(
                CountTable.geometric(start, p)
            )
            for p in (0.8, 0.1)
        }
        if self.base_rate is None:
            priors["heights: centered"] = replace(self, base_rate="auto", alpha=1.0, beta=1.0)
        else:
            priors["heights: uniform"] = replace(self, base_rate=None)
        return priors

    def _with_count(self, count: CountTable) -> Self:
        options: dict[str, Any] = {self.family_class.count_name: count}
        return replace(self, **options)

    def _advice(self, observations: Observations) -> list[str]:
        """Return warnings about defaults that suit these data badly."""
        rate, n_trials = _overall_rate(observations), observations.trials.sum()
        is_default = self.base_rate is None and self._has_uniform_heights
        if is_default and n_trials >= 100 and min(rate, 1 - rate) < 0.02:
            observed = observations.successes.sum() / n_trials
            return [
                f"{observed:.2%} of the outcomes are events, but the prior expects rates near 50%, "
                "which pulls the curve there wherever data are thin. Set base_rate='auto' in the "
                "prior to center it."
            ]
        return []

    def _detached(self, observations: Observations) -> Self:
        """Return the prior with options of its own family turned into values that can be saved."""
        return self

    @property
    def _is_solvable(self) -> bool:
        return type(self)._solve is not Prior._solve

    @property
    def _pairwise(self) -> bool:
        """Whether x is a matrix of distances."""
        return False

    @property
    def _count(self) -> Any:
        return getattr(self, self.family_class.count_name)

    @property
    def _given_capacity(self) -> Any:
        return getattr(self, self.family_class.capacity_option, None)

    @property
    def _has_uniform_heights(self) -> bool:
        return all(isinstance(value, Real) and value == 1 for value in (self.alpha, self.beta))

    @property
    def _hyperpriors(self) -> set[TensorVariable]:
        tensors = [value for value in (self.alpha, self.beta) if isinstance(value, TensorVariable)]
        found = set(rvs_in_graph(tensors))
        return (
            found | hyperpriors(self._count) if isinstance(self._count, TensorVariable) else found
        )

    def _default_count(self) -> TensorVariable:
        if self.family_class.min_count == 1:
            return pm.Geometric.dist(p=0.5)
        return pm.NegativeBinomial.dist(n=1, p=0.5)

    def _count_dist(self) -> TensorVariable:
        if self._count is None:
            return self._default_count()
        if isinstance(self._count, CountTable):
            return self._count.dist()
        if isinstance(self._count, Integral):
            return pm.DiscreteUniform.dist(self._count, self._count)
        check_dist_not_registered(self._count)
        return fresh_copy(self._count)

    def _count_table(self) -> CountTable:
        if isinstance(self._count, CountTable):
            return self._count
        if self._count is None and type(self)._default_count is Prior._default_count:
            return CountTable.geometric(self.family_class.min_count)
        return CountTable.from_dist(self._count_dist())

    def _heights_prior(self, observations: Observations) -> tuple[Any, Any]:
        """Return alpha and beta, as floats unless they are PyMC variables."""
        if self.base_rate is None:
            alpha, beta = (
                float(value) if isinstance(value, Real) else value
                for value in (self.alpha, self.beta)
            )
            return alpha, beta
        rate = _overall_rate(observations) if self.base_rate == "auto" else float(self.base_rate)
        odds = min(max(rate, 1 - rate) / min(rate, 1 - rate), MAX_SHAPE)
        return (1.0, odds) if rate < 0.5 else (odds, 1.0)

    def _check_heights(self) -> None:
        for name in ("alpha", "beta"):
            value = getattr(self, name)
            if isinstance(value, TensorVariable) and self.family_class.marginalized:
                if value.ndim or not all(rv.name for rv in rvs_in_graph(value)):
                    raise ValueError(
                        f"A random {name} must be a scalar with a name in a model, "
                        f'as in pm.Gamma("{name}", 2, 2).'
                    )
            elif not (isinstance(value, Real) and MIN_SHAPE <= float(value) <= MAX_SHAPE):
                raise ValueError(
                    f"{name} must be a positive number from {MIN_SHAPE:g} to {MAX_SHAPE:g}, "
                    f"not {value!r}."
                )
        rate = self.base_rate
        if rate is None:
            return
        if not (rate == "auto" or (isinstance(rate, Real) and 0 < float(rate) < 1)):
            raise ValueError(f"base_rate must be 'auto' or between 0 and 1, not {rate!r}.")
        if not self._has_uniform_heights:
            raise ValueError("base_rate sets alpha and beta. Give either it or them, not both.")


def exact_draws(
    sampler: Sampler, states: list[State], frozen: Frozen, rng: np.random.Generator
) -> Draws:
    """Complete exactly drawn partitions with their heights and log likelihoods."""
    size = 1 + max(state[frozen.family.count_name] for state in states)
    parameters = Parameters(frozen.count_prior.head(size), frozen.alpha, frozen.beta)
    completed = []
    for state in states:
        chain = sampler.chain(state, parameters)
        completed.append({"observed_logp": chain.advance(rng, 0, 1.0), **chain.draw(rng)})
    return {name: np.array([state[name] for state in completed]) for name in completed[0]}


def _overall_rate(observations: Observations) -> float:
    """Return the rate of events, kept off 0 and 1 by half an event and half a non-event."""
    return float((observations.successes.sum() + 0.5) / (observations.trials.sum() + 1))


def _current_value(value: Any) -> Any:
    if not isinstance(value, TensorVariable):
        return value
    if rvs_in_graph(value):
        raise ValueError(f"x, y and trials must be data, but {value} is a random variable.")
    return interpret([], value)()


def _with_column_names(x: Any, value: Any) -> Any:
    """Name the columns of a `pm.Data` by its coords, so that new tables are matched by name."""
    model = pm.modelcontext(None)
    dims = model.named_vars_to_dims.get(x.name, []) if isinstance(x, TensorVariable) else []
    names = model.coords.get(dims[1]) if len(dims) == 2 else None
    return value if names is None else pd.DataFrame(value, columns=list(names))


def _tensor(given: Any, checked: np.ndarray) -> TensorVariable:
    """Keep a user's own tensor. Hold arrays as shared, which PyTensor does not copy into code."""
    return given if isinstance(given, TensorVariable) else pytensor.shared(np.array(checked))


def _show(value: Any) -> str:
    if isinstance(value, TensorVariable):
        return str(value.name or (describe(value) if value in rvs_in_graph(value) else value))
    if isinstance(value, CountTable):
        return value.description
    if isinstance(value, np.ndarray):
        return f"<array of shape {value.shape}>"
    return getattr(value, "__name__", None) or repr(value)
