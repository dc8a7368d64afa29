import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bnpclass as bnp
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.results.statements.thresholds import thresholds
from bnpclass.results.statements.windows import PlacedJumps, find_windows

SIDES = ["events_left", "trials_left", "events_right", "trials_right"]


def posterior(x, y, trials=None, prior=None, draws=400):
    settings = Settings(chains=1, draws=draws, tune=30, random_seed=0)
    return infer(prior or bnp.StepFunction(), read_observations(x, y, trials=trials), settings)


def test_thornton_reads_as_between_nothing_and_the_smallest_incentive():
    data = bnp.datasets.thornton()
    fit = bnp.fit(
        "incentive", "collected", trials="offered", data=data, method="exact", random_seed=0
    )
    first = fit.thresholds().iloc[0]
    assert (first.lower, round(first.upper, 3)) == (0, 0.095)
    assert (first.events_left, first.trials_left) == (211, 623)
    assert first.probability > 0.99
    length = 0.09456 / 2.8368
    assert first.prior_probability == pytest.approx(length / (1 + length), rel=1e-4)
    assert 0.2 < first.change_lower < first.change < first.change_upper < 0.45
    assert "step in a trend" in first.note and "probability_abrupt" not in first


@pytest.mark.parametrize("prior", [bnp.StepFunction(), bnp.StepFunction(scale="rank")])
def test_every_column_can_be_recomputed(prior):
    data = bnp.datasets.simulate("steps", 3000, random_seed=1)
    x, y = data["x"].to_numpy(), data["y"].to_numpy()
    result = posterior(x, y, prior=prior)
    table = thresholds(result, ci_prob=0.99)
    assert ((table.lower < [0.25, 0.5, 0.8]) & (table.upper > [0.25, 0.5, 0.8])).all()
    assert (table.window_upper.to_numpy()[:-1] <= table.window_lower.to_numpy()[1:]).all()
    assert np.isin(table[["lower", "upper", "window_lower", "window_upper"]], x).all()
    jumps = result.draws["jumps"]
    jumps = np.where(np.arange(jumps.shape[1]) < result.counts[:, None], jumps, np.nan)
    ends = zip([0, *table.upper[:-1]], [*table.lower[1:], 1], strict=True)
    for row, (start, end) in zip(table.itertuples(), ends, strict=True):
        window = np.array([row.window_lower, row.window_upper])
        lower, upper = result.family.axis.to_unit(window)
        holds = ((jumps > lower) & (jumps <= upper)).any(axis=1)
        assert row.probability == holds.mean()
        assert row.prior_probability == pytest.approx(1 - 1 / (1 + upper - lower))
        assert row.change == pytest.approx(np.diff(result.evaluate(window)[holds]).mean())
        left, right = y[(x >= start) & (x <= row.lower)], y[(x >= row.upper) & (x <= end)]
        expected = [left.sum(), len(left), right.sum(), len(right)]
        assert [getattr(row, name) for name in SIDES] == expected
    assert (thresholds(result, ci_prob=0.5).upper < table.upper).all()


def test_a_narrow_spike_has_a_row_for_each_edge():
    x = np.linspace(0, 1, 4001)
    y = np.random.default_rng(0).random(4001) < np.where(abs(x - 0.5) < 0.003, 0.9, 0.1)
    assert list(np.sign(thresholds(posterior(x, y)).change)) == [1, -1]


@pytest.mark.parametrize("prior", [bnp.StepFunction(), bnp.SmoothStepFunction()])
def test_a_gap_is_reported_by_its_ends_as_dates(prior):
    days = pd.to_datetime(["2020-01-01", "2020-01-05", "2020-02-01", "2020-03-01", "2020-03-09"])
    days = days.tz_localize("Europe/Paris")
    table = thresholds(posterior(days, [10, 11, 0, 80, 79], [100, 100, 0, 100, 100], prior))
    assert list(table.lower) == [days[1]] and list(table.upper) == [days[3]]
    assert table[SIDES].to_numpy().tolist() == [[21, 200, 159, 200]]


@pytest.mark.parametrize(
    "x", [np.linspace(0, 1, 300), [0.0, 1.0], [0.0, 1.0, 2.0, 1000.0], [3.0]], ids=len
)
@pytest.mark.parametrize(
    "prior", [bnp.StepFunction(), bnp.StepFunction(n_jumps=8), bnp.StepFunction(domain=(-1e4, 1e4))]
)
@pytest.mark.slow_after_first
def test_flat_data_give_an_empty_table(x, prior):
    rng, trials = np.random.default_rng(0), np.full(len(x), 600 // len(x))
    tables = [
        thresholds(posterior(x, rng.binomial(trials, 0.3), trials, prior, 200)) for _ in range(3)
    ]
    assert all(table.empty for table in tables)
    assert {"lower", "probability", "change_upper"} <= set(tables[0])


def test_abruptness_tells_a_step_from_a_slope():
    x, rng = np.linspace(0, 1, 5000), np.random.default_rng(0)
    step, slope = (
        thresholds(posterior(x, rng.random(5000) < f, prior=bnp.SmoothStepFunction(), draws=200))
        for f in (np.where(x < 0.4, 0.2, 0.7), expit(12 * (x - 0.4)))
    )
    assert step.probability_abrupt.item() > 0.8 and slope.probability_abrupt.max() < 0.2


def test_the_search_finds_the_best_window_among_many_gaps():
    rng, n_draws = np.random.default_rng(0), 1000
    gaps = np.sort([rng.normal(3000, 40, n_draws), rng.uniform(0, 10_000, n_draws)], axis=0).T
    below = gaps.round().ravel()
    jumps = PlacedJumps(np.arange(2 * n_draws) // 2, below, below + 1, below * 0 + 1, below * 0)

    def prior(lowers, uppers):
        return (uppers - lowers[:, None]) / 5000

    def gain(lower, upper):
        return len(set(jumps.within(lower, upper).draw)) / n_draws - (upper - lower) / 5000

    best = max(gain(a, b) for a in range(2850, 2950) for b in range(3050, 3150, 2))
    assert gain(*next(find_windows(jumps, n_draws, prior, 0.8))) >= best - 1e-12


@pytest.mark.parametrize("prior", [bnp.Dyadic(), bnp.Voronoi()])
def test_other_priors_are_refused(prior):
    result = posterior([0.0, 1.0, 2.0], [0, 1, 1], prior=prior, draws=5)
    with pytest.raises(ValueError, match=f"needs StepFunction.*{type(prior).__name__}"):
        thresholds(result)


@pytest.mark.parametrize("option", [{"ci_prob": 90}, {"min_probability": 0}])
def test_bad_options(option):
    with pytest.raises(ValueError, match=next(iter(option))):
        thresholds(posterior([0.0, 1.0], [0, 1], draws=5), **option)
