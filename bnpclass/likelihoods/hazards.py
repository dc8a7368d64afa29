"""One cause of a survival outcome as the engine's target, with the move of its baseline hazard."""

from typing import Any

import numpy as np
from scipy.special import xlogy

from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.follow_up import AtRisk, FollowUp
from bnpclass.likelihoods.likelihood import Target
from bnpclass.likelihoods.poisson import LogRate
from bnpclass.likelihoods.ties import Ties, log_chance, spent

CONCENTRATION = 0.5  # of each step's share, in their Dirichlet prior
SHARES = "hazard_shares"
LARGEST = 80.0  # log hazard ratio, so that products stay finite


def hazard_ratios(f: np.ndarray) -> np.ndarray:
    return np.exp(np.clip(f, -LARGEST, LARGEST))


class LogHazard(LogRate):
    """Poisson rows, with a factor for those that ended in a large tie."""

    def __init__(self, coding: FollowUp, data: Observations, index: np.ndarray) -> None:
        baseline, (start, stop, gaps) = coding.baselines[0], coding.spans_and_gaps(data)
        steps, self.rates = baseline.step_of(stop + gaps / 2), baseline.rates
        self.counts = np.bincount(index, data.successes)
        self.by_step = np.bincount(steps, data.successes, len(self.rates))
        self.at_risk = AtRisk(baseline.edges, (start, stop), data.trials, index)
        self.ties = Ties.merge(index, steps, gaps, data.trials) if gaps.any() else None
        self.shapes = self.by_step + CONCENTRATION
        self.take({SHARES: self.shapes / self.shapes.sum()})

    def take(self, parameters: dict[str, Any]) -> None:
        self.parameters, self.hazards = parameters, parameters[SHARES] * self.rates
        self.exposures = self.at_risk.by_row(self.hazards)
        self.rest = xlogy(self.by_step, self.hazards).sum()

    def pointwise(self, f: np.ndarray) -> np.ndarray:
        values = super().pointwise(f)
        if (ties := self.ties) is None:
            return values
        u = ties.totals(self.hazards, hazard_ratios(f[ties.rows]))
        # Past the limit u stands still, and so must the factor exp(f) of an event.
        beyond = self.counts * (f - LARGEST).clip(0)
        return values - beyond + np.bincount(ties.rows, ties.counts * log_chance(u), len(f))

    def logp(self, f: np.ndarray) -> float:
        return float(super().logp(f) + self.rest)

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = super().derivatives(f)
        if (ties := self.ties) is None:
            return gradient, curvature
        u = ties.totals(self.hazards, hazard_ratios(f[ties.rows]))
        met = spent(u)
        first, second = (
            np.bincount(ties.rows, ties.counts * each, len(f))
            for each in (met, (1 - met) * (u - met))
        )
        return gradient - first, curvature + second

    def updated(self, rng: np.random.Generator, f: np.ndarray) -> Target:
        """Offer conjugate gammas, divided by their sum.

        If E has the steps' expected events per share, that proposal has the density
        prod(E^shape share^(shape - 1)) (E . share)^-sum(shapes). Without ties, the posterior has
        exp(-E . share) for the last factor. With them, E depends on the shares that it starts from.
        """
        ratios, old = hazard_ratios(f), self.parameters[SHARES]
        known = (self.rates * self.at_risk.by_step(ratios)).clip(1e-300)
        before, forward = self._at_shares(old, known, ratios)
        gammas = rng.standard_gamma(self.shapes).clip(1e-30) / forward
        new = gammas / gammas.sum()
        after, back = self._at_shares(new, known, ratios)
        log_ratio = after - before + self.shapes @ np.log(back / forward)
        log_ratio += self.shapes.sum() * np.log(new @ forward / (old @ back))
        return self.at({SHARES: new}) if -rng.standard_exponential() < log_ratio else self

    def _at_shares(
        self, shares: np.ndarray, known: np.ndarray, ratios: np.ndarray
    ) -> tuple[float, np.ndarray]:
        """Return the log posterior less the powers of the shares, and E."""
        if (ties := self.ties) is None:
            return -shares @ known, known
        u = ties.totals(shares * self.rates, ratios[ties.rows])
        met = np.bincount(ties.steps, ties.counts * spent(u), len(shares))
        return ties.counts @ log_chance(u) - shares @ known, known + met / shares
