"""The exact posterior under the dyadic prior: a sum over depths."""

from dataclasses import dataclass

import numpy as np
from scipy.special import logsumexp

from bnpclass.base.records import Record
from bnpclass.partitions.dyadic.family import DyadicFamily
from bnpclass.partitions.dyadic.moves import DEEPEST, DepthSampler, cell_edges


@dataclass(frozen=True, kw_only=True, eq=False)
class DyadicSolution(Record):
    """The evidence and the posterior of the depth, with the counts behind the mean curve."""

    log_evidence: float
    count_probabilities: np.ndarray
    family: DyadicFamily
    counts: np.ndarray
    alpha: float
    beta: float

    def mean(self, x: np.ndarray) -> np.ndarray:
        family, prior_mean = self.family, self.alpha / (self.alpha + self.beta)
        sampler = DepthSampler(self.counts, family.separations, family.n_heights)
        positions, total = family.axis.to_unit(x), np.zeros(len(x))
        # New points leave the data's cells at depths of their own, so no depth is merged early.
        weights = np.bincount(
            np.minimum(np.arange(len(self.count_probabilities)), DEEPEST), self.count_probabilities
        )
        for depth in np.flatnonzero(weights > 1e-16).tolist():
            successes, failures = sampler.cell_counts(depth)
            means = (self.alpha + successes) / (self.alpha + self.beta + successes + failures)
            slots = family.slots(cell_edges(positions, depth), depth)
            total += weights[depth] * np.append(means, prior_mean)[slots]
        return total


def depth_posterior(
    sampler: DepthSampler, log_prior: np.ndarray, alpha: float, beta: float
) -> tuple[float, np.ndarray]:
    """Return the log evidence and P(depth | y)."""
    log_joint = log_prior + sampler.log_likelihoods(alpha, beta, len(log_prior))
    log_evidence = float(logsumexp(log_joint))
    return log_evidence, np.exp(log_joint - log_evidence)
