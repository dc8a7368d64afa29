"""A posterior predictive check that serves rows and counts alike."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bnpclass.inference.posterior import Posterior
from bnpclass.inference.settings import CI_PROB
from bnpclass.plots.axes import in_panels, new_axes
from bnpclass.results.checks.calibration import calibration, checked_name
from bnpclass.results.views import Views


def plot_calibration(
    posterior: Posterior, ax: Any = None, *, ci_prob: float = CI_PROB, bins: int = 10
) -> Any:
    """Draw observed against predicted rates, with the range of replicated data, for each class."""

    def draw(_: Any, view: Posterior, ax: Axes | None) -> Axes:
        return _draw(calibration(view, ci_prob, bins), new_axes(ax), checked_name(view), ci_prob)

    axes = in_panels(Views(posterior).split(), ax, draw, (3.6, 3.1), sharey=False)
    for panel in np.ravel(axes)[1:]:
        if panel.get_legend():
            panel.get_legend().set_visible(False)
    return axes


def _draw(table: pd.DataFrame, ax: Axes, mean: str, ci_prob: float) -> Axes:
    label = f"{100 * ci_prob:g}% of replicated data"
    ax.vlines(table["predicted"], table["lower"], table["upper"], lw=5, alpha=0.4, label=label)
    ax.plot(table["predicted"], table["observed"], "o", color="0.2", ms=5, label="observed")
    ends = table["predicted"].agg(["min", "max"])
    ax.plot(ends, ends, color="0.5", lw=1, ls=":", zorder=0)
    ax.set(xlabel=f"predicted {mean}", ylabel=f"observed {mean}")
    ax.legend(frameon=False, loc="best" if len(table) < 3 else "lower right")
    return ax
