"""The piecewise prior for one covariate as a `Family`."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from scipy import stats
from scipy.special import expit

from bnpclass.partitions.family import Draws, Jumps, LineFamily, Outline, State, blocks
from bnpclass.partitions.piecewise import moves
from bnpclass.partitions.piecewise.kernel import by_covariate, draw_pieces
from bnpclass.partitions.piecewise.latent import LatentPieces
from bnpclass.partitions.piecewise.line import DEGREES, LineKernel, LineSampler, summarize
from bnpclass.partitions.piecewise.piece_prior import Block, Covariate, PiecePrior, tabulate
from bnpclass.partitions.piecewise.pieces import (
    DIRECTION,
    JUMP,
    KINK,
    LOCATION,
    NO_MASK,
    RAMP,
    SHAPE,
    UNUSED,
    WIDTH,
    find_centers,
    sum_pieces,
)

SHAPES = {"jump": JUMP, "ramp": RAMP, "kink": KINK}
# Scales of the Student-t priors, in units of `sigma`. Slopes are across the whole domain.
_INTERCEPT, _SLOPE, _CUTOFF_JUMP, _CUTOFF_KINK = 5.0, 4.0, 3.0, 6.0
_SCALES = (0.7, 6.0)
_SHAPE_CONCENTRATION = 1.0
_MASKS = np.array([NO_MASK])


@dataclass(frozen=True, kw_only=True, eq=False)
class PiecewiseFamily(LineFamily):
    """f is fixed columns plus pieces, with the state that `kernel.py` describes.

    The fixed columns are an intercept unless the term is latent, the trend, and then a jump and a
    kink for each cutoff. Their coefficients are Student-t with `DEGREES` and `fixed_scales`.
    """

    shapes: tuple[str, ...]
    trend: bool
    sigma: float
    cutoffs: tuple[float, ...]  # encoded like x
    width_range: tuple[float, float]
    anchors: np.ndarray  # the values of x on which columns are centered, as one column
    masses: np.ndarray  # and their weights, with a sum of one
    is_latent: bool = False  # if not, `evaluate` returns the probability whose log odds are f

    count_name = "n_pieces"
    capacity_option = "max_pieces"
    moves = moves.MOVES
    marginalized = False
    learns_baseline = True
    derived_names = ("centers",)

    @property
    def n_heights(self) -> int:
        return self.capacity

    @property
    def fixed_scales(self) -> np.ndarray:
        scales = [_INTERCEPT] * (not self.is_latent) + [_SLOPE] * self.trend
        return self.sigma * np.array(scales + [_CUTOFF_JUMP, _CUTOFF_KINK] * len(self.cutoffs))

    def positions(self, x: np.ndarray) -> np.ndarray:
        """Return what the factors read, with a row per point."""
        return self.axis.to_unit(x)[:, None]

    def fixed(self, x: np.ndarray) -> np.ndarray:
        """Return the fixed columns, with a row per point."""
        intercept = np.ones((len(x), int(not self.is_latent)))
        return np.hstack([intercept, self._uncentered(x) - self._fixed_centers])

    def piece_prior(self, log_counts: np.ndarray) -> PiecePrior:
        """Return the prior of the pieces, given the log prior of their count."""
        scales = self.sigma * _SCALES[0], self.sigma * _SCALES[1]
        shapes = {SHAPES[name]: _SHAPE_CONCENTRATION for name in self.shapes}
        block = Block(log_counts, {0: 1.0}, scales=scales)
        return tabulate([block], [Covariate(shapes, self.width_range)], self.capacity)

    def kernel(self, x: np.ndarray, log_counts: np.ndarray) -> LineKernel:
        """Return the kernel whose rows are `x`."""
        return LineKernel(
            self.piece_prior(log_counts),
            self.positions(x),
            self.fixed(x),
            self.fixed_scales,
            anchors=None if np.array_equal(self.anchors, x) else self.positions(self.anchors),
            masses=self.masses,
        )

    def latent_kernel(self, x: np.ndarray) -> LatentPieces:
        """Return the kernel for the rows of a PyMC model."""
        self.axis.check_inside(x)
        return LatentPieces(self.kernel(x, np.zeros(1)))

    def start(self, rng: np.random.Generator, count: int) -> State:
        """Draw everything else from the prior, given the count."""
        state = draw_pieces(rng, self.piece_prior(np.zeros(1)), [count])
        scales = self.fixed_scales
        return state | {"fixed_coefficients": scales * rng.standard_t(DEGREES, len(scales))}

    def sampler(self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Any:
        summary = summarize(self.axis, self.cutoffs, x, successes, trials)
        return LineSampler(summary, lambda log_counts: self.kernel(summary.x, log_counts))

    def centers(self, draws: Draws) -> np.ndarray:
        """Return the pieces' means over the anchors, for draws that do not hold them."""
        if "centers" in draws:
            return draws["centers"]
        counts, pieces = draws["n_pieces"].astype(np.int64), np.ascontiguousarray(draws["pieces"])
        anchors = by_covariate(self.positions(self.anchors))
        return find_centers(counts, pieces, _MASKS, anchors, self.masses)

    def predictor(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return f on the link scale, with shape (draws, points)."""
        arrays = map(np.ascontiguousarray, (draws["pieces"], draws["coefficients"]))
        counts, positions = draws["n_pieces"].astype(np.int64), by_covariate(self.positions(x))
        f = sum_pieces(counts, *arrays, self.centers(draws), _MASKS, positions)
        f += draws["fixed_coefficients"] @ self.fixed(x).T
        return f

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        f = self.predictor(draws, x)
        return f if self.is_latent else expit(f, out=f)

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        values, inverse = np.unique(x[:, 0], return_inverse=True)
        draws, result = draws | {"centers": self.centers(draws)}, np.empty(len(values))
        for block in blocks(len(values), len(draws["n_pieces"])):
            result[block] = self.evaluate(draws, values[block, None]).mean(axis=0)
        return result[inverse]

    def list_jumps(self, draws: Draws) -> Jumps:
        outline = self.outline(draws)
        locations = np.where(outline.kinds == "", np.inf, outline.locations)
        widths = np.where(outline.kinds == "kink", np.inf, outline.widths)
        order = locations.argsort(axis=1)
        arrays = (np.take_along_axis(one, order, 1) for one in (locations, outline.sizes, widths))
        sharp = ("jump" in self.shapes) / len(self.shapes)
        return Jumps(next(arrays), next(arrays), next(arrays), sharp, self.width_range[0])

    def outline(self, draws: Draws) -> Outline:
        slopes = draws["fixed_coefficients"][:, int(not self.is_latent)] if self.trend else None
        first = int(not self.is_latent) + self.trend
        at_cutoffs = (draws["fixed_coefficients"] / self.fixed_scales)[:, first:]
        return outline_of(
            draws["pieces"],
            draws["coefficients"],
            shapes=self.shapes,
            concentration=_SHAPE_CONCENTRATION,
            width_range=self.width_range,
            cutoffs=self.cutoffs,
            cutoff_sizes=at_cutoffs.reshape(len(at_cutoffs), len(self.cutoffs), 2),
            slopes=slopes,
            flat_density=float(stats.t.pdf(0, DEGREES, scale=_SLOPE * self.sigma)),
            is_latent=self.is_latent,
        )

    def _uncentered(self, x: np.ndarray) -> np.ndarray:
        positions = self.axis.to_unit(x)
        columns = [positions] if self.trend else []
        for cutoff in self.cutoffs:
            past = positions - self.axis.to_unit(np.array([cutoff]))
            columns += [x[:, 0] >= cutoff, np.maximum(past, 0)]
        return np.array(columns, dtype=float).reshape(len(columns), len(x)).T

    @cached_property
    def _fixed_centers(self) -> np.ndarray:
        return self.masses @ self._uncentered(self.anchors)


def outline_of(pieces: np.ndarray, coefficients: np.ndarray, **fields: Any) -> Outline:
    """Describe draws of pieces with one factor each. Those with a zero coefficient are left out."""
    is_used = (pieces[:, :, 0, SHAPE] != UNUSED) & (coefficients != 0)
    size = 1 + np.flatnonzero(is_used.any(axis=0)).max(initial=0)
    factors, coefficients = pieces[:, :size, 0], coefficients[:, :size]
    kinds = np.full(coefficients.shape, "", dtype="U4")
    for name, shape in SHAPES.items():
        kinds[is_used[:, :size] & (factors[..., SHAPE] == shape)] = name
    sizes = coefficients * np.where(kinds == "kink", 1, factors[..., DIRECTION])
    return Outline(kinds, factors[..., LOCATION], sizes, factors[..., WIDTH], **fields)
