"""The exact posterior of a step function, in O(D^2 M) time and O(D M) memory."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.special import gammaln, logsumexp, xlogy

from bnpclass.base.limits import MAX_EXACT_TABLE, MAX_EXACT_VALUES
from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.partitions.axis import Axis, Tallies
from bnpclass.partitions.jumps import series

LOG_TOLERANCE = np.log(1e-11)  # of the posterior mass left beyond the largest count


class Problem(NamedTuple):
    """The data as the recursions take them."""

    ends: np.ndarray  # of the gaps: 0, the distinct positions, 1
    counts: np.ndarray  # successes and failures to the left of each gap
    alpha: float
    beta: float

    @classmethod
    def build(cls, tallies: Tallies, alpha: float, beta: float) -> "Problem":
        if len(tallies.positions) > MAX_EXACT_VALUES:
            raise ValueError(
                f"Exact inference takes at most {MAX_EXACT_VALUES:,} distinct values of x, and "
                f"these data have {len(tallies.positions):,}. "
                + mention("Use MCMC ({method='mcmc'}), or round x.")
            )
        ends = np.concatenate([[0.0], tallies.positions, [1.0]])
        return cls(ends, np.stack([tallies.successes, tallies.failures]), alpha, beta)

    def forward(self, max_jumps: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        if max_jumps * max(len(self.ends), max_jumps) > MAX_EXACT_TABLE:
            raise ValueError(
                f"Exact inference would have to sum over {max_jumps:,} jumps among "
                f"{len(self.ends) - 2:,} distinct values, which passes its limit. "
                + mention("Use MCMC ({method='mcmc'}), or bound the count with {max_jumps}.")
            )
        none_yet = np.where(np.arange(max_jumps + 1) == 0, 0.0, -np.inf)
        return series.sweep(np.diff(self.ends), self.counts, self.alpha, self.beta, none_yet, False)

    def backward(self, log_prior: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        lengths = np.diff(self.ends)[::-1].copy()
        mirrored = self.counts[:, -1:] - self.counts[:, ::-1]
        closed, means, _ = series.sweep(lengths, mirrored, self.alpha, self.beta, log_prior, True)
        return closed[::-1], means[::-1]


@dataclass(frozen=True, kw_only=True, eq=False)
class JumpSolution(Record):
    """The evidence, the count's posterior, and the mean curve as a polynomial in each gap."""

    log_evidence: float
    count_probabilities: np.ndarray
    axis: Axis
    ends: np.ndarray
    polynomials: np.ndarray
    prior_mean: float

    def mean(self, x: np.ndarray) -> np.ndarray:
        left, right = self.polynomials
        changes = right.sum(axis=1) - left[:, 1:].sum(axis=1)
        levels = self.prior_mean + np.cumsum(changes) - changes
        positions = self.axis.to_unit(x)
        gaps = np.searchsorted(self.ends[1:-1], positions)
        lengths = np.diff(self.ends)[gaps]
        shares = (positions - self.ends[gaps]) / np.where(lengths > 0, lengths, 1.0)
        return np.clip(series.curve_in_gaps(self.polynomials, levels, gaps, shares), 0, 1)


def solve(
    problem: Problem, axis: Axis, log_prior: np.ndarray, rng: np.random.Generator, n_draws: int
) -> tuple[JumpSolution, np.ndarray, np.ndarray]:
    """Return the solution, and independent draws of the count and of the (padded) jumps."""
    log_tails = _log_tail_bounds(problem, log_prior)
    # The bounds are loose by a modest factor, so a first guess at the evidence is checked after.
    log_evidence = log_tails[0] - 8
    while True:
        max_jumps = max(int(np.argmax(log_tails[1:] <= log_evidence + LOG_TOLERANCE)), 1)
        closed, means, opened = problem.forward(max_jumps)
        log_joint = log_prior[: max_jumps + 1] + opened[:, -1]
        log_evidence = float(logsumexp(log_joint))
        if log_tails[max_jumps + 1] <= log_evidence + LOG_TOLERANCE:
            break
    probabilities = np.exp(log_joint - log_evidence)
    probabilities /= probabilities.sum()

    n_jumps = rng.choice(len(probabilities), n_draws, p=probabilities)
    jumps = np.zeros((n_draws, n_jumps.max()))
    for begin in range(0, n_draws, series.PER_CALL):
        part = slice(begin, begin + series.PER_CALL)
        series.draw_jumps(rng, *problem, closed, opened, n_jumps[part], jumps[part])

    # The counts that are now known to be negligible need not be carried back.
    size = np.flatnonzero(np.cumsum(probabilities[::-1])[::-1] > 1e-12)[-1] + 1
    prior_mean = problem.alpha / (problem.alpha + problem.beta)
    left = [np.ascontiguousarray(table[:, :size]) for table in (closed, means)]
    del closed, means, opened
    right = [np.ascontiguousarray(table) for table in problem.backward(log_prior[:size])]
    polynomials = series.gap_polynomials(
        np.diff(problem.ends), *left, *right, log_evidence, prior_mean
    )
    degree = np.flatnonzero(np.abs(polynomials).max(axis=(0, 1)) > 1e-17).max(initial=0)
    solution = JumpSolution(
        log_evidence=log_evidence,
        count_probabilities=probabilities,
        axis=axis,
        ends=problem.ends,
        polynomials=polynomials[:, :, : degree + 1].copy(),
        prior_mean=prior_mean,
    )
    return solution, n_jumps, jumps


def _log_tail_bounds(problem: Problem, log_prior: np.ndarray) -> np.ndarray:
    """Return upper bounds on p(y, M >= m), ending in -inf.

    Terms can fall and rise again, so their size so far says nothing of the tail. But the series has
    no negative term, so p(y | M = m) <= m! Z(t) / t^m at every t.
    """
    counts = np.arange(len(log_prior))
    rates = 2.0 ** np.arange(0, np.log2(len(log_prior)) + 1, 0.5)
    ends, totals, alpha, beta = problem
    log_sums = series.poisson_sums(np.diff(ends), totals, alpha, beta, rates)
    bounds = gammaln(counts + 1) + (log_sums - np.outer(counts, np.log(rates))).min(axis=1)
    by_position = np.diff(totals, axis=1)
    saturated = xlogy(by_position, by_position / by_position.sum(axis=0)).sum()
    terms = np.append(log_prior + np.minimum(bounds, saturated), -np.inf)
    return np.logaddexp.accumulate(terms[::-1])[::-1]
