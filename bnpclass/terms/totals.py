"""Summing the rows once: what a run needs of a Gaussian likelihood, kept while its weights hold."""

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
            self.fixed = np.array(fixed.T / self.by_bin.clip(1e-300), np.float32, order="C")
        self.levels: dict[int, Absorbed] = {}
        self.last: tuple[np.ndarray, np.ndarray, np.ndarray] | None = None

    def totals(self, scores: np.ndarray, gain: float) -> Totals:
        if self.last is None or self.last[0] is not scores:
            fixed_scores = weighted_products(self.layout.fixed, _NONE, scores)[-1]
            self.last = scores, self._by_bin(scores), fixed_scores
        _, by_bin, fixed_scores = self.last
        is_rough = self.is_rough and gain <= 2
        return Totals(
            self.by_bin, by_bin, self.fixed, self.pairs, self.gram, fixed_scores, gain, is_rough
        )

    def absorbed(
        self, index: np.ndarray | None, precisions: np.ndarray, scores: np.ndarray, gain: float
    ) -> Absorbed:
        """Prepare to integrate out the effects of some levels, given their prior precisions."""
        size = len(precisions)
        if id(index) not in self.levels:
            self.levels[id(index)] = self._by_level(index, size)
        known = self.levels[id(index)]
        if index is None:
            return known
        variances = 1 / (gain * known.variances + precisions)
        return known._replace(scores=np.bincount(index, scores, size)[:size], variances=variances)

    def _by_bin(self, values: np.ndarray) -> np.ndarray:
        if self.layout.bins is None:
            return values
        return np.concatenate([np.bincount(index, values) for index in self.layout.bins])

    def _by_level(self, index: np.ndarray | None, size: int) -> Absorbed:
        """Return all but the scores, with each level's weight in place of its variance."""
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
            for bins in layout.bins:
                table = sparse.csr_array((own, (bins[rows], levels))).tocoo()
                cells.append(np.array([table.col, table.row], np.uint32))
                weights.append(table.data)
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
