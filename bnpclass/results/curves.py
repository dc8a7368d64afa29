"""The curve f at given points, as labelled arrays. Several outputs add the dimension `class`."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from bnpclass.base.limits import check_array_size
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.partitions.family import Draws, blocks
from bnpclass.results.levels import category_labels


def n_outputs(posterior: Posterior) -> int:
    """Return the number of means that a row has."""
    return posterior.likelihood.n_outputs(posterior.observations)


def in_blocks(
    posterior: Posterior, x: np.ndarray, draws: Draws | None = None
) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield blocks of points, with their means by draw, point and output."""
    draws = draws or posterior.draws
    for block in blocks(len(x), len(draws[posterior.family.count_name]) * n_outputs(posterior)):
        yield block, posterior.family.outputs(draws, x[block])


def mean(posterior: Posterior, x: np.ndarray, draws: Draws | None = None) -> np.ndarray:
    """Return the mean of the posterior or of some draws, with a column per output if several."""
    if n_outputs(posterior) == 1:
        return posterior.mean(x) if draws is None else posterior.family.mean(draws, x)
    result = np.empty((len(x), n_outputs(posterior)))
    for block, f in in_blocks(posterior, x, draws):
        result[block] = f.mean(axis=0)
    return result


def curve(posterior: Posterior, x: np.ndarray, ci_prob: float) -> xr.Dataset:
    """Return the mean and the pointwise band."""
    ends, table = interval_probabilities(ci_prob), np.empty((3, len(x), n_outputs(posterior)))
    if n_outputs(posterior) == 1:  # a family may know its mean better than its draws show it
        table[:, :, 0] = posterior.mean(x), *posterior.band(x, ci_prob)
    else:
        for block, f in in_blocks(posterior, x):
            table[:, block] = f.mean(axis=0), *np.quantile(f, ends, axis=0)
    columns = zip(("mean", "lower", "upper"), table, strict=True)
    arrays = {name: labelled(posterior, x, values) for name, values in columns}
    return xr.Dataset(arrays, attrs={"ci_prob": ci_prob})


def curve_draws(posterior: Posterior, x: np.ndarray) -> xr.DataArray:
    """Return f over chain, draw and point."""
    shape, trace = (len(x), n_outputs(posterior)), posterior.idata["posterior"]
    check_array_size(
        f"{posterior.n_draws:,} draws at {len(x):,} points"
        + f" in {shape[1]} classes" * (shape[1] > 1),
        posterior.n_draws * shape[0] * shape[1],
        "Ask for fewer points, or use predict() or curve(), which work in pieces.",
    )
    values = np.empty((posterior.n_draws, *shape))
    for block, f in in_blocks(posterior, x):
        values[:, block] = f
    samples = {name: trace[name] for name in ("chain", "draw")}
    return labelled(posterior, x, values.reshape(*posterior.shape, *shape), **samples).rename("f")


def labelled(posterior: Posterior, x: np.ndarray, values: Any, **leading: Any) -> xr.DataArray:
    """Label an array over the `leading` dimensions, points and outputs."""
    dims, coords = [*leading, "point"], leading | _point_coords(posterior, x)
    if values.shape[-1] == 1:
        return xr.DataArray(values[..., 0], coords, dims)
    classes = list(posterior.observations.classes)
    return xr.DataArray(values, coords | {"class": classes}, [*dims, "class"])


def _point_coords(posterior: Posterior, x: np.ndarray) -> dict[str, Any]:
    """Return the coordinates along `point`: one covariate's values go in `x`."""
    covariates = posterior.observations.covariates
    if covariates.is_pairwise:
        return {"point": range(len(x))}
    if len(covariates.names) > 1 or covariates.is_indicator.any():
        labels = category_labels(covariates, x)
        if len(covariates.names) == 1:
            labels = {"x": labels[covariates.names[0]]}
        # A label may not take the name of a dimension or of a result.
        free = labels.keys() - {"chain", "draw", "point", "mean", "lower", "upper", "f", "median"}
        return {"point": range(len(x))} | {n: ("point", labels[n]) for n in labels if n in free}
    values = ("point", covariates.decode(x[:, 0]), {"long_name": covariates.names[0]})
    return {"point": range(len(x)), "x": values}
