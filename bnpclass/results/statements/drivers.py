"""Which covariates and pairs matter, in words."""

import numpy as np

from bnpclass.inference.posterior import Posterior, interval_probabilities, percent
from bnpclass.results.curves import n_outputs
from bnpclass.results.dependence import dependence_draws, settings_of, value_labels
from bnpclass.results.importance import Term, distinct
from bnpclass.results.levels import name_as_shown
from bnpclass.results.statements.wording import in_units, joined, rate_name

N_DESCRIBED = 6
_N_NAMED, _N_PAIRS, _N_VALUES = 10, 3, 8


def drivers(posterior: Posterior, terms: list[Term], ci_prob: float) -> list[str]:
    """Describe the notable `terms`. The conclusion is first."""
    data, names = posterior.observations, posterior.observations.covariates.names
    singles = [(*t.covariates, *t.stand_ins) for t in distinct(terms) if len(t.covariates) == 1]
    pairs = [term.covariates for term in terms if len(term.covariates) == 2][:_N_PAIRS]
    subject = (
        f"The class of {data.outcome}" if n_outputs(posterior) > 1 else f"The {rate_name(data)}"
    )
    link = posterior.likelihood.link_name
    if not singles:
        return [f"{subject} is not shown to depend on any one covariate, given the others."]
    named = [" or ".join(names[j] for j in members) for members in singles[:_N_NAMED]]
    named += [f"{len(singles) - _N_NAMED} more"] * (len(singles) > _N_NAMED)
    sentences = [f"{subject} depends {'most ' * (len(singles) > 1)}on {joined(named)}."]
    sentences += [
        f"{joined([names[j] for j in members])} stand in for each other, so they are judged "
        "together: the data do not show which of them matters."
        for members in singles[:_N_NAMED]
        if len(members) > 1
    ]
    sentences += [_extremes(posterior, members, ci_prob) for members in singles[:N_DESCRIBED]]
    if pairs:
        listed = joined([f"{names[first]} with {names[second]}" for first, second in pairs])
        sentences.append(f"Some effects do not just add up on the {link}: {listed}.")
    elif len(singles) > 1:
        sentences.append(f"No pair of covariates is shown to do more than add up on the {link}.")
    return sentences


def _extremes(posterior: Posterior, members: tuple[int, ...], ci_prob: float) -> str:
    """Compare the settings with the lowest and the highest f, in the class that moves most."""
    index, *others = members
    data, grid = posterior.observations, settings_of(posterior, index, _N_VALUES)
    factor, mark, _ = in_units(data)
    f = factor * dependence_draws(posterior, [index], [grid], others)
    output = int(np.ptp(f.mean(axis=0), axis=0).argmax())
    mean = f[:, :, output].mean(axis=0)
    low, high = int(mean.argmin()), int(mean.argmax())
    ends = np.quantile(f[:, high, output] - f[:, low, output], interval_probabilities(ci_prob))
    at_low, at_high = np.array(value_labels(posterior, index, grid))[[low, high]]
    what = f"share of {data.classes[output]}" if f.shape[2] > 1 else posterior.likelihood.mean_name
    decimals = int(np.clip(np.ceil(-np.log10(abs(mean).max() / 20 + 1e-12)), 1, 6))
    least, most = (f"{value:.{decimals}f}{mark}" for value in mean[[low, high]])
    change = f"{ends[0]:.{decimals}f} to {ends[1]:.{decimals}f}" + " points" * bool(mark)
    name = name_as_shown(data.covariates.columns[index]) + ", with its stand-ins" * bool(others)
    return (
        f"{name}: with the others as they are, the {what} "
        f"is lowest ({least}) at {at_low} and highest ({most}) at {at_high} ({percent(ci_prob)} "
        f"interval for the difference {change})."
    )
