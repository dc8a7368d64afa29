"""A computed posterior: what every statement, plot and report is made from."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, cast

import numpy as np
import xarray as xr

from bnpclass.base.records import Record
from bnpclass.graph.counts import CountTable
from bnpclass.inference.settings import CI_PROB, Settings, check_ci_prob
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.likelihood import Likelihood
from bnpclass.likelihoods.survival import until
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.family import Draws, Family, Solution, blocks
from bnpclass.priors.prior import Prior


@dataclass(frozen=True, kw_only=True, eq=False)
class Posterior(Record):
    """Draws with all that is needed to turn them into curves. `x` is always encoded."""

    idata: xr.DataTree
    prior: Prior  # with a table for its count, and posterior means for a random alpha and beta
    description: str  # of the prior as it was given
    family: Family
    observations: Observations
    count_prior: CountTable
    settings: Settings | None  # None where the user sampled
    names: tuple[str, ...]  # the term's variables in the trace, without `prefix`
    derived: Draws  # alpha, beta, `mean_heights`, and the count if it was fixed
    solution: Solution | None = None
    has_hyperprior: bool = False
    prefix: str = ""
    outcome_name: str = "y"  # of the observed variable
    thinning: float = 1.0  # how many draws were made after tuning for each that was kept
    versions: dict[str, str] = field(default_factory=dict)

    def __setstate__(self, state: dict[str, Any]) -> None:
        # A pickle of release 0.1 keeps all fields but `idata` in an inner object.
        fields = (
            vars(state["estimate"]) | {"idata": state["idata"]} if "estimate" in state else state
        )
        vars(self).update(fields)

    @property
    def likelihood(self) -> Likelihood:
        return likelihood_of(self.observations)

    @property
    def can_rebuild_model(self) -> bool:
        """Whether the PyMC model follows from these fields, as that of a plain `fit` does."""
        return self.settings is not None and not self.has_hyperprior

    def ci_prob(self, given: float | None = None) -> float:
        """Return the probability of an interval: the one given, or else the fit's own."""
        own = CI_PROB if self.settings is None else self.settings.ci_prob
        return own if given is None else given

    def require_outcome(self, purpose: str, remedy: str) -> None:
        """Refuse `purpose` for a latent term."""
        if not self.likelihood.has_outcome:
            raise ValueError(
                f"{purpose} needs the outcome, but {self.outcome_name!r} is a term in your "
                f"own model. {remedy}"
            )

    def require_level(self, purpose: str) -> None:
        """Refuse `purpose` where the data show only differences."""
        if self.likelihood.is_relative:
            raise ValueError(
                f"{purpose} rests on risks, and matched sets show none: their share of cases was "
                "fixed by the design. Use effect() or contrast() for odds ratios."
            )

    @property
    def shape(self) -> tuple[int, int]:
        """The numbers of chains and of draws in each."""
        sizes = self.idata["posterior"].sizes
        return sizes["chain"], sizes["draw"]

    @cached_property
    def n_draws(self) -> int:
        return self.shape[0] * self.shape[1]

    @cached_property
    def draws(self) -> Draws:
        """Every variable of the term, with chains and draws along one axis."""
        trace = self.idata["posterior"]
        return self.derived | {name: flatten(trace[self.prefix + name]) for name in self.names}

    @cached_property
    def log_prior(self) -> np.ndarray:
        """The log prior of each count up to the capacity, averaged over any hyperprior."""
        return self.count_prior.head(self.family.capacity + 1)

    @property
    def counts(self) -> np.ndarray:
        return self.draws[self.family.count_name]

    def count_probabilities(self) -> np.ndarray:
        """Return P(count = k | data) from k = 0."""
        if self.solution is not None:
            known = self.solution.count_probabilities
            return np.pad(known, (0, self.family.capacity + 1 - len(known)))
        return np.bincount(self.counts, minlength=self.family.capacity + 1) / self.n_draws

    def mean(self, x: np.ndarray) -> np.ndarray:
        """Return the posterior mean of f."""
        if self.solution is not None:
            return self.solution.mean(x)
        return self.family.mean(self.draws, x)

    def evaluate(self, x: np.ndarray) -> np.ndarray:
        """Return draws of f, with shape (draws, points)."""
        return self.family.evaluate(self.draws, x)

    def predictive(
        self, x: np.ndarray, draws: Draws | None = None
    ) -> tuple[Likelihood, np.ndarray]:
        """Return the likelihood at some draws, and what its densities and simulations read."""
        draws, family = draws or self.draws, cast(Any, self.family)
        if self.likelihood.variables or self.likelihood.is_relative:
            return family.given(draws, x), family.predictors(draws, x)
        return self.likelihood, self.likelihood.inside(family.outputs(draws, x))

    def log_densities(self, rows: Observations, draws: Draws | None = None) -> np.ndarray:
        """Return the log probability of some rows' outcomes, by draw and row."""
        likelihood, values = self.predictive(rows.x, draws)
        return likelihood.log_densities(rows, values)

    def until(self, horizon: Any) -> "Posterior":
        """Return a survival fit with risks meant by another time. None changes nothing."""
        if (data := until(self.observations, horizon)) is self.observations:
            return self
        family = replace(cast(Any, self.family), coding=data.coding)
        return replace(self, observations=data, family=family)

    def band(self, x: np.ndarray, ci_prob: float) -> np.ndarray:
        """Return the lower and upper ends of the pointwise equal-tailed interval."""
        probabilities, ends = interval_probabilities(ci_prob), np.empty((2, len(x)))
        for block in blocks(len(x), self.n_draws):
            by_point = np.sort(self.evaluate(x[block]).T, axis=1)
            ends[:, block] = np.quantile(by_point, probabilities, axis=1, overwrite_input=True)
        return ends

    def subset(self, rows: np.ndarray) -> Draws:
        """Return some of the draws."""
        return {name: values[rows] for name, values in self.draws.items()}

    def thinned(self, n_draws: int) -> Draws:
        """Return at most `n_draws` draws, evenly spaced."""
        return self.subset(evenly_spaced(self.n_draws, n_draws))

    def grid(self, n_points: int = 500) -> np.ndarray:
        """Return points over the domain, or the data themselves where there is no line."""
        return self.family.grid(self.observations.x, n_points)


def flatten(values: Any) -> np.ndarray:
    """Join the leading dimensions, chain and draw."""
    return np.asarray(values).reshape(values.shape[0] * values.shape[1], *values.shape[2:])


def evenly_spaced(length: int, at_most: int) -> np.ndarray:
    """Return evenly spaced indices."""
    return np.linspace(0, length - 1, min(length, at_most)).round().astype(int)


def interval_probabilities(ci_prob: float) -> tuple[float, float]:
    """Return the two quantiles of an equal-tailed interval."""
    check_ci_prob(ci_prob)
    return (1 - ci_prob) / 2, (1 + ci_prob) / 2


def percent(ci_prob: float) -> str:
    """Return an interval's probability as, say, "90%" or "99.5%"."""
    return f"{100 * ci_prob:g}%"
