"""The piecewise prior in plain NumPy, and a chain to compare with it."""

import numpy as np

from bnpclass.partitions import surrogate
from bnpclass.terms.pieces import values as p


def factor_values(factor, x):
    x = x[:, int(factor[p.COVARIATE])]
    distance = factor[p.DIRECTION] * (x - factor[p.LOCATION])
    t = np.clip(distance / (factor[p.WIDTH] or 1) + 0.5, 0, 1)
    values = {
        p.JUMP: (x >= factor[p.LOCATION]) == (factor[p.DIRECTION] > 0),
        p.RAMP: 3 * t**2 - 2 * t**3,
        p.STRAIGHT: t,
        p.KINK: np.maximum(distance, 0),
        p.SUBSET: np.isin(x, [bit for bit in range(52) if int(factor[p.LEVELS]) >> bit & 1]),
    }
    return np.where(np.isnan(x), factor[p.MISSING], values[factor[p.SHAPE]])


def column(piece, x, anchors, masks):
    """Return a piece at `x`, centered on the anchors in its mask."""

    def product(rows):
        return np.prod([factor_values(factor, rows) for factor in piece if factor[p.SHAPE]], axis=0)

    mask = masks[int(piece[0, p.BLOCK])]
    if mask == p.NO_MASK:
        return product(x) - product(anchors).mean()
    return x[:, mask] * (product(x) - product(anchors[anchors[:, mask] == 1]).mean())


def sample(kernel, likelihood, n_draws, n_proposals=20, seed=0):
    """Return the points of a tuned chain."""
    rng = np.random.default_rng(seed)
    state = kernel.start(rng, np.zeros(len(kernel.prior.masks), dtype=int))
    point, adapted = surrogate.start(rng, kernel, likelihood, state, n_proposals)
    points = []
    for draw in range(-200, n_draws):
        point = surrogate.step(rng, kernel, likelihood, point, adapted, n_proposals, draw < 0).point
        point = point._replace(state=kernel.update_scales(rng, point.state))
        points.append(point)
    return points[200:]
