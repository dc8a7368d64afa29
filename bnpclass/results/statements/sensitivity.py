"""How much the answer depends on the prior."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from bnpclass.inference.infer import infer
from bnpclass.inference.posterior import Posterior, evenly_spaced
from bnpclass.inference.settings import Settings
from bnpclass.inputs.observations import Observations
from bnpclass.priors.alternatives import alternatives
from bnpclass.priors.hyperpriors import find_hyperpriors
from bnpclass.priors.prior import Prior
from bnpclass.priors.tables import table_alternatives
from bnpclass.results import curves
from bnpclass.results.dependence import is_additive_table
from bnpclass.results.diagnostics import problems

N_POINTS = 1000
EXACT_UP_TO = 5000  # distinct values; past this, MCMC is much quicker


class Sensitivity(NamedTuple):
    table: pd.DataFrame
    x: np.ndarray  # observed points, in order if there is one covariate
    means: dict[str, np.ndarray]


def compare(data: Observations, refits: Iterable[tuple[str, Posterior, bool]]) -> Sensitivity:
    """Compare the mean curves of `refit_all` with the first, at the points of `data`."""
    x, weights = _observed_points(data)
    rows, means = {}, {}
    for label, other, has_converged in refits:
        means[label] = curves.mean(other, x)
        change = np.abs(means[label] - means["as fitted"]).reshape(len(x), -1).max(axis=1)
        probabilities = other.count_probabilities()
        rows[label] = {
            "mean_change": np.average(change, weights=weights),
            "max_change": change.max(),
            "mean_count": probabilities @ np.arange(len(probabilities)),
            "log_evidence": other.solution.log_evidence if other.solution else np.nan,
            "converged": has_converged,
        }
        del other  # each holds a trace
    table = pd.DataFrame.from_dict(rows, orient="index").rename_axis("prior")
    return Sensitivity(table, x, means)


def _observed_points(data: Observations) -> tuple[np.ndarray, np.ndarray]:
    """Return observed points, and weights in proportion to their trials."""
    rows = np.argsort(data.x[:, 0]) if data.x.shape[1] == 1 else np.arange(len(data.x))
    rows = rows[data.trials[rows] > 0] if data.trials.any() else rows
    weights = np.maximum(data.trials[rows], 1)
    if len(rows) > N_POINTS:
        totals = np.cumsum(weights)
        picks = np.searchsorted(totals, (np.arange(N_POINTS) + 0.5) * totals[-1] / N_POINTS)
        # Rows with few trials move most, so some are kept for the largest change, with no weight.
        kept = np.union1d(picks, evenly_spaced(len(rows), N_POINTS))
        rows, weights = rows[kept], np.bincount(picks, minlength=len(rows))[kept]
    return data.x[rows], weights


def _as_fitted(posterior: Posterior) -> Prior:
    """Return the prior with the heights that it had, which another release may choose otherwise."""
    prior: Any = posterior.prior
    shapes = {name: float(posterior.derived[name][0]) for name in ("alpha", "beta")}
    return replace(prior, base_rate=None, **shapes)


def refit_all(
    posterior: Posterior, priors: Mapping[str, Prior] | None
) -> Iterator[tuple[str, Posterior, bool]]:
    """Yield the posterior "as fitted" and under each other prior, with whether it converged."""
    posterior.require_outcome("Fitting again", "Sample your model again under another prior.")
    data = posterior.observations
    if priors is None:
        others = table_alternatives if is_additive_table(posterior) else alternatives
        priors = others(posterior.prior)
    elif (
        not isinstance(priors, Mapping)
        or "as fitted" in priors
        or not all(isinstance(prior, Prior) for prior in priors.values())
    ):
        raise ValueError("priors must be a dict of priors by labels other than 'as fitted'.")
    settings = replace(posterior.settings or Settings(random_seed=0), progressbar=False)
    is_small = data.x.shape[1] == 1 and len(np.unique(data.x[:1_000_000])) <= EXACT_UP_TO

    def refit(prior: Prior) -> Posterior:
        if find_hyperpriors(prior):
            raise ValueError("sensitivity() takes priors with no hyperprior. Fit those yourself.")
        is_exact = prior.family_class.is_solvable and (is_small or settings.method == "exact")
        return infer(prior, data, replace(settings, method="exact" if is_exact else "mcmc"))

    # An exact baseline keeps Monte Carlo error out of the changes, and gives them an evidence.
    # A user's own model may have been frozen on other data, so it is not fitted again.
    is_kept = (
        posterior.solution or posterior.has_hyperprior or not (is_small and posterior.settings)
    )
    other = (
        posterior if is_kept or not posterior.family.is_solvable else refit(_as_fitted(posterior))
    )
    yield "as fitted", other, not problems(other)
    for label, prior in priors.items():
        del other
        yield label, (other := refit(prior)), not problems(other)
