"""Probabilities that follow from the draws of a line plus pieces."""

from collections.abc import Iterable

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

from bnpclass.additive.recipe import DEGREES
from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.family import Outline

FORMS = ("no change", "straight line", "smooth curve", "kink", "jump")
_UNIT_DENSITY = float(stats.t.pdf(0, DEGREES))
_MIDPOINTS = (np.arange(200) + 0.5) / 200


def form_probabilities(
    posterior: Posterior, outline: Outline, kinks: Iterable[np.ndarray] = ()
) -> dict[str, float]:
    """Return the probability of each of `FORMS`, over the range of the data and apart from cutoffs.

    A draw goes by its sharpest piece. But a polygon can stand in for any curve, so a kink among
    other bends counts only in one of the windows `kinks`, each a pair of encoded x. The slope is
    never exactly zero, so a flat curve enters as a further hypothesis, with the line's prior mass.
    """
    data, axis = posterior.observations, posterior.family.require_axis("A finding")
    observed = data.x[data.trials > 0, 0]
    first, last = axis.to_unit(np.array([observed.min(), observed.max()]))
    kinds = np.where(_reaches(outline, first, last), outline.kinds, "")
    stands_out = np.broadcast_to((kinds != "").sum(axis=1, keepdims=True) == 1, kinds.shape)
    for window in kinks:
        stands_out = stands_out | _reaches(outline, *axis.to_unit(window))
    has = [
        one.any(axis=1) for one in (kinds == "jump", (kinds == "kink") & stands_out, kinds != "")
    ]
    weights = np.bincount(np.select(has, [4, 3, 2], 1), minlength=len(FORMS)).astype(float)
    if outline.slopes is None:
        weights[:2] = weights[1], 0.0
    elif len(slopes := outline.slopes[(outline.kinds == "").all(axis=1)]):
        weights[0] = weights[1] * zero_bayes_factor(slopes, outline.flat_density)
    return dict(zip(FORMS, (weights / weights.sum()).tolist(), strict=True))


def zero_bayes_factor(draws: np.ndarray, prior_density: float) -> float:
    """Return the Savage-Dickey ratio: the posterior density at zero over the prior density.

    The draws are taken as Normal after an arcsinh, which tames the long tail under separation.
    """
    warped = np.arcsinh(draws * prior_density / _UNIT_DENSITY)
    return float(stats.norm.pdf(0, warped.mean(), warped.std() + 1e-12)) / _UNIT_DENSITY


def reach_probabilities(
    outline: Outline, log_prior: np.ndarray, lower: float, upper: float
) -> tuple[float, float]:
    """Return the posterior and prior probability that a piece changes or bends f in a window."""
    halves = np.exp(np.interp(_MIDPOINTS, [0, 1], np.log(outline.width_range))) / 2
    by_ramp = np.mean(np.minimum(upper + halves, 1) - np.maximum(lower - halves, 0))
    shares = np.array([float("ramp" in outline.shapes)])
    if shares[0] and (others := len(outline.shapes) - 1):
        shares = stats.beta.ppf(_MIDPOINTS, outline.concentration, outline.concentration * others)
    misses = 1 - shares * by_ramp - (1 - shares) * (upper - lower)
    prior = 1 - np.polynomial.polynomial.polyval(misses, softmax(log_prior)).mean()
    return float(_reaches(outline, lower, upper).any(axis=1).mean()), float(prior)


def cutoff_rows(
    posterior: Posterior, outline: Outline, quantiles: tuple[float, float]
) -> pd.DataFrame:
    """Return the change exactly at each cutoff, and the probabilities of a jump and of a kink."""
    rows = []
    for cutoff, sizes in zip(outline.cutoffs, outline.cutoff_sizes.transpose(1, 2, 0), strict=True):
        sides = np.array([[np.nextafter(cutoff, -np.inf)], [cutoff]])
        change = np.diff(posterior.evaluate(sides))[:, 0]
        jump, kink = (1 / (1 + zero_bayes_factor(draws, _UNIT_DENSITY)) for draws in sizes)
        rows.append([jump, 0.5, change.mean(), *np.quantile(change, quantiles), 1.0, kink])
    columns = ["probability", "prior_probability", "change", "change_lower", "change_upper"]
    return pd.DataFrame(rows, columns=[*columns, "probability_abrupt", "probability_kink"])


def _reaches(outline: Outline, lower: float, upper: float) -> np.ndarray:
    starts, ends = (outline.locations + side * outline.widths / 2 for side in (-1, 1))
    return (outline.kinds != "") & (ends > lower) & (starts <= upper)
