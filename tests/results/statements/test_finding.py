import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

import bnpclass as bnp
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.priors.advice import advise
from bnpclass.results.statements.finding import finding
from bnpclass.results.statements.spread import spread

X = np.linspace(0, 1, 4000)
STEP, SLOPE = np.where(X < 0.4, 0.2, 0.7), expit(8 * (X - 0.5))
SMOOTH = bnp.SmoothStepFunction()


def find(prior, x, y, **options):
    settings = Settings(chains=1, draws=250, tune=30, random_seed=0)
    return finding(infer(prior, read_observations(x, y, **options), settings))


def outcomes(f):
    return np.random.default_rng(0).random(len(f)) < f


@pytest.mark.parametrize(
    ("f", "kind"), [(STEP, "threshold"), (SLOPE, "gradual trend"), (0.3 + 0 * X, "no change")]
)
def test_each_kind(f, kind):
    assert find(SMOOTH, X, outcomes(f)).kind == kind


@pytest.mark.parametrize(
    "prior",
    [
        bnp.StepFunction(),
        bnp.Dyadic(),
        bnp.SmoothStepFunction(sharp_probability=1),
        bnp.SmoothStepFunction(sharp_probability=0),
    ],
)
def test_a_prior_that_presumes_the_answer_only_describes_the_change(prior):
    result = find(prior, X, outcomes(STEP))
    assert result.kind == "not established"
    assert "rises from" in result.sentences[1] and "Piecewise()" in result.sentences[-1]


@pytest.mark.parametrize("prior", [bnp.StepFunction(), bnp.Dyadic()])
def test_any_prior_can_find_no_change(prior):
    assert find(prior, X, outcomes(0.3 + 0 * X)).kind == "no change"


@pytest.mark.parametrize(
    ("x", "y", "trials", "words"),
    [
        ([0, 1], [100, 700], [1000, 1000], "do not settle whether abruptly"),
        ([0, 1, 2], [0, 1, 0], [1, 1, 1], "do not establish whether"),
        ([5, 5], [1, 9], [10, 10], "fewer than two values"),
    ],
)
def test_data_that_cannot_tell(x, y, trials, words):
    result = find(SMOOTH, x, y, trials=trials)
    assert result.kind == "not established" and words in result.sentences[0]


def test_a_prior_without_flat_curves_does_not_make_noise_a_change():
    result = find(bnp.SmoothStepFunction(n_jumps=3), X, outcomes(0.3 + 0 * X))
    assert "do not establish whether" in result.sentences[0]


def test_a_turn_is_mentioned():
    hump = " ".join(find(SMOOTH, X, outcomes(0.2 + 0.6 * np.sin(np.pi * X))).sentences)
    assert "The rate rises from" in hump and "then falls to" in hump
    assert "falls" not in " ".join(find(SMOOTH, X, outcomes(SLOPE)).sentences)


def test_sentences_use_the_names_labels_and_units_of_the_data():
    days = pd.date_range("2021-01-01", periods=200).repeat(20)
    late = outcomes(np.where(days < "2021-03-01", 0.05, 0.9))
    data = pd.DataFrame({"shipped": days, "status": np.where(late, "late", "on time")})
    lead, place, *_ = find(SMOOTH, "shipped", "status", data=data, positive="late").sentences
    assert lead.startswith("The rate of status = late changes abruptly with shipped")
    assert "Between shipped 2021-02-28 and 2021-03-01 it rises by 8" in place
    assert f"{late[:1180].sum()} events in 1,180 trials before" in place


def test_a_slope_among_crowded_values_is_no_threshold():
    doses, cured = 10.0 ** np.arange(-3, 4), [5, 12, 27, 50, 73, 88, 95]
    result = find(SMOOTH, doses, np.multiply(cured, 5), trials=np.full(7, 500))
    assert result.kind == "not established" and "crowded" in result.sentences[-1]


def test_the_wrong_monotone_direction_is_named():
    falling, y = bnp.SmoothStepFunction(monotone="decreasing"), outcomes(SLOPE)
    result = find(falling, X, y)
    assert result.kind == "not established" and "a rise would not show" in result.sentences[1]
    assert "observed rate rises" in advise(falling, read_observations(X, y))[0]
    assert not advise(falling, read_observations(X, ~y))
    assert not advise(falling, read_observations(X, outcomes(0.3 + 0 * X)))


@pytest.mark.parametrize(
    ("f", "words"), [(STEP, "differs with"), (0.3 + 0 * X, "do not establish")]
)
def test_spread_under_a_prior_without_a_single_cell(f, words):
    data = read_observations(X, np.where(outcomes(f), "ill", "well"), positive="ill")
    settings = Settings(chains=1, draws=200, tune=30, random_seed=0)
    lead = spread(infer(bnp.StepFunction(n_jumps=5), data, settings))[0]
    assert words in lead and "y = ill" in lead


def test_a_downturn_against_a_monotone_prior_is_named():
    rising, y = bnp.SmoothStepFunction(monotone="increasing"), outcomes(0.85 - 3 * (X - 0.52) ** 2)
    assert "over part of 'x'" in advise(rising, read_observations(X, y))[0]
    assert "a fall would not show" in find(rising, X, outcomes(SLOPE)).sentences[-1]


def test_spread_weighs_rows_by_their_trials():
    data = read_observations([0, 1, 2], [1000, 90, 80], trials=[10_000, 100, 100])
    sentence = spread(infer(bnp.StepFunction(), data, Settings(method="exact", random_seed=0)))[1]
    assert "median over the trials is 10.0%" in sentence and "from 10.0% to 10.0%" in sentence
    assert "from about 10.0% to 8" in sentence
