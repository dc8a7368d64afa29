"""Posterior predictive draws and pointwise likelihoods."""

from dataclasses import replace
from typing import Any

import arviz_base
import numpy as np
import xarray as xr

from bnpclass.base.limits import check_array_size
from bnpclass.inference.models import constant_data
from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.family import blocks
from bnpclass.results.curves import n_outputs
from bnpclass.results.extra import with_own_effects

SIZE_REMEDY = "Aggregate the rows to counts per x, or fit with fewer draws."


def add_posterior_predictive(posterior: Posterior, random_seed: Any) -> xr.DataTree:
    """Add simulated outcomes and pointwise log likelihoods to the posterior's groups."""
    posterior.require_outcome("posterior_predictive()", "Use pm.sample_posterior_predictive.")
    x = with_own_effects(posterior).observations.x
    weights = posterior.observations.weights
    if weights is not None and posterior.observations.sets is None:
        posterior = _expanded(posterior, weights)
        x = x.repeat(weights, axis=0)
    if random_seed is None and (settings := posterior.settings):
        random_seed = [settings.random_seed, 1]
    powers = posterior.observations.sampling_weights
    data, rng = posterior.observations.unsampled(), np.random.default_rng(random_seed)
    check_array_size("The posterior predictive", 2 * posterior.n_draws * len(data.x), SIZE_REMEDY)
    simulated = np.empty((posterior.n_draws, len(data.x)), dtype=data.outcomes.dtype)
    log_likelihood = np.empty(simulated.shape)
    size = next(blocks(len(x) or 1, posterior.n_draws * n_outputs(posterior))).stop
    for block in data.whole_sets(size):
        rows, (likelihood, values) = data.take(block), posterior.predictive(x[block])
        log_likelihood[:, block] = likelihood.log_densities(rows, values)
        simulated[:, block] = likelihood.simulate(rng, rows, values)
    if powers is not None:
        # ArviZ knows no weights. With these, its loo() scores each row by its weight, and leaves
        # out only the power that the row had in the fit.
        scales, means = powers / powers.mean(), log_likelihood.mean(axis=0)
        centers = scales * (means + log_likelihood.var(axis=0) * (1 - powers) / 2)
        log_likelihood = centers + np.sqrt(scales * powers) * (log_likelihood - means)
    name, trace = posterior.outcome_name, posterior.idata["posterior"]
    observed = posterior.idata["observed_data"].dataset[name]
    layout = observed.expand_dims(chain=trace["chain"].values, draw=trace["draw"].values)
    for group, values in [("posterior_predictive", simulated), ("log_likelihood", log_likelihood)]:
        kept = posterior.idata[group].to_dataset() if group in posterior.idata.children else None
        added = layout.copy(data=values.reshape(layout.shape)).to_dataset()
        if kept is not None and len(others := kept.drop_vars(added.data_vars, errors="ignore")):
            added = others.merge(added, join="outer", compat="override")
        posterior.idata[group] = added
    return posterior.idata


def _expanded(posterior: Posterior, weights: np.ndarray) -> Posterior:
    """Return a copy with each row repeated by its weight, since the copies vary independently."""
    check_array_size(
        "The posterior predictive", 2 * posterior.n_draws * int(weights.sum()), SIZE_REMEDY
    )
    given, rows = posterior.observations, np.repeat(np.arange(len(weights)), weights)
    data, idata = given.unweighted().take(rows), posterior.idata.copy()
    groups = {
        "observed_data": {posterior.outcome_name: data.outcomes},
        "constant_data": constant_data(data),
    }
    for group, values in groups.items():
        idata[group] = arviz_base.dict_to_dataset(values, sample_dims=[], index_origin=0)
    if given.sampling_weights is not None:
        data = data.sampled(given.sampling_weights[rows], given.take(rows).psus, given.design)
    return replace(posterior, idata=idata, observations=data)
