"""The data in a model's graph: users' `pm.Data`, read now or as a trace stored them."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
import pymc as pm
import pytensor
import pytensor.tensor as pt
from pymc.data import MinibatchOp
from pymc.pytensorf import rvs_in_graph
from pytensor.compile.sharedvalue import SharedVariable
from pytensor.graph.basic import Variable
from pytensor.graph.replace import graph_replace
from pytensor.graph.traversal import ancestors
from pytensor.scalar import Cast
from pytensor.tensor import TensorType, TensorVariable
from pytensor.tensor.random.type import RandomType

from bnpclass.graph.counts import interpret


class _Unmasked(TensorType):
    """`pm.set_data` masks NaN, and Numba fails on a masked array before our Ops can explain."""

    def filter(self, data: Any, *args: Any, **kwargs: Any) -> np.ndarray:
        if np.ma.isMaskedArray(data):
            if self.dtype.startswith("int") and data.mask.any():
                raise ValueError("Counts must have no missing values. Remove those rows.")
            data = np.ma.filled(data.astype(self.dtype), np.nan if data.mask.any() else 0)
        return super().filter(data, *args, **kwargs)


def as_tensor(given: Any, checked: np.ndarray) -> TensorVariable:
    """Keep a user's own tensor. Hold arrays as shared, which PyTensor does not copy into code."""
    if not isinstance(given, Variable):
        return pytensor.shared(np.array(checked))
    for shared in containers([given]):
        shared.container.type = _Unmasked(shared.type.dtype, shared.type.shape)
    return unlabelled(given)


def current_value(value: Any) -> Any:
    """Return what a `pm.Data`, or an expression of some, holds now."""
    if not isinstance(value, Variable):
        return value
    check_whole_data([value])
    if rvs_in_graph(value):
        raise ValueError(f"x, y and trials must be data, but {value} is a random variable.")
    return interpret([], unlabelled(value))()


def check_whole_data(graphs: list[Variable]) -> None:
    """Refuse minibatches, under which a step would compare the likelihoods of different rows."""
    if any(value.owner and isinstance(value.owner.op, MinibatchOp) for value in ancestors(graphs)):
        raise ValueError(
            "A bnpclass term is sampled from the likelihood of all rows, and pm.Minibatch gives "
            "other rows at every evaluation. Pass the whole data."
        )


def unlabelled(value: Variable) -> TensorVariable:
    """Return a variable of `pymc.dims` as a plain tensor."""
    return value if isinstance(value, TensorVariable) else value.values


def with_column_names(x: Any, value: Any) -> Any:
    """Name the columns of a `pm.Data` by its coords, so that new tables are matched by name."""
    model = pm.modelcontext(None)
    dims = model.named_vars_to_dims.get(x.name, []) if isinstance(x, Variable) else []
    names = model.coords.get(dims[1]) if len(dims) == 2 else None
    return value if names is None else pd.DataFrame(value, columns=list(names))


def before_cast(value: TensorVariable) -> TensorVariable:
    """Undo PyMC's cast of observed counts, which hides NaN and fractions."""
    is_cast = value.owner and isinstance(getattr(value.owner.op, "scalar_op", None), Cast)
    return value.owner.inputs[0] if is_cast else value


def containers(graphs: list[TensorVariable]) -> list[SharedVariable]:
    """Return the `pm.Data` behind some graphs."""
    return [
        variable
        for variable in ancestors(graphs)
        if isinstance(variable, SharedVariable) and not isinstance(variable.type, RandomType)
    ]


def with_stored(graphs: list[TensorVariable], stored: Mapping[Any, Any]) -> list[TensorVariable]:
    """Give each `pm.Data` the value that it had in a trace, whatever `pm.set_data` did since."""
    values = {}
    for container in containers(graphs):
        if container.name in stored:
            value = np.asarray(stored[container.name], dtype=container.dtype)
            # A scalar is stored as a vector of one by some versions of ArviZ.
            constant = pt.constant(value if container.ndim else value.squeeze())
            values[container] = container.type.filter_variable(constant)
    return substitute(graphs, values)


def substitute(
    graphs: list[TensorVariable], replacements: dict[Any, TensorVariable]
) -> list[TensorVariable]:
    """Replace variables in graphs, which may be those variables themselves or lack them."""
    return [
        replacements[graph]
        if graph in replacements
        else graph_replace(graph, replacements, strict=False)
        for graph in graphs
    ]
