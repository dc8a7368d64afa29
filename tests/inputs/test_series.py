"""The same values and missing values, whichever library holds a column."""

import datetime
from decimal import Decimal

import dateutil.tz
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest
from numpy.testing import assert_array_equal

from bnpclass.inputs.reading import read_observations

HOLDERS = {
    "array": lambda array: array,
    "chunks": lambda array: pa.chunked_array([array[:1], array[1:]]),
    "table": lambda array: pa.table({"x": array}),
    "batch": lambda array: pa.record_batch({"x": array}),
    "pandas": lambda array: pd.Series(pd.arrays.ArrowExtensionArray(array)),
    "polars": pl.Series,
    "polars table": lambda array: pl.DataFrame({"x": array}),
}
NOONS = pd.date_range("2021-03-27 12:00", periods=2, tz="Europe/Oslo")  # the clocks go forward
LABELS = pa.array(["no", None, "yes"])
SECOND_IS_MISSING = {
    "text": LABELS,
    "dictionary": LABELS.dictionary_encode(),
    "null in the dictionary": LABELS.dictionary_encode(null_encoding="encode"),
    "NaN": pa.array([1.5, np.nan, 2]),
    "float": pa.array([1.5, None, 2], pa.float32()),
    "long integer": pa.array([2**60, None, 2**61]),
    "boolean": pa.array([False, None, True]),
    "decimal": pa.array([Decimal("1.5"), None, Decimal(2)]),
    "date": pa.array([datetime.date(2024, 1, 1), None, datetime.date(2024, 2, 1)]),
    "time": pa.array([NOONS[0], None, NOONS[1]]),
    "duration": pa.array([datetime.timedelta(1), None, datetime.timedelta(2)]),
}
each_holder = pytest.mark.parametrize("hold", HOLDERS.values(), ids=HOLDERS)


@each_holder
@pytest.mark.parametrize("array", SECOND_IS_MISSING.values(), ids=SECOND_IS_MISSING)
def test_nulls_are_missing_and_the_rest_is_as_in_a_list(hold, array):
    with pytest.warns(UserWarning, match="Dropped 1 of 3 rows.*1 in 'x'"):
        observed = read_observations(hold(array), [0, 0, 1], missing="drop")
    expected = read_observations(array.to_pylist()[::2], [0, 1])
    assert observed.covariates.columns == expected.covariates.columns
    assert_array_equal(observed.x, expected.x)


@each_holder
def test_a_null_outcome_is_missing(hold):
    with pytest.raises(ValueError, match="missing values"):
        read_observations([1, 2, 3], hold(LABELS.dictionary_encode()))


@pytest.mark.parametrize(
    "values",
    [
        pd.arrays.FloatingArray(np.array([1, np.nan]), np.zeros(2, dtype=bool)),
        pd.arrays.ArrowExtensionArray(pa.array([1, np.nan])),
    ],
    ids=["Float64", "double[pyarrow]"],
)
def test_nan_in_a_nullable_column_is_missing(values):
    with pytest.raises(ValueError, match="1 missing value"):
        read_observations([1, 2], [0, 1]).covariates.encode(values)
    with pytest.raises(ValueError, match="missing values"):
        read_observations([1, 2], values, trials=5)


@pytest.mark.parametrize(
    "x",
    [
        *(hold(pa.array(NOONS)) for hold in HOLDERS.values()),
        NOONS.tz_convert(dateutil.tz.gettz("Europe/Oslo")),
        list(NOONS.tz_convert(dateutil.tz.gettz("Europe/Oslo")).to_pydatetime()),
    ],
    ids=[*HOLDERS, "dateutil", "dateutil list"],
)
def test_time_zones_are_kept(x):
    observed = read_observations(x, [0, 1])
    assert observed.covariates.columns[0].time_zone == "Europe/Oslo"
    assert_array_equal(observed.covariates.encode(NOONS.tz_localize(None)), observed.x)


@pytest.mark.parametrize(
    "zone",
    [dateutil.tz.tzoffset(None, -12_600), datetime.timezone(datetime.timedelta(hours=2), "EST")],
)
def test_fixed_offsets_are_kept(zone):
    times = NOONS.tz_convert(zone)
    observed = read_observations(times, [0, 1])
    assert_array_equal(observed.covariates.encode(times.tz_localize(None)), observed.x)


@pytest.mark.parametrize(
    ("time", "message"), [("2021-10-31 02:30", "happened twice"), ("2021-03-28 02:30", "never")]
)
def test_local_times_at_a_change_of_the_clocks_are_explained(time, message):
    with pytest.raises(ValueError, match=f"{message}.*Europe/Oslo.*UTC offsets"):
        read_observations(NOONS, [0, 1]).covariates.encode(time)


def test_a_polars_column_of_arrays_is_a_matrix():
    assert_array_equal(read_observations(pl.Series(np.eye(2)), [0, 1]).x, np.eye(2))


@pytest.mark.parametrize(
    "levels",
    [
        pl.Series(["high", "low"], dtype=pl.Enum(["low", "high"])),
        pa.array(pd.Categorical(["high", "low"], ["low", "high"], ordered=True)),
    ],
)
def test_ordered_categories_keep_their_order(levels):
    assert read_observations(levels, [0, 1]).covariates.columns[0].categories == ("low", "high")


def test_a_lazy_table_is_refused():
    with pytest.raises(TypeError, match="Collect"):
        read_observations("x", "y", data=pl.LazyFrame({"x": [1], "y": [1]}))
