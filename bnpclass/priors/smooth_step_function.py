"""The smoothed step function prior."""

from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.tensor import TensorVariable

from bnpclass.base.messages import mention
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.smooth_jumps.family import DIRECTIONS, SmoothJumpFamily, choose_resolution
from bnpclass.priors.counts import check_count, choose_capacity, count_dist, usual_headroom
from bnpclass.priors.heights import LEAST_SHAPE, HeightOptions, check_heights, heights_prior
from bnpclass.priors.line import LineOptions, check_line, freeze_axis
from bnpclass.priors.prior import Prior

_MIN_WIDTHS = (0.01, 0.1)  # the range of the default `min_width`


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SmoothStepFunction(Prior, LineOptions, HeightOptions):
    r"""A random step function that learns whether each jump is sharp or a ramp.

    The count, locations :math:`u_1 < \dots < u_M` and heights :math:`v_0, \dots, v_M` are as in
    `StepFunction`. From the left, each jump blends the curve toward its height:

    .. math::

        f_0 = v_0, \qquad
        f_j(x) = f_{j-1}(x) + S\left(\frac{x - u_j}{w_j}\right) (v_j - f_{j-1}(x)), \qquad f = f_M

    S is the cubic that rises from 0 at -1/2 to 1 at 1/2. A width :math:`w_j` is zero, a sharp jump,
    with probability :math:`\rho \sim \operatorname{Uniform}(0, 1)`, and otherwise log-uniform. The
    model's variables are `n_jumps`, `jumps`, `widths` and `heights`, on a scale where the domain is
    [0, 1]. With many distinct x, ramps are read on a grid of 512 to 4,096 intervals, which bounds
    the cost of a fit. Sharp jumps are never rounded.

    Parameters
    ----------
    n_jumps, base_rate, domain, scale, max_jumps
        As for `StepFunction`.
    alpha, beta : float, default 1
        The Beta prior of the heights. Both are numbers, and at least 0.25.
    monotone : {None, "increasing", "decreasing"}
        Sort the heights, which makes f monotone.
    sharp_probability : float, optional
        Fix :math:`\rho`. With 1 all widths are zero, as in `StepFunction`; with 0 none is.
    min_width : float, optional
        The narrowest ramp, as a fraction of the domain. By default it is about the narrowest that
        n trials can tell from a sharp jump: sqrt(10 / n), kept between 0.01 and 0.1.
    max_width : float, default 2
        The widest ramp. The middle of a ramp twice as wide as the domain is nearly a line.

    Examples
    --------
    >>> prior = bnp.SmoothStepFunction(monotone="increasing")
    >>> fit = bnp.fit("dose", "cured", trials="treated", data=frame, prior=prior)
    >>> fit.crossing(0.5)
    """

    scale: str = "linear"
    n_jumps: Any = None
    max_jumps: int | None = None
    monotone: str | None = None
    sharp_probability: float | None = None
    min_width: float | None = None
    max_width: float = 2.0

    family_class = SmoothJumpFamily

    def __post_init__(self) -> None:
        check_heights(self, may_be_random=False)
        check_count(self)
        check_line(self, self.scale)
        if not (isinstance(self.monotone, str | None) and self.monotone in DIRECTIONS):
            raise ValueError(
                f"monotone must be None, 'increasing' or 'decreasing', not {self.monotone!r}."
            )
        sharp = self.sharp_probability
        if not (sharp is None or (isinstance(sharp, Real) and 0 <= sharp <= 1)):
            raise ValueError(
                f"sharp_probability must be from 0 to 1, or None to learn it, not {sharp!r}."
            )
        lower = _MIN_WIDTHS[1] if self.min_width is None else self.min_width
        upper = self.max_width
        if not (isinstance(lower, Real) and isinstance(upper, Real) and 0 < lower < upper < np.inf):
            raise ValueError(
                "Widths are fractions of the domain with 0 < min_width < max_width, not "
                f"{lower!r} and {upper!r}. To make all widths zero, set sharp_probability=1."
            )
        if min(self.alpha, self.beta) < LEAST_SHAPE:
            raise ValueError(
                f"alpha and beta must be at least {LEAST_SHAPE}, not {self.alpha} and {self.beta}: "
                "smaller values put heights too near 0 or 1 to sample. "
                + mention(
                    "For a rare outcome, set {base_rate}. {StepFunction} takes any alpha and beta."
                )
            )

    def freeze(self, observations: Observations) -> SmoothJumpFamily:
        resolvable = np.clip(np.sqrt(10 / max(observations.trials.sum(), 1)), *_MIN_WIDTHS)
        lower, upper = float(self.min_width or resolvable), float(self.max_width)
        alpha, beta = heights_prior(self, observations)
        return SmoothJumpFamily(
            capacity=choose_capacity(self, usual_headroom(observations)),
            axis=freeze_axis(self, observations, self.scale),
            alpha=alpha,
            beta=beta,
            direction=DIRECTIONS[self.monotone],
            sharp_probability=self.sharp_probability,
            width_range=(lower, upper),
            resolution=choose_resolution(observations.x[:, 0], observations.trials, lower),
        )

    def declare(self, family: SmoothJumpFamily) -> dict[str, TensorVariable]:
        return {
            "n_jumps": count_dist(self),
            "jumps": pm.Uniform.dist(0.0, 1.0, size=family.capacity),
            "widths": _widths_dist(family),
            "heights": pm.Beta.dist(family.alpha, family.beta, size=family.n_heights),
        }


def _widths_dist(family: SmoothJumpFamily) -> TensorVariable:
    """Return the vector of widths, with a learned probability of zero integrated out."""
    return pm.CustomDist.dist(
        dist=partial(_draw_widths, family),
        logp=partial(_widths_logp, family),
        support_point=partial(_widths_start, family),
        signature="->(n)",
        class_name="Widths",
    )


def _draw_widths(family: SmoothJumpFamily, size: Any) -> TensorVariable:
    sharp = pm.Uniform.dist() if family.sharp_probability is None else family.sharp_probability
    ramps = pt.exp(pm.Uniform.dist(*np.log(family.width_range), size=family.capacity))
    return pt.where(pm.Uniform.dist(size=family.capacity) < sharp, 0.0, ramps)


def _widths_start(family: SmoothJumpFamily, rv: TensorVariable, *parameters: Any) -> TensorVariable:
    width = 0.0 if family.sharp_probability == 1 else np.mean(family.width_range)
    return pt.full((family.capacity,), np.float64(width))


def _widths_logp(family: SmoothJumpFamily, widths: TensorVariable) -> TensorVariable:
    is_sharp = pt.eq(widths, 0)
    log_widths = pt.log(pt.where(is_sharp, 1.0, widths))
    ramps = pm.logp(pm.Uniform.dist(*np.log(family.width_range)), log_widths) - log_widths
    if family.sharp_probability is None:
        zeros = is_sharp.sum().astype("float64")
        pattern = pt.special.betaln(1 + zeros, 1 + family.capacity - zeros)
    else:
        pattern = pm.logp(pm.Bernoulli.dist(float(family.sharp_probability)), is_sharp).sum()
    return pattern + pt.where(is_sharp, 0.0, ramps).sum()
