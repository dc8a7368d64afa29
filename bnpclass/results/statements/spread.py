"""What a fit of several covariates shows, in words."""

from dataclasses import replace

import numpy as np

from bnpclass.inference.posterior import Posterior, evenly_spaced
from bnpclass.results.extra import extra_of
from bnpclass.results.importance import find_terms, notable
from bnpclass.results.loo import log_mean_exp
from bnpclass.results.statements.wording import rate_name

_N_ROWS = 5000
_N_DRAWS = 200
_MIN_GAIN = 5.0  # in log predictive density, over a constant rate


def spread(posterior: Posterior) -> list[str]:
    """Say whether the rate differs between rows, and over what range. The conclusion is first."""
    # Every k-th row could hold one outcome only, or split the sets.
    if posterior.observations.weights is not None or posterior.observations.sets is not None:
        sample = posterior.observations.sample(np.random.default_rng(0), _N_ROWS)
        posterior = replace(posterior, observations=sample)
    data, least = posterior.observations, posterior.family.min_count
    rows = np.flatnonzero(data.trials)
    if len(rows) == 0:
        return ["The data hold no trials, so they cannot show a difference."]
    rows = rows[evenly_spaced(len(rows), _N_ROWS)] if data.sets is None else rows
    lowest, low, middle, high, highest = np.quantile(
        posterior.mean(data.x[rows]),
        [0, 0.05, 0.5, 0.95, 1],
        weights=data.trials[rows],
        method="inverted_cdf",  # never a rate between those of two groups
    )
    if not posterior.likelihood.has_outcome:
        return [
            f"The estimate of {data.outcome} runs from about {lowest:.3g} to {highest:.3g} over "
            f"the rows, and the middle 90% of them lie from {low:.3g} to {high:.3g}."
        ]
    flat, prior_flat = posterior.count_probabilities()[least], np.exp(posterior.log_prior[least])
    # Only a prior that allows a single cell can weigh the evidence against one.
    is_refuted = prior_flat >= 0.01 and flat <= min(0.05, prior_flat / 10)
    if extra_of(posterior):  # which the rows' likelihoods at their means know nothing of
        is_shown = bool(notable(find_terms(posterior, n_paired=0)))
    else:
        is_shown = _gain(posterior, rows) >= _MIN_GAIN
    if is_refuted or is_shown:
        lead = f"The {rate_name(data)} differs with the covariates."
    else:
        lead = f"The data do not establish that the {rate_name(data)} differs between rows."
    words = posterior.likelihood
    style, unit = ".1%" if words.is_probability else ".4g", words.unit_name
    return [
        lead,
        f"The estimated {words.mean_name} runs from about {lowest:{style}} to {highest:{style}}. "
        f"Its median over the {'rows' if data.has_labels else unit} is {middle:{style}}, and the "
        f"middle 90% of them lie from {low:{style}} to {high:{style}}.",
    ]


def _gain(posterior: Posterior, rows: np.ndarray) -> float:
    """Return how much better than the best constant the fit predicts a new row, by WAIC."""
    data = posterior.observations.take(rows)
    likelihood, f = posterior.predictive(data.x, posterior.thinned(_N_DRAWS))
    constant = np.full_like(f, data.successes.sum() / data.exposures.sum())
    if likelihood.variables:
        constant[:] = np.average(f.mean(axis=0)[:, 0], weights=data.trials)
    single = data.unweighted() if data.sets is None else data
    own, flat = (likelihood.log_densities(single, each) for each in (f, constant))
    gains, copies = own - flat, data.trials / single.trials
    if data.sets is not None:
        gains, copies = np.array([np.bincount(data.sets, each) for each in gains]), 1
    return float(np.sum(copies * (log_mean_exp(gains) - gains.var(axis=0))))
