"""The standardized risk as a family of the exposure alone, which statements and plots can read.

Their draws come from `AdjustedFamily.curve_draws`. They are never sampled or saved.
"""

from dataclasses import dataclass, fields
from typing import Any

import numpy as np
from scipy import stats

from bnpclass.partitions.adjusted.family import AdjustedFamily
from bnpclass.partitions.family import Draws, Family, Outline
from bnpclass.partitions.piecewise.family import PiecewiseFamily
from bnpclass.partitions.piecewise.line import DEGREES


@dataclass(frozen=True, kw_only=True, eq=False)
class StandardizedLine(PiecewiseFamily):
    """For an exposure of numbers or dates."""

    whole: AdjustedFamily

    models_rows = False

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.whole.standardized(draws, x)

    def outline(self, draws: Draws) -> Outline:
        """Weigh a flat curve against the slopes that an unadjusted fit deems likely.

        Against the wide prior that keeps the estimate unshrunk, a real effect of ordinary size
        would lose to no effect at all. Importance weights turn one Bayes factor into the other.
        """
        outline = super().outline(draws)
        if outline.slopes is None:
            return outline
        usual, wide = (
            stats.t(DEGREES, scale=scales[1])
            for scales in (self.fixed_scales, self.whole.exposure_scales)
        )
        is_line = draws["n_pieces"] == draws["n_pieces"].min()
        weights = usual.pdf(outline.slopes[is_line]) / wide.pdf(outline.slopes[is_line])
        return outline._replace(flat_density=float(wide.pdf(0) * weights.mean()))


@dataclass(frozen=True, kw_only=True, eq=False)
class StandardizedLevels(Family):
    """For a categorical exposure."""

    whole: AdjustedFamily

    count_name = "n_pieces"
    capacity_option = "max_pieces"
    marginalized = False
    models_rows = False
    n_heights = 0

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.whole.standardized(draws, x)

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.evaluate(draws, self.grid(x, 0)).mean(axis=0) @ x.T

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return np.eye(x.shape[1])

    def start(self, *args: Any) -> Any:
        raise TypeError("A standardized curve is sampled only as part of its adjusted model.")

    def sampler(self, *args: Any) -> Any:
        return self.start()


def standardized_family(whole: AdjustedFamily) -> Family:
    """Return the family of the exposure alone."""
    if whole.line is None:
        return StandardizedLevels(capacity=0, whole=whole)
    options = {field.name: getattr(whole.line, field.name) for field in fields(whole.line)}
    options["capacity"] = whole.capacity
    return StandardizedLine(**options, whole=whole)
