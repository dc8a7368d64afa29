"""A smooth curve that competes with kinks and jumps, so that a bend need not pass for either.

    s(u) = sum over j = 2..9 of a_j P_j(2u - 1),    a_j ~ Normal(0, tau rho^(j - 2))

The P_j are Legendre polynomials of unit variance. The term is absent, or has one of a few rho.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.polynomial import legendre

from bnpclass.base.compiling import kernel
from bnpclass.terms.pieces.values import NO_MASK
from bnpclass.terms.term import Choice, Draws, LearnedScale, StandingTerm

N_COLUMNS = 8
_DECAYS = np.array([0.2, 0.35, 0.5, 0.65])
_SCALES = (0.12, 1.5)
_DEGREES = np.arange(2, 2 + N_COLUMNS)
# By column, the coefficients of the powers of 2u - 1, and the slopes at u = 0 and u = 1.
_POWERS = np.array([np.r_[legendre.leg2poly(np.eye(j + 1)[j]), [0] * (9 - j)] for j in _DEGREES])
_POWERS *= np.sqrt(2 * _DEGREES + 1)[:, None]
_SLOPES = np.sqrt(2 * _DEGREES + 1) * _DEGREES * (_DEGREES + 1) * (-1) ** (_DEGREES + np.c_[[1, 0]])


@dataclass(frozen=True, kw_only=True, eq=False)
class Smooth(StandingTerm):
    """It reads what one covariate's pieces read, and is zero where that is missing."""

    positions: Callable[[np.ndarray], Any]  # that covariate's, and any mask's
    covariate: int
    block: int  # of the pieces that it competes with, whose mask it shares
    mask: int
    centers: np.ndarray  # of its columns

    @classmethod
    def number(
        cls,
        number: int,
        positions: Callable[[np.ndarray], Any],
        centers: np.ndarray,
        sigma: float = 1.0,
        presence: float = 0.5,
        place: tuple[int, int, int] = (0, 0, NO_MASK),
    ) -> "Smooth":
        """Return one of a model's smooth terms, given its covariate, block and mask."""
        chances = np.append(1 - presence, np.full(len(_DECAYS), presence / len(_DECAYS)))
        return cls(
            slots=number * N_COLUMNS + np.arange(N_COLUMNS),
            learned=LearnedScale("smooth_scales", sigma * _SCALES[0], sigma * _SCALES[1]),
            choice=Choice("smooth_decays", chances),
            factors=np.vstack([np.zeros(N_COLUMNS), _DECAYS[:, None] ** np.arange(N_COLUMNS)]),
            variable="smooth_coefficients",
            positions=positions,
            centers=centers,
            **dict(zip(("covariate", "block", "mask"), place, strict=True)),
        )

    def columns(self, u: np.ndarray, flags: np.ndarray | float = 1.0) -> np.ndarray:
        """Return its columns by point."""
        return np.nan_to_num(polynomials(u) - self.centers[:, None]) * flags

    def value(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.coefficients(draws) @ self.columns(*self.positions(x))

    def add(self, coefficients: np.ndarray, x: np.ndarray, f: np.ndarray) -> None:
        """Add one draw to f, given what pieces read at training rows."""
        powers = (coefficients[:, None] * _POWERS).sum(axis=0)
        powers[0] -= (coefficients * self.centers).sum()
        _add_polynomial(powers, x[self.covariate], x[self.mask], self.mask != NO_MASK, f)


def polynomials(u: np.ndarray) -> np.ndarray:
    """Return the uncentered columns by point. Beyond [0, 1] they go on straight."""
    inside = u.clip(0, 1)
    values = legendre.legvander(2 * inside - 1, 9).T[2:] * np.sqrt(2 * _DEGREES + 1)[:, None]
    return values + _SLOPES[(u > 1).astype(int)].T * (u - inside)


def find_centers(u: np.ndarray, masses: np.ndarray) -> np.ndarray:
    """Return the columns' means over the points that are not missing."""
    known = np.flatnonzero(~np.isnan(u))
    parts = np.array_split(known, 1 + len(known) // 10_000)
    return sum(polynomials(u[part]) @ masses[part] for part in parts) / masses[known].sum()


@kernel
def _add_polynomial(
    powers: np.ndarray, u: np.ndarray, flags: np.ndarray, is_masked: bool, f: np.ndarray
) -> None:
    a, b, c, d, e = powers[0], powers[2], powers[4], powers[6], powers[8]
    v, w, x, y, z = powers[1], powers[3], powers[5], powers[7], powers[9]
    for i in range(len(f)):
        t = 2.0 * u[i] - 1.0
        s = t * t
        value = (
            a + s * (b + s * (c + s * (d + s * e))) + t * (v + s * (w + s * (x + s * (y + s * z))))
        )
        f[i] += (value * flags[i] if is_masked else value) if t == t else 0.0
