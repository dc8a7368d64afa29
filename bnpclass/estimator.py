"""The scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_array, check_consistent_length, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bnpclass import fitting
from bnpclass.base.pickling import PickledByName
from bnpclass.inputs.columns import one_column
from bnpclass.inputs.outcomes import read_classes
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

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Compute the posterior. `sample_weight` says how many identical rows each stands for."""
        is_frame = self.metric != "precomputed" and _has_text(X)
        if is_frame:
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
        is_table = is_frame or len(classes) > 2 or bool(np.isnan(checked).any())
        prior = self.prior or default_prior(self.method, is_additive=is_table)()
        is_piecewise = isinstance(prior, Piecewise)
        self._keeps_frames = is_frame or (is_piecewise and isinstance(X, pd.DataFrame))
        self.fit_ = fitting.fit(
            self._with_labels(checked, X),
            _outcomes(y, classes),
            weights=weights,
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
        self.classes_ = classes
        return self

    def predict_proba(self, X: Any) -> np.ndarray:
        """Return the probability of each of `classes_`, with a row per point."""
        check_is_fitted(self, "fit_")
        if self._keeps_frames and np.ndim(X) == 2:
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
        is_labelled = self._keeps_frames or self.metric == "precomputed"
        return X if is_labelled and isinstance(X, pd.DataFrame) else checked

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = tags.input_tags.allow_nan = self._takes_any_table
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags


def _has_text(X: Any) -> bool:
    """Return whether X is a table with a column that does not convert to numbers."""
    if isinstance(X, np.ndarray) or not hasattr(X, "columns"):
        return False
    try:
        check_array(X, dtype=np.float64, ensure_all_finite=False, ensure_min_samples=0)
    except (TypeError, ValueError):
        return True
    return False


def _read_weights(sample_weight: Any, y: np.ndarray) -> np.ndarray:
    weights = check_array(sample_weight, ensure_2d=False, input_name="sample_weight")
    if weights.shape != y.shape:
        raise ValueError(f"sample_weight has shape {weights.shape}, but y has shape {y.shape}.")
    if (weights < 0).any() or (weights % 1).any():
        raise ValueError(
            "sample_weight must hold whole numbers from 0: how many identical rows each row stands "
            "for. Weights that balance classes or boost errors would distort the probabilities."
        )
    if not weights.any():
        raise ValueError("sample_weight is zero in every row, so there is nothing to fit.")
    return weights


def _outcomes(y: np.ndarray, classes: np.ndarray) -> Any:
    """Return indices into `classes` or, so that results name them, the several labels."""
    codes = np.searchsorted(classes, y).clip(max=len(classes) - 1)  # for rows without weight
    if len(classes) == 2:
        return codes
    is_plain = len(read_classes(one_column(classes, "y"), None)[1]) == len(classes)
    return pd.Categorical.from_codes(codes, pd.Index(classes)) if is_plain else codes
