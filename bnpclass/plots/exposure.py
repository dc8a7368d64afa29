"""One covariate along the bottom of a figure, with a curve or a set of points for each view."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import percent
from bnpclass.plots import curve
from bnpclass.plots.axes import line_color, new_axes
from bnpclass.plots.text import plain
from bnpclass.results.effects import effect_points
from bnpclass.results.levels import common_levels, level_labels, name_as_shown
from bnpclass.results.views import Views


class Exposure:
    """Labelled axes, the encoded points `x` to draw, and where they lie, which is `at`."""

    def __init__(self, views: Views, ax: Axes | None, purpose: str = "This plot") -> None:
        self.views, self.data = views.split(), views.pooled().observations
        covariates = self.data.covariates
        if len(covariates.names) > 1 or covariates.is_pairwise:
            raise ValueError(
                f"{purpose} draws against one covariate. "
                + mention("Fit with that one as x and the others in {adjust=}, or use ")
                + "kind='partial_dependence'."
            )
        column, values = covariates.columns[0], np.unique(self.data.x[:, 0])
        values = values[~np.isnan(values)]
        self.is_curve = column.kind != "category" and len(values) != 2
        if self.is_curve:
            self.x = effect_points(views)
            self.ax = curve.frame(views.pooled(), ax)
            self.at = covariates.decode(self.x[:, 0])
            return
        if column.kind == "category":
            self.x = column.from_codes(common_levels(self.data, 0))
            labels = list(level_labels(column, self.x))
        else:
            self.x, labels = values[:, None], covariates.format(values)
        self.ax, self.at = new_axes(ax), np.arange(len(self.x))
        slant: dict[str, Any] = {"rotation": 30, "ha": "right"} if len("".join(labels)) > 50 else {}
        slant = {"rotation": 90, "size": 8} if len(labels) > 15 else slant
        self.ax.set_xticks(self.at, map(plain, labels), **slant)
        self.ax.set(xlabel=plain(name_as_shown(column)), xlim=(-0.6, len(self.x) - 0.4))

    def add(self, point: np.ndarray) -> None:
        """Let a curve pass through one more point."""
        self.x = np.union1d(self.x, point)[:, None]
        self.at = self.data.covariates.decode(self.x[:, 0])

    def spaced(self, n_points: int) -> np.ndarray:
        """Return values from end to end that are evenly spaced in the figure."""
        if (family := self.views.first.family).is_line:
            return family.require_axis("").spaced(n_points)
        return np.linspace(self.x[0, 0], self.x[-1, 0], n_points)

    def place(self, number: int) -> np.ndarray:
        """Return where one view's points go: at levels, the views stand side by side."""
        shift = 0.5 * (number + 0.5) / len(self.views.views) - 0.25
        return self.at if self.is_curve else self.at + shift

    def color(self, number: int) -> Any:
        return line_color(number, len(self.views.views))

    def name(self, number: int, alone: str) -> str:
        """Return a view's entry in the legend."""
        label = list(self.views.views)[number]
        return alone if self.views.name is None else plain(f"{self.views.name} {label}")

    def draw(self, number: int, center: Any, band: Any, alone: str) -> None:
        """Draw one view. Its curve is dotted beyond the data that its own level has."""
        ax, at, color = self.ax, self.place(number), self.color(number)
        style = {"color": color, "lw": 2, "label": self.name(number, alone)}
        if not self.is_curve:
            ax.plot(at, center, "o", **style)
            ax.vlines(at, *band, color=color, lw=2)
            return
        is_seen = self._is_within(number, 0.0) | (len(self.views.views) == 1)
        ax.plot(at, np.where(is_seen, center, np.nan), **style)
        if not is_seen.all():
            ax.plot(at, center, ":", color=color, lw=1)
        ax.fill_between(at, *band, color=color, alpha=0.22, lw=0)

    def name_bands(self, ci_prob: float) -> None:
        """Add the bands or the intervals to the legend."""
        color = "C0" if len(self.views.views) == 1 else "0.4"
        if self.is_curve:
            label = f"{percent(ci_prob)} pointwise band"
            self.ax.fill([], [], color=color, alpha=0.22, lw=0, label=label)
        else:
            self.ax.plot([], [], "|", c=color, ms=12, mew=2, label=f"{percent(ci_prob)} interval")

    def limits(self, tables: np.ndarray) -> tuple[float, float]:
        """Return the range to show, given centers and bands by view, part and point."""
        is_common = [self._is_within(number, curve.RARE) for number in range(len(tables))]
        return curve.shown_range(tables, np.array(is_common))

    def _is_within(self, number: int, tail: float) -> np.ndarray:
        if not self.is_curve:
            return np.ones(len(self.x), bool)
        view = list(self.views.views.values())[number]
        return curve.is_within(view.observations, self.x, tail)
