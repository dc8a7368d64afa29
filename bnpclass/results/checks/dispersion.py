"""Whether counts vary more than their likelihood says, as when each day has a rate of its own.

Counts that share a rate are compared by Pearson's chi-square. Along a curve, rates are compared as
"angles": on the scale where their variance depends on the trials alone, such as arcsin(sqrt(rate)).
With few events an angle varies less than that, so sparse counts raise no false alarm.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior, evenly_spaced
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.likelihood import Likelihood
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.priors.piecewise import Piecewise
from bnpclass.priors.tables import is_table
from bnpclass.results.extra import extra_of
from bnpclass.results.statements.wording import two_digits

_MIN_DISPERSION = 1.5  # a variance ratio below this widens no interval by as much as a quarter
_P_VALUE = 0.001
_MIN_LOG_BAYES_FACTOR = 3.0
_MIN_VALUES = 10  # fewer rates cannot tell scatter from shape
_MAX_VALUES = 400  # with more, the median of the differences needs no second opinion
_ORDER = 3  # differences of this order cancel a parabola
_MANY_VALUES, _SMALL_VARIANCE = 80, 4.0  # where counts are too coarse for the median of angles
_LEAST_VARIANCE = 0.2  # below this, one event can make a chi-square large
_N_ROWS, _N_DRAWS = 2000, 50
_N_SCREENED = 50_000
_N_JUMPS, _CLEAR_JUMP = 2, 8.0  # standard deviations


class Angles(NamedTuple):
    """Transformed rates in the order of x, and the inverses of their variances."""

    x: np.ndarray
    values: np.ndarray
    precisions: np.ndarray


def overdispersion(posterior: Posterior) -> float | None:
    """Return the variance of the counts over that of their likelihood, if it is clearly larger."""
    data, likelihood = posterior.observations, posterior.likelihood
    if not (likelihood.can_scatter and posterior.family.models_rows and data.trials.any()):
        return None
    if data.design:  # whose intervals do not rest on the likelihood's variance
        return None
    if extra := extra_of(posterior):  # only rows that share an effect can still vary too much
        return None if extra.is_by_row or _is_yes_or_no(data) else _among_replicates(data)
    if _is_yes_or_no(data):
        # Single outcomes at distinct points are ruled out without sorting them all.
        if not (data.is_counts or pd.Index(_patterns(data, _N_SCREENED)).has_duplicates):
            return None
    elif ratio := _among_replicates(data):
        return ratio
    if not has_line(data):
        return _about_the_fit(posterior)
    x, *counts = _by_value(data)
    return _along_x(_angles(likelihood, x, *counts)) or _among_neighbors(likelihood, *counts)


def has_line(data: Observations) -> bool:
    """Return whether the rows lie along one covariate of numbers or dates."""
    return not is_table(data)


def overdispersion_warning(posterior: Posterior, ratio: float) -> str:
    """Say what is wrong and what to do."""
    remedy = "{groups=} set to a label for each row of counts, or for each cluster of rows."
    if not has_line(posterior.observations):  # where `groups` needs one covariate as x
        remedy = "one covariate as x, the others in {adjust=}, and " + remedy
    if not isinstance(posterior.prior, Piecewise):
        remedy = "the default prior, {Piecewise()}, or with " + remedy
    return mention(
        "The counts vary about {} times as much as {} counts do, as when each day, batch "
        "or place has a rate of its own. Intervals are then too narrow, and a jump can be chance. "
        "Fit again with " + remedy,
        two_digits(ratio),
        posterior.likelihood.adjective,
    )


def _is_yes_or_no(data: Observations) -> bool:
    """Return whether each row is one such outcome, which cannot vary more than it should."""
    return likelihood_of(data).is_probability and data.has_labels


def _patterns(data: Observations, n_rows: int | None = None) -> np.ndarray:
    """Return a code per row, which equal rows share. A few distances tell points apart."""
    x = data.x[:n_rows, : 64 if data.covariates.is_pairwise else None]
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(x + 0.0), index=False))[0]


def _is_informative(
    likelihood: Likelihood, successes: np.ndarray, trials: np.ndarray
) -> np.ndarray:
    return trials * likelihood.variance(successes.sum() / (trials.sum() or 1)) >= 0.5


def _significant(chi_square: float, degrees: float) -> float | None:
    is_large = degrees > 0 and chi_square >= _MIN_DISPERSION * degrees
    return (
        chi_square / degrees if is_large and stats.chi2.sf(chi_square, degrees) < _P_VALUE else None
    )


def _pearson(
    likelihood: Likelihood,
    groups: np.ndarray,
    successes: np.ndarray,
    trials: np.ndarray,
    copies: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's chi-square about its own rate, and its mean under the likelihood."""
    totals = np.bincount(groups, copies * trials)
    rates = (np.bincount(groups, copies * successes) / np.where(totals > 0, totals, 1))[groups]
    variances = trials * likelihood.variance(rates)
    rows = variances >= _LEAST_VARIANCE
    squares = (successes - trials * rates)[rows] ** 2 / variances[rows]
    chi_square, sizes = (
        np.bincount(groups[rows], copies[rows] * terms, len(totals)) for terms in (squares, 1)
    )
    used = sizes > 1
    # Given their total, events fall among bounded trials without replacement.
    correction = 1 - likelihood.is_probability / totals[used]
    return chi_square[used] * correction, sizes[used] - 1


def _among_replicates(data: Observations) -> float | None:
    """Compare rows of counts at the same point, which share a rate whatever the curve is."""
    single, groups = data.unweighted(), _patterns(data)
    copies = np.ones(len(data.x)) if data.weights is None else data.weights
    counts = single.successes, single.exposures, copies
    chi_square, degrees = _pearson(likelihood_of(data), groups, *counts)
    return _significant(chi_square.sum(), degrees.sum())


def _by_value(data: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values of x that hold more than one yes or no, with their successes and trials."""
    x, index = np.unique(data.x[:, 0], return_inverse=True)
    successes, trials = np.bincount(index, data.successes), np.bincount(index, data.exposures)
    kept = (trials > int(likelihood_of(data).is_probability)) & ~np.isnan(x)
    return x[kept], successes[kept], trials[kept]


def _angles(
    likelihood: Likelihood, x: np.ndarray, successes: np.ndarray, trials: np.ndarray
) -> Angles:
    kept = _is_informative(likelihood, successes, trials)
    return Angles(x[kept], *likelihood.stabilize(successes[kept], trials[kept]))


def _among_neighbors(
    likelihood: Likelihood, successes: np.ndarray, trials: np.ndarray
) -> float | None:
    """Treat runs of many small counts as replicates: each is too small to show a slope."""
    rate = successes.sum() / (trials.sum() or 1)
    if len(trials) < _MANY_VALUES or trials.mean() * likelihood.variance(rate) > _SMALL_VARIANCE:
        return None
    runs = np.arange(len(trials)) // 5
    chi_square, degrees = _pearson(likelihood, runs, successes, trials, np.ones(len(trials)))
    kept = np.argsort(chi_square)[:-4]  # the largest may hold true steps
    return _significant(np.minimum(chi_square, 6 * degrees)[kept].sum(), degrees[kept].sum())


def _along_x(angles: Angles) -> float | None:
    """Look for scatter between neighbors that neither a smooth curve nor a few steps explain."""
    n_values = len(angles.x)
    if n_values < _MIN_VALUES:
        return None
    # Doses can be smooth in their order, and uneven dates in their values.
    scales = angles, angles._replace(x=np.arange(float(n_values)))
    local = min(map(_roughness, scales))
    if local < _MIN_DISPERSION:
        return None
    if n_values > _MAX_VALUES:
        return local
    degree = min(n_values // 4, 15)
    degrees, residual = (
        n_values - degree - 1,
        min(_residual(each, degree, local) for each in scales),
    )
    ratios = np.append(1.0, np.geomspace(_MIN_DISPERSION, 8 * local, 24))
    scores = _segment(angles, ratios, 0.1)
    best = scores.argmax()
    # Scatter is as large in high differences as about a staircase. A smooth curve's is far less.
    is_scatter = best < len(ratios) - 1 and scores[best] - scores[0] > _MIN_LOG_BAYES_FACTOR
    if not is_scatter or stats.chi2.sf(residual, degrees) > 10 * _P_VALUE:
        return None
    return max(min(float(ratios[best]), residual / degrees), _MIN_DISPERSION)


def _residual(angles: Angles, degree: int, ratio: float) -> float:
    """Return the chi-square about the best polynomial plus any jumps that dwarf the scatter."""
    roots, rises = np.sqrt(angles.precisions), np.diff(angles.values)
    sizes = abs(rises - np.median(rises)) / np.hypot(1 / roots[1:], 1 / roots[:-1])
    largest = np.argsort(sizes)[-_N_JUMPS:]
    jumps = np.arange(len(roots))[:, None] > largest[sizes[largest] > _CLEAR_JUMP * ratio**0.5]
    x = 2 * (angles.x - angles.x[0]) / np.ptp(angles.x) - 1
    design = roots[:, None] * np.hstack([np.polynomial.legendre.legvander(x, degree), jumps])
    target = roots * angles.values
    return float(np.sum((target - design @ np.linalg.lstsq(design, target, rcond=None)[0]) ** 2))


def _roughness(angles: Angles) -> float:
    """Estimate the variance ratio by the median of squared, standardized divided differences."""
    rows = evenly_spaced(len(angles.x) - _ORDER, _N_SCREENED)
    x, values, precisions = (sliding_window_view(each, _ORDER + 1)[rows] for each in angles)
    x = (x - x[:, :1]) / (x[:, -1:] - x[:, :1])
    weights = 1 / (x[:, :, None] - x[:, None, :] + np.eye(_ORDER + 1)).prod(axis=2)
    squares = (weights * values).sum(axis=1) ** 2 / (weights**2 / precisions).sum(axis=1)
    return float(np.median(squares) / stats.chi2.median(1))


def _segment(angles: Angles, ratios: np.ndarray, jump_odds: float) -> np.ndarray:
    """Score the best staircase under each variance ratio, with uniform levels integrated out."""
    centered, extent = angles.values - angles.values.mean(), max(np.pi / 2, angles.values.max())
    weight, total, square = (
        np.append(0.0, np.cumsum(angles.precisions * centered**power)) for power in range(3)
    )
    best = np.zeros((len(ratios), len(weight)))
    for stop in range(1, len(weight)):
        mass = weight[stop] - weight[:stop]
        residual = square[stop] - square[:stop] - (total[stop] - total[:stop]) ** 2 / mass
        level = 0.5 * np.log(2 * np.pi * ratios[:, None] / mass) - np.log(extent)
        scores = best[:, :stop] + np.minimum(level, 0) - residual / (2 * ratios[:, None])
        best[:, stop] = scores.max(axis=1) + np.log(jump_odds)
    return best[:, -1] - len(centered) * np.log(ratios) / 2


def _about_the_fit(posterior: Posterior) -> float | None:
    """Compare the rate at each distinct point with drawn curves, where there is no order."""
    data, likelihood = posterior.observations, posterior.likelihood
    codes = _patterns(data)
    successes, trials = np.bincount(codes, data.successes), np.bincount(codes, data.exposures)
    kept = np.flatnonzero(_is_informative(likelihood, successes, trials))
    if len(kept) < _MIN_VALUES:
        return None
    kept = kept[evenly_spaced(len(kept), _N_ROWS)]
    successes, trials = successes[kept], trials[kept]
    points = data.x[np.unique(codes, return_index=True)[1][kept]]
    f = posterior.family.evaluate(posterior.thinned(_N_DRAWS), points)
    # Under the model, a drawn curve is as far from the data as the true one is.
    values, precisions = likelihood.stabilize(successes, trials)
    squares = precisions * (values - likelihood.stabilize(f * trials, trials)[0]) ** 2
    return _significant(float(squares.sum(axis=1).mean()), len(kept))
