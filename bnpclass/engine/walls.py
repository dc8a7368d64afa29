"""The cure for flat tails: a second surrogate, which has a wall and a flat side as the rows do.

For rows that all have one outcome, the likelihood is a wall on one side and flat on the other. No
Gaussian resembles that, so runs under one stick. A row of this surrogate is

    log W(f) = slope f - size log(1 + exp(f - place)),

whose three numbers follow from any likelihood's gradient at three points. It is exact for a logit,
and nearly so for a log link. Coefficients do not integrate out under it, so its runs are slower.
"""

from typing import NamedTuple

import numpy as np

from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.sums import dot
from bnpclass.base.vectors import softplus
from bnpclass.likelihoods.likelihood import Target

# In units of the target's scale: where a wall is looked for, and how far to the sides.
_NEAR, _FAR = 15.0, 60.0
_STEEPEST = 1e4  # times the slope's change so far: a wall that grows without end is cut off there


class Walls(NamedTuple):
    slopes: np.ndarray
    sizes: np.ndarray
    places: np.ndarray
    balance: np.ndarray  # the rows' shares of the information

    def merged(self, index: np.ndarray) -> "Walls":
        """Return a wall for each set of rows that have the same f."""
        slopes, sizes, balance = (np.bincount(index, each) for each in (*self[:2], self.balance))
        return Walls(slopes, sizes, np.bincount(index, self.sizes * self.places) / sizes, balance)


def fit_walls(target: Target, reference: np.ndarray, weights: np.ndarray) -> Walls:
    """Match the target's gradient at the reference, and far to each side of it."""
    middle = reference.clip(-_NEAR * target.scale, _NEAR * target.scale)
    below, here, above = (
        np.nan_to_num(target.derivatives(middle + side * _FAR * target.scale)[0]).clip(-1e30, 1e30)
        for side in (-1, 0, 1)
    )
    passed = (below - here).clip(1e-30)
    ahead = (here - above).clip(1e-30, _STEEPEST * passed.clip(1))
    balance = weights + 1e-300
    return Walls(below, passed + ahead, middle + np.log(ahead / passed), balance / balance.sum())


@inner_kernel
def log_likelihood(walls: Walls, f: np.ndarray, room: np.ndarray) -> float:
    """Return the sum of log W over the rows."""
    for i in range(len(f)):
        room[i] = softplus(f[i] - walls.places[i])
    return dot(walls.slopes, f) - dot(walls.sizes, room[: len(f)])  # type: ignore[no-any-return]
