"""A sum of smoothed Voronoi tessellations, for prediction from several covariates."""

import numpy as np
import pymc as pm
from scipy.special import expit

import bnpclass as bnp


def build_model(x, y) -> pm.Model:
    with pm.Model() as model:
        prior = bnp.SmoothVoronoi(n_cells=pm.Poisson.dist(40), n_tessellations=8)
        prior.likelihood("y", pm.Data("x", x), y)
    return model


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = rng.uniform(-1, 1, (300, 2))
    y = rng.binomial(1, expit(5 * x[:, 0] * x[:, 1]))
    model = build_model(x, y)
    with model:
        # Slots trade labels, so PyMC's checks on them mean nothing. `summary` has those that do.
        idata = pm.sample(tune=300, random_seed=0, compute_convergence_checks=False)
    fit = bnp.Fit.from_model(model, idata)
    print(fit.summary())
    print(fit.predict([[0.6, 0.6], [0.6, -0.6]]).round(2))
