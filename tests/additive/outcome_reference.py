"""Survival, ordinal, Normal and matched outcomes in plain NumPy, given f by draw and row."""

from itertools import combinations

import numpy as np
from scipy import stats
from scipy.special import expit, logsumexp


def draw_variables(rng, name, size, coding):
    """Draw the likelihood's own variables from their prior, by draw and entry."""
    if name == "survival":
        return rng.dirichlet(np.full(len(coding.baselines[0].rates), 0.5), size)
    if name == "ordinal":
        return rng.exponential(2, (size, len(coding.levels) - 2))
    # The prior of sigma reaches far lower, where no data here leave any mass.
    return np.exp(rng.uniform(np.log(0.15), np.log(3), (size, int(name == "normal"))))


def cutpoints(gaps, split):
    places = np.cumsum(np.pad(gaps, ((0, 0), (1, 0))), axis=1)
    return places - places[:, [split - 1]]


def log_densities(name, f, own, table, coding):
    """Return them by draw, and by row or matched set."""
    y = table["y"].to_numpy()
    if name == "normal":
        return stats.norm.logpdf(y, f, own)
    if name == "ordinal":
        ends = np.pad(cutpoints(own, coding.split), ((0, 0), (1, 1)), constant_values=(-99, 99))
        return np.log((expit(f - ends[:, y]) - expit(f - ends[:, y + 1])).clip(1e-300))
    if name == "matched":
        columns = []
        for rows in table.groupby("set").indices.values():
            ways = [f[:, list(cases)].sum(axis=1) for cases in combinations(rows, y[rows].sum())]
            columns.append(f[:, rows] @ y[rows] - logsumexp(ways, axis=0))
        return np.column_stack(columns)
    edges, hazards = coding.baselines[0].edges, own * coding.baselines[0].rates
    entry, time = (table[column].to_numpy()[:, None] for column in ("entry", "time"))
    spent = (np.minimum(time, edges[1:]) - np.maximum(entry, edges[:-1])).clip(0)
    at_exit = hazards @ ((edges[:-1] < time) & (time <= edges[1:])).T
    ratios = np.exp(f.clip(max=50))
    result = y * (np.log(at_exit.clip(1e-300)) + f) - ratios * (hazards @ spent.T)
    for row in np.flatnonzero(np.isin(time[:, 0], coding.large_ties) & (y == 1)):
        before = max(value for value in [*entry[:, 0], *time[:, 0]] if value < time[row, 0])
        early = hazards @ (np.minimum(before, edges[1:]) - np.maximum(entry[row], edges[:-1])).clip(
            0
        )
        within = ratios[:, row] * (hazards @ spent[row] - early)
        density = -np.expm1(-within) / (time[row, 0] - before)
        result[:, row] = np.log(density.clip(1e-300)) - ratios[:, row] * early
    return result
