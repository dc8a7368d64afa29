"""Compiled pieces that every family's moves share."""

import math

import numpy as np

from bnpclass.base.compiling import kernel

PROPOSED, ACCEPTED = 0, 1

BetaPrior = tuple[float, float, float]


@kernel
def log_gamma(z: float) -> float:
    """Return log Gamma(z). Stirling's series is exact to rounding from 16 on, and faster."""
    if z < 16.0:
        return math.lgamma(z)
    r = 1.0 / z
    s = r * r
    series = r * (1 / 12 - s * (1 / 360 - s * (1 / 1260 - s * (1 / 1680 - s / 1188))))
    return (z - 0.5) * math.log(z) - z + 0.9189385332046727 + series


@kernel
def log_beta(a: float, b: float) -> float:
    """Return log B(a, b)."""
    return log_gamma(a) + log_gamma(b) - log_gamma(a + b)


@kernel
def beta_prior(alpha: float, beta: float) -> BetaPrior:
    """Return the shapes with log B(alpha, beta), which every cell shares."""
    return alpha, beta, log_beta(alpha, beta)


@kernel
def log_marginal(successes: float, failures: float, prior: BetaPrior) -> float:
    """Return the log probability of a cell's outcomes, with its Beta height integrated out."""
    alpha, beta, log_norm = prior
    return log_beta(alpha + successes, beta + failures) - log_norm


@kernel
def total_log_marginal(counts: np.ndarray, alpha: float, beta: float) -> float:
    """Sum `log_marginal` over cells, given a row of successes and a row of failures."""
    prior, total = beta_prior(alpha, beta), 0.0
    for cell in range(counts.shape[1]):
        total += log_marginal(counts[0, cell], counts[1, cell], prior)
    return total


@kernel
def accept(rng: np.random.Generator, log_ratio: float, tally: np.ndarray, move: int) -> bool:
    """Make the Metropolis-Hastings decision and count it in ``tally[move]``. NaN rejects."""
    accepted = log_ratio >= 0.0 or (log_ratio > -745.0 and rng.random() < math.exp(log_ratio))
    tally[move, PROPOSED] += 1
    tally[move, ACCEPTED] += accepted
    return accepted


@kernel
def pick(rng: np.random.Generator, size: int) -> int:
    """Draw uniformly from ``range(size)``, several times faster than ``rng.integers``."""
    return int(rng.random() * size)


@kernel
def draw_beta(rng: np.random.Generator, a: float, b: float) -> float:
    """Draw from Beta(a, b). Numba's own method stalls when both are tiny, so those go by logs."""
    if a + b > 0.1:
        return rng.beta(a, b)
    log_ratio = math.log(rng.standard_gamma(b + 1.0) / rng.standard_gamma(a + 1.0))
    log_ratio += math.log(1.0 - rng.random()) / b - math.log(1.0 - rng.random()) / a
    return 1.0 / (1.0 + math.exp(log_ratio))


@kernel
def draw_heights(
    rng: np.random.Generator,
    successes: np.ndarray,
    failures: np.ndarray,
    alpha: float,
    beta: float,
    n_heights: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw heights given the cells' counts, and return their conditional means too.

    Slots past ``len(successes)`` are unused and get draws from the prior.
    """
    heights, means = np.empty(n_heights), np.empty(n_heights)
    for cell in range(n_heights):
        a, b = alpha, beta
        if cell < len(successes):
            a, b = a + successes[cell], b + failures[cell]
        heights[cell] = rng.random() if a == 1.0 and b == 1.0 else draw_beta(rng, a, b)
        means[cell] = a / (a + b)
    return heights, means
