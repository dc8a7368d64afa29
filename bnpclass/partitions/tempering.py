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

from bnpclass.partitions.family import Chain

N_RUNGS = 4
LEAST_POWER = 0.2
# Neighboring log powers differ by at most this over the standard deviation of the log likelihood,
# less an allowance for the spread between modes, which only a wide ladder can bridge.
SPACING, ALLOWANCE = 1.3, 1.0
# An excursion that runs this many times its expected length is undone. That keeps the posterior
# provided that `Chain.advance` is reversible, since a path and its reverse are equally long.
PATIENCE = 50
# Warm-up starts with draws that only cool down, and then cold ones that give a first spacing.
N_ANNEALING_DRAWS, N_COLD_DRAWS = 20, 10
# Where round trips are rare, a draw makes several excursions, for this many on average.
ROUND_TRIPS_PER_DRAW = 1.0

_GAIN = 20.0
_WIDEST_GAP = -math.log(LEAST_POWER) / (N_RUNGS - 1)


class Excursion(NamedTuple):
    """What a draw did on the ladder, by the names that it has in `sample_stats`."""

    tempering_steps: float
    tempering_min_power: float
    tempering_acceptance_rate: float
    tempering_round_trip: float
    tempering_abandoned: float


@dataclass
class Rungs:
    """Powers of the likelihood with evenly spaced logarithms, and their weights."""

    gap: float = _WIDEST_GAP
    # A typical cold log likelihood. With it taken out, the weights stay apt while `gap` changes.
    level: float = 0.0
    log_weights: list[float] = field(default_factory=lambda: [0.0] * N_RUNGS)

    def power(self, rung: int) -> float:
        return math.exp(-self.gap * rung)

    def log_density(self, rung: int, log_likelihood: float) -> float:
        return self.power(rung) * (log_likelihood - self.level) + self.log_weights[rung]

    def approach(self, other: "Rungs", rate: float) -> None:
        self.gap += rate * (other.gap - self.gap)
        self.level += rate * (other.level - self.level)
        for rung, weight in enumerate(other.log_weights):
            self.log_weights[rung] += rate * (weight - self.log_weights[rung])


@dataclass
class Ladder:
    """What warm-up tunes. Its rates forget the start, so it need not know when it will end."""

    trial: Rungs = field(default_factory=Rungs)  # reacts fast, and is used during warm-up
    tuned: Rungs = field(default_factory=Rungs)  # its running mean, which is used afterwards
    variance: float = 0.0  # of the cold log likelihood
    n_draws: int = 0
    n_steps: int = 0
    round_trips: float = ROUND_TRIPS_PER_DRAW  # per excursion

    def n_excursions(self, most: int) -> int:
        return max(
            round(ROUND_TRIPS_PER_DRAW / max(self.round_trips, ROUND_TRIPS_PER_DRAW / most)), 1
        )

    def learn_weights(self, rung: int) -> None:
        """Make the rung in use less likely, until all are visited equally often."""
        self.n_steps += 1
        self.trial.log_weights[rung] -= min(0.5, _GAIN / self.n_steps)
        self.tuned.approach(self.trial, min(1.0, 3.0 / self.n_steps))

    def learn_spacing(self, log_likelihood: float) -> None:
        """Take in the log likelihood at the end of a draw."""
        self.n_draws += 1
        rate = min(1.0, 4.0 / max(self.n_draws - N_ANNEALING_DRAWS + 3, 1))
        deviation = log_likelihood - self.trial.level
        self.trial.level += rate * deviation
        self.variance = (1.0 - rate) * (self.variance + rate * deviation**2)
        self.trial.gap = SPACING / max(math.sqrt(self.variance) - ALLOWANCE, SPACING / _WIDEST_GAP)


def excursion(
    rng: np.random.Generator,
    start: Callable[[], Chain],
    ladder: Ladder,
    n_proposals: int,
    tune: bool,
    max_excursions: int = 1,
) -> tuple[Chain, float, Excursion]:
    """Walk the ladder until the chain is cold again. Return it, with its log likelihood.

    An excursion makes `n_proposals` on average. A draw makes up to `max_excursions`, and beyond two
    they are longer in proportion. After a warm-up too short to tune a ladder, the chain stays cold.
    """
    chain = start()
    if (tune and ladder.n_draws >= N_ANNEALING_DRAWS + N_COLD_DRAWS) or ladder.n_steps:
        n_excursions = ladder.n_excursions(max_excursions)
        # Rare round trips also mean that the chain has too little time to settle on each rung.
        length = n_proposals * max(n_excursions, 2) // 2
        log_likelihood, stats = _walk(rng, chain, ladder, length, n_excursions, tune)
        if tune:
            ladder.round_trips += 0.05 * (stats.tempering_round_trip - ladder.round_trips)
    else:
        power = LEAST_POWER ** max(1 - ladder.n_draws / N_ANNEALING_DRAWS, 0) if tune else 1.0
        log_likelihood = chain.advance(rng, n_proposals, power)
        stats = Excursion(1, power, 0.0, False, False)
    if stats.tempering_abandoned:
        chain = start()
        log_likelihood = chain.advance(rng, 0, 1.0)
    if tune:
        ladder.learn_spacing(log_likelihood)
    return chain, log_likelihood, stats


def _walk(
    rng: np.random.Generator,
    chain: Chain,
    ladder: Ladder,
    n_proposals: int,
    n_excursions: int,
    tune: bool,
) -> tuple[float, Excursion]:
    rungs = ladder.trial if tune else ladder.tuned
    expected_steps = 2 * N_RUNGS  # each rung, in each direction
    rung, direction, hottest, n_accepted, n_steps = 0, 1, 0, 0, 0
    depths: list[int] = []  # the hottest rung of each finished excursion
    while len(depths) < n_excursions and n_steps < PATIENCE * expected_steps * n_excursions:
        log_likelihood = chain.advance(rng, -(-n_proposals // expected_steps), rungs.power(rung))
        if tune:
            ladder.learn_weights(rung)
        target, log_ratio = rung + direction, -math.inf
        if 0 <= target < N_RUNGS:
            log_ratio = rungs.log_density(target, log_likelihood)
            log_ratio -= rungs.log_density(rung, log_likelihood)
        if log_ratio > -rng.standard_exponential():
            rung, hottest, n_accepted = target, max(hottest, target), n_accepted + 1
        else:
            direction = -direction
        n_steps += 1
        if (rung, direction) == (0, 1):
            depths, hottest = [*depths, hottest], 0
    return log_likelihood, Excursion(
        tempering_steps=n_steps / n_excursions,
        tempering_min_power=rungs.power(max([*depths, hottest])),
        tempering_acceptance_rate=n_accepted / n_steps,
        tempering_round_trip=depths.count(N_RUNGS - 1) / n_excursions,
        tempering_abandoned=len(depths) < n_excursions,
    )
