"""Moves for the clusters' effects, which are Normal with a half-Normal sd for each grouping.

A state holds `cluster_effects`, one grouping after another, and `cluster_sd`.

Under the Gaussian surrogate, an effect given all else is mean + sd * residual. Moves of other
variables carry the effects along by keeping their residuals. They then mix as if the effects were
integrated out, and are accepted as often with thousands of clusters as with ten. Drawing all the
effects anew would add up the surrogate's error over the clusters. Residuals change in a step of
their own, which each cluster accepts or rejects by itself.
"""

from copy import copy
from itertools import permutations
from typing import Any

import numpy as np

from bnpclass.partitions.family import State
from bnpclass.partitions.piecewise.clusters import arrange
from bnpclass.partitions.piecewise.kernel import PieceKernel
from bnpclass.partitions.surrogate import Run

SD_SCALE = 2.0
_DEGREES = 6.0  # of the proposal for an effect, whose tails must be heavier than its posterior's
_N_SD_STEPS = 2


def log_likelihoods(successes: np.ndarray, trials: np.ndarray, f: np.ndarray) -> np.ndarray:
    """Return each row's log likelihood at log odds f, without binomial coefficients."""
    return successes * f - trials * (np.maximum(f, 0) + np.log(1 + np.exp(-abs(f))))


def spans_of(sizes: list[int]) -> list[slice]:
    """Return where each grouping lies in `cluster_effects`."""
    return [slice(end - size, end) for size, end in zip(sizes, np.cumsum(sizes), strict=True)]


def find_parents(children: np.ndarray, parents: np.ndarray) -> np.ndarray | None:
    """Return each child's parent if one grouping is nested in the other, given each row's both."""
    result = np.zeros(children.max() + 1, dtype=np.int64)
    result[children] = parents
    return result if (result[children] == parents).all() else None


class ClusteredKernel:
    """A `surrogate.Kernel` whose runs carry along the effects of one grouping, chosen at random."""

    def __init__(self, kernel: PieceKernel, indices: list[np.ndarray]) -> None:
        self.kernel, self.indices = kernel, indices
        self.spans = spans_of([int(index.max()) + 1 for index in indices])
        self.integrating = [copy(kernel) for _ in indices]
        for own, index in zip(self.integrating, indices, strict=True):
            own.clusters = index
        self.nestings = [
            (child, parent, parents)
            for child, parent in permutations(range(len(indices)), 2)
            if (parents := find_parents(indices[child], indices[parent])) is not None
        ]
        # What has nothing to do with the clusters passes through.
        self.prior, self.rows, self.fixed_scales = kernel.prior, kernel.rows, kernel.fixed_scales
        self.precisions, self.guide = kernel.precisions, kernel.guide
        self.update_scales = kernel.update_scales

    def start(self, rng: np.random.Generator, counts: Any) -> State:
        return self.kernel.start(rng, counts) | {
            "cluster_effects": np.zeros(self.spans[-1].stop),
            "cluster_sd": rng.uniform(0.3, 2.0, len(self.spans)),
        }

    def predictor(self, state: State) -> np.ndarray:
        return self.kernel.predictor(state) + self._at_rows(state)

    def penalty(self, state: State) -> float:
        effects, pairs = state["cluster_effects"], zip(self.spans, state["cluster_sd"], strict=True)
        squares = sum(effects[span] @ effects[span] / sd**2 for span, sd in pairs)
        return self.kernel.penalty(state) + squares / 2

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
        chosen = int(rng.integers(len(self.spans)))
        index, span, sd = self.indices[chosen], self.spans[chosen], state["cluster_sd"][chosen]
        effects, others = state["cluster_effects"].copy(), self._at_rows(state, but=chosen)
        inner = state | {"cluster_effects": effects[span], "cluster_scale": sd}
        moved, f, tally = self.integrating[chosen].run(
            rng, inner, weights, scores - weights * others, n_proposals, guide=guide, noise=noise
        )
        del moved["cluster_scale"]
        f -= moved["cluster_effects"][index]
        if noise:
            variances = arrange(index, span.stop - span.start, sd, weights).variances
            change = weights * (f - self.kernel.predictor(state))
            effects[span] -= variances * np.bincount(index, change)
        else:
            effects[span] = moved["cluster_effects"]
        return Run(moved | {"cluster_effects": effects}, f + others + effects[span][index], tally)

    def _at_rows(self, state: State, but: int | None = None) -> Any:
        parts = enumerate(zip(self.spans, self.indices, strict=True))
        return sum(state["cluster_effects"][span][index] for k, (span, index) in parts if k != but)


class EffectMoves:
    """One chain's updates of the effects and their sds, under the true likelihood."""

    def __init__(self, kernel: ClusteredKernel, successes: np.ndarray, trials: np.ndarray) -> None:
        self.kernel, self.counts = kernel, (successes.astype(float), trials.astype(float))
        self.steps = np.array([2 / np.sqrt(span.stop - span.start) for span in kernel.spans])

    def __call__(
        self,
        rng: np.random.Generator,
        state: State,
        f: np.ndarray,
        weights: np.ndarray,
        scores: np.ndarray,
        tune: bool,
    ) -> tuple[State, np.ndarray]:
        """Return the new state and f. `weights` and `scores` only shape the proposals."""
        effects, sds = state["cluster_effects"].copy(), state["cluster_sd"].copy()
        for k, (span, index) in enumerate(zip(self.kernel.spans, self.kernel.indices, strict=True)):
            given = _Given(self.counts, index, f - effects[span][index], weights, scores)
            effects[span], logp = given.redraw(rng, effects[span], sds[k])
            for _ in range(_N_SD_STEPS):
                proposed = abs(sds[k] + self.steps[k] * rng.standard_normal())
                carried, new_logp, log_ratio = given.carry(effects[span], sds[k], proposed)
                rate = np.exp(min(new_logp - logp + log_ratio, 0.0))
                if rng.random() < rate:
                    effects[span], sds[k], logp = carried, proposed, new_logp
                if tune:
                    self.steps[k] *= np.exp(0.1 * (rate - 0.44))
            f = given.rest + effects[span][index]
        for child, parent, parents in self.kernel.nestings:
            views = effects[self.kernel.spans[child]], effects[self.kernel.spans[parent]]
            _trade(rng, *views, parents, sds[child], sds[parent])
        return state | {"cluster_effects": effects, "cluster_sd": sds}, f


class _Given:
    """One grouping's posterior given the `rest` of the log odds."""

    def __init__(
        self,
        counts: tuple[np.ndarray, np.ndarray],
        index: np.ndarray,
        rest: np.ndarray,
        weights: np.ndarray,
        scores: np.ndarray,
    ) -> None:
        self.counts, self.index, self.rest = counts, index, rest
        self.weights = np.bincount(index, weights)
        self.scores = np.bincount(index, scores - weights * rest)

    def redraw(
        self, rng: np.random.Generator, effects: np.ndarray, sd: float
    ) -> tuple[np.ndarray, float]:
        """Offer each cluster an independent draw. Return the effects and the log likelihood."""
        means, spreads = self._normal(sd)
        both = np.array([effects, means + spreads * rng.standard_t(_DEGREES, len(effects))])
        logps = np.array([np.bincount(self.index, self._rows(values)) for values in both])
        log_proposals = -(_DEGREES + 1) / 2 * np.log1p(((both - means) / spreads) ** 2 / _DEGREES)
        old, new = logps - 0.5 * (both / sd) ** 2 - log_proposals
        is_accepted = -rng.standard_exponential(len(effects)) < new - old
        return np.where(is_accepted, *both[::-1]), np.where(is_accepted, *logps[::-1]).sum()

    def carry(self, effects: np.ndarray, old: float, new: float) -> tuple[np.ndarray, float, float]:
        """Return the effects at a new sd, their log likelihood, and the rest of the log ratio."""
        (means, spreads), (new_means, new_spreads) = self._normal(old), self._normal(new)
        stretch = new_spreads / spreads
        carried = new_means + stretch * (effects - means)
        log_ratio = _log_prior(carried, new) - _log_prior(effects, old) + np.log(stretch).sum()
        return carried, self._rows(carried).sum(), log_ratio

    def _normal(self, sd: float) -> tuple[np.ndarray, np.ndarray]:
        variances = 1 / (self.weights + sd**-2)
        return variances * self.scores, np.sqrt(variances)

    def _rows(self, effects: np.ndarray) -> np.ndarray:
        return log_likelihoods(*self.counts, self.rest + effects[self.index])


def _log_prior(effects: np.ndarray, sd: float) -> float:
    return -len(effects) * np.log(sd) - 0.5 * (effects @ effects / sd**2 + (sd / SD_SCALE) ** 2)


def _trade(
    rng: np.random.Generator,
    children: np.ndarray,
    elders: np.ndarray,
    parents: np.ndarray,
    child_sd: float,
    elder_sd: float,
) -> None:
    """Move an amount from each family of children to its parent, in place. No row's f changes."""
    precisions = elder_sd**-2 + np.bincount(parents) / child_sd**2
    scores = np.bincount(parents, children) / child_sd**2 - elders / elder_sd**2
    amounts = (scores + np.sqrt(precisions) * rng.standard_normal(len(elders))) / precisions
    elders += amounts
    children -= amounts[parents]
