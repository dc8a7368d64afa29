"""The prior on the number of jumps or cells, as a table of log probabilities."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.distributions.shape_utils import change_dist_size
from pymc.printing import str_for_dist
from pymc.pytensorf import compile as compile_graph
from pymc.pytensorf import rvs_in_graph
from pytensor.compile.mode import Mode
from pytensor.graph.replace import vectorize_graph
from pytensor.graph.traversal import toposort
from pytensor.raise_op import CheckAndRaise
from pytensor.tensor import TensorVariable
from pytensor.tensor.elemwise import DimShuffle, Elemwise
from scipy.special import logsumexp

from bnpclass.base.limits import MAX_COUNT
from bnpclass.base.records import Record
from bnpclass.partitions.family import Family

HYPERPRIOR_DRAWS = 1000
_WIDE_CAPACITY = 500
_MOST_SHOWN = 10  # of a vector's values
_WIDER = {"int8": "int64", "int16": "int64", "float32": "float64"}


@dataclass(frozen=True, eq=False)
class CountTable(Record):
    """A prior on the count, as numbers that can be saved."""

    log_probabilities: np.ndarray  # from a count of zero
    description: str
    has_hyperprior: bool = False  # if so, the table is a Monte Carlo average over it

    @classmethod
    def geometric(cls, start: int, p: float = 0.5) -> "CountTable":
        """Return P(start + m) = p (1 - p)**m."""
        steps = np.arange(MAX_COUNT + 2) - start
        table = np.where(steps < 0, -np.inf, np.log(p) + steps * np.log1p(-p))
        return cls(table, f"geometric from {start} (p={p:g})")

    @classmethod
    def from_dist(cls, dist: TensorVariable) -> "CountTable":
        """Tabulate a PyMC distribution, averaging over its hyperpriors if it has any."""
        description = describe(dist)
        if not hyperpriors(dist):
            return cls(interpret([], log_prior_graph(dist, MAX_COUNT + 2))(), description)
        draw_table = interpret([], log_prior_graph(dist, 2 * _WIDE_CAPACITY))
        try:
            tables = [draw_table() for _ in range(HYPERPRIOR_DRAWS)]
        except NotImplementedError as error:
            raise ValueError(
                f"The hyperpriors of {description} cannot be drawn from. Use proper ones."
            ) from error
        return cls(logsumexp(tables, axis=0) - np.log(HYPERPRIOR_DRAWS), description, True)

    def head(self, length: int) -> np.ndarray:
        """Return the first `length` log probabilities."""
        table = self.log_probabilities[:length]
        return np.pad(table, (0, length - len(table)), constant_values=-np.inf)

    def quantile(self, tail: float) -> int:
        """Return the least count with at most `tail` above it, or the table's length."""
        return int(np.searchsorted(np.cumsum(np.exp(self.log_probabilities)), 1 - tail))

    def reach(self) -> int:
        """Return a count that the prior hardly passes. A long tail is cut earlier."""
        if self.has_hyperprior:
            return min(self.quantile(1e-6), max(_WIDE_CAPACITY, 2 * self.quantile(0.5)))
        return min(self.quantile(1e-9), max(self.quantile(1e-4), _WIDE_CAPACITY))

    def dist(self) -> TensorVariable:
        """Return the table as a PyMC distribution."""
        return pm.Categorical.dist(logit_p=self.log_probabilities)


def fresh_copy(dist: TensorVariable) -> TensorVariable:
    """Clone a `.dist()`, which registering would rename, with a random stream of its own."""
    return change_dist_size(dist, ())


def check_count_dist(name: str, dist: Any) -> None:
    """Require one discrete PyMC distribution."""
    if not (isinstance(dist, TensorVariable) and dist.owner and dist in rvs_in_graph(dist)):
        raise TypeError(
            f"{name} must be a whole number or a PyMC distribution such as pm.Poisson.dist(3), "
            f"not {dist!r}."
        )
    if dist.ndim != 0 or not dist.dtype.startswith("int"):
        raise ValueError(f"{name} needs a discrete scalar distribution, not {describe(dist)}.")


def hyperpriors(dist: TensorVariable) -> set[TensorVariable]:
    """Return the named random variables that a distribution's parameters depend on."""
    return {variable for variable in rvs_in_graph(dist.owner.inputs) if variable.name}


def log_prior_graph(count: TensorVariable, length: int) -> TensorVariable:
    """Return the graph of log P(count = k) for k below `length`."""
    value = pt.scalar(dtype="int64")
    table = vectorize_graph(_widened(pm.logp(count, value)), {value: pt.arange(length)})
    if rvs_in_graph(table) - rvs_in_graph(list(hyperpriors(count))):
        raise ValueError(
            "A parameter of the prior on the count is itself a .dist(). Give a hyperprior a name "
            'in a model, as in p = pm.Beta("p", 2, 2), and pass that variable.'
        )
    return table


def _widened(graph: TensorVariable) -> TensorVariable:
    """Rebuild a graph to compute in 64 bits.

    PyTensor 2 holds 3 as int8 and 0.5 as float32, and takes their logs to seven digits only.
    """
    rebuilt: dict[TensorVariable, TensorVariable] = {}
    for node in toposort([graph], blockers=rvs_in_graph(graph)):
        inputs = [rebuilt.get(value, value) for value in node.inputs]
        if isinstance(node.op, Elemwise):
            inputs = [value.astype(_WIDER.get(value.dtype, value.dtype)) for value in inputs]
        elif not isinstance(node.op, CheckAndRaise | DimShuffle):  # others may have a fixed dtype
            inputs = [
                new if new.type == old.type else new.astype(old.dtype)
                for new, old in zip(inputs, node.inputs, strict=True)
            ]
        outputs = node.clone_with_new_inputs(inputs, strict=False).outputs
        rebuilt.update(zip(node.outputs, outputs, strict=True))
    return rebuilt.get(graph, graph)


def interpret(inputs: Sequence[TensorVariable], outputs: Any) -> Callable[..., Any]:
    """Return a function for a small graph. Compiling would take far longer than running it."""
    function = compile_graph(
        inputs, outputs, mode=Mode("py", None), random_seed=0, on_unused_input="ignore"
    )
    return _Quiet(function)


@dataclass(frozen=True)
class _Quiet:
    """A logp graph computes both sides of each switch, and NumPy warns about the unused one."""

    function: Callable[..., Any]

    def __call__(self, *values: Any) -> Any:
        with np.errstate(all="ignore"):
            return self.function(*values)


def describe(dist: TensorVariable) -> str:
    """Name a distribution and its parameters, as PyMC prints them but with all fixed values."""
    name = str(str_for_dist(dist, include_params=False)).split("~")[-1].strip()
    node = dist.owner
    if getattr(node.op, "extended_signature", True) is None:
        parameters = [value for value in node.inputs if isinstance(value, TensorVariable)]
    else:
        parameters = node.op.dist_params(node)
    return f"{name}({', '.join(map(describe_value, parameters))})"


def describe_value(value: TensorVariable) -> str:
    """Show a fixed number or vector, a random variable, or what an expression is a function of."""
    while value.owner and isinstance(value.owner.op, DimShuffle):
        [value] = value.owner.inputs
    if value in (parents := rvs_in_graph(value)):
        return str(value.name or describe(value))
    if parents:
        return f"f({', '.join(sorted(map(describe_value, parents)))})"
    shown = [f"{number:.3g}" for number in np.ravel(interpret([], value)())]
    if len(shown) > _MOST_SHOWN:
        shown[_MOST_SHOWN - 2 : -1] = ["..."]
    return shown[0] if len(shown) == 1 else f"[{', '.join(shown)}]"


def support(family: Family | type[Family], log_prior: np.ndarray) -> tuple[int, int]:
    """Return the least and largest counts allowed."""
    name, min_count = family.count_name, family.min_count
    allowed = np.flatnonzero(log_prior > -np.inf)
    if len(allowed) == 0:
        raise ValueError(
            f"The prior on {name} has no mass from {min_count} to the capacity of "
            f"{len(log_prior) - 1}. Change the prior or raise the capacity."
        )
    if allowed[0] < min_count:
        raise ValueError(
            f"The prior on {name} allows {allowed[0]}, but the least possible is {min_count}. "
            "Use one that starts there, such as pm.Geometric.dist(0.5) or a pm.Truncated one."
        )
    return int(allowed[0]), int(allowed[-1])


def check_connected(family: Family, log_prior: np.ndarray) -> None:
    """Require counts that births and deaths can walk between, if the family has such moves."""
    if family.moves and (np.diff(np.flatnonzero(log_prior > -np.inf)) > 1).any():
        raise ValueError(
            f"The prior on {family.count_name} skips values, which births and deaths cannot cross. "
            "Give every value in between some probability."
        )
