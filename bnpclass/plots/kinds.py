"""The figures that `Fit.plot` offers, by name."""

from collections.abc import Callable
from inspect import signature
from typing import Any

import numpy as np

from bnpclass.inference.posterior import Posterior
from bnpclass.plots import (
    adjusted,
    calibration,
    counts,
    curve,
    effect,
    features,
    importance,
    surface,
    survival,
)
from bnpclass.plots.axes import in_panels
from bnpclass.plots.dependence import is_two_valued, named_covariates, numeric_covariates
from bnpclass.plots.prediction import PREDICTION_KINDS
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.curves import n_outputs
from bnpclass.results.dependence import is_additive_table
from bnpclass.results.views import Views

_VORONOI_KINDS: dict[str, Callable[..., Any]] = {
    "surface": surface.plot_surface,
    "partitions": surface.plot_partitions,
    "relevance": features.plot_relevance,
    "partial_dependence": features.plot_partial_dependence,
    "embedding": surface.plot_embedding,
}
KINDS: dict[str, Callable[..., Any]] = {
    "curve": curve.plot_curve,
    "draws": curve.plot_draws,
    "decomposition": curve.plot_decomposition,
    "jumps": curve.plot_jumps,
    "sensitivity": curve.plot_sensitivity,
    "count": counts.plot_count,
    "evidence": counts.plot_evidence,
    "evidence_surface": counts.plot_evidence_surface,
    "calibration": calibration.plot_calibration,
    "importance": importance.plot_importance,
    **_VORONOI_KINDS,
}
# These draw all views together.
_JOINT_KINDS: dict[str, Callable[..., Any]] = {
    "effect": effect.plot_effect,
    "survival": survival.plot_survival,
    "difference": adjusted.plot_difference,
    "coefficients": adjusted.plot_coefficients,
}
_OF_EACH_CURVE = ("draws", "decomposition", "jumps", "count")
_OF_THE_WHOLE = ("difference", "coefficients", "calibration")
_NEEDS_VORONOI = "needs a Voronoi prior. Fit again with prior=bnp.Voronoi() or, for this fit, use"


def main_kind(posterior: Posterior) -> str:
    """Return the kind of the main figure."""
    if posterior.family.is_line:
        return "curve"
    if posterior.observations.covariates.is_pairwise:
        return "embedding"
    x, is_single = posterior.observations.x, n_outputs(posterior) == 1
    is_plane = is_single and x.shape[1] == 2 and len(numeric_covariates(posterior)) == 2
    is_plane = is_plane and not (np.isnan(x).any() or any(map(is_two_valued, x.T)))
    return "surface" if is_plane else "partial_dependence"


def choose_kind(views: Views, kind: str | None, ax: Any) -> str:
    """Return the kind that a user's arguments ask for, if this fit has that figure."""
    if isinstance(ax, str):
        raise TypeError(f"The first argument is the axes. Write plot(kind={ax!r}).")
    posterior, is_adjusted = views.posterior, isinstance(views, Standardized)
    own = ["curve", "sensitivity", *_OF_EACH_CURVE, *_OF_THE_WHOLE] if is_adjusted else [*KINDS]
    own[1:1] = ["effect", "survival"]
    if kind not in (None, *own, *_JOINT_KINDS):
        names = ", ".join([*own, *PREDICTION_KINDS])
        raise ValueError(f"For this fit, kind must be one of {names}, not {kind!r}.")
    if kind in _OF_THE_WHOLE and views.name is not None and len(views.views) == 1:
        raise ValueError(f"kind={kind!r} is about all levels of {views.name}. Leave out label=.")
    if kind in _OF_EACH_CURVE:
        views.require_curve(f"kind={kind!r}")
    if is_adjusted:
        return kind or "curve"
    if kind == "surface" and n_outputs(posterior) > 1:
        views.select(None)  # asks which class
    if kind in _VORONOI_KINDS and posterior.family.is_line:
        raise ValueError(f"kind={kind!r} {_NEEDS_VORONOI} kind='curve'.")
    if kind == "partitions":
        named_covariates(posterior, None)  # refuses bare distances before anything is sampled
    if is_additive_table(posterior):
        if kind in ("partitions", "relevance"):
            raise ValueError(f"kind={kind!r} {_NEEDS_VORONOI} kind='importance'.")
        if kind == "curve" and len(posterior.observations.covariates.names) == 1:
            return "partial_dependence"
    return kind or main_kind(posterior)


def with_ci_prob(kind: str, options: dict[str, Any], ci_prob: float) -> dict[str, Any]:
    """Give a figure that has intervals the fit's probability, unless the user chose one."""
    has_intervals = "ci_prob" in signature((KINDS | _JOINT_KINDS)[kind]).parameters
    is_open = has_intervals and options.get("ci_prob") is None
    return options | {"ci_prob": ci_prob} if is_open else options


def draw(views: Views, kind: str, ax: Any, options: dict[str, Any]) -> Any:
    """Draw a figure by name: of all views together, or with a panel for each."""
    if (scale := options.get("scale", "mean")) not in ("mean", "link"):
        raise ValueError(f"scale must be 'mean' or 'link', not {scale!r}.")
    if "scale" in options and kind not in ("curve", "partial_dependence"):
        raise ValueError(f"scale= is for kind='curve' or 'partial_dependence', not {kind!r}.")
    if kind == "curve" and options.pop("scale", None) == "link":
        if options.keys() - {"ci_prob"}:
            raise ValueError("With scale='link', a curve takes no option but ci_prob.")
        return effect.plot_link(views, ax, **options)
    if kind == "curve" and views.likelihood.is_relative:
        return effect.plot_effect(views, ax, **options)
    if kind == "curve" and isinstance(views, Standardized):
        return adjusted.plot_standardized(views, ax, **options)
    if kind in _JOINT_KINDS:
        return _JOINT_KINDS[kind](views, ax, **options)
    if kind == "calibration":  # of the rows' own means, which no standardized curve has
        return KINDS[kind](views.posterior, ax, **options)
    results = options.pop("results", None)

    def one(label: Any, view: Posterior, ax: Any) -> Any:
        return KINDS[kind](view, ax, **options, **({"result": results[label]} if results else {}))

    return in_panels(views, ax, one)
