"""Sampling a term f under any likelihood L, with a kernel that knows only Gaussian ones.

About a reference r, with gradient g and diagonal curvature w, the surrogate is
log Q(f) = g (f - r) - w (f - r)^2 / 2. A run of the kernel is reversible for prior * Q, so
accepting its end with probability [L(f') / Q(f')] / [L(f) / Q(f)] keeps prior * L invariant.
A poor Q costs speed and never correctness.

A tethered run also conditions on z ~ Normal(f, 1 / (tether * w)), drawn anew each time. It takes
smaller steps, with the same acceptance ratio, and gets a chain out of places where Q is wrong.
Some use only a tiny power of Q, so that it does not drag a chain out of L's long flat tails.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

import numpy as np

from bnpclass.partitions.family import State

# The kinds of run: power of Q, tether, share of the full number of proposals, worth if accepted.
# The worse the first does, the less their worth counts in choosing among them.
_RUNS = (
    (1.0, 0.0, 1.0, 1.0),
    (1.0, 0.0, 0.2, 0.1),
    (1.0, 1.0, 0.5, 0.1),
    (1.0, 8.0, 0.5, 0.03),
    (0.01, 200.0, 1.0, 0.1),
)
_WORTH = np.array([run[3] for run in _RUNS])
_MAX_STEP = 10.0  # in units of f's scale: the farthest that one row's Q may peak from r
_N_CLIMBS = 10
_MAX_NEWTON = 40


class Run(NamedTuple):
    """Where a kernel ended."""

    state: State
    f: np.ndarray
    tally: np.ndarray  # a row of (proposed, accepted) per move


class Kernel(Protocol):
    """Moves for prior * exp(scores @ f - weights @ f**2 / 2). No method changes its arguments."""

    def run(
        self,
        rng: np.random.Generator,
        state: State,
        weights: np.ndarray,
        scores: np.ndarray,
        n_proposals: int,
        *,
        guide: Any = None,
        noise: float = 1.0,
    ) -> Run:
        """Move reversibly, then draw the coefficients. With no `noise`, return their mean."""

    def predictor(self, state: State) -> np.ndarray:
        """Return f at the rows."""

    def penalty(self, state: State) -> float:
        """Return half the sum of squares of the coefficients over their prior variances."""

    def guide(self, weights: np.ndarray, scores: np.ndarray) -> Any:
        """Return hints for `run` on where to propose, or None."""


class Likelihood(NamedTuple):
    """Functions of f at the rows."""

    logp: Callable[[np.ndarray], float]
    # The gradient, and minus the Hessian's diagonal. `differences` makes the second of the first.
    derivatives: Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]
    scale: float = 1.0  # of a large change in f
    # Whether it changes between steps, as other variables are sampled. Then g and w are taken
    # anew at the reference in each step.
    is_changing: bool = False
    # Any part of log L that the kernel has not already and that f at the rows does not settle.
    remainder: Callable[[State, np.ndarray], float] | None = None


@dataclass
class Surrogate:
    """All that a chain adapts. Its arrays are replaced and never changed, so copies are cheap."""

    reference: np.ndarray
    gradient: np.ndarray
    curvature: np.ndarray
    guide: Any = None
    n_tuned: int = 0
    acceptance: np.ndarray = field(default_factory=lambda: np.full(len(_RUNS), 0.8))


class Point(NamedTuple):
    """A state with its f and log likelihood."""

    state: State
    f: np.ndarray
    logp: float


class Step(NamedTuple):
    point: Point
    tally: np.ndarray
    acceptance_rate: float  # the probability with which the run was accepted


def locate(likelihood: Likelihood, state: State, f: np.ndarray) -> Point:
    """Evaluate the likelihood at a state."""
    remainder = likelihood.remainder(state, f) if likelihood.remainder else 0.0
    return Point(state, f, float(likelihood.logp(f)) + remainder)


def differences(
    rng: np.random.Generator, gradient: Callable[[np.ndarray], np.ndarray], step: float
) -> Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]:
    """Return `Likelihood.derivatives` from a gradient alone.

    Random signs make the curvature right on average even where the rows are not separable.
    """

    def derivatives(f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        shift = rng.choice([-step, step], len(f))
        below, above = gradient(f - shift), gradient(f + shift)
        return (below + above) / 2, (below - above) / (2 * shift)

    return derivatives


def start(
    rng: np.random.Generator, kernel: Kernel, likelihood: Likelihood, state: State, n_proposals: int
) -> tuple[Point, Surrogate]:
    """Climb from any state to where the posterior has mass, and take the first surrogate there.

    Unchecked runs alternate with searches for the coefficients' mode. That finds features so far
    from the reference that Q misjudges them, which checked runs would propose and reject for ever.
    """
    point = _mode(rng, kernel, likelihood, locate(likelihood, state, kernel.predictor(state)))
    for _ in range(_N_CLIMBS):
        weights, scores = _pseudo_data(likelihood, point.f, *likelihood.derivatives(point.f))
        guide = kernel.guide(weights, scores)
        run = kernel.run(rng, point.state, weights, scores, n_proposals, guide=guide, noise=0.0)
        reached = _mode(rng, kernel, likelihood, locate(likelihood, run.state, run.f))
        if _height(kernel, reached) > _height(kernel, point) - 10:
            point = reached
    gradient, curvature = map(_finite, likelihood.derivatives(point.f))
    guide = kernel.guide(*_pseudo_data(likelihood, point.f, gradient, curvature))
    return point, Surrogate(point.f, gradient, curvature, guide)


def step(
    rng: np.random.Generator,
    kernel: Kernel,
    likelihood: Likelihood,
    point: Point,
    surrogate: Surrogate,
    n_proposals: int,
    tune: bool,
) -> Step:
    """Make one run and accept or reject it. While tuning, `surrogate` is updated in place."""
    derivatives = surrogate.gradient, surrogate.curvature
    if likelihood.is_changing:
        derivatives = likelihood.derivatives(surrogate.reference)
    weights, scores = _pseudo_data(likelihood, surrogate.reference, *derivatives)
    totals = ((surrogate.acceptance + 0.05) * _WORTH ** surrogate.acceptance[0]).cumsum()
    kind = int(totals.searchsorted(rng.random() * totals[-1]))
    power, tether, share, _ = _RUNS[kind]
    if power != 1:
        weights, scores = power * weights, power * scores
    data = weights, scores
    if tether:
        pull = tether * weights
        noise = np.sqrt(pull) * rng.standard_normal(len(pull))
        data = weights + pull, scores + pull * point.f + noise
    length = int(np.ceil(share * n_proposals))
    run = kernel.run(rng, point.state, *data, length, guide=surrogate.guide)
    proposed = locate(likelihood, run.state, run.f)
    log_surrogate_ratio = (run.f - point.f) @ (scores - 0.5 * weights * (run.f + point.f))
    log_ratio = proposed.logp - point.logp - log_surrogate_ratio
    rate = 0.0 if np.isnan(log_ratio) else float(np.exp(min(log_ratio, 0.0)))
    if rng.random() < rate:
        point = proposed
    if tune:
        _adapt(surrogate, likelihood, point.f, kind, rate)
    return Step(point, run.tally, rate)


def _adapt(
    surrogate: Surrogate, likelihood: Likelihood, f: np.ndarray, kind: int, rate: float
) -> None:
    """Average over the draws so far, the later ones counting most."""
    surrogate.n_tuned += 1
    share = 3 / (surrogate.n_tuned + 3)
    gradient, curvature = map(_finite, likelihood.derivatives(f))
    surrogate.reference = surrogate.reference + share * (f - surrogate.reference)
    surrogate.gradient = surrogate.gradient + share * (gradient - surrogate.gradient)
    surrogate.curvature = surrogate.curvature + share * (curvature - surrogate.curvature)
    surrogate.acceptance = surrogate.acceptance.copy()
    surrogate.acceptance[kind] += 0.1 * (rate - surrogate.acceptance[kind])


def _pseudo_data(
    likelihood: Likelihood, reference: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return Q's weights and scores. The floor keeps a flat or convex row from pulling far."""
    gradient = _finite(gradient)
    weights = np.maximum(_finite(curvature), abs(gradient) / (_MAX_STEP * likelihood.scale))
    return weights, gradient + weights * reference


def _finite(values: np.ndarray) -> np.ndarray:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0.0)


def _height(kernel: Kernel, point: Point) -> float:
    return -np.inf if np.isnan(point.logp) else point.logp - kernel.penalty(point.state)


def _mode(rng: np.random.Generator, kernel: Kernel, likelihood: Likelihood, point: Point) -> Point:
    """Maximize over the coefficients by Newton steps, damped until they go uphill."""
    damping, height = 0.0, _height(kernel, point)
    for _ in range(_MAX_NEWTON):
        weights, scores = _pseudo_data(likelihood, point.f, *likelihood.derivatives(point.f))
        pull = damping * (weights + weights.sum() / max(len(weights), 1))
        run = kernel.run(rng, point.state, weights + pull, scores + pull * point.f, 0, noise=0.0)
        proposed = locate(likelihood, run.state, run.f)
        gain = _height(kernel, proposed) - height
        if gain > 0:
            point, height = proposed, _height(kernel, proposed)
        if abs(gain) < 0.05:
            break
        damping = damping / 8 if gain > 0 else max(4 * damping, 0.5)
    return point
