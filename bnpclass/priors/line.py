"""What the priors for one covariate share: a domain and a scale."""

from dataclasses import dataclass, replace
from typing import Any, Self

import numpy as np

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.axis import Axis
from bnpclass.priors.outliers import crowded_share
from bnpclass.priors.prior import Prior


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class LinePrior(Prior):
    """A prior for one ordered covariate."""

    domain: Any = None

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.domain is not None and np.shape(self.domain) != (2,):
            raise ValueError(f"domain must be a pair (lower, upper), not {self.domain!r}.")

    def _axis(self, observations: Observations, scale: str = "linear") -> Axis:
        covariates = observations.covariates
        if observations.x.shape[1] != 1 or covariates.is_indicator.any():
            raise ValueError(
                f"{type(self).__name__} takes one covariate of numbers or dates, but x has "
                f"{', '.join(covariates.feature_names[:6])}. Use Voronoi for several covariates "
                "or for categories."
            )
        x = observations.x[:, 0]
        if self.domain is not None:
            lower, upper = covariates.encode(list(self.domain))[:, 0].tolist()
            if not lower < upper:
                raise ValueError(f"domain must have lower < upper, not {self.domain!r}.")
        elif len(x):
            lower, upper = float(x.min()), float(x.max())
        else:
            raise ValueError("With no data, give the prior a domain, such as domain=(0, 1).")
        if not np.isfinite(upper - lower):
            raise ValueError("The range of x overflows floating point. Rescale x.")
        if len(outside := Axis(lower, upper).outside(x)):
            raise ValueError(
                f"{covariates.names[0]!r} lies outside the domain {tuple(self.domain)} in "
                f"{len(outside):,} of {len(x):,} rows, for example at "
                f"{covariates.decode(outside[:1])[0]}. Widen the domain or remove those rows."
            )
        if scale == "rank":
            return Axis.on_ranks(lower, upper, x, observations.trials)
        return Axis(lower, upper)

    def _advice(self, observations: Observations) -> list[str]:
        advice, x = super()._advice(observations), observations.x[:, 0]
        if getattr(self, "scale", None) == "rank" or self.domain is not None:
            return advice
        if (share := crowded_share(x)) is not None:
            first, last = observations.covariates.format([x.min(), x.max()])
            advice.append(
                f"Most values of {observations.covariates.names[0]!r} fill only {100 * share:.2g}% "
                f"of its range ({first} to {last}), so the prior puts few jumps among them and can "
                "miss a change. Check for a miscoded value, or use a step function with "
                "scale='rank'."
            )
        return advice

    def _detached(self, observations: Observations) -> Self:
        if self.domain is None:
            return self
        ends = observations.covariates.decode(observations.covariates.encode(list(self.domain)))
        convert = str if observations.covariates.is_date else float
        return replace(self, domain=tuple(map(convert, ends.ravel())))


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class ScaledLinePrior(LinePrior):
    """A prior for one covariate that can work on its ranks."""

    scale: str = "linear"

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.scale not in ("linear", "rank"):
            raise ValueError(f"scale must be 'linear' or 'rank', not {self.scale!r}.")

    def _alternatives(self, observations: Observations) -> dict[str, Self]:
        other = "rank" if self.scale == "linear" else "linear"
        return {
            **super()._alternatives(observations),
            f"scale: {other}": replace(self, scale=other),
        }
