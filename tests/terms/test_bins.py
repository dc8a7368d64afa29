"""Bins cost acceptances, and never exactness."""

import numpy as np
import pytest

from bnpclass.terms import bins
from bnpclass.terms.pieces import direct
from bnpclass.terms.sum import Sum
from tests.additive.problems import PROBLEMS, fails, hurry
from tests.engine.forcing import only_direct_runs, only_runs
from tests.engine.invariance import assert_invariant
from tests.terms.pieces.reference import every_axis


@pytest.fixture
def layouts(monkeypatch):
    """Put about three rows in a bin, and list the layouts that runs are given."""

    def coarse(axis, x, size, places):
        is_known = np.isfinite(x[axis.covariate])
        key = np.where(is_known, axis.ranks // 3, -1) + 100 * x[axis.masks].T @ (2**axis.masks)
        return np.unique(key, return_inverse=True)[1]

    def spy(*arguments):
        seen.append(cut(*arguments))
        return seen[-1]

    seen, cut = [], bins.cut
    monkeypatch.setattr(bins, "find_axes", every_axis)
    monkeypatch.setattr(bins, "_cut", coarse)
    monkeypatch.setattr(bins, "cut", spy)
    return seen


@pytest.mark.parametrize(
    ("name", "n_axes"),
    [
        ("by and an adjuster", 2),
        ("cutoffs", 1),
        ("smooth adjusted", 2),
        ("poisson adjusted", 2),
        ("additive classes", 4),
    ],
)
@pytest.mark.slow_after_first
def test_runs_on_coarse_bins(name, n_axes, layouts, monkeypatch):
    hurry(monkeypatch, n_direct=0)
    PROBLEMS[name].check(2000 if "classes" in name else 4000)
    assert len(layouts[-1].bins) == n_axes
    assert layouts[-1].bins.max() + 1 < layouts[-1].bins.shape[1]


@pytest.mark.slow
def test_direct_runs_on_coarse_bins(layouts, monkeypatch):
    def spy(rng, prior, rows, *arguments):
        widths.add(rows.x.shape[1])
        return run(rng, prior, rows, *arguments)

    only_direct_runs(monkeypatch)
    widths, run = set(), direct.run
    monkeypatch.setattr(direct, "run", spy)
    assert_invariant()
    assert widths == {2}


@pytest.mark.slow
def test_jumps_within_bins_are_exact_only_if_checked_against_the_rows(layouts, monkeypatch):
    """Such bins all but hide a large jump within one, so a single chain would take too long."""

    def trusting(self, rng, state, output, gaussian, *options):
        ended = run(self, rng, state, output, gaussian, *options)
        return ended._replace(log_ratio=gaussian.log_ratio(ended.f, self.predictor(state)[0]))

    only_runs(monkeypatch, 0)
    assert_invariant()
    run = Sum.run
    monkeypatch.setattr(Sum, "run", trusting)
    with fails():
        assert_invariant()


def test_real_bins_are_never_empty_and_keep_masks_and_missing_values_apart():
    rng = np.random.default_rng(0)
    x = np.array([rng.random(5000) ** 3, *np.eye(2)[rng.integers(2, size=5000)].T])
    x[0, :7] = np.nan
    values, ranks = np.unique(x[0], return_inverse=True)
    index = bins._cut(bins.Axis(0, values, ranks, np.array([1, 2])), x, 64, np.array([0.3]))
    sizes = np.bincount(index)
    assert sizes.all() and len(sizes) < 300
    for flags in (x[1], np.isnan(x[0]), x[0] >= 0.3):
        assert set(np.bincount(index, flags) / sizes) == {0, 1}
