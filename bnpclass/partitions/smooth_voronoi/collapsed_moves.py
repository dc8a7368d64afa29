"""Moves under a Gaussian likelihood, with the heights of a block integrated out.

A proposal is weighed by its evidence, so the other tessellations make up for what it changes.
docs/mathematics/voronoi.md derives each ratio.
"""

from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import accept
from bnpclass.base.vectors import add_scaled, copy
from bnpclass.engine import regression
from bnpclass.engine.kernel import Gaussian
from bnpclass.engine.regression import Regression
from bnpclass.partitions.smooth_voronoi.columns import (
    Block,
    draw_heights,
    fill_gram,
    log_evidence,
    move_to_end,
    open_block,
    project,
    regress,
)
from bnpclass.partitions.smooth_voronoi.proposals import (
    choose_move,
    propose,
    step_amplitude,
    step_relevance,
)
from bnpclass.partitions.smooth_voronoi.softmax import inner_products, multiply
from bnpclass.partitions.smooth_voronoi.target import SHARED, Centers, Target
from bnpclass.partitions.smooth_voronoi.tessellations import (
    LABEL,
    Ensemble,
    Points,
    Tessellation,
    duplicate,
    gain,
    shares,
    take,
)

PROPOSALS_PER_VISIT = 3
_BLOCK_SIZE = 16  # tessellations; the cost of a visit grows as the cube of the block's cells
# In place of a tessellation's label, in `Plan.steps`.
_AMPLITUDE, _RELEVANCE = -1, -2


class Plan(NamedTuple):
    """What a run does."""

    is_chosen: np.ndarray  # a flag per tessellation, for those in the block
    steps: np.ndarray  # the tessellations to visit, and the moves of all at once
    noise: float  # 1 to draw the heights at the end, or 0 to take their mean


class Others(NamedTuple):
    """The rest of the block, which stands still during a visit."""

    columns: np.ndarray
    regression: Regression
    residuals: np.ndarray
    gain: float


class Priced(NamedTuple):
    """A tessellation as columns, given the others."""

    columns: np.ndarray
    gram: np.ndarray
    cross: np.ndarray  # inner products with the others' columns
    log_evidence: float  # beyond that of the others alone


def draw_plan(
    rng: np.random.Generator,
    ensemble: Ensemble,
    n_visits: int,
    noise: float = 1.0,
    n_relevance_steps: int = 1,
) -> Plan:
    """Choose a block, and its steps in random order, which makes the run reversible."""
    labels = rng.permutation(len(ensemble.log_temperatures))
    is_chosen = np.zeros(len(labels), dtype=bool)
    is_chosen[labels[:_BLOCK_SIZE]] = True
    joint = [_AMPLITUDE] * 2 + [_RELEVANCE] * (n_relevance_steps if len(ensemble.relevance) else 0)
    steps = np.resize(labels[:_BLOCK_SIZE], n_visits)
    if n_visits:
        steps = rng.permutation(np.append(steps, joint))
    return Plan(is_chosen, steps, float(noise))


@kernel
def run(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    target: Target,
    data: Gaussian,
    plan: Plan,
    start: Ensemble,
    tally: np.ndarray,
) -> tuple[Ensemble, np.ndarray]:
    """Follow a plan and then draw the block's heights. Return a new ensemble, and its f."""
    ensemble, n_births = duplicate(start), PROPOSALS_PER_VISIT * len(plan.steps)
    block = open_block(points, data, ensemble, plan.is_chosen, n_births)
    for step in plan.steps:
        if step >= 0:
            _visit(rng, points, centers, target, data, ensemble, block, step, tally)
            continue
        proposed, reopened = duplicate(ensemble), block
        if step == _AMPLITUDE:
            log_ratio = step_amplitude(rng, proposed)
        else:
            log_ratio = step_relevance(rng, target.rates, proposed)
        if step == _RELEVANCE or block.first > 0:
            reopened = open_block(points, data, proposed, plan.is_chosen, n_births)
        log_ratio += log_evidence(data, proposed, reopened) - log_evidence(data, ensemble, block)
        if accept(rng, log_ratio, tally, SHARED):
            ensemble, block = proposed, reopened
    return ensemble, draw_heights(rng, ensemble, block, plan.noise)


@kernel
def _visit(
    rng: np.random.Generator,
    points: Points,
    centers: Centers,
    target: Target,
    data: Gaussian,
    ensemble: Ensemble,
    block: Block,
    label: int,
    tally: np.ndarray,
) -> None:
    """Make a few proposals for one tessellation's geometry."""
    size = move_to_end(block, ensemble, label)
    columns, n_others = block.columns[:size], block.first + size
    rest = regress(block.gram, project(columns, block.residuals), gain(ensemble))
    others = Others(columns, rest, block.residuals, gain(ensemble))
    present = take(points, ensemble, label)[1]
    priced = price(points, data.weights, others, present)
    for _ in range(PROPOSALS_PER_VISIT):
        move = choose_move(rng, target)
        proposed, log_ratio = propose(
            rng, points, centers, target, ensemble, present, label, n_others, move
        )
        if log_ratio > -np.inf:
            trial = price(points, data.weights, others, proposed)
            if accept(rng, log_ratio + trial.log_evidence - priced.log_evidence, tally, move):
                present, priced = proposed, trial

    for cell in range(len(present.cells)):
        copy(present.cells[cell], ensemble.cells[n_others + cell])
        copy(priced.columns[cell], block.columns[size + cell])
        ensemble.cells[n_others + cell, LABEL] = label
    fill_gram(block.gram, size, np.int64(0), priced.cross)
    fill_gram(block.gram, size, size, priced.gram)
    ensemble.n_cells[0] = n_others + len(present.cells)
    ensemble.log_temperatures[label] = present.log_temperature
    copy(present.feature_weights, ensemble.feature_weights[label])


@kernel
def price(
    points: Points, weights: np.ndarray, others: Others, tessellation: Tessellation
) -> Priced:
    """Regress what the others leave on a tessellation's columns, by a Schur complement."""
    columns = shares(points, tessellation)
    weighted = multiply(columns, weights)
    gram, cross = inner_products(weighted, columns), inner_products(weighted, others.columns)
    whitened, explained = np.empty(cross.shape), np.empty(len(columns))
    regression.whiten(others.regression, cross, whitened, explained)
    complement, scores = inner_products(whitened, whitened), project(columns, others.residuals)
    add_scaled(scores, -1.0, explained, scores)
    for cell in range(len(columns)):
        add_scaled(gram[cell], -1.0, complement[cell], complement[cell])
    own = regress(complement, scores, others.gain)
    return Priced(columns, gram, cross, regression.log_evidence(own))
