"""The smoothed Voronoi prior and its PyMC variables."""

from dataclasses import dataclass, replace
from numbers import Integral
from typing import ClassVar

import numpy as np
import pymc as pm
from pytensor.tensor import TensorVariable
from scipy import stats
from scipy.special import betainc

from bnpclass.base.limits import MAX_COUNT
from bnpclass.base.messages import mention
from bnpclass.graph.counts import CountTable
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Family
from bnpclass.partitions.geometry import freeze_geometry
from bnpclass.partitions.smooth_voronoi import target
from bnpclass.partitions.smooth_voronoi.embedding import freeze_embedding
from bnpclass.partitions.smooth_voronoi.family import SmoothVoronoiFamily, distance_unit
from bnpclass.partitions.smooth_voronoi.shared_moves import MAX_INTERCEPT, MIN_INTERCEPT
from bnpclass.priors.alternatives import alternatives
from bnpclass.priors.counts import (
    check_count,
    choose_capacity,
    count_dist,
    count_table,
    default_count,
    usual_headroom,
)
from bnpclass.priors.heights import HeightOptions, check_heights, heights_prior
from bnpclass.priors.metric import MetricOptions, check_metric, geometry_of, learns_relevance
from bnpclass.priors.prior import Prior
from bnpclass.priors.term import TermPrior

_N_TESSELLATIONS, _MAX_TESSELLATIONS = 16, 500
_CELLS_PER_TESSELLATION = 5
_MAX_LOST_MASS = 1e-3  # of the baseline's prior, where it rounds to 0 or 1


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class SmoothVoronoi(TermPrior, MetricOptions, HeightOptions):
    r"""A sum of smoothed Voronoi tessellations, on the log-odds scale.

    Each cell :math:`k` has a center :math:`c_k`, a weight :math:`w_k` and a standard Normal height
    :math:`h_k`, and belongs to one of :math:`T` tessellations. Each tessellation has its own
    temperature :math:`\tau_t` and feature weights, and mixes its heights by a softmax:

    .. math:: \operatorname{logit} f(x) = \operatorname{logit} b + \frac{a}{\sqrt T} \sum_t
              \frac{\sum_{k \in t} h_k \exp(-w_k d_t(x, c_k)^2 / \tau_t)}
                   {\sum_{k \in t} \exp(-w_k d_t(x, c_k)^2 / \tau_t)}.

    The baseline :math:`b`, the amplitude :math:`a` and the temperatures are learned. Choose this
    prior to predict well, and `Voronoi` to read cells as groups with a common probability.
    `prior` adds the sum, without the baseline, as a term to any PyMC model.

    Parameters
    ----------
    n_cells : PyMC distribution or int, optional
        The prior on the number of cells in all tessellations together, as a ``.dist()``. The
        default is Poisson, with a mean of 5 per tessellation. A fixed number needs a single
        tessellation.
    n_tessellations : int, optional
        By default 16, or fewer if `n_cells` would leave each under 5 cells.
    alpha, beta : float, default 1
        The baseline is Beta(alpha, beta).
    base_rate : float or "auto", optional
        Centers the baseline's prior on this rate, in place of `alpha` and `beta`.
    centers : "data", "uniform" or array_like, default "data"
        Centers are drawn independently from the distinct rows of x, from a box, or from the rows
        of an array. A DataFrame's columns are matched by name. A box needs the Euclidean metric.
    domain : array_like, optional
        The box of uniform centers: one (lower, upper) pair, or one per column, in dates for a
        column of dates. By default, the range of x.
    metric : str or callable, default "euclidean"
        A name from `scipy.spatial.distance.cdist`, "haversine", a function of two rows, or
        "precomputed" if x holds distances to the training points.
    n_components : int, optional
        Place the points in this many dimensions by classical scaling of their distances, and put
        the cells there. With distances between long sequences or series, start from 30.
    standardize : bool, optional
        Whether to divide numeric columns by their standard deviations. By default, yes for the
        metrics that add up differences across columns.
    weighted : bool, default True
        Whether cells have random weights, which curve their boundaries. Otherwise all are 1.
    relevance : bool, optional
        Whether each tessellation weighs the features at random, by a relevance that is learned.
        By default, yes for the Euclidean metric on two or more features.
    max_cells : int, optional
        The length of the padded variables. By default it is set from the prior and the data.

    Examples
    --------
    >>> fit = bnp.fit(x, y, prior=bnp.SmoothVoronoi())
    >>> fit.predict(new_x)
    >>> bnp.fit(distances, y, prior=bnp.SmoothVoronoi(metric="precomputed", n_components=30))
    """

    n_tessellations: int | None = None
    n_components: int | None = None

    family_class: ClassVar[type[Family]] = SmoothVoronoiFamily

    def __post_init__(self) -> None:
        check_heights(self, may_be_random=False)
        check_count(self)
        check_metric(self)
        _check_components(self)
        number = self.n_tessellations
        if not (
            number is None or (isinstance(number, Integral) and 0 < number <= _MAX_TESSELLATIONS)
        ):
            raise ValueError(
                f"n_tessellations must be a whole number from 1 to {_MAX_TESSELLATIONS}, "
                f"not {number!r}."
            )
        if (
            isinstance(self.centers, str)
            and self.centers == "uniform"
            and self.metric != "euclidean"
        ):
            raise ValueError(
                mention(
                    "{SmoothVoronoi} moves uniform centers in Euclidean coordinates, so it cannot "
                    "use {metric} with them. Give an array of candidates in {centers=}.",
                    metric=self.metric,
                )
            )

    def freeze(self, observations: Observations) -> SmoothVoronoiFamily:
        # A sum of tessellations spends more cells.
        capacity = choose_capacity(self, 4 * usual_headroom(observations))
        geometry, embedding = geometry_of(self, observations), None
        if self.n_components is not None:
            embedding = freeze_embedding(geometry, observations.x, self.n_components)
            geometry = freeze_geometry(
                embedding(observations.x),
                observations.trials,
                is_indicator=False,
                metric="euclidean",
                centers="data",
                domain=None,
                standardize=False,
            )
        alpha, beta = heights_prior(self, observations)
        _check_baseline(alpha, beta)
        return SmoothVoronoiFamily(
            capacity=capacity,
            geometry=geometry,
            unit=distance_unit(geometry, observations.x),
            n_tessellations=_n_tessellations(self),
            weighted=bool(self.weighted),
            relevance=learns_relevance(self, geometry) and bool(geometry.scale.any()),
            alpha=alpha,
            beta=beta,
            embedding=embedding,
        )

    def freeze_term(self, observations: Observations) -> SmoothVoronoiFamily:
        if self.base_rate is not None or (self.alpha, self.beta) != (1, 1):
            raise ValueError(
                "A term has no baseline, so alpha, beta and base_rate do not apply to it. Leave "
                "them out, and add an intercept of your own."
            )
        return replace(self.freeze(observations), anchors=observations.x)

    def declare(self, family: SmoothVoronoiFamily) -> dict[str, TensorVariable]:
        size, box = family.capacity, family.geometry.box
        variables = {
            "n_cells": count_dist(self),
            "tessellations": _uniform_index(family.n_tessellations, size),
        }
        if box is None:
            variables["centers"] = _uniform_index(family.geometry.n_candidates, size)
        else:
            variables["centers"] = pm.Uniform.dist(
                *family.geometry.open_box, size=(size, box.shape[1])
            )
        if family.weighted:
            variables["log_weights"] = pm.Normal.dist(0, target.WEIGHT_SIGMA, size=size)
        if family.relevance:
            shape, rates = target.RELEVANCE_SHAPE, family.rates
            relevance = pm.Gamma.dist(shape, shape, size=rates.shape[1])
            variables[family.relevance_name] = relevance
            variables["feature_weights"] = pm.Poisson.dist(relevance * rates)
        variables["temperatures"] = pm.LogNormal.dist(
            target.TEMPERATURE_MU, target.TEMPERATURE_SIGMA, size=family.n_tessellations
        )
        if family.anchors is None:
            variables["baseline"] = pm.Beta.dist(family.alpha, family.beta)
        return variables | {
            "amplitude": pm.LogNormal.dist(target.AMPLITUDE_MU, target.AMPLITUDE_SIGMA),
            "heights": pm.Normal.dist(0, 1, size=size),
        }


@default_count.register
def _default_count(prior: SmoothVoronoi) -> tuple[CountTable, TensorVariable]:
    mean = _CELLS_PER_TESSELLATION * _n_tessellations(prior)
    return _poisson(mean), pm.Poisson.dist(mean)


@alternatives.register
def _alternatives(prior: SmoothVoronoi) -> dict[str, Prior]:
    number = _n_tessellations(prior)
    priors: dict[str, Prior] = {
        f"n_cells: mean {number * mean}": replace(
            prior, n_cells=_poisson(number * mean), n_tessellations=number, max_cells=None
        )
        for mean in (2, 10)
    }
    other = 4 if number > 4 else _N_TESSELLATIONS
    priors[f"n_tessellations: {other}"] = replace(
        prior, n_cells=None, n_tessellations=other, max_cells=None
    )
    return priors


def _check_components(prior: SmoothVoronoi) -> None:
    number = prior.n_components
    if number is None:
        return
    if isinstance(number, bool) or not isinstance(number, Integral) or number < 1:
        raise ValueError(f"n_components must be a whole number from 1 up, not {number!r}.")
    if not (isinstance(prior.centers, str) and prior.centers == "data"):
        raise ValueError("n_components finds coordinates for the data, so it needs centers='data'.")


def _check_baseline(alpha: float, beta: float) -> None:
    """Refuse a prior with mass so near 0 or 1 that the trace cannot hold it."""
    lost = betainc(alpha, beta, np.exp(MIN_INTERCEPT)) + betainc(
        beta, alpha, np.exp(-MAX_INTERCEPT)
    )
    if lost > _MAX_LOST_MASS:
        raise ValueError(
            f"The baseline's prior, Beta({alpha:g}, {beta:g}), has {lost:.1%} of its mass too near "
            "0 or 1 for floating point, and SmoothVoronoi would leave that part out. "
            + mention("Raise {alpha} and {beta} to 0.25 or more, or set {base_rate}.")
        )


def _n_tessellations(prior: SmoothVoronoi) -> int:
    if prior.n_tessellations is not None:
        return int(prior.n_tessellations)
    if prior.n_cells is None:
        return _N_TESSELLATIONS
    median = count_table(prior).quantile(0.5)
    return min(max(median // _CELLS_PER_TESSELLATION, 1), _N_TESSELLATIONS)


def _uniform_index(length: int, size: int) -> TensorVariable:
    # Not DiscreteUniform, whose draws PyTensor's Numba backend makes in object mode, and warns.
    return pm.Categorical.dist(p=np.full(length, 1 / length), size=size)


def _poisson(mean: int) -> CountTable:
    return CountTable(stats.poisson.logpmf(np.arange(MAX_COUNT + 2), mean), f"Poisson({mean})")
