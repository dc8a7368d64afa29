"""`Voronoi` as users meet it: in `fit`, in PyMC, and with bad input."""

import numpy as np
import pandas as pd
import pymc as pm
import pytest
from scipy.spatial.distance import cdist
from scipy.special import gammaln
from sklearn.metrics.pairwise import haversine_distances

import bnpclass as bnp
from bnpclass.partitions.geometry import freeze_geometry
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.partitions.voronoi import reference

short_chains = pytest.mark.filterwarnings(
    "ignore:.*(chains disagree|effective sample|too few to check|One chain)"
)
X = np.random.default_rng(0).random((40, 2))
Y = (X[:, 0] > 0.5).astype(int)


def quick(x, y, trials=None, draws=10, **options):
    settings = {"draws": draws, "tune": 40, "chains": 1, "random_seed": 0, "progressbar": False}
    return bnp.fit(x, y, trials=trials, prior=bnp.Voronoi(**options), **settings)


def disc(n_noise=0):
    rng = np.random.default_rng(11)
    x = rng.random((1024, 2 + n_noise))
    return x, rng.binomial(1, np.where(np.hypot(*(x[:, :2].T - 0.5)) < 0.3, 0.8, 0.2))


@pytest.mark.filterwarnings("ignore:The effective sample size")
@pytest.mark.slow
def test_default_fit_converges_on_the_disc():
    fit = bnp.fit(*disc(), prior=bnp.Voronoi(), random_seed=0, progressbar=False, cores=1)
    assert fit.summary()["r_hat"].max() <= 1.05
    np.testing.assert_allclose(fit.predict([[0.5, 0.6], [0.9, 0.2]]), [0.8, 0.2], atol=0.06)
    stats = fit.idata["sample_stats"]
    assert stats["tempering_round_trip"].sum() > 20
    assert stats["tempering_min_power"].min() < 0.5
    with pytest.raises(ValueError, match="one covariate"):
        fit.crossing(0.5)


@pytest.mark.parametrize(
    ("metric", "remedy"), [("euclidean", "Piecewise"), ("precomputed", "n_components=30")]
)
def test_hard_cells_that_cannot_converge_name_a_prior_that_mixes_better(metric, remedy):
    x = np.random.default_rng(0).normal(size=(400, 12))
    given, prior = cdist(x, x) if metric == "precomputed" else x, bnp.Voronoi(metric=metric)
    settings = {"draws": 20, "tune": 20, "random_seed": 0, "progressbar": False}
    with pytest.warns(UserWarning, match=f"more draws seldom cure. Use .*{remedy}"):
        bnp.fit(given, x[:, 0] * x[:, 1] + x.sum(axis=1) > 0, prior=prior, **settings)


@short_chains
@pytest.mark.slow
def test_relevance_finds_two_features_among_noise():
    fit = bnp.fit(*disc(20), prior=bnp.Voronoi(), random_seed=0, progressbar=False, cores=1)
    relevance = fit.idata["posterior"]["relevance"]
    assert set(relevance.mean(("chain", "draw")).to_numpy().argsort()[-2:]) == {0, 1}


@short_chains
@pytest.mark.slow
def test_coordinates_and_matrix_give_the_same_posterior():
    x = np.vstack([X[:12], X[:3]]).round(1)  # with duplicates and ties
    y, new = np.append(Y[:12], [1, 0, 1]), X[20:25].round(1)
    points = quick(x, y, draws=2000, standardize=False, relevance=False)
    matrix = quick(cdist(x, x), y, draws=2000, metric="precomputed")
    assert_mean((points.draws(new).values - matrix.draws(cdist(new, x)).values)[0], 0.0)
    assert_mean(points._posterior.counts - matrix._posterior.counts, 0.0)
    # Both number the candidates alike, so the very same draws mean the very same function.
    same = matrix._posterior.family.evaluate(points._posterior.draws, cdist(new, x))
    np.testing.assert_array_equal(same, points._posterior.evaluate(new))


@short_chains
def test_counts_zero_trials_and_constant_columns_change_nothing():
    trials = np.arange(40) % 3
    rows = np.repeat(np.arange(40), trials)
    counts, expanded = quick(X, Y * trials, trials), quick(X[rows], Y[rows], max_cells=26)
    np.testing.assert_allclose(counts.predict(X), expanded.predict(X))
    for centers in ("data", "uniform"):
        fit = quick(np.column_stack([X, np.full(40, 7.0)]), Y, centers=centers)
        assert fit.predict([0.9, 0.5, 7.0]) == fit.predict([0.9, 0.5, -1e3]) > 0.8


@short_chains
def test_tables_with_text_are_matched_by_name_and_survive_saving(tmp_path):
    table = pd.DataFrame({"site": np.where(Y, "north", "south"), "age": X[:, 1]})
    fit = quick(table, Y, draws=50, centers=table[["age", "site"]])
    expected = fit.predict(table)
    np.testing.assert_allclose(expected, Y, atol=0.2)
    fit.save(tmp_path / "fit.nc")
    loaded = bnp.load(tmp_path / "fit.nc")
    np.testing.assert_array_equal(loaded.predict(table[["age", "site"]]), expected)


@short_chains
def test_edge_sizes():
    assert quick(X[:1], [1]).predict(X[:2]) == pytest.approx(2 / 3)
    np.testing.assert_allclose(quick(X[:, 0], Y, draws=50).predict([0.1, 0.9]), [0, 1], atol=0.2)
    assert (quick(X, Y, n_cells=3)._posterior.counts == 3).all()
    boxed = quick(X, Y, centers="uniform", domain=(0, 1))
    assert boxed.predict([[50.0, 0.5]]) == boxed.predict([[1.0, 0.5]])


@short_chains
def test_a_function_acts_like_the_metric_that_it_computes():
    named = quick(X, Y, metric="cityblock", standardize=False)
    own = quick(X, Y, metric=lambda a, b: np.abs(a - b).sum())
    np.testing.assert_allclose(own.predict(X[:5] + 0.01), named.predict(X[:5] + 0.01))


@pytest.mark.parametrize(
    ("metric", "expected"),
    [
        ("haversine", lambda x: haversine_distances(np.radians(x))),
        ("seuclidean", lambda x: cdist(x, x, "seuclidean", V=x.var(axis=0))),
        (
            "mahalanobis",
            lambda x: cdist(x, x, "mahalanobis", VI=np.linalg.inv(np.cov(x.T, ddof=0))),
        ),
        ("cosine", lambda x: cdist(x, x, "cosine")),
    ],
)
def test_distances_are_frozen_to_the_training_data(metric, expected):
    x = (X - 0.5) * [170, 350]
    options = {"centers": "data", "domain": None, "standardize": None}
    geometry = freeze_geometry(x, np.ones(40), is_indicator=(0, 0), metric=metric, **options)
    found = geometry.squared_distances(x[:3], x[5:7])
    np.testing.assert_allclose(found, expected(x)[:3, 5:7] ** 2)


@short_chains
def test_in_a_pymc_model():
    x, y, log_prior = X[:6], Y[:6], -np.log(2) * np.arange(7)
    with pm.Model() as model:
        bnp.Voronoi(weighted=False, relevance=False, standardize=False).likelihood("y", x, y)
    compile_logp = {"sum": False, "mode": "FAST_COMPILE"}
    logp = model.compile_logp([model["centers"], model["y"]], **compile_logp)
    point = {"n_cells": 2, "centers": np.array([4, 1, 0, 2, 3, 5]), "heights": np.full(6, 0.5)}
    expected = reference.weigh(reference.owners(cdist(x[[4, 1]], x)), y, np.ones(6, int))[0]
    np.testing.assert_allclose(logp(point), [-gammaln(7), expected])
    assert logp(point | {"centers": np.array([4, 1, 0, 2, 3, 4])})[0] == -np.inf
    forward = pm.draw(model["centers"], 200, random_seed=0, mode="FAST_COMPILE")
    assert (np.sort(forward) == np.arange(6)).all()
    assert_mean(forward, 2.5)
    with model:
        options = {"progressbar": False, "compute_convergence_checks": False}
        idata = pm.sample(1200, tune=60, chains=1, random_seed=0, **options)
    exact = reference.enumerate_posterior(cdist(x, x), y, np.ones(6, int), log_prior)
    assert_frequencies(idata.posterior["n_cells"].values, exact[0])
    assert_mean(bnp.Fit.from_model(model, idata).draws(x).values[0], exact[1])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"metric": "nearest"}, "unknown"),
        ({"centers": "grid"}, "centers must be"),
        ({"domain": (0, 1)}, "domain is the box"),
        ({"weighted": "yes"}, "True or False"),
        ({"metric": "cosine", "relevance": True}, "relevance=True"),
        ({"metric": "precomputed", "relevance": True}, "relevance=True"),
        ({"metric": "precomputed", "centers": "uniform"}, "centers='data'"),
        ({"metric": "hamming", "centers": "uniform"}, "categories"),
        ({"metric": "haversine", "standardize": True}, "distort"),
    ],
)
def test_senseless_options_are_refused(options, message):
    with pytest.raises(ValueError, match=message):
        bnp.Voronoi(**options)


@pytest.mark.parametrize(
    ("x", "options", "message"),
    [
        (X, {"metric": "precomputed"}, "square"),
        (-cdist(X, X), {"metric": "precomputed"}, "negative"),
        (np.where(np.eye(40), 0, np.nan), {"metric": "precomputed"}, "missing"),
        (X * 200, {"metric": "haversine"}, "degrees"),
        (X.round(), {"metric": "cosine"}, "missing or infinite distances"),
        (X[:, [0, 0]], {"metric": "mahalanobis"}, "invertible"),
        (X, {"centers": np.zeros((3, 5))}, "2 columns"),
        (X, {"centers": X[:2], "n_cells": 3}, "only 2 distinct"),
        (X, {"centers": "uniform", "domain": (0.4, 0.6)}, "outside the domain"),
        (np.ones((40, 2)), {"centers": "uniform"}, "does not vary"),
    ],
)
def test_unusable_data_are_refused(x, options, message):
    with pytest.raises(ValueError, match=message):
        quick(x, Y, **options)
