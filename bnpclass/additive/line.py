"""The recipe for one covariate: an intercept, a line, known cutoffs and pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import stats

from bnpclass.additive.recipe import DEGREES, INTERCEPT, Recipe
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Draws, Outline
from bnpclass.terms.linear import Linear, ones
from bnpclass.terms.pieces.prior import Block, Covariate
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import DIRECTION, JUMP, KINK, LOCATION, RAMP, SHAPE, UNUSED, WIDTH
from bnpclass.terms.term import Term

SHAPES = {"jump": JUMP, "ramp": RAMP, "kink": KINK}
# Scales of the Student-t priors, in units of `sigma`. Slopes are across the whole domain.
_SLOPE, _CUTOFF_JUMP, _CUTOFF_KINK = 4.0, 3.0, 6.0
_SCALES = (0.7, 6.0)
_SHAPE_CONCENTRATION = 1.0
_MAX_ANCHORS = 2048


@dataclass(frozen=True, kw_only=True, eq=False)
class Line(Recipe):
    """The fixed coefficients are any intercept, the slope, and each cutoff's jump and kink."""

    axis: Axis
    shapes: tuple[str, ...]
    trend: bool
    sigma: float
    cutoffs: tuple[float, ...]  # encoded like x
    width_range: tuple[float, float]
    anchors: np.ndarray
    masses: np.ndarray
    is_centered: bool = False  # if so, there is no intercept

    def list_terms(self) -> Sequence[Term]:
        first, scales = int(not self.is_centered), self.scales
        intercept = Linear(
            columns=ones, slots=np.arange(1), scales=INTERCEPT * self.sigma, degrees=DEGREES
        )
        slots = first + np.arange(len(scales))
        pieces = Pieces(
            positions=self.positions,
            blocks=(self.block,),
            covariates=(self.factor,),
            anchors=self.anchors,
            masses=self.masses,
        )
        line = Linear(columns=self.columns, slots=slots, scales=scales, degrees=DEGREES)
        return [*[intercept] * first, line, pieces]

    @property
    def scales(self) -> np.ndarray:
        """The prior scales of the coefficients of `columns`."""
        scales = [_SLOPE] * self.trend + [_CUTOFF_JUMP, _CUTOFF_KINK] * len(self.cutoffs)
        return self.sigma * np.array(scales)

    @property
    def block(self) -> Block:
        return Block(None, {0: 1.0}, scales=(self.sigma * _SCALES[0], self.sigma * _SCALES[1]))

    @property
    def factor(self) -> Covariate:
        shapes = {SHAPES[name]: _SHAPE_CONCENTRATION for name in self.shapes}
        return Covariate(shapes, self.width_range)

    @property
    def line_axis(self) -> Axis:
        return self.axis

    def positions(self, x: np.ndarray) -> np.ndarray:
        return self.axis.to_unit(x[:, :1])[None].copy()

    def columns(self, x: np.ndarray) -> np.ndarray:
        """Return the centered columns of the line and the cutoffs."""
        return self._uncentered(x) - self._centers

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return self.axis.grid(n_points)

    def outline(self, draws: Draws) -> Outline:
        """Pieces whose coefficient is zero are left out."""
        is_used = (draws["pieces"][:, :, 0, SHAPE] != UNUSED) & (draws["coefficients"] != 0)
        size = 1 + np.flatnonzero(is_used.any(axis=0)).max(initial=0)
        factors, coefficients = draws["pieces"][:, :size, 0], draws["coefficients"][:, :size]
        kinds = np.full(coefficients.shape, "", dtype="U4")
        for name, shape in SHAPES.items():
            kinds[is_used[:, :size] & (factors[..., SHAPE] == shape)] = name
        fixed = draws["fixed_coefficients"][:, int(not self.is_centered) :]
        at_cutoffs = (fixed / self.scales)[:, int(self.trend) :]
        return Outline(
            kinds,
            factors[..., LOCATION],
            coefficients * np.where(kinds == "kink", 1, factors[..., DIRECTION]),
            factors[..., WIDTH],
            shapes=self.shapes,
            concentration=_SHAPE_CONCENTRATION,
            width_range=self.width_range,
            cutoffs=self.cutoffs,
            cutoff_sizes=at_cutoffs.reshape(len(fixed), len(self.cutoffs), 2),
            slopes=fixed[:, 0] if self.trend else None,
            flat_density=float(stats.t.pdf(0, DEGREES, scale=_SLOPE * self.sigma)),
        )

    def _uncentered(self, x: np.ndarray) -> np.ndarray:
        [positions] = self.positions(x)
        columns = [positions] if self.trend else []
        for cutoff in self.cutoffs:
            past = positions - self.axis.to_unit(np.array([cutoff]))
            columns += [x[:, 0] >= cutoff, np.maximum(past, 0)]
        return np.array(columns, dtype=float).reshape(len(columns), len(x)).T

    @cached_property
    def _centers(self) -> np.ndarray:
        return self.masses @ self._uncentered(self.anchors)


def find_anchors(
    axis: Axis, cutoffs: tuple[float, ...], x: np.ndarray, trials: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct values with their trials or, if those are many, the means of bins.

    Beside an intercept, centering need not be exact, and a few points are quicker than all.
    """
    if not trials.any():
        return np.array([[axis.lower], [axis.upper]]), np.ones(2)
    values, index = np.unique(x[trials > 0, 0], return_inverse=True)
    trials = np.bincount(index, trials[trials > 0])
    if len(values) <= _MAX_ANCHORS:
        return values[:, None], trials
    shares = np.linspace(0, 1, _MAX_ANCHORS // 2, endpoint=False)
    even, equal = axis.to_unit(values).searchsorted(shares), (shares * len(values)).astype(np.int64)
    starts = np.unique(np.concatenate([even, equal, values.searchsorted(cutoffs)]))
    starts = starts[starts < len(values)]
    totals = np.add.reduceat(trials, starts)
    means = np.add.reduceat((values - values[0]) * trials, starts) / totals + values[0]
    return means.clip(values[starts], values[np.append(starts[1:], 0) - 1])[:, None], totals
