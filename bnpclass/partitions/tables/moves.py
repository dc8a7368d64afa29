"""Gibbs sweeps for a logit or a softmax, by Polya-Gamma weights.

Each class has a function of its own, and two classes share one. Given the others, a class's log
odds against the rest are its function plus an offset, so the piecewise kernel serves each in turn.

Polya-Gamma weights hold f far more tightly than the likelihood does at a row whose class is beyond
doubt. Such easy rows, chosen while tuning, get no weight. The run is then a proposal, which is
accepted by the ratio of their likelihoods.
"""

import math

import numpy as np

from bnpclass.base.compiling import compiled, kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import accept
from bnpclass.base.vectors import softplus, vectorized
from bnpclass.likelihoods.polya_gamma import draw_polya_gamma
from bnpclass.partitions.piecewise.moves import N_MOVES, sweep
from bnpclass.partitions.piecewise.piece_prior import PiecePrior, draw_scales
from bnpclass.partitions.piecewise.pieces import COVARIATE, SHAPE, copy_piece, order_of
from bnpclass.partitions.tables.chain import Chain, Table
from bnpclass.partitions.tables.scales import draw_fixed_scales, draw_precisions
from bnpclass.partitions.tables.softmax import log_likelihood, log_total_odds
from bnpclass.partitions.tables.stretch import stretch

MORE_MOVES = ("run", "stretch")
RUN, STRETCH = N_MOVES, N_MOVES + 1
_RUN_RATE = 0.85  # the share of runs to accept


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
        logp = log_likelihood(table.successes, table.trials, chain.f)
        for _ in range(2):
            logp = stretch(rng, table, chain, logp, tally, np.int64(STRETCH))
    return logp, tally


@compiled(inline="always")  # on its own, it would be optimized twice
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
    f, parts, fixed = chain.f[k], chain.parts[k], chain.fixed_coefficients[k]
    count, n_columns, rivals = chain.counts[k], len(table.rows.fixed), log_total_odds(chain.f, k)
    hard = np.empty(len(f))  # the trials of the rows that are not easy
    for i in range(len(f)):
        hard[i] = table.trials[i] * (chain.doubts[k, i] >= chain.thresholds[k])
    weights, scores = _pseudo_data(rng, table.successes[k], hard, f, rivals)
    precisions = draw_precisions(rng, table.scales, fixed, chain.fixed_scales)
    for w in range(len(table.levels)):
        is_own = table.scales.groups == w + 1
        _draw_effects(
            rng, table.levels[w], is_own, weights, scores, precisions, fixed, parts[2 + w], f
        )
    offset = np.zeros(len(f))
    for w in range(len(table.levels)):
        for i in range(len(f)):
            offset[i] += parts[2 + w, i]
            scores[i] -= weights[i] * parts[2 + w, i]
    _condition(table.prior, chain.pieces[count : chain.counts.sum()], chain.prior)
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
        None,
        n_proposals,
        1.0,
    )
    for move in range(N_MOVES):
        tally[move, 0] += moved[move, 0]
        tally[move, 1] += moved[move, 1]
    for i in range(len(f)):
        new[i] += offset[i]
    log_ratio = _log_easy_ratio(table.successes[k], table.trials, hard, f, new, rivals)
    is_accepted = accept(rng, log_ratio, tally, np.int64(RUN))
    if is_accepted:
        _rotate(chain, k, pieces, coefficients[n_columns:], centers)
        _set_function(table.rows.fixed, coefficients, new, offset, fixed, parts, f)
    else:
        old = chain.coefficients[:count].copy(), chain.centers[:count].copy()
        _rotate(chain, k, chain.pieces[:count].copy(), old[0], old[1])
    if tuning and not len(table.levels):  # the levels' effects are drawn without a check
        _adapt(table, chain, k, rivals, tuning, is_accepted)


@kernel
def _pseudo_data(
    rng: np.random.Generator,
    successes: np.ndarray,
    trials: np.ndarray,
    f: np.ndarray,
    rivals: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weights and scores of f, whose log odds are f - rivals."""
    scores = np.empty(len(f))
    for i in range(len(f)):
        scores[i] = f[i] - rivals[i]
    weights = draw_polya_gamma(rng, trials, scores)
    for i in range(len(f)):
        scores[i] = successes[i] - trials[i] / 2 + weights[i] * rivals[i] if trials[i] else 0.0
    return weights, scores


@vectorized
def _log_easy_ratio(
    successes: np.ndarray,
    trials: np.ndarray,
    hard: np.ndarray,
    old: np.ndarray,
    new: np.ndarray,
    rivals: np.ndarray,
) -> float:
    total = 0.0
    for i in range(len(old)):
        growth = softplus(new[i] - rivals[i]) - softplus(old[i] - rivals[i])
        total += 0.0 if hard[i] else successes[i] * (new[i] - old[i]) - trials[i] * growth
    return total


@inner_kernel
def _adapt(
    table: Table, chain: Chain, k: int, rivals: np.ndarray, rate: float, is_accepted: bool
) -> None:
    threshold = chain.thresholds[k] * math.exp(0.5 * (is_accepted - _RUN_RATE))
    chain.thresholds[k] = min(max(threshold, 1e-8), 0.05)
    for i in range(len(rivals)):
        p, successes = 1.0 / (1.0 + math.exp(rivals[i] - chain.f[k, i])), table.successes[k, i]
        doubt = successes * (1.0 - p) + (table.trials[i] - successes) * p
        chain.doubts[k, i] += rate * (doubt - chain.doubts[k, i])


@kernel
def _draw_effects(
    rng: np.random.Generator,
    levels: np.ndarray,
    is_own: np.ndarray,
    weights: np.ndarray,
    scores: np.ndarray,
    precisions: np.ndarray,
    fixed: np.ndarray,
    part: np.ndarray,
    f: np.ndarray,
) -> None:
    """Draw a wide category's effects given the rest of f."""
    totals, sums = np.zeros(len(fixed) + 1), np.zeros(len(fixed) + 1)  # the last is for no level
    for i in range(len(f)):
        f[i] -= part[i]
        totals[levels[i]] += weights[i]
        sums[levels[i]] += scores[i] - weights[i] * f[i]
    for j in range(len(fixed)):
        if is_own[j]:
            precision = totals[j] + precisions[j]
            fixed[j] = sums[j] / precision + rng.standard_normal() / math.sqrt(precision)
    for i in range(len(f)):
        part[i] = fixed[levels[i]] if levels[i] >= 0 else 0.0
        f[i] += part[i]


@inner_kernel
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


@inner_kernel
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
