"""Whether the fitted curve passes by a narrow band of unusual rates.

Chains that all miss the same mode agree with each other, so only the data can show it.
"""

import numpy as np
from scipy.special import rel_entr

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior, evenly_spaced
from bnpclass.partitions.axis import Axis
from bnpclass.partitions.jumps.bands import find_bands
from bnpclass.partitions.jumps.family import JumpFamily
from bnpclass.results.checks.dispersion import has_line
from bnpclass.results.extra import with_own_effects

_MAX_SHARE = 0.1  # of the distinct values: a wider misfit shows in the plot of the curve
_MIN_LOG_ODDS = 12.0  # the scan's odds leave out the price of two more heights, which is about 6
_N_POINTS = 200


def missed_band(posterior: Posterior) -> list[str]:
    """Return a warning if the data insist on a band that the mean curve does not have."""
    data = posterior.observations
    # A step function's sampler proposes these very bands, and its prior can follow them.
    if isinstance(posterior.family, JumpFamily):
        return []
    # The scan is for independent outcomes of yes or no.
    if data.design or not (has_line(data) and posterior.likelihood.name == "binomial"):
        return []
    data = with_own_effects(posterior).observations  # a few odd days may be extra variation
    data = data.take((data.trials > 0) & ~np.isnan(data.x[:, 0]))
    if len(data.x) == 0:
        return []
    axis = Axis(data.x[:, 0].min(), data.x[:, 0].max())
    tallies = axis.tally(data.x[:, 0], data.successes, data.trials)
    n_values, positions = len(tallies.positions), axis.to_unit(data.x[:, 0])
    for log_odds, start, stop in find_bands(tallies):
        if log_odds < _MIN_LOG_ODDS or stop - start > _MAX_SHARE * n_values:
            continue
        first, last = tallies.positions[[start, stop - 1]]
        band = data.take((positions >= first) & (positions <= last))
        rows = evenly_spaced(len(band.x), _N_POINTS)
        fitted = np.average(posterior.mean(band.x[rows]), weights=band.trials[rows])
        observed = band.successes.sum() / band.trials.sum()
        surprise = band.trials.sum() * rel_entr([observed, 1 - observed], [fitted, 1 - fitted])
        if surprise.sum() > _MIN_LOG_ODDS + np.log(n_values):
            return [_warning(posterior, np.sort(band.x[:, 0]), observed, fitted)]
    return []


def _warning(posterior: Posterior, x: np.ndarray, observed: float, fitted: float) -> str:
    covariates = posterior.observations.covariates
    first, last = covariates.format(x[[0, -1]])
    return mention(
        "At {} {} the observed rate is {:.3g}%, but the fit gives {:.3g}%, and chance cannot "
        "explain the difference. Check those rows. If they are right, fit again with "
        "{StepFunction()}, which follows narrow bands.",
        covariates.names[0],
        first if x[0] == x[-1] else f"{first} to {last}",
        100 * observed,
        100 * fitted,
    )
