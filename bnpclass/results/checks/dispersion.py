"""Whether counts vary more than binomial ones, as when each day or clinic has a rate of its own.

Counts that share a rate are compared by Pearson's chi-square. Along a curve, rates are compared as
angles, arcsin(sqrt(rate)), whose binomial variance depends on the trials alone. With few events an
angle varies less than that, so sparse counts raise no false alarm.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view
from scipy import stats

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior, evenly_spaced
from bnpclass.inputs.observations import Observations
from bnpclass.priors.tables import is_table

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


class Angles(NamedTuple):
    """Transformed rates in the order of x, and the inverses of their binomial variances."""

    x: np.ndarray
    values: np.ndarray
    precisions: np.ndarray


def overdispersion(posterior: Posterior) -> float | None:
    """Return the variance of the counts over the binomial variance, if it is clearly larger."""
    data = posterior.observations
    if not is_binomial(posterior) or not data.trials.any() or not _has_counts(data):
        return None
    if ratio := _among_replicates(data):
        return ratio
    if not has_line(data):
        return _about_the_fit(posterior)
    x, successes, trials = _by_value(data)
    return _along_x(_angles(x, successes, trials)) or _among_neighbors(successes, trials)


def is_binomial(posterior: Posterior) -> bool:
    """Return whether the model says that each row's count is binomial with the rate f."""
    has_two_classes = posterior.observations.labels is None
    return posterior.family.models_rows and not posterior.is_latent and has_two_classes


def has_line(data: Observations) -> bool:
    """Return whether the rows lie along one covariate of numbers or dates."""
    return not is_table(data)


def overdispersion_warning(ratio: float) -> str:
    """Say what is wrong and what to do."""
    return mention(
        "The counts vary about {} times as much as binomial counts do, as when each day, batch "
        "or place has a rate of its own. Intervals are then too narrow, and a jump can be chance. "
        "Fit again with {groups=} set to a label for each row of counts, or for each cluster of "
        "rows.",
        np.format_float_positional(ratio, 2, fractional=False, trim="-"),
    )


def breaks(data: Observations, ratio: float) -> tuple[np.ndarray, np.ndarray]:
    """Return an x before and an x after each change that stands out from scatter of this size."""
    x, values, precisions = _angles(*_by_value(data))
    if len(x) < 2:
        return x[:0], x[:0]
    edges = evenly_spaced(len(x) + 1, 2 * _MAX_VALUES)
    pooled, totals = (
        np.add.reduceat(each, edges[:-1]) for each in (precisions, values * precisions)
    )
    angles = Angles(x[edges[:-1]], totals / pooled, pooled)
    cuts = np.array(_segment(angles, np.array([ratio]), 0.05 / len(pooled))[1], dtype=int)
    return x[edges[cuts - 1]], x[edges[cuts + 1] - 1]


def _has_counts(data: Observations) -> bool:
    """Rule out single outcomes at distinct points, without sorting them all."""
    return data.is_counts or pd.Index(_patterns(data, _N_SCREENED)).has_duplicates


def _patterns(data: Observations, n_rows: int | None = None) -> np.ndarray:
    """Return a code per row, which equal rows share. A few distances tell points apart."""
    x = data.x[:n_rows, : 64 if data.covariates.is_pairwise else None]
    return pd.factorize(pd.util.hash_pandas_object(pd.DataFrame(x + 0.0), index=False))[0]


def _angle(successes: np.ndarray, trials: np.ndarray) -> np.ndarray:
    """Return Anscombe's transform, whose variance is about 1 / (4 trials + 2)."""
    return np.arcsin(np.sqrt((successes + 3 / 8) / (trials + 3 / 4)))


def _is_informative(trials: np.ndarray, rates: np.ndarray | float) -> np.ndarray:
    return trials * rates * (1 - rates) >= 0.5


def _significant(chi_square: float, degrees: float) -> float | None:
    is_large = degrees > 0 and chi_square >= _MIN_DISPERSION * degrees
    return (
        chi_square / degrees if is_large and stats.chi2.sf(chi_square, degrees) < _P_VALUE else None
    )


def _pearson(
    groups: np.ndarray, successes: np.ndarray, trials: np.ndarray, copies: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return each group's chi-square about its own rate, and its mean for binomial counts."""
    totals = np.bincount(groups, copies * trials)
    rates = (np.bincount(groups, copies * successes) / np.maximum(totals, 1))[groups]
    variances = trials * rates * (1 - rates)
    rows = variances >= _LEAST_VARIANCE
    squares = (successes - trials * rates)[rows] ** 2 / variances[rows]
    chi_square, sizes = (
        np.bincount(groups[rows], copies[rows] * terms, len(totals)) for terms in (squares, 1)
    )
    used = sizes > 1
    return chi_square[used] * (1 - 1 / totals[used]), sizes[used] - 1


def _among_replicates(data: Observations) -> float | None:
    """Compare rows of counts at the same point, which share a rate whatever the curve is."""
    if data.has_labels:
        return None
    single, copies = (
        data.unweighted(),
        np.ones(len(data.x)) if data.weights is None else data.weights,
    )
    chi_square, degrees = _pearson(_patterns(data), single.successes, single.trials, copies)
    return _significant(chi_square.sum(), degrees.sum())


def _by_value(data: Observations) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the values of x that have several trials, with their successes and trials."""
    x, index = np.unique(data.x[:, 0], return_inverse=True)
    successes, trials = np.bincount(index, data.successes), np.bincount(index, data.trials)
    kept = (trials > 1) & ~np.isnan(x)
    return x[kept], successes[kept], trials[kept]


def _angles(x: np.ndarray, successes: np.ndarray, trials: np.ndarray) -> Angles:
    kept = _is_informative(trials, successes.sum() / max(trials.sum(), 1))
    return Angles(x[kept], _angle(successes[kept], trials[kept]), 4 * trials[kept] + 2)


def _among_neighbors(successes: np.ndarray, trials: np.ndarray) -> float | None:
    """Treat runs of many small counts as replicates: each is too small to show a slope."""
    rate = successes.sum() / max(trials.sum(), 1)
    if len(trials) < _MANY_VALUES or trials.mean() * rate * (1 - rate) > _SMALL_VARIANCE:
        return None
    runs = np.arange(len(trials)) // 5
    chi_square, degrees = _pearson(runs, successes, trials, np.ones(len(trials)))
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
    degrees, residual = n_values - degree - 1, min(_residual(each, degree) for each in scales)
    ratios = np.append(1.0, np.geomspace(_MIN_DISPERSION, 8 * local, 24))
    scores = _segment(angles, ratios, 0.1)[0]
    best = scores.argmax()
    # Scatter is as large in high differences as about a staircase. A smooth curve's is far less.
    is_scatter = best < len(ratios) - 1 and scores[best] - scores[0] > _MIN_LOG_BAYES_FACTOR
    if not is_scatter or stats.chi2.sf(residual, degrees) > 10 * _P_VALUE:
        return None
    return max(min(float(ratios[best]), residual / degrees), _MIN_DISPERSION)


def _residual(angles: Angles, degree: int) -> float:
    """Return the chi-square about the best polynomial."""
    roots = np.sqrt(angles.precisions)
    x = 2 * (angles.x - angles.x[0]) / np.ptp(angles.x) - 1
    design = roots[:, None] * np.polynomial.legendre.legvander(x, degree)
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


def _segment(angles: Angles, ratios: np.ndarray, jump_odds: float) -> tuple[np.ndarray, list[int]]:
    """Find the best staircase under each variance ratio, with uniform levels integrated out.

    Returns each one's log probability, up to a shared constant, and where the first one's steps
    begin.
    """
    centered = angles.values - angles.values.mean()
    weight, total, square = (
        np.append(0.0, np.cumsum(angles.precisions * centered**power)) for power in range(3)
    )
    best, starts = np.zeros((len(ratios), len(weight))), np.zeros(len(weight), dtype=int)
    for stop in range(1, len(weight)):
        mass = weight[stop] - weight[:stop]
        residual = square[stop] - square[:stop] - (total[stop] - total[:stop]) ** 2 / mass
        level = 0.5 * np.log(2 * np.pi * ratios[:, None] / mass) - np.log(np.pi / 2)
        scores = best[:, :stop] + np.minimum(level, 0) - residual / (2 * ratios[:, None])
        best[:, stop], starts[stop] = scores.max(axis=1) + np.log(jump_odds), scores[0].argmax()
    cuts = [starts[-1]]
    while cuts[-1]:
        cuts.append(starts[cuts[-1]])
    return best[:, -1] - len(centered) * np.log(ratios) / 2, cuts[-2::-1]


def _about_the_fit(posterior: Posterior) -> float | None:
    """Compare the rate at each distinct point with drawn curves, where there is no order."""
    data = posterior.observations
    codes = _patterns(data)
    successes, trials = np.bincount(codes, data.successes), np.bincount(codes, data.trials)
    kept = np.flatnonzero(_is_informative(trials, successes.sum() / trials.sum()))
    if len(kept) < _MIN_VALUES:
        return None
    kept = kept[evenly_spaced(len(kept), _N_ROWS)]
    successes, trials = successes[kept], trials[kept]
    points = data.x[np.unique(codes, return_index=True)[1][kept]]
    f = posterior.family.evaluate(posterior.thinned(_N_DRAWS), points)
    # Under the model, a drawn curve is as far from the data as the true one is.
    squares = (4 * trials + 2) * (_angle(successes, trials) - _angle(f * trials, trials)) ** 2
    return _significant(float(squares.sum(axis=1).mean()), len(kept))
