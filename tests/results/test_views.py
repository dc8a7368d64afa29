"""One `Fit` serves every kind of outcome and of encoding. Saved fits supply the draws."""

import re
import warnings
from dataclasses import fields, replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import bnpclass as bnp
from bnpclass.cli.arguments import build_parser
from bnpclass.likelihoods.table import LIKELIHOODS
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.checks.dispersion import overdispersion
from bnpclass.results.diagnostics import advice
from tests.data.record_kinds import FOLDER, make_frame

pytestmark = pytest.mark.filterwarnings("ignore:.*(Pareto|shape parameter)")
FRAME = make_frame()
N_TOWNS = 3000


def load(kind):
    return bnp.load(FOLDER / f"format_2_pymc6_{kind}.nc")


def report_text(fit, folder):
    fit.report(folder / "report.html", sensitivity=False)
    page = (folder / "report.html").read_text(encoding="utf-8")
    return re.sub(r"(?s)<style.*?</style>|<[^>]*>", " ", page)


def derived(family, **methods):
    """Return the same family with some methods replaced."""
    options = {field.name: getattr(family, field.name) for field in fields(family)}
    return type("StandIn", (type(family),), methods)(**options)


def as_counts(kind):
    """Read a saved fit's log odds as log rates, and simulate counts that have those rates."""
    posterior = load(kind)._posterior
    family = replace(posterior.family, likelihood_name="poisson")
    rates = family.mean(posterior.draws, posterior.observations.x)
    counts = np.random.default_rng(0).poisson(rates)
    data = replace(posterior.observations, successes=counts, likelihood="poisson", classes=())
    return bnp.Fit(replace(posterior, family=family, observations=data))


@pytest.mark.parametrize("kind", ["cutoffs", "holes", "groups", "arms"])
def test_the_report_of_counts_has_no_word_of_the_binomial(kind, tmp_path, monkeypatch):
    monkeypatch.setattr(Standardized, "crude", lambda self: self)
    fit = as_counts(kind)
    fit.warnings = []
    text = report_text(fit, tmp_path).split("Diagnostics")[0].replace("90%", "").replace("98%", "")
    text = re.sub("(?i)from even odds|NegativeBinomial", "", text)
    assert not re.findall(r"(?i)%|percentage|odds|risk|logistic|binomial|trials", text)
    assert "rate of y" in text


def test_statements_of_counts_are_on_their_scale():
    fit = as_counts("cutoffs")
    rates = fit.draws([0.9, 0.1]).to_numpy().reshape(-1, 2)
    table = fit.contrast(0.9, 0.1)
    assert list(table.index) == ["difference", "rate_ratio"]
    assert table["rate_a"].iloc[0] == pytest.approx(rates[:, 0].mean()) and rates[:, 0].mean() > 1
    assert table.loc["rate_ratio", "median"] == pytest.approx(np.median(np.divide(*rates.T)), 0.1)
    assert 0.3 < fit.crossing(1.5)["median"].item() < 0.7
    assert fit.plot().get_ylim()[1] > rates[:, 0].mean()
    with pytest.raises(ValueError, match="one of difference, rate_ratio"):
        fit.contrast(0.9, 0.1, kind="odds_ratio")
    with pytest.raises(ValueError, match="above 0"):
        fit.crossing(-1)


def test_counts_are_scored_and_replicated_by_their_likelihood():
    fit = as_counts("holes")
    rates, counts = fit.draws(FRAME).to_numpy(), fit.observations.successes
    idata = fit.posterior_predictive()
    assert_allclose(idata["log_likelihood"]["y"], stats.poisson.logpmf(counts, rates))
    assert idata["posterior_predictive"]["y"].mean() == pytest.approx(rates.mean(), rel=0.05)
    assert fit.loo().elpd < stats.poisson.logpmf(counts, rates.mean(axis=(0, 1))).sum()
    assert fit.dependence("x")["mean"].max() > 1
    assert fit.importance().index[0] == "x"


def test_adjusted_counts_give_rate_ratios_and_integrate_their_clusters_out():
    # Leaving out needs a posterior that was drawn from these very counts.
    counts = np.random.default_rng(0).poisson(np.exp(FRAME["x"]))
    options = {"chains": 1, "draws": 200, "tune": 50, "random_seed": 0, "progressbar": False}
    with pytest.warns(UserWarning):
        fit = bnp.fit(
            "x", "y", data=FRAME.assign(y=counts), groups="site", likelihood="poisson", **options
        )
    assert fit.contrast(0.9, 0.1).index[-1] == "conditional_rate_ratio"
    assert {"rate_ratio", "rate_ratio_lower"} <= set(fit.coefficients())
    assert fit.loo(leave_out="site").elpd == pytest.approx(fit.loo().elpd, rel=0.3)


@pytest.mark.parametrize(("n_values", "n_rows"), [(4, 80), (60, 60), (2000, 2000)])
@pytest.mark.parametrize("level", [2, 40, 5000])
def test_overdispersed_counts_are_warned_of_and_others_are_not(n_values, n_rows, level):
    base, rng = as_counts("cutoffs")._posterior, np.random.default_rng(0)
    x = np.resize(np.linspace(0, 1, n_values), n_rows)
    rates = level * np.exp(0.5 * x + 0.6 * (x > 0.5))

    def given(rates):
        counts, trials = rng.poisson(rates), np.ones(n_rows, int)
        data = replace(base.observations, x=x[:, None], successes=counts, trials=trials)
        return replace(base, observations=data)

    assert sum(bool(overdispersion(given(rates))) for _ in range(20)) <= 1
    scattered = given(rng.gamma(rates / 8, 8))
    assert "times as much as Poisson counts" in advice(scattered)[-1]


def test_thousands_of_coded_levels_are_capped_and_said_to_be(tmp_path):
    posterior = load("holes")._posterior
    data, base = posterior.observations, posterior.family
    index = data.covariates.names.index("town")
    town, columns = data.covariates.columns[index], list(data.covariates.columns)
    labels = (*town.categories, *(f"t{k}" for k in range(12, N_TOWNS)))
    columns[index] = replace(town, categories=labels, is_coded=True)
    start, stop = np.flatnonzero(data.covariates.sources == index)[[0, -1]] + [0, 1]
    x = np.c_[data.x[:, :start], town.codes(data.x[:, start:stop]), data.x[:, stop:]]

    def with_flags(method):
        def replaced(_, draws, x):
            flags = town.from_codes(x[:, start] % 12)
            return method(draws, np.c_[x[:, :start], flags, x[:, start + 1 :]])

        return replaced

    coded = replace(data, x=x, covariates=replace(data.covariates, columns=tuple(columns)))
    family = derived(base, outputs=with_flags(base.outputs), predictors=with_flags(base.predictors))
    fit = bnp.Fit(replace(posterior, family=family, observations=coded))
    with pytest.warns(UserWarning, match="40 commonest of 3,000 levels.*values="):
        table = fit.dependence("town")
    pd.testing.assert_frame_equal(table[:12], bnp.Fit(posterior).dependence("town"))
    assert fit.dependence("town", values=["t2999"]).index.tolist() == ["t2999"]
    assert fit.curve(FRAME)["town"].values.tolist() == FRAME["town"].tolist()
    assert "40 commonest of 3,000" in fit.plot(features="town")[0, 0].get_xlabel()
    assert len(fit.plot(features="x", by="town")[0, 0].get_legend().get_texts()) == 6
    assert "depends" in report_text(fit, tmp_path)


def test_a_label_picks_a_class_or_a_level_alike():
    classes, by = load("classes"), load("by")
    line = classes.plot(label="top", features="x")[0, 0].lines[0]
    assert_allclose(line.get_ydata(), classes.dependence("x")["mean"].xs("top", level=1), atol=0.03)
    assert_allclose(by.plot(label="m").lines[0].get_ydata(), by.curve()["mean"].sel(sex="m"))


@pytest.mark.parametrize(
    ("kind", "call", "message"),
    [
        ("cutoffs", lambda fit: fit.plot(crude=True), "crude=True.*adjust=.*Leave it out"),
        ("by", lambda fit: fit.plot(kind="count", crude=True), "kind='curve'"),
        ("cutoffs", lambda fit: fit.plot(label="a"), "label= picks a class"),
        ("by", lambda fit: fit.plot(label="x"), "which sex with label=, one of 'f', 'm'"),
        ("by", lambda fit: fit.plot(kind="difference", label="f"), "Leave out label="),
        ("classes", lambda fit: fit.plot(kind="surface"), "which class with label="),
        ("cutoffs", lambda fit: fit.plot(kind="coefficients"), "needs a fit with adjust="),
        ("groups", lambda fit: fit.plot(kind="difference"), "needs a fit with by="),
        ("groups", lambda fit: fit.plot(kind="surface"), "For this fit, kind must be"),
        ("holes", lambda fit: fit.loo(leave_out="town"), "names clusters.*groups="),
    ],
)
def test_an_option_that_does_not_apply_says_why(kind, call, message):
    with pytest.raises(ValueError, match=message):
        call(load(kind))


def test_the_crude_fit_drops_the_adjusters_alone():
    crude = Standardized(load("groups")._posterior).crude()
    assert crude.roles.names == ("x", "w", "site", "ward") and crude.crude() is None
    with pytest.warns(UserWarning, match="This fit has none"):
        bnp.Fit(crude.posterior).plot(crude=True)


@pytest.mark.parametrize("name", LIKELIHOODS)
def test_the_command_line_offers_every_likelihood(name):
    words = f"fit t.csv --x a --y b --likelihood {name}".split()
    assert build_parser().parse_args(words).likelihood == name


def test_the_axis_holds_the_crude_curve():
    rng = np.random.default_rng(0)
    age = rng.normal(size=400)
    x, y = age + 0.5 * rng.normal(size=400), rng.random(400) < 0.02 + 0.9 * (age > 1)
    options = {"draws": 40, "tune": 40, "chains": 1, "random_seed": 0, "progressbar": False}
    with warnings.catch_warnings(action="ignore"):
        ax = bnp.fit(x, y, adjust=age, **options).plot(crude=True)
    [crude] = (line.get_ydata() for line in ax.lines if line.get_label() == "crude")
    assert ax.get_ylim()[1] >= crude.max() > 0.7
