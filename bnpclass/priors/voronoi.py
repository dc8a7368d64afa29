"""The Voronoi prior and its PyMC variables."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.distribution import _support_point
from pymc.logprob.abstract import _logprob
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import ChoiceWithoutReplacement

from bnpclass.base.limits import MAX_ARRAY_BYTES
from bnpclass.base.messages import mention
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.voronoi.family import VoronoiFamily
from bnpclass.priors.counts import check_count, choose_capacity, count_dist, count_table
from bnpclass.priors.heights import HeightOptions, check_heights
from bnpclass.priors.metric import MetricOptions, check_metric, geometry_of, learns_relevance
from bnpclass.priors.prior import Prior

WEIGHT_SIGMA = 1.0
RELEVANCE_SHAPE = 0.5


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class Voronoi(Prior, MetricOptions, HeightOptions):
    r"""A random Voronoi partition of any metric space (Coram, 2002).

    There are K cells, each with a center :math:`c_k`, a weight :math:`w_k` and a height
    :math:`v_k \sim \operatorname{Beta}(\alpha, \beta)`, and

    .. math::

        f(x) = v_k \text{ for the } k \text{ with the least } w_k \, d(x, c_k)^2, \qquad
        d(x, c)^2 = \sum_j r_j (x_j - c_j)^2,

    where :math:`\log w_k \sim \operatorname{Normal}(0, 1)` and the relevance of each feature is
    :math:`r_j \sim \operatorname{Gamma}(1/2, 1/2)`. A tie goes to the earlier candidate.

    The model's variables are `n_cells`, `centers`, `log_weights`, `relevance` and `heights`, of
    which the first `n_cells` slots are in use. `centers` holds coordinates for uniform centers,
    and otherwise indices into the distinct candidates, in order of first appearance.

    Parameters
    ----------
    n_cells : PyMC ``.dist()`` or int, optional
        The prior on K, from 1 up, or a fixed K. By default P(K = k) = 2**-k. It is cut off at the
        number of candidates.
    alpha, beta : float or PyMC variable, default 1
        The Beta prior of the heights.
    base_rate : float or "auto", optional
        Center the heights on this rate, in place of `alpha` and `beta`.
    centers : "data", "uniform" or array_like, default "data"
        Centers are drawn without replacement from the distinct rows of x or of an array in the
        same units, or uniformly from a box. A DataFrame's columns are matched by name.
    domain : array_like, optional
        The box of uniform centers: one (lower, upper) pair, or one per column, in dates for a
        column of dates. By default, the range of x.
    metric : str or callable, default "euclidean"
        A name from `scipy.spatial.distance.cdist`, a function of two rows, "haversine" for
        latitude and longitude in degrees, or "precomputed" if x holds the distances to the
        training points.
    standardize : bool, optional
        Whether to divide numeric columns by their standard deviations. By default, yes for the
        metrics that add up differences across columns, such as "euclidean" and "cityblock".
    weighted : bool, default True
        Whether cells have random weights, which curve their boundaries. Otherwise all are 1.
    relevance : bool, optional
        Whether to learn a relevance per feature. Otherwise all are 1. By default, yes for the
        Euclidean metric on two or more features.
    max_cells : int, optional
        The largest K. By default it is sized from the prior and the data.

    Examples
    --------
    >>> fit = bnp.fit(x, y, prior=bnp.Voronoi())
    >>> plain = bnp.Voronoi(centers="uniform", weighted=False, relevance=False, standardize=False)
    >>> from_distances = bnp.fit(distances, y, prior=bnp.Voronoi(metric="precomputed"))
    """

    family_class = VoronoiFamily

    def __post_init__(self) -> None:
        check_heights(self, may_be_random=True)
        check_count(self)
        check_metric(self)

    def freeze(self, observations: Observations) -> VoronoiFamily:
        n_rows = len(observations.x)
        wanted = min(3 * n_rows, 12 * observations.trials.sum() ** (1 / 3))
        # A chain keeps the distance from each cell to each point.
        affordable = MAX_ARRAY_BYTES // (8 * max(n_rows, 1)) - count_table(self).reach()
        capacity = choose_capacity(self, int(max(min(wanted, affordable), 0)))
        geometry = geometry_of(self, observations)
        if geometry.candidates is not None:
            capacity = min(capacity, len(geometry.candidates))
            least = np.argmax(count_table(self).log_probabilities > -np.inf)
            if least > len(geometry.candidates):
                raise ValueError(
                    f"n_cells is at least {least}, but there are only {len(geometry.candidates)} "
                    "distinct candidates for centers. "
                    + mention("Ask for fewer, or use {centers='uniform'}.")
                )
        return VoronoiFamily(
            capacity=capacity,
            geometry=geometry,
            weight_sigma=WEIGHT_SIGMA if self.weighted else 0.0,
            relevance_shape=RELEVANCE_SHAPE if learns_relevance(self, geometry) else 0.0,
        )

    def declare(self, family: VoronoiFamily) -> dict[str, TensorVariable]:
        geometry, size = family.geometry, family.capacity
        if geometry.candidates is None:
            centers = pm.Uniform.dist(*geometry.open_box, size=(size, geometry.n_features))
        else:
            centers = _distinct_indices(len(geometry.candidates), size)
        variables = {"n_cells": count_dist(self), "centers": centers}
        if family.weight_sigma:
            variables["log_weights"] = pm.Normal.dist(0.0, family.weight_sigma, size=size)
        if shape := family.relevance_shape:
            variables["relevance"] = pm.Gamma.dist(shape, shape, size=geometry.n_features)
        return variables


class DistinctIndicesRV(ChoiceWithoutReplacement):
    """Indices drawn without replacement. PyTensor can draw them, and this adds their density."""

    _print_name = ("DistinctIndices", "\\operatorname{DistinctIndices}")


def _distinct_indices(n_candidates: int, size: int) -> TensorVariable:
    rng, no_size, *_ = pm.Normal.dist().owner.inputs
    op = DistinctIndicesRV(signature="(),(1)->(s0)", dtype="int64")
    return op.make_node(rng, no_size, pt.constant(n_candidates, dtype="int64"), [size]).outputs[1]


@_logprob.register(DistinctIndicesRV)
def _distinct_logp(
    op: DistinctIndicesRV, values: Any, rng: Any, size: Any, n: Any, shape: Any, **kwargs: Any
) -> TensorVariable:
    ordered = pt.sort(values[0])
    is_valid = pt.all(ordered[1:] > ordered[:-1]) & (ordered[0] >= 0) & (ordered[-1] < n)
    return pt.switch(is_valid, pt.gammaln(n - shape[0] + 1.0) - pt.gammaln(n + 1.0), -np.inf)


@_support_point.register(DistinctIndicesRV)
def _distinct_start(op: DistinctIndicesRV, rv: TensorVariable, *inputs: Any) -> TensorVariable:
    return pt.arange(inputs[-1][0], dtype=rv.dtype)
