"""Sampling f under any likelihood L, with a kernel that knows only Gaussian ones.

About a reference r, with gradient g and diagonal curvature w, the surrogate is
log Q(f) = g (f - r) - w (f - r)^2 / 2. A run of the kernel is reversible for prior * Q, so
accepting its end with probability [L(f') / Q(f')] / [L(f) / Q(f)] keeps prior * L invariant.
A poor Q costs speed and never correctness.

Where Q is wrong a chain can stick, so some runs condition on auxiliary variables, and make smaller
and surer steps. A *tethered* run conditions on z ~ Normal(f, 1 / (tether * w)). An *augmented* one
lets the likelihood make rows exactly Gaussian, as Polya-Gamma weights do for a logit. Those weights
hold f far too tightly at a row whose outcome is beyond doubt, so such easy rows get none.
"""

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np

from bnpclass.engine.kernel import Gaussian, Kernel, Run, State
from bnpclass.engine.walls import Walls, fit_walls
from bnpclass.likelihoods.likelihood import Target

# The kinds of run: power of Q, tether, share of the full number of proposals, worth if accepted.
# The worse the first does, the less their worth counts in choosing among them. A tiny power does
# not drag a chain out of L's long tails.
_RUNS = (
    (1.0, 0.0, 1.0, 1.0),
    (1.0, 1.0, 0.5, 0.01),
    (1.0, 8.0, 0.5, 0.003),
    (0.01, 200.0, 1.0, 0.003),
    (1.0, 0.0, 1.0, 0.05),
)
PLAIN, AUGMENTED = 0, len(_RUNS) - 1
_WORTH = np.array([run[3] for run in _RUNS])
_MAX_STEP = 10.0  # in units of f's scale: the farthest that one row's Q may peak from r
_PREFERENCE = 100.0  # for augmented runs, where a kernel's features are local
_AUGMENTED_RATE = 0.85  # rows count as easy for as long as this share of such runs is accepted


class Point(NamedTuple):
    """A state, with one output's f and its target's log likelihood there."""

    state: State
    f: np.ndarray
    logp: float


class Conditional(NamedTuple):
    """The posterior of one output, given the others. Its target reads the kernel's f + offset."""

    kernel: Kernel
    output: int
    target: Target
    offset: np.ndarray | None

    def locate(self, state: State, f: np.ndarray) -> Point:
        """Evaluate the target, given the kernel's f."""
        f = f if self.offset is None else f + self.offset
        return Point(state, f, self.target.given(state).logp(f))

    def run(
        self, rng: np.random.Generator, state: State, gaussian: Gaussian, *options: Any
    ) -> tuple[Point, Run]:
        """Run the kernel under a Gaussian likelihood of the target's f."""
        if self.offset is not None:
            weights, scores, gain = gaussian
            gaussian = Gaussian(weights, scores - gain * weights * self.offset, gain)
        run = self.kernel.run(rng, state, self.output, gaussian, *options)
        return self.locate(run.state, run.f), run


@dataclass
class Surrogate:
    """All that tuning learns about one output. Its arrays are replaced and never changed."""

    averages: np.ndarray  # of f, the gradient and the curvature over the draws of tuning
    n_tuned: int = 0
    acceptance: np.ndarray = field(default_factory=lambda: np.full(len(_RUNS), 0.8))
    least_doubt: float = 1e-3  # of a row that is not easy
    # What `freeze` made of the averages:
    n_frozen: int = -1
    gaussian: Any = None
    information: float = 0.0  # about a shift of f by its scale
    guide: Any = None
    doubts: Any = None  # the larger of each row's gradient and curvature, if runs can be augmented
    walls: Walls | None = None

    def freeze(self, given: Conditional, state: State) -> None:
        """Take the surrogate from the averages. New sums are dear, so this is done seldom."""
        self.gaussian, self.walls = pseudo_data(given.target, *self.averages), None
        self.information = float(self.averages[2].sum()) * given.target.scale**2
        self.guide, self.n_frozen = given.kernel.guide(state, self.gaussian), self.n_tuned
        rows = given.target.augmentable
        if rows is not None and rows.any() and not given.kernel.is_summed:
            self.doubts = abs(self.averages[1:]).max(axis=0)

    def follow(self, target: Target) -> None:
        """Take the derivatives anew at the reference, after other variables have moved."""
        reference = self.averages[0]
        self.gaussian = pseudo_data(target, reference, *target.derivatives(reference))
        self.walls = None

    def adapt(self, target: Target, f: np.ndarray) -> None:
        """Average over the draws so far, the later ones counting most."""
        self.n_tuned += 1
        self.averages = self.averages + 3 / (self.n_tuned + 3) * (expand(target, f) - self.averages)


def step(
    rng: np.random.Generator,
    given: Conditional,
    point: Point,
    surrogate: Surrogate,
    n_proposals: int,
    tune: bool,
) -> tuple[Point, np.ndarray | None, float]:
    """Make one run. Return where the chain is, the tally, and the probability of acceptance."""
    chances = (surrogate.acceptance + 0.05) * _WORTH ** surrogate.acceptance[PLAIN]
    chances[AUGMENTED] *= _PREFERENCE if given.kernel.is_local else 1.0
    totals = chances[: AUGMENTED + (surrogate.doubts is not None)].cumsum()
    kind = int(totals.searchsorted(rng.random() * totals[-1]))
    power, tether, share, _ = _RUNS[kind]
    gaussian, auxiliary, others = surrogate.gaussian, None, None
    weights, scores, _ = gaussian
    if tether:
        pull = power * tether * weights
        auxiliary = Gaussian(pull, pull * point.f + np.sqrt(pull) * rng.standard_normal(len(pull)))
        gaussian = Gaussian(weights, power * scores + auxiliary.scores, power * (1 + tether))
    elif kind == AUGMENTED:
        rows: Any = given.target.augmentable
        pull, push, others = given.target.augment(
            rng, point.f, rows & (surrogate.doubts >= surrogate.least_doubt)
        )
        auxiliary = Gaussian(pull, push)
        gaussian = Gaussian(np.where(rows, pull, weights), np.where(rows, push, scores))
    length = int(np.ceil(share * n_proposals))
    proposed, run = given.run(rng, point.state, gaussian, length, surrogate.guide)
    log_ratio = -run.log_ratio
    if auxiliary:
        log_ratio += auxiliary.log_ratio(proposed.f, point.f, given.target.sets)
    if others is None:
        log_ratio += proposed.logp - point.logp
    else:
        log_ratio += others.logp(proposed.f) - others.logp(point.f)
    rate = _probability(log_ratio)
    if tune:
        speed = max(1 / (surrogate.n_tuned + 5), 0.03) if kind == PLAIN else 0.1
        surrogate.acceptance = surrogate.acceptance.copy()
        surrogate.acceptance[kind] += speed * (rate - surrogate.acceptance[kind])
        if kind == AUGMENTED:
            doubt = surrogate.least_doubt * np.exp(rate - _AUGMENTED_RATE)
            surrogate.least_doubt = min(max(doubt, 1e-8), 0.05)
    return proposed if rng.random() < rate else point, run.tally, rate


def step_directly(
    rng: np.random.Generator, given: Conditional, point: Point, surrogate: Surrogate, length: int
) -> Point:
    """Make one run under the walls, and accept or reject it."""
    if surrogate.walls is None:
        surrogate.walls = fit_walls(given.target, surrogate.averages[0], surrogate.gaussian.weights)
    walls = surrogate.walls
    if given.offset is not None:
        walls = walls._replace(places=walls.places - given.offset)
    run = given.kernel.run_directly(rng, point.state, given.output, walls, length, surrogate.guide)
    proposed = given.locate(run.state, run.f)
    rate = _probability(proposed.logp - point.logp - run.log_ratio)
    return proposed if rng.random() < rate else point


def expand(target: Target, f: np.ndarray) -> np.ndarray:
    """Return f, the gradient and the curvature as the rows of one array."""
    return np.array([f, *map(_finite, target.derivatives(f))])


def pseudo_data(
    target: Target, reference: np.ndarray, gradient: np.ndarray, curvature: np.ndarray
) -> Gaussian:
    """Return Q. The floor on its weights keeps a flat or convex row from pulling far."""
    gradient = _finite(gradient)
    weights = np.maximum(_finite(curvature), abs(gradient) / (_MAX_STEP * target.scale))
    return Gaussian(weights, gradient + weights * reference)


def _probability(log_ratio: float) -> float:
    return 0.0 if np.isnan(log_ratio) else float(np.exp(min(log_ratio, 0.0)))


def _finite(values: np.ndarray) -> np.ndarray:
    return values if np.isfinite(values.sum()) else np.where(np.isfinite(values), values, 0.0)
