"""The likelihoods that `fit` offers, by name."""

from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.binomial import Binomial
from bnpclass.likelihoods.categorical import Categorical
from bnpclass.likelihoods.likelihood import Likelihood
from bnpclass.likelihoods.normal import Normal
from bnpclass.likelihoods.ordinal import Ordinal
from bnpclass.likelihoods.poisson import Poisson
from bnpclass.likelihoods.survival import Survival
from bnpclass.likelihoods.user_model import UserModel

LIKELIHOODS: dict[str, type[Likelihood]] = {
    each.name: each for each in (Binomial, Categorical, Ordinal, Poisson, Normal, Survival)
}
ALL_LIKELIHOODS = LIKELIHOODS | {UserModel.name: UserModel}


def likelihood_of(data: Observations) -> Likelihood:
    """Return the likelihood of checked data."""
    if data.is_latent:
        return UserModel()
    return ALL_LIKELIHOODS[data.likelihood if data.labels is None else Categorical.name](
        data.coding
    )
