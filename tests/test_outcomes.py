"""Survival, ordinal, Poisson and Normal outcomes, as a user meets them."""

import pickle
from functools import cache

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logsumexp

import bnpclass as bnp
from bnpclass.cli import main
from tests.results.test_views import report_text

pytestmark = pytest.mark.filterwarnings("ignore:(The chains|The effective|One chain)")
QUICK = {"draws": 200, "tune": 60, "chains": 1, "random_seed": 0, "progressbar": False}
LEVELS = ["low", "fair", "high"]


def make_cohort(seed=0, n=900):
    """The hazards are exp(x - 1) and, of the competing event, one half."""
    rng = np.random.default_rng(seed)
    x, site = rng.uniform(0, 2, n), np.arange(n) % 15
    ends = np.array([rng.uniform(0.2, 3, n), rng.exponential(np.exp(1 - x)), rng.exponential(2, n)])
    table = pd.DataFrame({"x": x, "site": site, "time": ends.min(axis=0)})
    table["status"] = np.array(["alive", "dead", "moved"])[ends.argmin(axis=0)]
    table["grade"] = pd.cut(x + rng.logistic(size=n), [-99, 0.5, 2, 99], labels=LEVELS)
    table["count"], table["level"] = rng.poisson(table["time"] * np.exp(x)), rng.normal(50 * x, 20)
    return table.assign(dead=table["status"] == "dead")


COHORT = make_cohort()
KINDS = {
    "competing": {"y": "status", "time": "time", "censored": "alive", "positive": "dead"},
    "survival": {"y": "dead", "time": "time"},
    "ordinal": {"y": "grade", "likelihood": "ordinal"},
    "poisson": {"y": "count", "time": "time", "likelihood": "poisson"},
    "normal": {"y": "level", "likelihood": "normal"},
}


@cache
def fitted(kind):
    return bnp.fit("x", data=COHORT, **KINDS[kind], **QUICK)


@pytest.mark.parametrize(
    ("kind", "words"),
    [
        ("competing", "Aalen-Johansen"),
        ("survival", "Kaplan-Meier"),
        ("ordinal", "proportional odds"),
        ("poisson", "rate ratio"),
        ("normal", "Normal errors"),
    ],
)
@pytest.mark.filterwarnings("ignore:.*(Pareto|shape parameter)")  # of only 200 draws
def test_each_outcome_gives_its_effect_report_and_file(kind, words, tmp_path):
    fit = fitted(kind)
    effect = fit.effect([1.5], 0.5, ci_prob=0.99)
    assert effect["lower"] < (50 if kind == "normal" else np.e) < effect["upper"]
    assert words in report_text(fit, tmp_path)
    assert pickle.loads(pickle.dumps(fit)).curve().equals(fit.curve())
    assert 1 < fit.loo().p < (90 if "time" in KINDS[kind] else 12)


def test_a_risk_by_the_horizon_allows_for_competing_events():
    x, fit = np.array([0.3, 1.0, 1.7]), fitted("competing")
    own = np.exp(x - 1)
    for horizon in (0.5, 1.5):
        risk = own / (own + 0.5) * -np.expm1(-horizon * (own + 0.5))
        assert_allclose(fit.predict(x, horizon=horizon), risk, atol=0.05)
    assert_allclose(fitted("survival").predict(x, horizon=1.5), -np.expm1(-1.5 * own), atol=0.07)
    assert "cause-specific hazard" in repr(fit) and "hazard_ratio" in fit.contrast(1, 0.5).index
    ax = fit.plot(kind="survival", x=x)
    times, risks = ax.lines[2].get_data()
    assert np.interp(1.5, times, risks) == pytest.approx(risk[2], abs=0.05)


def test_late_entry_and_whole_years_keep_the_hazard_ratio():
    rng = np.random.default_rng(0)
    x = 1 * (rng.random(6000) < 0.5)
    time, entry = rng.exponential(4 * np.exp(-x)), rng.integers(3, size=6000) * x
    table = pd.DataFrame({"x": x, "y": time < 8, "time": np.ceil(time).clip(max=8), "entry": entry})
    fit = bnp.fit("x", "y", time="time", entry="entry", data=table[time > entry], **QUICK)
    assert fit.effect([1], 0)["median"].item() == pytest.approx(np.e, rel=0.08)


@pytest.mark.slow_after_first
@pytest.mark.parametrize("n_visits", [4, 1])
def test_few_visits_with_high_risks_keep_the_hazard_ratio(n_visits):
    """Dated halfway, these events gave a ratio of 2, and a warning of changing hazards."""
    rng = np.random.default_rng(0)
    x = 1 * (rng.random(6000) < 0.5)
    time = rng.exponential(1 / 3**x)
    fit = bnp.fit(x, time < n_visits, time=np.ceil(time).clip(max=n_visits), **QUICK)
    assert fit.effect([1], 0)["median"].item() == pytest.approx(3, rel=0.1)
    assert_allclose(fit.predict([0, 1], horizon=1), -np.expm1([-1, -3]), atol=0.025)


@pytest.mark.filterwarnings("ignore:.*(Pareto|shape parameter)")
@pytest.mark.slow_after_first
@pytest.mark.parametrize("kind", ["normal", "competing", "ordinal"])
def test_a_cluster_is_left_out_with_its_effect_integrated_out(kind):
    table = COHORT[:60].assign(site=np.arange(60) // 6, x=np.arange(60) // 6 / 5)
    fit = bnp.fit("x", data=table, groups="site", **KINDS[kind], **QUICK | {"draws": 40})
    posterior, rng, logps = fit._posterior, np.random.default_rng(0), []
    for _ in range(600):
        draws = dict(posterior.draws)
        for name in (name for name in draws if name.endswith("cluster_effects")):
            draws[name] = rng.normal(0, draws[name.replace("effects", "sd")], draws[name].shape)
        logps.append(posterior.log_densities(fit.observations, draws).reshape(40, 10, 6).sum(2))
    result = fit.loo(leave_out="site")
    expected = (logsumexp(logps, axis=(0, 1)) - np.log(600 * 40)).sum()
    assert result.elpd + result.p == pytest.approx(expected, abs=0.15)


def test_validation_makes_up_for_censoring():
    fit, new = fitted("survival"), make_cohort(1, 400)
    lost = stats.CensoredData.right_censored(new["time"], new["dead"])
    seen = stats.ecdf(lost).sf.evaluate(new["time"].clip(upper=1))
    is_event, is_known = new["dead"] & (new["time"] <= 1), new["dead"] | (new["time"] > 1)
    errors = (is_event - fit.predict(new["x"], horizon=1)) ** 2
    brier = fit.validate(new, horizon=1).loc["brier", "value"]
    assert brier == pytest.approx(np.mean(errors * is_known / seen))
    flagged = new[fit.predict(new["x"], horizon=1) >= 0.6]
    times = stats.CensoredData.right_censored(flagged["time"], ~flagged["dead"])
    ppv = fit.decide(0.6, new, horizon=1)["ppv"].item()
    assert ppv == pytest.approx(stats.ecdf(times).cdf.evaluate(1))
    assert abs(fit.validate(horizon=1).loc["calibration_slope", "value"] - 1) < 0.25
    with pytest.raises(ValueError, match="before the horizon"):
        fit.decide(0.3, new.assign(time=new["time"] / 10, dead=new["time"] < 0.5), horizon=1)
    with pytest.raises(ValueError, match="never saw"):
        fitted("competing").validate(new.replace("moved", "lost"))


@pytest.mark.slow
def test_a_column_that_moves_only_the_competing_hazard_changes_the_risk():
    rng = np.random.default_rng(0)
    x = pd.DataFrame(rng.normal(size=(1200, 3)), columns=["own", "other", "idle"])
    ends = rng.exponential(np.exp(-x[["own", "other"]] * [0.6, 1.2]))
    fit = bnp.fit(
        x, 1 + ends.argmin(axis=1), time=ends.min(axis=1), censored=0, positive=1, **QUICK
    )
    found = fit.importance()["probability"]
    assert found["own"] > 0.975 and found["other"] > 0.975 > found["idle"]


@pytest.mark.slow
def test_a_table_of_overdispersed_counts_names_only_what_matters():
    n_false = 0
    for seed in range(15):
        rng = np.random.default_rng(seed)
        x = pd.DataFrame({"x": rng.normal(size=400), "u": rng.normal(size=400)})
        x["c"], counts = (
            rng.choice(list("abcde"), 400),
            rng.poisson(np.exp(rng.normal(1.5 + x.x / 2, 0.7))),
        )
        fit = bnp.fit(x, counts, likelihood="poisson", **QUICK)
        is_named = fit.importance()["probability"] >= 0.975
        assert is_named["x"] and "vary more between rows" in " ".join(repr(fit).split())
        n_false += is_named[["u", "c"]].sum()
    assert n_false <= stats.binom.ppf(0.99, 30, 0.025)


@pytest.mark.slow
def test_the_counts_of_many_unlike_rows_get_an_effect_each():
    """Otherwise the interval for two arms is half as wide as it should be."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": np.arange(300) % 2, "z": rng.normal(size=300)})
    table["y"] = rng.poisson(np.exp(rng.normal(2 + table["z"] / 3, 0.7)))
    effect = bnp.fit("arm", "y", adjust="z", data=table, likelihood="poisson", **QUICK).effect(
        [1], 0
    )
    error = np.sqrt((0.7**2 + np.exp(-2)) * 4 / 300)
    width = np.log(effect["upper"] / effect["lower"]).item()
    assert width == pytest.approx(2 * 1.645 * error, rel=0.3)


@pytest.mark.slow
@pytest.mark.parametrize("adjust", [None, "z"])
def test_negative_binomial_counts_keep_their_mean(adjust):
    """Averaged over Normal effects, these rates come out a quarter too high."""
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"arm": ["a", "b"] * 400, "z": rng.normal(size=800)})
    table["y"] = rng.poisson(np.tile([3, 6], 400) * rng.gamma(0.5, 2, 800))
    fit = bnp.fit("arm", "y", adjust=adjust, data=table, likelihood="poisson", **QUICK)
    assert fit.curve(["a", "b"])["mean"].mean() == pytest.approx(table["y"].mean(), rel=0.08)
    assert "do not establish" not in repr(fit)
    assert pickle.loads(pickle.dumps(fit)).curve().equals(fit.curve())


def test_an_ordinal_fit_gives_every_level():
    fit, above = fitted("ordinal"), expit(1 - np.array([-99, 0.5, 2, 99]))
    assert fit.classes == tuple(LEVELS)
    assert_allclose(fit.predict([1.0])[0], -np.diff(above), atol=0.05)
    assert fit.validate(make_cohort(1)).loc["auc", "lower"] > 0.55


def test_hazards_that_are_not_proportional_are_noticed_and_the_advice_helps():
    rng = np.random.default_rng(0)
    x = 1 * (rng.random(1500) < 0.5)
    early = rng.exponential(np.exp(-1.2 * x))  # the exposure acts only until time 0.4
    time = np.where(early < 0.4, early, 0.4 + rng.exponential(1, 1500))
    with pytest.warns(UserWarning, match=r"not proportional.*censored at 0\.3.*entry=0\.3"):
        bnp.fit(x, time < 3, time=time.clip(max=3), **QUICK)
    first = bnp.fit(x, time < 0.35, time=time.clip(max=0.35), **QUICK)
    late = time > 0.4
    second = bnp.fit(x[late], time[late] < 3, time=time[late].clip(max=3), entry=0.4, **QUICK)
    ratios = [fit.effect([1], 0)["median"].item() for fit in (first, second)]
    assert_allclose(ratios, [np.exp(1.2), 1], rtol=0.2)


def test_odds_that_are_not_proportional_are_noticed():
    rng = np.random.default_rng(0)
    x = rng.normal(size=1000)
    y = (rng.random(1000) < expit(1 + 1.5 * x)) * (1 + (rng.random(1000) < expit(-x)))
    with pytest.warns(UserWarning, match="odds are not proportional"):
        bnp.fit(x, y, likelihood="ordinal", **QUICK)


def test_unequal_spreads_are_noticed_and_the_advice_helps():
    rng = np.random.default_rng(0)
    x = 1 * (np.arange(600) < 200)
    y = rng.normal(0, 1 + x)
    with pytest.warns(UserWarning, match="spread of 'y' changes.*survey=1"):
        bnp.fit(x, y, likelihood="normal", **QUICK)
    fit = bnp.fit(x, y, likelihood="normal", survey=1, adjust=[], **QUICK | {"draws": 1000})
    error = np.hypot(stats.sem(y[:200]), stats.sem(y[200:]))
    effect = fit.effect([1], 0)
    assert (effect["upper"] - effect["lower"]).item() == pytest.approx(3.29 * error, rel=0.1)
    with pytest.warns(UserWarning, match="outlier at 99"):
        bnp.fit(x, np.append(99, rng.normal(size=599)), likelihood="normal", **QUICK)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"time": -COHORT["time"]}, "is negative"),
        ({"entry": 1}, "Entry comes after exit"),
        ({"y": 0 * COHORT["dead"]}, "no events"),
        ({"horizon": 99}, "not a time within follow-up"),
        ({"y": "status"}, "censored="),
        ({"y": "status", "censored": "alive"}, "positive="),
        ({"y": "level"}, "likelihood='poisson'"),
        ({"trials": 2}, "no trials="),
        ({"likelihood": "normal"}, "time= has no meaning"),
        ({"prior": bnp.StepFunction()}, "time= needs Piecewise"),
        ({"time": None, "horizon": 1}, "needs a survival fit"),
        ({"time": None, "y": "level"}, "likelihood='normal'"),
        ({"time": None, "y": "status", "likelihood": "ordinal"}, "text with no order"),
    ],
)
def test_bad_outcomes_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bnp.fit("x", data=COHORT, **KINDS["survival"] | options)


@pytest.mark.slow_after_first
@pytest.mark.parametrize(
    ("kind", "flags"),
    [
        ("competing", "--y status --time time --censored alive --positive dead"),
        ("ordinal", "--y grade --likelihood ordinal --order low fair high"),
        ("poisson", "--y count --likelihood poisson --time time"),
        ("normal", "--y level --likelihood normal"),
    ],
)
def test_the_command_line_takes_each_outcome(kind, flags, tmp_path):
    COHORT.to_csv(rows := str(tmp_path / "rows.csv"), index=False)
    flags += " --x x --draws 200 --tune 60 --chains 1 --seed 0 --no-sensitivity --quiet"
    assert not main(["fit", rows, "--out", str(tmp_path), *flags.split()])
    horizon = {"horizon": 1} if kind == "competing" else {}
    usual = [str(tmp_path), rows, "--out", str(out := tmp_path / "out.csv"), "--quiet"]
    usual += ["--horizon", "1"] * len(horizon)
    assert not main(["predict", *usual])
    expected = fitted(kind).predict(COHORT["x"], **horizon).reshape(len(COHORT), -1)
    assert_allclose(
        pd.read_csv(out).filter(like="mean"),
        expected,
        rtol=0.05,
        atol=0.6 if kind == "normal" else 0.01,
    )
    if kind in ("competing", "ordinal"):
        assert not main(["validate", *usual])
        auc = fitted(kind).validate(COHORT, **horizon).loc["auc", "value"]
        assert pd.read_csv(out)["value"][0] == pytest.approx(auc, abs=0.005)
