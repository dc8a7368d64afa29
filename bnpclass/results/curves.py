"""The curve f at given points, as labelled arrays."""

from typing import Any

import numpy as np
import xarray as xr

from bnpclass.base.limits import check_array_size
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.covariates import Covariates
from bnpclass.partitions.family import blocks


def points(posterior: Posterior, x: Any) -> np.ndarray:
    """Encode a user's points. None stands for a grid, or for the data if there is no line."""
    return posterior.grid() if x is None else posterior.observations.covariates.encode(x)


def point_coords(posterior: Posterior, x: np.ndarray) -> dict[str, Any]:
    """Return the coordinates along `point`: one covariate's values go in `x`."""
    covariates = posterior.observations.covariates
    if covariates.is_pairwise:
        return {"point": range(len(x))}
    if x.shape[1] > 1 or covariates.is_indicator.any():
        labels = category_labels(covariates, x)
        if len(covariates.names) == 1:
            labels = {"x": labels[covariates.names[0]]}
        # A label may not take the name of a dimension or of a result.
        free = labels.keys() - {"chain", "draw", "point", "mean", "lower", "upper", "f"}
        return {"point": range(len(x))} | {n: ("point", labels[n]) for n in labels if n in free}
    values = ("point", covariates.decode(x[:, 0]), {"long_name": covariates.names[0]})
    return {"point": range(len(x)), "x": values}


def category_labels(covariates: Covariates, x: np.ndarray) -> dict[str, np.ndarray]:
    """Return each categorical covariate's label at encoded points."""
    labels = {}
    for index, column in enumerate(covariates.columns):
        if column.kind == "category":
            flags = x[:, covariates.sources == index]
            codes = np.where(flags.max(axis=1) == 1, flags.argmax(axis=1), -1)
            labels[column.name] = np.array([*column.categories, ""], dtype=object)[codes]
    return labels


def curve(posterior: Posterior, x: np.ndarray, ci_prob: float) -> xr.Dataset:
    """Return the mean and the pointwise band."""
    lower, upper = posterior.band(x, ci_prob)
    columns = {"mean": posterior.mean(x), "lower": lower, "upper": upper}
    return xr.Dataset(
        {name: ("point", values) for name, values in columns.items()},
        coords=point_coords(posterior, x),
        attrs={"ci_prob": ci_prob},
    )


def curve_draws(posterior: Posterior, x: np.ndarray) -> xr.DataArray:
    """Return f over chain, draw and point."""
    check_array_size(
        f"{posterior.n_draws:,} draws at {len(x):,} points",
        posterior.n_draws * len(x),
        "Ask for fewer points, or use predict() or curve(), which work in pieces.",
    )
    values = np.empty((posterior.n_draws, len(x)))
    for block in blocks(len(x), posterior.n_draws):
        values[:, block] = posterior.evaluate(x[block])
    trace = posterior.idata["posterior"]
    return xr.DataArray(
        values.reshape(*posterior.shape, len(x)),
        dims=("chain", "draw", "point"),
        coords={"chain": trace["chain"], "draw": trace["draw"], **point_coords(posterior, x)},
        name="f",
    )
