"""The likelihoods that `fit` offers, by name."""

from collections.abc import Collection
from typing import Any

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import listing
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.binomial import Binomial
from bnpclass.likelihoods.categorical import Categorical
from bnpclass.likelihoods.likelihood import Likelihood
from bnpclass.likelihoods.matched import Matched
from bnpclass.likelihoods.normal import Normal
from bnpclass.likelihoods.ordinal import Ordinal
from bnpclass.likelihoods.poisson import Poisson
from bnpclass.likelihoods.survival import Survival
from bnpclass.likelihoods.user_model import UserModel

LIKELIHOODS: dict[str, type[Likelihood]] = {
    each.name: each for each in (Binomial, Categorical, Ordinal, Poisson, Normal, Survival)
}
ALL_LIKELIHOODS = LIKELIHOODS | {each.name: each for each in (Matched, UserModel)}


def choose_likelihood(
    name: str | None, columns: Collection[str], censored: Any
) -> type[Likelihood] | None:
    """Return the likelihood that `fit`'s arguments ask for, if any, given its further columns."""
    if name not in (None, *LIKELIHOODS):
        raise ValueError(f"likelihood must be one of {listing(LIKELIHOODS)}, not {name!r}.")
    is_timed = "time" in columns or "entry" in columns or censored is not None
    if "matched" not in columns:
        return LIKELIHOODS[name] if name else Survival if is_timed else None
    if is_timed or name not in (None, Binomial.name):
        raise ValueError(
            mention(
                "{matched=} is for cases and their controls, and takes no other kind of outcome. "
                "For sets that were matched on the exposure, use {groups=}."
            )
        )
    if "survey_weights" in columns:
        raise ValueError(
            mention("{matched=} already says how the rows were sampled. Leave out {survey=}.")
        )
    return Matched


def likelihood_of(data: Observations) -> Likelihood:
    """Return the likelihood of checked data."""
    if data.is_latent:
        return UserModel()
    return ALL_LIKELIHOODS[data.likelihood if data.labels is None else Categorical.name](
        data.coding
    )
