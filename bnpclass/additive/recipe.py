"""What a model of `Piecewise` is: a list of terms, frozen to the training rows."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from functools import cached_property

import numpy as np

from bnpclass.additive.donors import Donors
from bnpclass.additive.extra import Extra
from bnpclass.base.records import Record
from bnpclass.engine.kernel import State
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Draws, Outline
from bnpclass.terms.coefficients import Coefficients
from bnpclass.terms.levels import Levels
from bnpclass.terms.linear import Offset
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.sum import Sum
from bnpclass.terms.term import Term

INTERCEPT = 5.0  # the scale of its Student-t prior, in units of `sigma`
DEGREES = 7.0  # of freedom of a curve's fixed coefficients, so that a steep line stays a line


class Recipe(Record, ABC):
    """A recipe is saved and its terms are not, so only its fields are part of the file format."""

    anchors: np.ndarray  # the encoded rows on which terms are centered
    masses: np.ndarray  # and their weights, with a sum of one
    sigma: float  # the size of a large change in f
    extra: Extra | None = None
    center: float = 0.0  # of the intercept's prior
    donors: Donors | None = None  # if new rows may lack a covariate

    @abstractmethod
    def list_terms(self) -> Sequence[Term]:
        """Return the terms, with any intercept first."""

    @cached_property
    def terms(self) -> Sequence[Term]:
        extra, center = [self.extra.term()] if self.extra else [], [Offset(None, -self.center)]
        return [*self.list_terms(), *extra, *center * bool(self.center)]

    @cached_property
    def coefficients(self) -> Coefficients:
        return Coefficients(self.terms)

    def is_anchors(self, x: np.ndarray) -> bool:
        return np.array_equal(x[:, : self.anchors.shape[1]], self.anchors, equal_nan=True)

    def complete(self, x: np.ndarray) -> np.ndarray:
        """Return rows of the training data with what gives each its own extra effect."""
        return self.extra.complete(x) if self.extra else x

    @property
    def pieces(self) -> Pieces:
        return next(term for term in self.terms if isinstance(term, Pieces))

    @property
    def clusters(self) -> list[Levels]:
        """The terms of the groupings."""
        levels = (term for term in self.terms if isinstance(term, Levels))
        return [term for term in levels if term.variable == "cluster_effects"]

    def cluster_variances(self, draws: Draws, is_new: bool) -> list[np.ndarray]:
        """Return the variance of each grouping's part of f: in all, or given one new row."""
        return []

    @property
    def n_outputs(self) -> int:
        return 1

    @property
    def line_axis(self) -> Axis | None:
        """The axis, if f is a curve along one."""
        return None

    def outline(self, draws: Draws) -> Outline | None:
        """Return the pieces, if f is a curve along one covariate."""
        return None

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        """Return the default points for a curve, given the training data."""
        return x

    def rest(self, kernel: Sum, state: State, f: np.ndarray) -> np.ndarray:
        """Return what a standardized curve averages over, at the kernel's rows."""
        raise NotImplementedError

    def derive(self, kernel: Sum, state: State, f: np.ndarray) -> State:
        """Return what a draw keeps beside its variables, given the one output's f."""
        if not (self.extra and self.extra.is_resampled):
            return {}
        draw = {name: value[None] for name, value in self.coefficients.scatter(state).items()}
        return {"extra_shift": self.extra.shifts(draw)[0]}
