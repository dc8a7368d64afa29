"""Reversible-jump moves for the smoothed step function.

Each move edits the jumps and names a block of heights for the guide to redraw. It returns the terms
of the log acceptance ratio that its own edit brings. `refit` adds those of the heights, and `sweep`
the likelihood. Birth and death are equally likely.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import accept, log_beta, pick
from bnpclass.partitions.jumps.bands import draw_band, log_band_ratio
from bnpclass.partitions.smooth_jumps.curves import HEIGHT, LOCATION, WIDTH, Grid, log_likelihood
from bnpclass.partitions.smooth_jumps.guide import HeightPrior, guide_heights, guide_shapes

MOVES: tuple[str, ...]
MOVES = ("birth", "death", "move", "resize", "switch", "glide", "redraw", "nudge")
MOVES += ("band_birth", "band_death")
BIRTH, DEATH, MOVE, RESIZE, SWITCH, GLIDE, REDRAW, NUDGE, BAND_BIRTH, BAND_DEATH = range(10)
_CUMULATIVE_SHARES = (0.21, 0.42, 0.65, 0.71, 0.81, 0.9, 0.97, 1.0, 1.06, 1.12)
_DRAW, _SCORE = np.True_, np.False_  # Python's literals would compile each guide twice
_SCREEN_LIMIT = 5.0  # so that a coarse grid that is far off cannot hold the chain back


class WidthPrior(NamedTuple):
    """A width is zero with probability (sharp + learning * zeros) / (1 + learning * jumps).

    That is a Polya urn, or a fixed probability if `learning` is 0. Other widths are log-uniform.
    """

    sharp: float
    learning: float
    lower: float
    upper: float


class Proposal(NamedTuple):
    """A new curve, whose heights in rows `first` to `stop` are yet to be drawn."""

    curve: np.ndarray
    first: int
    stop: int
    log_ratio: float


@kernel
def _width_given(rng: np.random.Generator, prior: WidthPrior, zeros: int, jumps: int) -> float:
    if rng.random() * (1.0 + prior.learning * jumps) < prior.sharp + prior.learning * zeros:
        return 0.0
    return prior.lower * (prior.upper / prior.lower) ** rng.random()


@kernel
def _count_sharp(curve: np.ndarray) -> int:
    zeros = 0
    for row in range(1, len(curve)):
        zeros += curve[row, WIDTH] == 0.0
    return zeros


@kernel
def draw_width(rng: np.random.Generator, prior: WidthPrior, others: np.ndarray) -> float:
    """Draw a width from its prior, given the other jumps of a curve."""
    return _width_given(rng, prior, _count_sharp(others), len(others) - 1)


@kernel
def pad_widths(
    rng: np.random.Generator, prior: WidthPrior, used: np.ndarray, capacity: int
) -> np.ndarray:
    """Fill the unused slots from the prior, given the widths in use."""
    widths, zeros = np.empty(capacity), np.int64(0)
    for slot in range(capacity):
        widths[slot] = used[slot] if slot < len(used) else _width_given(rng, prior, zeros, slot)
        zeros += widths[slot] == 0.0
    return widths


@kernel
def _without(curve: np.ndarray, row: int) -> np.ndarray:
    result = np.empty((len(curve) - 1, 3))
    for i in range(len(result)):
        for column in range(3):
            result[i, column] = curve[i + (i >= row), column]
    return result


@kernel
def _with(curve: np.ndarray, location: float, width: float) -> tuple[np.ndarray, int]:
    """Insert a jump in order, and return its row too."""
    row = 1
    while row < len(curve) and curve[row, LOCATION] < location:
        row += 1
    result = np.empty((len(curve) + 1, 3))
    for i in range(len(result)):
        for column in range(3):
            result[i, column] = curve[i - (i >= row), column]
    result[row, LOCATION], result[row, WIDTH] = location, width
    return result, row


@kernel
def _step(rng: np.random.Generator, finest: float, widest: float) -> float:
    """Draw a symmetric step whose scale is log-uniform."""
    return (2.0 * rng.random() - 1.0) * finest * (widest / finest) ** rng.random()


@kernel
def _refused(curve: np.ndarray) -> Proposal:
    return Proposal(curve, len(curve), len(curve), -math.inf)


@kernel
def _log_birth_ratio(count: int, log_prior: np.ndarray, heights: HeightPrior) -> float:
    """Return the log prior ratio of count + 1 jumps to count, but for the heights' kernels."""
    count_ratio = log_prior[count + 1] - log_prior[count]
    orderings_ratio = math.log(count + 2.0) if heights.direction else 0.0
    return count_ratio + orderings_ratio - log_beta(heights.alpha, heights.beta)


@kernel
def birth(
    rng: np.random.Generator,
    curve: np.ndarray,
    log_prior: np.ndarray,
    widths: WidthPrior,
    heights: HeightPrior,
) -> Proposal:
    """Add a jump. Its location and width come from the prior, so they cancel in the ratio."""
    count = len(curve) - 1
    if count + 1 == len(log_prior):
        return _refused(curve)
    new, row = _with(curve, rng.random(), draw_width(rng, widths, curve))
    return Proposal(new, row - 1, row + 1, _log_birth_ratio(count, log_prior, heights))


@kernel
def death(curve: np.ndarray, row: int, log_prior: np.ndarray, prior: HeightPrior) -> Proposal:
    """Remove a jump: the reverse of `birth`."""
    log_ratio = -_log_birth_ratio(len(curve) - 2, log_prior, prior)
    return Proposal(_without(curve, row), row - 1, row, log_ratio)


@kernel
def _log_edge_ratio(
    others: np.ndarray, width: float, log_prior: np.ndarray, widths: WidthPrior, prior: HeightPrior
) -> float:
    """Return the prior terms of one edge of a band. It is sharp wherever the prior allows that."""
    log_ratio = _log_birth_ratio(len(others) - 1, log_prior, prior)
    if widths.sharp == 0.0:
        return log_ratio
    chance = widths.sharp + widths.learning * _count_sharp(others)
    chance /= 1.0 + widths.learning * (len(others) - 1)
    return log_ratio + math.log(chance) if width == 0.0 else math.nan


@kernel
def band_birth(
    rng: np.random.Generator,
    curve: np.ndarray,
    boxes: np.ndarray,
    log_prior: np.ndarray,
    widths: WidthPrior,
    heights: HeightPrior,
) -> Proposal:
    """Add a jump, or two neighbors, where the data point."""
    size, first, last = draw_band(rng, boxes)
    count = len(curve) - 1 + size
    if count >= len(log_prior) or last < first:
        return _refused(curve)
    new, row, log_ratio = curve, 0, log_band_ratio(boxes, size, first, last, count)
    for edge in range(size):
        width = draw_width(rng, widths, new) if widths.sharp == 0.0 else 0.0
        log_ratio += _log_edge_ratio(new, width, log_prior, widths, heights)
        new, row = _with(new, last if edge else first, width)
    if new[row - size + 1, LOCATION] != first:  # another jump lies between the two
        return _refused(curve)
    return Proposal(new, row - size, row + 1, log_ratio)


@kernel
def band_death(
    rng: np.random.Generator,
    curve: np.ndarray,
    boxes: np.ndarray,
    log_prior: np.ndarray,
    widths: WidthPrior,
    heights: HeightPrior,
) -> Proposal:
    """Remove a jump or two neighbors: the reverse of `band_birth`."""
    size, count = 1 + pick(rng, 2), len(curve) - 1
    if count < size:
        return _refused(curve)
    row = 1 + pick(rng, count - size + 1)
    first, last = curve[row, LOCATION], curve[row + size - 1, LOCATION]
    new, log_ratio = curve, -log_band_ratio(boxes, size, first, last, count)
    for edge in range(size):
        new = _without(new, row)
        log_ratio -= _log_edge_ratio(new, curve[row + edge, WIDTH], log_prior, widths, heights)
    return Proposal(new, row - 1, row, log_ratio) if log_ratio > -math.inf else _refused(curve)


@kernel
def _replace(curve: np.ndarray, row: int, location: float, width: float) -> Proposal:
    """Change one jump, by a proposal that is reversible for its prior."""
    if not 0.0 < location < 1.0:
        return _refused(curve)
    new, new_row = _with(_without(curve, row), location, width)
    if abs(new_row - row) > 2:  # keeps the block of heights small
        return _refused(curve)
    return Proposal(new, min(row, new_row) - 1, max(row, new_row) + 1, 0.0)


@kernel
def move(rng: np.random.Generator, curve: np.ndarray, row: int, trials: float) -> Proposal:
    """Shift a jump. Data place a sharp one to about 1 / n, and a ramp to about 1 / sqrt(n)."""
    width = curve[row, WIDTH]
    finest = width / math.sqrt(trials) if width > 0.0 else max(4.0 / trials, 1e-7)
    return _replace(curve, row, curve[row, LOCATION] + _step(rng, finest, 0.5), width)


@kernel
def resize(
    rng: np.random.Generator, curve: np.ndarray, row: int, trials: float, prior: WidthPrior
) -> Proposal:
    """Stretch a ramp about a random point of it. The Jacobian in (location, log width) is 1."""
    width = curve[row, WIDTH] * math.exp(_step(rng, 10.0 / math.sqrt(trials), 1.5))
    if not prior.lower <= width <= prior.upper:
        return _refused(curve)
    shift = (rng.random() - 0.5) * (width - curve[row, WIDTH])
    return _replace(curve, row, curve[row, LOCATION] + shift, width)


@kernel
def switch(rng: np.random.Generator, curve: np.ndarray, row: int, prior: WidthPrior) -> Proposal:
    """Redraw a width from its prior, which turns sharp jumps into ramps and back."""
    width = draw_width(rng, prior, _without(curve, row))
    return _replace(curve, row, curve[row, LOCATION], width)


@kernel
def nudge(rng: np.random.Generator, curve: np.ndarray, prior: HeightPrior) -> Proposal:
    """Step one height on the logit scale, to reach the ends of [0, 1] where the guide is poor."""
    row = pick(rng, len(curve))
    old = curve[row, HEIGHT]
    height = old / (old + (1.0 - old) * math.exp(_step(rng, 0.3, 10.0)))
    if (
        not 0.0 < height < 1.0
        or (row > 0 and prior.direction * (height - curve[row - 1, HEIGHT]) < 0.0)
        or (row + 1 < len(curve) and prior.direction * (curve[row + 1, HEIGHT] - height) < 0.0)
    ):
        return _refused(curve)
    new = curve.copy()
    new[row, HEIGHT] = height
    # The Jacobian h (1 - h) raises each of the Beta's exponents by one.
    log_ratio = prior.alpha * math.log(height / old)
    log_ratio += prior.beta * math.log((1.0 - height) / (1.0 - old))
    return Proposal(new, row, row, log_ratio)


@kernel
def refit(
    rng: np.random.Generator,
    curve: np.ndarray,
    proposal: Proposal,
    grid: Grid,
    prior: HeightPrior,
    power: float,
) -> float:
    """Draw the proposal's heights, and return its log ratio with their prior and proposal terms."""
    new, first, stop, log_ratio = proposal
    if first == stop or log_ratio == -math.inf:
        return log_ratio
    reach = pick(rng, 4)  # ramps overlap, so the neighbors' heights may need to give way
    first, stop = max(first - reach, 0), min(stop + reach, len(new))
    old_stop = stop + len(curve) - len(new)
    gained = guide_heights(rng, grid, prior, power, new, first, stop, curve, _DRAW)
    lost = guide_heights(rng, grid, prior, power, curve, first, old_stop, new, _SCORE)
    return log_ratio + gained - lost


@kernel
def glide(
    rng: np.random.Generator,
    curve: np.ndarray,
    grid: Grid,
    widths: WidthPrior,
    heights: HeightPrior,
    power: float,
) -> tuple[np.ndarray, float]:
    """Shift and stretch neighboring ramps together, in directions that the data hardly notice."""
    row, reach = 1 + pick(rng, len(curve) - 1), 1 + pick(rng, 3)
    first, stop = max(row - reach, 1), min(row + reach + 1, len(curve))
    ramps = 0
    for row in range(first, stop):
        ramps += curve[row, WIDTH] > 0.0
    if ramps == 0:
        return curve, -math.inf
    new, scale = curve.copy(), 1.5 * 0.1 ** rng.random()
    forward = guide_shapes(rng, grid, power, curve, first, stop, scale, new, _DRAW)
    for row in range(1, len(new)):
        in_order = max(new[row - 1, LOCATION], 0.0) <= new[row, LOCATION] <= 1.0
        in_range = curve[row, WIDTH] == 0.0 or widths.lower <= new[row, WIDTH] <= widths.upper
        if not (in_order and in_range):
            return curve, -math.inf
    log_ratio = refit(rng, curve, Proposal(new, first - 1, stop, 0.0), grid, heights, power)
    backward = guide_shapes(rng, grid, power, new, first, stop, scale, curve, _SCORE)
    return new, log_ratio + backward - forward


@kernel
def _propose(
    rng: np.random.Generator,
    kind: int,
    curve: np.ndarray,
    grid: Grid,
    boxes: np.ndarray,
    log_prior: np.ndarray,
    widths: WidthPrior,
    heights: HeightPrior,
    power: float,
) -> tuple[np.ndarray, float]:
    """Return a new curve, and every term of its log acceptance ratio but the likelihood."""
    trials = grid.successes[-1] + grid.failures[-1] + 10.0
    row = 1 + pick(rng, len(curve) - 1)
    if kind == BIRTH:
        proposal = birth(rng, curve, log_prior, widths, heights)
    elif kind == BAND_BIRTH:
        proposal = band_birth(rng, curve, boxes, log_prior, widths, heights)
    elif kind == BAND_DEATH:
        proposal = band_death(rng, curve, boxes, log_prior, widths, heights)
    elif kind == NUDGE:
        proposal = nudge(rng, curve, heights)
    elif kind == REDRAW:
        row = pick(rng, len(curve))
        proposal = Proposal(curve.copy(), row, row + 1, 0.0)
    elif len(curve) == 1:
        proposal = _refused(curve)
    elif kind == GLIDE:
        return glide(rng, curve, grid, widths, heights, power)
    elif kind == DEATH:
        proposal = death(curve, row, log_prior, heights)
    elif kind == MOVE:
        proposal = move(rng, curve, row, trials)
    elif kind == RESIZE:
        proposal = resize(rng, curve, row, trials, widths)
    else:
        proposal = switch(rng, curve, row, widths)
    return proposal.curve, refit(rng, curve, proposal, grid, heights, power)


@kernel
def sweep(
    rng: np.random.Generator,
    curve: np.ndarray,
    fine: Grid,
    coarse: Grid,
    boxes: np.ndarray,
    log_prior: np.ndarray,
    widths: WidthPrior,
    heights: HeightPrior,
    n_proposals: int,
    power: float,
    tally: np.ndarray,
) -> tuple[np.ndarray, float]:
    """Make proposals, and return the last curve with its log likelihood.

    Acceptance is delayed: the coarse grid turns most proposals down cheaply, and the fine grid
    corrects the decision for the rest, so the target is the fine grid's posterior exactly.
    """
    screened = len(coarse.knots) < len(fine.knots)
    exact, rough = log_likelihood(fine, curve), log_likelihood(coarse, curve)
    total_share = _CUMULATIVE_SHARES[BAND_DEATH if len(boxes) else NUDGE]
    for _ in range(n_proposals):
        kind, share = np.int64(0), total_share * rng.random()
        while share >= _CUMULATIVE_SHARES[kind]:
            kind += 1
        new, log_ratio = _propose(
            rng, kind, curve, coarse, boxes, log_prior, widths, heights, power
        )
        new_exact = new_rough = log_likelihood(coarse, new) if log_ratio > -math.inf else math.nan
        decisive = log_ratio + power * (new_rough - rough)
        if screened and decisive > -math.inf:
            screen = min(max(decisive, -_SCREEN_LIMIT), _SCREEN_LIMIT)
            new_exact = log_likelihood(fine, new) if rng.random() < math.exp(screen) else math.nan
            decisive = log_ratio + power * (new_exact - exact) - screen
        if accept(rng, decisive, tally, kind):
            curve, exact, rough = new, new_exact, new_rough
    return curve, exact
