"""Splitting the containers that users hold into columns, without interpreting the values."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.base import limits
from bnpclass.base.messages import mention
from bnpclass.inputs.series import as_series, is_foreign_vector


@dataclass(frozen=True, eq=False)
class Column:
    """One variable. Rows pair by position: `index` is kept only to catch a mismatch."""

    name: str
    values: pd.Series
    index: pd.Index | None = None
    is_named: bool = True  # false where the name is a default of ours


def listing(items: Iterable[Any], most: int = 8) -> str:
    """Quote the first few items for a message."""
    texts = [repr(str(item)) for item in items]
    rest = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + rest


def counted(count: int, noun: str) -> str:
    """Return, say, "1 row" or "1,200 rows"."""
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def check_shape(n_rows: int, n_columns: int, what: str) -> None:
    """Refuse a table past the stated limits."""
    if n_rows > limits.MAX_ROWS:
        raise ValueError(
            f"{what} has {n_rows:,} rows, and the limit is {limits.MAX_ROWS:,}. "
            + mention("Reduce the table to counts per value of x, and pass {trials=}.")
        )
    if n_columns > limits.MAX_FEATURES:
        raise ValueError(
            f"{what} has {n_columns:,} features, and the limit is {limits.MAX_FEATURES:,}. "
            "Use fewer covariates or categories."
        )
    if n_rows * n_columns > limits.MAX_VALUES:
        raise ValueError(
            f"{what} has {n_rows:,} rows of {n_columns:,} features, and the limit is "
            f"{limits.MAX_VALUES:,} values. Use fewer rows, covariates or categories."
        )


def column_names(table: Any) -> list[Any] | None:
    """Return the names in a table, or None for anything that is not one."""
    if isinstance(table, xr.Dataset):
        return list(table.variables)
    if isinstance(table, Mapping):
        return list(table)
    if isinstance(table, np.ndarray):
        return list(table.dtype.names) if table.dtype.names else None
    if not isinstance(table, pd.DataFrame) and _is_lazy(table):
        raise TypeError(
            f"A {type(table).__name__} has not been computed yet. Collect it into a table first."
        )
    if isinstance(table, pd.Series | xr.DataArray) or not hasattr(table, "columns"):
        return None
    return list(getattr(table, "column_names", table.columns))


def select(table: Any, wanted: Sequence[Any]) -> list[Column]:
    """Return the named columns of a table."""
    names = column_names(table)
    if names is None:
        raise TypeError(
            f"data must be a DataFrame, a dict or a Dataset, not {type(table).__name__}."
        )
    keys: dict[str, list[Any]] = {}
    for key in names:
        keys.setdefault(str(key), []).append(key)
    columns = []
    for name in map(str, wanted):
        if name not in keys:
            raise ValueError(f"There is no column {name!r}. The columns are {listing(names, 40)}.")
        if len(keys[name]) > 1:
            raise ValueError(f"{len(keys[name])} columns are named {name!r}. Rename all but one.")
        columns.append(replace(one_column(table[keys[name][0]], name), name=name, is_named=True))
    return columns


def split(values: Any, default_name: str) -> list[Column]:
    """Return the columns of a table, a matrix, a vector or a scalar."""
    names = column_names(values)
    if names is not None:
        check_shape(0, len(names), default_name)
        columns = select(values, list(values) if isinstance(values, xr.Dataset) else names)
        is_named = names != list(range(len(names)))
        return columns if is_named else _with_default_names(columns, default_name)
    is_pandas = isinstance(values, pd.Series | pd.Index | pd.api.extensions.ExtensionArray)
    if is_pandas or is_foreign_vector(values):
        check_shape(len(values), 1, default_name)
        series = as_series(pd.Series(values, copy=False) if is_pandas else values)
        index = values.index if isinstance(values, pd.Series) else None
        columns = [Column(default_name, series, index, is_named=False)]
    else:
        columns = _split_array(values, default_name)
    if isinstance(values, xr.DataArray) and values.ndim:
        columns = [replace(column, index=values.indexes.get(values.dims[0])) for column in columns]
        if values.ndim == 2 and values.dims[1] in values.indexes:
            labels = map(str, values.indexes[values.dims[1]])
            return [replace(c, name=n, is_named=True) for c, n in zip(columns, labels, strict=True)]
    if len(columns) == 1 and getattr(values, "name", None) not in (None, ""):
        return [replace(columns[0], name=str(values.name), is_named=True)]
    return columns


def one_column(values: Any, default_name: str) -> Column:
    """Return a vector, or the only column of a table or a matrix."""
    columns = split(values, default_name)
    if len(columns) != 1:
        raise ValueError(f"{default_name} must be one column, but it has {len(columns)}.")
    return columns[0]


def check_pairing(columns: Sequence[Column]) -> None:
    """Require one length, and one index among the columns that have an index."""
    first = columns[0]
    for column in columns:
        if len(column.values) != len(first.values):
            raise ValueError(
                f"The lengths differ: {first.name!r} has {counted(len(first.values), 'row')} "
                f"and {column.name!r} has {len(column.values):,}."
            )
    indexes = [(column.name, column.index) for column in columns if column.index is not None]
    for name, index in indexes[1:]:
        if not index.equals(indexes[0][1]):
            raise ValueError(
                f"{indexes[0][0]!r} and {name!r} have different indexes, so it is unclear which "
                "rows belong together. Join them in one DataFrame to pair rows by label, or "
                "pass .to_numpy() of each to pair them by position."
            )


def _is_lazy(table: Any) -> bool:
    return isinstance(nw.from_native(table, pass_through=True), nw.LazyFrame)


def _split_array(values: Any, default_name: str) -> list[Column]:
    if isinstance(values, Sequence) and not isinstance(values, str):
        check_shape(len(values), 1, default_name)
    if hasattr(values, "tocsr"):
        raise TypeError(f"{default_name} is a sparse matrix. Convert it with .toarray().")
    shape: Sequence[int] = getattr(values, "shape", ())
    if len(shape) in (1, 2):
        check_shape(shape[0], shape[1] if len(shape) == 2 else 1, default_name)
    array = _as_array(values, default_name)
    if array.ndim > 2:
        raise ValueError(
            f"{default_name} has shape {array.shape}. It must have a row per observation and at "
            "most two dimensions."
        )
    matrix = array if array.ndim == 2 else array.reshape(-1, 1)
    check_shape(matrix.shape[0], matrix.shape[1], default_name)
    columns = [Column(default_name, as_series(vector)) for vector in matrix.T]
    return _with_default_names(columns, default_name)


def _with_default_names(columns: list[Column], stem: str) -> list[Column]:
    return [
        replace(column, name=f"{stem}{number}" if len(columns) > 1 else stem, is_named=False)
        for number, column in enumerate(columns)
    ]


def _as_array(values: Any, name: str) -> np.ndarray:
    if isinstance(values, np.ma.MaskedArray):
        return values
    if isinstance(values, Iterable) and not hasattr(values, "__getitem__"):
        raise TypeError(f"{name} must be a list or an array, not {type(values).__name__}.")
    try:
        array = np.asarray(values)
    except ValueError as error:
        raise ValueError(f"The rows of {name} have different lengths.") from error
    if isinstance(values, list | tuple):
        # To find one dtype, NumPy spells numbers and NaN as text, and rounds large integers.
        kind = array.dtype.kind
        if kind in "US" or (kind == "f" and (np.abs(array.astype(float)) >= 2**53).any()):
            return np.array(values, dtype=object)
    return array
