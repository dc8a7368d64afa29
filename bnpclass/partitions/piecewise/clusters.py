"""Normal effects of clusters of rows, integrated out along with the coefficients.

Their block of the precision is diagonal, so its Schur complement only changes the inner product:
a'Wb loses (sum of w a)(sum of w b) / (sum of w + 1 / sd^2) for each cluster.
"""

from typing import NamedTuple

import numpy as np

from bnpclass.base.compiling import kernel


class Clusters(NamedTuple):
    labels: np.ndarray  # each row's cluster; empty if there are none
    variances: np.ndarray  # of each effect, given the coefficients
    sums: np.ndarray  # working space


NO_CLUSTERS = Clusters(np.empty(0, np.int64), np.empty(0), np.empty(0))


def arrange(labels: np.ndarray, n_clusters: int, scale: float, weights: np.ndarray) -> Clusters:
    """Prepare for one set of weights, and effects with the prior sd `scale`."""
    variances = 1 / (np.bincount(labels, weights, n_clusters) + scale**-2)
    return Clusters(labels, variances, np.empty(n_clusters))


@kernel
def absorb(clusters: Clusters, weights: np.ndarray, weighted: np.ndarray) -> None:
    """Take from a column times the weights, in place, the part that the effects explain."""
    labels, variances, sums = clusters
    for cluster in range(len(sums)):
        sums[cluster] = 0.0
    for i in range(len(labels)):
        sums[labels[i]] += weighted[i]
    for i in range(len(labels)):
        weighted[i] -= weights[i] * sums[labels[i]] * variances[labels[i]]


def draw_effects(
    rng: np.random.Generator, clusters: Clusters, residuals: np.ndarray, noise: float
) -> np.ndarray:
    """Draw the effects given the coefficients, from the rows' scores less weights * f."""
    means = np.bincount(clusters.labels, residuals, len(clusters.variances)) * clusters.variances
    return means + noise * np.sqrt(clusters.variances) * rng.standard_normal(len(means))
