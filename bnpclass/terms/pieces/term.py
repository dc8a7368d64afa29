"""The pieces as a term."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from bnpclass.terms.pieces.prior import Block, Covariate, PiecePrior, tabulate
from bnpclass.terms.pieces.values import by_block, sum_pieces
from bnpclass.terms.term import Draws, Term

NO_MASSES = np.empty((0, 0))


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
        for draw in range(len(centers)):  # or the unwanted sums would take draws times anchors
            own = {name: draws[name][[draw]] for name in ("n_pieces", "pieces", "coefficients")}
            self._sum(own, own["coefficients"], centers[draw : draw + 1], *self.at_anchors)
        return centers

    def value(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        coefficients, arrays = draws["coefficients"], (self.centers(draws), self.positions(x))
        if "class_pieces" not in draws:
            return self._sum(draws, coefficients, *arrays, NO_MASSES)[None]
        ends, slots = draws["class_pieces"].cumsum(axis=1).T[..., None], np.arange(len(arrays[0].T))
        is_own = (ends - draws["class_pieces"].T[..., None] <= slots) & (slots < ends)
        return np.array(
            [self._sum(draws, coefficients * own, *arrays, NO_MASSES) for own in is_own]
        )

    def _sum(
        self, draws: Draws, coefficients: np.ndarray, centers: np.ndarray, *points: np.ndarray
    ) -> np.ndarray:
        # Any other layout, or a read-only array, would be compiled anew.
        arrays = (np.require(one, float, "CW") for one in (draws["pieces"], coefficients, centers))
        return sum_pieces(draws["n_pieces"].astype(np.int64), *arrays, self.masks, *points)
