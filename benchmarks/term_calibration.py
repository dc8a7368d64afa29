"""Simulation-based calibration of a term beside NUTS: python -m benchmarks.term_calibration

Truths are drawn from the prior in plain NumPy. One compiled model takes each replicate's outcomes
through `pm.set_data`. If inference is right, the truth's rank among posterior draws is uniform.
"""

import sys

import numpy as np
import pandas as pd
import pymc as pm

from benchmarks.calibration import uniformity
from bnpclass.graph.latent_step import LatentMove
from bnpclass.graph.latent_terms import find_latent_terms
from tests.additive.reference import draw_line, geometric, piecewise

N_DRAWS, THINNING, TUNE = 19, 6, 110
ROWS = [0, 9, 19, 29]


def draw_terms(rng, x, size, counts=None, sigma=1.0):
    """Return counts, and f with shape (size, rows), from the prior for a few rows in [0, 1]."""
    counts = geometric(rng, 0.5, size) if counts is None else counts
    return counts, draw_line(rng, counts, x, np.ones(len(x)), sigma)[0]


def build_model(x, z):
    """Counts out of four with a confounder, and a noisy reading of f with an unknown scale."""
    with pm.Model() as model:
        f = piecewise().prior("f", x)
        a, b, log_sd = pm.Normal("a"), pm.Normal("b"), pm.Normal("log_sd", 1, 0.5)
        pm.Binomial("y", 4, logit_p=a + b * z + f, observed=pm.Data("counts", np.zeros(30, int)))
        pm.Logistic("w", f[::3], pm.math.exp(log_sd), observed=pm.Data("readings", np.zeros(10)))
    return model


def calibration_ranks(n_replicates, seed):
    """Return a row of ranks per replicate."""
    rng, x = np.random.default_rng(seed), np.linspace(0, 1, 30)
    z = 2 * x - 1 + rng.normal(0, 0.7, 30)
    model, names, rows = build_model(x, z), ["a", "b", "log_sd"], []
    [term], start = find_latent_terms(model), model.initial_point()
    steps = LatentMove(model=model), pm.NUTS([model[name] for name in names], model=model, rng=seed)
    for _ in range(n_replicates):
        [count], [f] = draw_terms(rng, x, 1)
        a, b, log_sd = rng.normal([0, 0, 1], [1, 1, 0.5])
        counts = rng.binomial(4, (1 + np.tanh((a + b * z + f) / 2)) / 2)
        pm.set_data({"counts": counts, "readings": rng.logistic(f[::3], np.exp(log_sd))}, model)
        draws = []
        for point in _chain(rng, steps, start):
            drawn = term.op.recall(x, *(point[term.prefix + name] for name in term.op.names))
            draws.append([point["f_n_pieces"], *map(point.get, names), *drawn[ROWS], np.ptp(drawn)])
        draws, truth = np.array(draws), [count, a, b, log_sd, *f[ROWS], np.ptp(f)]
        rows.append((draws < truth).sum(axis=0) + rng.integers((draws == truth).sum(axis=0) + 1))
    labels = [f"f({x[row]:.2f})" for row in ROWS]
    return pd.DataFrame(rows, columns=["n_pieces", *names, *labels, "range of f"])


def _chain(rng, steps, point):
    """Step as `pm.sample` does, without the functions that it compiles in every call."""
    steps[0].set_rng(rng)
    steps[1].reset_tuning()
    for draw in range(-TUNE, N_DRAWS * THINNING):
        for step in steps:
            if draw == 0:
                step.stop_tuning()
            point, _ = step.step(point)
        if draw >= 0 and draw % THINNING == THINNING - 1:
            yield point


if __name__ == "__main__":
    ranks = calibration_ranks(int(sys.argv[1]) if sys.argv[1:] else 300, seed=0)
    print(pd.Series(uniformity(ranks, N_DRAWS), name="p-value").round(3).to_string())
