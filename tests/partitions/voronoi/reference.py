"""Slow and obvious versions of the Voronoi posterior, for tiny problems."""

from itertools import combinations

import numpy as np
from scipy.special import betaln, comb, logsumexp


def owners(squared_distances, log_weights=0.0):
    """Return cells from distances of shape (..., cells, points). Ties go to the first."""
    return (np.exp(log_weights)[..., None] * squared_distances).argmin(axis=-2)


def weigh(cells, successes, trials, alpha=1.0, beta=1.0):
    """Return the log likelihood of each labelling of the points, and the mean of f at them."""
    member = cells[..., None, :] == np.arange(cells.max() + 1)[:, None]
    a, b = alpha + member @ successes, beta + member @ (trials - successes)
    log_likelihood = (betaln(a, b) - betaln(alpha, beta)).sum(axis=-1)
    return log_likelihood, np.take_along_axis(a / (a + b), cells, axis=-1)


def enumerate_posterior(distances, successes, trials, log_prior, alpha=1.0, beta=1.0):
    """Sum over all sets of candidates, the rows of `distances`. Return P(count) and the mean."""
    size, counts, log_masses, means = len(distances), [], [], []
    for count in range(1, min(size + 1, len(log_prior))):
        subsets = np.array(list(combinations(range(size), count)))
        cells = owners(distances[subsets].round(10))
        log_likelihood, mean = weigh(cells, successes, trials, alpha, beta)
        counts += [count] * len(subsets)
        log_masses.append(log_prior[count] - np.log(comb(size, count)) + log_likelihood)
        means.append(mean)
    return _average(np.array(counts), np.concatenate(log_masses), np.vstack(means))


def importance_posterior(draw_cells, successes, trials, log_prior, size):
    """Weigh `size` prior partitions of each count by their likelihood."""
    counts, log_masses, means = [], [], []
    for count in np.flatnonzero(log_prior > -np.inf):
        log_likelihood, mean = weigh(draw_cells(count, size), successes, trials)
        counts += [count] * size
        log_masses.append(log_prior[count] + log_likelihood)
        means.append(mean)
    return _average(np.array(counts), np.concatenate(log_masses), np.vstack(means))


def _average(counts, log_masses, means):
    masses = np.exp(log_masses - logsumexp(log_masses))
    return np.bincount(counts, masses), masses @ means
