"""Figures of an adjusted fit: standardized curves, their difference and the adjusters' effects."""

from collections.abc import Callable
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator, NullFormatter

from bnpclass.inference.posterior import CI_PROB, percent
from bnpclass.plots import curve, kinds
from bnpclass.plots.axes import new_axes, new_panels
from bnpclass.plots.text import plain, probability_label
from bnpclass.results.adjusted.coefficients import coefficients
from bnpclass.results.adjusted.difference import difference
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.adjusted.wording import exposure_labels
from bnpclass.results.statements.sensitivity import Sensitivity

_OF_EACH_CURVE = ("draws", "decomposition", "jumps", "count")
_N_COLUMNS = 3


def plot_standardized(
    curves: Standardized,
    ax: Axes | None = None,
    *,
    ci_prob: float = CI_PROB,
    crude: Standardized | None = None,
) -> Axes:
    """Draw each level's mean and band. `crude` is a fit of the exposure alone, drawn dashed."""
    ax, x, bands = _frame(curves, ax), curves.points(None), []
    for number, (level, view) in enumerate(curves.views.items()):
        name = plain(f"{curves.by} {level}") if curves.by else "adjusted"
        shift = 0.5 * (number + 0.5) / len(curves.views) - 0.25
        bands.append(view.band(x, ci_prob))
        _draw(curves, ax, view.mean(x), bands[-1], shift, color=f"C{number}", label=name)
        if crude is not None:
            mean, color = crude.views[level].mean(x), f"C{number}" if curves.by else "0.3"
            label = f"{name}, crude" if curves.by else "crude"
            if curves.family.is_curved:
                ax.plot(_places(curves), mean, "--", lw=1.3, color=color, label=label)
            else:
                ax.plot(
                    _places(curves) + shift + 0.06, mean, "o", mfc="none", color=color, label=label
                )
        if curves.family.is_curved and curves.by is None:
            curve.rug(view, ax)
    label = f"{percent(ci_prob)} {_band_name(curves)}"
    if curves.family.is_curved:
        ax.fill([], [], color="0.4" if curves.by else "C0", alpha=0.22, lw=0, label=label)
    else:
        ax.plot([], [], "|", color="0.4" if curves.by else "C0", ms=12, mew=2, label=label)
    curve.rate_limits(ax, np.array(bands))
    return curve.legend(ax)


def plot_difference(
    curves: Standardized,
    ax: Axes | None = None,
    *,
    a: Any = None,
    b: Any = None,
    ci_prob: float = CI_PROB,
) -> Axes:
    """Draw level `a` of `by` minus level `b`: by default, the second minus the first."""
    curves.require_by("kind='difference'")
    first, second, *_ = curves.views
    a, b = second if a is None else a, first if b is None else b
    table, ax = difference(curves, a, b, None, ci_prob), _frame(curves, ax)
    label = f"mean, with its {percent(ci_prob)} {_band_name(curves)}"
    band = table[["lower", "upper"]].to_dataarray().to_numpy()
    _draw(curves, ax, table["mean"].to_numpy(), band, 0.0, color="C0", label=label)
    ax.axhline(0, color="0.4", lw=1, ls=":")
    ax.set_ylabel(plain(f"risk difference, {curves.by} {a} minus {b}"))
    return curve.legend(ax)


def plot_coefficients(
    curves: Standardized, ax: Axes | None = None, *, ci_prob: float = CI_PROB
) -> Axes:
    """Draw the adjusters' odds ratios with their intervals."""
    table = coefficients(curves, ci_prob).dropna(subset="odds_ratio")
    if table.empty:
        raise ValueError("This fit has no adjuster with an effect to draw.")
    ax = new_panels(ax, 1, 1, (7, 1.2 + 0.3 * len(table)))[0, 0]
    rows = np.arange(len(table))
    ax.hlines(rows, table["odds_ratio_lower"], table["odds_ratio_upper"], lw=2)
    ax.plot(table["odds_ratio"], rows, "o")
    ax.axvline(1, color="0.4", lw=1, ls=":")
    ax.set_yticks(rows, map(plain, table.index))
    label = f"odds ratio, per unit of a number, with its {percent(ci_prob)} interval"
    ax.set(xscale="log", xlabel=label, ylim=(len(table) - 0.5, -0.5))
    if np.ptp(np.log10(ax.get_xlim())) < 3:
        ax.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5)))
    ax.xaxis.set(major_formatter=FormatStrFormatter("%g"), minor_formatter=NullFormatter())
    return ax


def plot_sensitivity(
    curves: Standardized, ax: Any = None, *, results: dict[str, Sensitivity]
) -> Any:
    """Draw the standardized means under other priors."""
    return _in_panels(
        curves,
        ax,
        lambda level, ax: curve.plot_sensitivity(curves.views[level], ax, result=results[level]),
    )


_KINDS: dict[str, Callable[..., Any]] = {
    "curve": plot_standardized,
    "difference": plot_difference,
    "coefficients": plot_coefficients,
    "sensitivity": plot_sensitivity,
}


def plot(curves: Standardized, kind: str, ax: Any, options: dict[str, Any]) -> Any:
    """Draw a figure of an adjusted fit by name."""
    if kind in _OF_EACH_CURVE:
        curves.require_curve(f"kind={kind!r}")
        return _in_panels(
            curves, ax, lambda level, ax: kinds.KINDS[kind](curves.views[level], ax, **options)
        )
    if kind not in _KINDS:
        names = ", ".join([*_KINDS, *_OF_EACH_CURVE, "calibration"])
        raise ValueError(f"For an adjusted fit, kind must be one of {names}, not {kind!r}.")
    return _KINDS[kind](curves, ax, **options)


def _in_panels(curves: Standardized, ax: Any, draw: Callable[[str, Any], Axes]) -> Any:
    """Draw one figure for each level of `by`."""
    if curves.by is None:
        return draw("", ax)
    n_levels = len(curves.views)
    shape = -(-n_levels // _N_COLUMNS), min(n_levels, _N_COLUMNS)
    panels = new_panels(ax, *shape, (4.2, 4.6), sharey=True)
    for level, panel in zip(curves.views, panels.flat, strict=False):
        draw(level, panel).set_title(plain(f"{curves.by} {level}"))
    for panel in panels.flat[n_levels:] if ax is None else ():
        panel.set_visible(False)
    return panels


def _band_name(curves: Standardized) -> str:
    return "pointwise band" if curves.family.is_curved else "interval"


def _places(curves: Standardized) -> np.ndarray:
    """Return where the default points lie along the horizontal axis."""
    x = curves.points(None)
    return curves.roles.decode(x[:, 0]) if curves.family.is_curved else np.arange(len(x))


def _frame(curves: Standardized, ax: Axes | None) -> Axes:
    if curves.family.is_curved:
        ax = curve.frame(curves.pooled(), ax)
    else:
        ax, labels = new_axes(ax), exposure_labels(curves)
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 50 else {}
        ax.set_xticks(range(len(labels)), map(plain, labels), **slant)
        ax.set(xlabel=plain(curves.roles.names[0]), xlim=(-0.6, len(labels) - 0.4))
    ax.set_ylabel(f"standardized {probability_label(curves.posterior.observations)}")
    return ax


def _draw(
    curves: Standardized, ax: Axes, mean: np.ndarray, band: np.ndarray, shift: float, **style: Any
) -> None:
    at = _places(curves)
    if curves.family.is_curved:
        ax.plot(at, mean, lw=2, **style)
        ax.fill_between(at, *band, color=style["color"], alpha=0.22, lw=0)
    else:
        ax.plot(at + shift, mean, "o", **style)
        ax.vlines(at + shift, *band, color=style["color"], lw=2)
