"""Multiplying a part of f, or all of it, together with its prior scales.

Coefficients and their scale hold each other in place, and this moves both. The scales are
log-uniform, so only the likelihood and the intercepts' prior are left in the ratio.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.inner_kernels import inner_kernel
from bnpclass.base.kernels import accept, pick
from bnpclass.partitions.piecewise.piece_prior import log_uniform
from bnpclass.partitions.tables.chain import Chain, Table
from bnpclass.partitions.tables.softmax import log_likelihood


@kernel
def stretch(
    rng: np.random.Generator, table: Table, chain: Chain, logp: float, tally: np.ndarray, move: int
) -> float:
    """Make one proposal, and return the log likelihood after it."""
    n_parts = chain.parts.shape[1]
    chosen, gain = pick(rng, n_parts + 1), math.exp(log_uniform(rng, 0.05, 1.0) * rng.normal())
    gains = np.ones(n_parts + 1)  # the last is the intercepts'
    for part in range(n_parts + 1):
        if chosen in (part, n_parts):
            gains[part] = gain
    log_ratio, new_logp = _log_prior_ratio(table, chain, gains), logp
    f = np.empty_like(chain.f)
    if log_ratio > -math.inf:
        _stretched(chain, gains, f)
        new_logp = log_likelihood(table.successes, table.trials, f)
    if not accept(rng, log_ratio + new_logp - logp, tally, move):
        return logp
    _apply(table.scales.groups, chain, gains, f)
    return new_logp


@inner_kernel
def _log_prior_ratio(table: Table, chain: Chain, gains: np.ndarray) -> float:
    """Return the prior ratio times the Jacobian."""
    ranges, degrees = table.scales.ranges, table.scales.degrees
    if not table.prior.scales[0, 0] <= gains[0] * chain.scales[0] <= table.prior.scales[0, 1]:
        return -math.inf
    for group in range(len(ranges)):
        if not ranges[group, 0] <= gains[1 + group] * chain.fixed_scales[group] <= ranges[group, 1]:
            return -math.inf
    total = 0.0
    for k in range(len(chain.f)):
        old = chain.fixed_coefficients[k, 0] / table.scales.intercept
        tails = (degrees + (gains[-1] * old) ** 2) / (degrees + old**2)
        total += math.log(gains[-1]) - (degrees + 1.0) / 2.0 * math.log(tails)
    return total


@inner_kernel
def _stretched(chain: Chain, gains: np.ndarray, f: np.ndarray) -> None:
    for k in range(len(f)):
        for i in range(f.shape[1]):
            f[k, i] = gains[-1] * chain.fixed_coefficients[k, 0]
        for part in range(len(gains) - 1):
            for i in range(f.shape[1]):
                f[k, i] += gains[part] * chain.parts[k, part, i]


@inner_kernel
def _apply(groups: np.ndarray, chain: Chain, gains: np.ndarray, f: np.ndarray) -> None:
    chain.scales[0] *= gains[0]
    for slot in range(len(chain.coefficients)):
        chain.coefficients[slot] *= gains[0]
    for group in range(len(chain.fixed_scales)):
        chain.fixed_scales[group] *= gains[1 + group]
    for k in range(len(f)):
        for j in range(len(groups)):
            chain.fixed_coefficients[k, j] *= gains[1 + groups[j] if j else -1]
        for part in range(len(gains) - 1):
            for i in range(f.shape[1]):
                chain.parts[k, part, i] *= gains[part]
        for i in range(f.shape[1]):
            chain.f[k, i] = f[k, i]
