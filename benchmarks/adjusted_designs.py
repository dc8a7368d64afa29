"""Simulated studies with confounders and clusters, each with the truth that a fit should find."""

from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy.special import expit

CORRELATION = 0.6
JUMP_AT, JUMP_SIZE = 0.3, 1.2
CONFOUNDERS = {
    "jump": lambda z: 1.5 * (z > 0.3) - 1.0,
    "U shape": lambda z: 0.6 * z**2 - 1.2,
    "line": lambda z: 0.8 * z - 0.5,
}


class Study(NamedTuple):
    table: pd.DataFrame  # with the exposure in `x` and the outcome in `y`
    rest: np.ndarray  # each row's log odds without the exposure's part

    def risk(self, log_odds: float) -> float:
        """Return the standardized risk where the exposure's part is `log_odds`."""
        return float(expit(self.rest + log_odds).mean())


def confounded(rng, shape, effect=np.zeros_like, n=1000):
    """Draw a normal exposure and a normal confounder `z` that is correlated with it."""
    z = rng.standard_normal(n)
    x = CORRELATION * z + np.sqrt(1 - CORRELATION**2) * rng.standard_normal(n)
    rest = CONFOUNDERS[shape](z)
    y = rng.random(n) < expit(rest + effect(x))
    return Study(pd.DataFrame({"x": x, "z": z, "y": y}), rest)


def villages(rng, n_clusters=60, size=20):
    """Give each village one value of an exposure that has no effect."""
    village = np.repeat(np.arange(n_clusters), size)
    rest = rng.standard_normal(n_clusters)[village] - 0.3
    y = rng.random(len(village)) < expit(rest)
    x = rng.random(n_clusters)[village]
    return Study(pd.DataFrame({"x": x, "village": village, "y": y}), rest)
