"""The scikit-learn estimator."""

from dataclasses import fields, replace
from datetime import date, timedelta
from functools import partial
from typing import Any, Self

import narwhals.stable.v2 as nw
import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bnpclass import fitting
from bnpclass.base.pickling import PickledByName
from bnpclass.inputs.columns import listing, one_column, split
from bnpclass.inputs.outcomes import read_classes
from bnpclass.inputs.sampling import SamplingWeightsError
from bnpclass.priors.default import default_prior
from bnpclass.priors.piecewise import Piecewise
from bnpclass.priors.prior import Prior


class PartitionClassifier(PickledByName, ClassifierMixin, BaseEstimator):
    r"""A classifier whose probabilities are posterior means over random partitions.

    .. math:: \hat P(y = \texttt{classes\_[1]} \mid x) = E[f(x) \mid \text{data}]

    Parameters
    ----------
    prior : optional
        Any prior of this package. By default `Piecewise()`, which takes text columns, NaN and
        several classes, or `StepFunction()` with ``method="exact"``.
        With ``metric="precomputed"`` in the prior, X holds distances to the training points,
        and cross-validation splits its columns as well as its rows.
    method, draws, tune, chains
        As for `bnpclass.fit`.
    cores : int, default 1
        How many chains run at once. One suits scikit-learn's own `n_jobs`.
    random_state : int or numpy.random.RandomState, optional

    Attributes
    ----------
    classes_ : ndarray of shape (n_classes,)
        The labels, sorted.
    fit_ : Fit
        The posterior of the probability of ``classes_[1]``, or of each of several classes.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Defined if X had column names.

    Examples
    --------
    >>> model = bnp.PartitionClassifier(bnp.Voronoi(metric="precomputed"), random_state=0)
    >>> cross_val_score(model, distances, labels, scoring="neg_log_loss")
    """

    _keeps_frames = False  # whether `fit_` was given X as it came

    def __init__(
        self,
        prior: Prior | None = None,
        *,
        method: str = "mcmc",
        draws: int | None = None,
        tune: int | None = None,
        chains: int = 4,
        cores: int | None = 1,
        random_state: Any = None,
    ) -> None:
        self.prior = prior
        self.method = method
        self.draws = draws
        self.tune = tune
        self.chains = chains
        self.cores = cores
        self.random_state = random_state

    @property
    def metric(self) -> Any:
        """The prior's metric. By this name scikit-learn tells distances from kernels."""
        return getattr(self.prior, "metric", None)

    def set_params(self, **params: Any) -> Self:
        """Set parameters. One such as `prior__sigma` replaces the prior with a changed copy."""
        nested = [name for name in params if name.startswith("prior__")]
        options = {name.removeprefix("prior__"): params.pop(name) for name in nested}
        super().set_params(**params)
        if options:
            prior: Any = self.prior
            if unknown := options.keys() - {
                field.name for field in (fields(prior) if prior else ())
            }:
                raise ValueError(
                    f"prior={prior!r} has no option {listing(unknown)}. Give the estimator a prior "
                    "that has it, as Piecewise() has sigma."
                )
            self.prior = replace(prior, **options)
        return self

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Compute the posterior.

        Whole numbers in `sample_weight` say how many identical rows each row stands for. With any
        fraction, or where they cannot be such counts, they are sampling weights for `Piecewise`.
        """
        columns = [] if self.metric == "precomputed" else _columns(X)
        has_text = any(map(_is_text, columns))
        is_typed = has_text or any(column.dtype.kind in "mM" for column in columns)
        if is_typed:
            y = validate_data(self, y=y)
            checked = validate_data(self, X, skip_check_array=True)
        else:
            checked, y = validate_data(self, X, y, **self._checks)
        check_consistent_length(checked, y)
        check_classification_targets(y)
        weights = None if sample_weight is None else _read_weights(sample_weight, y)
        classes = np.unique(y if weights is None else y[weights > 0])
        if len(classes) == 1:
            raise ValueError(f"y holds only one class, {classes[0]}, and a classifier needs two.")
        if len(classes) > 2 and not self._takes_any_table:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes. "
                "Use prior=Piecewise(), or wrap this estimator in OneVsRestClassifier."
            )
        if self.metric == "precomputed":
            check_non_negative(checked, "PartitionClassifier with metric='precomputed'")
        has_holes = any(c.hasnans for c in columns) if is_typed else bool(np.isnan(checked).any())
        is_table = has_text or len(classes) > 2 or has_holes
        prior = self.prior or default_prior(self.method, is_additive=is_table)()
        is_piecewise = isinstance(prior, Piecewise)
        is_sampled = weights is not None and bool((weights % 1).any())
        if is_sampled and not is_piecewise:
            raise ValueError(
                "With this prior, sample_weight must hold whole numbers: how many identical rows "
                "each row stands for. Sampling weights need prior=Piecewise()."
            )
        self._keeps_frames = is_typed or (self.metric != "precomputed" and _is_frame(X))
        fit = partial(
            fitting.fit,
            self._with_labels(checked, X),
            _outcomes(y, classes),
            missing="keep" if is_piecewise and (is_table or self.n_features_in_ > 1) else "raise",
            prior=prior,
            method=self.method,
            draws=self.draws,
            tune=self.tune,
            chains=self.chains,
            cores=self.cores,
            random_seed=check_random_state(self.random_state).randint(2**31 - 1),
            progressbar=False,
        )
        try:
            self.fit_ = fit(survey=weights) if is_sampled else fit(weights=weights)
        except SamplingWeightsError:
            if not is_piecewise:
                raise
            self.fit_ = fit(survey=weights)
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of `classes_`, with a row per point."""
        check_is_fitted(self, "fit_")
        if self._keeps_frames and (_is_frame(X) or np.ndim(X) == 2):
            checked = validate_data(self, X, reset=False, skip_check_array=True)
        else:
            checked = validate_data(self, X, reset=False, **self._checks)
            if np.isnan(checked).any() and not self.fit_.observations.covariates.keeps_missing:
                raise ValueError(
                    "X has NaN, and the training data had none. With several features, "
                    "prior=Piecewise() predicts such rows."
                )
        probability = self.fit_.predict(self._with_labels(checked, X))
        if len(self.classes_) > 2:
            return probability
        return np.column_stack([1.0 - probability, probability])

    def predict(self, X: Any) -> np.ndarray:
        """Return the more probable label of each point."""
        more_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[more_probable]

    @property
    def _takes_any_table(self) -> bool:
        return isinstance(self.prior, Piecewise | None)

    @property
    def _checks(self) -> dict[str, Any]:
        finite = "allow-nan" if self._takes_any_table else True
        return {"dtype": np.float64, "ensure_all_finite": finite}

    def _with_labels(self, checked: Any, X: Any) -> Any:
        """Keep a table's names and types, and the labels of distances."""
        is_labelled = self.metric == "precomputed" and isinstance(X, pd.DataFrame)
        return X if self._keeps_frames or is_labelled else checked

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = tags.input_tags.allow_nan = self._takes_any_table
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _is_frame(X: Any) -> bool:
    return isinstance(nw.from_native(X, pass_through=True), nw.DataFrame)


def _columns(X: Any) -> list[pd.Series]:
    """Return the columns of a frame, or of the array that an ensemble has made of a mixed one."""
    is_mixed = isinstance(X, np.ndarray) and X.ndim == 2 and X.dtype.kind in "OUmM"
    if is_mixed and X.dtype == object:
        is_mixed = any(isinstance(value, str | date | timedelta) for value in X.flat)
    return [column.values for column in split(X, "X")] if is_mixed or _is_frame(X) else []


def _is_text(column: pd.Series) -> bool:
    return column.dtype == "category" or any(
        isinstance(value, str | bytes) for value in (column if column.dtype.kind in "OU" else ())
    )


def _read_weights(sample_weight: Any, y: np.ndarray) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if weights.shape != y.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}, but y has shape {y.shape}.")
    if (weights < 0).any():
        raise ValueError(f"sample_weight holds {weights.min():g}, but no weight can be below zero.")
    if not weights.any():
        raise ValueError("sample_weight is zero in every row, so there is nothing to fit.")
    return weights


def _outcomes(y: np.ndarray, classes: np.ndarray) -> Any:
    """Return indices into `classes` or, so that results name them, the several labels."""
    codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)  # for rows without weight
    if len(classes) == 2:
        return codes
    is_plain = len(read_classes(one_column(classes, "y"), None, True)[1]) == len(classes)
    return pd.Categorical.from_codes(codes, pd.Index(classes)) if is_plain else codes
