"""Write a small fit of every prior in the current format: python -m tests.data.make_saved_fits

Run it under PyMC 5 and PyMC 6 when the format version rises. Files of released versions stay.
"""

import json
import warnings
from pathlib import Path

import numpy as np
import pymc as pm

import bnpclass as bnp
from bnpclass.inference.storage import FORMAT_VERSION

POINTS = {1: [0.1, 0.5, 0.9], 2: [[0.1, 0.2], [0.5, 0.5], [0.9, 0.3]]}


def make_fits():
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
    options = {"draws": 5, "tune": 5, "chains": 2, "random_seed": 0, "progressbar": False}
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".*too few to check")
        return {
            name: bnp.fit(covariates, y, prior=prior, method=method, **options)
            for name, (covariates, prior, method) in cases.items()
        }


if __name__ == "__main__":
    folder = Path(__file__).parent / f"format_{FORMAT_VERSION}"
    folder.mkdir(exist_ok=True)
    for name, fit in make_fits().items():
        path = folder / f"{name}_pymc{pm.__version__[0]}.nc"
        fit.save(path)
        curve = fit.curve(POINTS[fit.observations.x.shape[1]]).to_dataarray()
        path.with_suffix(".json").write_text(json.dumps(curve.values.tolist()) + "\n")
