"""The summary of a fit, and its warnings."""

import math

import arviz_stats
import numpy as np
import pandas as pd

from bnpclass.base.limits import MAX_EXACT_VALUES
from bnpclass.base.messages import mention
from bnpclass.inference.convergence import LEAST_DRAWS, SAMPLE_DIMS, convergence, label_free
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inference.settings import CI_PROB
from bnpclass.priors.advice import advise, better_mixing
from bnpclass.priors.designs import advise_design
from bnpclass.results.checks.bands import missed_band
from bnpclass.results.checks.dispersion import overdispersion, overdispersion_warning
from bnpclass.results.checks.proportional import broken_assumptions
from bnpclass.results.checks.units import wrong_units

_HOPELESS_R_HAT = 1.2  # four times the draws would at best bring this down to 1.05


def summary(posterior: Posterior, ci_prob: float = CI_PROB) -> pd.DataFrame:
    """Return ArviZ's summary of the label-free quantities."""
    interval_probabilities(ci_prob)
    with np.errstate(divide="ignore", invalid="ignore"):  # a constant quantity has no R-hat
        return arviz_stats.summary(
            label_free(posterior),
            sample_dims=SAMPLE_DIMS,
            ci_prob=ci_prob,
            ci_kind="eti",
            round_to="none",
        )


def advice(posterior: Posterior) -> list[str]:
    """Return where the prior or the likelihood suits the data badly."""
    if not posterior.likelihood.has_outcome:
        return advise(posterior.prior, posterior.observations) + wrong_units(posterior)
    if not posterior.observations.trials.any():
        return ["The data hold no trials, so this posterior is the prior."]
    found = advise(posterior.prior, posterior.observations) + broken_assumptions(posterior)
    found += advise_design(posterior.observations)
    if ratio := overdispersion(posterior):  # its outliers would pass for missed bands
        return [*found, overdispersion_warning(posterior, ratio)]
    return found or missed_band(posterior)  # an ill-suited prior explains a miss better


def problems(posterior: Posterior) -> list[str]:
    """Return what is wrong with a posterior, each with its remedy."""
    family, found = posterior.family, []
    is_cut = posterior.count_prior.head(family.capacity + 2)[-1] > -np.inf
    if is_cut and family.can_grow and posterior.counts.max() >= family.capacity:
        found.append(family.capacity_warning)
    if posterior.solution is not None:
        return found
    chains, draws = posterior.shape
    more: str = mention(
        "Fit again with more draws, such as {draws} and {tune}",
        draws=max(2 * draws * math.ceil(max(posterior.thinning, 2)), 1000),
        tune=draws,
    )
    is_small = len(posterior.observations.x) <= MAX_EXACT_VALUES
    if family.is_solvable and is_small and not posterior.has_hyperprior:
        more += mention(", or with {method='exact'}")
    if draws < LEAST_DRAWS:
        return [*found, f"{draws} draws are too few to check convergence. " + more + "."]
    r_hat, ess = convergence(posterior)
    if other := better_mixing(posterior.prior, posterior.observations):
        if r_hat.max() > _HOPELESS_R_HAT:
            more = "Hard cells stay in separate modes here, which more draws seldom cure. Use "
        else:
            more += ". Hard cells mix slowly, so if that does not help, use "
        more += other
    if r_hat.max() > family.max_r_hat:
        found.append(
            f"The chains disagree: R-hat is {r_hat.max():.3f} for {r_hat.idxmax()}, above "
            f"{family.max_r_hat}, so estimates and intervals may be off. " + more + "."
        )
    elif ess.min() < family.min_ess:
        found.append(
            f"The effective sample size is {ess.min():.0f} for {ess.idxmin()}, below "
            f"{family.min_ess:.0f}, so interval ends are noisy. " + more + "."
        )
    if chains == 1:
        found.append(
            mention("One chain cannot show that it missed a mode. Fit again with {chains=4}.")
        )
    stats = posterior.idata["sample_stats"]
    if "diverging" in stats and (n_diverging := int(stats["diverging"].sum())):
        found.append(
            f"NUTS diverged in {n_diverging} draws. Use tighter priors on its variables, or call "
            "pm.sample with nuts={'target_accept': 0.95}."
        )
    return found
