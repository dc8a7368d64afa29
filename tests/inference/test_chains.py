"""The rule for effort: chains go on until they converge or have spent their budget."""

import warnings
from types import SimpleNamespace

import numpy as np
import pytest

import bnpclass as bnp
from bnpclass.additive.family import AdditiveFamily
from bnpclass.inference import infer
from bnpclass.inference.chains import Chains
from bnpclass.inference.settings import Settings
from bnpclass.partitions.family import Effort
from tests.additive.problems import COHORT, hurry
from tests.additive.reference import piecewise


class Counter:
    """A walk whose state is the number of its draws after tuning."""

    stat_names = ("number",)

    def __init__(self, rng):
        self.n_tuned, self.state = 0, {"number": -1}

    def step(self, tune):
        self.n_tuned += tune
        self.state = {"number": self.state["number"] + (not tune)}
        return [self.state["number"]]


@pytest.mark.parametrize("draws", [1, 2, 7, 100, 500])
@pytest.mark.parametrize("growth", [(1.25, 1.6, 2, 2.5, 3.2, 4), (2, 4), (2, 3.99, 4)])
def test_longer_chains_keep_distinct_draws_from_all_along_the_run(draws, growth):
    chains = Chains(Counter, Settings(draws=draws, tune=5, chains=2, cores=2, random_seed=0))
    for length in sorted({int(draws * factor) for factor in (1, *growth)}):
        chains.run(length)
        [kept, other] = chains.states["number"]
        assert (kept == other).all() and (kept == chains.stats["number"]).all()
        assert len(kept) == draws and kept[0] >= 0 and (np.diff(kept) > 0).all()
        assert [(walk.n_tuned, walk.state["number"]) for walk in chains.walks] == [
            (5, length - 1)
        ] * 2
        if draws > 2:
            assert kept[-1] == length - 1 and kept[0] <= 0.1 * length + 2 * length / draws
            assert np.diff(kept).max() <= 3 * np.ceil(length / draws)


@pytest.fixture
def fit_with(monkeypatch):
    """Return a function that fits, given the shortfall that each check finds, and its lengths."""

    def spy(self, length):
        lengths.append(length)
        run(self, length)

    def fit(shortfalls, **options):
        found = (
            SimpleNamespace(shortfall=lambda *_, value=value, **__: value) for value in shortfalls
        )
        monkeypatch.setattr(infer, "convergence", lambda _: next(found))
        lengths.clear()
        options |= {"trials": "n", "groups": "ward", "chains": 2, "random_seed": 0}
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            result = bnp.fit("x", "y", data=COHORT, prior=piecewise(), progressbar=False, **options)
        return result._posterior, list(lengths)

    hurry(monkeypatch)
    lengths, run = [], Chains.run
    monkeypatch.setattr(Chains, "run", spy)
    monkeypatch.setattr(AdditiveFamily, "effort", lambda *_: Effort(20, 6))
    monkeypatch.setattr(AdditiveFamily, "default_tune", 10)
    return fit


def test_a_fit_stops_when_it_has_converged_or_at_its_budget(fit_with):
    assert fit_with([1.0])[1] == [20]
    posterior, lengths = fit_with([1.01, 0.9])
    assert lengths == [20, 20 * infer._GROWTH[0]] and posterior.thinning == infer._GROWTH[0]
    posterior, lengths = fit_with([np.inf] * 10)
    assert lengths[-1] == 120 and posterior.shape == (2, 20)
    assert len(np.unique(posterior.draws["cluster_sd"])) == 40


def test_chains_give_up_far_from_their_aim(fit_with, monkeypatch):
    monkeypatch.setattr(AdditiveFamily, "effort", lambda *_: Effort(20, 6, patience=2))
    assert fit_with([13.0])[1] == [20]
    assert len(fit_with([11.0, 0.9])[1]) == 2


@pytest.mark.parametrize("options", [{"draws": 20}, {"tune": 10}, {"tune": 0}])
def test_given_draws_or_tuning_are_not_extended(fit_with, options):
    assert fit_with([np.inf] * 10, **options)[1] == [20]


def test_an_extended_fit_is_the_same_on_any_number_of_cores(fit_with):
    one, two = (fit_with([2, 2, 0.5], cores=cores)[0] for cores in (1, 2))
    for name, values in one.draws.items():
        np.testing.assert_array_equal(values, two.draws[name])
    assert one.thinning > 2
    logp = one.idata["sample_stats"]["observed_logp"].to_numpy().ravel()
    means = one.family.outputs(one.draws, one.observations.x)
    np.testing.assert_allclose(one.likelihood.log_densities(one.observations, means).sum(1), logp)
