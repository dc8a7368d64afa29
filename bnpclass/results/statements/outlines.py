"""Probabilities that follow from the draws of a line plus pieces."""

from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import softmax

from bnpclass.additive.recipe import DEGREES
from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.family import Outline
from bnpclass.results.statements.bends import Bend, outline_bends, reaches

FORMS = ("no change", "straight line", "smooth curve", "kink", "jump")
_UNIT_DENSITY = float(stats.t.pdf(0, DEGREES))
_LEAST_JUMP = 0.1  # of a draw's range, unless a jump is listed


def form_probabilities(
    posterior: Posterior, outline: Outline, table: pd.DataFrame, bends: list[Bend]
) -> pd.Series:
    """Return the probability of each of `FORMS`, over the range of the data and apart from cutoffs.

    A draw goes by its sharpest part. But a polygon can stand in for any curve, so a kink counts
    only as the corner of one of `bends`, or if nothing else bends the draw. The slope is never
    exactly zero, so a flat curve enters as a further hypothesis, with the line's prior mass.
    """
    data, axis = posterior.observations, posterior.family.require_axis("A finding")
    observed = data.x[data.trials > 0, 0]
    ends = axis.to_unit(np.array([observed.min(), observed.max()]))
    kinds = np.where(reaches(outline, *ends), outline.kinds, "")
    is_smooth = np.zeros(len(kinds), bool) if outline.is_smooth is None else outline.is_smooth
    is_kink = (kinds == "kink").any(axis=1) & ((kinds != "").sum(axis=1) == 1) & ~is_smooth
    if bends:
        is_kink = np.any([bend.is_corner for bend in bends], axis=0)
    is_jump = kinds == "jump"
    if not (table["kind"] == "jump").any():  # stray ones turn up in draws of any curve
        family: Any = posterior.family
        extent = np.ptp(family.predictors(posterior.draws, axis.probes(data.x, 20)), axis=1)
        is_jump &= (abs(outline.sizes) >= _LEAST_JUMP * extent) & ~is_kink[:, None]
    has = [is_jump.any(axis=1), is_kink, outline_bends(outline, *ends)]
    weights = np.bincount(np.select(has, [4, 3, 2], 1), minlength=len(FORMS)).astype(float)
    weights[:2] = weights[1] * _line_weights(posterior, outline)
    return pd.Series(weights / weights.sum(), pd.Index(FORMS, name="form"), name="probability")


def prior_of_a_line(posterior: Posterior, outline: Outline) -> float:
    """Return the prior probability of a draw with no piece and no smooth term."""
    return float(softmax(posterior.log_prior)[0] / (1 if outline.is_smooth is None else 2))


def discount(posterior: Posterior, outline: Outline) -> float:
    """Return what a share of curved draws is worth, once lines weigh as they do among the forms."""
    if outline.is_smooth is None:
        return 1.0
    lines = np.mean((outline.kinds == "").all(axis=1) & ~outline.is_smooth)
    return float(1 / (1 + lines * (_line_weights(posterior, outline).sum() - 1)))


def _line_weights(posterior: Posterior, outline: Outline) -> np.ndarray:
    """Return what a straight draw counts for no change, and for a line."""
    if outline.slopes is None:
        return np.array([1.0, 0.0])
    is_line, weight = (outline.kinds == "").all(axis=1), 1.0
    if outline.is_smooth is not None:
        # Half of the prior has a smooth term, often too slight to see. Lines keep their odds.
        is_line &= ~outline.is_smooth
        weight += 1 / max(1 - softmax(posterior.log_prior)[0], 0.5)
    slopes = outline.slopes[is_line]
    flat = zero_bayes_factor(slopes, outline.flat_density) if len(slopes) > 1 else 0.0
    return weight * np.array([flat, 1.0])


def zero_bayes_factor(draws: np.ndarray, prior_density: float) -> float:
    """Return the Savage-Dickey ratio: the posterior density at zero over the prior density.

    The draws are taken as Normal after an arcsinh, which tames the long tail under separation.
    """
    warped = np.arcsinh(draws * prior_density / _UNIT_DENSITY)
    return float(stats.norm.pdf(0, warped.mean(), warped.std() + 1e-12)) / _UNIT_DENSITY


def cutoff_rows(
    posterior: Posterior, outline: Outline, quantiles: tuple[float, float]
) -> pd.DataFrame:
    """Return the change exactly at each cutoff, and the probabilities of a jump and of a kink."""
    rows = []
    for gap, sizes in zip(
        outline.cutoff_gaps, outline.cutoff_sizes.transpose(1, 2, 0), strict=True
    ):
        change = np.diff(posterior.evaluate(gap[:, None]))[:, 0]
        jump, kink = (1 / (1 + zero_bayes_factor(draws, _UNIT_DENSITY)) for draws in sizes)
        rows.append([jump, 0.5, change.mean(), *np.quantile(change, quantiles), 1.0, kink])
    columns = ["probability", "prior_probability", "change", "change_lower", "change_upper"]
    return pd.DataFrame(rows, columns=[*columns, "probability_abrupt", "probability_kink"])
