"""A sum of terms at fixed rows, as the engine's kernel.

A state has the `values`, `precisions` and `spreads` of `coefficients.py`, and only the `pieces` in
use, with their `coefficients` and `centers`. They are in the order of their outputs, and `counts`
says how many each has.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from functools import partial
from itertools import permutations
from typing import Any

import numpy as np
from scipy.special import gammaln

from bnpclass.engine.kernel import Gaussian, Kernel, Run, State
from bnpclass.engine.walls import Walls
from bnpclass.likelihoods.likelihood import Target
from bnpclass.terms import bins, levels
from bnpclass.terms.coefficients import UNLEARNED, Coefficients, stretch
from bnpclass.terms.collapsed import Collapsed
from bnpclass.terms.linear import Linear, ones
from bnpclass.terms.parts import Parts
from bnpclass.terms.pieces import bands, changes, direct
from bnpclass.terms.pieces.prior import (
    PiecePrior,
    deviations,
    draw_count,
    draw_pieces,
    given_others,
)
from bnpclass.terms.pieces.values import BLOCK
from bnpclass.terms.spreads import arrange_spreads
from bnpclass.terms.term import Term
from bnpclass.terms.totals import Summed

_MOST_AT_START = 3  # pieces in each block but the first
_BAND_SHARE, _LEVEL_SHARE = 0.15, 0.4  # of the runs have these stages, where they apply
_FREE = 1e8  # the variance of a shift that nothing but the data should hold
_NO_BANDS = np.empty((0, 5))


@dataclass
class Guide:
    """What one chain keeps beside a surrogate."""

    layout: bins.Layout
    bands: np.ndarray
    summed: Summed | None = None
    shifted: tuple[Any, ...] = (None,)  # a Gaussian, and its scores less the offset's part


class Sum(Kernel):
    """See `Parts` for the terms and `masses`."""

    moves = (*changes.MOVES, "rescale")
    takes_intercept = True
    log_prior: np.ndarray  # of the count, from `given`
    sets: np.ndarray | None = None  # a target's. Each run then gives every set a free shift.

    def __init__(
        self,
        terms: Sequence[Term],
        x: np.ndarray,
        capacity: int,
        n_outputs: int = 1,
        masses: np.ndarray | None = None,
    ) -> None:
        self.terms, self.x, self.n_outputs, self.own_masses = terms, x, n_outputs, masses
        self.coefficients = Coefficients(terms)
        self.parts = parts = Parts(terms, self.coefficients, x, masses)
        self.prior = parts.pieces.prior(np.zeros(capacity + 1))
        self.spread_prior = arrange_spreads(
            self.coefficients, parts.places, parts.smooths, self.prior
        )
        self.is_local = self.prior.orders.shape[1] > 1
        self.nestings = [
            (child[1], parent[1], parents)
            for child, parent in permutations(parts.levels, 2)
            if (parents := levels.find_nesting(child, parent)) is not None
        ]
        self.axes, self.band_axis = bins.find_axes(self.prior, parts), None
        self.is_summed, self.dense = bool(self.axes), bins.by_row(parts, not self.axes)
        if (covariate := bands.covariate_of(self.prior)) is not None and n_outputs == 1:
            self.band_axis = (self.axes or [bins.find_axis(self.prior, parts.rows.x, covariate)])[0]
        self.plain = (
            bins.cut(parts, self.dense, self.axes, np.empty((0, 2))) if self.axes else self.dense
        )
        n_bins = self.plain.rows.x.shape[1] + len(x) // 100  # with a share of filling them
        self.direct_cost = n_bins if self.plain.is_whole else len(x)

    def given(self, log_prior: np.ndarray) -> "Sum":
        """All ways to allot the count to the outputs are equally likely."""
        result, totals = copy(self), np.arange(len(log_prior))
        log_ways = gammaln(totals + self.n_outputs) - gammaln(totals + 1)
        log_counts = self.prior.log_counts.copy()
        if self.parts.pieces.blocks[0].log_counts is None:
            log_counts[0] = log_prior - log_ways
        result.prior, result.log_prior = self.prior._replace(log_counts=log_counts), log_prior
        return result

    def with_intercept(self, scale: float) -> "Sum":
        term = Linear(columns=ones, slots=np.arange(1), scales=scale, variable="intercept")
        return Sum([term, *self.terms], self.x, len(self.log_prior) - 1, 1, self.own_masses)

    def intercept(self, state: State) -> float:
        span = self.coefficients.spans.get("intercept")
        return 0.0 if span is None else float(state["values"][0, span.start])

    def start(self, rng: np.random.Generator) -> State:
        first, *others = self.prior.log_counts
        counts = [draw_count(rng, self.log_prior if self.n_outputs > 1 else first)]
        for table in others:
            room = min(_MOST_AT_START + 1, len(table) - sum(counts))
            counts.append(draw_count(rng, table[:room]))
        total = sum(counts)
        return {
            "values": np.zeros((self.n_outputs, len(self.coefficients.scales))),
            "spreads": self.coefficients.start(rng),
            "pieces": draw_pieces(rng, self.prior, counts),
            "coefficients": np.zeros(total),
            "centers": np.zeros(total),  # which a first run fills in
            "counts": rng.multinomial(total, np.full(self.n_outputs, 1 / self.n_outputs)),
        }

    def enter(self, values: State) -> State:
        count = int(values["n_pieces"])
        pieces, coefficients = (
            np.array(values[name][:count], float) for name in ("pieces", "coefficients")
        )
        state = self.coefficients.gather(values) | {"pieces": pieces, "coefficients": coefficients}
        state["centers"] = self.parts.add_up(0 * state["values"][0], pieces, coefficients)[1]
        return state | {"counts": np.array(values.get("class_pieces", [count]), dtype=np.int64)}

    def leave(self, rng: np.random.Generator, state: State) -> State:
        count, capacity = len(state["pieces"]), self.prior.log_counts.shape[1] - 1
        result: State = {"n_pieces": count}
        for name in ("pieces", "coefficients", "centers"):
            result[name] = np.zeros((capacity, *state[name].shape[1:]))
            result[name][:count] = state[name]
        result |= self.coefficients.scatter(state)
        return result if self.n_outputs == 1 else result | {"class_pieces": state["counts"].copy()}

    def drawn_from_prior(self, rng: np.random.Generator, state: State) -> State:
        """Return a state with new coefficients from their prior, given all else."""
        outputs, pieces = range(self.n_outputs), state["pieces"]
        variances = np.array([self.coefficients.variances(state, k, slice(None)) for k in outputs])
        return state | {
            "values": rng.normal(0, np.sqrt(variances)),
            "coefficients": rng.normal(0, deviations(pieces, state["spreads"])),
        }

    def predictor(self, state: State) -> np.ndarray:
        rows = enumerate(state["values"])
        return np.array([self.parts.add_up(own, *self._own(state, k)[1:])[0] for k, own in rows])

    def part(self, state: State, is_chosen: np.ndarray | bool, n_blocks: int) -> np.ndarray:
        """Return the part of a lone output's f from some of its values, and its first blocks."""
        is_own, offset = state["pieces"][:, 0, BLOCK] < n_blocks, self.parts.offset
        chosen = (
            state["values"][0] * is_chosen,
            state["pieces"][is_own],
            state["coefficients"][is_own],
        )
        f = self.parts.add_up(*chosen)[0]
        return f if offset is None else f - offset

    def penalty(self, state: State) -> float:
        return self.coefficients.penalty(state)

    def count(self, state: State) -> int:
        return len(state["pieces"])

    def n_proposals(self, typical_count: float) -> int:
        """The proposals take about as long as all else in a sweep, at any number of rows."""
        least = 40 + 10 * len(self.prior.masks) + 4 * len(self.parts.smooths)
        for_pieces = 4 * self.prior.orders.shape[1] * typical_count
        if self.is_summed:
            return int(least + for_pieces + len(self.x) / 1000)
        return int(least + for_pieces * min(3000 / len(self.x), 1) ** 0.5)

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        return self.coefficients.refresh(rng, state)

    def guide(self, state: State, gaussian: Gaussian) -> Guide:
        found, (weights, scores, _) = _NO_BANDS, gaussian
        if self.band_axis:  # what the curve's other terms, or other covariates, explain is no band
            is_optional = self.coefficients.is_optional_level
            others = self.predictor(state)[0] - self.part(state, is_optional, 1)
            found = bands.find_bands(self.band_axis, weights, scores - weights * others)
        if not self.axes:
            return Guide(self.dense, found)
        places = np.vstack([bins.sharp_places(state["pieces"]), found[:, [0, 2]], found[:, [0, 4]]])
        return Guide(bins.cut(self.parts, self.dense, self.axes, places), found)

    def run(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        gaussian: Gaussian,
        n_proposals: int,
        guide: Any,
        noise: float = 1.0,
    ) -> Run:
        guide, priors, parts = guide or Guide(self.plain, _NO_BANDS), self.coefficients, self.parts
        if guide.summed is None or guide.summed.weights is not gaussian.weights:
            guide.summed = Summed(guide.layout, gaussian.weights)
        if not noise:
            state = state | {"precisions": priors.expected_precisions(state)}
        values, chosen = state["values"][output].copy(), int(rng.random() * len(parts.levels))
        index, places = parts.levels[chosen] if parts.levels else (None, parts.places[:0])
        scores, (prior, pieces, coefficients) = (
            self._scores(guide, gaussian, values, chosen),
            self._own(state, output),
        )
        size, variances = len(places), priors.variances(state, output, places)
        if self.sets is not None:
            index, size = self.sets, self.sets.max() + 1
            variances = np.full(size, _FREE)
        spread_prior = self.spread_prior._replace(
            precisions=state["precisions"][output, parts.places]
        )
        if self.n_outputs > 1:
            spread_prior = spread_prior._replace(outside=priors.outside(state, output))
        run = Collapsed(
            rng,
            (prior, spread_prior, guide.layout.rows, guide.summed.totals(scores, gaussian.gain)),
            guide.summed.absorbed(index, size, scores, gaussian.gain),
            variances,
            (pieces, np.concatenate([values[parts.places], coefficients]), state["spreads"]),
            noise,
        )
        stages: list[Callable[[], None]] = [partial(run.advance, n_proposals)]
        if n_proposals and len(guide.bands) and noise * rng.random() < _BAND_SHARE:
            stages.append(partial(run.try_bands, guide.bands))
        if (
            n_proposals
            and priors.is_optional_level[places[:1]].any()
            and noise * rng.random() < _LEVEL_SHARE
        ):
            stages.append(partial(run.try_levels, partial(priors.redraw, rng, state, places)))
        for stage in rng.permutation(len(stages)) if stages[1:] else [0]:
            stages[stage]()
        log_ratio = run.log_ratio
        if len(places):
            values[places], log_ratio = run.finish(values[places])
        pieces, drawn, spreads = run.last[:3]
        ended = self._end(state | {"spreads": spreads}, output, values, parts.places, pieces, drawn)
        return Run(*ended, log_ratio, run.tally)

    def run_directly(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        walls: Walls,
        n_proposals: int,
        guide: Any,
    ) -> Run:
        """Smooth terms and levels stay as they are."""
        parts, values = self.parts, state["values"][output].copy()
        places, rows, fixed = parts.linear_places, parts.rows, self.dense.fixed
        still, known = parts.add_smooths(values, np.zeros(len(self.x))), parts.known(values)
        walls = walls._replace(places=walls.places - (still if known is None else still + known))
        if self.direct_cost < len(self.x):
            [index], rows = guide.layout.bins, guide.layout.rows
            walls, fixed = walls.merged(index), guide.summed.fixed
        prior, pieces, coefficients = self._own(state, output)
        pieces, drawn, log_ratio = direct.run(
            rng,
            prior,
            rows,
            fixed[: len(places)],
            walls,
            self.coefficients.variances(state, output, places),
            state["spreads"],
            pieces,
            np.concatenate([values[places], coefficients]),
            n_proposals,
            parts.has_intercept,
        )
        return Run(*self._end(state, output, values, places, pieces, drawn), log_ratio)

    def move_levels(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        f: np.ndarray,
        target: Target,
        gaussian: Gaussian,
    ) -> tuple[State, np.ndarray]:
        if not self.parts.levels:
            return state, f
        state = state | {"values": state["values"].copy()}
        values, precisions = (
            state["values"][output],
            1 / self.coefficients.variances(state, output, slice(None)),
        )
        for index, at in self.parts.levels:
            if precisions[at[0]] < np.inf:
                values[at], f = levels.redraw(
                    rng, index, values[at], precisions[at], f, target, gaussian
                )
        for young, old, parents in self.nestings:
            if max(precisions[young[0]], precisions[old[0]]) < np.inf:
                sides = ((values[at], precisions[at]) for at in (young, old))
                amounts = levels.draw_trades(rng, parents, *sides)
                values[old] += amounts
                values[young] -= levels.at_rows(amounts, parents)
        return state, f

    def stretch(
        self,
        rng: np.random.Generator,
        state: State,
        f: np.ndarray,
        logp: Callable[[State, np.ndarray], float],
        weights: Sequence[np.ndarray],
    ) -> tuple[State, np.ndarray]:
        """Coefficients and their scale hold each other in place, and this multiplies both."""
        priors, offset = self.coefficients, self.parts.offset
        for index, places in self.parts.levels:
            if (group := priors.groups[places[0]]) != UNLEARNED and state["values"][0, places[0]]:
                part = np.array([levels.at_rows(own[places], index) for own in state["values"]])
                state, f = stretch(rng, priors, state, [group], f, part, weights, logp)
        if self.is_local:  # only these fit so well that all of f can grow
            part = f - self.intercept(state) - (0.0 if offset is None else offset)
            state, f = stretch(
                rng, priors, state, range(UNLEARNED, len(priors.limits)), f, part, weights, logp
            )
        return state, f

    def _scores(self, guide: Guide, gaussian: Gaussian, values: np.ndarray, but: int) -> np.ndarray:
        """Return the scores of what a run moves, in the same array for as long as they hold."""
        if (known := self.parts.known(values, but)) is None:
            return gaussian.scores
        if guide.shifted[0] is not gaussian or guide.shifted[1] is not known:
            scores = gaussian.scores - gaussian.gain * gaussian.weights * known
            guide.shifted = gaussian, known, scores
        return guide.shifted[2]  # type: ignore[no-any-return]

    def _span(self, state: State, output: int) -> slice:
        start = int(state["counts"][:output].sum())
        return slice(start, start + int(state["counts"][output]))

    def _own(self, state: State, output: int) -> tuple[PiecePrior, np.ndarray, np.ndarray]:
        """Return one output's prior given the others, its pieces and their coefficients."""
        if self.n_outputs == 1:
            return self.prior, state["pieces"], state["coefficients"]
        span = self._span(state, output)
        prior = given_others(self.prior, np.delete(state["pieces"], span, axis=0))
        return prior, state["pieces"][span], state["coefficients"][span]

    def _end(
        self,
        state: State,
        output: int,
        values: np.ndarray,
        places: np.ndarray,
        pieces: np.ndarray,
        drawn: np.ndarray,
    ) -> tuple[State, np.ndarray]:
        """Return the state and the output's f, after a run that drew the values at `places`."""
        values[places], coefficients = drawn[: len(places)], drawn[len(places) :]
        f, centers = self.parts.add_up(values, pieces, coefficients)
        own = {"pieces": pieces, "coefficients": coefficients, "centers": centers}
        own |= {"values": values[None], "counts": np.array([len(pieces)])}
        for name, new in own.items() if self.n_outputs > 1 else ():
            is_row = name in ("values", "counts")
            at = slice(output, output + 1) if is_row else self._span(state, output)
            own[name] = np.concatenate([state[name][: at.start], new, state[name][at.stop :]])
        return state | own, f
