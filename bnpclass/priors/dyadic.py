"""The dyadic prior of Diaconis and Freedman."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pytensor.tensor import TensorVariable

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.dyadic.exact import DyadicSolution, depth_posterior
from bnpclass.partitions.dyadic.family import DyadicFamily
from bnpclass.priors.line import LinePrior
from bnpclass.priors.prior import ExactResult, Frozen, exact_draws


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dyadic(LinePrior):
    r"""Equal pieces of the domain, at a random depth (Diaconis and Freedman, 1995).

    .. math::

        P(K = k) = 2^{-(k + 1)}, \qquad v_1, \dots, v_{2^K} \sim \operatorname{Beta}(\alpha, \beta)

    and f(x) is the height of the piece that holds x. The model's variables are `depth` and
    `heights`, which holds only the pieces with data. Under :math:`P(K = k) \propto r^k` with r near
    1, this prior overfits pure noise however many data there are.

    Parameters
    ----------
    depth : PyMC ``.dist()`` or int, optional
        The prior on K, or a fixed K.
    alpha, beta, base_rate, domain
        As for `StepFunction`.
    max_depth : int, optional
        The largest K. By default no depth that matters is left out.

    Examples
    --------
    >>> prior = bnp.Dyadic(depth=pm.NegativeBinomial.dist(n=1, p=1 - 0.95), domain=(0, 1))
    >>> fit = bnp.fit(x, y, prior=prior, method="exact")
    """

    depth: Any = None
    max_depth: int | None = None

    family_class = DyadicFamily

    def _freeze(self, observations: Observations, capacity: int) -> DyadicFamily:
        axis, data = self._axis(observations), (observations.successes, observations.trials)
        positions = axis.tally(observations.x, *data).positions
        size = max(len(positions), 1)
        family = DyadicFamily(capacity=capacity, axis=axis, positions=positions, max_occupied=size)
        alpha, beta = self._heights_prior(observations)
        if size <= 256 or self._hyperpriors or not type(alpha) is type(beta) is float:
            return family
        # A height per distinct value makes a large trace, so leave out what no draw will need.
        log_prior = self._count_table().head(capacity + 1)
        _, posterior = depth_posterior(
            family.sampler(observations.x, *data), log_prior, alpha, beta
        )
        deepest = np.searchsorted(np.cumsum(posterior), 1 - 1e-12)
        return replace(
            family, max_occupied=max(256, int((family.separations <= deepest).sum()) + 1)
        )

    def _declare(self, family: DyadicFamily) -> dict[str, TensorVariable]:
        return {}

    def _data_capacity(self, observations: Observations) -> int:
        return 64 if len(observations.x) else 0

    def _solve(
        self, observations: Observations, frozen: Frozen, rng: np.random.Generator, n_draws: int
    ) -> ExactResult:
        family: Any = frozen.family
        sampler = family.sampler(observations.x, observations.successes, observations.trials)
        log_prior = self._exact_log_prior(frozen)
        # All depths past the table have the same likelihood, so the last entry takes their mass.
        if (tail := 1 - np.exp(log_prior).sum()) > 1e-9:
            log_prior[-1] = np.logaddexp(log_prior[-1], np.log(tail))
        log_evidence, probabilities = depth_posterior(sampler, log_prior, frozen.alpha, frozen.beta)
        size = max(family.capacity, np.flatnonzero(probabilities > 1e-16)[-1]) + 1
        solution = DyadicSolution(
            log_evidence=log_evidence,
            count_probabilities=probabilities[:size],
            family=family,
            counts=sampler.counts,
            alpha=frozen.alpha,
            beta=frozen.beta,
        )
        depths = rng.choice(len(probabilities), n_draws, p=probabilities / probabilities.sum())
        family = replace(family, capacity=int(size) - 1)
        states = [{"depth": depth} for depth in depths]
        return ExactResult(family, solution, exact_draws(sampler, states, frozen, rng))
