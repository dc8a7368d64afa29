"""Where the curve is lowest or highest."""

import numpy as np
import pandas as pd

from bnpclass.inference.posterior import Posterior, evenly_spaced, interval_probabilities
from bnpclass.partitions.family import blocks
from bnpclass.results.effects import linked

_N_POINTS = 300
_TAIL = 0.01  # of the trials, at either end
PLACES = ["median", "lower", "upper"]


def extreme(posterior: Posterior, name: str, ci_prob: float) -> pd.DataFrame:
    """Return a row for the "minimum" or the "maximum" of one curve, found in each draw."""
    low, high = interval_probabilities(ci_prob)
    x, sign = _grid(posterior, name), 1 if name == "minimum" else -1
    first, last, values = np.empty((3, posterior.n_draws))
    for block in blocks(posterior.n_draws, len(x)):
        draws = {key: array[block] for key, array in posterior.draws.items()}
        if posterior.likelihood.has_rival:  # then the risk need not follow the predictor
            f = sign * posterior.family.evaluate(draws, x[:, None])
        else:
            f = sign * linked(posterior, x[:, None], draws)[:, :, 0]
        least = f.min(axis=1, keepdims=True)
        is_least = f - least <= 1e-12 * (1 + abs(least))
        starts, ends = is_least.argmax(axis=1), -1 - is_least[:, ::-1].argmax(axis=1)
        first[block], last[block] = x[starts], x[ends]
        used, index = np.unique(starts, return_inverse=True)
        values[block] = posterior.family.evaluate(draws, x[used, None])[range(len(f)), index]
    # A draw may be level along a stretch, all of which the interval must then count.
    places = [
        np.median(first + (last - first) / 2),
        np.quantile(first, low, method="lower"),
        np.quantile(last, high, method="higher"),
    ]
    decode = posterior.observations.covariates.decode
    columns = {key: decode([place]) for key, place in zip(PLACES, places, strict=True)}
    table = pd.DataFrame(columns, index=pd.Index([name], name="kind"))
    table[["value", "value_lower", "value_upper"]] = np.quantile(values, [[0.5, low, high]])
    table["probability_edge"] = np.mean((first == x[0]) | (last == x[-1]))
    table.attrs["ci_prob"] = ci_prob
    return table


def _grid(posterior: Posterior, name: str) -> np.ndarray:
    """Return points that follow both the data and their range, less wild values and thin tails.

    A curve is so uncertain at a few outlying rows that most draws would have an extreme there.
    """
    data, family = posterior.observations, posterior.family
    covariates = data.covariates
    if data.x.shape[1] > 1 or covariates.is_pairwise or covariates.is_indicator.any():
        raise ValueError(
            f"{name}() needs one covariate of numbers or dates. Fit with that one as x and any "
            "others in adjust=, or compare points with contrast()."
        )
    observed = np.unique(data.x[(data.trials > 0) & ~np.isnan(data.x[:, 0]), 0])
    axis = family.require_axis(name) if family.is_line else None
    if axis and axis.tame:
        observed = observed[observed == observed.clip(axis.tame[0], axis.tame[1])]
    if len(observed) > 2:
        values = np.nan_to_num(data.x[:, 0], nan=np.median(observed))
        ends = np.quantile(values, [_TAIL, 1 - _TAIL], weights=data.trials, method="inverted_cdf")
        common = observed[observed == observed.clip(*ends)]
        observed = common if len(common) > 2 else observed
    if len(observed) < 2:
        raise ValueError(f"{name}() needs data at two or more values of {covariates.names[0]!r}.")
    even = axis.spaced(_N_POINTS) if axis else np.linspace(observed[0], observed[-1], _N_POINTS)
    anchors = observed[evenly_spaced(len(observed), _N_POINTS)]
    return np.union1d(anchors, even.clip(*observed[[0, -1]]))
