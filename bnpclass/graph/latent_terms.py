"""Terms on the link scale: the Op for f, and finding such terms in a model."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable

from bnpclass.graph.counts import interpret
from bnpclass.graph.data import with_stored
from bnpclass.graph.distributions import role_of
from bnpclass.graph.ops import FamilyOp, Remembering
from bnpclass.graph.terms import BaseTerm
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.table import likelihood_of
from bnpclass.partitions.family import State
from bnpclass.terms.pieces import slots
from bnpclass.terms.pieces.prior import PiecePrior


class Predictor(Remembering, FamilyOp):
    """f on the link scale at each row, from `x` and the term's variables.

    PyMC copies a node into every factor of the logp. All copies keep this one Op, which so
    identifies the term.
    """

    dtype = "float64"
    family: Any
    label: str  # the name of f or, if f is the log odds of our own outcome, of that
    prefix: str  # of the variables and the statistics
    is_latent: bool
    table: PiecePrior | None  # if the term is a sum of pieces

    def compute(self, *inputs: np.ndarray) -> np.ndarray:
        values, count_name = dict(zip(self.names, inputs[1:], strict=True)), self.family.count_name
        values[count_name] = self.held_count(values[count_name])
        draws = {name: np.array([value]) for name, value in self.from_variables(values).items()}
        if self.is_latent:
            return self.family.evaluate(draws, self.matrix(inputs[0]))[0]
        [f] = self.family.predictors(draws, self.family.recipe.complete(self.matrix(inputs[0])))
        return f if self.outputs else f[:, 0]

    @property
    def outputs(self) -> tuple[int, ...]:
        n_outputs = likelihood_of(self.observations).n_outputs(self.observations)
        return (n_outputs,) * (n_outputs > 1)

    def from_variables(self, values: State) -> State:
        """Return the model's variables as the family reads them."""
        if self.table is None:
            return values
        priors, values = (
            self.family.recipe.coefficients,
            {"fixed_coefficients": np.zeros(0)} | values,
        )
        return slots.from_variables(self.table, values | priors.scatter(priors.gather(values)))

    def to_variables(self, rng: np.random.Generator, values: State) -> State:
        """Invert `from_variables`."""
        if self.table is None:
            return values
        return slots.to_variables(rng, self.family.recipe.coefficients.dress(rng, values))

    def __str__(self) -> str:
        return f"Predictor{{{self.label}}}"


@dataclass(frozen=True, eq=False)
class LatentTerm(BaseTerm):
    """One call of `prior`, or of `likelihood` for a prior on the log odds."""

    f: TensorVariable | None  # None once `pm.do` has replaced it

    @property
    def name(self) -> str:
        return self.op.label

    @property
    def prefix(self) -> str:
        return self.op.prefix

    @property
    def data(self) -> list[TensorVariable]:
        return [self.x] if self.outcome is None else super().data

    @property
    def has_blocks(self) -> bool:
        """Whether the count adds up several sums of pieces, each with its own prior."""
        return self.op.table is not None and len(self.op.table.log_counts) > 1

    def read(self, stored: Mapping[Any, Any] | None = None) -> Observations:
        if self.outcome is not None:
            return super().read(stored)
        [x] = interpret([], with_stored([self.x], stored or {}))()
        return without_outcome(self.op.observations, self.op.matrix(x))

    def check(self) -> None:
        super().check()
        if self.has_blocks and self.count not in self.model.free_RVs:
            raise ValueError(
                f"The count of {self.name!r} adds up several sums of pieces, so pm.do and "
                f"pm.observe cannot fix it. Give the prior a whole number in "
                f"{self.family.count_name}=."
            )
        self.check_dependents(self.f if self.outcome is None else self.outcome)


def without_outcome(observations: Observations, x: np.ndarray) -> Observations:
    """Return rows for a latent term, which count as one trial each and have no events."""
    zeros = np.zeros(len(x), dtype=np.int64)
    return replace(observations, x=x, successes=zeros, trials=zeros + 1)


def find_latent_terms(model: pm.Model) -> list[LatentTerm]:
    """Return the model's terms on the link scale, in order."""
    roles = [role_of(rv) for rv in model.free_RVs]
    graphs = [*model.basic_RVs, *model.deterministics, *model.potentials]
    outputs = {value.owner.op: value for value in predictors(graphs)}
    terms = []
    for op in dict.fromkeys(role for role in roles if isinstance(role, Predictor)):
        f, outcome = outputs.get(op), model.named_vars.get(op.label)
        x = pt.constant(op.observations.x) if f is None else f.owner.inputs[0]
        variables = {name: model.named_vars[op.prefix + name] for name in op.names}
        if op.is_latent or outcome not in model.observed_RVs:
            outcome = None
        terms.append(LatentTerm(model, op, x, variables, outcome, f))
    return terms


def predictors(graphs: list[TensorVariable]) -> list[TensorVariable]:
    """Return every copy of every term's f in some graphs."""
    nodes = (value for value in ancestors(graphs) if value.owner)
    return [value for value in nodes if isinstance(value.owner.op, Predictor)]
