"""Repeated sampling from fixed populations, beside R's survey package.

    python -m benchmarks.surveys                     # every design
    python -m benchmarks.surveys clustered smooth    # some of them

It needs Rscript with survey, and prints a Markdown table for each.
"""

from functools import cache, partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.linear_model import LogisticRegression

import bnpclass as bnp
from benchmarks.outcomes import follow, in_r, main, short_fit
from benchmarks.plain_call import TRUTHS

N_STRATA, N_CLUSTERS, CLUSTER_SIZE, N_SAMPLED = 15, 100, 100, 1200
LOW, HIGH = 0.25, 0.75  # the contrast
SVYGLM = """
    suppressMessages(library(survey))
    for (d in split(all <- read.csv(file("stdin")), all$case)) {
        design <- svydesign(~psu, strata = ~stratum, weights = ~weight, data = d, nest = TRUE)
        cat(diff(confint(svyglm(y ~ x, design, family = quasibinomial), "x", 0.9)[1, ]), "\n")
    }
"""


@cache
def population(truth, is_shared=False):
    """Clusters differ in their level, their slope and their x. With `is_shared`, each has one x."""
    rng, n = np.random.default_rng(0), N_STRATA * N_CLUSTERS
    cluster = np.arange(n * CLUSTER_SIZE) // CLUSTER_SIZE
    spread = 0.0 if is_shared else 0.6
    x = (rng.random(n)[cluster] + spread * (rng.random(len(cluster)) - 0.5)) % 1
    f = (
        logit(TRUTHS[truth](x))
        + rng.normal(0, 0.5, n)[cluster]
        + 0.3 * np.sin(cluster // N_CLUSTERS)
    )
    f += rng.normal(0, 0.7, n)[cluster] * (x - 0.5)
    table = pd.DataFrame({"x": x, "stratum": cluster // N_CLUSTERS, "psu": cluster})
    table["time"], table["event"] = follow(rng, np.exp(f))
    return table.assign(y=1 * (rng.random(len(x)) < expit(f)))


def informative(rng, table):
    """Events are oversampled, and the more so where x is large."""
    sizes = 1 + table["y"] * (1 + 3 * table["x"])
    chances = N_SAMPLED * sizes / sizes.sum()
    drawn = table.assign(weight=1 / chances, stratum=0, psu=table.index)
    return drawn[rng.random(len(table)) < chances]


def stratified(rng, table):
    """Three strata of a noisy guess at the risk give equal numbers of rows, at unequal rates."""
    guess = table["x"] + 0.5 * table["y"] + np.random.default_rng(0).normal(0, 0.5, len(table))
    table = table.assign(stratum=np.digitize(guess, [0.9, 1.5]), psu=table.index)
    table["weight"] = table.groupby("stratum")["y"].transform("size")
    return table.groupby("stratum").sample(N_SAMPLED // 3, random_state=rng)


def two_phase(rng, table):
    """Six strata of x and y give equal numbers of rows, though their sizes differ 13-fold."""
    table = table.assign(
        stratum=2 * np.digitize(table["x"], [0.6, 0.85]) + table["y"], psu=table.index
    )
    table["weight"] = table.groupby("stratum")["y"].transform("size")
    return table.groupby("stratum").sample(N_SAMPLED // 6, random_state=rng)


def clustered(rng, table):
    """Each stratum gives two clusters, in which events are twice as likely to be drawn."""
    chosen = [N_CLUSTERS * h + rng.choice(N_CLUSTERS, 2, replace=False) for h in range(N_STRATA)]
    table = table[table["psu"].isin(np.ravel(chosen))]
    chances = 0.3 * (1 + table["y"])
    return table.assign(weight=1 / chances)[rng.random(len(table)) < chances]


def fit_sample(sample, y="y", **options):
    psu = "psu" if sample["psu"].duplicated().any() else None
    return short_fit("x", y, data=sample, survey=bnp.Survey("weight", "stratum", psu), **options)


@cache
def census(is_shared):
    """Return the population's log odds ratio, and its risk in the middle."""
    table = population("line", is_shared)
    model = LogisticRegression(C=np.inf, tol=1e-8).fit(table[["x"]].to_numpy(), table["y"])
    return model.coef_.item() * (HIGH - LOW), model.predict_proba([[0.5]])[0, 1]


def linear(design, is_shared, seed):
    sample = design(np.random.default_rng(seed), population("line", is_shared))
    fit, (truth, risk) = fit_sample(sample), census(is_shared)
    lower, upper = np.log(fit.effect([HIGH], LOW)[["lower", "upper"]].to_dataarray().values[:, 0])
    curve = fit.curve([0.5])
    return {
        "contrast covers": lower <= truth <= upper,
        "risk covers": curve["lower"].item() <= risk <= curve["upper"].item(),
        "kink or jump listed": fit.thresholds()["kind"].isin(["kink", "jump"]).any(),
        "width": upper - lower,
        "peer": sample,
    }


def smooth(seed):
    """Seeds go round the smooth truths and the designs."""
    table = population(list(TRUTHS)[seed // 4 % len(TRUTHS)], seed % 4 == 3)
    design = (informative, stratified, clustered, clustered)[seed % 4]
    kinds = fit_sample(design(np.random.default_rng(seed), table)).thresholds()["kind"]
    name = design.__name__ + ", one x in a cluster" * (seed % 4 == 3)
    return {f"kink or jump listed, {name}": kinds.isin(["kink", "jump"]).any()}


def survival(seed):
    """The truth is the population's Kaplan-Meier risk near the middle of x."""
    table = population("line")
    near = table[table["x"].between(0.45, 0.55)].sort_values("time")
    risk = 1 - np.prod((1 - near["event"] / np.arange(len(near), 0, -1))[near["time"] <= 1])
    sample = clustered(np.random.default_rng(seed), table)
    curve = fit_sample(sample, "event", time="time", horizon=1).curve([0.5])
    return {"risk by the horizon covers": curve["lower"].item() <= risk <= curve["upper"].item()}


def summarize(runs):
    if "peer" in runs:
        widths = (HIGH - LOW) * in_r(SVYGLM, list(runs.pop("peer")))[:, 0]
        runs["width over svyglm's"] = runs.pop("width") / widths.mean()
    return runs.astype(float).agg(["mean", "sem"]).T


DESIGNS = {
    each.__name__: partial(linear, each, False)
    for each in (informative, stratified, two_phase, clustered)
}
DESIGNS |= {"shared-x": partial(linear, clustered, True), "smooth": smooth, "survival": survival}

if __name__ == "__main__":
    main(DESIGNS, summarize, __doc__)
