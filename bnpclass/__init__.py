"""Nonparametric Bayesian classification by random partitions, in PyMC."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from bnpclass import old_paths as old_paths

__version__ = "0.1.0"

if TYPE_CHECKING:
    from bnpclass import datasets as datasets
    from bnpclass.estimator import PartitionClassifier as PartitionClassifier
    from bnpclass.fitting import fit as fit
    from bnpclass.fitting import load as load
    from bnpclass.graph.step import BirthDeathMove as BirthDeathMove
    from bnpclass.inputs.survey import Survey as Survey
    from bnpclass.priors.dyadic import Dyadic as Dyadic
    from bnpclass.priors.piecewise import Piecewise as Piecewise
    from bnpclass.priors.smooth_step_function import SmoothStepFunction as SmoothStepFunction
    from bnpclass.priors.smooth_voronoi import SmoothVoronoi as SmoothVoronoi
    from bnpclass.priors.step_function import StepFunction as StepFunction
    from bnpclass.priors.voronoi import Voronoi as Voronoi
    from bnpclass.result import Fit as Fit

# Each prior by its name on the command line, with its class and its file in `priors`.
PRIORS = {
    "step": ("StepFunction", "step_function"),
    "smooth-step": ("SmoothStepFunction", "smooth_step_function"),
    "piecewise": ("Piecewise", "piecewise"),
    "dyadic": ("Dyadic", "dyadic"),
    "voronoi": ("Voronoi", "voronoi"),
    "smooth-voronoi": ("SmoothVoronoi", "smooth_voronoi"),
}
# Names load on first use, so that `bnpclass --help` need not wait for PyMC and Numba.
_MODULES = {
    **{name: f"priors.{file}" for name, file in PRIORS.values()},
    "BirthDeathMove": "graph.step",
    "Fit": "result",
    "PartitionClassifier": "estimator",
    "Survey": "inputs.survey",
    "fit": "fitting",
    "load": "fitting",
}
__all__ = [*_MODULES, "datasets"]


def __getattr__(name: str) -> Any:
    if name == "datasets":
        return import_module("bnpclass.datasets")
    if name in _MODULES:
        return getattr(import_module(f"bnpclass.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'bnpclass' has no attribute {name!r}")


def new_instance(name: str) -> Any:
    """Return an empty object of a public class for pickle to fill. Pickles name this function."""
    return object.__new__(__getattr__(name))


def __dir__() -> list[str]:
    return sorted(__all__)
