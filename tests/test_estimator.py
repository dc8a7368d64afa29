"""`PartitionClassifier` inside scikit-learn, joblib and Dask."""

import joblib
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.ensemble import BaggingClassifier
from sklearn.model_selection import GridSearchCV, cross_val_predict, cross_val_score
from sklearn.utils.estimator_checks import check_estimator

import bnpclass as bnp

pytestmark = pytest.mark.filterwarnings(
    "ignore:.*(chains disagree|effective sample|too few to check|One chain|reaches the capacity)",
    "ignore:These classes of",
)
QUICK = {"draws": 10, "tune": 30, "chains": 1, "random_state": 0}
X = np.random.default_rng(0).random((90, 2))
LABELS = np.where(X[:, 0] > 0.5, "ill", "well")


@pytest.mark.parametrize("prior", [None, bnp.Voronoi(metric="precomputed")], ids=repr)
@pytest.mark.slow_after_first
def test_scikit_learn_checks(prior):
    results = check_estimator(bnp.PartitionClassifier(prior, **QUICK), on_skip=None, on_fail=None)
    assert not [(r["check_name"], r["exception"]) for r in results if r["status"] == "failed"]
    assert sum(result["status"] == "passed" for result in results) > 45


def test_text_labels_and_column_names():
    table = pd.DataFrame(X, columns=["dose", "age"])
    model = bnp.PartitionClassifier(bnp.Voronoi(), **QUICK).fit(table, LABELS)
    assert model.classes_.tolist() == ["ill", "well"]
    assert model.score(table, LABELS) > 0.9
    np.testing.assert_array_equal(model.predict_proba(table)[:, 1], model.fit_.predict(X))
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["age", "dose"]])


def test_nested_cross_validation_on_distances():
    priors = [bnp.Voronoi(metric="precomputed", weighted=option) for option in (False, True)]
    model = bnp.PartitionClassifier(priors[0], **QUICK)
    search = GridSearchCV(
        model, {"prior": priors}, cv=2, scoring="neg_log_loss", error_score="raise"
    )
    assert cross_val_score(search, cdist(X, X), LABELS, cv=3, error_score="raise").min() > -0.4


def test_bagging_averages_the_posterior_means_of_resamples():
    x, y, new = X[:, :1], (LABELS == "ill").astype(int), np.linspace(-0.5, 1.5, 9)[:, None]
    model = bnp.PartitionClassifier(bnp.StepFunction(), method="exact", draws=1, chains=1)
    bag = BaggingClassifier(model, n_estimators=4, random_state=0).fit(x, y)
    options = {"method": "exact", "draws": 1, "progressbar": False}
    means = [bnp.fit(x[rows], y[rows], **options).predict(new) for rows in bag.estimators_samples_]
    assert len({tuple(mean) for mean in means}) == 4
    np.testing.assert_allclose(bag.predict_proba(new)[:, 1], np.mean(means, axis=0))
    assert len({member.random_state for member in bag.estimators_}) == 4


@pytest.mark.slow
def test_a_dask_cluster_gives_the_serial_result():
    distributed = pytest.importorskip("distributed")
    model = bnp.PartitionClassifier(bnp.Voronoi(), **QUICK)
    bag = BaggingClassifier(model, n_estimators=4, random_state=0)

    def compute(n_jobs):
        held_out = cross_val_predict(model, X, LABELS, cv=3, method="predict_proba", n_jobs=n_jobs)
        return held_out, clone(bag).set_params(n_jobs=n_jobs).fit(X, LABELS).predict_proba(X)

    serial = compute(1)
    options = {"n_workers": 1, "threads_per_worker": 2, "dashboard_address": None}
    http = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
    with (
        distributed.LocalCluster(host="127.0.0.1", scheduler_kwargs=http, **options) as cluster,
        distributed.Client(cluster) as client,
        distributed.get_task_stream(client) as stream,
        joblib.parallel_config(backend="dask"),
    ):
        spread = compute(2)
    assert len(stream.data) >= 3
    np.testing.assert_allclose(spread, serial, rtol=1e-12)


def test_text_holes_and_a_third_class_need_no_option():
    table = pd.DataFrame({"dose": np.where(X[:, 0] < 0.2, np.nan, X[:, 0]), "site": LABELS})
    labels = np.where(X[:, 0] < 0.2, "lost", LABELS)
    model = bnp.PartitionClassifier(**QUICK).fit(table, labels)
    assert model.classes_.tolist() == list(model.fit_.classes) == ["ill", "lost", "well"]
    assert model.score(table, labels) > 0.95
    assert set(model.fit_.importance().index[:2]) == {"dose", "site"}
    with pytest.raises(ValueError, match="feature names"):
        model.predict(table[["site", "dose"]])


def test_numbers_get_the_default_prior_with_weights_too():
    weights = np.arange(90) % 3
    model = bnp.PartitionClassifier(**QUICK).fit(X, LABELS, sample_weight=weights)
    assert "Fit of Piecewise()" in repr(model.fit_)
    assert model.fit_.observations.trials.sum() == weights.sum()
    assert model.predict([[0.9, np.nan]]) == ["ill"]
    with pytest.raises(ValueError, match="whole numbers"):
        model.set_params(prior=bnp.Voronoi()).fit(X, LABELS, sample_weight=weights / 2)


@pytest.mark.parametrize(("method", "name"), [("mcmc", "Piecewise"), ("exact", "StepFunction")])
def test_one_feature_gets_the_prior_that_fit_would(method, name):
    model = bnp.PartitionClassifier(method=method, **QUICK).fit(X[:, :1], LABELS)
    assert f"Fit of {name}()" in repr(model.fit_)
    with pytest.raises(ValueError, match="training data had none"):
        model.predict([[np.nan]])
