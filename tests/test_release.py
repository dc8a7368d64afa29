"""What was released keeps working. `tests/data/record_release.py` recorded it."""

import json
import pickle

import joblib
import numpy as np
import pymc as pm
import pytest
from sklearn.base import clone

import bnpclass as bnp
from tests.data.make_saved_fits import POINTS
from tests.data.record_release import FOLDER, flags, signatures

REQUIRED = "<class 'inspect._empty'>"
# Defaults that were changed on purpose. CHANGELOG.md gives the upgrade step for each.
NEW_DEFAULTS = {"Piecewise": {"scale": "'auto'"}} | {
    f"Fit.{name}": {"ci_prob": "None"}
    for name in ("contrast", "crossing", "curve", "summary", "thresholds")
}
# scikit-learn warns about any pickle from another of its versions.
pytestmark = pytest.mark.filterwarnings("ignore:Trying to unpickle estimator")


def released(name):
    return json.loads((FOLDER / f"{name}.json").read_text())


def positional(parameters):
    return [name for name, (kind, _) in parameters.items() if kind.startswith("POSITIONAL")]


def test_released_signatures_stand():
    current = signatures()
    for name, old in released("signatures").items():
        new = current[name]
        for key in NEW_DEFAULTS.get(name, {}).keys() & old.keys():
            old[key][1] = NEW_DEFAULTS[name][key]
        assert {key: new.get(key) for key in old} == old, name
        assert positional(new)[: len(positional(old))] == positional(old), name
        assert all(new[key][1] != REQUIRED for key in new.keys() - old.keys()), name


def test_changed_defaults_are_as_listed():
    current = signatures()
    for name, defaults in NEW_DEFAULTS.items():
        assert {key: current[name][key][1] for key in defaults} == defaults


def test_released_flags_stand():
    current, promised = flags(), released("flags")
    promised["predict --ci-prob"]["default"] = "None"  # that of the fit
    for flag, old in promised.items():
        new = current[flag]
        assert set(old.pop("choices")) <= set(new.pop("choices")), flag
        assert new == old, flag
    added = (flag for flag in current.keys() - promised.keys() if not flag.startswith("validate"))
    assert not any(current[flag]["required"] for flag in added)


@pytest.fixture(scope="module")
def pickles():
    return joblib.load(FOLDER / f"pickles_pymc{min(pm.__version__[0], '6')}.joblib")


def test_released_pickles_of_fits_load(pickles, tmp_path):
    for name, fit in pickles["fits"].items():
        fit.save(tmp_path / "fit.nc")
        for copy in (fit, pickle.loads(pickle.dumps(fit)), bnp.load(tmp_path / "fit.nc")):
            curve = copy.curve(POINTS[fit.observations.x.shape[1]]).to_dataarray()
            np.testing.assert_allclose(curve, pickles["curves"][name], rtol=1e-5)
        assert "heights" in fit.model.named_vars


def test_a_released_pickle_of_the_classifier_loads(pickles):
    classifier = pickles["classifier"]
    np.testing.assert_allclose(classifier.predict_proba(POINTS[2]), pickles["probabilities"])
    assert set(classifier.predict(POINTS[2])) <= {"high", "low"}
    assert isinstance(clone(classifier).prior, bnp.Voronoi)
