"""Sampling one covariate's pieces, and the binomial data that `fit` gives them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from bnpclass.base.vectors import Counts
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.piecewise import bins as binning
from bnpclass.partitions.piecewise import direct
from bnpclass.partitions.piecewise.bins import NO_BINS, Bins
from bnpclass.partitions.piecewise.kernel import PieceKernel, padded
from bnpclass.partitions.piecewise.piece_prior import deviations
from bnpclass.partitions.piecewise.pieces import DIRECTION, LOCATION
from bnpclass.partitions.piecewise.walk import SurrogateWalk, binomial_likelihood
from bnpclass.partitions.surrogate import Run, locate
from bnpclass.partitions.transition import draw_count

DEGREES = 7.0  # of freedom of the fixed columns' coefficients, so that a steep line stays a line
MAX_VALUES = 2048  # more distinct values than this are summed into bins
_DIRECT_SHARE, _LEAST_DIRECT, _DIRECT_WORK = 0.3, 30, 60_000


class LineKernel(PieceKernel):
    """The kernel with Student-t priors on the fixed columns.

    Each run draws their precisions given the coefficients, which keeps it reversible.
    """

    degrees = DEGREES

    def precisions(self, state: State) -> np.ndarray:
        """Return the precisions' means given the coefficients, times any draw that `run` made."""
        spread = self.degrees * self.fixed_scales**2 + state["fixed_coefficients"] ** 2
        return state.get("chi_squares", self.degrees + 1) / spread

    def penalty(self, state: State) -> float:
        fixed = state["fixed_coefficients"]
        tails = (
            (self.degrees + 1) / 2 * np.log1p((fixed / self.fixed_scales) ** 2 / self.degrees).sum()
        )
        return super().penalty(state | {"fixed_coefficients": 0 * fixed}) + float(tails)

    def predictor(self, state: State) -> np.ndarray:
        f, count = super().predictor(state), state["n_pieces"] * bool(len(self.rows.bins.starts))
        for piece, coefficient in zip(state["pieces"][:count], state["coefficients"], strict=False):
            if (split := binning.find_split(self.rows.bins, piece)).bin >= 0:
                is_right = self.rows.x[0, split.bin] >= piece[0, LOCATION]
                f[split.bin] += coefficient * piece[0, DIRECTION] * (split.share - is_right)
        return f

    def run(self, rng: np.random.Generator, state: State, *args: Any, **options: Any) -> Run:
        if options.get("noise", 1.0):
            state = state | {"chi_squares": rng.chisquare(self.degrees + 1, len(self.fixed_scales))}
        run = super().run(rng, state, *args, **options)
        run.state.pop("chi_squares", None)
        return run


class Summary(NamedTuple):
    """The data by distinct value or, if those are many, by bin."""

    x: np.ndarray  # one column; a bin's is the mean over its trials
    successes: np.ndarray
    trials: np.ndarray
    bins: Bins


def summarize(
    axis: Axis, cutoffs: tuple[float, ...], x: np.ndarray, successes: np.ndarray, trials: np.ndarray
) -> Summary:
    """Merge the rows. No bin is wide, holds many of the values, or straddles a cutoff."""
    if not trials.any():
        return Summary(np.array([[axis.lower], [axis.upper]]), np.zeros(2), np.zeros(2), NO_BINS)
    rows = trials > 0
    values, index = np.unique(x[rows, 0], return_inverse=True)
    successes, trials = (np.bincount(index, counts[rows]) for counts in (successes, trials))
    if len(values) <= MAX_VALUES:
        return Summary(values[:, None], successes, trials, NO_BINS)
    positions, shares = axis.to_unit(values), np.linspace(0, 1, MAX_VALUES // 2, endpoint=False)
    even, equal = positions.searchsorted(shares), (shares * len(values)).astype(np.int64)
    starts = np.unique(np.concatenate([even, equal, values.searchsorted(cutoffs)]))
    starts = starts[starts < len(values)]
    bins = binning.make_bins(positions, successes, trials, starts)
    successes, totals = (np.add.reduceat(counts, starts) for counts in (successes, trials))
    means = np.add.reduceat((values - values[0]) * trials, starts) / totals + values[0]
    means = means.clip(values[starts], values[bins.starts[1:] - 1])
    return Summary(means[:, None], successes, totals, bins)


class LineWalk(SurrogateWalk):
    """Adds direct moves to the surrogate runs: many more if those did badly in tuning."""

    def __init__(
        self,
        rng: np.random.Generator,
        kernel: LineKernel,
        counts: Counts,
        state: State,
        n_proposals: Callable[[float], int],
    ) -> None:
        self.counts, self.is_binned = counts, len(kernel.rows.bins.starts) > 0
        self.kernel, likelihood = kernel, binomial_likelihood(*counts)
        if self.is_binned:
            likelihood = likelihood._replace(remainder=lambda *at: np.subtract(*self._within(*at)))
        super().__init__(rng, kernel, likelihood, state, n_proposals)

    def step(self, tune: bool) -> list[float]:
        n_rounds = self.extra_rounds()
        if n_rounds > 0.3 or self.rng.random() < _DIRECT_SHARE:
            per_round = _DIRECT_WORK / (len(self.counts.trials) + 100)
            self.move_directly(int(_LEAST_DIRECT + n_rounds * per_round))
        if tune:
            self.learn_rejection_rate()
        logp, *rates = super().step(tune)
        return [logp + self._within(*self.point[:2])[1] if self.is_binned else logp, *rates]

    def move_directly(self, n_proposals: int) -> None:
        """Make the moves of `direct.py`, given a draw of the fixed columns' precisions."""
        rng, kernel, state = self.rng, self.kernel, self.state
        n_fixed, capacity = len(kernel.fixed_scales), len(state["pieces"])
        chi_squares = rng.chisquare(DEGREES + 1, n_fixed)
        fixed = kernel.precisions(state | {"chi_squares": chi_squares}) ** -0.5
        line = direct.Line(
            np.concatenate([state["pieces"], state["pieces"][:1]]),
            np.append(state["centers"], 0.0),
            np.concatenate([state["fixed_coefficients"], state["coefficients"], [0.0]]),
            np.concatenate([fixed, deviations(state["pieces"], state["scales"]), [0.0]]),
            self.point.f.copy(),
        )
        balance = self.surrogate.curvature + 1e-300
        arguments = self.counts, balance / balance.sum(), float(state["scales"][0]), line
        count = direct.advance(
            rng, kernel.prior, kernel.rows, *arguments, int(state["n_pieces"]), n_proposals
        )
        moved = {"pieces": line.pieces, "centers": line.centers}
        moved["coefficients"] = line.coefficients[n_fixed:]
        state = state | {name: padded(value[:count], capacity) for name, value in moved.items()}
        state |= {"n_pieces": count, "fixed_coefficients": line.coefficients[:n_fixed]}
        self.point = locate(self.likelihood, state, line.f)

    def _within(self, state: State, f: np.ndarray) -> tuple[float, float]:
        """Return the log likelihood within the bins, and the kernel's stand-in for it."""
        used = state["pieces"][: state["n_pieces"]]
        return binning.remainder(self.kernel.rows.bins, used, state["coefficients"], f)


@dataclass(frozen=True)
class LineSampler:
    """A `Walker` for binomial data with a logit link."""

    summary: Summary
    make_kernel: Callable[[np.ndarray], LineKernel]  # from the count's log prior

    def walk(self, rng: np.random.Generator, parameters: Parameters) -> SurrogateWalk:
        _, successes, trials, bins = self.summary
        kernel = self.make_kernel(parameters.log_prior)
        kernel.rows = kernel.rows._replace(bins=bins, finest=1 / max(trials.sum(), 100))
        state = kernel.start(rng, [draw_count(rng, parameters.log_prior)])
        counts = Counts(successes.astype(float), trials.astype(float))
        return LineWalk(rng, kernel, counts, state, self._n_proposals)

    def _n_proposals(self, typical_count: float) -> int:
        # Many trials in a row pin the curve down, and then rival sets of pieces trade slowly.
        n_rows, n_trials = len(self.summary.trials), self.summary.trials.sum()
        effort = min(max((n_trials / n_rows) ** 0.5 / 3, 1), 4 + 5000 / (n_rows + 100))
        return int(max(effort * (20 + 10 * typical_count), 44 * typical_count))
