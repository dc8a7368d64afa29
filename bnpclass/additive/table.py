"""The recipe for a table: shrunk slopes and levels' effects, and products of pieces."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bnpclass.additive.design import Design, Feature
from bnpclass.additive.donors import Donors
from bnpclass.additive.extra import Extra
from bnpclass.additive.recipe import INTERCEPT, Recipe
from bnpclass.terms.levels import Levels
from bnpclass.terms.linear import Linear, ones
from bnpclass.terms.pieces.prior import Block, Covariate
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import JUMP, KINK, STRAIGHT, SUBSET
from bnpclass.terms.term import LearnedScale, Term

DEGREES = 2.0  # of freedom of the fixed coefficients, of which a few may be far the largest
# Ranges of log-uniform scales, in units of `sigma`.
_PIECE_SCALES, _SLOPE_SCALES, _LEVEL_SCALES = (0.5, 6.0), (0.02, 2.0), (0.03, 2.0)
_ORDERS = (0.4, 0.4, 0.2)
_WIDTHS, _LANDMARK_WIDTHS = (0.1, 1.5), (0.05, 0.7)
_CONCENTRATION = 10.0  # of all covariates' shares together, with at most 1 for each
_LANDMARK_CONCENTRATION = 5.0  # at the least: distances help most among many measurements


@dataclass(frozen=True, kw_only=True, eq=False)
class Table(Recipe):
    """The fixed coefficients are any intercept, the slopes, and the levels of wide categories."""

    design: Design
    shapes: tuple[str, ...]
    max_order: int
    sigma: float
    anchors: np.ndarray
    masses: np.ndarray
    n_classes: int = 2  # three or more have a predictor each
    is_centered: bool = False  # if so, there is no intercept, and every term averages zero
    center: float = 0.0
    donors: Donors | None = None
    extra: Extra | None = None

    def list_terms(self) -> Sequence[Term]:
        design, first = self.design, int(not self.is_centered)
        intercept = Linear(
            columns=ones, slots=np.arange(1), scales=INTERCEPT * self.sigma, degrees=DEGREES
        )
        terms: list[Term] = [intercept] * first
        for j in [None, *design.wide]:
            limits = _SLOPE_SCALES if j is None else _LEVEL_SCALES
            slots = first + np.arange(design.n_slopes if j is None else design.features[j].n_levels)
            learned, first = (
                LearnedScale("fixed_scales", *np.multiply(self.sigma, limits)),
                first + len(slots),
            )
            prior: dict[str, Any] = {"slots": slots, "degrees": DEGREES, "learned": learned}
            if j is None or self.is_centered:  # effects that are tied to their mean are columns
                terms.append(Linear(columns=partial(self._columns, j), **prior))
            else:
                terms.append(Levels(codes=design.features[j].codes, **prior))
        return [*terms, self._pieces()]

    @property
    def n_outputs(self) -> int:
        return self.n_classes if self.n_classes > 2 else 1

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        feature = self.design.features[0]
        if x.shape[1] > 1 or len(feature.knots) < 2 or feature.n_levels:
            return x
        return np.linspace(feature.knots[0], feature.knots[-1], n_points)[:, None]

    def _pieces(self) -> Pieces:
        features = self.design.features
        covariates = [self._factor(feature) for feature in features]
        used = [j for j, feature in enumerate(features) if feature.varies] or [0]
        shares = dict.fromkeys(used, min(1.0, _CONCENTRATION / len(used)))
        if n_landmarks := len(self.design.landmarks):
            shape = {max(self._shapes): 1.0}
            covariates.append(Covariate(shape, _LANDMARK_WIDTHS, 2 * n_landmarks))
            shares[len(features)] = max(_LANDMARK_CONCENTRATION, len(self.design.measured))
        scales = self.sigma * _PIECE_SCALES[0], self.sigma * _PIECE_SCALES[1]
        return Pieces(
            positions=self.design.positions,
            blocks=(Block(None, shares, _ORDERS[: self.max_order], scales),),
            covariates=tuple(covariates),
            anchors=self.anchors,
            masses=self.masses,
        )

    @property
    def _shapes(self) -> dict[int, float]:
        """A straight ramp has a kink at each end, so lone kinks are needed only without ramps."""
        shapes = {JUMP: 1.0} if "jump" in self.shapes else {}
        if "ramp" in self.shapes or "kink" in self.shapes:
            shapes[STRAIGHT if "ramp" in self.shapes else KINK] = 3.0
        return shapes

    def _factor(self, feature: Feature) -> Covariate:
        if feature.is_nominal:
            return Covariate({SUBSET: 1.0}, n_levels=feature.n_codes)
        return Covariate(self._shapes if len(feature.knots) > 2 else {JUMP: 1.0}, _WIDTHS)

    def _columns(self, wide: int | None, x: np.ndarray) -> np.ndarray:
        columns = self._uncentered(wide, x)
        return columns - self._centers[wide] if self.is_centered else columns

    def _uncentered(self, wide: int | None, x: np.ndarray) -> np.ndarray:
        """Return the slopes' columns, or the flags of one wide category."""
        if wide is None:
            return self.design.slopes(x)
        feature = self.design.features[wide]
        return 1.0 * (feature.codes(x)[:, None] == np.arange(feature.n_levels))

    @cached_property
    def _centers(self) -> dict[int | None, np.ndarray]:
        return {
            j: self.masses @ self._uncentered(j, self.anchors) for j in [None, *self.design.wide]
        }
