"""Convergence of the quantities that do not depend on which slot holds what."""

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.base.limits import MAX_EXACT_VALUES
from bnpclass.base.messages import mention
from bnpclass.inference.posterior import CI_PROB, Posterior, interval_probabilities
from bnpclass.priors.advice import advise, better_mixing
from bnpclass.results.checks.bands import missed_band
from bnpclass.results.checks.dispersion import (
    absorbed_scatter,
    overdispersion,
    overdispersion_warning,
)
from bnpclass.results.checks.units import wrong_units
from bnpclass.results.levels import category_labels

_SAMPLE_DIMS = ["chain", "draw"]  # whatever the user has set for ArviZ
N_PROBES = 9
_HOPELESS_R_HAT = 1.2  # four times the draws would at best bring this down to 1.05


def label_free(posterior: Posterior, n_probes: int = N_PROBES) -> xr.Dataset:
    """Return the count, the log likelihood, f at fixed points and any hyperparameters."""
    family, covariates = posterior.family, posterior.observations.covariates
    logp = posterior.idata["sample_stats"][posterior.prefix + "observed_logp"].to_numpy()
    quantities = {family.count_name: posterior.counts, "observed_logp": logp}
    quantities |= family.label_free(posterior.draws)
    probes = family.probes(posterior.observations.x, n_probes)
    if covariates.is_indicator.all():
        probes = np.unique(probes, axis=0)[::-1]
        by_point = zip(*category_labels(covariates, probes).values(), strict=True)
        labels = [", ".join(point) for point in by_point]
    elif probes.shape[1] == 1:
        labels = covariates.format(probes[:, 0])
    else:
        labels = [f"point {number + 1}" for number in range(len(probes))]
    name = "f" if posterior.likelihood.has_outcome else posterior.outcome_name
    for label, f in zip(
        labels, family.outputs(posterior.draws, probes).swapaxes(0, 1), strict=True
    ):
        likeliest = f.mean(axis=0).argmax()
        if f.shape[1] > 1:
            label += f": {posterior.observations.classes[likeliest]}"
        quantities[f"{name}({label})"] = f[:, likeliest]
    own = {posterior.prefix + name for name in posterior.names}
    for key, variable in posterior.idata["posterior"].data_vars.items():
        if key not in own and variable.ndim == 2:
            quantities[str(key)] = variable.to_numpy()
    return xr.Dataset(
        {
            name: (("chain", "draw"), values.reshape(posterior.shape))
            for name, values in quantities.items()
        },
        coords={"chain": range(posterior.shape[0]), "draw": range(posterior.shape[1])},
    )


def summary(posterior: Posterior, ci_prob: float = CI_PROB) -> pd.DataFrame:
    """Return ArviZ's summary of the label-free quantities."""
    interval_probabilities(ci_prob)
    with np.errstate(divide="ignore", invalid="ignore"):  # a constant quantity has no R-hat
        return arviz_stats.summary(
            label_free(posterior),
            sample_dims=_SAMPLE_DIMS,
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
    found = absorbed_scatter(posterior) + advise(posterior.prior, posterior.observations)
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
        draws=max(4 * draws, 1000),
        tune=draws,
    )
    is_small = len(posterior.observations.x) <= MAX_EXACT_VALUES
    if family.is_solvable and is_small and not posterior.has_hyperprior:
        more += mention(", or with {method='exact'}")
    if draws < 20:
        return [*found, f"{draws} draws are too few to check convergence. " + more + "."]
    r_hat, ess = _convergence(posterior)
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


def _convergence(posterior: Posterior) -> tuple[pd.Series, pd.Series]:
    """Return R-hat and bulk ESS of the quantities that vary by more than rounding."""
    family = posterior.family
    checked = label_free(posterior, max(family.n_checked, N_PROBES))
    checked = checked if family.checks_count else checked.drop_vars(family.count_name)
    values = checked.to_dataarray("quantity")
    spread = values.max(("chain", "draw")) - values.min(("chain", "draw"))
    values = values[spread > 1e-9 * abs(values).max(("chain", "draw"))]
    with np.errstate(divide="ignore", invalid="ignore"):
        ess = arviz_stats.ess(values, sample_dims=_SAMPLE_DIMS, method="bulk").to_series()
        if posterior.shape[0] == 1:
            return ess * np.nan, ess
        return arviz_stats.rhat(values, sample_dims=_SAMPLE_DIMS).to_series(), ess
