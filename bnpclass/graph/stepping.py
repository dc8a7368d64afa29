"""What our step methods share: reading a term from a point, and starting a chain afresh."""

import warnings
from collections.abc import Sequence
from typing import Any

import numpy as np
from pymc.step_methods.compound import BlockedStep
from pymc.util import get_random_generator
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bnpclass.graph.counts import check_connected, interpret, support
from bnpclass.graph.data import containers
from bnpclass.graph.terms import BaseTerm, checksum
from bnpclass.inputs.observations import Observations
from bnpclass.partitions.family import State

Point = dict[str, np.ndarray]


class Reader:
    """Gives a step a term's data and parameters, read anew whenever they can have changed."""

    def __init__(self, term: BaseTerm, parameters: Sequence[TensorVariable] = ()) -> None:
        term.check()
        term.read()  # before PyMC's check of the start, whose errors say less
        self.family = term.family
        self.term: Any = term
        self.keys = {name: term.model.rvs_to_values[rv].name for name, rv in term.free.items()}
        graphs = term.model.replace_rvs_by_values([term.log_prior(), *parameters])
        needed = set(ancestors(graphs))
        self.inputs = [value for value in term.model.value_vars if value in needed]
        self.evaluate = interpret(self.inputs, graphs)
        self.containers = containers([*term.data, *graphs])
        self.seen: list[np.ndarray] | None = None

    def take_data(self, data: Observations) -> None:
        """Arrange new data for the moves."""
        raise NotImplementedError

    def take_parameters(self, log_prior: np.ndarray, *parameters: np.ndarray) -> None:
        """Keep the count's table, and the values of the constructor's `parameters`."""
        raise NotImplementedError

    def refresh(self, point: Point) -> None:
        values = [container.get_value(borrow=True) for container in self.containers]
        is_new = self.seen is None or list(map(id, values)) != list(map(id, self.seen))
        if is_new:
            self.data = self.term.read()
            self.checksum = checksum(self.data, self.family)
            self.take_data(self.data)
        if is_new or self.inputs:
            table, *parameters = self.evaluate(*(point[value.name] for value in self.inputs))
            self.support = support(self.family, table[:-1])
            check_connected(self.family, table[:-1])
            self.is_cut = table[-1] > -np.inf and self.family.can_grow
            self.take_parameters(table[:-1].astype(float), *parameters)
        self.seen = values

    def state(self, point: Point) -> State:
        state: State = {name: point[key] for name, key in self.keys.items()}
        # The start may lie past the capacity, and a fixed count is not in the point at all.
        low, high = self.support
        count_name = self.family.count_name
        state[count_name] = min(max(int(state.get(count_name, low)), low), high)
        return state

    def write(self, point: Point, state: State, tune: bool) -> None:
        """Put a state in the point, whose order of keys the trace relies on."""
        for name, key in self.keys.items():
            point[key] = np.asarray(state[name], dtype=point[key].dtype)
        if self.is_cut and not tune and state[self.family.count_name] == self.family.capacity:
            warnings.warn(self.family.capacity_warning, stacklevel=1)


def unless_given(drawn: State, keys: dict[str, str], point: Point, default: Point) -> Point:
    """Return the drawn start of each variable for which the user gave no `initvals`."""
    return {
        key: np.asarray(drawn[name], dtype=point[key].dtype)
        for name, key in keys.items()
        if np.array_equal(point[key], default[key])
    }


class RestartingStep(BlockedStep):
    """A step that samples whole terms, and forgets all that it learned at each chain's start."""

    default_blocked = True

    def __new__(cls, *args: Any, **kwargs: Any) -> "RestartingStep":
        if kwargs.get("blocked") is False:
            raise ValueError(
                f"{cls.__name__} moves a term's variables together. Leave out blocked=False."
            )
        return super().__new__(cls, *args, **kwargs)

    def reset_tuning(self) -> None:
        self.tune = True

    def set_rng(self, rng: Any, *lengths: int, **named_lengths: int) -> None:
        # The one call that every driver makes per chain. Only the sequential one resets.
        self.rng = get_random_generator(rng, copy=False)
        self.reset_tuning()

    setup_chain = set_rng  # its name in PyMC 6

    def declare_stats(self, names: list[str]) -> None:
        self.stat_names = names
        self.stats_dtypes = [dict.fromkeys(names, float)]
        self.stats_dtypes_shapes: dict[str, Any] = {name: (float, []) for name in names}
