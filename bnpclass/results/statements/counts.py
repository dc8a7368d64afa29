"""The talk's summaries of a posterior: by the count, and by where jumps fall."""

from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bnpclass.base.limits import check_whole
from bnpclass.inference.posterior import Posterior
from bnpclass.priors.counts import given_capacity
from bnpclass.results.curves import labelled, mean


def count_probabilities(posterior: Posterior) -> xr.DataArray:
    """Return P(count = k | data), with the prior as a coordinate."""
    name, probabilities = posterior.family.count_name, posterior.count_probabilities()
    prior = np.exp(posterior.count_prior.head(len(probabilities)))
    if given_capacity(posterior.prior) is not None:
        prior /= prior.sum()
    return xr.DataArray(
        probabilities,
        dims=name,
        coords={name: range(len(probabilities)), "prior": (name, prior)},
        name="probability",
    )


def log_evidence_by_count(posterior: Posterior, max_count: int, sizes: Any) -> xr.DataArray:
    """Return log p(y | count), for all rows or for the first `sizes` rows."""
    check_whole("max_count", max_count, 0)
    family, data = posterior.family, posterior.observations
    alpha, beta = posterior.draws["alpha"], posterior.draws["beta"]
    if np.ptp(alpha) or np.ptp(beta):
        raise ValueError("p(y | count) needs a fixed alpha and beta. Fit again with numbers.")
    family = replace(family, capacity=max_count)
    n_rows = np.atleast_1d(len(data.x) if sizes is None else sizes)
    if n_rows.dtype.kind not in "iu" or not ((n_rows >= 0) & (n_rows <= len(data.x))).all():
        raise ValueError(f"sizes must be whole numbers from 0 to {len(data.x)}, not {sizes!r}.")
    table = [
        family.log_evidence_by_count(
            data.x[:n], data.successes[:n], data.trials[:n], alpha[0], beta[0]
        )
        for n in n_rows
    ]
    coords = {"n": n_rows, family.count_name: range(max_count + 1)}
    result = xr.DataArray(np.array(table), dims=list(coords), coords=coords, name="log_evidence")
    return result.isel(n=0) if sizes is None else result


def decomposition(posterior: Posterior, x: np.ndarray) -> xr.Dataset:
    """Return the mean curve given each count that was drawn, and that count's share of draws."""
    name = posterior.family.count_name
    counts, n_draws = np.unique(posterior.counts, return_counts=True)
    means = np.array([mean(posterior, x, posterior.subset(posterior.counts == k)) for k in counts])
    curves = labelled(posterior, x, np.atleast_3d(means), **{name: counts})
    shares = name, n_draws / posterior.n_draws
    return xr.Dataset({"mean": curves.transpose(..., name, "point"), "probability": shares})


def jump_probabilities(posterior: Posterior, bins: int) -> xr.Dataset:
    """Return the posterior and prior probability of a jump in each of some equal bins."""
    axis = posterior.family.require_axis("Locating jumps")
    check_whole("bins", bins, 1)
    if (listed := posterior.family.list_jumps(posterior.draws)) is None:
        raise ValueError("This prior's splits are fixed. Use StepFunction to locate jumps.")
    edges = axis.spaced(bins + 1)
    unit_edges = np.concatenate([[0.0], axis.to_unit(edges[1:-1]), [1.0]])
    jumps = listed.locations
    draw, slot = np.nonzero(np.isfinite(jumps))
    occupied = np.unique(draw * bins + np.searchsorted(unit_edges[1:-1], jumps[draw, slot]))
    prior = np.exp(posterior.log_prior)
    none = np.polynomial.polynomial.polyval(1 - np.diff(unit_edges), prior / prior.sum())
    decode = posterior.observations.covariates.decode
    return xr.Dataset(
        {
            "probability": ("bin", np.bincount(occupied % bins, minlength=bins) / len(jumps)),
            "prior_probability": ("bin", 1 - none),
        },
        coords={"lower": ("bin", decode(edges[:-1])), "upper": ("bin", decode(edges[1:]))},
    )
