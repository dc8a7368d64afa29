"""How often the finding claims a threshold, on truths with and without one.

    python -m benchmarks.thresholds
    python -m benchmarks.thresholds --skewed
    python -m benchmarks.thresholds --speed

It prints Markdown.
"""

import argparse
import time
import warnings
from itertools import product

import numpy as np
import pandas as pd
from scipy.special import expit
from sklearn.tree import DecisionTreeClassifier
from threadpoolctl import threadpool_limits

import bnpclass as bnp
from benchmarks.curves import markdown
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.results.statements.finding import finding
from bnpclass.results.statements.thresholds import thresholds

KINDS = ["threshold", "gradual trend", "no change", "not established"]


def logistic(slope: float, low: float = 0.0, high: float = 1.0):
    return lambda x: low + (high - low) * expit(slope * (x - 0.5))


TRUTHS = {
    "step, 0.2 to 0.7": lambda x: np.where(x < 0.5, 0.2, 0.7),
    "flat, 0.3": lambda x: np.full(len(x), 0.3),
    **{f"logistic, slope {slope}": logistic(slope) for slope in (2, 6, 16, 40)},
    **{f"logistic, 0.2 to 0.7, slope {slope}": logistic(slope, 0.2, 0.7) for slope in (15, 40)},
}


def findings(truth: str, n: int, n_runs: int) -> dict:
    """Return the share of runs with each finding, and with any row in the table of thresholds."""
    kinds, listed = [], []
    for seed in range(n_runs):
        rng = np.random.default_rng(seed)
        x = rng.random(n)
        data = read_observations(x, rng.random(n) < TRUTHS[truth](x))
        settings = Settings(chains=1, draws=400, tune=50, random_seed=seed)
        smooth = infer(bnp.SmoothStepFunction(), data, settings)
        kinds.append(finding(smooth).kind)
        listed.append(len(thresholds(infer(bnp.StepFunction(), data, settings))) > 0)
    shares = {kind: kinds.count(kind) / n_runs for kind in KINDS}
    shares["StepFunction lists a jump"] = np.mean(listed)
    return {"n": n, "runs": n_runs} | {name: f"{share:.0%}" for name, share in shares.items()}


def skewed(n_runs: int) -> pd.DataFrame:
    """Return how often a threshold is claimed when x is log-normal, with n = 1,000."""
    truths = {
        "step": lambda z: np.where(z < 0, 0.2, 0.7),
        "logistic in log x": lambda z: expit(2 * z),
    }
    shares = {}
    for (truth, f), sigma, scale in product(truths.items(), (0.5, 0.8, 1.25), ("linear", "rank")):
        kinds = []
        for seed in range(n_runs):
            rng = np.random.default_rng(seed)
            z = rng.standard_normal(1000)
            data = read_observations(np.exp(sigma * z), rng.random(1000) < f(z))
            settings = Settings(chains=1, draws=400, tune=50, random_seed=seed)
            kinds.append(finding(infer(bnp.SmoothStepFunction(scale=scale), data, settings)).kind)
        row = shares.setdefault(f"{truth}, scale={scale}", {})
        row[f"sd of log x {sigma}"] = f"{kinds.count('threshold') / n_runs:.0%}"
    return pd.DataFrame(shares).T


def speed() -> pd.DataFrame:
    """Time default fits and the table beside a small classification tree."""

    def seconds(function, *arguments, **options):
        start = time.process_time()
        return function(*arguments, **options), time.process_time() - start

    rows = {}
    for prior, n in [
        *((bnp.SmoothStepFunction(), n) for n in (1_000, 100_000, 1_000_000)),
        (bnp.StepFunction(), 10_000_000),
    ]:
        data = bnp.datasets.simulate("mixed", n, random_seed=0)
        options = {"prior": prior, "cores": 1, "random_seed": 0, "progressbar": False}
        bnp.fit("x", "y", data=data[:100], draws=20, **options).thresholds()  # compiles
        fit, fitting = seconds(bnp.fit, "x", "y", data=data, **options)
        tree = DecisionTreeClassifier(max_leaf_nodes=16)
        rows[f"{prior!r}, n = {n:,}"] = {
            "fit": fitting,
            "thresholds()": seconds(fit.thresholds)[1],
            "a tree of 16 leaves": seconds(tree.fit, data[["x"]], data["y"])[1],
            "least ESS": fit.summary()["ess_bulk"].min(),
        }
    return pd.DataFrame(rows).T.map("{:.3g}".format)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument(
        "--runs", type=int, default=40, help="for each case; the hardest gets 5 times"
    )
    parser.add_argument("--skewed", action="store_true", help="use a log-normal x instead")
    parser.add_argument("--speed", action="store_true", help="measure CPU seconds instead")
    options = parser.parse_args()
    warnings.simplefilter("ignore", UserWarning)
    with threadpool_limits(1):
        if options.speed or options.skewed:
            print(markdown(speed() if options.speed else skewed(options.runs)))
            return
        cases = [(truth, n) for truth in TRUTHS for n in (1000, 5000)]
        rows = [
            findings(truth, n, options.runs * (5 if truth.startswith("step") and n == 1000 else 1))
            for truth, n in cases
        ]
    print(markdown(pd.DataFrame(rows, index=[truth for truth, _ in cases])))


if __name__ == "__main__":
    main()
