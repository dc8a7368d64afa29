"""Where to find the classes that released pickles name by modules which have since gone.

Pickles now name no inner module, so this table is complete. Only these names are served.
"""

import sys
from importlib import import_module
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

# Each old module, the one that stands for it, and its names: `old=new` if one has changed.
_TABLE = """
axis                             partitions.axis                   Axis
counts                           graph.counts                      CountTable
covariates                       inputs.covariates                 Covariate Covariates
observations                     inputs.observations               Observations
posterior                        inference.migrations              Estimate Posterior
records                          base.records                      LostCallable
settings                         inference.settings                Settings
dyadic.exact                     partitions.dyadic.family          DyadicSolution
dyadic.family                    partitions.dyadic.family          DyadicFamily
dyadic.prior                     priors.dyadic                     Dyadic
jumps.exact                      partitions.jumps.exact            JumpSolution
jumps.family                     partitions.jumps.family           JumpFamily
jumps.prior                      priors.step_function              StepFunction
smooth_jumps.family              partitions.smooth_jumps.family    SmoothJumpFamily
smooth_jumps.prior               priors.smooth_step_function       SmoothStepFunction
smooth_voronoi.family            partitions.smooth_voronoi.family  SmoothVoronoiFamily
smooth_voronoi.prior             priors.smooth_voronoi             SmoothVoronoi
voronoi.family                   partitions.voronoi.family         VoronoiFamily
voronoi.geometry                 partitions.geometry               Geometry
voronoi.prior                    priors.voronoi                    Voronoi
adjusted_result                  result                            AdjustedFit=Fit
classes_result                   result                            ClassesFit=Fit
partitions.adjusted.adjusters    additive.adjusters                Adjusters
partitions.adjusted.family       inference.migrations              AdjustedFamily
partitions.piecewise.family      inference.migrations              PiecewiseFamily
partitions.piecewise.piece_prior terms.pieces.prior                PiecePrior
partitions.tables.design         additive.design                   Design Feature
partitions.tables.family         inference.migrations              TableFamily _Points=TablePoints
"""
MOVED = {f"bnpclass.{old}": rest for old, *rest in map(str.split, _TABLE.strip().splitlines())}


class OldPaths:
    """An import hook, since pickle finds a class by importing. It sees only what no file has."""

    def find_spec(self, name: str, *_: Any) -> ModuleSpec | None:
        if name.startswith("bnpclass.") and any(f"{old}.".startswith(f"{name}.") for old in MOVED):
            return ModuleSpec(name, self, is_package=True)  # type: ignore[arg-type]
        return None

    def create_module(self, spec: ModuleSpec) -> None:
        return None

    def exec_module(self, module: ModuleType) -> None:
        source, *names = MOVED.get(module.__name__, [""])
        for old, _, new in (name.partition("=") for name in names):
            setattr(module, old, getattr(import_module(f"bnpclass.{source}"), new or old))


sys.meta_path.append(OldPaths())
