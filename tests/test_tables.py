"""`Piecewise` on tables, from `fit` to the report and the command line."""

import pickle
import re
import warnings

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit, softmax

import bnpclass as bnp
from bnpclass.cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(chains disagree|effective sample|too few to check|One chain|Pareto)"
)
COLUMNS = ["age", "sex", "town", "grade", "income", "noise"]
QUICK = {"prior": bnp.Piecewise(), "chains": 1, "random_seed": 0, "progressbar": False}
TINY = QUICK | {"draws": 5, "tune": 5}


def simulate(n, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(
        {
            "age": rng.uniform(20, 80, n),
            "sex": rng.choice(["f", "<m>"], n),
            "town": rng.choice(list("abcdefghij"), n),
            "grade": pd.Categorical.from_codes(rng.integers(3, size=n), ["lo", "mid", "hi"], True),
            "income": np.where(rng.random(n) < 0.2, np.nan, rng.lognormal(size=n)),
            "noise": rng.normal(size=n),
        }
    )
    f = 4 * (frame["age"] > 50) * (frame["sex"] == "f") + 2.5 * frame["income"].isna()
    frame["p"] = expit(f + 1.5 * frame["town"].isin(["a", "e", "f"]) - 2)
    return frame.assign(y=rng.random(n) < frame["p"])


@pytest.fixture(scope="module")
def fit():
    return bnp.fit(COLUMNS, "y", data=simulate(900), missing="keep", draws=60, tune=30, **QUICK)


@pytest.fixture(scope="module")
def votes():
    rng = np.random.default_rng(1)
    frame = pd.DataFrame({"age": rng.uniform(-2, 2, 400), "site": rng.choice(list("ab"), 400)})
    f = np.column_stack([-2 * frame["age"], 1 + 0 * frame["age"], 2 * frame["age"]])
    frame[["left", "none", "right"]] = softmax(f, axis=1)
    return frame.assign(y=frame.columns[2:][(f + rng.gumbel(size=f.shape)).argmax(axis=1)])


@pytest.fixture(scope="module")
def several(votes):
    return bnp.fit(["age", "site"], "y", data=votes, draws=40, tune=20, **QUICK)


def test_it_learns_a_product_a_set_of_levels_and_what_a_hole_means(fit):
    new = simulate(500, seed=1)
    assert np.abs(fit.predict(new) - new["p"]).mean() < 0.06
    assert fit.classes == (False, True)


def test_importance_finds_what_matters_and_nothing_else(fit):
    table = fit.importance()
    found = table.query("order == 1 and probability > 0.975 and mean > 0.02")
    assert set(found.index) == {"age", "sex", "town", "income"}
    assert table.query("order == 2").index[0] in ("age & sex", "sex & age")
    new = simulate(20_000, seed=2)
    swapped = expit(logit(new["p"]) - 2.5 * new["income"].isna().astype(int).diff())
    assert table.loc["income", "mean"] == pytest.approx((swapped - new["p"]).abs().mean(), abs=0.04)


def test_dependence_is_the_mean_prediction_with_the_column_set(fit):
    frame = simulate(900)
    table = fit.dependence(["age", "sex"], values=[[30, 70], None])
    expected = [fit.predict(frame.assign(age=age, sex=sex)).mean() for age, sex in table.index]
    assert_allclose(table["mean"], expected, atol=0.01)
    assert (table["lower"] < table["mean"]).all() and (table["mean"] < table["upper"]).all()
    assert fit.dependence("grade").index.tolist() == ["lo", "mid", "hi"]
    holes = fit.dependence("income")
    assert np.isnan(holes.index[-1]) and holes["lower"].iloc[-1] > holes["mean"].iloc[:-1].max()
    with pytest.raises(ValueError, match=r"column must be among.*not 'height'"):
        fit.dependence("height")


def test_an_unseen_level_lies_among_the_known_ones(fit):
    rows = pd.concat([simulate(1).assign(town=town) for town in "abcdefghijz"])
    with pytest.warns(UserWarning, match="never saw: 'z'"):
        *known, new = fit.predict(rows)
    assert min(known) < new < max(known)


def test_an_ordered_level_without_rows_lies_between_its_neighbors():
    grades = pd.Categorical(["a", "b", "d"] * 60, list("abcd"), ordered=True)
    y = np.random.default_rng(0).random(180) < np.tile([0.1, 0.3, 0.9], 60)
    fit = bnp.fit(pd.Series(grades), y, draws=20, tune=10, **QUICK)
    assert (np.diff(fit.predict(list("bcd"))) > 0.1).all()


def test_the_report_names_covariates_and_pairs(fit, tmp_path):
    fit.report(tmp_path / "report.html", sensitivity=False)
    text = re.sub(r"base64,[^\"]*", "", (tmp_path / "report.html").read_text(encoding="utf-8"))
    lead = re.search("depends most on ([^.]*)", text)[1]
    assert set(re.split(", | and ", lead)) == {"age", "sex", "town", "income"}
    assert re.search("do not just add up.*(age with sex|sex with age)", text)
    assert "<m>" not in text


def test_several_classes(several, votes):
    assert several.classes == ("left", "none", "right")
    predicted, curve = several.predict(votes), several.curve(votes)
    assert_allclose(predicted.sum(axis=1), 1)
    assert np.abs(predicted - votes[list(several.classes)]).to_numpy().mean() < 0.05
    assert_allclose(curve["mean"], several.draws(votes).mean(("chain", "draw")))
    assert_allclose(several.dependence("age")["mean"].groupby("age").sum(), 1)
    change = several.contrast(votes.assign(age=1.5), votes.assign(age=-1.5), kind="difference")
    assert change.loc["left", "upper"].item() < -0.5 < 0.5 < change.loc["right", "lower"].item()
    seen = np.log(predicted[np.arange(400), several.observations.labels]).sum()
    assert seen - 20 < several.loo().elpd < seen
    replicated = several.posterior_predictive()["posterior_predictive"]["y"].to_numpy()
    assert_allclose(np.bincount(replicated.ravel()) / replicated.size, predicted.mean(0), atol=0.02)
    assert [len(panel.lines) >= 3 for panel in several.plot().flat] == [True, True]
    assert several.plot(kind="calibration", label="left").get_xlabel() == "predicted rate"


def test_saving_and_pickling_keep_the_numbers(several, votes, tmp_path):
    several.save(tmp_path / "fit.nc")
    for copy in (bnp.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(several))):
        assert copy.classes == several.classes
        np.testing.assert_array_equal(copy.predict(votes[:9]), several.predict(votes[:9]))


def test_neither_labels_nor_the_order_of_rows_nor_weights_change_a_fit(votes):
    x, y = votes[["age", "site"]][:60], votes["y"][:60]
    twice = bnp.fit(pd.concat([x, x]), pd.concat([y, y]), **TINY).predict(x)
    renamed = y.map({"left": 3, "none": 1, "right": 2})
    other = bnp.fit(x[::-1], renamed[::-1], weights=2, **TINY)
    assert other.classes == (1, 2, 3)
    assert_allclose(other.predict(x)[:, [2, 0, 1]], twice, rtol=1e-9)


def test_one_covariate_has_a_curve_for_each_class(votes):
    curve = bnp.fit("age", "y", data=votes, **TINY).curve()
    assert curve["mean"].dims == ("point", "class") and (np.diff(curve["x"]) > 0).all()


def test_large_counts_are_fitted_closely():
    x = np.indices((4, 3)).reshape(2, -1).T
    p = expit(-5 + 0.5 * x[:, 0] + 2 * (x[:, 0] > 1) * (x[:, 1] == 2))
    events = np.random.default_rng(0).binomial(10**6, p)
    fit = bnp.fit(x, events, trials=10**6, draws=20, tune=20, **QUICK)
    assert_allclose(fit.predict(x), p, rtol=0.05)


def test_an_additive_prior_has_no_pairs():
    frame, options = simulate(200), TINY | {"prior": bnp.Piecewise(max_order=1)}
    table = bnp.fit(COLUMNS[:3], "y", data=frame, **options).importance()
    assert not table.query("order == 2")["upper"].any()


@pytest.mark.parametrize(
    "x",
    [
        pd.DataFrame({"a": [1.0] * 6, "b": ["u"] * 6}),
        pd.DataFrame({"a": [np.nan] * 6, "b": [0, 1e300, 2, -1e300, 4, 5], "c": range(6)}),
        pd.DataFrame({"a": list("uvwuvw")}),
        pd.DataFrame({"a": [1, np.nan, 1, np.nan, 1, 1]}),
    ],
    ids=["constant", "empty and huge", "one category", "only holes vary"],
)
def test_odd_tables_give_probabilities(x):
    fit = bnp.fit(x, [0, 1, 0, 1, 1, 0], missing="keep", **TINY)
    assert (abs(fit.predict(x) - 0.5) < 0.5).all()
    assert np.isfinite(fit.importance()["mean"]).all()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"prior": bnp.Piecewise(cutoffs=1)}, "cutoffs.*applies to one complete covariate"),
        ({"method": "exact"}, "no exact solver"),
    ],
)
def test_what_a_table_cannot_take_is_refused(votes, options, message):
    with pytest.raises(ValueError, match=message):
        bnp.fit(["age", "site"], "y", data=votes, **TINY | options)


def test_a_tiny_class_is_pointed_out():
    with pytest.warns(UserWarning, match="fewer than 3 rows: 'yse'"):
        bnp.fit(np.arange(9), ["yes", "no"] * 4 + ["yse"], **TINY)


def test_the_command_line_takes_holes_and_classes(votes, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    frame = votes[["age", "y"]].assign(age=votes["age"].mask(votes.index < 20))
    frame.to_csv("votes.csv", index=False)
    flags = "--missing keep --draws 5 --tune 5 --chains 1 --quiet --out out"
    assert not main(f"fit votes.csv --x age --y y {flags}".split())
    assert not main(["predict", "out", "votes.csv", "--out", "new.csv", "--quiet"])
    written = pd.read_csv("new.csv").filter(like="mean_")
    assert list(written) == ["mean_left", "mean_none", "mean_right"]
    assert_allclose(written, bnp.load("out/fit.nc").predict(frame))
    assert "upper_right" in pd.read_csv("out/curve.csv")


@pytest.mark.slow
def test_a_term_of_several_covariates_in_a_poisson_model():
    rng = np.random.default_rng(0)
    x = rng.random((300, 3))
    truth = 1.5 * (x[:, 0] > 0.5) * (x[:, 1] > 0.5)
    with pm.Model() as model:
        f = bnp.Piecewise(max_pieces=60).prior("f", pm.Data("x", x))
        pm.Poisson(
            "y", pm.math.exp(pm.Normal("a", 0, 3) + f), observed=rng.poisson(np.exp(1 + truth))
        )
        options = {"chains": 1, "progressbar": False, "compute_convergence_checks": False}
        idata = pm.sample(100, tune=150, random_seed=0, **options)
        pm.set_data({"x": x[:5]})
        again = pm.compute_deterministics(idata["posterior"].to_dataset(), progressbar=False)["f"]
    drawn = idata["posterior"]["f"].to_numpy()[0]
    assert_allclose(drawn.mean(axis=1), 0, atol=1e-9)
    assert_allclose(again[0], drawn[:, :5], atol=1e-9)
    assert np.abs(drawn.mean(axis=0) - truth + truth.mean()).mean() < 0.1
    term = bnp.Fit.from_model(model, idata, name="f")
    assert_allclose(term.predict(x), drawn.mean(axis=0), atol=1e-9)
    assert set(term.importance().index[:2]) == {"x0", "x1"}


@pytest.mark.slow
def test_the_model_of_a_fit_gives_its_likelihood(fit):
    idata = fit.idata.isel(draw=slice(3), missing_dims="ignore")
    pm.compute_log_likelihood(idata, model=fit.model, progressbar=False)
    expected = idata["sample_stats"]["observed_logp"]
    assert_allclose(idata["log_likelihood"]["y"].to_numpy().sum(axis=2), expected, atol=0.01)


def short_fit(table, y, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of one short chain
        usual = {"chains": 1, "draws": 200, "tune": 60, "random_seed": 0, "progressbar": False}
        return bnp.fit(table, y, **usual | options)


def test_columns_that_stand_in_for_each_other_are_named_together():
    rng = np.random.default_rng(0)
    celsius, b = rng.normal(size=(2, 1000))
    table = pd.DataFrame({"celsius": celsius, "fahrenheit": 32 + 1.8 * celsius, "b": b})
    fit = short_fit(table, rng.random(1000) < expit(1.2 * celsius + 0.4 * b))
    assert "depends most on celsius or fahrenheit and b." in repr(fit)
    found = fit.importance()
    assert found.loc["celsius", "judged_with"] == "fahrenheit" and not found.loc["b", "judged_with"]
    assert found.loc["fahrenheit", "probability"] == 1
    assert found.loc["celsius", "mean"] > 2 * found.loc["b", "mean"]


@pytest.mark.slow
def test_noise_categories_are_seldom_established():
    n_established = 0
    for rng in map(np.random.default_rng, range(15)):
        table = pd.DataFrame({str(n): rng.integers(n, size=800) for n in (4, 20, 80, 100)})
        table = table.astype("category").assign(x=rng.normal(size=800))
        found = short_fit(table, rng.random(800) < expit(table["x"])).importance()
        n_established += (found.loc[["4", "20", "80", "100"], "probability"] >= 0.975).sum()
        assert found.loc["x", "probability"] == 1
    assert n_established <= 3  # 5% of the 60


def test_importance_can_be_of_one_class():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(600, 2)), columns=["a", "b"])
    y = np.where(
        rng.normal(table["a"], 0.5) > 0.5, "p", np.where(rng.normal(table["b"]) > 0, "q", "r")
    )
    fit = short_fit(table, y, likelihood="categorical")
    first, second = (fit.importance(label=label)["mean"] for label in "pq")
    assert first["a"] > 4 * first["b"] and second["b"] > 4 * first["b"]
    with pytest.raises(ValueError, match="Say which class"):
        fit.importance(label="s")


def test_a_value_that_was_never_missing_is_averaged_over():
    rng = np.random.default_rng(0)
    table = pd.DataFrame(rng.normal(size=(3000, 2)), columns=["a", "b"])
    risks = expit(2.5 * table["a"] - 3)
    fit = short_fit(table, rng.random(3000) < risks, missing="keep")
    [found] = fit.predict(pd.DataFrame({"a": [np.nan], "b": [0.0]}))
    assert found == pytest.approx(risks.mean(), abs=0.025)


@pytest.mark.slow
def test_a_file_grows_with_the_levels_and_not_with_rows_times_levels(tmp_path):
    rng = np.random.default_rng(0)
    table = pd.DataFrame({"x": rng.random(30_000), "town": rng.integers(2000, size=30_000)})
    fit = short_fit(table.astype({"town": "category"}), rng.random(30_000) < 0.3, draws=5, tune=5)
    fit.save(tmp_path / "fit.nc")
    assert fit.observations.x.shape[1] == 2 and (tmp_path / "fit.nc").stat().st_size < 10**7
