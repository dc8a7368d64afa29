"""Metropolis-Hastings within one tessellation under the binomial likelihood, with the heights kept.

A visit holds the distances of that tessellation's cells alone, so memory does not grow with the
whole count. docs/mathematics/voronoi.md derives each ratio.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import accept, pick
from bnpclass.base.vectors import add_scaled, copy
from bnpclass.partitions.smooth_voronoi import passes
from bnpclass.partitions.smooth_voronoi.nearby import shift_center
from bnpclass.partitions.smooth_voronoi.proposals import (
    log_birth_ratio,
    step_features,
    step_temperature,
    step_weight,
)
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
    CANDIDATE,
    COORDINATES,
    HEIGHT,
    LABEL,
    LOG_WEIGHT,
    N_SPARE,
    NO_CELL,
    Ensemble,
    Points,
    gain,
    inverse_temperature,
    members,
)

N_BIRTHS_OR_DEATHS, N_CELL_UPDATES, N_FEATURE_UPDATES = N_SPARE - 1, 3, 2
_N_STAGES = N_BIRTHS_OR_DEATHS + N_CELL_UPDATES + N_FEATURE_UPDATES + 1
PROPOSALS_PER_VISIT = N_BIRTHS_OR_DEATHS + 5 * N_CELL_UPDATES + N_FEATURE_UPDATES + 1

# The rows of `Visit.rows`, each with a number per point. NO_SHARE holds zeros.
OFFSET, REST, SHARE, TRIAL_SHARE, NO_SHARE, LEAST, TOTAL = np.arange(7)
# The entries of `Visit.numbers`.
LOG_LIKELIHOOD, GAIN, FACTOR = range(3)


class Visit(NamedTuple):
    """One tessellation, taken out of the ensemble. The log odds are OFFSET + GAIN * its value."""

    size: np.ndarray  # one integer
    cells: np.ndarray  # the row after the last cell holds a proposed one
    distances: np.ndarray  # two tables of cells by points: the present one, and a proposed one
    rows: np.ndarray
    numbers: np.ndarray
    by_cell: np.ndarray  # room for a row of sharpnesses and a row of heights
    by_feature: np.ndarray  # the weights, and room for a change and for proposed weights
    data: passes.Data
    power: float
    tally: np.ndarray


@kernel
def visit_tessellation(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    data: passes.Data,
    target: Target,
    ensemble: Ensemble,
    label: int,
    log_odds: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Update everything that belongs to one tessellation, and `log_odds` with it."""
    room, n_points = len(members(ensemble, label)) + N_SPARE, len(data.trials)
    visit = Visit(
        np.zeros(1, np.int64),
        np.empty((room, ensemble.cells.shape[1])),
        np.empty((2, room, n_points), np.float32),
        np.zeros((TOTAL + 1, n_points), np.float32),
        np.empty(3),
        np.empty((2, room)),
        np.empty((3, len(data.columns))),
        data,
        target.power,
        tally,
    )
    _take_out(points, ensemble, label, log_odds, visit)
    _make_moves(rng, points, centers, target, ensemble, label, visit)
    _put_back(visit, ensemble, label, log_odds)


@inner_kernel
def _make_moves(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    target: Target,
    ensemble: Ensemble,
    label: int,
    visit: Visit,
) -> None:
    """A coin chooses between the order of the moves and its mirror, which makes it reversible."""
    is_mirrored = rng.random() < 0.5
    for step in range(_N_STAGES):
        stage = _N_STAGES - 1 - step if is_mirrored else step
        if stage < N_BIRTHS_OR_DEATHS:
            _change_count(rng, points, centers, target, ensemble, visit)
        elif stage < N_BIRTHS_OR_DEATHS + N_CELL_UPDATES:
            _update_cell(rng, points, centers, target.weight_sigma, visit)
        elif stage == _N_STAGES - 1:
            change_temperature(rng, ensemble, label, visit)
        elif len(target.rates):
            change_features(rng, ensemble, label, target.rates[label], visit)


@inner_kernel
def _change_count(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    target: Target,
    ensemble: Ensemble,
    visit: Visit,
) -> None:
    size, n_tessellations = visit.size[0], len(ensemble.log_temperatures)
    count = ensemble.n_cells[0] + size
    if rng.random() < 0.5:
        if count + 1 < len(target.log_prior):
            draw_cell(rng, centers, target.weight_sigma, visit.cells[size])
            _measure(points, visit, size)
            birth(rng, visit, log_birth_ratio(target.log_prior, count, size, n_tessellations))
    elif size > 0:
        death(rng, visit, -log_birth_ratio(target.log_prior, count - 1, size - 1, n_tessellations))


@inner_kernel
def birth(rng: np.random.Generator, visit: Visit, log_count_ratio: float) -> None:
    """Add the proposed cell, whose center and weight came from the prior, at a likely height."""
    new = visit.size[0]
    _leave_out(visit, new)
    mean, deviation = _guess_height(visit)
    height = mean + deviation * rng.standard_normal()
    log_ratio = log_count_ratio + _log_height_ratio(height, mean, deviation)
    if _decide(rng, visit, SHARE, height, log_ratio, BIRTH):
        visit.cells[new, HEIGHT] = height
        visit.size[0] += 1


@inner_kernel
def death(rng: np.random.Generator, visit: Visit, log_count_ratio: float) -> None:
    """Remove a random cell."""
    cell, last = pick(rng, visit.size[0]), visit.size[0] - 1
    _leave_out(visit, cell)
    mean, deviation = _guess_height(visit)
    log_height_ratio = _log_height_ratio(visit.cells[cell, HEIGHT], mean, deviation)
    if _decide(rng, visit, NO_SHARE, 0.0, log_count_ratio - log_height_ratio, DEATH):
        _copy_cell(visit, last, cell)
        visit.size[0] = last


@inner_kernel
def _update_cell(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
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
            log_proposal_ratio = shift_center(rng, points, centers, visit.by_feature[0], proposed)
            _measure(points, visit, spare)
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
    if _decide(rng, visit, TRIAL_SHARE, visit.cells[spare, HEIGHT], log_proposal_ratio, move):
        _copy_cell(visit, spare, cell)
        copy(rows[TRIAL_SHARE], rows[SHARE])


@inner_kernel
def change_height(rng: np.random.Generator, visit: Visit, cell: int, step: float) -> None:
    """Take a random-walk step in the height of the cell left out."""
    old = visit.cells[cell, HEIGHT]
    new = old + step * rng.standard_normal()
    if _decide(rng, visit, SHARE, new, log_normal_ratio(new, old, 0.0, 1.0), RAISE):
        visit.cells[cell, HEIGHT] = new


@inner_kernel
def change_temperature(
    rng: np.random.Generator, ensemble: Ensemble, label: int, visit: Visit
) -> None:
    """Take a random-walk step in the log temperature."""
    new, log_prior_ratio = step_temperature(rng, ensemble.log_temperatures[label])
    factor = inverse_temperature(new, visit.by_feature[0])
    _mix(visit, visit.distances[0], factor, NO_CELL)
    if _decide(rng, visit, NO_SHARE, 0.0, log_prior_ratio, TEMPERATURE):
        ensemble.log_temperatures[label], visit.numbers[FACTOR] = new, factor


@inner_kernel
def change_features(
    rng: np.random.Generator, ensemble: Ensemble, label: int, rates: np.ndarray, visit: Visit
) -> None:
    """Renew a random part of the feature weights, in a way reversible for their Poisson prior."""
    weights, change, new = visit.by_feature[0], visit.by_feature[1], visit.by_feature[2]
    if not step_features(rng, weights, rates, ensemble.relevance, change):
        return
    add_scaled(weights, 1.0, change, new)
    for cell in range(visit.size[0]):
        center, distances = visit.cells[cell][COORDINATES:], visit.distances[1, cell]
        copy(visit.distances[0, cell], distances)
        passes.add_squares(visit.data.columns, change, center, distances)
    factor = inverse_temperature(ensemble.log_temperatures[label], new)
    _mix(visit, visit.distances[1], factor, NO_CELL)
    if _decide(rng, visit, NO_SHARE, 0.0, 0.0, FEATURES):
        copy(new, weights)
        visit.numbers[FACTOR] = factor
        for cell in range(visit.size[0]):
            copy(visit.distances[1, cell], visit.distances[0, cell])


@inner_kernel
def _decide(
    rng: np.random.Generator, visit: Visit, share: int, height: float, log_ratio: float, move: int
) -> bool:
    """Weigh the present state against REST with one more cell, given the other ratios."""
    new = _log_likelihood(visit, share, height)
    log_likelihood_ratio = visit.power * (new - visit.numbers[LOG_LIKELIHOOD])
    if not accept(rng, log_likelihood_ratio + log_ratio, visit.tally, move):
        return False
    visit.numbers[LOG_LIKELIHOOD] = new
    return True


@inner_kernel
def _log_likelihood(visit: Visit, share: int, height: float) -> float:
    rows = visit.rows
    return passes.log_likelihood(
        visit.data, rows[OFFSET], visit.numbers[GAIN], rows[REST], rows[share], height
    )


@inner_kernel
def _guess_height(visit: Visit) -> tuple[float, float]:
    """Return a Normal approximation, somewhat too wide, to the height of the cell left out."""
    rows = visit.rows
    linear, curvature = passes.expand_in_height(
        visit.data, rows[OFFSET], visit.numbers[GAIN], rows[REST], rows[SHARE]
    )
    precision = 1 + visit.power * curvature
    return visit.power * linear / precision, 1.2 / math.sqrt(precision)


@inner_kernel
def _log_height_ratio(height: float, mean: float, deviation: float) -> float:
    """Return the log of a new height's prior density over its proposal density."""
    return (((height - mean) / deviation) ** 2 - height**2) / 2 + math.log(deviation)


@inner_kernel
def _leave_out(visit: Visit, cell: int) -> None:
    """Fill the rows REST and SHARE: the value without this cell, and the cell's share."""
    _mix(visit, visit.distances[0], visit.numbers[FACTOR], cell)
    _fill_share(visit, cell, visit.rows[SHARE])


@inner_kernel
def _mix(visit: Visit, distances: np.ndarray, factor: float, skip: int) -> None:
    """Put the tessellation's value without the cell `skip` in REST, and keep the denominator."""
    rows, sharpness, heights = visit.rows, visit.by_cell[0], visit.by_cell[1][: visit.size[0]]
    for cell in range(len(heights)):
        sharpness[cell] = factor * math.exp(visit.cells[cell, LOG_WEIGHT])
        heights[cell] = visit.cells[cell, HEIGHT]
    passes.mix(distances, sharpness, heights, skip, rows[LEAST], rows[TOTAL], rows[REST])


@inner_kernel
def _fill_share(visit: Visit, cell: int, out: np.ndarray) -> None:
    rows, sharpness = visit.rows, visit.numbers[FACTOR] * math.exp(visit.cells[cell, LOG_WEIGHT])
    passes.fill_share(visit.distances[0, cell], sharpness, rows[LEAST], rows[TOTAL], out)


@inner_kernel
def _measure(points: Points, visit: Visit, cell: int) -> None:
    values, out = visit.cells[cell], visit.distances[0, cell]
    if len(points.table):
        passes.copy_squares(points.table[int(values[CANDIDATE])], out)
    else:
        copy(visit.rows[NO_SHARE], out)
        passes.add_squares(visit.data.columns, visit.by_feature[0], values[COORDINATES:], out)


@inner_kernel
def _copy_cell(visit: Visit, source: int, destination: int) -> None:
    copy(visit.cells[source], visit.cells[destination])
    copy(visit.distances[0, source], visit.distances[0, destination])


@inner_kernel
def _take_out(
    points: Points, ensemble: Ensemble, label: int, log_odds: np.ndarray, visit: Visit
) -> None:
    """Move a tessellation from the ensemble to the visit, and take it out of `log_odds`."""
    cells, size, numbers = ensemble.cells, visit.size, visit.numbers
    copy(ensemble.feature_weights[label], visit.by_feature[0])
    for slot in range(ensemble.n_cells[0] - 1, -1, -1):
        if cells[slot, LABEL] == label:
            copy(cells[slot], visit.cells[size[0]])
            _measure(points, visit, size[0])
            size[0], ensemble.n_cells[0] = size[0] + 1, ensemble.n_cells[0] - 1
            copy(cells[ensemble.n_cells[0]], cells[slot])
    numbers[GAIN] = gain(ensemble)
    numbers[FACTOR] = inverse_temperature(ensemble.log_temperatures[label], visit.by_feature[0])
    _add_value(visit, -numbers[GAIN], log_odds)
    copy(log_odds, visit.rows[OFFSET][: len(log_odds)])
    numbers[LOG_LIKELIHOOD] = _log_likelihood(visit, NO_SHARE, 0.0)


@inner_kernel
def _put_back(visit: Visit, ensemble: Ensemble, label: int, log_odds: np.ndarray) -> None:
    for cell in range(visit.size[0]):
        visit.cells[cell, LABEL] = label
        copy(visit.cells[cell], ensemble.cells[ensemble.n_cells[0]])
        ensemble.n_cells[0] += 1
    copy(visit.by_feature[0], ensemble.feature_weights[label])
    _add_value(visit, visit.numbers[GAIN], log_odds)


@inner_kernel
def _add_value(visit: Visit, factor: float, log_odds: np.ndarray) -> None:
    _mix(visit, visit.distances[0], visit.numbers[FACTOR], NO_CELL)
    add_scaled(log_odds, factor, visit.rows[REST], log_odds)
