"""A second sum of the same terms, for a likelihood whose rival cause has a predictor of its own.

The two posteriors are independent. Their chains run side by side, so that a draw holds both.
"""

from collections.abc import Callable

import numpy as np

from bnpclass.additive.walk import AdditiveWalk
from bnpclass.engine.kernel import State
from bnpclass.likelihoods.likelihood import RIVAL

Start = Callable[[np.random.Generator], AdditiveWalk]


class CompetingWalk:
    """A `Walk`. Its rates of acceptance are those of the first cause."""

    def __init__(self, own: Start, rival: Start, rng: np.random.Generator) -> None:
        self.own, self.rival = own(rng), rival(rng)
        self.stat_names = self.own.stat_names

    def step(self, tune: bool) -> list[float]:
        logp, *rates = self.own.step(tune)
        return [logp + self.rival.step(tune)[0], *rates]

    @property
    def state(self) -> State:
        state = self.own.state
        state |= {RIVAL + name: value for name, value in self.rival.variables.items()}
        if "baselines" in state:
            own, rival = (walk.family.recipe.rest(*walk.place) for walk in (self.own, self.rival))
            nodes, masses = (
                (state["baselines"], state["baseline_shares"]),
                self.own.kernel.parts.masses,
            )
            state[RIVAL + "baselines"] = _at_nodes(*nodes, own, rival, masses)
        return state


def _at_nodes(
    nodes: np.ndarray, shares: np.ndarray, own: np.ndarray, rival: np.ndarray, masses: np.ndarray
) -> np.ndarray:
    """Return the mean and sd of the rival's baselines, among the rows nearest to each node."""
    used = np.flatnonzero(shares)
    index = used[((nodes[used[1:]] + nodes[used[:-1]]) / 2).searchsorted(own)]
    sums = np.array([np.bincount(index, masses * rival**power, len(nodes)) for power in range(3)])
    held = np.flatnonzero(sums[0])  # a node that is nearest to no row follows its neighbors
    means, squares = sums[1:, held] / sums[0, held]
    deviations = np.sqrt((squares - means**2).clip(0))
    return np.array([np.interp(nodes, nodes[held], each) for each in (means, deviations)])
