"""A step function that learns how fast the prior on its number of jumps decays."""

import pymc as pm

import bnpclass as bnp


def build_model(x, y) -> pm.Model:
    with pm.Model() as model:
        p = pm.Beta("p", 2, 2)
        prior = bnp.StepFunction(n_jumps=pm.NegativeBinomial.dist(n=1, p=p))
        prior.likelihood("y", pm.Data("x", x), y)
    return model


if __name__ == "__main__":
    data = bnp.datasets.simulate("steps", random_seed=0)
    model = build_model(data["x"], data["y"])
    idata = pm.sample(model=model, chains=4, random_seed=0, compute_convergence_checks=False)
    print(bnp.Fit.from_model(model, idata))
