"""Figures for several covariates: what they show must be what the fit says."""

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import pytest
from scipy.spatial.distance import cdist

import bnpclass as bnp
from bnpclass.plots import features, surface
from bnpclass.plots.kinds import main_kind
from bnpclass.results import dependence

pytestmark = pytest.mark.filterwarnings("ignore:.*(chains disagree|effective sample|One chain)")
RNG = np.random.default_rng(0)
TABLE = pd.DataFrame(
    {
        "noise": RNG.random(400),
        "cost in $ or $k": 10 * RNG.random(400),
        "site": RNG.choice(["a", "$b^$"], 400),
        "day": pd.Timestamp("2020-01-01") + pd.to_timedelta(RNG.integers(300, size=400), "D"),
        "constant": 1.0,
    }
)
COST = "cost in $ or $k"
Y = RNG.binomial(1, np.where(TABLE[COST] > 5, 0.9, 0.1))


def posterior_of(x, prior=None):
    options = {"draws": 40, "tune": 60, "chains": 1, "random_seed": 0, "progressbar": False}
    return bnp.fit(x, Y, prior=prior, **options)._posterior


@pytest.fixture(scope="module")
def plane():
    return posterior_of(TABLE[["noise", COST]], bnp.Voronoi())


@pytest.fixture(scope="module")
def many():
    return posterior_of(TABLE, bnp.Voronoi())


def image(ax):
    return ax.collections[0].get_array()


def test_surface_shows_the_mean_with_the_axes_the_right_way_round(plane):
    assert main_kind(plane) == "surface"
    mean, width = surface.plot_surface(plane).ravel()
    lower, upper = plane.observations.x.min(axis=0), plane.observations.x.max(axis=0)
    assert image(mean)[0, -1] == pytest.approx(plane.mean(np.array([[upper[0], lower[1]]]))[0])
    assert image(width)[0, 0] == pytest.approx(np.diff(plane.band(lower[None], 0.9)[:, 0])[0])
    swapped = plt.subplots()[1]
    assert surface.plot_surface(plane, swapped, features=[COST, "noise"]) is swapped
    np.testing.assert_allclose(image(swapped), image(mean).T)


def test_partitions_come_from_posterior_and_prior(plane):
    axes = bnp.Fit(plane).plot(kind="partitions", n_draws=2)
    assert [ax.get_title().split()[0] for ax in axes[:, 0]] == ["Posterior:", "Prior,"]
    assert np.isin(image(axes[0, 0]), plane.draws["heights"][0]).all()
    assert len(np.unique(image(axes[1, 1]))) > 1
    assert not np.isin(image(axes[1, 0]), plane.draws["heights"]).any()


def test_relevance_ranks_covariates_and_omits_constants(many):
    ax = features.plot_relevance(many)
    labels = [label.get_text() for label in ax.get_yticklabels()]
    assert labels[0] == r"cost in \$ or \$k"
    assert sorted(labels[1:]) == ["day", "noise", "site"]
    assert ax.lines[0].get_xdata().sum() == pytest.approx(1)


def test_partial_dependence_covers_numbers_categories_and_dates(many):
    assert main_kind(many) == "partial_dependence"
    axes = features.plot_partial_dependence(many, features=[COST, "site", "day"]).ravel()
    np.testing.assert_allclose(axes[0].lines[0].get_ydata()[[5, -5]], [0.1, 0.9], atol=0.08)
    np.testing.assert_allclose(axes[1].lines[0].get_ydata(), Y.mean(), atol=0.15)
    axes[0].figure.canvas.draw()  # would fail on "$b^$" as mathematics
    averaged = surface.plot_surface(many, features=["day", COST])[0, 0]
    np.testing.assert_allclose(image(averaged)[[3, -3]].mean(axis=1), [0.1, 0.9], atol=0.08)


def test_distances_get_a_map_and_clear_refusals(many):
    x = TABLE[["noise", COST]].to_numpy()
    posterior = posterior_of(cdist(x, x), bnp.Voronoi(metric="precomputed"))
    assert main_kind(posterior) == "embedding"
    places = np.asarray(surface.plot_embedding(posterior).collections[0].get_offsets())
    np.testing.assert_allclose(cdist(places, places), cdist(x, x), atol=1e-6)
    for kind in ("surface", "partitions", "partial_dependence"):
        with pytest.raises(ValueError, match="embedding"):
            bnp.Fit(posterior).plot(kind=kind)
    with pytest.raises(ValueError, match="no relevance"):
        features.plot_relevance(posterior)
    with pytest.raises(ValueError, match="two numeric"):
        surface.plot_surface(many, features=["site", "noise"])
    with pytest.raises(ValueError, match="must be among"):
        features.plot_partial_dependence(many, features="height")


@pytest.mark.parametrize("column", [0, 1])
def test_partial_dependence_has_the_level_of_all_rows(many, column):
    grid = np.quantile(many.observations.x[:, [column]], [0.2, 0.8], axis=0)
    sampled = dependence.partial_dependence(many, np.array([column]), grid, 40, n_rows=25)[:, :, 0]
    for value, f in zip(grid, sampled.T, strict=True):
        rows = many.observations.x.copy()
        rows[:, column] = value
        assert f.mean() == pytest.approx(many.evaluate(rows).mean(), abs=0.01)


@pytest.mark.slow
def test_partitions_of_a_sum_of_tessellations():
    posterior = posterior_of(TABLE[["noise", COST]], bnp.SmoothVoronoi(n_tessellations=2))
    title = bnp.Fit(posterior).plot(kind="partitions", n_draws=1)[1, 0].get_title()
    assert title == f"Prior, given {posterior.count_prior.quantile(0.2)} cells"


def test_a_contrast_far_from_the_rows_warns(plane):
    with pytest.warns(UserWarning, match="outside the domain"):
        bnp.Fit(plane).contrast([0.5, 500], [0.5, 5])
