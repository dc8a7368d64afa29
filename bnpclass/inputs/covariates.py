"""The frozen map between a user's covariates and the float matrix that the models see."""

import warnings
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.base.messages import mention
from bnpclass.base.records import Record
from bnpclass.inputs.columns import (
    Column,
    check_pairing,
    check_shape,
    column_names,
    counted,
    listing,
    select,
    split,
)
from bnpclass.inputs.dates import localize, to_dates, zone_name
from bnpclass.inputs.distances import as_distances
from bnpclass.inputs.labels import distinct_texts, find_labels, in_order
from bnpclass.inputs.text import check_is_text

UNSEEN = -1  # the code of a level that the fit never saw
_MAX_FLAGS = 8  # levels, past which a category is coded for the priors that read codes
_DAY = np.timedelta64(1, "D")
_EXACT_INTEGERS = 2**52  # up to here, distinct integers stay distinct through one division


@dataclass(frozen=True)
class Covariate(Record):
    """One of the user's columns. Dates become days since `origin`, and durations days."""

    name: str
    kind: Literal["number", "date", "duration", "category"] = "number"
    categories: tuple[str, ...] = ()
    origin: str | None = None  # a day near the data, which keeps fine time steps distinct
    time_zone: str | None = None
    has_nanoseconds: bool = False  # if not, decoding rounds to microseconds
    is_ordered: bool = False  # whether the order of the categories means something
    is_coded: bool = False  # if so, a category is one column of codes, and not a flag per level

    _unseen = "a new level, of which nothing is known"

    @classmethod
    def learn(cls, column: Column, keeps_order: bool = False) -> "Covariate":
        """Choose the encoding of a column, from the values that it has."""
        name, values = column.name, column.values
        values = values.dropna() if values.hasnans else values
        if values.empty or values.dtype.kind in "biuf":
            return cls(name)
        if values.dtype.kind == "m":
            return cls(name, "duration")
        if values.dtype.kind == "M":
            origin = str(_instants(values).min().astype("datetime64[D]"))
            is_fine = values.dt.unit == "ns" and bool(values.dt.nanosecond.any())
            zone = zone_name(values, name)
            return cls(name, "date", origin=origin, time_zone=zone, has_nanoseconds=is_fine)
        if not isinstance(values.dtype, pd.CategoricalDtype):
            check_is_text(replace(column, values=values))
        is_ordered = bool(getattr(values.dtype, "ordered", False))
        labels = values.cat.categories if is_ordered and keeps_order else in_order(values)
        return cls(name, "category", distinct_texts(labels), is_ordered=is_ordered)

    @property
    def feature_names(self) -> tuple[str, ...]:
        if self.kind == "category" and not self.is_coded:
            return tuple(f"{self.name}={label}" for label in self.categories)
        return (f"{self.name} (days)" if self.kind == "duration" else self.name,)

    def codes(self, block: np.ndarray) -> np.ndarray:
        """Return a category's levels as floats, from its encoded columns. Missing is NaN."""
        if self.is_coded:
            return block[:, 0]
        return UNSEEN + block @ (np.arange(len(self.categories), dtype=float) - UNSEEN)

    def from_codes(self, codes: np.ndarray) -> np.ndarray:
        """Invert `codes`."""
        column = np.array(codes, dtype=float)[:, None]
        if self.is_coded:
            return column
        return np.where(np.isnan(column), np.nan, column == np.arange(len(self.categories)))

    def write(self, values: pd.Series, out: np.ndarray, admits_unseen: bool = False) -> None:
        """Encode values into a block of zeros. A missing value makes its whole row NaN."""
        if values.empty:
            return
        if values.hasnans:
            is_present = values.notna().to_numpy()
            present = out[is_present]
            self.write(values[is_present], present, admits_unseen)
            out[is_present], out[~is_present] = present, np.nan
        elif self.kind == "category":
            codes = self._codes(values, admits_unseen)
            out[:] = self.from_codes(codes)
        elif self.kind == "date":
            out[:, 0] = (_instants(self._dates(values)) - np.datetime64(self.origin)) / _DAY
        elif self.kind == "duration" and values.dtype.kind == "m":
            out[:, 0] = values / pd.Timedelta(days=1)
        else:
            out[:, 0] = self._numbers(values)

    def decode(self, values: np.ndarray) -> np.ndarray:
        """Return dates for a date covariate, and otherwise the same numbers."""
        if self.kind != "date":
            return values
        unit, ticks_per_day = ("ns", 86_400e9) if self.has_nanoseconds else ("us", 86_400e6)
        ticks = np.round(values * ticks_per_day)
        dates = np.asarray(np.datetime64(self.origin) + ticks.astype(f"timedelta64[{unit}]"))
        if self.time_zone is None:
            return dates
        local = pd.DatetimeIndex(dates.ravel(), tz="UTC").tz_convert(self.time_zone)
        return local.to_numpy(dtype=object).reshape(dates.shape)

    def spellings(self, values: np.ndarray) -> Iterator[list[str]]:
        """Yield ever more precise labels for encoded values."""
        if self.is_coded and self.is_ordered:
            yield [self.categories[round(value)] for value in values]
            return
        if self.kind != "date":
            whole_digits = len(f"{np.abs(np.nan_to_num(values)).max(initial=0):.0f}")
            for digits in range(min(max(4, whole_digits), 17), 18):
                yield [f"{value:.{digits}g}" for value in values]
            return
        dates = pd.DatetimeIndex(self.decode(values))
        for form in ("", " %H:%M", " %H:%M:%S"):
            yield [str(label) for label in dates.strftime(f"%Y-%m-%d{form}")]
        yield [str(date) for date in dates]

    def _numbers(self, values: pd.Series) -> np.ndarray:
        if values.dtype.kind not in "biuf":
            values = pd.Series(values.tolist())  # numbers may be held as categories or objects
        if values.dtype.kind not in "biuf":
            raise ValueError(
                f"{self.name!r} must hold numbers, as in the fit, but it has values such as "
                f"{listing(values.iloc[:3])}."
            )
        numbers = values.to_numpy(dtype=float)
        if n_infinite := int(np.isinf(numbers).sum()):
            raise ValueError(
                f"{self.name!r} has {counted(n_infinite, 'infinite value')}. "
                "Remove those rows or give them finite values."
            )
        return numbers

    def _codes(self, values: pd.Series, admits_unseen: bool) -> np.ndarray:
        codes, labels = pd.factorize(values)
        known = find_labels(labels, self.categories)
        if (known < 0).any():
            message = (
                f"{self.name!r} has categories that the fit never saw: "
                f"{listing(distinct_texts(labels[known < 0]))}. "
                f"It knows {listing(self.categories)}."
            )
            if not admits_unseen:
                raise ValueError(message)
            warnings.warn(f"{message} Each is predicted as {self._unseen}.", stacklevel=7)
        return known[codes]

    def _dates(self, values: pd.Series) -> pd.Series:
        if values.dtype.kind in "biufm":
            raise ValueError(
                f"{self.name!r} must hold dates, as in the fit, but it has values such as "
                f"{values.iloc[0]}. Pass dates, or text such as {self.origin!r}."
            )
        dates = values if values.dtype.kind == "M" else to_dates(values)
        if dates.dt.tz is not None and self.time_zone is None:
            raise ValueError(
                f"{self.name!r} had no time zone in the fit, but these dates have one. "
                "Remove it, for example with .tz_localize(None)."
            )
        return localize(dates, self.time_zone, self.name) if dates.dt.tz is None else dates


@dataclass(frozen=True, eq=False)
class Covariates(Record):
    """How the covariates of a fit were encoded, so that new points get the same treatment."""

    columns: tuple[Covariate, ...]
    is_named: bool = True  # if not, new tables are matched by position
    kept_points: np.ndarray | None = None  # for a distance matrix, a flag per original column
    point_labels: tuple[str, ...] = ()  # and a label per original column, if it had labels
    admits_unseen: bool = False  # if so, a new category is `UNSEEN`, or has none of the flags
    keeps_missing: bool = False  # if so, a missing value is NaN in all of its encoded columns

    @property
    def names(self) -> tuple[str, ...]:
        """One name per column of the user's."""
        return tuple(column.name for column in self.columns)

    @property
    def feature_names(self) -> tuple[str, ...]:
        """One name per encoded column."""
        if self.kept_points is not None:
            return tuple(f"distance to row {row}" for row in np.flatnonzero(self.kept_points))
        return tuple(name for column in self.columns for name in column.feature_names)

    @property
    def sources(self) -> np.ndarray:
        """For each encoded column, its index in `names`."""
        if self.kept_points is not None:
            return np.zeros(self.kept_points.sum(), dtype=np.int64)
        widths = [len(column.feature_names) for column in self.columns]
        return np.repeat(np.arange(len(widths)), widths)

    @property
    def is_indicator(self) -> np.ndarray:
        """For each encoded column, whether it is a category's: a 0/1 flag, or its codes."""
        return np.array([column.kind == "category" for column in self.columns])[self.sources]

    @property
    def is_date(self) -> bool:
        """Whether the only covariate is a date."""
        return len(self.columns) == 1 and self.columns[0].kind == "date"

    @property
    def is_pairwise(self) -> bool:
        """Whether x holds distances to the training points."""
        return self.kept_points is not None

    def encode(self, x: Any) -> np.ndarray:
        """Return new points as a float matrix with a row per point."""
        if self.kept_points is not None:
            return as_distances(x, self.kept_points, self.point_labels)
        columns = self.match(x)
        check_pairing(columns)
        self.check_complete(columns)
        return self.matrix(columns)

    def check_complete(self, columns: Sequence[Column]) -> None:
        """Refuse the missing values that a prediction cannot take."""
        for name, column in zip(self.names, columns, strict=True):
            if not self.keeps_missing and (n_missing := int(column.values.isna().sum())):
                raise ValueError(
                    f"{name!r} has {counted(n_missing, 'missing value')}. "
                    + mention(
                        "A prediction needs every covariate: remove or fill those rows, or fit "
                        "with {missing='keep'}."
                    )
                )

    def decode(self, values: Any, column: int = 0) -> np.ndarray:
        """Return values of an encoded column in the user's units, with the same shape.

        Dates come back as `datetime64`, or as Timestamps if they had a time zone.
        """
        return self.columns[self.sources[column]].decode(np.asarray(values, dtype=float))

    def format(self, values: Any, column: int = 0) -> list[str]:
        """Return short labels for a vector of encoded values, distinct where the values are."""
        values = np.asarray(values, dtype=float).ravel()
        covariate = self.columns[self.sources[column]]
        for labels in covariate.spellings(values):
            if len(set(labels)) == len(np.unique(values)):
                break
        return labels

    def match(self, x: Any) -> list[Column]:
        """Return the columns of new points in the order of `names`."""
        width = len(self.columns)
        x = self._as_row(x)
        names = column_names(x)
        if names is not None and (self.is_named or set(self.names) <= set(map(str, names))):
            return select(x, self.names)
        columns = split(x, "x")
        if width > 1 and len(columns) == 1 and names is None and np.ndim(x) == 1:
            columns = split([columns[0].values.tolist()], "x")
        found = [column.name for column in columns if column.is_named]
        if self.is_named and len(found) > 1:
            return select({column.name: column.values for column in columns}, self.names)
        if len(columns) != width:
            raise ValueError(
                f"The fit has {counted(width, 'covariate')} ({listing(self.names)}), "
                f"but x has {counted(len(columns), 'column')}."
            )
        if len(found) > 1:
            warnings.warn(
                f"The fit's covariates had no names, so {listing(found)} are matched by position. "
                "Check that they are in the order of the fit, and pass an array to say so.",
                stacklevel=5,
            )
        return columns

    def _as_row(self, x: Any) -> Any:
        """Return a labelled vector as a dict if it is one point, and anything else unchanged."""
        if isinstance(x, xr.DataArray) and x.ndim == 1:
            x = x.to_series()
        if not isinstance(x, pd.Series) or x.index.equals(pd.RangeIndex(len(x))):
            return x
        return x.to_dict() if len(self.names) > 1 or self.names[0] in x.index.tolist() else x

    def matrix(self, columns: Sequence[Column]) -> np.ndarray:
        """Encode columns that are in the order of `names`."""
        shape = len(columns[0].values), len(self.sources)
        check_shape(*shape, "With a feature per category, x" if self.is_indicator.any() else "x")
        matrix = np.zeros(shape)
        start = 0
        for covariate, column in zip(self.columns, columns, strict=True):
            stop = start + len(covariate.feature_names)
            covariate.write(column.values, matrix[:, start:stop], self.admits_unseen)
            start = stop
        return matrix


def learn_covariates(
    columns: Sequence[Column], keeps_order: bool = False, may_code: bool = False
) -> tuple[Covariates, np.ndarray]:
    """Freeze the encoding of the columns, and return it with the encoded matrix.

    With `keeps_order`, an ordered category keeps the levels that no row has, in their places.
    With `may_code`, a category with many levels becomes one column of codes.
    """
    names = pd.Index([column.name for column in columns])
    if names.has_duplicates:
        raise ValueError(f"x names {listing(names[names.duplicated()])} more than once.")
    learned = tuple(Covariate.learn(column, keeps_order) for column in columns)
    if may_code:
        learned = tuple(replace(c, is_coded=len(c.categories) > _MAX_FLAGS) for c in learned)
    covariates = Covariates(learned, columns[0].is_named)
    matrix = covariates.matrix(columns)
    starts = np.searchsorted(covariates.sources, np.arange(len(columns)))
    for column, start in zip(columns, starts, strict=True):
        _check_stays_distinct(column, matrix[:, start])
    return covariates, matrix


def _instants(dates: pd.Series) -> np.ndarray:
    """Return `datetime64` values, in UTC if the dates have a time zone."""
    return np.asarray(dates if dates.dt.tz is None else dates.dt.tz_convert(None))


def _check_stays_distinct(column: Column, encoded: np.ndarray) -> None:
    """Refuse integers and times that floating point would merge."""
    values = column.values
    if values.hasnans:
        values, encoded = values.dropna(), encoded[~np.isnan(encoded)]
    if values.empty or values.dtype.kind not in "iumM":
        return
    if values.dtype.kind in "iu":
        largest = max(encoded.max(), -encoded.min())
        remedy = "Subtract the smallest value first, or convert timestamps with pd.to_datetime."
    else:
        largest = np.abs(encoded).max() * (_DAY / np.timedelta64(1, values.dt.unit))
        remedy = "Round the times first, for example with .dt.round('ms')."
    if largest > _EXACT_INTEGERS and (lost := values.nunique() - len(pd.unique(encoded))):
        raise ValueError(
            f"{column.name!r} has more digits than floating point holds, and would lose "
            f"{counted(lost, 'distinct value')}. {remedy}"
        )
