"""The options for the Beta prior of the heights."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable

from bnpclass.base.limits import MAX_SHAPE, MIN_SHAPE
from bnpclass.base.messages import mention
from bnpclass.inputs.observations import Observations
from bnpclass.priors.hot_spots import highest_rate

# Beta(1, 0.25) has a mass of 1e-4 that floating point cannot tell from a height of exactly 1.
LEAST_SHAPE = 0.25
_REACH = 2.0  # centered heights exceed this multiple of their mean about one time in seven


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class HeightOptions:
    """Heights are Beta(alpha, beta), or centered on a base rate."""

    alpha: Any = 1.0
    beta: Any = 1.0
    base_rate: float | str | None = None


def check_heights(options: HeightOptions, may_be_random: bool) -> None:
    """Require usable shapes or a base rate, but not both."""
    for name in ("alpha", "beta"):
        value = getattr(options, name)
        if isinstance(value, TensorVariable) and may_be_random:
            if value.ndim or not all(rv.name for rv in rvs_in_graph(value)):
                raise ValueError(
                    f"A random {name} must be a scalar with a name in a model, "
                    f'as in pm.Gamma("{name}", 2, 2).'
                )
        elif not (isinstance(value, Real) and MIN_SHAPE <= float(value) <= MAX_SHAPE):
            raise ValueError(
                f"{name} must be a positive number from {MIN_SHAPE:g} to {MAX_SHAPE:g}, "
                f"not {value!r}."
            )
    rate = options.base_rate
    if rate is None:
        return
    if not (rate == "auto" or (isinstance(rate, Real) and 0 < float(rate) < 1)):
        raise ValueError(mention("{base_rate} must be 'auto' or between 0 and 1, not {!r}.", rate))
    if not has_unit_shapes(options):
        raise ValueError(
            mention("{base_rate} sets alpha and beta. Give either it or them, not both.")
        )


def has_unit_shapes(options: HeightOptions) -> bool:
    """Return whether alpha and beta have their defaults."""
    return all(isinstance(value, Real) and value == 1 for value in (options.alpha, options.beta))


def heights_prior(options: object, observations: Observations) -> tuple[Any, Any]:
    """Return alpha and beta, as floats unless they are PyMC variables.

    A prior whose heights are not Beta gets ones, which its family ignores.
    """
    if not isinstance(options, HeightOptions):
        return 1.0, 1.0
    if options.base_rate is None:
        alpha, beta = (
            float(value) if isinstance(value, Real) else value
            for value in (options.alpha, options.beta)
        )
        return alpha, beta
    if options.base_rate != "auto":
        return centered_shapes(float(options.base_rate))
    rate = overall_rate(observations)
    if (peak := far_rate(observations, rate)) is None:
        return centered_shapes(rate)
    # The tail reaches the far rate, and the other shape keeps as much mass as it can at the rest.
    rare = min(rate, 1 - rate)
    tail = centered_shapes(min(peak if rate < 0.5 else 1 - peak, 0.5))[1]
    shapes = min(max(tail * rare / (1 - rare), LEAST_SHAPE), 1.0), tail
    return shapes if rate < 0.5 else shapes[::-1]


def centered_shapes(rate: float) -> tuple[float, float]:
    """Return the alpha and beta whose mean is `rate`, and of which the smaller is 1."""
    odds = min(max(rate, 1 - rate) / min(rate, 1 - rate), MAX_SHAPE)
    return (1.0, odds) if rate < 0.5 else (odds, 1.0)


def far_rate(observations: Observations, rate: float) -> float | None:
    """Return a rate in part of the data that heights centered on `rate` would hold back."""
    limit = _REACH * min(rate, 1 - rate)
    if limit >= 1:
        return None
    if rate < 0.5:
        return highest_rate(observations, observations.successes, limit)
    peak = highest_rate(observations, observations.trials - observations.successes, limit)
    return None if peak is None else 1 - peak


def overall_rate(observations: Observations) -> float:
    """Return the rate of events, kept off 0 and 1 by half an event and half a non-event."""
    return float((observations.successes.sum() + 0.5) / (observations.trials.sum() + 1))
