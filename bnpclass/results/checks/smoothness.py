"""Whether a smooth curve explains the data as well as a staircase does.

Both are judged by their marginal likelihood on the same bins, so neither needs a second fit.
"""

import numpy as np
from scipy.special import expit, log_expit, logit, logsumexp

from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.axis import Tallies
from bnpclass.partitions.jumps.exact import Problem
from bnpclass.priors.heights import centered_shapes, overall_rate

_N_BINS = 128
_MIN_VALUES = 4  # a curve passes through three rates whatever they are
_MAX_JUMPS = 48
_MIN_LOG_BAYES_FACTOR = 2.0  # a weak true step also looks smooth, so a tie is not enough
_N_WAVES = 10
_WIGGLES = (0.05, 0.3, 1.0, 3.0)  # standard deviations of the first wave, in log odds
_SLOPES = (1.0, 3.0, 9.0)  # and of the line's rise across the domain


def is_smooth(posterior: Posterior) -> bool:
    """Return whether the prior allows only steps, and the data favor a smooth curve over them."""
    is_judged = posterior.likelihood.is_probability and has_only_steps(posterior)
    return is_judged and log_bayes_factor(posterior) > _MIN_LOG_BAYES_FACTOR


def has_only_steps(posterior: Posterior) -> bool:
    """Return whether every curve of the prior is a staircase along one covariate."""
    family, draw = posterior.family, posterior.thinned(1)
    if (jumps := family.list_jumps(draw)) is not None:
        return jumps.sharp_probability == 1
    if (outline := family.outline(draw)) is not None:
        return outline.shapes == ("jump",) and outline.slopes is None and not outline.cutoffs
    return family.is_line and family.marginalized


def log_bayes_factor(posterior: Posterior) -> float:
    """Return the log evidence of a smooth curve less that of the default step function.

    Each gets the better of the fit's scale and ranks, and the steps the better of two priors on
    their heights, so that an ill-suited option decides nothing.
    """
    data, axis = posterior.observations, posterior.family.require_axis("This check")
    binned = _bin(axis.tally(data.x, data.successes, data.trials))
    if len(binned.positions) < _MIN_VALUES:
        return 0.0
    even, scales = np.linspace(0, 1, len(binned.positions)), [binned]
    if np.abs(even - binned.positions).max() > 0.05:
        scales.append(binned._replace(positions=even))
    shapes = [(1.0, 1.0), centered_shapes(rate := overall_rate(data))]
    steps = max(_log_evidence_of_steps(each, *shape) for each in scales for shape in shapes)
    return max(_log_evidence_of_curves(each, rate) for each in scales) - steps


def _bin(tallies: Tallies) -> Tallies:
    """Merge neighbors at their center of mass, into bins that are narrow in rank and in x."""
    positions, successes, failures = tallies
    if len(positions) <= _N_BINS:
        return tallies
    mixed = (positions + np.arange(len(positions)) / len(positions)) / 2
    firsts = np.flatnonzero(np.diff(np.floor(_N_BINS * mixed), prepend=-1))
    trials, ends = np.diff(successes + failures), np.append(firsts, len(positions))
    centers = np.add.reduceat(trials * positions, firsts) / np.add.reduceat(trials, firsts)
    return Tallies(centers.clip(0, 1), successes[ends], failures[ends])


def _log_evidence_of_steps(tallies: Tallies, alpha: float, beta: float) -> float:
    by_count = Problem.build(tallies, alpha, beta).forward(_MAX_JUMPS)[2][:, -1]
    return float(logsumexp(by_count - np.log(2) * np.arange(1, _MAX_JUMPS + 2)))


def _log_evidence_of_curves(tallies: Tallies, rate: float) -> float:
    """Average over scales a line plus cosines that shrink as those of a cubic spline do."""
    waves = np.arange(1, _N_WAVES + 1)
    u, successes, failures = (
        tallies.positions,
        np.diff(tallies.successes),
        np.diff(tallies.failures),
    )
    basis = np.column_stack([np.ones(len(u)), u - 0.5, np.cos(np.pi * np.outer(u, waves + 1))])
    evidences = [
        log_evidence(
            basis * np.append([2.0, slope], wiggle / waves**2), logit(rate), successes, failures
        )
        for slope in _SLOPES
        for wiggle in _WIGGLES
    ]
    return float(logsumexp(evidences) - np.log(len(evidences)))


def log_evidence(
    design: np.ndarray, offset: float, successes: np.ndarray, failures: np.ndarray
) -> float:
    """Return the log evidence of a logistic regression with standard normal coefficients."""

    def log_joint(coefficients: np.ndarray) -> float:
        f = offset + design @ coefficients
        return successes @ log_expit(f) + failures @ log_expit(-f) - coefficients @ coefficients / 2

    trials, mode = successes + failures, np.zeros(design.shape[1])
    value = log_joint(mode)
    for _ in range(100):
        p = expit(offset + design @ mode)
        precision = np.eye(len(mode)) + (design.T * trials * p * (1 - p)) @ design
        gradient = design.T @ (successes - trials * p) - mode
        step = np.linalg.solve(precision, gradient)
        if gradient @ step < 1e-3:
            break
        while (new := log_joint(mode + step)) < value:
            step /= 2
        mode, value = mode + step, new
    return value - np.linalg.slogdet(precision)[1] / 2
