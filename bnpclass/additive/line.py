"""The recipe for one covariate: an intercept, a line, known cutoffs, a smooth term and pieces."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
from scipy import stats

from bnpclass.additive.extra import Extra
from bnpclass.additive.recipe import DEGREES, INTERCEPT, Recipe
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Draws, Outline, cutoff_gaps
from bnpclass.terms.linear import Linear, ones
from bnpclass.terms.pieces.prior import Block, Covariate
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import (
    COVARIATE,
    DIRECTION,
    JUMP,
    KINK,
    LOCATION,
    RAMP,
    SHAPE,
    UNUSED,
    WIDTH,
)
from bnpclass.terms.smooth import Smooth, find_centers
from bnpclass.terms.term import Choice, Term

SHAPES = {"jump": JUMP, "ramp": RAMP, "kink": KINK}
# Scales of the Student-t priors, in units of `sigma`. Slopes are across the whole domain.
_SLOPE, _CUTOFF_JUMP, _CUTOFF_KINK = 4.0, 3.0, 6.0
_SCALES = (0.7, 6.0)
_SHAPE_CONCENTRATION = 1.0
_MAX_ANCHORS = 2048
_CONTROL_SHARE = 1 / 6  # of the pieces are jumps between a zero control and the next value
_FIXED = 1e6  # a Dirichlet concentration at which shares are not learned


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
    smooth: bool = False
    # The center, unit and limits of x, if a line in x itself may stand in for the line on the axis.
    raw: tuple[float, ...] = ()
    extends: bool = False  # whether the curve goes on beyond the domain, and does not stay level
    extra: Extra | None = None
    center: float = 0.0
    control_gap: float = 0.0  # from a zero control to the next value, if there is such a control
    cutoff_side: str = "above"  # of a value exactly at a cutoff

    def list_terms(self) -> Sequence[Term]:
        first, scales = int(not self.is_centered), self.scales
        intercept = Linear(
            columns=ones, slots=np.arange(1), scales=INTERCEPT * self.sigma, degrees=DEGREES
        )
        slots = first + np.arange(len(scales))
        pieces = Pieces(
            positions=self._all_positions,
            blocks=(self.block_with_gap(1),),
            covariates=(self.factor, *self.gap_factors),
            anchors=self.anchors,
            masses=self.masses,
        )
        lines = self.lines(slots, scales, self.raw_scale, 0)
        return [*[intercept] * first, *lines, *[self.smooth_term(0)] * self.smooth, pieces]

    def lines(
        self,
        slots: np.ndarray,
        scales: np.ndarray,
        raw_scale: float,
        number: int,
        flag: int | None = None,
    ) -> list[Term]:
        """Return the terms of `columns` and of any raw line, times the column `flag` of x."""
        factors, choice = np.ones((2, len(slots))), self._choice if self.raw else None
        factors[1, :1] = 0.0
        term = partial(Linear, degrees=DEGREES, choice=choice)
        terms: list[Term] = [
            term(
                columns=partial(_masked, self.columns, flag),
                slots=slots,
                scales=scales,
                factors=factors,
            )
        ]
        raw = partial(term, columns=partial(_masked, self.raw_column, flag), variable="raw_slopes")
        return terms + [
            raw(slots=np.array([number]), scales=raw_scale, factors=np.c_[[0.0, 1.0]])
        ] * bool(self.raw)

    def smooth_term(self, number: int, flag: int | None = None, **options: Any) -> Smooth:
        """Return the smooth term, times the column `flag` of x."""
        return Smooth.number(
            number, partial(self._flagged, flag), self._smooth_centers, self.sigma, **options
        )

    @property
    def raw_scale(self) -> float:
        return self.sigma * _SLOPE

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

    def block_with_gap(self, row: int) -> Block:
        """Return `block`, where pieces read any `gap_positions` from this row.

        A uniform place would seldom fall beside a control, which is where a jump is likeliest.
        """
        shares = {0: _FIXED * (1 - _CONTROL_SHARE), row: _FIXED * _CONTROL_SHARE}
        return self.block._replace(shares=shares) if self.control_gap else self.block

    @property
    def gap_factors(self) -> list[Covariate]:
        return [Covariate({JUMP: 1.0})] if self.control_gap else []

    def gap_positions(self, x: np.ndarray) -> np.ndarray:
        """Return a row that runs from 0 to 1 across the control's gap, or no row."""
        rows = [(x[:, 0] / self.control_gap).clip(0, 1)] if self.control_gap else []
        return np.array(rows).reshape(len(rows), len(x))

    @property
    def line_axis(self) -> Axis:
        return self.axis

    def positions(self, x: np.ndarray) -> np.ndarray:
        return np.array([(self.axis.extended if self.extends else self.axis.to_unit)(x[:, 0])])

    def raw_column(self, x: np.ndarray) -> np.ndarray:
        """Return x, centered, in units in which an even spread would have a range of one."""
        center, unit, lower, upper = self.raw
        return (x[:, :1].clip(lower, upper) - center) / unit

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
        slopes = (
            fixed[:, 0] + (draws["raw_slopes"][:, 0] if self.raw else 0) if self.trend else None
        )
        locations, in_gap = factors[..., LOCATION].copy(), factors[..., COVARIATE] > 0
        locations[in_gap] = self.axis.to_unit(locations[in_gap] * self.control_gap)
        return Outline(
            kinds,
            locations,
            coefficients * np.where(kinds == "kink", 1, factors[..., DIRECTION]),
            factors[..., WIDTH],
            shapes=self.shapes,
            width_range=self.width_range,
            cutoffs=self.cutoffs,
            cutoff_side=self.cutoff_side,
            cutoff_sizes=at_cutoffs.reshape(len(fixed), len(self.cutoffs), 2),
            slopes=slopes,
            is_smooth=draws["smooth_coefficients"].any(axis=1) if self.smooth else None,
            is_raw=draws["line_is_raw"][:, 0] > 0 if self.raw else None,
            control_share=_CONTROL_SHARE * bool(self.control_gap),
            flat_density=float(stats.t.pdf(0, DEGREES, scale=_SLOPE * self.sigma)),
        )

    def _all_positions(self, x: np.ndarray) -> np.ndarray:
        return np.vstack([self.positions(x), self.gap_positions(x)])

    def _flagged(self, flag: int | None, x: np.ndarray) -> Any:
        return self.positions(x)[0], 1.0 if flag is None else x[:, flag]

    @cached_property
    def _choice(self) -> Choice:
        return Choice("line_is_raw", np.full(2, 0.5))

    @cached_property
    def _smooth_centers(self) -> np.ndarray:
        return find_centers(self.positions(self.anchors)[0], self.masses)

    def _uncentered(self, x: np.ndarray) -> np.ndarray:
        [positions] = self.positions(x)
        columns = [positions] if self.trend else []
        for cutoff in cutoff_gaps(self.cutoffs, self.cutoff_side)[:, 1]:
            past = positions - self.axis.to_unit(np.array([cutoff]))
            columns += [x[:, 0] >= cutoff, np.maximum(past, 0)]
        return np.array(columns, dtype=float).reshape(len(columns), len(x)).T

    @cached_property
    def _centers(self) -> np.ndarray:
        return self.masses @ self._uncentered(self.anchors)


def _masked(
    columns: Callable[[np.ndarray], np.ndarray], flag: int | None, x: np.ndarray
) -> np.ndarray:
    return columns(x) if flag is None else columns(x) * x[:, [flag]]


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
