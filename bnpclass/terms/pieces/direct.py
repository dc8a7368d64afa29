"""A reversible run of moves that keep the coefficients, under the walls of `engine/walls.py`.

These moves draw from the prior, which is nearly the posterior on a likelihood's flat side, and each
is judged alone, so a wall turns back only those that hit it. Any intercept makes up for each move,
so that f stays put at one row or on average.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import pick
from bnpclass.base.sums import dot
from bnpclass.engine.regression import NONE
from bnpclass.engine.walls import Walls, log_likelihood
from bnpclass.terms.pieces.changes import DEATH, propose
from bnpclass.terms.pieces.prior import PiecePrior, log_uniform
from bnpclass.terms.pieces.rows import Rows, fill_column
from bnpclass.terms.pieces.values import BLOCK, N_FIELDS, copy_piece, spread

_ONE, _ALL = 0.3, 0.06  # the shares of the proposals that step one coefficient, and all of them
_LEAST_STEP = 0.03  # of a coefficient, in units of its prior sd


@kernel
def run(
    rng: np.random.Generator,
    prior: PiecePrior,
    rows: Rows,
    fixed: np.ndarray,
    walls: Walls,
    variances: np.ndarray,
    scales: np.ndarray,
    start: np.ndarray,
    coefficients: np.ndarray,
    n_proposals: int,
    has_intercept: bool,
) -> tuple[np.ndarray, np.ndarray, float]:
    """Return the pieces, all coefficients, and the change in the walls' log likelihood.

    The rows have one axis. An intercept is the first of the fixed columns.
    """
    n_fixed, n_rows, count = len(fixed), rows.x.shape[1], len(start)
    slots = min(count + n_proposals, prior.log_counts.shape[1] - 1) + 1
    pieces = np.empty((slots, start.shape[1], N_FIELDS))
    columns, room = (
        np.empty((slots, n_rows), np.float32),
        np.empty(max(n_rows, rows.anchors.shape[1])),
    )
    f, trial = np.zeros(n_rows), np.empty(n_rows)
    old, new, sds = np.zeros(n_fixed + slots), np.zeros(n_fixed + slots), np.ones(n_fixed + slots)
    for k in range(len(coefficients)):
        new[k] = coefficients[k]
        if k < n_fixed:
            sds[k] = math.sqrt(variances[k])
        else:
            copy_piece(start[k - n_fixed], pieces[k - n_fixed])
    logp, first_logp = -math.inf, 0.0
    for step in range(-1, n_proposals):  # the first step goes from f = 0 to the start
        size, choice = n_fixed + count, rng.random()
        first, is_born, slot, log_ratio = 0 if step < 0 else count, False, np.int64(NONE), 0.0
        if step >= 0:
            old[size] = 0.0
            for k in range(size + 1):
                new[k] = old[k]
            if choice < _ONE + _ALL:
                only = pick(rng, size) if choice < _ONE else np.int64(NONE)
                _renew(rng, new[:size], sds, only, has_intercept)
            else:
                move, slot, log_ratio = propose(rng, prior, pieces[: count + 1], rows.finest)
                is_born = move != DEATH
        if log_ratio == -math.inf:
            continue
        for k in range(first, count + is_born):
            fill_column(rows, prior.masks, pieces[k], room, columns[k])
            sds[n_fixed + k] = scales[int(pieces[k, 0, BLOCK])] * spread(pieces[k])
        if is_born:
            kept = n_fixed + slot
            new[size] = sds[size] * (rng.standard_normal() if slot < 0 else old[kept] / sds[kept])
        if slot != NONE:
            new[n_fixed + slot] = 0.0
        _fill_change(fixed, columns, old, new[: size + 1], trial)
        shift = 0.0
        if has_intercept and step >= 0:  # a shear, whose Jacobian is one
            if new[0] == old[0]:
                shift = (
                    dot(walls.balance, trial) if rng.random() < 0.5 else trial[pick(rng, n_rows)]
                )
            new[0] -= shift
            log_ratio += (old[0] ** 2 - new[0] ** 2) / (2.0 * variances[0])
        for i in range(n_rows):
            trial[i] += f[i] - shift
        new_logp = log_likelihood(walls, trial, room)
        if step < 0 or math.log(1.0 - rng.random()) < log_ratio + new_logp - logp:
            f, trial, old, new, logp, count = trial, f, new, old, new_logp, count + is_born
            first_logp = logp if step < 0 else first_logp
            if slot != NONE:
                count -= 1
                copy_piece(pieces[count], pieces[slot])
                for i in range(n_rows):
                    columns[slot, i] = columns[count, i]
                old[n_fixed + slot], sds[n_fixed + slot] = (
                    old[n_fixed + count],
                    sds[n_fixed + count],
                )
    return pieces[:count], old[: n_fixed + count], logp - first_logp


@inner_kernel
def _renew(
    rng: np.random.Generator, values: np.ndarray, sds: np.ndarray, only: int, has_intercept: bool
) -> None:
    """Step one coefficient, or all but the intercept, reversibly for their Normal priors.

    The intercept's own step is symmetric instead, since its prior enters every ratio.
    """
    step = min(log_uniform(rng, _LEAST_STEP, 2.0), 1.0)
    for k in range(len(values)):
        is_intercept = has_intercept and k == 0
        if k == only or (only == NONE and not is_intercept):
            kept = 1.0 if is_intercept else math.sqrt(1.0 - step * step)
            values[k] = kept * values[k] + step * sds[k] * rng.standard_normal()


@inner_kernel
def _fill_change(
    fixed: np.ndarray, columns: np.ndarray, old: np.ndarray, new: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(len(new)):
        if new[k] != old[k]:
            change, column = (
                new[k] - old[k],
                fixed[k] if k < len(fixed) else columns[k - len(fixed)],
            )
            for i in range(len(out)):
                out[i] += change * column[i]
