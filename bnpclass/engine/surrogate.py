"""Sampling f under any likelihood L, with a kernel that knows only Gaussian ones.

About a reference r, with gradient g and diagonal curvature w, the surrogate is
log Q(f) = g (f - r) - w (f - r)^2 / 2. A run of the kernel is reversible for prior * Q, so
accepting its end with probability [L(f') / Q(f')] / [L(f) / Q(f)] keeps prior * L invariant.
A poor Q costs speed and never correctness.

Where too many runs are rejected, two kinds of auxiliary variable make the steps smaller and surer.
A likelihood may make some rows exactly Gaussian, as Polya-Gamma weights do for a logit. Otherwise a
run is tethered: it also conditions on z ~ Normal(f, 1 / (tether * w)).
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
)
_WORTH = np.array([run[3] for run in _RUNS])
_MAX_STEP = 10.0  # in units of f's scale: the farthest that one row's Q may peak from r
RUN_RATE = 0.7  # rows are augmented until this share of the runs is accepted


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
    augmented_share: float = 0.0  # of the rows
    # What `freeze` made of the averages:
    n_frozen: int = -1
    gaussian: Any = None
    information: float = 0.0  # about a shift of f by its scale
    guide: Any = None
    ranks: Any = None  # of the rows' curvatures, from 0 for the largest to 1
    walls: Walls | None = None

    def freeze(self, given: Conditional, state: State) -> None:
        """Take the surrogate from the averages. New sums are dear, so this is done seldom."""
        self.gaussian, self.walls = pseudo_data(given.target, *self.averages), None
        self.information = float(self.averages[2].sum()) * given.target.scale**2
        self.guide, self.n_frozen = given.kernel.guide(state, self.gaussian), self.n_tuned
        if given.target.augmentable is not None and not given.kernel.is_summed:
            ranks = (-self.averages[2]).argsort(kind="stable").argsort() + 1.0
            self.ranks = np.where(given.target.augmentable, ranks / len(ranks), np.inf)

    def follow(self, target: Target) -> None:
        """Take the derivatives anew at the reference, after other variables have moved."""
        reference = self.averages[0]
        self.gaussian = pseudo_data(target, reference, *target.derivatives(reference))
        self.walls = None

    def adapt(self, target: Target, f: np.ndarray) -> None:
        """Average over the draws so far, the later ones counting most."""
        self.n_tuned += 1
        self.averages = self.averages + 3 / (self.n_tuned + 3) * (expand(target, f) - self.averages)

    @property
    def rejection_rate(self) -> float:
        """How poor a Gaussian is here, from 0 to 1."""
        return max(1 - float(self.acceptance[0]), min(self.augmented_share, 1.0))


def step(
    rng: np.random.Generator,
    given: Conditional,
    point: Point,
    surrogate: Surrogate,
    n_proposals: int,
    tune: bool,
) -> tuple[Point, np.ndarray | None, float]:
    """Make one run. Return where the chain is, the tally, and the probability of acceptance."""
    totals = ((surrogate.acceptance + 0.05) * _WORTH ** surrogate.acceptance[0]).cumsum()
    kind = int(totals.searchsorted(rng.random() * totals[-1]))
    power, tether, share, _ = _RUNS[kind]
    gaussian, auxiliary, others = surrogate.gaussian, None, None
    weights, scores, _ = gaussian
    if tether:
        pull = power * tether * weights
        auxiliary = Gaussian(pull, pull * point.f + np.sqrt(pull) * rng.standard_normal(len(pull)))
        gaussian = Gaussian(weights, power * scores + auxiliary.scores, power * (1 + tether))
    elif surrogate.ranks is not None and surrogate.augmented_share > 0:
        rows = surrogate.ranks <= surrogate.augmented_share
        pull, push, others = given.target.augment(rng, point.f, rows)
        auxiliary = Gaussian(pull, push)
        gaussian = Gaussian(np.where(rows, pull, weights), np.where(rows, push, scores))
    length = int(np.ceil(share * n_proposals))
    proposed, run = given.run(rng, point.state, gaussian, length, surrogate.guide)
    log_ratio = -run.log_ratio + (auxiliary.log_ratio(proposed.f, point.f) if auxiliary else 0.0)
    if others is None:
        log_ratio += proposed.logp - point.logp
    else:
        log_ratio += others.logp(proposed.f) - others.logp(point.f)
    rate = _probability(log_ratio)
    if tune:
        speed = max(1 / (surrogate.n_tuned + 5), 0.03) if kind == 0 else 0.1
        surrogate.acceptance = surrogate.acceptance.copy()
        surrogate.acceptance[kind] += speed * (rate - surrogate.acceptance[kind])
        if kind == 0 and surrogate.ranks is not None:
            share = surrogate.augmented_share + 2 * speed * (RUN_RATE - rate)
            surrogate.augmented_share = min(max(share, -0.2), 1.0)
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
