"""Records of earlier file formats, and what each has become.

Format 2 had a family for each model of `Piecewise`. Each is now a recipe in the one family. The
draws are laid out as they were.
"""

from dataclasses import fields
from types import SimpleNamespace
from typing import Any, NamedTuple

from bnpclass.additive.adjusted import Adjusted
from bnpclass.additive.family import AdditiveFamily
from bnpclass.additive.line import Line
from bnpclass.additive.table import Table
from bnpclass.base.records import Record
from bnpclass.inference.posterior import Posterior as Posterior

Estimate = SimpleNamespace  # held the fields of a pickled `Posterior` of format 1


class TablePoints(NamedTuple):
    """What a pickled `TableFamily` may have cached. It is dropped."""

    positions: Any
    columns: Any
    levels: Any


class _Retired(Record):
    """Turns into an `AdditiveFamily`, whether a file builds it or a pickle restores it."""

    recipe_class: Any

    def __init__(self, **old: Any) -> None:
        self.__setstate__(old)

    def __setstate__(self, old: dict[str, Any]) -> None:
        old = old | {"is_centered": old.get("is_latent", False)}
        if old.get("line"):
            old["line"] = old["line"].recipe
        names = (field.name for field in fields(self.recipe_class) if field.name in old)
        recipe = self.recipe_class(**{name: old[name] for name in names})
        name = "categorical" if recipe.n_outputs > 1 else "binomial"
        name = "user model" if old["is_centered"] else name
        vars(self).update(capacity=old["capacity"], recipe=recipe, likelihood_name=name)
        self.__class__ = AdditiveFamily  # type: ignore[assignment]


class PiecewiseFamily(_Retired):
    recipe_class = Line


class AdjustedFamily(_Retired):
    recipe_class = Adjusted


class TableFamily(_Retired):
    recipe_class = Table
