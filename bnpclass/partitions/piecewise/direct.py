"""Moves for one covariate that keep the coefficients, and answer to the binomial likelihood itself.

For rows that all have one outcome, the likelihood is a wall on one side and flat on the other. No
Gaussian resembles that, so surrogate runs are rejected. These moves draw from the prior, which is
nearly the posterior on the flat side, and each is judged alone, so the wall turns back only those
that hit it. The intercept makes up for each move, so that f stays put at one row or on average.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import pick
from bnpclass.base.vectors import Counts, copy, log_likelihood
from bnpclass.partitions.piecewise import changes
from bnpclass.partitions.piecewise.bins import remainder
from bnpclass.partitions.piecewise.piece_prior import PiecePrior, draw_piece, log_uniform
from bnpclass.partitions.piecewise.pieces import NO_MASK, copy_piece, inner_product, spread
from bnpclass.partitions.piecewise.rows import Rows, fill_column

_BIRTH, _DEATH, _SHIFT, _RESHAPE, _ONE, _ALL = range(6)
_SCHEDULE = np.repeat(np.arange(6), [3, 3, 2, 1, 4, 1])
_LEAST_STEP = 0.03  # of a coefficient, in units of its prior sd


class Line(NamedTuple):
    """A state, changed in place. Every array but `f` has room for one piece past the capacity."""

    pieces: np.ndarray
    centers: np.ndarray
    coefficients: np.ndarray  # the intercept's, the other fixed columns', and then the pieces'
    deviations: np.ndarray  # their prior sds
    f: np.ndarray


@kernel
def advance(
    rng: np.random.Generator,
    prior: PiecePrior,
    rows: Rows,
    counts: Counts,
    balance: np.ndarray,
    scale: float,
    line: Line,
    count: int,
    n_proposals: int,
) -> int:
    """Return the number of pieces. `balance` holds the rows' weights in the average that stays."""
    pieces, centers, values, deviations, f = line
    n_fixed, trial, at_anchors = len(rows.fixed), np.empty(len(f)), np.empty(rows.anchors.shape[1])
    columns, new = np.empty((len(values), len(f))), np.empty(len(values))
    for k in range(n_fixed):
        copy(rows.fixed[k], columns[k])
    for k in range(count):
        fill_column(rows, np.int64(NO_MASK), pieces[k], columns[n_fixed + k], at_anchors)
    logp = log_likelihood(counts, f) + _missed(rows, pieces[:count], values, f)
    for _ in range(n_proposals):
        size, move = n_fixed + count, _SCHEDULE[pick(rng, len(_SCHEDULE))]
        values[size] = 0.0
        copy(values, new[: size + 1])
        slot, is_born, log_ratio = -1, move in (_BIRTH, _SHIFT, _RESHAPE), 0.0
        if move in (_ONE, _ALL):
            _renew(rng, new[:size], deviations, pick(rng, size) if move == _ONE else np.int64(-1))
        else:
            slot, log_ratio = _propose(rng, prior, pieces[: count + 1], rows.finest, move)
        if log_ratio == -math.inf:
            continue
        if is_born:
            mask = np.int64(NO_MASK)
            centers[count] = fill_column(rows, mask, pieces[count], columns[size], at_anchors)
            deviations[size] = scale * spread(pieces[count])
            old = n_fixed + slot
            new[size] = deviations[size] * (
                rng.standard_normal() if slot < 0 else values[old] / deviations[old]
            )
        if slot >= 0:
            new[n_fixed + slot] = 0.0
        _follow(rng, columns, values, new[: size + 1], balance, f, trial)
        log_ratio += (values[0] ** 2 - new[0] ** 2) / (2 * deviations[0] ** 2)
        new_logp = log_likelihood(counts, trial)
        new_logp += _missed(rows, pieces[: count + is_born], new, trial)
        if -rng.standard_exponential() < log_ratio + new_logp - logp:
            logp, count = new_logp, count + is_born
            copy(trial, f)
            copy(new, values[: size + 1])
            if slot >= 0:
                count -= 1
                _fill_gap(line, columns, n_fixed, count, slot)
    return count


@inner_kernel
def _propose(
    rng: np.random.Generator, prior: PiecePrior, pieces: np.ndarray, finest: float, move: int
) -> tuple[int, float]:
    """Put any new piece last. Return the slot that would go, or -1, and the prior's log ratio."""
    count, log_counts = len(pieces) - 1, prior.log_counts[0]
    if move == _BIRTH and count + 1 < len(log_counts):
        draw_piece(rng, prior, pieces, np.int64(0))
        return -1, log_counts[count + 1] - log_counts[count]
    if move == _BIRTH or count == 0:
        return -1, -math.inf
    slot = pick(rng, count)
    if move == _DEATH:
        return slot, log_counts[count - 1] - log_counts[count]
    copy_piece(pieces[slot], pieces[count])
    if move == _SHIFT:
        return slot, changes.shift(rng, prior, pieces[count], finest)
    return slot, changes.reshape(rng, prior, pieces, slot)


@inner_kernel
def _renew(rng: np.random.Generator, values: np.ndarray, deviations: np.ndarray, only: int) -> None:
    """Step one coefficient, or all but the intercept, reversibly for their Normal priors.

    The intercept's own step is symmetric instead, since its prior enters every ratio.
    """
    step = min(log_uniform(rng, _LEAST_STEP, 2.0), 1.0)
    for k in range(len(values)):
        if k == only or (only < 0 and k > 0):
            kept = math.sqrt(1.0 - step * step) if k else 1.0
            values[k] = kept * values[k] + step * deviations[k] * rng.standard_normal()


@inner_kernel
def _follow(
    rng: np.random.Generator,
    columns: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    balance: np.ndarray,
    f: np.ndarray,
    out: np.ndarray,
) -> None:
    """Write f for the new coefficients, after a shear of the intercept, whose Jacobian is one."""
    for i in range(len(out)):
        out[i] = 0.0
    for k in range(1, len(new)):
        if new[k] != old[k]:
            change, column = new[k] - old[k], columns[k]
            for i in range(len(out)):
                out[i] += change * column[i]
    new[0] -= inner_product(out, balance) if rng.random() < 0.5 else out[pick(rng, len(out))]
    shift = new[0] - old[0]
    for i in range(len(out)):
        out[i] += f[i] + shift


@kernel
def _missed(rows: Rows, pieces: np.ndarray, coefficients: np.ndarray, f: np.ndarray) -> float:
    """Return the log likelihood that jumps add within bins."""
    if len(rows.bins.starts) == 0:
        return 0.0
    return remainder(rows.bins, pieces, coefficients[len(rows.fixed) :], f)[0]


@inner_kernel
def _fill_gap(line: Line, columns: np.ndarray, n_fixed: int, last: int, slot: int) -> None:
    copy_piece(line.pieces[last], line.pieces[slot])
    copy(columns[n_fixed + last], columns[n_fixed + slot])
    line.centers[slot] = line.centers[last]
    line.coefficients[n_fixed + slot] = line.coefficients[n_fixed + last]
    line.deviations[n_fixed + slot] = line.deviations[n_fixed + last]
