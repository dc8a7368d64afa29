import numpy as np
import pymc as pm
import pytest
from scipy.special import logsumexp

import bnpclass as bnp
from benchmarks.calibration import calibration_ranks, uniformity
from bnpclass.base.limits import MAX_EXACT_VALUES
from bnpclass.partitions.jumps import series
from tests.data.make_step_function import solve
from tests.monte_carlo import assert_curve, assert_frequencies
from tests.partitions.jumps.reference import CASES, enumerate_evidence, fit_case

AT = np.array([0.0, 0.07, 0.33, 0.52, 0.81, 1.0])


def exact(x, y, trials=None, draws=5, **options):
    prior = bnp.StepFunction(**{"domain": (0, 1), **options})
    return bnp.fit(x, y, trials=trials, prior=prior, method="exact", draws=draws, random_seed=0)


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
def test_exact_matches_the_reference(case):
    fit, counts = fit_case(case, method="exact"), case["count_probabilities"]
    assert fit.log_evidence == pytest.approx(case["log_evidence"], abs=1e-8)
    np.testing.assert_allclose(fit.count_probabilities()[:12], counts, rtol=0, atol=1e-8)
    np.testing.assert_allclose(fit.predict(case["at"]), case["mean"], rtol=0, atol=1e-8)
    assert_frequencies(fit.idata["posterior"]["n_jumps"], counts)
    assert_curve(fit, case["at"], case["mean"])


@pytest.mark.parametrize("n", [3, 4_000_000])
def test_evidence_by_count_matches_enumeration(n):
    x, trials = np.array([0.1, 0.15, 0.5, 0.8, 0.9]), np.full(5, n)
    successes = np.round(n * np.array([0.0, 0.7, 0.7001, 0.3, 1.0])).astype(int)
    found = exact(x, successes, trials, alpha=0.5, beta=2).log_evidence_by_count(max_count=6)
    expected = [enumerate_evidence(x, successes, trials, m, 0.5, 2) for m in range(7)]
    np.testing.assert_allclose(found, expected, rtol=1e-12)


def test_counts_in_the_millions_give_the_observed_rates():
    x = np.linspace(0.01, 0.99, 40)
    successes = np.random.default_rng(0).binomial(5_000_000, 0.2 + 0.6 * (np.arange(40) % 2))
    with pytest.warns(UserWarning, match="counts vary"):
        fit = exact(x, successes, 5_000_000)
    np.testing.assert_allclose(fit.predict(x), (successes + 1) / 5_000_002, atol=1e-6)
    assert fit.count_probabilities()[:39].sum() == 0
    assert (fit.idata["posterior"]["n_jumps"] >= 39).all()


def test_long_pure_runs():
    x = np.linspace(0, 1, 2400)
    fit = exact(x, x > 0.5)
    np.testing.assert_allclose(fit.predict([0.25, 0.75]), [1 / 1202, 1201 / 1202], rtol=0.02)
    assert fit.log_evidence_by_count(max_count=1)[0] == pytest.approx(-1667.2, abs=0.1)


def test_terms_that_fall_and_rise_again_are_summed():
    x, y = np.linspace(0, 1, 120), np.tile([0, 5], 60)
    with pytest.warns(UserWarning, match="counts vary"):
        fit = exact(x, y, 5)
    log_joint = fit.log_evidence_by_count(max_count=450) - np.log(2) * np.arange(1, 452)
    assert log_joint[20] < log_joint[0] < log_joint[150]
    assert fit.log_evidence == pytest.approx(logsumexp(log_joint), abs=1e-9)


def test_a_bound_on_the_count_renormalizes_the_prior():
    x, y = [0.2, 0.4, 0.9], [0, 1, 1]
    terms = [enumerate_evidence(x, y, [1, 1, 1], m) for m in range(2)]
    with pytest.warns(UserWarning, match="max_jumps"):
        fit = exact(x, y, max_jumps=1)
    assert fit.log_evidence == pytest.approx(logsumexp(terms, b=[2 / 3, 1 / 3]))


def random_problem(seed):
    rng = np.random.default_rng(seed)
    n = rng.integers(2, 40)
    x, trials = (
        np.round(rng.random(n) ** rng.uniform(0.5, 2), rng.integers(1, 4)),
        rng.integers(1, 9, n),
    )
    successes = rng.binomial(trials, rng.random(3)[(3 * x * 0.999).astype(int)])
    count = [None, pm.Poisson.dist(2.5), pm.DiscreteUniform.dist(1, 4), 2][seed % 4]
    return (
        x,
        successes,
        trials,
        {"n_jumps": count, "alpha": rng.uniform(0.3, 3), "beta": rng.uniform(0.3, 3)},
    )


@pytest.mark.parametrize("seed", range(8))
@pytest.mark.slow_after_first
def test_exact_and_mcmc_agree(seed):
    x, successes, trials, options = random_problem(seed)
    options["scale"] = "rank" if seed > 4 else "linear"
    expected = exact(x, successes, trials, **options)
    prior = bnp.StepFunction(domain=(0, 1), **options)
    fit = bnp.fit(x, successes, trials=trials, prior=prior, random_seed=seed, progressbar=False)
    assert_frequencies(fit.idata["posterior"]["n_jumps"], expected.count_probabilities())
    assert_curve(fit, AT, expected.predict(AT))


@pytest.mark.parametrize("seed", range(4))
def test_symmetries(seed):
    x, successes, trials, options = random_problem(seed)
    fit = exact(x, successes, trials, **options)

    def assert_same(other, curve):
        assert other.log_evidence == pytest.approx(fit.log_evidence, abs=1e-9)
        np.testing.assert_allclose(curve, fit.predict(AT), atol=1e-9)

    order = np.random.default_rng(seed).permutation(trials.sum())
    y = np.concatenate([np.arange(n) < s for s, n in zip(successes, trials, strict=True)])
    rows = exact(np.repeat(x, trials)[order], y[order], **options)
    assert_same(rows, rows.predict(AT))
    mirrored = exact(1 - x, successes, trials, **options)
    assert_same(mirrored, mirrored.predict(1 - AT))
    options["alpha"], options["beta"] = options["beta"], options["alpha"]
    swapped = exact(x, trials - successes, trials, **options)
    assert_same(swapped, 1 - swapped.predict(AT))


@pytest.mark.parametrize("method", ["exact", "mcmc"])
@pytest.mark.slow_after_first
def test_ranks_ignore_increasing_transforms(method):
    x, successes, trials, _ = random_problem(3)
    options = {"prior": bnp.StepFunction(scale="rank"), "method": method, "random_seed": 0}
    one, two = (bnp.fit(z, successes, trials=trials, **options) for z in (5 * x, np.exp(5 * x)))
    new = np.append(np.linspace(-1, 6, 50), 5 * x)
    np.testing.assert_array_equal(one.predict(new), two.predict(np.exp(new)))


@pytest.mark.parametrize("method", ["exact", "mcmc"])
@pytest.mark.slow
def test_simulation_based_calibration(method):
    ranks = calibration_ranks(method, n_replicates=120, n=30, n_draws=19, seed=0)
    assert min(uniformity(ranks, 19).values()) > 0.001


def test_refusals_name_mcmc():
    with pytest.raises(ValueError, match="mcmc"):
        exact(np.linspace(0, 1, MAX_EXACT_VALUES + 1), np.arange(MAX_EXACT_VALUES + 1) % 2)
    with pm.Model():
        count = pm.Poisson.dist(pm.Gamma("rate", 2, 1))
    with pytest.raises(ValueError, match="mcmc"):
        exact([0.5], [1], n_jumps=count)


@pytest.mark.parametrize("case", CASES[:3], ids=lambda case: case["name"])
def test_the_stored_answers_are_those_of_their_script(case):
    for name, value in solve(case).items():
        np.testing.assert_allclose(value, case[name], atol=1e-9)


def test_the_exact_solver_returns_to_python_often_so_that_ctrl_c_is_noticed(monkeypatch):
    x = np.linspace(0, 1, 450)
    expected, sizes, original = exact(x, x > 0.4).log_evidence, [], series._sweep
    monkeypatch.setattr(series, "_sweep", lambda *a: (sizes.append(a[-1] - a[-2]), original(*a)))
    exact(x, x > 0.4)
    assert max(sizes) <= 100
    monkeypatch.setattr(series, "PER_CALL", 1000)
    assert exact(x, x > 0.4).log_evidence == expected
