"""The smoothed Voronoi prior, frozen to a data set."""

from dataclasses import dataclass
from functools import cached_property
from typing import ClassVar

import numpy as np
from scipy.special import expit, logit

from bnpclass.partitions.family import Draws, Family, State, blocks
from bnpclass.partitions.geometry import Geometry
from bnpclass.partitions.smooth_voronoi import target
from bnpclass.partitions.smooth_voronoi.sampler import SmoothVoronoiSampler
from bnpclass.partitions.smooth_voronoi.shared_moves import MAX_INTERCEPT, MIN_INTERCEPT
from bnpclass.partitions.smooth_voronoi.tessellations import (
    CANDIDATE,
    COORDINATES,
    HEIGHT,
    LABEL,
    LOG_WEIGHT,
    Ensemble,
    Points,
    log_odds,
)

# The expected sum of feature weights: in the sparsest tessellation, and per feature in the densest.
_SPARSEST, _DENSEST = 4.0, 8.0
_MAX_COORDINATE = 1e100  # so that squares stay finite
_CACHED_DRAWS = 2048  # makes blocks of as many points, which stay in the processor's cache


@dataclass(frozen=True, kw_only=True, eq=False)
class SmoothVoronoiFamily(Family):
    """Cells that each belong to one of `n_tessellations`, whose smoothed heights add up."""

    geometry: Geometry
    unit: float  # divides squared distances, so that they average 2 between possible centers
    n_tessellations: int
    weighted: bool
    relevance: bool
    alpha: float
    beta: float

    count_name: ClassVar[str] = "n_cells"
    capacity_option: ClassVar[str] = "max_cells"
    moves: ClassVar[tuple[str, ...]] = target.MOVES
    marginalized: ClassVar[bool] = False
    learns_baseline: ClassVar[bool] = True
    default_draws: ClassVar[int] = 400
    default_tune: ClassVar[int] = 150
    max_r_hat: ClassVar[float] = 1.05
    min_ess: ClassVar[float] = 100

    @property
    def n_heights(self) -> int:
        return self.capacity

    @property
    def n_candidates(self) -> int:
        return 0 if self.geometry.candidates is None else len(self.geometry.candidates)

    @cached_property
    def is_varying(self) -> np.ndarray:
        """A flag per coordinate. A metric other than the Euclidean has no coordinates."""
        return self.geometry.scale > 0 if self.geometry.is_euclidean else np.zeros(0, dtype=bool)

    @cached_property
    def rates(self) -> np.ndarray:
        """The prior mean of each tessellation's weight on each feature, from dense to sparse."""
        if not self.relevance:
            return np.empty((0, 0))
        n_varying = self.is_varying.sum()
        sums = np.geomspace(_DENSEST * n_varying, _SPARSEST, self.n_tessellations)
        return np.outer(sums, self.is_varying / n_varying)

    @cached_property
    def sites(self) -> np.ndarray:
        """The candidates' scaled coordinates."""
        if self.geometry.is_euclidean and self.geometry.candidates is not None:
            return self.scaled(self.geometry.candidates)
        return np.empty((self.n_candidates, len(self.is_varying)))

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Return coordinates whose variance over the possible centers averages 1."""
        coordinates = (x - self.geometry.origin) * self._scale
        return np.clip(coordinates, -_MAX_COORDINATE, _MAX_COORDINATE, order="C")

    @cached_property
    def _scale(self) -> np.ndarray:
        return self.geometry.scale * np.sqrt(self.is_varying.sum() / self.unit)

    def points(self, x: np.ndarray, candidates: np.ndarray) -> Points:
        """Arrange points for the kernels. A table gets a row for each of `candidates`."""
        if self.geometry.is_euclidean:
            return Points(
                np.array(self.scaled(self.geometry.clip(x)).T, order="C"), np.empty((0, len(x)))
            )
        table = self.geometry.squared_distances(self.geometry.locate(candidates), x)
        table /= self.unit
        return Points(np.empty((0, len(x))), np.ascontiguousarray(table))

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return self.geometry.grid(x, n_points)

    def start(self, rng: np.random.Generator, count: int) -> State:
        # The amplitude starts low. A large one would put some points at log
        # odds so wrong that the likelihood has no curvature to guide the heights.
        state = self._draw_slots(rng) | {
            "n_cells": count,
            "baseline": rng.beta(self.alpha + 1, self.beta + 1),
            "amplitude": rng.lognormal(0.0, 0.5),
            "temperatures": rng.lognormal(
                target.TEMPERATURE_MU, target.TEMPERATURE_SIGMA, self.n_tessellations
            ),
        }
        if self.relevance:
            state["relevance"] = np.ones(len(self.is_varying))
            state["feature_weights"] = rng.poisson(self.rates)
        return state

    def sampler(
        self, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
    ) -> SmoothVoronoiSampler:
        return SmoothVoronoiSampler(self, x, successes, trials)

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        self.geometry.check(x)
        counts, used = draws["n_cells"], np.zeros(0, dtype=np.int64)
        if not self.geometry.is_euclidean:
            in_use = np.arange(self.capacity) < counts[:, None]
            used = np.union1d(draws["centers"][in_use], [0])
        result = np.empty((len(counts), len(x)))
        for block in blocks(len(x), max(len(used), _CACHED_DRAWS)):
            points = self.points(x[block], used)
            for draw in range(len(counts)):
                ensemble = self.pack({name: values[draw] for name, values in draws.items()})
                ensemble.cells[:, CANDIDATE] = np.searchsorted(used, ensemble.cells[:, CANDIDATE])
                result[draw, block] = log_odds(points, ensemble)
        return expit(result, out=result)

    def pack(self, state: State) -> Ensemble:
        """Copy the model's variables into the kernels' arrays."""
        count = int(state["n_cells"])
        cells = np.zeros((self.capacity, COORDINATES + len(self.is_varying)))
        used, centers = cells[:count], state["centers"][:count]
        used[:, HEIGHT], used[:, LABEL] = state["heights"][:count], state["tessellations"][:count]
        if self.weighted:
            used[:, LOG_WEIGHT] = state["log_weights"][:count]
        if self.n_candidates:
            used[:, CANDIDATE], used[:, COORDINATES:] = centers, self.sites[centers]
        else:
            used[:, COORDINATES:] = self.scaled(centers)
        if self.relevance:
            weights, relevance = state["feature_weights"], state["relevance"]
        else:
            weights, relevance = np.tile(self.is_varying, (self.n_tessellations, 1)), ()
        intercept = min(max(logit(state["baseline"]), MIN_INTERCEPT), MAX_INTERCEPT)
        return Ensemble(
            n_cells=np.array([count], dtype=np.int64),
            cells=cells,
            feature_weights=np.array(weights, dtype=float, order="C"),
            log_temperatures=np.log(state["temperatures"], dtype=float),
            relevance=np.array(relevance, dtype=float),
            shared=np.array([intercept, np.log(state["amplitude"])]),
        )

    def unpack(self, rng: np.random.Generator, ensemble: Ensemble) -> State:
        """Invert `pack`, with the cells in random order and prior draws in the unused slots."""
        count, state = int(ensemble.n_cells[0]), self._draw_slots(rng)
        used = ensemble.cells[rng.permutation(count)]
        state["heights"][:count], state["tessellations"][:count] = used[:, HEIGHT], used[:, LABEL]
        if self.weighted:
            state["log_weights"][:count] = used[:, LOG_WEIGHT]
        if self.geometry.box is None:
            state["centers"][:count] = used[:, CANDIDATE]
        else:
            varying = self.is_varying
            shifts = used[:, COORDINATES:][:, varying] / self._scale[varying]
            state["centers"][:count, varying] = self.geometry.origin[varying] + shifts
            np.clip(state["centers"], *self.geometry.open_box, out=state["centers"])
        if self.relevance:
            state["relevance"] = ensemble.relevance.copy()
            state["feature_weights"] = ensemble.feature_weights.astype(np.int64)
        intercept, log_amplitude = ensemble.shared
        return state | {
            "n_cells": count,
            "baseline": expit(intercept),
            "amplitude": np.exp(log_amplitude),
            "temperatures": np.exp(ensemble.log_temperatures),
            "mean_heights": state["heights"].copy(),
        }

    def _draw_slots(self, rng: np.random.Generator) -> State:
        size, box = self.capacity, self.geometry.box
        state: State = {
            "heights": rng.standard_normal(size),
            "tessellations": rng.integers(self.n_tessellations, size=size),
        }
        if box is None:
            state["centers"] = rng.integers(self.n_candidates, size=size)
        else:
            lower, upper = self.geometry.open_box
            state["centers"] = rng.uniform(lower, upper, (size, box.shape[1]))
        if self.weighted:
            state["log_weights"] = rng.normal(0, target.WEIGHT_SIGMA, size)
        return state


def distance_unit(geometry: Geometry, x: np.ndarray) -> float:
    """Return half the mean squared distance between two possible centers, or 1 if that is 0."""
    candidates = geometry.candidates
    if candidates is None:
        unit = np.sum((np.ptp(geometry.open_box, axis=0) * geometry.scale) ** 2) / 12
    elif geometry.is_euclidean:
        unit = geometry.standardized(candidates).var(axis=0).sum()
    else:
        probes = candidates[:: 1 + len(candidates) // 256]
        if geometry.is_precomputed:
            unit = np.mean(x[np.ix_(candidates, probes)] ** 2) / 2
        else:
            unit = geometry.squared_distances(probes, candidates).mean() / 2
    return float(unit) or 1.0
