"""The figures that `Fit.plot` offers, by name."""

from collections.abc import Callable
from typing import Any

from bnpclass.inference.posterior import Posterior
from bnpclass.plots import calibration, counts, curve, features, surface
from bnpclass.plots.dependence import is_two_valued, numeric_covariates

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
    **_VORONOI_KINDS,
}


def main_kind(posterior: Posterior) -> str:
    """Return the kind of the main figure."""
    if posterior.family.is_line:
        return "curve"
    if posterior.observations.covariates.is_pairwise:
        return "embedding"
    is_plane = posterior.observations.x.shape[1] == len(numeric_covariates(posterior)) == 2
    is_plane = is_plane and not any(map(is_two_valued, posterior.observations.x.T))
    return "surface" if is_plane else "partial_dependence"


def plot(posterior: Posterior, kind: str | None, ax: Any, options: dict[str, Any]) -> Any:
    """Draw a figure by name."""
    if isinstance(ax, str):
        raise TypeError(f"The first argument is the axes. Write plot(kind={ax!r}).")
    if kind is not None and kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    if kind in _VORONOI_KINDS and posterior.family.is_line:
        raise ValueError(f"kind={kind!r} needs a Voronoi prior. For this fit, use kind='curve'.")
    return KINDS[kind or main_kind(posterior)](posterior, ax=ax, **options)
