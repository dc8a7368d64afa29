"""The options of the priors for one covariate: a domain and a scale."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.partitions.axis import Axis, with_trials
from bnpclass.priors.automatic_axis import automatic_axis


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LineOptions:
    """Where along one ordered covariate the partition lives."""

    domain: Any = None


def check_line(options: LineOptions, scale: str = "linear", also: tuple[str, ...] = ()) -> None:
    """Require a pair for the domain, and a known scale."""
    if options.domain is not None and np.shape(options.domain) != (2,):
        raise ValueError(f"domain must be a pair (lower, upper), not {options.domain!r}.")
    if scale not in (scales := (*also, "linear", "log", "rank")):
        raise ValueError(
            f"scale must be {', '.join(map(repr, scales[:-1]))} or 'rank', not {scale!r}."
        )


def freeze_axis(options: LineOptions, observations: Observations, scale: str = "linear") -> Axis:
    """Return the map from the covariate to the unit interval."""
    covariates = observations.covariates
    if observations.x.shape[1] != 1 or covariates.is_indicator.any():
        raise ValueError(
            f"{type(options).__name__} takes one covariate of numbers or dates, but x has "
            f"{', '.join(covariates.feature_names[:6])}. "
            + mention("Use {Voronoi} for several covariates or for categories.")
        )
    x = observations.x[:, 0]
    if observations.trials.any():
        x = with_trials(x, observations.trials)
    if options.domain is not None:
        lower, upper = covariates.encode(list(options.domain))[:, 0].tolist()
        if not lower < upper:
            raise ValueError(f"domain must have lower < upper, not {options.domain!r}.")
    elif len(x):
        lower, upper = float(x.min()), float(x.max())
    else:
        raise ValueError(mention("With no data, give the prior a domain, such as {domain=(0, 1)}."))
    if not np.isfinite(upper - lower):
        raise ValueError("The range of x overflows floating point. Rescale x.")
    if len(outside := Axis(lower, upper).outside(x)):
        raise ValueError(
            f"{covariates.names[0]!r} lies outside the domain {tuple(options.domain)} in "
            f"{len(outside):,} of {len(x):,} rows, for example at "
            f"{covariates.decode(outside[:1])[0]}. Widen the domain or remove those rows."
        )
    if scale == "rank":
        return Axis.on_ranks(lower, upper, observations.x[:, 0], observations.trials)
    if scale == "log":
        _check_logarithms(observations, lower, upper)
        return Axis.on_logs(lower, upper, x)
    if scale == "auto" and len(x):
        return automatic_axis(Axis(lower, upper), x, may_bend=not covariates.is_date)
    return Axis(lower, upper)


def _check_logarithms(observations: Observations, lower: float, upper: float) -> None:
    name = observations.covariates.names[0]
    if observations.covariates.is_date:
        template = "{scale='log'} needs numbers, but {!r} holds dates. Use {scale='rank'}."
        raise ValueError(mention(template, name))
    if lower < 0 or upper <= 0:
        template = (
            "{scale='log'} needs positive values, with zero for a control, but {!r} runs from "
            "{:g} to {:g}. If these are logarithms already, use {scale='linear'}."
        )
        raise ValueError(mention(template, name, lower, upper))


def plain_values(values: Any, observations: Observations) -> tuple | None:
    """Return values of x, such as the domain, as numbers or ISO dates, which can be saved."""
    if values is None:
        return None
    covariates = observations.covariates
    covariates = covariates.exposure if isinstance(covariates, Roles) else covariates
    ends = covariates.decode(covariates.encode(list(values)))
    return tuple(map(str if covariates.is_date else float, ends.ravel()))
