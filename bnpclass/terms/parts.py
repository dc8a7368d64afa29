"""The terms of a sum, arranged at fixed rows so that f is quick to compute."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bnpclass.base.sums import combine
from bnpclass.terms.coefficients import Coefficients
from bnpclass.terms.levels import Levels, at_rows
from bnpclass.terms.linear import Linear, Offset, ones
from bnpclass.terms.pieces.rows import Rows
from bnpclass.terms.pieces.term import Pieces
from bnpclass.terms.pieces.values import by_block, sum_pieces
from bnpclass.terms.smooth import Smooth
from bnpclass.terms.term import Term


class Parts:
    """The terms are any number of `Linear`, `Smooth`, `Levels` and `Offset`, and one `Pieces`.

    Give `masses` if the rows stand for the anchors of the pieces.
    """

    def __init__(
        self, terms: Sequence[Term], priors: Coefficients, x: np.ndarray, masses: np.ndarray | None
    ) -> None:
        def of_kind(kind: type) -> list[Any]:
            return [term for term in terms if isinstance(term, kind)]

        [self.pieces], linear = of_kind(Pieces), of_kind(Linear)
        self.has_intercept = bool(linear) and linear[0].columns is ones
        self.columns = np.vstack(
            [np.empty((0, len(x))), *(term.columns(x).T for term in linear)]
        ).copy()
        self.smooths: list[tuple[Smooth, np.ndarray]] = [
            (term, priors.places(term)) for term in of_kind(Smooth)
        ]
        # Where the linear terms' values lie, and then all that a run has as fixed columns.
        self.linear_places = np.concatenate([np.empty(0, int), *map(priors.places, linear)])
        self.places = np.concatenate([self.linear_places, *(at for _, at in self.smooths)])
        self.levels = [(term.index(x), priors.places(term)) for term in of_kind(Levels)]
        offsets = [term.value({}, x) for term in of_kind(Offset)]
        self.offset = sum(offsets) if offsets else None
        positions, anchors = self.pieces.positions(x), np.empty((0, 0))
        self.masses = np.ones(len(x)) if masses is None else masses
        if masses is None:
            anchors, shares = self.pieces.at_anchors
        else:
            shares = by_block(masses, positions, self.pieces.masks)
        axes, finest = np.zeros(len(positions), int), 1 / max(self.masses.sum(), len(x), 100)
        self.rows = Rows(positions, anchors, shares, axes, np.array([0, len(x)]), finest)

    def known(self, values: np.ndarray, but: int | None = None) -> Any:
        """Return the offset plus the effects of all levels but one term's, or None if that is 0."""
        total = self.offset
        for number, (index, places) in enumerate(self.levels):
            if number != but and (effects := values[places]).any():
                total = at_rows(effects, index) + (0.0 if total is None else total)
        return total

    def add_smooths(self, values: np.ndarray, f: np.ndarray) -> np.ndarray:
        for term, places in self.smooths:
            if values[places[0]]:
                term.add(values[places], self.rows.x, f)
        return f

    def add_up(
        self, values: np.ndarray, pieces: np.ndarray, coefficients: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one output's f, and the centers of its pieces."""
        rows, centers = self.rows, np.zeros((1, len(pieces)))
        f = self.add_smooths(values, combine(values[self.linear_places], self.columns))
        if (known := self.known(values)) is not None:
            f += known
        own = np.array([len(pieces)]), pieces[None], coefficients[None], centers, self.pieces.masks
        if n_anchors := rows.anchors.shape[1]:
            sum_pieces(*own, rows.anchors, rows.masses, np.zeros((1, n_anchors)))
        sum_pieces(*own, rows.x, rows.masses[:0] if n_anchors else rows.masses, f[None])
        return f, centers[0]
