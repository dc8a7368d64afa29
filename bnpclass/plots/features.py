"""Figures that take several covariates one at a time."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes
from matplotlib.patches import Patch

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inference.settings import CI_PROB
from bnpclass.partitions.axis import Axis
from bnpclass.plots.axes import line_color, new_panels
from bnpclass.plots.curve import scale_axis
from bnpclass.plots.dependence import named_covariates, ranked_covariates, relevance_shares
from bnpclass.plots.text import link_label, mean_label, plain
from bnpclass.priors.automatic_axis import automatic_axis
from bnpclass.results.curves import n_outputs
from bnpclass.results.dependence import dependence_draws, settings_of, value_labels
from bnpclass.results.levels import common_levels, name_as_shown

MAX_PANELS = 6
MAX_BARS = 25
_N_VALUES = 30


def plot_relevance(
    posterior: Posterior, ax: Axes | None = None, *, ci_prob: float = CI_PROB
) -> Axes:
    """Draw each covariate's share of the total relevance, for the most relevant ones."""
    if "relevance" not in posterior.draws:
        raise ValueError("This fit learned no relevance. Fit with Voronoi(relevance=True).")
    ends, shares = interval_probabilities(ci_prob), relevance_shares(posterior)
    ranked, names = ranked_covariates(posterior), posterior.observations.covariates.names
    shown = ranked[:MAX_BARS]
    if ax is None:
        ax = plt.subplots(figsize=(7, 1.6 + 0.22 * len(shown)), layout="constrained")[1]
    rows, (lower, upper) = np.arange(len(shown)), np.quantile(shares[:, shown], ends, axis=0)
    ax.hlines(rows, lower, upper, label=f"{100 * ci_prob:g}% interval")
    ax.plot(shares[:, shown].mean(axis=0), rows, "o", ms=5, label="posterior mean")
    ax.axvline(1 / max(len(ranked), 1), color="0.5", ls=":", label="equal shares")
    ax.set_yticks(rows, [plain(names[index]) for index in shown])
    cut = f" (the top {MAX_BARS} of {len(ranked)})" if len(ranked) > MAX_BARS else ""
    ax.set(xlabel=f"share of relevance{cut}", xlim=(0, None), ylim=(len(shown), -1))
    ax.legend(frameon=False, loc="lower right")
    return ax


def plot_partial_dependence(
    posterior: Posterior,
    ax: Any = None,
    *,
    features: Sequence[str] | None = None,
    by: str | None = None,
    scale: str = "mean",
    ci_prob: float = CI_PROB,
) -> Any:
    """Draw f against each of some covariates, averaged over the training values of the others.

    By default the covariates are the most relevant ones. There is a line for each of several
    classes or, with `by`, for each of a few values of that covariate.
    """
    data, others = posterior.observations, named_covariates(posterior, by)
    chosen = named_covariates(posterior, features) or ranked_covariates(posterior)
    chosen = [index for index in chosen if index not in others][: None if features else MAX_PANELS]
    chosen = chosen or [0]
    if chosen[0] in others:
        raise ValueError(f"by={by!r} needs another covariate to draw against, in features=.")
    words, label = posterior.likelihood, (link_label if scale == "link" else mean_label)(data)
    grids = [_few_settings(posterior, index) for index in others]
    n_columns = 2 if len(chosen) == 4 else min(len(chosen), 3)
    size = (3.6, 3.1) if len(chosen) > 1 else (6.0, 3.8)
    axes = new_panels(ax, -(-len(chosen) // n_columns), n_columns, size, sharey=True)
    names = [str(label) for label in data.classes] if n_outputs(posterior) > 1 else []
    for panel, index in zip(axes.flat, chosen, strict=False):
        grid = settings_of(posterior, index, _N_VALUES)
        f = dependence_draws(posterior, [index, *others], [grid, *grids])
        if scale == "link":
            f = words.compared(words.link(words.inside(f)))
        if others:
            output = np.ptp(f.mean(axis=0), axis=(0, 1)).argmax()
            if f.shape[-1] > 1:  # the class that moves most
                panel.set_title(plain(f"P({data.outcome} = {data.classes[output]})"), size=10)
            f, names = f[..., output], value_labels(posterior, others[0], grids[0])
        _draw_panel(posterior, panel, index, grid, f, names, ci_prob)
    for panel in axes[:, 0]:
        panel.set_ylabel(label)
    if names:
        title = (
            name_as_shown(data.covariates.columns[others[0]], MAX_PANELS) if by else data.outcome
        )
        handles = [Patch(color=line_color(line, len(names))) for line in range(len(names))]
        axes[0, -1].legend(
            handles,
            map(plain, names),
            title=plain(title.replace(" (the", "\n(the")),
            frameon=False,
            fontsize="small",
            loc="upper left",
            bbox_to_anchor=(1, 1),
        )
    else:
        axes.flat[0].legend(frameon=False, fontsize="x-small")
    for panel in axes.flat[len(chosen) :] if ax is None else ():
        panel.set_visible(False)
    return axes if ax is None else ax


def _few_settings(posterior: Posterior, index: int) -> np.ndarray:
    """Return a category's most frequent levels, or a low, a middle and a high value."""
    covariate = posterior.observations.covariates.columns[index]
    if covariate.kind != "category":
        return settings_of(posterior, index, 3)
    return covariate.from_codes(common_levels(posterior.observations, index, MAX_PANELS))


def _draw_panel(
    posterior: Posterior,
    panel: Axes,
    index: int,
    grid: np.ndarray,
    f: np.ndarray,
    names: list[str],
    ci_prob: float,
) -> None:
    """Draw f by draw, value and line: as curves, or as points for levels and for missing values."""
    data, covariate = posterior.observations, posterior.observations.covariates.columns[index]
    is_category, is_known = covariate.kind == "category", ~np.isnan(grid[:, 0])
    is_curve = not is_category and is_known.sum() > 2
    means, (lowers, uppers) = f.mean(axis=0), np.quantile(f, interval_probabilities(ci_prob), 0)
    band = f"{100 * ci_prob:g}% pointwise interval"
    # Missing values stand at the right edge, in the coordinates of the panel.
    where: dict[str, Any] = {"transform": panel.get_yaxis_transform()} if is_curve else {}
    for line, (mean, lower, upper) in enumerate(zip(means.T, lowers.T, uppers.T, strict=True)):
        color, shift = line_color(line, len(names)), (line + 0.5) / f.shape[2] - 0.5
        if is_curve:
            at, alpha = covariate.decode(grid[is_known, 0]), 0.15 if names else 0.25
            ends = lower[is_known], upper[is_known]
            panel.fill_between(at, *ends, color=color, alpha=alpha, lw=0, label=band)
            panel.plot(at, mean[is_known], color=color, label="posterior mean")
        shown = ~is_known | (not is_curve)
        if shown.any():
            at = np.array([0.94 + 0.08 * shift]) if is_curve else np.arange(len(grid)) + 0.6 * shift
            labels = ("_", "missing") if is_curve else (band, "posterior mean")
            panel.vlines(at, lower[shown], upper[shown], color=color, label=labels[0], **where)
            panel.plot(at, mean[shown], "o", ms=5, color=color, label=labels[1], **where)
    if is_curve:
        values = data.x[:, np.searchsorted(data.covariates.sources, index)]
        deciles = covariate.decode(np.nanquantile(values, np.arange(1, 10) / 10))
        bottom = panel.get_xaxis_transform()
        panel.plot(deciles, [0.02] * 9, "k|", transform=bottom, label="deciles of the data")
        panel.tick_params("x", labelrotation=30 * (covariate.kind == "date"))
        known = values[~np.isnan(values)]
        bend = automatic_axis(
            Axis(float(known.min()), float(known.max())), known, covariate.kind != "date"
        ).bend
        if bend:
            scale_axis(Axis(grid[0, 0], grid[is_known, 0][-1], bend=bend), panel, tick_gap=0.15)
        elif covariate.kind != "date":
            panel.locator_params("x", nbins=5)  # long numbers would touch
        if not is_known.all():
            (left, right), spacing = panel.get_xlim(), panel.xaxis.get_transform()
            places = spacing.transform(np.array([left, right]))
            panel.set_xlim(left, spacing.inverted().transform(places + 0.14 * np.ptp(places))[1])
            panel.axvline(right, color="0.7", lw=0.8)
            panel.text(0.99, 0.01, "missing", size=7, ha="right", transform=panel.transAxes)
    else:
        ticks = map(plain, value_labels(posterior, index, grid))
        style: dict[str, Any] = {"rotation": 30 * is_category}
        if len(grid) > 6:
            style = {"rotation": 90, "size": min(9, 200 / len(grid))}
        panel.set_xticks(range(len(grid)), ticks, **style)
        panel.set_xlim(-0.6, len(grid) - 0.4)
    panel.set_xlabel(plain(name_as_shown(covariate) if is_category else covariate.feature_names[0]))
