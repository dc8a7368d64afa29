"""Leave-one-out cross-validation, with the heights integrated out."""

from typing import Any

import arviz_stats
import numpy as np
import xarray as xr
from arviz_stats.base import array_stats
from scipy.special import logsumexp

from bnpclass.base.compiling import kernel
from bnpclass.base.limits import check_array_size
from bnpclass.graph.ops import count_by_cell
from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.kernels import beta_prior, log_marginal
from bnpclass.results.predictive import SIZE_REMEDY, by_row, log_coefficients, pointwise


def loo(posterior: Posterior) -> Any:
    """Return PSIS-LOO, with the heights integrated out where the family allows it."""
    n_rows = len(posterior.observations.x)
    check_array_size("Leave-one-out", 4 * posterior.n_draws * n_rows, SIZE_REMEDY)
    if posterior.family.marginalized:
        values = _marginal_log_likelihood(posterior)
    else:
        values = np.concatenate([logp for _, _, logp in pointwise(posterior)], axis=1)
    log_likelihood = by_row(posterior, values)
    log_weights, pareto_k = _importance_weights(log_likelihood)
    tree = xr.DataTree.from_dict({"log_likelihood": log_likelihood.to_dataset()})
    return arviz_stats.loo(
        tree, pointwise=True, reff=1.0, log_weights=log_weights, pareto_k=pareto_k
    )


def _marginal_log_likelihood(posterior: Posterior) -> np.ndarray:
    """Return log p(y_i | partition, the other rows), a beta-binomial."""
    family, data = posterior.family, posterior.observations
    result = np.empty((posterior.n_draws, len(data.x)))
    failures = data.trials - data.successes
    coefficients = log_coefficients(data.successes, data.trials)
    for draw in range(posterior.n_draws):
        state = {name: values[draw] for name, values in posterior.draws.items()}
        cells = family.cells(state, data.x)
        counts = count_by_cell(cells, data.successes, data.trials, family.n_heights)
        a, b = state["alpha"] + counts[0], state["beta"] + counts[1]
        result[draw] = _leave_out(cells, a, b, data.successes, failures)
    return result + coefficients


@kernel
def _leave_out(
    cells: np.ndarray, a: np.ndarray, b: np.ndarray, successes: np.ndarray, failures: np.ndarray
) -> np.ndarray:
    result = np.empty(len(cells))
    for row, cell in enumerate(cells):
        without = beta_prior(a[cell] - successes[row], b[cell] - failures[row])
        result[row] = log_marginal(successes[row], failures[row], without)
    return result


def _importance_weights(log_likelihood: xr.DataArray) -> tuple[xr.DataArray, xr.DataArray]:
    """Return normalized log weights and Pareto k.

    Partitions are discrete, so weights tie, and a Pareto fit to tied tails is meaningless. Rows
    whose weights are nearly even need no smoothing and get k = 0. The rest are untied by noise far
    below their Monte Carlo error, and smoothed.
    """
    values = -log_likelihood.to_numpy().reshape(-1, log_likelihood.shape[2]).T
    log_weights = values - logsumexp(values, axis=1, keepdims=True)
    pareto_k = np.zeros(len(values))
    uneven = np.exp(2 * log_weights).sum(axis=1) > 2 / values.shape[1]
    if uneven.any():
        noise = np.random.default_rng(0).normal(0, 0.01, values[uneven].shape)
        log_weights[uneven], pareto_k[uneven] = array_stats.psislw(-(values[uneven] + noise))
    return (
        log_likelihood.copy(data=log_weights.T.reshape(log_likelihood.shape)),
        log_likelihood.isel(chain=0, draw=0, drop=True).copy(data=pareto_k),
    )
