"""Record a small fit of each additive kind: python -m tests.data.record_kinds

Run it on a released commit, under PyMC 5 and PyMC 6. It writes the saved files, the pickles and
the numbers that each fit gave. What it wrote for a release is never changed.
"""

import json
import warnings
from pathlib import Path

import joblib
import numpy as np
import pandas as pd
import pymc as pm

import bnpclass as bnp
from bnpclass.inference.storage import FORMAT_VERSION

FOLDER = Path(__file__).parent / "kinds"
OPTIONS = {"draws": 14, "tune": 20, "chains": 2, "random_seed": 0, "progressbar": False}
PRIOR = {"max_pieces": 8}


def make_frame(n=120):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.random(n), "z": rng.normal(size=n), "w": rng.random(n)})
    frame["sex"] = rng.choice(["f", "m"], n)
    frame["arm"] = rng.choice(["a", "b", "c"], n)
    frame["town"] = rng.choice(list("abcdefghijkl"), n)
    frame["site"], frame["ward"] = rng.integers(6, size=n), rng.integers(4, size=n)
    frame["holes"] = frame["z"].mask(rng.random(n) < 0.15)
    frame["gaps"] = frame["arm"].mask(rng.random(n) < 0.15)
    frame["y"] = rng.random(n) < 0.2 + 0.6 * (frame["x"] > 0.5)
    frame["grade"] = np.array(["low", "mid", "top"])[np.digitize(frame["x"], [0.3, 0.6])]
    return frame


def _term(frame, columns):
    with pm.Model() as model:
        f = bnp.Piecewise(**PRIOR).prior("f", frame[columns])
        pm.Normal("y", pm.Normal("level") + f, 0.5, observed=2.0 * frame["y"])
        idata = pm.sample(**OPTIONS, cores=1, compute_convergence_checks=False)
    return bnp.Fit.from_model(model, idata)


def make_kinds(frame):
    def fit(x, y="y", prior=None, **options):
        prior = bnp.Piecewise(**PRIOR, **prior or {})
        return bnp.fit(x, y, data=frame, prior=prior, **OPTIONS, **options)

    return {
        "by": fit("x", by="sex", adjust=["z", "town", "holes", "gaps"], missing="keep"),
        "groups": fit("x", groups=["site", "ward"], adjust="arm", offset="w"),
        "arms": fit("arm", by="sex", adjust="z"),
        "cutoffs": fit("x", prior={"cutoffs": 0.5}),
        "holes": fit(["x", "holes", "gaps", "town", "sex"], missing="keep"),
        "classes": fit(["x", "z", "town"], "grade"),
        "term": _term(frame, "x"),
        "table_term": _term(frame, ["x", "z"]),
    }


def make_estimator(frame):
    model = bnp.PartitionClassifier(bnp.Piecewise(**PRIOR), draws=7, tune=20, random_state=0)
    return model.fit(frame[["x", "holes", "town"]], frame["grade"])


def numbers(name, fit, frame):
    """Return what a fit says, as flat lists by method."""
    rows = frame[list(fit.observations.covariates.names)][:8]
    is_adjusted = name in ("by", "groups", "arms")
    points = rows.iloc[:, 0] if is_adjusted else rows
    found = {
        "predict": fit.predict(rows),
        "curve": fit.curve(points)[["mean", "lower", "upper"]].to_dataarray(),
        "contrast": fit.contrast(points[:1], points[1:4])[["median", "lower", "upper"]],
        "count": fit.count_probabilities(),
    }
    if is_adjusted:
        found["coefficients"] = fit.coefficients()[["mean", "sd"]]
    if name in ("by", "arms"):
        found["difference"] = fit.difference("f", "m", points)["mean"]
    if name in ("by", "groups", "cutoffs", "term"):
        found["jumps"] = fit.jump_probabilities(bins=5)["probability"]
    if name in ("holes", "classes"):
        found["dependence"] = fit.dependence("town")["mean"]
    if name == "groups":
        found["new cluster"] = fit.predict(rows.assign(site=99))
        found["loo of clusters"] = fit.loo(leave_out="site").elpd
    if "term" not in name:
        found["loo"] = fit.loo().elpd
    return {key: np.ravel(np.asarray(value, dtype=float)).tolist() for key, value in found.items()}


if __name__ == "__main__":
    warnings.simplefilter("ignore")
    FOLDER.mkdir(exist_ok=True)
    stem, frame = f"format_{FORMAT_VERSION}_pymc{pm.__version__[0]}", make_frame()
    fits, estimator = make_kinds(frame), make_estimator(frame)
    said = {name: numbers(name, fit, frame) for name, fit in fits.items()}
    said["estimator"] = estimator.predict_proba(frame[["x", "holes", "town"]][:8]).tolist()
    (FOLDER / f"{stem}.json").write_text(json.dumps(said) + "\n")
    for name, fit in fits.items() if pm.__version__[0] == "6" else ():
        fit.save(FOLDER / f"{stem}_{name}.nc")
    joblib.dump(fits | {"estimator": estimator}, FOLDER / f"{stem}.joblib", compress=9)
