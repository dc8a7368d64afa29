"""Finding our terms in a PyMC model's graph, and reading their data and parameters."""

import zlib
from collections.abc import Iterator, Mapping
from dataclasses import MISSING, Field, dataclass, fields, is_dataclass, replace
from numbers import Real
from typing import Any

import numpy as np
import pymc as pm
import pytensor.tensor as pt
from pymc.pytensorf import rvs_in_graph
from pytensor.graph.traversal import ancestors
from pytensor.tensor import TensorVariable
from pytensor.tensor.random.basic import BinomialRV

from bnpclass.graph.counts import interpret, log_prior_graph
from bnpclass.graph.data import before_cast, substitute, with_stored
from bnpclass.graph.distributions import PartitionBinomialRV
from bnpclass.graph.ops import FamilyOp
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.reading import read_observations
from bnpclass.partitions.family import Family

CHECKSUM = "data_checksum"
_UNCHECKED = ("capacity", "likelihood_name")  # the trace's shape and the model show them


@dataclass(frozen=True, eq=False)
class BaseTerm:
    """A prior's variables as they stand in a model, which may since have been transformed."""

    model: pm.Model
    op: FamilyOp  # computes f
    x: TensorVariable
    variables: dict[str, TensorVariable]
    outcome: Any  # the binomial variable that `likelihood` added, if it was that call

    @property
    def family(self) -> Any:
        return self.op.family

    @property
    def name(self) -> str:
        """The name that the user gave."""
        return self.outcome.name

    @property
    def count(self) -> TensorVariable:
        return self.variables[self.family.count_name]

    @property
    def free(self) -> dict[str, TensorVariable]:
        """The variables to sample: all, unless the count is fixed."""
        return {name: rv for name, rv in self.variables.items() if rv in self.model.free_RVs}

    @property
    def data(self) -> list[TensorVariable]:
        node = self.outcome.owner
        trials = self.model.named_vars.get("trials", pt.constant(1))  # as the model of a fit has
        trials = node.op.dist_params(node)[0] if isinstance(node.op, BinomialRV) else trials
        return [self.x, before_cast(self.model.rvs_to_values[self.outcome]), trials]

    def given_observed(self, graphs: list[TensorVariable]) -> list[TensorVariable]:
        """Put values in place of variables that are observed, as after `pm.observe`."""
        values = {rv: self.model.rvs_to_values[rv] for rv in self.model.observed_RVs}
        return substitute(graphs, values)

    def log_prior(self) -> TensorVariable:
        """Return the graph of the count's table, up to one past the capacity."""
        length = self.family.capacity + 2
        if self.count in self.model.free_RVs:
            return log_prior_graph(self.count, length)
        fixed = self.model.rvs_to_values.get(self.count, self.count)
        return pt.switch(pt.eq(pt.arange(length), fixed), 0.0, -np.inf)

    def read(self, stored: Mapping[Any, Any] | None = None) -> Observations:
        """Read and check the data as they are now, or as `stored` has them by name."""
        x, y, trials = interpret([], with_stored(self.data, stored or {}))()
        if stored and self.name in stored:
            y = np.asarray(stored[self.name])
        if np.isnan(y).any():
            raise ValueError("y has missing values. Remove those rows.")
        x, trials = self.op.matrix(x), trials.item() if trials.size == 1 else trials
        if not isinstance(self.outcome.owner.op, BinomialRV):
            return self.op.observations.with_outcomes(x, y, trials)
        rows = read_observations(np.arange(len(x)), y, trials=trials, allow_empty=True)
        return replace(rows, x=x)

    def check(self) -> None:
        """Refuse a model that the step would sample wrongly."""
        if rvs_in_graph(self.data):
            raise ValueError(
                f"The x and trials of {self.name!r} must be data, not random variables."
            )
        if fixed := set(self.variables) - set(self.free) - {self.family.count_name}:
            raise ValueError(
                f"Of the variables behind {self.name!r}, only {self.family.count_name} can be "
                f"fixed with pm.do or pm.observe, not {', '.join(sorted(fixed))}."
            )

    def check_dependents(self, gate: Any) -> None:
        """Refuse variables that depend on the term's own by any way but through `gate`."""
        own = {gate, *self.variables.values()}
        for other in [*self.model.basic_RVs, *self.model.potentials]:
            if other in own:
                continue
            for parent in set(self.free.values()).intersection(ancestors([other], blockers=[gate])):
                raise ValueError(
                    f"{other.name!r} depends on {parent.name!r}, but the step samples that "
                    f"through {self.name!r} alone and would ignore it. Put a prior on the count in "
                    f"{self.family.count_name}=, and record functions with pm.Deterministic."
                )


@dataclass(frozen=True, eq=False)
class Term(BaseTerm):
    """One call of `likelihood` for a prior with heights."""

    alpha: TensorVariable
    beta: TensorVariable

    @property
    def prefix(self) -> str:
        """The submodel's prefix, which our statistics carry too."""
        return str(self.variables["heights"].name).removesuffix("heights")

    @property
    def has_random_heights_prior(self) -> bool:
        return bool(rvs_in_graph(self.given_observed([self.alpha, self.beta])))

    def check(self) -> None:
        super().check()
        self.check_dependents(self.outcome)  # others may use the outcome, which is observed


def find_terms(model: pm.Model) -> list[Term]:
    """Return the model's terms with heights, in order."""
    terms = []
    for outcome in model.observed_RVs:
        if isinstance(outcome.owner.op, PartitionBinomialRV):
            node = outcome.owner.op.dist_params(outcome.owner)[1].owner
            x, alpha, beta, *variables = node.inputs
            named = dict(zip(node.op.names, variables, strict=True))
            terms.append(Term(model, node.op, x, named, outcome, alpha, beta))
    return terms


def checksum(data: Observations, family: Family | None) -> float:
    """Return the statistic that ties a trace to its data, and to the family that reads it.

    Saved traces hold this number, so its value for a given family must never change.
    """
    return digest(data.x, data.successes, data.trials, *_settings(family))


def digest(*arrays: np.ndarray) -> float:
    """Return the CRC-32 of some arrays, as a number that a sampler statistic can hold."""
    value = 0
    for array in arrays:
        value = zlib.crc32(np.ascontiguousarray(array).data, value) if array.size else value
    return float(value)


def is_recorded(recorded: Any, data: Observations, family: Family) -> bool:
    """Return whether a trace's checksums are of these data. The first ones left out the family."""
    return any(bool((recorded == checksum(data, covered)).all()) for covered in (family, None))


def _settings(value: Any) -> Iterator[np.ndarray]:
    """Yield a family's numbers and names, but for those in `_UNCHECKED`."""
    if is_dataclass(value):
        for field in fields(value):
            item = getattr(value, field.name)
            if not (callable(item) or field.name in _UNCHECKED or _has_default(field, item)):
                yield from _settings(item)
    elif isinstance(value, str):
        yield np.frombuffer(value.encode(), dtype=np.uint8)
    elif isinstance(value, Mapping):
        yield from _settings([(str(key), item) for key, item in value.items()])
    elif isinstance(value, tuple | list) and not all(isinstance(item, Real) for item in value):
        for item in value:
            yield from _settings(item)
    elif value is not None:
        # Rounded to single precision, so that a model rebuilt on another machine agrees.
        fraction, exponent = np.frexp(np.atleast_1d(value).astype(float))
        yield from (fraction.astype(np.float32), exponent)


def _has_default(field: Field, value: Any) -> bool:
    """A field at its default is left out, so that adding one keeps older traces valid."""
    default = field.default if field.default_factory is MISSING else field.default_factory()
    if default is MISSING:
        return False
    found, usual = (list(_settings(item)) for item in (value, default))
    return len(found) == len(usual) and digest(*found) == digest(*usual)
