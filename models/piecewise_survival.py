"""Censored survival: recurrence of breast cancer against positive nodes (Schumacher et al., 1994).

The hazard is Weibull, times exp(f(nodes) + the effect of hormone therapy).
"""

import pymc as pm
from sksurv.datasets import load_gbsg2

import bnpclass as bnp


def build_model(nodes, treated, years, has_event) -> pm.Model:
    with pm.Model() as model:
        f = bnp.Piecewise(scale="log").prior("f", pm.Data("nodes", nodes))
        therapy = pm.Normal("therapy") * (treated - treated.mean())
        log_hazard = pm.Deterministic("log_hazard", pm.Normal("intercept", -2, 2) + f + therapy)
        shape = pm.LogNormal("shape", 0, 0.5)
        lifetime = pm.Weibull.dist(shape, pm.math.exp(-log_hazard / shape))
        # A time at its upper bound is censored, so an event's bound lies past it.
        pm.Censored("years", lifetime, lower=None, upper=years + has_event, observed=years)
    return model


if __name__ == "__main__":
    patients, outcomes = load_gbsg2()
    treated = (patients["horTh"] == "yes").to_numpy()
    model = build_model(patients["pnodes"], treated, outcomes["time"] / 365.25, outcomes["cens"])
    idata = pm.sample(500, tune=500, model=model, chains=4, random_seed=0)
    print(bnp.Fit.from_model(model, idata).contrast(10, 1))
