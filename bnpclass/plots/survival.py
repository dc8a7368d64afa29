"""Risk against time."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inference.settings import CI_PROB
from bnpclass.plots.axes import in_panels, line_color, new_axes
from bnpclass.plots.curve import legend
from bnpclass.plots.text import plain
from bnpclass.results import over_time
from bnpclass.results.points import point_labels, telling_points
from bnpclass.results.statements.contrast import side
from bnpclass.results.views import Views

_MOST_LINES = 12


def plot_survival(views: Views, ax: Any = None, *, x: Any = None, ci_prob: float = CI_PROB) -> Any:
    """Draw the risk against time at a few points, with a panel for each level of `by`."""
    times = over_time.times_of(views.posterior)
    points = telling_points(views, 3) if x is None else side(views.first, x)
    if len(points) > _MOST_LINES:
        raise ValueError(f"x has {len(points):,} points, and the limit is {_MOST_LINES} lines.")
    labels = point_labels(views.pooled().observations, points)

    def draw(_: Any, view: Posterior, ax: Axes | None) -> Axes:
        ax, risks = _frame(view, ax), over_time.risks_over_time(view, points, times)
        for k, label in enumerate(labels):
            table = over_time.summarize(risks[:, :, k], ci_prob)
            _draw_band(ax, times, table, line_color(k, len(labels)), plain(label))
        return _finish(ax, times, ci_prob)

    return in_panels(views, ax, draw)


def plot_risk_groups(
    posterior: Posterior, ax: Axes | None = None, *, ci_prob: float = CI_PROB
) -> Axes:
    """Draw the fitted and the observed risk against time, in groups of predicted risk."""
    times, ax = over_time.times_of(posterior), _frame(posterior, ax)
    groups = list(over_time.risk_groups(posterior, times, ci_prob))
    for k, (fitted, observed) in enumerate(groups):
        _draw_band(ax, times, fitted, f"C{k}", f"risk group {k + 1} of {len(groups)}")
        at = np.r_[times[0], observed.times[observed.times < times[-1]], times[-1]]
        ax.step(at, observed.at(at), where="post", color=f"C{k}", lw=1)
    ax.plot([], [], color="0.4", lw=1, label=observed_name(posterior))
    return _finish(ax, times, ci_prob)


def observed_name(posterior: Posterior) -> str:
    """Name the estimate of the observed risk."""
    return "Aalen-Johansen" if posterior.likelihood.has_rival else "Kaplan-Meier"


def _frame(posterior: Posterior, ax: Axes | None) -> Axes:
    ax, data = new_axes(ax), posterior.observations
    ax.set(
        xlabel=plain(data.coding.name), ylabel=plain(f"risk of {data.outcome} = {data.positive}")
    )
    return ax


def _draw_band(ax: Axes, times: np.ndarray, table: np.ndarray, color: Any, label: str) -> None:
    ax.plot(times, table[0], color=color, lw=2, label=label)
    ax.fill_between(times, *table[1:], color=color, alpha=0.2, lw=0)


def _finish(ax: Axes, times: np.ndarray, ci_prob: float) -> Axes:
    ax.fill([], [], color="0.4", alpha=0.2, lw=0, label=f"{percent(ci_prob)} pointwise band")
    ax.set_xlim(times[0], times[-1])
    return legend(ax)
