"""A measurement, with an identity link and one standard deviation. f is in the outcome's units."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import gammainc, gammaincinv

from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.inputs.columns import counted
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading, real_numbers
from bnpclass.inputs.roles import Roles
from bnpclass.likelihoods.likelihood import Likelihood, Target, weighted

_SIGMAS = np.array([1e-4, 3.0])  # the range of the log-uniform prior, over the outcome's own sd


@dataclass(frozen=True)
class Units(Record):
    """The outcome's mean and standard deviation, to which the priors are scaled."""

    center: float
    deviation: float

    def describe(self, data: Observations) -> str:
        return (
            f"{data.outcome!r} has a mean of {np.average(data.outcomes, weights=data.trials):.4g}"
        )


class Normal(Likelihood):
    name = "normal"
    adjective = "Normal"
    link_name = mean_name = "mean"
    regression_name = "regression with Normal errors"
    variables = ("sigma",)
    has_events = False
    coding: Units

    def read(self, data: Observations, reading: Reading) -> Observations:
        reading.refuse(self.name, "positive", "time", "entry", "censored")
        values = real_numbers(reading.outcome, mention("{likelihood='normal'}"))
        if not np.ptp(values):
            raise ValueError(
                f"{reading.outcome.name!r} is {values[0]:g} in all {counted(len(values), 'row')}, "
                "so there is no variation to explain. Check the column."
            )
        # An offset is centered, so the terms explain what it leaves about the same mean.
        roles = data.covariates
        rest = values - data.x[:, roles.features("offset") if isinstance(roles, Roles) else []].sum(
            1
        )
        deviation = np.sqrt(np.cov(rest if np.ptp(rest) else values, fweights=data.trials, ddof=0))
        units = Units(float(np.average(values, weights=data.trials)), float(deviation))
        return replace(data, values=values, coding=units)

    def units(self, data: Observations) -> tuple[float, float]:
        return self.coding.center, self.coding.deviation

    def mean(self, f: np.ndarray) -> np.ndarray:
        return f

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def inside(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def average(self, f: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        return f + (nodes * shares).sum(axis=1, keepdims=True)

    def curvature(self, mean: np.ndarray) -> float:
        return float(np.mean(self.draws["sigma"] ** -2))

    def totals(self, data: Observations) -> tuple[np.ndarray, np.ndarray]:
        return data.trials * data.outcomes, data.trials

    def log_densities(self, data: Observations, f: np.ndarray) -> np.ndarray:
        sigma = self.draws["sigma"][:, None]
        squares = ((data.outcomes - f[..., 0]) / sigma) ** 2
        return -data.trials * (squares / 2 + np.log(sigma * np.sqrt(2 * np.pi)))

    def simulate(self, rng: np.random.Generator, data: Observations, f: np.ndarray) -> np.ndarray:
        return rng.normal(f[..., 0], self.draws["sigma"][:, None])

    def replicate(self, rng: np.random.Generator, data: Observations, f: np.ndarray) -> np.ndarray:
        spread = self.draws["sigma"][:, None] * np.sqrt(data.trials)
        return rng.normal(data.trials * f[..., 0], spread)

    def declare(self, pm: Any) -> dict[str, Any]:
        lower, upper = _SIGMAS * self.coding.deviation
        # A Pareto density with so small a shape is log-uniform to one part in a million.
        return {"sigma": pm.Truncated.dist(pm.Pareto.dist(1e-7, lower), lower, upper)}

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        return weighted(pm, pm.Normal.dist, (f, self.draws["sigma"]), trials, "(),()", "float64")

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        (sums, counts), deviation = self.totals(data), self.coding.deviation
        sizes = np.bincount(index, counts)
        means = np.bincount(index, sums) / sizes
        within = float(counts @ (data.outcomes - means[index]) ** 2)
        return [Mean(means, sizes, within, deviation)]


class Mean(Target):
    """Rows with one f have a mean, a number, and a sum of squares `within` that f cannot change."""

    has_flat_tails = False

    def __init__(self, means: np.ndarray, sizes: np.ndarray, within: float, scale: float) -> None:
        self.means, self.sizes, self.within, self.scale = means, sizes, within, scale
        self.total, self.parameters = sizes.sum(), {"sigma": scale}

    def pointwise(self, f: np.ndarray) -> np.ndarray:
        return -0.5 * self.sizes * ((self.means - f) / self.parameters["sigma"]) ** 2

    def logp(self, f: np.ndarray) -> float:
        sigma = self.parameters["sigma"]
        rest = self.within / (2 * sigma**2) + self.total * np.log(sigma * np.sqrt(2 * np.pi))
        return float(self.pointwise(f).sum() - rest)

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        precisions = self.sizes / self.parameters["sigma"] ** 2
        return precisions * (self.means - f), precisions

    def updated(self, rng: np.random.Generator, f: np.ndarray) -> Target:
        """The precision is a truncated gamma. Where all its mass is cut off, it is at that end."""
        rate = max(self.within + (self.sizes * (self.means - f) ** 2).sum(), 1e-300) / 2
        shape, ends = self.total / 2, (_SIGMAS[::-1] * self.scale) ** -2
        precision = gammaincinv(shape, rng.uniform(*gammainc(shape, rate * ends))) / rate
        if not 0 < precision < np.inf:
            precision = shape / rate
        return self.at({"sigma": float(np.clip(precision, *ends) ** -0.5)})
