"""Figures over the number of jumps or cells."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import MaxNLocator

from bnpclass.inference.posterior import Posterior
from bnpclass.plots.axes import new_axes
from bnpclass.results.statements import counts


def plot_count(posterior: Posterior, ax: Axes | None = None) -> Axes:
    """Draw the posterior of the count beside its prior."""
    probabilities = counts.count_probabilities(posterior)
    last = np.searchsorted(np.cumsum(probabilities.to_numpy()), 0.999) + 3
    shown, name = probabilities[posterior.family.min_count : last], posterior.family.count_name
    ax = new_axes(ax)
    ax.bar(shown[name], shown, label="posterior")
    ax.plot(shown[name], shown["prior"], "o-", color="C1", ms=4, lw=1, label="prior")
    ax.set(xlabel=name, ylabel="probability")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    ax.legend(frameon=False)
    return ax


def plot_evidence(posterior: Posterior, ax: Axes | None = None, *, max_count: int = 30) -> Axes:
    """Draw log p(y | count)."""
    evidence = counts.log_evidence_by_count(posterior, max_count, None)
    ax, name = new_axes(ax), posterior.family.count_name
    ax.plot(evidence[name], evidence, "o-", ms=4)
    ax.set(xlabel=name, ylabel=f"log p(y | {name})")
    ax.xaxis.set_major_locator(MaxNLocator(integer=True))
    return ax


def plot_evidence_surface(
    posterior: Posterior, ax: Axes | None = None, *, max_count: int = 30, sizes: Any = None
) -> Axes:
    """Draw log p(y | count) for the first n rows, relative to the best count for each n."""
    if sizes is None:
        sizes = np.unique(np.linspace(0, len(posterior.observations.x), 25)[1:].round().astype(int))
    evidence = counts.log_evidence_by_count(posterior, max_count, sizes)
    ax, name = new_axes(ax), posterior.family.count_name
    relative = evidence - evidence.max(name)
    mesh = ax.pcolormesh(evidence["n"], evidence[name], relative.T, vmin=-20, shading="nearest")
    ax.plot(evidence["n"], evidence.idxmax(name), "k.")
    ax.figure.colorbar(mesh, ax=ax, extend="min", label=f"log p(y | {name}), less its best (dots)")
    ax.set(xlabel="first n rows", ylabel=name)
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    return ax
