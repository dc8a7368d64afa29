"""Updates of what all tessellations share: the baseline and the amplitude."""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import accept, pick
from bnpclass.base.vectors import add_scaled, copy, log_likelihood
from bnpclass.partitions.smooth_voronoi.target import (
    AMPLITUDE_MU,
    AMPLITUDE_SIGMA,
    SHARED,
    Target,
    any_scale,
    log_normal_ratio,
)
from bnpclass.partitions.smooth_voronoi.tessellations import (
    HEIGHT,
    INTERCEPT,
    LOG_AMPLITUDE,
    Ensemble,
    gain,
    members,
)

# Past these log odds the baseline would round to 0 or 1 in the trace.
MIN_INTERCEPT, MAX_INTERCEPT = -700.0, 36.0


@kernel
def update_shared(
    rng: np.random.Generator,
    target: Target,
    ensemble: Ensemble,
    log_odds: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Update the baseline and amplitude, through the likelihood and at a fixed f.

    The moves are chosen at random, which makes the update reversible.
    """
    n_tessellations = len(ensemble.log_temperatures)
    for _ in range(9 + n_tessellations):
        choice = pick(rng, 9 + n_tessellations)
        if choice < 6:
            change(
                rng, target, ensemble, INTERCEPT if choice < 3 else LOG_AMPLITUDE, log_odds, tally
            )
        elif choice < 9:
            trade_amplitude(rng, ensemble, tally)
        else:
            trade_baseline(rng, target, ensemble, tally)


@kernel
def change(
    rng: np.random.Generator,
    target: Target,
    ensemble: Ensemble,
    entry: int,
    log_odds: np.ndarray,
    tally: np.ndarray,
) -> None:
    """Step in the intercept, which shifts the log odds, or the amplitude, which stretches them."""
    # The step's scale lies between the prior's and the finest that the data can resolve.
    span = 0.5 * math.log1p(target.power * target.counts.trials.sum() / 20)
    old = ensemble.shared[entry]
    new = old + 1.5 * any_scale(rng, span + 1.0) * rng.standard_normal()
    if entry == INTERCEPT:
        stretch, shift, log_prior_ratio = 1.0, new - old, _log_intercept_ratio(target, new, old)
    else:
        stretch = math.exp(new - old)
        shift = ensemble.shared[INTERCEPT] * (1 - stretch)
        log_prior_ratio = log_normal_ratio(new, old, AMPLITUDE_MU, AMPLITUDE_SIGMA)
    trial = np.full(len(log_odds), shift)
    add_scaled(trial, stretch, log_odds, trial)
    log_ratio = log_likelihood(target.counts, trial) - log_likelihood(target.counts, log_odds)
    if accept(rng, target.power * log_ratio + log_prior_ratio, tally, SHARED):
        ensemble.shared[entry] = new
        copy(trial, log_odds)


@kernel
def trade_amplitude(rng: np.random.Generator, ensemble: Ensemble, tally: np.ndarray) -> None:
    """Stretch all heights and shrink the amplitude to match, which leaves f as it is."""
    count, cells, old = ensemble.n_cells[0], ensemble.cells, ensemble.shared[LOG_AMPLITUDE]
    step = 1.5 * rng.standard_normal() / math.sqrt(count + 1)
    stretch, log_jacobian = math.exp(step), count * step
    log_prior_ratio = log_normal_ratio(old - step, old, AMPLITUDE_MU, AMPLITUDE_SIGMA)
    for slot in range(count):
        height = cells[slot, HEIGHT]
        log_prior_ratio += log_normal_ratio(stretch * height, height, 0.0, 1.0)
    if accept(rng, log_prior_ratio + log_jacobian, tally, SHARED):
        ensemble.shared[LOG_AMPLITUDE] = old - step
        for slot in range(count):
            cells[slot, HEIGHT] *= stretch


@kernel
def trade_baseline(
    rng: np.random.Generator, target: Target, ensemble: Ensemble, tally: np.ndarray
) -> None:
    """Raise one tessellation and lower the baseline to match, which leaves f as it is."""
    cells, slots = ensemble.cells, members(ensemble, pick(rng, len(ensemble.log_temperatures)))
    if len(slots) == 0:
        return
    step = 2 * rng.standard_normal() / math.sqrt(len(slots) + gain(ensemble) ** 2 / 3)
    old = ensemble.shared[INTERCEPT]
    new = old - gain(ensemble) * step
    log_prior_ratio = _log_intercept_ratio(target, new, old)
    for slot in slots:
        height = cells[slot, HEIGHT]
        log_prior_ratio += log_normal_ratio(height + step, height, 0.0, 1.0)
    if accept(rng, log_prior_ratio, tally, SHARED):
        ensemble.shared[INTERCEPT] = new
        for slot in slots:
            cells[slot, HEIGHT] += step


@kernel
def _log_intercept_ratio(target: Target, new: float, old: float) -> float:
    """Return the log prior ratio for the log odds of a Beta variable."""
    if not MIN_INTERCEPT < new < MAX_INTERCEPT:
        return -np.inf
    softplus_change = math.log1p(math.exp(new)) - math.log1p(math.exp(old))
    return target.alpha * (new - old) - (target.alpha + target.beta) * softplus_change
