"""Figures that take several covariates one at a time."""

from collections.abc import Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes

from bnpclass.inference.posterior import CI_PROB, Posterior, interval_probabilities
from bnpclass.plots.axes import new_panels
from bnpclass.plots.dependence import (
    N_DRAWS,
    is_two_valued,
    named_covariates,
    partial_dependence,
    ranked_covariates,
    relevance_shares,
)
from bnpclass.plots.text import plain, probability_label

MAX_PANELS = 6
MAX_BARS = 25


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
    ci_prob: float = CI_PROB,
) -> Any:
    """Draw f against each of some covariates, averaged over the training values of the others.

    By default the covariates are the most relevant ones.
    """
    ends, covariates = interval_probabilities(ci_prob), posterior.observations.covariates
    chosen = (
        named_covariates(posterior, features) or ranked_covariates(posterior)[:MAX_PANELS] or [0]
    )
    n_columns = 2 if len(chosen) == 4 else min(len(chosen), 3)
    axes = new_panels(ax, -(-len(chosen) // n_columns), n_columns, (3.6, 3.1), sharey=True)
    for panel, index in zip(axes.flat, chosen, strict=False):
        covariate, columns = covariates.columns[index], np.flatnonzero(covariates.sources == index)
        values = posterior.observations.x[:, columns[0]]
        is_category = covariate.kind == "category"
        is_binary = not is_category and is_two_valued(values)
        grid = np.unique(values) if is_binary else np.linspace(values.min(), values.max(), 50)
        grid = np.eye(len(columns)) if is_category else grid
        f = partial_dependence(posterior, columns, grid.reshape(len(grid), -1), N_DRAWS, n_rows=100)
        mean, (lower, upper) = f.mean(axis=0), np.quantile(f, ends, axis=0)
        label = f"{100 * ci_prob:g}% pointwise interval"
        if is_category or is_binary:
            ticks = covariate.categories or covariates.format(grid, columns[0])
            panel.vlines(range(len(mean)), lower, upper, label=label)
            panel.plot(mean, "o", label="posterior mean")
            panel.set_xticks(range(len(mean)), map(plain, ticks), rotation=30 * is_category)
            panel.margins(x=0.2)
        else:
            at, deciles = map(covariate.decode, (grid, np.quantile(values, np.arange(1, 10) / 10)))
            panel.fill_between(at, lower, upper, alpha=0.25, lw=0, label=label)
            panel.plot(at, mean, label="posterior mean")
            bottom = panel.get_xaxis_transform()
            panel.plot(deciles, [0.02] * 9, "k|", transform=bottom, label="deciles of the data")
            panel.tick_params("x", labelrotation=30 * (covariate.kind == "date"))
        panel.set_xlabel(plain(covariate.name if is_category else covariate.feature_names[0]))
    for panel in axes[:, 0]:
        panel.set_ylabel(probability_label(posterior.observations))
    axes.flat[0].legend(frameon=False, fontsize="x-small")
    for panel in axes.flat[len(chosen) :] if ax is None else ():
        panel.set_visible(False)
    return axes if ax is None else ax
