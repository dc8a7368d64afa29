import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import optimize, stats
from scipy.special import expit, logit
from sklearn import metrics as sk
from sklearn.linear_model import LogisticRegression

import bnpclass as bnp
from bnpclass.results.prediction import left_out, metrics

QUICK = {"chains": 1, "draws": 400, "random_seed": 0, "progressbar": False}
pytestmark = pytest.mark.filterwarnings("ignore:.*(One chain|converged|R-hat|effective sample)")


def simulate(n, seed):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"dose": rng.integers(0, 12, n), "site": rng.integers(0, 12, n)})
    is_well = rng.random(n) < expit(0.4 * frame.dose - 2.5)
    return frame.assign(state=np.where(is_well, "well", "ill"), is_well=is_well)


def tally(frame):
    return frame.groupby("dose").is_well.agg(cured="sum", treated="size").reset_index()


@pytest.fixture(scope="module")
def fit():
    return bnp.fit("dose", "state", positive="well", data=simulate(300, 0), **QUICK)


@pytest.fixture(scope="module")
def new():
    return simulate(500, 1)


def test_the_measures_are_those_of_scikit_learn(fit, new):
    table, p, y = fit.validate(new), fit.predict(new), new.is_well
    slope = LogisticRegression(C=1e12, tol=1e-10).fit(logit(p)[:, None], y).coef_.item()
    shift = optimize.brentq(lambda a: np.mean(y - expit(a + logit(p))), -5, 5)
    scores = [score(y, p) for score in (sk.roc_auc_score, sk.brier_score_loss, sk.log_loss)]
    assert_allclose(table["value"], [*scores, shift, slope], atol=1e-6)
    assert (table["lower"] < table["value"]).all() and (table["value"] < table["upper"]).all()
    assert_allclose(fit.validate(new.dose.to_numpy(), new.state.to_numpy()), table)
    false, true = fit.plot(kind="roc", data=new).lines[0].get_data()
    assert sk.auc(false, true) == pytest.approx(scores[0])


@pytest.mark.parametrize(
    "measure",
    [
        metrics.brier,
        metrics.log_loss,
        metrics.calibration_intercept,
        metrics.calibration_slope,
        lambda rows: metrics.auc(rows, metrics.place(rows)),
        lambda rows: metrics.net_benefit(rows, 0.3, rows.risks >= 0.3),
    ],
)
def test_a_linearization_is_the_derivative_in_the_weights(measure):
    rng = np.random.default_rng(0)
    risks, weights, change = rng.integers(1, 9, 60) / 10, rng.random(60), 1e-6 * rng.normal(size=60)
    y = rng.random(60) < risks
    before, after = (
        measure(metrics.Scored(risks, w * y, w * ~y)) for w in (weights, weights * (1 + change))
    )
    assert after.value - before.value == pytest.approx(before.effects @ change, rel=1e-3)


def test_counts_and_frequencies_are_judged_like_their_rows(fit, new):
    frequencies = new.value_counts(["dose", "state"]).reset_index()
    for judge in (fit.validate, lambda *a, **k: fit.decide([0.2, 0.5], *a, **k).iloc[:, :-1]):
        assert_allclose(judge(frequencies, weights="count"), judge(new))
        assert_allclose(judge(tally(new), "cured", trials="treated"), judge(new))


def test_a_decision_counts_the_rows_on_each_side(fit, new):
    table = fit.decide([0.3, 0.999], new)
    row, acts = table.loc[0.3], fit.predict(new) >= 0.3
    tn, fp, fn, tp = sk.confusion_matrix(new.is_well, acts).ravel()
    expected = [tp / (tp + fn), tn / (tn + fp), tp / (tp + fp), tn / (tn + fn)]
    assert_allclose(list(row[["sensitivity", "specificity", "ppv", "npv"]]), expected)
    assert row.net_benefit == pytest.approx((tp - fp * 3 / 7) / 500)
    assert row.net_benefit_all == pytest.approx((tp + fn - (fp + tn) * 3 / 7) / 500)
    for risk, found in [(0.3, tp), (0.999, 0)]:
        wilson = stats.binomtest(found, tp + fn).proportion_ci(0.9, "wilson")
        ends = table.loc[risk, ["sensitivity_lower", "sensitivity_upper"]]
        assert_allclose(list(ends), wilson, atol=1e-12)
    assert row.cutoff_side == "above"
    assert fit.predict([row.cutoff]).item() == pytest.approx(0.3, abs=0.02)
    assert table.loc[0.999, ["ppv", "cutoff"]].isna().all()


def test_left_out_figures_are_those_of_exact_refits():
    counts = pd.DataFrame({"dose": [0, 1, 2, 3], "cured": [3, 5, 4, 9], "treated": [12] * 4})
    options = QUICK | {"method": "exact", "trials": "treated", "draws": 3000}
    fit = bnp.fit("dose", "cured", data=counts, **options)

    def without(events=(), others=()):
        ones, zeros = (np.isin(counts.dose, each) * 1 for each in (events, others))
        rest = counts.assign(cured=counts.cured - ones, treated=counts.treated - ones - zeros)
        return bnp.fit("dose", "cured", data=rest, **options | {"draws": 2}).predict(counts)

    ones, zeros = counts.cured.to_numpy(), (counts.treated - counts.cured).to_numpy()
    brier = sum(
        ones[i] * (1 - without([i])[i]) ** 2 + zeros[i] * without([], [i])[i] ** 2 for i in range(4)
    )
    wins = sum(
        ones[i] * zeros[j] * (0.5 if i == j else np.diff(without([i], [j])[[j, i]]).item() > 0)
        for i, j in np.ndindex(4, 4)
    )
    table = fit.validate()["value"]
    assert table.brier == pytest.approx(brier / 48, abs=0.002)
    assert table.auc == pytest.approx(wins / ones.sum() / zeros.sum())
    assert fit.validate(counts).loc["brier", "value"] < table.brier - 0.02


def test_like_rows_tie_though_their_left_out_risks_differ(monkeypatch):
    frame = simulate(400, 2).assign(high=lambda f: 1 * (f.dose > 5))
    fit = bnp.fit("high", "is_well", data=frame, method="exact", **QUICK)
    expected = sk.roc_auc_score(frame.is_well, frame.high)
    assert fit.validate().loc["auc", "value"] == pytest.approx(expected)
    rates = fit.plot(kind="reliability").lines[0].get_ydata()
    assert_allclose(rates, frame.groupby("high").is_well.mean())
    monkeypatch.setattr(left_out, "N_PARTNERS", 200)
    assert fit.validate().loc["auc", "value"] == pytest.approx(expected, abs=0.003)


def test_classes_are_judged_against_the_rest_and_together(new):
    def graded(frame):
        return frame.assign(grade=np.where(frame.site < 4, "away", frame.state))

    fit, new = (
        bnp.fit("dose", "grade", data=graded(simulate(150, 0)), likelihood="categorical", **QUICK),
        graded(new),
    )
    values, p = fit.validate(new)["value"], fit.predict(new)
    assert values["ill", "auc"] == pytest.approx(sk.roc_auc_score(new.grade == "ill", p[:, 1]))
    overall = values["all classes"]
    assert overall.auc == pytest.approx(sk.roc_auc_score(new.grade, p, multi_class="ovr"))
    assert overall.log_loss == pytest.approx(sk.log_loss(new.grade, p))
    assert overall.brier == pytest.approx(((pd.get_dummies(new.grade) - p) ** 2).sum(axis=1).mean())
    left = fit.validate().loc[("all classes", "log_loss"), "value"]
    assert left == pytest.approx(-fit.loo().elpd / 150, abs=1e-3)
    assert "away" not in fit.decide(0.3, new[new.grade != "away"]).index.unique("class")
    assert fit.plot(kind="decision", data=new, risk=[0.2, 0.4]).size == 3
    assert "well" in fit.plot(kind="calibration", data=new, label="well").get_title()
    with pytest.raises(ValueError, match=r"classes that the fit never saw.*'gone'"):
        fit.validate(new.replace("away", "gone"))


def test_new_clusters_are_the_units_of_the_intervals(new):
    # Six doses get no extra effects, which `loo` would condition on and predictions average over.
    train = simulate(200, 0).assign(dose=lambda rows: rows.dose // 2 * 2)
    fit = bnp.fit("dose", "is_well", groups="site", data=train, **QUICK)
    new = new.assign(site=new.site + 100)
    with pytest.warns(UserWarning, match="a new cluster"):
        once, repeated = fit.validate(new), fit.validate(pd.concat([new] * 4))
    assert_allclose(repeated, once)
    assert fit.validate().loc["log_loss", "value"] == pytest.approx(-fit.loo().elpd / 200)


@pytest.mark.filterwarnings("ignore:.*sway the fit")  # as two of 30 batches may
def test_a_batch_is_left_out_whole():
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(30), "batch": range(30), "n": 200})
    effects = rng.normal(0, 1.5, 30)
    effects -= np.polyval(np.polyfit(frame["x"], effects, 3), frame["x"])  # so that x tells nothing
    frame["y"] = rng.binomial(200, expit(effects))
    fit = bnp.fit("x", "y", trials="n", groups="batch", data=frame, **QUICK)
    assert fit.validate(frame).loc["auc", "value"] > 0.75
    auc = fit.validate().loc["auc"]
    assert auc.value < 0.6 and auc.upper - auc.lower > 0.1


def test_bad_requests_name_their_remedy(fit, new):
    holed = new.assign(dose=new.dose.mask(new.index < 5))
    for call, message in [
        (lambda: fit.validate(new[["dose"]]), "no column 'state'.*y="),
        (lambda: fit.validate(new.replace("well", "fine")), "must hold 'well'"),
        (lambda: fit.validate(new[new.is_well]), "with and without the event"),
        (lambda: fit.validate(new[:0]), "empty"),
        (lambda: fit.validate(holed), "5 in 'dose'.*missing='drop'"),
        (lambda: fit.validate(y="state"), "pass those as data="),
        (lambda: fit.validate(new, new.state[:9]), "lengths differ"),
        (lambda: fit.decide(20, new), "between 0 and 1"),
        (lambda: fit.decide(new), "not a table"),
        (
            lambda: bnp.fit("dose", "site", data=new, likelihood="poisson", **QUICK).validate(),
            "loo",
        ),
    ]:
        with pytest.raises(ValueError, match=message):
            call()
    with pytest.warns(UserWarning, match="Dropped 5 of 500"):
        assert_allclose(fit.validate(holed, missing="drop"), fit.validate(new[5:]))


def test_a_saved_fit_knows_its_columns(new, tmp_path):
    fit = bnp.fit("dose", "cured", trials="treated", data=tally(new), method="exact", **QUICK)
    fit.save(tmp_path / "fit.nc")
    table = bnp.load(tmp_path / "fit.nc").validate(tally(new))
    assert_allclose(table, fit.validate(new, "is_well", trials=1))
    with pytest.raises(ValueError, match=r"no column 'treated'.*may be 1"):
        fit.validate(new, "is_well")
