import numpy as np
import pandas as pd
import pytest
from scipy import stats

import bnpclass as bnp
from bnpclass.inputs.observations import read_observations
from bnpclass.partitions.family import Parameters
from bnpclass.terms.pieces import values as p
from bnpclass.partitions.tables import sampler as samplers
from bnpclass.partitions.tables.kernel import CountSampler
from tests.monte_carlo import assert_frequencies, assert_mean
from tests.partitions.tables import reference

COUNTS = np.array([0.1, 0.2, 0.3, 0.4])
TABLE = pd.DataFrame(
    {
        "age": [1, 2, 3, 5, 8, 13, 21, 34, np.nan],
        "dose": [4, 9, 1, 7, 3, 8, 2, 6, 5],
        "site": [*"abcabcab", None],
        "ward": list("rstuvwxyz"),  # so many levels that they are drawn apart from the rest
    }
)
LABELS = {2: [0, 1, 0, 1, 0, 1, 0, 0, 1], 3: [0, 1, 0, 1, 2, 1, 2, 2, 1]}


def freeze(n_classes, has_wards):
    table = TABLE if has_wards else TABLE.drop(columns="ward")
    data = read_observations(table, LABELS[n_classes], missing="keep", any_table=True)
    return bnp.Piecewise(max_pieces=3, sigma=0.4).freeze(data), data


def run(sampler, n_draws, seed=0, n_tune=50, easy_rows=()):
    walk = sampler.walk(np.random.default_rng(seed), Parameters(np.log(COUNTS), 1, 1))
    for _ in range(n_tune):
        walk.step(True)
    for row in easy_rows:
        walk.chain.doubts[:, row] = 0
    states = []
    for _ in range(n_draws):
        logp = walk.step(False)[0]
        states.append(walk.state | {"logp": logp})
    return {name: np.array([state[name] for state in states]) for name in states[0]}


def summarize(family, draws, x):
    """Return bounded functions of all parts of the state."""
    factors = draws["pieces"][:, :, :, p.SHAPE] > 0
    on_landmarks = draws["pieces"][:, :, :, p.COVARIATE] == len(family.design.features)
    columns = [
        np.exp(reference.log_probabilities(family, draws, x)).reshape(len(factors), -1),
        draws["n_pieces"][:, None] == np.arange(4),
        np.log(draws["scales"]),
        np.log(draws["fixed_scales"]),
        np.tanh(draws["fixed_coefficients"].reshape(len(factors), -1)[:, :3] ** 2),
        np.tanh((draws["coefficients"] ** 2).sum(axis=1)),
        factors.sum(axis=(1, 2)),
        on_landmarks.sum(axis=(1, 2)) ** 2,
    ]
    return np.column_stack(columns + ([draws["class_pieces"] ** 2] if family.n_classes > 2 else []))


def by_importance(family, data, trials, n_batches):
    """Return the posterior means of `summarize` and their errors, from weighted prior draws."""
    rng, values, weights = np.random.default_rng(1), [], []
    prior = stats.t(family.scales.degrees, scale=family.scales.intercept)
    narrowing = 0.4 if np.any(trials) else 1.0  # the data rule out most of the intercepts' prior
    for _ in range(n_batches):
        draws = reference.draw_prior(rng, family, COUNTS, 10_000)
        intercepts = draws["fixed_coefficients"][..., 0]
        ratios = prior.pdf(narrowing * intercepts) / prior.pdf(intercepts)
        intercepts *= narrowing
        values.append(summarize(family, draws, data.x))
        seen = values[-1][:, np.arange(9) * family.n_classes + data.outcomes]
        weights.append(np.prod(seen**trials, axis=1) * ratios.reshape(10_000, -1).prod(axis=1))
    values, weights = np.vstack(values), np.concatenate(weights) / np.sum(weights)
    mean = weights @ values
    return {"expected": mean, "expected_error": np.sqrt(weights**2 @ (values - mean) ** 2)}


@pytest.mark.parametrize("n_classes", [2, 3])
def test_the_compiled_function_and_likelihood_equal_the_plain_ones(n_classes):
    family, data = freeze(n_classes, has_wards=True)
    draws = run(family.sampler(data.x, data.outcomes, data.trials), 100)
    with pytest.warns(UserWarning, match="never saw"):
        x = np.vstack([data.x, data.covariates.encode(TABLE.assign(site="d", ward="q", age=4))])
    expected = reference.log_probabilities(family, draws, x)
    found = family.evaluate(draws, x)
    np.testing.assert_allclose(found, np.exp(expected[:, :, int(n_classes == 2)]), atol=1e-5)
    logp = expected[:, np.arange(9), data.outcomes].sum(axis=1)
    np.testing.assert_allclose(draws["logp"], logp, atol=1e-3)


def check_prior(n_classes):
    family, data = freeze(n_classes, has_wards=True)
    draws = run(family.sampler(data.x, 0 * data.outcomes, 0 * data.trials), 2000)
    assert_frequencies(draws["n_pieces"], COUNTS)
    assert_mean(summarize(family, draws, data.x), **by_importance(family, data, 0, 2))


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.slow_after_first
def test_without_data_the_chain_recovers_the_prior(n_classes):
    check_prior(n_classes)


def test_a_wrong_ratio_is_noticed(monkeypatch):
    monkeypatch.setattr(samplers, "gammaln", lambda count: 0 * count)
    with pytest.raises(AssertionError, match="tolerances"):
        check_prior(3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("n_classes", "has_wards", "easy_rows"),
    [(2, True, ()), (3, True, ()), (2, False, (0, 3, 4)), (3, False, (1, 2))],
)
def test_the_posterior_equals_that_by_importance_sampling(n_classes, has_wards, easy_rows):
    family, data = freeze(n_classes, has_wards)
    draws = run(family.sampler(data.x, data.outcomes, data.trials), 2000, easy_rows=easy_rows)
    assert_mean(summarize(family, draws, data.x), **by_importance(family, data, 1, 10 * n_classes))


@pytest.mark.slow
def test_surrogate_runs_have_the_same_posterior():
    family, data = freeze(2, has_wards=True)
    trials = data.trials.astype(float)
    draws = run(CountSampler(family.kernel(data.x, trials), data.successes, trials), 800)
    assert_mean(summarize(family, draws, data.x), **by_importance(family, data, 1, 10))


@pytest.mark.slow
@pytest.mark.parametrize("n_classes", [2, 3])
def test_simulation_based_calibration(n_classes):
    rng, size = np.random.default_rng(2), 160
    x = np.column_stack([rng.random((60, 2)), rng.integers(2, size=60)])
    data = read_observations(x, np.arange(60) % n_classes, any_table=True)
    family, ranks = bnp.Piecewise(max_pieces=3).freeze(data), []
    truths = reference.draw_prior(rng, family, COUNTS, size)
    for index, truth in enumerate(reference.log_probabilities(family, truths, x)):
        y = reference.choose(rng, np.exp(truth))
        draws = run(family.sampler(x, y, data.trials), 19, seed=index, n_tune=15)
        logp = np.concatenate([truth[None], reference.log_probabilities(family, draws, x)])
        scales = np.vstack([truths["fixed_scales"][index], draws["fixed_scales"]])
        values = np.c_[logp[:, np.arange(60), y].sum(axis=1), logp[:, :2, 0], scales]
        ranks.append((values[1:] < values[0]).mean(axis=0))
    assert_mean(ranks, 0.5)
    assert_mean(np.abs(np.subtract(ranks, 0.5)), np.abs(np.arange(20) / 19 - 0.5).mean())
