"""Diaconis and Freedman: 2**depth equal pieces, with uniform heights."""

import pymc as pm

import bnpclass as bnp


def build_model(x, y) -> pm.Model:
    with pm.Model() as model:
        prior = bnp.Dyadic(depth=pm.NegativeBinomial.dist(n=1, p=0.5))
        prior.likelihood("y", pm.Data("x", x), y)
    return model


if __name__ == "__main__":
    data = bnp.datasets.simulate("steps", random_seed=0)
    model = build_model(data["x"], data["y"])
    idata = pm.sample(model=model, chains=4, random_seed=0, compute_convergence_checks=False)
    print(bnp.Fit.from_model(model, idata))
