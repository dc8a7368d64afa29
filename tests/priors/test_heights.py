import numpy as np
import pytest

import bnpclass as bnp
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.priors.heights import centered_shapes, heights_prior, overall_rate

TRIALS, EVENTS = np.array([100_000, 20_000, 2000, 200, 20]), np.array([20, 10, 10, 10, 10])
AUTO = bnp.StepFunction(base_rate="auto")


@pytest.mark.parametrize("is_mirrored", [False, True])
@pytest.mark.parametrize(
    "prior", [bnp.StepFunction, bnp.SmoothStepFunction, bnp.Dyadic, bnp.Voronoi]
)
def test_an_automatic_base_rate_leaves_room_for_a_high_rate(prior, is_mirrored):
    data = read_observations(
        np.arange(5), TRIALS - EVENTS if is_mirrored else EVENTS, trials=TRIALS
    )
    settings = Settings(chains=1, draws=100, tune=50, random_seed=0)
    mean = infer(prior(base_rate="auto"), data, settings).mean(data.x)
    rates = 1 - mean if is_mirrored else mean
    np.testing.assert_allclose(rates[[0, 3, 4]], [0.00022, 0.05, 0.48], rtol=0.25)


@pytest.mark.parametrize("shape", [(5000,), (2000, 3)])
def test_flat_rare_outcomes_keep_centered_heights(shape):
    rng = np.random.default_rng(0)
    for _ in range(5):
        data = read_observations(rng.random(shape), rng.random(shape[0]) < 0.004)
        assert heights_prior(AUTO, data) == centered_shapes(overall_rate(data))


@pytest.mark.parametrize("pairwise", [False, True])
def test_a_hot_spot_that_no_single_covariate_shows_is_found(pairwise):
    rng = np.random.default_rng(0)
    x = rng.random((1500, 3))
    distances = np.linalg.norm(x[:, None] - x, axis=2)
    y = rng.random(1500) < np.where(distances[0] < np.sort(distances[0])[25], 0.6, 0.002)
    data = read_observations(distances if pairwise else x, y, pairwise=pairwise)
    assert heights_prior(AUTO, data)[1] < 3
