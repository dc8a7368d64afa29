"""The simulated curves on which the piecewise prior is measured."""

from collections.abc import Callable

import numpy as np
from scipy.special import expit

from bnpclass.datasets import TRUTHS as BUNDLED

PLACE = 0.45  # of the hinge and the jump
TRUTHS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    **BUNDLED,
    "line": lambda x: expit(3 * (x - 0.5)),
    "steep line": lambda x: expit(12 * (x - 0.4)),
    "hinge": lambda x: expit(-1.5 + 8 * np.maximum(x - PLACE, 0)),
    "jump": lambda x: expit(-1 + x + 1.2 * (x >= PLACE)),
}


def simulate(truth: str, n: int, seed: int) -> tuple[np.ndarray, np.ndarray]:
    """Return a uniform x and binary y."""
    rng = np.random.default_rng(seed)
    x = rng.random(n)
    return x, rng.random(n) < TRUTHS[truth](x)
