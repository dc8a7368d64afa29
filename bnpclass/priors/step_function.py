"""The step function prior."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.jumps import exact
from bnpclass.partitions.jumps.family import JumpFamily
from bnpclass.priors.line import ScaledLinePrior
from bnpclass.priors.prior import ExactResult, Frozen, exact_draws


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StepFunction(ScaledLinePrior):
    r"""A random step function of one covariate (Coram, 2002).

    .. math::

        P(M = m) = 2^{-(m + 1)}, \qquad
        u_1, \dots, u_M \sim \operatorname{Uniform}(\text{domain}), \qquad
        v_0, \dots, v_M \sim \operatorname{Beta}(\alpha, \beta)

    and f(x) is the height :math:`v_j` of the cell that holds x. A point on a jump belongs to the
    cell on its right. The model's variables are `n_jumps`, `jumps` and `heights`. The first
    `n_jumps` of `jumps` are in use, on a scale where the domain is [0, 1].

    Parameters
    ----------
    n_jumps : PyMC ``.dist()`` or int, optional
        The prior on M, which may depend on other variables of the model, or a fixed M.
    alpha, beta : float or PyMC variable, default 1
        The Beta prior of the heights.
    base_rate : float or "auto", optional
        Center the heights on a rate p: Beta(1, (1 - p) / p) below one half, mirrored above.
        "auto" takes the overall rate in the data.
    domain : (lower, upper), optional
        Where jumps may fall. By default, the range of x.
    scale : {"linear", "rank"}
        With "rank", jumps are uniform over the mid-ranks of x, and an increasing transform of x
        changes no prediction.
    max_jumps : int, optional
        The largest M. By default it is sized from the prior and the data.

    Examples
    --------
    >>> prior = bnp.StepFunction(n_jumps=pm.Poisson.dist(3), scale="rank")
    >>> fit = bnp.fit(x, y, prior=prior)
    """

    n_jumps: Any = None
    max_jumps: int | None = None

    family_class = JumpFamily

    def _freeze(self, observations: Observations, capacity: int) -> JumpFamily:
        return JumpFamily(capacity=capacity, axis=self._axis(observations, self.scale))

    def _declare(self, family: JumpFamily) -> dict[str, TensorVariable]:
        return {"jumps": pm.Uniform.dist(0.0, 1.0, size=family.capacity)}

    def _solve(
        self, observations: Observations, frozen: Frozen, rng: np.random.Generator, n_draws: int
    ) -> ExactResult:
        data = observations.x, observations.successes, observations.trials
        axis = frozen.family.require_axis("Exact inference")
        problem = exact.Problem.build(axis.tally(*data), frozen.alpha, frozen.beta)
        log_prior = self._exact_log_prior(frozen)
        solution, counts, jumps = exact.solve(problem, axis, log_prior, rng, n_draws)
        capacity = self.max_jumps or max(
            frozen.family.capacity, len(solution.count_probabilities) - 1
        )
        family = replace(frozen.family, capacity=capacity)
        padded = np.pad(jumps, ((0, 0), (0, capacity - jumps.shape[1])))
        states = [{"n_jumps": n, "jumps": row} for n, row in zip(counts, padded, strict=True)]
        return ExactResult(
            family, solution, exact_draws(family.sampler(*data), states, frozen, rng)
        )
