"""Metropolis-Hastings within one tessellation under the binomial likelihood, with the heights kept.

A visit holds the distances of that tessellation's cells alone, so memory does not grow with the
whole count. docs/smooth-voronoi-sampler.md derives each ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.partitions.kernels import accept, pick
from bnpclass.partitions.smooth_voronoi import softmax
from bnpclass.partitions.smooth_voronoi.nearby import shift_center
from bnpclass.partitions.smooth_voronoi.proposals import (
    log_birth_ratio,
    renew_features,
    step_temperature,
    step_weight,
)
from bnpclass.partitions.smooth_voronoi.softmax import add_scaled, blend, copy, fill_share
from bnpclass.partitions.smooth_voronoi.target import (
    BIRTH,
    DEATH,
    FEATURES,
    MOVE,
    RAISE,
    REWEIGHT,
    TEMPERATURE,
    Centers,
    Target,
    any_scale,
    draw_cell,
    log_normal_ratio,
)
from bnpclass.partitions.smooth_voronoi.tessellations import (
    HEIGHT,
    LABEL,
    LOG_WEIGHT,
    N_SPARE,
    NO_CELL,
    Ensemble,
    Points,
    Tessellation,
    gain,
    inverse_temperature,
    measure,
    members,
)

N_BIRTHS_OR_DEATHS, N_CELL_UPDATES, N_FEATURE_UPDATES = N_SPARE - 1, 3, 2
_N_STAGES = N_BIRTHS_OR_DEATHS + N_CELL_UPDATES + N_FEATURE_UPDATES + 1
PROPOSALS_PER_VISIT = N_BIRTHS_OR_DEATHS + 5 * N_CELL_UPDATES + N_FEATURE_UPDATES + 1

# The rows of `Visit.rows`, each with a number per point.
OFFSET, VALUE, TRIAL, REST, SHARE, TRIAL_SHARE, LEAST, TOTAL = range(8)
# The entries of `Visit.numbers`.
LOG_LIKELIHOOD, GAIN, FACTOR = range(3)


class Visit(NamedTuple):
    """One tessellation, taken out of the ensemble. The log odds are OFFSET + GAIN * VALUE."""

    size: np.ndarray  # one integer
    cells: np.ndarray  # the row after the last cell holds a proposed one
    distances: np.ndarray
    rows: np.ndarray
    numbers: np.ndarray
    by_cell: np.ndarray  # room for a row of sharpnesses and a row of heights
    counts: softmax.Counts
    power: float
    tally: np.ndarray


@kernel
def visit_tessellation(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    target: Target,
    ensemble: Ensemble,
    label: int,
    log_odds: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Update everything that belongs to one tessellation, and `log_odds` with it.

    A coin chooses between the order of the moves and its mirror, which makes the visit reversible.
    """
    visit = _take_out(points, target, ensemble, label, log_odds, tally)
    weights, is_mirrored = ensemble.feature_weights[label], rng.random() < 0.5
    for step in range(_N_STAGES):
        stage = _N_STAGES - 1 - step if is_mirrored else step
        if stage < N_BIRTHS_OR_DEATHS:
            _change_count(rng, points, centers, target, ensemble, weights, visit)
        elif stage < N_BIRTHS_OR_DEATHS + N_CELL_UPDATES:
            _update_cell(rng, points, centers, weights, target.weight_sigma, visit)
        elif stage == _N_STAGES - 1:
            change_temperature(rng, ensemble, label, visit)
        elif len(target.rates):
            change_features(rng, points, ensemble, label, target.rates[label], visit)
    _put_back(visit, ensemble, label, log_odds)


@inner_kernel
def _change_count(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    target: Target,
    ensemble: Ensemble,
    feature_weights: np.ndarray,
    visit: Visit,
) -> None:
    size, n_tessellations = visit.size[0], len(ensemble.log_temperatures)
    count = ensemble.n_cells[0] + size
    if rng.random() < 0.5:
        if count + 1 < len(target.log_prior):
            draw_cell(rng, centers, target.weight_sigma, visit.cells[size])
            measure(points, feature_weights, visit.cells[size], visit.distances[size])
            birth(rng, visit, log_birth_ratio(target.log_prior, count, size, n_tessellations))
    elif size > 0:
        death(rng, visit, -log_birth_ratio(target.log_prior, count - 1, size - 1, n_tessellations))


@inner_kernel
def birth(rng: np.random.Generator, visit: Visit, log_count_ratio: float) -> None:
    """Add the proposed cell, whose center and weight came from the prior, at a likely height."""
    rows, new = visit.rows, visit.size[0]
    _leave_out(visit, new)
    mean, deviation = _guess_height(visit)
    height = mean + deviation * rng.standard_normal()
    blend(rows[REST], rows[SHARE], height, rows[TRIAL])
    if _decide(rng, visit, log_count_ratio + _log_height_ratio(height, mean, deviation), BIRTH):
        visit.cells[new, HEIGHT] = height
        visit.size[0] += 1


@inner_kernel
def death(rng: np.random.Generator, visit: Visit, log_count_ratio: float) -> None:
    """Remove a random cell."""
    cell, last = pick(rng, visit.size[0]), visit.size[0] - 1
    _leave_out(visit, cell)
    mean, deviation = _guess_height(visit)
    log_height_ratio = _log_height_ratio(visit.cells[cell, HEIGHT], mean, deviation)
    copy(visit.rows[REST], visit.rows[TRIAL])
    if _decide(rng, visit, log_count_ratio - log_height_ratio, DEATH):
        _copy_cell(visit, last, cell)
        visit.size[0] = last


@inner_kernel
def _update_cell(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    feature_weights: np.ndarray,
    weight_sigma: float,
    visit: Visit,
) -> None:
    """Make several proposals for a random cell, which share the softmax of the other cells."""
    if visit.size[0] == 0:
        return
    cell, spare, is_mirrored = pick(rng, visit.size[0]), visit.size[0], rng.random() < 0.5
    proposed = visit.cells[spare]
    _leave_out(visit, cell)
    for step in range(4):
        stage = 3 - step if is_mirrored else step
        if stage < 2:
            copy(visit.cells[cell], proposed)
            log_proposal_ratio = shift_center(rng, points, centers, feature_weights, proposed)
            measure(points, feature_weights, proposed, visit.distances[spare])
            replace_cell(rng, visit, cell, log_proposal_ratio, MOVE)
        elif stage == 2 and weight_sigma > 0:
            _copy_cell(visit, cell, spare)
            step_weight(rng, weight_sigma, proposed)
            replace_cell(rng, visit, cell, 0.0, REWEIGHT)
        elif stage == 3:
            _, deviation = _guess_height(visit)
            for _ in range(2):
                change_height(rng, visit, cell, 2.5 * deviation * any_scale(rng, 1.0))


@inner_kernel
def replace_cell(
    rng: np.random.Generator, visit: Visit, cell: int, log_proposal_ratio: float, move: int
) -> None:
    """Put the proposed cell in the place of the one left out."""
    rows, spare = visit.rows, visit.size[0]
    _fill_share(visit, spare, rows[TRIAL_SHARE])
    blend(rows[REST], rows[TRIAL_SHARE], visit.cells[spare, HEIGHT], rows[TRIAL])
    if _decide(rng, visit, log_proposal_ratio, move):
        _copy_cell(visit, spare, cell)
        copy(rows[TRIAL_SHARE], rows[SHARE])


@inner_kernel
def change_height(rng: np.random.Generator, visit: Visit, cell: int, step: float) -> None:
    """Take a random-walk step in the height of the cell left out."""
    old = visit.cells[cell, HEIGHT]
    new = old + step * rng.standard_normal()
    blend(visit.rows[REST], visit.rows[SHARE], new, visit.rows[TRIAL])
    if _decide(rng, visit, log_normal_ratio(new, old, 0.0, 1.0), RAISE):
        visit.cells[cell, HEIGHT] = new


@inner_kernel
def change_temperature(
    rng: np.random.Generator, ensemble: Ensemble, label: int, visit: Visit
) -> None:
    """Take a random-walk step in the log temperature."""
    new, log_prior_ratio = step_temperature(rng, ensemble.log_temperatures[label])
    factor = inverse_temperature(new, ensemble.feature_weights[label])
    _mix(visit, visit.distances, factor, NO_CELL, visit.rows[TRIAL])
    if _decide(rng, visit, log_prior_ratio, TEMPERATURE):
        ensemble.log_temperatures[label], visit.numbers[FACTOR] = new, factor


@kernel
def change_features(
    rng: np.random.Generator,
    points: Points,
    ensemble: Ensemble,
    label: int,
    rates: np.ndarray,
    visit: Visit,
) -> None:
    """Renew a random part of the feature weights, in a way reversible for their Poisson prior."""
    size, weights = visit.size[0], ensemble.feature_weights[label]
    old = Tessellation(
        visit.cells[:size], visit.distances[:size], weights, ensemble.log_temperatures[label]
    )
    new, log_ratio = renew_features(rng, points, old, rates, ensemble.relevance)
    if log_ratio == -np.inf:
        return
    factor = inverse_temperature(new.log_temperature, new.feature_weights)
    _mix(visit, new.distances, factor, NO_CELL, visit.rows[TRIAL])
    if _decide(rng, visit, log_ratio, FEATURES):
        copy(new.feature_weights, weights)
        visit.numbers[FACTOR] = factor
        for cell in range(size):
            copy(new.distances[cell], visit.distances[cell])


@inner_kernel
def _decide(rng: np.random.Generator, visit: Visit, log_other_ratios: float, move: int) -> bool:
    """Weigh the value in the row TRIAL against the present one, and keep it if accepted."""
    rows, numbers = visit.rows, visit.numbers
    new = softmax.log_likelihood(visit.counts, rows[OFFSET], numbers[GAIN], rows[TRIAL])
    log_likelihood_ratio = visit.power * (new - numbers[LOG_LIKELIHOOD])
    if not accept(rng, log_likelihood_ratio + log_other_ratios, visit.tally, move):
        return False
    numbers[LOG_LIKELIHOOD] = new
    copy(rows[TRIAL], rows[VALUE])
    return True


@inner_kernel
def _guess_height(visit: Visit) -> tuple[float, float]:
    """Return a Normal approximation, somewhat too wide, to the height of the cell left out."""
    rows = visit.rows
    linear, curvature = softmax.expand_in_height(
        visit.counts, rows[OFFSET], visit.numbers[GAIN], rows[REST], rows[SHARE]
    )
    precision = 1 + visit.power * curvature
    return visit.power * linear / precision, 1.2 / math.sqrt(precision)


@inner_kernel
def _log_height_ratio(height: float, mean: float, deviation: float) -> float:
    """Return the log of a new height's prior density over its proposal density."""
    return (((height - mean) / deviation) ** 2 - height**2) / 2 + math.log(deviation)


@inner_kernel
def _leave_out(visit: Visit, cell: int) -> None:
    """Fill the rows REST and SHARE, so that VALUE with this cell is a blend with its height."""
    _mix(visit, visit.distances, visit.numbers[FACTOR], cell, visit.rows[REST])
    _fill_share(visit, cell, visit.rows[SHARE])


@inner_kernel
def _mix(visit: Visit, distances: np.ndarray, factor: float, skip: int, out: np.ndarray) -> None:
    """Find the tessellation's value without the cell `skip`, and keep the denominator."""
    sharpness, heights = visit.by_cell[0], visit.by_cell[1][: visit.size[0]]
    for cell in range(len(heights)):
        sharpness[cell] = factor * math.exp(visit.cells[cell, LOG_WEIGHT])
        heights[cell] = visit.cells[cell, HEIGHT]
    softmax.mix(distances, sharpness, heights, skip, visit.rows[LEAST], visit.rows[TOTAL], out)


@inner_kernel
def _fill_share(visit: Visit, cell: int, out: np.ndarray) -> None:
    sharpness = visit.numbers[FACTOR] * math.exp(visit.cells[cell, LOG_WEIGHT])
    fill_share(visit.distances[cell], sharpness, visit.rows[LEAST], visit.rows[TOTAL], out)


@inner_kernel
def _copy_cell(visit: Visit, source: int, destination: int) -> None:
    copy(visit.cells[source], visit.cells[destination])
    copy(visit.distances[source], visit.distances[destination])


@kernel
def _take_out(
    points: Points,
    target: Target,
    ensemble: Ensemble,
    label: int,
    log_odds: np.ndarray,
    tally: np.ndarray,
) -> Visit:
    slots, weights, kept = members(ensemble, label), ensemble.feature_weights[label], 0
    cells = np.empty((len(slots) + N_SPARE, ensemble.cells.shape[1]))
    distances, by_cell = np.empty((len(cells), len(log_odds))), np.empty((2, len(cells)))
    for cell, slot in enumerate(slots):
        copy(ensemble.cells[slot], cells[cell])
        measure(points, weights, cells[cell], distances[cell])
    for slot in range(ensemble.n_cells[0]):
        if ensemble.cells[slot, LABEL] != label:
            copy(ensemble.cells[slot], ensemble.cells[kept])
            kept += 1
    size, rows, numbers = np.empty(1, np.int64), np.empty((8, len(log_odds))), np.empty(3)
    size[0], ensemble.n_cells[0] = ensemble.n_cells[0] - kept, kept
    visit = Visit(
        size, cells, distances, rows, numbers, by_cell, target.counts, target.power, tally
    )

    numbers[GAIN] = gain(ensemble)
    numbers[FACTOR] = inverse_temperature(ensemble.log_temperatures[label], weights)
    _mix(visit, distances, numbers[FACTOR], NO_CELL, rows[VALUE])
    add_scaled(log_odds, -numbers[GAIN], rows[VALUE], rows[OFFSET])
    numbers[LOG_LIKELIHOOD] = softmax.log_likelihood(target.counts, log_odds, 0.0, log_odds)
    return visit


@inner_kernel
def _put_back(visit: Visit, ensemble: Ensemble, label: int, log_odds: np.ndarray) -> None:
    for cell in range(visit.size[0]):
        visit.cells[cell, LABEL] = label
        copy(visit.cells[cell], ensemble.cells[ensemble.n_cells[0]])
        ensemble.n_cells[0] += 1
    add_scaled(visit.rows[OFFSET], visit.numbers[GAIN], visit.rows[VALUE], log_odds)
