"""The priors inside users' own models, and every trap that this has."""

import warnings

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.sampling.mcmc import assign_step_methods
from scipy import stats
from scipy.special import betainc, logsumexp

import bnpclass as bnp
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.partitions.jumps.reference import CASES, enumerate_evidence, log_marginal

CASE = CASES[2]
X, Y, TRIALS = (np.array(CASE[name]) for name in ("x", "y", "trials"))
QUIET = {"progressbar": False, "random_seed": 0}


@pytest.fixture(autouse=True)
def no_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield


def sample(draws=1000, **options):
    defaults = {"tune": 20, "chains": 2, "cores": 1, "compute_convergence_checks": False}
    return pm.sample(draws, **{**defaults, **QUIET, **options})


def add_term(y=Y, **options):
    data = pm.Data("x", X), pm.Data("successes", y), pm.Data("trials", TRIALS)
    return bnp.StepFunction(domain=(0, 1), **options).likelihood("y", *data)


def flat(values):
    return values.to_numpy().reshape(-1, *values.shape[2:])


def test_plain_sample_and_predictions_at_new_points():
    with pm.Model() as model:
        add_term()
        idata = sample()
        pm.set_data({"x": CASE["at"], "trials": np.full(6, 1000)})
        simulated = pm.sample_posterior_predictive(idata, **QUIET).posterior_predictive["y"]
    assert_frequencies(idata.posterior["n_jumps"], CASE["count_probabilities"])
    assert_mean(flat(simulated) / 1000, CASE["mean"])
    assert 0 < idata.sample_stats["birth_acceptance_rate"].mean() < 1
    fit = bnp.Fit.from_model(model, idata)  # on the sampled data, not those now in the model
    assert_mean(flat(simulated) / 1000, fit.predict(CASE["at"]))
    np.testing.assert_array_equal(fit.observations.successes, Y)
    assert "heights -> y" in pm.model_to_graphviz(model).source


def test_prior_predictive():
    with pm.Model():
        bnp.StepFunction(alpha=2.0, domain=(0, 1)).likelihood("y", [0.0, 1.0], [0, 1])
        prior = pm.sample_prior_predictive(2000, random_seed=0)
    y = flat(prior.prior_predictive["y"])
    assert_frequencies(prior.prior["n_jumps"], 0.5 ** np.arange(1, 8))
    # With no jump both points share a height v, and E v^2 = 1/2.
    assert_mean(np.column_stack([y, y.prod(axis=1)]), [2 / 3, 2 / 3, (1 / 2 + 4 / 9) / 2])


def test_no_data_give_the_prior():
    with pm.Model():
        bnp.StepFunction(domain=(0, 1)).likelihood("y", [], [])
        assert_frequencies(sample().posterior["n_jumps"], 0.5 ** np.arange(1, 8))


@pytest.mark.parametrize("mode", ["FAST_COMPILE", "NUMBA"])
@pytest.mark.slow_after_first
def test_logp_and_its_gradient(mode):
    with pm.Model() as model:
        alpha, beta = pm.Flat("alpha"), pm.Flat("beta")
        outcome = add_term(alpha=alpha, beta=beta, max_jumps=3)
    logp = model.logp(outcome)
    gradient = pt.grad(logp, [model.rvs_to_values[rv] for rv in (alpha, beta)])
    function = model.compile_fn([logp, *gradient], inputs=model.value_vars, mode=mode)
    point = {"n_jumps": 2, "jumps": [0.6, 0.3, 0.8], "heights": np.zeros(4)}

    def twin(a, b):
        coefficients = stats.binom.logpmf(Y, TRIALS, 0.5) + TRIALS * np.log(2)
        return log_marginal([0, 1, 1, 2, 2], Y, TRIALS, a, b) + coefficients.sum()

    a, b, h = 0.7, 2.2, 1e-6
    slopes = (
        (twin(a + h, b) - twin(a - h, b)) / (2 * h),
        (twin(a, b + h) - twin(a, b - h)) / (2 * h),
    )
    found = function(point | {"alpha": a, "beta": b})
    np.testing.assert_allclose(found, [twin(a, b), *slopes], rtol=1e-6)


@pytest.mark.slow
def test_a_hyperprior_beside_nuts():
    with pm.Model():
        p = pm.Beta("p", 2, 2)
        add_term(n_jumps=pm.Binomial.dist(6, p))
        idata = sample(700, tune=100, chains=1)
    counts = np.arange(7)
    log_joint = [enumerate_evidence(X, Y, TRIALS, m) for m in counts]
    log_joint += stats.betabinom.logpmf(counts, 6, 2, 2)
    probabilities = np.exp(log_joint - logsumexp(log_joint))
    assert_frequencies(idata.posterior["n_jumps"], probabilities)
    assert_mean(flat(idata.posterior["p"]), probabilities @ (2 + counts) / 10)


@pytest.mark.slow
def test_heights_are_drawn_after_alpha_even_when_our_step_comes_first():
    with pm.Model() as model:
        alpha = pm.LogNormal("alpha", 0, 1.5)
        bnp.StepFunction(alpha=alpha, n_jumps=0, domain=(0, 1)).likelihood("y", [0.5], [0])
        idata = sample(600, step=[bnp.BirthDeathMove(), pm.Slice([alpha])])
    a, heights = flat(idata.posterior["alpha"]), flat(idata.posterior["heights"])[:, 0]
    assert stats.kstest(betainc(a, 2, heights), "uniform").pvalue > 0.001
    fit = bnp.Fit(bnp.result.read_posterior(model, idata))
    assert fit.predict(0.5) == pytest.approx(np.mean(a / (a + 2)))


def test_alpha_that_pymc_would_update_last_is_refused():
    with pm.Model():
        add_term(alpha=pm.Gamma("first", 2, 2))
        with pm.Model("second"):
            add_term(alpha=pm.Gamma("alpha", 2, 2))
        with pytest.raises(ValueError, match="Define 'second::alpha' before"):
            sample(5)


def test_heights_from_another_step_are_refused():
    with pm.Model() as model:
        add_term(max_jumps=4)
        idata = sample(20, chains=1, step=pm.Metropolis())
        with pytest.raises(ValueError, match="not drawn by BirthDeathMove"):
            pm.sample_posterior_predictive(idata, **QUIET)
    with pytest.raises(ValueError, match="not drawn by BirthDeathMove"):
        bnp.Fit.from_model(model, idata)


@pytest.mark.parametrize("name", ["n_jumps", "jumps", "heights"])
@pytest.mark.parametrize("add", [pm.Potential, lambda name, mu: pm.Normal(name, mu, observed=1)])
def test_other_dependents_are_refused(name, add):
    with pm.Model() as model:
        add_term()
        pm.Deterministic("harmless", model[name].sum())
        bnp.BirthDeathMove()
        add("other", model[name].sum())
        with pytest.raises(ValueError, match=f"'other' depends on '{name}'"):
            bnp.BirthDeathMove()


@pytest.mark.slow
def test_two_terms_from_one_dist():
    count = pm.NegativeBinomial.dist(n=1, p=0.5)
    with pm.Model() as model:
        add_term(n_jumps=count)
        with pytest.raises(ValueError, match="named submodel"):
            bnp.StepFunction().likelihood("z", X, Y, TRIALS)
        with pm.Model("second"):
            bnp.StepFunction(n_jumps=count, domain=(0, 1)).likelihood("y", [0.5], [1])
        idata = sample()
        prior = pm.sample_prior_predictive(50, random_seed=0).prior
    assert count.name is None
    assert (prior["n_jumps"] != prior["second::n_jumps"]).any()
    assert_frequencies(idata.posterior["n_jumps"], CASE["count_probabilities"])
    assert_frequencies(idata.posterior["second::n_jumps"], CASES[0]["count_probabilities"])
    assert len(bnp.Fit.from_model(model, idata, name="second::y").observations.x) == 1
    with pytest.raises(ValueError, match="name="):
        bnp.Fit.from_model(model, idata)


@pytest.mark.parametrize("scale", ["linear", "rank"])
def test_set_data_leaves_the_domain_and_ranks_frozen(scale):
    x = np.arange(40.0)
    with pm.Model():
        bnp.StepFunction(scale=scale).likelihood("y", pm.Data("x", x), x > 20)
        idata = sample(100)
        pm.set_data({"x": [30.0, 35.0, 900.0]})
        with pytest.raises(ValueError, match="lengths differ"):
            sample(5)
        simulated = pm.sample_posterior_predictive(idata, **QUIET).posterior_predictive["y"]
    assert (flat(simulated).mean(axis=0) > 0.8).all()


def test_a_reused_step_reads_the_new_data():
    with pm.Model() as model:
        add_term()
        step = bnp.BirthDeathMove()
        sample(5, step=step)
        pm.set_data({"x": [0.5], "successes": [1], "trials": [1]})
        idata = sample(step=step)
        pm.set_data({"x": [1.5]})
        with pytest.raises(ValueError, match="outside the domain"):
            sample(5, step=step)
    assert_frequencies(idata.posterior["n_jumps"], CASES[0]["count_probabilities"])
    assert bnp.Fit.from_model(model, idata).observations.x.tolist() == [[0.5]]
    idata.constant_data["trials"][:] = 5
    with pytest.raises(ValueError, match="not sampled from this model's data"):
        bnp.Fit.from_model(model, idata)


def test_geometric_warns():
    with pytest.warns(UserWarning, match=r"NegativeBinomial.dist\(n=1"):
        bnp.StepFunction(n_jumps=pm.Geometric.dist(0.5))


def test_the_capacity_follows_the_prior_and_warns_when_reached():
    with pm.Model():
        add_term(n_jumps=pm.Poisson.dist(300))
        assert sample(20, chains=1).posterior["n_jumps"].mean() > 200
    with pm.Model():
        add_term(n_jumps=pm.Poisson.dist(300), max_jumps=5)
        with pytest.warns(UserWarning, match="max_jumps=11"):
            sample(20, chains=1)


@pytest.mark.parametrize("fix", [pm.do, pm.observe])
def test_a_fixed_count(fix):
    with pm.Model() as model:
        add_term()
    with fix(model, {"n_jumps": 2}) as fixed:
        idata = sample()
    fit, prior = bnp.Fit.from_model(fixed, idata), bnp.StepFunction(n_jumps=2, domain=(0, 1))
    exact = bnp.fit(X, Y, trials=TRIALS, prior=prior, method="exact", draws=5)
    assert fit.count_probabilities()[2] == 1
    assert_mean(flat(fit.draws(CASE["at"])), exact.predict(CASE["at"]))


@pytest.mark.slow
def test_a_seed_gives_the_same_draws_however_chains_are_run():
    with pm.Model():
        add_term()
        runs = [sample(20), *(sample(20, cores=2, mp_ctx=way) for way in ("fork", "spawn"))]
    for run in runs[1:]:
        np.testing.assert_array_equal(run.posterior["heights"], runs[0].posterior["heights"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_jumps": pm.Normal.dist()}, "discrete"),
        ({"alpha": 1e15}, "positive number from"),
        ({"n_jumps": pm.Poisson.dist(pm.Gamma.dist(2, 2))}, "name"),
        ({"n_jumps": pm.Poisson.dist(1e6)}, "limit"),
        ({"n_jumps": pm.DiscreteUniform.dist(-2, 2)}, "below zero"),
        ({"alpha": 0}, "positive"),
        ({"base_rate": 0.1, "beta": 3}, "not both"),
        ({"base_rate": 5}, "between 0 and 1"),
        ({"scale": "sqrt"}, "'linear', 'log' or 'rank'"),
        ({"max_jumps": 10**9}, "10,000"),
    ],
)
def test_bad_options(options, message):
    with pm.Model(), pytest.raises(ValueError, match=message):
        add_term(**options)


@pytest.mark.parametrize(
    "count",
    [
        pm.Truncated.dist(pm.Poisson.dist(2.0), lower=1, upper=5),
        pm.ZeroInflatedPoisson.dist(0.7, 2.0),
        pm.Categorical.dist([0.2, 0.3, 0.5]),
    ],
)
@pytest.mark.slow_after_first
def test_any_discrete_distribution(count):
    with pm.Model():
        bnp.StepFunction(n_jumps=count, domain=(0, 1)).likelihood("y", [0.5], [1])
        counts = sample().posterior["n_jumps"]
    assert_frequencies(counts, np.exp([pm.logp(count, k).eval() for k in range(6)]))


def test_a_count_with_holes_needs_the_exact_method():
    prior = bnp.StepFunction(n_jumps=pm.Categorical.dist([0.5, 0, 0.5]), domain=(0, 1))
    exact = bnp.fit([0.5], [1], prior=prior, method="exact", draws=5)
    np.testing.assert_allclose(exact.count_probabilities(), [0.5, 0, 0.5])
    with pytest.raises(ValueError, match="skips values"):
        bnp.fit([0.5], [1], prior=prior)
    with pm.Model(), pytest.raises(ValueError, match="skips values"):
        prior.likelihood("y", [0.5], [1])
        sample(5)


@pytest.mark.slow
def test_observed_hyperparameters_are_fixed_values():
    with pm.Model() as model:
        a, p = pm.Gamma("a", 2, 2), pm.Beta("p", 2, 2)
        add_term(alpha=a, beta=a, n_jumps=pm.Binomial.dist(3, p))
    with pm.observe(model, {"a": 30.0, "p": 0.2}) as observed:
        fit = bnp.Fit.from_model(observed, sample(500))
    assert fit.count_probabilities()["prior"][0] == pytest.approx(0.8**3)
    assert_mean(flat(fit.draws(X)), fit.predict(X))


@pytest.mark.parametrize("wrap", [int, lambda n: pm.Data("n", n)])
@pytest.mark.slow
def test_one_number_of_trials_serves_any_length(wrap):
    with pm.Model() as model:
        bnp.StepFunction().likelihood("y", pm.Data("x", X), Y, wrap(20))
        idata = sample(500)
        pm.set_data({"x": X[::-1]})
        pm.sample_posterior_predictive(idata, extend_inferencedata=True, **QUIET)
        pm.set_data({"x": [0.1, 0.9]})
        simulated = pm.sample_posterior_predictive(idata, **QUIET).posterior_predictive["y"]
    assert_mean(flat(simulated) / 20, bnp.Fit.from_model(model, idata).predict([0.1, 0.9]))


@pytest.mark.parametrize(
    "prior, n_features",
    [
        (bnp.StepFunction(n_jumps=pm.Categorical.dist([0.2, 0.3, 0.5])), 1),
        (bnp.Dyadic(depth=pm.Bernoulli.dist(0.5)), 1),
        (bnp.SmoothStepFunction(), 1),
        (bnp.Voronoi(), 2),
        (bnp.SmoothVoronoi(), 2),
        (bnp.SmoothVoronoi(n_tessellations=2), 2),
    ],
)
def test_no_stock_step_claims_a_variable_of_ours(prior, n_features):
    x = np.random.default_rng(0).random((10, n_features))
    with pm.Model() as model:
        prior.likelihood("y", x.squeeze(), np.arange(10) % 2)
    _, selected = assign_step_methods(model)
    assert list(selected) == [bnp.BirthDeathMove]


def test_the_trace_of_another_scale_is_refused():
    with pm.Model():
        bnp.StepFunction().likelihood("y", X, Y, TRIALS)
        idata = sample(5)
    with pm.Model() as on_ranks:
        bnp.StepFunction(scale="rank").likelihood("y", X, Y, TRIALS)
    with pytest.raises(ValueError, match="not with its prior"):
        bnp.Fit.from_model(on_ranks, idata)


@pytest.mark.parametrize("dims", [("row", "column"), None])
def test_columns_of_data_are_matched_by_coords_or_with_a_warning(dims):
    x = np.random.default_rng(0).random((40, 2))
    with pm.Model(coords={"row": range(40), "column": ["a", "b"]}) as model:
        bnp.Voronoi().likelihood("y", pm.Data("x", x, dims=dims), x[:, 0] > 0.5)
        idata = sample(5)
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of so short a run
        fit = bnp.Fit.from_model(model, idata)
    swapped = pd.DataFrame({"b": x[:, 1], "a": x[:, 0]})
    if dims:
        np.testing.assert_array_equal(fit.predict(swapped), fit.predict(x))
    else:
        with pytest.warns(UserWarning, match="matched by position"):
            fit.predict(swapped)
