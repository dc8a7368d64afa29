"""Simulation-based calibration of the step function: python -m benchmarks.calibration

Truths are drawn from the prior in plain NumPy. If inference is right, the truth's rank among
posterior draws is uniform.
"""

import numpy as np
import pandas as pd
from scipy import stats

import bnpclass as bnp
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import Settings
from bnpclass.inputs.reading import read_observations

AT = np.array([0.1, 0.5, 0.9])
THINNING = 3


def calibration_ranks(method, n_replicates, n, n_draws, seed):
    """Return a row of ranks per replicate, for the count and for f at three points."""
    rng, prior, rows = np.random.default_rng(seed), bnp.StepFunction(domain=(0, 1)), []
    for _ in range(n_replicates):
        count = rng.geometric(0.5) - 1
        jumps, heights, x = np.sort(rng.random(count)), rng.random(count + 1), rng.random(n)
        y = rng.random(n) < heights[np.searchsorted(jumps, x)]
        settings = Settings(
            method=method, draws=THINNING * n_draws, tune=20, chains=1, random_seed=rng
        )
        posterior = infer(prior, read_observations(x, y), settings)
        draws = np.column_stack([posterior.counts, posterior.evaluate(AT[:, None])])[::THINNING]
        truth = np.append(count, heights[np.searchsorted(jumps, AT)])
        rows.append((draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1))
    return pd.DataFrame(rows, columns=["n_jumps", *(f"f({value})" for value in AT)])


def uniformity(ranks, n_draws):
    """Return each column's chi-squared p-value over ten equal bins."""
    return {
        name: stats.chisquare(np.bincount(values * 10 // (n_draws + 1), minlength=10)).pvalue
        for name, values in ranks.items()
    }


if __name__ == "__main__":
    table = {
        method: uniformity(calibration_ranks(method, 500, n=200, n_draws=99, seed=seed), 99)
        for seed, method in enumerate(["mcmc", "exact"], start=1)
    }
    print("p-values for uniform ranks, 500 replicates at n = 200")
    print(pd.DataFrame(table).T.round(3))
