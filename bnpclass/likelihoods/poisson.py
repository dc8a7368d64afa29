"""Counts with no upper bound, with a log link. A mean is per unit of any person-time."""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np
from scipy.special import gammaln, xlogy

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import counted
from bnpclass.inputs.follow_up import read_times
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading, whole_numbers
from bnpclass.inputs.weights import multiply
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

    def read(self, data: Observations, reading: Reading) -> Observations:
        reading.refuse(self.name, "positive", "censored")
        remedy = mention("Give the counts, and any person-time as {time=}.")
        counts = whole_numbers(reading.outcome, mention("{likelihood='poisson'}"), remedy)
        data = replace(data, successes=multiply(counts, 0 * counts + 1, data.trials)[0])
        if "time" not in reading.columns:
            reading.refuse(self.name, "entry")
            return data
        entry, end = read_times(reading)
        n_sudden, name = int(np.count_nonzero(counts[end == entry])), reading.columns["time"].name
        if n_sudden or (end == entry).all():
            raise ValueError(
                f"{name!r} gives no person-time to {counted(n_sudden or len(end), 'row')}, in "
                "which events cannot happen. Correct those rows, or mark them as missing."
            )
        return replace(data, time=end - entry)

    def units(self, data: Observations) -> tuple[float, float]:
        """Centered on the crude rate, the fit does not depend on the unit of time."""
        if data.time is None:
            return 0.0, 1.0
        return float(np.log((data.successes.sum() + 0.5) / data.exposures.sum())), 1.0

    def mean(self, f: np.ndarray) -> np.ndarray:
        return np.exp(np.minimum(f, _LARGEST))

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def log_densities(self, data: Observations, mean: np.ndarray) -> np.ndarray:
        expected = data.exposures * self.inside(mean[..., 0])
        return xlogy(data.successes, expected) - expected - gammaln(data.successes + 1)

    def simulate(
        self, rng: np.random.Generator, data: Observations, mean: np.ndarray
    ) -> np.ndarray:
        return rng.poisson(data.exposures * mean[..., 0])

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def stabilize(self, events: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.sqrt((events + 3 / 8) / trials), 4.0 * trials  # Anscombe

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        return pm.Poisson.dist(trials * (1 if data.time is None else data.time) * pm.math.exp(f))

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        return [LogRate(np.bincount(index, data.successes), np.bincount(index, data.exposures))]

    def constant(self, data: Observations) -> float:
        return float(np.sum(xlogy(data.successes, data.exposures) - gammaln(data.successes + 1)))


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
