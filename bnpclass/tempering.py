"""Simulated tempering for any family, by excursions that start and end cold.

A chain walks a ladder of powers of the likelihood, from 1 down, and keeps its direction until a
step is refused. State and rung have the joint density prior * likelihood**power * weight, so the
states seen on the cold rung follow the posterior whatever the powers and weights are. No hot state
outlives a draw: it would be stale once another step had changed a hyperparameter.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from bnpclass.family import Chain

N_RUNGS = 5
LEAST_POWER = 0.2
# Neighboring powers differ by this many over the standard deviation of the log likelihood.
SPACING = 2.0
# An excursion that runs this many times its expected length is undone.
PATIENCE = 50
N_ANNEALING_DRAWS = 30
GAIN = 20.0
COLD = 0.25
COLD_SHARE = 1.0


class Excursion(NamedTuple):
    """What a draw did on the ladder, by the names that it has in `sample_stats`."""

    tempering_steps: float
    tempering_min_power: float
    tempering_acceptance_rate: float
    tempering_round_trip: float
    tempering_abandoned: float


@dataclass
class Ladder:
    """Powers of the likelihood with evenly spaced logarithms, and their weights.

    The joint density uses ``power * (log likelihood - level) + log_weights[rung]``. Taking out the
    level keeps the weights small, so they stay apt while the powers are being tuned.
    """

    gap: float = field(default_factory=lambda: -math.log(LEAST_POWER) / (N_RUNGS - 1))
    log_weights: list[float] = field(default_factory=lambda: [0.0] * N_RUNGS)
    level: float = 0.0  # the running mean of the log likelihood on the cold rung
    variance: float = 0.0  # and its running variance
    n_draws: int = 0
    n_steps: int = 0

    def power(self, rung: int) -> float:
        return math.exp(-self.gap * rung)

    def log_density(self, rung: int, log_likelihood: float) -> float:
        return self.power(rung) * (log_likelihood - self.level) + self.log_weights[rung]

    def learn_weights(self, rung: int) -> None:
        """Make the rung in use less likely, until all are visited equally often."""
        self.n_steps += 1
        self.log_weights[rung] -= min(0.5, GAIN / self.n_steps) * (COLD_SHARE if rung == 0 else 1)

    def learn_spacing(self, log_likelihood: float) -> None:
        """Take in a cold log likelihood, forgetting the start however long the warm-up is."""
        rate = min(1.0, 4.0 / max(self.n_draws - N_ANNEALING_DRAWS + 2, 1))
        deviation = log_likelihood - self.level
        self.level += rate * deviation
        self.variance = (1.0 - rate) * (self.variance + rate * deviation**2)
        widest = -math.log(LEAST_POWER) / (N_RUNGS - 1)
        self.gap = SPACING / max(math.sqrt(self.variance), SPACING / widest)


def excursion(
    rng: np.random.Generator,
    start: Callable[[], Chain],
    ladder: Ladder,
    n_proposals: int,
    tune: bool,
) -> tuple[Chain, float, Excursion]:
    """Walk the ladder until the chain is cold again. Return it, with its log likelihood."""
    chain = start()
    if ladder.n_draws < N_ANNEALING_DRAWS:
        power = LEAST_POWER ** (1 - (ladder.n_draws + 1) / N_ANNEALING_DRAWS) if tune else 1.0
        log_likelihood = chain.advance(rng, n_proposals, power)
        stats = Excursion(1, power, 0.0, False, False)
    else:
        log_likelihood, stats = _walk(rng, chain, ladder, n_proposals, tune)
    if stats.tempering_abandoned:
        chain = start()
        log_likelihood = chain.advance(rng, 0, 1.0)
    if tune:
        ladder.n_draws += 1
        ladder.learn_spacing(log_likelihood)
    return chain, log_likelihood, stats


def _walk(
    rng: np.random.Generator, chain: Chain, ladder: Ladder, n_proposals: int, tune: bool
) -> tuple[float, Excursion]:
    per_step = max(1, n_proposals // (2 * N_RUNGS))
    rung, direction, hottest, n_accepted, n_steps = 0, 1, 0, 0, 0
    chain.advance(rng, int(COLD * n_proposals), 1.0)
    while n_steps < PATIENCE * 2 * N_RUNGS:
        log_likelihood = chain.advance(rng, per_step, ladder.power(rung))
        n_steps += 1
        if tune:
            ladder.learn_weights(rung)
        target, log_ratio = rung + direction, -math.inf
        if 0 <= target < N_RUNGS:
            log_ratio = ladder.log_density(target, log_likelihood)
            log_ratio -= ladder.log_density(rung, log_likelihood)
        if log_ratio > -rng.standard_exponential():
            rung, hottest, n_accepted = target, max(hottest, target), n_accepted + 1
        else:
            direction = -direction
        if (rung, direction) == (0, 1):
            break
    is_home = (rung, direction) == (0, 1)
    round_trip = is_home and hottest == N_RUNGS - 1
    rate = n_accepted / n_steps
    return log_likelihood, Excursion(n_steps, ladder.power(hottest), rate, round_trip, not is_home)
