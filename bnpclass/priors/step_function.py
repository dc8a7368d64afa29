"""The step function prior."""

from dataclasses import dataclass
from typing import Any

import pymc as pm
from pytensor.tensor import TensorVariable

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.jumps.family import JumpFamily
from bnpclass.priors.counts import check_count, choose_capacity, count_dist, usual_headroom
from bnpclass.priors.heights import HeightOptions, check_heights
from bnpclass.priors.line import LineOptions, check_line, freeze_axis
from bnpclass.priors.prior import Prior


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StepFunction(Prior, LineOptions, HeightOptions):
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
        "auto" takes the overall rate in the data, and lengthens the tail if part of the data has a
        rate far from it.
    domain : (lower, upper), optional
        Where jumps may fall. By default, the range of x over the rows with trials.
    scale : {"linear", "log", "rank"}
        With "log", jumps are uniform in log x, and a zero control lies one typical step below the
        least positive value. With "rank", they are uniform over the mid-ranks of x, and an
        increasing transform of x changes no prediction.
    max_jumps : int, optional
        The largest M. By default it is sized from the prior and the data.

    Examples
    --------
    >>> prior = bnp.StepFunction(n_jumps=pm.Poisson.dist(3), scale="rank")
    >>> fit = bnp.fit(x, y, prior=prior)
    """

    scale: str = "linear"
    n_jumps: Any = None
    max_jumps: int | None = None

    family_class = JumpFamily

    def __post_init__(self) -> None:
        check_heights(self, may_be_random=True)
        check_count(self)
        check_line(self, self.scale)

    def freeze(self, observations: Observations) -> JumpFamily:
        capacity = choose_capacity(self, usual_headroom(observations))
        return JumpFamily(capacity=capacity, axis=freeze_axis(self, observations, self.scale))

    def declare(self, family: JumpFamily) -> dict[str, TensorVariable]:
        return {
            "n_jumps": count_dist(self),
            "jumps": pm.Uniform.dist(0.0, 1.0, size=family.capacity),
        }
