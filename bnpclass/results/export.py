"""A fit as a tree for ArviZ, which holds only what a reader can interpret."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pymc as pm
import xarray as xr

from bnpclass.graph.terms import CHECKSUM
from bnpclass.inference.convergence import SAMPLE_DIMS
from bnpclass.inference.posterior import Posterior
from bnpclass.priors.confounding import find_unidentified
from bnpclass.results import curves
from bnpclass.results.adjusted.coefficients import log_ratios
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.effects import linked, reference_point
from bnpclass.results.extra import extra_of, extra_sd
from bnpclass.results.points import point_labels, telling_points
from bnpclass.results.replicates import outcome_groups, safe_name
from bnpclass.results.statements.contrast import side
from bnpclass.results.views import Views

MAX_QUANTITIES = 40  # the most panels that ArviZ will draw
Named = Iterator[tuple[str, xr.DataArray]]


def to_arviz(views: Views, x: Any, model: pm.Model | None, random_seed: Any) -> xr.DataTree:
    """Return the quantities, in two groups if they are many, with the outcomes' groups."""
    posterior = views.posterior
    trace = posterior.idata["posterior"].to_dataset()
    points = telling_points(views) if x is None else side(views.first, x)
    named = dict(
        [*_curves(views, _varying(views, points)), *_counts(posterior), *_regression(views, points)]
    )
    named |= {name: values for name, values in _users(posterior) if name not in named}
    groups: dict[str, dict[str, xr.DataArray]] = {"posterior": {}}
    room = MAX_QUANTITIES
    for name, values in named.items():
        size = values.size // posterior.n_draws
        if size == 1 and not np.ptp(values.to_numpy()) and groups["posterior"]:
            continue  # a constant has no R-hat and no density
        fits = size <= room or not groups["posterior"]
        room -= size * fits
        groups.setdefault("posterior" if fits else "posterior_rest", {})[name] = values
    samples = {name: trace[name] for name in SAMPLE_DIMS}
    tree = {name: xr.Dataset(arrays).assign_coords(samples) for name, arrays in groups.items()}
    stats = posterior.idata["sample_stats"].to_dataset()
    tree["sample_stats"] = stats[[name for name in stats if not str(name).endswith(CHECKSUM)]]
    return xr.DataTree.from_dict(tree | outcome_groups(posterior, model, random_seed))


def _varying(views: Views, x: np.ndarray) -> np.ndarray:
    """Leave out the reference of a relative curve, where it is always zero."""
    is_kept = (
        (x != reference_point(views, None)).any(axis=1) if views.likelihood.is_relative else []
    )
    return x[is_kept] if np.any(is_kept) else x


def _array(posterior: Posterior, values: np.ndarray, **labels: Any) -> xr.DataArray:
    shaped = values.reshape(*posterior.shape, *map(len, labels.values()))
    return xr.DataArray(shaped, labels, [*SAMPLE_DIMS, *labels])


def _by_view(views: Views, arrays: list[xr.DataArray]) -> xr.DataArray:
    """Stack the views, with labels that make sense without the name of their dimension."""
    if views.name is None:
        return arrays[0]
    labels = [f"{views.name} {label}" for label in views.views]
    return xr.concat(arrays, "curve").assign_coords(curve=labels).transpose(*SAMPLE_DIMS, ...)


def _curves(views: Views, x: np.ndarray) -> Named:
    posterior, labels = views.posterior, point_labels(views.pooled().observations, x)
    arrays = [
        curves.curve_draws(view, x).reset_coords(drop=True).assign_coords(point=labels)
        for view in views.views.values()
    ]
    words = views.likelihood
    yield words.risk_name if words.has_outcome else posterior.outcome_name, _by_view(views, arrays)


def _counts(posterior: Posterior) -> Named:
    """Yield the count and its like, and the size of any extra variation."""
    family = posterior.family
    quantities = {family.count_name: posterior.counts} | family.label_free(posterior.draws)
    if extra_of(posterior):
        quantities["extra_sd"] = extra_sd(posterior.draws)
    for name, values in quantities.items():
        yield posterior.prefix + name, _array(posterior, values)


def _regression(views: Views, x: np.ndarray) -> Named:
    """Yield an adjusted fit's effect of the exposure, clusters' sds and coefficients."""
    if not isinstance(views, Standardized):
        return
    posterior, data = views.posterior, views.pooled().observations
    reference, ratio = reference_point(views, None), views.likelihood.ratio_name
    if len(x := x[(x != reference).any(axis=1)]):
        *labels, base = point_labels(data, np.vstack([x, reference]))
        labels = [
            f"{label} vs {base.removeprefix(data.covariates.names[0])[1:]}" for label in labels
        ]
        gaps = (linked(view, x) - linked(view, reference) for view in views.views.values())
        arrays = [_array(posterior, gap[:, :, 0], comparison=labels) for gap in gaps]
        yield f"log_{ratio}" if ratio else "difference", _by_view(views, arrays)
    for column, values in views.cluster_spreads():
        yield f"sd({safe_name(column.name)})", _array(posterior, values)
    aliased = find_unidentified(posterior.observations, views.roles)
    for column in (c for c in views.roles.playing("adjust") if c.name not in aliased):
        terms, draws, _ = zip(*log_ratios(views, column), strict=True)
        if column.kind != "category":
            yield f"coefficient({safe_name(terms[0])})", _array(posterior, draws[0])
            continue
        levels = [term.removeprefix(f"{column.name}: ") for term in terms]
        name, dims = safe_name(column.name), {f"level({safe_name(column.name)})": levels}
        yield f"coefficient({name})", _array(posterior, np.column_stack(draws), **dims)


def _users(posterior: Posterior) -> Named:
    """Yield the variables of a user's model and any hyperparameters, but no term's arrays."""
    own = {posterior.prefix + name for name in (*posterior.names, *posterior.derived)}
    stats = map(str, posterior.idata["sample_stats"].data_vars)
    prefixes = {name.removesuffix(CHECKSUM) for name in stats if name.endswith(CHECKSUM)}
    others = tuple(prefixes - {posterior.prefix, ""})
    trace = posterior.idata["posterior"].to_dataset()
    for name in sorted(map(str, trace), key=lambda name: trace[name].size):
        if name not in own and not (name.startswith(others) and trace[name].ndim > 2):
            clashes = {"point", "curve", "class"} & set(trace[name].dims)
            yield name, trace[name].rename({dim: f"{dim}_of_model" for dim in clashes})
