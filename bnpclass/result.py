"""`Fit`, the one object that users hold. Each method calls a function of the posterior."""

import os
import warnings
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from matplotlib.axes import Axes

from bnpclass.base.pickling import PickledByName
from bnpclass.horizons import with_horizon
from bnpclass.inference.models import rebuild_model
from bnpclass.inference.pickles import from_state, to_state
from bnpclass.inference.posterior import Posterior
from bnpclass.inference.storage import save_posterior
from bnpclass.inference.user_models import read_posterior
from bnpclass.inputs.observations import Observations
from bnpclass.plots.kinds import choose_kind, draw, with_ci_prob
from bnpclass.plots.prediction import is_of_predictions, plot_predictions
from bnpclass.predictions import Predictions
from bnpclass.report.overview import overview_html, overview_text
from bnpclass.report.page import write_report
from bnpclass.report.subject import Subject
from bnpclass.results import curves, diagnostics, export, figures, predictive
from bnpclass.results.adjusted.loo import cross_validate
from bnpclass.results.adjusted.standardized import views_of
from bnpclass.results.views import Views, class_labels
from bnpclass.statements import Statements


class Fit(Statements, Predictions, PickledByName):
    """A posterior for f(x), the mean of y given x, from `fit`, `load` or `Fit.from_model`.

    Points `x` are given as they were to `fit`: numbers, dates, or a table whose columns are matched
    by name. With ``metric="precomputed"`` they are distances to the training points. Intervals are
    equal-tailed, with probability `ci_prob`: by default that given to `fit`, or else 0.9.

    In an adjusted fit, points are values of the exposure and f is standardized over the rows.
    Several classes, or `by`, add a dimension or an index level to results.

    In a survival fit, f is the risk by a time. Its methods take that as `horizon`, in the units of
    `time`, and by default use the one that the printed fit names.
    """

    def __init__(self, posterior: Posterior, model: pm.Model | None = None) -> None:
        self._posterior = posterior
        self._model: pm.Model | bytes | None = model

    def __getstate__(self) -> dict[str, Any]:
        added = {k: v for k, v in vars(self).items() if k[0] != "_" and not hasattr(Fit, k)}
        return added | {"_saved": to_state(self._posterior, self._model)}

    def __setstate__(self, state: dict[str, Any]) -> None:
        vars(self).update(state)
        if "_saved" in state:  # an older pickle holds the attributes themselves
            self._posterior, self._model = from_state(vars(self).pop("_saved"))
        elif self._posterior.can_rebuild_model:
            self._model = None

    @cached_property
    def _views(self) -> Views:
        return views_of(self._posterior)

    @classmethod
    def from_model(cls, model: pm.Model, idata: Any, *, name: str | None = None) -> "Fit":
        """Wrap a model of your own and its trace. `name` picks one of several terms.

        For a term from `prior`, results are on the scale of that term, without your intercept.

        Examples
        --------
        >>> with pm.Model() as model:
        ...     bnp.StepFunction().likelihood("y", x, y)
        ...     idata = pm.sample()
        >>> fit = bnp.Fit.from_model(model, idata)
        """
        result = cls(read_posterior(model, idata, name), model)
        for message in result.warnings:
            warnings.warn(message, stacklevel=2)
        return result

    @property
    def idata(self) -> xr.DataTree:
        """The trace and the data as PyMC lays them out. For ArviZ, see `to_arviz`."""
        return self._posterior.idata

    @property
    def model(self) -> pm.Model:
        """The PyMC model. That of `fit` has its data in `x`, `successes` and `trials`."""
        if self._model is None:
            self._model = rebuild_model(self._posterior)
        elif isinstance(self._model, bytes):
            self._model = cloudpickle.loads(self._model)
        return self._model

    @property
    def observations(self) -> Observations:
        """The checked data, with the label that counted as 1 in `positive`."""
        return self._posterior.observations

    @property
    def classes(self) -> tuple[Any, ...]:
        """The outcome's labels, in the order of `predict`'s columns. Of two, the event is last."""
        return class_labels(self.observations)

    @cached_property
    def warnings(self) -> list[str]:
        """What was warned about when the fit was made. A healthy fit has nothing here."""
        return diagnostics.advice(self._posterior) + diagnostics.problems(self._posterior)

    @property
    def log_evidence(self) -> float:
        """For exact fits, the log probability of the 0/1 sequence: no binomial coefficients."""
        if self._posterior.solution is None:
            raise ValueError("Only exact fits have a log evidence. Fit again with method='exact'.")
        return self._posterior.solution.log_evidence

    @with_horizon
    def predict(self, x: Any) -> np.ndarray:
        r"""Return the posterior mean of f.

        Beyond the domain, `Piecewise` goes on with its slope and other priors stay level.
        Several `classes` get a column each. An adjusted fit takes whole rows here, and averages
        over a new cluster.

        Examples
        --------
        >>> fit.predict([0.0, 1.0])
        """
        self._posterior.require_level("predict()")
        rows = self._views.of_rows(x).by_level().first
        return curves.mean(rows, rows.observations.covariates.encode(x))

    @with_horizon
    def curve(
        self, x: Any = None, ci_prob: float | None = None, *, standardize: bool = True
    ) -> xr.Dataset:
        """Return `mean`, `lower` and `upper` of f at each point. The band is pointwise.

        By default the points are a grid for one covariate, and otherwise the training data.
        With `standardize=False`, an adjusted fit takes whole rows and gives their own means. With
        `by`, the coordinate `has_data` is false beyond the values of x that a level has.

        Examples
        --------
        >>> fit.curve(ci_prob=0.95).to_dataframe()
        """
        self._posterior.require_level("curve()")
        ci_prob = self._posterior.ci_prob(ci_prob)
        views = self._views if standardize else self._views.of_rows(x)
        points = views.points(x)
        return views.with_support(views.by_level().each(curves.curve, points, ci_prob), points)

    @with_horizon
    def draws(self, x: Any = None, *, standardize: bool = True) -> xr.DataArray:
        """Return sampled curves: f over `chain`, `draw` and `point`, with points as in `curve`.

        Examples
        --------
        >>> (fit.draws([0.5]) > 0.7).mean()
        """
        self._posterior.require_level("draws()")
        views = self._views if standardize else self._views.of_rows(x)
        return views.by_level().each(curves.curve_draws, views.points(x))

    def posterior_predictive(self, *, random_seed: Any = None) -> xr.DataTree:
        """Add `posterior_predictive` and `log_likelihood` to `idata`, and return it.

        Each holds a number per draw and row. By default the seed follows that of the fit.
        With `weights`, the result is a copy of `idata` in which each row is repeated.

        Examples
        --------
        >>> arviz_plots.plot_ppc_pava(fit.posterior_predictive())
        """
        return predictive.add_posterior_predictive(self._posterior, random_seed)

    def to_arviz(self, x: Any = None, *, random_seed: Any = None) -> xr.DataTree:
        """Return the quantities that a reader can interpret, as a tree for any ArviZ function.

        `posterior` has the curve at the points `x`, by default a few, the count, an adjusted fit's
        log ratios, coefficients and clusters' sd, and the variables of a model of your own. What
        would take it past ArviZ's 40 panels goes in `posterior_rest`.

        `observed_data`, `posterior_predictive` and `log_likelihood` serve the predictive checks,
        `loo` and `compare`. On large data the last two have thinned draws.

        Examples
        --------
        >>> az.plot_forest(fit.to_arviz([20, 30, 40]))
        """
        model = None if self._model is None else self.model
        return export.to_arviz(self._views, x, model, random_seed)

    def loo(self, *, leave_out: str | None = None) -> Any:
        r"""Return ArviZ's `ELPDData` for leaving out one row at a time.

        .. math::

            p(y_i \mid y_{-i})^{-1} = E\left[p(y_i \mid \text{partition}, y_{-i})^{-1} \mid y\right]

        Integrating the heights out makes this steadier than `az.loo` on `idata`. `leave_out` is
        "rows", or names a column of `groups` whose clusters are left out whole. Matched sets are
        left out whole. In a survey, each row's score has its weight.

        Examples
        --------
        >>> arviz_stats.compare({"steps": fit.loo(), "smooth": other.loo()})
        """
        return cross_validate(self._views, leave_out)

    @with_horizon
    def summary(self, *, ci_prob: float | None = None) -> pd.DataFrame:
        """Return ArviZ's summary of the count, the log likelihood and f at fixed points."""
        ci_prob = self._posterior.ci_prob(ci_prob)
        return diagnostics.summary(self._posterior, ci_prob)

    @with_horizon
    def plot(
        self, ax: Axes | None = None, *, kind: str | None = None, label: Any = None, **options: Any
    ) -> Any:
        """Draw the main figure, or another `kind`, and return its axes: an array for panels.

        For one covariate the main figure has the mean, its band, observed rates and a rug, and it
        shades stretches without data. For two it is the mean surface and its uncertainty, and for
        more it is partial dependence.

        Parameters
        ----------
        ax : Axes or array of Axes, optional
        kind : str, optional
            "count", "calibration" or "sensitivity" for any fit; "curve", "effect", "draws",
            "decomposition", "jumps", "evidence" or "evidence_surface" for one covariate; "surface",
            "partitions", "relevance", "importance" or "partial_dependence" for several; "embedding"
            for distances; "coefficients" or "difference" for an adjusted fit. "survival" draws the
            risk against time at the points `x`. "roc", "reliability" and "decision" take `data` as
            `validate` does, and "explanation" takes a `row`.
        label : optional
            One class, or one level of `by`, to draw alone. A surface of classes needs one.
        **options
            Those of the kind, such as `ci_prob` or the effect's `reference`. `crude=True` adds the
            unadjusted curve, and ``scale="link"`` draws a curve or partial dependence on the link
            scale.

        Examples
        --------
        >>> fit.plot(ci_prob=0.95).set_title("Uptake")
        >>> fit.plot(kind="effect", reference=0)
        """
        if is_of_predictions(kind, options):
            return plot_predictions(self._views, kind, ax, label, **options)
        views = self._views if label is None else self._views.select(label)
        kind = choose_kind(views, kind, ax)
        options = with_ci_prob(kind, options, self._posterior.ci_prob())
        return draw(views, kind, ax, figures.prepare(views, kind, **options))

    @with_horizon
    def report(
        self,
        path: str | os.PathLike[str],
        *,
        ci_prob: float | None = None,
        sensitivity: bool = True,
    ) -> None:
        """Write one HTML file that needs no network: finding, figures, checks and settings.

        Parameters
        ----------
        path : str or path
        ci_prob : float, optional
            The probability of every interval and band. By default it is that of the fit.
        sensitivity : bool, default True
            Whether to fit again under other priors, which takes most of the time.

        Examples
        --------
        >>> fit.report("report.html", ci_prob=0.95, sensitivity=False)
        """
        ci_prob = self._posterior.ci_prob(ci_prob)
        write_report(Subject(self._views, self.warnings, ci_prob, sensitivity), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file for `load`. If that fails, an earlier file stays whole."""
        save_posterior(self._posterior, path)

    def __repr__(self) -> str:
        return overview_text(self._views, self.warnings)

    def _repr_html_(self) -> str:
        return overview_html(self._views, self.warnings)
