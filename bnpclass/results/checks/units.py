"""Whether a latent term's prior is in the units of the model that holds it."""

import numpy as np

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior

_LEAST_INFORMATION = 0.5  # two yes-or-no outcomes hold this much about log odds
_LARGEST_RANGE = 50.0  # in units of sigma
_N_DRAWS = 100


def wrong_units(posterior: Posterior) -> list[str]:
    """Warn where `sigma` is far smaller than the changes that the data show, or could show."""
    family, name = posterior.family, posterior.outcome_name
    information = posterior.idata["sample_stats"][posterior.prefix + "information"].median()
    f = family.evaluate(posterior.thinned(_N_DRAWS), family.probes(posterior.observations.x, 20))
    extent, sigma = np.median(np.ptp(f, axis=1)), getattr(family, "sigma", 1.0)
    if extent > _LARGEST_RANGE * sigma:
        cause = f"{name} varies by about {extent:.3g}, but its prior expects changes of {sigma:g}"
    elif 0 < information < _LEAST_INFORMATION:
        cause = f"The data cannot detect changes in {name} as small as its prior's {sigma:g}"
    else:
        return []
    return [
        f"{cause}, so jumps and bends can be missed. "
        + mention("With an identity link, set {sigma=} to the outcome's standard deviation.")
    ]
