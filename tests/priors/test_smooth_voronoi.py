"""`SmoothVoronoi` as users meet it: through `fit`, and in a PyMC model."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.spatial.distance import cdist
from scipy.special import expit

import bnpclass as bnp
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.partitions.smooth_voronoi import target
from bnpclass.priors.alternatives import alternatives
from bnpclass.priors.metric import is_pairwise
from tests.monte_carlo import assert_mean
from tests.partitions.smooth_voronoi import reference

# These fits are too short to converge, and say so.
pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(chains disagree|effective sample size|One chain|too few to check):UserWarning"
)
RNG = np.random.default_rng(0)
X = RNG.uniform(-1, 1, (60, 2))
Y = RNG.binomial(1, expit(6 * X[:, 0]))


def quick_fit(x, y, *, trials=None, draws=30, **options):
    settings = {"draws": draws, "tune": draws, "chains": 1, "random_seed": 0, "progressbar": False}
    return bnp.fit(x, y, trials=trials, prior=bnp.SmoothVoronoi(**options), **settings)


@pytest.mark.slow
def test_it_recovers_an_interaction_and_its_features_among_noise():
    rng = np.random.default_rng(1)
    x = rng.uniform(-1, 1, (1200, 8))
    f = expit(6 * x[:, 0] * x[:, 1])
    fit = quick_fit(x[:600], rng.binomial(1, f[:600]), draws=300)
    assert np.sqrt(np.mean((fit.predict(x[600:]) - f[600:]) ** 2)) < f.std() / 3
    relevance = fit.idata["posterior"]["relevance"].mean(("chain", "draw")).to_numpy()
    assert set(np.argsort(relevance)[-2:]) == {0, 1}


@pytest.mark.parametrize("form", ["matrix", "callable"])
@pytest.mark.slow
def test_the_same_distances_in_any_form_and_unit_give_the_same_curves(form):
    def freeze(x, **options):
        prior = bnp.SmoothVoronoi(**options)
        return prior.freeze(read_observations(x, Y, pairwise=is_pairwise(prior)))

    family, new = freeze(X, standardize=False, relevance=False), X[:5] + 0.1
    draws = reference.draw_prior(np.random.default_rng(2), family, np.zeros(30), 10)
    if form == "matrix":
        found = freeze(7 * cdist(X, X), metric="precomputed").evaluate(draws, 7 * cdist(new, X))
    else:
        found = freeze(X, metric=lambda a, b: np.linalg.norm(a - b)).evaluate(draws, new)
    assert_allclose(found, reference.evaluate(family, draws, new), atol=1e-10)


@pytest.mark.slow
def test_it_learns_from_a_matrix_of_distances():
    fit = quick_fit(cdist(X, X), Y, metric="precomputed")
    low, high = fit.predict(cdist([[-0.7, 0], [0.7, 0]], X))
    assert low < 0.2 and high > 0.8


@pytest.mark.parametrize("metric", ["precomputed", "minkowski"])
def test_principal_coordinates_keep_euclidean_distances(metric):
    x, new = np.vstack([X, X[:3]]), X[:5] + 0.1
    prior = bnp.SmoothVoronoi(metric=metric, standardize=False, n_components=5)
    given, asked = (cdist(x, x), cdist(new, x)) if metric == "precomputed" else (x, new)
    family = prior.freeze(read_observations(given, x[:, 0] > 0, pairwise=is_pairwise(prior)))
    assert family.geometry.candidates.shape == (60, 2)  # no third direction, and twins merge
    assert_allclose(cdist(family.embedding(asked), family.embedding(given)), cdist(new, x))


@pytest.mark.slow
def test_components_learn_from_long_sequences_and_survive_saving(tmp_path):
    rng = np.random.default_rng(5)
    y = np.arange(400) % 2
    letters = np.where(rng.random((400, 300)) < 0.12, y[:, None], rng.integers(4, size=(400, 300)))
    known, new = (
        cdist(letters[:200], letters[:200], "hamming"),
        cdist(letters[200:], letters[:200], "hamming"),
    )
    fit = quick_fit(known, y[:200], metric="precomputed", n_components=3)
    assert np.mean((fit.predict(new) > 0.5) == y[200:]) > 0.9
    assert fit.idata["posterior"]["component_relevance"].shape[-1] == 3
    fit.save(tmp_path / "fit.nc")
    assert_allclose(bnp.load(tmp_path / "fit.nc").predict(new), fit.predict(new))


@pytest.mark.parametrize("shapes", [{"beta": 0.05}, {"alpha": 0.001}])
def test_a_baseline_prior_that_floats_would_cut_is_refused(shapes):
    with pytest.raises(ValueError, match=r"% of its mass too near 0 or 1"):
        quick_fit(X, Y, **shapes)


def test_a_term_refuses_a_baseline():
    with pm.Model(), pytest.raises(ValueError, match="A term has no baseline"):
        bnp.SmoothVoronoi(base_rate=0.1).prior("f", X)


@pytest.mark.slow
def test_a_term_finds_a_border_in_counts():
    counts = np.random.default_rng(6).poisson(np.where(X[:, 0] > 0, 20, 5))
    with pm.Model() as model:
        f = bnp.SmoothVoronoi(n_tessellations=4).prior("f", pm.Data("x", X))
        pm.Poisson("y", pm.math.exp(pm.Normal("intercept", 0, 3) + f), observed=counts)
        quiet = {"progressbar": False, "compute_convergence_checks": False}
        idata = pm.sample(200, tune=200, chains=1, random_seed=0, **quiet)
    fit, recorded = bnp.Fit.from_model(model, idata), idata["posterior"]["f"].to_numpy()
    assert_allclose(recorded.mean(axis=-1), 0, atol=1e-9)
    assert_allclose(fit.draws(X), recorded, atol=1e-9)
    low, high = fit.predict([[-0.6, 0], [0.6, 0]])
    assert high - low == pytest.approx(np.log(4), abs=0.35)


@pytest.mark.slow
def test_counts_and_their_rows_give_the_same_fit():
    counts = quick_fit(X, Y + 1, trials=np.full(60, 3), draws=3)
    outcomes = np.column_stack([Y, np.ones(60), np.zeros(60)]).ravel()
    rows = quick_fit(
        np.repeat(X, 3, axis=0),
        outcomes,
        draws=3,
        max_cells=counts.idata["posterior"]["heights"].shape[-1],
    )
    assert_allclose(rows.predict(X), counts.predict(X), atol=1e-6)


@pytest.mark.slow
def test_huge_counts_are_followed_closely():
    f, trials = np.array([0.001, 0.3, 0.05, 0.9]), np.full(4, 10**6)
    fit = quick_fit(X[:4], (f * trials).astype(int), trials=trials, draws=200)
    assert (np.abs(fit.predict(X[:4]) - f) < 4 * np.sqrt(f * (1 - f) / trials)).all()


@pytest.mark.parametrize("centers", ["data", "uniform"])
@pytest.mark.slow
def test_a_constant_column_is_ignored_and_far_points_stay_finite(centers):
    fit = quick_fit(np.column_stack([X, np.full(60, 5.0)]), Y, centers=centers)
    near, other, far = fit.predict([[0.7, 0, 5], [0.7, 0, -80], [1e300, -1e300, 5]])
    assert near == other and near > 0.8 and 0 <= far <= 1


@pytest.mark.slow
def test_identical_rows_and_one_class():
    assert quick_fit(np.ones((40, 2)), np.arange(40) < 10).predict([[3, 3]]) == pytest.approx(
        0.25, abs=0.1
    )
    assert quick_fit(X, np.zeros(60, dtype=int)).predict(X).mean() < 0.05


@pytest.mark.slow
def test_a_saved_fit_predicts_alike_from_named_and_text_columns(tmp_path):
    frame = pd.DataFrame({"dose": X[:, 0], "site": np.array(list("abc") * 20)})
    fit = quick_fit(frame, Y)
    fit.save(tmp_path / "fit.nc")
    loaded = bnp.load(tmp_path / "fit.nc")
    assert_allclose(loaded.predict(frame[["site", "dose"]]), fit.predict(frame))


@pytest.mark.slow
def test_a_small_count_gets_few_tessellations_and_stays_fixed():
    trace = quick_fit(X, Y, n_cells=6).idata["posterior"]
    assert trace["temperatures"].shape[-1] == 1 and (trace["n_cells"] == 6).all()


@pytest.mark.parametrize("options", [{"n_cells": 20}, {"n_cells": 6, "n_tessellations": 2}])
def test_a_fixed_count_is_refused_for_several_tessellations(options):
    with pytest.raises(ValueError, match=r"n_cells is fixed.*n_tessellations=1"):
        quick_fit(X, Y, **options)


@pytest.mark.slow
def test_sensitivity_has_alternatives_that_can_be_fitted():
    priors = alternatives(bnp.SmoothVoronoi(max_cells=100)).values()
    settings = Settings(draws=10, tune=10, chains=1, random_seed=0)
    fitted = [infer(prior, read_observations(X, Y), settings) for prior in priors]
    found = [(each.count_prior.quantile(0.5), each.family.n_tessellations) for each in fitted]
    assert found == [(32, 16), (160, 16), (20, 4)]
    for posterior, (median, _) in zip(fitted, found, strict=True):
        assert abs(posterior.counts.mean() - median) < 4 * median**0.5  # Poisson's deviation
        assert 0 < posterior.mean(X).min() < posterior.mean(X).max() < 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"n_tessellations": 0}, "n_tessellations must be a whole number"),
        ({"n_tessellations": 2.5}, "n_tessellations must be a whole number"),
        ({"n_components": 0}, "n_components must be a whole number"),
        ({"n_components": 2, "centers": "uniform"}, "needs centers='data'"),
        ({"weighted": "yes"}, "weighted must be True or False"),
        ({"metric": "cosine", "centers": "uniform"}, "array of candidates"),
        ({"metric": "precomputed", "relevance": True}, "relevance=True"),
    ],
)
def test_bad_options_are_named(options, message):
    with pytest.raises(ValueError, match=message):
        bnp.SmoothVoronoi(**options)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "cityblock"}, "fewer candidates"),
        ({"n_tessellations": 1, "max_cells": 10_000}, "Lower max_cells"),
    ],
)
def test_distances_too_large_for_memory_are_refused(options, message):
    x = np.random.default_rng(4).random((30_000, 2))
    with pytest.raises(ValueError, match=message):
        quick_fit(x, x[:, 0] > 0.5, **options)


@pytest.fixture(scope="module")
def model():
    with pm.Model() as model:
        prior = bnp.SmoothVoronoi(n_tessellations=2, alpha=2.0, beta=3.0)
        prior.likelihood("y", pm.Data("x", X), Y)
    return model


def test_the_model_has_the_density_that_the_moves_sample(model):
    family = bnp.SmoothVoronoi(n_tessellations=2, alpha=2.0, beta=3.0).freeze(
        read_observations(X, Y)
    )
    draws = reference.draw_prior(np.random.default_rng(3), family, np.log([0.01] * 12 + [1]), 1)
    point = {name: values[0] for name, values in draws.items()}
    shape = target.RELEVANCE_SHAPE
    priors = {
        "n_cells": stats.poisson(10),
        "tessellations": stats.randint(0, 2),
        "centers": stats.randint(0, 60),
        "feature_weights": stats.poisson(point["relevance"] * family.rates),
        "log_weights": stats.norm(0, target.WEIGHT_SIGMA),
        "relevance": stats.gamma(shape, scale=1 / shape),
        "temperatures": stats.lognorm(target.TEMPERATURE_SIGMA, 0, np.exp(target.TEMPERATURE_MU)),
        "amplitude": stats.lognorm(target.AMPLITUDE_SIGMA, 0, np.exp(target.AMPLITUDE_MU)),
        "baseline": stats.beta(2, 3),
        "heights": stats.norm(),
    }
    expected = stats.bernoulli.logpmf(Y, reference.evaluate(family, draws, X)[0]).sum()
    for name, prior in priors.items():
        expected += np.sum(
            getattr(prior, "logpmf" if hasattr(prior.dist, "pmf") else "logpdf")(point[name])
        )
    with np.errstate(all="ignore"):
        assert model.compile_logp(mode="FAST_COMPILE")(point) == pytest.approx(expected)


@pytest.mark.slow
def test_plain_sample_and_posterior_predictive_agree_with_the_fit(model):
    options = {"random_seed": 0, "progressbar": False, "compile_kwargs": {"mode": "FAST_COMPILE"}}
    with model, np.errstate(all="ignore"):
        idata = pm.sample(400, tune=100, chains=1, compute_convergence_checks=False, **options)
        fit = bnp.Fit.from_model(model, idata)
        simulated = pm.sample_posterior_predictive(idata, **options).posterior_predictive["y"]
    assert_mean(simulated[0], fit.predict(X))
    low, high = fit.predict([[-0.7, 0], [0.7, 0]])
    assert low < 0.2 and high > 0.8
