"""Posteriors that `pm.sample` computed: a user's own model, or `fit` with a hyperprior."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr
from arviz_base import convert_to_datatree
from pymc.distributions.shape_utils import change_dist_size
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bnpclass.base.messages import mention
from bnpclass.graph.counts import CountTable, interpret
from bnpclass.graph.data import substitute, with_stored
from bnpclass.graph.latent_terms import LatentTerm, find_latent_terms
from bnpclass.graph.ops import FOREIGN_HEIGHTS, count_by_cell
from bnpclass.graph.terms import CHECKSUM, Term, find_terms, is_recorded
from bnpclass.inference.assembling import assemble
from bnpclass.inference.models import build_model
from bnpclass.inference.posterior import Posterior, flatten
from bnpclass.inference.settings import Settings
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.partitions.family import Draws, Family
from bnpclass.priors.heights import heights_prior
from bnpclass.priors.hyperpriors import find_hyperpriors, tensor_options
from bnpclass.priors.prior import Prior

_FOREIGN_TERM = (
    "The trace has no record of bnpclass's step for this term, and no other sampler can move "
    "between numbers of pieces. Sample again with plain pm.sample()."
)


def read_posterior(
    model: pm.Model, idata: Any, name: str | None = None, settings: Settings | None = None
) -> Posterior:
    """Return the posterior of one term, on the data that were sampled."""
    term, idata = _choose_term(model, name), convert_to_datatree(idata)
    family, prefix = term.family, term.prefix
    if isinstance(term.op.observations.covariates, Roles):
        raise ValueError(
            "The model of an adjusted fit cannot be wrapped again. Read its trace with ArviZ, or "
            'write a model of your own around bnpclass.Piecewise().prior("f", x).'
        )
    _check_trace(term, idata)
    stored = {
        key: values.to_numpy()
        for group in ("constant_data", "observed_data")
        if group in idata.children
        for key, values in idata[group].data_vars.items()
    }
    observations = _sampled_data(term, idata, stored)

    trace = idata["posterior"].to_dataset()
    draws = {key: flatten(trace[rv.name]) for key, rv in term.free.items()}
    n_draws = trace.sizes["chain"] * trace.sizes["draw"]
    derived = {}
    if family.count_name in draws:
        count_prior = CountTable.from_dist(
            with_stored(term.given_observed([term.count]), stored)[0]
        )
    else:
        table = interpret([], with_stored([term.log_prior()], stored))()[0].astype(float)
        count_prior = CountTable(table, f"fixed at {table.argmax()}")
        derived[family.count_name] = np.full(n_draws, table.argmax())
    is_random = count_prior.has_hyperprior
    if isinstance(term, LatentTerm):
        derived |= _derive_latent(term, draws | derived)
    else:
        derived["alpha"], derived["beta"] = _heights_prior(term, trace, stored, n_draws)
        derived["mean_heights"] = draws["heights"]
        if family.marginalized:
            derived["mean_heights"] = _mean_heights(family, draws | derived, observations)
        is_random |= term.has_random_heights_prior

    prior = given = term.op.prior
    assert isinstance(prior, Prior)
    if family.count_name not in draws:
        prior = replace(prior, **{family.count_name: count_prior})  # type: ignore[type-var]
    return assemble(
        idata,
        prior=prior,
        description=repr(given),
        family=family,
        observations=observations,
        count_prior=count_prior,
        settings=settings,
        names=tuple(name for name in term.free if name not in derived),
        derived=derived,
        has_hyperprior=is_random,
        prefix=prefix,
        outcome_name=term.name,
    )


def sample_with_hyperpriors(
    prior: Prior, observations: Observations, settings: Settings
) -> tuple[Posterior, pm.Model]:
    """Copy a prior's hyperpriors into a new model, and sample it with PyMC."""
    if settings.method == "exact":
        raise ValueError(
            mention("{method='exact'} needs a prior with no hyperprior. Use {method='mcmc'}.")
        )
    model = pm.Model(model=None)
    prior = _adopt(prior, model)
    family = prior.freeze(observations)
    # NUTS needs a longer warm-up than the partition does.
    settings = replace(settings, tune=1000 if settings.tune is None else settings.tune)
    settings = settings.completed(family, observations.x)
    with build_model(model, prior, family, observations, heights_prior(prior, observations)):
        idata = _sample_whole(settings)
    return read_posterior(model, idata, settings=settings), model


def _sample_whole(settings: Settings) -> Any:
    """Call `pm.sample`, which swallows Ctrl-C and returns what it has, and raise it again."""
    done, length = np.zeros(settings.chains), settings.tune + settings.draws

    def count(trace: Any, draw: Any) -> None:
        done[draw.chain] += 1
        if settings.cores == 1 and (done[: draw.chain] < length).any():
            raise KeyboardInterrupt  # PyMC went on to the next chain

    try:
        idata = pm.sample(
            draws=settings.draws,
            tune=settings.tune,
            chains=settings.chains,
            cores=settings.cores,
            random_seed=settings.random_seed,
            progressbar=settings.progressbar,
            compute_convergence_checks=False,
            callback=count,
        )
    except ValueError as error:
        if "Not enough samples" not in str(error):  # as when no chain got past its warm-up
            raise
    if (done < length).any():
        raise KeyboardInterrupt
    return idata


def _adopt(prior: Prior, model: pm.Model) -> Prior:
    """Register copies of the hyperpriors, parents first, and point the prior at them."""
    copies: dict[TensorVariable, TensorVariable] = {}
    named = [variable for variable in find_hyperpriors(prior) if variable.name]
    for variable in sorted(named, key=lambda rv: (len(list(ancestors([rv]))), rv.name)):
        copy = change_dist_size(substitute([variable], copies)[0], (), expand=True)
        copies[variable] = model.register_rv(copy, variable.name)
    options = {
        name: substitute([value], copies)[0] for name, value in tensor_options(prior).items()
    }
    return replace(prior, **options)  # type: ignore[type-var]


def _choose_term(model: pm.Model, name: str | None) -> Term | LatentTerm:
    found: list[Term | LatentTerm] = [*find_terms(model), *find_latent_terms(model)]
    terms = {term.name: term for term in found}
    if not terms:
        raise ValueError(
            "The model has no bnpclass term. Add one with, for example, "
            'bnpclass.Piecewise().prior("f", x) or bnpclass.StepFunction().likelihood("y", x, y).'
        )
    if name is None and len(terms) == 1:
        [name] = terms
    if name not in terms:
        raise ValueError(f"Say which term to take with name=, one of {list(terms)}.")
    term = terms[name]
    if isinstance(term, LatentTerm) and not term.op.is_latent and term.outcome is None:
        raise ValueError(f"{name!r} is not observed in this model, so there is no fit to it.")
    return term


def _check_trace(term: Term | LatentTerm, idata: xr.DataTree) -> None:
    if "posterior" not in idata.children:
        raise ValueError("idata has no posterior group. Pass the result of pm.sample().")
    trace = idata["posterior"]
    if absent := [rv.name for rv in term.free.values() if rv.name not in trace]:
        raise ValueError(
            f"The trace lacks {', '.join(absent)}. Sample again with these among var_names=, or "
            "without it."
        )
    if "sample_stats" not in idata.children or (
        term.prefix + CHECKSUM not in idata["sample_stats"]
    ):
        raise ValueError(FOREIGN_HEIGHTS if isinstance(term, Term) else _FOREIGN_TERM)
    for rv in term.free.values():
        sizes = zip(rv.type.shape, trace[rv.name].shape[2:], strict=True)
        if any(size not in (None, found) for size, found in sizes):
            raise ValueError("The trace has another capacity than this model. Pass its own model.")
    if term.family.marginalized:
        heights = trace[term.prefix + "heights"]
        if not ((heights >= 0) & (heights <= 1)).all():
            raise ValueError(FOREIGN_HEIGHTS)


def _derive_latent(term: LatentTerm, draws: Draws) -> Draws:
    """Return the draws that the family reads otherwise than the trace holds them."""
    family, n_draws = term.family, len(draws[term.family.count_name])
    derived = {"alpha": np.ones(n_draws), "beta": np.ones(n_draws)}
    if term.op.table is None:
        return derived
    rows = ({name: values[draw] for name, values in draws.items()} for draw in range(n_draws))
    states = list(map(term.op.from_variables, rows))
    for name in ("pieces", "coefficients", *family.recipe.coefficients.spans):
        derived[name] = np.array([state[name] for state in states])
    return derived | {"centers": family.recipe.pieces.centers(draws | derived)}


def _heights_prior(term: Term, trace: xr.Dataset, stored: Draws, n_draws: int) -> np.ndarray:
    """Return alpha and beta for each draw."""
    graphs = term.given_observed([term.alpha, term.beta])
    needed = set(ancestors(graphs, blockers=term.model.free_RVs))
    parents = {rv: rv.type() for rv in term.model.free_RVs if rv in needed}
    graphs = substitute(graphs, parents)
    evaluate = interpret(list(parents.values()), with_stored(graphs, stored))
    if not parents:
        return np.tile(np.array(evaluate())[:, None], n_draws)
    values = zip(*(flatten(trace[rv.name]) for rv in parents), strict=True)
    return np.array([evaluate(*value) for value in values]).T.copy()


def _sampled_data(term: Term | LatentTerm, idata: xr.DataTree, stored: Draws) -> Observations:
    """Return the data whose checksum the step recorded. `pm.set_data` may have changed any copy."""
    built_on, recorded = term.op.observations, idata["sample_stats"][term.prefix + CHECKSUM]
    if is_recorded(recorded, built_on, term.family):
        return built_on
    for source in (stored, None):
        with suppress(ValueError):  # as when x was set for predictions and y was not
            if is_recorded(recorded, data := term.read(source), term.family):
                is_counts = built_on.is_counts or bool((data.trials != 1).any())
                return replace(
                    built_on.with_outcomes(data.x, data.outcomes, data.trials), is_counts=is_counts
                )
    raise ValueError(
        "The trace was not sampled from this model's data, or not with its prior. Pass the model "
        "and the idata that belong together, or put the sampled data back with pm.set_data."
    )


def _mean_heights(family: Family, draws: Draws, data: Observations) -> np.ndarray:
    """Return each draw's conditional mean heights."""
    means = np.empty_like(draws["heights"])
    for draw in range(len(means)):
        state = {name: values[draw] for name, values in draws.items()}
        cells = family.cells(state, data.x)
        counts = count_by_cell(cells, data.successes, data.trials, family.n_heights)
        alpha, beta = state["alpha"], state["beta"]
        means[draw] = (alpha + counts[0]) / (alpha + beta + counts.sum(axis=0))
    return means
