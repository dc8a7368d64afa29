"""The priors of all the coefficients of a sum of terms, and of their learned scales.

The standing terms' coefficients lie in one vector, their `values`. The pieces' scales and then the
learned ones lie in another, the `spreads`. A Student-t coefficient is Normal given its precision,
which each sweep draws anew.
"""

import math
from collections.abc import Sequence

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.engine.kernel import State
from bnpclass.terms.pieces.prior import deviations, log_uniform
from bnpclass.terms.pieces.values import BLOCK, spread
from bnpclass.terms.term import LearnedScale, StandingTerm

UNLEARNED = -1


class Coefficients:
    """Where each term's coefficients lie, and their priors as vectors."""

    def __init__(self, terms: Sequence[StandingTerm], piece_scales: np.ndarray) -> None:
        self.spans: dict[str, slice] = {}  # of each variable among the values
        size = 0
        for name in dict.fromkeys(["fixed_coefficients", *(term.variable for term in terms)]):
            length = sum(len(term.slots) for term in terms if term.variable == name)
            self.spans[name], size = slice(size, size + length), size + length
        self.learned = [LearnedScale("scales", *limits) for limits in piece_scales]
        self.scales, self.degrees = np.empty(size), np.empty(size)
        self.groups = np.full(size, UNLEARNED)  # each value's index into the spreads
        for term in terms:
            places = self.places(term)
            self.scales[places], self.degrees[places] = term.scales, term.degrees
            if term.learned:
                self.groups[places] = len(self.learned)
                self.learned.append(term.learned)
        self.limits = np.array([scale[1:] for scale in self.learned], dtype=float)
        names = np.array([scale.variable for scale in self.learned])
        self.entries = {str(name): np.flatnonzero(names == name) for name in dict.fromkeys(names)}

    def places(self, term: StandingTerm) -> np.ndarray:
        """Return where a term's coefficients lie among the values."""
        return self.spans[term.variable].start + term.slots

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """Return random spreads. None is so small that a term could not begin to fit."""
        lower, upper, half_normal = self.limits.T
        is_bounded = np.isinf(half_normal)
        lower, upper = np.where(is_bounded, [lower, upper], [half_normal / 6, half_normal])
        return np.exp(rng.uniform(np.log(lower), np.log(upper)))

    def expected_precisions(self, state: State) -> np.ndarray:
        """Return the precisions' means given the coefficients."""
        variances = self._scales(state) ** 2
        return (1 + 1 / self.degrees) / (variances + state["values"] ** 2 / self.degrees)

    def penalty(self, state: State) -> float:
        squares, is_normal = (state["values"] / self._scales(state)) ** 2, np.isinf(self.degrees)
        degrees = np.where(is_normal, 1.0, self.degrees)
        total = np.where(is_normal, squares, (degrees + 1) * np.log1p(squares / degrees)).sum()
        pieces = state["coefficients"] / deviations(state["pieces"], state["spreads"])
        return float(total + (pieces**2).sum()) / 2

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        """Draw the precisions and the spreads, given the coefficients."""
        precisions, spreads = _draw(
            rng,
            self.scales,
            self.degrees,
            self.groups,
            self.limits,
            *(state[name] for name in ("values", "spreads", "pieces", "coefficients")),
        )
        return state | {"precisions": precisions, "spreads": spreads}

    def stretched(self, state: State, group: int, gain: float) -> tuple[State, float]:
        """Multiply a learned scale and its coefficients. `refresh` must follow.

        Returns the log of the prior ratio times the Jacobian, for a step in log(gain).
        """
        (lower, upper, half_normal), spreads = self.limits[group], state["spreads"].copy()
        log_ratio = 0.0 if lower <= gain * spreads[group] <= upper else -math.inf
        if half_normal < math.inf:
            log_ratio += math.log(gain) + (1 - gain**2) * (spreads[group] / half_normal) ** 2 / 2
        spreads[group] *= gain
        values = state["values"] * np.where(self.groups == group, gain, 1.0)
        return state | {"values": values, "spreads": spreads}, log_ratio

    def _scales(self, state: State) -> np.ndarray:
        return self.scales * np.append(state["spreads"], 1.0)[self.groups]


@kernel
def _draw(
    rng: np.random.Generator,
    scales: np.ndarray,
    degrees: np.ndarray,
    groups: np.ndarray,
    limits: np.ndarray,
    values: np.ndarray,
    old: np.ndarray,
    pieces: np.ndarray,
    coefficients: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each precision in units of its spread, and then each spread by a slice step."""
    precisions, sums = np.empty(values.shape), np.zeros((2, len(old) + 1))
    for k in range(len(values)):
        for j in range(len(scales)):
            unit, precision = old[groups[j]] if groups[j] >= 0 else 1.0, 1.0 / scales[j] ** 2
            if degrees[j] < math.inf:
                precision = 2.0 * rng.standard_gamma((degrees[j] + 1.0) / 2.0)
                precision /= degrees[j] * scales[j] ** 2 + (values[k, j] / unit) ** 2
            precisions[k, j] = precision
            sums[0, groups[j]] += 1.0
            sums[1, groups[j]] += precision * values[k, j] ** 2
    for k in range(len(pieces)):
        sums[0, int(pieces[k, 0, BLOCK])] += 1.0
        sums[1, int(pieces[k, 0, BLOCK])] += (coefficients[k] / spread(pieces[k])) ** 2
    new = np.empty(len(old))
    for group in range(len(old)):
        lower, upper, half_normal = limits[group, 0], limits[group, 1], limits[group, 2]
        count, squares, level = sums[0, group] - (half_normal < math.inf), sums[1, group], 0.0
        for attempt in range(200):
            new[group] = scale = log_uniform(rng, lower, upper) if attempt else old[group]
            energy = count * math.log(scale) + 0.5 * (
                squares / scale**2 + (scale / half_normal) ** 2
            )
            if attempt == 0:
                level = energy - math.log(1.0 - rng.random())
            elif energy <= level:
                break
            else:
                lower, upper = (scale, upper) if scale < old[group] else (lower, scale)
    for k in range(len(values)):
        for j in range(len(scales)):
            precisions[k, j] /= new[groups[j]] ** 2 if groups[j] >= 0 else 1.0
    return precisions, new
