"""Whole fits whose columns are labels, dates or constants, through `fit` and the estimator."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV

import bnpclass as bnp
from bnpclass.cli import main

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(chains disagree|effective sample|too few to check|One chain|vary more)"
)
SHORT = {"draws": 40, "tune": 40, "chains": 1}
QUICK = SHORT | {"random_seed": 0, "progressbar": False}
RNG = np.random.default_rng(0)
X, CODES = RNG.random(300), RNG.integers(3, size=300)
Y = RNG.binomial(1, np.where(X > 0.5, 0.95, 0.05))
BY_CODE = RNG.binomial(1, np.where(CODES == 1, 0.95, 0.05))
DAYS = pd.Timestamp("2024-01-01") + pd.to_timedelta((X * 30).astype(int), "D")


def test_the_command_finds_the_clusters_of_a_saved_fit(tmp_path):
    table = pd.DataFrame({"x": X, "y": BY_CODE, "site": CODES + 10.0})
    fit = bnp.fit("x", "y", groups="site", data=table, **QUICK)
    saved, source, out = (str(tmp_path / name) for name in ("fit.nc", "in.csv", "out.csv"))
    fit.save(saved)
    table.to_csv(source)
    assert main(["predict", saved, source, "--out", out]) == 0
    assert_allclose(pd.read_csv(out)["mean"], np.where(CODES == 1, 0.95, 0.05), atol=0.1)


def test_an_ordered_exposure_uses_its_order_and_keeps_its_labels(tmp_path):
    rng = np.random.default_rng(1)
    age, labels = rng.integers(40, size=1200), [f"{k} years" for k in range(41)]
    table = pd.DataFrame({"age": pd.Categorical.from_codes(age, labels, ordered=True)})
    table = table.assign(z=rng.normal(size=1200), y=rng.binomial(1, expit(age / 20 - 2.4)))
    bnp.fit("age", "y", adjust="z", data=table, **QUICK).save(tmp_path / "fit.nc")
    fit = bnp.load(tmp_path / "fit.nc")
    curve = fit.curve()
    assert curve["x"].values.tolist() == labels
    assert_allclose(curve["mean"], expit(np.arange(41) / 20 - 2.4), atol=0.06)
    assert fit.contrast("39 years", "0 years").loc["difference", "lower"] > 0.15
    assert "0 years" in repr(fit)


def test_keeping_missing_values_of_a_complete_covariate_leaves_a_curve():
    fit = bnp.fit(X, Y, missing="keep", prior=bnp.Piecewise(cutoffs=0.5), **QUICK)
    assert len(fit.thresholds()) and fit.crossing()["median"].item() == pytest.approx(0.5, abs=0.03)
    assert_allclose(fit.predict([np.nan, 0.9]), [Y.mean(), 0.95], atol=0.06)


def test_a_date_may_label_its_own_clusters_and_an_offset_be_a_number():
    table = pd.DataFrame({"day": DAYS, "y": Y})
    fit = bnp.fit("day", "y", groups="day", offset=2.0, data=table, **QUICK)
    assert_allclose(fit.predict({"day": ["2024-01-05", "2024-01-25"]}), [0.05, 0.95], atol=0.15)
    fit = bnp.fit(X, Y, offset=np.log(7), **QUICK)
    assert_allclose(fit.curve([0.2, 0.8])["mean"], [0.05, 0.95], atol=0.1)


def test_two_declared_classes_are_fitted():
    fit = bnp.fit(X, np.array(["a", "b"])[Y], likelihood="categorical", **QUICK)
    assert fit.classes == ("a", "b") and fit.predict([0.9]) > 0.85


@pytest.mark.parametrize("library", [pd.DataFrame, pl.DataFrame])
def test_the_estimator_reads_dates_in_any_unit(library):
    model = bnp.PartitionClassifier(**SHORT).fit(library({"day": DAYS.to_numpy("M8[ns]")}), Y)
    new = library({"day": np.array(["2024-01-05", "2024-01-25"], "M8[ms]")})
    assert_allclose(model.predict_proba(new)[:, 1], [0.05, 0.95], atol=0.1)


@pytest.mark.parametrize(
    "table",
    [
        pd.DataFrame({"site": pd.Categorical(CODES), "x": X}),
        pl.DataFrame({"site": pl.Series(CODES.astype(str), dtype=pl.Categorical), "x": X}),
    ],
)
def test_the_estimator_keeps_categories_of_digits(table):
    model = bnp.PartitionClassifier(**SHORT, random_state=0).fit(table, BY_CODE)
    assert model.fit_.observations.covariates.columns[0].categories == ("0", "1", "2")
    assert model.score(table, BY_CODE) > 0.9


def test_searches_reach_a_priors_options_and_bagging_takes_text():
    model = bnp.PartitionClassifier(bnp.Piecewise(), **SHORT, random_state=0)
    search = GridSearchCV(model, {"prior__sigma": [1e-4, 2.0]}, cv=2, error_score="raise")
    assert search.fit(X[:, None], Y).best_estimator_.prior.sigma == 2 and model.prior.sigma == 1
    with pytest.raises(ValueError, match="has no option 'sigma'"):
        bnp.PartitionClassifier().set_params(prior__sigma=2)
    table = pd.DataFrame({"site": np.array(list("abc"))[CODES], "x": X})
    assert BaggingClassifier(model, 2).fit(table, BY_CODE).score(table, BY_CODE) > 0.9


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
def test_loo_says_how_many_draws_it_needs():
    with pytest.raises(ValueError, match="at least 25 draws"):
        bnp.fit(X, Y, **QUICK | {"draws": 20}).loo()
    assert np.isfinite(bnp.fit(X, Y, **QUICK | {"draws": 25}).loo().elpd)


def test_a_crude_curve_needs_adjusters(steps_fit):
    with pytest.raises(ValueError, match="crude=True adds the curve"):
        steps_fit.plot(crude=True)


@pytest.mark.parametrize(
    "dates",
    [
        DAYS[:2].tz_localize(datetime.timezone(datetime.timedelta(hours=-5.5))),
        DAYS[:2].tz_localize("dateutil/Europe/Oslo"),
        pd.Index(np.array(["1348-06-01", "2500-01-01"], "M8[s]")),
        pd.Index([datetime.date(1348, 6, 1), datetime.date(2500, 1, 1)]),
        pd.Index(np.array([1, 10**18 + 1], "M8[ns]")),
    ],
)
def test_a_saved_coordinate_returns_as_it_was(tmp_path, dates):
    fit = bnp.fit(X, Y, **QUICK)
    fit.idata["posterior"] = fit.idata["posterior"].to_dataset().assign_coords(day=dates)
    fit.save(tmp_path / "fit.nc")
    found = bnp.load(tmp_path / "fit.nc").idata["posterior"].indexes["day"]
    assert list(map(str, found)) == list(map(str, dates))
