"""The axes that a figure is drawn on: the user's, or new ones."""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import FormatStrFormatter, LogLocator, MaxNLocator, NullLocator

from bnpclass.inference.posterior import Posterior
from bnpclass.plots.text import plain
from bnpclass.results.views import Views


def new_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    return plt.subplots(figsize=(7, 4.2), layout="constrained")[1] if ax is None else ax


def new_panels(
    ax: Any, n_rows: int, n_columns: int, size: tuple[float, float], sharey: bool = False
) -> np.ndarray:
    """Return a matrix of axes. Given fewer than it has panels, a figure draws the first ones."""
    if ax is not None:
        return np.atleast_2d(ax)
    options: dict[str, Any] = {
        "figsize": (n_columns * size[0], n_rows * size[1]),
        "layout": "constrained",
    }
    return plt.subplots(n_rows, n_columns, squeeze=False, sharey=sharey, **options)[1]


def log_scale(ax: Axes, which: str) -> None:
    """Give the "x" or the "y" axis a scale for ratios, with plain numbers at any range."""
    ax.set(**{f"{which}scale": "log"})
    axis = ax.xaxis if which == "x" else ax.yaxis
    decades = np.ptp(np.log10(axis.get_view_interval()))
    subs = (1, 1.5, 2, 3, 5, 7) if decades < 1.3 else (1, 2, 5) if decades < 3 else (1,)
    even = MaxNLocator(8, steps=[1, 2, 5, 10])  # steps that put a tick at 1
    axis.set_major_locator(LogLocator(subs=subs) if decades > 0.6 else even)
    axis.set(major_formatter=FormatStrFormatter("%g"), minor_locator=NullLocator())


def line_color(line: int, n_lines: int) -> Any:
    return f"C{line}" if n_lines <= 10 else plt.get_cmap("turbo")(line / (n_lines - 1))


def in_panels(
    views: Views,
    ax: Any,
    draw: Callable[[Any, Posterior, Any], Any],
    size: tuple[float, float] = (4.2, 4.6),
    sharey: bool = True,
) -> Any:
    """Call `draw` with each label, its view and its panel. One view gets the whole figure."""
    if len(views.views) == 1:
        return draw(next(iter(views.views)), views.first, ax)
    n_views = len(views.views)
    panels = new_panels(ax, -(-n_views // 3), min(n_views, 3), size, sharey)
    for (label, view), panel in zip(views.views.items(), panels.flat, strict=False):
        draw(label, view, panel).set_title(plain(f"{views.name} {label}"))
    for panel in panels.flat[n_views:] if ax is None else ():
        panel.set_visible(False)
    return panels
