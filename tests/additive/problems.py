"""Tiny problems whose posterior importance sampling gives, and the engine's draws for them."""

import warnings
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from scipy.special import expit, softmax

import bnpclass as bnp
from bnpclass.additive.walk import AdditiveWalk, arrange
from bnpclass.engine.chain import Chain, Tuning
from bnpclass.graph.counts import CountTable
from bnpclass.terms.pieces import values as p
from bnpclass.terms.sum import Sum
from tests.additive import outcome_reference, reference, table_reference
from tests.additive.reference import piecewise
from tests.monte_carlo import assert_mean


def hurry(monkeypatch, n_proposals=15, n_direct=15):
    """Make a draw one sweep of short runs. On a few rows, longer ones buy little."""
    monkeypatch.setattr(Sum, "n_proposals", lambda *_: n_proposals)
    monkeypatch.setattr(Chain, "_n_direct", lambda *_: n_direct)
    monkeypatch.setattr(Tuning, "review", lambda _: None)


def fails():
    """Expect a comparison with an exact answer to fail."""
    return pytest.raises(AssertionError, match="tolerances")


def tuned_walk(family, data, log_counts, n_tune=60, seed=0):
    kernel, outcome = arrange(family, data)
    walk = AdditiveWalk(family, kernel.given(log_counts), outcome, np.random.default_rng(seed))
    for _ in range(n_tune):
        walk.step(True)
    return walk


def run(walk, n_draws, thinning=1):
    states = []
    for _ in range(n_draws):
        for _ in range(thinning):
            walk.step(False)
        states.append(walk.state)
    return {name: np.array([state[name] for state in states]) for name in states[0]}


def assert_calibrated(ranks):
    """Check that the shares of 19 draws that lie below the truth are uniform."""
    assert_mean(ranks, 0.5)
    assert_mean(np.abs(np.subtract(ranks, 0.5)), np.abs(np.arange(20) / 19 - 0.5).mean())


@dataclass(eq=False)
class Problem:
    """`simulate` and `summarize` list the same bounded functions of all parts of the state."""

    table: pd.DataFrame
    x: object = "x"
    options: dict = field(default_factory=dict)  # of `fit`
    prior: dict = field(default_factory=dict)
    n_batches: int = 15
    extra: object = None  # each row's unit of extra variation
    cells: tuple = ()  # the groupings that are also joined

    def fit(self, draws, **options):
        usual = {"tune": 100, "chains": 1, "random_seed": 0, "progressbar": False}
        options = usual | self.options | options | {"prior": piecewise(**self.prior)}
        with warnings.catch_warnings(action="ignore", category=UserWarning):  # of so few rows
            return bnp.fit(self.x, "y", data=self.table, draws=draws, **options)

    def check(self, n_draws=3000):
        posterior = self.fit(n_draws)._posterior
        assert_mean(self.summarize(posterior), **self.exact)

    @cached_property
    def exact(self):
        rng = np.random.default_rng(1)
        batches = [self.simulate(rng, 20_000) for _ in range(self.n_batches)]
        values, log_weights = map(np.concatenate, zip(*batches, strict=True))
        weights = softmax(log_weights)
        assert 1 / (weights @ weights) > 500, "too few effective draws"
        mean = weights @ values
        return {"expected": mean, "expected_error": np.sqrt(weights**2 @ (values - mean) ** 2)}

    @property
    def trials(self):
        name = self.options.get("trials", self.options.get("weights"))
        return self.table[name].to_numpy() if name else np.ones(len(self.table))

    def weigh(self, rng, f):
        """Return f with an intercept and any extra effects, and the log weights."""
        f, log_ratios = reference.add_intercept(rng, f, self.trials.any())
        if self.extra is not None:
            effects, self.extra_sds = reference.draw_extra(rng, len(f), self.extra)
            f = f + effects
        name, y = self.options.get("likelihood"), self.table["y"].to_numpy()
        return f, log_ratios + reference.log_likelihood(name, f, y, self.trials)

    def predictors(self, posterior):
        draws = posterior.draws
        f = posterior.family.predictors(draws, posterior.observations.x)[:, :, 0]
        assert ("extra_effects" in draws) == (self.extra is not None)
        if self.extra is None:
            return f
        self.extra_sds = (draws["extra_sd"] * draws["has_extra"])[:, 0]
        return f + (draws["extra_effects"] * draws["has_extra"])[:, self.extra]

    def moments(self, f):
        """Add those of the extra variation of the latest draws."""
        sds = [] if self.extra is None else [self.extra_sds, self.extra_sds > 0]
        return np.column_stack([moments(f), *sds])


class Line(Problem):
    def simulate(self, rng, size):
        counts = rng.choice(4, size, p=softmax(LINE_COUNTS))
        f, n_jumps, scale = reference.draw_line(
            rng,
            counts,
            self.table["x"].to_numpy(),
            self.trials,
            cutoffs=self.prior.get("cutoffs", ()),
            is_steps="shapes" in self.prior,
        )
        f, log_weights = self.weigh(rng, f)
        return self.features(counts, n_jumps, scale, f), log_weights

    def summarize(self, posterior):
        draws = posterior.draws
        n_jumps = (draws["pieces"][:, :, 0, p.SHAPE] == p.JUMP).sum(axis=1)
        return self.features(
            draws["n_pieces"], n_jumps, draws["scales"], self.predictors(posterior)
        )

    def features(self, counts, n_jumps, scale, f):
        flags = counts[:, None] == np.arange(4)
        return np.column_stack([flags, n_jumps, np.log(scale), self.moments(f)])


@dataclass(eq=False)
class SmoothLine(Line):
    """The default prior. The axis and the raw line's unit are the package's own."""

    control_share: float = 0.0

    @cached_property
    def recipe(self):
        return self.fit(1, tune=0)._posterior.family.recipe

    def simulate(self, rng, size):
        counts, x = rng.choice(4, size, p=softmax(LINE_COUNTS)), self.table[["x"]].to_numpy()
        u, is_raw = self.recipe.axis.to_unit(x), rng.random(size) < 0.5 * bool(self.recipe.raw)
        in_gap = rng.binomial(counts, self.control_share)
        f, n_jumps, scale = reference.draw_pieces(rng, counts - in_gap, u, self.trials)
        f += rng.normal(0, scale * in_gap**0.5)[:, None] * reference.centered(
            x[:, 0] > 0, self.trials
        )
        n_jumps += in_gap
        smooth, decays = reference.draw_smooth(rng, size, u, self.trials)
        lines = np.array([u, x[:, 0] / self.recipe.raw[1] if self.recipe.raw else u])
        f += (
            smooth
            + 4 * rng.standard_t(7, (size, 1)) * reference.centered(lines, self.trials)[1 * is_raw]
        )
        f, log_weights = self.weigh(rng, f)
        both = [self.features(counts, n_jumps, scale, f), self.choices(counts, decays, is_raw)]
        return np.hstack(both), log_weights

    def summarize(self, posterior):
        draws = posterior.draws
        decays = np.array([0, 0.2, 0.35, 0.5, 0.65])[draws["smooth_decays"][:, 0]]
        is_raw = draws["line_is_raw"][:, 0] if self.recipe.raw else 0 * decays
        both = [super().summarize(posterior), self.choices(draws["n_pieces"], decays, is_raw)]
        return np.hstack(both)

    def choices(self, counts, decays, is_raw):
        columns = [decays == 0, decays, (decays == 0) & (counts == 0)]
        return np.column_stack(columns + [is_raw] * bool(self.recipe.raw))


class OwnOutcome(Line):
    """A likelihood with variables of its own, or with sets. The steps of time are the package's."""

    @cached_property
    def coding(self):
        return self.fit(1, tune=0).observations.coding

    def weigh(self, rng, f):
        f, log_ratios = reference.add_intercept(rng, f, "matched" not in self.options)
        name = self.options.get("likelihood", "matched")
        self.own = outcome_reference.draw_variables(rng, name, len(f), self.coding)
        logps = outcome_reference.log_densities(name, f, self.own, self.table, self.coding)
        return f, log_ratios + logps.sum(axis=1)

    def predictors(self, posterior):
        own = [posterior.draws[name] for name in posterior.likelihood.variables]
        self.own = np.column_stack([np.empty((posterior.n_draws, 0)), *own])
        return super().predictors(posterior)

    def moments(self, f):
        return np.column_stack([moments(f), np.tanh(self.own), np.tanh(self.own) ** 2])


class Adjusted(Problem):
    def simulate(self, rng, size):
        f, count, others, sds = reference.draw_adjusted(
            rng,
            size,
            self.table,
            self.trials,
            self.x,
            self.options,
            "smooth" in self.prior,
            self.cells,
        )
        f, log_weights = self.weigh(rng, f)
        fits = count + others <= self.prior["max_pieces"]
        return self.features(count, others, sds, f)[fits], log_weights[fits]

    def summarize(self, posterior):
        draws, f = posterior.draws, self.predictors(posterior)
        others = (draws["pieces"][:, :, 0, p.BLOCK] > 0).sum(axis=1)
        sds = draws.get("cluster_sd", f[:, :0])
        return self.features(draws["n_pieces"] - others, others, sds, f)

    def features(self, count, others, sds, f):
        counts = [count == 0, count, others == 0, others]
        return np.column_stack([*counts, sds, sds < 0.5, self.moments(f)])


class Table(Problem):
    @cached_property
    def frozen(self):
        posterior = self.fit(1, tune=0)._posterior
        return posterior.family.recipe, posterior.observations

    def simulate(self, rng, size):
        recipe, data = self.frozen
        draws = table_reference.draw_prior(rng, recipe, TABLE_COUNTS, size)
        log_ratios = table_reference.narrow_intercepts(rng, draws, recipe.sigma)
        logp = table_reference.log_probabilities(recipe, draws, data.x)
        if self.extra is not None:
            effects, self.extra_sds = reference.draw_extra(rng, size, self.extra)
            f = logp[..., 1] - logp[..., 0] + effects
            seen = reference.log_likelihood(None, f, data.successes, data.trials)
            return self.features(draws, self.moments(f)[..., None]), log_ratios + seen
        seen = logp[:, np.arange(len(data.x)), data.outcomes]
        return self.features(draws, np.exp(logp)), log_ratios + seen @ data.trials

    def summarize(self, posterior):
        if self.extra is not None:
            return self.features(
                posterior.draws, self.moments(self.predictors(posterior))[..., None]
            )
        means = posterior.family.outputs(posterior.draws, posterior.observations.x)
        means = means if means.shape[2] > 1 else np.concatenate([1 - means, means], axis=2)
        return self.features(posterior.draws, means)

    def features(self, draws, probabilities):
        size, pieces = len(probabilities), draws["pieces"]
        on_landmarks = pieces[..., p.COVARIATE] == len(self.x)
        fixed = draws["fixed_coefficients"].reshape(size, -1)
        columns = [
            probabilities.reshape(size, -1),
            draws["n_pieces"][:, None] == np.arange(4),
            np.log(draws["scales"]),
            np.log(draws["fixed_scales"]),
            np.tanh(fixed[:, [0, 1, 2, -1]] ** 2),
            np.tanh((draws["coefficients"] ** 2).sum(axis=1)),
            (pieces[..., p.SHAPE] > 0).sum(axis=(1, 2)),
            on_landmarks.sum(axis=(1, 2)) ** 2,
        ]
        has_classes = probabilities.shape[2] > 2
        return np.column_stack(columns + ([draws["class_pieces"] ** 2] if has_classes else []))


def moments(f):
    """Return what shows each row's place, its spread, and how it moves with its neighbor."""
    return np.hstack([expit(f), np.tanh(f / 2) ** 2, np.tanh(np.diff(f) / 2) ** 2])


LINE_COUNTS = np.log(0.5) * np.arange(4)
CURVE = pd.DataFrame({"x": [0.0, 0.2, 0.35, 0.5, 0.8, 1.0], "y": [0, 0, 2, 1, 1, 1], "n": 2})
_TRIALS, _POISSON, _THREE = {"trials": "n"}, {"likelihood": "poisson"}, {"max_pieces": 3}
_DEFAULT = _THREE | {"smooth": True, "scale": "auto"}
SKEWED = CURVE.assign(x=[1.0, 2, 3, 6, 20, 60], y=[0, 1, 0, 1, 1, 2])
BATCHES = pd.DataFrame({"x": [0.0, 0, 0.5, 0.5, 1, 1], "y": [0, 3, 1, 4, 2, 3], "n": 4})
CONTROL = pd.DataFrame({"x": np.r_[0, 1:20:3], "y": [0, 1, 1, 0, 1, 1, 0, 1], "n": [5] + [1] * 7})
LINES = {
    "smooth line": SmoothLine(CURVE, "x", _TRIALS, _DEFAULT),
    "skewed line": SmoothLine(SKEWED, "x", _TRIALS, _DEFAULT),
    "batches": SmoothLine(BATCHES, "x", _TRIALS, _DEFAULT, extra=np.arange(6)),
    "zero control": SmoothLine(CONTROL, "x", _TRIALS, _DEFAULT, control_share=1 / 6),
    "line": Line(CURVE, "x", _TRIALS, _THREE),
    "cutoffs": Line(CURVE, "x", _TRIALS, _THREE | {"cutoffs": [0.3]}),
    "steps": Line(CURVE, "x", _TRIALS, _THREE | {"shapes": "jump", "trend": False}),
    "poisson line": Line(CURVE, "x", _POISSON, _THREE),
}

_MEASURED = np.array([-1.0, 0.2, -1.5, -0.1, 1.4, 0.1, 0.9, 1.6])
_FOLLOWED = {
    "x": np.tile([0.0, 0.3, 0.6, 1.0], 3),
    "time": [2.9, 1.3, 0.8, 0.3, 2.2, 3.0, 1.1, 0.6, 1.7, 2.5, 1.9, 1.0],
    "entry": [0, 0, 0, 0, 0.5, 0.9, 0, 0, 0, 0.2, 0.7, 0],
    "y": [0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 0, 1],
}
_VISITS = {
    "time": [3, 3, 1, 1, 3, 3, 1, 1, 3, 3, 3, 1],
    "entry": [0, 0, 0, 0, 1, 0, 0, 0, 0, 1, 0, 0],
    "y": [0, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 1],
}
_SETS = {
    "x": [0.0, 0.5, 0.2, 0.9, 1.0, 0.1, 0.4, 0.6, 0.8],
    "set": list("aabbbcccc"),
    "y": [0, 1, 0, 0, 1, 0, 1, 0, 1],
}
OUTCOMES = {
    "survival": OwnOutcome(
        pd.DataFrame(_FOLLOWED),
        options={"likelihood": "survival", "time": "time", "entry": "entry"},
        prior=_THREE,
        n_batches=30,
    ),
    "survival, in ties": OwnOutcome(
        pd.DataFrame(_FOLLOWED).assign(**_VISITS),
        options={"likelihood": "survival", "time": "time", "entry": "entry"},
        prior=_THREE,
        n_batches=30,
    ),
    "ordinal": OwnOutcome(
        CURVE.assign(y=[0, 1, 0, 3, 2, 3]), "x", {"likelihood": "ordinal"}, _THREE, 30
    ),
    "normal": OwnOutcome(
        pd.DataFrame({"x": np.repeat([0, 0.3, 0.6, 1], 2), "y": stats.zscore(_MEASURED)}),
        options={"likelihood": "normal"},
        prior=_THREE,
        n_batches=30,
    ),
    "matched": OwnOutcome(pd.DataFrame(_SETS), "x", {"matched": "set"}, _THREE),
}

COHORT = pd.DataFrame(
    {
        "x": [0.0, 0.2, 0.5, 0.9, 1.0, 0.6, 0.3, 0.8],
        "z": [1.0, 0.0, 3.0, 2.0, 5.0, 4.0, 0.0, 3.0],
        "sex": list("ffffmmmm"),
        "town": list("aaaabbbb"),
        "ward": list("ppqqrrss"),
        "rater": list("uvuvvuuv"),
        "offset": [0.5, -0.5, 0.0, 1.0, -1.0, 0.0, 0.3, -0.3],
        "y": [0, 1, 2, 2, 0, 1, 0, 1],
        "n": [2, 2, 2, 2, 1, 2, 2, 1],
    }
)
CODED = pd.DataFrame(
    {
        "x": [0.0, 0.2, 0.5, 0.9, 1.0, 0.6, 0.3, 0.8, 0.1, 0.7, 0.4, 0.95],
        "arm": list("abcdefghiabc"),
        "job": [*"rstuvwxyzr", None, None],
        "sex": list("fffffmmmmmmf"),
        "y": [0, 1, 1, 0, 1, 0, 0, 1, 0, 0, 1, 1],
    }
)
FLAGS = pd.DataFrame(np.random.default_rng(0).integers(2, size=(12, 9))).add_prefix("z")
_ALL, _FIVE = {"adjust": "z", "groups": "ward", "offset": "offset"}, {"max_pieces": 5}
ADJUSTED = {
    "one grouping": Adjusted(COHORT, "x", _TRIALS | _ALL, _FIVE),
    "nested and crossed": Adjusted(
        COHORT,
        "x",
        _TRIALS | {"groups": ["town", "ward", "rater"]},
        _FIVE,
        60,
        cells=(("town", "rater"), ("ward", "rater")),
    ),
    "by": Adjusted(COHORT, "x", _TRIALS | {"by": "sex", "groups": "rater"}, _FIVE, 25),
    "by and an adjuster": Adjusted(COHORT, "x", _TRIALS | _ALL | {"by": "sex"}, _FIVE, 40),
    "coded exposure": Adjusted(CODED, "arm", {"by": "sex"}, _FIVE, 40),
    "coded adjuster": Adjusted(CODED, "x", {"adjust": "job", "missing": "keep"}, _FIVE, 40),
    "many adjusters": Adjusted(CODED.join(FLAGS), "x", {"adjust": list(FLAGS)}, _FIVE),
    "poisson adjusted": Adjusted(
        COHORT, "x", _POISSON | _ALL, _FIVE, 40, np.argsort(COHORT.x).argsort().values
    ),
    "smooth adjusted": Adjusted(
        COHORT, "x", _TRIALS | {"adjust": "z", "by": "sex"}, _FIVE | {"smooth": True}, 40
    ),
}


class MatchedAdjusted(Adjusted, OwnOutcome):
    def moments(self, f):
        return moments(f - f.mean(axis=1, keepdims=True))


OUTCOMES["matched, with clusters across the sets"] = MatchedAdjusted(
    COHORT.assign(set=list("aabbbccc"), y=[0, 1, 1, 0, 0, 0, 1, 0]),
    options={"matched": "set", "adjust": "z", "groups": "rater"},
    prior=_FIVE,
)

TABLE_COUNTS = np.array([0.1, 0.2, 0.3, 0.4])
ROWS = pd.DataFrame(
    {
        "age": [1, 2, 3, 5, 8, 13, 21, 34, np.nan],
        "dose": [4, 9, 1, 7, 3, 8, 2, 6, 5],
        "site": [*"abcabcab", None],
        "ward": list("rstuvwxyz"),  # so many levels that they are a term of their own
    }
)
_LABELS = {2: [0, 1, 0, 1, 0, 1, 0, 0, 1], 3: [0, 2, 1, 2, 1, 0, 1, 0, 2]}


def _table(n_classes, n_batches, **prior):
    count = CountTable(np.r_[np.log(TABLE_COUNTS), np.full(1000, -np.inf)], "up to three")
    prior |= {"n_pieces": count, "max_pieces": 3, "sigma": 0.4}
    rows = ROWS.assign(y=_LABELS[n_classes])
    if n_classes > 2:  # or a few prior draws that fit all rows would take all the weight
        rows = pd.concat([rows, rows.iloc[[0, 3, 7]].assign(y=[1, 0, 2])], ignore_index=True)
        prior["sigma"] = 0.25
    return Table(rows, list(ROWS), {"missing": "keep"}, prior, n_batches)


TABLES = {
    "additive classes": _table(3, 4, max_order=1),
    "two classes": _table(2, 4),
    "three classes": _table(3, 14),
}
TABLES["table of batches"] = replace(
    TABLES["two classes"],
    table=BATCHES.assign(z=[1.0, 1, 3, 3, 2, 2]),
    x=["x", "z"],
    options=_TRIALS,
    n_batches=10,
    extra=np.arange(6),
)
PROBLEMS = LINES | ADJUSTED | TABLES
