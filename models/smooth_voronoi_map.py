"""A map of counts whose rate changes at a border, with a smoothed Voronoi term."""

import numpy as np
import pymc as pm

import bnpclass as bnp


def build_model(places, counts) -> pm.Model:
    with pm.Model() as model:
        f = bnp.SmoothVoronoi().prior("f", pm.Data("places", places))
        rate = pm.math.exp(pm.Normal("intercept", 0, 2) + f)
        pm.Poisson("counts", rate, observed=counts, shape=f.shape)
    return model


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    places = rng.random((300, 2))
    is_north = places[:, 1] > 0.3 + 0.4 * places[:, 0]
    model = build_model(places, rng.poisson(np.where(is_north, 8.0, 2.0)))
    # Slots trade labels, so PyMC's checks on them mean nothing. `summary` has those that do.
    idata = pm.sample(400, tune=300, model=model, random_seed=0, compute_convergence_checks=False)
    fit = bnp.Fit.from_model(model, idata)
    print(fit.summary())
    print(fit.contrast([[0.5, 0.8]], [[0.5, 0.2]]))  # the true log rates differ by 1.39
