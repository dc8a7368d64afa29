"""Record what a release promises: python -m tests.data.record_release

Run it on the released commit, under PyMC 5 and PyMC 6. It writes the public signatures and flags,
and pickles with their predictions. What it wrote for a release is never changed.
"""

import argparse
import inspect
import json
import warnings
from pathlib import Path

import joblib
import numpy as np
import pymc as pm

import bnpclass as bnp
from bnpclass.cli.arguments import build_parser
from tests.data.make_saved_fits import POINTS, make_fits

FOLDER = Path(__file__).parent / "released"


def signatures():
    """Return each public callable's parameters, as name: [kind, default]. A property has none."""
    found = {f"datasets.{name}": getattr(bnp.datasets, name) for name in ("thornton", "simulate")}
    for name in set(bnp.__all__) - {"datasets"}:
        found[name] = value = getattr(bnp, name)
        for owner in value.__mro__ if inspect.isclass(value) else ():
            for member in vars(owner) if owner.__module__.startswith("bnpclass") else ():
                if not member.startswith(("_", "set_")) and hasattr(value, member):
                    found[f"{name}.{member}"] = getattr(value, member)
    return {name: _parameters(value) for name, value in sorted(found.items())}


def _parameters(value):
    if not callable(value) or getattr(value, "__name__", "").endswith(("Family", "State")):
        return {}
    parameters = inspect.signature(value.__init__ if inspect.isclass(value) else value).parameters
    return {name: [each.kind.name, repr(each.default)] for name, each in parameters.items()}


def flags():
    """Return each command's flags."""
    [commands] = [a for a in build_parser()._actions if isinstance(a, argparse._SubParsersAction)]
    return {
        f"{command} {flag}": {
            "action": type(action).__name__,
            "default": str(action.default),
            "nargs": action.nargs,
            "required": action.required,
            "choices": list(action.choices or ()),
        }
        for command, parser in commands.choices.items()
        for action in parser._actions
        for flag in action.option_strings or [action.dest]
    }


def _classifier():
    x = np.random.default_rng(0).random((24, 2))
    with warnings.catch_warnings(action="ignore"):
        model = bnp.PartitionClassifier(bnp.Voronoi(), draws=5, tune=5, chains=2, random_state=0)
        return model.fit(x, np.where(x[:, 0] > 0.5, "high", "low"))


if __name__ == "__main__":
    FOLDER.mkdir(exist_ok=True)
    for name, promised in [("signatures", signatures()), ("flags", flags())]:
        lines = [f"{json.dumps(key)}: {json.dumps(value)}" for key, value in promised.items()]
        (FOLDER / f"{name}.json").write_text("{\n" + ",\n".join(lines) + "\n}\n")
    fits, classifier = make_fits(), _classifier()
    curves = {
        name: fit.curve(POINTS[fit.observations.x.shape[1]]).to_dataarray().values.tolist()
        for name, fit in fits.items()
    }
    stored = {
        "fits": fits,
        "curves": curves,
        "classifier": classifier,
        "probabilities": classifier.predict_proba(POINTS[2]).tolist(),
    }
    joblib.dump(stored, FOLDER / f"pickles_pymc{pm.__version__[0]}.joblib", compress=9)
