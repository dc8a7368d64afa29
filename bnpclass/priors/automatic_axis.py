"""Choosing an axis from x alone, so that skew, a zero control and wild values do no harm."""

from dataclasses import replace

import numpy as np
from scipy.special import ndtri

from bnpclass.inputs.observations import Observations
from bnpclass.partitions.axis import Axis
from bnpclass.priors.outliers import wild_values

_MAX_VALUES = 1000
_LEAST_TAME = 10  # distinct values: among fewer, a far one is the top of a series of doses
# An arcsinh must mend this much of the misfit to a Normal shape. That of an even spread is 0.045.
_LEAST_GAIN = 0.06
_PLAINNESS = 0.01  # a logarithm is preferred unless it misfits by so much more
_CONTROL_TRIALS = 0.05  # the least share of the trials that makes zero a control
_CONTROL_VALUES = 8  # among fewer, a uniform place is often next to zero


def control_gap(data: Observations) -> float:
    """Return the least positive x if zero is a control, with twice a typical value's trials."""
    x = data.x[:, 0]
    at_zero = data.trials[x == 0].sum()
    if data.covariates.is_date or at_zero <= _CONTROL_TRIALS * data.trials.sum():
        return 0.0
    values, index = np.unique(x[data.trials > 0], return_inverse=True)
    typical = np.median(np.bincount(index, data.trials[data.trials > 0]))
    is_control = values[0] == 0 and len(values) >= _CONTROL_VALUES and at_zero >= 2 * typical
    return float(values[1]) if is_control else 0.0


def tame_range(x: np.ndarray) -> tuple[float, ...]:
    """Return the range without the wild values, or nothing if there are none."""
    values = np.unique(x[~np.isnan(x)])
    tame = (
        np.setdiff1d(values, wild_values(values, np.ones(len(values)))) if len(values) else values
    )
    return (float(tame[0]), float(tame[-1])) if _LEAST_TAME <= len(tame) < len(values) else ()


def automatic_axis(axis: Axis, x: np.ndarray, may_bend: bool) -> Axis:
    """Return the axis on which the distinct values are most nearly Normal, if clearly more so."""
    tame, values = tame_range(x), np.unique(x)
    lower, upper = tame or (axis.lower, axis.upper)
    values = values[(values >= lower) & (values <= upper)]
    if not may_bend or len(values) < 3:
        return replace(axis, tame=tame)
    kept = np.linspace(0, len(values) - 1, min(len(values), _MAX_VALUES)).round().astype(int)
    scores, sample = ndtri((kept + 0.5) / len(values)), values[kept]

    def misfit(bend: tuple[float, ...]) -> float:
        warped = (
            np.arcsinh((sample - bend[0]) / bend[1])
            if bend
            else (sample - sample[0]) / np.ptp(sample)
        )
        return 1 - np.corrcoef(warped, scores)[0, 1] ** 2

    bends = [
        (float(center), float(size))
        for center in (values[0], np.median(values), values[-1], *[0.0] * (lower >= 0))
        for size in np.geomspace(abs(values - center)[values != center].min(), np.ptp(values), 20)
    ]
    best = min(bends, key=misfit)
    if lower >= 0:  # a zero control lies about one step below the rest
        least = values[values > 0][0]
        logarithm = 0.0, float(least if values[0] == 0 else least / 100)
        best = logarithm if misfit(logarithm) < misfit(best) + _PLAINNESS else best
    return replace(axis, tame=tame, bend=best if misfit(best) < misfit(()) - _LEAST_GAIN else ())
