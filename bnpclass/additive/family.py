"""The one `Family` of every sum of terms under a likelihood."""

from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from bnpclass.additive.baselines import normal_rule
from bnpclass.additive.recipe import Recipe
from bnpclass.base.limits import MAX_FIXED_COLUMNS
from bnpclass.likelihoods.likelihood import RIVAL, Likelihood
from bnpclass.likelihoods.table import ALL_LIKELIHOODS
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.family import Draws, Effort, Family, Jumps, Outline, blocks
from bnpclass.terms.levels import Levels
from bnpclass.terms.sum import Sum

_CHEAP = 20_000  # values of x up to which draws beyond the need take little time
_BUDGET = 6
_N_ROWS = 2048  # evaluated at a time, so that what pieces read stays in the processor's cache


@dataclass(frozen=True, kw_only=True, eq=False)
class AdditiveFamily(Family):
    """f is the sum of a recipe's terms, and `evaluate` gives each row's own mean."""

    recipe: Recipe
    likelihood_name: str
    coding: Any = None  # as in `Observations`
    reference: np.ndarray | None = None  # the point at which f is zero, if it is only relative

    count_name = "n_pieces"
    capacity_option = "max_pieces"
    moves = Sum.moves
    marginalized = False
    learns_baseline = True
    derived_names = (
        "centers",
        "baselines",
        "baseline_shares",
        "extra_shift",
        RIVAL + "centers",
        RIVAL + "baselines",
    )
    default_tune = 100
    max_r_hat = 1.03
    min_ess = 150

    @property
    def n_heights(self) -> int:
        return self.capacity

    @property
    def likelihood(self) -> Likelihood:
        return ALL_LIKELIHOODS[self.likelihood_name](self.coding)

    @property
    def sigma(self) -> float:
        return self.recipe.sigma

    @property
    def is_line(self) -> bool:
        return self.recipe.line_axis is not None

    @property
    def checks_count(self) -> bool:
        """Among products of pieces, a few large ones and many small ones give the same f."""
        return len(self.recipe.pieces.blocks[0].orders) == 1

    def effort(self, x: np.ndarray) -> Effort:
        """Chains stop as soon as they meet the standard, unless going further is cheap."""
        standard = self.max_r_hat, self.min_ess
        if self.checks_count:
            return Effort(1000, _BUDGET) if x.size <= _CHEAP else Effort(300, 10, standard)
        budget = _BUDGET * min(2 / self.recipe.n_outputs, 10_000 / max(len(x), 1), 1)
        patience = 2 if self.recipe.n_outputs == 1 else np.inf  # classes often catch up late
        return Effort(250, max(int(budget), 2), standard, patience)

    def kernel(self, x: np.ndarray, masses: Any = None, is_separable: bool = True) -> Sum:
        """Return the kernel for some rows. Give `masses` if they are the anchors, merged."""
        recipe, terms = self.recipe, self.recipe.terms
        if not is_separable:  # then levels cannot be accepted one by one
            if (
                n_levels := sum(len(t.slots) for t in terms if isinstance(t, Levels))
            ) > MAX_FIXED_COLUMNS:
                raise ValueError(
                    f"The categories and clusters have {n_levels:,} levels in all, and with this "
                    f"likelihood the limit is {MAX_FIXED_COLUMNS:,}. Merge or leave out some."
                )
            terms = [term.as_columns() if isinstance(term, Levels) else term for term in terms]
        if axis := recipe.line_axis:
            axis.check_inside(x[:, 0])
        if masses is None and recipe.is_anchors(x):
            masses = recipe.masses
        return Sum(terms, x, self.capacity, recipe.n_outputs, masses)

    def predictors(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return f on the link scale, by draw, point and output. A new cluster adds nothing."""
        n_draws, pieces = len(draws["n_pieces"]), self.recipe.pieces
        draws = draws | {"centers": pieces.centers(draws)}
        f = np.zeros((self.recipe.n_outputs, n_draws, len(x)))
        size = max(_N_ROWS, 2**18 // max(n_draws, 1))
        for start in range(0, len(x), size):
            for term in self.recipe.terms:
                f[:, :, start : start + size] += term.value(draws, x[start : start + size])
        return np.moveaxis(f, 0, 2)

    def outputs(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Effects that a point does not know, of a new cluster or extra ones, are averaged over."""
        if self.is_line and (is_missing := np.isnan(x[:, 0])).any():
            anchors, masses = self.recipe.pieces.anchors, self.recipe.pieces.masses
            means = self.outputs(draws, np.where(is_missing[:, None], anchors[0], x))
            means[:, is_missing] = (masses @ self.outputs(draws, anchors))[:, None]
            return means
        if donors := self.recipe.donors:
            return donors.average(partial(self._means, draws), x)
        return self._means(draws, x)

    def relative(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Return the predictors less those at the `reference`."""
        gaps = self.predictors(draws, x) - self.predictors(draws, np.asarray(self.reference))
        return np.where(abs(gaps) < 1e-12, 0.0, gaps)

    def _means(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        if self.reference is not None:
            return self.relative(draws, x)
        f, (is_new, variances) = self.predictors(draws, x), self._unknown_effects(draws, x)
        if (extra := self.recipe.extra) and extra.is_resampled and draws["has_extra"].any():
            f = f + np.outer(extra.shifts(draws), is_new[-1])[..., None]
        means, patterns = self.given(draws, x).mean(f), np.transpose(is_new)
        for pattern in np.unique(patterns[patterns.any(axis=1)], axis=0) if is_new else ():
            sd, points = np.sqrt(pattern @ np.array(variances)), (patterns == pattern).all(axis=1)
            spread, varies = None, (sd > 0) | bool(self.likelihood.variables)
            if self.likelihood.has_rival:
                others = self._unknown_effects(rival_draws(draws), x)[1]
                spread = 0.0, np.sqrt(pattern @ np.array(others))[:, None]
            cells, rule = (*np.ix_(varies, points), 0), normal_rule(sd[varies])
            means[cells] = self.given(draws, x[points], spread).average(f[cells], *rule)
        return means

    def given(self, draws: Draws, x: np.ndarray, spread: Any = None) -> Likelihood:
        """Return the likelihood at some draws, with any rival's predictor at some points."""
        if not self.likelihood.has_rival:
            return self.likelihood.given(draws)
        f = self.predictors(rival_draws(draws), x)[:, :, 0]
        return self.likelihood.given(draws | {RIVAL + "f": f, RIVAL + "spread": spread})

    def _unknown_effects(self, draws: Draws, x: np.ndarray) -> tuple[list[Any], list[Any]]:
        """Return for each kind of effect which points lack theirs, and its variance by draw."""
        clusters = self.recipe.clusters
        is_new = [term.index(x) == len(term.slots) for term in clusters]
        variances = self.recipe.cluster_variances(draws, is_new=True)
        if (extra := self.recipe.extra) and draws["has_extra"].any():
            is_new.append(extra.term().index(x) == len(extra.values))
            variances.append((draws["has_extra"] * draws["extra_sd"])[:, 0] ** 2)
        return is_new, variances

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.outputs(draws, x)[:, :, 0]

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        x, inverse = merge_rows(x)
        result = np.empty(len(x))
        for block in blocks(len(x), len(draws["n_pieces"])):
            result[block] = self.evaluate(draws, x[block]).mean(axis=0)
        return result[inverse]

    def label_free(self, draws: Draws) -> Draws:
        return {name: draws[name] for name in self.likelihood.variables if draws[name].ndim == 1}

    def grid(self, x: np.ndarray, n_points: int) -> np.ndarray:
        return self.recipe.grid(x, n_points)

    def probes(self, x: np.ndarray, n_points: int) -> np.ndarray:
        if axis := self.recipe.line_axis:
            return axis.probes(x, n_points)
        probes = super().probes(x, n_points)
        return np.unique(probes[~np.isnan(probes)])[:, None] if x.shape[1] == 1 else probes

    def require_axis(self, purpose: str) -> Axis:
        return self.recipe.line_axis or super().require_axis(purpose)

    def outline(self, draws: Draws) -> Outline | None:
        return self.recipe.outline(draws)

    def list_jumps(self, draws: Draws) -> Jumps | None:
        if (outline := self.outline(draws)) is None:
            return None
        locations = np.where(outline.kinds == "", np.inf, outline.locations)
        widths = np.where(outline.kinds == "kink", np.inf, outline.widths)
        order = locations.argsort(axis=1)
        arrays = (np.take_along_axis(one, order, 1) for one in (locations, outline.sizes, widths))
        sharp = ("jump" in outline.shapes) / len(outline.shapes)
        return Jumps(next(arrays), next(arrays), next(arrays), sharp, outline.width_range[0])


def rival_draws(draws: Draws) -> Draws:
    """Return the draws of a second predictor, under the first one's names."""
    return {name.removeprefix(RIVAL): draws[name] for name in draws if name.startswith(RIVAL)}


def merge_rows(x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return the distinct rows in an order of their own, and each row's index into them."""
    if x.shape[1] == 1:
        values, index = np.unique(x[:, 0], return_inverse=True)
        return values[:, None], index
    rows = np.nan_to_num(x, nan=np.inf) + 0.0  # -0.0 has other bytes than 0.0
    keys = np.ascontiguousarray(rows).view(np.dtype((np.void, rows.itemsize * x.shape[1])))[:, 0]
    _, first, index = np.unique(keys, return_index=True, return_inverse=True)
    return x[first], index
