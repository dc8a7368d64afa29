"""The module paths of earlier releases, which pickles and users' imports still name."""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType, SimpleNamespace
from typing import Any

# Each old module with the one that now holds its names. An old folder's files follow it.
MOVED = {
    **{name: f"base.{name}" for name in ("files", "limits", "records")},
    **{
        name: f"inputs.{name}"
        for name in ("columns", "covariates", "distances", "observations", "outcomes")
    },
    **{
        name: f"partitions.{name}"
        for name in (
            *("axis", "family", "tempering", "transition"),
            *("dyadic", "jumps", "smooth_jumps", "smooth_voronoi", "voronoi"),
        )
    },
    **{name: f"graph.{name}" for name in ("counts", "distributions", "ops", "step", "terms")},
    **{
        name: f"inference.{name}"
        for name in ("chains", "posterior", "settings", "storage", "user_models")
    },
    **{
        name: f"results.{name}"
        for name in ("curves", "diagnostics", "loo", "predictive", "statements")
    },
    "adjusted_result": "result",
    "classes_result": "result",
    "outliers": "priors.outliers",
    "prior": "priors.prior",
    "dyadic.exact": "partitions.dyadic.family",
    "dyadic.prior": "priors.dyadic",
    "jumps.prior": "priors.step_function",
    "smooth_jumps.prior": "priors.smooth_step_function",
    "smooth_voronoi.prior": "priors.smooth_voronoi",
    "voronoi.prior": "priors.voronoi",
    "voronoi.geometry": "partitions.geometry",
}
# A pickled `Posterior` kept its fields in an `Estimate`, and reads them from this stand-in.
_RETIRED = {("posterior", "Estimate"): SimpleNamespace}
_RENAMED = {"AdjustedFit": "Fit", "ClassesFit": "Fit"}


class OldPaths:
    """An import hook. It comes last, so it sees only names that no file has."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        package, _dot, old = name.partition(".")
        if package == "bnpclass" and old.partition(".")[0] in MOVED:
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        old = module.__name__.removeprefix("bnpclass.")
        folder, _, file = old.partition(".")
        new = import_module(f"bnpclass.{MOVED.get(old) or f'{MOVED[folder]}.{file}'}")
        retired = {name: value for (where, name), value in _RETIRED.items() if where == old}
        vars(module).update(
            retired, __getattr__=lambda name: getattr(new, _RENAMED.get(name) or name)
        )


sys.meta_path.append(OldPaths())
