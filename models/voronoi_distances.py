"""Voronoi cells around training points, from nothing but the distances between them."""

import numpy as np
import pymc as pm
from scipy.spatial.distance import cdist

import bnpclass as bnp


def build_model(x, y) -> pm.Model:
    """`x` is the square matrix of distances between the training points."""
    with pm.Model() as model:
        prior = bnp.Voronoi(n_cells=pm.Geometric.dist(0.5), metric="precomputed", weighted=False)
        prior.likelihood("y", pm.Data("x", x), y)
    return model


if __name__ == "__main__":
    # Sequences of 30 letters, each a mutated copy of one of two ancestors.
    rng = np.random.default_rng(0)
    ancestors, lineage = rng.integers(4, size=(2, 30)), rng.integers(2, size=200)
    mutated = rng.random((200, 30)) < 0.3
    sequences = np.where(mutated, rng.integers(4, size=(200, 30)), ancestors[lineage])
    y = rng.binomial(1, np.where(lineage == 0, 0.8, 0.2))
    model = build_model(cdist(sequences, sequences, "hamming"), y)
    with model:
        # Slots trade labels, so PyMC's checks on them mean nothing. `summary` has those that do.
        idata = pm.sample(tune=300, random_seed=0, compute_convergence_checks=False)
    fit = bnp.Fit.from_model(model, idata)
    print(fit.summary())
    print(fit.predict(cdist(ancestors, sequences, "hamming")).round(2))
