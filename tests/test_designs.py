"""Matched sets and surveys, as a user meets them."""

import pickle
from functools import cache

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit

import bnpclass as bnp
from bnpclass.additive import sandwich
from bnpclass.cli import main
from tests.results.test_views import report_text

pytestmark = pytest.mark.filterwarnings("ignore:(The chains|The effective|One chain)")
QUICK = {"draws": 300, "tune": 60, "chains": 1, "random_seed": 0, "progressbar": False}
DESIGN = bnp.Survey("weight", strata="stratum", psu="psu")


def make_pairs(n=300):
    rng, pair = np.random.default_rng(0), np.arange(2 * n) // 2
    age = rng.normal(size=n)[pair]
    x = 1 * (rng.random(2 * n) < expit(2 * age))
    scores = (x + rng.gumbel(size=2 * n)).reshape(-1, 2)
    case = 1 * (scores.argmax(axis=1)[pair] == np.arange(2 * n) % 2)
    return pd.DataFrame({"x": x, "age": age, "pair": pair, "case": case, "z": rng.random(2 * n)})


def make_sample(seed, n_strata=15, size=60):
    """Two PSUs in each stratum differ in their effect, and events are oversampled where x is 1."""
    rng, psu = np.random.default_rng(seed), np.arange(2 * n_strata * size) // size
    x = 1 * (rng.random(len(psu)) < 0.5)
    y = rng.random(len(psu)) < 0.3 + x * rng.uniform(-0.15, 0.45, 2 * n_strata)[psu]
    weight = np.where(y & (x == 1), 1, 2.5)
    table = pd.DataFrame({"x": x, "y": y, "weight": weight, "stratum": psu // 2, "psu": psu % 2})
    return table[rng.random(len(psu)) < 1 / weight].reset_index(drop=True)


PAIRS, SAMPLE = make_pairs(), make_sample(0)


@cache
def matched_fit():
    return bnp.fit("x", "case", matched="pair", adjust=["age", "z"], data=PAIRS, **QUICK)


def ends(fit, a=1, b=0):
    return np.log(fit.effect([a], b).to_dataarray().to_numpy().ravel())


def test_pairs_give_the_ratio_of_the_discordant_ones():
    signed = (PAIRS["x"] * (2 * PAIRS["case"] - 1)).groupby(PAIRS["pair"]).sum()
    more, fewer = (signed == 1).sum(), (signed == -1).sum()
    exact = np.log(more / fewer) + np.array([0, -1.645, 1.645]) * np.sqrt(1 / more + 1 / fewer)
    assert_allclose(ends(matched_fit()), exact, atol=0.12)
    assert list(matched_fit().contrast(1, 0).index) == ["odds_ratio"]
    assert "matched on" in matched_fit().coefficients().loc["age", "note"]


@pytest.mark.parametrize("method", ["predict", "curve", "draws", "validate", "explain", "crossing"])
def test_matched_sets_never_give_a_risk(method):
    with pytest.raises(ValueError, match=r"rests on risks.*effect\(\)"):
        getattr(matched_fit(), method)(PAIRS)


def test_a_matched_fit_is_reported_scored_and_saved_by_sets(tmp_path):
    fit = matched_fit()
    text = report_text(fit, tmp_path).split("Diagnostics")[0]
    assert "conditional logistic" in text and "risk" not in text and "standardized" not in text
    result, tree = fit.loo(), fit.to_arviz()
    assert result.n_data_points == tree["log_likelihood"].sizes["set"] == 300
    assert 300 * np.log(0.5) < result.elpd < 300 * np.log(0.6)
    assert (tree["posterior_predictive"]["case"].values.reshape(-1, 2).sum(axis=1) == 1).all()
    assert pickle.loads(pickle.dumps(fit)).effect().equals(fit.effect())


def test_sets_without_a_case_or_a_control_are_dropped_and_counted():
    table = pd.concat([PAIRS, PAIRS[:5].assign(pair=[-1, -1, -2, -2, -3], case=[1, 1, 0, 0, 1])])
    with pytest.warns(UserWarning, match="Dropped 3 of the 303 sets"):
        fit = bnp.fit("x", "case", matched="pair", adjust=["age", "z"], data=table, **QUICK)
    assert "3 sets without a case or a control" in repr(fit)
    assert fit.effect().equals(matched_fit().effect())


@pytest.mark.slow
def test_a_jump_is_found_within_sets_of_any_ratio():
    rng, sets = np.random.default_rng(0), np.repeat(np.arange(500), np.arange(500) % 7 + 2)
    x = 3 * rng.normal(size=500)[sets] + rng.normal(size=len(sets))
    y = rng.random(len(x)) < expit(2 * (x > 0.5) - 1 + rng.normal(size=500)[sets])
    with pytest.warns(UserWarning, match="Dropped"):
        [row] = bnp.fit(x, y, matched=sets, **QUICK).thresholds().itertuples()
    assert row.kind == "jump" and abs(row.location - 0.5) < 0.2 and abs(row.change - 2) < 0.7


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"x": "age"}, "never differs within a set of 'pair'"),
        ({"groups": PAIRS["pair"].rename("town") // 10}, "matching already removes"),
        ({"matched": PAIRS["case"].rename("own")}, "No set of 'own' has both"),
        ({"time": "z"}, "takes no other kind of outcome"),
        ({"likelihood": "poisson"}, "takes no other kind of outcome"),
        ({"survey": "z"}, "Leave out survey="),
        ({"prior": bnp.StepFunction()}, "matched= needs Piecewise"),
        ({"weights": 5000}, "too large to condition on"),
        ({"matched": None, "groups": "pair"}, "Give the sets in matched="),
    ],
)
def test_matching_without_a_meaning_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bnp.fit(**{"x": "x", "y": "case", "matched": "pair", "data": PAIRS} | options)


def textbook(table):
    """Return the weighted log odds ratio and its 90% interval, by Taylor linearization."""
    columns, weights = np.c_[np.ones(len(table)), table["x"]], table["weight"].to_numpy()

    def scores(slopes):
        return columns * (weights * (table["y"].to_numpy() - expit(columns @ slopes)))[:, None]

    slopes = optimize.root(lambda slopes: scores(slopes).sum(axis=0), [0, 0]).x
    p = expit(columns @ slopes)
    parts = scores(slopes) @ np.linalg.inv(columns.T * weights * p * (1 - p) @ columns)[1]
    totals = pd.Series(parts).groupby([table["stratum"], table["psu"]]).sum().groupby(level=0)
    degrees = (totals.size() - 1).sum()
    reach = stats.t.ppf(0.95, degrees) * np.sqrt((totals.var() * totals.size()).sum())
    return slopes[1] + np.array([0, -reach, reach])


def test_a_survey_gives_the_textbook_interval():
    fit = bnp.fit("x", "y", survey=DESIGN, adjust=[], data=SAMPLE, **QUICK | {"draws": 1000})
    assert_allclose(ends(fit), textbook(SAMPLE), atol=0.06)
    assert "in 30 PSUs, in 15 strata" in repr(fit)
    risks = [np.average(rows["y"], weights=rows["weight"]) for _, rows in SAMPLE.groupby("x")]
    assert_allclose(fit.curve([0, 1])["mean"], risks, atol=0.01)


def test_the_unit_of_the_weights_plays_no_part(tmp_path):
    fit, other = (
        bnp.fit("x", "y", survey=SAMPLE["weight"] * unit, data=SAMPLE, **QUICK | {"draws": 30})
        for unit in (1, 1 / 7e5)
    )
    other.save(tmp_path / "fit.nc")
    assert fit.curve().equals(bnp.load(tmp_path / "fit.nc").curve())


def test_counts_and_their_single_rows_get_one_interval():
    counts = SAMPLE.groupby(["x", "y", "weight"]).size().reset_index(name="n")
    options = QUICK | {"draws": 1000, "survey": "weight", "adjust": []}
    merged = bnp.fit("x", "y", weights="n", data=counts, **options)
    assert_allclose(ends(merged), ends(bnp.fit("x", "y", data=SAMPLE, **options)), atol=0.05)


def test_a_subpopulation_keeps_its_empty_psus():
    table = SAMPLE.assign(weight=SAMPLE["weight"] * (SAMPLE["stratum"] + SAMPLE["psu"] > 0))
    table.loc[table["weight"] == 0, "x"] = np.nan
    fit = bnp.fit("x", "y", survey=DESIGN, data=table, **QUICK | {"draws": 20})
    assert "in 29 PSUs" in repr(fit)
    with pytest.raises(ValueError, match=r"'0' has only one PSU.*weight of zero"):
        bnp.fit("x", "y", survey=DESIGN, data=table.dropna())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"survey": -SAMPLE["weight"]}, "below zero"),
        ({"survey": 0}, "zero in every row"),
        ({"survey": SAMPLE["weight"].where(SAMPLE["x"] > 0)}, "missing values"),
        ({"survey": bnp.Survey("weight", psu=1)}, "only one PSU"),
        ({"survey": "weight", "prior": bnp.Voronoi()}, "survey= needs Piecewise"),
        ({"weights": "weight"}, "inverse-probability weights in survey="),
    ],
)
def test_a_bad_design_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bnp.fit("x", "y", data=SAMPLE, **options)


def test_weights_that_undo_sampling_make_no_jumps():
    rng = np.random.default_rng(0)
    x, weights = rng.random(200), rng.choice([15, 20, 44], 200)
    y = rng.random(200) < expit(1 + x)
    with pytest.raises(ValueError, match=r"looks like sampling weights.*survey="):
        bnp.fit(x, y, weights=weights)
    fit = bnp.fit(x, y, survey=weights, **QUICK)
    assert fit.thresholds().empty
    assert np.average(fit.predict(x) - y, weights=weights) == pytest.approx(0, abs=0.015)


def test_validation_weights_the_rows():
    fit, new = bnp.fit("x", "y", survey=DESIGN, data=SAMPLE, **QUICK), make_sample(1)
    errors = (fit.predict(new["x"]) - new["y"]) ** 2
    assert_allclose(
        fit.validate(new).loc["brier", "value"], np.average(errors, weights=new["weight"])
    )
    assert_allclose(fit.validate(new[["x", "y"]], survey=1).loc["brier", "value"], errors.mean())
    own = fit.predict(SAMPLE["x"])
    logp = np.average(np.log(np.where(SAMPLE["y"], own, 1 - own)), weights=SAMPLE["weight"])
    assert 0 < len(own) * logp - fit.loo().elpd < 8


def test_the_estimator_takes_fractional_weights():
    model = bnp.PartitionClassifier(draws=200, tune=60, chains=1, random_state=0)
    model.fit(SAMPLE[["x"]], SAMPLE["y"], sample_weight=SAMPLE["weight"] / 10)
    risks = [np.average(rows["y"], weights=rows["weight"]) for _, rows in SAMPLE.groupby("x")]
    assert_allclose(model.predict_proba(pd.DataFrame({"x": [0, 1]}))[:, 1], risks, atol=0.03)


@pytest.mark.parametrize(
    ("table", "flags", "options"),
    [
        (PAIRS, "--y case --matched pair", {"y": "case", "matched": "pair"}),
        (
            SAMPLE,
            "--y y --survey-weights weight --strata stratum --psu psu",
            {"y": "y", "survey": DESIGN},
        ),
    ],
)
def test_the_command_line_takes_the_design(table, flags, options, tmp_path):
    table.to_csv(tmp_path / "rows.csv", index=False)
    flags += " --x x --draws 30 --tune 60 --chains 1 --seed 0 --no-sensitivity --quiet"
    assert not main(["fit", str(tmp_path / "rows.csv"), "--out", str(tmp_path), *flags.split()])
    fit = bnp.fit("x", data=table, **options | QUICK | {"draws": 30})
    assert_allclose(ends(bnp.load(tmp_path / "fit.nc")), ends(fit))
    assert ("median" in pd.read_csv(tmp_path / "curve.csv")) == ("matched" in options)


def coverage(n_samples=150):
    """Return the share of samples whose interval holds the population's log odds ratio."""
    truth, options = np.log(0.45 / 0.55 / (0.3 / 0.7)), QUICK | {"draws": 150, "tune": 20}
    fits = (
        bnp.fit("x", "y", survey=DESIGN, adjust=[], data=make_sample(seed), **options)
        for seed in range(n_samples)
    )
    return np.mean([lower <= truth <= upper for _, lower, upper in map(ends, fits)])


@pytest.mark.slow
def test_intervals_cover_in_repeated_sampling():
    assert abs(coverage() - 0.9) < 3 * np.sqrt(0.09 / 150)


@pytest.mark.slow
def test_half_the_design_error_does_not_cover(monkeypatch):
    draw = sandwich.draw_multipliers
    monkeypatch.setattr(sandwich, "draw_multipliers", lambda *arguments: draw(*arguments) / 2)
    assert coverage(60) < 0.9 - 3 * np.sqrt(0.09 / 60)


def test_whole_weights_that_follow_the_outcome_are_sampling_weights():
    rng = np.random.default_rng(0)
    x = rng.normal(size=6000)
    y = rng.logistic(size=6000) < x - 4
    x, y = (each[y | (np.arange(6000) % 20 == 0)] for each in (x, y))
    with pytest.raises(ValueError, match="looks like sampling weights"):
        bnp.fit(x, y, weights=np.where(y, 1, 20))
    model = bnp.PartitionClassifier(draws=200, tune=60, chains=1, random_state=0)
    model.fit(x[:, None], y, sample_weight=np.where(y, 1, 20))
    assert model.fit_.thresholds().empty
    assert model.predict_proba([[1.0]])[0, 1] == pytest.approx(expit(-3), rel=0.3)


def test_a_level_in_few_psus_is_doubted():
    with pytest.warns(UserWarning, match="lies in only 2 PSUs"):
        bnp.fit(SAMPLE["stratum"] == 0, "y", survey=DESIGN, data=SAMPLE, **QUICK | {"draws": 20})


def test_a_design_without_weights_is_validated_and_scored_as_arviz_would():
    fit = bnp.fit("x", "y", survey=bnp.Survey(1, "stratum", "psu"), data=SAMPLE, **QUICK)
    errors = (fit.predict(SAMPLE["x"]) - SAMPLE["y"]) ** 2
    assert fit.validate(SAMPLE).loc["brier", "value"] == pytest.approx(errors.mean())
    assert arviz_stats.loo(fit.to_arviz()).elpd == pytest.approx(fit.loo().elpd, abs=0.3)


def test_a_matched_column_of_a_table_has_no_importance():
    with pytest.warns(UserWarning, match="matched on 'age'"):
        fit = bnp.fit(["age", "x"], "case", matched="pair", data=PAIRS, **QUICK | {"draws": 100})
    found = fit.importance()
    assert found.loc["age", "mean"] == 0 and found.loc["x", "probability"] > 0.975
    with pytest.raises(ValueError, match="cannot show its effect"):
        fit.dependence("age")
