"""A step function whose jumps may be sharp or gradual, with a Poisson prior on their number."""

import pymc as pm

import bnpclass as bnp


def build_model(x, y) -> pm.Model:
    with pm.Model() as model:
        prior = bnp.SmoothStepFunction(n_jumps=pm.Poisson.dist(2))
        prior.likelihood("y", pm.Data("x", x), y)
    return model


if __name__ == "__main__":
    data = bnp.datasets.simulate("mixed", random_seed=0)
    model = build_model(data["x"], data["y"])
    with model:
        # Slots trade labels, so PyMC's checks on them mean nothing. `summary` has those that do.
        idata = pm.sample(tune=200, random_seed=0, compute_convergence_checks=False)
    fit = bnp.Fit.from_model(model, idata)
    print(fit.summary())
    print(fit.thresholds().round(3).to_string())
