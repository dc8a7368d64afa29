"""Leave-one-out cross-validation, with the heights integrated out."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import arviz_base
import arviz_stats
import numpy as np
import xarray as xr
from arviz_stats.base import array_stats

from bnpclass.base.compiling import kernel
from bnpclass.base.kernels import beta_prior, log_marginal
from bnpclass.base.messages import mention
from bnpclass.graph.ops import count_by_cell
from bnpclass.inference.posterior import Posterior
from bnpclass.likelihoods.binomial import log_coefficients
from bnpclass.partitions.family import blocks
from bnpclass.results.curves import n_outputs

MAX_KEPT_WEIGHTS = 2**24  # draws times rows: past this, the result has no `log_weights`
MAX_KEPT_UNITS = 10**7  # rows with their weights: past this, it has nothing pointwise
_LEAST_DRAWS = 25  # a fifth of them are the tail, and smoothing needs five there


def loo(posterior: Posterior) -> Any:
    """Return PSIS-LOO, with the heights integrated out where the family allows it."""
    posterior.require_outcome("loo()", "Use pm.compute_log_likelihood(idata), then az.loo(idata).")
    data = posterior.observations
    if data.sets is not None:
        units = xr.DataArray(np.zeros(data.sets.max() + 1), dims="set", name="y")
        return loo_in_blocks(posterior, ((p, log_mean_exp(p)) for p in by_set(posterior)), units)
    if posterior.family.marginalized:
        parts = _marginal_parts(posterior)
    else:
        single, size = data.unweighted(), posterior.n_draws * n_outputs(posterior)
        logps = (posterior.log_densities(single.take(block)) for block in blocks(len(data.x), size))
        parts = ((logp, log_mean_exp(logp)) for logp in logps)
    observed = posterior.idata["observed_data"].dataset[posterior.outcome_name]
    return loo_in_blocks(posterior, parts, observed, data.weights, data.sampling_weights)


def by_set(posterior: Posterior) -> Iterator[np.ndarray]:
    """Yield the log probabilities of matched sets in their order, by draw and set."""
    data = posterior.observations
    for block in data.whole_sets(next(blocks(len(data.x), posterior.n_draws)).stop):
        rows = data.take(block)
        _, first, sizes = np.unique(np.asarray(rows.sets), return_index=True, return_counts=True)
        yield posterior.log_densities(rows)[:, first] * sizes


def loo_in_blocks(
    posterior: Posterior,
    parts: Iterable[tuple[np.ndarray, np.ndarray]],
    units: xr.DataArray,
    copies: np.ndarray | None = None,
    powers: np.ndarray | None = None,
) -> Any:
    """Return ArviZ's `ELPDData`, with only one block of the left-out units in memory at a time.

    Each part holds log p(y_i | draw, the other units) by draw and unit, and each unit's log
    density under the whole posterior. `units` gives the labels. `copies` says how many identical
    units each stands for, of which the parts leave out one. `powers` are sampling weights.
    """
    elpds, shapes, weights, fitted, done = [], [], [], [], 0
    for log_likelihood, log_density in parts:
        power = 1 if powers is None else powers[done : done + len(log_density)]
        log_weights, shape = importance_weights(power * log_likelihood)
        elpds.append(log_mean_exp(log_weights + log_likelihood) + np.log(posterior.n_draws))
        shapes.append(shape)
        fitted.append(log_density)
        done += len(log_density)
        if posterior.n_draws * units.size <= MAX_KEPT_WEIGHTS:
            weights.append(log_weights)
    elpd_i, pareto_k = np.concatenate(elpds), np.concatenate(shapes)
    counts = np.ones(units.size, int) if copies is None else copies
    scales = 1 if powers is None else powers / np.average(powers, weights=counts)
    elpd_i = scales * elpd_i
    n_units, elpd = int(counts.sum()), float(counts @ elpd_i)
    variance = counts @ (elpd_i - elpd / n_units) ** 2 / max(n_units - 1, 1)

    def by_unit(values: np.ndarray) -> xr.DataArray | None:
        if copies is None:
            return units.copy(data=values)
        coords = {units.dims[0]: range(n_units)}
        return xr.DataArray(values.repeat(copies), coords) if n_units <= MAX_KEPT_UNITS else None

    kept = None
    if weights and copies is None:
        trace = posterior.idata["posterior"]
        kept = units.expand_dims(chain=trace["chain"].values, draw=trace["draw"].values)
        kept = kept.copy(data=np.concatenate(weights, axis=1).reshape(kept.shape))
    return replace(
        _empty_result(posterior, float(np.fmax.reduce(pareto_k))),
        elpd=elpd,
        se=float(np.sqrt(n_units * variance)),
        p=float(counts @ (scales * np.concatenate(fitted)) - elpd),
        n_data_points=n_units,
        elpd_i=by_unit(elpd_i),
        pareto_k=by_unit(pareto_k),
        log_weights=kept,
    )


def log_mean_exp(values: np.ndarray) -> np.ndarray:
    """Return the log of the mean over draws, several times faster than SciPy's `logsumexp`."""
    top = values.max(axis=0)
    return top + np.log(np.exp(values - top).mean(axis=0))


def _empty_result(posterior: Posterior, worst_k: float) -> Any:
    """Let ArviZ judge the worst Pareto k, in the class that its version uses for a result."""
    flat = xr.DataArray(np.full((*posterior.shape, 2), -1.0), dims=("chain", "draw", "unit"))
    with arviz_base.rc_context({"data.sample_dims": ["chain", "draw"]}):
        return arviz_stats.loo(
            xr.DataTree.from_dict({"log_likelihood": flat.to_dataset(name="y")}),
            pointwise=True,
            reff=1.0,
            log_weights=flat.rename("y"),
            pareto_k=xr.DataArray([worst_k, 0.0], dims="unit"),
        )


def _marginal_parts(posterior: Posterior) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield each row's beta-binomial given the partition, without the row's own counts and with."""
    family, data, draws = posterior.family, posterior.observations, posterior.draws
    shapes = np.empty((2, posterior.n_draws, family.n_heights))
    for draw in range(posterior.n_draws):
        state = {name: values[draw] for name, values in draws.items()}
        cells = family.cells(state, data.x)
        counts = count_by_cell(cells, data.successes, data.trials, family.n_heights)
        shapes[:, draw] = counts + np.array([[state["alpha"]], [state["beta"]]])
    single = data.unweighted()
    for block in blocks(len(data.x), posterior.n_draws):
        # With a cell's Beta parameters in place of its height, f looks them up for every row.
        a, b = (family.evaluate(draws | {"heights": each}, data.x[block]) for each in shapes)
        successes, trials = single.successes[block], single.trials[block]
        outcomes = successes.astype(float), (trials - successes).astype(float)
        constant = log_coefficients(single.take(block))
        within = log_mean_exp(_beta_binomial(a, b, *outcomes, 0.0))
        yield _beta_binomial(a, b, *outcomes, 1.0) + constant, within + constant


@kernel
def _beta_binomial(
    a: np.ndarray, b: np.ndarray, successes: np.ndarray, failures: np.ndarray, left_out: float
) -> np.ndarray:
    result = np.empty(a.shape)
    for draw in range(a.shape[0]):
        for row in range(a.shape[1]):
            ones, zeros = successes[row], failures[row]
            alpha, beta = a[draw, row] - left_out * ones, b[draw, row] - left_out * zeros
            if ones + zeros == 1:
                result[draw, row] = np.log((ones * alpha + zeros * beta) / (alpha + beta))
            else:
                result[draw, row] = log_marginal(ones, zeros, beta_prior(alpha, beta))
    return result


def importance_weights(log_likelihood: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return normalized log weights and Pareto k.

    Partitions are discrete, so weights tie, and a Pareto fit to tied tails is meaningless. Rows
    whose weights are nearly even need no smoothing and get k = 0. The rest are untied by noise far
    below their Monte Carlo error, and smoothed.
    """
    n_draws, n_units = log_likelihood.shape
    log_weights = -log_likelihood - log_mean_exp(-log_likelihood) - np.log(n_draws)
    pareto_k = np.zeros(n_units)
    uneven = np.exp(2 * log_weights).sum(axis=0) > 2 / n_draws
    if uneven.any():
        if n_draws < _LEAST_DRAWS:
            raise ValueError(
                f"loo() needs at least {_LEAST_DRAWS} draws, and this fit has {n_draws}. "
                + mention("Fit again with more, such as {draws=1000}.")
            )
        values = log_likelihood[:, uneven].T
        noise = np.random.default_rng(0).normal(0, 0.01, values.shape)
        with np.errstate(divide="ignore", invalid="ignore"):  # as where a tail underflows
            smoothed, pareto_k[uneven] = array_stats.psislw(values - noise)
        log_weights[:, uneven] = np.where(np.isnan(smoothed.T), log_weights[:, uneven], smoothed.T)
    return log_weights, pareto_k
