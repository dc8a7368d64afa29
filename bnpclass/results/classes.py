"""Results of a fit of several classes. `for_class` lets any other result speak of one of them."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import xarray as xr

from bnpclass.base.limits import check_array_size
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inputs.columns import label_text, listing
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import Draws, blocks
from bnpclass.results.curves import point_coords


def class_labels(data: Observations) -> tuple[Any, ...]:
    """Return the classes in the order of the results. Of two, the event comes last."""
    if data.labels is not None:
        return data.classes
    if len(data.classes) == 2:
        is_reversed = label_text(data.classes[0]).casefold() == data.positive.casefold()
        return data.classes[::-1] if is_reversed else data.classes
    usual = {"1": (0, 1), "True": (False, True), "yes": ("no", "yes")}
    return usual.get(data.positive, (f"not {data.positive}", data.positive))


def for_class(posterior: Posterior, label: Any) -> Posterior:
    """Return the posterior of one class's probability, as if the outcome were it or another."""
    data = posterior.observations
    texts = [label_text(one) for one in data.classes]
    if label is None or label_text(label) not in texts:
        raise ValueError(f"Say which class with label=, one of {listing(data.classes, 20)}.")
    index = texts.index(label_text(label))
    family = replace(posterior.family, focus=index)  # type: ignore[call-arg]
    observations = replace(data.for_class(index), labels=None, classes=())
    return replace(posterior, family=family, observations=observations)


def n_outputs(posterior: Posterior) -> int:
    """Return the length of the last axis of `outputs`."""
    data = posterior.observations
    return 1 if data.labels is None else len(data.classes)


def outputs(posterior: Posterior, draws: Draws, x: np.ndarray) -> np.ndarray:
    """Return f or, with several classes, their probabilities, by draw, point and output."""
    family: Any = posterior.family
    if posterior.observations.labels is None:
        return family.evaluate(draws, x)[:, :, None]
    return family.probabilities(draws, x)


def in_blocks(posterior: Posterior, x: np.ndarray) -> Iterator[tuple[slice, np.ndarray]]:
    """Yield blocks of points with all draws of their `outputs`."""
    for block in blocks(len(x), posterior.n_draws * n_outputs(posterior)):
        yield block, outputs(posterior, posterior.draws, x[block])


def mean(posterior: Posterior, x: np.ndarray) -> np.ndarray:
    """Return the posterior mean, with a column per class if there are several."""
    if posterior.observations.labels is None:
        return posterior.mean(x)
    result = np.empty((len(x), n_outputs(posterior)))
    for block, probabilities in in_blocks(posterior, x):
        result[block] = probabilities.mean(axis=0)
    return result


def curve(posterior: Posterior, x: np.ndarray, ci_prob: float) -> xr.Dataset:
    """Return each class's mean and pointwise band."""
    ends, table = interval_probabilities(ci_prob), np.empty((3, len(x), n_outputs(posterior)))
    for block, probabilities in in_blocks(posterior, x):
        table[0, block] = probabilities.mean(axis=0)
        table[1:, block] = np.quantile(probabilities, ends, axis=0)
    columns = zip(("mean", "lower", "upper"), table, strict=True)
    return xr.Dataset(
        {name: (("point", "class"), values) for name, values in columns},
        coords=_coords(posterior, x),
        attrs={"ci_prob": ci_prob},
    )


def curve_draws(posterior: Posterior, x: np.ndarray) -> xr.DataArray:
    """Return the probabilities over chain, draw, point and class."""
    shape = posterior.n_draws, len(x), n_outputs(posterior)
    check_array_size(
        "{:,} draws at {:,} points in {} classes".format(*shape),
        int(np.prod(shape)),
        "Ask for fewer points, or use predict() or curve(), which work in pieces.",
    )
    values, trace = np.empty(shape), posterior.idata["posterior"]
    for block, probabilities in in_blocks(posterior, x):
        values[:, block] = probabilities
    return xr.DataArray(
        values.reshape(*posterior.shape, *shape[1:]),
        dims=("chain", "draw", "point", "class"),
        coords={"chain": trace["chain"], "draw": trace["draw"], **_coords(posterior, x)},
        name="f",
    )


def pointwise(posterior: Posterior) -> Iterator[tuple[slice, np.ndarray, np.ndarray]]:
    """Yield blocks of rows, with the classes' probabilities and one copy's log likelihood."""
    data = posterior.observations
    for block, probabilities in in_blocks(posterior, data.x):
        seen = np.take_along_axis(probabilities, data.outcomes[None, block, None], axis=2)
        yield block, probabilities, np.log(seen[:, :, 0].clip(np.finfo(float).tiny))


def draw_classes(rng: np.random.Generator, probabilities: np.ndarray) -> np.ndarray:
    """Draw an index into the last axis."""
    levels = rng.random((*probabilities.shape[:-1], 1))
    return (levels >= probabilities[..., :-1].cumsum(axis=-1)).sum(axis=-1)


def _coords(posterior: Posterior, x: np.ndarray) -> dict[str, Any]:
    return point_coords(posterior, x) | {"class": list(posterior.observations.classes)}
