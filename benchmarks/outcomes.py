"""Coverage, false thresholds and error under each likelihood, and what a paper would quote.

    python -m benchmarks.outcomes                    # every simulation
    python -m benchmarks.outcomes survival matched   # some of them

The simulations of survival need Rscript. It prints a Markdown table for each.
"""

import argparse
import subprocess
import time
import warnings
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit, logit
from sklearn.metrics import roc_auc_score
from threadpoolctl import threadpool_limits

import bnpclass as bnp
from benchmarks.cohort import NUMBERS, study
from benchmarks.curves import markdown
from benchmarks.plain_call import DESIGNS, SHARES, TRUTHS
from bnpclass.results.checks.proportional import broken_assumptions

N_ROWS, HORIZON = 900, 1.0
PSPLINES = """
    library(survival)
    for (d in split(all <- read.csv(file("stdin")), all$case)) {
        fit <- coxph(Surv(time, y) ~ pspline(x, df = 4), na.omit(d))
        cat(predict(fit, d[is.na(d$y), ]), "\n")
    }
"""


def short_fit(*data, draws=400, **options):
    """Run one short chain of the default model, which is enough for a rate over many data sets."""
    usual = {"chains": 1, "draws": draws, "tune": 60, "random_seed": 0, "progressbar": False}
    return bnp.fit(*data, **usual | options)


def in_r(code, tables):
    """Run R on some tables, which it tells apart by `case`. Return a row of numbers for each."""
    text = pd.concat(table.assign(case=k) for k, table in enumerate(tables)).to_csv(index=False)
    options = {"input": text, "text": True, "check": True, "capture_output": True}
    output = subprocess.run(["Rscript", "-e", code], **options).stdout
    return np.array(output.split(), dtype=float).reshape(len(tables), -1)


def smooth_truth(seed, n=N_ROWS):
    """Return a generator, x and a predictor. Seeds go round all truths and designs."""
    rng, truth = np.random.default_rng(seed), list(TRUTHS.values())[seed % len(TRUTHS)]
    return rng, list(DESIGNS.values())[seed % len(DESIGNS)](rng, n), lambda u: logit(truth(u))


def judge(fit, x, f):
    """Compare the upper quartile of x with the lower one."""
    a, b = np.quantile(x, [0.75, 0.25])
    effect, truth = fit.effect([a], b), f(a) - f(b)
    truth = truth if effect.attrs["measure"] == "difference" else np.exp(truth)
    return {
        "contrast covers": effect["lower"].item() <= truth <= effect["upper"].item(),
        "kink or jump listed": fit.thresholds()["kind"].isin(["kink", "jump"]).any(),
        "an assumption is doubted": bool(broken_assumptions(fit._posterior)),
    }


def simple(name, seed):
    rng, x, f = smooth_truth(seed)
    if name == "matched":  # sets of three, whose members are alike in x
        x = x[np.argsort(x + rng.normal(0, 0.3, len(x)))]
        scores = (f(x) + rng.gumbel(size=len(x))).reshape(-1, 3)
        y = (scores == scores.max(axis=1, keepdims=True)).ravel()
        return judge(short_fit(x, y, matched=np.arange(len(x)) // 3), x, f)
    y = {
        "binomial": lambda: rng.random(len(x)) < expit(f(x)),
        "ordinal": lambda: np.digitize(f(x) + rng.logistic(size=len(x)), [-1.8, -0.7, 0.5]),
        "poisson": lambda: rng.poisson(np.exp(f(x))),
        "normal": lambda: rng.normal(f(x), 1.5),
    }[name]()
    return judge(short_fit(x, y, likelihood=name), x, f)


def follow(rng, *hazards):
    """Draw the first of some events, with Weibull baselines, under uniform censoring."""
    times = rng.exponential(1 / np.array(hazards)) ** (1 / 1.4)
    times = np.vstack([rng.uniform(0.3, 3, times.shape[1]), times])
    return times.min(axis=0), times.argmin(axis=0)


def survival(is_jump, seed):
    rng, x, f = smooth_truth(seed)
    if is_jump:
        place = np.quantile(x, rng.uniform(0.3, 0.7))

        def f(u):
            return (u > place) + 0.5 * u - 1.2

    (times, y), grid = follow(rng, np.exp(f(x))), np.quantile(x, SHARES)
    fit = short_fit(x, y, time=times)
    own = np.log(fit.effect(grid, np.median(x))["median"].to_numpy())
    table = pd.concat([pd.DataFrame({"x": x, "time": times, "y": y}), pd.DataFrame({"x": grid})])
    return judge(fit, x, f) | {"error": np.std(own - f(grid)), "peer": (table, f(grid))}


def competing(seed):
    rng, x, f = smooth_truth(seed)
    times, y = follow(rng, np.exp(f(x)), np.exp(0.8 * x.clip(max=1.5) - 1))
    fit, at = short_fit(x, y, time=times, positive=1), np.quantile(x, [0.1, 0.5, 0.9])
    own, other = np.exp(f(at)), np.exp(0.8 * at.clip(max=1.5) - 1)
    risk, curve = own / (own + other) * -np.expm1(-own - other), fit.curve(at, horizon=HORIZON)
    is_covered = (curve["lower"] <= risk) & (risk <= curve["upper"])
    return judge(fit, x, f) | {"risk by the horizon covers": is_covered.mean().item()}


def minimum(seed):
    """Locate the lowest point of a U or a J."""
    rng, truth = np.random.default_rng(seed), TRUTHS["UJ"[seed % 2]]
    x, grid = list(DESIGNS.values())[seed % len(DESIGNS)](rng, 2000), np.linspace(0, 1, 1001)
    row = short_fit(x, rng.random(2000) < truth(x)).minimum().iloc[0]
    return {"minimum covers": row["lower"] <= grid[truth(grid).argmin()] <= row["upper"]}


def optimism(seed):
    """Compare the AUC of 300 left-out rows with that of 20,000 new ones."""
    rng, width = np.random.default_rng(seed), (1, 6)[seed % 2]
    x = rng.standard_normal((20_300, width))
    y = rng.random(len(x)) < expit(np.tanh(1.5 * x[:, 0]) + 0.7 * (x[:, -1] > 0.5) - 0.7)
    fit = short_fit(x[:300], y[:300], draws=300)
    posterior = fit._posterior
    new = roc_auc_score(y[300:], posterior.family.mean(posterior.thinned(100), x[300:]))
    return {f"bias of the AUC, {width} of x": fit.validate().loc["auc", "value"] - new}


def seconds(function, *arguments, **options):
    start = time.process_time()
    return function(*arguments, **options), time.process_time() - start


def times(path):
    """Time default fits of the same rows as yes or no and as survival, and then their reports."""
    rows, usual = {}, {"cores": 1, "random_seed": 0, "progressbar": False}
    for n, adjust in [(300, None), (2000, None), (2000, NUMBERS[1:]), (100_000, NUMBERS[1:])]:
        table, rng = study(0, n), np.random.default_rng(0)
        f = 0.2 * table["x"].clip(-3, 3) ** 2 + 0.5 * table["z0"] * bool(adjust) - 1.3
        table["time"], table["y"] = follow(rng, np.exp(f))
        fit = partial(bnp.fit, "x", "y", data=table, adjust=adjust, **usual)
        (plain, base), (timed, own) = seconds(fit), seconds(fit, time="time")
        row = {"yes or no": base, "survival": own, "ratio": own / base}
        for name, each in {"report, yes or no": plain, "report, survival": timed}.items():
            row[name] = seconds(each.report, path, sensitivity=False)[1]
        rows[f"{n:,} rows" + ", adjusted" * bool(adjust)] = row
    return pd.DataFrame(rows).T.iloc[1:]  # the first only compiles


SIMULATIONS = {
    **{name: partial(simple, name) for name in ("binomial", "ordinal", "poisson", "normal")},
    "matched": partial(simple, "matched"),
    "survival": partial(survival, False),
    "survival-jump": partial(survival, True),
    "competing": competing,
    "minimum": minimum,
    "optimism": optimism,
}


def summarize(runs):
    """Return means with their errors. A ratio to a peer is one of the means."""
    if "peer" in runs:
        tables, truths = zip(*runs.pop("peer"), strict=True)
        errors = np.std(in_r(PSPLINES, tables) - truths, axis=1)
        runs["error over coxph's"] = runs.pop("error") / errors.mean()
    return runs.astype(float).agg(["mean", "sem"]).T


def main(simulations=SIMULATIONS, summarize=summarize, description=__doc__):
    parser = argparse.ArgumentParser(description=description.splitlines()[0])
    parser.add_argument("names", nargs="*", help=", ".join(simulations))
    parser.add_argument("--runs", type=int, default=200, help="data sets in each simulation")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--times", metavar="HTML", help="only time fits, and reports to this file")
    options = parser.parse_args()
    seeds = range(options.first_seed, options.first_seed + options.runs)
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        if options.times:
            return print(markdown(times(options.times).map("{:.2f}".format)))
        for name in options.names or simulations:
            runs, spent = seconds(pd.DataFrame, map(simulations[name], seeds))
            table = markdown(summarize(runs).map("{:.3f}".format))
            print(f"{name}: {spent:.0f} CPU seconds\n\n{table}\n", flush=True)


if __name__ == "__main__":
    main()
