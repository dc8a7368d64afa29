"""The one kernel behind every use of the piecewise prior.

    f = offset + fixed columns @ fixed_coefficients + centered pieces @ coefficients + clusters

A state holds `n_pieces`; `pieces`, `coefficients` and `centers`, which are zero past that count;
`fixed_coefficients`; the blocks' `scales`; and with clusters, `cluster_effects` and
`cluster_scale`. Any other entry is passed along.
"""

from typing import Any

import numpy as np

from bnpclass.partitions.family import State
from bnpclass.partitions.piecewise import moves
from bnpclass.partitions.piecewise.bands import NO_GUIDE, find_bands
from bnpclass.partitions.piecewise.bins import NO_BINS
from bnpclass.partitions.piecewise.clusters import NO_CLUSTERS, arrange, draw_effects
from bnpclass.partitions.piecewise.piece_prior import (
    PiecePrior,
    deviations,
    draw_piece,
    draw_scales,
)
from bnpclass.partitions.piecewise.pieces import JUMP, N_FIELDS, find_centers, sum_pieces
from bnpclass.partitions.piecewise.rows import Rows
from bnpclass.partitions.surrogate import Run


def by_covariate(x: np.ndarray) -> np.ndarray:
    """Turn a matrix with a row per point into the layout that compiled code reads."""
    return np.array(x.T, dtype=float, order="C")


def draw_pieces(rng: np.random.Generator, prior: PiecePrior, counts: Any) -> State:
    """Draw scales, pieces and coefficients from the prior, given each block's count."""
    capacity, total = prior.log_counts.shape[1] - 1, int(np.sum(counts))
    pieces = np.zeros((capacity, prior.orders.shape[1], N_FIELDS))
    for slot, block in enumerate(np.repeat(np.arange(len(prior.scales)), counts)):
        draw_piece(rng, prior, pieces[: slot + 1], block)
    scales, coefficients = np.exp(rng.uniform(*np.log(prior.scales).T)), np.zeros(capacity)
    coefficients[:total] = rng.normal(0, deviations(pieces[:total], scales))
    return {"n_pieces": total, "pieces": pieces, "coefficients": coefficients, "scales": scales}


class PieceKernel:
    """A `surrogate.Kernel`. It is read-only, so chains on threads share it.

    Parameters
    ----------
    prior
        From `tabulate`.
    x
        Rows by covariates: positions in [0, 1], codes of categories, masks, or NaN.
    fixed, fixed_scales
        Rows by the columns that are always in the regression, and their coefficients' prior sds.
    anchors, masses
        The training rows on which pieces are centered, by default `x`, and their weights.
    offset, clusters
        A number, and a cluster's index, for each row.
    """

    def __init__(
        self,
        prior: PiecePrior,
        x: np.ndarray,
        fixed: np.ndarray,
        fixed_scales: Any,
        *,
        anchors: np.ndarray | None = None,
        masses: np.ndarray | None = None,
        offset: np.ndarray | None = None,
        clusters: np.ndarray | None = None,
    ) -> None:
        if masses is None:
            masses = np.ones(len(x if anchors is None else anchors))
        self.prior, self.offset, self.clusters = prior, offset, clusters
        self.fixed_scales = np.asarray(fixed_scales, dtype=float)
        self.moves = moves.schedule(prior)
        self.rows = Rows(
            by_covariate(x),
            by_covariate(fixed),
            by_covariate(x[:0] if anchors is None else anchors),
            masses / masses.sum(),
            1 / max(len(x), 100),
            NO_BINS,
        )

    def precisions(self, state: State) -> np.ndarray:
        """Return the fixed columns' prior precisions. A subclass may read them from the state."""
        return self.fixed_scales**-2

    def start(self, rng: np.random.Generator, counts: Any) -> State:
        """Return random pieces, so many in each block, with all coefficients zero."""
        state = draw_pieces(rng, self.prior, counts)
        state["coefficients"][:] = 0.0
        state["fixed_coefficients"] = np.zeros(len(self.fixed_scales))
        if self.clusters is not None:
            state |= {"cluster_effects": np.zeros(self.clusters.max() + 1), "cluster_scale": 1.0}
        return state | {"centers": self.centers(state)}

    def centers(self, state: State) -> np.ndarray:
        """Compute `centers`, which follow from the pieces."""
        rows, counts = self.rows, np.array([state["n_pieces"]], dtype=np.int64)
        anchors = rows.anchors if rows.anchors.size else rows.x
        pieces = state["pieces"][None]
        return find_centers(counts, pieces, self.prior.masks, anchors, rows.masses)[0]

    def predictor(self, state: State) -> np.ndarray:
        counts = np.array([state["n_pieces"]], dtype=np.int64)
        arrays = (state[name][None] for name in ("pieces", "coefficients", "centers"))
        f = sum_pieces(counts, *arrays, self.prior.masks, self.rows.x)[0]
        f += state["fixed_coefficients"] @ self.rows.fixed
        if self.clusters is not None:
            f += state["cluster_effects"][self.clusters]
        return f if self.offset is None else f + self.offset

    def penalty(self, state: State) -> float:
        count = state["n_pieces"]
        pieces = state["coefficients"][:count] / deviations(
            state["pieces"][:count], state["scales"]
        )
        total = pieces @ pieces + self.precisions(state) @ state["fixed_coefficients"] ** 2
        if self.clusters is not None:
            total += np.sum((state["cluster_effects"] / state["cluster_scale"]) ** 2)
        return float(total / 2)

    def guide(self, weights: np.ndarray, scores: np.ndarray) -> Any:
        """Return likely narrow bands, if the first block has jumps on a single covariate."""
        covariates = np.flatnonzero(self.prior.shares[0])
        if len(covariates) != 1 or not self.prior.shapes[covariates[0], JUMP]:
            return None
        return find_bands(self.rows.x[covariates[0]], weights, scores, 0, covariates[0])

    def run(
        self,
        rng: np.random.Generator,
        state: State,
        weights: np.ndarray,
        scores: np.ndarray,
        n_proposals: int,
        *,
        guide: Any = None,
        noise: float = 1.0,
    ) -> Run:
        """Sample given a weight per row, and a score: the weight times the pseudo-response."""
        if self.offset is not None:
            scores = scores - weights * self.offset
        clusters = NO_CLUSTERS
        if self.clusters is not None:
            size = len(state["cluster_effects"])
            clusters = arrange(self.clusters, size, state["cluster_scale"], weights)
        pieces, centers, coefficients, f, tally, _ = moves.sweep(
            rng,
            self.prior,
            self.rows,
            clusters,
            weights,
            scores.copy(),
            self.precisions(state),
            state["scales"],
            state["pieces"][: state["n_pieces"]],
            self.moves,
            NO_GUIDE if guide is None else guide,
            n_proposals,
            noise,
        )
        n_fixed, capacity = len(self.fixed_scales), len(state["pieces"])
        state = state | {
            "n_pieces": len(pieces),
            "pieces": padded(pieces, capacity),
            "centers": padded(centers, capacity),
            "coefficients": padded(coefficients[n_fixed:], capacity),
            "fixed_coefficients": coefficients[:n_fixed],
        }
        if self.clusters is not None:
            state["cluster_effects"] = draw_effects(rng, clusters, scores - weights * f, noise)
            f += state["cluster_effects"][self.clusters]
        return Run(state, f if self.offset is None else f + self.offset, tally)

    def update_scales(self, rng: np.random.Generator, state: State) -> State:
        """Draw the scales given the coefficients. It leaves f alone, so call it between runs."""
        used = state["pieces"][: state["n_pieces"]]
        scales = draw_scales(rng, self.prior.scales, used, state["coefficients"], state["scales"])
        return state | {"scales": scales}


def padded(values: np.ndarray, length: int) -> np.ndarray:
    """Return a copy with zeros in the unused slots."""
    result = np.zeros((length, *values.shape[1:]))
    result[: len(values)] = values
    return result
