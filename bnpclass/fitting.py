"""The front door: `fit` and `load`."""

import os
import warnings
from typing import Any

from bnpclass.additive.scores import with_effective_size
from bnpclass.base.messages import mention, option
from bnpclass.inference.infer import infer
from bnpclass.inference.settings import CI_PROB, Settings
from bnpclass.inference.storage import load_posterior
from bnpclass.inference.user_models import sample_with_hyperpriors
from bnpclass.inputs.reading import read_observations
from bnpclass.inputs.survey import DESIGN_COLUMNS, design_columns
from bnpclass.likelihoods.binomial import Binomial
from bnpclass.likelihoods.survival import until
from bnpclass.likelihoods.table import choose_likelihood
from bnpclass.priors.default import default_prior
from bnpclass.priors.hyperpriors import find_hyperpriors
from bnpclass.priors.metric import is_pairwise
from bnpclass.priors.piecewise import Piecewise
from bnpclass.priors.prior import Prior
from bnpclass.priors.tables import is_table
from bnpclass.result import Fit


def fit(
    x: Any,
    y: Any,
    *,
    data: Any = None,
    trials: Any = None,
    weights: Any = None,
    adjust: Any = None,
    by: Any = None,
    groups: Any = None,
    offset: Any = None,
    time: Any = None,
    entry: Any = None,
    censored: Any = None,
    horizon: float | None = None,
    matched: Any = None,
    survey: Any = None,
    positive: Any = None,
    missing: str = "raise",
    likelihood: str | None = None,
    prior: Prior | None = None,
    ci_prob: float = CI_PROB,
    method: str = "mcmc",
    draws: int | None = None,
    tune: int | None = None,
    chains: int = 4,
    cores: int | None = None,
    random_seed: Any = None,
    progressbar: bool = True,
) -> Fit:
    r"""Estimate f(x) = P(y = 1 | x) by averaging over random partitions.

    .. math:: \operatorname{logit} f(x) = a + b u + s(u) + \sum_{k=1}^M c_k S_k(u)

    That is the default prior, `Piecewise`: a line, a smooth curve and a random number of jumps,
    ramps and kinks, on an axis u that suits x. A warning with a remedy follows if the chains have
    not converged, or if the prior suits the data badly.

    Parameters
    ----------
    x : array_like, DataFrame, str or list of str
        Covariates, or their names in `data`. For ``metric="precomputed"``, a distance matrix.
    y : array_like or str
        Outcomes: 0/1, booleans, yes/no, or two labels with `positive`. With `trials`, counts.
        For three or more classes, pass ``likelihood="categorical"``.
    data : DataFrame or mapping, optional
        Where names are looked up.
    trials : array_like, int or str, optional
        The number of trials in each row.
    weights : array_like, int or str, optional
        How many identical rows each row stands for: whole numbers. See also `survey`.
    adjust : str, list of str, array_like or DataFrame, optional
        Confounders: numbers, dates or categories. With this or any of the next three, x is one
        exposure, the prior is `Piecewise`, and curves are standardized over the rows.
    by : str or array_like, optional
        A category, each of whose levels gets its own curve.
    groups : str, list of str, array_like or DataFrame, optional
        Labels of clusters, nested or crossed, each with a random intercept. For counts, a label
        per row models overdispersion.
    offset : str or array_like, optional
        A known part of each row's predictor, such as its log odds.
    time : str or array_like, optional
        The end of each row's follow-up, which makes y a survival outcome: how it ended. With
        ``likelihood="poisson"`` it is person-time, and curves show the rate per unit of it.
    entry : str or array_like, optional
        The time at which a row came under observation, if that is later than zero.
    censored : optional
        The label of censored rows, by default 0. Labels besides this and `positive` compete.
    horizon : float, optional
        The time by which risks are meant, unless a method is given its own. By default it is a
        round time within follow-up.
    matched : str or array_like, optional
        Labels of sets of cases and their controls. The fit then gives odds ratios, and no risks.
    survey : Survey, str or array_like, optional
        A design, or sampling or inverse-probability weights alone.
    positive : optional
        The label that counts as 1. For an ordinal outcome, statements are of it or a higher level.
    missing : {"raise", "drop", "keep"}
        What to do about rows with missing values. "keep" uses those that lack only covariates,
        in fitting and predicting, and needs `Piecewise`.
    likelihood : {"binomial", "categorical", "ordinal", "poisson", "normal", "survival"}, optional
        The kind of outcome. Any but "binomial" needs `Piecewise`. See docs/outcomes.md.
    prior : optional
        By default `Piecewise()` or, with ``method="exact"``, `StepFunction()`.
    ci_prob : float, default 0.9
        The probability of this fit's intervals, wherever a method is given no other.
    method : {"mcmc", "exact"}
        "exact" serves `StepFunction` and `Dyadic` with no hyperprior. Its draws are independent.
    draws, tune : int, optional
        Kept and warm-up draws per chain. The defaults depend on the prior.
    chains : int, default 4
    cores : int, optional
        How many chains run at once. The result does not depend on it.
    random_seed : int or numpy.random.Generator, optional
    progressbar : bool, default True

    Returns
    -------
    Fit

    Examples
    --------
    >>> table = bnp.datasets.thornton()
    >>> fit = bnp.fit("incentive", "collected", trials="offered", data=table, random_seed=1)
    >>> fit.predict([0.0, 1.0]).round(1)
    array([0.3, 0.8])
    """
    if not isinstance(prior, Prior | None):
        raise TypeError(f"prior must be a prior such as bnpclass.StepFunction(), not {prior!r}.")
    settings = Settings(
        method=method,
        draws=draws,
        tune=tune,
        chains=chains,
        cores=cores,
        random_seed=random_seed,
        progressbar=progressbar,
        ci_prob=ci_prob,
    )
    given = {"adjust": adjust, "by": by, "groups": groups, "offset": offset}
    if roles := {role: value for role, value in given.items() if value is not None}:
        _require_additive(prior, mention("{" + next(iter(roles)) + "=}"))
    columns = {"time": time, "entry": entry, "matched": matched} | design_columns(survey)
    columns = {name: values for name, values in columns.items() if values is not None}
    for name in columns.keys() | {"censored"} if censored is not None else columns:
        _require_additive(prior, mention("{survey=}" if name in DESIGN_COLUMNS else f"{{{name}=}}"))
    kind = choose_likelihood(likelihood, columns, censored)
    if likelihood not in (None, "binomial"):
        _require_additive(prior, option("likelihood", likelihood))
    is_default = prior is None
    if prior is None:
        if kind is None and missing != "keep":
            kind = Binomial  # a third label is more often a slip than a class
        is_additive = bool(roles or columns) or kind is not Binomial or missing == "keep"
        prior = default_prior(method, is_additive=is_additive)()
    observations = read_observations(
        x,
        y,
        data=data,
        trials=trials,
        weights=weights,
        positive=positive,
        missing=missing,
        pairwise=is_pairwise(prior),
        any_table=isinstance(prior, Piecewise) and not roles,
        roles=roles,
        likelihood=kind,
        columns=columns,
        censored=censored,
    )
    observations = with_effective_size(until(observations, horizon))
    if is_default and method == "exact" and not roles and is_table(observations):
        raise ValueError(
            mention(
                "{method='exact'} takes two classes and one complete covariate of numbers or "
                "dates. Use {method='mcmc'}."
            )
        )
    if find_hyperpriors(prior) and (roles or columns or observations.coding is not None):
        raise ValueError(
            f"{'An adjusted fit' if roles else 'This likelihood'} takes no hyperprior. Fix the "
            "prior's options, or write the model in PyMC with Piecewise().prior()."
        )
    if find_hyperpriors(prior):
        result = Fit(*sample_with_hyperpriors(prior, observations, settings))
    else:
        result = Fit(infer(prior, observations, settings))
    for message in result.warnings:
        warnings.warn(message, stacklevel=2)
    return result


def _require_additive(prior: Prior | None, cause: str) -> None:
    if not isinstance(prior, Piecewise | None):
        raise ValueError(
            cause + mention(" needs {Piecewise()}, whose terms add up. Leave the prior out.")
        )


def load(path: str | os.PathLike[str]) -> Fit:
    """Open a fit that `Fit.save` wrote. No code in the file is run.

    Examples
    --------
    >>> bnp.load("fit.nc").predict([0.0, 1.0])
    """
    return Fit(load_posterior(path))
