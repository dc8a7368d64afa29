"""The likelihoods without variables of their own, against SciPy."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import special, stats

from bnpclass.inputs.reading import read_observations
from bnpclass.likelihoods.table import LIKELIHOODS
from tests.monte_carlo import assert_mean

INDEX = np.array([0, 1, 1, 2, 3, 3, 3])
Y, N = np.array([0, 1, 2, 2, 0, 1, 1]), np.array([1, 3, 2, 40, 5, 1, 2])
OPTIONS = {
    "binomial": {"trials": N},
    "poisson": {"weights": N},
    "categorical": {"weights": N, "any_table": True},
}


def reference(name, data, f):
    """Return each row's log probability, given f by output and merged row."""
    f = f[:, INDEX]
    if name == "binomial":
        return stats.binom.logpmf(Y, N, special.expit(f[0]))
    if name == "poisson":  # the copies that a weight stands for are added up
        return stats.poisson.logpmf(N * Y, N * np.exp(f[0]))
    return N * special.log_softmax(f, axis=0)[Y, np.arange(7)]


@pytest.fixture(params=OPTIONS)
def case(request):
    name, likelihood = request.param, LIKELIHOODS[request.param]()
    data = read_observations(INDEX * 1.0, Y, likelihood=type(likelihood), **OPTIONS[name])
    f = np.random.default_rng(0).normal(0, 2, (likelihood.n_outputs(data), 4))
    return likelihood, data, f, lambda f: reference(name, data, f)


def test_log_probabilities(case):
    likelihood, data, f, exact = case
    logp = likelihood.logp(likelihood.targets(data, INDEX), f) + likelihood.constant(data)
    assert logp == pytest.approx(exact(f).sum(), rel=1e-12)
    mean = likelihood.mean(f.T[None, INDEX])
    assert_allclose(likelihood.log_densities(data, mean)[0], exact(f), rtol=1e-10)
    assert_allclose(likelihood.mean(likelihood.link(mean)), mean)


def test_each_target_is_the_likelihood_of_one_output_given_the_others(case):
    likelihood, data, f, exact = case
    for output, target in enumerate(likelihood.targets(data, INDEX)):
        offset, unit = likelihood.offset(f, output), np.eye(len(f))[:, [output]]
        own = f[output] + (0 if offset is None else offset)
        below, here, above, far = (
            np.bincount(INDEX, exact(f + step * unit)) for step in (-1e-3, 0, 1e-3, 3)
        )
        gradient, curvature = target.derivatives(own)
        assert_allclose(target.pointwise(own + 3) - target.pointwise(own), far - here)
        assert_allclose(gradient, (above - below) / 2e-3, rtol=1e-5)
        assert_allclose(curvature, (2 * here - above - below) / 1e-6, rtol=1e-4)


def test_targets_are_finite_far_out(case):
    likelihood, data, _, _ = case
    f, target = np.array([-1e4, -800, 800, 1e4]), likelihood.targets(data, INDEX)[0]
    assert np.isfinite([target.pointwise(f), *target.derivatives(f)]).all()


def test_simulated_outcomes_have_the_mean(case):
    likelihood, data, f, _ = case
    mean = likelihood.mean(f.T[INDEX])
    drawn = likelihood.simulate(np.random.default_rng(0), data, np.tile(mean, (4000, 1, 1)))
    assert_mean(drawn[..., None] == range(3) if len(f) > 1 else (drawn / N)[..., None], mean)
