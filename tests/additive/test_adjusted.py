"""The adjusted recipe, against importance sampling from the documented prior."""

import numpy as np
import pytest
from scipy.special import expit

from bnpclass.additive.baselines import FAR, condense
from bnpclass.likelihoods.binomial import Binomial
from bnpclass.terms.levels import Levels
from tests.additive.problems import ADJUSTED, hurry


@pytest.mark.parametrize("name", ADJUSTED)
@pytest.mark.slow_after_first
def test_the_posterior_is_exact(name, monkeypatch):
    hurry(monkeypatch)
    ADJUSTED[name].check()


@pytest.mark.parametrize(("name", "sizes"), [("coded exposure", [9, 18]), ("coded adjuster", [9])])
def test_many_levels_are_terms_of_their_own(name, sizes):
    terms = ADJUSTED[name].fit(1, tune=0)._posterior.family.recipe.terms
    assert [len(term.slots) for term in terms if isinstance(term, Levels)] == sizes


@pytest.mark.parametrize(("spread", "tolerance"), [(0.0, 1e-9), (2.0, 1e-5), (6.0, 1e-3)])
def test_condensed_baselines_give_the_mean_risk_over_all_rows(spread, tolerance):
    rng = np.random.default_rng(0)
    baselines, masses = spread * rng.standard_normal(3000) - 1, rng.dirichlet(np.ones(3000))
    log_odds = np.linspace(-15, 15, 61)
    nodes, shares = condense(baselines, masses, FAR)
    found = Binomial().average(log_odds[None], nodes[None], shares[None])[0]
    np.testing.assert_allclose(found, expit(log_odds[:, None] + baselines) @ masses, atol=tolerance)
