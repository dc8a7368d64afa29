"""The prior that the flags ask for."""

import dataclasses
from argparse import Namespace
from collections.abc import Collection
from typing import TYPE_CHECKING, Any

import bnpclass as bnp
from bnpclass.cli.arguments import PRIOR_OPTIONS, PRIORS
from bnpclass.cli.messages import flag_for
from bnpclass.inputs.covariates import Covariates
from bnpclass.inputs.roles import Roles

if TYPE_CHECKING:
    from bnpclass.priors.prior import Prior


def build_prior(options: Namespace, covariates: Covariates) -> "Prior | None":
    """Return None where the default will do."""
    flags = {name: getattr(options, name) for name in (*PRIOR_OPTIONS, "mean_jumps")}
    settings = {name: value for name, value in flags.items() if value is not None}
    if options.prior is None and not settings:
        return None
    if options.metric == "precomputed":
        raise ValueError("A distance matrix cannot be read from a table. Fit it in Python.")
    names = {"n_jumps" if name == "mean_jumps" else name: name for name in settings}
    choice = options.prior or _default_choice(options.method, names, covariates)
    if isinstance(covariates, Roles):
        covariates = covariates.exposure
    prior_class = getattr(bnp, PRIORS[choice])
    for field, name in names.items():
        if field not in _fields(prior_class):
            raise ValueError(f"{flag_for(name)} does not apply to --prior {choice}.")
    if "domain" in settings:
        settings["domain"] = _read_places("--domain", "two numbers", options.domain, covariates)
    if "cutoffs" in settings:
        settings["cutoffs"] = _read_places("--cutoff", "a number", options.cutoffs, covariates)
    if "mean_jumps" in settings:
        import pymc as pm

        settings["n_jumps"] = pm.NegativeBinomial.dist(n=1, p=1 / (1 + settings.pop("mean_jumps")))
    return prior_class(**settings)


def _default_choice(method: str | None, names: Collection[str], covariates: Covariates) -> str:
    from bnpclass.priors.default import default_prior

    is_additive, is_line = isinstance(covariates, Roles), has_line(covariates)
    prior = default_prior(method, is_additive=is_additive, options=names, is_line=is_line)
    return next(choice for choice, name in PRIORS.items() if name == prior.__name__)


def _read_places(flag: str, kind: str, texts: list[str], covariates: Covariates) -> tuple[Any, ...]:
    if not has_line(covariates):
        raise ValueError(f"{flag} applies only to a single covariate of numbers or dates.")
    try:
        return tuple(texts if covariates.is_date else map(float, texts))
    except ValueError as error:
        raise ValueError(f"{flag} takes {kind}, not {' and '.join(map(repr, texts))}.") from error


def has_line(covariates: Covariates) -> bool:
    return len(covariates.names) == 1 and not covariates.is_indicator.any()


def _fields(dataclass: Any) -> tuple[str, ...]:
    return tuple(field.name for field in dataclasses.fields(dataclass))
