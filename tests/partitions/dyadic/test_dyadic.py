import numpy as np
import pymc as pm
import pytest
from scipy.special import logsumexp

import bnpclass as bnp
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.partitions.jumps.reference import log_marginal

X = np.array([0.0, 0.05, 0.3, 0.3, 0.3125, 0.5, 0.77, 0.7701, 1.0])
SUCCESSES, TRIALS = np.array([0, 1, 5, 2, 0, 6, 0, 4, 3]), np.array([4, 4, 5, 3, 4, 6, 4, 4, 4])
AT = np.array([0.02, 0.3, 0.31, 0.6, 0.77, 1.0])


def geometric(r):
    return pm.NegativeBinomial.dist(n=1, p=1 - r)


def enumerate_depths(r, alpha, beta, n_depths=700):
    """Number the cells with Python's exact integers."""

    def cell(value, depth):
        numerator, denominator = float(value).as_integer_ratio()
        return min((numerator << depth) // denominator, 2**depth - 1)

    log_joint, means = [], []
    for depth in range(n_depths):
        cells = [cell(value, depth) for value in X]
        labels = [cells.index(index) for index in cells]
        log_prior = np.log(1 - r) + depth * np.log(r)
        log_joint.append(log_prior + log_marginal(labels, SUCCESSES, TRIALS, alpha, beta))
        shared = np.array([[cell(value, depth) == index for index in cells] for value in AT])
        means.append((alpha + shared @ SUCCESSES) / (alpha + beta + shared @ TRIALS))
    probabilities = np.exp(log_joint - logsumexp(log_joint))
    return logsumexp(log_joint), probabilities, probabilities @ np.array(means)


@pytest.mark.parametrize("method", ["exact", "mcmc"])
@pytest.mark.parametrize(("r", "alpha", "beta"), [(0.5, 1, 1), (0.95, 0.5, 2)])
@pytest.mark.slow_after_first
def test_dyadic_matches_enumeration(method, r, alpha, beta):
    log_evidence, probabilities, mean = enumerate_depths(r, alpha, beta)
    prior = bnp.Dyadic(depth=geometric(r), alpha=alpha, beta=beta)
    fit = bnp.fit(X, SUCCESSES, trials=TRIALS, prior=prior, method=method, random_seed=0)
    assert_frequencies(fit.idata["posterior"]["depth"], probabilities[:40])
    assert_mean(fit.draws(AT).to_numpy().reshape(-1, len(AT)), mean)
    if method == "exact":
        assert fit.log_evidence == pytest.approx(log_evidence, abs=1e-10)
        np.testing.assert_allclose(fit.count_probabilities()[:40], probabilities[:40], atol=1e-10)
    # A mean of conditional means, each in [0, 1], has a standard error below 0.5 / sqrt(4000).
    np.testing.assert_allclose(fit.predict(AT), mean, atol=1e-10 if method == "exact" else 0.02)


def test_a_heavy_tail_overfits_pure_noise_and_a_light_one_does_not():
    data = bnp.datasets.simulate("null", 8192, random_seed=0)
    errors = {}
    for r in (0.5, 0.95):
        prior = bnp.Dyadic(depth=geometric(r), domain=(0, 1))
        fit = bnp.fit("x", "y", data=data, prior=prior, method="exact", draws=10, random_seed=0)
        errors[r] = float(abs(fit.draws(np.linspace(0, 1, 200)) - 0.5).mean())
    assert errors[0.5] < 0.05 < 0.2 < errors[0.95]


def test_empty_cells_keep_their_draws_between_calls():
    fit = bnp.fit([0.0, 1.0], [0, 1], prior=bnp.Dyadic(depth=3), method="exact", random_seed=0)
    f = fit.draws([0.3, 0.31, 0.6]).to_numpy().reshape(-1, 3)
    np.testing.assert_array_equal(f[:, 0], f[:, 1])
    np.testing.assert_array_equal(f[:, 2], fit.draws(0.6).to_numpy().ravel())
    assert_mean(np.column_stack([f[:, 0] < 0.2, f[:, 0] * f[:, 2]]), [0.2, 0.25])


@pytest.mark.slow
def test_as_a_pymc_model():
    _, probabilities, mean = enumerate_depths(0.5, 1, 1)
    fast = {"compile_kwargs": {"mode": "FAST_COMPILE"}, "progressbar": False, "random_seed": 0}
    with pm.Model():
        bnp.Dyadic().likelihood("y", pm.Data("x", X), SUCCESSES, pm.Data("trials", TRIALS))
        idata = pm.sample(2000, tune=5, chains=1, compute_convergence_checks=False, **fast)
        pm.set_data({"x": X / 2})
        with pytest.raises(ValueError, match="Build the model again"):
            pm.sample(5, tune=5, chains=1, **fast)
        pm.set_data({"x": AT, "trials": np.full(len(AT), 50)})
        simulated = pm.sample_posterior_predictive(idata, **fast).posterior_predictive["y"]
    assert_frequencies(idata.posterior["depth"], probabilities[:20])
    assert_mean(simulated[0] / 50, mean)


def test_a_start_deeper_than_the_stored_heights():
    data = bnp.datasets.simulate("steps", 2000, random_seed=0)
    prior = bnp.Dyadic(depth=geometric(0.95), domain=(0, 1))
    with pm.Model() as model:
        outcome = prior.likelihood("y", data["x"], data["y"])
    logp = model.compile_logp(outcome, mode="FAST_COMPILE")
    assert logp({"depth": 60, "heights": np.zeros(256)}) == pytest.approx(-2000 * np.log(2))
    fit = bnp.fit("x", "y", data=data, prior=prior, random_seed=0, progressbar=False)
    assert fit.idata["posterior"].sizes["heights_dim_0"] == 256
