from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bnpclass as bnp
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.report.thresholds import of_curve
from bnpclass.results.checks.dispersion import overdispersion
from bnpclass.results.diagnostics import advice
from bnpclass.results.statements.finding import finding
from bnpclass.results.statements.thresholds import thresholds

DAYS = np.arange(60)


def posterior(x, y, prior=None, draws=150, **options):
    settings = Settings(chains=1, draws=draws, tune=draws // 3, random_seed=0)
    return infer(prior or bnp.StepFunction(), read_observations(x, y, **options), settings)


def daily(shift=0.0):
    rng = np.random.default_rng(0)
    return rng.binomial(2000, rng.beta(20, 180, 60) + shift * (DAYS >= 30))


@pytest.fixture(scope="module")
def ratio():
    """Along one covariate the check reads only the data."""
    base = posterior([0, 1], [0, 1], draws=1)
    return lambda x, y, **options: overdispersion(
        replace(base, observations=read_observations(x, y, **options))
    )


@pytest.mark.parametrize("prior", [bnp.StepFunction(), bnp.SmoothStepFunction()], ids=repr)
def test_days_with_rates_of_their_own_give_a_warning_and_no_threshold(prior):
    fit = posterior(DAYS, daily(), prior, draws=30, trials=2000)
    assert "times as much as binomial" in advice(fit)[0] and "Piecewise()" in advice(fit)[0]
    assert thresholds(fit).empty
    assert finding(fit).kind == "not established" and "vary more" in finding(fit).sentences[0]


def test_the_default_finds_a_step_among_the_scatter():
    fit = posterior(DAYS, daily(shift=0.2), bnp.Piecewise(), trials=2000)
    assert thresholds(fit)[["lower", "upper"]].to_numpy().tolist() == [[29, 30]]
    assert not advice(fit)


def test_counts_rows_and_frequencies_give_the_same_ratio(ratio):
    frequencies = np.column_stack([daily(), 2000 - daily()]).ravel()
    x, y = DAYS.repeat(2), np.tile([1, 0], 60)
    expected = ratio(DAYS, daily(), trials=2000)
    assert expected == pytest.approx(1 + 1999 / 201, rel=0.4)
    assert ratio(x, y, weights=frequencies) == expected
    assert ratio(x.repeat(frequencies), y.repeat(frequencies)) == expected
    assert ratio(x, y, weights=np.tile([200, 1800], 60)) is None


def test_replicates_show_it_at_a_few_doses(ratio):
    rng, doses = np.random.default_rng(0), np.arange(3).repeat(12)
    rates = 0.2 + 0.2 * doses
    assert ratio(doses, rng.binomial(30, rng.beta(8 * rates, 8 * (1 - rates))), trials=30) > 2.5
    assert ratio(doses, rng.binomial(30, rates), trials=30) is None


def test_many_small_clusters_show_it(ratio):
    rng = np.random.default_rng(0)
    assert ratio(np.arange(300), rng.binomial(5, rng.beta(0.3, 1.2, 300)), trials=5) > 1.6


def test_several_covariates_show_it():
    rng = np.random.default_rng(0)
    x = rng.random((150, 2))
    for rates, is_over in [(rng.beta(20, 180, 150), True), (0.1 + 0.2 * (x[:, 0] > 0.5), False)]:
        fit = posterior(x, rng.binomial(1000, rates), bnp.Voronoi(), draws=60, trials=1000)
        assert bool(overdispersion(fit)) == is_over


@pytest.mark.parametrize("trials", [5, 200, 10**6])
def test_binomial_counts_seldom_raise_an_alarm(ratio, trials):
    rng, alarms = np.random.default_rng(0), []
    for n_values in [12, 30, 100] * 7:
        x = np.linspace(0, 1, n_values)
        steps = rng.random(5)[np.searchsorted(np.sort(rng.random(4)), x)]
        for rates in (steps, expit(8 * x - 4), 0.5 + 0.35 * np.sin(7 * x)):
            alarms.append(bool(ratio(x, rng.binomial(trials, rates), trials=trials)))
    assert np.mean(alarms) <= 0.05


def test_steps_on_a_steady_trend_claim_no_threshold_anywhere():
    data = bnp.datasets.nhefs()
    fit = posterior(data["smokeyrs"], data["death"])
    lead, *rest = finding(fit).sentences
    assert "cannot tell a threshold from a trend" in lead and "Piecewise()" in rest[-1]
    [note] = set(thresholds(fit)["note"])
    assert "a step in a trend" in note and note in of_curve(fit, 0.9)[-1].text


def test_a_curve_that_passes_by_a_band_says_where():
    days = pd.date_range("2020-01-01", periods=500)
    events = np.where(days == "2020-07-04", 70, 20)
    (warning,) = advice(posterior(days, events, bnp.Dyadic(), draws=20, trials=100))
    assert "2020-07-04 the observed rate is 70%" in warning and "StepFunction()" in warning
    assert not advice(posterior(days, events, bnp.SmoothStepFunction(), draws=60, trials=100))
