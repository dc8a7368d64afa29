"""Other samplers for the step function. Each returns draws of the count, by chain."""

import numpy as np
import pymc as pm

import bnpclass as bnp


def metropolis(x, y, draws=4000):
    """Stock `pm.Metropolis` on our own model, with 16 slots, since each costs it a proposal."""
    with pm.Model() as model:
        bnp.StepFunction(max_jumps=16).likelihood("y", x, y)
        step = pm.Metropolis([model["n_jumps"], model["jumps"]])
        # The heights add nothing to logp, so they are spared a proposal each.
        step = [step, pm.Metropolis([model["heights"]], blocked=True)]

    def run():
        options = {"progressbar": False, "compute_convergence_checks": False, "random_seed": 0}
        idata = pm.sample(draws, tune=500, chains=4, cores=1, step=step, model=model, **options)
        return idata.posterior["n_jumps"].to_numpy()

    return run


def bayesbay(x, y, n_iterations=100_000):
    """BayesBay on its nearest prior: 1 to 30 Voronoi cells on a line, with uniform heights."""
    import bayesbay as bb

    order = np.argsort(x)
    positions, events = x[order], np.append(0, np.cumsum(y[order]))

    def log_likelihood(state):
        centers, heights = state["cells"]["discretization"], state["cells"]["height"]
        inner = np.searchsorted(positions, (centers[1:] + centers[:-1]) / 2)
        bounds = np.concatenate([[0], inner, [len(x)]])
        ones = np.diff(events[bounds])
        return ones @ np.log(heights) + (np.diff(bounds) - ones) @ np.log1p(-heights)

    def run():
        height = bb.prior.UniformPrior("height", vmin=1e-9, vmax=1 - 1e-9, perturb_std=0.05)
        cells = bb.discretization.Voronoi1D(
            "cells", vmin=0, vmax=1, perturb_std=0.02, n_dimensions_max=30, parameters=[height]
        )
        inversion = bb.BayesianInversion(
            bb.parameterization.Parameterization(cells),
            bb.likelihood.LogLikelihood(log_like_func=log_likelihood),
            n_chains=4,
        )
        inversion.run(
            n_iterations=n_iterations,
            burnin_iterations=n_iterations // 10,
            save_every=50,
            verbose=False,
            parallel_config={"n_jobs": 1},
        )
        return np.array(inversion.get_results(concatenate_chains=False)["cells.n_dimensions"])

    return run
