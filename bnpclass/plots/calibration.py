"""A posterior predictive check that serves rows and counts alike."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import logit

from bnpclass.inference.posterior import CI_PROB, Posterior, interval_probabilities
from bnpclass.plots.axes import new_axes, new_panels
from bnpclass.plots.text import plain
from bnpclass.results.classes import for_class

MAX_ROWS = 10_000
N_DRAWS = 400


def calibration(posterior: Posterior, ci_prob: float = CI_PROB, bins: int = 10) -> pd.DataFrame:
    """Group rows by predicted rate, and compare each group's rate with replicated data."""
    posterior.require_outcome("The calibration check", "Use pm.sample_posterior_predictive.")
    rng = np.random.default_rng(0)
    data = posterior.observations.sample(rng, MAX_ROWS)
    data = data.take(data.trials > 0)
    predicted = posterior.mean(data.x)
    # Within a flat stretch the prediction follows the noise a little. Sorting rows by such small
    # differences would sort them by their outcomes.
    rounded = np.round(10 * logit(np.clip(predicted, 1e-15, 1 - 1e-15)))
    levels, index = np.unique(rounded, return_inverse=True)
    trials = np.bincount(index, data.trials, len(levels))
    group = (bins * (np.cumsum(trials) - trials / 2) / trials.sum()).astype(int)[index]
    members = (group[:, None] == np.unique(group)).astype(float)
    shares = members / (data.trials @ members)
    f = posterior.family.evaluate(posterior.thinned(N_DRAWS), data.x)
    replicated = rng.binomial(data.trials, np.clip(f, 0, 1)) @ shares
    lower, upper = np.quantile(replicated, interval_probabilities(ci_prob), axis=0)
    return pd.DataFrame(
        {
            "predicted": (predicted * data.trials) @ shares,
            "observed": data.successes @ shares,
            "lower": lower,
            "upper": upper,
        }
    )


def plot_calibration(
    posterior: Posterior, ax: Any = None, *, ci_prob: float = CI_PROB, bins: int = 10
) -> Any:
    """Draw observed against predicted rates, with the range of replicated data, for each class."""
    if posterior.observations.labels is not None:
        classes = posterior.observations.classes
        axes = new_panels(ax, -(-len(classes) // 3), 3, (3.6, 3.1))
        for panel, label in zip(axes.flat, classes, strict=False):
            plot_calibration(for_class(posterior, label), panel, ci_prob=ci_prob, bins=bins)
            panel.set(title=plain(str(label)), ylabel="observed rate")
            panel.get_legend().set_visible(panel is axes.flat[0])
        for panel in axes.flat[len(classes) :] if ax is None else ():
            panel.set_visible(False)
        return axes
    table, ax = calibration(posterior, ci_prob, bins), new_axes(ax)
    label = f"{100 * ci_prob:g}% of replicated data"
    ax.vlines(table["predicted"], table["lower"], table["upper"], lw=5, alpha=0.4, label=label)
    ax.plot(table["predicted"], table["observed"], "o", color="0.2", ms=5, label="observed")
    ends = table["predicted"].agg(["min", "max"])
    ax.plot(ends, ends, color="0.5", lw=1, ls=":", zorder=0)
    ax.set(xlabel="predicted rate", ylabel="rate in rows with that prediction")
    ax.legend(frameon=False, loc="best" if len(table) < 3 else "lower right")
    return ax
