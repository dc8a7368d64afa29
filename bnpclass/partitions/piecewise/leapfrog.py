"""A Hamiltonian step of the coefficients, for likelihoods that no Gaussian resembles.

Under separation or with a handful of events the likelihood is a wall on one side and flat on the
other. Surrogate runs then stick far out on the flat side, and following the gradient does not.
"""

import numpy as np

from bnpclass.partitions.family import State
from bnpclass.partitions.piecewise.kernel import PieceKernel
from bnpclass.partitions.piecewise.piece_prior import deviations
from bnpclass.partitions.piecewise.pieces import sum_pieces
from bnpclass.partitions.piecewise.walk import SurrogateWalk
from bnpclass.partitions.surrogate import Likelihood, Point, locate

_N_STEPS = 6
_STEP_SIZES = (0.1, 0.6)
_MAX_ROUNDS = 6


class LeapingWalk(SurrogateWalk):
    """Adds rounds of a run and a leap to each draw: more if plain runs did badly in tuning."""

    rejection_rate = 0.0

    def step(self, tune: bool) -> list[float]:
        for _ in range(int(_MAX_ROUNDS * self.rejection_rate**2 + self.rng.random())):
            super().step(tune)
            curvature = self.surrogate.curvature
            self.point = leap(self.rng, self.kernel, self.likelihood, self.point, curvature)
        if tune:
            self.rejection_rate += (1 - self.surrogate.acceptance[0] - self.rejection_rate) / 30
        return super().step(tune)


def leap(
    rng: np.random.Generator,
    kernel: PieceKernel,
    likelihood: Likelihood,
    point: Point,
    curvature: np.ndarray,
) -> Point:
    """Update all coefficients given the pieces. A typical `curvature` of the rows sets the mass."""
    state, count = point.state, point.state["n_pieces"]
    pieces, n_fixed = state["pieces"][:count], len(kernel.fixed_scales)
    precisions = deviations(pieces, state["scales"]) ** -2.0
    ones, centers = np.ones((count, 1)), state["centers"][:count, None]
    counts, x = np.ones(count, np.int64), kernel.rows.x
    own = sum_pieces(counts, pieces[:, None], ones, centers, kernel.prior.masks, x)
    columns = np.vstack([kernel.rows.fixed, own])

    def at(values: np.ndarray) -> State:
        coefficients = np.zeros(len(state["coefficients"]))
        coefficients[:count] = values[n_fixed:]
        return state | {"fixed_coefficients": values[:n_fixed], "coefficients": coefficients}

    def force(values: np.ndarray) -> np.ndarray:
        pulls = np.concatenate([kernel.precisions(at(values)), precisions]) * values
        return root @ (columns @ likelihood.derivatives(base + values @ columns)[0] - pulls)

    mass = (columns * curvature) @ columns.T + np.diag(
        np.append(kernel.fixed_scales**-2, precisions)
    )
    root, base = np.linalg.inv(np.linalg.cholesky(mass)), kernel.predictor(at(np.zeros(len(mass))))
    values = np.append(state["fixed_coefficients"], state["coefficients"][:count])
    initial, size = rng.standard_normal(len(values)), rng.uniform(*_STEP_SIZES)
    momentum = initial + size / 2 * force(values)
    for step in range(1, _N_STEPS + 1):
        values = values + size * momentum @ root
        momentum = momentum + (size if step < _N_STEPS else size / 2) * force(values)
    proposed = locate(likelihood, at(values), kernel.predictor(at(values)))
    log_ratio = proposed.logp - kernel.penalty(proposed.state) - momentum @ momentum / 2
    log_ratio -= point.logp - kernel.penalty(state) - initial @ initial / 2
    return proposed if -rng.standard_exponential() < log_ratio else point
