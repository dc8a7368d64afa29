"""Pickles hold the saved file, name no inner module and lose nothing."""

import copy
import pickle
import pickletools
import subprocess
import sys

import cloudpickle
import joblib
import numpy as np
import pandas as pd
import pymc as pm
import pytest
import xarray as xr
from sklearn.base import clone

import bnpclass as bnp

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of such short runs
QUICK = {"draws": 10, "tune": 10, "chains": 1}
X = np.random.default_rng(0).random((40, 2))
Y = (X[:, 0] > 0.5).astype(int)


class OwnClassifier(bnp.PartitionClassifier):
    pass


class OwnPrior(bnp.StepFunction):
    pass


def round_trip(value):
    content = pickle.dumps(value)
    texts = [text for _, text, _ in pickletools.genops(content) if isinstance(text, str)]
    assert not [text for text in texts if text.startswith("bnpclass.")]
    return pickle.loads(content)


@pytest.fixture
def fit():
    return bnp.fit(X[:, 0], Y, method="exact", random_seed=0, progressbar=False, **QUICK)


def test_a_pickle_holds_the_saved_file_and_no_model_that_can_be_rebuilt(fit, tmp_path):
    fit.note, names = "mine", set(fit.model.named_vars)
    content = pickle.dumps(fit)
    assert b"xarray.core" not in content
    assert b"pytensor." not in content
    file = max((b for _, b, _ in pickletools.genops(content) if isinstance(b, bytes)), key=len)
    (tmp_path / "fit.nc").write_bytes(file)
    assert repr(bnp.load(tmp_path / "fit.nc")) == repr(fit)
    for again in (
        round_trip(fit),
        copy.copy(fit),
        copy.deepcopy(fit),
        pickle.loads(pickle.dumps(fit, 0)),
    ):
        assert again.idata.identical(fit.idata)
        assert (again.note, again.warnings, repr(again)) == ("mine", fit.warnings, repr(fit))
        assert set(again.model.named_vars) == names
    assert joblib.hash(fit) == joblib.hash(fit)


@pytest.mark.parametrize(
    "group",
    [
        xr.Dataset({"a": ("k", [1.0, 2.0])}),
        xr.Dataset(coords={"k": pd.period_range("2020", periods=2, freq="M")}),
        xr.Dataset({"a": ("k", [{}, None])}, attrs={"options": {"a": None}}),
    ],
)
def test_added_groups_come_back_as_they_were(fit, group):
    fit.idata["added"] = group
    assert round_trip(fit).idata.identical(fit.idata)


def test_a_metric_is_left_to_the_pickler(tmp_path):
    prior = bnp.Voronoi(metric=lambda a, b: abs(a - b).sum())
    fit = bnp.fit(X, Y, prior=prior, progressbar=False, **QUICK)
    for again in (pickle.loads(cloudpickle.dumps(fit)), copy.deepcopy(fit)):
        np.testing.assert_array_equal(again.predict(X), fit.predict(X))
    fit.save(tmp_path / "fit.nc")
    with pytest.raises(ValueError, match="holds no code"):
        round_trip(bnp.load(tmp_path / "fit.nc")).predict(X)


@pytest.mark.parametrize("kind", [bnp.PartitionClassifier, OwnClassifier])
def test_an_estimator_keeps_its_class_and_its_prior(kind):
    model = kind(bnp.StepFunction(n_jumps=pm.Poisson.dist(3)), **QUICK)
    assert repr(round_trip(model)) == repr(model)
    model.fit(X[:, :1], Y)
    for again in (round_trip(model), copy.deepcopy(model)):
        assert type(again) is type(clone(again)) is kind
        assert again.prior.n_jumps.owner.op.name == "poisson"
        np.testing.assert_array_equal(again.predict_proba(X[:, :1]), model.predict_proba(X[:, :1]))


@pytest.mark.slow
def test_another_process_finds_a_users_own_prior(tmp_path):
    fit = bnp.fit(X[:, 0], Y, prior=OwnPrior(), method="exact", progressbar=False, **QUICK)
    joblib.dump(fit, tmp_path / "fit.joblib")
    code = "import joblib, sys; sys.path[:] = sys.argv[2:]\n"
    code += "print(joblib.load(sys.argv[1]).predict([0.7])[0])"
    output = subprocess.check_output(
        [sys.executable, "-c", code, tmp_path / "fit.joblib", *sys.path]
    )
    assert float(output) == fit.predict([0.7])[0]
