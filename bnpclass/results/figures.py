"""The further sampling that some figures need, done here so that plots only draw."""

from typing import Any

import numpy as np

from bnpclass.inference.posterior import Posterior
from bnpclass.inference.prior_draws import prior_draws
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.statements.sensitivity import sensitivity

MAX_PANELS = 6


def prepare(posterior: Posterior, kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Turn a user's options into the arguments of the figure."""
    if kind == "sensitivity" and options.get("result") is None:
        return options | {"result": sensitivity(posterior)}
    return _partitions(posterior, **options) if kind == "partitions" else options


def prepare_adjusted(curves: Standardized, kind: str, options: dict[str, Any]) -> dict[str, Any]:
    """Do the same for an adjusted fit."""
    if kind == "sensitivity":
        return options | {"results": curves.sensitivity(None)}
    if kind == "curve":
        return options | {"crude": curves.crude() if options.get("crude") else None}
    return options


def _partitions(
    posterior: Posterior, n_draws: int = 3, random_seed: Any = 0, **options: Any
) -> dict[str, Any]:
    if not 1 <= n_draws <= min(MAX_PANELS, posterior.n_draws):
        raise ValueError(f"n_draws must be from 1 to {MAX_PANELS}, not {n_draws!r}.")
    from_prior = prior_draws(posterior, n_draws, np.random.default_rng(random_seed))
    return options | {"from_prior": from_prior}
