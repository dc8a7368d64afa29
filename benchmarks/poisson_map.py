"""A map of counts with a sharp border, against a Gaussian process: python -m benchmarks.poisson_map

It prints Markdown: the root mean squared error of the posterior mean log rate at the places, and
the share of places whose 90% interval holds the truth.
"""

import argparse
import logging
import time

import numpy as np
import pymc as pm

import bnpclass as bnp

N_PLACES = 400


def simulate(seed):
    """Return places, counts and log rates: a slope, and a threefold step at a wavy border."""
    rng = np.random.default_rng(seed)
    places = rng.random((N_PLACES, 2))
    east, north = places.T
    border = 0.5 + 0.15 * np.sin(5 * east + rng.uniform(0, 2 * np.pi))
    log_rate = np.log(3) * (1 + (north > border)) + 0.5 * (east - 0.5)
    return places, rng.poisson(np.exp(log_rate)), log_rate


def smooth_voronoi(places):
    return bnp.SmoothVoronoi().prior("f", places)


def gaussian_process(places):
    length, amplitude = pm.LogNormal("length", np.log(0.25), 0.7), pm.HalfNormal("amplitude", 1)
    covariance = amplitude**2 * pm.gp.cov.Matern32(2, ls=length)
    return pm.gp.HSGP(m=[20, 20], c=1.5, cov_func=covariance).prior("f", places)


def score(term, seed, draws):
    places, counts, truth = simulate(seed)
    start = time.process_time()
    with pm.Model():
        log_rate = pm.Deterministic("log_rate", pm.Normal("intercept", 0, 2) + term(places))
        pm.Poisson("counts", pm.math.exp(log_rate), observed=counts)
        quiet = {"progressbar": False, "compute_convergence_checks": False}
        idata = pm.sample(draws, tune=draws, chains=2, cores=1, random_seed=seed, **quiet)
    drawn = idata["posterior"]["log_rate"].to_numpy().reshape(-1, N_PLACES)
    lower, upper = np.quantile(drawn, [0.05, 0.95], axis=0)
    error = np.sqrt(np.mean((drawn.mean(axis=0) - truth) ** 2))
    return error, np.mean((lower <= truth) & (truth <= upper)), time.process_time() - start


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--maps", type=int, default=5)
    parser.add_argument("--draws", type=int, default=300)
    options = parser.parse_args()
    logging.getLogger("pymc").setLevel(logging.ERROR)
    print("| Map | Term | RMSE | Coverage | CPU seconds |\n|---|---|---|---|---|")
    for seed in range(options.maps):
        for term in (smooth_voronoi, gaussian_process):
            error, coverage, seconds = score(term, seed, options.draws)
            row = f"| {seed} | {term.__name__} | {error:.3f} | {coverage:.2f} | {seconds:.0f} |"
            print(row, flush=True)


if __name__ == "__main__":
    main()
