"""From a prior and checked data to a posterior, by MCMC or exactly."""

from dataclasses import replace
from importlib.metadata import version
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from pytensor.tensor import TensorVariable

from bnpclass import __version__
from bnpclass.base.limits import check_array_size
from bnpclass.graph.counts import check_connected, interpret
from bnpclass.graph.ops import log_binomial_coefficients
from bnpclass.graph.terms import CHECKSUM, checksum
from bnpclass.inference.chains import run_chains
from bnpclass.inference.posterior import Estimate, Posterior
from bnpclass.inference.settings import Settings
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Draws, Parameters
from bnpclass.priors.prior import Frozen, Prior


def infer(prior: Prior, observations: Observations, settings: Settings) -> Posterior:
    """Compute the posterior of a prior that has no hyperprior."""
    frozen = prior._settle(observations)
    alpha, beta = (_number(value) for value in (frozen.alpha, frozen.beta))
    frozen = frozen._replace(alpha=alpha, beta=beta)
    family, solution, settings = frozen.family, None, settings.completed(frozen.family)
    shape, n_draws = (settings.chains, settings.draws), settings.chains * settings.draws
    if settings.method == "exact":
        check_array_size("The trace", 3 * n_draws * family.n_heights, "Use fewer draws.")
        rng = np.random.default_rng(settings.random_seed)
        family, solution, draws = prior._solve(observations, frozen, rng, n_draws)
        states = {name: value.reshape(shape + value.shape[1:]) for name, value in draws.items()}
        stats = {"observed_logp": states.pop("observed_logp")}
    else:
        sampler = family.sampler(observations.x, observations.successes, observations.trials)
        parameters = Parameters(frozen.count_prior.head(family.capacity + 1), alpha, beta)
        check_connected(family, parameters.log_prior)
        states, stats = run_chains(family, sampler, parameters, settings)
    if observations.is_counts:
        stats["observed_logp"] += log_binomial_coefficients(
            observations.successes, observations.trials
        )

    stats[CHECKSUM] = np.full(shape, checksum(observations, family))
    derived = {
        "alpha": np.full(n_draws, alpha),
        "beta": np.full(n_draws, beta),
        "mean_heights": states.pop("mean_heights").reshape(n_draws, -1),
    }
    estimate = Estimate(
        prior=detach(prior, observations, frozen),
        description=repr(prior),
        family=family,
        observations=observations,
        count_prior=frozen.count_prior,
        settings=settings,
        names=tuple(states),
        derived=derived,
        solution=solution,
        versions=versions(),
    )
    return Posterior(estimate, _tree(states, stats, observations))


def detach(prior: Prior, observations: Observations, frozen: Frozen) -> Prior:
    """Return the prior with numbers in place of PyMC variables, so that it can be saved."""
    options = {"alpha": frozen.alpha, "beta": frozen.beta} if prior.base_rate is None else {}
    if isinstance(prior._count, TensorVariable):
        options[frozen.family.count_name] = frozen.count_prior
    return replace(prior._detached(observations), **options)


def build_model(
    prior: Prior, observations: Observations, frozen: Frozen, model: pm.Model
) -> pm.Model:
    """Add the term of a call of `fit` to a model, with data in `x`, `successes` and `trials`."""
    with model:
        data = {name: pm.Data(name, values) for name, values in _constants(observations).items()}
        successes = pm.Data("successes", observations.successes)
        prior._add_term("y", observations, frozen, data["x"], successes, data.get("trials"))
    return model


def rebuild_model(posterior: Posterior) -> pm.Model:
    """Return the model of a posterior that was computed, or loaded, without one."""
    estimate = posterior.estimate
    if estimate.has_hyperprior or estimate.settings is None:
        raise ValueError(
            "A saved fit holds no code, so a model with hyperpriors or of your own making is not "
            "restored. Build it again with your own code; the fit's methods work without it."
        )
    alpha, beta = estimate.derived["alpha"][0], estimate.derived["beta"][0]
    frozen = Frozen(estimate.family, estimate.count_prior, alpha, beta)
    return build_model(estimate.prior, estimate.observations, frozen, pm.Model(model=None))


def versions() -> dict[str, str]:
    """Return the versions that a result depends on."""
    libraries = ("pymc", "pytensor", "arviz", "numba", "numpy")
    return {"bnpclass": __version__} | {name: version(name) for name in libraries}


def _number(value: Any) -> float:
    return float(interpret([], value)() if isinstance(value, TensorVariable) else value)


def _constants(observations: Observations) -> Draws:
    x = observations.x
    constants = {"x": x[:, 0] if x.shape[1] == 1 else x}
    return constants | {"trials": observations.trials} if observations.is_counts else constants


def _tree(states: Draws, stats: Draws, observations: Observations) -> xr.DataTree:
    """Lay out the groups as `pm.sample` would for `build_model`."""

    def group(arrays: Draws, leading: tuple[str, ...] = ()) -> xr.Dataset:
        dataset = xr.Dataset(attrs={"inference_library": "bnpclass"})
        for name, values in arrays.items():
            own = [f"{name}_dim_{axis}" for axis in range(values.ndim - len(leading))]
            dataset[name] = (*leading, *own), values
        return dataset.assign_coords(
            {dim: pd.RangeIndex(size) for dim, size in dataset.sizes.items()}
        )

    return xr.DataTree.from_dict(
        {
            "posterior": group(states, ("chain", "draw")),
            "sample_stats": group(stats, ("chain", "draw")),
            "observed_data": group({"y": observations.successes}),
            "constant_data": group(_constants(observations)),
        }
    )
