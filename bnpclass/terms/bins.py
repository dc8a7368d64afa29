"""Cutting each covariate into bins, so that a run's cost does not depend on the number of rows.

Only the surrogate sees the bins. They are narrow wherever a draw can change quickly: at the ends,
where pieces cover few rows, and around the jumps that tuning has found.
"""

from typing import NamedTuple

import numpy as np

from bnpclass.terms.parts import Parts
from bnpclass.terms.pieces.prior import PiecePrior
from bnpclass.terms.pieces.rows import Rows
from bnpclass.terms.pieces.values import COVARIATE, JUMP, LOCATION, NO_MASK, SHAPE, WIDTH, by_block
from bnpclass.terms.smooth import Smooth

_LONE_BINS, _ALL_BINS, _BINS = 2048, 1500, (32, 256)  # for one axis, for all, and for each
_MAX_AXES = 100
_MOST_DENSE = 120_000  # rows times columns, which then still fit in the processor's cache
_FINENESS = 14  # bins on an axis, over the fourth root of the number of rows
_LADDER = np.unique(np.geomspace(1, 1e8, 58).round().astype(np.int64))
_OWN_SHARE = 0.02  # a column with less of its variance within an axis's bins is a function of it


class Axis(NamedTuple):
    """A covariate that pieces read."""

    covariate: int
    values: np.ndarray  # distinct and in order, with any NaN last
    ranks: np.ndarray  # each row's index into them
    masks: np.ndarray  # the covariates that multiply some of its pieces; at most one is on in a row


class Layout(NamedTuple):
    """The rows as a run sees them."""

    rows: Rows
    fixed: np.ndarray  # columns by rows, in single precision
    bins: np.ndarray | None = None  # axes by rows
    smooths: tuple[
        tuple[int, np.ndarray], ...
    ] = ()  # if not in `fixed`: an axis, and columns by bin
    is_whole: bool = False  # whether the bins of one axis give all of f


def find_axis(prior: PiecePrior, x: np.ndarray, covariate: int) -> Axis:
    masks = prior.masks[(prior.shares[:, covariate] > 0) & (prior.masks != NO_MASK)]
    values, ranks = np.unique(x[covariate], return_inverse=True)
    return Axis(covariate, values, ranks.astype(np.int32), masks)


def find_axes(prior: PiecePrior, parts: Parts) -> list[Axis]:
    """Return an axis for each covariate, or none if the rows themselves are as quick."""
    covariates, n_rows = np.flatnonzero(prior.shares.any(axis=0)).tolist(), len(parts.masses)
    is_few = (
        n_rows <= 1.25 * _LONE_BINS
        if len(covariates) == 1
        else n_rows * (len(parts.places) + 10) <= _MOST_DENSE
    )
    if is_few or prior.orders.shape[1] > 1 or len(covariates) > _MAX_AXES:
        return []
    return [find_axis(prior, parts.rows.x, covariate) for covariate in covariates]


def by_row(parts: Parts, has_smooths: bool) -> Layout:
    """Return the layout whose bins are the rows."""
    smooths = (_columns(term, parts.rows.x) for term, _ in parts.smooths * has_smooths)
    return Layout(parts.rows, np.vstack([parts.columns, *smooths]).astype(np.float32, order="C"))


def _columns(term: Smooth, x: np.ndarray) -> np.ndarray:
    return term.columns(x[term.covariate], 1.0 if term.mask == NO_MASK else x[term.mask])


def sharp_places(pieces: np.ndarray) -> np.ndarray:
    """Return a covariate and a location for each jump and narrow ramp."""
    factors = pieces[:, 0]
    is_sharp = (factors[:, SHAPE] == JUMP) | ((factors[:, WIDTH] > 0) & (factors[:, WIDTH] < 0.05))
    return factors[is_sharp][:, [COVARIATE, LOCATION]]


def cut(parts: Parts, dense: Layout, axes: list[Axis], places: np.ndarray) -> Layout:
    """Return the rows in bins, which are narrow near each (covariate, location) of `places`."""
    masks, masses = parts.pieces.masks, parts.masses
    x, fixed, weights = dense.rows.x, dense.fixed.copy(), masses + 1e-9 * masses.mean()
    size = int(np.clip(min(_ALL_BINS / len(axes), _FINENESS * len(masses) ** 0.25), *_BINS))
    size = _LONE_BINS if len(axes) == 1 else size
    bins = np.array(
        [_cut(axis, x, size, places[places[:, 0] == axis.covariate, 1]) for axis in axes]
    )
    sizes = bins.max(axis=1) + 1
    means, by_covariate, shares = np.zeros((len(x), sizes.max())), np.zeros(len(x), np.int64), []
    # A slope that saw within the bins, where pieces do not, would trade wrongly against them.
    sample = fixed[:, :: max(1, len(weights) // 500)]
    spreads, is_whole = np.ptp(fixed, axis=1), np.zeros(len(fixed), bool)
    is_flag = ((sample == sample[:, :1]) | (abs(sample - sample[:, :1]) == spreads[:, None])).all(1)
    for number, (axis, index) in enumerate(zip(axes, bins, strict=True)):
        totals, members = np.bincount(index, weights), np.empty(sizes[number], np.int64)
        members[index] = np.arange(len(index))
        for covariate in (axis.covariate, *axis.masks):
            # The mean of equal values is that value exactly, as a category's code must be.
            own = x[covariate, members]
            own += np.bincount(index, weights * (x[covariate] - own[index])) / totals
            means[covariate, : len(own)], by_covariate[covariate] = own, number
        shares.append(by_block(totals, means[:, : len(totals)], masks))
        within = sample - fixed[:, members[index[:: max(1, len(weights) // 500)]]]
        for k in np.flatnonzero(
            ~is_whole & (within.var(axis=1) <= _OWN_SHARE * sample.var(axis=1))
        ):
            is_whole[k] = True
            if not is_flag[k]:
                fixed[k] = (np.bincount(index, weights * fixed[k]) / totals)[index]
    starts = np.append(0, sizes.cumsum())
    rows = dense.rows._replace(x=means, axes=by_covariate, starts=starts)
    if not rows.anchors.size:
        rows = rows._replace(masses=np.hstack(shares))
    smooths = tuple(
        (
            by_covariate[term.covariate],
            _columns(term, means[:, : sizes[by_covariate[term.covariate]]]),
        )
        for term, _ in parts.smooths
    )
    is_lone = len(axes) == 1 and parts.offset is None and not parts.levels
    return Layout(rows, fixed, bins.astype(np.uint16), smooths, is_lone and bool(is_whole.all()))


def _cut(axis: Axis, x: np.ndarray, size: int, places: np.ndarray) -> np.ndarray:
    """Return each row's bin. None is empty."""
    n_known = int(np.searchsorted(axis.values, np.inf))
    size = max(int(size / np.sqrt(1 + len(axis.masks))), _BINS[0])
    edges = [np.arange(n_known + 1)]
    if n_known > size:
        known, ladder = axis.values[:n_known], _LADDER[4 * n_known / size >= _LADDER]
        edges = [np.linspace(0, n_known, size // 2).astype(np.int64), ladder[::2]]
        edges += [known.searchsorted(np.linspace(known[0], known[-1], size // 2))]
        edges += [n_known - ladder[::2]]
        # A jump of any size loses runs in proportion to the ladder's growth, so use spare bins.
        n_rungs = max(len(ladder), size // max(2 * len(places), 1))
        fine = np.geomspace(1, ladder[-1], n_rungs).round().astype(np.int64)
        edges += [at + np.r_[0, fine, -fine] for at in known.searchsorted(places)]
    is_first = np.zeros(n_known + 1, bool)
    is_first[np.concatenate(edges).clip(0, n_known)] = True
    bins = (is_first.cumsum(dtype=np.int32) - 1)[axis.ranks]
    if len(axis.masks):
        levels = np.arange(1, len(axis.masks) + 1) @ x[axis.masks]
        bins = bins * (len(axis.masks) + 1) + levels.astype(np.int32)
        bins = ((np.bincount(bins) > 0).cumsum(dtype=np.int32) - 1)[bins]
    return bins
