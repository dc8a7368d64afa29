import datetime

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_allclose, assert_array_equal

from bnpclass.inputs.reading import read_observations

FRAME = pd.DataFrame(
    {"age": [30, 40, 50], "site": ["north", "east", "north "], "dose": [1.5, 2, 3]}
)
DAYS = pd.to_datetime(["2024-02-01", "2024-02-03", "2024-03-01"])


def observe(x):
    return read_observations(x, np.zeros(len(x)))


def test_text_becomes_indicators():
    observed = observe(FRAME)
    covariates = observed.covariates
    assert_array_equal(observed.x, [[30, 0, 1, 1.5], [40, 1, 0, 2], [50, 0, 1, 3]])
    assert covariates.feature_names == ("age", "site=east", "site=north", "dose")
    assert_array_equal(covariates.sources, [0, 1, 1, 2])
    assert_array_equal(covariates.is_indicator, [False, True, True, False])
    assert_array_equal(observe(FRAME.to_numpy().tolist()).x, observed.x)


def test_declared_categories_may_be_numbers_and_unused_ones_are_unseen():
    covariates = observe(pd.Categorical([3, 1, 3], categories=[3, 2, 1])).covariates
    assert_array_equal(covariates.encode([1.0, 3.0]), [[0, 1], [1, 0]])
    with pytest.raises(ValueError, match="never saw: '2'"):
        covariates.encode(2)


@pytest.mark.parametrize(
    ("x", "what"),
    [
        (["1.5", "2", "3"], "numbers"),
        (["1,5", "2,25", "3"], "numbers"),
        ([1.5, 2.5, "unknown"], "numbers"),
        (["<LOD"] * 9 + ["0.2", "0.4"], "numbers"),
        (["5 mg", "10 mg", "20 mg"], "numbers"),
        (["5%", "10%", "20%"], "numbers"),
        (["2024-01-31", "2024-02-01"], "dates"),
        (["Jan 2024", "Feb 2024"], "dates"),
        (["2024Q1", "2024Q2"], "dates"),
        (["01/02/2024", "3 Feb 2024"], "dates"),
    ],
)
def test_measurements_in_text_do_not_become_categories(x, what):
    with pytest.raises(ValueError, match=f"holds {what} as text"):
        observe(x)


@pytest.mark.parametrize("x", [["1st", "2nd", "3rd"], ["18-25", "26-40", "41+"], ["T1", "T2", "x"]])
def test_labels_with_digits_are_categories(x):
    assert_array_equal(observe(x).x, np.eye(3))


@pytest.mark.parametrize(
    "x",
    [
        [35, "east", 2.5],
        [[35, "east", 2.5]],
        {"dose": 2.5, "site": "east", "age": 35},
        {"dose": [2.5], "site": ["east"], "age": [35], "other": [None]},
        pd.Series({"dose": 2.5, "age": 35, "site": "east"}),
        pd.DataFrame({"dose": [2.5], "extra": [0], "site": ["east"], "age": [35]}),
    ],
)
def test_forms_of_one_new_row(x):
    assert_array_equal(observe(FRAME).covariates.encode(x), [[35, 1, 0, 2.5]])


def test_labelled_matrix_is_matched_by_name():
    covariates = observe(FRAME[["age", "dose"]]).covariates
    swapped = xr.DataArray([[2.5, 35]], dims=["row", "name"], coords={"name": ["dose", "age"]})
    assert_array_equal(covariates.encode(swapped), [[35, 2.5]])
    assert_array_equal(covariates.encode(swapped[0]), [[35, 2.5]])


def test_a_fit_on_arrays_takes_tables_by_position():
    covariates = observe(np.ones((3, 2))).covariates
    with pytest.warns(UserWarning, match="matched by position"):
        assert_array_equal(covariates.encode(FRAME[["dose", "age"]]), FRAME[["dose", "age"]])
    assert_array_equal(covariates.encode({"x1": 2, "x0": 1}), [[1, 2]])


def test_one_covariate_takes_scalars_and_vectors():
    encode = observe(FRAME.age).covariates.encode
    assert_array_equal(encode(4), [[4]])
    assert_array_equal(encode(range(2)), [[0], [1]])
    assert_array_equal(encode(FRAME), [[30], [40], [50]])
    assert_array_equal(encode(FRAME[["dose", "age"]].iloc[1]), [[40]])
    assert encode([]).shape == (0, 1)


@pytest.mark.parametrize(
    ("x", "message"),
    [
        ([35, "west", 2.5], "never saw: 'west'"),
        ([None, "east", 2.5], "'age' has 1 missing value"),
        ([np.inf, "east", 2.5], "infinite"),
        (["35", "east", 2.5], "'age' must hold numbers"),
        ([35, "east"], "3 covariates.*2 columns"),
        (FRAME.drop(columns="dose"), "no column 'dose'"),
        ({"age": [1, 2], "site": ["east"], "dose": [1]}, "lengths differ"),
    ],
)
def test_bad_new_points(x, message):
    with pytest.raises(ValueError, match=message):
        observe(FRAME).covariates.encode(x)


@pytest.mark.parametrize(
    "x",
    [
        DAYS,
        DAYS.as_unit("ns"),
        DAYS.to_numpy().astype("datetime64[D]"),
        list(DAYS.to_numpy()),
        list(DAYS),
        list(DAYS.date),
        DAYS.to_period("D"),
        xr.DataArray(DAYS),
    ],
)
def test_dates_go_in_and_come_out(x):
    observed = observe(x)
    assert observed.covariates.is_date
    assert_array_equal(observed.x[:, 0], [0, 2, 29])
    assert_array_equal(observed.covariates.decode(observed.x[:, 0]), DAYS.to_numpy())


def test_new_dates():
    covariates = observe(DAYS).covariates
    assert_array_equal(covariates.encode("2024-02-02"), [[1]])
    assert_array_equal(covariates.encode(datetime.date(2024, 2, 2)), [[1]])
    assert_array_equal(covariates.encode(["2024-02-02 12:00", "2024-01-31"]), [[1.5], [-1]])
    assert np.isnat(covariates.decode([np.nan, 1])).tolist() == [True, False]


@pytest.mark.parametrize(
    ("x", "message"),
    [("01/02/2024", "YYYY-MM-DD"), (2024, "must hold dates"), ("2024-02-01T00:00Z", "time zone")],
)
def test_bad_new_dates(x, message):
    with pytest.raises(ValueError, match=message):
        observe(DAYS).covariates.encode(x)


def test_time_zones_count_elapsed_time():
    noons = pd.date_range("2021-03-27 12:00", periods=2, tz="Europe/Oslo")  # the clocks go forward
    observed = observe(noons)
    covariates = observed.covariates
    assert_allclose(np.diff(observed.x[:, 0]), 23 / 24)
    assert [str(date) for date in covariates.decode(observed.x[:, 0])] == list(map(str, noons))
    assert_array_equal(covariates.encode(noons.tz_convert("Asia/Tokyo")), observed.x)
    assert_array_equal(covariates.encode(noons.tz_localize(None)), observed.x)
    assert_array_equal(covariates.encode([str(noon) for noon in noons]), observed.x)


def test_rounding_adds_no_stray_nanoseconds():
    times = pd.date_range("2024-01-01", periods=5000, freq="839s", unit="ns")
    observed = observe(times)
    assert_array_equal(observed.covariates.decode(observed.x[:, 0]), times.to_numpy())


def test_nanoseconds_stay_distinct():
    times = pd.to_datetime(1_700_000_000_000_000_000 + np.arange(3))
    observed = observe(times)
    assert_array_equal(observed.covariates.decode(observed.x[:, 0]), times.to_numpy())


@pytest.mark.parametrize(
    "x",
    [
        1_700_000_000_000_000_000 + np.arange(3),
        [2**53, 2**53 + 1],
        [2**63, 2**63 + 1],
        pd.to_datetime([0, 1_700_000_000_000_000_000, 1_700_000_000_000_000_001]),
    ],
)
def test_values_that_floats_would_merge_are_refused(x):
    with pytest.raises(ValueError, match="would lose"):
        observe(x)


def test_large_integers_are_checked_after_dropping_too():
    masked = np.ma.array([2**60, 0, 2**60 + 1], mask=[0, 1, 0])
    for x in ([2**60, None, 2**60 + 1], [2**60, np.nan, 2**60 + 1], masked):
        with pytest.raises(ValueError, match="would lose"):
            read_observations(x, [0, 0, 1], missing="drop")


def test_large_integers_that_stay_distinct_pass():
    assert_array_equal(observe([2**60, 2**61]).x[:, 0], [2.0**60, 2.0**61])


def test_durations_are_days():
    observed = observe(pd.Series(pd.to_timedelta([12, 48], unit="h"), name="wait"))
    assert_array_equal(observed.x[:, 0], [0.5, 2])
    assert observed.covariates.feature_names == ("wait (days)",)
    assert_array_equal(observed.covariates.encode(datetime.timedelta(hours=6)), [[0.25]])
    assert_array_equal(observed.covariates.encode(0.25), [[0.25]])


@pytest.mark.parametrize(
    ("x", "labels"),
    [
        ([1 / 3, 2.0, 2.0], ["0.3333", "2", "2"]),
        ([1.7e9, 1.7e9 + 0.25], ["1700000000", "1700000000.2"]),
        (DAYS[:2], ["2024-02-01", "2024-02-03"]),
        (
            pd.date_range("2024-02-01", periods=2, freq="h"),
            ["2024-02-01 00:00", "2024-02-01 01:00"],
        ),
    ],
)
def test_labels_are_short_but_distinct(x, labels):
    observed = observe(x)
    assert observed.covariates.format(observed.x[:, 0]) == labels
