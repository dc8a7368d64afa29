"""PyMC's own calls and transforms, with their defaults, on models that hold a likelihood."""

import numpy as np
import pymc as pm
import pymc.dims as pmd
import pytensor
import pytest
from pymc.model.transform.optimization import freeze_dims_and_data
from pymc.sampling.mcmc import assign_step_methods

import bnpclass as bnp
from bnpclass.graph.step import DrawHeights
from bnpclass.partitions.transition import Transition
from tests.graph.test_step import CASE, QUIET, TRIALS, X, Y, add_term, sample
from tests.monte_carlo import assert_frequencies

SHORT = pytest.mark.filterwarnings("ignore::UserWarning")  # of so few draws
PLANE = np.random.default_rng(0).random((10, 2))
PRIORS = [
    (bnp.StepFunction(n_jumps=pm.Truncated.dist(pm.Poisson.dist(2.0), upper=5)), PLANE[:, 0]),
    (bnp.Dyadic(), PLANE[:, 0]),
    (bnp.SmoothStepFunction(), PLANE[:, 0]),
    (bnp.Voronoi(), PLANE),
    (bnp.SmoothVoronoi(n_tessellations=2), PLANE),
]


@pytest.fixture(autouse=True)
def no_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield


@pytest.fixture
def starts(monkeypatch):
    """The states that the step moves from."""
    seen, move = [], Transition.__call__

    def spy(self, rng, sampler, state, *arguments):
        seen.append(state)
        return move(self, rng, sampler, state, *arguments)

    monkeypatch.setattr(Transition, "__call__", spy)
    return seen


@SHORT
def test_chains_start_apart_unless_initvals_say_where(starts):
    with pm.Model():
        add_term(max_jumps=6)
        sample(1, tune=0, chains=8)
        sample(1, tune=0, initvals={"n_jumps": 5, "jumps": np.full(6, 0.25)})
    assert len({state["jumps"][0] for state in starts[:8]}) == 8
    assert len({state["n_jumps"] for state in starts[:8]}) > 1
    assert [(state["n_jumps"], state["jumps"][0]) for state in starts[8:]] == [(5, 0.25)] * 2


@SHORT
@pytest.mark.slow
def test_smooth_cells_start_on_different_centers(starts):
    with pm.Model():
        bnp.SmoothVoronoi(n_tessellations=2).likelihood("y", PLANE, np.arange(10) % 2)
        sample(1, tune=0, chains=1)
    assert len(np.unique(starts[0]["centers"])) > 5


@SHORT
@pytest.mark.slow
def test_a_random_alpha_with_the_progress_bar():
    with pm.Model():
        prior = bnp.StepFunction(alpha=pm.Gamma("alpha", 2, 2))
    fit = bnp.fit(X, Y, trials=TRIALS, prior=prior, draws=5, tune=5, chains=2, cores=1)
    assert fit.idata.posterior["alpha"].shape == (2, 5)


@pytest.mark.parametrize(("prior", "x"), PRIORS)
def test_a_frozen_model_keeps_our_step(prior, x):
    with pm.Model() as model:
        prior.likelihood("y", pm.Data("x", x), np.arange(10) % 2)
    _, selected = assign_step_methods(freeze_dims_and_data(model))
    assert list(selected) == [bnp.BirthDeathMove]


def test_a_frozen_model_has_the_same_posterior():
    with pm.Model() as model:
        add_term()
    with freeze_dims_and_data(model) as frozen:
        fit = bnp.Fit.from_model(frozen, sample())
    assert_frequencies(fit.idata.posterior["n_jumps"], CASE["count_probabilities"])


@pytest.mark.parametrize("cores", [1, 2])
def test_a_step_used_twice_repeats_its_draws(cores):
    with pm.Model():
        add_term(n_jumps=pm.Poisson.dist(30))
        step = bnp.BirthDeathMove(tempering=True)
        first, second = sample(5, step=step), sample(5, step=step, cores=cores, mp_ctx="fork")
    np.testing.assert_array_equal(first.posterior["heights"], second.posterior["heights"])


@SHORT
@pytest.mark.parametrize("at", [3, 15, 35])  # in the warm-up, in the first chain, in the last
@pytest.mark.slow
def test_an_interrupted_fit_with_a_hyperprior_returns_nothing(monkeypatch, at):
    calls, move = iter(range(100)), Transition.__call__

    def interrupt(*arguments):
        if next(calls) == at:
            raise KeyboardInterrupt
        return move(*arguments)

    monkeypatch.setattr(Transition, "__call__", interrupt)
    with pm.Model():
        prior = bnp.StepFunction(n_jumps=pm.Poisson.dist(pm.DiscreteUniform("mu", 1, 2)))
    with pytest.raises(KeyboardInterrupt):
        bnp.fit(X, Y, trials=TRIALS, prior=prior, draws=10, tune=10, chains=2, cores=1)
    assert next(calls) <= at + 2


@pytest.mark.slow
def test_missing_values_through_set_data_are_named():
    given = {"x": X, "successes": Y.astype(float), "trials": TRIALS.astype(float)}
    with pm.Model():
        bnp.StepFunction().likelihood("y", *(pm.Data(*item) for item in given.items()))
        idata = sample(5)
        for name, values in given.items():
            pm.set_data({name: np.append(values[1:], np.nan)})
            with pytest.raises(ValueError, match="missing"):
                sample(5)
            if name != "successes":
                with pytest.raises(ValueError, match="missing"):
                    options = {"var_names": ["y"], "compile_kwargs": {"mode": "NUMBA"}}
                    pm.sample_posterior_predictive(idata, **options, **QUIET)
            pm.set_data({name: values})


@pytest.mark.parametrize("fixed", ["n_jumps", "second::n_jumps"])
@pytest.mark.slow
def test_do_on_two_terms_with_random_alphas(fixed):
    with pm.Model() as model:
        a, b = pm.Gamma("a", 2, 2), pm.Gamma("b", 2, 2)
        add_term(alpha=a)
        with pm.Model("second"):
            add_term(alpha=b)
    with pm.do(model, {fixed: 1}) as changed:
        assert sample(2, tune=2, chains=1).posterior["a"].shape == (1, 2)
    order = list(assign_step_methods(changed)[1])
    assert order.index(pm.NUTS) < order.index(DrawHeights)


@SHORT
def test_data_with_named_dimensions():
    with pm.Model(coords={"row": range(10), "column": ["a", "b"]}) as model:
        x = pmd.Data("x", PLANE, dims=("row", "column"))
        y = pmd.Data("successes", np.arange(10) % 2, dims="row")
        bnp.Voronoi().likelihood("y", x, y, dims="row")
        step = bnp.BirthDeathMove()
        sample(5, step=step)
        pm.set_data({"x": PLANE[:4], "successes": [0, 0, 1, 1]}, coords={"row": range(4)})
        idata = sample(5, step=step)
        pm.set_data({"x": PLANE[:3], "successes": [0, 0, 0]}, coords={"row": range(3)})
        new = pm.sample_posterior_predictive(idata, predictions=True, **QUIET)
    assert new.predictions["y"].shape == (2, 5, 3)
    data = bnp.Fit.from_model(model, idata).observations
    assert data.successes.tolist() == [0, 0, 1, 1]
    assert list(data.covariates.names) == ["a", "b"]


def test_an_unblocked_step_is_refused():
    with pm.Model(), pytest.raises(ValueError, match="together"):
        add_term()
        bnp.BirthDeathMove(blocked=False)


@pytest.mark.parametrize(
    ("count", "shown"),
    [
        (pm.Categorical.dist([0.2, 0.3, 0.5]), "Categorical([0.2, 0.3, 0.5])"),
        (pm.Categorical.dist(np.full(20, 0.05)), f"Categorical([{'0.05, ' * 8}..., 0.05])"),
        (pm.Mixture.dist([0.4, 0.6], pm.Poisson.dist([1, 5])), "[0.4, 0.6], Poisson([1, 5])"),
        (pm.Truncated.dist(pm.Poisson.dist(2.0), lower=1, upper=5), "2, 1, 5)"),
    ],
)
def test_vector_parameters_are_printed(count, shown):
    assert shown in repr(bnp.StepFunction(n_jumps=count))


def test_the_model_of_a_fit_predicts_from_its_trace_with_huge_counts():
    trials = np.full(2, 2**33)
    fit = bnp.fit([0, 1], trials // [4, 2], trials=trials, method="exact", draws=5, **QUIET)
    trace = fit.idata["posterior"].to_dataset()  # PyMC 5 takes no DataTree
    simulated = pm.sample_posterior_predictive(trace, fit.model, var_names=["y"], **QUIET)
    rates = simulated.posterior_predictive["y"].mean(("chain", "draw")) / trials
    np.testing.assert_allclose(rates, [0.25, 0.5], rtol=1e-3)
