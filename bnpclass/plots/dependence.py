"""Which covariates a figure shows, and f with the others averaged out."""

from collections.abc import Sequence

import numpy as np

from bnpclass.inference.posterior import Posterior
from bnpclass.partitions.family import Draws, blocks

N_DRAWS = 200
_N_CORRECTING_DRAWS = 10
_CORRECTING_FACTOR = 20  # how many times more rows those draws see
_N_POOLED_ROWS = 20_000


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


def is_two_valued(values: np.ndarray) -> bool:
    """Return whether a column has no value between its ends, where a line would mislead."""
    return bool(np.isin(values, (values.min(), values.max())).all())


def named_covariates(posterior: Posterior, features: Sequence[str] | None) -> list[int]:
    covariates = posterior.observations.covariates
    if covariates.is_pairwise:
        raise ValueError("Precomputed distances have no covariates to plot. Use kind='embedding'.")
    names = [features] if isinstance(features, str) else [] if features is None else list(features)
    if unknown := [name for name in names if name not in covariates.names]:
        raise ValueError(f"features must be among {list(covariates.names)}, not {unknown}.")
    return [covariates.names.index(name) for name in names]


def background_rows(posterior: Posterior, size: int) -> np.ndarray:
    """Return the numbers of a systematic sample of training rows, in proportion to their trials."""
    data = posterior.observations
    weights = np.cumsum(data.trials if data.trials.any() else np.ones(len(data.x)))
    # Shuffled offsets, since a fixed stride could fall in step with the order of a design.
    offsets = np.arange(size) + np.random.default_rng(0).random(size)
    return np.searchsorted(weights, offsets / size * weights[-1])


def partial_dependence(
    posterior: Posterior, columns: np.ndarray, grid: np.ndarray, n_draws: int, n_rows: int
) -> np.ndarray:
    """Return f by draw and grid point, averaged over the training values of the other columns.

    Every draw sees `n_rows` rows. The error of so small a sample is nearly the same in all draws
    and would shift the whole band, so a few draws measure it on many rows, and it is taken off.
    """
    draws, few_draws = posterior.thinned(n_draws), posterior.thinned(_N_CORRECTING_DRAWS)
    x, pool = posterior.observations.x, background_rows(posterior, _N_POOLED_ROWS)
    distinct, repeats = np.unique(pool, return_inverse=True)
    # Rows spread evenly over the fitted rates have nearly the right mean rate.
    order = np.argsort(posterior.family.evaluate(few_draws, x[distinct]).mean(axis=0)[repeats])
    few_rows, many_rows = (
        x[pool[order[((np.arange(size) + 0.5) * len(pool) / size).astype(int)]]]
        for size in (n_rows, _CORRECTING_FACTOR * n_rows)
    )
    rough, fine = (
        average_over_rows(posterior, few_draws, rows, columns, grid).mean(axis=0)
        for rows in (few_rows, many_rows)
    )
    f = average_over_rows(posterior, draws, few_rows, columns, grid)
    return np.clip(f + fine - rough, 0, 1)


def average_over_rows(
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
