"""Counts with no upper bound, with a log link. A row's `trials` are its frequency weight."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, xlogy

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import Column
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import whole_numbers
from bnpclass.likelihoods.likelihood import Likelihood, Measure, Target

_LARGEST = 300.0  # log rate, so that sums of rates stay finite


class Poisson(Likelihood):
    name = "poisson"
    adjective = "Poisson"
    link_name = "log rate"
    regression_name = "Poisson regression"
    measures: ClassVar[dict[str, Measure]] = {"difference": np.subtract, "rate_ratio": np.divide}
    ratio_name = "rate_ratio"
    mean_range = (0.0, np.inf)
    can_scatter = True

    def read(self, column: Column) -> np.ndarray:
        remedy = mention("Give the counts, and the log of any exposure time as {offset=}.")
        return whole_numbers(column, mention("{likelihood='poisson'}"), remedy)

    def mean(self, f: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(f, _LARGEST))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def log_densities(self, data: Observations, mean: np.ndarray) -> np.ndarray:
        expected = data.trials * self.inside(mean[..., 0])
        return data.successes * np.log(expected) - expected - gammaln(data.successes + 1)

    def simulate(
        self, rng: np.random.Generator, data: Observations, mean: np.ndarray
    ) -> np.ndarray:
        return rng.poisson(data.trials * mean[..., 0])

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def stabilize(self, events: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.sqrt((events + 3 / 8) / trials), 4.0 * trials  # Anscombe

    def distribution(self, pm: Any, f: Any, trials: Any) -> Any:
        return pm.Poisson.dist(trials * pm.math.exp(f))

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        return [LogRate(np.bincount(index, data.successes), np.bincount(index, data.trials))]

    def constant(self, data: Observations) -> float:
        return float(np.sum(xlogy(data.successes, data.trials) - gammaln(data.successes + 1)))


class LogRate(Target):
    def __init__(self, counts: np.ndarray, exposures: np.ndarray) -> None:
        self.counts, self.exposures = counts, exposures

    def pointwise(self, f: np.ndarray) -> np.ndarray:
        return self.counts * f - self._expected(f)

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        expected = self._expected(f)
        return self.counts - expected, expected

    def _expected(self, f: np.ndarray) -> np.ndarray:
        return self.exposures * np.exp(np.minimum(f, _LARGEST))
