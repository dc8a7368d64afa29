"""The options of the Voronoi priors: a metric and the possible centers, in the user's units."""

import re
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import counted, one_column
from bnpclass.inputs.covariates import Covariate, Covariates
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.geometry import Geometry, Metric, freeze_geometry

_LATITUDE, _LONGITUDE = {"lat", "latitude"}, {"lon", "long", "lng", "longitude"}
_FOR_CATEGORIES = (
    "hamming",
    "matching",
    "jaccard",
    "dice",
    "rogerstanimoto",
    "russellrao",
    "sokalsneath",
    "yule",
)


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MetricOptions:
    """Where the centers of cells may lie, and how far a point is from one."""

    n_cells: Any = None
    centers: Any = "data"
    domain: Any = None
    metric: Metric = "euclidean"
    standardize: bool | None = None
    weighted: bool = True
    relevance: bool | None = None
    max_cells: int | None = None


def check_metric(options: MetricOptions) -> None:
    """Require options that go together, and keep a copy of an array of centers."""
    _check_name(options.metric)
    _check_together(options)
    if not isinstance(options.weighted, bool | np.bool_):
        raise ValueError(f"weighted must be True or False, not {options.weighted!r}.")
    if not isinstance(options.centers, str | pd.DataFrame):
        object.__setattr__(options, "centers", np.array(options.centers))


def is_pairwise(options: object) -> bool:
    """Return whether a prior takes x as a matrix of distances."""
    return isinstance(options, MetricOptions) and options.metric == "precomputed"


def geometry_of(options: MetricOptions, observations: Observations) -> Geometry:
    """Freeze the metric and the possible centers to the data."""
    covariates = observations.covariates
    if options.metric == "haversine":
        _check_latitude_is_first(covariates.names)
    return freeze_geometry(
        observations.x,
        observations.trials,
        is_indicator=covariates.is_indicator,
        metric=options.metric,
        centers=_encoded_centers(options, covariates),
        domain=None if options.domain is None else _encode_domain(options.domain, observations),
        standardize=options.standardize,
    )


def learns_relevance(options: MetricOptions, geometry: Geometry) -> bool:
    """Return whether features get random weights."""
    if options.relevance is None:
        return geometry.is_euclidean and int(np.count_nonzero(geometry.scale)) > 1
    return bool(options.relevance)


def plain_geometry(options: MetricOptions, observations: Observations) -> dict[str, Any]:
    """Return the centers and the domain as values that can be saved."""
    covariates, domain = observations.covariates, None
    if options.domain is not None:
        pairs = zip(
            _features(covariates), _encode_domain(options.domain, observations), strict=True
        )
        domain = tuple(
            tuple(map(str if feature.kind == "date" else float, feature.decode(ends)))
            for feature, ends in pairs
        )
    return {"centers": _encoded_centers(options, covariates), "domain": domain}


def _check_together(options: MetricOptions) -> None:
    """Refuse options that are unknown, or that make no sense together."""
    metric, centers, domain = options.metric, options.centers, options.domain
    standardize, relevance = options.standardize, options.relevance
    kind = centers if isinstance(centers, str) else "array"
    if isinstance(centers, str) and centers not in ("data", "uniform"):
        raise ValueError(f"centers must be 'data', 'uniform' or an array, not {centers!r}.")
    for name, value in (("standardize", standardize), ("relevance", relevance)):
        if value is not None and not isinstance(value, bool | np.bool_):
            raise ValueError(f"{name} must be True, False or None, not {value!r}.")
    if domain is not None and kind != "uniform":
        raise ValueError(
            mention("domain is the box of {centers='uniform'}. Set that, or leave domain out.")
        )
    if relevance and metric != "euclidean":
        raise ValueError(
            mention(
                "{relevance=True} rescales the coordinates of Euclidean distance, so it cannot be "
                "used with {metric}. Leave relevance out.",
                metric=metric,
            )
        )
    if standardize and metric in ("precomputed", "haversine"):
        raise ValueError(
            mention(
                "{standardize=True} would distort the distances of {metric}. Leave it out.",
                metric=metric,
            )
        )
    if kind == "uniform" and metric in _FOR_CATEGORIES:
        raise ValueError(
            mention(
                "{metric} compares categories, so uniform centers make no sense for it. Use "
                "{centers='data'}.",
                metric=metric,
            )
        )
    if metric == "precomputed" and kind != "data":
        raise ValueError(
            mention(
                "{metric='precomputed'} knows distances to the training points only, so it needs "
                "{centers='data'}."
            )
        )


def _check_name(metric: Metric) -> None:
    if callable(metric) or metric in ("precomputed", "haversine", "mahalanobis", "seuclidean"):
        return
    probe = np.array([[1.0, 0.0], [0.0, 1.0], [1.0, 1.0]])
    try:
        if not isinstance(metric, str) or not metric.islower():
            raise ValueError(metric)
        cdist(probe, probe, metric)
    except ValueError:
        raise ValueError(
            mention(
                "{metric} is unknown. Use a lower-case name from scipy.spatial.distance.cdist, "
                "'haversine', 'precomputed', or a function of two rows.",
                metric=metric,
            )
        ) from None


def _encoded_centers(options: MetricOptions, covariates: Covariates) -> Any:
    centers = options.centers
    is_plain = isinstance(centers, np.ndarray) and centers.dtype.kind in "biuf"
    return centers if is_plain or isinstance(centers, str) else covariates.encode(centers)


def _features(covariates: Covariates) -> list[Covariate]:
    """Return an encoding per encoded column, in which the flag of a category is a number."""
    return [
        Covariate(name) if covariate.kind == "category" else covariate
        for covariate in covariates.columns
        for name in covariate.feature_names
    ]


def _encode_domain(domain: Any, observations: Observations) -> np.ndarray:
    """Return a checked (lower, upper) row per encoded column."""
    features, shape = _features(observations.covariates), np.array(domain, dtype=object).shape
    if shape not in ((2,), (len(features), 2)):
        raise ValueError(
            f"domain must be one (lower, upper) pair, or one for each of the {len(features)} "
            f"columns of x, but has shape {shape}."
        )
    pairs = domain.to_numpy() if isinstance(domain, pd.DataFrame) else domain
    pairs = [pairs] * len(features) if shape == (2,) else pairs
    bounds = np.array([_encode_ends(*each) for each in zip(pairs, features, strict=True)])
    for column, (feature, (lower, upper)) in enumerate(zip(features, bounds, strict=True)):
        x = observations.x[observations.trials > 0, column]
        if len(outside := x[(x < lower) | (x > upper)]):
            raise ValueError(
                f"{feature.name!r} lies outside the domain in {counted(len(outside), 'row')}, for "
                f"example at {feature.decode(outside[:1])[0]}. Give a wider domain, or leave it "
                "out to use the range of x."
            )
    return bounds


def _encode_ends(pair: Any, feature: Covariate) -> np.ndarray:
    ends = np.zeros((2, 1))
    try:
        feature.write(one_column(pair, "domain").values, ends)
    except ValueError as error:
        raise ValueError(
            f"domain needs a finite (lower, upper) pair for each column, in its units. {error}"
        ) from error
    if not ends[0, 0] < ends[1, 0]:
        raise ValueError(f"domain needs finite bounds with lower < upper, not {pair!r}.")
    return ends[:, 0]


def _check_latitude_is_first(names: tuple[str, ...]) -> None:
    if len(names) != 2:
        return
    first, second = (
        {word.lower() for word in re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)}
        for name in names
    )
    if (first & _LONGITUDE and not first & _LATITUDE) or (
        second & _LATITUDE and not second & _LONGITUDE
    ):
        raise ValueError(
            mention(
                "{metric='haversine'} takes latitude and then longitude, but the columns are {!r} "
                "and then {!r}. Swap them, or rename them if the order is right.",
                names[0],
                names[1],
            )
        )
