"""Which covariates a figure shows, and f with the others averaged out."""

from collections.abc import Sequence

import numpy as np

from bnpclass.family import Draws, blocks
from bnpclass.posterior import Posterior

N_DRAWS = 200
N_BACKGROUND_ROWS = 50  # that partial dependence averages over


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
    varying = np.unique(data.covariates.sources[np.ptp(data.x, axis=0) > 0]).tolist()
    if "relevance" not in posterior.draws:
        return varying
    shares = relevance_shares(posterior).mean(axis=0)
    return sorted(varying, key=lambda index: -shares[index])


def numeric_covariates(posterior: Posterior) -> list[int]:
    columns = posterior.observations.covariates.columns
    return [index for index in ranked_covariates(posterior) if columns[index].kind != "category"]


def named_covariates(posterior: Posterior, features: Sequence[str] | None) -> list[int]:
    covariates = posterior.observations.covariates
    if covariates.is_pairwise:
        raise ValueError("Precomputed distances have no covariates to plot. Use kind='embedding'.")
    names = [features] if isinstance(features, str) else [] if features is None else list(features)
    if unknown := [name for name in names if name not in covariates.names]:
        raise ValueError(f"features must be among {list(covariates.names)}, not {unknown}.")
    return [covariates.names.index(name) for name in names]


def background_rows(posterior: Posterior, size: int) -> np.ndarray:
    """Return a systematic sample of the training rows, in proportion to their trials."""
    data = posterior.observations
    weights = np.cumsum(data.trials if data.trials.any() else np.ones(len(data.x)))
    # Shuffled offsets, since a fixed stride could fall in step with the order of a design.
    offsets = np.arange(size) + np.random.default_rng(0).random(size)
    return data.x[np.searchsorted(weights, offsets / size * weights[-1])]


def partial_dependence(
    posterior: Posterior,
    draws: Draws,
    background: np.ndarray,
    columns: np.ndarray,
    grid: np.ndarray,
) -> np.ndarray:
    """Return f by draw and grid point, averaged over rows whose `columns` are set to that point."""
    n_draws, (n_rows, width) = len(draws["heights"]), background.shape
    result = np.empty((n_draws, len(grid)))
    for block in blocks(len(grid), n_rows * max(n_draws, width)):
        points = np.repeat(background[None], len(grid[block]), axis=0)
        points[:, :, columns] = grid[block, None]
        f = posterior.family.evaluate(draws, points.reshape(-1, width))
        result[:, block] = f.reshape(n_draws, -1, n_rows).mean(axis=2)
    return result
