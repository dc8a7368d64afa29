"""Covariates that stand in for each other."""

import numpy as np
from scipy import stats
from scipy.sparse.csgraph import connected_components

from bnpclass.inference.posterior import Posterior

_LEAST_SHARE = 0.8  # of a covariate's variance, in ranks, that another explains
_LEAST_JOINT_SHARE, _LEAST_PARTIAL = 0.9, 0.7  # where it takes several others
_N_ROWS = 5000


def find_stand_ins(posterior: Posterior) -> list[tuple[int, ...]]:
    """Return the sets of covariates of which any one can nearly be told from the others."""
    data = posterior.observations.sample(np.random.default_rng(0), _N_ROWS)
    covariates, scores, levels = data.covariates, [], {}
    for j, column in enumerate(covariates.columns):
        values = data.column(j)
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
