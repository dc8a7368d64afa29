"""What every term of a predictor is. `x` is encoded, with a row per point."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

Draws = dict[str, np.ndarray]
_LEAST_SD, _MOST_SD = 1e-12, 12.0  # in units of a half-Normal's scale: all but 1e-12 of its mass


class LearnedScale(NamedTuple):
    """One entry of a variable. It is log-uniform in its range, or else half-Normal."""

    variable: str
    lower: float
    upper: float
    half_normal: float = np.inf  # the scale

    @classmethod
    def from_half_normal(cls, variable: str, scale: float) -> "LearnedScale":
        return cls(variable, _LEAST_SD * scale, _MOST_SD * scale, scale)


@dataclass(frozen=True, eq=False)
class Choice:
    """One entry of a variable that picks an option. Several terms may share it."""

    variable: str
    chances: np.ndarray
    first: int | None = None  # the option that chains start from, if it is not to be random


class Term(ABC):
    """A part of f. It reads its variables by name, and knows nothing of the outcome."""

    @abstractmethod
    def value(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return its part of f in an array that broadcasts to (outputs, draws, points)."""


@dataclass(frozen=True, kw_only=True, eq=False)
class StandingTerm(Term):
    """A term whose coefficients are always there. They are Student-t, or Normal in the limit."""

    slots: np.ndarray  # of its coefficients in the last axis of the variable
    scales: np.ndarray | float = 1.0
    degrees: float = np.inf
    learned: LearnedScale | None = None  # which multiplies `scales`
    choice: Choice | None = None
    factors: np.ndarray | float = 1.0  # by option and slot, on `scales` too. Zero leaves one out.
    variable: str = "fixed_coefficients"

    def scaled(self, factor: float) -> "StandingTerm":
        """Return the term with its prior in other units of f."""
        if self.learned is None:
            return replace(self, scales=self.scales * factor)
        name, *limits = self.learned
        return replace(self, learned=LearnedScale(name, *np.multiply(limits, factor)))

    def coefficients(self, draws: Draws) -> np.ndarray:
        """Return them by output, draw and slot."""
        values = draws[self.variable][..., self.slots]
        return values[None] if values.ndim == 2 else values.swapaxes(0, 1)
