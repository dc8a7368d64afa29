"""Getting from any state to where the posterior has mass.

Unchecked runs alternate with searches for the coefficients' mode. That finds features so far from
the reference that the surrogate misjudges them, which checked runs would reject for ever.
"""

import numpy as np

from bnpclass.engine.kernel import Gaussian
from bnpclass.engine.surrogate import Conditional, Point, expand, pseudo_data

_MAX_CLIMBS, _PATIENCE = 12, 3
_MAX_NEWTON = 40
_SLACK = 10.0  # in log density: a run may lose so much, and gains less by chance


def climb(rng: np.random.Generator, given: Conditional, point: Point, n_proposals: int) -> Point:
    """Return a point with likely pieces, and coefficients near their mode."""
    point, n_idle = _mode(rng, given, point), 0
    for _ in range(_MAX_CLIMBS):
        gaussian = pseudo_data(given.target, *expand(given.target, point.f))
        guide = given.kernel.guide(point.state, gaussian)
        reached = given.run(rng, point.state, gaussian, n_proposals, guide, 0.0)[0]
        reached = _mode(rng, given, reached)
        gain = _height(given, reached) - _height(given, point)
        point = reached if gain > -_SLACK else point
        n_idle = n_idle + 1 if abs(gain) < _SLACK else 0
        if n_idle == _PATIENCE:
            break
    return point


def _height(given: Conditional, point: Point) -> float:
    return -np.inf if np.isnan(point.logp) else point.logp - given.kernel.penalty(point.state)


def _mode(rng: np.random.Generator, given: Conditional, point: Point) -> Point:
    """Maximize over the coefficients by Newton steps, damped until they go uphill."""
    damping, height = 0.0, _height(given, point)
    for _ in range(_MAX_NEWTON):
        weights, scores, _ = pseudo_data(given.target, *expand(given.target, point.f))
        pull = damping * (weights + weights.mean())
        gaussian = Gaussian(weights + pull, scores + pull * point.f)
        proposed = given.run(rng, point.state, gaussian, 0, None, 0.0)[0]
        gain = _height(given, proposed) - height
        if gain > 0:
            point, height = (
                proposed,
                height + gain if height > -np.inf else _height(given, proposed),
            )
        if abs(gain) < (1.0 if damping < 1 else 0.05):
            break
        damping = damping / 8 if gain > 0 else max(4 * damping, 0.5)
    return point
