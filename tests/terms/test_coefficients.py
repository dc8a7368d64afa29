"""The two moves of a learned scale, each without the other."""

from copy import copy

import numpy as np
import pytest

from bnpclass.terms.coefficients import Coefficients
from bnpclass.terms.sum import Sum
from tests.additive.problems import PROBLEMS, fails, hurry

pytestmark = pytest.mark.slow


@pytest.fixture
def only_stretches(monkeypatch):
    def pinned(self, rng, state):
        other, first = copy(self), len(self.entries["scales"])
        other.limits = self.limits.copy()
        other.limits[first:, :2] = state["spreads"][first:, None]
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
    def wrong(self, state, group, gain):
        proposed, log_ratio = right(self, state, group, gain)
        return proposed, log_ratio - np.log(gain)

    right = Coefficients.stretched
    monkeypatch.setattr(Coefficients, "stretched", wrong)
    with fails():
        PROBLEMS["one grouping"].check(2000)
