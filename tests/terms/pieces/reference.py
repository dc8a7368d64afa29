"""The piecewise prior in plain NumPy, and a term to compare with it."""

import numpy as np

from bnpclass.terms import bins
from bnpclass.terms.pieces import values as p
from bnpclass.terms.pieces.prior import Block, Covariate
from bnpclass.terms.pieces.term import Pieces

COUNTS = np.array([[0.2, 0.3, 0.4, 0.1], [0.5, 0.3, 0.2, 0.0]])
ORDERS = (0.5, 0.3, 0.2)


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


def deviation(piece, scales):
    """Return the prior sd of a piece's coefficient."""
    shapes, widths = piece[:, p.SHAPE], piece[:, p.WIDTH]
    conditions = [shapes == p.KINK, shapes == p.RAMP, shapes == p.STRAIGHT]
    spreads = np.select(conditions, [4, 2 * widths, 1.5 * widths]).clip(1)
    return scales[int(piece[0, p.BLOCK])] * spreads.prod()


def every_axis(prior, parts):
    """Stand in for `bins.find_axes`, which gives none for few rows."""
    covariates = np.flatnonzero(prior.shares.any(axis=0))
    return [bins.find_axis(prior, parts.rows.x, j) for j in covariates]


def term(anchors, orders=ORDERS):
    """Return pieces of all shapes in two blocks, of which the second has a mask."""
    with np.errstate(divide="ignore"):
        first, second = np.log(COUNTS)
    shapes = {p.JUMP: 1.0, p.RAMP: 0.5, p.KINK: 2.0, p.STRAIGHT: 0.5}
    return Pieces(
        positions=lambda x: x[:, :3].T.copy(),
        blocks=(Block(first, {0: 1.5, 1: 0.5}, orders), Block(second, {0: 1.0}, mask=2)),
        covariates=(Covariate(shapes), Covariate({p.SUBSET: 1}, n_levels=3), Covariate({})),
        anchors=anchors,
        masses=np.ones(len(anchors)),
    )


def table(rng, n):
    """Return rows for that term, with missing values."""
    x = np.column_stack([rng.random(n), rng.integers(3, size=n), np.arange(n) % 2])
    x[0, 0] = x[1, 1] = np.nan
    return x
