"""The piecewise prior for a table as a `Family`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy.special import expit, softmax

from bnpclass.base import limits
from bnpclass.base.messages import mention
from bnpclass.partitions.family import Draws, Family, State, blocks
from bnpclass.partitions.piecewise import moves
from bnpclass.partitions.piecewise.kernel import draw_pieces
from bnpclass.partitions.piecewise.latent import LatentPieces
from bnpclass.partitions.piecewise.piece_prior import Block, Covariate, PiecePrior, tabulate
from bnpclass.partitions.piecewise.pieces import (
    JUMP,
    KINK,
    NO_MASK,
    STRAIGHT,
    SUBSET,
    find_centers,
    sum_pieces,
)
from bnpclass.partitions.tables.design import Design, Feature
from bnpclass.partitions.tables.kernel import DEGREES, CountSampler, TableKernel, n_proposals
from bnpclass.partitions.tables.sampler import TableSampler, merge_rows
from bnpclass.partitions.tables.scales import Scales

# Ranges of log-uniform scales, and the intercept's scale, in units of `sigma`.
_PIECE_SCALES, _SLOPE_SCALES, _LEVEL_SCALES, _INTERCEPT = (0.5, 6.0), (0.02, 2.0), (0.03, 2.0), 5.0
_ORDERS = (0.4, 0.4, 0.2)
_WIDTHS, _LANDMARK_WIDTHS = (0.1, 1.5), (0.05, 0.7)
_CONCENTRATION = 10.0  # of all covariates' shares together, with at most 1 for each
_LANDMARK_CONCENTRATION = 5.0  # at the least: distances help most among many measurements
_MASKS = np.array([NO_MASK])
_N_ROWS = 2048  # evaluated at a time


class _Points(NamedTuple):
    """Points as the design arranges them."""

    positions: np.ndarray
    columns: np.ndarray
    levels: np.ndarray


@dataclass(frozen=True, kw_only=True, eq=False)
class TableFamily(Family):
    """f is fixed columns, levels' effects and pieces, with the state that `kernel.py` describes.

    The state adds `fixed_scales`. With several classes each has its own f and row of
    `fixed_coefficients`, and `class_pieces` says how many of the pieces, in order, are whose.
    """

    design: Design
    shapes: tuple[str, ...]
    max_order: int
    sigma: float
    anchors: np.ndarray  # the encoded rows on which pieces are centered
    masses: np.ndarray  # and their weights, with a sum of one
    n_classes: int = 2
    focus: int = 0  # of several classes, the one whose probability `evaluate` returns
    is_latent: bool = False  # if not, `evaluate` returns a probability

    count_name = "n_pieces"
    capacity_option = "max_pieces"
    moves = moves.MOVES
    marginalized = False
    learns_baseline = True
    derived_names = ("centers",)
    default_draws = 250
    default_tune = 50
    max_r_hat = 1.05
    min_ess = 100
    n_checked = 40
    checks_count = False  # a few large pieces and many small ones give the same f

    @property
    def n_heights(self) -> int:
        return self.capacity

    @property
    def scales(self) -> Scales:
        ranges = np.array([_SLOPE_SCALES] + [_LEVEL_SCALES] * len(self.design.wide))
        return Scales(self.design.groups, self.sigma * ranges, self.sigma * _INTERCEPT, DEGREES)

    def piece_prior(self, log_counts: np.ndarray) -> PiecePrior:
        """Return the prior of the pieces, given the log prior of their count."""
        features = self.design.features
        covariates = [self._factor_prior(feature) for feature in features]
        used = [j for j, feature in enumerate(features) if feature.varies] or [0]
        shares = dict.fromkeys(used, min(1.0, _CONCENTRATION / len(used)))
        if n_landmarks := len(self.design.landmarks):
            covariates.append(
                Covariate({max(self._shapes): 1.0}, _LANDMARK_WIDTHS, 2 * n_landmarks)
            )
            shares[len(features)] = max(_LANDMARK_CONCENTRATION, len(self.design.measured))
        scales = self.sigma * _PIECE_SCALES[0], self.sigma * _PIECE_SCALES[1]
        block = Block(log_counts, shares, _ORDERS[: self.max_order], scales)
        return tabulate([block], covariates, self.capacity)

    def start(self, rng: np.random.Generator, count: int) -> State:
        """Draw everything else from the prior, given the count."""
        state = draw_pieces(rng, self.piece_prior(np.zeros(1)), [count])
        fixed_scales = self.scales.draw(rng)
        scales = self.scales.by_coefficient(fixed_scales)
        fixed = scales * rng.standard_t(DEGREES, len(scales))
        return state | {"fixed_scales": fixed_scales, "fixed_coefficients": fixed}

    def sampler(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Any:
        """With several classes, `successes` holds each row's class."""
        if self.n_classes > 2:
            data = merge_rows(x, successes, trials[None], self.n_classes)
        else:
            data = merge_rows(x, np.c_[[0, 1]], np.array([trials - successes, successes]), 2)
        totals = data.counts.sum(axis=0)
        if totals.sum() > max(5000, 5 * len(totals)):
            if self.n_classes == 2 and len(self.design.groups) <= limits.MAX_FIXED_COLUMNS:
                return CountSampler(self.kernel(data.x, totals), data.counts[1], totals)
            if totals.sum() > max(limits.MAX_REPEATED_TRIALS, 5 * len(totals)):
                raise ValueError(
                    f"The rows stand for {totals.sum():,.0f} trials. With several classes or "
                    f"very many levels the limit is {limits.MAX_REPEATED_TRIALS:,}, or 5 per "
                    "distinct row. Fit a sample of the trials, or one class against the rest."
                )
        return TableSampler(self.design, self.piece_prior(np.zeros(1)), self.scales, data)

    def kernel(self, x: np.ndarray, masses: np.ndarray | None = None) -> TableKernel:
        """Return the kernel for rows that are the anchors, or that stand for them with `masses`."""
        design, points = self.design, self._arrange(x)
        check_columns(len(design.groups))
        effects = np.arange(design.n_columns, len(design.groups))
        flags = (points.levels[:, :, None] == effects).any(axis=0)
        fixed = np.hstack([points.columns.T, flags]) - self._fixed_centers
        is_own = masses is not None or self._is_anchors(x)
        return TableKernel(
            self.scales,
            self.piece_prior(np.zeros(1)),
            points.positions.T,
            fixed,
            anchors=None if is_own else self._at_anchors.positions.T,
            masses=self.masses if masses is None else masses,
        )

    def latent_kernel(self, x: np.ndarray) -> LatentPieces:
        """Return the kernel for the rows of a PyMC model."""
        return _LatentTable(self.kernel(x))

    def functions(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return f with shape (draws, points, functions): one function, or one per class."""
        counts = draws["n_pieces"].astype(np.int64)
        pieces, coefficients = map(np.ascontiguousarray, (draws["pieces"], draws["coefficients"]))
        centers = draws.get("centers")
        if centers is None:
            centers = find_centers(counts, pieces, _MASKS, self._at_anchors.positions, self.masses)
        fixed, owners = draws["fixed_coefficients"], np.zeros(coefficients.shape, np.int64)
        if self.n_classes > 2:
            for ends in draws["class_pieces"].cumsum(axis=1).T:
                owners += np.arange(self.capacity) >= ends[:, None]
        else:
            fixed = fixed[:, None]
        f = np.empty((fixed.shape[1], len(counts), len(x)))
        is_anchors = len(counts) == 1 and self._is_anchors(x)  # as in each draw of a PyMC model
        size = len(x) + 1 if is_anchors else _N_ROWS
        for start in range(0, len(x), size):
            points = self._at_anchors if is_anchors else self._arrange(x[start : start + size])
            for k, part in enumerate(f[:, :, start : start + size]):
                own = coefficients * (owners == k)
                part[:] = sum_pieces(counts, pieces, own, centers, _MASKS, points.positions)
                part += fixed[:, k, : len(points.columns)] @ points.columns
                for levels in points.levels:
                    part += fixed[:, k, levels] * (levels >= 0)
        return np.moveaxis(f, 0, 2) - (fixed @ self._fixed_centers)[:, None]

    def predictor(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the one function, with shape (draws, points)."""
        return self.functions(draws, x)[:, :, 0]

    def probabilities(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return several classes' probabilities, with shape (draws, points, classes)."""
        return softmax(self.functions(draws, x), axis=2)

    def outputs(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.probabilities(draws, x) if self.n_classes > 2 else super().outputs(draws, x)

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        if self.n_classes > 2:
            parts = blocks(max(len(x), 1), self.n_classes * len(draws["n_pieces"]))
            return np.hstack([self.probabilities(draws, x[one])[:, :, self.focus] for one in parts])
        f = self.predictor(draws, x)
        return f if self.is_latent else expit(f, out=f)

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        result = np.empty(len(x))
        for block in blocks(len(x), len(draws["n_pieces"])):
            result[block] = self.evaluate(draws, x[block]).mean(axis=0)
        return result

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        knots = self.design.features[0].knots
        is_line = x.shape[1] == 1 and len(knots) > 1
        return np.linspace(knots[0], knots[-1], n_points)[:, None] if is_line else x

    def probes(self, x: np.ndarray, n_points: int) -> np.ndarray:
        probes = super().probes(x, self.n_checked)[:n_points]
        return np.unique(probes[~np.isnan(probes)])[:, None] if x.shape[1] == 1 else probes

    @property
    def _shapes(self) -> dict[int, float]:
        """A straight ramp has a kink at each end, so lone kinks are needed only without ramps."""
        shapes = {JUMP: 1.0} if "jump" in self.shapes else {}
        if "ramp" in self.shapes or "kink" in self.shapes:
            shapes[STRAIGHT if "ramp" in self.shapes else KINK] = 3.0
        return shapes

    def _factor_prior(self, feature: Feature) -> Covariate:
        if feature.is_nominal:
            return Covariate({SUBSET: 1.0}, n_levels=feature.n_codes)
        return Covariate(self._shapes if len(feature.knots) > 2 else {JUMP: 1.0}, _WIDTHS)

    def _arrange(self, x: np.ndarray) -> _Points:
        design, values = self.design, self.design.values(x)
        return _Points(design.positions(values), design.columns(values), design.levels(values))

    def _is_anchors(self, x: np.ndarray) -> bool:
        return np.array_equal(x, self.anchors, equal_nan=True)

    @cached_property
    def _at_anchors(self) -> _Points:
        return self._arrange(self.anchors)

    @cached_property
    def _fixed_centers(self) -> np.ndarray:
        """What is taken off each fixed column, so that a latent term averages exactly zero."""
        centers = np.zeros(len(self.design.groups))
        if self.is_latent:
            _, columns, levels = self._at_anchors
            centers[: len(columns)] = columns @ self.masses
            for row in levels:
                centers += np.bincount(row[row >= 0], self.masses[row >= 0], len(centers))
        return centers


class _LatentTable(LatentPieces):
    def n_proposals(self, typical_count: float) -> int:
        return n_proposals(typical_count)


def check_columns(n_columns: int) -> None:
    """Refuse a regression whose every sweep would take the cube of too large a number."""
    if n_columns > limits.MAX_FIXED_COLUMNS:
        raise ValueError(
            f"The covariates and their levels need {n_columns:,} slopes, and the limit is "
            f"{limits.MAX_FIXED_COLUMNS:,}. "
            + mention("Use fewer covariates, or {trend=False} to do without slopes.")
        )
