"""Which labels are the same, their order, and what counts as an outcome or as a sample."""

import datetime

import numpy as np
import pandas as pd
import polars as pl
import pytest

from bnpclass.inputs.labels import find_labels
from bnpclass.inputs.reading import read_observations
from bnpclass.likelihoods.table import LIKELIHOODS

RNG = np.random.default_rng(0)
X, Y = RNG.random(200), RNG.integers(2, size=200)
DAY = pd.Timestamp("2024-01-31")


@pytest.mark.parametrize(
    ("fitted", "other", "given"),
    [
        ("010", "002", 10),
        ("10.0", "2.0", 10),
        (10, 2, "010"),
        (100_000.0, 2.0, "1e+05"),
        ("2.50", "1.25", 2.5),
        ("2024-01-31", "2023-01-01", DAY),
        (DAY, DAY - pd.Timedelta(days=1), "2024-01-31"),
        ("2024-01-31T00:00", "2023-01-01T00:00", datetime.date(2024, 1, 31)),
        (DAY.tz_localize("UTC"), pd.Timestamp(0, tz="UTC"), "2024-01-31T01:00+01:00"),
        ("TRUE", "FALSE", True),
        ("Zu\u0308rich", "Bern", "Z\u00fcrich"),
    ],
)
@pytest.mark.parametrize("role", ["groups", "by"])
def test_a_label_is_found_under_another_spelling(fitted, other, given, role):
    table = pd.DataFrame({"x": X, "y": Y, "site": [fitted, other] * 100})
    data = read_observations("x", "y", data=table, roles={role: "site"})
    new = data.covariates.encode({"x": X[:1], "site": [given]})
    np.testing.assert_array_equal(new, data.x[:1])


def test_labels_that_only_their_spelling_sets_apart_stay_apart():
    assert find_labels(["1.10", 1.1, "1.100", 2], ["1.1", "1.10", "2"]).tolist() == [1, 0, -1, 2]
    assert find_labels([2**60 + 1, "12E3"], [2**60, 12_000]).tolist() == [-1, -1]
    with pytest.warns(UserWarning, match=r"nearly the same.*'11', '11.0'"):
        read_observations(X, Y, roles={"groups": np.array(["11", "11.0", "2", "3"] * 50)})


def test_a_new_cluster_is_announced():
    data = read_observations(X, Y, roles={"groups": np.arange(200) % 5})
    with pytest.warns(UserWarning, match="'7'.*a new cluster"):
        assert data.covariates.encode([[0.5, 7], [0.5, 4]])[:, 1].tolist() == [-1, 4]


@pytest.mark.parametrize("make", [np.array, lambda each: pl.Series(each, dtype=pl.Categorical)])
def test_levels_come_in_the_order_of_their_values(make):
    data = read_observations(X, Y, roles={"by": make(["10", "none", "2", "-1"] * 50)})
    assert data.covariates.levels == ("-1", "2", "10", "none")


def test_the_outcome_is_no_covariate():
    with pytest.raises(ValueError, match="both the outcome and a covariate"):
        read_observations(["x", "y"], "y", data={"x": X, "y": Y}, any_table=True)


@pytest.mark.parametrize("values", [[0, 1, 9, 1], [0, 3, 4, 58], [-99.0, 1, 2, 1]])
def test_numbers_are_classes_only_as_consecutive_codes_or_if_declared(values):
    with pytest.raises(ValueError, match=r"likelihood='poisson'.*likelihood='categorical'"):
        read_observations(X, values * 50, any_table=True)
    with pytest.raises(ValueError, match=r"likelihood='poisson'.*likelihood='categorical'"):
        read_observations(X, values * 50)
    data = read_observations(X, values * 50, any_table=True, likelihood=LIKELIHOODS["categorical"])
    assert data.classes == tuple(sorted(set(values)))
    assert read_observations(X, [1, 2, 3, 3] * 50, any_table=True).classes == (1, 2, 3)


@pytest.mark.parametrize(("labels", "event"), [(["b", "a"], "b"), (["Yes", "no"], "Yes")])
def test_two_declared_classes_need_no_positive(labels, event):
    data = read_observations(X, labels * 100, any_table=True, likelihood=LIKELIHOODS["categorical"])
    assert data.positive == event and data.successes[:2].tolist() == [1, 0]


@pytest.mark.parametrize(
    "sets", [[[1, 0]] * 30, [[1, 0, 0], [1, 0]] * 20, [[1, 0] * n for n in range(2, 12)]]
)
def test_sets_matched_on_the_outcome_are_refused(sets):
    y, labels = np.concatenate(sets), np.repeat(range(len(sets)), list(map(len, sets)))
    with pytest.raises(ValueError, match=r"matched on the outcome.*matched="):
        read_observations(X[: len(y)], y, roles={"groups": labels})
    with pytest.warns(UserWarning, match="matched on the outcome"):  # one set has no case
        read_observations(X[: len(y)], y * (labels > 0), roles={"groups": labels})
    read_observations(X[: len(y)], Y[: len(y)], roles={"groups": labels})


def test_sampling_weights_are_told_from_frequencies():
    weights = RNG.choice([15, 20, 44], 200)
    with pytest.raises(ValueError, match=r"sampling weights.*survey="):
        read_observations(X.round(3), Y, weights=weights)
    with pytest.warns(UserWarning, match="sampling weights"):
        read_observations(X, Y, weights=weights // 7 - weights // 40 * 2)
    with pytest.warns(UserWarning, match="sampling weights"):
        read_observations(np.tile(X.round(1), 5), np.tile(Y, 5), weights=np.tile(weights, 5))
    read_observations(np.arange(200) // 2, np.arange(200) % 2, weights=weights)
    read_observations(X, X > 0.5, weights=weights)
    read_observations(X, Y, weights=RNG.poisson(1, 200))
