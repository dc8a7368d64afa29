"""Figures of f over a plane: two covariates, or an embedding of distances."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm, Normalize
from sklearn.decomposition import KernelPCA

from bnpclass.inference.posterior import Posterior, evenly_spaced, interval_probabilities
from bnpclass.inference.settings import CI_PROB
from bnpclass.partitions.family import Draws
from bnpclass.plots.axes import new_axes, new_panels
from bnpclass.plots.dependence import named_covariates, numeric_covariates
from bnpclass.plots.text import mean_label, plain
from bnpclass.results.dependence import (
    N_DRAWS,
    average_over_rows,
    background_rows,
    partial_dependence,
)

MAX_POINTS = 1500  # of the data that are drawn
_COLORS = "RdBu_r"


def plot_surface(
    posterior: Posterior,
    ax: Any = None,
    *,
    features: Sequence[str] | None = None,
    ci_prob: float = CI_PROB,
) -> Any:
    """Draw the mean of f over two covariates, and beside it the width of its interval.

    Other covariates are averaged over. By default the two are the most relevant.
    """
    ends, columns = interval_probabilities(ci_prob), _plane(posterior, features)
    is_whole = posterior.observations.x.shape[1] == 2
    ticks, grid = _grid(posterior, columns, 100 if is_whole else 30)
    if is_whole:
        points = grid[:, np.argsort(columns)]
        f = posterior.family.evaluate(posterior.thinned(2 * N_DRAWS), points)
        mean = posterior.mean(points)
    else:
        f = partial_dependence(posterior, columns, grid, N_DRAWS // 2, n_rows=25)[:, :, 0]
        mean = f.mean(axis=0)
    width = np.diff(np.quantile(f, ends, axis=0), axis=0)[0]
    label = mean_label(posterior.observations)
    panels: list[tuple[np.ndarray, str, str, dict[str, Any]]] = [
        (mean, "Posterior mean", label, {"cmap": _COLORS, "norm": _scale(posterior, mean)}),
        (width, "Uncertainty", f"width of the {100 * ci_prob:g}% interval", {"vmin": 0}),
    ]
    axes = new_panels(ax, 1, 2, (5.2, 4.2))
    for panel, (values, title, key, style) in zip(axes.flat, panels, strict=False):
        mesh = _paint(posterior, panel, columns, ticks, values, **style)
        panel.figure.colorbar(mesh, ax=panel, label=key)
        panel.set_title(title if is_whole else f"{title}, averaged over other covariates", size=10)
    _scatter_data(posterior, axes.flat[0], columns)
    return axes if ax is None else ax


def plot_partitions(
    posterior: Posterior,
    ax: Any = None,
    *,
    from_prior: Draws,
    features: Sequence[str] | None = None,
) -> Any:
    """Draw f for some draws from the posterior, above some from the prior.

    The prior's draws are given counts in its upper tail, since a typical one shows a single cell.
    Beyond two covariates this is a slice, with the others held at a typical row's values.
    """
    columns, family = _plane(posterior, features), posterior.family
    ticks, grid = _grid(posterior, columns, 150)
    row, n_draws, shown = _typical_row(posterior), len(from_prior[family.count_name]), []
    sources = {"Posterior:": posterior.thinned(n_draws), "Prior, given": from_prior}
    for source, draws in sources.items():
        f = average_over_rows(posterior, draws, row, columns, grid)[:, :, 0]
        shown += [(source, *pair) for pair in zip(draws[family.count_name], f, strict=True)]
    reach = max(abs(f).max() for _, _, f in shown)
    low, high = (0, 1) if posterior.likelihood.is_probability else (-reach, reach)
    axes = new_panels(ax, 2, n_draws, (3.2, 2.9))
    for panel, (source, count, f) in zip(axes.flat, shown, strict=False):
        mesh = _paint(posterior, panel, columns, ticks, f, cmap=_COLORS, vmin=low, vmax=high)
        if family.marginalized:
            _outline_cells(panel, ticks, f)
        where = "" if row.shape[1] == 2 else " (a slice)"
        panel.set_title(f"{source} {count} cell{'' if count == 1 else 's'}{where}", size=10)
    label = mean_label(posterior.observations)
    axes.flat[0].figure.colorbar(mesh, ax=axes.ravel().tolist(), label=label, shrink=0.7)
    return axes if ax is None else ax


def plot_embedding(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Map the training points from their distances, colored by the posterior mean of f."""
    data = posterior.observations
    if not data.covariates.is_pairwise:
        raise ValueError("This plot is for precomputed distances. Use kind='surface' instead.")
    rows = evenly_spaced(len(data.x), MAX_POINTS)
    squares = data.x[np.ix_(rows, rows)] ** 2
    scaling = KernelPCA(2, kernel="precomputed", random_state=0)
    places = np.zeros((len(rows), 2))
    if len(rows) > 2 and squares.any():
        places = scaling.fit_transform(-(squares + squares.T) / 4)
    mean, ax = posterior.mean(data.x[rows]), new_axes(ax)
    dots = ax.scatter(
        places[:, 0],
        places[:, 1],
        18,
        mean,
        cmap=_COLORS,
        norm=_scale(posterior, mean),
        ec="0.4",
        lw=0.3,
    )
    ax.figure.colorbar(dots, ax=ax, label=mean_label(data))
    ax.set(xlabel="first principal coordinate", ylabel="second principal coordinate")
    ax.set_title("Posterior mean at the training points, placed by their distances", size=10)
    return ax


def _plane(posterior: Posterior, features: Sequence[str] | None) -> np.ndarray:
    """Return the encoded columns for the horizontal and the vertical axis."""
    chosen = named_covariates(posterior, features)
    numeric = numeric_covariates(posterior)
    is_map = getattr(posterior.prior, "metric", None) == "haversine"  # longitude comes second
    chosen = chosen or sorted(numeric[:2], reverse=is_map)
    if len(chosen) != 2 or len(set(chosen) & set(numeric)) != 2:
        raise ValueError(
            "This plot needs two numeric covariates that vary. Name them with features=, or use "
            "kind='partial_dependence'."
        )
    return np.searchsorted(posterior.observations.covariates.sources, chosen)


def _grid(posterior: Posterior, columns: np.ndarray, size: int) -> tuple[np.ndarray, np.ndarray]:
    """Return each axis's values, and all their pairs with the horizontal one running fastest."""
    values = posterior.observations.x[:, columns]
    ticks = np.linspace(np.nanmin(values, axis=0), np.nanmax(values, axis=0), size).T
    return ticks, np.stack(np.meshgrid(*ticks), axis=-1).reshape(-1, 2)


def _typical_row(posterior: Posterior) -> np.ndarray:
    rows = posterior.observations.x[background_rows(posterior, MAX_POINTS)]
    deviations = np.abs(rows - np.median(rows, axis=0)) / np.maximum(rows.std(axis=0), 1e-300)
    return rows[[deviations.sum(axis=1).argmin()]]


def _scale(posterior: Posterior, values: np.ndarray) -> Normalize:
    """Use the whole range from 0 to 1, unless the outcome is rare or common everywhere."""
    if not posterior.likelihood.is_probability:
        return Normalize() if posterior.likelihood.has_outcome else CenteredNorm()
    least, greatest = values.min(), values.max()
    return Normalize(least if least > 0.75 else 0.0, greatest if greatest < 0.25 else 1.0)


def _decoded(posterior: Posterior, columns: np.ndarray, values: np.ndarray) -> list[np.ndarray]:
    covariates = posterior.observations.covariates
    sources = covariates.sources[columns]
    return [covariates.columns[i].decode(row) for i, row in zip(sources, values, strict=True)]


def _paint(
    posterior: Posterior,
    ax: Axes,
    columns: np.ndarray,
    ticks: np.ndarray,
    values: np.ndarray,
    **style: Any,
) -> Any:
    names = posterior.observations.covariates.feature_names
    ax.set(xlabel=plain(names[columns[0]]), ylabel=plain(names[columns[1]]))
    across, up = _decoded(posterior, columns, ticks)
    ax.tick_params("x", labelrotation=30 * (across.dtype.kind != "f"))
    image = values.reshape(len(up), len(across))
    return ax.pcolormesh(across, up, image, shading="nearest", rasterized=True, **style)


def _outline_cells(ax: Axes, ticks: np.ndarray, f: np.ndarray) -> None:
    """Darken the grid points where f changes, since neighbors may have similar heights."""
    image = f.reshape(ticks.shape[1], -1)
    across = np.diff(image, axis=1, append=image[:, -1:])
    up = np.diff(image, axis=0, append=image[-1:])
    edges = np.where((across != 0) | (up != 0), 1.0, np.nan)
    extent = (*ax.get_xlim(), *ax.get_ylim())
    ax.imshow(
        edges, "gray_r", vmin=0, vmax=1, extent=extent, origin="lower", aspect="auto", zorder=2
    )


def _scatter_data(posterior: Posterior, ax: Axes, columns: np.ndarray) -> None:
    """Draw the rows, shaded from white for no events to black for all events."""
    data = posterior.observations
    rows = np.flatnonzero(data.trials)
    rows = rows[evenly_spaced(len(rows), MAX_POINTS)]
    across, up = _decoded(posterior, columns, data.x[np.ix_(rows, columns)].T)
    size = np.clip(4000 / max(len(rows), 1), 4, 20)
    if not posterior.likelihood.is_probability:
        ax.scatter(across, up, size / 3, "k", lw=0)
        return
    rates = data.successes[rows] / data.trials[rows]
    ax.scatter(across, up, size, rates, cmap="gray_r", vmin=0, vmax=1, edgecolors="k", lw=0.25)
    ax.set_title(f"{ax.get_title()}\n(data: black for events, white for none)", size=10)
