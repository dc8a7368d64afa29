"""Aliasing, separation and overlap, for flagged and coded categories."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from bnpclass.inputs.reading import read_observations
from bnpclass.priors.confounding import advise_adjusted, find_aliased, find_separated

LEVELS = pytest.mark.parametrize("n_levels", [6, 2000])
N = 30_000


def read(x, y=None, by=None, **adjusters):
    """Read columns, of which the integers are categories."""
    table = pd.DataFrame({"x": x} | adjusters)
    table = table.astype({name: "category" for name in table if table[name].dtype.kind == "i"})
    y = np.random.default_rng(1).integers(2, size=len(table)) if y is None else y
    roles = {"adjust": list(adjusters)} | ({} if by is None else {"by": by})
    data = read_observations("x", y, data=table, roles=roles, missing="keep")
    return data, data.covariates


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@LEVELS
def test_each_exact_relation_is_found_apart(n_levels, rng):
    site, other, third = rng.integers(n_levels, size=(3, N))
    age, noise = rng.normal(size=(2, N))
    x = rng.normal(size=n_levels)[site]
    columns = {"site": site, "other": other, "age": age, "third": third}
    assert find_aliased(*read(x + 1e-3 * noise, **columns)) == []
    found = find_aliased(*read(x, **columns, region=other // 2, months=12 * age + 5))
    assert found == [["x", "site"], ["other", "region"], ["age", "months"]]
    assert find_aliased(*read(x + np.sin(third) + age, **columns)) == [
        ["x", "site", "age", "third"]
    ]
    assert find_aliased(*read(site, region=site // 3, age=age)) == [["x", "region"]]


def test_age_period_and_cohort_are_aliased(rng):
    age, period = rng.integers(60, size=(2, N))
    data = read(rng.random(N), age=age, period=period, cohort=period - age)
    assert find_aliased(*data) == [["age", "period", "cohort"]]


@LEVELS
def test_shared_holes_are_no_relation_and_rows_without_trials_hide_none(n_levels, rng):
    site, other = rng.integers(n_levels, size=(2, N))
    is_held = np.arange(N) >= 500
    holed = {"a": pd.Series(site, dtype="category"), "b": pd.Series(other, dtype="category")}
    assert (
        find_aliased(*read(rng.random(N), **{k: v.where(is_held) for k, v in holed.items()})) == []
    )
    data, roles = read(np.sin(site) + ~is_held, site=site)
    assert find_aliased(data, roles) == []
    assert find_aliased(replace(data, trials=1 * is_held), roles) == [["x", "site"]]


@LEVELS
def test_counts_without_a_bound_are_separated_only_by_having_no_events(n_levels, rng):
    site = np.arange(N) % n_levels
    y = np.where(site < 2, site, np.arange(N) // n_levels % 2)
    data, roles = read(site, y, age=rng.random(N))
    assert find_separated(data, roles, roles.columns[0]) == ["0", "1"]
    assert find_separated(replace(data, likelihood="poisson"), roles, roles.columns[0]) == ["0"]


@LEVELS
def test_an_empty_cell_is_named_briefly(n_levels, rng):
    site = rng.integers(n_levels, size=N)
    sex = pd.Series(np.where((site == 0) | (rng.random(N) < 0.5), "m", "f"), name="sex")
    advice = advise_adjusted(*read(site, by=sex, age=rng.random(N)))
    assert any("No row has sex 'f' and x '0'" in text for text in advice)
    assert max(map(len, advice)) < 400


@LEVELS
@pytest.mark.parametrize("n_rows", [N, 200_000])
def test_overlap(n_levels, n_rows, rng):
    def lack(x, **adjusters):
        return " ".join(
            text for text in advise_adjusted(*read(x, **adjusters)) if "overlap" in text
        )

    site, other = rng.integers(n_levels, size=(2, n_rows))
    a, b, noise = rng.normal(size=(3, n_rows))
    for x in (noise, noise > 0, noise > 2, other):
        assert not lack(x, site=site, a=a, b=b)
    assert "values of 'site'" in lack(noise + 9 * (site % 2), site=site, a=a)
    assert "values of 'site'" in lack((site % 2 == 0) & (noise < 2), site=site, a=a)
    assert "adjusters together" in lack(a + b + site % 2 > 0.5, site=site, a=a, b=b)
