"""How often the check for overdispersion fires, and what it costs.

python -m benchmarks.checks [--runs N] [--cost]
"""

import argparse
import tempfile
import time
import warnings
from collections.abc import Callable
from functools import partial

import numpy as np
import pandas as pd
from scipy.special import expit

import bnpclass as bnp
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations
from bnpclass.results.checks.dispersion import overdispersion

Truth = Callable[[np.random.Generator, np.ndarray, int], np.ndarray]
DESIGNS = [(200, 1), (1000, 1), (8, 50), (20, 200), (60, 2000), (300, 5)]  # values of x, trials


def one_step(rng: np.random.Generator, x: np.ndarray, trials: int, low: float, high: float):
    return np.where(x < rng.uniform(0.2, 0.8), low, high)


def random_steps(rng: np.random.Generator, x: np.ndarray, trials: int, is_sorted: bool):
    jumps = np.sort(rng.random(rng.integers(2, 4 if is_sorted else 6)))
    heights = rng.random(len(jumps) + 1)
    return (np.sort(heights) if is_sorted else heights)[np.searchsorted(jumps, x)]


def scattered(rng: np.random.Generator, x: np.ndarray, trials: int, ratio: float):
    """Draw each rate from the Beta with mean 0.1 that multiplies the variance by `ratio`."""
    size = (trials - 1) / (ratio - 1) - 1
    return rng.beta(0.1 * size, 0.9 * size, len(x)) if size > 0 else None


TRUTHS: dict[str, Truth] = {
    "flat": partial(one_step, low=0.3, high=0.3),
    "step, 0.3 to 0.45": partial(one_step, low=0.3, high=0.45),
    "step, 0.2 to 0.7": partial(one_step, low=0.2, high=0.7),
    "step, 0.01 to 0.05": partial(one_step, low=0.01, high=0.05),
    "2 to 5 random steps": partial(random_steps, is_sorted=False),
    "2 or 3 rising steps": partial(random_steps, is_sorted=True),
    "logistic, slope 4": lambda rng, x, trials: expit(4 * (x - 0.5)),
    "wave": lambda rng, x, trials: 0.5 + 0.35 * np.sin(7 * x),
    "variance ratio 3": partial(scattered, ratio=3),
    "variance ratio 11": partial(scattered, ratio=11),
}


def fires(rng: np.random.Generator, truth: Truth, n_values: int, trials: int) -> float:
    x = rng.random(n_values) if trials == 1 else np.linspace(0, 1, n_values)
    if (rates := truth(rng, x, trials)) is None:
        return np.nan
    data = read_observations(x, rng.binomial(trials, rates), trials=trials)
    # Along one covariate, the check does not read the draws.
    posterior = infer(bnp.StepFunction(), data, Settings(chains=1, draws=1, tune=0, random_seed=0))
    return bool(overdispersion(posterior))


def rates(n_runs: int) -> None:
    rng = np.random.default_rng(0)
    shares = {
        (name, f"{n_values} x {trials}"): np.mean(
            [fires(rng, truth, n_values, trials) for _ in range(n_runs)], axis=0
        )
        for name, truth in TRUTHS.items()
        for n_values, trials in DESIGNS
    }
    print(pd.Series(shares).unstack(sort=False).round(2).to_string())


def cpu_seconds(function: Callable[[], object]) -> float:
    start = time.process_time()
    function()
    return time.process_time() - start


def fit_and_report(x: np.ndarray, events: np.ndarray, trials: int) -> bnp.Fit:
    fit = bnp.fit(
        x,
        events,
        trials=trials,
        prior=bnp.StepFunction(),
        random_seed=0,
        progressbar=False,
        cores=1,
    )
    with tempfile.TemporaryDirectory() as folder:
        fit.report(f"{folder}/report.html")
    return fit


def cost() -> None:
    """Print one call of the check as a share of a step function's fit with its report."""
    rng = np.random.default_rng(0)
    for n_values, trials, truth in [(60, 2000, "variance ratio 11"), (1000, 1, "wave")] * 2:
        x = np.linspace(0, 1, n_values)
        events = rng.binomial(trials, TRUTHS[truth](rng, x, trials))
        start = time.process_time()
        posterior = fit_and_report(x, events, trials)._posterior
        whole = time.process_time() - start
        share = cpu_seconds(partial(overdispersion, posterior)) / whole
        print(f"{n_values} x {trials}, {truth}: {whole:.1f} s, check {share:.4f}")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--runs", type=int, default=100)
    parser.add_argument("--cost", action="store_true")
    arguments = parser.parse_args()
    warnings.simplefilter("ignore")
    cost() if arguments.cost else rates(arguments.runs)
