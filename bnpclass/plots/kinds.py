"""The figures that `Fit.plot` offers, by name."""

from collections.abc import Callable
from typing import Any

import numpy as np

from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.tables.family import TableFamily
from bnpclass.plots import calibration, counts, curve, features, importance, surface
from bnpclass.plots.dependence import is_two_valued, named_covariates, numeric_covariates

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


def main_kind(posterior: Posterior) -> str:
    """Return the kind of the main figure."""
    if posterior.family.is_line:
        return "curve"
    if posterior.observations.covariates.is_pairwise:
        return "embedding"
    x, is_binary = posterior.observations.x, posterior.observations.labels is None
    is_plane = is_binary and x.shape[1] == 2 and len(numeric_covariates(posterior)) == 2
    is_plane = is_plane and not (np.isnan(x).any() or any(map(is_two_valued, x.T)))
    return "surface" if is_plane else "partial_dependence"


def choose_kind(posterior: Posterior, kind: str | None, ax: Any) -> str:
    """Return the key of `KINDS` that a user's arguments ask for, if this fit has that figure."""
    if isinstance(ax, str):
        raise TypeError(f"The first argument is the axes. Write plot(kind={ax!r}).")
    if kind is not None and kind not in KINDS:
        raise ValueError(f"kind must be one of {', '.join(KINDS)}, not {kind!r}.")
    if kind in _VORONOI_KINDS and posterior.family.is_line:
        raise ValueError(f"kind={kind!r} needs a Voronoi prior. For this fit, use kind='curve'.")
    if kind == "partitions":
        named_covariates(posterior, None)  # refuses bare distances before anything is sampled
    if isinstance(posterior.family, TableFamily):
        if kind in ("partitions", "relevance"):
            raise ValueError(f"kind={kind!r} needs a Voronoi prior. Use kind='importance'.")
        kind = None if kind == "curve" and posterior.observations.x.shape[1] == 1 else kind
    return kind or main_kind(posterior)
