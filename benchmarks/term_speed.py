"""Effective draws of a term per CPU second in pm.sample: python -m benchmarks.term_speed

A logistic regression on 1,000 rows has three confounders, each correlated with x, and a term in x.
The score is the least bulk ESS of the centered term over 21 rows, per CPU second of sampling.
Arguments narrow the run to some of the methods and truths.
"""

import sys
import time

import arviz_stats
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from scipy.special import expit

import bnpclass as bnp

N_ROWS, CHAINS, DRAWS = 1000, 2, 1000
DIMS = ["chain", "draw"]
TRUTHS = {"jump": lambda x: 1.5 * (x > 0.6) - x, "wave": lambda x: np.sin(2 * np.pi * x)}


def piecewise(x, y):
    return bnp.Piecewise().prior("f", x)


def hsgp(x, y):
    """The basis is the one that PyMC recommends for the prior's range of length scales."""
    lengths = pm.LogNormal("ell", np.log(0.25), 0.35)
    m, c = pm.gp.hsgp_approx.approx_hsgp_hyperparams([0, 1], [0.125, 0.5], "matern52")
    covariance = pm.HalfNormal("eta", 1.5) ** 2 * pm.gp.cov.Matern52(1, lengths)
    return pm.gp.HSGP(m=[m], c=c, cov_func=covariance).prior("f", x[:, None])


def bart(x, y):
    import pymc_bart

    return pymc_bart.BART("f", x[:, None], y.astype(float), m=50)


METHODS = {"piecewise": piecewise, "hsgp": hsgp, "bart": bart}


def measure(method, truth, seed=0):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.random(N_ROWS))
    z = rng.normal(size=(N_ROWS, 3)) + (x[:, None] - 0.5)
    y = rng.binomial(1, expit(z @ [0.5, -0.5, 0.3] + truth(x)))
    clock, start = [], time.process_time()
    with pm.Model():
        linear = pm.Normal("intercept", 0, 2.5) + z @ pm.Normal("slopes", shape=3)
        pm.Bernoulli("y", logit_p=linear + method(x, y), observed=y)
        idata = pm.sample(
            DRAWS,
            chains=CHAINS,
            cores=1,
            random_seed=seed,
            progressbar=False,
            compute_convergence_checks=False,
            callback=lambda **_: clock.append(time.process_time()),
        )
    f = idata.posterior["f"].to_numpy()
    f = f - f.mean(axis=2, keepdims=True)
    probes = xr.DataArray(f[..., np.linspace(0, N_ROWS - 1, 21, dtype=int)], dims=[*DIMS, "row"])
    # The clock starts after the first draw, which leaves out compiling.
    ess, seconds = float(arviz_stats.ess(probes, sample_dims=DIMS).min()), clock[-1] - clock[0]
    error = f.mean(axis=(0, 1)) - truth(x) + truth(x).mean()
    return {
        "least ESS": ess,
        "sampling (s)": seconds,
        "setup (s)": clock[0] - start,
        "ESS per second": ess / seconds,
        "R-hat": float(arviz_stats.rhat(probes, sample_dims=DIMS).max()),
        "divergences": int(idata.sample_stats["diverging"].sum()),
        "RMSE": np.sqrt(np.mean(error**2)),
    }


if __name__ == "__main__":
    truths, methods = (
        [name for name in names if name in sys.argv] or names for names in (TRUTHS, METHODS)
    )
    rows = {(t, m): measure(METHODS[m], TRUTHS[t]) for t in truths for m in methods}
    print(pd.DataFrame(rows).T.round(3).to_string())
