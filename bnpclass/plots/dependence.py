"""Which covariates a figure shows."""

from collections.abc import Sequence

import numpy as np

from bnpclass.inference.posterior import Posterior
from bnpclass.results.dependence import find_covariates, is_additive_table
from bnpclass.results.importance import find_terms


def relevance_shares(posterior: Posterior) -> np.ndarray:
    """Return shares by draw and covariate. Constant columns, which no fit can judge, get none."""
    data = posterior.observations
    sources, varies = data.covariates.sources, np.ptp(data.x, axis=0) > 0
    totals = np.zeros((len(data.covariates.names), posterior.n_draws))
    np.add.at(totals, sources[varies], posterior.draws["relevance"].T[varies])
    means = totals.T / np.bincount(sources)  # so that many categories earn no extra credit
    return means / means.sum(axis=1, keepdims=True) if varies.any() else means


def ranked_covariates(posterior: Posterior) -> list[int]:
    """Return the covariates that vary, the most relevant first."""
    data = posterior.observations
    varying = np.unique(data.covariates.sources[np.ptp(data.x, axis=0) != 0]).tolist()
    if is_additive_table(posterior) and len(varying) > 2:
        return [term.covariates[0] for term in find_terms(posterior, 0) if term.sizes.any()]
    if "relevance" not in posterior.draws:
        return varying
    shares = relevance_shares(posterior).mean(axis=0)
    return sorted(varying, key=lambda index: -shares[index])


def numeric_covariates(posterior: Posterior) -> list[int]:
    columns = posterior.observations.covariates.columns
    return [index for index in ranked_covariates(posterior) if columns[index].kind != "category"]


def is_two_valued(values: np.ndarray) -> bool:
    """Return whether a column has no value between its ends, where a line would mislead."""
    return bool(np.isin(values, (values.min(), values.max())).all())


def named_covariates(posterior: Posterior, features: Sequence[str] | None) -> list[int]:
    names = [features] if isinstance(features, str) else [] if features is None else list(features)
    return find_covariates(posterior, names, "features")
