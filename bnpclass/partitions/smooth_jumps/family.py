"""Smoothed step functions as a `Family`."""

import math
from dataclasses import dataclass

import numpy as np

from bnpclass.partitions.family import Draws, Jumps, LineFamily, Parameters, State
from bnpclass.partitions.jumps.bands import find_boxes
from bnpclass.partitions.smooth_jumps import curves, moves
from bnpclass.partitions.smooth_jumps.curves import HEIGHT, LOCATION, WIDTH, Grid
from bnpclass.partitions.smooth_jumps.guide import HeightPrior
from bnpclass.partitions.smooth_jumps.moves import WidthPrior

DIRECTIONS = {None: 0, "increasing": 1, "decreasing": -1}
_INSIDE = (1e-300, 1.0 - 1e-15)  # heights whose logarithms and complements are usable


@dataclass(frozen=True, kw_only=True, eq=False)
class SmoothJumpFamily(LineFamily):
    """The first `n_jumps` of `jumps` and `widths` are in use, in any order.

    `heights` run from the left. A monotone family sorts those in use before it reads them.
    """

    alpha: float
    beta: float
    direction: int  # 1 for increasing, -1 for decreasing, 0 for neither
    sharp_probability: float | None  # None if it is learned
    width_range: tuple[float, float]
    resolution: int  # ramps are read at multiples of 1 / resolution, or anywhere if it is 0

    count_name = "n_jumps"
    capacity_option = "max_jumps"
    moves = moves.MOVES
    marginalized = False
    default_draws = 1500

    @property
    def n_heights(self) -> int:
        return self.capacity + 1

    @property
    def width_prior(self) -> WidthPrior:
        lower, upper = map(float, self.width_range)
        if self.sharp_probability is None:
            return WidthPrior(0.5, 0.5, lower, upper)  # the urn of a uniform prior
        return WidthPrior(float(self.sharp_probability), 0.0, lower, upper)

    def start(self, rng: np.random.Generator, count: int) -> State:
        return {
            "n_jumps": count,
            "jumps": rng.random(self.capacity),
            "widths": moves.pad_widths(rng, self.width_prior, np.empty(0), self.capacity),
            "heights": rng.uniform(0.05, 0.95, self.n_heights),
        }

    def sampler(
        self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
    ) -> "SmoothJumpSampler":
        tallies = self.axis.tally(x, successes, trials)
        fine = curves.make_grid(tallies, self.resolution)
        # Data can place a ramp to about 1 / sqrt(n), so a useful rough grid keeps pace with that.
        coarse = curves.coarsen(fine, max(48, int(math.sqrt(trials.sum()) / 2)))
        return SmoothJumpSampler(self, fine, coarse, find_boxes(tallies))

    def curves(self, draws: Draws) -> np.ndarray:
        """Return each draw as a curve in the sense of `curves.py`, padded to the largest count."""
        size = int(draws["n_jumps"].max())
        used = np.arange(size + 1) <= draws["n_jumps"][:, None]
        jumps = np.where(used[:, 1:], draws["jumps"][:, :size], np.inf)
        order = np.argsort(jumps, axis=1)
        heights = draws["heights"][:, : size + 1]
        if self.direction:
            heights = self.direction * np.sort(np.where(used, self.direction * heights, 1), axis=1)
        result = np.empty((len(jumps), size + 1, 3))
        result[:, 0, LOCATION], result[:, 0, WIDTH] = -np.inf, 0.0
        result[:, 1:, LOCATION] = np.take_along_axis(jumps, order, axis=1)
        result[:, 1:, WIDTH] = np.take_along_axis(draws["widths"], order, axis=1)
        result[:, :, HEIGHT] = heights
        return result

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        positions, inverse = np.unique(self.axis.to_unit(x), return_inverse=True)
        points = np.stack([positions, curves.to_knots(positions, self.resolution)])
        counts = draws["n_jumps"].astype(np.int64)
        return curves.evaluate_curves(self.curves(draws), counts, points).take(inverse, axis=1)

    def list_jumps(self, draws: Draws) -> Jumps:
        padded = self.curves(draws)
        sizes = curves.jump_sizes(padded, draws["n_jumps"].astype(np.int64))
        locations, widths = padded[:, 1:, LOCATION], padded[:, 1:, WIDTH]
        return Jumps(
            locations, sizes, widths, self.width_prior.sharp, self.width_range[0], self.direction
        )

    def label_free(self, draws: Draws) -> Draws:
        return {"n_sharp_jumps": _is_sharp(draws).sum(axis=1)}

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        keys = positions = self.axis.to_unit(x)
        if self.resolution:  # points with the same knot and no sharp jump between share a value
            sharp = np.sort(draws["jumps"][_is_sharp(draws)])
            keys = np.rint(positions * self.resolution) + np.searchsorted(sharp, positions, "right")
        _, firsts, inverse = np.unique(keys, return_index=True, return_inverse=True)
        return super().mean(draws, x[firsts])[inverse]


def _is_sharp(draws: Draws) -> np.ndarray:
    used = np.arange(draws["widths"].shape[1]) < draws["n_jumps"][:, None]
    return used & (draws["widths"] == 0)


def choose_resolution(x: np.ndarray, trials: np.ndarray, narrowest: float) -> int:
    """Return a grid finer than the data can resolve, or 0 if x has fewer values than the grid."""
    resolution = int(max(min(4 * math.sqrt(trials.sum()), 4096), 512, 10 / narrowest))
    # The first rows usually settle it, without a sort of them all.
    has_more = any(len(np.unique(part)) > resolution for part in (x[: 4 * resolution], x))
    return resolution if has_more else 0


@dataclass(frozen=True)
class SmoothJumpSampler:
    family: SmoothJumpFamily
    fine: Grid
    coarse: Grid
    boxes: np.ndarray

    def chain(self, state: State, parameters: Parameters) -> "SmoothJumpChain":
        return SmoothJumpChain(self, state, parameters)

    def n_proposals(self, typical_count: float) -> int:
        # Many trials at each knot pin the curve down, and then rival sets of ramps trade slowly.
        trials = self.fine.successes[-1] + self.fine.failures[-1]
        most = 2 if self.family.sharp_probability == 1 else 8
        effort = min(max(math.sqrt(trials / max(len(self.fine.knots), 1)) / 3, 1), most)
        return int(effort * (30 + 12 * typical_count))


class SmoothJumpChain:
    def __init__(self, sampler: SmoothJumpSampler, state: State, parameters: Parameters) -> None:
        self.sampler, self.log_prior = sampler, parameters.log_prior
        family = sampler.family
        self.heights = HeightPrior(
            float(parameters.alpha), float(parameters.beta), family.direction
        )
        stacked = {name: np.asarray(value)[None] for name, value in state.items()}
        self.curve = family.curves(stacked)[0]
        self.curve[:, HEIGHT] = self.curve[:, HEIGHT].clip(*_INSIDE)
        self.tally = np.zeros((len(moves.MOVES), 2), dtype=np.int64)

    def advance(self, rng: np.random.Generator, n_proposals: int, power: float) -> float:
        self.curve, log_likelihood = moves.sweep(
            rng,
            self.curve,
            self.sampler.fine,
            self.sampler.coarse,
            self.sampler.boxes,
            self.log_prior,
            self.sampler.family.width_prior,
            self.heights,
            n_proposals,
            power,
            self.tally,
        )
        return log_likelihood

    def draw(self, rng: np.random.Generator) -> State:
        family, (jumps, widths, heights) = self.sampler.family, self.curve.T
        count = len(self.curve) - 1
        spare = family.capacity - count
        unused = rng.beta(self.heights.alpha, self.heights.beta, spare).clip(*_INSIDE)
        heights = np.concatenate([heights, unused])
        return {
            "n_jumps": count,
            "jumps": np.concatenate([jumps[1:], rng.random(spare)]),
            "widths": moves.pad_widths(rng, family.width_prior, widths[1:].copy(), family.capacity),
            "heights": heights,
            "mean_heights": heights,  # they have no conditional mean in closed form
        }
