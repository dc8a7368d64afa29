"""Tempering on a toy with two modes and an exact answer, and on a real family."""

import copy

import numpy as np
import pymc as pm
import pytest

import bnpclass as bnp
from bnpclass.partitions import tempering
from tests.monte_carlo import assert_frequencies, assert_mean

# A random walk on a ring must cross 12 nats to get from one mode to the other.
LOG_LIKELIHOOD = np.array([0.0, -6.0, -12.0, -6.0, -1.0, -6.0, -12.0, -6.0])
POSTERIOR = np.exp(LOG_LIKELIHOOD) / np.exp(LOG_LIKELIHOOD).sum()


class Ring:
    def __init__(self, place, exaggeration=1.0):
        self.place, self.exaggeration = place, exaggeration

    def advance(self, rng, n_proposals, power):
        for _ in range(n_proposals):
            other = (self.place + (1 if rng.random() < 0.5 else -1)) % 8
            change = LOG_LIKELIHOOD[other] - LOG_LIKELIHOOD[self.place]
            if power * change > -rng.standard_exponential():
                self.place = other
        return self.exaggeration * LOG_LIKELIHOOD[self.place]


def run(n_draws, n_tune=200, most=1, **ring):
    rng, ladder, place, places, stats = np.random.default_rng(0), tempering.Ladder(), 0, [], []
    for draw in range(-n_tune, n_draws):
        start = lambda place=place: Ring(place, **ring)  # noqa: E731
        chain, _, walked = tempering.excursion(rng, start, ladder, 32, draw < 0, most)
        place = chain.place
        if draw >= 0:
            places.append(place)
            stats.append(walked)
    return np.array(places), tempering.Excursion(*np.transpose(stats)), ladder


def test_excursions_cross_a_barrier_and_keep_the_posterior():
    places, stats, _ = run(6000)
    assert_frequencies(places, POSTERIOR)
    assert np.count_nonzero(np.diff(places == 4)) > 100
    assert 0.5 < stats.tempering_steps.mean() / (2 * tempering.N_RUNGS) < 2
    assert not stats.tempering_abandoned.any()


def test_several_excursions_per_draw_keep_the_posterior(monkeypatch):
    monkeypatch.setattr(tempering, "ROUND_TRIPS_PER_DRAW", 3.0)
    monkeypatch.setattr(tempering, "PATIENCE", 1)
    places, stats, ladder = run(2500, most=3)
    assert ladder.n_excursions(3) == 3 and stats.tempering_abandoned.mean() > 0.1
    assert_frequencies(places, POSTERIOR)


def test_a_wrong_ratio_between_rungs_shows():
    with pytest.raises(AssertionError, match="tolerances"):
        assert_frequencies(run(3000, exaggeration=0.0)[0], POSTERIOR)


def test_abandoning_long_excursions_keeps_the_posterior(monkeypatch):
    monkeypatch.setattr(tempering, "PATIENCE", 1)
    places, stats, _ = run(6000)
    assert stats.tempering_abandoned.mean() > 0.1
    assert_frequencies(places, POSTERIOR)


def test_without_warm_up_the_chain_stays_cold():
    places, stats, _ = run(100, n_tune=0)
    assert (stats.tempering_min_power == 1).all()
    assert (places != 4).all()


def test_the_ladder_narrows_for_a_wide_likelihood_and_then_stands_still():
    rng, ladder = np.random.default_rng(0), tempering.Ladder()

    class Noise:
        def advance(self, rng, n_proposals, power):
            return rng.normal(-5000 + 50**2 * (power - 1), 50)

    for _ in range(400):
        tempering.excursion(rng, Noise, ladder, 8, True)
    assert ladder.tuned.gap == pytest.approx(tempering.SPACING / 50, rel=0.3)
    tuned = copy.deepcopy(ladder)
    trips = [tempering.excursion(rng, Noise, ladder, 8, False)[2] for _ in range(500)]
    assert sum(trip.tempering_round_trip for trip in trips) > 20
    assert ladder == tuned


@pytest.mark.filterwarnings("ignore:One chain")
def test_a_step_function_can_be_tempered():
    rng = np.random.default_rng(0)
    x = rng.random(60)
    y = rng.binomial(1, np.where(x > 0.5, 0.8, 0.3))
    exact = bnp.fit(x, y, method="exact", draws=10, progressbar=False)
    with pm.Model() as model:
        bnp.StepFunction().likelihood("y", x, y)
        options = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 0}
        step = bnp.BirthDeathMove(tempering=True)
        idata = pm.sample(2000, tune=100, chains=1, step=step, **options)
    assert idata.sample_stats["tempering_round_trip"].sum() > 100
    assert_frequencies(idata.posterior["n_jumps"].values, exact.count_probabilities().values[:6])
    at = [0.2, 0.5, 0.8]
    assert_mean(bnp.Fit.from_model(model, idata).draws(at).values[0], exact.predict(at))
