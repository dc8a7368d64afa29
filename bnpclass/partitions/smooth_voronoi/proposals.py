"""Random changes to the geometry, each with the log ratio of its priors and proposals."""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import pick
from bnpclass.base.vectors import add_scaled, copy
from bnpclass.partitions.smooth_voronoi.nearby import shift_center
from bnpclass.partitions.smooth_voronoi.softmax import add_squares
from bnpclass.partitions.smooth_voronoi.target import (
    AMPLITUDE_MU,
    AMPLITUDE_SIGMA,
    BIRTH,
    DEATH,
    FEATURES,
    MOVE,
    RELEVANCE_SHAPE,
    TEMPERATURE,
    TEMPERATURE_MU,
    TEMPERATURE_SIGMA,
    Centers,
    Target,
    any_scale,
    draw_cell,
    log_normal_ratio,
)
from bnpclass.partitions.smooth_voronoi.tessellations import (
    COORDINATES,
    LOG_AMPLITUDE,
    LOG_WEIGHT,
    Ensemble,
    Points,
    Tessellation,
    measure,
)


@kernel
def choose_move(rng: np.random.Generator, target: Target) -> int:
    """Choose a move for `propose`. Births and deaths are equally likely."""
    choice = rng.random()
    if choice < 0.5:
        return int(BIRTH if choice < 0.25 else DEATH)
    if choice < 0.6:
        return int(TEMPERATURE)
    return int(FEATURES if choice > 0.85 and len(target.rates) else MOVE)


@kernel
def propose(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    target: Target,
    ensemble: Ensemble,
    old: Tessellation,
    label: int,
    n_others: int,
    move: int,
) -> tuple[Tessellation, float]:
    """Return a new tessellation, given the number of cells in all others. -inf means none."""
    size, n_tessellations = len(old.cells), len(ensemble.log_temperatures)
    if move == TEMPERATURE:
        value, log_ratio = step_temperature(rng, old.log_temperature)
        return Tessellation(old.cells, old.distances, old.feature_weights, value), log_ratio
    if move == FEATURES:
        return _with_new_features(rng, points, old, target.rates[label], ensemble.relevance)
    count = n_others + size
    if count + 1 == len(target.log_prior) if move == BIRTH else size == 0:
        return old, -np.inf
    cell = size if move == BIRTH else pick(rng, size)
    new = _resized(old, size + (move == BIRTH) - (move == DEATH), cell)
    if move == DEATH:
        return new, -log_birth_ratio(target.log_prior, count - 1, size - 1, n_tessellations)
    if move == BIRTH:
        draw_cell(rng, centers, target.weight_sigma, new.cells[cell])
        log_ratio = log_birth_ratio(target.log_prior, count, size, n_tessellations)
    else:
        step_weight(rng, target.weight_sigma, new.cells[cell])
        if rng.random() < 0.2:  # the weight alone
            return new, 0.0
        log_ratio = shift_center(rng, points, centers, old.feature_weights, new.cells[cell])
    measure(points, old.feature_weights, new.cells[cell], new.distances[cell])
    return new, log_ratio


@kernel
def log_birth_ratio(log_prior: np.ndarray, count: int, size: int, n_tessellations: int) -> float:
    """Return the counts' part of the ratio for a birth into a tessellation of `size` cells."""
    log_prior_ratio = log_prior[count + 1] - log_prior[count]
    return log_prior_ratio + math.log((count + 1) / (n_tessellations * (size + 1)))


@kernel
def step_weight(rng: np.random.Generator, weight_sigma: float, cell: np.ndarray) -> None:
    """Take an autoregressive step in a cell's log weight, which is reversible for its prior."""
    step = any_scale(rng, 2.0)
    cell[LOG_WEIGHT] *= math.sqrt(1 - step**2)
    cell[LOG_WEIGHT] += step * weight_sigma * rng.standard_normal()


@kernel
def step_temperature(rng: np.random.Generator, old: float) -> tuple[float, float]:
    """Return a new log temperature, and the log ratio."""
    new = old + 3 * any_scale(rng, 3.0) * rng.standard_normal()
    return new, log_normal_ratio(new, old, TEMPERATURE_MU, TEMPERATURE_SIGMA)


@kernel
def step_amplitude(rng: np.random.Generator, ensemble: Ensemble) -> float:
    old = ensemble.shared[LOG_AMPLITUDE]
    new = ensemble.shared[LOG_AMPLITUDE] = old + any_scale(rng, 2.0) * rng.standard_normal()
    return log_normal_ratio(new, old, AMPLITUDE_MU, AMPLITUDE_SIGMA)


@kernel
def step_relevance(rng: np.random.Generator, rates: np.ndarray, ensemble: Ensemble) -> float:
    """Step in some log relevances, and thin or add to their weights, which keeps those Poisson."""
    relevance, weights, log_ratio = ensemble.relevance, ensemble.feature_weights, 0.0
    chance = any_scale(rng, math.log(len(relevance)))
    for feature in range(len(relevance)):
        if rng.random() < chance:
            step = 0.7 * rng.standard_normal()
            change = relevance[feature] * math.expm1(step)
            log_ratio += RELEVANCE_SHAPE * (step - change)
            relevance[feature] += change
            for label in range(len(weights)):
                if step > 0:
                    weights[label, feature] += rng.poisson(change * rates[label, feature])
                else:
                    weights[label, feature] = _thin(rng, weights[label, feature], math.exp(step))
    return log_ratio


@kernel
def step_features(
    rng: np.random.Generator,
    weights: np.ndarray,
    rates: np.ndarray,
    relevance: np.ndarray,
    change: np.ndarray,
) -> bool:
    """Drop a fraction of the weights' units and add as many, which keeps their Poisson prior.

    The difference is left in `change`. Return whether there is any.
    """
    expected = 0.0
    for feature in range(len(weights)):
        expected += rates[feature] * relevance[feature]
    fraction = min(1.0, 3 * math.sqrt(expected) * any_scale(rng, 2.5) / expected)
    # Drawing the gaps between arrivals and between losses takes a random number for each alone.
    hazard, is_changed = -math.log1p(-fraction), False
    arrival, loss = rng.standard_exponential(), np.floor(rng.standard_exponential() / hazard)
    for feature in range(len(weights)):
        arrival -= fraction * rates[feature] * relevance[feature]
        loss -= weights[feature]
        change[feature] = 0.0
        while arrival < 0:
            change[feature] += 1
            arrival += rng.standard_exponential()
        while loss < 0:
            change[feature] -= 1
            loss += 1 + np.floor(rng.standard_exponential() / hazard)
        is_changed |= change[feature] != 0
    return is_changed


@kernel
def _with_new_features(
    rng: np.random.Generator,
    points: Points,
    old: Tessellation,
    rates: np.ndarray,
    relevance: np.ndarray,
) -> tuple[Tessellation, float]:
    weights, change = old.feature_weights.copy(), np.empty(len(rates))
    if not step_features(rng, weights, rates, relevance, change):
        return old, -np.inf
    add_scaled(weights, 1.0, change, weights)
    distances = old.distances.copy()
    for cell in range(len(distances)):
        add_squares(points.columns, change, old.cells[cell][COORDINATES:], distances[cell])
    return Tessellation(old.cells, distances, weights, old.log_temperature), 0.0


@kernel
def _thin(rng: np.random.Generator, units: float, chance: float) -> float:
    """Draw from a binomial distribution with few trials."""
    kept = 0.0
    for _ in range(int(units)):
        kept += rng.random() < chance
    return kept


@kernel
def _resized(old: Tessellation, size: int, gap: int) -> Tessellation:
    """Return a copy with `size` cells. If that is one fewer, the last cell moves to `gap`."""
    cells = np.zeros((size, old.cells.shape[1]))
    distances = np.empty((size, old.distances.shape[1]))
    for cell in range(min(size, len(old.cells))):
        source = size if cell == gap and size < len(old.cells) else cell
        copy(old.cells[source], cells[cell])
        copy(old.distances[source], distances[cell])
    return Tessellation(cells, distances, old.feature_weights, old.log_temperature)
