"""From a prior and checked data to a posterior, by MCMC or exactly."""

from collections.abc import Callable
from functools import partial
from typing import Any

import arviz_base
import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.additive.competing import CompetingWalk
from bnpclass.additive.family import AdditiveFamily
from bnpclass.additive.sandwich import SurveyWalk
from bnpclass.additive.scores import SampledUnits
from bnpclass.additive.walk import AdditiveWalk, arrange
from bnpclass.base.limits import MAX_COUNT, check_array_size
from bnpclass.base.messages import mention
from bnpclass.engine.chain import Outcome
from bnpclass.graph.counts import CountTable, check_connected
from bnpclass.graph.data import current_value
from bnpclass.graph.terms import CHECKSUM, checksum
from bnpclass.inference.assembling import assemble
from bnpclass.inference.chains import Chains
from bnpclass.inference.convergence import convergence
from bnpclass.inference.models import constant_data
from bnpclass.inference.posterior import Posterior, flatten
from bnpclass.inference.settings import Settings
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.family import Draws, Family, Parameters, Solution, Walk
from bnpclass.partitions.transition import TransitionWalk
from bnpclass.priors.counts import count_table, given_capacity
from bnpclass.priors.heights import heights_prior
from bnpclass.priors.prior import Prior
from bnpclass.priors.tables import settled

_GROWTH = (1.25, 2.0)  # the least and the most by which chains grow between two checks


def infer(prior: Prior, observations: Observations, settings: Settings) -> Posterior:
    """Compute the posterior of a prior that has no hyperprior.

    With default `draws` and `tune`, chains go on until they have converged or have spent
    the family's budget.
    """
    family = prior.freeze(observations)
    count_prior = count_table(settled(prior, family))
    alpha, beta = (float(current_value(value)) for value in heights_prior(prior, observations))
    is_open = settings.draws is None and settings.tune is None
    settings = settings.completed(family, observations.x)
    constant = likelihood_of(observations).constant(observations)

    def finish(family: Family, states: Draws, stats: Draws, **fields: Any) -> Posterior:
        stats = stats | {"observed_logp": stats["observed_logp"] + constant}
        stats[CHECKSUM] = np.full(stats["observed_logp"].shape, checksum(observations, family))
        n_draws = settings.chains * settings.draws
        derived = {"alpha": np.full(n_draws, alpha), "beta": np.full(n_draws, beta)}
        derived |= {name: flatten(states[name]) for name in family.derived_names if name in states}
        states = {name: values for name, values in states.items() if name not in derived}
        return assemble(
            _tree(states, stats, observations),
            prior=prior,
            family=family,
            observations=observations,
            count_prior=count_prior,
            settings=settings,
            names=tuple(states),
            derived=derived,
            **fields,
        )

    if settings.method == "exact":
        parameters = Parameters(_whole_log_prior(prior, count_prior), alpha, beta)
        family, solution, states = _solve(prior, family, observations, parameters, settings)
        logp = states.pop("observed_logp")
        return finish(family, states, {"observed_logp": logp}, solution=solution)
    parameters = Parameters(count_prior.head(family.capacity + 1), alpha, beta)
    chains = Chains(_starter(family, observations, parameters), settings)
    effort = family.effort(observations.x)
    length, limit = settings.draws, settings.draws * (effort.budget if is_open else 1)
    while True:
        chains.run(length)
        posterior = finish(family, chains.states, chains.stats, thinning=length / settings.draws)
        if length == limit:
            return posterior
        found = convergence(posterior)  # a count that is nearly constant seldom reaches the aim
        shortfall = max(
            found.shortfall(*effort.aim, but=family.count_name),
            found.shortfall(family.max_r_hat, family.min_ess),
        )
        if shortfall <= 1 or shortfall * length > effort.patience * limit:
            return posterior
        length = min(int(length * np.clip(0.8 * shortfall, *_GROWTH)), limit)


def _starter(
    family: Family, data: Observations, parameters: Parameters
) -> Callable[[np.random.Generator], Walk]:
    """Arrange the data once for all chains."""
    check_connected(family, parameters.log_prior)
    if isinstance(family, AdditiveFamily):
        kernel, outcome = arrange(family, data)
        kernel = kernel.given(parameters.log_prior)

        def start(outcome: Outcome, rows: Observations) -> Any:
            if rows.design is None:
                return partial(AdditiveWalk, family, kernel, outcome)
            return partial(SurveyWalk, family, kernel, outcome, units=SampledUnits.of(rows))

        if not family.likelihood.has_rival:
            return start(outcome, data)  # type: ignore[no-any-return]
        rival = family.likelihood.rival(data)
        return partial(CompetingWalk, start(outcome, data), start(arrange(family, rival)[1], rival))
    sampler = family.sampler(data.x, data.successes, data.trials)
    return partial(TransitionWalk, family, sampler, parameters)


def _whole_log_prior(prior: Prior, count_prior: CountTable) -> np.ndarray:
    """Return the count's whole table or, if the user bounded it, the truncated prior."""
    if (capacity := given_capacity(prior)) is None:
        return count_prior.head(MAX_COUNT + 1)
    table = count_prior.head(capacity + 1)
    return table - np.logaddexp.reduce(table)


def _solve(
    prior: Prior, family: Family, data: Observations, parameters: Parameters, settings: Settings
) -> tuple[Family, Solution, Draws]:
    """Draw partitions exactly, and complete them with their heights and log likelihoods."""
    if not family.is_solvable:
        raise ValueError(
            mention(
                "{} has no exact solver; {StepFunction} and {Dyadic} do. Use {method='mcmc'}.",
                type(prior).__name__,
            )
        )
    shape, n_draws = (settings.chains, settings.draws), settings.chains * settings.draws
    check_array_size("The trace", 3 * n_draws * family.n_heights, "Use fewer draws.")
    rng = np.random.default_rng(settings.random_seed)
    family, solution, states = family.solve(rng, data, parameters, n_draws)
    sampler = family.sampler(data.x, data.successes, data.trials)
    size = 1 + max(state[family.count_name] for state in states)
    parameters = parameters._replace(log_prior=parameters.log_prior[:size])
    completed = []
    for state in states:
        chain = sampler.chain(state, parameters)
        completed.append({"observed_logp": chain.advance(rng, 0, 1.0), **chain.draw(rng)})
    draws = {name: np.array([state[name] for state in completed]) for name in completed[0]}
    return family, solution, {name: a.reshape(shape + a.shape[1:]) for name, a in draws.items()}


def _tree(states: Draws, stats: Draws, observations: Observations) -> xr.DataTree:
    """Lay out the groups as `pm.sample` would for `build_model`."""
    groups = {
        "posterior": states,
        "sample_stats": stats,
        "observed_data": {"y": observations.unsampled().outcomes},
        "constant_data": constant_data(observations),
    }
    rows = pd.RangeIndex(len(observations.x))  # takes no memory, unlike ArviZ's own numbering
    return arviz_base.from_dict(
        groups,
        sample_dims=["chain", "draw"],
        index_origin=0,
        coords={f"{name}_dim_0": rows for name in ("x", "y", "trials")},
        check_conventions=False,
        attrs={group: {"inference_library": "bnpclass"} for group in groups},
    )
