"""One run under a Gaussian likelihood, in stages, with all coefficients integrated out.

Each stage is reversible, and so is the whole, because their order is random. The rare stages are
plain Python: they price a change by the evidence of a compiled run of no proposals.
"""

from typing import Any

import numpy as np

from bnpclass.terms.pieces import bands, moves
from bnpclass.terms.pieces.rows import Absorbed

_N_TRIES = 2  # for each band, and for the levels' spread


class Collapsed:
    """`absorbed` has the levels' total weights in place of their variances."""

    def __init__(
        self,
        rng: np.random.Generator,
        arguments: tuple[Any, ...],
        absorbed: Absorbed,
        level_variances: np.ndarray,
        start: tuple[np.ndarray, ...],
        noise: float,
    ) -> None:
        self.rng, self.arguments, self.absorbed, self.noise = rng, arguments, absorbed, noise
        self.start, self.first_variances, self.variances = start, level_variances, level_variances
        self.first: Any = None  # what the first and the latest call of `moves.run` returned
        self.last: Any = None
        self.tally: Any = None

    def advance(self, n_proposals: int) -> None:
        """Move the pieces, and the spreads of the regression's columns."""
        self.last = self._run(
            self.last[:3] if self.last else self.start, self.variances, n_proposals
        )
        self.first = self.first or self.last
        self.tally = self.last[4] if n_proposals or self.tally is None else self.tally

    def try_bands(self, found: np.ndarray) -> None:
        """Offer births and deaths of two jumps at once."""
        rng, prior = self.rng, self.arguments[0]
        # A climb must not miss one, since a checked run may misjudge it for ever.
        for _ in range(_N_TRIES * len(found) * (1 if self.noise else 4)):
            old, coefficients, spreads = self._current()[:3]
            pieces, log_ratio = bands.propose(rng, prior, old, found[rng.integers(len(found))])
            if log_ratio > -np.inf:
                zeros = np.zeros(len(coefficients) + len(pieces) - len(old))
                self._offer((pieces, zeros, spreads), self.variances, log_ratio)

    def try_levels(self, redraw: Any) -> None:
        """Offer the absorbed levels other prior variances. `redraw` gives those and the spreads."""
        for _ in range(_N_TRIES):
            pieces, coefficients, spreads = self._current()[:3]
            spreads, variances = redraw(spreads)
            if variances.any() or self.variances.any():
                log_ratio = self._log_evidence(variances) - self._log_evidence(self.variances)
                self._offer((pieces, coefficients, spreads), variances, log_ratio)
            else:
                self.last = (pieces, coefficients, spreads, *self.last[3:])

    @property
    def log_ratio(self) -> float:
        """That of the Gaussian, from the start to the end, with the levels integrated out."""
        return float(self.last[5][1] - self.first[5][0])

    def finish(self, effects: np.ndarray) -> tuple[np.ndarray, float]:
        """Carry the levels' effects along. Return them, and the Gaussian's log ratio."""
        log_ratio = self.log_ratio
        if not (self.first_variances.any() or self.variances.any()):
            return effects, log_ratio
        old, new = self._posterior(self.first_variances), self._posterior(self.variances)
        # Absent effects have no residuals, so any will do.
        is_present = self.first_variances.any()
        residuals = (
            (effects - self.first[3][0]) / np.sqrt(old)
            if is_present
            else self.rng.standard_normal(len(old))
        )
        moved = self.last[3][1] + self.noise * np.sqrt(new) * residuals
        for sign, values, variances in (
            (-1, effects, self.first_variances),
            (1, moved, self.variances),
        ):
            squares = values**2 / variances if variances.any() else residuals**2
            log_ratio += sign * squares.sum() / 2
        return moved, log_ratio + ((new - old) * self.absorbed.scores**2).sum() / 2

    def _current(self) -> Any:
        if not self.last:
            self.advance(0)
        return self.last

    def _run(self, start: Any, variances: np.ndarray, n_proposals: int) -> Any:
        absorbed = self.absorbed._replace(variances=self._posterior(variances))
        return moves.run(self.rng, *self.arguments, absorbed, *start, n_proposals, self.noise)

    def _offer(self, start: Any, variances: np.ndarray, log_ratio: float) -> None:
        ended = self._run(start, variances, 0)
        if -self.rng.standard_exponential() < log_ratio + ended[5][2] - self.last[5][2]:
            self.last, self.variances = ended, variances

    def _posterior(self, variances: np.ndarray) -> np.ndarray:
        return variances / (1 + variances * self.absorbed.variances)

    def _log_evidence(self, variances: np.ndarray) -> float:
        """Return the levels' own part of it."""
        explained = self._posterior(variances) * self.absorbed.scores**2
        return float((explained - np.log1p(variances * self.absorbed.variances)).sum() / 2)
