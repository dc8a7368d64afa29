"""A prior's options as a user would type them."""

from dataclasses import fields
from numbers import Real
from typing import Any

import numpy as np
from pymc.pytensorf import rvs_in_graph
from pytensor.tensor import TensorVariable

from bnpclass.graph.counts import CountTable, describe


def describe_options(prior: Any) -> str:
    """Return the call that makes a prior, without the options that have their defaults."""
    values = {field.name: (getattr(prior, field.name), field.default) for field in fields(prior)}
    options = [
        f"{name}={_show(value)}"
        for name, (value, default) in values.items()
        if not (isinstance(value, Real | str | tuple | None) and _is_same(value, default))
    ]
    return f"{type(prior).__name__}({', '.join(options)})"


def _is_same(value: Any, default: Any) -> bool:
    return isinstance(value, tuple) == isinstance(default, tuple) and value == default


def _show(value: Any) -> str:
    if isinstance(value, TensorVariable):
        return str(value.name or (describe(value) if value in rvs_in_graph(value) else value))
    if isinstance(value, CountTable):
        return value.description
    if isinstance(value, np.ndarray):
        return f"<array of shape {value.shape}>"
    return getattr(value, "__name__", None) or repr(value)
