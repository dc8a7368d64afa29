import signal
import threading

import arviz
import arviz_plots
import arviz_stats
import numpy as np
import pymc as pm
import pytensor
import pytest
from scipy import stats

import bnpclass as bnp
from bnpclass.partitions.transition import Transition
from tests.monte_carlo import assert_frequencies, assert_mean

DATA = bnp.datasets.simulate("steps", 120, random_seed=1)


def fit(x=DATA["x"], y=DATA["y"], **options):
    return bnp.fit(
        x, y, **{"prior": bnp.StepFunction(), "random_seed": 0, "progressbar": False, **options}
    )


def test_a_step_function_mixes_with_default_settings(steps_fit):
    count = steps_fit.summary().loc["n_jumps"]
    assert count["r_hat"] <= 1.01
    assert count["ess_bulk"] >= 1000
    assert steps_fit.warnings == []
    assert "Converged: MCMC, 4 chains of 1,000 draws" in repr(steps_fit)
    assert "Converged" in steps_fit._repr_html_()


def test_thornton_rises_from_a_third(thornton_fit):
    np.testing.assert_allclose(thornton_fit.predict([0, 2]), [211 / 623, 0.86], atol=0.01)
    assert thornton_fit.predict(-5) == thornton_fit.predict(0)


def test_the_band_is_the_quantiles_of_the_draws(steps_fit):
    x = [0.9, 0.1, 0.25]
    curve, draws = steps_fit.curve(x, ci_prob=0.8), steps_fit.draws(x)
    expected = draws.quantile([0.1, 0.9], ("chain", "draw"))
    np.testing.assert_allclose([curve["lower"], curve["upper"]], expected)
    np.testing.assert_array_equal(curve["x"], x)
    assert draws.dims == ("chain", "draw", "point")
    assert steps_fit.predict([]).shape == (0,)
    with pytest.raises(ValueError, match="ci_prob"):
        steps_fit.curve(x, ci_prob=90)


@pytest.mark.slow
def test_the_seed_alone_decides_the_draws():
    one, two = fit(cores=1), fit(cores=3)
    assert one.idata["posterior"].equals(two.idata["posterior"])
    assert not one.idata["posterior"].equals(fit(random_seed=1).idata["posterior"])


def test_posterior_predictive_means_equal_the_curve(thornton_fit):
    data = bnp.datasets.thornton()
    ours = thornton_fit.posterior_predictive()["posterior_predictive"]["y"]
    with np.errstate(all="ignore"):
        theirs = pm.sample_posterior_predictive(
            thornton_fit.idata["posterior"].to_dataset(),
            model=thornton_fit.model,
            random_seed=0,
            progressbar=False,
        ).posterior_predictive["y"]
    for simulated in (ours, theirs):
        rates = simulated.to_numpy().reshape(-1, len(data)) / data["offered"].to_numpy()
        assert_mean(rates, thornton_fit.predict(data["incentive"]))


@pytest.mark.filterwarnings("ignore:Estimated shape parameter")
@pytest.mark.slow
def test_arviz_reads_a_fit():
    steps, flat = fit(), fit(prior=bnp.StepFunction(n_jumps=0))
    idata = steps.posterior_predictive()
    az = arviz.preview if arviz.__version__.startswith("0.") else arviz
    assert "n_jumps" in az.summary(idata, var_names=["n_jumps"]).index
    assert az.plot_trace(idata, var_names=["n_jumps"]) is not None
    assert arviz_plots.plot_ppc_pava(idata, backend="matplotlib") is not None
    assert az.compare({"flat": flat.posterior_predictive(), "steps": idata}).index[0] == "steps"
    assert arviz_stats.compare({"flat": flat.loo(), "steps": steps.loo()}).index[0] == "steps"
    assert az.loo(idata) is not None
    assert arviz_stats.loo(idata).elpd == pytest.approx(steps.loo().elpd, abs=0.5)


def test_loo_matches_exact_refits():
    x, y, trials = np.linspace(0.1, 0.9, 8), np.array([0, 1, 0, 1, 3, 2, 3, 3]), np.full(8, 3)
    prior = bnp.StepFunction(domain=(0, 1))

    def evidence(rows):
        options = {"prior": prior, "method": "exact", "draws": 1}
        return fit(x[rows], y[rows], trials=trials[rows], **options).log_evidence

    expected = [evidence(slice(None)) - evidence(np.arange(8) != row) for row in range(8)]
    expected += stats.binom.logpmf(y, 3, 0.5) + 3 * np.log(2)
    # Weights with a coefficient of variation below 1.5 give each log a standard error below 0.025.
    np.testing.assert_allclose(
        fit(x, y, trials=trials, prior=prior).loo().elpd_i, expected, atol=0.1
    )


@pytest.mark.slow
def test_fit_with_a_hyperprior():
    with pm.Model():
        prior = bnp.StepFunction(n_jumps=pm.Binomial.dist(4, pm.Beta("p", 1, 1)), domain=(0, 1))
    interpreted = pytensor.config.change_flags(mode="FAST_COMPILE")
    with interpreted, np.errstate(all="ignore"), pytest.warns(UserWarning, match="Fit again"):
        result = fit([0.5], [1], prior=prior, chains=1, draws=1000, tune=100)
    assert_frequencies(result.idata["posterior"]["n_jumps"], np.full(5, 0.2))
    np.testing.assert_allclose(result.count_probabilities()["prior"], 0.2, atol=0.045)
    assert "p" in result.summary().index


def test_short_chains_warn_with_a_remedy():
    with pytest.warns(UserWarning, match="more draws"):
        assert "Warning" in repr(fit(draws=30))


def test_a_miscoded_value_is_noticed():
    x = np.append(DATA["x"][:-1], 9999)
    with pytest.warns(UserWarning, match="miscoded value"):
        fit(x, method="exact", draws=5)
    assert fit(x, prior=bnp.StepFunction(scale="rank")).warnings == []


@pytest.mark.parametrize("prior", [bnp.StepFunction(), bnp.Dyadic()])
def test_a_miscoded_dose_in_a_short_table(prior):
    with pytest.warns(UserWarning, match="miscoded value"):
        fit([0, 1, 2, 4, 9999], [2, 4, 6, 8, 5], trials=10, prior=prior, method="exact", draws=5)


def test_a_thinned_trace_can_be_wrapped_again(steps_fit):
    thinned = steps_fit.idata.isel(draw=slice(None, None, 2))
    again = bnp.Fit.from_model(steps_fit.model, thinned)
    assert_mean(again.draws([0.1, 0.9]).to_numpy().reshape(-1, 2), steps_fit.predict([0.1, 0.9]))


def test_a_rare_outcome_names_the_base_rate():
    x, y = np.arange(20), np.full(20, 5)
    with pytest.warns(UserWarning, match="base_rate='auto'"):
        fit(x, y, trials=1000, method="exact", draws=5)
    for rate, events, expected in [(0.005, y, 101 / 20_200), (0.995, 1000 - y, 1 - 101 / 20_200)]:
        prior = bnp.StepFunction(base_rate=rate, n_jumps=0)
        result = fit(x, events, trials=1000, prior=prior, method="exact", draws=5)
        assert result.predict(3) == pytest.approx(expected)


def test_arrays_that_cannot_fit_are_refused(steps_fit):
    with pytest.raises(ValueError, match=r"predict\(\) or curve\(\)"):
        steps_fit.draws(np.zeros(200_000))
    with pytest.raises(ValueError, match="fewer draws"):
        fit(draws=10**9)
    with pytest.raises(ValueError, match="fewer draws"):
        fit(draws=10**9, method="exact")


@pytest.mark.parametrize(
    "options", [{"draws": 0}, {"chains": 1.5}, {"method": "nuts"}, {"random_seed": -1}]
)
def test_bad_settings_are_named(options):
    with pytest.raises(ValueError, match=next(iter(options))):
        fit(**options)


@pytest.fixture
def interruptible():
    """A process that a shell starts in the background ignores Ctrl-C."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


@pytest.mark.parametrize("error", [KeyboardInterrupt, ZeroDivisionError])
def test_an_interrupt_or_error_leaves_no_thread(monkeypatch, interruptible, error):
    original, calls = Transition.__call__, []

    def interrupted(*arguments):
        calls.append(None)
        if len(calls) == 500:
            if error is not KeyboardInterrupt:
                raise error
            signal.raise_signal(signal.SIGINT)
        return original(*arguments)

    monkeypatch.setattr(Transition, "__call__", interrupted)
    before = set(threading.enumerate())
    with pytest.raises(error):
        fit(draws=100_000, prior=bnp.StepFunction(max_jumps=10))
    assert set(threading.enumerate()) <= before
    assert len(calls) < 100_000
