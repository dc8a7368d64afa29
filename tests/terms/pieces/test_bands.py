import numpy as np
import pytest

from bnpclass.engine.surrogate import AUGMENTED
from bnpclass.terms import sum as sums
from bnpclass.terms.bins import Axis
from bnpclass.terms.pieces import bands
from tests.additive.problems import PROBLEMS, fails, hurry
from tests.engine.forcing import only_runs
from tests.engine.invariance import assert_invariant

BANDS = np.array([[0, 0.1, 0.4, 0.45, 0.9], [0, 0.0, 0.7, 0.7, 1.0]])


@pytest.fixture
def mostly_bands(monkeypatch):
    only_runs(monkeypatch, AUGMENTED)
    hurry(monkeypatch, n_proposals=3, n_direct=0)
    monkeypatch.setattr(sums, "_BAND_SHARE", 1.0)
    monkeypatch.setattr(bands, "find_bands", lambda *_: BANDS)


@pytest.mark.slow
@pytest.mark.usefixtures("mostly_bands")
@pytest.mark.parametrize("name", ["line", "by"])
def test_paired_births_keep_the_posterior(name):
    PROBLEMS[name].check(2500)


@pytest.mark.slow
@pytest.mark.usefixtures("mostly_bands")
def test_paired_births_all_but_alone_keep_the_posterior_and_need_their_ratio(monkeypatch):
    hurry(monkeypatch, n_proposals=1, n_direct=0)
    assert_invariant(1)
    right = bands._log_birth_ratio
    monkeypatch.setattr(bands, "_log_birth_ratio", lambda *args: right(*args) - np.log(4))
    with fails():
        assert_invariant(1)


def test_the_guide_points_at_a_narrow_band_on_a_trend():
    x, weights = np.linspace(0, 1, 500), np.full(500, 20.0)
    axis = Axis(0, x, np.arange(500), np.empty(0, int))
    found = bands.find_bands(axis, weights, weights * (x + 2 * (np.arange(500) == 123)))
    np.testing.assert_array_equal(found[0, 1:], x[[122, 123, 123, 124]])
