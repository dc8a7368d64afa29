"""ArviZ's groups about the outcomes: as observed, replicated, and their pointwise likelihoods."""

import warnings
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import convert_to_datatree

from bnpclass.base.limits import check_array_size
from bnpclass.inference.convergence import SAMPLE_DIMS
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.observations import Observations
from bnpclass.results.levels import level_labels
from bnpclass.results.predictive import SIZE_REMEDY, add_posterior_predictive

MAX_VALUES = 2**24  # draws times rows, past which draws are thinned: ArviZ makes several copies
_LEAST_DRAWS = 400
_POINTWISE = ("posterior_predictive", "log_likelihood")
_DATA = ("observed_data", "constant_data")
Groups = dict[str, xr.Dataset]


def outcome_groups(posterior: Posterior, model: pm.Model | None, random_seed: Any) -> Groups:
    """Return the groups or, with a warning that says why, as many of them as there can be."""
    try:
        if posterior.likelihood.has_outcome:
            return _of_own_outcome(posterior, random_seed)
        return _of_model(posterior, model, random_seed)
    except ValueError as error:
        warnings.warn(f"The result has no replicates or likelihoods. {error}", stacklevel=4)
        return _groups(posterior.idata, _DATA[:1])


def safe_name(name: str) -> str:
    """Return a user's name as that of a variable, in which a tree allows no slash."""
    return name.replace("/", " per ")


def _groups(idata: xr.DataTree, names: tuple[str, ...]) -> Groups:
    return {name: idata[name].to_dataset() for name in names if name in idata.children}


def _thinned(posterior: Posterior, n_rows: int) -> Posterior:
    """Return a copy with so few draws that a number for each and each row is easily held."""
    step = max(posterior.n_draws // max(MAX_VALUES // max(n_rows, 1), _LEAST_DRAWS), 1)
    groups = _groups(posterior.idata, ("posterior", *_DATA))
    groups["posterior"] = groups["posterior"].isel(draw=slice(None, None, step))
    kept = np.arange(posterior.n_draws).reshape(posterior.shape)[:, ::step].ravel()
    derived = {name: values[kept] for name, values in posterior.derived.items()}
    return replace(posterior, idata=xr.DataTree.from_dict(groups), derived=derived)


def _of_own_outcome(posterior: Posterior, random_seed: Any) -> Groups:
    """Give the outcome and the covariates their own names, along the rows that have trials."""
    data, name = posterior.observations, posterior.outcome_name
    copies = (
        np.ones(len(data.x), int) if data.weights is None or data.sets is not None else data.weights
    )
    idata = add_posterior_predictive(_thinned(posterior, int(copies.sum())), random_seed)
    rows = np.repeat(np.arange(len(copies)), copies)
    observed, groups = idata["observed_data"].to_dataset()[name], {}
    outcome = safe_name(data.outcome) + "_" * (data.outcome in ("chain", "draw", "row", "set"))
    for group, values in _groups(idata, ("observed_data", *_POINTWISE)).items():
        groups[group] = values[name].rename({observed.dims[0]: "row"}).to_dataset(name=outcome)
    if data.sets is not None:  # a set is left out whole
        by_row = groups["log_likelihood"]
        groups["log_likelihood"] = (
            by_row.groupby(xr.DataArray(data.sets, dims="row", name="set"))
            .sum()
            .transpose("chain", "draw", "set")
        )
    groups["log_likelihood"] = groups["log_likelihood"].map(_never_constant)
    groups["constant_data"] = _covariates(data, rows).assign_coords(groups["observed_data"].coords)
    if (has_trials := data.trials[rows] > 0).all():
        return groups
    return {group: values.isel(row=has_trials) for group, values in groups.items()}


def _never_constant(logps: xr.DataArray) -> xr.DataArray:
    """ArviZ's `loo` refuses a row that no draw affects, such as one censored at time zero."""
    if not (is_constant := logps.max(SAMPLE_DIMS) == logps.min(SAMPLE_DIMS)).any():
        return logps
    noise = np.random.default_rng(0).random([logps.sizes[dim] for dim in SAMPLE_DIMS])
    return logps - 1e-9 * xr.DataArray(noise, dims=SAMPLE_DIMS) * is_constant


def _covariates(data: Observations, rows: np.ndarray) -> xr.Dataset:
    covariates, columns = data.covariates, {}
    for index, column in enumerate(() if covariates.is_pairwise else covariates.columns):
        block = data.x[:, covariates.sources == index][rows]
        is_category = column.kind == "category"
        values = level_labels(column, block) if is_category else column.decode(block[:, 0])
        columns[safe_name(column.name) + "_" * (column.name == "row")] = ("row", values)
    return xr.Dataset(columns)


def _of_model(posterior: Posterior, model: pm.Model | None, random_seed: Any) -> Groups:
    """Let PyMC add the groups that the user's trace lacks."""
    groups = _groups(posterior.idata, (*_DATA, *_POINTWISE))
    if "observed_data" not in groups or all(name in groups for name in _POINTWISE):
        return groups
    if model is None:
        raise ValueError(
            "A saved fit does not hold your model. Build it again, and pass it with fit.idata to "
            "Fit.from_model."
        )
    n_values = sum(values.size for values in groups["observed_data"].values())
    thinned = _thinned(posterior, n_values)
    check_array_size("The posterior predictive", 2 * thinned.n_draws * n_values, SIZE_REMEDY)
    model = _as_sampled(model, groups)
    trace = thinned.idata["posterior"].to_dataset()[[rv.name for rv in model.free_RVs]]
    names = [rv.name for rv in model.observed_RVs]
    options = {"model": model, "var_names": names, "progressbar": False}
    if "posterior_predictive" not in groups:
        seed = 0 if random_seed is None else random_seed
        drawn = pm.sample_posterior_predictive(trace, random_seed=seed, **options)
        groups |= _groups(convert_to_datatree(drawn), ("posterior_predictive",))
    if "log_likelihood" not in groups:
        whole = xr.DataTree.from_dict({"posterior": trace})
        groups["log_likelihood"] = pm.compute_log_likelihood(
            whole, extend_inferencedata=False, **options
        )
    return groups


def _as_sampled(model: pm.Model, groups: Groups) -> pm.Model:
    """Return a copy of a model with the data that were sampled, whatever was set since."""
    copy, stored = model.copy(), dict(groups.get("constant_data", {}))
    for rv in copy.observed_RVs:
        stored.setdefault(copy.rvs_to_values[rv].name, groups["observed_data"][rv.name])
    for variable in copy.data_vars:
        if (values := stored.get(variable.name)) is not None:
            dims = [dim for dim in values.dims if copy.coords.get(dim) is not None]
            coords = {dim: values[dim].to_numpy() for dim in dims}
            copy.set_data(variable.name, values.to_numpy(), coords=coords)
    return copy
