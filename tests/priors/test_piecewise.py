import pickle

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import bnpclass as bnp
from bnpclass.cli import main
from bnpclass.results.statements import forms
from bnpclass.results.statements.finding import finding
from bnpclass.results.statements.outlines import zero_bayes_factor

pytestmark = pytest.mark.filterwarnings("ignore:The (chains disagree|effective sample)")
SHORT = {"chains": 2, "cores": 1, "draws": 200, "tune": 40, "random_seed": 0, "progressbar": False}
DOSES = np.linspace(0, 10, 41)
LOG_ODDS = {
    "no change": np.full(41, -0.5),
    "straight line": 0.3 * (DOSES - 5),
    "smooth curve": 2 * np.tanh((DOSES - 5) / 2),
    "kink": -1.5 + 0.8 * np.maximum(DOSES - 4, 0),
    "jump": -1 + 0.1 * DOSES + (DOSES >= 6),
}


def fit_counts(log_odds, x=DOSES, trials=200, **options):
    """Fit the expected counts, so that the truth is what the data show."""
    events = np.rint(trials * expit(log_odds))
    return bnp.fit(x, events, trials=trials, prior=bnp.Piecewise(**options), **SHORT)


@pytest.fixture(scope="module")
def fits():
    """A corner takes far more data to show than the other forms do."""
    trials = dict.fromkeys(LOG_ODDS, 200) | {"kink": 2000}
    return {form: fit_counts(f, trials=trials[form]) for form, f in LOG_ODDS.items()}


@pytest.fixture(scope="module")
def discontinuity():
    return fit_counts(LOG_ODDS["jump"], cutoffs=[6, 3])


@pytest.mark.parametrize("form", LOG_ODDS)
def test_the_finding_names_each_form(fits, form):
    probabilities = fits[form].forms()
    assert finding(fits[form]._posterior).kind == form == probabilities.idxmax()
    assert probabilities.sum() == pytest.approx(1)
    assert_allclose(fits[form].predict(DOSES), expit(LOG_ODDS[form]), atol=0.02)
    sharp = fits[form].thresholds().query("kind in ['kink', 'jump']")
    assert list(sharp["kind"]) == [form] * (form in ("kink", "jump"))


def test_a_kink_and_a_jump_come_with_their_places(fits):
    kink, jump = (fits[form].thresholds().iloc[0] for form in ("kink", "jump"))
    assert 3 < kink["lower"] <= 4 <= kink["upper"] < 5
    assert kink["probability_kink"] > 0.5 > jump["probability_kink"]
    assert kink["probability"] > kink["prior_probability"] > 0
    assert (jump["lower"], jump["upper"]) == (5.75, 6)
    assert fits["jump"].jump_probabilities(bins=40)["probability"].argmax("bin") == 23


def test_a_kink_has_its_slopes_in_the_units_of_x(fits):
    kink = fits["kink"].thresholds().iloc[0]
    assert_allclose(
        kink[["location", "slope_before", "slope_after"]].astype(float), [4, 0, 0.8], atol=0.1
    )
    assert kink["slope_after_lower"] < 0.8 < kink["slope_after_upper"]


def test_a_sigmoid_bends_twice(fits):
    bends = fits["smooth curve"].thresholds().query("kind == 'bend'")
    assert list(np.sign(bends["slope_after"] - bends["slope_before"])) == [1, -1]


def test_a_jump_short_of_sure_is_called_probable(fits, monkeypatch):
    assert "probably" not in finding(fits["jump"]._posterior).sentences[0]
    monkeypatch.setattr(forms, "MIN_ABRUPT", 1.1)
    found = finding(fits["jump"]._posterior)
    assert found.kind == "jump" and "probably jumps" in found.sentences[0]


def test_each_cutoff_has_a_row_with_the_jump_exactly_there(discontinuity):
    placebo, real = (row for _, row in discontinuity.thresholds().iterrows())
    assert (placebo["lower"], placebo["upper"], real["lower"], real["upper"]) == (3, 3, 6, 6)
    assert placebo["change_lower"] < 0 < placebo["change_upper"]
    assert real["change"] == pytest.approx(expit(0.6) - expit(-0.4), abs=0.02)
    assert placebo["probability"] < 0.2 and real["probability"] > 0.9
    assert (placebo["trials_left"], real["trials_right"]) == (12 * 200, 17 * 200)
    assert finding(discontinuity._posterior).sentences[1].startswith("At the cutoff of 6")


def test_a_fit_is_saved_and_pickled_whole(discontinuity, tmp_path):
    discontinuity.save(tmp_path / "fit.nc")
    for copy in (bnp.load(tmp_path / "fit.nc"), pickle.loads(pickle.dumps(discontinuity))):
        pd.testing.assert_frame_equal(copy.thresholds(), discontinuity.thresholds())
        assert_allclose(copy.predict(DOSES), discontinuity.predict(DOSES), rtol=1e-12)


def test_without_pieces_it_is_logistic_regression():
    rng = np.random.default_rng(0)
    x = rng.normal(size=5000)  # enough values to be binned
    y = rng.random(5000) < expit(x - 1)
    fit = bnp.fit(x, y, prior=bnp.Piecewise(n_pieces=0, smooth=False), **SHORT)
    peer = LogisticRegression(C=1e6).fit(x[:, None], y)
    points = np.array([-1.0, 0.0, 2.0])
    assert_allclose(logit(fit.predict(points)), peer.decision_function(points[:, None]), atol=0.02)
    assert "decides in advance" in finding(fit._posterior).sentences[0]


def test_a_narrow_band_is_found():
    x = np.arange(2000)
    fit = fit_counts(logit(np.where(x == 700, 0.7, 0.2)), x, 100)
    assert_allclose(fit.predict([699, 700, 701]), [0.2, 0.69, 0.2], atol=0.02)


def test_the_savage_dickey_ratio_of_a_normal_posterior():
    draws = np.random.default_rng(0).normal(0.4, 0.2, 100_000)
    expected = np.exp(-2) / (0.2 * np.sqrt(2 * np.pi)) / 0.1
    assert zero_bayes_factor(draws, 0.1) == pytest.approx(expected, rel=0.05)


@pytest.mark.slow
def test_the_command_line_takes_a_date_as_a_cutoff(tmp_path):
    days = pd.date_range("2024-01-01", periods=40)
    table = pd.DataFrame({"day": days, "sick": np.repeat([10, 30], 20), "seen": 100})
    table.to_csv(tmp_path / "days.csv", index=False)
    flags = "--x day --y sick --trials seen --cutoff 2024-01-21"
    flags += " --draws 50 --tune 20 --chains 2 --no-sensitivity"
    assert not main(["fit", str(tmp_path / "days.csv"), *flags.split(), "--out", str(tmp_path)])
    row = bnp.load(tmp_path / "fit.nc").thresholds().iloc[0]
    assert row["lower"] == days[20] and row["change_lower"] < 0.2 < row["change_upper"]
    assert "at the cutoff 2024-01-21" in (tmp_path / "report.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"shapes": "step"}, "shapes must be some of"),
        ({"shapes": []}, "shapes must be some of"),
        ({"trend": "yes"}, "True or False"),
        ({"sigma": 0}, "sigma must be a positive"),
        ({"max_order": 4}, "1, 2 or 3"),
        ({"cutoffs": 0}, "needs data on both sides"),
        ({"cutoffs": 5, "scale": "rank"}, "continuous in x"),
    ],
)
def test_bad_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        fit_counts(LOG_ODDS["jump"], **options)


@pytest.mark.parametrize(("side", "n_before"), [("above", 4), ("below", 5)])
def test_a_value_at_a_cutoff_is_on_the_side_given(side, n_before):
    x = 0.1 * np.arange(-4, 5) + (0.1 + 0.2 - 0.3) * (1 if side == "below" else -1)
    events = np.where(np.arange(9) < n_before, 100, 400)
    prior = bnp.Piecewise(cutoffs=0, cutoff_side=side, n_pieces=0, smooth=False)
    with pytest.warns(UserWarning, match="One chain|effective sample"):
        fit = bnp.fit(x, events, trials=500, prior=prior, chains=1, draws=100, random_seed=0)
    np.testing.assert_allclose(fit.predict(x), events / 500, atol=0.02)
    row = fit.thresholds().squeeze()
    assert (row["trials_left"], row["trials_right"]) == (500 * n_before, 500 * (9 - n_before))
    assert (row["location"], row["change"]) == pytest.approx((0, 0.6), abs=0.05)
    with pytest.raises(ValueError, match="data on both sides"):
        edge = bnp.Piecewise(cutoffs=x[0 if side == "above" else -1], cutoff_side=side)
        bnp.fit(x, events, trials=500, prior=edge)
