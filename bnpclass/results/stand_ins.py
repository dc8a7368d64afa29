"""Covariates that stand in for each other, and categories that may be only noise."""

from typing import Any

import numpy as np
from scipy import stats
from scipy.sparse.csgraph import connected_components

from bnpclass.additive.family import AdditiveFamily
from bnpclass.inference.posterior import Posterior

_LEAST_SHARE = 0.8  # of a covariate's variance, in ranks, that another explains
_LEAST_JOINT_SHARE, _LEAST_PARTIAL = 0.9, 0.7  # where it takes several others
_N_ROWS, _N_TESTED, _N_DRAWS, _N_DONORS = 5000, 50_000, 20, 8


def find_stand_ins(posterior: Posterior) -> list[tuple[int, ...]]:
    """Return the sets of covariates of which any one can nearly be told from the others."""
    data = posterior.observations.sample(np.random.default_rng(0), _N_ROWS)
    covariates, scores, levels = data.covariates, [], {}
    for j, column in enumerate(covariates.columns):
        block = data.x[:, covariates.sources == j]
        values = column.codes(block) if column.kind == "category" else block[:, 0]
        if 2 < len(column.categories) < len(values) / 4:
            levels[j] = np.unique(values, return_inverse=True)[1]
        ranks = stats.rankdata(values, nan_policy="omit")
        ranks = np.nan_to_num(ranks - (np.count_nonzero(~np.isnan(ranks)) + 1) / 2)
        scores.append(ranks / (np.linalg.norm(ranks) or 1))
    correlations = np.array(scores) @ np.transpose(scores)
    is_linked = correlations**2 >= _LEAST_SHARE
    for j, index in levels.items():
        explained = np.array([np.bincount(index, each) for each in scores]) ** 2
        is_linked[j] |= explained @ (1 / np.bincount(index)) >= _LEAST_JOINT_SHARE
    if len(data.x) > 5 * len(scores):
        precisions = np.linalg.inv(correlations + 1e-3 * np.eye(len(scores)))
        roots = np.sqrt(precisions.diagonal())
        is_told = roots**-2 <= 1 - _LEAST_JOINT_SHARE
        is_linked |= (abs(precisions) >= _LEAST_PARTIAL * np.outer(roots, roots)) & is_told
    labels = connected_components(is_linked, directed=False)[1]
    sets = (tuple(np.flatnonzero(labels == label).tolist()) for label in np.unique(labels))
    return [members for members in sets if len(members) > 1]


def beyond_noise(posterior: Posterior, index: int) -> float:
    """Return one less the p-value of a category's levels, given the rest of the fit.

    Among many levels some always differ by chance, and all draws follow those a little. The
    statistic is the levels' score test or, for effects that need another covariate, twice the
    gain in log likelihood.
    """
    family: Any = posterior.family
    column = posterior.observations.covariates.columns[index]
    is_tested = isinstance(family, AdditiveFamily) and posterior.likelihood.has_outcome
    if len(column.categories) <= 2 or not is_tested:
        return 1.0
    rng, draws, likelihood = (
        np.random.default_rng(0),
        posterior.thinned(_N_DRAWS),
        family.likelihood,
    )
    data = posterior.observations.sample(rng, _N_TESTED)
    data = data.take(data.trials > 0)
    is_own = data.covariates.sources == index
    others = (np.where(is_own, rng.permutation(data.x), data.x) for _ in range(_N_DONORS))
    whole, *parts = (family.predictors(draws, x).mean(axis=0).T.copy() for x in (data.x, *others))
    f, targets = np.mean(parts, axis=0), likelihood.targets(data, np.arange(len(data.x)))
    targets = [
        one.at({name: draws[name].mean(axis=0) for name in one.parameters})
        if one.parameters
        else one
        for one in targets
    ]
    codes, score = np.unique(column.codes(data.x[:, is_own]), return_inverse=True)[1], 0.0
    for output, target in enumerate(targets):
        offset = likelihood.offset(f, output)
        derivatives = target.derivatives(f[output] + (0 if offset is None else offset))
        sums, weights = (np.bincount(codes, each) for each in derivatives)
        score += (sums**2 / weights.clip(1e-12)).sum() - sums.sum() ** 2 / weights.sum()
    n_free = max(len(targets) - 1, 1)
    gain = 2 * (likelihood.logp(targets, whole) - likelihood.logp(targets, f))
    return float(
        stats.chi2.cdf(max(score * n_free / len(targets), gain), n_free * max(codes.max(), 1))
    )
