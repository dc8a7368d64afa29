"""Partial dependence: f with some covariates set, and the others averaged out."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inputs.columns import listing, one_column
from bnpclass.inputs.roles import Roles
from bnpclass.partitions.family import Draws, blocks
from bnpclass.priors.designs import matched_on
from bnpclass.priors.piecewise import Piecewise
from bnpclass.priors.tables import is_table
from bnpclass.results.curves import n_outputs
from bnpclass.results.levels import MAX_LEVELS, common_levels, level_labels, name_as_shown

N_DRAWS = 200
_N_CORRECTING_DRAWS = 10
_CORRECTING_FACTOR = 20  # how many times more rows those draws see
_N_POOLED_ROWS = 20_000
_N_VALUES, _N_PAIR_VALUES = 30, 8


def dependence(posterior: Posterior, column: Any, values: Any, ci_prob: float) -> pd.DataFrame:
    """Return the mean and the interval at each value of a covariate, or of a pair of them."""
    ends, is_pair = interval_probabilities(ci_prob), isinstance(column, list | tuple)
    chosen = find_covariates(posterior, column if is_pair else [column], "column")
    if not 1 <= len(set(chosen)) == len(chosen) <= 2:
        raise ValueError(f"Give one covariate or two different ones, not {column!r}.")
    if set(chosen) <= set(matched_on(posterior.observations)):
        raise ValueError(f"The sets are matched on {column!r}, so the data cannot show its effect.")
    given = [None] * len(chosen) if values is None else values if is_pair else [values]
    if len(given) != len(chosen):
        raise ValueError("For a pair of covariates, values must hold one list for each.")
    size = _N_VALUES if len(chosen) == 1 else _N_PAIR_VALUES
    grids = [
        settings_of(posterior, index, size) if own is None else _encode(posterior, index, own)
        for index, own in zip(chosen, given, strict=True)
    ]
    f = dependence_draws(posterior, chosen, grids).reshape(min(N_DRAWS, posterior.n_draws), -1)
    data = posterior.observations
    for covariate, own in zip((data.covariates.columns[j] for j in chosen), given, strict=True):
        if own is None and len(covariate.categories) > MAX_LEVELS:
            text = f"This shows {name_as_shown(covariate)}. Name any others in values=."
            warnings.warn(text, stacklevel=3)
    levels = [_decode(posterior, *pair) for pair in zip(chosen, grids, strict=True)]
    if n_outputs(posterior) > 1:
        levels.append(pd.Index(data.classes, name="class"))
    lower, upper = np.quantile(f, ends, axis=0)
    index = levels[0] if len(levels) == 1 else pd.MultiIndex.from_product(levels)
    table = pd.DataFrame({"mean": f.mean(axis=0), "lower": lower, "upper": upper}, index)
    table.attrs["ci_prob"] = ci_prob
    return table


def is_additive_table(posterior: Posterior) -> bool:
    """Return whether f is a sum of pieces over a table, and not one curve or a map of cells."""
    return isinstance(posterior.prior, Piecewise) and is_table(posterior.observations)


def find_covariates(posterior: Posterior, names: Sequence[Any], argument: str) -> list[int]:
    """Return the indices of some covariates."""
    covariates = posterior.observations.covariates
    if isinstance(covariates, Roles):
        raise ValueError("In an adjusted fit, use curve() and coefficients() to see the effects.")
    if covariates.is_pairwise:
        raise ValueError("Precomputed distances have no covariates. Plot with kind='embedding'.")
    if unknown := [name for name in names if str(name) not in covariates.names]:
        raise ValueError(
            f"{argument} must be among {listing(covariates.names, 40)}, not {listing(unknown)}."
        )
    return [covariates.names.index(str(name)) for name in names]


def settings_of(posterior: Posterior, index: int, size: int) -> np.ndarray:
    """Return encoded values to set a covariate to: levels or quantiles, and then NaN if seen."""
    data = posterior.observations
    columns = np.flatnonzero(data.covariates.sources == index)
    observed = data.x[:, columns[0]]
    is_missing = np.isnan(observed)
    if (covariate := data.covariates.columns[index]).kind == "category":
        grid = covariate.from_codes(common_levels(data, index))
    else:
        grid = np.unique(observed[~is_missing])
        if len(grid) > size:
            rows = background_rows(posterior, _N_POOLED_ROWS)
            pool = observed[rows][~is_missing[rows]]
            shares = np.linspace(0.3 / size, 1 - 0.3 / size, size - size // 3)
            quantiles = np.quantile(pool if len(pool) else grid, shares, method="nearest")
            # Quantiles alone would leave long gaps in a tail.
            even = np.linspace(quantiles[0], quantiles[-1], size // 3 + 2)[1:-1]
            grid = np.union1d(quantiles, grid[grid.searchsorted(even).clip(max=len(grid) - 1)])
        grid = grid[:, None]
    return np.vstack([grid, np.full((int(is_missing.any()), len(columns)), np.nan)])


def value_labels(posterior: Posterior, index: int, grid: np.ndarray) -> list[str]:
    """Return short labels for encoded values of a covariate."""
    covariates, is_known = posterior.observations.covariates, ~np.isnan(grid[:, 0])
    if covariates.columns[index].kind == "category":
        return list(level_labels(covariates.columns[index], grid, "missing"))
    labels = np.full(len(grid), "missing", dtype=object)
    column = int(np.searchsorted(covariates.sources, index))
    labels[is_known] = covariates.format(grid[is_known, 0], column)
    return list(labels)


def _decode(posterior: Posterior, index: int, grid: np.ndarray) -> pd.Index:
    """Return a covariate's encoded values as the user knows them."""
    covariate = posterior.observations.covariates.columns[index]
    if covariate.kind != "category":
        return pd.Index(covariate.decode(grid[:, 0]), name=covariate.name)
    return pd.Index(level_labels(covariate, grid, None), name=covariate.name)


def dependence_draws(
    posterior: Posterior,
    chosen: Sequence[int],
    grids: Sequence[np.ndarray],
    along: Sequence[int] = (),
) -> np.ndarray:
    """Return draws with an axis for each covariate's grid, and then one for the outputs.

    The covariates in `along` move too: they are those of the training row nearest to each point.
    """
    sources, shape = posterior.observations.covariates.sources, tuple(map(len, grids))
    columns = np.concatenate([np.flatnonzero(sources == index) for index in chosen])
    places = np.indices(shape).reshape(len(shape), -1)
    grid = np.hstack([one[rows] for one, rows in zip(grids, places, strict=True)])
    if along:
        rows, more = (
            posterior.observations.x[background_rows(posterior, _N_POOLED_ROWS)],
            np.isin(sources, along),
        )
        gaps = (
            np.nan_to_num(abs(rows[:, columns] - point).sum(axis=1), nan=np.inf) for point in grid
        )
        grid = np.hstack([grid, rows[[gap.argmin() for gap in gaps]][:, more]])
        columns = np.append(columns, np.flatnonzero(more))
    if len(columns) == len(sources):
        f = posterior.family.outputs(posterior.thinned(N_DRAWS), grid[:, np.argsort(columns)])
    else:
        f = partial_dependence(posterior, columns, grid, N_DRAWS, n_rows=100)
    return f.reshape(len(f), *shape, -1)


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
    """Return f by draw, grid point and output, averaged over the other columns' training values.

    Every draw sees `n_rows` rows. The error of so small a sample is nearly the same in all draws
    and would shift the whole band, so a few draws measure it on many rows, and it is taken off.
    """
    draws, few_draws = posterior.thinned(n_draws), posterior.thinned(_N_CORRECTING_DRAWS)
    x, pool = posterior.observations.x, background_rows(posterior, _N_POOLED_ROWS)
    distinct, repeats = np.unique(pool, return_inverse=True)
    # Rows spread evenly over the fitted rates have nearly the right mean rate.
    rates = posterior.family.outputs(few_draws, x[distinct]).mean(axis=0)
    order = np.lexsort([rates.max(axis=1)[repeats], rates.argmax(axis=1)[repeats]])
    few_rows, many_rows = (
        x[pool[order[((np.arange(size) + 0.5) * len(pool) / size).astype(int)]]]
        for size in (n_rows, _CORRECTING_FACTOR * n_rows)
    )
    rough, fine = (
        average_over_rows(posterior, few_draws, rows, columns, grid).mean(axis=0)
        for rows in (few_rows, many_rows)
    )
    f = average_over_rows(posterior, draws, few_rows, columns, grid) + fine - rough
    f = f.clip(*posterior.likelihood.mean_range)
    return f if f.shape[2] == 1 else f / f.sum(axis=2, keepdims=True)


def average_over_rows(
    posterior: Posterior,
    draws: Draws,
    background: np.ndarray,
    columns: np.ndarray,
    grid: np.ndarray,
) -> np.ndarray:
    """Return f by draw, grid point and output, averaged over rows with `columns` at that point."""
    n_draws, (n_rows, width) = len(draws[posterior.family.count_name]), background.shape
    result = np.empty((n_draws, len(grid), n_outputs(posterior)))
    for block in blocks(len(grid), n_rows * max(n_draws * result.shape[2], width)):
        points = np.repeat(background[None], len(grid[block]), axis=0)
        points[:, :, columns] = grid[block, None]
        f = posterior.family.outputs(draws, points.reshape(-1, width))
        result[:, block] = f.reshape(n_draws, -1, n_rows, f.shape[2]).mean(axis=2)
    return result


def _encode(posterior: Posterior, index: int, values: Any) -> np.ndarray:
    covariates = posterior.observations.covariates
    covariate, column = covariates.columns[index], one_column(values, "values").values
    if column.empty or (column.hasnans and not covariates.keeps_missing):
        raise ValueError(f"values must hold values of {covariate.name!r}, and none may be missing.")
    grid = np.zeros((len(column), len(covariate.feature_names)))
    covariate.write(column, grid, covariates.admits_unseen)
    return grid
