"""Checked data, arranged for the engine, and the chains that `fit` runs on them."""

from dataclasses import dataclass, replace

import numpy as np

from bnpclass.additive.family import AdditiveFamily, merge_rows
from bnpclass.engine.chain import Chain, Outcome, Tuning, stat_names
from bnpclass.engine.kernel import State
from bnpclass.inputs.observations import Observations
from bnpclass.terms.sum import Sum


def arrange(family: AdditiveFamily, data: Observations) -> tuple[Sum, Outcome]:
    """Merge equal rows, so that neither their order nor weights in place of copies matter."""
    recipe, masses = family.recipe, data.trials + (not data.trials.any())
    is_anchors = recipe.is_anchors(data.x)
    is_anchors = is_anchors and np.allclose(masses / masses.sum(), recipe.masses, atol=0)
    data = replace(data, x=recipe.complete(data.x))
    if family.is_line and not data.trials.any():
        masses = np.ones(len(recipe.anchors), np.int64)
        data = replace(
            data, x=recipe.complete(recipe.anchors), successes=0 * masses, trials=0 * masses
        )
    elif not masses.all():
        data, masses = data.take(masses > 0), masses[masses > 0]
    x, index = merge_rows(data.x if data.sets is None else np.c_[data.x, data.sets])
    x, likelihood = (
        np.ascontiguousarray(x[:, : data.x.shape[1]]),
        type(family.likelihood)(data.coding),
    )
    targets = likelihood.targets(data, index)
    kernel = family.kernel(x, np.bincount(index, masses) if is_anchors else None, data.sets is None)
    kernel.sets = targets[0].sets
    return kernel, Outcome(likelihood, targets)


@dataclass
class AdditiveWalk:
    """A `Walk`. Its chain has the outputs in an order that their labels do not affect."""

    family: AdditiveFamily
    kernel: Sum
    outcome: Outcome
    rng: np.random.Generator

    def __post_init__(self) -> None:
        likelihood, targets = self.outcome
        keys = [target.derivatives(np.zeros(len(self.kernel.x)))[0][:1000] for target in targets]
        self.order, self.stat_names = np.lexsort(np.transpose(keys)), stat_names(self.kernel)
        outcome = Outcome(likelihood, [targets[output] for output in self.order])
        self.chain = Chain(self.rng, self.kernel, outcome, self.kernel.start(self.rng), Tuning())

    def step(self, tune: bool) -> list[float]:
        if not self.chain.tuning.surrogates:
            self.chain.climb()
        return self.chain.draw(tune)

    @property
    def place(self) -> tuple[Sum, State, np.ndarray]:
        """The kernel, its state and the first output's f."""
        state, f = self.latest()
        return self.kernel, state, f[0]

    def latest(self) -> tuple[State, np.ndarray]:
        """Return the draw as the kernel holds it, with its f."""
        return self.chain.state, self.chain.f

    @property
    def state(self) -> State:
        return self.variables | self.family.recipe.derive(*self.place)

    @property
    def variables(self) -> State:
        state = self.latest()[0]
        if len(self.chain.f) > 1:
            slots = np.argsort(np.repeat(self.order, state["counts"]), kind="stable")
            state = state | {
                name: state[name][slots] for name in ("pieces", "coefficients", "centers")
            }
            state |= {name: state[name][self.order.argsort()] for name in ("values", "counts")}
        return self.kernel.leave(self.rng, state) | dict(self.chain.outcome.targets[0].parameters)
