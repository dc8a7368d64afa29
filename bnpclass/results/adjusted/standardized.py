"""An adjusted posterior seen as posteriors of the exposure alone, one for each level of `by`."""

from collections.abc import Mapping
from copy import copy
from dataclasses import replace
from typing import Any, Self

import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.additive.adjusted import LEVEL_RATIO
from bnpclass.additive.standardized import StandardizedFamily
from bnpclass.base.messages import mention
from bnpclass.graph.counts import CountTable
from bnpclass.inference.infer import infer
from bnpclass.inference.posterior import Posterior
from bnpclass.inference.settings import Settings
from bnpclass.inputs.columns import column_names, listing
from bnpclass.inputs.covariates import Covariate
from bnpclass.inputs.roles import Roles
from bnpclass.priors.adjusted import exposure_only
from bnpclass.priors.alternatives import alternatives
from bnpclass.priors.prior import Prior
from bnpclass.results.levels import common_levels, level_labels
from bnpclass.results.statements import contrast as contrasts
from bnpclass.results.statements import sensitivity as refits
from bnpclass.results.views import Views, has_data


class Standardized(Views):
    """The standardized curves of a fit. Without `by` there is one, whose label is empty."""

    def __init__(self, posterior: Posterior) -> None:
        super().__init__(posterior)
        self.family = StandardizedFamily.of(posterior.family)
        self.whole: Any = posterior.family
        self.recipe, self.roles = self.family.whole, self.family.whole.roles
        self.name = next((column.name for column in self.roles.playing("by")), None)
        self.is_curved = self.recipe.is_curved and self.family.is_line
        levels = enumerate(self.roles.levels) if self.name else [(None, "")]
        self.views = {label: self._view(level) for level, label in levels}

    def select(self, label: Any) -> Self:
        one, key = copy(self), self.find(label)
        one.views = {key: self.views[key]}
        return one

    def points(self, x: Any) -> np.ndarray:
        if x is None and not self.is_curved and self.roles.columns[0].kind != "category":
            return np.unique(self.posterior.observations.x[:, :1], axis=0)
        return super().points(x)

    def shown_levels(self) -> tuple[np.ndarray, list[str]]:
        """Return the most frequent values of an exposure that has only levels, and their labels."""
        exposure = self.roles.columns[0]
        if exposure.kind != "category":
            return (x := self.points(None)), self.roles.format(x)
        x = exposure.from_codes(common_levels(self.posterior.observations, 0))
        return x, list(level_labels(exposure, x))

    def of_rows(self, x: Any) -> Views:
        """Refuse values of the exposure alone, which could be mistaken for one row."""
        names, risk = self.roles.names, self.likelihood.risk_name
        is_labelled = isinstance(x, pd.Series) and names[0] in x.index.tolist()
        is_vector = column_names(x) is None and np.ndim(x) < 2 and not is_labelled
        if x is not None and is_vector and len(names) > 1:
            raise ValueError(
                f"A row's own {risk} needs a table with the columns {listing(names, 40)}. For the "
                f"standardized {risk} at values of {names[0]!r}, use curve()."
            )
        return Views(self.posterior)

    def require_curve(self, purpose: str) -> Self:
        if not self.is_curved:
            raise ValueError(
                f"{purpose} needs an exposure of numbers or dates with three or more values. "
                f"Compare the levels of {self.roles.names[0]!r} with contrast()."
            )
        return self

    def with_support(self, result: xr.Dataset, x: np.ndarray) -> xr.Dataset:
        if self.name is None:
            return result
        flags = self.each(lambda view: xr.DataArray(has_data(view, x), dims="point"))
        return result.assign_coords(
            has_data=(next(iter(result.values())).dims[:2], flags.to_numpy())
        )

    def pooled(self) -> Posterior:
        """Return the first curve with the rows of all levels."""
        data = exposure_only(self.posterior.observations, self.roles)
        return replace(self.first, observations=data)

    def cluster_spreads(self) -> list[tuple[Covariate, np.ndarray]]:
        """Return each grouping, with draws of the standard deviation of its effects.

        That includes the part of them which goes with the clusters' means.
        """
        variances = self.recipe.cluster_variances(self.posterior.draws, is_new=False)
        return list(zip(self.recipe.groupings, map(np.sqrt, variances), strict=True))

    def contrast_in(
        self, view: Posterior, a: np.ndarray, b: np.ndarray, kind: str | None, ci_prob: float
    ) -> pd.DataFrame:
        """Add the likelihood's own ratio within like rows, which standardizing would dilute."""
        ratio = self.likelihood.ratio_name
        linked = f"conditional_{ratio}" if ratio in self.likelihood.measures else ratio
        return contrasts.contrast(view, a, b, kind, ci_prob, linked)

    def sensitivity(self, priors: Mapping[str, Prior] | None) -> dict[str, refits.Sensitivity]:
        for prior in priors.values() if isinstance(priors, Mapping) else ():
            if type(prior) is not type(self.posterior.prior):
                raise ValueError(mention("The priors of an adjusted fit must be {Piecewise()}."))
        if priors is None and not self.recipe.is_curved:
            raise ValueError(
                f"{self.roles.names[0]!r} has only levels, whose effects get a wide prior and no "
                "pieces, so there is no other prior to try."
            )
        priors = alternatives(self.posterior.prior) if priors is None else priors
        others = [(n, Standardized(p), ok) for n, p, ok in refits.refit_all(self.posterior, priors)]
        return {
            label: refits.compare(
                view.observations, ((n, p.views[label], ok) for n, p, ok in others)
            )
            for label, view in self.views.items()
        }

    def crude(self) -> "Standardized | None":
        """Fit the same model without its adjusters. None if that is this fit.

        Clusters and the offset stay, since they say how the data vary and are no confounders.
        Without its clusters, a curve would spend all its pieces, slowly, on their scatter.
        """
        roles, data = self.roles, self.posterior.observations
        if not roles.playing("adjust"):
            return None
        pairs = zip(roles.columns, roles.roles, strict=True)
        columns, parts = zip(*(pair for pair in pairs if pair[1] != "adjust"), strict=True)
        x = np.ascontiguousarray(np.delete(data.x, roles.features("adjust"), axis=1))
        data = replace(data, x=x, covariates=replace(roles, columns=columns, roles=parts))
        settings = self.posterior.settings or Settings(random_seed=0)
        # Half the draws place a dashed line well enough.
        settings = replace(settings, progressbar=False, draws=-(-self.posterior.shape[1] // 2))
        return Standardized(infer(self.posterior.prior, data, settings))

    def _view(self, level: int | None) -> Posterior:
        posterior, family = self.posterior, self.family
        data, count_prior = exposure_only(posterior.observations, self.roles), posterior.count_prior
        if level is not None:
            data = data.take(posterior.observations.x[:, self.roles.features("by")[level]] > 0)
            count_prior = _with_level_pieces(count_prior, family.capacity + 2)
        if not self.recipe.is_curved:
            count_prior = CountTable(np.zeros(1), "no pieces")
        constants = {name: posterior.derived[name] for name in ("alpha", "beta")}
        return replace(
            posterior,
            family=family,
            observations=data,
            count_prior=count_prior,
            names=(),
            derived=constants | family.curve_draws(posterior.draws, level),
        )


def views_of(posterior: Posterior) -> Views:
    """Return the curves that a fit speaks of."""
    is_adjusted = isinstance(posterior.observations.covariates, Roles)
    return Standardized(posterior) if is_adjusted else Views(posterior)


def require_adjusted(views: Views, purpose: str) -> Standardized:
    """Refuse `purpose` for a fit that has no roles."""
    if not isinstance(views, Standardized):
        raise ValueError(mention("{} needs a fit with {adjust=} or {groups=}.", purpose))
    return views


def _with_level_pieces(shared: CountTable, length: int) -> CountTable:
    """Return the prior of the count of the shared pieces and one level's together."""
    own = CountTable.geometric(0, 1 - LEVEL_RATIO)
    with np.errstate(divide="ignore"):
        table = np.log(np.convolve(np.exp(shared.head(length)), np.exp(own.head(length))))
    return CountTable(table[:length], f"{shared.description}, plus {own.description}")
