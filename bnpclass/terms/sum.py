"""A sum of terms at fixed rows, as the engine's kernel.

A state has the `values`, `precisions` and `spreads` of `coefficients.py`, and only the `pieces` in
use, with their `coefficients` and `centers`. They are in the order of their outputs, and `counts`
says how many each has.
"""

from collections.abc import Callable, Sequence
from copy import copy
from dataclasses import dataclass
from itertools import permutations
from typing import Any

import numpy as np
from scipy.special import gammaln

from bnpclass.base.sums import combine
from bnpclass.engine.kernel import Gaussian, Kernel, Run, State
from bnpclass.engine.walls import Walls
from bnpclass.likelihoods.likelihood import Target
from bnpclass.terms import bins, levels
from bnpclass.terms.coefficients import UNLEARNED, Coefficients, stretch
from bnpclass.terms.linear import Linear, Offset, ones
from bnpclass.terms.pieces import bands, changes, direct, moves
from bnpclass.terms.pieces.prior import PiecePrior, draw_count, draw_pieces, given_others
from bnpclass.terms.pieces.rows import Rows
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import BLOCK, by_block, sum_pieces
from bnpclass.terms.term import StandingTerm, Term
from bnpclass.terms.totals import Summed

_MOST_AT_START = 3  # pieces in each block but the first
_NONE = np.empty(0)


@dataclass
class Guide:
    """What one chain keeps beside a surrogate."""

    layout: bins.Layout
    bands: np.ndarray
    summed: Summed | None = None
    shifted: tuple[Any, ...] = (None,)  # a Gaussian, and its scores less the known offset's part


class Sum(Kernel):
    """The terms are any number of `Linear`, `Levels` and `Offset`, and one `Pieces`.

    Give `masses` if the rows stand for the anchors of the pieces.
    """

    moves = (*changes.MOVES, "rescale")
    takes_intercept = True
    log_prior: np.ndarray  # of the count, from `given`

    def __init__(
        self,
        terms: Sequence[Term],
        x: np.ndarray,
        capacity: int,
        n_outputs: int = 1,
        masses: np.ndarray | None = None,
    ) -> None:
        self.terms, self.x, self.n_outputs, self.own_masses = terms, x, n_outputs, masses
        [self.pieces] = [term for term in terms if isinstance(term, Pieces)]
        self.prior = self.pieces.prior(np.zeros(capacity + 1))
        standing = [term for term in terms if isinstance(term, StandingTerm)]
        self.coefficients = Coefficients(standing, self.prior.scales)
        linear = [term for term in standing if isinstance(term, Linear)]
        self.has_intercept = bool(linear) and linear[0].columns is ones
        self.fixed = np.vstack(
            [np.empty((0, len(x))), *(term.columns(x).T for term in linear)]
        ).copy()
        self.places = np.concatenate([np.empty(0, int), *map(self.coefficients.places, linear)])
        offsets = [term.value({}, x) for term in terms if isinstance(term, Offset)]
        self.offset = sum(offsets) if offsets else None
        self.levels = [
            (term.index(x), self.coefficients.places(term))
            for term in standing
            if isinstance(term, levels.Levels)
        ]
        groups = self.coefficients.groups
        self.movable = np.union1d(
            range(len(self.prior.masks)), groups[self.places][groups[self.places] >= 0]
        )
        self.is_local = self.prior.orders.shape[1] > 1
        self.nestings = [
            (child[1], parent[1], parents)
            for child, parent in permutations(self.levels, 2)
            if (parents := levels.find_nesting(child, parent)) is not None
        ]
        positions, anchors = self.pieces.positions(x), np.empty((0, 0))
        self.masses = np.ones(len(x)) if masses is None else masses
        if masses is None:
            anchors, shares = self.pieces.at_anchors
        else:
            shares = by_block(masses, positions, self.prior.masks)
        axes, finest = np.zeros(len(positions), int), 1 / max(self.masses.sum(), len(x), 100)
        rows = Rows(positions, anchors, shares, axes, np.array([0, len(x)]), finest)
        self.dense = self.plain = bins.Layout(rows, self.fixed.astype(np.float32))
        self.axes, self.band_axis = bins.find_axes(self.prior, positions), None
        if (covariate := bands.covariate_of(self.prior)) is not None:
            self.band_axis = (
                self.axes[0] if self.axes else bins.find_axis(self.prior, positions, covariate)
            )
        if self.axes:
            self.plain, self.is_summed = self._cut(np.empty((0, 2))), True
        is_whole = self.plain.is_whole and self.offset is None and not self.levels
        self.direct_cost = self.plain.rows.x.shape[1] if is_whole else len(x)

    def given(self, log_prior: np.ndarray) -> "Sum":
        """All ways to allot the count to the outputs are equally likely."""
        result, totals = copy(self), np.arange(len(log_prior))
        log_ways = gammaln(totals + self.n_outputs) - gammaln(totals + 1)
        log_counts = self.prior.log_counts.copy()
        if self.pieces.blocks[0].log_counts is None:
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
            counts.append(
                draw_count(rng, table[: min(_MOST_AT_START + 1, len(table) - sum(counts))])
            )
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
        count, spreads = int(values["n_pieces"]), np.empty(len(self.coefficients.limits))
        for name, entries in self.coefficients.entries.items():
            spreads[entries] = values[name]
        parts = [np.reshape(values[name], (self.n_outputs, -1)) for name in self.coefficients.spans]
        state = {name: np.array(values[name][:count], float) for name in ("pieces", "coefficients")}
        state["centers"] = self._add_pieces(
            state["pieces"], state["coefficients"], np.zeros(len(self.x))
        )
        counts = np.array(values.get("class_pieces", [count]), dtype=np.int64)
        return state | {"values": np.hstack(parts), "spreads": spreads, "counts": counts}

    def leave(self, rng: np.random.Generator, state: State) -> State:
        count, capacity = len(state["pieces"]), self.prior.log_counts.shape[1] - 1
        result: State = {"n_pieces": count}
        for name in ("pieces", "coefficients", "centers"):
            result[name] = np.zeros((capacity, *state[name].shape[1:]))
            result[name][:count] = state[name]
        values = state["values"][0] if self.n_outputs == 1 else state["values"]
        result |= {name: state["spreads"][at] for name, at in self.coefficients.entries.items()}
        result |= {name: values[..., span].copy() for name, span in self.coefficients.spans.items()}
        return result if self.n_outputs == 1 else result | {"class_pieces": state["counts"].copy()}

    def predictor(self, state: State) -> np.ndarray:
        f = np.array([self._standing(values) for values in state["values"]])
        for output, out in enumerate(f):
            self._add_pieces(*self._own(state, output)[1:], out)
        return f

    def leading_part(self, state: State, n_values: int, n_blocks: int) -> np.ndarray:
        """Return the part of the first output's f from its first few values and blocks."""
        values, (_, pieces, coefficients) = state["values"][0], self._own(state, 0)
        f = combine(values[self.places[self.places < n_values]], self.fixed)
        is_own = pieces[:, 0, BLOCK] < n_blocks
        self._add_pieces(pieces[is_own], coefficients[is_own], f)
        for index, places in self.levels:
            f += levels.at_rows(values[places], index) if places[0] < n_values else 0.0
        return f

    def penalty(self, state: State) -> float:
        return self.coefficients.penalty(state)

    def count(self, state: State) -> int:
        return len(state["pieces"])

    def n_proposals(self, typical_count: float) -> int:
        """The proposals take about as long as all else in a sweep, at any number of rows."""
        n_rows, per_piece = len(self.x), 4.0 * self.prior.orders.shape[1]
        if self.is_summed:
            return int(50 + 10 * len(self.prior.masks) + per_piece * typical_count + n_rows / 600)
        return int(
            50
            + 10 * len(self.prior.masks)
            + per_piece * typical_count * min(3000 / n_rows, 1) ** 0.5
        )

    def refresh(self, rng: np.random.Generator, state: State) -> State:
        return self.coefficients.refresh(rng, state)

    def guide(self, state: State, gaussian: Gaussian) -> Guide:
        found = np.empty((0, 5))
        if self.band_axis and self.n_outputs == 1:  # what other terms explain is no band
            others = self.predictor(state)[0] - self.leading_part(state, 0, 1)
            found = bands.find_bands(
                self.band_axis, gaussian.weights, gaussian.scores - gaussian.weights * others
            )
        if not self.axes:
            return Guide(self.dense, found)
        edges = [found[:, [0, side]] for side in (2, 4)]
        return Guide(self._cut(np.vstack([bins.sharp_places(state["pieces"]), *edges])), found)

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
        guide = guide or Guide(self.plain, _NONE)
        if guide.summed is None or guide.summed.weights is not gaussian.weights:
            guide.summed = Summed(guide.layout, gaussian.weights)
        values, gain = state["values"][output].copy(), gaussian.gain
        if not noise:
            state = state | {"precisions": self.coefficients.expected_precisions(state)}
        chosen = int(rng.random() * len(self.levels))
        index, places = self.levels[chosen] if self.levels else (None, self.places[:0])
        scores = self._scores(guide, gaussian, values, chosen)
        own_precisions = self.coefficients.precisions(state, output, places)
        prior, pieces, coefficients = self._own(state, output)
        arguments = (
            rng,
            prior,
            self.coefficients.spread_prior(state, output, self.places, self.movable),
            guide.layout.rows,
            guide.summed.totals(scores, gain),
            guide.summed.absorbed(index, own_precisions, scores, gain),
        )
        start = pieces, np.concatenate([values[self.places], coefficients]), state["spreads"]
        if len(guide.bands) and n_proposals and (not noise or rng.random() < bands.SHARE):
            ended = bands.run(arguments, guide.bands, start, n_proposals, noise)
        else:
            ended = moves.run(*arguments, *start, n_proposals, noise)
        pieces, coefficients, spreads, means, tally, logs = ended
        state = state | {"spreads": spreads}
        log_ratio = logs[1] - logs[0]
        if index is not None:
            old = values[places]
            values[places] = new = means[1] + noise * (old - means[0])
            log_ratio += (own_precisions * (new**2 - old**2)).sum() / 2
        return Run(*self._end(state, output, values, pieces, coefficients), log_ratio, tally)

    def run_directly(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        walls: Walls,
        n_proposals: int,
        guide: Any,
    ) -> Run:
        values, rows, fixed = state["values"][output].copy(), self.dense.rows, self.dense.fixed
        if self.levels or self.offset is not None:
            walls = walls._replace(places=walls.places - self._known(values))
        elif self.direct_cost < len(self.x):
            [index], rows = guide.layout.bins, guide.layout.rows
            walls, fixed = walls.merged(index), guide.summed.fixed
        prior, pieces, coefficients = self._own(state, output)
        pieces, coefficients, log_ratio = direct.run(
            rng,
            prior,
            rows,
            fixed,
            walls,
            self.coefficients.precisions(state, output, self.places),
            state["spreads"],
            pieces,
            np.concatenate([values[self.places], coefficients]),
            n_proposals,
            self.has_intercept,
        )
        return Run(*self._end(state, output, values, pieces, coefficients), log_ratio)

    def move_levels(
        self,
        rng: np.random.Generator,
        state: State,
        output: int,
        f: np.ndarray,
        target: Target,
        gaussian: Gaussian,
    ) -> tuple[State, np.ndarray]:
        if not self.levels:
            return state, f
        state = state | {"values": state["values"].copy()}
        values, precisions = (
            state["values"][output],
            self.coefficients.precisions(state, output, slice(None)),
        )
        for index, at in self.levels:
            values[at], f = levels.redraw(
                rng, index, values[at], precisions[at], f, target, gaussian
            )
        for young, old, parents in self.nestings:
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
        groups, curvatures = self.coefficients.groups, np.array(weights)
        for index, places in self.levels:
            if (group := groups[places[0]]) != UNLEARNED:
                part = np.array([levels.at_rows(own[places], index) for own in state["values"]])
                state, f = stretch(
                    rng, self.coefficients, state, [group], f, part, curvatures, logp
                )
        if self.is_local:  # only these fit so well that all of f can grow
            part = f - self.intercept(state) - (0.0 if self.offset is None else self.offset)
            chosen = range(UNLEARNED, len(self.coefficients.limits))
            state, f = stretch(rng, self.coefficients, state, chosen, f, part, curvatures, logp)
        return state, f

    def _cut(self, places: np.ndarray) -> bins.Layout:
        return bins.cut(self.dense, self.axes, self.prior.masks, self.masses, places)

    def _known(self, values: np.ndarray, but: int | None = None) -> Any:
        """Return the offset plus the effects of all levels but one term's."""
        parts = (
            levels.at_rows(values[at], index)
            for k, (index, at) in enumerate(self.levels)
            if k != but
        )
        return sum(parts, start=0.0 if self.offset is None else self.offset)

    def _standing(self, values: np.ndarray) -> np.ndarray:
        """Return one output's f without its pieces."""
        f = combine(values[self.places], self.fixed)
        return f + self._known(values) if self.levels or self.offset is not None else f

    def _scores(self, guide: Guide, gaussian: Gaussian, values: np.ndarray, but: int) -> np.ndarray:
        """Return the scores of what a run moves, in the same array for as long as they hold."""
        if self.offset is None and len(self.levels) < 2:
            return gaussian.scores
        if len(self.levels) > 1 or guide.shifted[0] is not gaussian:
            pull = gaussian.gain * gaussian.weights * self._known(values, but)
            guide.shifted = gaussian, gaussian.scores - pull
        return guide.shifted[1]  # type: ignore[no-any-return]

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

    def _add_pieces(
        self, pieces: np.ndarray, coefficients: np.ndarray, f: np.ndarray
    ) -> np.ndarray:
        """Add pieces to f at the rows, and return their centers."""
        rows, centers = self.dense.rows, np.zeros((1, len(pieces)))
        own = np.array([len(pieces)]), pieces[None], coefficients[None], centers, self.prior.masks
        if n_anchors := rows.anchors.shape[1]:
            sum_pieces(*own, rows.anchors, rows.masses, np.zeros((1, n_anchors)))
        sum_pieces(*own, rows.x, rows.masses[:0] if n_anchors else rows.masses, f[None])
        return centers[0]

    def _end(
        self, state: State, output: int, values: np.ndarray, pieces: np.ndarray, drawn: np.ndarray
    ) -> tuple[State, np.ndarray]:
        """Return the state and the output's f after a run."""
        values[self.places], coefficients = drawn[: len(self.places)], drawn[len(self.places) :]
        f = self._standing(values)
        centers = self._add_pieces(pieces, coefficients, f)
        own = {"pieces": pieces, "coefficients": coefficients, "centers": centers}
        own |= {"values": values[None], "counts": np.array([len(pieces)])}
        if self.n_outputs > 1:
            for name, new in own.items():
                at = (
                    slice(output, output + 1)
                    if name in ("values", "counts")
                    else self._span(state, output)
                )
                own[name] = np.concatenate([state[name][: at.start], new, state[name][at.stop :]])
        return state | own, f
