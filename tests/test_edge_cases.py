"""Degenerate and awkward data, fitted end to end against answers known in closed form."""

import arviz_stats
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import bnpclass as bnp

OUTCOMES = np.array([0, 0, 1, 0, 0, 0, 0, 1, 1, 1, 0, 1, 1, 1, 1, 1])
POSITIONS = np.arange(len(OUTCOMES))
STEPS = bnp.StepFunction()
SHORT = {"draws": 50, "tune": 30, "chains": 2}
short_chains = pytest.mark.filterwarnings("ignore:.*(chains disagree|effective sample|too few to)")


def fit(x, y, prior=STEPS, **options):
    return bnp.fit(x, y, prior=prior, random_seed=1, progressbar=False, cores=1, **options)


def assert_mean(result, x, expected):
    """Compare within five Monte Carlo errors of the drawn heights, which overstate the mean's."""
    error = arviz_stats.mcse(result.draws(x)).to_numpy()
    assert np.all(np.abs(result.predict(x) - expected) <= 5 * error)


@pytest.fixture(scope="module")
def reference():
    return fit(POSITIONS, OUTCOMES)


@pytest.mark.parametrize("method", ["mcmc", "exact"])
@pytest.mark.parametrize(("y", "expected"), [([1], 2 / 3), ([0, 1, 0, 0, 0, 0], 2 / 8)])
@pytest.mark.slow_after_first
def test_a_single_row_or_constant_x_gives_the_beta_posterior(y, expected, method):
    result = fit(np.full(len(y), 4.2), y, method=method)
    assert_allclose(result.predict([-1, 4.2, 9]), expected)
    # Such data say nothing about the jumps.
    assert_allclose(result.count_probabilities()[:2], [0.5, 0.25], atol=0.04)


@pytest.mark.parametrize("y", [0, 1])
def test_one_class(y):
    # Two points at the ends of the domain share a cell only if there is no jump.
    shared, apart = 1 / 2 * 1 / 3, 1 / 2 * 1 / 4
    expected = (shared * 3 / 4 + apart * 2 / 3) / (shared + apart)
    assert_mean(fit([0, 1], [y, y]), [0, 1], expected if y else 1 - expected)


def test_separated_classes():
    x = np.arange(60)
    points = [5, 29, 29.5, 30, 55]
    exact = fit(x, x >= 30, method="exact").predict(points)
    assert exact[0] < 0.05 and exact[-1] > 0.95
    assert_allclose(exact + exact[::-1], 1, atol=0.01)
    assert_mean(fit(x, x >= 30), points, exact)


def test_tiny_offsets_from_a_large_value_change_nothing(reference):
    x = 1.7e9 + POSITIONS / 2**16  # each is exact in floating point
    result = fit(x, OUTCOMES)
    assert_allclose(result.predict(x), reference.predict(POSITIONS))
    assert len(result.summary()) == len(reference.summary())


@pytest.mark.parametrize("zone", [None, "Asia/Kolkata"])
@pytest.mark.slow_after_first
def test_dates_give_results_in_dates(reference, zone, tmp_path):
    days = pd.date_range("2024-01-01", periods=len(OUTCOMES), tz=zone)
    fit(days, OUTCOMES).save(tmp_path / "fit.nc")
    result = bnp.load(tmp_path / "fit.nc")
    assert_allclose(result.predict(days), reference.predict(POSITIONS))
    assert_allclose(result.predict("2024-01-03"), reference.predict(2))
    grid = pd.DatetimeIndex(result.curve()["x"].to_numpy())
    assert (grid[0], grid[-1]) == (days[0], days[-1])


@pytest.mark.parametrize(
    ("x", "domain"),
    [
        (pd.date_range("2024-01-02", periods=3), ("2024-01-01", "2024-01-05")),
        (pd.to_timedelta([1, 2, 3], unit="D"), pd.to_timedelta([0, 4], unit="D")),
    ],
)
@pytest.mark.slow_after_first
def test_a_domain_is_in_the_units_of_x(x, domain, tmp_path):
    expected = fit([1, 2, 3], [0, 1, 1], prior=bnp.StepFunction(domain=(0, 4)), method="exact")
    prior = bnp.StepFunction(domain=tuple(domain))
    fit(x, [0, 1, 1], prior=prior, method="exact").save(tmp_path / "fit.nc")
    assert_allclose(bnp.load(tmp_path / "fit.nc").predict(x), expected.predict([1, 2, 3]))


def test_x_outside_a_given_domain_is_refused():
    with pytest.raises(ValueError, match=r"outside the domain \(0, 10\) in 5 of 16 rows"):
        fit(POSITIONS, OUTCOMES, prior=bnp.StepFunction(domain=(0, 10)))


def test_rows_without_trials_change_nothing():
    plain = fit([0, 1, 3], [1, 4, 0], trials=5, method="exact")
    padded = fit([0, 1, 2, 3], [1, 4, 0, 0], trials=[5, 5, 0, 5], method="exact")
    assert_allclose(padded.predict([0, 2, 3]), plain.predict([0, 2, 3]))


def test_text_covariate_gives_each_category_its_rate():
    sites, successes = ["north", "east", "south"], np.array([20, 100, 180])
    result = fit(sites, successes, bnp.Voronoi(), trials=200)
    assert_mean(result, sites, (successes + 1) / 202)
    assert_array_equal(result.predict("east"), result.predict(sites)[1:2])
    with pytest.raises(ValueError, match="never saw: 'west'"):
        result.predict("west")


AWKWARD = {
    "one row": ([4.2], [1], None),
    "three rows": ([1, 2, 3], [0, 1, 1], None),
    "no events": (POSITIONS, 0 * OUTCOMES, None),
    "only events": ([0, 1], [1, 1], None),
    "a constant": (np.full(16, 4.2), OUTCOMES, None),
    "two values": (POSITIONS > 7, OUTCOMES, None),
    "separated": (POSITIONS, POSITIONS > 7, None),
    "no trials": ([0, 1, 2], [0, 0, 0], 0),
    "a row without trials": ([0, 1, 2, 3], [1, 4, 0, 0], [5, 5, 0, 5]),
    "many trials": ([0, 1, 2], [10**10, 2 * 10**10, 0], 10**11),
    "dates": (pd.date_range("2024-01-01", periods=16, tz="Asia/Kolkata"), OUTCOMES, None),
    "durations": (pd.to_timedelta(POSITIONS, unit="D"), OUTCOMES, None),
    "huge": (1e300 * POSITIONS, OUTCOMES, None),
    "tiny": (1e-300 * POSITIONS, OUTCOMES, None),
    "huge and skewed": (1e290 * 3.0**POSITIONS, OUTCOMES, None),
    "tiny and skewed": (1e-300 * 3.0**POSITIONS, OUTCOMES, None),
    "offset": (1.7e9 + POSITIONS / 2**16, OUTCOMES, None),
    "a category": (list("abcd") * 4, OUTCOMES, None),
    "one level": (["a"] * 16, OUTCOMES, None),
    "many levels": (list("abcdefghijkl"), np.arange(12), 20),
    "a table of one row": ([[1.0, 2.0]], [1], None),
    "a table of constants": (np.ones((16, 2)), OUTCOMES, None),
    "a table without trials": (np.eye(3), [0, 0, 0], 0),
    "a table of extremes": (np.outer(POSITIONS, [1e300, 1e-300]), OUTCOMES, None),
}


@short_chains
@pytest.mark.filterwarnings("ignore:The data hold no trials")
@pytest.mark.parametrize("case", AWKWARD)
def test_the_default_takes_awkward_data(case, tmp_path):
    x, y, trials = AWKWARD[case]
    result = fit(x, y, None, trials=trials, **SHORT)
    assert "Fit of Piecewise()" in repr(result)
    curve = result.curve(x)
    assert np.all(
        (curve["lower"] >= 0) & (curve["lower"] <= curve["upper"]) & (curve["upper"] <= 1)
    )
    totals = np.broadcast_to(1 if trials is None else trials, len(y))
    error = abs(curve["mean"].to_numpy() @ totals - np.sum(y))
    assert error <= totals.sum() ** 0.5  # two binomial standard errors at most
    result.save(tmp_path / "fit.nc")
    assert_allclose(bnp.load(tmp_path / "fit.nc").predict(x), curve["mean"], rtol=1e-5)


@short_chains
@pytest.mark.parametrize(
    ("x", "call", "prior"),
    [
        (POSITIONS, lambda result: result.log_evidence_by_count(), "StepFunction"),
        (POSITIONS, lambda result: result.plot(kind="evidence"), "StepFunction"),
        (np.outer(POSITIONS, [1, 2]), lambda result: result.plot(kind="partitions"), "Voronoi"),
        (np.outer(POSITIONS, [1, 2]), lambda result: result.plot(kind="relevance"), "Voronoi"),
    ],
)
def test_what_the_default_lacks_names_the_prior_that_has_it(x, call, prior):
    with pytest.raises(ValueError, match=rf"prior=bnp\.{prior}\(\)"):
        call(fit(x, OUTCOMES, None, **SHORT))


@pytest.mark.parametrize("options", [{}, {"positive": "a"}, {"method": "exact"}])
def test_the_default_refuses_a_third_label(options):
    with pytest.raises(ValueError, match="likelihood='categorical'"):
        fit([1, 2, 3], list("abc"), None, **options)


@short_chains
@pytest.mark.parametrize("options", [{"likelihood": "categorical"}, {"missing": "keep"}])
def test_several_classes_on_request(options):
    assert fit(range(9), list("abc") * 3, None, **options, **SHORT).classes == tuple("abc")


def test_the_exact_method_selects_a_step_function():
    assert "Fit of StepFunction()" in repr(fit(POSITIONS, OUTCOMES, None, method="exact"))
    with pytest.raises(ValueError, match="one complete covariate"):
        fit(np.eye(3), [0, 1, 1], None, method="exact")
