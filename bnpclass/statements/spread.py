"""What a fit of several covariates shows, in words."""

import numpy as np

from bnpclass.posterior import Posterior, evenly_spaced

_N_ROWS = 2000


def spread(posterior: Posterior) -> list[str]:
    """Say whether the rate differs between rows, and over what range. The conclusion is first."""
    data, least = posterior.observations, posterior.family.min_count
    rates = posterior.mean(data.x[evenly_spaced(len(data.x), _N_ROWS)])
    low, middle, high = np.quantile(rates, [0.05, 0.5, 0.95])
    flat, prior_flat = posterior.count_probabilities()[least], np.exp(posterior.log_prior[least])
    # Only a prior that allows a single cell can weigh the evidence against one.
    if prior_flat >= 0.01 and flat <= min(0.05, prior_flat / 10):
        lead = f"The rate of {data.outcome} differs with the covariates."
    else:
        lead = f"The data do not establish that the rate of {data.outcome} differs between rows."
    return [
        lead,
        f"The estimated rate is {middle:.1%} in the median row, and from {low:.1%} to {high:.1%} "
        "in the middle 90% of rows.",
    ]
