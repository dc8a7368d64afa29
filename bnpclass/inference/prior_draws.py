"""Partitions from the prior, to set beside those from the posterior."""

import numpy as np

from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.family import Draws, Parameters


def prior_draws(posterior: Posterior, n_draws: int, rng: np.random.Generator) -> Draws:
    """Run the family's own moves without data, at fixed counts from the prior's upper half."""
    family, x = posterior.family, posterior.observations.x[:1]
    no_trials = np.zeros(1, dtype=np.int64)
    sampler, states = family.sampler(x, no_trials, no_trials), []
    rows = rng.integers(posterior.n_draws, size=n_draws)
    for row, tail in zip(rows, np.geomspace(0.2, 0.005, n_draws), strict=True):
        heights_prior = {name: float(posterior.draws[name][row]) for name in ("alpha", "beta")}
        count = min(posterior.count_prior.quantile(tail), family.capacity)
        # Finite, since a sampler may refuse a count that is strictly fixed.
        fixed = -1e6 * np.abs(np.arange(family.capacity + 1) - count)
        parameters = Parameters(fixed, **heights_prior)
        chain = sampler.chain(family.start(rng, count), parameters)
        chain.advance(rng, 20 * sampler.n_proposals(count), 0.0)
        states.append(chain.draw(rng) | heights_prior)
    return {name: np.array([state[name] for state in states]) for name in states[0]}
