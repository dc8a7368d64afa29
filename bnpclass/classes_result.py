"""The `Fit` of three or more classes. `Fit` documents each method."""

from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from matplotlib.axes import Axes

from bnpclass.inference.posterior import CI_PROB, Posterior
from bnpclass.result import Fit
from bnpclass.results import classes, curves
from bnpclass.results.statements import contrast, views


class ClassesFit(Fit):
    """A `Fit` whose results gain a dimension or an index level, `class`."""

    _posterior: Posterior

    def predict(self, x: Any) -> np.ndarray:
        """Return the probabilities, with a row per point and a column for each of `classes`."""
        return classes.mean(self._posterior, self.observations.covariates.encode(x))

    def curve(self, x: Any = None, ci_prob: float = CI_PROB) -> xr.Dataset:
        """Return `mean`, `lower` and `upper` over `point` and `class`."""
        return classes.curve(self._posterior, curves.points(self._posterior, x), ci_prob)

    def draws(self, x: Any = None) -> xr.DataArray:
        """Return sampled probabilities over `chain`, `draw`, `point` and `class`."""
        return classes.curve_draws(self._posterior, curves.points(self._posterior, x))

    def decomposition(self, x: Any = None) -> xr.Dataset:
        """Return each class's mean curve given each count."""
        points = curves.points(self._posterior, x)
        parts = [views.decomposition(self._of(label), points) for label in self.classes]
        return xr.concat(parts, pd.Index(self.classes, name="class"), data_vars=["mean"])

    def contrast(
        self, a: Any, b: Any, *, kind: str | None = None, ci_prob: float = CI_PROB
    ) -> pd.DataFrame:
        """Compare each class's probability at `a` with that at `b`."""
        tables = {
            label: contrast.contrast(self._of(label), a, b, kind, ci_prob) for label in self.classes
        }
        return pd.concat(tables, names=["class"])

    def plot(
        self, ax: Axes | None = None, *, kind: str | None = None, label: Any = None, **options: Any
    ) -> Any:
        """Draw all classes, or the one in `label`. A surface needs a label."""
        is_whole = label is None and kind != "surface"
        return Fit(self._posterior if is_whole else self._of(label)).plot(ax, kind=kind, **options)

    def _of(self, label: Any) -> Posterior:
        return classes.for_class(self._posterior, label)
