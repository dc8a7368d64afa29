"""Whether one effect holds at all times, or at all cutpoints, and one spread at all means."""

from collections.abc import Iterator

import numpy as np
from scipy import stats
from scipy.special import expit

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.follow_up import EVENT
from bnpclass.inputs.observations import Observations
from bnpclass.inputs.roles import Roles
from bnpclass.likelihoods.follow_up import AtRisk, FollowUp
from bnpclass.likelihoods.ordinal import Ladder
from bnpclass.likelihoods.ties import spent
from bnpclass.results.statements.wording import two_digits

_P_VALUE = 0.01  # for all covariates together
_LEAST_DRIFT = 0.25  # in the log ratio per standard deviation, from one end to the other
_LEAST_SPREADS = 1.5  # the ratio of standard deviations
_OUTLYING = 6.0  # robust standard deviations
_N_DRAWS, _N_ROWS, _LEAST_EVENTS, _N_PASSES = 20, 100_000, 20, 10


def broken_assumptions(posterior: Posterior) -> list[str]:
    """Return a warning if the likelihood's own assumption clearly fails."""
    check = {"survival": _hazards, "ordinal": _odds, "normal": _spread}.get(
        posterior.likelihood.name
    )
    if check is None:
        return []
    data = posterior.observations.sample(np.random.default_rng(0), _N_ROWS)
    likelihood, f = posterior.predictive(data.x, posterior.thinned(_N_DRAWS))
    return check(data, f.mean(axis=0)[:, 0], getattr(likelihood, "cutpoints", f[:, 0]).mean(axis=0))


def _scores(data: Observations, f: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    """Yield standardized ranks of the whole predictor, and of each ordered feature."""
    covariates = data.covariates
    roles = covariates.roles if isinstance(covariates, Roles) else ("x",) * len(covariates.names)
    named = [
        (repr(covariates.names[j]), data.x[:, feature])
        for feature, j in enumerate(covariates.sources)
        if roles[j] != "groups" and not covariates.columns[j].is_coded
    ]
    whole = repr(covariates.names[0]) if len(roles) == 1 else "the covariates together"
    for name, values in [*named, (whole, f)]:
        ranks = stats.rankdata(values, nan_policy="omit")
        ranks = np.nan_to_num(ranks - np.nanmean(ranks))
        if ranks.any():
            yield name, ranks / np.sqrt(np.average(ranks**2, weights=data.trials))


def _worst(drifts: list[tuple[str, float, float]]) -> str | None:
    """Name the clearest drift that is large, given each with its standard error."""
    least = stats.norm.isf(_P_VALUE / 2 / max(len(drifts), 1))
    found = [(abs(d) / error, name) for name, d, error in drifts if abs(d) > _LEAST_DRIFT]
    return max(found)[1] if found and max(found)[0] > least else None


def _hazards(data: Observations, f: np.ndarray, _: np.ndarray) -> list[str]:
    """Test each score's Schoenfeld residuals for a trend in the order of the events."""
    coding: FollowUp = data.coding
    baseline, (start, stop, gaps) = coding.baselines[0], coding.spans_and_gaps(data)
    steps, ratios = baseline.step_of(stop + gaps / 2), np.exp(f - f.max())
    events = np.bincount(steps, data.successes, len(baseline.rates))
    if events.sum() < _LEAST_EVENTS:
        return []
    within = gaps / 2
    for _pass in range(_N_PASSES if gaps.any() else 1):  # those at high risk end early in a gap
        at_risk = AtRisk(baseline.edges, (start, stop + within), data.trials, np.arange(len(f)))
        hazards = (events / at_risk.by_step(ratios).clip(1e-300))[steps] * ratios
        u = (hazards * gaps).clip(1e-6)
        within = gaps * spent(u) / u
    progress, drifts = (events.cumsum() - events / 2) / events.sum(), []
    for name, z in _scores(data, f):
        z = z - z.min()  # since sums over those at risk are held above zero
        total, first, second = (at_risk.by_step(ratios * z**k).clip(1e-300) for k in range(3))
        residuals = np.bincount(steps, data.successes * z, len(events)) - events * first / total
        information = events * (second / total - (first / total) ** 2).clip(1e-12)
        trend = progress - np.average(progress, weights=information)
        if (precision := trend**2 @ information) > 1e-6:
            drifts.append((name, trend @ residuals / precision, precision**-0.5))
    if (worst := _worst(drifts)) is None:
        return []
    times = np.asarray(data.time)[data.outcomes == EVENT]
    middle = float(f"{np.median(times):.2g}")
    return [
        f"The hazards are not proportional: the effect of {worst} changes over {coding.name!r}. "
        "Hazard ratios are then averages over time, and risks by a horizon may be off. Fit two "
        f"periods apart: once with all follow-up censored at {middle:g}, and once with the rows "
        + mention("still followed then and {entry}.", entry=int(middle) if middle >= 10 else middle)
    ]


def _odds(data: Observations, f: np.ndarray, cutpoints: np.ndarray) -> list[str]:
    """Test whether each score's slope, at one cutpoint at a time, has a trend along them."""
    ladder: Ladder = data.coding
    chances = expit(f[:, None] - cutpoints)
    residuals = (data.outcomes[:, None] > np.arange(len(ladder.levels) - 1)) - chances
    weights, drifts = data.trials[:, None] * chances * (1 - chances), []
    sizes = weights.sum(axis=0).clip(1e-12)
    if np.sort(sizes)[-2] < _LEAST_EVENTS / 4:
        return []
    places = np.linspace(0, 1, len(sizes))
    trend = sizes * (places - np.average(places, weights=sizes))
    for name, z in _scores(data, f):
        centered = z[:, None] - z @ weights / sizes
        slopes = centered * residuals / (weights * centered**2).sum(axis=0).clip(1e-12)
        parts = slopes @ trend / (trend @ places)
        drifts.append((name, data.trials @ parts, np.sqrt(data.trials @ parts**2)))
    if (worst := _worst(drifts)) is None:
        return []
    return [
        f"The odds are not proportional: the effect of {worst} differs between the lower and the "
        f"upper levels of {data.outcome!r}, so an odds ratio is an average over them. Fit one "
        + mention("cutpoint at a time as yes or no, or use {likelihood='categorical'}.")
    ]


def _spread(data: Observations, f: np.ndarray, _: np.ndarray) -> list[str]:
    """Look for far outliers, and for residuals whose size has a trend."""
    sizes = abs(data.outcomes - f)
    typical = np.quantile(sizes, 0.5, weights=data.trials, method="inverted_cdf") / 0.6745
    if len(f) < _LEAST_EVENTS or not typical:
        return []
    remedy = f"Transform {data.outcome!r}, as by its logarithm"
    if (far := sizes.max() / typical) > _OUTLYING:
        return [
            f"{data.outcome!r} has an outlier at {data.outcomes[sizes.argmax()]:.4g}, "
            f"{two_digits(far)} standard deviations from the fit, where it can make a false jump. "
            f"Check that value. If it is right: {remedy[0].lower()}{remedy[1:]}."
        ]
    shares, total = sizes / np.average(sizes, weights=data.trials) - 1, data.trials.sum()
    error = np.sqrt(data.trials @ shares**2) / total
    # Over the middle half and more of the ranks, which is two standard deviations.
    unit = 2 * _LEAST_DRIFT / np.log(_LEAST_SPREADS)
    drifts = [
        (n, unit * data.trials @ (z * shares) / total, unit * error) for n, z in _scores(data, f)
    ]
    if data.design or (worst := _worst(drifts)) is None:
        return []
    return [
        f"The spread of {data.outcome!r} changes with {worst}, so bands are too narrow where it is "
        f"large. {remedy}, or " + mention("pass {survey=1} for intervals that allow for this.")
    ]
