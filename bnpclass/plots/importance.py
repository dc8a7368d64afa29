"""The figure of which covariates and pairs matter."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inference.settings import CI_PROB
from bnpclass.plots.text import plain
from bnpclass.results.importance import MIN_PROBABILITY, importance

N_COVARIATES, N_PAIRS = 15, 5


def plot_importance(
    posterior: Posterior, ax: Axes | None = None, *, ci_prob: float = CI_PROB
) -> Axes:
    """Draw the most important covariates, and below them the pairs."""
    return draw_importance(posterior, importance(posterior, ci_prob), ax)


def leading(table: pd.DataFrame) -> pd.DataFrame:
    """Return the rows of an importance table that are worth showing."""
    pairs = table[(table["order"] == 2) & (table["mean"] > 0)]
    return pd.concat([table[table["order"] == 1][:N_COVARIATES], pairs[:N_PAIRS]])


def draw_importance(posterior: Posterior, table: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Draw a table from `importance`."""
    shown, level = leading(table), percent(table.attrs["ci_prob"])
    if ax is None:
        ax = plt.subplots(figsize=(7, 1.6 + 0.22 * len(shown)), layout="constrained")[1]
    rows = np.arange(len(shown)) + 0.6 * (shown["order"].to_numpy() == 2)
    is_sure = (shown["probability"] >= MIN_PROBABILITY).to_numpy()
    ax.hlines(rows, shown["lower"], shown["upper"], label=f"{level} interval")
    for chosen, face, label in [(is_sure, "C0", "established"), (~is_sure, "w", "not established")]:
        if chosen.any():
            ax.plot(shown["mean"][chosen], rows[chosen], "oC0", ms=5, mfc=face, label=label)
    ax.set_yticks(rows, map(plain, shown.index))
    words = posterior.likelihood
    what = words.value_name if words.has_outcome else plain(posterior.outcome_name)
    ax.set(xlabel=f"mean change in {what}", xlim=(0, None), ylim=(rows[-1] + 1, -1))
    ax.legend(frameon=False, loc="lower right")
    return ax
