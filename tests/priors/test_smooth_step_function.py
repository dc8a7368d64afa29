"""SmoothStepFunction through `fit`, and in a PyMC model."""

import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import special, stats

import bnpclass as bnp
from models.smooth_step_function import build_model
from tests.monte_carlo import assert_frequencies, assert_mean

pytestmark = pytest.mark.filterwarnings("ignore:.*Fit again with more draws")

X = np.array([0.0, 0.1, 0.15, 0.4, 0.7, 0.75, 1.0])
Y, TRIALS = np.array([0, 2, 1, 9, 7, 2, 3]), np.array([8, 10, 5, 10, 9, 11, 12])
QUIET = {"progressbar": False, "random_seed": 0}


def fit(x=X, y=Y, trials=TRIALS, draws=100, **options):
    prior = bnp.SmoothStepFunction(**options)
    return bnp.fit(x, y, trials=trials, prior=prior, draws=draws, tune=40, chains=2, **QUIET)


@pytest.fixture(autouse=True)
def no_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield


@pytest.mark.parametrize("options", [{}, {"scale": "rank", "base_rate": 0.3}])
def test_with_all_widths_zero_it_is_the_exact_step_function(options):
    smooth = fit(sharp_probability=1, draws=800, **options)
    prior = bnp.StepFunction(**options)
    exact = bnp.fit(X, Y, trials=TRIALS, prior=prior, method="exact", **QUIET)
    trace, points = smooth.idata["posterior"], np.linspace(0, 1, 12)
    assert not trace["widths"].any()
    assert_frequencies(trace["n_jumps"], exact.count_probabilities().to_numpy()[:8])
    assert_mean(smooth.draws(points).to_numpy().reshape(-1, 12), exact.predict(points))


@pytest.mark.parametrize("sharp", [None, 0.3])
def test_logp_is_the_stated_density(sharp):
    prior = bnp.SmoothStepFunction(max_jumps=3, sharp_probability=sharp, alpha=2, min_width=0.2)
    with pm.Model() as model:
        prior.likelihood("y", X, Y, TRIALS)
    heights, widths = np.array([0.2, 0.8, 0.3, 0.5]), np.array([0, 0.5, 1.5])
    point = {"n_jumps": 2, "jumps": [0.7, 0.3, 0.5], "widths": widths, "heights": heights}
    t = np.clip((X - 0.3) / 0.5 + 0.5, 0, 1)
    f = np.where(X >= 0.7, 0.3, 0.2 + 0.6 * (3 * t**2 - 2 * t**3))
    expected = (
        np.log(1 / 8)
        + np.log(special.beta(2, 3) if sharp is None else 0.3 * 0.7**2)
        + stats.loguniform(0.2, 2).logpdf(widths[1:]).sum()
        + stats.beta(2, 1).logpdf(heights).sum()
        + stats.binom(TRIALS, f).logpmf(Y).sum()
    )
    logp = model.compile_logp()
    assert logp(point) == pytest.approx(expected)
    assert logp(point | {"widths": np.array([0, 0.1, 1.5])}) == -np.inf


def test_forward_draws_of_widths_follow_the_prior():
    with pm.Model() as model:
        bnp.SmoothStepFunction(max_jumps=4).likelihood("y", X, Y, TRIALS)
    widths = pm.draw(model["widths"], 1000, random_seed=0)
    assert_frequencies((widths == 0).sum(axis=1), np.full(5, 0.2))
    assert stats.kstest(widths[widths > 0], stats.loguniform(0.1, 2).cdf).pvalue > 1e-4


def test_plain_sample_gives_a_fit_and_predicts_at_new_points():
    x, y = np.repeat(X, 20), np.repeat([0, 0, 0, 1, 1, 1, 1], 20)
    with build_model(x, y) as model:
        idata = pm.sample(
            200, tune=20, chains=2, cores=1, compute_convergence_checks=False, **QUIET
        )
        pm.set_data({"x": [0.05, 0.3, 0.9]})
        simulated = pm.sample_posterior_predictive(idata, **QUIET).posterior_predictive["y"]
    predicted = bnp.Fit.from_model(model, idata).predict([0.05, 0.3, 0.9])
    assert predicted[0] < 0.1 and predicted[2] > 0.9
    assert_mean(simulated.to_numpy().reshape(-1, 3), predicted)


def test_many_rows_round_the_ramps_in_the_sampler_and_the_curve_alike(tmp_path):
    data = bnp.datasets.simulate("mixed", 3000, random_seed=0)
    with pytest.warns(UserWarning, match="clearly rises"):
        result = fit(data["x"], data["y"], None, draws=10, monotone="decreasing")
    assert result._posterior.family.resolution == 512
    assert fit()._posterior.family.resolution == 0
    f = result.draws(data["x"]).to_numpy()
    logp = stats.bernoulli(f).logpmf(data["y"]).sum(axis=-1)
    np.testing.assert_allclose(result.idata["sample_stats"]["observed_logp"], logp)
    np.testing.assert_allclose(result.predict(data["x"]), f.mean(axis=(0, 1)))
    assert (np.diff(f[..., np.argsort(data["x"])]) <= 1e-12).all()
    result.save(tmp_path / "fit.nc")
    np.testing.assert_array_equal(bnp.load(tmp_path / "fit.nc").draws(data["x"]), f)


def test_dose_response_counts_give_the_ed50():
    dose = np.linspace(0, 8, 17)
    cured = np.random.default_rng(0).binomial(2000, special.expit(1.5 * (dose - 3.3)))
    result = fit(dose, cured, np.full(17, 2000), monotone="increasing")
    assert result.crossing(0.5)["median"].item() == pytest.approx(3.3, abs=0.06)


@pytest.mark.parametrize(
    ("x", "y", "trials", "expected"),
    [
        ([2.0, 2.0], [1, 2], [4, 4], 0.4),
        ([0.0, 0.5, 1.0], [0, 0, 0], [10**9] * 3, 0),
        ([0.0, 0.5, 1.0], [10**9] * 3, [10**9] * 3, 1),
    ],
)
@pytest.mark.filterwarnings("ignore:.*base_rate")
def test_extreme_data(x, y, trials, expected):
    mean = fit(x, y, trials, draws=300).predict(x)
    np.testing.assert_allclose(mean, expected, atol=0.04 if 0 < expected < 1 else 1e-8)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"monotone": True}, "'increasing' or 'decreasing'"),
        ({"sharp_probability": 1.5}, "from 0 to 1"),
        ({"min_width": 0}, "sharp_probability=1"),
        ({"min_width": 0.5, "max_width": 0.2}, "min_width < max_width"),
        ({"beta": 0.01}, "at least 0.25"),
        ({"scale": "sqrt"}, "'linear', 'log' or 'rank'"),
    ],
)
def test_bad_options(options, message):
    with pytest.raises(ValueError, match=message):
        bnp.SmoothStepFunction(**options)
