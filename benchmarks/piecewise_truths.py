"""The simulated curves on which the piecewise prior is measured."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from bnpclass.datasets import TRUTHS as BUNDLED

HARD_CASES = (
    "6 events in 2,000",
    "separation",
    "a million trials per dose",
    "14 rows",
    "narrow band",
)
PLACE = 0.45  # of the hinge and the jump
TRUTHS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **BUNDLED,
    "line": lambda x: expit(3 * (x - 0.5)),
    "hinge": lambda x: expit(-1.5 + 8 * np.maximum(x - PLACE, 0)),
    "jump": lambda x: expit(-1 + x + 1.2 * (x >= PLACE)),
}


def simulate(truth: str, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a uniform x and binary y."""
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, rng.random(n) < TRUTHS[truth](x)


def hard_case(name: str, seed: int) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return x, events and trials for one of `HARD_CASES`."""
    rng = np.random.default_rng(seed)
    if name == "narrow band":
        x = np.arange(2000.0)
        return x, np.where(x == 700, 70, 20), np.full(2000, 100)
    if name == "a million trials per dose":
        x, trials = np.linspace(0, 1, 8), np.full(8, 10**6)
        return x, rng.binomial(trials, 0.05 + 0.8 * x**2 / (0.2 + x**2)), trials
    x = rng.random({"6 events in 2,000": 2000, "separation": 200, "14 rows": 14}[name])
    if name == "6 events in 2,000":
        y = np.isin(np.arange(2000), rng.choice(2000, 6, replace=False, p=x / x.sum()))
    else:
        y = x > 0.5 if name == "separation" else rng.random(14) < TRUTHS["line"](x)
    return x, y.astype(int), np.ones(len(x), dtype=int)
