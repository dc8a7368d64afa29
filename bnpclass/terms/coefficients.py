"""The priors of all the coefficients of a sum of terms, and of their learned scales.

The standing terms' coefficients lie in one vector, their `values`. The `spreads` are another: the
pieces' scales, the learned scales, and then the choices. A Student-t coefficient is Normal given
its precision, which each sweep draws anew. A state holds the `precisions` in units of the spreads.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from bnpclass.base.compiling import kernel
from bnpclass.engine.kernel import State
from bnpclass.terms.levels import Levels
from bnpclass.terms.pieces.prior import deviations, log_uniform
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import BLOCK, spread
from bnpclass.terms.term import LearnedScale, StandingTerm, Term

UNLEARNED = -1
_MAX_OPTIONS = 5  # of a choice


class Coefficients:
    """Where each term's coefficients lie, and their priors as vectors."""

    def __init__(self, all_terms: Sequence[Term]) -> None:
        terms = [term for term in all_terms if isinstance(term, StandingTerm)]
        [pieces] = [term for term in all_terms if isinstance(term, Pieces)]
        self.spans: dict[str, slice] = {}  # of each variable among the values
        size = 0
        for name in dict.fromkeys(["fixed_coefficients", *(term.variable for term in terms)]):
            length = sum(len(term.slots) for term in terms if term.variable == name)
            self.spans[name], size = slice(size, size + length), size + length
        learned = [LearnedScale("scales", *block.scales) for block in pieces.blocks]
        choices = list(dict.fromkeys(term.choice for term in terms if term.choice))
        first_choice = len(learned) + sum(term.learned is not None for term in terms)
        self.scales, self.degrees, self.factors = (
            np.empty(size),
            np.empty(size),
            np.ones((_MAX_OPTIONS, size)),
        )
        # Each value's scale and choice among the spreads.
        self.groups, self.choices = np.full(size, UNLEARNED), np.full(size, UNLEARNED)
        self.is_optional_level = np.zeros(size, bool)
        for term in terms:
            places = self.places(term)
            self.scales[places], self.degrees[places] = term.scales, term.degrees
            if term.learned:
                self.groups[places] = len(learned)
                learned.append(term.learned)
            if term.choice:
                self.choices[places] = first_choice + choices.index(term.choice)
                self.factors[: len(term.choice.chances), places] = term.factors
                self.is_optional_level[places] = isinstance(term, Levels)
        self.is_plain = self.groups == UNLEARNED  # of our own, and with no scale to learn
        self.is_plain[self.spans.get("intercept", slice(0))] = False
        self.limits = np.array([scale[1:] for scale in learned], dtype=float)
        self.firsts = [choice.first for choice in choices]
        self.chances = np.zeros((len(choices), _MAX_OPTIONS))
        for row, choice in zip(self.chances, choices, strict=True):
            row[: len(choice.chances)] = choice.chances
        names = np.array([entry.variable for entry in (*learned, *choices)])  # type: ignore[attr-defined]
        self.entries = {str(name): np.flatnonzero(names == name) for name in dict.fromkeys(names)}
        self.slots = np.arange(size)

    def places(self, term: StandingTerm) -> np.ndarray:
        """Return where a term's coefficients lie among the values."""
        return self.spans[term.variable].start + term.slots

    def gather(self, variables: State) -> State:
        """Return the values and spreads that a model's variables stand for."""
        spreads = np.empty(len(self.limits) + len(self.chances))
        for name, entries in self.entries.items():
            spreads[entries] = variables[name]
        values = np.hstack([np.atleast_2d(variables[name]) for name in self.spans])
        return {"values": values * (self._factors(spreads) > 0), "spreads": spreads}

    def scatter(self, state: State) -> State:
        """Invert `gather`. Coefficients that are left out are zero."""
        values, spreads = state["values"][0 if len(state["values"]) == 1 else ...], state["spreads"]
        result = {
            name: spreads[at] if at[0] < len(self.limits) else spreads[at].astype(np.int64)
            for name, at in self.entries.items()
        }
        return result | {name: values[..., span].copy() for name, span in self.spans.items()}

    def dress(self, rng: np.random.Generator, variables: State) -> State:
        """Give coefficients that are left out a draw from their prior in a model, with factor 1."""
        if not len(self.chances):
            return variables
        state = self.gather(variables)
        units = self.scales * np.append(state["spreads"], 1.0)[self.groups]
        noise = units * rng.standard_t(self.degrees.clip(max=1e12))
        state["values"] += noise * (self._factors(state["spreads"]) == 0)
        return variables | self.scatter(state)

    def start(self, rng: np.random.Generator) -> np.ndarray:
        """Return random spreads. No scale is so small that its term could not begin to fit."""
        lower, upper, half_normal = self.limits.T
        lower, upper = np.where(
            np.isinf(half_normal), [lower, upper], [half_normal / 6, half_normal]
        )
        drawn = [rng.choice(_MAX_OPTIONS, p=chances) for chances in self.chances]
        choices = [a if b is None else b for a, b in zip(drawn, self.firsts, strict=True)]
        return np.append(np.exp(rng.uniform(np.log(lower), np.log(upper))), choices)

    def variances(self, state: State, output: int, places: np.ndarray | slice) -> np.ndarray:
        """Return the prior variances of some values, given their precisions."""
        return self._units(state["spreads"], places) ** 2 / state["precisions"][output, places]

    def redraw(
        self, rng: np.random.Generator, state: State, places: np.ndarray, old: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Draw one term's scale and choice from their prior. Return spreads and variances."""
        spreads, group, choice = old.copy(), self.groups[places[0]], self.choices[places[0]]
        lower, upper, _ = self.limits[group]
        spreads[group] = lower * (upper / lower) ** rng.random()
        spreads[choice] = (
            self.chances[choice - len(self.limits)].cumsum().searchsorted(rng.random())
        )
        return spreads, self.variances(state | {"spreads": spreads}, 0, places)

    def expected_precisions(self, state: State) -> np.ndarray:
        """Return the precisions' means given the coefficients."""
        return (1 + 1 / self.degrees) / (self.scales**2 + self._in_units(state) ** 2 / self.degrees)

    def outside(self, state: State, output: int) -> np.ndarray:
        """Return the number and the sum of squares of what each scale governs in other outputs."""
        others, size = np.arange(len(state["values"])) != output, len(self.limits)
        squares = (state["precisions"] * state["values"] ** 2)[others].sum(axis=0)
        counts = np.full(len(squares), others.sum())
        result = np.array(
            [np.bincount(self.groups + 1, each, size + 1)[1:] for each in (counts, squares)]
        )
        pieces = np.repeat(others, state["counts"])
        units = state["coefficients"][pieces] / deviations(state["pieces"][pieces], np.ones(size))
        result[:, 0] = len(units), (units**2).sum()
        return result

    def penalty(self, state: State) -> float:
        squares, is_normal = (self._in_units(state) / self.scales) ** 2, np.isinf(self.degrees)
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
            self._factors(state["spreads"]),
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
        gains = np.ones(len(state["spreads"]) + 1)
        gains[list(groups)] = gain
        by_value = np.where(self.is_plain | (self.groups != UNLEARNED), gains[self.groups], 1.0)
        return state | {
            "values": state["values"] * by_value,
            "spreads": state["spreads"] * gains[:-1],
            "coefficients": state["coefficients"] * gains[state["pieces"][:, 0, BLOCK].astype(int)],
        }

    def _factors(self, spreads: np.ndarray, places: Any = slice(None)) -> np.ndarray:
        options = np.append(spreads, 0.0)[self.choices[places]].astype(np.int64)
        return self.factors[options, self.slots[places]]

    def _units(self, spreads: np.ndarray, places: Any = slice(None)) -> np.ndarray:
        return np.append(spreads, 1.0)[self.groups[places]] * self._factors(spreads, places)

    def _in_units(self, state: State) -> np.ndarray:
        return state["values"] / self._units(state["spreads"]).clip(1e-300)


def stretch(
    rng: np.random.Generator,
    priors: Coefficients,
    state: State,
    groups: Sequence[int],
    f: np.ndarray,
    part: np.ndarray,
    weights: Sequence[np.ndarray],
    logp: Callable[[State, np.ndarray], float],
) -> tuple[State, np.ndarray]:
    """Offer to multiply some spreads with their coefficients, which add `part` to f."""
    information, step = float((np.array(weights) * part**2).sum()), rng.standard_normal()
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
    factors: np.ndarray,
    values: np.ndarray,
    old: np.ndarray,
    pieces: np.ndarray,
    coefficients: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Draw each precision in units of its spread, and then each spread by a slice step."""
    precisions, sums = np.empty(values.shape), np.zeros((2, len(old) + 1))
    for k in range(len(values)):
        for j in range(len(scales)):
            is_in, precision = factors[j] > 0.0, 1.0 / scales[j] ** 2
            square = (values[k, j] / factors[j]) ** 2 if is_in else 0.0
            if degrees[j] < math.inf:
                precision = 2.0 * rng.standard_gamma((degrees[j] + is_in) / 2.0)
                unit = old[groups[j]] if groups[j] >= 0 else 1.0
                precision /= degrees[j] * scales[j] ** 2 + square / unit**2
            precisions[k, j] = precision
            sums[0, groups[j]] += is_in
            sums[1, groups[j]] += precision * square
    for k in range(len(pieces)):
        sums[0, int(pieces[k, 0, BLOCK])] += 1.0
        sums[1, int(pieces[k, 0, BLOCK])] += (coefficients[k] / spread(pieces[k])) ** 2
    new = old.copy()
    for group in range(len(limits)):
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
