import numpy as np
import pandas as pd
import pytest

from bnpclass.inputs.reading import read_observations

TABLE = pd.DataFrame(
    {
        "age": pd.array([30, None, 50, 60], dtype="Int64"),
        "town": ["b", "a", None, "a"],
        "grade": pd.Categorical(["low", "high", "low", None], ["low", "high"], ordered=True),
        "day": pd.to_datetime([None, "2020-01-01", "2020-01-03", "2020-01-02"]),
    }
)
NAN = np.nan


def read(y=(0, 1, 1, 0), **options):
    return read_observations(TABLE, y, **{"missing": "keep", "any_table": True} | options)


def test_missing_covariates_are_kept_as_nan():
    data = read()
    expected = [
        [30, 0, 1, 1, 0, NAN],
        [NAN, 1, 0, 0, 1, 0],
        [50, NAN, NAN, 1, 0, 2],
        [60, 1, 0, NAN, NAN, 1],
    ]
    np.testing.assert_array_equal(data.x, expected)
    np.testing.assert_array_equal(data.covariates.encode(TABLE), expected)
    assert [column.is_ordered for column in data.covariates.columns] == [False, False, True, False]
    assert "4 rows with missing covariates kept" in data.describe()


def test_rows_without_an_outcome_are_still_dropped():
    with pytest.warns(UserWarning, match="Dropped 1 of 4 rows.*1 in 'y'"):
        assert len(read([0, 1, None, 0]).x) == 3


def test_an_unseen_category_has_no_flag_and_is_named():
    with pytest.warns(UserWarning, match="never saw: 'z'.*new level"):
        x = read().covariates.encode(TABLE.assign(town=["z", "b", None, "a"]))
    np.testing.assert_array_equal(x[:, 1:3], [[0, 0], [0, 1], [NAN, NAN], [1, 0]])


@pytest.mark.parametrize(
    ("y", "classes", "labels"),
    [
        (["c", "a ", "b", "a"], ("a", "b", "c"), [2, 0, 1, 0]),
        ([10.0, 8.0, 9.0, 8.0], (8, 9, 10), [2, 0, 1, 0]),
        (pd.Categorical(list("lmhl"), list("lmxh")), ("l", "m", "h"), [0, 1, 2, 0]),
    ],
)
def test_several_classes_keep_their_order_and_type(y, classes, labels):
    data = read(y)
    assert data.classes == classes
    np.testing.assert_array_equal(data.labels, labels)
    last = data.for_class(2).take([0, 1, 2])
    np.testing.assert_array_equal(last.successes, np.equal(labels, 2)[:3])
    assert last.positive == str(classes[2])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"any_table": False}, "missing='keep' needs Piecewise"),
        ({"y": [0.1, 0.5, 0.7, 0.1]}, "labels or whole numbers"),
        ({"y": [0, 1, np.inf, 1]}, "labels or whole numbers"),
        ({"y": list("abca"), "positive": "a"}, "Leave out positive="),
    ],
)
def test_what_cannot_be_fitted_is_refused(options, message):
    with pytest.raises(ValueError, match=message):
        read(**options)


def test_a_third_label_names_the_likelihood_that_takes_it():
    with pytest.raises(ValueError, match="several classes, pass likelihood='categorical'"):
        read_observations([1, 2, 3], list("abc"))
