"""`Fit.model` is the model that the engine sampled, for every kind of additive fit."""

from dataclasses import replace
from functools import cache
from types import SimpleNamespace

import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import gammaln

import bnpclass as bnp
from bnpclass.additive.walk import arrange
from bnpclass.graph.latent_terms import find_latent_terms
from bnpclass.terms.pieces.prior import deviations, log_density
from bnpclass.terms.pieces.values import BLOCK
from tests.additive.problems import COHORT, OUTCOMES, PROBLEMS, Adjusted, hurry
from tests.graph.test_step import QUIET, flat, sample
from tests.monte_carlo import assert_mean

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of short runs at a low capacity

_CLASSES, _COUNTS = PROBLEMS["three classes"], PROBLEMS["poisson line"]
_WEIGHTS = {"weights": "w"}
_SURVIVAL = OUTCOMES["survival"]
KINDS = (
    PROBLEMS
    | OUTCOMES
    | {
        "weighted classes": replace(
            _CLASSES,
            table=_CLASSES.table.assign(w=1 + np.arange(12) % 2),
            options=_CLASSES.options | _WEIGHTS,
        ),
        "weighted counts": replace(
            _COUNTS,
            table=_COUNTS.table.assign(w=[1, 2, 3, 1, 1, 2]),
            options=_COUNTS.options | _WEIGHTS,
        ),
        "categorical exposure": replace(PROBLEMS["one grouping"], table=COHORT, x="rater"),
        "survival in clusters": replace(
            _SURVIVAL,
            table=_SURVIVAL.table.assign(site=np.arange(12) // 4),
            options=_SURVIVAL.options | {"groups": "site"},
        ),
        "default table": replace(PROBLEMS["two classes"], prior={}),
    }
)
QUICK = ["by and an adjuster", "weighted classes", "poisson line", "batches", "matched"]


@pytest.fixture(autouse=True)
def no_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield


@cache
def short_fit(name):
    return KINDS[name].fit(12, tune=10)


def point_of(model, draw):
    point = {}
    for rv in model.free_RVs:
        value, transform = draw[rv.name], model.rvs_to_transforms[rv]
        moved = (
            transform.forward(pt.as_tensor(value), *rv.owner.inputs).eval() if transform else value
        )
        point[model.rvs_to_values[rv].name] = moved
    return point


def read_trace(fit, idata):
    """Return a stand-in for a posterior, since `Fit.from_model` refuses an adjusted model."""
    [term] = find_latent_terms(fit.model)
    trace = {name: flat(idata.posterior[name]) for name in term.op.names}
    states = [
        term.op.from_variables(dict(zip(trace, draw, strict=True)))
        for draw in zip(*trace.values(), strict=True)
    ]
    draws = {name: np.array([state[name] for state in states]) for name in trace}
    return SimpleNamespace(family=term.family, draws=draws, observations=fit.observations)


def engine_log_prior(kernel, values):
    """Return, up to a constant, the density that the engine's tables and its penalty stand for."""
    state, prior, standing = kernel.enter(values), kernel.prior, kernel.coefficients
    pieces, spreads = state["pieces"], state["spreads"]
    counts = np.bincount(pieces[:, 0, BLOCK].astype(int), minlength=len(prior.log_counts))
    total = prior.log_counts[np.arange(len(counts)), counts].sum() + log_density(prior, pieces)
    total += gammaln(counts + 1).sum() - gammaln(len(pieces) + 1)  # which slots are whose
    total -= kernel.penalty(state) + np.log(deviations(pieces, spreads)).sum()
    half_normal, factors = standing.limits[:, 2], standing._factors(spreads)
    spreads, choices = spreads[: len(half_normal)], spreads[len(half_normal) :].astype(int)
    units = np.append(spreads, 1)[standing.groups] * np.where(factors > 0, factors, 1)
    total -= kernel.n_outputs * np.log(units).sum()
    total += np.log(standing.chances[np.arange(len(choices)), choices]).sum()
    # What is left out has its prior, with a factor of 1.
    absent = np.hstack([np.atleast_2d(values[name]) for name in standing.spans]) * (factors == 0)
    total += stats.t.logpdf(absent / units / standing.scales, standing.degrees).sum()
    energies = np.where(np.isinf(half_normal), np.log(spreads), (spreads / half_normal) ** 2 / 2)
    return total - energies.sum()


@pytest.mark.parametrize(
    "name", [pytest.param(name, marks=[pytest.mark.slow] * (name not in QUICK)) for name in KINDS]
)
def test_its_logp_is_the_engines(name):
    fit = short_fit(name)
    model, posterior = fit.model, fit._posterior
    kernel = arrange(posterior.family, posterior.observations)[0].given(posterior.log_prior)
    logp = model.compile_fn([model.observedlogp, model.varlogp], inputs=model.value_vars)
    draws = [{key: posterior.draws[key][k] for key in posterior.names} for k in range(12)]
    points = [point_of(model, draw) for draw in draws]
    observed, prior = np.transpose([logp(point) for point in points])
    if own := posterior.likelihood.variables:  # whose priors the proofs check
        rest = [model[name] for name in posterior.names if name not in own and name in model]
        density = model.compile_fn(
            model.logp(rest), inputs=model.value_vars, on_unused_input="ignore"
        )
        prior = [density(point) for point in points]
    assert_allclose(observed, fit.idata["sample_stats"]["observed_logp"][0], rtol=1e-8)
    assert np.isfinite(prior).all()
    expected = [engine_log_prior(kernel, draw) for draw in draws]
    assert_allclose(np.diff(prior), np.diff(expected), atol=1e-5)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["additive classes", "by and an adjuster", "poisson line", "batches"]
)
def test_pymc_samples_its_exact_posterior(name, monkeypatch):
    hurry(monkeypatch)
    n_draws = 3000 if "classes" in name else 600  # a batch must outlast the autocorrelation
    with short_fit(name).model:
        posterior = read_trace(short_fit(name), sample(n_draws, tune=40, chains=1))
    assert_mean(KINDS[name].summarize(posterior), **KINDS[name].exact)


@pytest.mark.slow
@pytest.mark.parametrize(
    "name",
    ["weighted classes", "nested and crossed", "coded exposure", "weighted counts", "two classes"],
)
def test_a_sampled_model_reports_its_own_logp(name):
    with short_fit(name).model as model:
        idata = sample(5, tune=3, chains=1)
        pointwise = pm.compute_log_likelihood(idata.copy(), progressbar=False).log_likelihood["y"]
    logp = flat(idata.sample_stats["observed_logp"])
    assert_allclose(flat(pointwise).sum(axis=1), logp, rtol=1e-8)
    posterior = read_trace(short_fit(name), idata)
    data = posterior.observations
    means = posterior.family.outputs(posterior.draws, data.x)
    assert_allclose(posterior.family.likelihood.log_densities(data, means).sum(axis=1), logp)
    if not isinstance(KINDS[name], Adjusted):
        assert_allclose(bnp.Fit.from_model(model, idata)._posterior.evaluate(data.x), means[..., 0])


@pytest.mark.slow
@pytest.mark.parametrize(
    "name", ["three classes", "weighted classes", "nested and crossed", "weighted counts"]
)
def test_predictive_draws_have_the_fitted_means(name, monkeypatch):
    hurry(monkeypatch)
    fit = KINDS[name].fit(400, tune=20)
    posterior, data = fit._posterior, fit.observations
    trace = fit.idata["posterior"].to_dataset()  # PyMC 5 takes no tree
    with fit.model:
        drawn = flat(pm.sample_posterior_predictive(trace, **QUIET).posterior_predictive["y"])
        before = pm.sample_prior_predictive(3, random_seed=0).prior_predictive["y"]
    means = posterior.family.outputs(posterior.draws, data.x)
    seen = drawn[..., None] == range(3) if "classes" in name else (drawn / data.trials)[..., None]
    assert_mean(seen - means, 0.0)
    assert before.shape == (1, 3, len(data.x))


@pytest.mark.slow
@pytest.mark.parametrize("name", ["survival in clusters", "ordinal", "normal", "matched"])
def test_pymc_samples_the_model_of_any_outcome(name):
    with short_fit(name).model:
        idata = sample(5, tune=3, chains=1)
        pointwise = pm.compute_log_likelihood(idata.copy(), progressbar=False).log_likelihood["y"]
    assert np.ptp(flat(idata.posterior["scales"])) > 0 and np.isfinite(pointwise).all()


def test_a_surveys_model_has_the_weighted_likelihood():
    weights = np.array([1, 4, 2.5, 1, 3, 2])
    fit = replace(PROBLEMS["line"], options={"trials": "n", "survey": weights}).fit(3, tune=3)
    model, posterior, table = fit.model, fit._posterior, PROBLEMS["line"].table
    point = point_of(model, {name: posterior.draws[name][0] for name in posterior.names})
    pointwise = stats.binom.logpmf(table["y"], 2, posterior.evaluate(fit.observations.x)[0])
    total = weights @ pointwise * fit.observations.trials.sum() / (2 * weights.sum())
    assert_allclose(model.compile_fn(model.datalogp, inputs=model.value_vars)(point), total, 1e-6)
