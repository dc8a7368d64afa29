"""The dyadic prior of Diaconis and Freedman."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from pytensor.tensor import TensorVariable

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.dyadic.family import DyadicFamily, depth_posterior
from bnpclass.priors.counts import check_count, choose_capacity, count_dist, count_table
from bnpclass.priors.heights import HeightOptions, check_heights, heights_prior
from bnpclass.priors.hyperpriors import find_hyperpriors
from bnpclass.priors.line import LineOptions, check_line, freeze_axis
from bnpclass.priors.prior import Prior


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Dyadic(Prior, LineOptions, HeightOptions):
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

    def __post_init__(self) -> None:
        check_heights(self, may_be_random=True)
        check_count(self)
        check_line(self)

    def freeze(self, observations: Observations) -> DyadicFamily:
        capacity = choose_capacity(self, 64 if len(observations.x) else 0)
        axis, data = freeze_axis(self, observations), (observations.successes, observations.trials)
        positions = axis.tally(observations.x, *data).positions
        size = max(len(positions), 1)
        family = DyadicFamily(capacity=capacity, axis=axis, positions=positions, max_occupied=size)
        alpha, beta = heights_prior(self, observations)
        if size <= 256 or find_hyperpriors(self) or not type(alpha) is type(beta) is float:
            return family
        # A height per distinct value makes a large trace, so leave out what no draw will need.
        log_prior = count_table(self).head(capacity + 1)
        _, posterior = depth_posterior(
            family.sampler(observations.x, *data), log_prior, alpha, beta
        )
        deepest = np.searchsorted(np.cumsum(posterior), 1 - 1e-12)
        return replace(
            family, max_occupied=max(256, int((family.separations <= deepest).sum()) + 1)
        )

    def declare(self, family: DyadicFamily) -> dict[str, TensorVariable]:
        return {"depth": count_dist(self)}
