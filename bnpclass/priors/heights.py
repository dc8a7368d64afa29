"""The options for the Beta prior of the heights."""

from dataclasses import dataclass
from numbers import Real
from typing import Any

from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable

from bnpclass.base.limits import MAX_SHAPE, MIN_SHAPE
from bnpclass.base.messages import mention
from bnpclass.inputs.observations import Observations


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
    rate = overall_rate(observations) if options.base_rate == "auto" else float(options.base_rate)
    odds = min(max(rate, 1 - rate) / min(rate, 1 - rate), MAX_SHAPE)
    return (1.0, odds) if rate < 0.5 else (odds, 1.0)


def overall_rate(observations: Observations) -> float:
    """Return the rate of events, kept off 0 and 1 by half an event and half a non-event."""
    return float((observations.successes.sum() + 0.5) / (observations.trials.sum() + 1))
