"""Convergence of the quantities that do not depend on which slot holds what."""

from typing import NamedTuple
from weakref import WeakKeyDictionary

import arviz_stats
import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.additive.adjusted import Adjusted
from bnpclass.additive.standardized import StandardizedFamily
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.covariates import Covariates

SAMPLE_DIMS = ["chain", "draw"]  # whatever the user has set for ArviZ
LEAST_DRAWS = 20  # in a chain, for a check to mean anything
_N_PROBES = 9
_LEAST_SPREAD = 0.1  # of the largest


class Convergence(NamedTuple):
    """R-hat and bulk ESS of the judged quantities that vary by more than rounding."""

    r_hat: pd.Series
    ess: pd.Series

    def shortfall(self, max_r_hat: float, min_ess: float, but: str = "") -> float:
        """Return about how many times longer the chains must be: at most 1 if they pass."""
        r_hat, ess = (values.drop(but, errors="ignore") for values in self)
        ratios = [0.0, (r_hat.max() - 1) / (max_r_hat - 1), (min_ess / ess).max()]
        return float(np.nanmax(ratios))


_KNOWN: WeakKeyDictionary[Posterior, Convergence] = WeakKeyDictionary()


def convergence(posterior: Posterior) -> Convergence:
    """Measure a posterior, once."""
    if posterior not in _KNOWN:
        family, checked = posterior.family, label_free(posterior)
        checked = checked if family.checks_count else checked.drop_vars(family.count_name)
        values = checked.to_dataarray("quantity")
        spread = values.max(SAMPLE_DIMS) - values.min(SAMPLE_DIMS)
        values = values[spread > 1e-9 * abs(values).max(SAMPLE_DIMS)]
        with np.errstate(divide="ignore", invalid="ignore"):
            ess = arviz_stats.ess(values, sample_dims=SAMPLE_DIMS, method="bulk").to_series()
            r_hat = ess * np.nan
            if posterior.shape[0] > 1:
                r_hat = arviz_stats.rhat(values, sample_dims=SAMPLE_DIMS).to_series()
        _KNOWN[posterior] = Convergence(r_hat, ess)
    return _KNOWN[posterior]


def label_free(posterior: Posterior) -> xr.Dataset:
    """Return the count, the log likelihood, f at fixed points and any hyperparameters."""
    family, data, draws = posterior.family, posterior.observations, posterior.draws
    logp = posterior.idata["sample_stats"][posterior.prefix + "observed_logp"].to_numpy()
    quantities = {family.count_name: posterior.counts, "observed_logp": logp}
    standardized = _standardized(posterior)
    quantities |= family.label_free(draws) | standardized
    probes = family.probes(data.x, _N_PROBES // 3 if standardized else _N_PROBES)
    probes = np.unique(probes, axis=0)[::-1] if data.covariates.is_indicator.all() else probes
    name = "f" if posterior.likelihood.has_outcome else posterior.outcome_name
    means = family.outputs(draws, probes).swapaxes(0, 1)
    for label, f in zip(_labels(data.covariates, probes), means, strict=True):
        likeliest = f.mean(axis=0).argmax()
        label += f": {data.classes[likeliest]}" if f.shape[1] > 1 else ""
        quantities[f"{name}({label})"] = f[:, likeliest]
    if posterior.likelihood.is_relative:  # beside the reference, f is little but rounding
        spreads = {key: np.std(values) for key, values in quantities.items() if "f(" in key}
        least = _LEAST_SPREAD * max(spreads.values())
        quantities = {
            key.replace("standardized ", ""): values
            for key, values in quantities.items()
            if spreads.get(key, least) >= least
        }
    own = {posterior.prefix + name for name in posterior.names}
    for key, variable in posterior.idata["posterior"].data_vars.items():
        if key not in own and variable.ndim == 2:
            quantities[str(key)] = variable.to_numpy()
    shape = posterior.shape
    return xr.Dataset(
        {name: (SAMPLE_DIMS, values.reshape(shape)) for name, values in quantities.items()},
        coords={"chain": range(shape[0]), "draw": range(shape[1])},
    )


def _standardized(posterior: Posterior) -> dict[str, np.ndarray]:
    """Return an adjusted fit's curves at a few points, and its clusters' sds."""
    whole, draws = getattr(posterior.family, "recipe", None), posterior.draws
    if not isinstance(whole, Adjusted):
        return {}
    family, roles = StandardizedFamily.of(posterior.family), whole.roles
    points = family.probes(whole.anchors[:, roles.features("x")], 3 if roles.levels else 5)
    quantities = {}
    for level, suffix in enumerate(roles.levels) if roles.levels else [(None, "")]:
        means = family.evaluate(family.curve_draws(draws, level), points)
        for label, values in zip(_labels(roles.exposure, points), means.T, strict=True):
            quantities[f"standardized f({label}{', ' * bool(suffix)}{suffix})"] = values
    for column, values in zip(whole.groupings, whole.cluster_variances(draws, False), strict=True):
        quantities[f"sd({column.name})"] = np.sqrt(values)
    return quantities


def _labels(covariates: Covariates, x: np.ndarray) -> list[str]:
    if covariates.is_indicator.all():
        by_column = (
            np.array([*column.categories, ""])[
                np.nan_to_num(column.codes(x[:, covariates.sources == index]), nan=-1).astype(int)
            ]
            for index, column in enumerate(covariates.columns)
        )
        return [", ".join(point) for point in zip(*by_column, strict=True)]
    if x.shape[1] == 1:
        return covariates.format(x[:, 0])
    return [f"point {number + 1}" for number in range(len(x))]
