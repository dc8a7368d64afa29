"""The further sampling that some figures need, done here so that plots only draw."""

import warnings
from typing import Any

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.inference.prior_draws import prior_draws
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.views import Views

MAX_PANELS = 6


def prepare(views: Views, kind: str, crude: bool = False, **options: Any) -> dict[str, Any]:
    """Turn a user's options into the arguments of the figure."""
    if crude:
        cause = mention("crude=True adds the curve without the confounders in {adjust=}")
        if kind != "curve" or not isinstance(views, Standardized):
            raise ValueError(cause + ", so it needs such a fit, and kind='curve'. Leave it out.")
        options["crude"] = views.crude()
        if options["crude"] is None:
            warnings.warn(cause + ". This fit has none, so its curve is that one.", stacklevel=3)
    if kind == "sensitivity":
        options["results"] = views.sensitivity(None)
    if kind == "partitions":
        n_draws, seed = options.pop("n_draws", 3), options.pop("random_seed", 0)
        if not 1 <= n_draws <= min(MAX_PANELS, views.posterior.n_draws):
            raise ValueError(f"n_draws must be from 1 to {MAX_PANELS}, not {n_draws!r}.")
        options["from_prior"] = prior_draws(views.posterior, n_draws, np.random.default_rng(seed))
    return options
