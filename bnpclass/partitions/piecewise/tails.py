"""Moves of the coefficients under the true likelihood, where no Gaussian resembles it.

For rows that all have one outcome, the likelihood is a wall on one side and flat on the other.
Surrogate runs stick far out on the flat side. A leap follows the gradient, which suits separation
and rare events. A swing crosses the flat side at once, which suits a piece that covers a few rows.
"""

from collections.abc import Callable

import numpy as np

from bnpclass.partitions.piecewise.kernel import PieceKernel
from bnpclass.partitions.piecewise.piece_prior import deviations
from bnpclass.partitions.piecewise.pieces import sum_pieces
from bnpclass.partitions.piecewise.walk import SurrogateWalk
from bnpclass.partitions.surrogate import Likelihood, Point, locate

_N_STEPS = 6
_STEP_SIZES = (0.1, 0.6)
_SWING_SHARE = 0.3  # of the draws; one swing costs about half a run
# Of a direction that may swing, in units of its prior precision. With less the surrogate holds
# nothing back, and with more the rows are too many to share an outcome.
_INFORMATION = (0.5, 200.0)


class LeapingWalk(SurrogateWalk):
    """Adds swings, and rounds of a run, a leap and a swing: more if runs did badly in tuning."""

    def step(self, tune: bool) -> list[float]:
        n_rounds = self.extra_rounds()
        for _ in range(int(n_rounds + self.rng.random())):
            super().step(tune)
            self._move(leap)
            self._move(swing)
        if self.rng.random() < _SWING_SHARE:
            self._move(swing)
        if tune:
            self.learn_rejection_rate()
        return super().step(tune)

    def _move(self, move: Callable[..., Point]) -> None:
        curvature = self.surrogate.curvature
        self.point = move(self.rng, self.kernel, self.likelihood, self.point, curvature)


class _Coefficients:
    """f as a linear function of a point's coefficients, with those of the fixed columns first."""

    def __init__(self, kernel: PieceKernel, likelihood: Likelihood, point: Point) -> None:
        self.kernel, self.likelihood, self.point = kernel, likelihood, point
        state, count = point.state, point.state["n_pieces"]
        pieces, centers = state["pieces"][:count], state["centers"][:count, None]
        ones, counts, masks = np.ones((count, 1)), np.ones(count, np.int64), kernel.prior.masks
        own = sum_pieces(counts, pieces[:, None], ones, centers, masks, kernel.rows.x)
        self.columns = np.concatenate([kernel.rows.fixed, own])
        self.values = np.concatenate([state["fixed_coefficients"], state["coefficients"][:count]])
        self.scales = np.concatenate([kernel.fixed_scales, deviations(pieces, state["scales"])])
        self.n_fixed = len(kernel.fixed_scales)

    def base(self) -> np.ndarray:
        """Return the rest of f: the offset and the clusters' effects."""
        return self.kernel.predictor(self.point.state | self._named(0 * self.values))

    def information(self, curvature: np.ndarray) -> np.ndarray:
        return (self.columns * np.maximum(curvature, 0)) @ self.columns.T

    def prior_force(self, values: np.ndarray) -> np.ndarray:
        fixed = self.kernel.precisions(self.point.state | self._named(values))
        return -np.concatenate([fixed, self.scales[self.n_fixed :] ** -2]) * values

    def offer(self, rng: np.random.Generator, values: np.ndarray, log_ratio: float) -> Point:
        """Accept or reject new values, given the log of the proposal ratio."""
        kernel, point, state = self.kernel, self.point, self.point.state | self._named(values)
        proposed = locate(self.likelihood, state, kernel.predictor(state))
        log_ratio += proposed.logp - kernel.penalty(state)
        log_ratio -= point.logp - kernel.penalty(point.state)
        return proposed if -rng.standard_exponential() < log_ratio else point

    def _named(self, values: np.ndarray) -> dict[str, np.ndarray]:
        coefficients = np.zeros(len(self.point.state["coefficients"]))
        coefficients[: len(values) - self.n_fixed] = values[self.n_fixed :]
        return {"fixed_coefficients": values[: self.n_fixed], "coefficients": coefficients}


def leap(
    rng: np.random.Generator,
    kernel: PieceKernel,
    likelihood: Likelihood,
    point: Point,
    curvature: np.ndarray,
) -> Point:
    """Make a Hamiltonian step of all coefficients. A typical `curvature` of rows sets the mass."""
    linear = _Coefficients(kernel, likelihood, point)
    columns, values = linear.columns, linear.values
    mass = linear.information(curvature) + np.diag(linear.scales**-2)
    root, base = np.linalg.inv(np.linalg.cholesky(mass)), linear.base()

    def force(values: np.ndarray) -> np.ndarray:
        gradient = likelihood.derivatives(base + values @ columns)[0]
        return root @ (columns @ gradient + linear.prior_force(values))

    initial, size = rng.standard_normal(len(values)), rng.uniform(*_STEP_SIZES)
    momentum = initial + size / 2 * force(values)
    for step in range(1, _N_STEPS + 1):
        values = values + size * momentum @ root
        momentum = momentum + (size if step < _N_STEPS else size / 2) * force(values)
    return linear.offer(rng, values, (initial @ initial - momentum @ momentum) / 2)


def swing(
    rng: np.random.Generator,
    kernel: PieceKernel,
    likelihood: Likelihood,
    point: Point,
    curvature: np.ndarray,
) -> Point:
    """Propose the coefficients anew, from their prior, in one direction that few rows inform."""
    if not point.state["n_pieces"]:
        return point
    linear = _Coefficients(kernel, likelihood, point)
    units = np.outer(linear.scales, linear.scales)
    sizes, directions = np.linalg.eigh(units * linear.information(curvature))
    first, last = sizes.searchsorted(_INFORMATION)
    if first == last:
        return point
    # Keep to the rows that this direction moves most, and disturb the others as little as possible.
    direction = directions[:, rng.integers(first, last)]
    changes = abs((direction * linear.scales) @ linear.columns)
    others = units * linear.information(curvature * (changes < changes.max() / 4))
    direction = np.linalg.solve(others + np.eye(len(units)), direction)
    direction /= np.linalg.norm(direction)
    old, new = direction @ (linear.values / linear.scales), rng.standard_normal()
    values = linear.values + (new - old) * direction * linear.scales
    return linear.offer(rng, values, (new**2 - old**2) / 2)
