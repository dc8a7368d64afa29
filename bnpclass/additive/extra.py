"""Extra variation between days, batches or tied values: a Normal effect for each.

Curves and predictions average over it. Only the sampler, and results about the training rows
themselves, know each row's effect, through one more column of x that holds its code.
"""

from dataclasses import dataclass
from functools import partial

import numpy as np
from scipy.special import logsumexp

from bnpclass.base.records import Record
from bnpclass.terms.levels import Levels
from bnpclass.terms.term import Choice, Draws, LearnedScale

_CHANCES = np.array([0.75, 0.25])  # of none, and of some
_LEAST_SD = 0.03


@dataclass(frozen=True, kw_only=True, eq=False)
class Extra(Record):
    """An effect for each of some values of the exposure or, if they are batches, for each row."""

    values: np.ndarray  # distinct and in order, or else each training row's
    is_by_row: bool
    width: int  # of x
    most_sd: float = 1.0
    is_resampled: bool = False  # whether means average over the units' own effects

    def term(self) -> Levels:
        return Levels(
            codes=partial(_last_column, self.width),
            slots=np.arange(len(self.values)),
            learned=LearnedScale("extra_sd", _LEAST_SD, self.most_sd),
            # A chain that starts without them can fit the scatter with pieces, and stay there.
            choice=Choice("has_extra", _CHANCES, first=1),
            factors=np.c_[[0.0, 1.0]],
            variable="extra_effects",
        )

    def shifts(self, draws: Draws) -> np.ndarray:
        """Return what to add to a log rate, by draw, before it is averaged over Normal effects.

        The mean of exp(effect) is sensitive to their shape: on negative binomial counts, Normal
        ones can put it a quarter too high. So it comes from a Bayesian bootstrap of the units' own
        effects, which each draw seeds.
        """
        if "extra_shift" in draws:
            return draws["extra_shift"]
        result = np.zeros(len(draws["extra_sd"]))
        for draw in np.flatnonzero(draws["has_extra"] * self.is_resampled):
            effects, sd = draws["extra_effects"][draw], draws["extra_sd"][draw, 0]
            rng = np.random.default_rng(effects[:1].view(np.uint64))
            shares = rng.dirichlet(np.ones(len(effects)))
            result[draw] = logsumexp(effects, b=shares) - sd**2 / 2
        return result

    def complete(self, x: np.ndarray) -> np.ndarray:
        """Append the codes. Only the training rows, all in their order, are known batches."""
        if self.is_by_row:
            is_known = np.array_equal(x[:, 0], self.values, equal_nan=True)
            return np.column_stack([x, np.arange(len(x)) if is_known else np.full(len(x), -1)])
        codes = self.values.searchsorted(x[:, 0]).clip(max=len(self.values) - 1)
        return np.column_stack([x, np.where(self.values[codes] == x[:, 0], codes, -1)])


def _last_column(width: int, x: np.ndarray) -> np.ndarray:
    return x[:, width] if x.shape[1] > width else np.full(len(x), -1.0)
