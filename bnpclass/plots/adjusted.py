"""Figures of an adjusted fit: standardized curves, their difference and the adjusters' effects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from bnpclass.inference.posterior import CI_PROB, percent
from bnpclass.plots import curve
from bnpclass.plots.axes import new_axes, new_panels
from bnpclass.plots.text import mean_label, plain
from bnpclass.results.adjusted.coefficients import shown_ratios
from bnpclass.results.adjusted.difference import difference, require_by
from bnpclass.results.adjusted.standardized import Standardized, require_adjusted
from bnpclass.results.levels import name_as_shown
from bnpclass.results.views import Views


def plot_standardized(
    curves: Standardized,
    ax: Axes | None = None,
    *,
    ci_prob: float = CI_PROB,
    crude: Standardized | None = None,
) -> Axes:
    """Draw each level's mean and band. `crude` is a fit without the adjusters, drawn dashed."""
    ax, x, bands = _frame(curves, ax), _points(curves), []
    for number, (level, view) in enumerate(curves.views.items()):
        name = plain(f"{curves.name} {level}") if curves.name else "adjusted"
        shift = 0.5 * (number + 0.5) / len(curves.views) - 0.25
        bands.append(view.band(x, ci_prob))
        _draw(curves, ax, view.mean(x), bands[-1], shift, color=f"C{number}", label=name)
        if crude is not None:
            mean, color = crude.views[level].mean(x), f"C{number}" if curves.name else "0.3"
            label = f"{name}, crude" if curves.name else "crude"
            if curves.is_curved:
                ax.plot(_places(curves), mean, "--", lw=1.3, color=color, label=label)
            else:
                ax.plot(
                    _places(curves) + shift + 0.06, mean, "o", mfc="none", color=color, label=label
                )
        if curves.is_curved and curves.name is None:
            curve.rug(view, ax)
    label = f"{percent(ci_prob)} {_band_name(curves)}"
    if curves.is_curved:
        ax.fill([], [], color="0.4" if curves.name else "C0", alpha=0.22, lw=0, label=label)
    else:
        ax.plot([], [], "|", color="0.4" if curves.name else "C0", ms=12, mew=2, label=label)
    curve.rate_limits(curves.first, ax, np.array(bands))
    return curve.legend(ax)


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
    is_category = curves.roles.columns[0].kind == "category"
    x = curves.shown_levels()[1] if is_category else None
    table, ax = difference(curves, a, b, x, ci_prob), _frame(curves, ax)
    label = f"mean, with its {percent(ci_prob)} {_band_name(curves)}"
    band = table[["lower", "upper"]].to_dataarray().to_numpy()
    _draw(curves, ax, table["mean"].to_numpy(), band, 0.0, color="C0", label=label)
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
    ax.axvline(1, color="0.4", lw=1, ls=":")
    ax.set_yticks(rows, map(plain, table.index))
    ratio = views.likelihood.ratio_words
    label = f"{ratio}, per unit of a number, with its {percent(ci_prob)} interval"
    label += "".join(f"\nshowing {plain(one)}" for one in cut)
    ax.set(xscale="log", xlabel=label, ylim=(len(table) - 0.5, -0.5))
    if np.ptp(np.log10(ax.get_xlim())) < 3:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    return ax


def _band_name(curves: Standardized) -> str:
    return "pointwise band" if curves.is_curved else "interval"


def _points(curves: Standardized) -> np.ndarray:
    return curves.points(None) if curves.is_curved else curves.shown_levels()[0]


def _places(curves: Standardized) -> np.ndarray:
    """Return where the points lie along the horizontal axis."""
    x = _points(curves)
    return curves.roles.decode(x[:, 0]) if curves.is_curved else np.arange(len(x))


def _frame(curves: Standardized, ax: Axes | None) -> Axes:
    if curves.is_curved:
        ax = curve.frame(curves.pooled(), ax)
    else:
        ax, labels = new_axes(ax), curves.shown_levels()[1]
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 50 else {}
        slant = {"rotation": 90, "size": 8} if len(labels) > 15 else slant
        ax.set_xticks(range(len(labels)), map(plain, labels), **slant)
        ax.set(xlabel=plain(name_as_shown(curves.roles.columns[0])), xlim=(-0.6, len(labels) - 0.4))
    ax.set_ylabel(f"standardized {mean_label(curves.posterior.observations)}")
    return ax


def _draw(
    curves: Standardized, ax: Axes, mean: np.ndarray, band: np.ndarray, shift: float, **style: Any
) -> None:
    at = _places(curves)
    if curves.is_curved:
        ax.plot(at, mean, lw=2, **style)
        ax.fill_between(at, *band, color=style["color"], alpha=0.22, lw=0)
    else:
        ax.plot(at + shift, mean, "o", **style)
        ax.vlines(at + shift, *band, color=style["color"], lw=2)
