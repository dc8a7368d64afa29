"""Comparing the rate at two points, or over two sets of points."""

import warnings
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.partitions.family import blocks

MEASURES = {
    "difference": lambda a, b: a - b,
    "ratio": lambda a, b: a / b,
    "odds_ratio": lambda a, b: np.exp(logit(a) - logit(b)),
}


def contrast(
    posterior: Posterior, a: Any, b: Any, kind: str | None, ci_prob: float
) -> pd.DataFrame:
    """Return a row per measure of the rate at `a` against that at `b`."""
    if kind is not None and kind not in MEASURES:
        raise ValueError(f"kind must be one of {', '.join(MEASURES)}, not {kind!r}.")
    if kind not in (None, "difference"):
        remedy = "Under a log or logit link, exp of the difference is a ratio or an odds ratio."
        posterior.require_outcome(f"kind={kind!r}", remedy)
    kind, level = ("difference", "f") if posterior.is_latent else (kind, "rate")
    low, high = interval_probabilities(ci_prob)
    rate_a, rate_b = _average_rate(posterior, a), _average_rate(posterior, b)
    # Points in one cell have the same height, up to the rounding of an average.
    is_equal = np.isclose(rate_a, rate_b, rtol=1e-12, atol=0)
    rate_b = np.where(is_equal, rate_a, rate_b)
    rows = {}
    for name in MEASURES if kind is None else [kind]:
        with np.errstate(over="ignore", invalid="ignore"):
            values = MEASURES[name](rate_a, rate_b)
            median, lower, upper = np.quantile(values, [0.5, low, high], method="nearest")
        rows[name] = {
            # A ratio's mean need not exist: 1 / f has none in a cell without events.
            "mean": values.mean() if name == "difference" else np.nan,
            "median": median,
            "lower": lower,
            "upper": upper,
            "probability_greater": np.mean(rate_a > rate_b),
            "probability_equal": is_equal.mean(),
            f"{level}_a": rate_a.mean(),
            f"{level}_b": rate_b.mean(),
        }
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("kind")
    table.attrs["ci_prob"] = ci_prob
    return table


def _is_outside(posterior: Posterior, x: np.ndarray) -> bool:
    if posterior.family.is_line:
        return posterior.family.require_axis("").outside(x).size > 0
    data = posterior.observations
    if data.covariates.is_pairwise or len(data.x) == 0:
        return False
    # A margin, since new rows like the old ones often pass the range of some column a little.
    margin = 0.1 * np.ptp(data.x, axis=0)
    return bool(((x < data.x.min(axis=0) - margin) | (x > data.x.max(axis=0) + margin)).any())


def _average_rate(posterior: Posterior, points: Any) -> np.ndarray:
    x = posterior.observations.covariates.encode(points)
    if len(x) == 0:
        raise ValueError("Each side of a contrast needs at least one point.")
    if _is_outside(posterior, x):
        warnings.warn(
            "Some points lie outside the domain, where f just continues from its edge. The data "
            "say nothing of it there: compare points within the range of x.",
            stacklevel=4,
        )
    total = sum(
        posterior.evaluate(x[block]).sum(axis=1) for block in blocks(len(x), posterior.n_draws)
    )
    if posterior.is_latent:
        return np.asarray(total) / len(x)
    return np.clip(total / len(x), np.finfo(float).tiny, 1 - 2**-53)
