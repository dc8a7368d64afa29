"""A posterior predictive check: observed and replicated means, in groups of predicted mean."""

from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inference.settings import CI_PROB
from bnpclass.likelihoods.incidence import effective_size
from bnpclass.results.extra import with_own_effects

MAX_ROWS = 10_000
_N_DRAWS = 400


def checked_name(posterior: Posterior) -> str:
    """Name what is compared."""
    return "share of cases" if posterior.likelihood.is_relative else posterior.likelihood.mean_name


def calibration(posterior: Posterior, ci_prob: float = CI_PROB, bins: int = 10) -> pd.DataFrame:
    """Return each group's predicted and observed mean, and the range of its replicates."""
    posterior.require_outcome("The calibration check", "Use pm.sample_posterior_predictive.")
    rng, draws = np.random.default_rng(0), posterior.thinned(_N_DRAWS)
    data = with_own_effects(posterior).observations.sample(rng, MAX_ROWS)
    data = data.with_trials()
    likelihood, values = posterior.predictive(data.x, draws)
    predicted = posterior.mean(data.x[:, : posterior.observations.x.shape[1]])
    linked, unit = likelihood.link(likelihood.inside(predicted)), likelihood.units(data)[1]
    if likelihood.is_relative:
        target: Any = likelihood.targets(data, np.arange(len(data.x)))[0]
        predicted = target.cases_at(predicted) / data.trials
        linked, unit = predicted, 0.25
    # Within a flat stretch the prediction follows the noise a little. Sorting rows by such small
    # differences would sort them by their outcomes.
    index = np.unique(
        np.round(10 * (linked - np.median(linked)).clip(-35 * unit, 35 * unit) / unit),
        return_inverse=True,
    )[1]
    trials = np.bincount(index, data.trials)
    group = np.unique(
        (bins * (np.cumsum(trials) - trials / 2) / trials.sum()).astype(int), return_inverse=True
    )[1][index]
    members, (sums, sizes) = 1.0 * (group[:, None] == np.unique(group)), likelihood.totals(data)
    shares = members / (sizes @ members)
    if data.entry is None:
        weights = 1 if data.sampling_weights is None else data.sampling_weights
        observed = sums @ shares
        replicated = weights * likelihood.replicate(rng, data.unsampled(), values) @ shares
    else:  # under censoring, a group shows its risk only as well as so many whole rows would
        observed, risks = likelihood.observed(data, group), likelihood.mean(values)[:, :, 0]
        counts = [effective_size(data.take(rows > 0), data.coding.horizon) for rows in members.T]
        replicated = rng.binomial(counts, (sizes * risks @ shares).clip(0, 1)) / counts
    lower, upper = np.quantile(replicated, interval_probabilities(ci_prob), axis=0)
    columns = {"predicted": predicted * sizes @ shares, "observed": observed}
    return pd.DataFrame(columns | {"lower": lower, "upper": upper}).dropna()
