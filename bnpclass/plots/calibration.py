"""A posterior predictive check that serves rows and counts alike."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inference.settings import CI_PROB
from bnpclass.plots.axes import in_panels, new_axes
from bnpclass.results.extra import with_own_effects
from bnpclass.results.views import Views

MAX_ROWS = 10_000
N_DRAWS = 400


def calibration(posterior: Posterior, ci_prob: float = CI_PROB, bins: int = 10) -> pd.DataFrame:
    """Group rows by predicted rate, and compare each group's rate with replicated data."""
    posterior.require_outcome("The calibration check", "Use pm.sample_posterior_predictive.")
    rng, likelihood = np.random.default_rng(0), posterior.likelihood
    data = with_own_effects(posterior).observations.sample(rng, MAX_ROWS)
    data = data.take(data.trials > 0)
    predicted = posterior.mean(data.x[:, : posterior.observations.x.shape[1]])
    # Within a flat stretch the prediction follows the noise a little. Sorting rows by such small
    # differences would sort them by their outcomes.
    rounded = np.round(10 * likelihood.link(likelihood.inside(predicted)).clip(-35, 35))
    levels, index = np.unique(rounded, return_inverse=True)
    trials = np.bincount(index, data.trials, len(levels))
    group = (bins * (np.cumsum(trials) - trials / 2) / trials.sum()).astype(int)[index]
    members = (group[:, None] == np.unique(group)).astype(float)
    shares = members / (data.trials @ members)
    f = posterior.family.outputs(posterior.thinned(N_DRAWS), data.x)
    replicated = likelihood.simulate(rng, data, likelihood.inside(f)) @ shares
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

    def draw(_: Any, view: Posterior, ax: Axes | None) -> Axes:
        return _draw(
            calibration(view, ci_prob, bins), new_axes(ax), view.likelihood.mean_name, ci_prob
        )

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
