"""The plain Voronoi prior: centers uniform in a box, and straight boundaries."""

import numpy as np
import pymc as pm

import bnpclass as bnp


def build_model(x, y) -> pm.Model:
    with pm.Model() as model:
        prior = bnp.Voronoi(
            n_cells=pm.Geometric.dist(0.5),
            centers="uniform",
            standardize=False,
            weighted=False,
            relevance=False,
        )
        prior.likelihood("y", pm.Data("x", x), y)
    return model


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    x = rng.random((300, 2))
    y = rng.binomial(1, np.where(x[:, 0] > x[:, 1], 0.8, 0.2))
    model = build_model(x, y)
    with model:
        # Slots trade labels, so PyMC's checks on them mean nothing. `summary` has those that do.
        idata = pm.sample(tune=300, random_seed=0, compute_convergence_checks=False)
    fit = bnp.Fit.from_model(model, idata)
    print(fit.summary())
    print(fit.predict([[0.8, 0.2], [0.2, 0.8]]).round(2))
