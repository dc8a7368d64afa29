"""Categories with many levels, held as one column of codes."""

import tracemalloc

import numpy as np
import pandas as pd
import pytest

from bnpclass.base.records import pack, unpack
from bnpclass.inputs.covariates import UNSEEN
from bnpclass.inputs.reading import read_observations
from bnpclass.inputs.roles import NEW_CLUSTER


def labels(n_levels, n_rows=900):
    return np.array([f"site_{k:04}" for k in range(n_levels)])[np.arange(n_rows) % n_levels]


def read(x, **options):
    return read_observations(x, np.arange(len(x)) % 2, **options)


def test_only_the_priors_that_read_codes_get_them_and_only_past_eight_levels():
    table = pd.DataFrame({"few": labels(8), "many": labels(9)})
    data = read(table, any_table=True)
    assert [column.is_coded for column in data.covariates.columns] == [False, True]
    np.testing.assert_array_equal(data.x[:, 8:], np.arange(900)[:, None] % 9)
    assert read(table).x.shape == (900, 17)


def test_exposure_adjusters_and_groups_are_coded_but_by_is_not():
    table = pd.DataFrame(
        {"x": labels(9), "by": labels(10), "adjust": labels(300), "groups": labels(3)}
    )
    data = read(table["x"], roles={role: table[role] for role in table.columns[1:]})
    assert [column.is_coded for column in data.covariates.columns] == [True, False, True, True]
    with pytest.warns(UserWarning, match="a new cluster"):
        assert data.covariates.encode(table[:1].assign(groups="new"))[0, -1] == NEW_CLUSTER
    with pytest.raises(ValueError, match="never saw: 'new'") as error:
        data.covariates.encode(table.assign(adjust="new"))
    assert len(str(error.value)) < 250
    released = pack(data.covariates.columns[-1], {})
    del released["fields"]["is_coded"]
    assert unpack(released, {}) == data.covariates.columns[-1]


def test_new_and_missing_levels():
    covariates = read(labels(20), any_table=True, missing="keep").covariates
    with pytest.warns(UserWarning, match="never saw"):
        found = covariates.encode(["site_0003", "new", None])
    np.testing.assert_array_equal(found[:, 0], [3, UNSEEN, np.nan])


@pytest.mark.parametrize("options", [{"any_table": True}, {"roles": {"adjust": np.arange(30_000)}}])
def test_memory_does_not_grow_with_rows_times_levels(options):
    x = pd.Series(labels(2000, 30_000))
    tracemalloc.start()
    read(x, **options)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.parametrize("dtype", [str, "category"])
def test_an_identifier_is_refused_unless_rows_are_counts(dtype):
    person, dose = pd.Series(labels(890), name="person").astype(dtype), np.arange(900)
    for x, adjust in [(person, dose), (dose, person)]:
        with pytest.raises(ValueError, match=r"'person' has 890 categories in 900 rows.*groups="):
            read(x, roles={"adjust": adjust})
    assert read(person, roles={"adjust": dose}, trials=50).x.shape == (900, 2)
