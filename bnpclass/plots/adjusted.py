"""Figures of an adjusted fit: standardized curves, their difference and the adjusters' effects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inference.settings import CI_PROB
from bnpclass.plots import curve
from bnpclass.plots.axes import log_scale, new_panels
from bnpclass.plots.exposure import Exposure
from bnpclass.plots.text import mean_label, plain
from bnpclass.results.adjusted.coefficients import shown_ratios
from bnpclass.results.adjusted.difference import difference, require_by
from bnpclass.results.adjusted.standardized import Standardized, require_adjusted
from bnpclass.results.views import Views


def plot_standardized(
    curves: Standardized,
    ax: Axes | None = None,
    *,
    ci_prob: float = CI_PROB,
    crude: Standardized | None = None,
) -> Axes:
    """Draw each level's mean and band. `crude` is a fit without the adjusters, drawn dashed."""
    exposure, tables, crude_means = Exposure(curves, ax), [], []
    ax, x, roles = exposure.ax, exposure.x, curves.roles
    # With adjusters or an offset, the observed rates are not what the curve estimates.
    is_plain = not (roles.playing("adjust") or roles.playing("offset"))
    for number, (level, view) in enumerate(curves.views.items()):
        tables.append([view.mean(x), *view.band(x, ci_prob)])
        exposure.draw(
            number, tables[-1][0], tables[-1][1:], "posterior mean" if is_plain else "adjusted"
        )
        at, color = exposure.place(number), exposure.color(number) if curves.name else "0.2"
        if crude is not None:
            label = f"{exposure.name(number, '')}, crude".removeprefix(", ")
            place, form = (at, "--") if exposure.is_curve else (at + 0.06, "o")
            crude_means.append(crude.views[level].mean(x))
            ax.plot(place, crude_means[-1], form, lw=1.3, mfc="none", c=color, label=label)
        if is_plain:
            _observed(exposure, view, number, color)
    exposure.name_bands(ci_prob)
    if exposure.is_curve and len(curves.views) == 1:
        curve.rug(curves.first, ax)
    shown = np.append(exposure.limits(np.array(tables)), crude_means)
    curve.rate_limits(curves.first, ax, shown.min(), shown.max())
    ax.set_ylabel(f"standardized {mean_label(curves.posterior.observations)}")
    return curve.legend(ax)


def _observed(exposure: Exposure, view: Posterior, number: int, color: Any) -> None:
    if exposure.is_curve:
        bins = max(curve.N_BINS // len(exposure.views.views), 8)
        curve.observed_rates(view, exposure.ax, bins, color, is_named=number == 0)
        return
    data, label = view.observations, f"observed {view.likelihood.mean_name}" * (number == 0)
    members = np.array([(data.x == row).all(axis=1) for row in exposure.x])
    rows = members.any(axis=0)
    rates = view.likelihood.observed(data.take(rows), members.argmax(axis=0)[rows])
    at, is_seen = exposure.place(number)[: len(rates)] + 0.06, ~np.isnan(rates)
    exposure.ax.scatter(at[is_seen], rates[is_seen], 25, color, marker="x", label=label)


def plot_difference(
    views: Views,
    ax: Axes | None = None,
    *,
    a: Any = None,
    b: Any = None,
    ci_prob: float = CI_PROB,
) -> Axes:
    """Draw level `a` of `by` minus level `b`: by default, the second minus the first."""
    curves = require_by(views, "kind='difference'")
    first, second, *_ = curves.views
    a, b = second if a is None else a, first if b is None else b
    exposure = Exposure(Views(curves.pooled()), ax)
    ax, table = exposure.ax, difference(curves, a, b, exposure.x, ci_prob)
    mean, *band = table[["mean", "lower", "upper"]].to_dataarray().to_numpy()
    exposure.draw(0, mean, band, "posterior mean")
    exposure.name_bands(ci_prob)
    ax.axhline(0, color="0.4", lw=1, ls=":")
    ax.set_ylabel(plain(f"{curves.likelihood.risk_name} difference, {curves.name} {a} minus {b}"))
    return curve.legend(ax)


def plot_coefficients(views: Views, ax: Axes | None = None, *, ci_prob: float = CI_PROB) -> Axes:
    """Draw the adjusters' ratios with their intervals."""
    table, cut = shown_ratios(require_adjusted(views, "kind='coefficients'"), ci_prob)
    table = table.dropna(subset="ratio")
    if table.empty:
        raise ValueError("This fit has no adjuster with an effect to draw.")
    ax = new_panels(ax, 1, 1, (7, 1.2 + 0.3 * len(table)))[0, 0]
    rows = np.arange(len(table))
    ax.hlines(rows, table["lower"], table["upper"], lw=2)
    ax.plot(table["ratio"], rows, "o")
    ax.axvline(1 if views.likelihood.ratio_name else 0, color="0.4", lw=1, ls=":")
    ax.set_yticks(rows, map(plain, table.index))
    ratio = views.likelihood.ratio_words
    label = f"{ratio}, per unit of a number, with its {percent(ci_prob)} interval"
    label += "".join(f"\nshowing {plain(one)}" for one in cut)
    ax.set(xlabel=label, ylim=(len(table) - 0.5, -0.5))
    if views.likelihood.ratio_name:
        log_scale(ax, "x")
    return ax
