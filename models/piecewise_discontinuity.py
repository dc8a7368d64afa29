"""A regression discontinuity: does a narrow win help a party to win again? (Lee et al., 2004)"""

import numpy as np
import pymc as pm
from causaldata import close_elections_lmb

import bnpclass as bnp


def build_model(last_share, won, races) -> pm.Model:
    with pm.Model() as model:
        f = bnp.Piecewise(cutoffs=0.5).prior("f", last_share)
        pm.Binomial("won", races, logit_p=pm.Normal("intercept", 0, 2) + f, observed=won)
    return model


if __name__ == "__main__":
    races = close_elections_lmb.load_pandas().data.dropna(subset=["lagdemvoteshare", "democrat"])
    races = races.drop_duplicates(["state", "district", "year"])
    # Narrow bins, none across the cutoff, leave far fewer rows to evaluate.
    bins = races.groupby(np.floor(races["lagdemvoteshare"] * 512))
    won = bins["democrat"].sum().astype(int)
    model = build_model(bins["lagdemvoteshare"].mean(), won, bins.size().to_numpy())
    idata = pm.sample(500, tune=500, model=model, chains=4, random_seed=0)
    print(bnp.Fit.from_model(model, idata).thresholds().T)
