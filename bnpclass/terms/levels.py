"""An effect for each of many levels: of a category, of clusters, or of single rows of counts.

A run integrates out the effects of one such term. Under its Gaussian, an effect given all else is
mean + sd * residual, and the run carries the effects along by keeping their residuals. The other
terms then mix as if the effects were not there, and are accepted as often with thousands of levels
as with ten. Drawing all effects anew would add up the surrogate's error over the levels. Residuals
change in a step of their own, which each level accepts or rejects by itself.
"""

from collections.abc import Callable
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from bnpclass.engine.kernel import Gaussian
from bnpclass.likelihoods.likelihood import Target
from bnpclass.terms.linear import Linear
from bnpclass.terms.term import Draws, StandingTerm

_DEGREES = 6.0  # of the proposal for an effect, whose tails must be heavier than its posterior's


@dataclass(frozen=True, kw_only=True, eq=False)
class Levels(StandingTerm):
    """It holds a code for each row, and never a column for each level."""

    codes: Callable[[np.ndarray], np.ndarray]  # NaN or negative where a point has no known level

    def index(self, x: np.ndarray) -> np.ndarray:
        """Return each point's level, or the number of levels if it has none."""
        codes = self.codes(x)
        return np.where(codes >= 0, codes, len(self.slots)).astype(np.int64)

    def as_columns(self) -> Linear:
        """Return the same term with a column for each level, for rows that are not separable."""
        prior = {field.name: getattr(self, field.name) for field in fields(StandingTerm)}
        levels = np.arange(len(self.slots))
        return Linear(columns=lambda x: 1.0 * (self.index(x)[:, None] == levels), **prior)

    def value(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        index, values = self.index(x), draws[self.variable]
        effects = values[..., np.append(self.slots, 0)[index]] * (index < len(self.slots))
        return effects[None] if effects.ndim == 2 else effects.swapaxes(0, 1)


def at_rows(effects: np.ndarray, index: np.ndarray) -> np.ndarray:
    """Return each row's effect, which is zero without a level."""
    return np.append(effects, 0.0)[index]


def redraw(
    rng: np.random.Generator,
    index: np.ndarray,
    effects: np.ndarray,
    precisions: np.ndarray,
    f: np.ndarray,
    target: Target,
    gaussian: Gaussian,
) -> tuple[np.ndarray, np.ndarray]:
    """Offer each level an independent draw, given Normal priors. Return the effects and f."""

    def by_level(values: np.ndarray) -> np.ndarray:
        return np.bincount(index, values, len(effects))[: len(effects)]

    weights = by_level(gaussian.weights)
    variances = 1 / (weights + precisions)
    means = variances * (by_level(gaussian.scores - gaussian.weights * f) + weights * effects)
    noise = rng.standard_t(_DEGREES, len(effects))
    proposed = means + np.sqrt(variances) * noise
    tails = (_DEGREES + noise**2) / (_DEGREES + (effects - means) ** 2 / variances)
    moved = f + at_rows(proposed - effects, index)
    log_ratios = by_level(target.pointwise(moved) - target.pointwise(f))
    log_ratios += (_DEGREES + 1) / 2 * np.log(tails) + precisions * (effects**2 - proposed**2) / 2
    changes = np.where(-rng.standard_exponential(len(effects)) < log_ratios, proposed - effects, 0)
    return effects + changes, f + at_rows(changes, index)


def find_parents(children: np.ndarray, parents: np.ndarray) -> np.ndarray | None:
    """Return each child's parent if one grouping is nested in the other, given each row's both."""
    result = np.zeros(children.max() + 1, dtype=np.int64)
    result[children] = parents
    return result if (result[children] == parents).all() else None


def find_nesting(children: tuple[Any, Any], parents: tuple[Any, Any]) -> np.ndarray | None:
    """Do the same for two terms, each given by its `index` and slots. A row may lack a level."""
    found, size = find_parents(children[0], parents[0]), len(children[1])
    if found is None or (found[size:] < len(parents[1])).any():
        return None
    return np.append(found, np.zeros(size, np.int64))[:size]


def draw_trades(
    rng: np.random.Generator,
    parents: np.ndarray,
    children: tuple[np.ndarray, np.ndarray],
    elders: tuple[np.ndarray, np.ndarray],
) -> np.ndarray:
    """Draw the amount to move from each family of children to its parent, which changes no row.

    Children and elders are each given by their effects and prior precisions.
    """
    size = len(elders[0])
    precisions = elders[1] + np.bincount(parents, children[1], size)[:size]
    scores = np.bincount(parents, children[0] * children[1], size)[:size] - elders[0] * elders[1]
    return (scores + np.sqrt(precisions) * rng.standard_normal(size)) / precisions
