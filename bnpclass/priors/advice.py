"""Warnings about options that suit the data badly, each with its remedy."""

import numpy as np
from scipy import optimize, stats

from bnpclass.base.messages import mention
from bnpclass.inputs.columns import counted
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.partitions.axis import with_trials
from bnpclass.partitions.geometry import divides_by_spread
from bnpclass.partitions.smooth_jumps.family import DIRECTIONS
from bnpclass.priors.adjusted import exposure_only
from bnpclass.priors.automatic_axis import tame_range
from bnpclass.priors.confounding import advise_adjusted
from bnpclass.priors.heights import HeightOptions, far_rate, has_unit_shapes, overall_rate
from bnpclass.priors.line import LineOptions, freeze_axis
from bnpclass.priors.metric import MetricOptions
from bnpclass.priors.outliers import crowded_share, wild_values
from bnpclass.priors.piecewise import Piecewise
from bnpclass.priors.prior import Prior
from bnpclass.priors.tables import advise_classes, is_table
from bnpclass.priors.voronoi import Voronoi
from bnpclass.terms.columns import is_binary

_MAX_RATE_RATIO = 6.0  # centered heights exceed this multiple of their mean one time in 400


def advise(prior: Prior, observations: Observations) -> list[str]:
    """Return the warnings that apply to a prior, by the kinds of option that it has."""
    if isinstance(roles := observations.covariates, Roles):
        alone, found = exposure_only(observations, roles), advise_adjusted(observations, roles)
        for feature in roles.features("adjust"):
            if roles.columns[roles.sources[feature]].kind != "category":
                found += _tamed(observations, feature)
        return found if is_binary(alone.x) else advise(prior, alone) + found
    if isinstance(prior, Piecewise) and is_table(observations):
        return advise_classes(observations)
    advice, family_class = [], prior.family_class
    if isinstance(prior, HeightOptions) and not family_class.learns_baseline:
        advice += _rare_outcome(prior, observations) + _thin_tail(prior, observations)
    if getattr(prior, "scale", None) == "auto" and getattr(prior, "domain", None) is None:
        advice += _tamed(observations, 0)
    elif isinstance(prior, LineOptions) and observations.x.shape[1] == 1:
        advice += _crowded_values(prior, observations)
    if isinstance(prior, MetricOptions):
        advice += _wild_values(prior, observations)
    if monotone := getattr(prior, "monotone", None):
        advice += _wrong_direction(monotone, observations)
    return advice


def better_mixing(prior: Prior, observations: Observations) -> str | None:
    """Name a prior whose chains mix better on these data than hard Voronoi cells do."""
    if not isinstance(prior, Voronoi):
        return None
    if prior.metric == "euclidean":
        return mention("{Piecewise()}")
    if observations.covariates.is_pairwise:
        return "SmoothVoronoi(metric='precomputed', n_components=30)"
    return mention("{SmoothVoronoi()} with the same metric")


def _rare_outcome(options: HeightOptions, observations: Observations) -> list[str]:
    rate, n_trials = overall_rate(observations), observations.trials.sum()
    is_default = options.base_rate is None and has_unit_shapes(options)
    if is_default and n_trials >= 100 and min(rate, 1 - rate) < 0.02:
        observed = observations.successes.sum() / n_trials
        return [
            f"{observed:.2%} of the outcomes are events, but the prior expects rates near 50%, "
            "which pulls the curve there wherever data are thin. "
            + mention("Set {base_rate='auto'} in the prior to center it.")
        ]
    return []


def _thin_tail(options: HeightOptions, observations: Observations) -> list[str]:
    if options.base_rate in (None, "auto"):
        return []
    rate = float(options.base_rate)
    far = far_rate(observations, rate)
    if far is None or max(far / rate, (1 - far) / (1 - rate)) < _MAX_RATE_RATIO:
        return []
    template = (
        "Part of the data has a rate near {:.3g}%, which {base_rate} all but rules out, so the "
        "curve is pulled away from it. Set {base_rate='auto'}, which makes room for it."
    )
    return [mention(template, 100 * far, base_rate=rate)]


def _crowded_values(options: LineOptions, observations: Observations) -> list[str]:
    scale, covariates = getattr(options, "scale", "linear"), observations.covariates
    x = with_trials(observations.x[:, 0], observations.trials)
    if scale == "rank" or covariates.is_indicator.any() or not len(x) or np.isnan(x).any():
        return []
    axis = freeze_axis(options, observations, scale)
    if (share := crowded_share(axis.to_unit(x))) is None:
        return []
    first, last = covariates.format([axis.lower, axis.upper])
    remedy = "narrow the domain"
    if options.domain is None and not isinstance(options, Piecewise):
        remedy = mention("use the default prior, {Piecewise()}, whose axis suits itself to x")
        if hasattr(options, "scale"):
            has_logs = scale == "linear" and axis.lower >= 0 and not covariates.is_date
            remedy += mention(", or {scale='log'}" if has_logs else ", or {scale='rank'}")
    elif options.domain is None:
        remedy = mention("use {scale='auto'}")
    return [
        f"Most values of {covariates.names[0]!r} fill only {100 * share:.2g}% of its "
        f"{'range' if options.domain is None else 'domain'} ({first} to {last}), so the prior puts "
        f"few jumps among them and can miss a change. Check for a miscoded value, or {remedy}."
    ]


def _tamed(observations: Observations, feature: int) -> list[str]:
    """Name the wild values that `Piecewise` sets apart, since they are probably mistakes."""
    x, covariates = (
        with_trials(observations.x[:, feature], observations.trials),
        observations.covariates,
    )
    if not (tame := tame_range(x)):
        return []
    wild = x[(x < tame[0]) | (x > tame[1])]
    return [
        f"{covariates.feature_names[feature]!r} is far from its other values in "
        f"{counted(len(wild), 'row')}, as at {covariates.format(wild[:1], feature)[0]}. The fit "
        "treats such values as lying just beyond the others. If this is a code for a missing "
        "value, mark it as missing."
    ]


def _wild_values(options: MetricOptions, observations: Observations) -> list[str]:
    if not divides_by_spread(options.metric, options.standardize):
        return []
    covariates, advice, rows = observations.covariates, [], observations.trials > 0
    for column in np.flatnonzero(~covariates.is_indicator).tolist():
        wild = wild_values(observations.x[rows, column], observations.trials[rows])
        if len(wild):
            advice.append(
                f"{covariates.feature_names[column]!r} is far from its other values in "
                f"{counted(len(wild), 'row')}, as at {covariates.format(wild[:1], column)[0]}. "
                "Standardizing squeezes the others together, so the fit can miss their effect. "
                "Check for a miscoded value, or replace the column by its logarithm or ranks."
            )
    return advice


def _wrong_direction(monotone: str, observations: Observations) -> list[str]:
    advice: list[str] = []
    direction = DIRECTIONS[monotone]
    order = np.unique(observations.x[:, 0], return_inverse=True)[1]
    if direction * _trend_score(observations, order) < -3:
        advice.append(
            mention(
                "The prior has {monotone}, but the observed rate {} with {!r}, which the fit "
                "cannot follow. Check the direction, and which label counts as 1.",
                "falls" if direction > 0 else "rises",
                observations.covariates.names[0],
                monotone=monotone,
            )
        )
    elif _monotone_p_value(observations, order, direction) < 0.001:
        advice.append(
            mention(
                "The prior has {monotone}, but over part of {!r} the observed rate clearly {}, so "
                "the curve and its band are wrong there. Fit again without monotone.",
                observations.covariates.names[0],
                "falls" if direction > 0 else "rises",
                monotone=monotone,
            )
        )
    return advice


def _trend_score(observations: Observations, order: np.ndarray) -> float:
    """Return the Cochran-Armitage statistic on the order of x: about N(0, 1) at a constant rate."""
    successes, trials = observations.successes, observations.trials
    if not 0 < successes.sum() < trials.sum():
        return 0.0
    centered, rate = order - np.average(order, weights=trials), successes.sum() / trials.sum()
    variance = rate * (1 - rate) * (trials @ centered**2)
    return float(successes @ centered / np.sqrt(variance)) if variance else 0.0


def _monotone_p_value(observations: Observations, order: np.ndarray, direction: int) -> float:
    """Test the rates in ten groups along x against their best monotone fit, conservatively."""
    by_value = np.bincount(order, observations.trials)
    group = (10 * (by_value.cumsum() - by_value / 2) / max(by_value.sum(), 1)).astype(int)[order]
    successes, trials = (
        np.bincount(group, counts) for counts in (observations.successes, observations.trials)
    )
    successes, trials = successes[trials > 0], trials[trials > 0]
    if len(trials) < 2:
        return 1.0
    rates = successes / trials
    fitted = optimize.isotonic_regression(rates, weights=trials, increasing=direction > 0).x
    free, monotone = (stats.binom.logpmf(successes, trials, p).sum() for p in (rates, fitted))
    return float(stats.chi2.sf(2 * (free - monotone), len(trials) - 1))
