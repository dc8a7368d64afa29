"""Ordered levels, with proportional odds: P(y >= level k) = expit(f - cutpoint k).

One cutpoint is held at zero, so f is the log odds of that level or a higher one, and results can
speak of that yes-or-no event. The variable is the `cutpoint_gaps` between neighbors.
"""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy.special import expit, log_expit

from bnpclass.base.records import Record
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading, class_codes, read_levels
from bnpclass.likelihoods.binomial import Binomial, LogOdds
from bnpclass.likelihoods.likelihood import Likelihood, Target, weighted

GAP = 2.0  # the mean of a gap's exponential prior
_STEPS = (1.0, 1.0, 0.3, 0.05)  # the shares of a Newton step, of which a proposal takes one


@dataclass(frozen=True)
class Ladder(Record):
    """The levels in order, and the index of the lowest that counts as an event."""

    levels: tuple[Any, ...]
    split: int

    @property
    def signs(self) -> np.ndarray:
        """The matrix that turns gaps into cutpoints, one below each level but the first."""
        after = np.arange(len(self.levels) - 2)[:, None] < np.arange(len(self.levels) - 1)
        return 1.0 * after - after[:, [self.split - 1]]

    def read(self, rows: Observations, reading: Reading) -> Observations:
        """Add the outcome to new rows."""
        codes = class_codes(reading.outcome, self.levels)
        return replace(rows, values=codes, successes=rows.trials * (codes >= self.split))

    def describe(self, data: Observations) -> str:
        sizes = np.bincount(data.outcomes, data.trials, len(self.levels))
        shown = (f"{level!r}: {n:,.0f}" for n, level in zip(sizes, self.levels, strict=True))
        return f"{len(sizes)} ordered levels of {data.outcome} ({', '.join(shown)})"


class Ordinal(Likelihood):
    name = adjective = "ordinal"
    link_name = "log odds"
    regression_name = "ordinal logistic regression with proportional odds"
    measures, ratio_name, mean_range = Binomial.measures, Binomial.ratio_name, Binomial.mean_range
    mean, link, average = Binomial.mean, Binomial.link, Binomial.average
    curvature = Binomial.variance
    variables = ("cutpoint_gaps",)
    coding: Ladder

    def read(self, data: Observations, reading: Reading) -> Observations:
        reading.refuse(self.name, "time", "entry", "censored")
        codes, levels, split = read_levels(reading.outcome, reading.positive, data.trials)
        data = replace(data, successes=data.trials * (codes >= split), positive=str(levels[split]))
        if len(levels) == 2:
            return replace(data, likelihood=Binomial.name, classes=levels)
        return replace(data, values=codes, coding=Ladder(levels, split))

    def event(self, data: Observations, is_spelled: bool = False) -> str:
        return f"{data.outcome} >= {data.positive}"

    @property
    def cutpoints(self) -> Any:
        """By draw."""
        return self.draws["cutpoint_gaps"] @ self.coding.signs

    def log_densities(self, data: Observations, f: np.ndarray) -> np.ndarray:
        ends = np.pad(self.cutpoints, ((0, 0), (1, 1)), constant_values=(-np.inf, np.inf))
        lower, upper, f = ends[:, data.outcomes], ends[:, data.outcomes + 1], f[..., 0]
        between = np.log(-np.expm1(lower - upper))
        return data.trials * (log_expit(f - lower) + log_expit(upper - f) + between)

    def simulate(self, rng: np.random.Generator, data: Observations, f: np.ndarray) -> np.ndarray:
        latent = rng.logistic(f[..., 0])
        return np.sum([latent > cutpoint[:, None] for cutpoint in self.cutpoints.T], axis=0)

    def replicate(self, rng: np.random.Generator, data: Observations, f: np.ndarray) -> np.ndarray:
        return rng.binomial(data.trials, expit(f[..., 0]))

    def declare(self, pm: Any) -> dict[str, Any]:
        return {"cutpoint_gaps": pm.Exponential.dist(1 / GAP, size=len(self.coding.levels) - 2)}

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        arguments = f, self.cutpoints
        return weighted(pm, pm.OrderedLogistic.dist, arguments, trials, "(),(cut)", "int64")

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        size = len(self.coding.levels)
        cells, inverse = np.unique(index * size + data.outcomes, return_inverse=True)
        return [Cumulative(self.coding, *np.divmod(cells, size), np.bincount(inverse, data.trials))]


class Cumulative(Target):
    """A level is a yes at the cutpoint below it and a no at the one above, times a constant."""

    def __init__(
        self, ladder: Ladder, rows: np.ndarray, levels: np.ndarray, counts: np.ndarray
    ) -> None:
        self.signs, size = ladder.signs, len(ladder.levels)
        has_lower, has_upper = levels > 0, levels < size - 1
        self.cuts = np.r_[levels[has_lower] - 1, levels[has_upper]]
        self.places = np.r_[rows[has_lower], rows[has_upper]]
        trials = np.r_[counts[has_lower], counts[has_upper]]
        self.sides = LogOdds(trials * (np.arange(len(trials)) < has_lower.sum()), trials)
        sizes = np.bincount(levels, counts, size)
        self.inner, shares = sizes[1:-1], (sizes + 0.5) / (sizes + 0.5).sum()
        above = 1 - shares.cumsum()[:-1]
        gaps = -np.diff(np.log(above / (1 - above)))
        # The information about the logs of the gaps, if f were the same in all rows.
        slopes = np.diff(gaps[:, None] * self.signs * above * (1 - above), prepend=0, append=0)
        information = sizes.sum() * (slopes / shares) @ slopes.T + np.eye(len(gaps))
        self.root, self.parameters = np.linalg.cholesky(information), {"cutpoint_gaps": gaps}

    def pointwise(self, f: np.ndarray) -> np.ndarray:
        return np.bincount(self.places, self.sides.pointwise(self._past(f)), len(f))

    def logp(self, f: np.ndarray) -> float:
        between = np.log(-np.expm1(-self.parameters["cutpoint_gaps"]))
        return self.sides.logp(self._past(f)) + float(self.inner @ between)

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        gradient, curvature = self.sides.derivatives(self._past(f))
        return np.bincount(self.places, gradient, len(f)), np.bincount(
            self.places, curvature, len(f)
        )

    def updated(self, rng: np.random.Generator, f: np.ndarray) -> Target:
        """Offer the gaps' logs a noisy Newton step, in units of their information."""
        step, (logp, slope) = _STEPS[rng.integers(len(_STEPS))], self._posterior(f)
        spread, noise = np.sqrt(step * (2 - step)), rng.standard_normal(len(slope))
        move = step * slope + spread * noise
        gaps = self.parameters["cutpoint_gaps"] * np.exp(np.linalg.solve(self.root.T, move))
        proposed = self.at({"cutpoint_gaps": gaps})
        new_logp, new_slope = proposed._posterior(f)
        back = (move + step * new_slope) / spread
        log_ratio = new_logp - logp + (noise @ noise - back @ back) / 2
        return proposed if -rng.standard_exponential() < log_ratio else self

    def _posterior(self, f: np.ndarray) -> tuple[float, np.ndarray]:
        """Return the log density of the gaps' logs, and its whitened gradient."""
        gaps = self.parameters["cutpoint_gaps"]
        by_cut = np.bincount(self.cuts, self.sides.derivatives(self._past(f))[0], len(gaps) + 1)
        gradient = gaps * (self.inner / np.expm1(gaps) - self.signs @ by_cut - 1 / GAP) + 1
        logp = self.logp(f) + (np.log(gaps) - gaps / GAP).sum()
        return logp, np.linalg.solve(self.root, np.nan_to_num(gradient))

    def _past(self, f: np.ndarray) -> np.ndarray:
        return f[self.places] - (self.parameters["cutpoint_gaps"] @ self.signs)[self.cuts]
