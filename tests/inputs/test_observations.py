import json
from decimal import Decimal

import numpy as np
import pandas as pd
import pytest
import xarray as xr
from numpy.testing import assert_array_equal

from bnpclass.base import limits
from bnpclass.base.records import pack, unpack
from bnpclass.inputs.reading import read_observations

X, Y = [3, 1, 2, 5], [1, 0, 0, 1]
FRAME = pd.DataFrame(
    {"dose": X, "age": [9.5, 8, 7, 6], "cured": Y, "n": [2, 0, 3, 1]}, index=[7] * 4
)
DISTANCES = np.abs(np.subtract.outer(X, X))

CONTAINERS = {
    "list": list,
    "tuple": tuple,
    "uint8": lambda v: np.array(v, dtype="uint8"),
    "float16": lambda v: np.array(v, dtype="float16"),
    "longdouble": lambda v: np.array(v, dtype=np.longdouble),
    "big-endian": lambda v: np.array(v, dtype=">i4"),
    "object": lambda v: np.array(v, dtype=object),
    "decimal": lambda v: [Decimal(item) for item in v],
    "strided": lambda v: np.repeat(v[::-1], 2)[::-2],
    "column": lambda v: np.array(v)[:, None],
    "unmasked": np.ma.array,
    "series": lambda v: pd.Series(v, index=list("dcbb")),
    "index": pd.Index,
    "Int64": lambda v: pd.array(v, dtype="Int64"),
    "Float32": lambda v: pd.Series(v, dtype="Float32"),
    "sparse": lambda v: pd.Series(v, dtype="Sparse[int]"),
    "frame": pd.DataFrame,
    "xarray": lambda v: xr.DataArray(v, coords={"row": [4, 3, 2, 1]}),
}


@pytest.mark.parametrize("make", CONTAINERS.values(), ids=CONTAINERS)
def test_containers_give_the_same_arrays(make):
    rows = read_observations(make(X), make(Y))
    counts = read_observations(make(X), make(Y), trials=make(X))
    assert_array_equal(rows.x, np.array(X, dtype=float)[:, None], strict=True)
    assert_array_equal(rows.successes, np.array(Y), strict=True)
    assert_array_equal(rows.trials, np.ones(4, dtype=np.int64), strict=True)
    assert_array_equal(counts.trials, np.array(X), strict=True)
    assert (rows.covariates.names, rows.outcome) == (("x",), "y")
    assert counts.is_counts and not rows.is_counts


@pytest.mark.parametrize(
    "data",
    [
        FRAME,
        FRAME.to_dict("list"),
        FRAME.reset_index(drop=True).to_xarray(),
        FRAME.to_records(index=False),
    ],
    ids=["frame", "dict", "dataset", "records"],
)
def test_columns_by_name(data):
    observed = read_observations(["age", "dose"], "cured", trials="n", data=data)
    assert_array_equal(observed.x, FRAME[["age", "dose"]])
    assert observed.x.flags.c_contiguous
    assert_array_equal(observed.trials, [2, 0, 3, 1])
    assert (observed.covariates.names, observed.outcome) == (("age", "dose"), "cured")


def test_names_come_from_series_or_are_numbered():
    assert read_observations(FRAME.age, FRAME.cured).covariates.names == ("age",)
    assert read_observations(np.ones((4, 2)), Y).covariates.names == ("x0", "x1")
    assert_array_equal(read_observations(1, 0, data=pd.DataFrame({0: Y, 1: X})).x[:, 0], X)


@pytest.mark.parametrize(
    ("y", "positive", "label"),
    [
        ([True, False, False, True], None, "True"),
        (pd.array([True, False, False, True]), None, "True"),
        (["Yes", "no", " NO", "YES "], None, "Yes"),
        (["TRUE", "false", "False", "true"], None, "TRUE"),
        (["1", "0", "0.0", "1"], None, "1"),
        (np.array([b"yes", b"no", b"no", b"yes"]), None, "yes"),
        (pd.Categorical(Y, categories=[1, 0, 9]), None, "1"),
        (["no", "yes", "yes", "no"], "No", "no"),
        ([0, 1, 1, 0], 0, "0"),
        ([False, True, True, False], 0, "False"),
        ([2.0, 1.0, 1.0, 2.0], 2, "2"),
        ([-1, 1, 1, -1], "-1", "-1"),
        (["A", "a", "a", "A"], "A", "A"),
    ],
)
def test_labels(y, positive, label):
    observed = read_observations(X, y, positive=positive)
    assert_array_equal(observed.successes, Y)
    assert observed.positive == label


@pytest.mark.parametrize(
    ("y", "positive", "events", "label"),
    [("no", None, 0, "yes"), (1, None, 4, "1"), ("alive", "dead", 0, "dead"), ("a", "a", 4, "a")],
)
def test_one_class(y, positive, events, label):
    observed = read_observations(X, [y] * 4, positive=positive)
    assert (observed.successes.sum(), observed.positive) == (events, label)


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"y": [1, 2, 2, 1]}, "'1', '2'.*positive="),
        ({"y": [-1, 1, 1, 1]}, "'-1', '1'.*positive="),
        ({"y": ["dead"] * 4}, "'dead'.*positive="),
        ({"y": ["dead"] * 4, "positive": "Dead"}, "not a label"),
        ({"y": list("abab"), "positive": "c"}, "not a label.*'a', 'b'"),
        ({"y": ["yes", "no", "maybe", "no"], "positive": "yes"}, "two labels.*'maybe'"),
        ({"y": [0, 1, 2, 1]}, "two labels.*trials="),
        ({"y": [0, 1, np.inf, 1]}, "infinite"),
        ({"y": np.ones((4, 2))}, "one column"),
        ({"y": [0, 1]}, "'x' has 4 rows and 'y' has 2"),
        ({"x": [1, -np.inf, 2, 3], "missing": "drop"}, "'x' has 1 infinite value"),
        ({"x": [[1], [1, 2], [1], [1]]}, "different lengths"),
        ({"x": np.ones((4, 1, 1))}, "two dimensions"),
        ({"x": np.ones((4, 0))}, "no columns"),
        ({"x": [1j, 2, 3, 4]}, "real numbers"),
        ({"x": [], "y": []}, "empty"),
        ({"x": [None] * 4, "missing": "drop"}, "empty.*4 in 'x'"),
        ({"trials": [1, 1, 1, 0]}, "exceed trials in 1 row"),
        ({"trials": [1, -1, 1, 1]}, "negative"),
        ({"trials": np.inf}, "infinite"),
        ({"trials": 4, "y": [0.25, 0, 0, 1]}, "whole numbers.*0.25"),
        ({"trials": 4, "y": ["yes"] * 4}, "must hold counts"),
        ({"trials": 4, "positive": 0}, "does not apply"),
        ({"trials": limits.MAX_TRIALS}, "limit"),
        ({"trials": np.full(4, 2**63, dtype="uint64")}, "limit"),
        ({"missing": "omit"}, "'raise' or 'drop'"),
        ({"x": "dose"}, "data="),
        ({"x": "Dose", "data": FRAME}, "no column 'Dose'.*'dose', 'age', 'cured', 'n'"),
        ({"x": ["dose", "dose"], "data": FRAME}, "more than once"),
        ({"x": "dose", "data": FRAME[["dose", "dose"]]}, "2 columns are named"),
    ],
)
def test_bad_input_names_its_cause(arguments, message):
    with pytest.raises(ValueError, match=message):
        read_observations(**{"x": X, "y": Y, **arguments})


@pytest.mark.parametrize("x", [set(X), iter(X)])
def test_unordered_or_lazy_collections_are_refused(x):
    with pytest.raises(TypeError, match="list or an array"):
        read_observations(x, Y)


@pytest.mark.parametrize("index", [[3, 2, 1, 0], [0, 1, 2, 4]])
@pytest.mark.parametrize("convert", [pd.Series, xr.DataArray])
def test_disagreeing_indexes_are_refused(index, convert):
    with pytest.raises(ValueError, match="different indexes"):
        read_observations(pd.Series(X), convert(pd.Series(Y, index=index)))


@pytest.mark.parametrize(
    "x",
    [
        [3, np.nan, 2, 5],
        [3, None, 2, 5],
        [3, pd.NA, 2, 5],
        [3.5, pd.NA, 2, 5],
        ["a", np.nan, "b", "a"],
        ["a", " ", "b", "a"],
        pd.Categorical(["a", None, "b", "a"]),
        pd.array([3, None, 2, 5], dtype="Int8"),
        np.ma.array(X, mask=[0, 1, 0, 0]),
        np.array(["2020", "NaT", "2021", "2022"], dtype="datetime64[D]"),
    ],
)
def test_missing_values_raise_or_are_dropped_and_reported(x):
    y = ["yes", None, "no", None]
    with pytest.raises(ValueError, match=r"1 in 'x', 2 in 'y'.*missing='drop'"):
        read_observations(x, y)
    with pytest.warns(UserWarning, match=r"Dropped 2 of 4 rows.*1 in 'x', 2 in 'y'"):
        observed = read_observations(x, y, missing="drop")
    assert_array_equal(observed.x, observed.covariates.encode([x[0], x[2]]))
    assert observed.describe() == (
        "2 rows, 1 event (y = 'yes' counted as 1); "
        "2 rows dropped for missing values (1 in 'x', 2 in 'y')."
    )


def test_scalar_trials_and_their_description():
    observed = read_observations(X, [0.07 * 100, 0, 0, 1], trials=500)
    assert observed.describe().startswith("4 rows, 8 events in 2,000 trials")


def test_no_rows_when_allowed():
    assert read_observations(np.empty((0, 3)), [], allow_empty=True).x.shape == (0, 3)
    assert read_observations([], [], trials=[], allow_empty=True).trials.shape == (0,)


@pytest.mark.parametrize("pairwise", [False, True])
@pytest.mark.parametrize("is_counts", [False, True])
def test_observations_own_their_data(pairwise, is_counts):
    x, y, trials = np.array(DISTANCES if pairwise else X, dtype=float), np.array(Y), np.array(X)
    observed = read_observations(x, y, trials=trials if is_counts else None, pairwise=pairwise)
    for ours, theirs in [(observed.x, x), (observed.successes, y), (observed.trials, trials)]:
        assert not np.shares_memory(ours, theirs)


@pytest.mark.parametrize(
    ("shape", "pairwise"),
    [
        ((10**12,), False),
        ((2, 10**9), False),
        ((limits.MAX_ROWS, limits.MAX_FEATURES), False),
        ((10**6, 10**6), True),
    ],
)
def test_limits_are_refused_before_allocating(shape, pairwise):
    x = np.broadcast_to(np.float32(0), shape)
    with pytest.raises(ValueError, match="the limit is"):
        read_observations(x, np.broadcast_to(0, shape[0]), pairwise=pairwise)


def test_identifiers_are_refused_before_they_become_indicators():
    names = [f"id{number}" for number in range(limits.MAX_FEATURES + 1)]
    with pytest.raises(ValueError, match=r"per category.*the limit is"):
        read_observations(names, np.zeros(len(names)))


@pytest.mark.parametrize(
    ("x", "message"),
    [
        (DISTANCES[:, :3], "square"),
        (X, "square"),
        (-DISTANCES, "negative"),
        (np.where(DISTANCES == 4, np.nan, DISTANCES), "missing"),
        (np.ma.masked_equal(DISTANCES, 4), "missing"),
        (np.where(DISTANCES == 4, np.inf, DISTANCES), "infinite"),
        (np.exp(-DISTANCES), "similarities"),
        (np.triu(DISTANCES), r"D \+ D\.T"),
        (np.tril(DISTANCES)[np.ix_([2, 0, 3, 1], [2, 0, 3, 1])], r"D \+ D\.T"),
        (DISTANCES[:3, :3], "lengths differ"),
    ],
)
def test_bad_distances(x, message):
    with pytest.raises(ValueError, match=message):
        read_observations(x, Y, pairwise=True, missing="drop")


@pytest.mark.parametrize("labels", [list("abcd"), [7, 3, 9, 1], range(4)])
def test_distances_are_matched_by_label(labels):
    table = pd.DataFrame(DISTANCES, index=labels, columns=labels)
    shuffled = table.iloc[:, [2, 0, 3, 1]]
    observed, arrays = read_observations(shuffled, Y, pairwise=True), {}
    assert_array_equal(observed.x, DISTANCES)
    encode = unpack(json.loads(json.dumps(pack(observed, arrays))), arrays).covariates.encode
    unlabelled = [DISTANCES, pd.DataFrame(DISTANCES)]
    for new in [shuffled, xr.DataArray(shuffled), *unlabelled]:
        assert_array_equal(encode(new), DISTANCES)
    assert_array_equal(encode(shuffled.iloc[1]), DISTANCES[[1]])
    with pytest.raises(ValueError, match=r"no distances to.*to_numpy"):
        encode(table.set_axis(list("wxyz"), axis="columns"))
    with pytest.warns(UserWarning, match="Dropped 1"):
        observed = read_observations(table, [1, None, 0, 1], pairwise=True, missing="drop")
    assert_array_equal(observed.covariates.encode(shuffled), DISTANCES[:, [0, 2, 3]])


@pytest.mark.parametrize(
    ("labels", "given", "message"),
    [(list("aabc"), list("abca"), "'a' repeat"), ([2, 0, 3, 1], range(4), "may be positions")],
)
def test_ambiguous_labels_of_distances_are_refused(labels, given, message):
    observed = read_observations(pd.DataFrame(DISTANCES, index=labels), Y, pairwise=True)
    encode = observed.covariates.encode
    assert_array_equal(encode(pd.DataFrame(DISTANCES, columns=labels)), observed.x)
    with pytest.raises(ValueError, match=message):
        encode(pd.DataFrame(DISTANCES, columns=given))


@pytest.mark.parametrize("x", [DISTANCES + np.triu(DISTANCES), np.zeros((4, 4))])
def test_directed_distances_and_identical_points_are_accepted(x):
    assert_array_equal(read_observations(x, Y, pairwise=True).x, x)


def test_dropping_a_point_drops_its_distances():
    with pytest.warns(UserWarning, match="Dropped 1"):
        observed = read_observations(DISTANCES, [1, None, 0, 1], pairwise=True, missing="drop")
    assert_array_equal(observed.x, [[0, 1, 2], [1, 0, 3], [2, 3, 0]])
    encode = observed.covariates.encode
    assert_array_equal(encode([10, 11, 12, 13]), [[10, 12, 13]])
    assert_array_equal(encode([[10, 12, 13]]), [[10, 12, 13]])
    with pytest.raises(ValueError, match="4 training points"):
        encode([1, 2])


def test_take_keeps_rows_together():
    taken = read_observations(X, Y, trials=X).take([3, 1])
    assert_array_equal([taken.x[:, 0], taken.successes, taken.trials], [[5, 1], [1, 0], [5, 1]])


def test_round_trip_through_a_record():
    frame = FRAME.assign(
        site=list("abab"), day=pd.date_range("2021-03-27", periods=4, tz="Europe/Oslo")
    )
    wide = 1 - np.eye(300)
    for x, y, pairwise in [(frame, Y, False), (wide, wide[0], True)]:
        observed, arrays = read_observations(x, y, pairwise=pairwise), {}
        text = json.dumps(pack(observed, arrays))
        loaded = unpack(json.loads(text), arrays)
        assert len(text) < 2000
        assert loaded.describe() == observed.describe()
        assert_array_equal(loaded.covariates.encode(x), observed.x)
