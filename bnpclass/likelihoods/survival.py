"""Times to an event, with proportional hazards: a row's hazard is a baseline times exp(f).

Given the baseline, rows are Poisson. All competing events together are a second cause, with a
predictor and a baseline of its own. The two likelihoods multiply, and only a risk needs both.
"""

from dataclasses import replace
from typing import Any, ClassVar

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.inputs.follow_up import CENSORED, COMPETING, EVENT, read_causes, read_times
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading
from bnpclass.likelihoods.follow_up import Baseline, FollowUp
from bnpclass.likelihoods.hazards import CONCENTRATION, LARGEST, SHARES, LogHazard, hazard_ratios
from bnpclass.likelihoods.incidence import aalen_johansen, censoring, incidence, reaches
from bnpclass.likelihoods.likelihood import RIVAL, Likelihood, Measure, Target
from bnpclass.likelihoods.ties import log_chance

_N_STRETCHES = 6  # of time, in an average over many rows: the two causes' mix changes slowly
_NORMAL_RULE = np.sqrt(3) * np.array([-1, 0, 1]), np.array([1, 4, 1]) / 6


class Survival(Likelihood):
    name = adjective = "survival"
    link_name = "log hazard"
    mean_name = "risk"
    regression_name = "proportional hazards regression"
    measures: ClassVar[dict[str, Measure]] = {"difference": np.subtract, "ratio": np.divide}
    ratio_name = "hazard_ratio"
    mean_range = (0.0, 1.0)
    variables = (SHARES,)
    coding: FollowUp

    def read(self, data: Observations, reading: Reading) -> Observations:
        if "time" not in reading.columns:
            raise ValueError(mention("A survival outcome needs each row's follow-up in {time=}."))
        (entry, time), (causes, censored, event, others) = read_times(reading), read_causes(reading)
        data = replace(data, entry=entry, time=time, values=causes, positive=event)
        name, successes = reading.columns["time"].name, data.trials * (causes == EVENT)
        coding = FollowUp.learn(data, name=name, censored=censored, competing=others)
        return replace(data, successes=successes, coding=coding)

    def event(self, data: Observations, is_spelled: bool = False) -> str:
        return f"{super().event(data, is_spelled)} {self.coding.by_horizon}"

    @property
    def has_rival(self) -> bool:
        return bool(self.coding.competing)

    def rival(self, data: Observations) -> Observations:
        causes = np.array([CENSORED, COMPETING, EVENT])[data.outcomes]
        coding = replace(self.coding, baselines=self.coding.baselines[::-1])
        successes = data.trials * (causes == EVENT)
        return replace(data, values=causes, successes=successes, coding=coding)

    def mean(self, f: np.ndarray) -> np.ndarray:
        """Without draws of the baseline, f is the log of the cumulative hazard."""
        if not self.draws:
            return -np.expm1(-hazard_ratios(f))
        ones = np.ones((len(f), 1))
        return self._risk(f[..., 0], np.array([ones, ones]), ones, self._times())[..., None]

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(-np.log1p(-mean))

    def average(self, f: np.ndarray, nodes: np.ndarray, shares: np.ndarray) -> np.ndarray:
        others = 0 * nodes
        if self.has_rival:
            (places, masses), (centers, deviations) = _NORMAL_RULE, self.draws[RIVAL + "spread"]
            others = np.hstack([centers + place * deviations + others for place in places])
            nodes, shares = np.tile(nodes, len(places)), np.hstack([m * shares for m in masses])
        times = self._times()
        if len(times) > _N_STRETCHES + 1:
            totals = [
                one.cumulative(np.ones(len(one.rates)), times) for one in self.coding.baselines
            ]
            progress = sum(total / total[-1] for total in totals)
            times = np.interp(np.linspace(0, len(totals), _N_STRETCHES + 1), progress, times)
        return self._risk(f, hazard_ratios(np.array([nodes, others])), shares, times)

    def curvature(self, mean: np.ndarray) -> np.ndarray:
        return mean  # the expected number of events

    def observed(self, data: Observations, index: np.ndarray) -> np.ndarray:
        groups = (data.take(index == group) for group in range(index.max() + 1))
        horizon = self.coding.horizon
        return np.array(
            [
                aalen_johansen(rows).at(horizon) if reaches(rows, horizon) else np.nan
                for rows in groups
            ]
        )

    def log_densities(self, data: Observations, f: np.ndarray) -> np.ndarray:
        return data.trials * self._logp(data, data.outcomes, self._causes(f[..., 0]), np)

    def simulate(self, rng: np.random.Generator, data: Observations, f: np.ndarray) -> np.ndarray:
        """Draw how follow-up ends. Rows whose censoring was not seen get one like the others'."""
        lost, (start, stop) = censoring(data), self.coding.spans(data)
        chances = rng.uniform(lost.before(np.asarray(data.time)), 1)
        unseen = lost.times[lost.values.searchsorted(chances).clip(max=len(lost.times) - 1)]
        first = np.tile(np.where(data.outcomes == CENSORED, stop, unseen), (len(f), 1))
        result = np.full(first.shape, CENSORED)
        for cause, baseline, shares, own in self._causes(f[..., 0]):
            needed = baseline.cumulative(shares, start) + rng.exponential(1 / hazard_ratios(own))
            pairs = zip(needed, baseline.cumulative(shares, baseline.edges), strict=True)
            times = np.array([np.interp(*pair, baseline.edges, right=np.inf) for pair in pairs])
            result, first = np.where(times <= first, cause, result), np.minimum(times, first)
        return result

    def declare(self, pm: Any) -> dict[str, Any]:
        return {
            prefix + SHARES: pm.Dirichlet.dist(np.full(len(baseline.rates), CONCENTRATION))
            for prefix, baseline in zip(("", RIVAL), self.coding.baselines, strict=False)
        }

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        def logp(y: Any, f: Any, *values: Any) -> Any:
            given = self.given(dict(zip(self.draws, values, strict=True)))
            return trials * given._logp(data, y, given._causes(f), pm.math)

        shapes = ",".join("()" if name == RIVAL + "f" else f"({name})" for name in self.draws)
        return pm.CustomDist.dist(
            f, *self.draws.values(), logp=logp, signature=f"(),{shapes}->()", dtype="int64"
        )

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        return [LogHazard(self.coding, data, index)]

    def _causes(self, f: Any) -> list[tuple[int, Baseline, Any, Any]]:
        """Return each cause's code, baseline, shares and predictor."""
        baselines, draws = self.coding.baselines, self.draws
        own = [(EVENT, baselines[0], draws[SHARES], f)]
        if not self.has_rival:
            return own
        return [*own, (COMPETING, baselines[1], draws[RIVAL + SHARES], draws[RIVAL + "f"])]

    def _logp(self, data: Observations, y: Any, causes: list[Any], math: Any) -> Any:
        (start, stop, gaps), total = self.coding.spans_and_gaps(data), 0.0
        for cause, baseline, shares, f in causes:
            f = math.minimum(f, LARGEST)
            hazards = (shares * baseline.rates)[..., baseline.step_of(stop + gaps / 2)]
            exposures = baseline.cumulative(shares, stop) - baseline.cumulative(shares, start)
            is_cause = (y >= cause) & (y <= cause)  # which PyTensor also takes
            total += is_cause * (math.log(hazards) + f) - exposures * math.exp(f)
            if gaps.any():
                total += log_chance(hazards * gaps * math.exp(f), math)
        return total

    def _times(self) -> np.ndarray:
        """Return the times up to the horizon between which the causes keep one ratio."""
        edges = np.unique(np.concatenate([one.edges for one in self.coding.baselines]))
        earlier = edges[edges < self.coding.horizon]
        return np.append(earlier if self.has_rival else edges[0], self.coding.horizon)

    def _risk(
        self, f: np.ndarray, nodes: np.ndarray, shares: np.ndarray, times: np.ndarray
    ) -> np.ndarray:
        steps, ratios = np.zeros((2, len(f), len(times) - 1)), np.zeros((2, *f.shape))
        for k, (_, baseline, own_shares, own) in enumerate(self._causes(f)):
            steps[k], ratios[k] = (
                np.diff(baseline.cumulative(own_shares, times)),
                hazard_ratios(own),
            )
        return incidence(steps.clip(0), ratios, nodes, np.array(shares, order="C"))


def until(data: Observations, horizon: Any) -> Observations:
    """Return the data with risks meant by another time, or as they are if that is None."""
    if horizon is None:
        return data
    if not isinstance(data.coding, FollowUp):
        raise ValueError(
            mention("{horizon=} needs a survival fit, made with {time=}. Leave it out.")
        )
    return replace(data, coding=data.coding.until(horizon))
