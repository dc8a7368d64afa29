"""What `Voronoi` and `SmoothVoronoi` share. Nothing here samples."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal

import bnpclass as bnp
from bnpclass.base.records import pack, unpack
from bnpclass.inputs.reading import read_observations
from bnpclass.priors.advice import advise
from bnpclass.priors.metric import plain_geometry

RNG = np.random.default_rng(0)
TABLE = pd.DataFrame({"age": RNG.uniform(20, 80, 300), "dose": RNG.normal(size=300)})
DAYS = pd.date_range("2024-01-11", periods=300)
Y = np.arange(300) % 2


@pytest.fixture(params=[bnp.Voronoi, bnp.SmoothVoronoi])
def prior(request):
    return request.param


def geometry(prior, x):
    """Freeze a prior, and check that it freezes alike once it has been saved."""
    observations, arrays = read_observations(x, Y), {}
    found = prior.freeze(observations).geometry
    plain = replace(prior, **plain_geometry(prior, observations))
    saved = unpack(json.loads(json.dumps(pack(plain, arrays))), arrays)
    again = saved.freeze(observations).geometry
    assert_array_equal(again.box, found.box)
    assert_array_equal(again.candidates, found.candidates)
    return found


def test_centers_are_read_by_name_and_in_dates(prior):
    found = geometry(prior(centers=TABLE[["dose", "age"]].head(3)), TABLE)
    assert_array_equal(found.candidates, TABLE.head(3))
    assert_array_equal(geometry(prior(centers=DAYS[[2, 5]]), DAYS).candidates, [[2], [5]])


ENDS = pd.to_datetime(["2024-01-01", "2025-01-01"])


@pytest.mark.parametrize(
    "ends", [("2024-01-01", "2025-01-01"), tuple(ENDS), ENDS.to_numpy("datetime64[ns]"), ENDS.date]
)
def test_a_domain_in_dates(prior, ends):
    for days in (DAYS, DAYS.tz_localize("Asia/Tokyo")):
        box = geometry(prior(centers="uniform", domain=ends), days).box
        assert np.ptp(box) == 366
    mixed = prior(centers="uniform", domain=[ends, (0, 100)])
    box = geometry(mixed, {"day": DAYS, "age": TABLE["age"]}).box
    assert_array_equal(box, [[-10, 0], [356, 100]])


@pytest.mark.parametrize(
    ("x", "domain", "message"),
    [
        (DAYS, (0, 400), "domain needs.*must hold dates"),
        (DAYS, ("2024-02-01", "2025-01-01"), "outside the domain in 21 rows.*2024-01-11"),
        (DAYS, ("2025-01-01", "2024-01-01"), "lower < upper"),
        (TABLE, ENDS, "domain needs.*must hold numbers"),
        (TABLE, (np.nan, 100), "finite"),
        (TABLE, [(0, 1)] * 3, "one for each of the 2"),
    ],
)
def test_unusable_domains_are_refused(prior, x, domain, message):
    with pytest.raises(ValueError, match=message):
        geometry(prior(centers="uniform", domain=domain), x)


@pytest.mark.parametrize(
    "names", [("longitude", "latitude"), ("pickup_LNG", "north"), ("east", "decimalLatitude")]
)
def test_longitude_before_latitude_is_refused(prior, names):
    with pytest.raises(ValueError, match="Swap them"):
        geometry(prior(metric="haversine"), TABLE.set_axis(names, axis="columns"))
    geometry(prior(metric="haversine"), TABLE.set_axis(names[::-1], axis="columns"))


@pytest.mark.parametrize(
    ("values", "codes"),
    [(TABLE["age"], [9999]), (TABLE["age"], [-999] * 40), (Y, [9999]), (Y, [998, 999])],
)
def test_a_miscoded_value_is_pointed_out(prior, values, codes):
    x = TABLE.assign(site=np.where(Y, "a", "b"), score=np.append(codes, values[len(codes) :]))
    observations = read_observations(x, Y)
    (advice,) = advise(prior(), observations)
    assert advice.startswith("'score'") and f"at {codes[0]}." in advice and "miscoded" in advice
    assert advise(prior(metric="hamming"), observations) == []


def test_skewed_and_binary_features_draw_no_warning(prior):
    rng = np.random.default_rng(1)
    x = [
        rng.lognormal(0, 1.5, (300, 20)),
        rng.exponential(size=(300, 20)) * (rng.random((300, 20)) < 0.1),
        rng.negative_binomial(0.2, 0.05, (300, 20)),
        rng.random((300, 20)) < 0.01,
    ]
    assert advise(prior(), read_observations(np.hstack(x), Y)) == []


def test_the_default_points_are_a_sorted_grid_for_one_covariate(prior):
    def grid(x, **options):
        observations = read_observations(x, [0, 1, 0, 1])
        return prior(**options).freeze(observations).grid(observations.x, 5)

    x = [8, 0, 1, 1]
    assert_array_equal(grid(x).T, [[0, 2, 4, 6, 8]])
    assert_array_equal(grid(x, centers="uniform", domain=(0, 12)).T, [[0, 3, 6, 9, 12]])
    assert_array_equal(grid(x, metric="hamming").T, [[0, 1, 8]])
    assert_array_equal(grid(TABLE.head(4)), TABLE.head(4))
