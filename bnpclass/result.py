"""`Fit`, the one object that users hold. Each method calls a function of the posterior."""

import os
import warnings
from collections.abc import Mapping
from functools import cached_property
from typing import Any

import cloudpickle
import numpy as np
import pandas as pd
import pymc as pm
import xarray as xr
from matplotlib.axes import Axes

from bnpclass.base.pickling import PickledByName
from bnpclass.inference.models import rebuild_model
from bnpclass.inference.pickles import from_state, to_state
from bnpclass.inference.posterior import CI_PROB, Posterior
from bnpclass.inference.storage import save_posterior
from bnpclass.inference.user_models import read_posterior
from bnpclass.inputs.observations import Observations
from bnpclass.plots.kinds import choose_kind, draw
from bnpclass.priors.prior import Prior
from bnpclass.report.overview import overview_html, overview_text
from bnpclass.report.page import write_report
from bnpclass.report.subject import Subject
from bnpclass.results import curves, dependence, diagnostics, figures, importance, predictive
from bnpclass.results.adjusted.coefficients import coefficients
from bnpclass.results.adjusted.difference import difference, require_by
from bnpclass.results.adjusted.loo import cross_validate
from bnpclass.results.adjusted.standardized import require_adjusted, views_of
from bnpclass.results.statements import counts, crossing, forms, thresholds
from bnpclass.results.views import Views, class_labels


class Fit(PickledByName):
    """A posterior for f(x), the mean of y given x, from `fit`, `load` or `Fit.from_model`.

    Points `x` are given as they were to `fit`: numbers, dates, or a table whose columns are matched
    by name. With ``metric="precomputed"`` they are distances to the training points. Intervals are
    equal-tailed, with probability `ci_prob`.

    In an adjusted fit, points are values of the exposure and f is standardized over the rows.
    Several classes, or `by`, add a dimension or an index level to results.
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
        """The trace and the data, for ArviZ."""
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

    def predict(self, x: Any) -> np.ndarray:
        r"""Return the posterior mean of f.

        Beyond the domain, `Piecewise` goes on with its slope and other priors stay level.
        Several `classes` get a column each. An adjusted fit takes whole rows here, and averages
        over a new cluster.

        Examples
        --------
        >>> fit.predict([0.0, 1.0])
        """
        rows = self._views.of_rows(x).posterior
        return curves.mean(rows, rows.observations.covariates.encode(x))

    def curve(
        self, x: Any = None, ci_prob: float = CI_PROB, *, standardize: bool = True
    ) -> xr.Dataset:
        """Return `mean`, `lower` and `upper` of f at each point. The band is pointwise.

        By default the points are a grid for one covariate, and otherwise the training data.
        With `standardize=False`, an adjusted fit takes whole rows and gives their own means.

        Examples
        --------
        >>> fit.curve(ci_prob=0.95).to_dataframe()
        """
        views = self._views if standardize else self._views.of_rows(x)
        return views.each(curves.curve, views.points(x), ci_prob)

    def draws(self, x: Any = None, *, standardize: bool = True) -> xr.DataArray:
        """Return sampled curves: f over `chain`, `draw` and `point`, with points as in `curve`.

        Examples
        --------
        >>> (fit.draws([0.5]) > 0.7).mean()
        """
        views = self._views if standardize else self._views.of_rows(x)
        return views.each(curves.curve_draws, views.points(x))

    def count_probabilities(self) -> xr.DataArray:
        """Return P(count = k | data), indexed by k, with P(count = k) as the coordinate `prior`.

        The count is `n_jumps`, `depth` or `n_cells`. On a smooth truth it grows with the data.
        """
        return self._views.each(counts.count_probabilities)

    def log_evidence_by_count(self, *, max_count: int = 30, sizes: Any = None) -> xr.DataArray:
        """Return the exact log p(y | count = m) for m up to `max_count`, whatever its prior.

        With `sizes`, return the surface over m and n, for the first n rows of the data.

        Examples
        --------
        >>> fit.log_evidence_by_count(sizes=[64, 256, 1024])
        """
        return counts.log_evidence_by_count(self._posterior, max_count, sizes)

    def decomposition(self, x: Any = None) -> xr.Dataset:
        r"""Return the `mean` curve given each count, and the count's `probability`, from the draws.

        .. math:: E(f \mid y) = \sum_m P(M = m \mid y) \, E(f \mid y, M = m)
        """
        views = self._views.require_curve("decomposition()")
        return views.each(counts.decomposition, views.points(x))

    def jump_probabilities(self, *, bins: int = 100) -> xr.Dataset:
        """Return the posterior and prior probability of a jump in each of `bins` equal bins."""
        return self._views.require_curve("jump_probabilities()").each(
            counts.jump_probabilities, bins
        )

    def forms(self) -> pd.Series:
        """For `Piecewise`, return P(form | data) for each of five forms, which sum to one.

        They are "no change", "straight line", "smooth curve", "kink" and "jump". A drawn curve
        goes by its sharpest part.

        Examples
        --------
        >>> fit.forms()["jump"]
        """
        return self._views.require_curve("forms()").each(forms.forms)

    def thresholds(
        self, *, ci_prob: float = CI_PROB, min_probability: float = thresholds.MIN_PROBABILITY
    ) -> pd.DataFrame:
        """Return a row per probable jump or bend.

        `kind` is "jump", "ramp", "bend" or "kink", which is a bend with an established corner. A
        bend is the place c in :math:`a + b x + d (x - c)_+`, fitted to each drawn curve on the link
        scale. Step functions list only jumps, and under `StepFunction` a slope gives them too.

        Returns
        -------
        pandas.DataFrame
            The `location` and its interval, the posterior and prior probability, events and trials
            on either side, the change in rate, and a bend's `slope_before` and `slope_after`.
        """
        views = self._views.require_curve("thresholds()")
        return views.each(thresholds.thresholds, ci_prob=ci_prob, min_probability=min_probability)

    def contrast(
        self, a: Any, b: Any, *, kind: str | None = None, ci_prob: float = CI_PROB
    ) -> pd.DataFrame:
        """Compare the rate at `a` with that at `b`. Over a set of points, the rate is f's average.

        Returns
        -------
        pandas.DataFrame
            A row each for "difference" and the likelihood's ratios, such as "odds_ratio", or for
            `kind` alone, with the `median`, `lower`, `upper` and, for the difference, `mean`.
            `probability_greater` is P(a > b), and `probability_equal` that of the same rate, as
            within one cell. An adjusted fit adds the conditional ratio, within like rows.

        Examples
        --------
        >>> fit.contrast([1.0, 2.0], 0.0)
        """
        return self._views.contrast(a, b, kind, ci_prob)

    def crossing(
        self,
        p: Any = 0.5,
        *,
        direction: str | None = None,
        relative: bool = False,
        ci_prob: float = CI_PROB,
    ) -> pd.DataFrame:
        """Return where the curve reaches `p` within the range of the data, as for an ED50.

        A draw may cross several times. Its main crossing is the one that leaves the fewest observed
        values on the wrong side of `p`. The location is summarized over the draws that cross in
        `direction`, "increasing" or "decreasing", by default the more probable.

        With `relative`, `p` is the share of the way from the curve's value at the least x to its
        value at the greatest, as for an EC50 between a baseline and a plateau.

        Returns
        -------
        pandas.DataFrame
            A row per `p`: the `median`, an interval from `lower` to `upper`, and the
            probabilities of no crossing, of several, and of one the opposite way only. Steps and
            ranks cannot locate between observed values, so their interval is widened to those.

        Examples
        --------
        >>> fit.crossing([0.5, 0.75])
        """
        views = self._views.require_curve("crossing()")
        return views.each(crossing.crossing, p, direction, ci_prob, relative)

    def coefficients(self, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """For a fit with `adjust` or `groups`, return the adjusters' effects and the clusters' sd.

        Returns
        -------
        pandas.DataFrame
            A row per term, with the `mean`, `sd`, `lower` and `upper` of its log ratio, and the
            ratio, such as `odds_ratio`, with its interval. A number's is its average slope per
            unit, and a category's is against its first level. A `note` marks what needs care.

        Examples
        --------
        >>> bnp.fit("dose", "cured", data=frame, adjust="age", groups="clinic").coefficients()
        """
        return coefficients(require_adjusted(self._views, "coefficients()"), ci_prob)

    def difference(self, a: Any, b: Any, x: Any = None, *, ci_prob: float = CI_PROB) -> xr.Dataset:
        """For a fit with `by`, return the curve of level `a` minus that of level `b`.

        Both are standardized over all rows, so the adjusters do not confound their difference.

        Returns
        -------
        xarray.Dataset
            `mean`, `lower`, `upper` and `probability_greater` at each point, and one number,
            `probability_shapes_differ`: that the log odds are not parallel, from even prior odds.

        Examples
        --------
        >>> bnp.fit("dose", "cured", data=frame, by="sex").difference("female", "male")
        """
        views = require_by(self._views, "difference()")
        return difference(views, a, b, views.points(x), ci_prob)

    def importance(self, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        r"""Return how much each covariate matters, and each pair among the eight that matter most.

        A covariate's importance is the mean change in a row's probability when it takes that
        covariate from another row, :math:`x'`:

        .. math:: I_j = E\,|f(x) - f(x'_j, x_{-j})|

        A pair's is the mean error that comes of adding their two effects on the log odds. With
        several classes, a change is the probability that passes from some classes to others.

        Returns
        -------
        pandas.DataFrame
            A row per covariate (`order` 1) and per pair (`order` 2), with the `mean`, `lower` and
            `upper`. Importance cannot be negative, so judge whether there is an effect at all by
            `probability`: that the changes go the way of their posterior mean.

        Examples
        --------
        >>> fit.importance().query("probability > 0.975")
        """
        return importance.importance(self._posterior, ci_prob)

    def dependence(
        self, column: Any, *, values: Any = None, ci_prob: float = CI_PROB
    ) -> pd.DataFrame:
        r"""Return the mean rate if a covariate, or a list of two, had each value in every row.

        .. math:: \bar f_j(v) = \frac{1}{n} \sum_i f(v, x_{i,-j})

        By default `values` are the levels or some quantiles, and "missing" if it occurred. For a
        pair, give a list for each. The average is estimated from a sample of rows and of draws.

        Returns
        -------
        pandas.DataFrame
            The `mean`, `lower` and `upper`, indexed by value and, if there are several, by class.

        Examples
        --------
        >>> fit.dependence(["age", "sex"], values=[[20, 40, 60], None])
        """
        return dependence.dependence(self._posterior, column, values, ci_prob)

    def sensitivity(self, *, priors: Mapping[str, Prior] | None = None) -> pd.DataFrame:
        """Fit again under other priors, and return how far the answer moves.

        By default these have a lighter and a heavier prior on the count, centered heights and the
        other scale. Or give your own `priors`, by label.

        Returns
        -------
        pandas.DataFrame
            A row per prior: the mean and largest absolute change of the mean curve at observed
            points, the mean count, the log evidence where it can be computed exactly, and whether
            the fit converged.
        """
        results = self._views.sensitivity(priors)
        return self._views.stack({label: result.table for label, result in results.items()})

    def posterior_predictive(self, *, random_seed: Any = None) -> xr.DataTree:
        """Add `posterior_predictive` and `log_likelihood` to `idata`, and return it.

        Each holds a number per draw and row. By default the seed follows that of the fit.
        With `weights`, the result is a copy of `idata` in which each row is repeated.

        Examples
        --------
        >>> arviz_plots.plot_ppc_pava(fit.posterior_predictive())
        """
        return predictive.add_posterior_predictive(self._posterior, random_seed)

    def loo(self, *, leave_out: str | None = None) -> Any:
        r"""Return ArviZ's `ELPDData` for leaving out one row at a time.

        .. math::

            p(y_i \mid y_{-i})^{-1} = E\left[p(y_i \mid \text{partition}, y_{-i})^{-1} \mid y\right]

        Integrating the heights out makes this steadier than `az.loo` on `idata`. `leave_out` is
        "rows", or names a column of `groups` whose clusters are left out whole.

        Examples
        --------
        >>> arviz_stats.compare({"steps": fit.loo(), "smooth": other.loo()})
        """
        return cross_validate(self._views, leave_out)

    def summary(self, *, ci_prob: float = CI_PROB) -> pd.DataFrame:
        """Return ArviZ's summary of the count, the log likelihood and f at fixed points."""
        return diagnostics.summary(self._posterior, ci_prob)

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
            "count", "calibration" or "sensitivity" for any fit; "curve", "draws", "decomposition",
            "jumps", "evidence" or "evidence_surface" for one covariate; "surface", "partitions",
            "relevance", "importance" or "partial_dependence" for several; "embedding" for
            distances; "coefficients" or "difference" for an adjusted fit.
        label : optional
            One class, or one level of `by`, to draw alone. A surface of classes needs one.
        **options
            Those of the kind, such as `ci_prob`. `crude=True` adds the unadjusted curve.

        Examples
        --------
        >>> fit.plot(ci_prob=0.95).set_title("Uptake")
        """
        views = self._views if label is None else self._views.select(label)
        kind = choose_kind(views, kind, ax)
        return draw(views, kind, ax, figures.prepare(views, kind, **options))

    def report(
        self, path: str | os.PathLike[str], *, ci_prob: float = CI_PROB, sensitivity: bool = True
    ) -> None:
        """Write one HTML file that needs no network: finding, figures, checks and settings.

        Parameters
        ----------
        path : str or path
        ci_prob : float, default 0.9
            The probability of every interval and band.
        sensitivity : bool, default True
            Whether to fit again under other priors, which takes most of the time.

        Examples
        --------
        >>> fit.report("report.html", ci_prob=0.95, sensitivity=False)
        """
        write_report(Subject(self._views, self.warnings, ci_prob, sensitivity), path)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write one netCDF file for `load`. If that fails, an earlier file stays whole."""
        save_posterior(self._posterior, path)

    def __repr__(self) -> str:
        return overview_text(self._views, self.warnings)

    def _repr_html_(self) -> str:
        return overview_html(self._views, self.warnings)
