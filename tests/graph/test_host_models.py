"""Models around a term that need care: other units, latent layers, minibatches and dims."""

import numpy as np
import pymc as pm
import pytest

import bnpclass as bnp

RNG = np.random.default_rng(0)
X = np.linspace(0, 1, 60)
Y = (X > 0.5) - 0.5 + RNG.normal(0, 0.1, 60)
QUICK = {"chains": 1, "progressbar": False, "compute_convergence_checks": False, "random_seed": 0}


@pytest.mark.parametrize("unit", [0.002, 1000])
@pytest.mark.parametrize("outcome", [pm.Normal, pm.StudentT, pm.Laplace])
def test_an_outcome_in_other_units_is_refused_before_sampling(unit, outcome):
    with pm.Model():
        mu = pm.Normal("level") + bnp.Piecewise().prior("f", X)[np.arange(60)]
        rest = {pm.Normal: {}, pm.StudentT: {"nu": 4}, pm.Laplace: {"b": 1}}[outcome]
        outcome("y", mu=mu, observed=unit * Y, **rest)
        with pytest.raises(ValueError, match=r"Give the prior sigma=(0\.001|5\d0)"):
            pm.sample(**QUICK)


def test_minibatches_are_refused():
    with pm.Model():
        rows, y = pm.Minibatch(np.arange(60), Y, batch_size=10)
        pm.Normal("y", bnp.Piecewise().prior("f", X)[rows], observed=y, total_size=60)
        with pytest.raises(ValueError, match="Minibatch"):
            pm.sample(**QUICK)
        with pytest.raises(ValueError, match="Minibatch"):
            bnp.Piecewise().prior("g", pm.Minibatch(X, batch_size=10))


def test_a_missing_value_names_a_remedy_that_a_term_has():
    with pm.Model(), pytest.raises(ValueError, match="or remove those rows"):
        bnp.Piecewise().prior("f", [0.0, np.nan, 1.0])


@pytest.mark.slow
def test_predictions_keep_the_posterior_of_a_latent_layer():
    with pm.Model():
        t = pm.Normal("t", bnp.Piecewise().prior("f", X), 1.0)
        pm.Normal("y", t, 0.1, observed=Y)
        idata = pm.sample(20, tune=60, **QUICK)
        y = pm.sample_posterior_predictive(idata, progressbar=False)["posterior_predictive"]["y"]
    assert (y - Y).std() < 0.2
    np.testing.assert_array_equal(idata["constant_data"]["f_covariates"][:, 0], X)


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")  # pymc.dims calls itself experimental
def test_a_term_serves_a_likelihood_with_dims():
    import pymc.dims as pmd

    with pm.Model(coords={"row": range(60)}) as model:
        f = pmd.as_xtensor(bnp.Piecewise().prior("f", X, dims="row"), dims=("row",))
        y = pmd.as_xtensor(Y, dims=("row",))
        pmd.Normal("y", pmd.Normal("level") + f, 0.1, observed=y)
        fit = bnp.Fit.from_model(model, pm.sample(20, tune=40, **QUICK))
    np.testing.assert_allclose(fit.predict([0.2, 0.8]), [-0.5, 0.5], atol=0.1)
