"""Whether a covariate does more than noise would.

Among many levels or shapes some always fit by chance, and all draws follow those a little. So
agreement among the draws is not enough, and the data must also reject the fit without it.
"""

from typing import Any

import numpy as np
from numpy.polynomial.legendre import legvander
from scipy import stats

from bnpclass.additive.family import AdditiveFamily, rival_draws
from bnpclass.base.strata import centered_totals, degrees_of_freedom
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.family import Draws
from bnpclass.results.extra import extra_of

_N_ROWS, _N_DRAWS, _N_DONORS = 50_000, 20, 8
_DEGREES = (1, 4)  # of the polynomials in a number's ranks that are tested
_SEARCHED = 10  # degrees of freedom that the search among pieces takes from noise


def beyond_noise(posterior: Posterior, index: int) -> float:
    """Return one less the least p-value of a covariate, given the rest of the fit.

    There is a score test of its levels or its trend and, for effects that are narrow or need
    another covariate, a test of the gain in log likelihood.
    """
    family: Any = posterior.family
    if not (isinstance(family, AdditiveFamily) and posterior.likelihood.has_outcome):
        return 1.0
    draws, extra = posterior.thinned(_N_DRAWS), extra_of(posterior)
    data = posterior.observations.sample(np.random.default_rng(0), _N_ROWS).with_trials()
    has_scatter = bool(extra and extra.is_by_row and draws["has_extra"].mean() > 0.5)
    causes = [(draws, data)]
    if family.likelihood.has_rival:  # either hazard changes the risk
        causes.append((rival_draws(draws), family.likelihood.rival(data)))
    return max(_test(family, *cause, index, has_scatter) for cause in causes) ** len(causes)


def _test(
    family: AdditiveFamily, draws: Draws, data: Observations, index: int, has_scatter: bool
) -> float:
    rng, likelihood = np.random.default_rng(0), likelihood_of(data)
    is_own = data.covariates.sources == index
    others = (np.where(is_own, rng.permutation(data.x), data.x) for _ in range(_N_DONORS))
    whole, *parts = (family.predictors(draws, x).mean(axis=0).T.copy() for x in (data.x, *others))
    f, targets, tests = np.mean(parts, axis=0), likelihood.targets(data, np.arange(len(data.x))), []
    inflations = []
    for output, target in enumerate(targets):
        if target.parameters:
            targets[output] = target.at({key: draws[key].mean(axis=0) for key in target.parameters})
        offset = likelihood.offset(f, output)
        gradient, weights = targets[output].derivatives(
            f[output] + (0 if offset is None else offset)
        )
        if data.sets is not None:  # the curvature is that before each set's shift is taken out
            weights = weights * (gradient @ gradient) / weights.sum()
        if has_scatter:
            gradient, weights = _with_scatter(gradient, weights)
        tests.append(_score_tests(data, index, gradient, weights + 1e-12))
        inflations.append(_design_effect(data, gradient, weights, whole[output] - f[output]))
    n_free = max(len(targets) - 1, 1)
    statistics, degrees = np.mean(tests, axis=0).T * n_free
    if has_scatter:
        change = (whole - f)[0] - np.average((whole - f)[0], weights=weights)
        gain = (2 * gradient - weights * change) @ change
    else:
        gain = 2 * (likelihood.logp(targets, whole) - likelihood.logp(targets, f))
    inflation, n_psus = np.mean(inflations, axis=0)
    degrees = np.append(degrees.clip(1), degrees[0] + _SEARCHED * n_free)
    return float(
        stats.f.cdf(np.append(statistics, gain) / inflation / degrees, degrees, n_psus).max()
    )


def _with_scatter(gradient: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Return a quasi-likelihood's derivatives, where rows have effects of a variance to match."""
    gradient, weights = gradient - weights * gradient.sum() / weights.sum(), weights + 1e-12
    variances = np.geomspace(1e-4, 1e3, 200)
    misfits = [abs(np.mean(gradient**2 / (weights + v * weights**2)) - 1) for v in variances]
    factors = 1 + variances[np.argmin(misfits)] * weights
    return gradient / factors, weights / factors


def _design_effect(
    data: Observations, gradient: np.ndarray, weights: np.ndarray, change: np.ndarray
) -> tuple[float, float]:
    """Return by how much PSUs inflate the score of a change in f, and their degrees of freedom."""
    if data.design is None or data.psus is None or not data.design.has_psus:
        return 1.0, 1e9
    change, strata = change - np.average(change, weights=weights), data.design.strata
    scores = (gradient - weights * change) * change  # less what the change itself explains
    totals = centered_totals(np.bincount(data.psus, scores, len(strata))[:, None], strata)
    effect = np.sum(totals**2) / (weights @ change**2 + 1e-300)
    return max(float(effect), 1.0), degrees_of_freedom(data.psus, strata)


def _score_tests(
    data: Observations, index: int, gradient: np.ndarray, weights: np.ndarray
) -> list[tuple[float, int]]:
    """Return chi-squares with their degrees of freedom."""
    column, values = data.covariates.columns[index], data.column(index)
    gradient = gradient - weights * gradient.sum() / weights.sum()
    codes, tests = np.unique(values, return_inverse=True)[1], []
    if column.kind == "category":
        sums, sizes = np.bincount(codes, gradient), np.bincount(codes, weights)
        tests.append((float(sums**2 @ (1 / sizes)), len(sums) - 1))
    if column.kind != "category" or column.is_ordered:
        ranks, roots = 2 * stats.rankdata(codes) / len(codes) - 1, np.sqrt(weights)
        for degree in _DEGREES:
            columns = np.c_[legvander(ranks, degree), np.isnan(values)] * roots[:, None]
            slopes, _, rank, _ = np.linalg.lstsq(columns, gradient / roots)
            tests.append((float(np.sum((columns @ slopes) ** 2)), int(rank) - 1))
    return tests
