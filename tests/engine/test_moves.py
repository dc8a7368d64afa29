"""Each kind of run, made to do all the work, against the exact answers."""

import numpy as np
import pytest

from bnpclass.engine import surrogate
from bnpclass.engine.kernel import Gaussian
from bnpclass.inputs.reading import read_observations
from bnpclass.likelihoods.binomial import LogOdds
from bnpclass.terms.pieces import values as p
from bnpclass.terms.sum import Sum
from tests.additive.problems import LINE_COUNTS, PROBLEMS, fails, tuned_walk
from tests.additive.reference import piecewise
from tests.engine.forcing import only_direct_runs, only_runs

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["skewed line", "batches", "poisson line", "one grouping"])
def test_plain_runs(name, monkeypatch):
    only_runs(monkeypatch, 0)
    PROBLEMS[name].check(4000)


@pytest.mark.parametrize("kind", range(1, surrogate.AUGMENTED))
def test_tethered_runs(kind, monkeypatch):
    only_runs(monkeypatch, kind)
    PROBLEMS["line"].check(6000)


@pytest.mark.parametrize("name", ["one grouping", "additive classes"])
def test_tethered_runs_with_levels_and_offsets(name, monkeypatch):
    only_runs(monkeypatch, 1)
    PROBLEMS[name].check(2000)


def test_a_tether_left_out_of_the_ratio_fails(monkeypatch):
    only_runs(monkeypatch, 1)
    monkeypatch.setattr(Gaussian, "log_ratio", lambda *_: 0.0)
    with fails():
        PROBLEMS["line"].check(3000)


@pytest.mark.parametrize(
    ("name", "share"), [("line", 0.5), ("line", 1.0), ("by", 0.5), ("additive classes", 0.6)]
)
def test_augmented_rows_beside_surrogate_rows(name, share, monkeypatch):
    only_runs(monkeypatch, surrogate.AUGMENTED, share)
    PROBLEMS[name].check(2000)


def test_augmented_rows_that_are_counted_twice_fail(monkeypatch):
    only_runs(monkeypatch, surrogate.AUGMENTED, 0.5)
    augment = LogOdds.augment
    monkeypatch.setattr(LogOdds, "augment", lambda self, *args: (*augment(self, *args)[:2], self))
    with fails():
        PROBLEMS["line"].check(3000)


@pytest.mark.parametrize(
    "name", ["line", "cutoffs", "poisson line", "by and an adjuster", "additive classes"]
)
def test_direct_runs(name, monkeypatch):
    only_direct_runs(monkeypatch)
    PROBLEMS[name].check(2000)


def test_direct_runs_with_a_wrong_birth_ratio_fail(monkeypatch):
    only_direct_runs(monkeypatch)
    given, tilt = Sum.given, np.log(1.5) * np.arange(4)
    monkeypatch.setattr(Sum, "given", lambda self, log_prior: given(self, log_prior + tilt))
    with fails():
        PROBLEMS["line"].check(2000)


@pytest.mark.parametrize("name", ["line", "poisson line"])
def test_poor_walls_cost_only_acceptances(name, monkeypatch):
    def misfit(*args):
        walls = fit_walls(*args)
        return walls._replace(places=walls.places + 0.4)

    fit_walls = surrogate.fit_walls
    only_direct_runs(monkeypatch)
    monkeypatch.setattr(surrogate, "fit_walls", misfit)
    PROBLEMS[name].check(4000)


def test_a_chain_leaves_a_huge_jump_over_a_few_events_at_the_edge():
    x = np.linspace(0, 1, 200)
    data = read_observations(x, np.where(x > 0.982, 1, np.arange(200) % 2))
    walk = tuned_walk(piecewise(max_pieces=3).freeze(data), data, LINE_COUNTS, 100)
    pieces = np.zeros((1, 1, p.N_FIELDS))
    pieces[0, 0, [p.SHAPE, p.LOCATION, p.DIRECTION]] = p.JUMP, 0.982, 1
    stuck = {"n_pieces": 1, "pieces": pieces, "coefficients": [14.0], "scales": [6.0]}
    stuck, ends = walk.kernel.enter(stuck | {"fixed_coefficients": [0.28, 0]}), []
    for _ in range(10):
        walk.chain.state, walk.chain.f = stuck, walk.kernel.predictor(stuck)
        ends.append(min((walk.step(False), walk.chain.f[0, -1])[1] for _ in range(100)))
    assert np.mean(np.array(ends) < 3) >= 0.7
