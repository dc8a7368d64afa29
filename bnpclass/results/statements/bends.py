"""Where the slope changes, sharply or not: two joined lines, fitted to each drawn curve.

The fit is least squares on the link scale, with rows weighted by the likelihood's curvature, so
on one curve it is close to a segmented regression.
"""

from collections.abc import Iterator
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from bnpclass.inference.posterior import Posterior, evenly_spaced
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Outline

MIN_CORNER = 0.8  # the probability of a corner from which a bend is a kink
_MIN_BEND = 0.95  # and that of a change of slope from which it is a bend
_N_POINTS, _N_PLACES = 200, 400
_LEAST_POINTS = 4  # two lines through three points can meet anywhere
_MAX_BENDS = 8
# Corners are added until the misfit is this share of one line's, or a chi-square as small as this.
_MISFIT_SHARE, _LEAST_MISFIT = 0.02, 2.0
_NEAR = 0.05  # on the axis: a kink so near to the place of a draw's bend can be its corner


class Bend(NamedTuple):
    """One bend, by draw. Places are encoded x, and slopes are on the link scale per unit of x."""

    places: np.ndarray
    slopes: np.ndarray  # before, and after
    direction: float  # the sign of the change of slope
    is_bent: np.ndarray  # whether a draw bends that way
    is_corner: np.ndarray  # and does so mostly by one kink


class _Curves(NamedTuple):
    """Draws of f at increasing points, which are `x` to the user and `t` to the lines."""

    x: np.ndarray
    t: np.ndarray
    weights: np.ndarray
    f: np.ndarray

    def between(self, lower: float, upper: float) -> "_Curves":
        kept = (self.t >= lower) & (self.t <= upper)
        return _Curves(self.x[kept], self.t[kept], self.weights[kept], self.f[:, kept])


def find_bends(posterior: Posterior, outline: Outline, breaks: np.ndarray) -> Iterator[Bend]:
    """Yield the established bends from the left, given the encoded ends of the jumps to avoid."""
    if outline.shapes == ("jump",) and outline.is_smooth is None:
        return
    data, axis = posterior.observations, posterior.family.require_axis("A bend")
    values, index = np.unique(data.x[:, 0], return_inverse=True)
    trials, (first, last) = np.bincount(index, data.exposures), axis.tame or (-np.inf, np.inf)
    for lower, upper in np.r_[first, np.sort(breaks, axis=None), last].reshape(-1, 2):
        kept = (values >= max(lower, first)) & (values <= min(upper, last)) & (trials > 0)
        if kept.sum() >= _LEAST_POINTS:
            curves = _curves(posterior, axis, values[kept], trials[kept])
            yield from _established(curves, outline, axis)


def _curves(posterior: Posterior, axis: Axis, x: np.ndarray, trials: np.ndarray) -> _Curves:
    """Merge neighbors. Lines are straight in x, unless they fit far better on the axis."""
    starts = evenly_spaced(len(x) + 1, _N_POINTS + 1)[:-1]
    x, weights = x[(starts + np.append(starts[1:], len(x))) // 2], np.add.reduceat(trials, starts)
    family: Any = posterior.family
    f, likelihood = family.predictors(posterior.draws, x[:, None])[:, :, 0], posterior.likelihood
    weights = weights * likelihood.given(posterior.draws).curvature(posterior.mean(x[:, None]))
    weights = weights + 1e-9 * weights.max() + 1e-100
    scales = [_Curves(x, t, weights, f) for t in ((x - x[0]) / np.ptp(x), axis.to_unit(x))]
    in_x, on_axis = (_add_corner(each, [])[1] for each in scales)
    return scales[int(2 * on_axis + _LEAST_MISFIT < in_x)]


def _established(curves: _Curves, outline: Outline, axis: Axis) -> list[Bend]:
    """Fit each bend between its neighbors, and thin them out until all stand."""
    corners = _corners(curves)
    while True:
        ends = [-np.inf, *corners, np.inf]
        parts = [curves.between(*pair) for pair in zip(ends, ends[2:], strict=False)]
        if short := [k for k, part in enumerate(parts) if len(part.x) < _LEAST_POINTS]:
            del corners[short[0]]
            continue
        bends = [_fit(part, outline, axis) for part in parts]
        # A polygon can stand in for any curve, so two turns the same way are one unless sharp.
        same = [
            k
            for k, (a, b) in enumerate(pairwise(bends))
            if a.direction == b.direction
            and min(a.is_corner.mean(), b.is_corner.mean()) < MIN_CORNER
        ]
        chances = [bend.is_bent.mean() for bend in bends]
        if same:
            corners[same[0] : same[0] + 2] = [float(np.mean(corners[same[0] : same[0] + 2]))]
        elif min(chances, default=1) < _MIN_BEND:
            del corners[np.argmin(chances)]
        else:
            return bends


def _corners(curves: _Curves) -> list[float]:
    """Return the corners of a polygon that follows the mean curve."""
    curves = curves._replace(f=curves.f.mean(axis=0, keepdims=True))
    line = np.polyfit(curves.t, curves.f[0], 1, w=np.sqrt(curves.weights), full=True)[1].sum()
    corners: list[float] = []
    misfit = np.inf
    while len(corners) < _MAX_BENDS and misfit > max(_MISFIT_SHARE * line, _LEAST_MISFIT):
        corners.append(_add_corner(curves, corners)[0])
        for _ in range(3 * len(corners)):
            corner, misfit = _add_corner(curves, corners[1:])
            corners = [*corners[1:], corner]
    return sorted(corners)


def _add_corner(curves: _Curves, corners: list[float]) -> tuple[float, float]:
    """Return the best further corner for the mean curve, and the misfit that it leaves."""
    places, _, misfits = _search(curves._replace(f=curves.f.mean(axis=0, keepdims=True)), corners)
    return float(places[0]), float(misfits[0])


def _search(curves: _Curves, corners: list[float]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return by draw the best further corner, its change of slope, and the misfit."""
    t, roots = curves.t, np.sqrt(curves.weights)
    places = np.interp(np.linspace(1, len(t) - 2, _N_PLACES), np.arange(len(t)), t)
    known = np.vstack([np.ones(len(t)), t, np.maximum(t - np.c_[corners], 0)])
    basis = np.linalg.qr((known * roots).T)[0]
    hinges, f = (
        rows - rows @ basis @ basis.T
        for rows in (np.maximum(t - places[:, None], 0) * roots, curves.f * roots)
    )
    products, squares = f @ hinges.T, (hinges**2).sum(axis=1) + 1e-14 * curves.weights.sum()
    best = (products**2 / squares).argmax(axis=1)
    changes = products[np.arange(len(f)), best] / squares[best]
    return places[best], changes, (f**2).sum(axis=1) - changes**2 * squares[best]


def _fit(curves: _Curves, outline: Outline, axis: Axis) -> Bend:
    x, t, weights, f = curves
    corners, changes, _ = _search(curves, [])
    rest = f - changes[:, None] * np.maximum(t - corners[:, None], 0)
    before = np.polyfit(t, rest.T, 1, w=np.sqrt(weights))[0]
    places, direction = np.interp(corners, t, x), np.sign(np.median(changes))
    # Where the lines are straight on a curved axis, these are their mean slopes in x.
    slopes = [
        slope * (corners - t[end]) / (places - x[end])
        for slope, end in ((before, 0), (before + changes, -1))
    ]
    u, at = axis.to_unit(x), axis.to_unit(places)
    is_bent = (changes * direction > 0) & outline_bends(outline, u[0], u[-1])
    is_near = (outline.kinds == "kink") & (abs(outline.locations - at[:, None]) < _NEAR)
    sharp = (outline.sizes * is_near).sum(axis=1) * np.interp(corners, t, np.gradient(u, t))
    is_corner = is_bent & (2 * sharp * direction > abs(changes))
    return Bend(places, np.array(slopes), direction, is_bent, is_corner)


def outline_bends(outline: Outline, lower: float, upper: float) -> np.ndarray:
    """Return whether each draw has a smooth term, or a ramp or kink in a stretch of the axis."""
    bends = (reaches(outline, lower, upper) & (outline.kinds != "jump")).any(axis=1)
    return bends if outline.is_smooth is None else bends | outline.is_smooth


def reaches(outline: Outline, lower: float, upper: float) -> np.ndarray:
    """Return which pieces change or bend f in a stretch of the axis."""
    starts, ends = (outline.locations + side * outline.widths / 2 for side in (-1, 1))
    return (outline.kinds != "") & (ends > lower) & (starts <= upper)
