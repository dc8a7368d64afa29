import pickle
import re

import arviz_stats
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import expit, logit, logsumexp
from sklearn.linear_model import LogisticRegression

import bnpclass as bnp
from bnpclass.cli import main
from bnpclass.likelihoods.binomial import LogOdds
from bnpclass.results.adjusted import loo
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.adjusted.wording import method

pytestmark = pytest.mark.filterwarnings("ignore:.*(chain|draws|sample size).*:UserWarning")
QUICK = {"draws": 150, "tune": 50, "chains": 2, "cores": 1, "random_seed": 0, "progressbar": False}
TINY = QUICK | {"draws": 30, "tune": 10, "chains": 1}
ROLES = {"adjust": ["age", "ward"], "by": "sex", "groups": "site", "offset": "known"}


def fit_tiny(table, x="dose", **options):
    return bnp.fit(x, "y", data=table, **TINY | options)


@pytest.fixture(scope="module")
def table():
    """The dose has a jump in men alone, and is confounded by age."""
    rng, n = np.random.default_rng(0), 900
    age, site = rng.normal(50, 10, n), rng.integers(15, size=n)
    frame = pd.DataFrame(
        {
            "dose": (0.04 * (age - 50) + rng.uniform(0, 4, n)).round(2),
            "age": age.round(),
            "ward": rng.choice(["<b>east", "$north$", "west"], n),
            "sex": rng.choice(["f", "m"], n),
            "site": site + 100,
            "known": rng.normal(0, 0.3, n).round(2),
        }
    )
    log_odds = 0.08 * (age - 50) + 3 * ((frame["dose"] > 2) & (frame["sex"] == "m")) - 1
    log_odds += frame["known"] + 0.8 * stats.zscore(rng.normal(size=15), ddof=1)[site]
    return frame.assign(y=(rng.random(n) < expit(log_odds)).astype(int))


@pytest.fixture(scope="module")
def fit(table):
    return bnp.fit("dose", "y", data=table, **ROLES, **QUICK)


def test_the_curve_is_the_mean_risk_with_the_exposure_and_level_set_in_every_row(fit, table):
    for sex in "fm":
        rows = fit.draws(table.assign(dose=2.5, sex=sex), standardize=False)
        assert_allclose(fit.draws([2.5]).sel(sex=sex)[..., 0], rows.mean("point"), atol=1e-5)
    assert fit.curve()["mean"].dims == ("sex", "point")


def test_the_conditional_odds_ratio_is_that_of_any_one_row(fit, table):
    rows = table.iloc[[0, 0]].assign(dose=[3.0, 1.0], sex="m")
    log_odds = logit(fit.draws(rows, standardize=False).to_numpy())
    row = fit.contrast(3.0, 1.0).loc["m", "conditional_odds_ratio"]
    assert_allclose(np.log(row["median"]), np.median(log_odds[..., 0] - log_odds[..., 1]))
    assert row["lower"] > fit.contrast(3.0, 1.0, kind="odds_ratio").loc["m"]["lower"].item()


def test_the_jump_is_found_in_its_own_level_only(fit):
    found = fit.thresholds()
    assert found.index.names[0] == "sex"
    assert list(found.index.get_level_values(0)) == ["m"]
    assert found["lower"].item() - 0.1 < 2 < found["upper"].item() + 0.1
    assert abs(fit.crossing(0.55).loc["m"]["median"].item() - 2) < 0.15
    gap = fit.difference("m", "f", [1.0, 3.0])
    assert abs(gap["mean"][0]) < 0.1 < 0.35 < gap["lower"][1]
    assert gap["probability_shapes_differ"] > 0.95


def test_levels_that_differ_only_in_height_have_the_same_shape(table):
    rng = np.random.default_rng(1)
    y = rng.random(len(table)) < expit(table["dose"] - 3 + 1.5 * (table["sex"] == "m"))
    parallel = bnp.fit("dose", "y", data=table.assign(y=y), by="sex", **QUICK)
    assert parallel.difference("m", "f")["probability_shapes_differ"] < 0.4


def test_a_binary_exposure_and_the_coefficients_match_logistic_regression(table):
    frame = table.assign(high=(table["dose"] > 2).astype(int), old=(table["age"] > 50) * 10.0)
    design = pd.get_dummies(frame[["high", "old", "ward"]], drop_first=True)
    slopes = LogisticRegression(C=1e8, tol=1e-9).fit(design, frame["y"]).coef_[0]
    result = bnp.fit("high", "y", data=frame, adjust=["old", "ward"], **QUICK)
    found = result.coefficients()
    assert list(found.index) == ["old", "ward: <b>east vs $north$", "ward: west vs $north$"]
    assert (abs(found["mean"] - slopes[1:]) < 0.35 * found["sd"]).all()
    ratio = result.contrast(1, 0).loc["conditional_odds_ratio", "median"]
    assert abs(np.log(ratio) - slopes[0]) < 0.06
    assert list(result.curve()["x"]) == [0, 1]
    with pytest.raises(ValueError, match=r"three or more values.*contrast"):
        result.thresholds()


def test_coefficients_recover_a_slope_and_the_spread_of_the_clusters(fit, table):
    found = fit.coefficients(ci_prob=0.99)
    assert found.loc["age", "lower"] < 0.08 < found.loc["age", "upper"] < 0.13
    columns = pd.get_dummies(table["site"], prefix="site").assign(
        age=table["age"] - 50, known=table["known"], jump=table.eval("dose > 2 and sex == 'm'")
    )
    regression = LogisticRegression(C=1e4, fit_intercept=False, solver="newton-cholesky")
    spread = regression.fit(columns, table["y"]).coef_[0, :15].std(ddof=1)
    assert abs(found.loc["sd(site)", "mean"] - spread) < found.loc["sd(site)", "sd"] < 0.4


def test_a_new_cluster_is_averaged_over(table):
    table = table.assign(dose=table["site"] % 4)
    fit = fit_tiny(table, groups="site")
    row, trace = table.iloc[:1].assign(site=100), fit.idata["posterior"]
    rest = logit(fit.draws(row, standardize=False)[..., 0]) - trace["cluster_effects"][..., 0]
    z = xr.DataArray(stats.norm.ppf((np.arange(2000) + 0.5) / 2000), dims="z")
    expected = expit(rest + trace["cluster_sd"][..., 0] * z).mean()
    with pytest.warns(UserWarning, match="a new cluster"):
        assert_allclose(fit.predict(row.assign(site="new")), float(expected), atol=1e-4)


def test_predict_wants_whole_rows(fit, table):
    with pytest.raises(ValueError, match=r"needs a table.*use curve\(\)"):
        fit.predict([1.0, 2.0])
    with pytest.raises(ValueError, match="no column 'age'"):
        fit.predict(table.drop(columns="age"))


def test_weights_stand_for_repeated_rows(table):
    frame = table[:60].assign(w=np.arange(60) % 3 + 1)
    result = fit_tiny(frame, adjust="age", weights="w")
    repeated = frame.loc[frame.index.repeat(frame["w"])].assign(dose=2.0)
    assert_allclose(result.curve([2.0])["mean"], result.predict(repeated).mean(), atol=1e-5)


def test_a_saved_or_pickled_fit_gives_the_same_numbers(fit, table, tmp_path):
    fit.save(tmp_path / "fit.nc")
    for copy in (bnp.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(fit))):
        xr.testing.assert_identical(copy.curve([1.0, 3.0]), fit.curve([1.0, 3.0]))
        pd.testing.assert_frame_equal(copy.coefficients(), fit.coefficients())
        assert_allclose(copy.predict(table[:5]), fit.predict(table[:5]), rtol=1e-14)


@pytest.mark.filterwarnings("ignore:Estimated shape")
def test_loo_says_what_it_leaves_out(fit):
    rows, clusters = fit.loo(), fit.loo(leave_out="site")
    assert (rows.leave_out, rows.n_data_points, clusters.n_data_points) == ("rows", 900, 15)
    assert "one row at a time" in str(rows)
    assert "one cluster of site" in repr(clusters)
    assert rows.elpd - 40 < clusters.elpd < rows.elpd
    assert len(arviz_stats.compare({"a": rows, "b": fit.loo()})) == 2


def test_a_cluster_effect_is_integrated_out_accurately():
    rng, index = np.random.default_rng(0), np.repeat([0, 1, 2], [1, 5, 40])
    trials = np.where(index == 2, 50, 3)
    successes, rest = rng.binomial(trials, 0.1), rng.normal(size=(1, 46))
    members = loo.sparse.csr_array(np.eye(3)[index])
    target = LogOdds(1.0 * successes, 1.0 * trials)
    found = loo._integrate([target], members, rest, -np.ones((1, 3)), np.array([[1.5]]))
    grid = np.linspace(-10, 10, 8001)[:, None]
    logp = (successes * (rest + grid) - trials * np.logaddexp(0, rest + grid)) @ members
    expected = logsumexp(logp + stats.norm.logpdf(grid, 0, 1.5), axis=0) + np.log(20 / 8000)
    assert_allclose(found[0], expected, atol=1e-3)


def test_a_label_per_row_widens_the_band_of_overdispersed_counts():
    rng, x = np.random.default_rng(0), np.repeat(np.arange(4.0), 8)
    y = rng.binomial(200, expit(0.3 * x - 1 + rng.normal(0, 0.8, 32)))
    result = bnp.fit(x, y, trials=200, groups=np.arange(32), **QUICK)
    assert not [text for text in result.warnings if "groups=" in text]
    assert 0.5 < result.coefficients().loc["sd(groups)", "mean"] < 1.1
    interval = result.contrast(3, 0).loc["conditional_odds_ratio"]
    assert np.log(interval["upper"] / interval["lower"]) > 0.8  # a binomial fit gives 0.25


def test_scatter_is_extra_variation_and_takes_no_pieces():
    rng = np.random.default_rng(3)
    x, z, noise = rng.normal(size=(3, 25))
    y = rng.binomial(300, expit(0.5 * x + 0.6 * noise))
    result = bnp.fit(x, y, adjust=z, trials=300, **QUICK)
    assert result.thresholds().empty and "The counts vary more" in repr(result)


@pytest.mark.parametrize(
    ("change", "options", "message"),
    [
        ({}, {"adjust": "dose"}, "'dose' is given twice: as x and as adjust"),
        ({}, {"adjust": "sex", "by": "sex"}, "given twice.*own baseline"),
        ({}, {"adjust": "y"}, "given twice: as the outcome"),
        ({}, {"x": ["dose", "age"], "groups": "site"}, "one exposure"),
        ({}, {"by": ["sex", "ward"]}, "by= takes one column"),
        ({}, {"by": "age"}, "limit is 12 curves"),
        ({}, {"offset": "ward"}, "offset must be numbers"),
        ({}, {"groups": np.arange(900)}, "single yes or no"),
        ({}, {"adjust": "age", "prior": bnp.Voronoi()}, r"adjust= needs Piecewise\(\)"),
        ({}, {"adjust": "age", "method": "exact"}, "no exact solver"),
        ({"age": 3}, {"adjust": "age"}, "'age' is the same in every row"),
        ({"site": 3}, {"groups": "site"}, "one cluster"),
        ({"mg": lambda t: 1000 * t["dose"]}, {"adjust": ["age", "mg"]}, "linear function of 'mg'"),
        ({"age": lambda t: t["age"].mask(t.index < 2)}, {"adjust": "age"}, "2 in 'age'"),
        (
            {"site": lambda t: t["site"].mask(t.index < 2)},
            {"groups": "site", "missing": "keep"},
            "only adjusters",
        ),
    ],
)
def test_a_bad_role_gets_an_error_that_names_it(table, change, options, message):
    with pytest.raises(ValueError, match=message):
        fit_tiny(table.assign(**change), **options)


def test_collinear_adjusters_lose_their_coefficients_but_keep_the_curve(table):
    frame = table[:200].assign(months=12 * table["age"])
    with pytest.warns(UserWarning, match="'age', 'months' are collinear"):
        result = fit_tiny(frame, adjust=["age", "sex", "months"])
    assert list(result.coefficients()["mean"].isna()) == [True, False, True]
    alone = fit_tiny(frame, adjust=["age", "sex"]).curve([2.0])
    assert alone["lower"] < result.curve([2.0])["mean"] < alone["upper"]


def test_a_separated_category_is_marked(table):
    frame = table[:200].assign(y=lambda t: t["y"].where(t["ward"] != "west", 0))
    found = fit_tiny(frame, adjust="ward").coefficients()
    assert ["never varies" in note for note in found["note"]] == [False, True]
    with pytest.warns(UserWarning, match="never varies where 'ward' is 'west'"):
        result = fit_tiny(frame, x="ward", adjust="age")
    assert list(result.curve()["x"]) == ["$north$", "<b>east", "west"]
    assert result.curve(["west"])["mean"] < 0.05


def test_poor_overlap_is_warned_of(fit, table):
    assert not [text for text in fit.warnings if "overlap" in text]
    with pytest.warns(UserWarning, match="'dose' hardly overlaps across the values of 'sex'"):
        fit_tiny(table.assign(dose=table["dose"] + 5 * (table["sex"] == "m")), adjust="sex")
    with pytest.warns(UserWarning, match="'sex' hardly overlaps across the values of 'age'"):
        fit_tiny(table.assign(sex=table["age"] > 50), x="sex", adjust="age")


def test_missing_values_are_dropped_over_all_columns_or_kept_in_adjusters(table):
    frame = table[:200].assign(
        age=table["age"].mask(table.index < 3), ward=table["ward"].mask(table.index == 9)
    )
    with pytest.warns(UserWarning, match="Dropped 4 of 200 rows"):
        assert (
            len(fit_tiny(frame, adjust="age", groups="ward", missing="drop").observations.x) == 196
        )
    with pytest.warns(UserWarning, match="Rows that lack 'age', 'ward'"):
        kept = fit_tiny(frame, adjust=["age", "ward"], missing="keep")
    assert np.isfinite(kept.predict(frame)).all()
    assert kept.coefficients()["mean"].notna().all()


def test_dates_serve_as_exposure_and_as_adjuster(table):
    day = pd.Timestamp("2020-01-01") + pd.to_timedelta(table["dose"] * 100, "D")
    born = pd.Timestamp("2020-01-01") - pd.to_timedelta(table["age"] * 365.25, "D")
    result = fit_tiny(table.assign(day=day, born=born), x="day", adjust="born")
    assert -0.1 < result.coefficients().loc["born (per year)", "mean"] < -0.03
    assert result.contrast("2020-11-01", "2020-02-01").loc["difference", "lower"] > 0


def test_a_cutoff_gives_the_standardized_jump_exactly_there(table):
    prior = bnp.Piecewise(cutoffs=2.005, domain=(-2, 6))
    row = fit_tiny(table, adjust="age", by="sex", prior=prior).thresholds().loc["m"].iloc[0]
    assert row["lower"] == 2.005
    assert 0.25 < row["change"] < 0.7


def test_the_main_plot_shows_each_standardized_curve(fit):
    lines = fit.plot().lines
    drawn, curve = np.array([line.get_ydata() for line in lines if line.get_lw() == 2]), fit.curve()
    is_solid = ~np.isnan(drawn)  # a level's curve is dotted beyond its own data
    assert is_solid.mean() > 0.9 and curve["has_data"].values[is_solid].all()
    assert_allclose(drawn[is_solid], curve["mean"].values[is_solid])
    assert_allclose(
        fit.plot(kind="difference").lines[0].get_ydata(), fit.difference("m", "f")["mean"]
    )


@pytest.mark.filterwarnings("default:.*a new cluster")
def test_the_command_line_fits_reports_and_predicts(table, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    table[:300].to_csv("t.csv", index=False)
    flags = "--adjust age --adjust ward --by sex --groups site --offset known --no-sensitivity"
    sampling = "--draws 30 --tune 10 --chains 2 --cores 1 --seed 0 --quiet"
    assert main(f"fit t.csv --x dose --y y {flags} {sampling} --out out".split()) == 0
    result, curve = bnp.load("out/fit.nc"), pd.read_csv("out/curve.csv")
    assert_allclose(curve.query("sex == 'm'")["mean"], result.curve()["mean"].sel(sex="m"))
    page = re.sub(r"base64,[^\"]*", "", (tmp_path / "out/report.html").read_text())
    for text in ["adjusted for age and ward", "does not prove cause", "15 clusters of site differ"]:
        assert text in page
    assert "<b>east" not in page
    rows = table[:4].assign(site=[100, 101, 7, 8])
    rows.to_csv("new.csv", index=False)
    assert main(["predict", "out", "new.csv", "--out", "p.csv", "--quiet"]) == 0
    assert_allclose(pd.read_csv("p.csv")["mean"], result.predict(rows))


@pytest.mark.slow
def test_every_kind_of_plot_and_the_sensitivity_serve_each_level(table):
    result = fit_tiny(table[:300], **ROLES)
    for kind in ("draws", "decomposition", "jumps", "count", "sensitivity"):
        assert [ax.get_title() for ax in result.plot(kind=kind).flat] == ["sex f", "sex m"]
    assert len(result.plot(kind="coefficients").get_yticks()) == 3
    assert result.plot(kind="calibration").get_xlabel() == "predicted rate"
    changes = result.sensitivity(priors={"line": bnp.Piecewise(n_pieces=0)})
    assert changes.loc[("m", "as fitted"), "max_change"] == 0
    assert changes.loc[("m", "line"), "max_change"] > 0


@pytest.mark.slow
def test_the_model_has_the_fits_likelihood_and_its_posterior(table):
    frame = table[:150]
    result = bnp.fit("dose", "y", data=frame, **ROLES, **QUICK | {"draws": 500})
    with result.model:
        pointwise = pm.compute_log_likelihood(
            result.idata.isel(draw=slice(20)), extend_inferencedata=False, progressbar=False
        )
        idata = pm.sample(150, tune=100, chains=2, cores=1, random_seed=0, progressbar=False)
    logp = result.idata["sample_stats"]["observed_logp"][:, :20]
    assert_allclose(pointwise["y"].sum(axis=2), logp)
    ours, theirs = (trace["posterior"]["cluster_sd"] for trace in (result.idata, idata))
    assert abs(ours.mean() - theirs.mean()) < 0.5 * ours.std()
    with pytest.raises(ValueError, match="cannot be wrapped again"):
        bnp.Fit.from_model(result.model, idata)


def test_an_unadjusted_fit_names_the_option_that_it_lacks(steps_fit):
    with pytest.raises(ValueError, match="adjust="):
        steps_fit.coefficients()
    with pytest.raises(ValueError, match="by="):
        steps_fit.difference("a", "b")


def test_a_label_per_row_of_a_frequency_table_is_refused():
    table = pd.DataFrame({"dose": np.repeat(range(5), 2), "y": [0, 1] * 5, "w": 50})
    with pytest.raises(ValueError, match="events and non-events the same label"):
        fit_tiny(table, weights="w", groups=np.arange(10))


def test_a_level_that_lacks_a_category_of_the_exposure_is_named(table):
    is_rare = (table["sex"] == "f") & ((table["ward"] == "west") | (table.index > 100))
    with pytest.warns(UserWarning, match="No row has sex 'f' and ward 'west'"):
        fit_tiny(table[~is_rare], "ward", by="sex")


def test_adjusters_may_be_names_and_series_and_the_method_counts_the_rows(table):
    holed = table.assign(age=table["age"].mask(table.index < 7), w=2)
    adjust = ["ward", (holed["age"] / 10).rename("decades")]
    with pytest.warns(UserWarning, match="Dropped 7"):
        fit = fit_tiny(holed, adjust=adjust, weights="w", groups="site", missing="drop")
    assert fit.observations.covariates.names == ("dose", "ward", "decades", "site")
    text = method(Standardized(fit._posterior), 0.9)
    assert "893 rows that stood for 1,786 observations" in text and "7 further rows" in text
    with pytest.raises(ValueError, match="any new label"):
        fit.predict(holed.assign(decades=5, site=np.nan))


def test_the_command_line_predicts_from_a_boolean_column(table, tmp_path):
    table = table.assign(is_old=table["age"] > 50)
    fit = fit_tiny(table, adjust="is_old")
    fit.save(tmp_path / "fit.nc")
    table[:9].to_csv(tmp_path / "new.csv", index=False)
    main(["predict", f"{tmp_path}/fit.nc", f"{tmp_path}/new.csv", f"--out={tmp_path}/out.csv"])
    assert_allclose(pd.read_csv(tmp_path / "out.csv")["mean"], fit.predict(table[:9]), atol=1e-4)
