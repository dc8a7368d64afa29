import numpy as np
import pandas as pd
import pytest

from bnpclass.inputs.reading import read_observations

NAMES = [f"clinic {number}" for number in range(30)]


@pytest.mark.parametrize(
    "x", ["¥120", "CHF 120", "R$ 1,50", "120 mg/m2", "01jan2020", "2020年1月1日"]
)
def test_money_doses_and_dates_in_text_are_refused(x):
    with pytest.raises(ValueError, match="as text"):
        read_observations([x, x], [0, 1])


def test_a_label_per_row_is_refused_unless_declared_or_counted():
    with pytest.raises(ValueError, match="30 different labels in 30 rows"):
        read_observations(NAMES, np.zeros(30))
    with pytest.raises(ValueError, match="30 different labels in 30 rows"):
        read_observations([f"week {n} of 2020" for n in range(30)], np.zeros(30), trials=9)
    assert read_observations(NAMES, np.zeros(30), trials=9).x.shape == (30, 30)
    assert read_observations(pd.Categorical(NAMES), np.zeros(30)).x.shape == (30, 30)


@pytest.mark.parametrize(
    "x",
    [["north", "North"], ["North-East", "north east"], ["Zürich", "Zurich"], ["Site 1", "site1"]],
)
def test_near_twins_are_named(x):
    with pytest.warns(UserWarning, match="nearly the same"):
        read_observations(x, [0, 1])


def test_near_twins_among_clusters_and_classes_are_named():
    labels = ["cat", "Cat", "dog"] * 2
    with pytest.warns(UserWarning, match="'Cat', 'cat'"):
        read_observations(range(6), labels, any_table=True)
    with pytest.warns(UserWarning, match="'Cat', 'cat'"):
        read_observations(range(6), [0, 1] * 3, roles={"groups": labels})
