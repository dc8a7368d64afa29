"""A term on the link scale in users' own models, against exact answers."""

import re
import warnings

import arviz_stats
import numpy as np
import pymc as pm
import pytensor
import pytensor.tensor as pt
import pytest
from pymc.model.transform.optimization import freeze_dims_and_data
from pymc.sampling.mcmc import assign_step_methods
from pytensor.compile.ops import wrap_py
from scipy import stats
from scipy.special import expit, softmax

import bnpclass as bnp
from benchmarks import term_calibration
from benchmarks.term_calibration import draw_terms
from bnpclass.graph.latent_moves import LatentReader
from bnpclass.graph.latent_step import LatentMove
from bnpclass.graph.latent_terms import find_latent_terms
from bnpclass.graph.pieces import piece_variables
from bnpclass.results.statements.finding import finding
from bnpclass.terms.pieces import values as p
from bnpclass.terms.pieces.prior import Block, Covariate, tabulate
from bnpclass.terms.sum import Sum
from tests.additive.problems import PROBLEMS
from tests.additive.reference import piecewise
from tests.graph.test_step import QUIET, flat, sample
from tests.monte_carlo import assert_frequencies, assert_mean

X = np.linspace(0, 1, 5)
COUNTS = np.array([0, 0, 1, 6, 5])


@pytest.fixture(autouse=True, scope="module")
def no_compiling():
    with pytensor.config.change_flags(mode="FAST_COMPILE"), np.errstate(all="ignore"):
        yield


def prior_draws(model, index=0, size=200_000):
    """Return counts and f at X from an independent simulation of a term's prior."""
    sigma = find_latent_terms(model)[index].family.sigma
    return draw_terms(np.random.default_rng(index), X, size, sigma=sigma)


def quiet_fit(model, idata, **options):
    with warnings.catch_warnings(action="ignore", category=UserWarning):  # of so short a run
        return bnp.Fit.from_model(model, idata, **options)


@pytest.fixture(scope="module")
def poisson():
    """A model with an intercept for NUTS, and its trace."""
    with pm.Model() as model:
        f = piecewise().prior("f", pm.Data("x", X))
        pm.Poisson("y", pt.exp(pm.Normal("a") + f), observed=COUNTS, shape=f.shape)
        return model, sample(250, tune=40)


def check_poisson(model, idata):
    """Compare with importance sampling from the prior."""
    counts, f = prior_draws(model)
    a = np.random.default_rng(9).normal(size=(len(f), 1))
    weights = softmax((COUNTS * (a + f) - np.exp(a + f)).sum(axis=1))
    trace = idata.posterior
    assert_frequencies(trace["f_n_pieces"], np.bincount(counts, weights)[:4])
    assert_mean(flat(trace["f"]), weights @ f)
    assert_mean(flat(trace["a"]), weights @ a[:, 0])
    assert_mean(abs(flat(trace["f"])), weights @ abs(f))  # squares are too skewed for so few draws


def test_poisson_counts_beside_nuts(poisson):
    check_poisson(*poisson)


@pytest.mark.slow
def test_a_wrong_ratio_fails(poisson, monkeypatch):
    given = Sum.given

    def tilted(kernel, log_prior):  # every birth's ratio is then 1.8 times too large
        return given(kernel, log_prior + np.log(1.8) * np.arange(len(log_prior)).clip(max=8))

    monkeypatch.setattr(Sum, "given", tilted)
    with poisson[0], pytest.raises(AssertionError, match="off by"):
        check_poisson(poisson[0], sample(400, tune=30, chains=1))


@pytest.mark.slow
def test_the_intercept_moves_with_a_term_that_only_some_rows_pin_down():
    x = np.linspace(0, 1, 20)
    with pm.Model():
        log_rate = pm.Normal("a", 0, 3) + piecewise().prior("f", x)
        pm.Poisson("y", pt.exp(log_rate), observed=np.where(x < 0.5, np.arange(20) % 2, 500))
        a = flat(sample(150, tune=40, chains=1).posterior["a"])
    assert np.corrcoef(a[1:], a[:-1])[0, 1] < 0.8  # it is 0.99 if they take turns


@pytest.mark.slow
def test_no_data_give_the_prior_and_its_hyperprior():
    with pm.Model():
        mu = pm.Bernoulli("is_large", 0.5)
        piecewise(n_pieces=pm.Binomial.dist(4, 0.2 + 0.5 * mu)).prior("f", X)
        trace = sample(500, chains=1).posterior
    probabilities = stats.binom.pmf(np.arange(5)[:, None], 4, [0.2, 0.7]).mean(axis=1)
    assert_frequencies(trace["f_n_pieces"], probabilities)
    rng = np.random.default_rng(0)
    counts = rng.choice(5, 100_000, p=probabilities)
    _, f = draw_terms(rng, X, len(counts), counts)
    assert_mean(abs(flat(trace["f"])) < 1.5, (abs(f) < 1.5).mean(axis=0))


def test_prior_predictive(poisson):
    drawn = pm.sample_prior_predictive(600, poisson[0], ["f", "f_n_pieces"], random_seed=0).prior
    _, f = prior_draws(poisson[0])
    assert_frequencies(drawn["f_n_pieces"], 0.5 ** np.arange(1, 5))
    assert_mean(abs(flat(drawn["f"])) < 1, (abs(f) < 1).mean(axis=0))


@pytest.mark.slow
def test_two_terms_with_an_index_a_scale_and_two_likelihoods():
    index, w = np.array([0, 0, 2, 4, 4]), np.array([-1.0, -1.2, 0.3, 3.0, -0.5])
    with pm.Model() as model:
        f, g = piecewise().prior("f", X), piecewise(sigma=0.3).prior("g", X)
        pm.Normal("w", f[index], pt.exp(g[index]), observed=w)
        pm.Potential("second", pm.logp(pm.Bernoulli.dist(logit_p=f), COUNTS > 0))
        idata = sample(500, tune=30, chains=1)
    (counts, f), (_, g) = prior_draws(model), prior_draws(model, 1)
    log_weights = stats.norm.logpdf(w, f[:, index], np.exp(g[:, index])).sum(axis=1)
    weights = softmax(log_weights - np.logaddexp(0, np.where(COUNTS > 0, -f, f)).sum(axis=1))
    assert_frequencies(idata.posterior["f_n_pieces"], np.bincount(counts, weights)[:3])
    assert_mean(flat(idata.posterior["f"]), weights @ f)
    assert_mean(flat(idata.posterior["g"]), weights @ g)
    assert "g(0.5)" in quiet_fit(model, idata, name="g").summary().index
    with pytest.raises(ValueError, match=r"name=, one of \['f', 'g'\]"):
        bnp.Fit.from_model(model, idata)


def test_logp_is_the_true_density(poisson):
    model, rng = poisson[0], np.random.default_rng(0)
    family = find_latent_terms(model)[0].family
    pieces = rng.random((family.capacity, 1, p.N_FIELDS))
    pieces[:3, 0, p.SHAPE] += [p.JUMP, p.RAMP, p.JUMP]
    pieces[:3, 0, p.DIRECTION] += [1, -1, -1]
    pieces[:3, 0, p.LOCATION], pieces[1, 0, p.WIDTH] = [0.3, 0.5, 0.9], 1.2
    c = rng.normal(size=family.capacity)
    point = {"f_n_pieces": 3, "f_pieces": pieces, "f_scales": [1.1], "f_coefficients": c}
    point |= {"f_fixed_coefficients": [0.4], "a": -0.2}

    t = np.clip(0.5 - (X - 0.5) / 1.2, 0, 1)
    f = 0.4 * X + c[:3] @ [X >= 0.3, 3 * t**2 - 2 * t**3, X < 0.9]
    parts = [
        4 * np.log(0.5),
        np.log(1 / 3 * 1 / 4 * 2 / 5),  # the shapes, from an urn with one of each
        6 * np.log(0.5),  # each piece's direction, and its value where x is missing
        stats.loguniform.logpdf(1.2, 0.1, 2),
        stats.loguniform.logpdf(1.1, 0.7, 6),
        stats.norm.logpdf(c, 0, np.append([1.1, 1.1 * 2.4, 1.1], np.ones(len(c) - 3))),
        stats.t.logpdf(0.4, 7, scale=4),
        stats.norm.logpdf(-0.2),
        stats.poisson.logpmf(COUNTS, np.exp(f - f.mean() - 0.2)),
    ]
    logp = model.compile_logp()
    assert logp(point) == pytest.approx(sum(map(np.sum, parts)), rel=1e-7)
    for slot, field, value in [(0, p.COVARIATE, 7), (0, p.LOCATION, 1.1), (4, p.SHAPE, 1.5)]:
        changed = pieces.copy()
        changed[slot, 0, field] = value
        assert logp(point | {"f_pieces": changed}) == -np.inf


def test_several_blocks_are_drawn_as_their_density_says():
    blocks = [Block(np.zeros(1), {0: 1.0}), Block(np.log([0.5, 0.3, 0.2]), {0: 1.0})]
    table = tabulate(blocks, [Covariate({p.JUMP: 1.0})], capacity=4)
    variables = piece_variables(table, pm.Categorical.dist([0.1, 0.6, 0.3]))
    count, pieces = pm.draw([variables["n_pieces"], variables["pieces"]], 800, random_seed=0)
    assert_frequencies(count, np.convolve([0.1, 0.6, 0.3], [0.5, 0.3, 0.2]))
    is_mixed = (count == 2) & (pieces[:, 0, 0, p.BLOCK] >= 1) & (pieces[:, 1, 0, p.BLOCK] < 1)
    assert_mean(is_mixed, 0.6 * 0.3 / 2)
    with pm.Model() as model:
        for name in ("n_pieces", "pieces"):
            model.register_rv(variables[name], name)
    found = model.compile_logp()({"n_pieces": 2, "pieces": pieces[is_mixed][0]})
    assert np.exp(found) == pytest.approx(0.6 * 0.3 / 2 / 16)


def test_predictions_at_any_length_and_leaving_out(poisson):
    model, idata = poisson
    fit, new = quiet_fit(model, idata), [0.1, 0.9, 1.05]
    rates = np.exp(idata.posterior["a"] + idata.posterior["f"]).to_numpy()
    with model:
        pointwise = pm.compute_log_likelihood(idata.copy(), progressbar=False)
        pm.set_data({"x": new})
        drawn = pm.sample_posterior_predictive(idata, var_names=["f", "y"], **QUIET)
        with pytest.raises(ValueError, match="outside the domain"):
            LatentMove().step(model.initial_point())
        again = quiet_fit(model, idata)
        pm.set_data({"x": X})
    np.testing.assert_allclose(fit.draws(X), idata.posterior["f"], atol=1e-12)
    np.testing.assert_allclose(drawn.posterior_predictive["f"], again.draws(new), atol=1e-12)
    expected = np.exp(idata.posterior["a"] + fit.draws(new)).mean(("chain", "draw"))
    assert_mean(flat(drawn.posterior_predictive["y"]), expected.to_numpy())
    np.testing.assert_allclose(pointwise.log_likelihood["y"], stats.poisson.logpmf(COUNTS, rates))
    with warnings.catch_warnings(action="ignore"):  # five rows give large Pareto shapes
        assert arviz_stats.loo(pointwise, pointwise=True).elpd_i.shape == (5,)


def test_no_entry_is_constant_so_the_default_check_is_quiet(poisson):
    for values in poisson[1].posterior.data_vars.values():
        assert (values.std(("chain", "draw")) > 0).all()


@pytest.mark.slow
def test_do_and_freeze(poisson):
    model = poisson[0]
    assert list(assign_step_methods(freeze_dims_and_data(model))[1]) == [LatentMove, pm.NUTS]
    with pm.do(model, {"f_n_pieces": 0, "a": 0.5}) as line:
        idata = sample(400, chains=1)
    slope = np.linspace(-20, 40, 3000)
    f = np.outer(slope, X - 0.5)
    log_joint = stats.t.logpdf(slope, 7, scale=4) + (COUNTS * f - np.exp(f + 0.5)).sum(axis=1)
    assert_mean(flat(quiet_fit(line, idata).draws(X)), softmax(log_joint) @ f)
    with pm.do(model, {"f": np.zeros(5)}):
        assert sample(3, tune=0, chains=1).posterior["a"].shape == (1, 3)
    with pm.do(model, {"f_scales": np.ones(1)}), pytest.raises(ValueError, match="only n_pieces"):
        sample(3)


def test_chains_start_apart_and_a_reused_step_repeats(monkeypatch):
    starts, move = [], LatentReader.move

    def spy(self, rng, point, state, f, progress, tune):
        if not progress.tuning.surrogates:
            starts.append(state["scales"][0])
        return move(self, rng, point, state, f, progress, tune)

    monkeypatch.setattr(LatentReader, "move", spy)
    with pm.Model():
        pm.Normal("y", piecewise().prior("f", X), observed=COUNTS)
        step = LatentMove()
        runs = [sample(3, tune=2, step=step) for _ in range(2)]
        sample(3, tune=2, step=step, initvals={"f_scales": [1.25]})
    assert starts[0] != starts[1] and starts[4:] == [1.25, 1.25]
    np.testing.assert_array_equal(runs[0].posterior["f"], runs[1].posterior["f"])


@pytest.mark.slow
def test_spawned_chains_with_the_defaults(poisson):
    with poisson[0], pytensor.config.change_flags(mode="FAST_RUN"):
        idata = pm.sample(1000, tune=100, chains=2, cores=2, mp_ctx="spawn", random_seed=0)
    assert not np.allclose(*idata.posterior["f"])
    check_poisson(poisson[0], idata)


@pytest.mark.slow
def test_a_spawned_chain_repeats_that_of_a_parent_which_has_run_other_fits():
    for name in ("three classes", "by and an adjuster", "poisson line", "steps"):
        PROBLEMS[name].fit(5, tune=5)
    x = np.linspace(0, 1, 150)  # long enough for sums to be vectorized
    with pm.Model(), pytensor.config.change_flags(mode="FAST_RUN"):
        f = piecewise().prior("f", x)
        pm.Poisson("y", pt.exp(pm.Normal("a") + f), observed=np.arange(150) % 3 + 2 * (x > 0.6))
        here, there = (sample(100, tune=30, cores=cores, mp_ctx="spawn") for cores in (1, 2))
    for name, values in here.posterior.data_vars.items():
        np.testing.assert_array_equal(values, there.posterior[name])


@pytest.mark.slow
def test_calibration_with_nuts_in_the_loop():
    with pytensor.config.change_flags(mode="FAST_RUN"):
        ranks = term_calibration.calibration_ranks(40, seed=1)
    assert_mean(ranks.to_numpy(), 9.5)
    assert_mean(abs(ranks.to_numpy() - 9.5), 5.0)


def test_models_that_cannot_be_sampled_are_refused():
    opaque = wrap_py(itypes=[pt.dvector], otypes=[pt.dvector])(np.tanh)
    with pm.Model() as model:
        pm.Normal("y", opaque(piecewise().prior("f", X)), observed=COUNTS)
        with pytest.raises(ValueError, match="no gradient with respect to 'f'"):
            sample(3)
        with pytest.raises(ValueError, match="Another step has f_scales"):
            sample(3, step=pm.Metropolis([model["f_scales"]]))
        pm.Potential("penalty", -model["f_n_pieces"])
        with pytest.raises(ValueError, match="'penalty' depends on 'f_n_pieces'"):
            sample(3)
        with pytest.raises(ValueError, match="must be data"):
            piecewise().prior("g", pm.Normal("noisy", X))


@pytest.mark.filterwarnings("ignore::UserWarning")  # of such short runs
@pytest.mark.slow
def test_the_model_of_a_fit_has_its_posterior():
    options = {"trials": 6, "draws": 500, "chains": 2, **QUIET}
    fit = bnp.fit(X, COUNTS, prior=piecewise(cutoffs=0.6), **options)
    np.testing.assert_allclose(bnp.Fit.from_model(fit.model, fit.idata).draws(), fit.draws())
    with fit.model:
        simulated = pm.sample_posterior_predictive(fit.idata, var_names=["y"], **QUIET)
        sampled = bnp.Fit.from_model(fit.model, sample(400, chains=1))
    assert_mean(flat(simulated.posterior_predictive["y"]) / 6, fit.predict(X))
    assert_mean(flat(sampled.draws(X)) - flat(fit.draws(X))[:400], 0.0)
    assert sampled.loo().n_data_points == 5


@pytest.mark.slow
@pytest.mark.filterwarnings("ignore::UserWarning")
def test_fit_with_a_hyperprior_on_the_count():
    with pm.Model():
        count = pm.Binomial.dist(3, 0.1 + 0.8 * pm.Bernoulli("is_large", 0.5))
    options = {"draws": 20, "tune": 5, "chains": 1, "cores": 1, "random_seed": 0}
    fit = bnp.fit(X, COUNTS, trials=6, prior=piecewise(n_pieces=count), **options)
    assert "is_large" in fit.summary().index
    assert expit(-9) < fit.predict(0.0) < fit.predict(1.0) < 1


@pytest.fixture(scope="module")
def level_fit():
    """A level that drops by 250 at a known cutoff."""
    x = np.arange(60.0)
    y = np.random.default_rng(0).normal(-250.0 * (x >= 30) + 125, 20)
    with pm.Model() as model:
        pm.Normal("y", piecewise(sigma=100, cutoffs=30).prior("level", x), 20, observed=y)
        return quiet_fit(model, sample(100))


def test_statements_are_on_the_scale_of_the_term(level_fit):
    [row] = level_fit.thresholds().query("lower == 30").itertuples()
    assert row.change_lower < -250 < row.change_upper < -200
    contrast = level_fit.contrast(40, 20)
    assert list(contrast.index) == ["difference"]
    assert contrast["mean"].item() == pytest.approx(-250, abs=25)
    assert contrast["f_a"].item() == pytest.approx(level_fit.predict(40).item())
    assert 29 <= level_fit.crossing(-50)["median"].item() <= 30
    assert "level falls by 2" in finding(level_fit._posterior).sentences[0]
    ax = level_fit.plot()
    assert ax.get_ylabel() == "level" and ax.get_ylim()[0] < -125


def test_a_saved_term_reports_without_rates(level_fit, tmp_path):
    level_fit.save(tmp_path / "fit.nc")
    loaded = bnp.load(tmp_path / "fit.nc")
    assert loaded.curve().equals(level_fit.curve())
    loaded.report(tmp_path / "fit.html")
    page = (tmp_path / "fit.html").read_text(encoding="utf-8")
    text = re.sub(r"(?s)<style.*?</style>|<svg.*?</svg>|<[^>]*>", " ", page) + repr(loaded)
    assert not re.findall(r"\b(?:rates?|percentage|events?|trials?|alpha)\b", text)


@pytest.mark.parametrize(
    "call",
    [
        bnp.Fit.loo,
        bnp.Fit.sensitivity,
        bnp.Fit.posterior_predictive,
        lambda fit: fit.plot(kind="calibration"),
        lambda fit: fit.contrast(1, 2, kind="ratio"),
    ],
)
def test_what_needs_a_binomial_outcome_is_refused(level_fit, call):
    with pytest.raises(ValueError, match="'level' is a term in your own model"):
        call(level_fit)


@pytest.mark.filterwarnings("ignore::UserWarning")  # of so short a run
@pytest.mark.parametrize(("noise", "cause"), [(1, "varies by about"), (1e4, "cannot detect")])
def test_a_sigma_in_the_wrong_units_is_noticed(level_fit, noise, cause):
    with pm.Model() as model:
        pm.Normal("y", piecewise(sigma=2).prior("f", X), noise, observed=100 * COUNTS - 240)
        fit = bnp.Fit.from_model(model, sample(10, chains=1))
    assert cause in fit.warnings[0] and "set sigma=" in fit.warnings[0]
    assert "sigma" not in " ".join(level_fit.warnings)
