"""Weighted Voronoi cells, whose boundaries curve, with a learned relevance for each feature."""

import numpy as np
import pymc as pm

import bnpclass as bnp


def build_model(x, y) -> pm.Model:
    with pm.Model() as model:
        prior = bnp.Voronoi(n_cells=pm.Geometric.dist(0.5), weighted=True, relevance=True)
        prior.likelihood("y", pm.Data("x", x), y)
    return model


if __name__ == "__main__":
    # A disc in the first two features. The third is noise.
    rng = np.random.default_rng(0)
    x = rng.random((500, 3))
    y = rng.binomial(1, np.where(np.hypot(x[:, 0] - 0.5, x[:, 1] - 0.5) < 0.3, 0.8, 0.2))
    model = build_model(x, y)
    with model:
        # Slots trade labels, so PyMC's checks on them mean nothing. `summary` has those that do.
        idata = pm.sample(tune=300, random_seed=0, compute_convergence_checks=False)
    fit = bnp.Fit.from_model(model, idata)
    print(fit.summary())
    print(fit.predict([[0.5, 0.5, 0.5], [0.1, 0.1, 0.5]]).round(2))
    print("relevance:", fit.idata["posterior"]["relevance"].mean(("chain", "draw")).values.round(2))
