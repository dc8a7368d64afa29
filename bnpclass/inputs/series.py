"""The one path from any library's column to values of a plain type and a mask of missing ones."""

from contextlib import suppress
from typing import Any

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd

from bnpclass.inputs.dates import to_dates
from bnpclass.inputs.labels import as_categories, label_text


def as_series(vector: Any) -> pd.Series:
    """Return a NumPy, pandas, Polars or Arrow vector as a Series whose `isna` can be trusted."""
    if isinstance(vector, np.ndarray):
        return _typed(_from_numpy(vector))
    if isinstance(vector, pd.Series) and not isinstance(vector.dtype, pd.ArrowDtype):
        return _typed(vector.reset_index(drop=True))
    return _typed(_from_narwhals(nw.from_native(_chunked(vector), series_only=True)))


def is_foreign_vector(values: Any) -> bool:
    """Whether this is a column of a library other than NumPy and pandas."""
    if isinstance(values, pd.Series) or not nw.dependencies.is_into_series(_chunked(values)):
        return False
    return nw.from_native(_chunked(values), series_only=True).dtype != nw.Array  # that is a matrix


def _chunked(values: Any) -> Any:
    """Return Arrow data in the only form that Narwhals takes, and anything else unchanged."""
    is_wrapped = isinstance(getattr(values, "dtype", None), pd.ArrowDtype)
    arrow = nw.dependencies.get_pyarrow()
    if arrow and (is_wrapped or isinstance(values, arrow.Array)):
        array = arrow.array(values)
        return arrow.chunked_array([array]) if isinstance(array, arrow.Array) else array
    return values


def _from_narwhals(series: nw.Series) -> pd.Series:
    # `to_pandas` would lose time zones, nulls among Arrow's labels and the digits of long integers.
    dtype = series.dtype
    if isinstance(dtype, nw.Enum):
        return pd.Series(pd.Categorical(series.to_list(), dtype.categories, ordered=True))
    if (
        dtype == nw.Categorical
        and nw.is_ordered_categorical(series)
        and series.implementation.is_pyarrow()
    ):
        levels = series.cat.get_categories().drop_nulls().unique(maintain_order=True).to_list()
        return pd.Series(pd.Categorical(series.to_list(), levels, ordered=True))
    if dtype == nw.Categorical:
        return as_categories(pd.Series(series.to_list(), dtype=object))
    is_number = (dtype.is_integer() or dtype.is_float()) and dtype not in (nw.Int128, nw.UInt128)
    if not (is_number or dtype in (nw.Boolean, nw.Datetime, nw.Duration)):
        return pd.Series(series.to_list(), dtype=object)
    present = series.drop_nulls().to_numpy()
    masked = np.ma.array(np.zeros(len(series), present.dtype), mask=True)
    masked[~series.is_null().to_numpy()] = present
    values = _from_numpy(masked)
    if isinstance(dtype, nw.Datetime) and dtype.time_zone:
        return values.dt.tz_localize("UTC").dt.tz_convert(dtype.time_zone)
    return values


def _from_numpy(vector: np.ndarray) -> pd.Series:
    plain = np.ma.getdata(vector)
    if plain.dtype.kind == "f":
        plain = plain.astype(np.float64, copy=False)
    elif plain.dtype.kind in "ST":
        plain = plain.astype(object)
    elif not plain.dtype.isnative:
        plain = plain.astype(plain.dtype.newbyteorder("="))
    if not np.ma.is_masked(vector):
        return pd.Series(plain, copy=False)
    absent = np.ma.getmaskarray(vector)
    if plain.dtype.kind in "iu":
        return pd.Series(pd.arrays.IntegerArray(plain, absent))
    return pd.Series(plain).mask(absent)


def _typed(values: pd.Series) -> pd.Series:
    """Give Python objects their natural dtype, and count NaN and blank text as missing."""
    if isinstance(values.dtype, pd.SparseDtype):
        values = values.sparse.to_dense()
    if isinstance(values.dtype, pd.PeriodDtype):
        return values.dt.to_timestamp()
    if values.dtype.kind in "biuc":
        return values
    if values.dtype.kind == "f":  # a nullable float can hold a NaN that it does not call missing
        return values if isinstance(values.dtype, np.dtype) else values.astype(values.dtype.type)
    content = pd.api.types.infer_dtype(values, skipna=True)
    if content in ("floating", "mixed-integer-float", "decimal"):
        return values.astype(object).where(values.notna(), np.nan).astype(float)
    if content == "boolean":
        return values.astype("boolean")
    if content == "integer":
        return _exact_integers(values)
    if content in ("date", "datetime", "datetime64"):
        return values if values.dtype.kind == "M" else to_dates(values)
    if content in ("timedelta", "timedelta64"):
        return pd.to_timedelta(values)
    blanks = [label for label in values.dropna().unique() if _is_blank(label)]
    return values.mask(values.isin(blanks)) if blanks else values


def _is_blank(label: Any) -> bool:
    return not label_text(label) or pd.isna(label) is True


def _exact_integers(values: pd.Series) -> pd.Series:
    """Avoid the detour through floats that pandas takes when some integers are missing."""
    absent = values.isna().to_numpy()
    filled = np.where(absent, 0, values.to_numpy())
    for dtype in (np.int64, np.uint64):
        with suppress(OverflowError):
            return pd.Series(pd.arrays.IntegerArray(filled.astype(dtype), absent))
    return values
