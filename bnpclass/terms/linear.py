"""Terms that are known functions of x, with coefficients or without."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bnpclass.terms.term import Draws, StandingTerm, Term


@dataclass(frozen=True, kw_only=True, eq=False)
class Linear(StandingTerm):
    """Columns times coefficients, which every run integrates out. An intercept is listed first."""

    columns: Callable[[np.ndarray], np.ndarray]  # returns points by columns

    def value(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.coefficients(draws) @ self.columns(x).T


@dataclass(frozen=True, eq=False)
class Offset(Term):
    """One column of x, less its mean, which the intercept takes. With no column, a constant."""

    feature: int | None
    center: float

    def value(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return (np.zeros(len(x)) if self.feature is None else x[:, self.feature]) - self.center


def ones(x: np.ndarray) -> np.ndarray:
    """Return the intercept's column."""
    return np.ones((len(x), 1))
