"""Cases among matched sets, given each set's number of cases: conditional logistic regression.

    P(these m rows are the cases) = prod exp(f_i) / (the sum of such products over all m rows)

A shift of f that a whole set shares cancels, so a mean is the log odds against a reference.
"""

import math
from typing import Any, ClassVar

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.messages import mention
from bnpclass.inputs.columns import listing
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.outcomes import Reading
from bnpclass.inputs.roles import Roles
from bnpclass.inputs.sets import Matching, varies_within
from bnpclass.likelihoods.binomial import log_coefficients
from bnpclass.likelihoods.likelihood import Likelihood, Measure, Target

_NOTHING = np.empty(0)


class Matched(Likelihood):
    name = adjective = "matched"
    link_name = "log odds"
    mean_name = "relative log odds"
    regression_name = "conditional logistic regression"
    measures: ClassVar[dict[str, Measure]] = {}
    ratio_name = "odds_ratio"
    is_relative = True
    coding: Matching

    def read(self, data: Observations, reading: Reading) -> Observations:
        roles, sets, name = data.covariates, np.asarray(data.sets), f"a set of {data.coding.name!r}"
        is_adjusted = isinstance(roles, Roles)
        studied = listing(roles.names[: 1 if is_adjusted else None])
        if not varies_within(data.x[:, roles.sources == 0] if is_adjusted else data.x, sets):
            raise ValueError(
                f"{studied} never differs within {name}, so its effect cancels. What the sets were "
                "matched on cannot be studied."
            )
        for column in roles.playing("groups") if isinstance(roles, Roles) else ():
            if not varies_within(data.x[:, roles.sources == roles.columns.index(column)], sets):
                raise ValueError(
                    f"{column.name!r} never differs within {name}, so the matching already "
                    + mention("removes its effects. Leave it out of {groups=}.")
                )
        return data

    def observed(self, data: Observations, index: np.ndarray) -> np.ndarray:
        return np.full(index.max() + 1, np.nan)

    def mean(self, f: np.ndarray) -> np.ndarray:
        return f

    def link(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def inside(self, mean: np.ndarray) -> np.ndarray:
        return mean

    def curvature(self, mean: np.ndarray) -> float:
        return 0.15  # of a row in a typical set

    def log_densities(self, data: Observations, f: np.ndarray) -> np.ndarray:
        """Share each set's log probability evenly among its rows."""
        [target] = self.targets(data, np.arange(len(data.x)))
        constants = np.bincount(target.sets, log_coefficients(data))
        by_set = np.array([target.by_set(own) for own in f[..., 0]]) + constants
        return (by_set / np.bincount(target.sets))[:, target.sets]

    def simulate(self, rng: np.random.Generator, data: Observations, f: np.ndarray) -> np.ndarray:
        [target] = self.targets(data, np.arange(len(data.x)))
        drawn = [target.cases_at(own, rng.random(len(target.rows))) for own in f[..., 0]]
        return np.rint(drawn).astype(np.int64)

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        [target] = self.targets(data, np.arange(len(data.x)))
        places = np.arange(np.diff(target.starts).max()) + target.starts[:-1, None]
        is_unit, rows = places < target.starts[1:, None], target.rows[places % len(target.rows)]
        constants, sets = np.bincount(target.sets, log_coefficients(data)), target.sets

        def logp(y: Any, f: Any) -> Any:
            """Sum over the choices of one more case at a time, each later than the last."""
            tops = f[rows].max(axis=1)
            odds, before, logs = pm.math.exp(f[rows] - tops[:, None]) * is_unit, 1.0, 0.0
            for k in range(target.cases.max()):
                ending = (odds * before).cumsum(axis=1)
                totals = pm.math.where(k < target.cases, ending[:, -1], 1.0)
                logs += (pm.math.log(totals) + tops) * (k < target.cases)
                first = np.zeros((len(rows), 1))
                before = pm.math.concatenate([first, ending[:, :-1]], axis=1) / totals[:, None]
            return y * f - ((logs - constants) / np.bincount(sets))[sets]

        def random(f: np.ndarray, rng: Any = None, size: Any = None) -> np.ndarray:
            return self.simulate(rng, data, f[None, :, None])[0]

        return pm.CustomDist.dist(f, logp=logp, random=random, signature="()->()", dtype="int64")

    def targets(self, data: Observations, index: np.ndarray) -> list[Any]:
        sets = np.zeros(index.max() + 1, np.int64)
        sets[index] = np.unique(np.asarray(data.sets), return_inverse=True)[1]
        return [GivenCases(sets, *(np.bincount(index, n) for n in (data.successes, data.trials)))]

    def constant(self, data: Observations) -> float:
        return float(log_coefficients(data).sum())


class GivenCases(Target):
    """Each trial is a unit, and `rows` lists the units' rows set by set."""

    has_flat_tails = False  # it has them, but no wall in one row's f stands for a set
    sets: np.ndarray

    def __init__(self, sets: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> None:
        self.sets, self.successes, self.trials, order = sets, successes, trials, sets.argsort()
        self.rows = order.repeat(trials[order].astype(np.int64))
        self.starts = np.r_[0, np.bincount(sets, trials).cumsum()].astype(np.int64)
        self.cases = np.bincount(sets, successes).astype(np.int64)

    def by_set(self, f: np.ndarray) -> np.ndarray:
        """Return each set's log probability, less its binomial coefficients."""
        logs = _condition(self.starts, self.cases, f[self.rows], _NOTHING, _NOTHING)
        return np.bincount(self.sets, self.successes * f) - logs

    def logp(self, f: np.ndarray) -> float:
        return float(self.by_set(f).sum())

    def cases_at(self, f: np.ndarray, uniforms: np.ndarray = _NOTHING) -> np.ndarray:
        """Return each row's expected number of cases or, given a uniform for each unit, a draw."""
        chances = np.empty(len(self.rows))
        _condition(self.starts, self.cases, f[self.rows], uniforms, chances)
        return np.bincount(self.rows, chances, len(f))

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The curvature is about right once each set's shift has been integrated out."""
        expected = self.cases_at(f)
        variances = (expected * (1 - expected / self.trials)).clip(1e-12)
        totals = np.bincount(self.sets, variances)
        kept = 1 - np.bincount(self.sets, variances**2 / self.trials) / totals**2
        return self.successes - expected, variances / kept.clip(0.5)[self.sets]


@kernel
def _condition(
    starts: np.ndarray, cases: np.ndarray, f: np.ndarray, uniforms: np.ndarray, out: np.ndarray
) -> np.ndarray:
    """Return the log of each set's denominator. If there is an `out`, write chances or draws.

    Units are independent Bernoulli trials, with a shift under which about m of them are cases.
    Row i of the table is the distribution of the number of cases among the first i.
    """
    room, longest = 0, 0
    for s in range(len(cases)):
        longest = max(longest, starts[s + 1] - starts[s])
        room = max(room, (starts[s + 1] - starts[s] + 1) * (cases[s] + 1))
    table, p, q = np.empty(room), np.empty(longest), np.empty(longest)
    left, logs = np.empty(longest + 1), np.empty(len(cases))
    for s in range(len(cases)):
        first, n, m = starts[s], starts[s + 1] - starts[s], cases[s]
        lower, upper, width = math.inf, -math.inf, m + 1
        for i in range(n):
            lower, upper = min(lower, -f[first + i]), max(upper, -f[first + i])
        shift, total = 0.0, 0.0
        for _ in range(100):
            shift, total = (lower + upper) / 2 + math.log(m / (n - m)), 0.0
            for i in range(n):
                odds = math.exp(-abs(f[first + i] + shift))
                p[i], q[i] = odds / (1.0 + odds), 1.0 / (1.0 + odds)
                if f[first + i] + shift > 0.0:
                    p[i], q[i] = q[i], p[i]
                total += p[i]
            if not abs(total - m) > 0.75:
                break
            middle = (lower + upper) / 2
            lower, upper = (middle, upper) if total < m else (lower, middle)
        for k in range(width):
            table[k] = 1.0 if k == 0 else 0.0
        logs[s] = -m * shift
        for i in range(n):
            logs[s] += max(f[first + i] + shift, 0.0) - math.log(max(p[i], q[i]))
            old, new = table[i * width :], table[(i + 1) * width :]
            new[0] = old[0] * q[i]
            for k in range(1, width):
                new[k] = old[k] * q[i] + old[k - 1] * p[i]
        logs[s] += np.log(table[n * width + m])
        for k in range(width if len(out) else 0):
            left[k] = 1.0 if k == m else 0.0  # the chance that k cases are still to be placed
        for i in range(n - 1 if len(out) else -1, -1, -1):
            out[first + i] = 0.0
            for k in range(1, width):
                if left[k] > 0.0 and table[(i + 1) * width + k] > 0.0:
                    taken = p[i] * table[i * width + k - 1] / table[(i + 1) * width + k]
                    if len(uniforms):
                        taken = 1.0 if uniforms[first + i] < taken else 0.0
                    moved = left[k] * taken
                    left[k], left[k - 1] = left[k] - moved, left[k - 1] + moved
                    out[first + i] += moved
    return logs
