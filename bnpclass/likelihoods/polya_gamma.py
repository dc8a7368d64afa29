"""Exact Polya-Gamma draws, which turn a logistic likelihood into a Gaussian one.

With w ~ PG(n, f), the likelihood of s successes in n trials with log odds f becomes
exp((s - n / 2) f - w f^2 / 2) (Polson, Scott and Windle, JASA 2013). 4 PG(1, 2z) has a density
proportional to exp(-z^2 x / 2) (a_0(x) - a_1(x) + ...), and is drawn by Devroye's alternating
series. The envelopes here have masses in closed form, so no Normal tail is computed per draw.
"""

import math

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.base.vectors import allocating, exp_negative

_SPLIT = 0.64  # the series has one form below this x, and another above
_LEVY_MASS = 2.0 * math.erfc(math.sqrt(0.5 / _SPLIT))  # of a_0 below the split
_SQUEEZE = 0.994  # 1 - a_1 / a_0 is at least this everywhere


@kernel
def draw_polya_gamma(rng: np.random.Generator, trials: np.ndarray, f: np.ndarray) -> np.ndarray:
    """Draw PG(trials, f) for each row, in time proportional to the sum of the trials.

    `trials` holds whole numbers as floats. No trials give 0, and an f that is not finite NaN.
    """
    weights, shares = np.zeros(len(f)), _upper_shares(f)
    for i in range(len(f)):
        z = 0.5 * abs(f[i])
        if not math.isfinite(z):
            weights[i] = math.nan
            continue
        rate, is_flat = 0.125 * math.pi**2 + 0.5 * z * z, z * _SPLIT < 1.0
        remaining = int(trials[i])
        while remaining > 0:
            if rng.random() < shares[i]:
                x = _SPLIT + rng.standard_exponential() / rate
            elif is_flat:
                # One over the square of a Normal draw from beyond 1 / sqrt(_SPLIT).
                excess = rng.standard_exponential()
                while excess * excess * _SPLIT > 2.0 * rng.standard_exponential():
                    excess = rng.standard_exponential()
                x = _SPLIT / (1.0 + _SPLIT * excess) ** 2
                if rng.standard_exponential() < 0.5 * z * z * x:
                    continue
            else:
                # An inverse Gaussian draw of mean 1 / z, by the root that does not cancel.
                half = 0.5 * rng.standard_normal() ** 2 / z
                root = 1.0 + half + math.sqrt(half * (2.0 + half))
                x = (1.0 / root if rng.random() * (1.0 + root) < root else root) / z
                if x > _SPLIT:
                    continue
            level = rng.random()
            if level < _SQUEEZE or _is_below_series(level, x):
                weights[i] += 0.25 * x
                remaining -= 1
    return weights


@allocating
def _upper_shares(f: np.ndarray) -> np.ndarray:
    """Return the share of the envelope's mass that lies above the split."""
    shares = np.empty(len(f))
    for i in range(len(f)):
        z = 0.5 * abs(f[i])
        rate, is_flat = 0.125 * math.pi**2 + 0.5 * z * z, z * _SPLIT < 1.0
        upper = 0.5 * math.pi / rate * exp_negative(rate * _SPLIT - (0.0 if is_flat else z))
        shares[i] = upper / (upper + (_LEVY_MASS if is_flat else 2.0))
    return shares


@kernel
def _is_below_series(level: float, x: float) -> bool:
    """Return whether level < 1 - a_1 / a_0 + a_2 / a_0 - ..., whose partial sums bracket it."""
    decay = 2.0 / x if x <= _SPLIT else 0.5 * math.pi**2 * x
    total, n = 1.0, 1
    while True:
        total -= (2 * n + 1) * math.exp(-decay * n * (n + 1))
        if level <= total:
            return True
        total += (2 * n + 3) * math.exp(-decay * (n + 1) * (n + 2))
        if level > total:
            return False
        n += 2
