"""All that the rest of a model says about one term, as a compiled function of its f."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pytensor.tensor as pt
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import rewrite_pregrad
from pytensor.gradient import NullTypeGradError
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bnpclass.graph.data import substitute
from bnpclass.graph.latent_terms import LatentTerm, predictors
from bnpclass.graph.stepping import Point

# The log likelihood and its gradient, at f.
Evaluate = Callable[[np.ndarray], tuple[np.ndarray, np.ndarray]]


class Conditional:
    """The factors of the model's logp that hold a term, with an input in place of each term's f."""

    def __init__(self, term: LatentTerm, compile_kwargs: dict[str, Any] | None) -> None:
        factors = [
            factor
            for factor in term.model.logp(sum=False)
            if any(copy.owner.op is term.op for copy in predictors([factor]))
        ]
        copies = predictors(factors)
        self.others = {copy.owner.op: None for copy in copies if copy.owner.op is not term.op}
        inputs = {op: pt.dvector(op.label) for op in (term.op, *self.others)}
        factors = substitute(factors, {copy: inputs[copy.owner.op] for copy in copies})
        logp = sum((factor.sum() for factor in factors), start=pt.constant(np.float64(0)))
        logp = rewrite_pregrad(logp)  # or the gradient of a saturated logit is NaN
        outputs = [logp, _gradient(logp, inputs[term.op], term.name)]
        needed = set(ancestors(outputs))
        self.values = [value for value in term.model.value_vars if value in needed]
        self.function = compile_graph(
            [*inputs.values(), *self.values],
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
        held = [f_by_op[op] for op in self.others]
        held += [np.asarray(point[value.name], dtype=value.dtype) for value in self.values]
        return lambda f: self.function(f, *held)


def _gradient(logp: TensorVariable, f: TensorVariable, name: str) -> TensorVariable:
    try:
        return pt.grad(logp, f, disconnected_inputs="ignore")
    except (NullTypeGradError, NotImplementedError) as error:
        raise ValueError(
            f"The model's logp has no gradient with respect to {name!r}, and the step that "
            "samples it steers by that gradient. Write the likelihood with PyTensor's own "
            f"operations, or give your Op a gradient. ({error})"
        ) from error
