"""Predictions for the training rows, each made as if its own outcome had not been seen.

Weighting the draws by 1 / p(y_i | draw) leaves out one outcome. Such risks may not be ranked
against each other: leaving out an event lowers its risk and leaving out a non-event raises it, so
that rows with equal covariates would all be in the wrong order. Each event is therefore compared
with each non-event under the weights that leave out both.
"""

import warnings
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from bnpclass.inference.posterior import Posterior, evenly_spaced
from bnpclass.inputs.roles import NEW_CLUSTER, Roles
from bnpclass.partitions.family import blocks
from bnpclass.results.adjusted.loo import cross_validate
from bnpclass.results.adjusted.standardized import views_of
from bnpclass.results.curves import n_outputs
from bnpclass.results.extra import extra_of, with_own_effects
from bnpclass.results.loo import MAX_KEPT_WEIGHTS, importance_weights
from bnpclass.results.prediction.cases import Cases
from bnpclass.results.prediction.metrics import Placements

N_PARTNERS = 1000  # a case is compared with at most about so many, evenly spread over the risks
_WORK = 2**24  # draws times cases, past which the draws are thinned: there the weights are even
_LEAST_DRAWS = 250
_MAX_PARETO_K, _MAX_UNSTABLE = 0.7, 0.05
_ROUNDING = 1e-9


class Weighted(NamedTuple):
    """Some cases' risks by draw, case and output, with the weights that leave each out."""

    risks: np.ndarray
    weights: np.ndarray
    pareto_k: np.ndarray


class LeftOut(NamedTuple):
    risks: np.ndarray  # by case and output
    ranks: np.ndarray  # the same, as shares of all cases
    placements: list[Placements]  # by output


def batches(posterior: Posterior, x: np.ndarray) -> np.ndarray | None:
    """Return codes for the rows that probably share an effect which predictions average over."""
    if _lone_groupings(posterior):
        return np.arange(len(x))
    if (extra := extra_of(posterior)) is None or posterior.draws["has_extra"].mean() < 0.5:
        return None
    return np.arange(len(x)) if extra.is_by_row else np.unique(x[:, 0], return_inverse=True)[1]


def leave_out(posterior: Posterior, cases: Cases) -> LeftOut:
    """Predict each case without it, and compare it with others without both."""
    weigh, size = _Weigher(posterior, cases), n_outputs(posterior)
    partners, masses = _partners(posterior, cases, weigh.x)
    theirs, n_cases = weigh(partners), len(cases.rows)
    risks, ranks, pareto_k = np.empty((n_cases, size)), np.empty((n_cases, size)), np.empty(n_cases)
    placements = np.zeros((size, 2, n_cases))
    for block in blocks(n_cases, max(len(theirs.weights) * size, len(partners))):
        own = weigh(np.arange(n_cases)[block])
        risks[block], pareto_k[block] = np.einsum("dck,dc->ck", *own[:2]), own.pareto_k
        for k in range(size):
            sides = masses[:, None] * ((cases.labels[partners, None] == k) == [False, True])
            counts = _compare(own, theirs, k) @ sides
            ranks[block, k] = 1 - (counts[0] + counts[1] / 2).sum(axis=1) / masses.sum()
            shares = counts / sides.sum(axis=0).clip(np.finfo(float).tiny)
            placements[k, :, block] = np.where(cases.labels[block] == k, *shares.transpose(2, 0, 1))
    if (unstable := np.average(pareto_k > _MAX_PARETO_K, weights=cases.weights)) > _MAX_UNSTABLE:
        warnings.warn(
            f"{unstable:.0%} of the outcomes sway the fit too much to be left out by reweighting "
            "(Pareto k above 0.7), so these figures may flatter it. Judge it on new data, or "
            "cross-validate PartitionClassifier.",
            stacklevel=5,
        )
    return LeftOut(risks, ranks.round(12), [Placements(*each) for each in placements])


def _compare(own: Weighted, theirs: Weighted, output: int) -> np.ndarray:
    """Flag the pairs in which the other has the higher risk, and those that tie."""
    mine = (own.weights * own.risks[..., output]).T @ theirs.weights
    yours = own.weights.T @ (theirs.weights * theirs.risks[..., output])
    is_tied = abs(yours - mine) <= _ROUNDING * mine
    return np.array([(yours > mine) & ~is_tied, is_tied])


class _Weigher:
    """Leaves out one trial, so that counts and single rows agree, or else a whole batch."""

    def __init__(self, posterior: Posterior, cases: Cases) -> None:
        data, self.posterior, self.cases = posterior.observations, posterior, cases
        self.x, self.own = data.x, with_own_effects(posterior).observations.x
        if lone := _lone_groupings(posterior):
            self.x = np.where(np.isin(np.arange(data.x.shape[1]), lone), NEW_CLUSTER, data.x)
        n_draws = max(_WORK // (len(cases.rows) * n_outputs(posterior)), _LEAST_DRAWS)
        self.kept, self.whole = evenly_spaced(posterior.n_draws, n_draws), None
        codes = batches(posterior, data.x)
        is_small = data.weights is None and posterior.n_draws * len(data.x) <= MAX_KEPT_WEIGHTS
        if is_small and codes is not None and codes.max() + 1 == len(codes):
            with warnings.catch_warnings():
                warnings.simplefilter("ignore")  # `leave_out` judges the Pareto k
                self.whole = cross_validate(views_of(posterior), None)
        self.draws = posterior.subset(self.kept)

    def __call__(self, chosen: np.ndarray) -> Weighted:
        posterior, rows = self.posterior, self.cases.rows[chosen]
        risks = posterior.family.outputs(self.draws, self.x[rows])
        if self.whole is not None:
            logs = self.whole.log_weights.values.reshape(posterior.n_draws, -1)[:, rows][self.kept]
            weights = np.exp(logs - logs.max(axis=0))
            return Weighted(risks, weights / weights.sum(axis=0), self.whole.pareto_k.values[rows])
        means = (
            risks if self.own is self.x else posterior.family.outputs(self.draws, self.own[rows])
        )
        data, labels = posterior.observations.take(rows), self.cases.labels[chosen]
        powers, data = (
            1 if data.sampling_weights is None else data.sampling_weights,
            data.unweighted(),
        )
        if posterior.likelihood.variables:
            logp = posterior.log_densities(data, self.draws)
        else:
            data = replace(data, successes=1 * (labels == 0), trials=np.ones_like(rows))
            logp = posterior.likelihood.log_densities(data, means)
        logs, pareto_k = importance_weights(powers * logp)
        return Weighted(risks, np.exp(logs), pareto_k)


def _lone_groupings(posterior: Posterior) -> list[int]:
    """Return the columns of x with a cluster for each row, which no other row can know."""
    roles, x = posterior.observations.covariates, posterior.observations.x
    columns = roles.features("groups") if isinstance(roles, Roles) else ()
    return [j for j in columns if len(np.unique(x[:, j])) == len(x)]


def _partners(posterior: Posterior, cases: Cases, x: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return all cases with their weights or, of a common outcome, a systematic sample."""
    labels, few = np.unique(cases.labels), posterior.thinned(10)
    size, masses = max(N_PARTNERS // len(labels), 100), cases.weights.copy()
    for label in labels:
        members = np.flatnonzero((cases.labels == label) & (cases.weights > 0))
        if len(members) > size:
            parts = (x[cases.rows[members[b]]] for b in blocks(len(members), 10 * len(labels)))
            means = np.vstack([posterior.family.outputs(few, part).mean(axis=0) for part in parts])
            members = members[means[:, min(label, means.shape[1] - 1)].argsort()]
            totals = cases.weights[members].cumsum()
            chosen = totals.searchsorted((np.arange(size) + 0.5) / size * totals[-1])
            masses[members] = np.bincount(chosen, minlength=len(members)) * totals[-1] / size
    return np.flatnonzero(masses), masses[masses > 0]
