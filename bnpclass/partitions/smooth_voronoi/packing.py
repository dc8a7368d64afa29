"""Between the model's variables, in the user's units, and the kernels' arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import expit, logit

from bnpclass.base.vectors import Counts
from bnpclass.partitions.family import Parameters, State
from bnpclass.partitions.geometry import MAX_COORDINATE, MetricFamily
from bnpclass.partitions.smooth_voronoi.embedding import Embedding
from bnpclass.partitions.smooth_voronoi.shared_moves import MAX_INTERCEPT, MIN_INTERCEPT
from bnpclass.partitions.smooth_voronoi.target import (
    RELEVANCE_SHAPE,
    TEMPERATURE_MU,
    TEMPERATURE_SIGMA,
    WEIGHT_SIGMA,
    Target,
)
from bnpclass.partitions.smooth_voronoi.tessellations import (
    CANDIDATE,
    COORDINATES,
    HEIGHT,
    LABEL,
    LOG_WEIGHT,
    Ensemble,
    Points,
)

# The expected sum of feature weights: in the sparsest tessellation, and per feature in the densest.
_SPARSEST, _DENSEST = 4.0, 8.0


@dataclass(frozen=True, kw_only=True, eq=False)
class Packing(MetricFamily):
    """The part of `SmoothVoronoiFamily` that its samplers need: the arrays' sizes and scales."""

    unit: float  # divides squared distances, so that they average 2 between possible centers
    n_tessellations: int
    weighted: bool
    relevance: bool
    alpha: float
    beta: float
    embedding: Embedding | None = None  # if given, `geometry` is that of its coordinates
    # For a latent term, the rows on which f is centered. It has no baseline, and f is not log odds.
    anchors: np.ndarray | None = None

    @property
    def relevance_name(self) -> str:
        """The variable's name. Plots and reports take `relevance` to be that of the covariates."""
        return "relevance" if self.embedding is None else "component_relevance"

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
        return np.empty((self.geometry.n_candidates, len(self.is_varying)))

    def coordinates(self, x: np.ndarray) -> np.ndarray:
        """Check points, and return them as `geometry` measures them."""
        x = x if self.embedding is None else self.embedding(x)
        self.geometry.check(x)
        return x

    def scaled(self, x: np.ndarray) -> np.ndarray:
        """Return coordinates whose variance over the possible centers averages 1."""
        coordinates = (x - self.geometry.origin) * self._scale
        return np.clip(coordinates, -MAX_COORDINATE, MAX_COORDINATE, order="C")

    @cached_property
    def _scale(self) -> np.ndarray:
        return self.geometry.scale * np.sqrt(self.is_varying.sum() / self.unit)

    def points(self, x: np.ndarray, candidates: np.ndarray) -> Points:
        """Arrange points for the kernels. A table gets a row for each of `candidates`."""
        if self.geometry.is_euclidean:
            return Points(
                np.array(self.scaled(self.geometry.clip(x)).T, order="C"),
                np.empty((0, len(x))),
                np.empty(0),
            )
        table = self.geometry.squared_distances(self.geometry.locate(candidates), x)
        table /= self.unit
        return Points(np.empty((0, len(x))), np.ascontiguousarray(table), np.empty(0))

    def target(self, parameters: Parameters, counts: Counts, power: float) -> Target:
        weight_sigma = WEIGHT_SIGMA if self.weighted else 0.0
        return Target(counts, float(power), *parameters, weight_sigma, self.rates)

    def draw_relevance(self, rng: np.random.Generator, ensemble: Ensemble) -> None:
        """Draw from the Gamma conditional given the Poisson feature weights."""
        shape = RELEVANCE_SHAPE + ensemble.feature_weights.sum(axis=0)
        rate = RELEVANCE_SHAPE + self.rates.sum(axis=0)
        ensemble.relevance[:] = rng.standard_gamma(shape) / rate

    def pack(self, state: State) -> Ensemble:
        """Copy the model's variables into the kernels' arrays. A latent term has no baseline."""
        count = int(state["n_cells"])
        cells = np.zeros((self.capacity, COORDINATES + len(self.is_varying)))
        used, centers = cells[:count], state["centers"][:count]
        used[:, HEIGHT], used[:, LABEL] = state["heights"][:count], state["tessellations"][:count]
        if self.weighted:
            used[:, LOG_WEIGHT] = state["log_weights"][:count]
        if self.geometry.n_candidates:
            used[:, CANDIDATE], used[:, COORDINATES:] = centers, self.sites[centers]
        else:
            used[:, COORDINATES:] = self.scaled(centers)
        if self.relevance:
            weights, relevance = state["feature_weights"], state[self.relevance_name]
        else:
            weights, relevance = np.tile(self.is_varying, (self.n_tessellations, 1)), ()
        intercept = min(max(logit(state.get("baseline", 0.5)), MIN_INTERCEPT), MAX_INTERCEPT)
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
        count, state = int(ensemble.n_cells[0]), self.draw_slots(rng)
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
            state[self.relevance_name] = ensemble.relevance.copy()
            state["feature_weights"] = ensemble.feature_weights.astype(np.int64)
        intercept, log_amplitude = ensemble.shared
        return state | {
            "n_cells": count,
            "baseline": expit(intercept),
            "amplitude": np.exp(log_amplitude),
            "temperatures": np.exp(ensemble.log_temperatures),
            "mean_heights": state["heights"].copy(),
        }

    def start(self, rng: np.random.Generator, count: int) -> State:
        # The amplitude starts low. A large one would put some points at log
        # odds so wrong that the likelihood has no curvature to guide the heights.
        state = self.draw_slots(rng) | {
            "n_cells": count,
            "baseline": rng.beta(self.alpha + 1, self.beta + 1),
            "amplitude": rng.lognormal(0.0, 0.5),
            "temperatures": rng.lognormal(TEMPERATURE_MU, TEMPERATURE_SIGMA, self.n_tessellations),
        }
        if self.relevance:
            state[self.relevance_name] = np.ones(len(self.is_varying))
            state["feature_weights"] = rng.poisson(self.rates)
        if self.anchors is not None:
            del state["baseline"]
        return state

    def draw_slots(self, rng: np.random.Generator) -> State:
        size, box = self.capacity, self.geometry.box
        state: State = {
            "heights": rng.standard_normal(size),
            "tessellations": rng.integers(self.n_tessellations, size=size),
        }
        if box is None:
            state["centers"] = rng.integers(self.geometry.n_candidates, size=size)
        else:
            state["centers"] = self.geometry.draw_in_box(rng, size)
        if self.weighted:
            state["log_weights"] = rng.normal(0, WEIGHT_SIGMA, size)
        return state
