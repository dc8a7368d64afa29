"""Figures on the link scale: the effect against a reference, and the curve itself."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inference.settings import CI_PROB
from bnpclass.plots import curve
from bnpclass.plots.axes import log_scale
from bnpclass.plots.exposure import Exposure
from bnpclass.plots.text import link_label, plain
from bnpclass.results.effects import effect, linked, point_label, reference_point
from bnpclass.results.views import Views

_STRIP = 0.14  # of the height, for the distribution of x
_N_BINS = 40


def plot_effect(
    views: Views, ax: Axes | None = None, *, reference: Any = None, ci_prob: float = CI_PROB
) -> Axes:
    """Draw the median effect and its band, with the distribution of x beneath."""
    exposure, point = Exposure(views, ax, "kind='effect'"), reference_point(views, reference)
    ax, words, data = exposure.ax, views.likelihood, exposure.data
    is_ratio = words.ratio_name is not None
    if exposure.is_curve:
        exposure.add(point)
    shown = _draw_each(
        exposure, lambda view: effect(view, exposure.x, point, ci_prob).to_dataarray(), ci_prob
    )
    ax.axhline(float(is_ratio), color="0.4", lw=1, ls=":")
    if (is_reference := (exposure.x == point).all(axis=1)).any():
        ax.plot(exposure.at[is_reference], float(is_ratio), "D", c="0.2", ms=5, label="reference")
    with np.errstate(divide="ignore"):
        low, high = exposure.limits(np.log(shown).clip(-230, 230) if is_ratio else shown)
    span = high - low or 1.0
    limits = np.array([low - (0.08 + 1.3 * _STRIP) * span, low + 1.06 * span])
    ax.set_ylim(*np.exp(limits) if is_ratio else limits)
    if is_ratio:
        log_scale(ax, "y")
    measure = words.ratio_words if is_ratio else f"difference in {data.outcome}"
    ax.set_ylabel(plain(f"{measure} against {point_label(data, point)}"))
    _distribution(exposure)
    return curve.legend(ax)


def plot_link(views: Views, ax: Axes | None = None, *, ci_prob: float = CI_PROB) -> Axes:
    """Draw the curve on the link scale. An adjusted fit's is the mean predictor over the rows."""
    exposure, quantiles = Exposure(views, ax, "scale='link'"), interval_probabilities(ci_prob)

    def summarize(view: Posterior) -> np.ndarray:
        f, draws = linked(view, exposure.x)[:, :, 0], view.draws
        if view.likelihood.is_relative:
            f = view.evaluate(exposure.x)
        elif "baselines" in draws:
            f = f + (draws["baselines"] * draws["baseline_shares"]).sum(axis=1, keepdims=True)
        return np.quantile(f, [0.5, *quantiles], axis=0)

    low, high = exposure.limits(_draw_each(exposure, summarize, ci_prob))
    span = high - low or 1.0
    exposure.ax.set_ylim(low - (0.08 + 1.3 * _STRIP) * span, low + 1.06 * span)
    exposure.ax.set_ylabel(link_label(views.first.observations))
    _distribution(exposure)
    return curve.legend(exposure.ax)


def _draw_each(
    exposure: Exposure, summarize: Callable[[Posterior], Any], ci_prob: float
) -> np.ndarray:
    """Draw each view's median and band, and return them by view, part and point."""
    tables = np.array([summarize(view) for view in exposure.views.views.values()])
    for number, (median, *band) in enumerate(tables):
        exposure.draw(number, median, band, "median")
    exposure.name_bands(ci_prob)
    return tables


def _distribution(exposure: Exposure) -> None:
    """Draw a histogram along the bottom, or a bar for each of a few values."""
    ax, data = exposure.ax, exposure.data
    style: dict[str, Any] = {"color": "0.65", "transform": ax.get_xaxis_transform(), "zorder": 0.5}
    style["label"] = plain(f"distribution of {data.covariates.names[0]}")
    limits = ax.get_xlim()
    if not exposure.is_curve:
        sizes = np.array([data.trials[(data.x == row).all(axis=1)].sum() for row in exposure.x])
        ax.bar(exposure.at, _STRIP * sizes / max(sizes.max(), 1), 0.5, **style)
    elif data.trials.any():
        is_used = (data.trials > 0) & ~np.isnan(data.x[:, 0])
        values, index = np.unique(data.x[is_used, 0], return_inverse=True)
        sizes, decode = np.bincount(index, data.trials[is_used]), data.covariates.decode
        if len(values) <= 2 * _N_BINS:  # bins would hold unequal numbers of these values
            ax.vlines(decode(values), 0, _STRIP * sizes / sizes.max(), lw=3, **style)
        else:
            edges = exposure.spaced(_N_BINS + 1)
            heights = np.histogram(values, edges, weights=sizes)[0]
            heights = _STRIP * np.append(heights, heights[-1]) / heights.max()
            ax.fill_between(decode(edges), heights, step="post", lw=0, **style)
    ax.set_xlim(limits)
