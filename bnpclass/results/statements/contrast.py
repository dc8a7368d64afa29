"""Comparing the rate at two points, or over two sets of points."""

import warnings
from collections.abc import Collection
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.partitions.family import blocks


def contrast(
    posterior: Posterior,
    a: np.ndarray,
    b: np.ndarray,
    kind: str | None,
    ci_prob: float,
    linked: str | None = None,
) -> pd.DataFrame:
    """Return a row per measure of the rate at the encoded points `a` against that at `b`.

    `linked` names one more row, for the exp of the difference in the predictor.
    """
    measures, level = posterior.likelihood.measures, posterior.likelihood.mean_name
    if kind not in (None, *measures):
        remedy = "Under a log or logit link, exp of the difference is a ratio or an odds ratio."
        posterior.require_outcome(f"kind={kind!r}", remedy)
    check_kind(kind, [*measures, *filter(None, [linked])])
    low, high = interval_probabilities(ci_prob)
    rate_a, rate_b = _average_rate(posterior, a), _average_rate(posterior, b)
    # Points in one cell have the same height, up to the rounding of an average.
    is_equal = np.isclose(rate_a, rate_b, rtol=1e-12, atol=0)
    rate_b = np.where(is_equal, rate_a, rate_b)
    levels = {f"{level}_a": rate_a.mean(), f"{level}_b": rate_b.mean()} if measures else {}
    rows = {}
    for name in measures:
        with np.errstate(over="ignore", invalid="ignore"):
            values = measures[name](rate_a, rate_b)
            median, lower, upper = np.quantile(values, [0.5, low, high], method="nearest")
        rows[name] = {
            # A ratio's mean need not exist: 1 / f has none in a cell without events.
            "mean": values.mean() if name == "difference" else np.nan,
            "median": median,
            "lower": lower,
            "upper": upper,
            "probability_greater": np.mean(rate_a > rate_b),
            "probability_equal": is_equal.mean(),
        } | levels
    if linked:
        gaps = _mean_predictor(posterior, a) - _mean_predictor(posterior, b)
        gaps[abs(gaps) < 1e-12] = 0.0
        with np.errstate(over="ignore"):
            ends = np.exp(np.quantile(gaps, [0.5, low, high]))
        own = dict(zip(("median", "lower", "upper"), ends, strict=True))
        rows[linked] = {"mean": np.nan} | own | {"probability_greater": np.mean(gaps > 0)}
        rows[linked] |= {"probability_equal": np.mean(gaps == 0)} | levels
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("kind")
    table = table if kind is None else table.loc[[kind]]
    table.attrs["ci_prob"] = ci_prob
    return table


def check_kind(kind: str | None, kinds: Collection[str]) -> None:
    """Refuse a measure that this fit does not have."""
    if kind not in (None, *kinds):
        raise ValueError(f"kind must be one of {', '.join(kinds)}, not {kind!r}.")


def side(posterior: Posterior, points: Any) -> np.ndarray:
    """Check and encode one side of a contrast."""
    x = posterior.observations.covariates.encode(points)
    if len(x) == 0:
        raise ValueError("Each side of a comparison needs at least one point.")
    if _is_outside(posterior, x):
        warnings.warn(
            "Some points lie outside the domain, where f just continues from its edge. The data "
            "say nothing of it there: compare points within the range of x.",
            stacklevel=4,
        )
    return x


def _is_outside(posterior: Posterior, x: np.ndarray) -> bool:
    if posterior.family.is_line:
        return posterior.family.require_axis("").outside(x).size > 0
    data = posterior.observations
    if data.covariates.is_pairwise or len(data.x) == 0:
        return False
    # A margin, since new rows like the old ones often pass the range of some column a little.
    margin = 0.1 * np.ptp(data.x, axis=0)
    is_past = (x < data.x.min(axis=0) - margin) | (x > data.x.max(axis=0) + margin)
    return bool((is_past & ~data.covariates.is_indicator).any())


def _average_rate(posterior: Posterior, x: np.ndarray) -> np.ndarray:
    parts = (posterior.evaluate(x[block]) for block in blocks(len(x), posterior.n_draws))
    return posterior.likelihood.inside(np.sum([f.sum(axis=1) for f in parts], axis=0) / len(x))


def _mean_predictor(posterior: Posterior, x: np.ndarray) -> np.ndarray:
    family: Any = posterior.family
    parts = (x[block] for block in blocks(len(x), posterior.n_draws))
    sums = [family.predictors(posterior.draws, part).sum(axis=(1, 2)) for part in parts]
    return np.sum(sums, axis=0) / len(x)
