"""The curve on the link scale, and its effect against a reference, other things equal."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from bnpclass.additive.family import AdditiveFamily
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.typical import typical_point
from bnpclass.partitions.family import Draws, blocks
from bnpclass.results.curves import labelled, n_outputs
from bnpclass.results.levels import level_labels
from bnpclass.results.statements.contrast import side
from bnpclass.results.views import Views

_N_POINTS = 200


def linked(posterior: Posterior, x: np.ndarray, draws: Draws | None = None) -> np.ndarray:
    """Return a view's curve on the link scale, by draw, point and output.

    A sum of terms gives its predictor, with no average over clusters or, in a standardized view,
    over adjusters. Only differences between points then have a meaning.
    """
    family, likelihood, draws = posterior.family, posterior.likelihood, draws or posterior.draws
    if isinstance(family, AdditiveFamily):
        return likelihood.compared(family.predictors(draws, x))
    return likelihood.link(likelihood.inside(family.outputs(draws, x)))


def linked_blocks(posterior: Posterior, x: np.ndarray) -> Iterator[np.ndarray]:
    """Yield `linked` for blocks of points."""
    for block in blocks(len(x), posterior.n_draws * n_outputs(posterior)):
        yield linked(posterior, x[block])


def effects(views: Views, x: Any, reference: Any, ci_prob: float) -> xr.Dataset:
    """Return each view's effect at a user's points. All views share the reference."""
    points = effect_points(views) if x is None else side(views.first, x)
    result = views.each(effect, points, reference_point(views, reference), ci_prob)
    return views.with_support(result, points)


def effect(
    posterior: Posterior, x: np.ndarray, reference: np.ndarray, ci_prob: float
) -> xr.Dataset:
    """Return quantiles of f(x) - f(reference) or, if the likelihood has a ratio, of its exp."""
    ratio, quantiles = posterior.likelihood.ratio_name, [0.5, *interval_probabilities(ci_prob)]
    base = linked(posterior, reference)
    gaps = (f - base for f in linked_blocks(posterior, x))
    table = np.concatenate([np.quantile(gap, quantiles, axis=0) for gap in gaps], axis=1)
    table[abs(table) < 1e-12] = 0.0
    with np.errstate(over="ignore"):
        columns = zip(("median", "lower", "upper"), np.exp(table) if ratio else table, strict=True)
    label = point_label(posterior.observations, reference)
    return xr.Dataset(
        {name: labelled(posterior, x, values) for name, values in columns},
        attrs={"ci_prob": ci_prob, "measure": ratio or "difference", "reference": label},
    )


def effect_points(views: Views) -> np.ndarray:
    """Return a grid or the levels of one covariate, and otherwise the training rows."""
    data = views.first.observations
    columns, x = data.covariates.columns, views.points(None)
    if views.first.family.is_line or len(columns) > 1 or data.covariates.is_pairwise:
        return x
    if columns[0].kind == "category":
        return columns[0].from_codes(np.arange(len(columns[0].categories)))
    values = np.unique(x[~np.isnan(x)])
    if len(values) > 2:
        shares = np.linspace(0, 1, _N_POINTS)
        values = np.union1d(
            np.linspace(values[0], values[-1], _N_POINTS), np.quantile(values, shares)
        )
    return values[:, None]


def reference_point(views: Views, reference: Any) -> np.ndarray:
    """Encode a user's reference. By default, each number is at its median in all the rows."""
    if reference is None:
        return typical_point(views.pooled().observations)
    point = side(views.first, reference)
    if len(point) != 1:
        raise ValueError(
            f"reference must be one point, but it has {len(point):,}. To compare sets of points, "
            "use contrast()."
        )
    return point


def point_label(data: Observations, point: np.ndarray) -> str:
    """Name one encoded point, as in "age 40, sex female"."""
    covariates, parts = data.covariates, []
    if covariates.is_pairwise:
        return f"the point nearest to row {int(point.argmin())}"
    for index, column in enumerate(covariates.columns):
        block = point[:, covariates.sources == index]
        if np.isnan(block).any():
            parts.append(f"{column.name} missing")
        elif column.kind == "category":
            parts.append(f"{column.name} {level_labels(column, block, 'new')[0]}")
        else:
            parts.append(f"{column.name} {next(column.spellings(block[:, 0]))[0]}")
    return ", ".join(parts)
