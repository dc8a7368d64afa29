"""The methods of `Fit` that state what a posterior shows, as tables and arrays."""

from collections.abc import Mapping
from typing import Any

import pandas as pd
import xarray as xr

from bnpclass.horizons import with_horizon
from bnpclass.inference.posterior import Posterior
from bnpclass.priors.prior import Prior
from bnpclass.results import dependence, importance
from bnpclass.results.adjusted.coefficients import coefficients
from bnpclass.results.adjusted.difference import difference, require_by
from bnpclass.results.adjusted.standardized import require_adjusted
from bnpclass.results.effects import effects
from bnpclass.results.statements import counts, crossing, forms, thresholds
from bnpclass.results.statements.extremes import extreme
from bnpclass.results.views import Views


class Statements:
    """The base of `Fit`, which holds the posterior and its views."""

    _posterior: Posterior

    @property
    def _views(self) -> Views:
        raise NotImplementedError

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

    @with_horizon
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

    @with_horizon
    def thresholds(
        self, *, ci_prob: float | None = None, min_probability: float = thresholds.MIN_PROBABILITY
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
        ci_prob = self._posterior.ci_prob(ci_prob)
        views = self._views.require_curve("thresholds()")
        return views.each(thresholds.thresholds, ci_prob=ci_prob, min_probability=min_probability)

    @with_horizon
    def contrast(
        self, a: Any, b: Any, *, kind: str | None = None, ci_prob: float | None = None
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
        ci_prob = self._posterior.ci_prob(ci_prob)
        return self._views.contrast(a, b, kind, ci_prob)

    def effect(
        self, x: Any = None, reference: Any = None, *, ci_prob: float | None = None
    ) -> xr.Dataset:
        r"""Return the effect of each `x` against one `reference`, other things equal.

        .. math:: \exp\{\eta(x) - \eta(\text{reference})\}

        Here :math:`\eta` is the curve on the link scale, so this is the likelihood's own ratio,
        such as the odds ratio, within like rows and one cluster. Without such a ratio, as for a
        term of your own model, it is the difference. Each class is set against all the others.

        By default `x` is a grid or the levels, and the reference is the median or the first of two
        values or of the levels. With several covariates, both are whole rows.

        Returns
        -------
        xarray.Dataset
            `median`, `lower` and `upper` at each point. The attributes name the `measure` and the
            `reference`.

        Examples
        --------
        >>> fit.effect([18, 40], reference=25).to_dataframe()
        """
        return effects(self._views, x, reference, self._posterior.ci_prob(ci_prob))

    @with_horizon
    def minimum(self, *, ci_prob: float | None = None) -> pd.DataFrame:
        r"""Return where the curve is lowest within the middle 98% of the data.

        .. math:: x^* = \arg\min_x f(x), \quad \text{in each draw}

        Returns
        -------
        pandas.DataFrame
            The place's `median`, `lower` and `upper`, and the curve's `value` there with its
            interval. `probability_edge` is that the place is an end of the range, so that the curve
            has no lowest point inside it. Where draws are level, the interval spans the stretch.

        Examples
        --------
        >>> bnp.fit("bmi", "died", adjust="age", data=frame).minimum()
        """
        return self._views.split().each(extreme, "minimum", self._posterior.ci_prob(ci_prob))

    @with_horizon
    def maximum(self, *, ci_prob: float | None = None) -> pd.DataFrame:
        """Return where the curve is highest, in the form of `minimum`."""
        return self._views.split().each(extreme, "maximum", self._posterior.ci_prob(ci_prob))

    @with_horizon
    def crossing(
        self,
        p: Any = 0.5,
        *,
        direction: str | None = None,
        relative: bool = False,
        ci_prob: float | None = None,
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
        ci_prob = self._posterior.ci_prob(ci_prob)
        self._posterior.require_level("crossing()")
        views = self._views.require_curve("crossing()")
        return views.each(crossing.crossing, p, direction, ci_prob, relative)

    def coefficients(self, *, ci_prob: float | None = None) -> pd.DataFrame:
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
        ci_prob = self._posterior.ci_prob(ci_prob)
        return coefficients(require_adjusted(self._views, "coefficients()"), ci_prob)

    @with_horizon
    def difference(
        self, a: Any, b: Any, x: Any = None, *, ci_prob: float | None = None
    ) -> xr.Dataset:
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
        ci_prob = self._posterior.ci_prob(ci_prob)
        views = require_by(self._views, "difference()")
        return difference(views, a, b, views.points(x), ci_prob)

    @with_horizon
    def importance(self, *, label: Any = None, ci_prob: float | None = None) -> pd.DataFrame:
        r"""Return how much each covariate matters, and each pair among the eight that matter most.

        A covariate's importance is the mean change in a row's probability when it takes that
        covariate from another row, :math:`x'`:

        .. math:: I_j = E\,|f(x) - f(x'_j, x_{-j})|

        A pair's is the mean error that comes of adding their two effects on the log odds. With
        several classes, a change is the probability that passes from some classes to others, or
        the change in the one class that `label` names.

        Returns
        -------
        pandas.DataFrame
            A row per covariate (`order` 1) and per pair (`order` 2), with the `mean`, `lower` and
            `upper`. Importance cannot be negative, so judge whether there is an effect at all by
            `probability`: that the changes go the way of their posterior mean and pass what
            noise would give. Covariates that stand in for each other share one
            set of figures, and name each other in `judged_with`.

        Examples
        --------
        >>> fit.importance().query("probability > 0.975")
        """
        ci_prob = self._posterior.ci_prob(ci_prob)
        apart = self._views.split()
        output = None if label is None else list(apart.views).index(apart.find(label))
        return importance.importance(self._posterior, ci_prob, output)

    @with_horizon
    def dependence(
        self, column: Any, *, values: Any = None, ci_prob: float | None = None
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
        ci_prob = self._posterior.ci_prob(ci_prob)
        return dependence.dependence(self._posterior, column, values, ci_prob)

    @with_horizon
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
