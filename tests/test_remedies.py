"""Each warning's advice is followed on data that trigger it, and must give a better answer."""

import warnings

import numpy as np
import pymc as pm
import pytest
from scipy.special import expit
from scipy.stats import rankdata

import bnpclass as bnp
from bnpclass import Dyadic, Piecewise, SmoothStepFunction, StepFunction, Voronoi
from bnpclass.priors.outliers import wild_values
from bnpclass.results.statements.finding import finding

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")

QUICK = {"draws": 100, "tune": 50, "chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}
TEN, AGES = np.arange(10), np.append(np.arange(20, 81), 99_999)
SPARSE = np.array([20_000, 10, 20_000, 10, 20_000, 10, 10, 10, 10, 10]), 0.001 + 0.004 * (TEN == 2)
HOT = np.array([100_000, 20_000, 2000, 200, 20]), np.array([2e-4, 5e-4, 5e-3, 0.05, 0.5])
DOSES = np.append(0, 10.0 ** np.arange(-4, 4))
RISING, FALLING = (SmoothStepFunction(monotone=way) for way in ("increasing", "decreasing"))

# The words of the warning, x, the trials, the true rates, the first prior and the advised one.
CASES = {
    "rare": ("base_rate='auto'", TEN, *SPARSE, StepFunction(), StepFunction(base_rate="auto")),
    "thin tail": (
        "all but rules out",
        TEN[:5],
        *HOT,
        StepFunction(base_rate=0.0005),
        StepFunction(base_rate="auto"),
    ),
    "crowded": (
        "axis suits itself",
        AGES,
        5,
        0.2 + 0.2 * (AGES > 50),
        StepFunction(),
        Piecewise(),
    ),
    "tenfold doses": (
        "scale='log'",
        DOSES,
        20,
        0.1 + 0.4 * (DOSES > 5e-3),
        StepFunction(),
        StepFunction(scale="log"),
    ),
    "wide domain": (
        "narrow the domain",
        AGES[:-1],
        5,
        0.2 + 0.2 * (AGES[:-1] > 50),
        StepFunction(domain=(0, 1e5)),
        StepFunction(domain=(0, 100)),
    ),
    "wrong direction": ("Check the direction", TEN, 50, 0.1 + 0.08 * TEN, FALLING, RISING),
    "turn": (
        "without monotone",
        TEN,
        50,
        0.2 + 0.6 * (abs(TEN - 5) < 3),
        RISING,
        SmoothStepFunction(),
    ),
    "capacity": (
        "max_jumps=3",
        TEN,
        100,
        0.2 + 0.6 * (abs(TEN - 5) < 3),
        StepFunction(max_jumps=1),
        StepFunction(max_jumps=3),
    ),
    "missed band": (
        "StepFunction()",
        np.arange(300),
        100,
        0.2 + 0.5 * (np.arange(300) == 77),
        Dyadic(),
        StepFunction(),
    ),
}


def error(fit, x, rates):
    return np.sqrt(np.mean((fit.predict(x) - rates) ** 2))


def warns(fit, words):
    return any(words in warning for warning in fit.warnings)


@pytest.mark.parametrize("case", CASES.values(), ids=CASES)
def test_the_advised_prior_is_closer_to_the_truth(case):
    words, x, trials, rates, *priors = case
    events = np.round(trials * rates)
    first, advised = (bnp.fit(x, events, trials=trials, prior=p, **QUICK) for p in priors)
    assert warns(first, words) and not warns(advised, words)
    assert error(advised, x, rates) < 0.7 * error(first, x, rates)


def test_one_code_is_wild_however_often_it_occurs():
    x = np.append(np.arange(20.0, 90), np.full(40, 99999))
    assert set(wild_values(x, np.ones(110))) == {99999}
    assert not len(wild_values(x + np.arange(110) * (x > 90), np.ones(110)))


def test_ranks_undo_a_wild_value():
    rng = np.random.default_rng(0)
    x = np.column_stack([np.append(rng.random(299), 1e5), rng.random(300)])
    rates = 0.1 + 0.8 * (x[:, 0] > 0.5)
    y, ranks = rng.random(300) < rates, rankdata(x, axis=0)
    first, advised = (bnp.fit(each, y, prior=Voronoi(), **QUICK) for each in (x, ranks))
    assert warns(first, "logarithm or ranks") and not warns(advised, "logarithm or ranks")
    before, after = (
        np.abs(f.predict(at) - rates).mean() for f, at in [(first, x), (advised, ranks)]
    )
    assert after < 0.5 * before


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"draws": 10}, "too few"),
        ({"draws": 25}, "draws=1000"),
        ({"draws": 25, "chains": 1}, "chains=4"),
    ],
)
def test_more_draws_and_chains_come_closer_to_the_exact_curve(options, words, steps_fit):
    x, y = steps_fit.observations.x[:, 0], steps_fit.observations.successes
    exact = bnp.fit(x, y, method="exact", draws=1).predict(x)
    first = bnp.fit(x, y, prior=StepFunction(), **QUICK | options)
    assert warns(first, words) and not steps_fit.warnings
    assert error(steps_fit, x, exact) < 0.5 * error(first, x, exact)


def test_the_geometric_from_zero_can_find_a_flat_curve():
    with pytest.warns(UserWarning, match="NegativeBinomial"):
        first = StepFunction(n_jumps=pm.Geometric.dist(0.5))
    with warnings.catch_warnings(action="error"):
        advised = StepFunction(n_jumps=pm.NegativeBinomial.dist(n=1, p=0.5))
    fits = [bnp.fit(TEN, [10] * 10, trials=50, prior=p, **QUICK) for p in (first, advised)]
    assert [finding(fit._posterior).kind for fit in fits] == ["not established", "no change"]


def test_piecewise_is_closer_where_steps_follow_a_slope():
    x = np.linspace(0, 1, 50)
    rates = expit(4 * x - 2)
    events = np.random.default_rng(0).binomial(30, rates)
    first, advised = (
        bnp.fit(x, events, trials=30, prior=p, **QUICK) for p in (StepFunction(), None)
    )
    assert "Piecewise()" in finding(first._posterior).sentences[-1]
    assert error(advised, x, rates) < 0.7 * error(first, x, rates)


def test_the_default_prior_accounts_for_overdispersion():
    rng, days = np.random.default_rng(0), np.arange(60)
    events = rng.binomial(2000, rng.beta(20, 180, 60))
    first = bnp.fit(days, events, trials=2000, prior=StepFunction(), **QUICK)
    advised = bnp.fit(days, events, trials=2000, **QUICK | {"draws": 400})
    assert warns(first, "Piecewise()") and not warns(advised, "binomial")
    assert advised.thresholds().empty
    covered = [
        float(((band["lower"] < 0.1) & (band["upper"] > 0.1)).mean())
        for band in (first.curve(days), advised.curve(days))
    ]
    assert covered[0] < 0.6 and covered[1] > 0.9
