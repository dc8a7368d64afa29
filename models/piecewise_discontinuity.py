"""A regression discontinuity: does a narrow win help a party to win again? (Lee et al., 2004)"""

import pymc as pm
from causaldata import close_elections_lmb

import bnpclass as bnp


def build_model(last_share, won) -> pm.Model:
    with pm.Model() as model:
        f = bnp.Piecewise(cutoffs=0.5).prior("f", pm.Data("last_share", last_share))
        pm.Bernoulli("won", logit_p=pm.Normal("intercept", 0, 2) + f, observed=won, shape=f.shape)
    return model


if __name__ == "__main__":
    races = close_elections_lmb.load_pandas().data.dropna(subset=["lagdemvoteshare", "democrat"])
    races = races.drop_duplicates(["state", "district", "year"])
    model = build_model(races["lagdemvoteshare"], races["democrat"])
    idata = pm.sample(model=model, chains=4, random_seed=0)
    print(bnp.Fit.from_model(model, idata).thresholds().T)
