"""The standardized mean as a family of the exposure alone, which statements and plots can read.

It is never sampled or saved.
"""

from dataclasses import dataclass

import numpy as np
from scipy import stats

from bnpclass.additive.adjusted import Adjusted
from bnpclass.additive.family import AdditiveFamily, rival_draws
from bnpclass.additive.recipe import DEGREES
from bnpclass.likelihoods.likelihood import RIVAL
from bnpclass.partitions.family import Draws, Family, Outline
from bnpclass.terms.pieces.values import BLOCK, COVARIATE
from bnpclass.terms.smooth import N_COLUMNS

_N_PROBED = 5  # levels of a category


@dataclass(frozen=True, kw_only=True, eq=False)
class StandardizedFamily(AdditiveFamily):
    """Its recipe is the exposure's, unless that is a category. Its draws are from `curve_draws`."""

    whole: Adjusted

    models_rows = False

    @classmethod
    def of(cls, family: Family) -> "StandardizedFamily":
        assert isinstance(family, AdditiveFamily) and isinstance(family.recipe, Adjusted)
        whole, point = family.recipe, family.reference
        name, recipe = family.likelihood_name, whole.line or whole
        capacity = family.capacity if whole.line else 0
        return cls(
            capacity=capacity,
            recipe=recipe,
            likelihood_name=name,
            coding=family.coding,
            reference=None if point is None else point[:, whole.roles.features("x")],
            whole=whole,
        )

    @property
    def is_line(self) -> bool:
        """An ordered category has a curve, but results speak only of its levels."""
        return self.whole.roles.columns[0].kind != "category"

    def predictors(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the exposure's part of f."""
        if self.whole.line is not None:
            return super().predictors(draws, x)
        fixed, codes = draws["fixed_coefficients"], self.whole.roles.columns[0].codes(x)
        return (fixed[:, :1] + fixed[:, 1 + codes.astype(np.int64)])[:, :, None]

    def outputs(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the mean over all training rows if they had each value of the exposure."""
        if self.reference is not None:
            return self.relative(draws, x)
        f, rule = self.predictors(draws, x)[:, :, 0], (draws["baselines"], draws["baseline_shares"])
        spread = draws[RIVAL + "baselines"].swapaxes(0, 1) if self.likelihood.has_rival else None
        return self.given(draws, x, spread).average(f, *rule)[:, :, None]

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        exposure = self.whole.roles.columns[0]
        levels = np.arange(len(exposure.categories))
        return super().grid(x, n_points) if self.is_line else exposure.from_codes(levels)

    def probes(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return super().probes(x, n_points) if self.is_line else self.grid(x, 0)[:_N_PROBED]

    def outline(self, draws: Draws) -> Outline | None:
        """Weigh a flat curve against the slopes that an unadjusted fit deems likely.

        Against the wide prior that keeps the estimate unshrunk, a real effect of ordinary size
        would lose to no effect at all. Importance weights turn one Bayes factor into the other.
        """
        outline, line = super().outline(draws), self.whole.line
        if outline is None or outline.slopes is None or line is None:
            return outline
        scales = line.scales[0], self.whole.exposure_scales[1]
        usual, wide = (stats.t(DEGREES, scale=scale) for scale in scales)
        bends = draws["n_pieces"] + (0 if outline.is_smooth is None else outline.is_smooth)
        is_line = bends == bends.min()
        weights = usual.pdf(outline.slopes[is_line]) / wide.pdf(outline.slopes[is_line])
        return outline._replace(flat_density=float(wide.pdf(0) * weights.mean()))

    def curve_draws(self, draws: Draws, level: int | None) -> Draws:
        """Return the exposure's part in one level of `by`, laid out as in an unadjusted fit."""
        result = self._own_part(draws, level)
        if self.likelihood.has_rival:
            rival = self._own_part(rival_draws(draws), level)
            result |= {RIVAL + name: values for name, values in rival.items()}
        return result

    def _own_part(self, draws: Draws, level: int | None) -> Draws:
        blocks_of, slots = draws["pieces"][:, :, 0, BLOCK], np.arange(draws["pieces"].shape[1])
        own = 0 if level is None else level + 1
        is_kept = np.isin(blocks_of, [0, own]) & (slots < draws["n_pieces"][:, None])
        counts, order = is_kept.sum(axis=1), np.argsort(~is_kept, axis=1, kind="stable")
        size = max(counts.max(), 1)
        kept = np.arange(len(counts))[:, None], order[:, :size]
        is_used, width = slots[:size] < counts[:, None], len(self.whole.exposure_scales)
        pieces = draws["pieces"][kept] * is_used[..., None, None]
        pieces[..., BLOCK], pieces[..., COVARIATE] = 0, pieces[..., COVARIATE] > 0
        line, more = self.whole.line, {}
        shared = "baselines", "baseline_shares", *self.likelihood.variables
        if line and line.smooth:
            more["smooth_coefficients"] = _summed(draws["smooth_coefficients"], N_COLUMNS, own)
        if line and line.raw:
            more |= {
                "raw_slopes": _summed(draws["raw_slopes"], 1, own),
                "line_is_raw": draws["line_is_raw"],
            }
        return more | {
            "n_pieces": counts,
            "pieces": pieces,
            **{name: draws[name][kept] * is_used for name in ("coefficients", "centers")},
            "fixed_coefficients": _summed(draws["fixed_coefficients"], width, own),
            **{name: draws[name] for name in shared if name in draws},
        }


def _summed(values: np.ndarray, width: int, own: int) -> np.ndarray:
    """Add to the first set of so many coefficients, which is shared, a level's own."""
    return values[:, :width] + bool(own) * values[:, own * width :][:, :width]
