"""Coverage and false claims with clusters, with many adjusters, and among noise columns.

    python -m benchmarks.clusters                       # every simulation
    python -m benchmarks.clusters confounded-2 noise    # some of them

It prints a Markdown table for each.
"""

import argparse
import time
import warnings
from functools import partial
from unittest.mock import patch

import numpy as np
import pandas as pd
from scipy.special import expit
from threadpoolctl import threadpool_limits

import bnpclass as bnp
from benchmarks.curves import markdown
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.importance import MIN_PROBABILITY, find_terms
from bnpclass.results.statements.thresholds import thresholds

N_ROWS, EFFECT = 900, 0.7
NOISE_LEVELS = (2, 4, 8, 12, 30, 100)


def quick_fit(rng, table, x="x", draws=300, **roles):
    """Run one short chain of the default model, which is enough for a rate over many data sets."""
    data = read_observations(x, "y", data=table, roles=roles, any_table=not roles)
    return infer(bnp.Piecewise(), data, Settings(chains=1, draws=draws, tune=60, random_seed=rng))


def log_ratio(posterior, a=1, b=0):
    """Return the median and the 90% interval of the conditional log odds ratio."""
    row = Standardized(posterior).contrast(a, b, "conditional_odds_ratio", 0.9).iloc[0]
    return np.log(row[["median", "lower", "upper"]].to_numpy(float))


def score(found, truth):
    median, lower, upper = found
    return {"covers": lower <= truth <= upper, "bias": median - truth, "width": upper - lower}


def clustered(rng, size, correlation):
    """Draw a binary exposure and an outcome whose clusters' effects have an sd of 1.5 each."""
    group = np.arange(N_ROWS) // size
    u, other = rng.normal(0, 1.5, (2, N_ROWS // size))[:, group]
    x = rng.random(N_ROWS) < expit(correlation * u + np.sqrt(1 - correlation**2) * other)
    y = rng.random(N_ROWS) < expit(u + EFFECT * (x - 0.5))
    return pd.DataFrame({"x": 1 * x, "group": group, "y": y})


def confounded(size, correlation, rng):
    return score(
        log_ratio(quick_fit(rng, clustered(rng, size, correlation), groups="group")), EFFECT
    )


def unconfounded(size, rng):
    table = clustered(rng, size, 0.0)
    found = score(log_ratio(quick_fit(rng, table, groups="group")), EFFECT)
    with patch("bnpclass.priors.adjusted.with_means", lambda recipe, _: recipe):
        plain = score(log_ratio(quick_fit(rng, table, groups="group")), EFFECT)
    return found | {"width over that of random intercepts alone": found["width"] / plain["width"]}


def curved(rng):
    """A U-shaped effect, in clusters of 4 whose effects go with their mean exposure."""
    group = np.arange(N_ROWS) // 4
    u = rng.standard_normal(N_ROWS // 4)[group]
    x = 0.7 * (u + rng.standard_normal(N_ROWS))
    y = rng.random(N_ROWS) < expit(1.5 * u + 0.5 * x**2 - 0.5)
    posterior = quick_fit(rng, pd.DataFrame({"x": x, "group": group, "y": y}), groups="group")
    sides = {side: score(log_ratio(posterior, side, 0), 0.5) for side in (-1, 1)}
    return {f"{side} against 0: {k}": v for side, own in sides.items() for k, v in own.items()}


def classes(rng):
    """15 schools have 4 classes of 20, with effects of sd 0.5 and 1."""
    unit = np.arange(1200) // 20
    school, x = unit // 4, rng.random(60)[unit]
    y = rng.random(1200) < expit(rng.normal(0, 0.5, 15)[school] + rng.standard_normal(60)[unit])
    table = pd.DataFrame({"x": x, "school": school, "class": unit % 4, "y": y})
    posterior = quick_fit(rng, table, groups=["school", "class"])
    is_listed = len(thresholds(Standardized(posterior).first)) > 0
    return {"a threshold is listed": is_listed} | score(log_ratio(posterior, 0.75, 0.25), 0.0)


def pairs(rng):
    """150 pairs, with one of each exposed, and the pair as a category among the adjusters."""
    pair, x = np.divmod(np.arange(300), 2)
    y = rng.random(300) < expit(rng.standard_normal(150)[pair] + x - 0.5)
    table = pd.DataFrame({"x": x, "pair": pd.Categorical(pair), "y": y})
    return score(log_ratio(quick_fit(rng, table, adjust="pair")), 1.0)


def crowded(n_confounders, rng):
    """150 rows and 50 adjusters. Each confounder adds 0.5 to the log odds of x and of y."""
    table = pd.DataFrame(rng.standard_normal((150, 50))).add_prefix("z")
    shared = 0.5 * table.iloc[:, :n_confounders].sum(axis=1)
    x = 1 * (rng.random(150) < expit(shared))
    y = rng.random(150) < expit(shared + x - 0.5)
    return score(log_ratio(quick_fit(rng, table.assign(x=x, y=y), adjust=list(table))), 1.0)


def noise_table(rng, n=800):
    """Two numbers and a category matter, beside two numbers and some categories that do not."""
    table = pd.DataFrame(
        rng.standard_normal((n, 4)), columns=["slope 1", "slope 0.4", "normal", "skewed"]
    )
    table["skewed"] = np.exp(table["skewed"])
    for n_levels in NOISE_LEVELS:
        table[f"{n_levels} levels"] = pd.Categorical(rng.integers(n_levels, size=n))
    table["30 levels of sd 0.7"] = pd.Categorical(codes := rng.integers(30, size=n))
    f = table["slope 1"] + 0.4 * table["slope 0.4"] + rng.normal(0, 0.7, 30)[codes]
    return table.assign(y=rng.random(n) < expit(f))


def noise(rng):
    names = list((table := noise_table(rng)).columns.drop("y"))
    terms = find_terms(quick_fit(rng, table, names, draws=200), n_paired=0)
    found = {term.covariates: term.probability >= MIN_PROBABILITY for term in terms}
    return {f"established: {name}": found[j,] for j, name in enumerate(names)}


SIMULATIONS = {
    **{f"confounded-{size}": partial(confounded, size, 1.0) for size in (2, 4, 30)},
    "slightly-confounded": partial(confounded, 2, 0.3),
    **{f"unconfounded-{size}": partial(unconfounded, size) for size in (2, 4, 30)},
    "curved": curved,
    "classes": classes,
    "pairs": pairs,
    "noise-adjusters": partial(crowded, 0),
    "confounding-adjusters": partial(crowded, 5),
    "noise": noise,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("names", nargs="*", help=", ".join(SIMULATIONS))
    parser.add_argument("--runs", type=int, default=200, help="data sets in each simulation")
    parser.add_argument("--first-seed", type=int, default=0)
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        for name in options.names or SIMULATIONS:
            start = time.process_time()
            runs = pd.DataFrame([SIMULATIONS[name](np.random.default_rng(seed)) for seed in seeds])
            table = runs.astype(float).agg(["mean", "sem"]).T.map("{:.3f}".format)
            seconds = time.process_time() - start
            print(f"{name}: {seconds:.1f} CPU seconds\n\n{markdown(table)}\n", flush=True)


if __name__ == "__main__":
    main()
