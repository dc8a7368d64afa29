"""Comparisons whose tolerance comes from the Monte Carlo error."""

import numpy as np
from scipy import stats

Z = 4.5  # a false alarm about once in 100,000 comparisons


def assert_mean(draws, expected, n_batches=40, expected_error=0.0):
    """Check the mean over the first axis against batch means, which allow for autocorrelation.

    `expected_error` is the standard error of `expected`, where that is simulated too.
    """
    draws = np.asarray(draws, dtype=float)
    size = len(draws) // n_batches
    batches = draws[: size * n_batches].reshape(n_batches, size, *draws.shape[1:]).mean(axis=1)
    # The second term covers events too rare to have shown their variance.
    limit = stats.t.isf(stats.norm.sf(Z), n_batches - 1)
    own_error = batches.std(axis=0, ddof=1) / np.sqrt(n_batches)
    tolerance = limit * np.hypot(own_error, expected_error) + 2 * Z / len(draws)
    error = np.abs(batches.mean(axis=0) - expected)
    assert (error <= tolerance).all(), f"off by {np.max(error / tolerance):.1f} tolerances"


def assert_frequencies(counts, probabilities):
    """Check draws of a count against P(count = 0), P(count = 1), ..."""
    assert_mean(np.ravel(counts)[:, None] == np.arange(len(probabilities)), probabilities)


def assert_curve(fit, x, expected):
    """Check both the drawn curves and their less noisy average."""
    posterior, points = fit._posterior, np.reshape(x, (-1, 1)).astype(float)
    assert_mean(posterior.evaluate(points), expected)
    averaged = {**posterior.draws, "heights": posterior.draws["mean_heights"]}
    means = posterior.family.evaluate(averaged, points)
    assert_mean(means, expected)
    return means.mean(axis=0)
