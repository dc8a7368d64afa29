"""The scikit-learn estimator."""

from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.utils import Tags, check_random_state
from sklearn.utils.multiclass import check_classification_targets
from sklearn.utils.validation import check_is_fitted, check_non_negative, validate_data

from bnpclass import fitting
from bnpclass.priors.prior import Prior


class PartitionClassifier(ClassifierMixin, BaseEstimator):
    r"""A binary classifier whose probabilities are posterior means over random partitions.

    .. math:: \hat P(y = \texttt{classes\_[1]} \mid x) = E[f(x) \mid \text{data}]

    Parameters
    ----------
    prior : optional
        Any prior of this package. By default `StepFunction()` for one feature, and `Voronoi()`
        for several. With ``metric="precomputed"`` in the prior, X holds distances to the training
        points, and cross-validation splits its columns as well as its rows.
    method, draws, tune, chains
        As for `bnpclass.fit`.
    cores : int, default 1
        How many chains run at once. One suits scikit-learn's own `n_jobs`.
    random_state : int or numpy.random.RandomState, optional

    Attributes
    ----------
    classes_ : ndarray of shape (2,)
        The labels, sorted.
    fit_ : Fit
        The posterior of the probability of ``classes_[1]``. It takes features by position.
    n_features_in_ : int
    feature_names_in_ : ndarray
        Defined if X had column names.

    Examples
    --------
    >>> model = bnp.PartitionClassifier(bnp.Voronoi(metric="precomputed"), random_state=0)
    >>> cross_val_score(model, distances, labels, scoring="neg_log_loss")
    """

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

    def fit(self, X: Any, y: Any) -> Self:
        """Compute the posterior from numeric features and labels of two kinds."""
        checked, y = validate_data(self, X, y, dtype=np.float64)
        check_classification_targets(y)
        classes, outcomes = np.unique(y, return_inverse=True)
        if len(classes) == 1:
            raise ValueError(f"y holds only one class, {classes[0]}, and a classifier needs two.")
        if len(classes) > 2:
            raise ValueError(
                f"Only binary classification is supported. y has {len(classes)} classes. "
                "Wrap this estimator in sklearn.multiclass.OneVsRestClassifier."
            )
        if self.metric == "precomputed":
            check_non_negative(checked, "PartitionClassifier with metric='precomputed'")
        self.fit_ = fitting.fit(
            self._with_labels(checked, X),
            outcomes,
            prior=self.prior,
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
        checked = validate_data(self, X, dtype=np.float64, reset=False)
        probability = self.fit_.predict(self._with_labels(checked, X))
        return np.column_stack([1.0 - probability, probability])

    def predict(self, X: Any) -> np.ndarray:
        """Return the more probable label of each point."""
        more_probable = self.predict_proba(X).argmax(axis=1)
        return self.classes_[more_probable]

    def _with_labels(self, checked: np.ndarray, X: Any) -> Any:
        """Keep the labels of distances, which scikit-learn checks only if they are text."""
        return X if self.metric == "precomputed" and isinstance(X, pd.DataFrame) else checked

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.classifier_tags.multi_class = False
        tags.input_tags.pairwise = tags.input_tags.positive_only = self.metric == "precomputed"
        return tags
