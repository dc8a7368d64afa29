"""Events among trials, with a logit link."""

from typing import Any, ClassVar

import numpy as np
from scipy.special import expit, gammaln, logit

from bnpclass.base.vectors import allocating, exp_negative, softplus
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.likelihood import Likelihood, Measure, Target
from bnpclass.likelihoods.polya_gamma import draw_polya_gamma

_MOST_AUGMENTED = 20  # trials in a row, since each takes a draw of its own


class Binomial(Likelihood):
    name = adjective = "binomial"
    link_name = "log odds"
    regression_name = "logistic regression"
    measures: ClassVar[dict[str, Measure]] = {
        "difference": np.subtract,
        "ratio": np.divide,
        "odds_ratio": lambda a, b: np.exp(logit(a) - logit(b)),
    }
    ratio_name = "odds_ratio"
    mean_range = (0.0, 1.0)
    can_scatter = True

    def mean(self, f: np.ndarray) -> np.ndarray:
        return expit(f)

    def link(self, mean: np.ndarray) -> np.ndarray:
        return logit(mean)

    def average(self, f: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        against = np.exp(-np.clip(f, -600, 600), order="C")
        return _average(
            against, np.exp(-nodes.clip(-100, 100), order="C"), np.array(shares, order="C")
        )

    def log_densities(self, data: Observations, mean: np.ndarray) -> np.ndarray:
        p, failures = self.inside(mean[..., 0]), _failures(data)
        return log_coefficients(data) + data.successes * np.log(p) + failures * np.log1p(-p)

    def simulate(
        self, rng: np.random.Generator, data: Observations, mean: np.ndarray
    ) -> np.ndarray:
        return rng.binomial(data.trials, mean[..., 0])

    def variance(self, mean: np.ndarray) -> np.ndarray:
        return mean * (1 - mean)

    def stabilize(self, events: np.ndarray, trials: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return np.arcsin(np.sqrt((events + 3 / 8) / (trials + 3 / 4))), 4 * trials + 2  # Anscombe

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        return pm.Binomial.dist(trials, logit_p=f)

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        return [LogOdds(np.bincount(index, data.successes), np.bincount(index, data.trials))]

    def constant(self, data: Observations) -> float:
        return float(log_coefficients(data).sum()) if data.is_counts else 0.0


class LogOdds(Target):
    """The binomial log likelihood without its coefficients."""

    def __init__(self, successes: np.ndarray, trials: np.ndarray) -> None:
        self.successes, self.trials = successes, trials
        self.augmentable = (trials <= _MOST_AUGMENTED) & (trials % 1 == 0)

    def pointwise(self, f: np.ndarray) -> np.ndarray:
        return _pointwise(self.successes, self.trials, f)

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        return _derivatives(self.successes, self.trials, f)

    def augment(
        self, rng: np.random.Generator, f: np.ndarray, rows: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray, Target]:
        successes, trials = self.successes * rows, self.trials * rows
        others = LogOdds(self.successes - successes, self.trials - trials)
        return draw_polya_gamma(rng, trials, f), successes - trials / 2, others


def log_coefficients(data: Observations) -> np.ndarray:
    """Return the log binomial coefficient of each row."""
    return gammaln(data.trials + 1) - gammaln(data.successes + 1) - gammaln(_failures(data) + 1)


def _failures(data: Observations) -> np.ndarray:
    return data.trials - data.successes


@allocating
def _pointwise(successes: np.ndarray, trials: np.ndarray, f: np.ndarray) -> np.ndarray:
    result = np.empty(len(f))
    for i in range(len(f)):
        result[i] = successes[i] * f[i] - trials[i] * softplus(f[i])
    return result


@allocating
def _derivatives(
    successes: np.ndarray, trials: np.ndarray, f: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    gradient, curvature = np.empty(len(f)), np.empty(len(f))
    for i in range(len(f)):
        odds = exp_negative(abs(f[i]))
        larger = 1.0 / (1.0 + odds)
        smaller = odds * larger
        gradient[i] = successes[i] - trials[i] * (larger if f[i] > 0.0 else smaller)
        curvature[i] = trials[i] * larger * smaller
    return gradient, curvature


@allocating
def _average(against: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
    """Sum over nodes, given the odds against the event of both parts."""
    risks = np.zeros(against.shape)
    for draw in range(len(against)):
        for k in range(nodes.shape[1]):
            node, share = nodes[draw, k], shares[draw, k]
            if share > 0.0:
                for i in range(against.shape[1]):
                    risks[draw, i] += share / (1.0 + node * against[draw, i])
        for i in range(against.shape[1]):
            risks[draw, i] = min(risks[draw, i], 1.0)
    return risks
