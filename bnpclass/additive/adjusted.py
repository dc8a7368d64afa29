"""The recipe for an exposure with adjusters and clusters.

    f = intercept + curve(exposure) + departure_level(exposure) + adjusters + offset + clusters

The fixed coefficients are the intercept and the exposure's, the same again within each level of
`by`, the adjusters' columns, and the levels of adjusters that have many. Blocks of pieces follow
the same order. All fixed coefficients are Student-t. Only the adjusters' may be shrunk by a learned
scale, where the events are too few for them.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np

from bnpclass.additive.adjusters import WIDE, Adjusters
from bnpclass.additive.baselines import FAR, condense, normal_rule
from bnpclass.additive.clusters import Cells, Means, level_codes
from bnpclass.additive.donors import Donors
from bnpclass.additive.extra import Extra
from bnpclass.additive.line import Line
from bnpclass.additive.recipe import DEGREES, INTERCEPT, Recipe
from bnpclass.base.limits import MAX_COUNT
from bnpclass.engine.kernel import State
from bnpclass.inputs import covariates
from bnpclass.inputs.roles import Roles
from bnpclass.terms.columns import is_binary, typical_change
from bnpclass.terms.levels import Levels
from bnpclass.terms.linear import Linear, Offset, ones
from bnpclass.terms.pieces.prior import Block, Covariate
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import JUMP, KINK, NO_MASK, RAMP
from bnpclass.terms.smooth import Smooth, find_centers, polynomials
from bnpclass.terms.sum import Sum
from bnpclass.terms.term import Draws, LearnedScale, StandingTerm, Term

LEVEL_RATIO = 0.25  # P(M + 1) / P(M) for the pieces that one level of `by` adds to the shared ones
_LEVEL_SHARE = 0.4  # of the exposure's prior scales, for a level's departure from the shared curve
# A wider ramp would only repeat the adjuster's slope. Such idle pieces pile up and mix slowly.
_ADJUSTER = Covariate({JUMP: 1.0, RAMP: 1.0, KINK: 1.0}, widths=(0.1, 0.8))
_ADJUSTER_SCALES = (0.6, 3.0)
_ADJUSTER_RATIO = 0.65
_CLUSTER_SD = LearnedScale.from_half_normal("cluster_sd", 2.0)
_LEVEL_SCALE = LearnedScale.from_half_normal("level_scales", 2.0)
# A few of many adjusters may matter far more than the rest.
_SHRUNK: dict[str, Any] = {"degrees": 3.0, "learned": LearnedScale("adjuster_scale", 0.02, WIDE)}
_MAX_SHARES = 60  # levels of an exposure, up to which clusters' shares of them are adjusters
_NO_PIECES = np.zeros(1)
_linear, _levels = partial(Linear, degrees=DEGREES), partial(Levels, degrees=DEGREES)


@dataclass(frozen=True, kw_only=True, eq=False)
class Adjusted(Recipe):
    """The anchors are the training rows, over which means are standardized."""

    roles: Roles
    line: Line | None  # the exposure's own recipe, unless it is a category without order
    adjusters: Adjusters
    anchors: np.ndarray
    masses: np.ndarray
    extra: Extra | None = None
    sigma: float = 1.0  # the factor on all prior scales but those of `line`, which has its own
    center: float = 0.0
    cells: tuple[Cells, ...] = ()
    means: tuple[Means, ...] = ()
    donors: Donors | None = None

    def list_terms(self) -> Sequence[Term]:
        adjusters, terms = self.adjusters, [*self._exposure_terms, *self._adjuster_terms()]
        offsets, first = self.roles.features("offset"), 0
        terms += [Offset(j, self.masses @ self.anchors[:, j]) for j in offsets]
        for k, column in enumerate(self.groupings):
            slots = first + np.arange(len(column.categories))
            codes = partial(self.owner_codes, k, False)
            terms.append(
                Levels(codes=codes, slots=slots, learned=_CLUSTER_SD, variable="cluster_effects")
            )
            first += len(slots)
        for one in self.means:
            terms += one.terms(partial(self.owner_codes, one.owner, one.is_adjuster), self._varying)
        n_own = sum(isinstance(term, Smooth) for term in terms)
        for j in range(len(adjusters.curved) * adjusters.smooth):
            position = partial(adjusters.position, j)
            centers = find_centers(*position(self.anchors), self.masses)
            place = self.n_curves + j, self.n_curves, NO_MASK
            terms.append(Smooth.number(n_own + j, position, centers, place=place))
        n_scaled = len(self._exposure_terms)
        others = (
            t.scaled(self.sigma) if isinstance(t, StandingTerm) else t for t in terms[n_scaled:]
        )
        return [*terms[:n_scaled], *others, self._pieces()]

    @cached_property
    def groupings(self) -> list[covariates.Covariate]:
        """What has random intercepts: the user's groupings, and then the cells of several."""
        return [*self.roles.playing("groups"), *(one.grouping(self.roles) for one in self.cells)]

    def owner_codes(self, owner: int, is_adjuster: bool, x: np.ndarray) -> np.ndarray:
        """Return each row's cluster in one of `groupings`, or its level of a column, or -1."""
        roles, n_given = self.roles, self.roles.roles.count("groups")
        if is_adjuster:
            return level_codes(roles, owner, x)
        if owner >= n_given:
            return self.cells[owner - n_given].codes(roles, x)
        return x[:, roles.features("groups")[owner]].astype(np.int64)

    def means_of(self, grouping: int) -> Means | None:
        """Return a grouping's means, if the exposure is compared within its clusters."""
        return next((m for m in self.means if m.owner == grouping and not m.is_adjuster), None)

    def cluster_variances(self, draws: Draws, is_new: bool) -> list[np.ndarray]:
        return [
            sd**2 + (means.variance(draws, is_new) if (means := self.means_of(k)) else 0.0)
            for k, sd in enumerate(draws["cluster_sd"].T if self.groupings else ())
        ]

    def varying_by_kind(self, x: np.ndarray) -> list[np.ndarray]:
        """Return the columns that have means: the exposure's, its shape's and the adjusters'."""
        flags, line, n_levels = self._flags(x), self.line, len(self.roles.columns[0].categories)
        if line is None:
            levels = np.arange(int(n_levels == 2), n_levels if n_levels <= _MAX_SHARES else 0)
            own = 1.0 * (level_codes(self.roles, 0, x)[:, None] == levels)
        else:
            own = np.hstack([line.positions(x).T, *([line.raw_column(x)] if line.raw else [])])
        shape = [
            flag[:, None] * own for flag in flags.T if len(own.T) * len(flags.T) <= _MAX_SHARES
        ]
        if line is not None and self.is_curved:
            shape += [polynomials(own[:, 0])[:2].T, x[:, :1] >= np.array(line.cutoffs)]
        return [own, np.hstack([own[:, :0], *shape]), np.hstack([flags, self.adjusters.fixed(x)])]

    @cached_property
    def is_curved(self) -> bool:
        """Whether the exposure has pieces. Unordered levels or a pair of values need none."""
        return self.line is not None and not is_binary(self.anchors[:, 0])

    @cached_property
    def exposure_scales(self) -> np.ndarray:
        """The prior scales of the intercept and the exposure's fixed coefficients."""
        if self.line is None:
            n_levels = len(self.roles.columns[0].categories)
            return self.sigma * np.append(INTERCEPT, np.full(n_levels, WIDE))
        scales = np.append(INTERCEPT * self.line.sigma, self.line.scales)
        if self.line.trend:
            [positions] = self.line.positions(self.anchors)
            scales[1] = self.line.sigma * WIDE / typical_change(positions, self.masses)
        return scales

    @property
    def level_scales(self) -> np.ndarray:
        """The same for a level's departure from the shared curve."""
        return np.append(self.sigma * WIDE, _LEVEL_SHARE * self.exposure_scales[1:])

    @property
    def n_curves(self) -> int:
        """The number of the exposure's blocks, which is also the index of the adjusters'."""
        return 1 + len(self.roles.levels)

    def rest(self, kernel: Sum, state: State, f: np.ndarray) -> np.ndarray:
        return f - kernel.part(state, self._is_own, self.n_curves)

    def derive(self, kernel: Sum, state: State, f: np.ndarray) -> State:
        """Condense the rows' f less the exposure's part, with new extra effects for their own."""
        far = FAR if self.sigma == 1 and not self.center else np.inf  # f may have any units
        nodes, shares = condense(self.rest(kernel, state, f), kernel.parts.masses, far)
        variables = self.coefficients.scatter(state) if self.extra else {}
        derived = super().derive(kernel, state, f)
        if np.any(variables.get("has_extra")):
            [effects], [weights] = normal_rule(variables["extra_sd"])
            effects = effects + derived.get("extra_shift", 0.0)
            nodes, shares = condense(
                np.add.outer(nodes, effects).ravel(), np.outer(shares, weights).ravel(), far
            )
        return derived | {"baselines": nodes, "baseline_shares": shares}

    @cached_property
    def _is_own(self) -> np.ndarray:
        """Which of the values are the exposure's, or extra effects."""
        result = self.coefficients.is_optional_level.copy()
        for term in self._exposure_terms:
            result[self.coefficients.places(term)] = True
        return result

    @cached_property
    def _exposure_terms(self) -> list[Any]:
        shared, own, line = self.exposure_scales, self.level_scales, self.line
        slots, flags = (
            np.arange(self.n_curves * len(shared)).reshape(self.n_curves, -1),
            self.roles.features("by"),
        )
        terms: list[Any] = [
            _linear(columns=ones, slots=slots[0, :1], scales=shared[0]),
            _linear(columns=self._flags, slots=slots[1:, 0], scales=own[0]),
        ]
        if line is not None:
            raw = line.sigma * WIDE * math.sqrt(12)  # the raw column has a variance of 1 / 12
            terms += (
                line.lines(slots[0, 1:], shared[1:], raw, 0) + [line.smooth_term(0)] * line.smooth
            )
            for k, flag in enumerate(flags, 1):
                terms += line.lines(slots[k, 1:], own[1:], _LEVEL_SHARE * raw, k, flag)
                terms += [
                    line.smooth_term(k, flag, presence=LEVEL_RATIO, place=(0, k, k))
                ] * line.smooth
            return terms
        kind: Any = (_levels, "codes") if self.roles.columns[0].is_coded else (_linear, "columns")
        terms.append(kind[0](slots=slots[0, 1:], scales=shared[1], **{kind[1]: self._categories}))
        cells = kind[0](slots=slots[1:, 1:].ravel(), scales=own[1], **{kind[1]: self._cells})
        return terms + [cells] * bool(len(flags))

    def _adjuster_terms(self) -> list[Term]:
        roles, adjusters = self.roles, self.adjusters
        first, scales = self.n_curves * len(self.exposure_scales), adjusters.fixed_scales
        prior = {"scales": scales} if adjusters.propensities is None else _SHRUNK
        slots = first + np.arange(len(scales))
        terms: list[Term] = [_linear(columns=adjusters.fixed, slots=slots, **prior)]
        first += len(scales)
        for j, column in enumerate(roles.columns):
            if roles.roles[j] == "adjust" and column.is_coded:
                slots = first + np.arange(len(column.categories))
                prior = {"learned": _LEVEL_SCALE} if j in adjusters.pooled else {"scales": WIDE}
                terms.append(_levels(codes=partial(self._codes, column), slots=slots, **prior))
                first += len(slots)
        if adjusters.propensities is not None and adjusters.propensities.size:
            slots = first + np.arange(adjusters.propensities.shape[1])
            terms.append(_linear(columns=adjusters.propensity, slots=slots, scales=WIDE))
        return terms

    def _varying(self, x: np.ndarray) -> np.ndarray:
        return np.hstack(self.varying_by_kind(x))

    def _pieces(self) -> Pieces:
        n_curved, exposure = len(self.adjusters.curved), _ADJUSTER
        shared = level = Block(_NO_PIECES, {0: 1.0})
        if self.line is not None and self.is_curved:
            exposure, shared = self.line.factor, self.line.block_with_gap(self.n_curves + n_curved)
            level = self.line.block._replace(log_counts=_geometric(LEVEL_RATIO))
        adjusters = Block(
            _geometric(_ADJUSTER_RATIO) if n_curved else _NO_PIECES,
            {self.n_curves + j: 1.0 for j in range(n_curved)} or {0: 1.0},
            scales=(self.sigma * _ADJUSTER_SCALES[0], self.sigma * _ADJUSTER_SCALES[1]),
        )
        levels = [level._replace(mask=mask) for mask in range(1, self.n_curves)]
        gaps = self.line.gap_factors if self.line else []
        return Pieces(
            positions=self._positions,
            blocks=(shared, *levels, adjusters),
            covariates=(exposure, *[_ADJUSTER] * (len(levels) + n_curved), *gaps),
            anchors=self.anchors,
            masses=self.masses,
        )

    def _positions(self, x: np.ndarray) -> np.ndarray:
        """Return what pieces read: the exposure, a mask per level, curved adjusters, any gap."""
        exposure = np.zeros((1, len(x))) if self.line is None else self.line.positions(x)
        return np.array(
            [
                *exposure,
                *self._flags(x).T,
                *(self.adjusters.position(j, x)[0] for j in range(len(self.adjusters.curved))),
                *(self.line.gap_positions(x) if self.line else ()),
            ]
        )

    def _codes(self, column: covariates.Covariate, x: np.ndarray) -> np.ndarray:
        return x[:, self.roles.features_of(column)[0]]

    def _flags(self, x: np.ndarray) -> np.ndarray:
        return x[:, self.roles.features("by")]

    def _categories(self, x: np.ndarray) -> np.ndarray:
        """Return a categorical exposure's codes or, if its levels are few, its flags."""
        return x[:, 0] if self.roles.columns[0].is_coded else x[:, self.roles.features("x")]

    def _cells(self, x: np.ndarray) -> np.ndarray:
        """Do the same for its pairs with the levels of `by`."""
        flags, exposure = self._flags(x), self.roles.columns[0]
        if exposure.is_coded:
            return flags.argmax(axis=1) * len(exposure.categories) + x[:, 0]
        return np.hstack([flag[:, None] * self._categories(x) for flag in flags.T])


def _geometric(ratio: float) -> np.ndarray:
    return np.log1p(-ratio) + np.arange(MAX_COUNT + 1) * np.log(ratio)
