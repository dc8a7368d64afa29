"""The piecewise prior for one covariate: accuracy, findings, hard cases and speed.

    python -m benchmarks.piecewise accuracy --runs 20
    python -m benchmarks.piecewise findings --runs 100
    python -m benchmarks.piecewise hard --runs 20
    python -m benchmarks.piecewise speed

`accuracy` needs Rscript with mgcv. It prints Markdown.
"""

import argparse
import resource
import sys
import time
import warnings
from collections.abc import Sequence

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

import bnpclass as bnp
from benchmarks.curve_peers import mgcv
from benchmarks.curves import markdown
from benchmarks.piecewise_truths import HARD_CASES, PLACE, TRUTHS, hard_case, simulate
from bnpclass.inference.infer import infer
from bnpclass.inference.posterior import Posterior
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.results.statements.finding import finding
from bnpclass.results.statements.outlines import FORMS
from bnpclass.results.statements.thresholds import thresholds

GRID = (np.arange(500) + 0.5) / 500
FIRST_SEED = 1000  # the priors were chosen on smaller seeds
TRUE_KINDS = {"hinge": ["bend", "kink"], "jump": ["jump"]}
TRUE_VALUES = {"": PLACE, "slope_before_": 0.0, "slope_after_": 8.0}


def short_fit(x: np.ndarray, y: np.ndarray) -> Posterior:
    """Fit with an eighth of the default draws, which only adds error."""
    settings = Settings(chains=1, draws=500, tune=50, random_seed=0, progressbar=False)
    return infer(bnp.Piecewise(), read_observations(x, y), settings)


def accuracy(seeds: range) -> pd.DataFrame:
    """Return the mean RMSE beside mgcv's, and the coverage of 90% bands, with n = 1,024."""
    rows = {}
    for truth in [*bnp.datasets.TRUTHS, "line"]:
        f, runs = TRUTHS[truth](GRID), []
        for seed in seeds:
            x, y = simulate(truth, 1024, seed)
            posterior = short_fit(x, y)
            splines = [mgcv(x, y, GRID, adaptive=adaptive) for adaptive in (False, True)]
            curves = np.vstack([posterior.mean(GRID[:, None]), *splines])
            lower, upper = posterior.band(GRID[:, None], 0.9)
            errors = np.sqrt(np.mean((curves - f) ** 2, axis=1))
            runs.append([*errors, np.mean((lower <= f) & (f <= upper))])
        ours, plain, adaptive, coverage = np.mean(runs, axis=0)
        rows[truth] = [ours, plain, adaptive, ours / min(plain, adaptive), coverage]
    columns = ["Piecewise", "mgcv", "mgcv, adaptive", "ratio to the better", "coverage"]
    table = pd.DataFrame.from_dict(rows, orient="index", columns=columns)
    table.loc["geometric mean"] = np.exp(np.log(table).mean())
    return table.map("{:.3f}".format)


def findings(seeds: range) -> pd.DataFrame:
    """Return how often each form is named, and how often a true place is covered."""
    rows = {}
    cases = [(truth, 1024) for truth in ("null", "line", "smooth")]
    cases += [("hinge", 2000), ("hinge", 40_000), ("jump", 2000)]
    for truth, n in cases:
        kinds, listed, bends, covered = [], [], [], []
        for seed in seeds:
            posterior = short_fit(*simulate(truth, n, seed))
            table = thresholds(posterior)
            kinds.append(finding(posterior).kind)
            listed.append(table["kind"].isin(["jump", "kink"]).any())
            bends.append(table["kind"].isin(["bend", "kink"]).any())
            own = table[table["kind"].isin(TRUE_KINDS.get(truth, []))]
            covered += [[_holds(own, *pair) for pair in TRUE_VALUES.items()]] * bool(len(own))
        shares = {kind: kinds.count(kind) / len(seeds) for kind in (*FORMS, "not established")}
        shares["a kink or jump is listed"] = np.mean(listed)
        shares["a bend or kink is listed"] = np.mean(bends)
        names = ["place covered", "slope before", "slope after"][: 3 if truth == "hinge" else 1]
        shares |= dict(zip(names, np.mean(covered, axis=0), strict=False)) if covered else {}
        rows[f"{truth}, n = {n:,}"] = {name: f"{share:.0%}" for name, share in shares.items()}
    return pd.DataFrame(rows).T.fillna("")


def _holds(table: pd.DataFrame, prefix: str, value: float) -> bool:
    return bool(((table[f"{prefix}lower"] <= value) & (value <= table[f"{prefix}upper"])).any())


def timed_fit(prior: str, *data: np.ndarray, **options) -> tuple[bnp.Fit, float]:
    """Return a default fit and its CPU seconds."""
    options = {"prior": getattr(bnp, prior)(), "cores": 1, "random_seed": 0} | options
    start = time.process_time()
    return bnp.fit(*data, progressbar=False, **options), time.process_time() - start


def hard(seeds: range, cases: Sequence[str] = HARD_CASES) -> pd.DataFrame:
    """Return the worst diagnostics of default fits, with new data and chains for each seed."""
    rows = {}
    for case in cases:
        runs = []
        for seed in seeds:
            x, y, trials = hard_case(case, seed)
            fit, seconds = timed_fit("Piecewise", x, y, trials=trials, random_seed=seed)
            summary, band = (
                fit.summary(),
                fit.predict([700])[0] if case == "narrow band" else np.nan,
            )
            runs.append([summary["r_hat"].max(), summary["ess_bulk"].min(), seconds, band])
        r_hat, ess, seconds, band = np.transpose(runs)
        rows[case] = {
            "worst R-hat": f"{r_hat.max():.3f}",
            "at most 1.02": f"{np.sum(r_hat <= 1.02)} of {len(seeds)}",
            "least ESS": f"{ess.min():.0f}",
            "mean seconds": f"{seconds.mean():.1f}",
            "least rate in the band": "" if np.isnan(band[0]) else f"{band.min():.3f}",
        }
        print(case, rows[case], file=sys.stderr)
    return pd.DataFrame(rows).T


def speed(seeds: range) -> pd.DataFrame:
    """Time default fits. The memory is this whole process's peak so far."""
    rows = {}
    for prior in ("SmoothStepFunction", "Piecewise"):
        timed_fit(prior, *simulate("mixed", 5000, 0), draws=20, tune=5)  # compiles
    cases = [(truth, 1024) for truth in ("null", "smooth", "steps", "mixed")]
    for truth, n in [*cases, ("steps", 10**6), ("mixed", 10**6)]:
        data, row = simulate(truth, n, seeds[0]), {}
        for prior in ["Piecewise"] + ["SmoothStepFunction"] * (n == 1024):
            fit, seconds = timed_fit(prior, *data)
            row |= {f"{prior}, s": f"{seconds:.1f}"}
            row |= {f"{prior}, least ESS": f"{fit.summary()['ess_bulk'].min():.0f}"}
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
        rows[f"{truth}, n = {n:,}"] = row | {"peak MB": f"{peak:.0f}"}
    return pd.DataFrame(rows).T.fillna("")


def main() -> None:
    parts = {part.__name__: part for part in (accuracy, findings, hard, speed)}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("part", choices=parts)
    parser.add_argument("--runs", type=int, default=20)
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        print(markdown(parts[options.part](range(FIRST_SEED, FIRST_SEED + options.runs))))


if __name__ == "__main__":
    main()
