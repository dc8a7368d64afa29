"""Finding the user's intercept, so that it can move together with a term.

f averages zero over all rows. Where the data pin down only some of them, as when counts are large
in one stretch and zero in another, any change of f needs the opposite change of the intercept, and
taking turns with NUTS would all but stop the chain.
"""

from typing import NamedTuple

import numpy as np

from bnpclass.graph.conditional import Evaluate

_WIDEST = 100.0  # in units of the term's sigma: the proposal's sd under a flat prior


class Intercept(NamedTuple):
    """A value variable, and a Normal approximation to the prior of its mean."""

    key: str
    center: float
    scale: float


def find_intercept(
    evaluate: Evaluate, values: dict[str, np.ndarray], f: np.ndarray, sigma: float
) -> Intercept | None:
    """Return the least constrained variable for which adding a constant is like adding it to f.

    The choice affects only the proposals, which are always checked against the true logp.
    """
    found, here = [], evaluate(f)
    for key, value in values.items():
        if value.dtype.kind != "f" or not value.size:
            continue
        below, above = (evaluate(f - shift, key, shift) for shift in (-sigma, sigma))
        tolerance = 1e-6 * abs(here.gradient).max()
        if not all(abs(at.gradient - here.gradient).max() < tolerance for at in (below, above)):
            continue
        slope, bend = (above.rest - below.rest) / 2, 2 * here.rest - above.rest - below.rest
        if np.isfinite(bend):
            bend = max(float(bend), _WIDEST**-2)
            found.append(Intercept(key, value.mean() + sigma * slope / bend, sigma / bend**0.5))
    return max(found, key=lambda intercept: intercept.scale, default=None)
