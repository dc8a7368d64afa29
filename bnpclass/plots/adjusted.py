"""Figures of an adjusted fit: standardized curves, their difference and the adjusters' effects."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from bnpclass.inference.posterior import percent
from bnpclass.inference.settings import CI_PROB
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
    (ax, x, at), bands = _frame(curves, ax), []
    for number, (level, view) in enumerate(curves.views.items()):
        name = plain(f"{curves.name} {level}") if curves.name else "adjusted"
        own = at if curves.is_curved else at + 0.5 * (number + 0.5) / len(curves.views) - 0.25
        bands.append(view.band(x, ci_prob))
        _draw(curves, ax, own, view.mean(x), bands[-1], color=f"C{number}", label=name)
        if crude is not None:
            mean, color = crude.views[level].mean(x), f"C{number}" if curves.name else "0.3"
            label = f"{name}, crude" if curves.name else "crude"
            place, form = (own, "--") if curves.is_curved else (own + 0.06, "o")
            ax.plot(place, mean, form, lw=1.3, mfc="none", color=color, label=label)
    label, color = _band_name(curves, ci_prob), "0.4" if curves.name else "C0"
    if curves.is_curved:
        ax.fill([], [], color=color, alpha=0.22, lw=0, label=label)
    else:
        ax.plot([], [], "|", color=color, ms=12, mew=2, label=label)
    if curves.is_curved and len(curves.views) == 1:
        curve.rug(curves.first, ax)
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
    ax, x, at = _frame(curves, ax)
    table = difference(curves, a, b, x, ci_prob)
    mean, *band = table[["mean", "lower", "upper"]].to_dataarray().to_numpy()
    label = f"mean, with its {_band_name(curves, ci_prob)}"
    _draw(curves, ax, at, mean, band, color="C0", label=label)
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


def _band_name(curves: Standardized, ci_prob: float) -> str:
    return f"{percent(ci_prob)} {'pointwise band' if curves.is_curved else 'interval'}"


def _frame(curves: Standardized, ax: Axes | None) -> tuple[Axes, np.ndarray, np.ndarray]:
    """Return labelled axes, the encoded points to draw, and where they lie along the axis."""
    if curves.is_curved:
        ax, x = curve.frame(curves.pooled(), ax), curves.points(None)
        at = curves.roles.decode(x[:, 0])
    else:
        ax, (x, labels) = new_axes(ax), curves.shown_levels()
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 50 else {}
        slant = {"rotation": 90, "size": 8} if len(labels) > 15 else slant
        ax.set_xticks(at := np.arange(len(x)), map(plain, labels), **slant)
        ax.set(xlabel=plain(name_as_shown(curves.roles.columns[0])), xlim=(-0.6, len(x) - 0.4))
    ax.set_ylabel(f"standardized {mean_label(curves.posterior.observations)}")
    return ax, x, at


def _draw(curves: Standardized, ax: Axes, at: Any, mean: Any, band: Any, **style: Any) -> None:
    ax.plot(at, mean, "-" if curves.is_curved else "o", lw=2, **style)
    if curves.is_curved:
        ax.fill_between(at, *band, color=style["color"], alpha=0.22, lw=0)
    else:
        ax.vlines(at, *band, color=style["color"], lw=2)
