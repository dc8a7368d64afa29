"""The priors of all the coefficients of a sum of terms, and of their learned scales.

The standing terms' coefficients lie in one vector, their `values`. The pieces' scales and then the
learned ones lie in another, the `spreads`. A Student-t coefficient is Normal given its precision,
which each sweep draws anew. A state holds the `precisions` in units of their spreads.
"""

import math
from collections.abc import Callable, Sequence

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.engine.kernel import State
from bnpclass.terms.pieces.prior import deviations, log_uniform
from bnpclass.terms.pieces.values import BLOCK, spread
from bnpclass.terms.spreads import SpreadPrior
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
        self.is_plain = self.groups == UNLEARNED  # of our own, and with no spread
        self.is_plain[self.spans.get("intercept", slice(0))] = False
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
        units = state["values"] / self._spreads(state)
        return (1 + 1 / self.degrees) / (self.scales**2 + units**2 / self.degrees)

    def precisions(self, state: State, output: int, places: np.ndarray | slice) -> np.ndarray:
        """Return the prior precisions of some values."""
        spreads = np.append(state["spreads"], 1.0)[self.groups[places]]
        return state["precisions"][output, places] / spreads**2

    def spread_prior(
        self, state: State, output: int, places: np.ndarray, movable: np.ndarray
    ) -> SpreadPrior:
        """Return the prior of one output's run, whose fixed columns lie at `places`."""
        outside = np.zeros((2, len(self.limits)))
        if len(state["values"]) > 1:
            others = np.arange(len(state["values"])) != output
            pieces = np.repeat(others, state["counts"])
            units = deviations(state["pieces"][pieces], np.ones(len(self.limits)))
            outside[:, 0] = len(units), ((state["coefficients"][pieces] / units) ** 2).sum()
            squares = (state["precisions"] * state["values"] ** 2)[others].sum(axis=0)
            for row, values in enumerate([np.full(len(squares), others.sum()), squares]):
                outside[row] += np.bincount(self.groups + 1, values, len(self.limits) + 1)[1:]
        precisions = state["precisions"][output, places]
        return SpreadPrior(precisions, self.groups[places], movable, self.limits, outside)

    def penalty(self, state: State) -> float:
        squares, is_normal = (
            (state["values"] / self.scales / self._spreads(state)) ** 2,
            np.isinf(self.degrees),
        )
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

    def log_stretch_ratio(self, state: State, groups: Sequence[int], gain: float) -> float:
        """Return the prior ratio times the Jacobian for `stretched`, as a step in log(gain)."""
        total = 0.0
        for group in groups:
            if group == UNLEARNED:
                squares = (state["precisions"] * state["values"] ** 2)[:, self.is_plain]
                total += squares.size * math.log(gain) + (1 - gain**2) * squares.sum() / 2
                continue
            (lower, upper, half_normal), old = self.limits[group], state["spreads"][group]
            total += 0.0 if lower <= gain * old <= upper else -math.inf
            if half_normal < math.inf:
                total += math.log(gain) + (1 - gain**2) * (old / half_normal) ** 2 / 2
        return total

    def stretched(self, state: State, groups: Sequence[int], gain: float) -> State:
        """Multiply some spreads, and the coefficients that they govern."""
        gains = np.ones(len(self.limits) + 1)
        gains[list(groups)] = gain
        by_value = np.where(self.is_plain | (self.groups != UNLEARNED), gains[self.groups], 1.0)
        return state | {
            "values": state["values"] * by_value,
            "spreads": state["spreads"] * gains[:-1],
            "coefficients": state["coefficients"] * gains[state["pieces"][:, 0, BLOCK].astype(int)],
        }

    def _spreads(self, state: State) -> np.ndarray:
        return np.append(state["spreads"], 1.0)[self.groups]


def stretch(
    rng: np.random.Generator,
    priors: Coefficients,
    state: State,
    groups: Sequence[int],
    f: np.ndarray,
    part: np.ndarray,
    curvatures: np.ndarray,
    logp: Callable[[State, np.ndarray], float],
) -> tuple[State, np.ndarray]:
    """Offer to multiply some spreads with their coefficients, which add `part` to f."""
    information, step = float((curvatures * part**2).sum()), rng.standard_normal()
    size = 2 / math.sqrt(information + 4)
    gain = math.exp(size * step)
    ratio = size * math.sqrt(gain**2 * information + 4) / 2  # to the size of the step back
    log_ratio = priors.log_stretch_ratio(state, groups, gain)
    log_ratio += math.log(ratio) + step**2 * (1 - ratio**2) / 2
    proposed, moved = priors.stretched(state, groups, gain), f + (gain - 1) * part
    if -rng.standard_exponential() < log_ratio - logp(state, f) + logp(proposed, moved):
        return proposed, moved
    return state, f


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
    return precisions, new
