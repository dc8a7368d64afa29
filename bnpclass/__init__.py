"""Nonparametric Bayesian classification by random partitions, in PyMC."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

__version__ = "0.1.0"

if TYPE_CHECKING:
    from bnpclass import datasets as datasets
    from bnpclass.dyadic.prior import Dyadic as Dyadic
    from bnpclass.estimator import PartitionClassifier as PartitionClassifier
    from bnpclass.fitting import fit as fit
    from bnpclass.fitting import load as load
    from bnpclass.jumps.prior import StepFunction as StepFunction
    from bnpclass.result import Fit as Fit
    from bnpclass.smooth_jumps.prior import SmoothStepFunction as SmoothStepFunction
    from bnpclass.smooth_voronoi.prior import SmoothVoronoi as SmoothVoronoi
    from bnpclass.step import BirthDeathMove as BirthDeathMove
    from bnpclass.voronoi.prior import Voronoi as Voronoi

# Names load on first use, so that `bnpclass --help` need not wait for PyMC and Numba.
_MODULES = {
    "BirthDeathMove": "step",
    "Dyadic": "dyadic.prior",
    "Fit": "result",
    "PartitionClassifier": "estimator",
    "SmoothStepFunction": "smooth_jumps.prior",
    "SmoothVoronoi": "smooth_voronoi.prior",
    "StepFunction": "jumps.prior",
    "Voronoi": "voronoi.prior",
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


def __dir__() -> list[str]:
    return sorted(__all__)
