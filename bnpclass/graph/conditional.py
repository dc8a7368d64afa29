"""All that the rest of a model says about one term, as a compiled function of its f."""

from typing import Any, NamedTuple, Protocol

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bnpclass.graph.data import check_whole_data, substitute, unlabelled
from bnpclass.graph.latent_terms import LatentTerm, predictors
from bnpclass.graph.stepping import Point
from bnpclass.graph.units import check_units


class Values(NamedTuple):
    """The parts of the model's logp at one f."""

    logp: np.ndarray  # of the factors that hold f
    gradient: np.ndarray  # of those, with respect to f
    rest: np.ndarray  # the logp of the other factors that share a variable with them


class Evaluate(Protocol):
    def __call__(self, f: np.ndarray, key: str | None = None, shift: float = 0.0) -> Values:
        """Evaluate at f, with `shift` added to the value variable named `key`."""


class Conditional:
    """The factors of the model's logp that bear on a term, with an input for each term's f."""

    def __init__(self, term: LatentTerm, compile_kwargs: dict[str, Any] | None) -> None:
        model, factors = term.model, list(map(unlabelled, term.model.logp(sum=False)))
        copies = predictors(factors)
        inputs = {op: pt.dvector(op.label) for op in (term.op, *(c.owner.op for c in copies))}
        factors = substitute(factors, {copy: inputs[copy.owner.op] for copy in copies})
        parents = {factor: set(ancestors([factor])) for factor in factors}
        f = inputs.pop(term.op)
        own = [factor for factor in factors if f in parents[factor]]
        shared = set(ancestors(own)).intersection(model.value_vars)
        rest = [factor for factor in factors if factor not in own and shared & parents[factor]]
        check_whole_data(own)
        check_units(term)
        logp = rewrite_pregrad(_total(own))  # or the gradient of a saturated logit is NaN
        outputs = [logp, _gradient(logp, f, term.name), _total(rest)]
        needed = set(ancestors(outputs))
        self.shared = [value.name for value in model.value_vars if value in shared]
        self.values = [value for value in model.value_vars if value in needed]
        self.others = {op: other for op, other in inputs.items() if other in needed}
        self.function = compile_graph(
            [f, *self.values, *self.others.values()],
            outputs,
            on_unused_input="ignore",
            **compile_kwargs or {},
        )
        self.function.trust_input = True

    @property
    def is_changing(self) -> bool:
        """Whether other variables enter."""
        return bool(self.values or self.others)

    def at(self, point: Point, f_by_op: dict[Any, np.ndarray]) -> Evaluate:
        """Hold the other variables, and the other terms' f, at their present values."""
        held = {value.name: np.asarray(point[value.name], value.dtype) for value in self.values}
        others = [f_by_op[op] for op in self.others]

        def evaluate(f: np.ndarray, key: str | None = None, shift: float = 0.0) -> Values:
            values = held if key is None else held | {key: shifted(held[key], shift)}
            return Values(*self.function(f, *values.values(), *others))

        return evaluate


def shifted(value: np.ndarray, shift: float) -> np.ndarray:
    """Add a number to a value, which stays an array of its own type."""
    return np.asarray(value + shift, dtype=value.dtype)


def _total(factors: list[TensorVariable]) -> TensorVariable:
    return sum((factor.sum() for factor in factors), start=pt.constant(np.float64(0)))


def _gradient(logp: TensorVariable, f: TensorVariable, name: str) -> TensorVariable:
    try:
        return pt.grad(logp, f, disconnected_inputs="ignore")
    except (NullTypeGradError, NotImplementedError) as error:
        raise ValueError(
            f"The model's logp has no gradient with respect to {name!r}, and the step that "
            "samples it steers by that gradient. Write the likelihood with PyTensor's own "
            f"operations, or give your Op a gradient. ({error})"
        ) from error
