"""Summing the rows once: what a run needs of a Gaussian likelihood, kept while its weights hold."""

from typing import Any

import numpy as np
from scipy import sparse

from bnpclass.base.compiling import kernel
from bnpclass.base.sums import weighted_products
from bnpclass.terms.bins import Layout
from bnpclass.terms.pieces.rows import Absorbed, Totals

_MAX_ROUGH = 20_000.0  # total weight up to which single precision resolves the prior beside it
_NONE, _NO_PAIRS = np.empty(0), np.empty((0, 0), np.float32)


class Summed:
    """The sums of one set of weights over one layout."""

    def __init__(self, layout: Layout, weights: np.ndarray) -> None:
        self.layout, self.weights = layout, weights
        self.gram = weighted_products(layout.fixed, weights, weights)[:-1]
        self.is_rough = bool(weights.sum() < _MAX_ROUGH)
        self.by_bin, self.fixed, self.pairs = weights, layout.fixed, _NO_PAIRS
        if layout.bins is not None:
            by_row = np.ascontiguousarray(layout.fixed.T)
            fixed, self.pairs = _tabulate(layout.bins, layout.rows.starts, by_row, weights)
            self.by_bin = self._by_bin(weights)
            self._add_smooths(fixed.T)
        self.levels: dict[int, tuple[Absorbed, Any, Any]] = {}
        self.last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def totals(self, scores: np.ndarray, gain: float) -> Totals:
        if self.last is None or self.last[0] is not scores:
            fixed_scores = weighted_products(self.layout.fixed, _NONE, scores)[-1]
            by_bin = self._by_bin(scores)
            smooths = (columns @ by_bin[self._span(axis)] for axis, columns in self.layout.smooths)
            self.last = scores, by_bin, np.concatenate([fixed_scores, *smooths])
        _, by_bin, fixed_scores = self.last
        is_rough = self.is_rough and gain <= 2
        return Totals(
            self.by_bin, by_bin, self.fixed, self.pairs, self.gram, fixed_scores, gain, is_rough
        )

    def absorbed(
        self, index: np.ndarray | None, size: int, scores: np.ndarray, gain: float
    ) -> Absorbed:
        """Prepare to integrate out some levels, with their total weights in place of variances."""
        if id(index) not in self.levels:
            self.levels[id(index)] = self._by_level(index, size), None, None
        known, last, by_level = self.levels[id(index)]
        if index is None:
            return known
        if last is not scores:
            by_level = np.bincount(index, scores, size)[:size]
            self.levels[id(index)] = known, scores, by_level
        return known._replace(scores=by_level, variances=gain * known.variances)

    def _span(self, axis: int) -> slice:
        return slice(*self.layout.rows.starts[axis : axis + 2])

    def _add_smooths(self, totals: np.ndarray) -> None:
        """Take the linear columns' totals by bin. Those of smooth terms follow from the pairs."""
        n_linear, smooths, parts = len(totals), self.layout.smooths, [totals]
        for axis, columns in smooths:
            span = self._span(axis)
            parts.append(columns @ self.pairs[span] if len(self.pairs) else np.empty(columns.shape))
            parts[-1][:, span] = columns * self.by_bin[span]
        totals = np.vstack(parts)
        first = np.pad(self.gram, ((0, 0), (0, len(totals) - n_linear)))
        self.gram = np.vstack(
            [first, *(columns @ totals[:, self._span(a)].T for a, columns in smooths)]
        )
        self.fixed = np.array(totals / self.by_bin.clip(1e-300), np.float32, order="C")

    def _by_bin(self, values: np.ndarray) -> np.ndarray:
        if self.layout.bins is None:
            return values
        return np.concatenate([np.bincount(index, values) for index in self.layout.bins])

    def _by_level(self, index: np.ndarray | None, size: int) -> Absorbed:
        """Return all but the scores."""
        layout, fixed = self.layout, np.zeros((len(self.fixed), size))
        cells, weights = [np.empty((2, 0), np.uint32)], [_NONE]
        if index is None:
            return Absorbed(cells[0], 0 * layout.rows.starts, _NONE, fixed, _NONE, _NONE)
        rows = np.flatnonzero(index < size)
        levels, own = index[rows], self.weights[rows]
        if layout.bins is None:
            cells.append(np.array([levels, rows], np.uint32))
            weights.append(own)
        else:
            shapes = ((n_bins, size) for n_bins in np.diff(layout.rows.starts))
            tables = [
                sparse.csr_array((own, (bins[rows], levels)), shape)
                for bins, shape in zip(layout.bins, shapes, strict=True)
            ]
            cells += [np.array(table.tocoo().coords[::-1], np.uint32) for table in tables]
            weights += [table.data for table in tables]
            smooths = [columns @ tables[axis] for axis, columns in layout.smooths]
            fixed[len(layout.fixed) :] = np.vstack([fixed[:0], *smooths])
        _add_by_level(index, layout.fixed, self.weights, fixed)
        starts, totals = np.cumsum(list(map(len, weights))), np.bincount(levels, own, size)
        return Absorbed(np.hstack(cells), starts, np.concatenate(weights), fixed, _NONE, totals)


@kernel
def _add_by_level(
    index: np.ndarray, fixed: np.ndarray, weights: np.ndarray, out: np.ndarray
) -> None:
    for i in range(len(index)):
        if index[i] < out.shape[1]:
            for k in range(len(fixed)):
                out[k, index[i]] += weights[i] * fixed[k, i]


@kernel
def _tabulate(
    bins: np.ndarray, starts: np.ndarray, values: np.ndarray, weights: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the weighted totals by bin of `values`, which has a row per row, and `pairs`."""
    by_bin, side = np.zeros((starts[-1], values.shape[1])), starts[-1] * (len(bins) > 1)
    pairs = np.zeros((side, side), np.float32)
    for a in range(len(bins)):
        first, totals = bins[a], by_bin[starts[a] :]
        for i in range(len(weights)):
            own, row, weight = totals[first[i]], values[i], weights[i]
            for k in range(len(row)):
                own[k] += weight * row[k]
        for b in range(a):  # in double precision, and small enough to stay in the cache
            second, block = (
                bins[b],
                np.zeros((starts[a + 1] - starts[a], starts[b + 1] - starts[b])),
            )
            for i in range(len(weights)):
                block[first[i], second[i]] += weights[i]
            for j in range(block.shape[0]):
                for k in range(block.shape[1]):
                    pairs[starts[a] + j, starts[b] + k] = block[j, k]
                    pairs[starts[b] + k, starts[a] + j] = block[j, k]
    return by_bin, pairs
