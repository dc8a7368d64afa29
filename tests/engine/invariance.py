"""A proof that needs no mixing: chains that start from the posterior must stay in it."""

from functools import cache

import numpy as np
from scipy.special import softmax

from bnpclass.terms.pieces import values as p
from tests.additive.problems import CURVE, LINE_COUNTS, LINES, tuned_walk
from tests.additive.reference import centered, log_uniform
from tests.monte_carlo import assert_mean

STEPS = LINES["steps"]


@cache
def exact_states(n_states, size=300_000):
    """Return the variables of step functions, resampled from their prior."""
    rng = np.random.default_rng(0)
    counts, scales = rng.choice(4, size, p=softmax(LINE_COUNTS)), log_uniform(rng, (0.7, 6), size)
    places, sides = rng.random((size, 3)), rng.choice([-1, 1], (size, 3))
    sizes = rng.normal(0, scales[:, None], (size, 3)) * (np.arange(3) < counts[:, None])
    jumps = sides[..., None] * (CURVE["x"].to_numpy() - places[..., None]) > 0
    f, log_weights = STEPS.weigh(
        rng, centered((sizes[..., None] * jumps).sum(axis=1), STEPS.trials)
    )
    states = []
    for k in rng.choice(size, n_states, p=softmax(log_weights)):
        pieces = np.zeros((3, 1, p.N_FIELDS))
        pieces[:, 0, p.SHAPE], pieces[:, 0, p.MISSING] = p.JUMP, rng.integers(2, size=3)
        pieces[:, 0, p.LOCATION], pieces[:, 0, p.DIRECTION] = places[k], sides[k]
        values = {"n_pieces": counts[k], "pieces": pieces, "coefficients": sizes[k]}
        states.append(values | {"scales": scales[[k]], "fixed_coefficients": [f[k].mean()]})
    return states


def assert_invariant(n_sweeps=2, n_states=2000):
    """Check that sweeps change most states, and no feature's mean."""

    def features():
        count, [scale] = np.array([len(chain.state["pieces"])]), chain.state["spreads"]
        return STEPS.features(count, count, [scale], chain.f)[0]

    posterior, changes, moved = STEPS.fit(1, tune=0)._posterior, [], []
    chain = tuned_walk(posterior.family, posterior.observations, LINE_COUNTS).chain
    for values in exact_states(n_states):
        chain.state = start = chain.kernel.enter(values)
        chain.f = chain.kernel.predictor(start)
        before = features()
        for _ in range(n_sweeps):
            chain.draw(False)
        changes.append(features() - before)
        moved.append(chain.state["values"][0, 0] != start["values"][0, 0])
    assert np.mean(moved) > 0.5
    assert_mean(changes, 0.0)
