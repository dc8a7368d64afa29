"""How a fit was made, as sentences for the methods section of a paper."""

import numpy as np

from bnpclass.additive.line import Line
from bnpclass.additive.table import Table
from bnpclass.inference.convergence import LEAST_DRAWS, convergence
from bnpclass.inference.posterior import Posterior, percent
from bnpclass.inputs.columns import counted
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.sets import Matching
from bnpclass.likelihoods.follow_up import FollowUp
from bnpclass.partitions.axis import Axis
from bnpclass.results.extra import extra_of
from bnpclass.results.statements.wording import joined, rate_name

_MAX_NAMED = 12
_PARTITIONS = {
    "StepFunction": "was a step function of {names}, with jumps at unknown places",
    "SmoothStepFunction": "changed along {names} by jumps and smooth ramps at unknown places",
    "Dyadic": "was constant in each of the equal intervals that come of halving the range of "
    "{names} some number of times",
    "Voronoi": "was constant in each cell of an unknown Voronoi partition by {names}",
    "SmoothVoronoi": "was a smooth blend over the cells of unknown Voronoi partitions by {names}",
}


def method(posterior: Posterior, ci_prob: float) -> str:
    """Return the paragraph of a fit that has no adjusters or clusters."""
    recipe = getattr(posterior.family, "recipe", None)
    if isinstance(recipe, Line):
        model = curve_sentences(posterior, recipe)
    else:
        model = _table(posterior, recipe) if isinstance(recipe, Table) else _partition(posterior)
    parts = [*opening(posterior), *model, *extra_sentences(posterior)]
    return " ".join([*parts, computation(posterior, ci_prob)])


def opening(posterior: Posterior) -> list[str]:
    """Say what was modeled, in how many rows, and with which prior."""
    data, words = posterior.observations, posterior.likelihood
    size = counted(len(data.x), "row")
    software = f"(bnpclass {posterior.versions['bnpclass']}, {posterior.description})"
    if not words.has_outcome:
        return [f"The term {data.outcome} {software} entered a larger PyMC model at {size}."]
    if data.is_counts:
        size += f" that stood for {data.unsampled().trials.sum():,} observations"
    subject = rate_name(data) if data.labels is None else f"class of {data.outcome}"
    kind = words.regression_name if hasattr(posterior.family, "recipe") else "binary regression"
    parts = [f"We modeled the {subject} in {size} by Bayesian {kind} {software}."]
    if data.n_dropped:
        parts.append(f"We left out {counted(data.n_dropped, 'further row')} with missing values.")
    return parts + _design_sentences(data)


def _design_sentences(data: Observations) -> list[str]:
    """Describe the follow-up, the matching or the sampling."""
    parts, coding = [], data.coding
    if isinstance(coding, FollowUp):
        parts.append(
            f"The baseline hazard was constant in each of {len(coding.baselines[0].rates)} "
            "intervals with about equal numbers of events."
            + " Rows were at risk only from their entry."
            * bool(np.any(data.entry))
        )
        if coding.competing:
            parts.append(
                f"The competing events ({joined(coding.competing)}) together had a model of the "
                "same form. Hazard ratios are cause-specific, and risks are cumulative incidences."
            )
    if isinstance(coding, Matching):
        parts.append(f"We conditioned on each set's number of cases: {coding.describe(data)}.")
    if data.design is not None and data.psus is not None:
        parts.append(
            f"We weighted the likelihood {data.design.describe(data.psus, data.trials.sum())}, and "
            "adjusted each draw's coefficients to their design-based (sandwich) variance."
        )
    return parts


def curve_sentences(posterior: Posterior, line: Line) -> list[str]:
    """Describe the curve of `Piecewise` along the first covariate."""
    covariates, words = posterior.observations.covariates, posterior.likelihood
    name = covariates.names[0]
    terms = ["a straight line"] * line.trend
    terms += ["an optional smooth term of Legendre polynomials"] * line.smooth
    terms += _pieces(posterior, f"pieces ({', '.join(f'{shape}s' for shape in line.shapes)})")
    scale = f" on the {words.link_name}" * words.has_outcome
    parts = [f"The effect of {name}{scale} was {' plus '.join(terms) or 'otherwise zero'}."]
    if covariates.columns[0].kind == "category":
        return [*parts, "Its ordered levels were taken as equally spaced."]
    parts += _axis(line.axis, name)
    if line.raw:
        parts.append(f"The line was straight on that axis or in {name} itself.")
    if line.cutoffs:
        cutoffs = joined(covariates.format(line.cutoffs))
        parts.append(
            f"A jump and a change of slope were allowed at {cutoffs}, and a value at a cutoff "
            f"counted as {line.cutoff_side} it."
        )
    return parts


def extra_sentences(posterior: Posterior) -> list[str]:
    """Mention the effects for extra variation, if the model has them."""
    if (extra := extra_of(posterior)) is None:
        return []
    unit = "row" if extra.is_by_row else f"value of {posterior.observations.covariates.names[0]}"
    return [f"Each {unit} could have a normal effect of its own, for extra variation."]


def computation(posterior: Posterior, ci_prob: float) -> str:
    """Say where the intervals come from, and how well any chains converged."""
    (chains, draws), settings = posterior.shape, posterior.settings
    lead = f"Intervals are equal-tailed {percent(ci_prob)} credible intervals from"
    if posterior.solution is not None:
        return f"{lead} {posterior.n_draws:,} independent draws of the exact posterior."
    text = f"{lead} {counted(chains, 'Markov chain')} of {counted(draws, 'draw')}"
    if posterior.thinning > 1:
        text += f", thinned from {round(draws * posterior.thinning):,}"
    if settings is not None:
        text += f", after {settings.tune:,} for tuning"
    return f"{text} ({found})." if (found := mixing(posterior)) else f"{text}."


def mixing(posterior: Posterior) -> str:
    """Give the worst R-hat and effective sample size, as far as the chains allow."""
    if posterior.shape[1] < LEAST_DRAWS:
        return ""
    r_hat, ess = convergence(posterior)
    parts = [f"largest R-hat {r_hat.max():.3f}"] * bool(r_hat.notna().any())
    return ", ".join(parts + [f"least effective sample size {ess.min():,.0f}"] * bool(len(ess)))


def _pieces(posterior: Posterior, what: str) -> list[str]:
    allowed = np.flatnonzero(posterior.log_prior > -np.inf)
    if len(allowed) == 1:
        return [f"{what} at unknown places, {allowed[0]} in all"] * bool(allowed[0])
    prior = posterior.count_prior.description
    return [f"a random number of {what} at unknown places (prior on their number: {prior})"]


def _axis(axis: Axis, name: str) -> list[str]:
    parts = []
    if axis.bend:
        center, size = axis.bend
        shifted = f"({name} {'-' if center > 0 else '+'} {abs(center):.4g})" if center else name
        parts.append(f"Its axis was asinh({shifted} / {size:.4g}).")
    elif axis.ranks is not None or axis.log_from is not None:
        parts.append(f"Its axis was the {'rank' if axis.log_from is None else 'log'} of {name}.")
    return parts + ["Wild values were drawn in to the ends of the axis."] * bool(axis.tame)


def _names(posterior: Posterior) -> str:
    covariates = posterior.observations.covariates
    if covariates.is_pairwise:
        return "the given distances"
    names = covariates.names
    return joined(names) if len(names) <= _MAX_NAMED else f"{len(names):,} covariates"


def _table(posterior: Posterior, table: Table) -> list[str]:
    data, words = posterior.observations, posterior.likelihood
    subject = f"The {words.link_name}" if table.n_outputs == 1 else "Each class's predictor"
    terms = [f"a linear function of {_names(posterior)}, shrunk by a learned scale"]
    parts = [f"{subject} had {', plus '.join(terms + (pieces := _pieces(posterior, 'pieces')))}."]
    if pieces:
        parts.append(
            "A piece was a function of one covariate's ranks or levels"
            + ", or of the distance to a row" * bool(len(table.design.landmarks))
            + f", or a product of up to {table.max_order} such factors" * (table.max_order > 1)
            + "."
        )
    return parts + ["Rows with missing covariates were kept."] * bool(np.isnan(data.x).any())


def _partition(posterior: Posterior) -> list[str]:
    family, words = posterior.family, posterior.likelihood
    kinds = (kind.__name__ for kind in type(posterior.prior).__mro__)
    form = next((_PARTITIONS[kind] for kind in kinds if kind in _PARTITIONS), "depended on {names}")
    parts = [
        f"The {words.mean_name if words.has_outcome else 'term'} "
        f"{form.format(names=_names(posterior))} (prior on {family.count_name}: "
        f"{posterior.count_prior.description})."
    ]
    parts += _axis(family.require_axis(""), _names(posterior)) if family.is_line else []
    if direction := getattr(posterior.prior, "monotone", None):
        parts.append(f"It was constrained to be {direction}.")
    if family.marginalized:
        alpha, beta = posterior.derived["alpha"], posterior.derived["beta"]
        shapes = "random parameters" if np.ptp(alpha) or np.ptp(beta) else ""
        shapes = shapes or f"parameters {alpha[0]:.3g} and {beta[0]:.3g}"
        parts.append(f"The {words.mean_name} in each cell had a Beta prior with {shapes}.")
    return parts
