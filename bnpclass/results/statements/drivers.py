"""Which covariates and pairs matter, in words."""

import numpy as np

from bnpclass.inference.posterior import Posterior, interval_probabilities, percent
from bnpclass.results.dependence import decode, dependence_draws, settings_of
from bnpclass.results.importance import Term
from bnpclass.results.statements.wording import rate_name

N_DESCRIBED = 6
_N_NAMED, _N_PAIRS, _N_VALUES = 10, 3, 8


def drivers(posterior: Posterior, terms: list[Term], ci_prob: float) -> list[str]:
    """Describe the notable `terms`. The conclusion is first."""
    data, names = posterior.observations, posterior.observations.covariates.names
    singles = [term.covariates[0] for term in terms if len(term.covariates) == 1]
    pairs = [term.covariates for term in terms if len(term.covariates) == 2][:_N_PAIRS]
    subject = f"The {rate_name(data)}" if data.labels is None else f"The class of {data.outcome}"
    if not singles:
        return [f"{subject} is not shown to depend on any one covariate, given the others."]
    named = [names[j] for j in singles[:_N_NAMED]]
    named += [f"{len(singles) - _N_NAMED} more"] * (len(singles) > _N_NAMED)
    sentences = [f"{subject} depends {'most ' * (len(singles) > 1)}on {_joined(named)}."]
    sentences += [_extremes(posterior, j, ci_prob) for j in singles[:N_DESCRIBED]]
    if pairs:
        listed = _joined([f"{names[first]} with {names[second]}" for first, second in pairs])
        sentences.append(f"Some effects do not just add up on the log odds: {listed}.")
    elif len(singles) > 1:
        sentences.append("No pair of covariates is shown to do more than add up on the log odds.")
    return sentences


def _extremes(posterior: Posterior, index: int, ci_prob: float) -> str:
    """Compare the settings with the lowest and the highest f, in the class that moves most."""
    data, grid = posterior.observations, settings_of(posterior, index, _N_VALUES)
    f = dependence_draws(posterior, [index], [grid])
    output = int(np.ptp(f.mean(axis=0), axis=0).argmax())
    mean = f[:, :, output].mean(axis=0)
    low, high = int(mean.argmin()), int(mean.argmax())
    ends = np.quantile(f[:, high, output] - f[:, low, output], interval_probabilities(ci_prob))
    at_low, at_high = np.array(value_labels(posterior, index, grid))[[low, high]]
    what = "the rate" if data.labels is None else f"the share of {data.classes[output]}"
    decimals = int(np.clip(np.ceil(-np.log10(5 * mean[high] + 1e-12)), 1, 6))
    least, most = (f"{value:.{decimals}%}" for value in mean[[low, high]])
    change = f"{100 * ends[0]:.{decimals}f} to {100 * ends[1]:.{decimals}f} points"
    return (
        f"{data.covariates.names[index]}: with the others as they are, {what} is lowest at "
        f"{at_low}, {least}, and highest at {at_high}, {most} ({percent(ci_prob)} interval for "
        f"the difference {change})."
    )


def value_labels(posterior: Posterior, index: int, grid: np.ndarray) -> list[str]:
    """Return short labels for encoded values of a covariate."""
    covariates, is_known = posterior.observations.covariates, ~np.isnan(grid[:, 0])
    labels = np.full(len(grid), "missing", dtype=object)
    if covariates.columns[index].kind == "category":
        labels[is_known] = decode(posterior, index, grid[is_known])
    else:
        column = int(np.searchsorted(covariates.sources, index))
        labels[is_known] = covariates.format(grid[is_known, 0], column)
    return list(labels)


def _joined(names: list[str]) -> str:
    return names[0] if len(names) == 1 else f"{', '.join(names[:-1])} and {names[-1]}"
