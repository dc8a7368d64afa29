"""An adjusted posterior seen as posteriors of the exposure alone, one for each level of `by`."""

from collections.abc import Callable, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.base.messages import mention
from bnpclass.graph.counts import CountTable
from bnpclass.inference.infer import infer
from bnpclass.inference.posterior import Posterior, interval_probabilities
from bnpclass.inference.settings import Settings
from bnpclass.partitions.adjusted.family import LEVEL_RATIO, AdjustedFamily
from bnpclass.partitions.adjusted.standardized import standardized_family
from bnpclass.partitions.family import blocks
from bnpclass.priors.adjusted import exposure_only
from bnpclass.priors.prior import Prior
from bnpclass.results import curves
from bnpclass.results.statements import contrast as contrasts
from bnpclass.results.statements import sensitivity as refits

CONDITIONAL = "conditional_odds_ratio"


class Standardized:
    """The standardized curves of a fit. Without `by` there is one, whose label is empty."""

    def __init__(self, posterior: Posterior) -> None:
        assert isinstance(posterior.family, AdjustedFamily)
        self.posterior, self.family = posterior, posterior.family
        self.roles = self.family.roles
        self.by = next((column.name for column in self.roles.playing("by")), None)
        levels = enumerate(self.roles.levels) if self.by else [(None, "")]
        self.views = {label: self._view(level) for level, label in levels}

    @property
    def first(self) -> Posterior:
        return next(iter(self.views.values()))

    def points(self, x: Any) -> np.ndarray:
        """Encode values of the exposure. None stands for a grid, or for its few levels."""
        if x is None and self.family.line is not None and not self.family.is_curved:
            return np.unique(self.family.anchors[:, :1], axis=0)
        return curves.points(self.first, x)

    def each(self, statement: Callable[[Posterior], Any]) -> Any:
        """Apply a function to each curve. With `by`, its results gain that dimension or level."""
        return self.stack({label: statement(view) for label, view in self.views.items()})

    def stack(self, results: dict[str, Any]) -> Any:
        """Join the tables or arrays of all levels."""
        first = next(iter(results.values()))
        if self.by is None:
            return first
        if isinstance(first, pd.DataFrame):
            filled = {label: table for label, table in results.items() if len(table)}
            return pd.concat(filled or results, names=[self.by])
        taken = {*first.coords, *first.dims, *getattr(first, "data_vars", ())}
        labels = pd.Index(list(results), name=self.by + "_level" * (self.by in taken))
        return xr.concat(list(results.values()), labels, join="outer", coords="minimal")

    def require_curve(self, purpose: str) -> None:
        """Refuse a statement about shape where the exposure has only levels."""
        if not self.family.is_curved:
            raise ValueError(
                f"{purpose} needs an exposure of numbers or dates with three or more values. "
                f"Compare the levels of {self.roles.names[0]!r} with contrast()."
            )

    def require_by(self, purpose: str) -> None:
        """Refuse a comparison of curves where there is one."""
        if self.by is None:
            raise ValueError(purpose + mention(" compares curves, so it needs a fit with {by=}."))

    def pooled(self) -> Posterior:
        """Return the first curve with the rows of all levels."""
        data = exposure_only(self.posterior.observations, self.roles)
        return replace(self.first, observations=data)

    def contrast(self, a: Any, b: Any, kind: str | None, ci_prob: float) -> pd.DataFrame:
        """Return the contrasts of standardized risks, and the odds ratio within like rows."""
        if kind not in (None, CONDITIONAL, *contrasts.MEASURES):
            kinds = ", ".join([*contrasts.MEASURES, CONDITIONAL])
            raise ValueError(f"kind must be one of {kinds}, not {kind!r}.")
        quantiles = [0.5, *interval_probabilities(ci_prob)]

        def statement(view: Posterior) -> pd.DataFrame:
            table = contrasts.contrast(view, a, b, None, ci_prob)
            log_ratios = self._mean_log_odds(view, a) - self._mean_log_odds(view, b)
            log_ratios[abs(log_ratios) < 1e-12] = 0.0
            table.loc[CONDITIONAL] = table.loc["odds_ratio"]
            with np.errstate(over="ignore"):
                ends = np.exp(np.quantile(log_ratios, quantiles))
            table.loc[CONDITIONAL, ["median", "lower", "upper"]] = ends
            table.loc[CONDITIONAL, "probability_greater"] = np.mean(log_ratios > 0)
            return table if kind is None else table.loc[[kind]]

        return self.each(statement)

    def sensitivity(self, priors: Mapping[str, Prior] | None) -> dict[str, refits.Sensitivity]:
        """Fit again under other priors of the exposure, and compare each level's curves."""
        for prior in priors.values() if isinstance(priors, Mapping) else ():
            if type(prior) is not type(self.posterior.prior):
                raise ValueError(mention("The priors of an adjusted fit must be {Piecewise()}."))
        if priors is None and not self.family.is_curved:
            raise ValueError(
                f"{self.roles.names[0]!r} has only levels, whose effects get a wide prior and no "
                "pieces, so there is no other prior to try."
            )
        others = list(refits.refit_all(self.posterior, priors))
        return {
            label: refits.compare(view.observations, others, partial(_view_of, label=label))
            for label, view in self.views.items()
        }

    def crude(self) -> "Standardized | None":
        """Fit the exposure and `by` alone. None if that is this fit."""
        roles, data = self.roles, self.posterior.observations
        n_kept = 1 + (self.by is not None)
        if n_kept == len(roles.columns):
            return None
        kept = replace(roles, columns=roles.columns[:n_kept], roles=roles.roles[:n_kept])
        data = replace(data, x=data.x[:, : len(kept.sources)].copy(), covariates=kept)
        settings = self.posterior.settings or Settings(random_seed=0)
        # Half the draws place a dashed line well enough.
        settings = replace(settings, progressbar=False, draws=-(-self.posterior.shape[1] // 2))
        return Standardized(infer(self.posterior.prior, data, settings))

    def _mean_log_odds(self, view: Posterior, points: Any) -> np.ndarray:
        x = view.observations.covariates.encode(points)
        parts = (x[block] for block in blocks(len(x), view.n_draws))
        sums = [self.family.exposure_log_odds(view.draws, part).sum(axis=1) for part in parts]
        return np.sum(sums, axis=0) / len(x)

    def _view(self, level: int | None) -> Posterior:
        posterior, family = self.posterior, self.family
        data, count_prior = exposure_only(posterior.observations, self.roles), posterior.count_prior
        if level is not None:
            data = data.take(family.anchors[:, self.roles.features("by")[level]] > 0)
            count_prior = _with_level_pieces(count_prior, family.capacity + 2)
        if not family.is_curved:
            count_prior = CountTable(np.zeros(1), "no pieces")
        constants = {name: posterior.derived[name] for name in ("alpha", "beta")}
        return replace(
            posterior,
            family=standardized_family(family),
            observations=data,
            count_prior=count_prior,
            names=(),
            derived=constants | family.curve_draws(posterior.draws, level),
        )


def _view_of(posterior: Posterior, label: str) -> Posterior:
    return Standardized(posterior).views[label]


def _with_level_pieces(shared: CountTable, length: int) -> CountTable:
    """Return the prior of the count of the shared pieces and one level's together."""
    own = CountTable.geometric(0, 1 - LEVEL_RATIO)
    with np.errstate(divide="ignore"):
        table = np.log(np.convolve(np.exp(shared.head(length)), np.exp(own.head(length))))
    return CountTable(table[:length], f"{shared.description}, plus {own.description}")
