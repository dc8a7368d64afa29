"""The likelihoods that `fit` offers, by name."""

from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.binomial import Binomial
from bnpclass.likelihoods.categorical import Categorical
from bnpclass.likelihoods.likelihood import Likelihood
from bnpclass.likelihoods.poisson import Poisson
from bnpclass.likelihoods.user_model import UserModel

LIKELIHOODS = {each.name: each for each in (Binomial(), Categorical(), Poisson())}
ALL_LIKELIHOODS = LIKELIHOODS | {UserModel.name: UserModel()}


def likelihood_of(data: Observations) -> Likelihood:
    """Return the likelihood of checked data."""
    if data.is_latent:
        return UserModel()
    return LIKELIHOODS[data.likelihood if data.labels is None else Categorical.name]
