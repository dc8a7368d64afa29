"""The recipe for a table, against its prior in plain NumPy."""

from dataclasses import replace

import numpy as np
import pytest

from bnpclass.inputs.reading import read_observations
from bnpclass.terms import sum as sums
from tests.additive import table_reference as reference
from tests.additive.problems import (
    ROWS,
    TABLE_COUNTS,
    TABLES,
    assert_calibrated,
    fails,
    hurry,
    run,
    tuned_walk,
)
from tests.additive.reference import piecewise
from tests.monte_carlo import assert_frequencies, assert_mean

BOTH = ["three classes", "two classes"]


@pytest.mark.parametrize("name", BOTH)
def test_the_compiled_function_and_likelihood_equal_the_plain_ones(name):
    fit = TABLES[name].fit(100, tune=20)
    family, draws, data = fit._posterior.family, fit._posterior.draws, fit.observations
    with pytest.warns(UserWarning, match="never saw"):
        x = np.vstack([data.x, data.covariates.encode(ROWS.assign(site="d", ward="q", age=4))])
    expected = reference.log_probabilities(family.recipe, draws, x)
    found = family.outputs(draws, x)
    np.testing.assert_allclose(found, np.exp(expected[:, :, -found.shape[2] :]), atol=1e-10)
    logp = expected[:, np.arange(len(data.x)), data.outcomes].sum(axis=1)
    np.testing.assert_allclose(fit.idata["sample_stats"]["observed_logp"][0], logp, atol=1e-8)


def check_prior(problem):
    posterior = problem.fit(1, tune=0)._posterior
    family, data = posterior.family, posterior.observations
    empty = replace(data, successes=0 * data.successes, trials=0 * data.trials)
    draws = run(tuned_walk(family, empty, np.log(TABLE_COUNTS)), 2000)
    truths = reference.draw_prior(np.random.default_rng(1), family.recipe, TABLE_COUNTS, 20_000)
    found, expected = (
        problem.features(one, np.exp(reference.log_probabilities(family.recipe, one, data.x)))
        for one in (draws, truths)
    )
    assert_frequencies(draws["n_pieces"], TABLE_COUNTS)
    assert_mean(found, expected.mean(axis=0), expected_error=expected.std(axis=0) / 20_000**0.5)


@pytest.mark.slow
@pytest.mark.parametrize("name", BOTH)
def test_without_data_the_chain_recovers_the_prior(name, monkeypatch):
    hurry(monkeypatch)
    check_prior(TABLES[name])


@pytest.mark.slow
def test_a_wrong_allotment_to_the_classes_fails(monkeypatch):
    hurry(monkeypatch)
    monkeypatch.setattr(sums, "gammaln", lambda count: 0 * count)
    with fails():
        TABLES["additive classes"].check(1000)


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.slow_after_first
def test_the_posterior_is_exact(name, monkeypatch):
    hurry(monkeypatch)
    TABLES[name].check(2000)


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
def test_simulation_based_calibration(n_classes, monkeypatch):
    hurry(monkeypatch, 40, 0)
    rng, ranks = np.random.default_rng(2), []
    x = np.column_stack([rng.random((60, 2)), rng.integers(2, size=60)])
    data = read_observations(x, np.arange(60) % n_classes, any_table=True)
    family = piecewise(max_pieces=3).freeze(data)
    truths = reference.draw_prior(rng, family.recipe, TABLE_COUNTS, 120)
    for index, truth in enumerate(reference.log_probabilities(family.recipe, truths, x)):
        y = reference.choose(rng, np.exp(truth), [60])
        own = replace(data, **{"successes" if n_classes == 2 else "labels": y})
        draws = run(tuned_walk(family, own, np.log(TABLE_COUNTS), 30, index), 19, thinning=3)
        logp = np.concatenate([truth[None], reference.log_probabilities(family.recipe, draws, x)])
        scales = np.vstack([truths["fixed_scales"][index], draws["fixed_scales"]])
        values = np.c_[logp[:, np.arange(60), y].sum(axis=1), logp[:, :2, 0], scales]
        ranks.append((values[1:] < values[0]).mean(axis=0))
    assert_calibrated(ranks)
