"""Write a small fit of every prior in the current format: python -m tests.data.make_saved_fits

Run it under PyMC 5 and PyMC 6 when the format version rises. Files of released versions stay.
Commit at least the kinds of fit that are new.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import pymc as pm

import bnpclass as bnp
from bnpclass.inference.storage import FORMAT_VERSION

POINTS = {1: [0.1, 0.5, 0.9], 2: [[0.1, 0.2], [0.5, 0.5], [0.9, 0.3]]}
POINTS[3] = POINTS[1]  # the adjusted fit has three columns, and its curve takes the exposure
OPTIONS = {"draws": 5, "tune": 5, "chains": 2, "random_seed": 0, "progressbar": False}


def make_fits():
    """Return a fit of each prior that version 1 of the format had."""
    x = np.random.default_rng(0).random((24, 2))
    y, line = x[:, 0] > 0.5, x[:, 0]
    cases = {
        "step": (line, bnp.StepFunction(), "mcmc"),
        "step_exact": (line, bnp.StepFunction(scale="rank"), "exact"),
        "dyadic_exact": (line, bnp.Dyadic(), "exact"),
        "smooth_step": (line, bnp.SmoothStepFunction(), "mcmc"),
        "voronoi": (x, bnp.Voronoi(), "mcmc"),
        "smooth_voronoi": (x, bnp.SmoothVoronoi(), "mcmc"),
    }
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*too few to check")
        return {
            name: bnp.fit(covariates, y, prior=prior, method=method, **OPTIONS)
            for name, (covariates, prior, method) in cases.items()
        }


def make_later_fits():
    """Return the kinds of fit that later versions added."""
    rng = np.random.default_rng(0)
    x, piecewise = rng.random((40, 2)), {"prior": bnp.Piecewise()}
    y, holes = rng.random(40) < x[:, 0], np.where(rng.random((40, 2)) < 0.1, np.nan, x)
    frame = pd.DataFrame({"x": x[:, 0], "y": y, "z": x[:, 1], "site": list("abcde") * 8})
    design = bnp.Survey(1 + x[:, 1], psu=frame["site"])
    doses = 0.5 ** np.arange(10).repeat(4)
    embedded = bnp.SmoothVoronoi(metric="cityblock", n_components=2, n_tessellations=2)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", UserWarning)
        return {
            "piecewise": bnp.fit(x[:, 0], y, **piecewise, **OPTIONS),
            "adjusted": bnp.fit("x", "y", data=frame, adjust="z", groups="site", **OPTIONS),
            "table": bnp.fit(holes, y, missing="keep", **OPTIONS),
            "classes": bnp.fit(x, np.digitize(x[:, 0], [0.3, 0.6]), **piecewise, **OPTIONS),
            "skewed_counts": bnp.fit(doses, rng.poisson(4, 40), likelihood="poisson", **OPTIONS),
            "survey_survival": bnp.fit(
                x[:, 0], np.arange(40) % 3, time=x[:, 1], positive=1, survey=design, **OPTIONS
            ),
            "ordinal": bnp.fit(x[:, 0], np.arange(40) % 3, likelihood="ordinal", **OPTIONS),
            "normal": bnp.fit(x[:, 0], x[:, 1], likelihood="normal", **OPTIONS),
            "matched": bnp.fit(x[:, 0], np.arange(40) % 2, matched=np.arange(40) // 4, **OPTIONS),
            "components": bnp.fit(x, y, prior=embedded, **OPTIONS),
        }


def numbers_of(fit):
    """Return the curve at some points or, for matched sets, the effect."""
    compute = fit.curve if fit.observations.sets is None else fit.effect
    return compute(POINTS[fit.observations.x.shape[1]]).to_dataarray().values


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, fit in (make_fits() | make_later_fits()).items():
        path = folder / f"{name}_pymc{pm.__version__[0]}.nc"
        fit.save(path)
        path.with_suffix(".json").write_text(json.dumps(numbers_of(fit).tolist()) + "\n")
