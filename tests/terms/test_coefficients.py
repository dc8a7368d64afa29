"""The moves of a learned scale and of a choice."""

from copy import copy

import numpy as np
import pytest

from bnpclass.terms import sum as sums
from bnpclass.terms.coefficients import Coefficients
from bnpclass.terms.sum import Sum
from tests.additive.problems import PROBLEMS, fails, hurry

pytestmark = pytest.mark.slow


@pytest.fixture
def only_stretches(monkeypatch):
    def pinned(self, rng, state):
        other, first = copy(self), len(self.entries["scales"])
        other.limits = self.limits.copy()
        other.limits[first:, :2] = state["spreads"][first : len(self.limits), None]
        return refresh(other, rng, state)

    hurry(monkeypatch)
    refresh = Coefficients.refresh
    monkeypatch.setattr(Coefficients, "refresh", pinned)


@pytest.mark.usefixtures("only_stretches")
@pytest.mark.parametrize("name", ["one grouping", "two classes"])
def test_stretches_alone(name):
    PROBLEMS[name].check(3000)


def test_slice_steps_alone(monkeypatch):
    hurry(monkeypatch)
    monkeypatch.setattr(Sum, "stretch", lambda self, rng, state, f, *_: (state, f))
    PROBLEMS["one grouping"].check(3000)


@pytest.mark.usefixtures("only_stretches")
def test_a_stretch_without_its_jacobian_fails(monkeypatch):
    def wrong(self, state, groups, gain):
        return right(self, state, groups, gain) - np.log(gain)

    right = Coefficients.log_stretch_ratio
    monkeypatch.setattr(Coefficients, "log_stretch_ratio", wrong)
    with fails():
        PROBLEMS["one grouping"].check(2000)


def test_wrong_odds_for_the_smooth_term_fail(monkeypatch):
    def tilted(*arguments):
        prior = right(*arguments)
        return prior._replace(chances=np.array([[0.36, 0.16, 0.16, 0.16, 0.16]]))

    hurry(monkeypatch)
    right = sums.arrange_spreads
    monkeypatch.setattr(sums, "arrange_spreads", tilted)
    with fails():
        PROBLEMS["smooth line"].check(3000)
