"""A user's model as the engine's target, with its intercept moving together with the term.

f averages zero over all rows. Where the data pin down only some of them, as when counts are large
in one stretch and zero in another, any change of f needs the opposite change of the intercept, and
taking turns with NUTS would all but stop the chain.
"""

from copy import copy
from typing import NamedTuple

import numpy as np

from bnpclass.engine.kernel import Kernel, State
from bnpclass.graph.conditional import Evaluate
from bnpclass.likelihoods.likelihood import Target

_DIFFERENCE = 1e-3  # the step of the finite differences, as a share of the term's sigma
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


class ModelTarget(Target):
    """With an intercept, the kernel's f includes its distance from its center, now `level`."""

    def __init__(
        self,
        rng: np.random.Generator,
        evaluate: Evaluate,
        kernel: Kernel,
        intercept: Intercept | None,
        level: float,
    ) -> None:
        self.rng, self.evaluate, self.kernel, self.intercept = rng, evaluate, kernel, intercept
        self.key, self.level, self.proposed = intercept.key if intercept else None, level, level

    def given(self, state: State) -> "ModelTarget":
        result = copy(self)
        result.proposed = self.kernel.intercept(state)
        return result

    def logp(self, f: np.ndarray) -> float:
        """The intercept's true prior takes the place of the Normal that the kernel has."""
        values = self.evaluate(f - self.proposed, self.key, self.proposed - self.level)
        if self.intercept is None:
            return float(values.logp)
        return float(values.logp + values.rest) + (self.proposed / self.intercept.scale) ** 2 / 2

    def derivatives(self, f: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Random signs make the curvature right on average even where rows are not separable."""
        shift = np.copysign(_DIFFERENCE * self.scale, self.rng.random(len(f)) - 0.5)
        below, above = (
            self.evaluate(at, self.key, -self.level).gradient for at in (f - shift, f + shift)
        )
        return (below + above) / 2, (below - above) / (2 * shift)
