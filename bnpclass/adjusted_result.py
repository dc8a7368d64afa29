"""The `Fit` that `adjust`, `by`, `groups` or `offset` give. `Fit` documents each method."""

from collections.abc import Callable, Mapping
from functools import cached_property, wraps
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bnpclass.inference.posterior import CI_PROB, Posterior
from bnpclass.inputs.columns import column_names, listing
from bnpclass.plots.adjusted import plot
from bnpclass.priors.prior import Prior
from bnpclass.result import Fit
from bnpclass.results import curves
from bnpclass.results.adjusted.coefficients import coefficients
from bnpclass.results.adjusted.difference import difference
from bnpclass.results.adjusted.loo import adjusted_loo
from bnpclass.results.adjusted.scatter import absorbed_scatter
from bnpclass.results.adjusted.standardized import Standardized
from bnpclass.results.figures import prepare_adjusted


def _for_each_curve(method: Callable[..., Any], needs_shape: bool = True) -> Any:
    """Turn a method of `Fit` into one that applies to each standardized curve."""

    @wraps(method)
    def standardized(self: "AdjustedFit", *arguments: Any, **options: Any) -> Any:
        if needs_shape:
            self._curves.require_curve(f"{method.__name__}()")
        return self._curves.each(lambda view: method(Fit(view), *arguments, **options))

    return standardized


class AdjustedFit(Fit):
    """A `Fit` whose statements take the exposure alone and are standardized over the rows.

    With `by`, their results gain that dimension or index level. `predict` takes whole rows.
    """

    _posterior: Posterior

    def __getstate__(self) -> dict[str, Any]:
        return {name: item for name, item in super().__getstate__().items() if name != "_curves"}

    @cached_property
    def _curves(self) -> Standardized:
        return Standardized(self._posterior)

    @cached_property
    def warnings(self) -> list[str]:
        return absorbed_scatter(self._posterior) + super().warnings

    def predict(self, x: Any) -> np.ndarray:
        """Return each row's own risk, from all of its columns. A new cluster is averaged over."""
        return super().predict(self._whole_rows(x))

    def curve(
        self, x: Any = None, ci_prob: float = CI_PROB, *, standardize: bool = True
    ) -> xr.Dataset:
        """Return the standardized risk at values of the exposure, or else whole rows' own."""
        if not standardize:
            return super().curve(self._whole_rows(x), ci_prob)
        points = self._curves.points(x)
        return self._curves.each(lambda view: curves.curve(view, points, ci_prob))

    def draws(self, x: Any = None, *, standardize: bool = True) -> xr.DataArray:
        """Return draws of the standardized risk, or else of whole rows' own."""
        if not standardize:
            return super().draws(self._whole_rows(x))
        points = self._curves.points(x)
        return self._curves.each(lambda view: curves.curve_draws(view, points))

    count_probabilities = _for_each_curve(Fit.count_probabilities, needs_shape=False)
    decomposition = _for_each_curve(Fit.decomposition)
    jump_probabilities = _for_each_curve(Fit.jump_probabilities)
    thresholds = _for_each_curve(Fit.thresholds)
    crossing = _for_each_curve(Fit.crossing)

    def contrast(
        self, a: Any, b: Any, *, kind: str | None = None, ci_prob: float = CI_PROB
    ) -> pd.DataFrame:
        return self._curves.contrast(a, b, kind, ci_prob)

    def coefficients(self, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        return coefficients(self._curves, ci_prob)

    def difference(self, a: Any, b: Any, x: Any = None, *, ci_prob: float = CI_PROB) -> xr.Dataset:
        self._curves.require_by("difference()")
        return difference(self._curves, a, b, x, ci_prob)

    def sensitivity(self, *, priors: Mapping[str, Prior] | None = None) -> pd.DataFrame:
        results = self._curves.sensitivity(priors)
        return self._curves.stack({level: result.table for level, result in results.items()})

    def loo(self, *, leave_out: str | None = None) -> Any:
        """Return `ELPDData` for leaving out "rows", or the clusters of a column of `groups`."""
        return adjusted_loo(self._curves, leave_out)

    def plot(self, ax: Axes | None = None, *, kind: str | None = None, **options: Any) -> Any:
        """Draw the standardized curves, with the crude ones if `crude=True`, or another `kind`.

        The kinds are "curve", "difference", "coefficients", "calibration", "sensitivity", "count",
        "draws", "decomposition" and "jumps".
        """
        if kind == "calibration" or isinstance(ax, str):
            return super().plot(ax, kind=kind, **options)
        kind = kind or "curve"
        return plot(self._curves, kind, ax, prepare_adjusted(self._curves, kind, options))

    def _whole_rows(self, x: Any) -> Any:
        """Refuse values of the exposure alone, which could be mistaken for one row."""
        names = self.observations.covariates.names
        is_labelled = isinstance(x, pd.Series) and names[0] in x.index.tolist()
        is_vector = column_names(x) is None and np.ndim(x) < 2 and not is_labelled
        if x is not None and is_vector and len(names) > 1:
            raise ValueError(
                f"A row's own risk needs a table with the columns {listing(names, 40)}. For the "
                f"standardized risk at values of {names[0]!r}, use curve()."
            )
        return x
