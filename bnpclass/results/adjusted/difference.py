"""Comparing the curves of two levels of `by`."""

from typing import Any, cast

import numpy as np
import xarray as xr
from scipy import stats
from scipy.special import expit, logsumexp

from bnpclass.additive.adjusted import LEVEL_RATIO
from bnpclass.additive.recipe import DEGREES
from bnpclass.base.messages import mention
from bnpclass.inference.posterior import interval_probabilities
from bnpclass.inputs.columns import listing
from bnpclass.inputs.labels import find_labels
from bnpclass.partitions.family import blocks
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.curves import labelled
from bnpclass.results.views import Views, has_data
from bnpclass.terms.linear import Linear
from bnpclass.terms.pieces.values import BLOCK
from bnpclass.terms.smooth import N_COLUMNS

_N_PRIOR_DRAWS = 4000
_MIN_DRAWS = 30  # to estimate a density from


def require_by(views: Views, purpose: str) -> Standardized:
    """Refuse a comparison of curves where there is one."""
    if not isinstance(views, Standardized) or views.name is None:
        raise ValueError(mention("{} compares curves, so it needs a fit with {by=}.", purpose))
    return views


def difference(
    curves: Standardized, a: Any, b: Any, points: np.ndarray, ci_prob: float
) -> xr.Dataset:
    """Return the standardized curve of level `a` minus that of `b`, with a pointwise band."""
    places = find_labels([a, b], curves.views)
    if places.min() < 0 or places[0] == places[1]:
        raise ValueError(
            f"a and b must be two different levels of {curves.name!r}, which has "
            f"{listing(curves.views, 12)}, not {a!r} and {b!r}."
        )
    labels = [list(curves.views)[place] for place in places]
    first, second = (curves.views[label] for label in labels)
    quantiles, columns = interval_probabilities(ci_prob), np.empty((4, len(points)))
    for block in blocks(len(points), first.n_draws):
        gaps = first.evaluate(points[block]) - second.evaluate(points[block])
        ends = np.quantile(gaps, quantiles, axis=0)
        columns[:, block] = gaps.mean(axis=0), *ends, (gaps > 0).mean(axis=0)
    names = "mean", "lower", "upper", "probability_greater"
    arrays = (labelled(first, points, values[:, None]) for values in columns)
    result = xr.Dataset(dict(zip(names, arrays, strict=True)), attrs={"ci_prob": ci_prob})
    result.coords["has_data"] = "point", has_data(first, points) & has_data(second, points)
    return result.assign(probability_shapes_differ=probability_shapes_differ(curves, *labels))


def probability_shapes_differ(curves: Standardized, a: str, b: str) -> float:
    """Return the probability, from even odds, that two levels' predictors are not parallel.

    They are parallel where neither level has a piece or a smooth term of its own and their slopes
    agree. The Bayes factor of that is its posterior over its prior density (Savage and Dickey).
    """
    recipe, draws = curves.recipe, curves.posterior.draws
    own = [1 + curves.roles.levels.index(label) for label in (a, b)]
    is_plain = ~np.isin(draws["pieces"][:, :, 0, BLOCK], own).any(axis=1)
    n_absent = 2 * recipe.is_curved
    if recipe.line and recipe.line.smooth:
        smooth = draws["smooth_coefficients"].reshape(len(is_plain), -1, N_COLUMNS)
        is_plain, n_absent = is_plain & ~smooth[:, own].any(axis=(1, 2)), n_absent + 2
    if not is_plain.any():
        return 1.0
    log_factor = np.log(is_plain.mean()) - n_absent * np.log(1 - LEVEL_RATIO)
    scales = recipe.level_scales
    # The intercept is no part of a shape, and nor is a shift common to all of a category's flags.
    contrasts = np.eye(len(scales))[1:]
    if recipe.line is None:
        contrasts = contrasts[1:] - contrasts[0]
    if len(contrasts):
        first, second = (
            draws["fixed_coefficients"][:, k * len(scales) :][:, : len(scales)] for k in own
        )
        gaps = first - second
        if recipe.line and recipe.line.raw:  # in units of its prior, either line's slope will do
            *_, raw = (t for t in recipe.terms if getattr(t, "variable", "") == "raw_slopes")
            factor = scales[1] / np.ravel(cast(Linear, raw).scales)[0]
            gaps[:, 1] += factor * draws["raw_slopes"][:, own] @ [1, -1]
        gaps = gaps @ contrasts.T
        gaps = gaps[is_plain] if is_plain.sum() >= _MIN_DRAWS * len(contrasts) else gaps
        fitted = stats.multivariate_normal(gaps.mean(axis=0), np.cov(gaps.T), allow_singular=True)
        log_factor += fitted.logpdf(np.zeros(len(contrasts))) - _log_prior_at_zero(
            contrasts, scales
        )
    return float(expit(-log_factor))


def _log_prior_at_zero(contrasts: np.ndarray, scales: np.ndarray) -> float:
    """Average the Normal densities of which the gap between two Student-t vectors is a mixture."""
    n_draws = _N_PRIOR_DRAWS // len(contrasts)
    chi_squares = np.random.default_rng(0).chisquare(DEGREES, (2, n_draws, len(scales)))
    variances = (DEGREES * scales**2 / chi_squares).sum(axis=0)
    covariances = (contrasts * variances[:, None]) @ contrasts.T
    return float(logsumexp(-0.5 * np.linalg.slogdet(2 * np.pi * covariances)[1], b=1 / n_draws))
