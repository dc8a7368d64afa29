"""The pieces as a term."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnpclass.terms.pieces.prior import Block, Covariate, PiecePrior, tabulate
from bnpclass.terms.pieces.values import by_block, sum_pieces
from bnpclass.terms.term import Draws, Term

_NO_MASSES = np.empty((0, 0))


@dataclass(frozen=True, kw_only=True, eq=False)
class Pieces(Term):
    """The variables are `n_pieces`, `pieces`, `coefficients` and the blocks' `scales`.

    Slots past the count are zero. With several outputs, `class_pieces` says how many of the
    pieces, in order, are whose. Draws may also hold `centers`, which follow from the pieces.
    """

    positions: Callable[[np.ndarray], np.ndarray]  # what factors read: covariates by points
    blocks: tuple[Block, ...]
    covariates: tuple[Covariate, ...]
    anchors: np.ndarray  # the encoded rows on which pieces are centered
    masses: np.ndarray  # and their weights

    @cached_property
    def masks(self) -> np.ndarray:
        return np.array([block.mask for block in self.blocks], dtype=np.int64)

    @cached_property
    def at_anchors(self) -> tuple[np.ndarray, np.ndarray]:
        """The anchors' positions, and their masses in each block."""
        positions = self.positions(self.anchors)
        return positions, by_block(self.masses, positions, self.masks)

    def prior(self, log_counts: np.ndarray) -> PiecePrior:
        """Return the prior, given the user's for the count, from zero to the capacity."""
        blocks = [
            block._replace(log_counts=log_counts) if block.log_counts is None else block
            for block in self.blocks
        ]
        return tabulate(blocks, self.covariates, len(log_counts) - 1)

    def centers(self, draws: Draws) -> np.ndarray:
        """Return the pieces' means over the anchors."""
        if "centers" in draws:
            return draws["centers"]
        centers = np.zeros(draws["coefficients"].shape)
        (x, masses), arrays = self.at_anchors, _arrays(draws, 0 * centers)
        for draw in range(len(centers)):  # or the unwanted sums would take draws times anchors
            own = (array[draw : draw + 1] for array in (*arrays, centers))
            sum_pieces(*own, self.masks, x, masses, np.zeros((1, x.shape[1])))
        return centers

    def value(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        is_anchors = np.array_equal(x, self.anchors, equal_nan=True)  # as in each draw of a model
        positions = self.at_anchors[0] if is_anchors else self.positions(x)
        centers = np.require(self.centers(draws), float, ["C", "W"])
        counts = draws.get("class_pieces", draws["n_pieces"][:, None]).T[..., None]
        ends, slots = counts.cumsum(axis=0), np.arange(centers.shape[1])
        f = np.zeros((len(counts), len(centers), len(x)))
        for out, is_own in zip(f, (ends - counts <= slots) & (slots < ends), strict=True):
            arrays = _arrays(draws, draws["coefficients"] * is_own)
            sum_pieces(*arrays, centers, self.masks, positions, _NO_MASSES, out)
        return f


def _arrays(draws: Draws, coefficients: np.ndarray) -> tuple[np.ndarray, ...]:
    """Any other layout, or a read-only array, would be compiled anew."""
    floats = (np.require(one, float, ["C", "W"]) for one in (draws["pieces"], coefficients))
    return draws["n_pieces"].astype(np.int64), *floats
