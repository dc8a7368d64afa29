"""Gibbs sweeps for a logit or a softmax, by Polya-Gamma weights.

Each class has a function of its own, and two classes share one. Given the others, a class's log
odds against the rest are its function plus an offset, so the piecewise kernel serves each in turn.

Polya-Gamma weights hold f far more tightly than the likelihood does at a row whose class is beyond
doubt. Such easy rows, chosen while tuning, get no weight. The run is then a proposal, which is
accepted by the ratio of their likelihoods.
"""

import math
from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.partitions.kernels import accept, pick
from bnpclass.partitions.piecewise.clusters import Clusters
from bnpclass.partitions.piecewise.moves import N_MOVES, sweep
from bnpclass.partitions.piecewise.piece_prior import PiecePrior, draw_scales, log_uniform
from bnpclass.partitions.piecewise.pieces import COVARIATE, SHAPE, copy_piece, order_of
from bnpclass.partitions.piecewise.rows import Rows
from bnpclass.partitions.polya_gamma import draw_polya_gamma
from bnpclass.partitions.tables.scales import Scales, draw_fixed_scales, draw_precisions

MORE_MOVES = ("run", "stretch")
RUN, STRETCH = N_MOVES, N_MOVES + 1
_RUN_RATE = 0.85  # the share of runs to accept


class Table(NamedTuple):
    """The data and the prior, which chains share."""

    rows: Rows
    levels: np.ndarray  # from `Design.levels`
    successes: np.ndarray  # functions by rows
    trials: np.ndarray
    prior: PiecePrior  # its log counts are of one way to allot that total to the functions
    scales: Scales
    moves: np.ndarray
    clusters: Clusters  # none
    bands: np.ndarray  # none


class Chain(NamedTuple):
    """One chain's state, changed in place. The pieces are in the order of their functions."""

    counts: np.ndarray
    pieces: np.ndarray
    coefficients: np.ndarray
    centers: np.ndarray
    scales: np.ndarray
    fixed_coefficients: np.ndarray  # a row per function
    fixed_scales: np.ndarray
    parts: np.ndarray  # f by function, source and row: the pieces, then each group, the intercept
    f: np.ndarray
    odds: np.ndarray  # exp(f)
    doubts: np.ndarray  # the recent probability of a wrong class, by function and row
    thresholds: np.ndarray  # the doubt below which a row is easy
    prior: PiecePrior  # room for one function's prior given the others


@kernel
def advance(
    rng: np.random.Generator,
    table: Table,
    chain: Chain,
    n_sweeps: int,
    n_proposals: int,
    tuning: float,
) -> tuple[float, np.ndarray]:
    """Return the log likelihood and the tally. `tuning` is the rate of adaptation, or zero."""
    tally, logp = np.zeros((N_MOVES + 2, 2), np.int64), 0.0
    for _ in range(n_sweeps):
        for k in range(len(chain.counts)):
            _update(rng, table, chain, k, n_proposals, tuning, tally)
        used = chain.pieces[: chain.counts.sum()]
        scales = draw_scales(rng, table.prior.scales, used, chain.coefficients, chain.scales)
        chain.scales[0] = scales[0]
        draw_fixed_scales(rng, table.scales, chain.fixed_coefficients, chain.fixed_scales)
        logp = _log_likelihood(table.successes, table.trials, chain.odds, chain.f)
        for _ in range(2):
            logp = _stretch(rng, table, chain, logp, tally)
    return logp, tally


@kernel
def _update(
    rng: np.random.Generator,
    table: Table,
    chain: Chain,
    k: int,
    n_proposals: int,
    tuning: float,
    tally: np.ndarray,
) -> None:
    """Update function k, whose pieces come first, and move them to the end."""
    successes, trials, f, parts = table.successes[k], table.trials, chain.f[k], chain.parts[k]
    doubts, threshold, fixed = chain.doubts[k], chain.thresholds[k], chain.fixed_coefficients[k]
    rivals, count, total = _rivals(chain.odds, k), chain.counts[k], chain.counts.sum()
    hard, log_odds, scores = np.empty(len(f)), np.empty(len(f)), np.empty(len(f))
    for i in range(len(f)):
        hard[i], log_odds[i] = trials[i] * (doubts[i] >= threshold), f[i] - rivals[i]
    weights = draw_polya_gamma(rng, hard, log_odds)
    for i in range(len(f)):
        scores[i] = (successes[i] - hard[i] / 2 + weights[i] * rivals[i]) if hard[i] else 0.0
    precisions = draw_precisions(rng, table.scales, fixed, chain.fixed_scales)
    for w in range(len(table.levels)):
        _draw_effects(rng, table, w, weights, scores, precisions, fixed, parts[2 + w], f)
    offset = np.zeros(len(f))
    for w in range(len(table.levels)):
        for i in range(len(f)):
            offset[i] += parts[2 + w, i]
            scores[i] -= weights[i] * parts[2 + w, i]

    n_columns = len(table.rows.fixed)
    _condition(table.prior, chain.pieces[count:total], chain.prior)
    pieces, centers, coefficients, new, moved, _ = sweep(
        rng,
        chain.prior,
        table.rows,
        table.clusters,
        weights,
        scores,
        precisions[:n_columns],
        chain.scales,
        chain.pieces[:count],
        table.moves,
        table.bands,
        n_proposals,
        1.0,
    )
    for move in range(N_MOVES):
        tally[move, 0] += moved[move, 0]
        tally[move, 1] += moved[move, 1]
    log_ratio = 0.0
    for i in range(len(f)):
        new[i] += offset[i]
        if not hard[i]:
            log_ratio += successes[i] * (new[i] - f[i])
            odds = math.exp(new[i] - rivals[i]), math.exp(log_odds[i])
            log_ratio -= trials[i] * math.log((1.0 + odds[0]) / (1.0 + odds[1]))
    is_accepted = accept(rng, log_ratio, tally, np.int64(RUN))
    if is_accepted:
        _rotate(chain, k, pieces, coefficients[n_columns:], centers)
        _set_function(table.rows.fixed, coefficients, new, offset, fixed, parts, f)
    else:
        old = chain.coefficients[:count].copy(), chain.centers[:count].copy()
        _rotate(chain, k, chain.pieces[:count].copy(), old[0], old[1])
    for i in range(len(f)):
        chain.odds[k, i] = math.exp(f[i])
    if tuning and not len(table.levels):
        chain.thresholds[k] = min(threshold * math.exp(0.5 * (is_accepted - _RUN_RATE)), 0.05)
        chain.thresholds[k] = max(chain.thresholds[k], 1e-8)
        for i in range(len(f)):
            p = 1.0 / (1.0 + math.exp(rivals[i] - f[i]))
            doubt = successes[i] * (1.0 - p) + (trials[i] - successes[i]) * p
            doubts[i] += tuning * (doubt - doubts[i])


@kernel
def _rivals(odds: np.ndarray, k: int) -> np.ndarray:
    """Return the log of the other classes' total odds."""
    rivals = np.zeros(odds.shape[1])
    if len(odds) > 1:
        for other in range(len(odds)):
            for i in range(len(rivals) * (other != k)):
                rivals[i] += odds[other, i]
        for i in range(len(rivals)):
            rivals[i] = math.log(rivals[i])
    return rivals


@kernel
def _draw_effects(
    rng: np.random.Generator,
    table: Table,
    w: int,
    weights: np.ndarray,
    scores: np.ndarray,
    precisions: np.ndarray,
    fixed: np.ndarray,
    part: np.ndarray,
    f: np.ndarray,
) -> None:
    """Draw wide category w's effects given the rest of f."""
    levels, totals, sums = table.levels[w], np.zeros(len(fixed) + 1), np.zeros(len(fixed) + 1)
    for i in range(len(f)):
        f[i] -= part[i]
        totals[levels[i]] += weights[i]
        sums[levels[i]] += scores[i] - weights[i] * f[i]
    for j in range(len(fixed)):
        if table.scales.groups[j] == w + 1:
            precision = totals[j] + precisions[j]
            fixed[j] = sums[j] / precision + rng.standard_normal() / math.sqrt(precision)
    for i in range(len(f)):
        part[i] = fixed[levels[i]] if levels[i] >= 0 else 0.0
        f[i] += part[i]


@kernel
def _condition(prior: PiecePrior, others: np.ndarray, out: PiecePrior) -> None:
    """Write the prior of one function's pieces, given the other functions' pieces."""
    for count in range(prior.log_counts.shape[1]):
        total = count + len(others)
        is_possible = total < prior.log_counts.shape[1]
        out.log_counts[0, count] = prior.log_counts[0, total] if is_possible else -math.inf
    for j in range(len(prior.shapes)):
        out.shares[0, j] = prior.shares[0, j]
        for shape in range(prior.shapes.shape[1]):
            out.shapes[j, shape] = prior.shapes[j, shape]
    for piece in others:
        for d in range(order_of(piece)):
            out.shares[0, int(piece[d, COVARIATE])] += 1.0
            out.shapes[int(piece[d, COVARIATE]), int(piece[d, SHAPE])] += 1.0


@kernel
def _rotate(
    chain: Chain, k: int, pieces: np.ndarray, coefficients: np.ndarray, centers: np.ndarray
) -> None:
    """Take function k's pieces from the front, and put these in their place at the end."""
    count, n_others = chain.counts[k], chain.counts.sum() - chain.counts[k]
    for slot in range(n_others):
        copy_piece(chain.pieces[count + slot], chain.pieces[slot])
        chain.coefficients[slot] = chain.coefficients[count + slot]
        chain.centers[slot] = chain.centers[count + slot]
    for slot in range(len(pieces)):
        copy_piece(pieces[slot], chain.pieces[n_others + slot])
        chain.coefficients[n_others + slot] = coefficients[slot]
        chain.centers[n_others + slot] = centers[slot]
    chain.counts[k] = len(pieces)


@kernel
def _set_function(
    columns: np.ndarray,
    coefficients: np.ndarray,
    new: np.ndarray,
    offset: np.ndarray,
    fixed: np.ndarray,
    parts: np.ndarray,
    f: np.ndarray,
) -> None:
    """Store a run's fixed coefficients and f, with the parts that are due to slopes and pieces."""
    fixed[0], slopes = coefficients[0], parts[1]
    for i in range(len(f)):
        slopes[i] = 0.0
    for j in range(1, len(columns)):
        fixed[j] = slope = coefficients[j]
        for i in range(len(f)):
            slopes[i] += slope * columns[j, i]
    for i in range(len(f)):
        f[i], parts[0, i] = new[i], new[i] - offset[i] - slopes[i] - fixed[0]


@kernel
def _log_likelihood(
    successes: np.ndarray, trials: np.ndarray, odds: np.ndarray, f: np.ndarray
) -> float:
    total = 0.0
    for i in range(len(trials)):
        all_odds = 1.0 if len(f) == 1 else 0.0
        for k in range(len(f)):
            all_odds += odds[k, i]
            total += successes[k, i] * f[k, i]
        total -= trials[i] * math.log(all_odds)
    return total


@kernel
def _stretch(
    rng: np.random.Generator, table: Table, chain: Chain, logp: float, tally: np.ndarray
) -> float:
    """Multiply a part of f, or all of it, together with its prior scales.

    Coefficients and scales hold each other in place, and this moves both. With log-uniform scales
    only the likelihood and the intercepts' prior are left in the ratio.
    """
    n_parts, fixed, groups = chain.parts.shape[1], chain.fixed_coefficients, table.scales.groups
    chosen, degrees = pick(rng, n_parts + 1), table.scales.degrees
    gain = math.exp(log_uniform(rng, 0.05, 1.0) * rng.standard_normal())
    gains = np.ones(n_parts)
    for part in range(n_parts):
        if chosen in (part, n_parts):
            gains[part] = gain
    intercept_gain, log_ratio = gain if chosen == n_parts else 1.0, 0.0
    if not table.prior.scales[0, 0] <= gains[0] * chain.scales[0] <= table.prior.scales[0, 1]:
        log_ratio = -math.inf
    for group in range(n_parts - 1):
        scale = gains[1 + group] * chain.fixed_scales[group]
        if not table.scales.ranges[group, 0] <= scale <= table.scales.ranges[group, 1]:
            log_ratio = -math.inf
    f, odds, new_logp = chain.f.copy(), chain.odds.copy(), logp
    if log_ratio == 0.0:
        for k in range(len(f)):
            old = fixed[k, 0] / table.scales.intercept
            tails = (degrees + (intercept_gain * old) ** 2) / (degrees + old**2)
            log_ratio += math.log(intercept_gain) - (degrees + 1.0) / 2.0 * math.log(tails)
            for i in range(f.shape[1]):
                f[k, i] = intercept_gain * fixed[k, 0]
            for part in range(n_parts):
                for i in range(f.shape[1]):
                    f[k, i] += gains[part] * chain.parts[k, part, i]
            for i in range(f.shape[1]):
                odds[k, i] = math.exp(f[k, i])
        new_logp = _log_likelihood(table.successes, table.trials, odds, f)
    if not accept(rng, log_ratio + new_logp - logp, tally, np.int64(STRETCH)):
        return logp
    chain.scales[0] *= gains[0]
    for slot in range(chain.counts.sum()):
        chain.coefficients[slot] *= gains[0]
    for group in range(n_parts - 1):
        chain.fixed_scales[group] *= gains[1 + group]
    for k in range(len(f)):
        for j in range(len(groups)):
            fixed[k, j] *= gains[1 + groups[j]] if j else intercept_gain
        for part in range(n_parts):
            for i in range(f.shape[1]):
                chain.parts[k, part, i] *= gains[part]
        for i in range(f.shape[1]):
            chain.f[k, i], chain.odds[k, i] = f[k, i], odds[k, i]
    return new_logp
