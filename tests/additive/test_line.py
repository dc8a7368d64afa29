"""The recipe for one covariate, against importance sampling from the documented prior."""

import numpy as np
import pytest

from bnpclass.inputs.reading import read_observations
from bnpclass.likelihoods.poisson import LogRate, Poisson
from bnpclass.terms.sum import Sum
from tests.additive import reference
from tests.additive.problems import (
    LINE_COUNTS,
    LINES,
    assert_calibrated,
    fails,
    hurry,
    run,
    tuned_walk,
)


@pytest.mark.parametrize("name", LINES)
@pytest.mark.slow_after_first
def test_the_posterior_is_exact(name, monkeypatch):
    hurry(monkeypatch)
    LINES[name].check()


@pytest.mark.slow
def test_the_posterior_is_exact_at_the_default_effort():
    LINES["line"].check(2000)


def test_a_wrong_birth_ratio_fails(monkeypatch):
    hurry(monkeypatch)
    given, tilt = Sum.given, np.log(1.5) * np.arange(4)
    monkeypatch.setattr(Sum, "given", lambda self, log_prior: given(self, log_prior + tilt))
    with fails():
        LINES["line"].check(2000)


@pytest.mark.slow
def test_a_poisson_likelihood_with_a_wrong_mean_fails(monkeypatch):
    hurry(monkeypatch)
    expected = LogRate._expected
    monkeypatch.setattr(LogRate, "_expected", lambda self, f: 1.2 * expected(self, f))
    with fails():
        LINES["poisson line"].check(2000)


@pytest.mark.slow
def test_a_likelihood_that_is_its_own_surrogate_fails(monkeypatch):
    def quadratic(self, f):
        return -(self.counts + 0.5) * (f - np.log(self.counts + 0.5)) ** 2 / 2

    hurry(monkeypatch)
    monkeypatch.setattr(LogRate, "pointwise", quadratic)
    with fails():
        LINES["poisson line"].check(2000)


@pytest.mark.slow
def test_simulation_based_calibration_of_poisson_counts(monkeypatch):
    hurry(monkeypatch, 40)
    rng, x, sigma, ranks = np.random.default_rng(2), np.linspace(0, 1, 40), 0.3, []
    counts = rng.choice(4, 160, p=np.array([8, 4, 2, 1]) / 15)
    curves, _, scales = reference.draw_line(rng, counts, x, np.ones(40), sigma)
    curves += 5 * sigma * rng.standard_t(7, (160, 1))
    for index, truth in enumerate(curves):
        y = rng.poisson(np.exp(truth))
        data = read_observations(x, y, likelihood=Poisson)
        family = reference.piecewise(max_pieces=3, sigma=sigma).freeze(data)
        draws = run(tuned_walk(family, data, LINE_COUNTS, 30, index), 19, thinning=4)
        f = np.vstack([truth, family.predictors(draws, data.x)[:, :, 0]])
        logp = reference.log_likelihood("poisson", f, y, np.ones(40))
        values = np.c_[logp, f[:, ::13], np.append(scales[index], draws["scales"])]
        ranks.append((values[1:] < values[0]).mean(axis=0))
    assert_calibrated(ranks)
