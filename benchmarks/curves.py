"""Error of the one-covariate priors and their peers on five simulated truths.

    python -m benchmarks.curves
    python -m benchmarks.curves --methods smooth-step spline --first-seed 100

It needs the ``benchmarks`` extra, and prints Markdown.
"""

import argparse
import logging
import sys
import time
import warnings
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.ensemble import BaggingClassifier
from threadpoolctl import threadpool_limits

import bnpclass as bnp
from benchmarks.curve_peers import PEERS

N_ROWS = 1024
GRID = (np.arange(2000) + 0.5) / 2000
BAND_GRID = GRID[5::10]
REFERENCE = "smooth-step"


def fit_prior(name: str, x, y, **options) -> bnp.Fit:
    prior = getattr(bnp, name)()
    return bnp.fit(x, y, prior=prior, cores=1, random_seed=0, progressbar=False, **options)


def bagged_bayes(x, y, new_x) -> np.ndarray:
    """The step function's posterior mean, averaged over 20 bootstrap resamples."""
    estimator = bnp.PartitionClassifier(bnp.StepFunction(), chains=1, draws=300, tune=50)
    bagging = BaggingClassifier(estimator, 20, random_state=0).fit(x[:, None], y)
    return bagging.predict_proba(new_x[:, None])[:, 1]


# Fewer draws than the default keep the run short, and only add error.
PRIORS = {
    "smooth-step": partial(fit_prior, "SmoothStepFunction", chains=2, draws=500),
    "step": partial(fit_prior, "StepFunction", chains=2, draws=500),
    "dyadic": partial(fit_prior, "Dyadic", method="exact"),
}
PREDICTORS = {"bagged-bayes": bagged_bayes, **PEERS}
FEWER_SEEDS = {"bagged-bayes": 10, "stochtree": 10, "svm": 5, "pymc-bart": 1}


def measure(method: str, truth: str, seed: int) -> dict:
    """Return the root mean squared error to f and, for a prior, the share of f in its 90% band."""
    f, data = bnp.datasets.TRUTHS[truth], bnp.datasets.simulate(truth, N_ROWS, random_seed=seed)
    x, y = data["x"].to_numpy(copy=True), data["y"].to_numpy(copy=True)  # writeable
    row = {"method": method, "truth": truth, "seed": seed, "coverage": np.nan}
    start = time.process_time()
    fit = PRIORS[method](x, y) if method in PRIORS else None
    estimate = fit.predict(GRID) if fit else PREDICTORS[method](x, y, GRID)
    row["seconds"] = time.process_time() - start
    row["rmse"] = np.sqrt(np.mean((estimate - f(GRID)) ** 2))
    if fit:
        band = fit.curve(BAND_GRID, ci_prob=0.9)
        row["coverage"] = float(
            ((band.lower <= f(BAND_GRID)) & (f(BAND_GRID) <= band.upper)).mean()
        )
    return row


def run(method: str, seeds: range) -> pd.DataFrame:
    print(f"Running {method}", file=sys.stderr)
    seeds = seeds[: FEWER_SEEDS.get(method)]
    return pd.DataFrame(
        [measure(method, truth, seed) for truth in bnp.datasets.TRUTHS for seed in seeds]
    )


def by_truth(results: pd.DataFrame, column: str, pattern: str) -> pd.DataFrame:
    """Return the mean over seeds as text, with its standard error in parentheses."""
    grouped = results.dropna(subset=column).groupby(["method", "truth"], sort=False)[column]
    errors = grouped.sem().map(" ({:.4f})".format, na_action="ignore").astype(object).fillna("")
    cells = grouped.mean().map(pattern.format) + errors
    return cells.unstack().loc[cells.index.unique("method"), list(bnp.datasets.TRUTHS)]


def ratios_to_best_peer(results: pd.DataFrame) -> pd.DataFrame:
    """Compare the reference with each truth's best peer, among those that ran on every seed."""
    full = results[~results["method"].isin(list(FEWER_SEEDS))]
    means = full.pivot_table(index="method", columns="truth", values="rmse", sort=False)
    peers = means[means.index.isin(list(PEERS))]
    ratios = means[means.index.isin(list(PRIORS))] / peers.min()
    ratios["geometric mean"] = np.exp(np.log(ratios).mean(axis=1))
    best = peers.idxmin().rename("best peer").to_frame().T
    return pd.concat([best, ratios.map("{:.3f}".format)]).fillna("")


def markdown(table: pd.DataFrame) -> str:
    rows = [["", *table.columns], ["---"] * (table.shape[1] + 1), *table.itertuples()]
    return "\n".join(f"| {' | '.join(map(str, row))} |" for row in rows)


def report(results: pd.DataFrame) -> None:
    methods = set(results["method"])
    errors = by_truth(results, "rmse", "{:.4f}").replace(r" \(.*", "", regex=True)
    errors["seeds"] = results.groupby("method")["seed"].nunique()
    # The median passes over the fit that pays for compiling.
    errors["CPU seconds"] = results.groupby("method")["seconds"].median().round(2)
    tables = {"RMSE": errors}
    if methods & set(PRIORS) and methods & (set(PEERS) - set(FEWER_SEEDS)):
        tables["RMSE over the best peer's"] = ratios_to_best_peer(results)
    if REFERENCE in methods and len(methods) > 1:
        own = results[results["method"] == REFERENCE][["truth", "seed", "rmse"]]
        paired = results[results["method"] != REFERENCE].merge(own, on=["truth", "seed"])
        paired["difference"] = paired["rmse_x"] - paired["rmse_y"]
        tables[f"RMSE less that of {REFERENCE}"] = by_truth(paired, "difference", "{:+.4f}")
    if methods & set(PRIORS):
        tables["Coverage of 90% bands"] = by_truth(results, "coverage", "{:.3f}")
    for title, table in tables.items():
        print(f"{title}\n\n{markdown(table)}\n")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    methods = [*PRIORS, *PREDICTORS]
    parser.add_argument("--methods", nargs="+", choices=methods, default=methods)
    parser.add_argument("--seeds", type=int, default=30, help="how many")
    parser.add_argument("--first-seed", type=int, default=0)
    parser.add_argument("--keep", type=Path, help="a folder of results to add to and resume from")
    options = parser.parse_args()

    logging.getLogger("pymc").setLevel(logging.ERROR)
    warnings.simplefilter("ignore", UserWarning)  # every method is scored as it comes
    seeds, results = range(options.first_seed, options.first_seed + options.seeds), []
    for method in options.methods:
        path = options.keep and options.keep / f"{method}-{seeds.start}-{seeds.stop}.csv"
        if path and path.exists():
            results.append(pd.read_csv(path, keep_default_na=False, na_values=""))
            continue
        with threadpool_limits(1):
            results.append(run(method, seeds))
        if path:
            options.keep.mkdir(parents=True, exist_ok=True)
            results[-1].to_csv(path, index=False)
    report(pd.concat(results, ignore_index=True))


if __name__ == "__main__":
    main()
