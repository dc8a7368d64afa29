"""Survival, ordinal, Normal and matched outcomes against exact answers."""

from contextlib import nullcontext
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy import stats
from scipy.special import softmax

from bnpclass.inputs.reading import read_observations
from bnpclass.inputs.sets import Matching
from bnpclass.likelihoods import hazards, matched, ordinal
from bnpclass.likelihoods.follow_up import Baseline, FollowUp
from bnpclass.likelihoods.normal import Mean, Units
from tests.additive import outcome_reference, reference
from tests.additive.problems import (
    LINE_COUNTS,
    OUTCOMES,
    assert_calibrated,
    fails,
    hurry,
    run,
    tuned_walk,
)
from tests.monte_carlo import assert_mean

BASELINE = Baseline(np.array([0, 0.4, 1, 2]), np.array([3.0, 2, 2]))
CODINGS = {
    "survival": FollowUp(
        name="time",
        censored="0",
        competing=(),
        ties=np.empty(0),
        before_ties=np.empty(0),
        baselines=(BASELINE,),
        horizon=1.0,
    ),
    "ordinal": ordinal.Ladder((0, 1, 2, 3), 2),
    "normal": Units(0.0, 1.0),
    "matched": Matching("set", 0),
}


@pytest.mark.parametrize("name", OUTCOMES)
@pytest.mark.slow_after_first
def test_the_posterior_is_exact(name, monkeypatch):
    hurry(monkeypatch)
    OUTCOMES[name].check()


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "owner", "attribute", "spoil"),
    [
        ("survival", hazards, "CONCENTRATION", lambda _: 5.0),
        ("survival, in ties", hazards, "log_chance", lambda _: lambda u: -u / 2),
        ("ordinal", ordinal, "GAP", lambda _: 0.4),
        ("normal", Mean, "pointwise", lambda old: lambda self, f: 2 * old(self, f)),
        ("matched", matched.GivenCases, "logp", lambda old: lambda self, f: 2 * old(self, f)),
    ],
)
def test_a_wrong_ratio_fails(name, owner, attribute, spoil, monkeypatch):
    hurry(monkeypatch)
    monkeypatch.setattr(owner, attribute, spoil(getattr(owner, attribute)))
    with fails():
        OUTCOMES[name].check(2000)


@pytest.mark.parametrize("case", [*CODINGS, "survival, in ties"])
def test_log_densities_and_gradients(case):
    problem, name, rng = OUTCOMES[case], case.split(",")[0], np.random.default_rng(0)
    posterior = problem.fit(1, tune=0)._posterior
    data, likelihood = posterior.observations, posterior.likelihood
    f, own = (
        rng.normal(size=(1, len(data.x))),
        outcome_reference.draw_variables(rng, name, 1, data.coding),
    )
    values = dict.fromkeys(likelihood.variables, own[:, 0] if name == "normal" else own)

    def exact(f):
        return outcome_reference.log_densities(name, f, own, problem.table, data.coding).sum(axis=1)

    [target] = likelihood.targets(data, np.arange(len(data.x)))
    target = target.at({key: value[0] for key, value in values.items()}) if values else target
    assert_allclose(target.logp(f[0]), exact(f))
    assert_allclose(likelihood.given(values).log_densities(data, f[..., None]).sum(), exact(f))
    steps = 1e-5 * np.eye(len(data.x))
    slopes = [(exact(f + step) - exact(f - step))[0] / 2e-5 for step in steps]
    assert_allclose(target.derivatives(f[0])[0], slopes, atol=1e-6)


@pytest.mark.parametrize("is_right", [True, False])
def test_the_baseline_is_exact_with_large_ties(is_right, monkeypatch):
    """Most rows end in the first gap, where a proposal depends much on where it starts."""
    rng, counts = np.random.default_rng(0), np.array([36, 3, 1])
    table = pd.DataFrame({"x": 0.0, "y": [1, 1, 0], "time": [1, 2, 2], "entry": 0})
    data = replace(read_observations(np.zeros(3), table["y"]), values=table["y"].to_numpy())
    data = replace(data, trials=counts, successes=counts * data.values)
    data = replace(data, time=1.0 * table["time"].to_numpy(), entry=np.zeros(3))
    coding = replace(
        CODINGS["survival"],
        ties=np.array([1.0, 2]),
        before_ties=np.array([0.0, 1]),
        large_ties=np.array([1.0, 2]),
        baselines=(Baseline(np.arange(3.0), np.array([4.0, 4])),),
    )
    grid = np.linspace(0, 1, 2001)[1:-1]
    logp = outcome_reference.log_densities(
        "survival", np.zeros((1999, 3)), np.c_[grid, 1 - grid], table, coding
    )
    weights = softmax(logp @ counts + stats.beta.logpdf(grid, 0.5, 0.5))
    if not is_right:
        monkeypatch.setattr(hazards, "log_chance", lambda u: -u / 2)
    target, shares = hazards.LogHazard(coding, data, np.zeros(3, int)), []
    for _ in range(4000):
        target = target.updated(rng, np.zeros(1))
        shares.append(target.parameters[hazards.SHARES][0])
    with nullcontext() if is_right else fails():
        assert_mean(np.c_[shares, np.square(shares)], weights @ np.c_[grid, grid**2])


@pytest.mark.parametrize("spread", [1, 200])
def test_conditioning_matches_enumeration(spread):
    rng = np.random.default_rng(spread)
    table = pd.DataFrame({"set": np.repeat(range(4), [2, 5, 9, 12])})
    table["y"] = 1 * (table.groupby("set").cumcount() < np.array([1, 4, 3, 6])[table["set"]])
    table, f = table.sample(frac=1, random_state=0), rng.normal(500, spread, len(table))
    target = matched.GivenCases(table["set"].to_numpy(), 1.0 * table["y"].to_numpy(), 0 * f + 1)
    exact = outcome_reference.log_densities("matched", f[None], None, table, None)[0]
    assert_allclose(target.by_set(f), exact, atol=1e-8)
    assert_mean([target.cases_at(f, rng.random(len(f))) for _ in range(2000)], target.cases_at(f))


def simulate(rng, name, x, f, own):
    """Return a table, and its observations under the fixed coding."""
    table, data = pd.DataFrame({"x": x}), read_observations(x, 0 * x)
    if name == "survival":
        totals = np.r_[0, np.cumsum(own * BASELINE.rates * np.diff(BASELINE.edges))]
        times = np.interp(rng.exponential(np.exp(-f)), totals, BASELINE.edges, right=9)
        ends = rng.uniform(0.5, 2, len(x))
        table = table.assign(y=1 * (times < ends), time=np.minimum(times, ends), entry=0.0)
        data = replace(data, time=table["time"].to_numpy(), entry=0 * x)
    elif name == "ordinal":
        [cuts] = outcome_reference.cutpoints(own[None], 2)
        table["y"] = np.digitize(rng.logistic(f), cuts)
    elif name == "normal":
        table["y"] = rng.normal(f, own)
    else:
        table["set"], scores = np.arange(len(x)) % 10, (f + rng.gumbel(size=len(x))).reshape(-1, 10)
        table["y"] = 1 * (scores == scores.max(axis=0)).ravel()
        data = replace(data, sets=table["set"].to_numpy())
    y = table["y"].to_numpy()
    values = {"successes": 1 * (y == 1), "values": None if name == "matched" else y}
    return table, replace(data, likelihood=name, coding=CODINGS[name], **values)


@pytest.mark.slow
@pytest.mark.parametrize("name", CODINGS)
def test_simulation_based_calibration(name, monkeypatch):
    hurry(monkeypatch, 40)
    monkeypatch.setattr("bnpclass.likelihoods.normal._SIGMAS", np.array([0.15, 3]))
    rng, x, sigma, ranks = np.random.default_rng(3), np.linspace(0, 1, 40), 0.3, []
    counts = rng.choice(4, 160, p=np.array([8, 4, 2, 1]) / 15)
    curves = reference.draw_line(rng, counts, x, np.ones(40), sigma)[0]
    curves += 5 * sigma * rng.standard_t(7, (160, 1))
    variables = outcome_reference.draw_variables(rng, name, 160, CODINGS[name])
    for index, (truth, own) in enumerate(zip(curves, variables, strict=True)):
        table, data = simulate(rng, name, x, truth, own)
        family = reference.piecewise(max_pieces=3, sigma=sigma).freeze(data)
        draws = run(tuned_walk(family, data, LINE_COUNTS, 30, index), 19, thinning=4)
        f = np.vstack([truth, family.predictors(draws, data.x)[:, :, 0]])
        drawn = [draws[key] for key in family.likelihood.variables]
        own = np.vstack([own, np.column_stack([np.empty((19, 0)), *drawn])])
        logp = outcome_reference.log_densities(name, f, own, table, CODINGS[name]).sum(axis=1)
        values = np.c_[logp, f[:, ::13], f[:, -1] - f[:, 0], own]
        ranks.append((values[1:] < values[0]).mean(axis=0))
    assert_calibrated(ranks)
