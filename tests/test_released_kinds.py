"""Each additive kind of fit that a release saved or pickled gives the numbers that it gave then."""

import json
import pickle

import joblib
import numpy as np
import pymc as pm
import pytest

import bnpclass as bnp
from tests.data.record_kinds import FOLDER, make_frame, numbers

STEM = f"format_2_pymc{min(pm.__version__[0], '6')}"
KINDS = ["by", "groups", "arms", "cutoffs", "holes", "classes", "term", "table_term"]
FRAME = make_frame()
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning")  # of such short runs


@pytest.fixture(scope="module")
def pickles():
    return joblib.load(FOLDER / f"{STEM}.joblib")


def check(stem, kind, fit):
    expected = json.loads((FOLDER / f"{stem}.json").read_text())[kind]
    for method, found in numbers(kind, fit, FRAME).items():
        if method.startswith("loo") and stem != STEM:
            continue  # releases of ArviZ smooth the five-draw tails of such short runs differently
        np.testing.assert_allclose(found, expected[method], rtol=1e-5, atol=1e-9, err_msg=method)


@pytest.mark.parametrize("kind", KINDS)
def test_a_saved_file_gives_its_numbers_and_can_be_saved_again(kind, tmp_path):
    bnp.load(FOLDER / f"format_2_pymc6_{kind}.nc").save(tmp_path / "fit.nc")
    check("format_2_pymc6", kind, bnp.load(tmp_path / "fit.nc"))


@pytest.mark.parametrize("kind", KINDS)
def test_a_pickle_gives_its_numbers_and_can_be_pickled_again(kind, pickles):
    check(STEM, kind, pickle.loads(pickle.dumps(pickles[kind])))


@pytest.mark.parametrize("kind", ["term", "table_term"])
def test_a_pickled_term_keeps_its_model(kind, pickles):
    fit = pickles[kind]
    again = bnp.Fit.from_model(fit.model, fit.idata)
    np.testing.assert_allclose(again.draws(), fit.draws())


def test_a_pickled_estimator_predicts(pickles):
    expected = json.loads((FOLDER / f"{STEM}.json").read_text())["estimator"]
    for estimator in (pickles["estimator"], pickle.loads(pickle.dumps(pickles["estimator"]))):
        found = estimator.predict_proba(FRAME[["x", "holes", "town"]][:8])
        np.testing.assert_allclose(found, expected, rtol=1e-5)
