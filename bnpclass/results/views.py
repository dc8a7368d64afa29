"""A fit's curves by label. A view is a `Posterior` of one curve, which any statement can read."""

import warnings
from collections.abc import Callable, Mapping
from copy import copy
from dataclasses import dataclass, replace
from typing import Any, Self, cast

import numpy as np
import pandas as pd
import xarray as xr

from bnpclass.base.messages import mention
from bnpclass.inference.posterior import Posterior
from bnpclass.inputs.columns import listing
from bnpclass.inputs.labels import find_labels, label_text
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.binomial import Binomial
from bnpclass.likelihoods.ordinal import Ladder, Ordinal
from bnpclass.partitions.family import Draws
from bnpclass.priors.prior import Prior
from bnpclass.results import curves
from bnpclass.results.statements.contrast import contrast, side
from bnpclass.results.statements.sensitivity import Sensitivity, compare, refit_all

_MARGIN = 0.05  # of the range of a view's data


class Views:
    """Posteriors whose results are stacked along `name`. Without one, there is a single view.

    Classes stay together as the outputs of one view, which evaluates them at once, until `split`.
    """

    def __init__(self, posterior: Posterior) -> None:
        self.posterior, self.likelihood = posterior, posterior.likelihood
        self.name: str | None = None
        self.views: dict[Any, Posterior] = {"": posterior}
        self.is_curved = posterior.family.is_line  # whether there is a shape along one covariate

    @property
    def first(self) -> Posterior:
        return next(iter(self.views.values()))

    def pooled(self) -> Posterior:
        """Return the first curve with the rows of all views."""
        return self.first

    def split(self) -> "Views":
        """Return views that have one output each."""
        if curves.n_outputs(self.posterior) == 1:
            return self
        apart, classes = copy(self), self.posterior.observations.classes
        apart.name = "class"
        apart.views = {label: _of_class(self.posterior, k) for k, label in enumerate(classes)}
        return apart

    def by_level(self) -> "Views":
        """Return views that have an output for each level, if the outcome is ordinal."""
        if not isinstance(self.likelihood, Ordinal):
            return self
        levels = copy(self)
        levels.views = {label: _of_levels(view) for label, view in self.views.items()}
        return levels

    def select(self, label: Any) -> "Views":
        """Return the view with one label."""
        apart = self.split()
        return Views(apart.views[apart.find(label)])

    def find(self, label: Any) -> Any:
        """Return the key in `views` that a user's label stands for."""
        if self.name is None:
            raise ValueError(
                mention("label= picks a class, or a level of {by=}. This fit has one curve, so ")
                + "leave it out."
            )
        if label is not None and (place := find_labels([label], self.views)[0]) >= 0:
            return list(self.views)[place]
        raise ValueError(f"Say which {self.name} with label=, one of {listing(self.views, 20)}.")

    def each(self, statement: Callable[..., Any], *arguments: Any, **options: Any) -> Any:
        """Apply a function to each view, and stack the results."""
        views = self.views.items()
        return self.stack({key: statement(view, *arguments, **options) for key, view in views})

    def stack(self, results: dict[Any, Any]) -> Any:
        """Join tables or arrays along a new index level or dimension."""
        first = next(iter(results.values()))
        if self.name is None:
            return first
        if isinstance(first, pd.DataFrame | pd.Series):
            filled = {label: table for label, table in results.items() if len(table)}
            return pd.concat(filled or results, names=[self.name])
        taken = {*first.coords, *first.dims, *getattr(first, "data_vars", ())}
        labels = pd.Index(list(results), name=self.name + "_level" * (self.name in taken))
        return xr.concat(list(results.values()), labels, join="outer", coords="minimal")

    def points(self, x: Any) -> np.ndarray:
        """Encode a user's points. None stands for a grid, or for the data if there is no line."""
        return self.first.grid() if x is None else self.first.observations.covariates.encode(x)

    def of_rows(self, x: Any) -> "Views":
        """Return the view that gives the own means of the rows `x`."""
        return self

    def with_support(self, result: xr.Dataset, x: np.ndarray) -> xr.Dataset:
        """Mark the points at which each of several views has data."""
        return result

    def require_curve(self, purpose: str) -> Self:
        """Refuse a statement about shape, if the views would not refuse it themselves."""
        return self

    def contrast(self, a: Any, b: Any, kind: str | None, ci_prob: float) -> pd.DataFrame:
        """Compare two sets of a user's points in each view."""
        sides = side(self.first, a), side(self.first, b)
        for label, view in self.views.items() if self.name else ():
            if not has_data(view, np.vstack(sides)).all():
                warnings.warn(
                    f"Where {self.name} is {label}, the data do not reach these points. That "
                    "level's contrast rests on the other levels and the prior.",
                    stacklevel=4,
                )
        return self.split().each(self.contrast_in, *sides, kind, ci_prob)

    def contrast_in(
        self, view: Posterior, a: np.ndarray, b: np.ndarray, kind: str | None, ci_prob: float
    ) -> pd.DataFrame:
        """Return one view's part of `contrast`."""
        ratio = view.likelihood.ratio_name
        has_own = ratio is None or ratio in view.likelihood.measures
        return contrast(view, a, b, kind, ci_prob, None if has_own else ratio)

    def sensitivity(self, priors: Mapping[str, Prior] | None) -> dict[Any, Sensitivity]:
        """Fit again under other priors, and compare each view."""
        return {"": compare(self.posterior.observations, refit_all(self.posterior, priors))}


def has_data(view: Posterior, x: np.ndarray) -> np.ndarray:
    """Return which points lie within a view's own values of one covariate, or near their ends."""
    data = view.observations
    seen = data.x[data.trials > 0]
    if not view.family.is_line:
        return np.array([(seen == point).all(axis=1).any() for point in x])
    margin = _MARGIN * np.ptp(seen)
    return x[:, 0] == x[:, 0].clip(seen.min() - margin, seen.max() + margin)


def class_labels(data: Observations) -> tuple[Any, ...]:
    """Return the classes in the order of the results. Of two, the event comes last."""
    if data.labels is not None:
        return data.classes
    if isinstance(data.coding, Ladder):
        return data.coding.levels
    if len(data.classes) == 2:
        is_reversed = label_text(data.classes[0]).casefold() == data.positive.casefold()
        return data.classes[::-1] if is_reversed else data.classes
    usual = {"1": (0, 1), "True": (False, True), "yes": ("no", "yes")}
    return usual.get(data.positive, (f"not {data.positive}", data.positive))


@dataclass(frozen=True)
class _OneOutput:
    """Stands for the family of a posterior, but with one of its outputs as f."""

    whole: Posterior
    index: int

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole.family, name)

    def outputs(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return self.evaluate(draws, x)[:, :, None]

    def evaluate(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        result = np.empty((len(draws[self.count_name]), len(x)))
        for block, f in curves.in_blocks(self.whole, x, draws):
            result[:, block] = f[:, :, self.index]
        return result

    def mean(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        return curves.mean(self.whole, x, draws)[:, self.index]


def _of_class(posterior: Posterior, index: int) -> Posterior:
    """Return the posterior of one class's probability, as if the outcome were it or another."""
    family: Any = _OneOutput(posterior, index)
    data = posterior.observations.for_class(index)
    data = replace(data, labels=None, classes=(), likelihood=Binomial.name)
    return replace(posterior, family=family, observations=data)


@dataclass(frozen=True)
class _Levels:
    """Stands for the family of an ordinal posterior, with each level's probability as an output."""

    whole: Posterior

    def __getattr__(self, name: str) -> Any:
        return getattr(self.whole.family, name)

    def outputs(self, draws: Draws, x: np.ndarray) -> np.ndarray:
        """Moving the intercept by a cutpoint gives the probability of being above that."""
        fixed = draws["fixed_coefficients"]
        is_intercept = np.arange(fixed.shape[1]) == 0
        cutpoints = cast(Ordinal, self.whole.likelihood).given(draws).cutpoints
        moved = (
            draws | {"fixed_coefficients": fixed - np.c_[c] * is_intercept} for c in cutpoints.T
        )
        above = np.stack([self.whole.family.evaluate(each, x) for each in moved], axis=2)
        return -np.diff(above, prepend=1.0, append=0.0).clip(max=0)


def _of_levels(posterior: Posterior) -> Posterior:
    family, data = cast(Any, _Levels(posterior)), posterior.observations
    data = replace(data, labels=data.values, classes=data.coding.levels, values=None, coding=None)
    return replace(posterior, family=family, observations=data)
