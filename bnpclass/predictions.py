"""The methods of `Fit` that judge, use and explain its predictions."""

from typing import Any

import pandas as pd

from bnpclass.horizons import with_horizon
from bnpclass.inference.posterior import Posterior
from bnpclass.results.prediction import explanation, tables
from bnpclass.results.prediction.trial import make_trial
from bnpclass.results.views import Views


class Predictions:
    """A base of `Fit`, which holds the posterior and its views."""

    _posterior: Posterior

    @property
    def _views(self) -> Views:
        raise NotImplementedError

    @with_horizon
    def validate(
        self, data: Any = None, y: Any = None, *, ci_prob: float | None = None, **columns: Any
    ) -> pd.DataFrame:
        r"""Return how well the risks of `predict` match the outcomes of rows that were not fitted.

        .. math:: \text{AUC} = P(p_i > p_j \mid y_i = 1, y_j = 0), \quad \text{Brier} = E(y - p)^2

        The calibration slope is b in :math:`\operatorname{logit} P(y = 1) = a + b
        \operatorname{logit} p`, and the intercept is a with b held at 1.

        Parameters
        ----------
        data : DataFrame, mapping or array_like, optional
            New rows, with the fit's columns. Without them, each training outcome is left out in
            turn, and for the AUC each pair of an event and a non-event.
        y : array_like or str, optional
            The outcome, if `data` does not hold it under the fit's name.
        ci_prob : float, optional
            Intervals are for the sampling of the judged rows.
        **columns
            `trials`, `weights`, `time` and `survey`, where they differ from the fit's, and
            ``missing="drop"``. Rows that are censored before the horizon are made up for by
            weighting the others.

        Returns
        -------
        pandas.DataFrame
            The `value`, `lower` and `upper` of "auc", "brier", "log_loss", "calibration_intercept"
            and "calibration_slope". Each of several classes is judged against the rest.

        Examples
        --------
        >>> fit.validate(test).loc["auc"]
        """
        trial = make_trial(self._posterior, "validate()", data, y=y, **columns)
        return tables.validate(trial, self._posterior.ci_prob(ci_prob))

    @with_horizon
    def decide(
        self,
        risk: Any,
        data: Any = None,
        y: Any = None,
        *,
        ci_prob: float | None = None,
        **columns: Any,
    ) -> pd.DataFrame:
        r"""Return what would come of acting on every row whose predicted risk is `risk` or more.

        .. math:: \text{net benefit} = \frac{TP}{n} - \frac{FP}{n} \frac{r}{1 - r}

        The other arguments are those of `validate`.

        Returns
        -------
        pandas.DataFrame
            A row per risk r: the share `flagged`, `sensitivity`, `specificity`, the predictive
            values `ppv` and `npv`, and `net_benefit`, each with its `_lower` and `_upper`.
            `net_benefit_all` is that of acting on everyone. For one covariate, `cutoff` is where
            the curve reaches r, if it probably does so once, and `cutoff_side` is where to act.

        Examples
        --------
        >>> fit.decide([0.1, 0.2, 0.3], test)[["sensitivity", "specificity", "net_benefit"]]
        """
        posterior, risks = self._posterior, tables.read_risks(risk)
        trial = make_trial(posterior, "decide()", data, y=y, **columns)
        return tables.with_cutoffs(
            posterior, tables.decide(trial, risks, posterior.ci_prob(ci_prob))
        )

    def explain(self, rows: Any, *, ci_prob: float | None = None) -> pd.DataFrame:
        r"""Return each covariate's contribution to each row's predictor, on the link scale.

        It is the Shapley value, in each draw, of the mean predictor when the covariates in S are
        the row's and the others are those of a training row:

        .. math:: v(S) = \frac{1}{n} \sum_i f(x_S, x_{i,-S})

        Returns
        -------
        pandas.DataFrame
            By row number and term, the covariate's `value`, and the `mean`, `lower` and `upper` of
            its contribution. The first term is the baseline, and the means sum to the predictor's.
            ``attrs["is_exact"]`` is false if the table was so large that the sums were sampled.

        Examples
        --------
        >>> fit.explain(frame.head(3)).loc[0]
        """
        self._posterior.require_level("explain()")
        x = self._views.of_rows(rows).points(rows)
        return explanation.explain(self._posterior, x, self._posterior.ci_prob(ci_prob))
