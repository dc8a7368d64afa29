"""Rivals for estimating P(y = 1 | x) from one covariate.

Each is a function of vectors, ``peer(x, y, new_x) -> probabilities``. Whatever needs tuning is
tuned by five-fold cross-validation.
"""

import subprocess
from contextlib import redirect_stdout
from functools import partial

import numpy as np
import pandas as pd
from scipy.spatial.distance import cdist
from sklearn.calibration import CalibratedClassifierCV
from sklearn.ensemble import (
    BaggingRegressor,
    GradientBoostingClassifier,
    HistGradientBoostingClassifier,
    RandomForestClassifier,
)
from sklearn.linear_model import LassoCV, LogisticRegression
from sklearn.model_selection import GridSearchCV, KFold
from sklearn.preprocessing import SplineTransformer
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeRegressor

from benchmarks import classification

FOLDS = KFold(5, shuffle=True, random_state=0)


def _rpart_tree(y, cp: float) -> DecisionTreeRegressor:
    """A tree with the leaf sizes and the complexity parameter of R's rpart."""
    return DecisionTreeRegressor(min_samples_split=20, min_samples_leaf=7, ccp_alpha=cp * y.var())


def cart(x, y, new_x) -> np.ndarray:
    """A regression tree, pruned by cross-validation."""
    grid = {"ccp_alpha": np.geomspace(0.002, 0.05, 8) * y.var()}
    search = GridSearchCV(_rpart_tree(y, 0), grid, cv=FOLDS, scoring="neg_mean_squared_error")
    return search.fit(x[:, None], y).predict(new_x[:, None])


def bagged_cart(x, y, new_x, *, cp: float | None = None) -> np.ndarray:
    """The mean of 100 trees on bootstrap resamples, grown in full unless `cp` is given."""
    tree = DecisionTreeRegressor() if cp is None else _rpart_tree(y, cp)
    return BaggingRegressor(tree, 100, random_state=0).fit(x[:, None], y).predict(new_x[:, None])


def kernel_smoother(x, y, new_x) -> np.ndarray:
    """Nadaraya and Watson's estimate with a Gaussian kernel, tuned by leaving one out."""

    def smooth(squares, bandwidth):
        weights = np.exp((squares.min(axis=1, keepdims=True) - squares) / (2 * bandwidth**2))
        return weights @ y / weights.sum(axis=1)

    squares = cdist(x[:, None], x[:, None], "sqeuclidean")
    np.fill_diagonal(squares, np.inf)
    bandwidths = np.ptp(x) * np.geomspace(0.004, 1, 17)
    best = min(bandwidths, key=lambda bandwidth: np.mean((smooth(squares, bandwidth) - y) ** 2))
    return smooth(cdist(new_x[:, None], x[:, None], "sqeuclidean"), best)


def spline(x, y, new_x) -> np.ndarray:
    """A logistic P-spline: cubic B-splines, with a ridge on the second differences."""
    basis = SplineTransformer(n_knots=20).fit(x[:, None])

    def features(points):
        bends = basis.transform(points[:, None]).cumsum(axis=1).cumsum(axis=1)[:, :-2]
        line = 100 * (points - x.mean()) / x.std()  # so large that the ridge leaves it alone
        return np.column_stack([bends, line])

    model, grid = LogisticRegression(solver="newton-cholesky"), {"C": np.geomspace(1e-4, 10, 11)}
    search = GridSearchCV(model, grid, cv=FOLDS, scoring="neg_log_loss")
    return search.fit(features(x), y).predict_proba(features(new_x))[:, 1]


def mgcv(x, y, new_x, *, adaptive: bool = False) -> np.ndarray:
    """R's penalized spline, tuned by REML. It needs Rscript with mgcv."""
    basis = 'k = 40, bs = "ad"' if adaptive else "k = 20"
    script = f"""
        data <- read.csv(file("stdin"))
        fit <- mgcv::gam(y ~ s(x, {basis}), binomial, na.omit(data), method = "REML")
        cat(predict(fit, data[is.na(data$y), ], type = "response"))
    """
    rows = pd.concat([pd.DataFrame({"x": x, "y": 1.0 * y}), pd.DataFrame({"x": new_x})])
    options = {"input": rows.to_csv(index=False), "text": True, "capture_output": True}
    output = subprocess.run(["Rscript", "-e", script], check=True, **options).stdout
    return np.array(output.split(), dtype=float)


def bass(x, y, new_x) -> np.ndarray:
    """Bayesian adaptive splines, from pybass-emu. They have a Gaussian likelihood only."""
    import pyBASS

    with redirect_stdout(None):  # it prints its time, whatever verbose is
        model = pyBASS.bass(x[:, None], 1.0 * y, thin=10, verbose=False)
    return model.predict(new_x.clip(x.min(), x.max())[:, None]).mean(axis=0).clip(0, 1)


def boosted_stumps(x, y, new_x) -> np.ndarray:
    """Gradient boosting of one-split trees, with up to 120 rounds."""
    model = GradientBoostingClassifier(max_depth=1, learning_rate=0.4, n_estimators=120)
    scores = np.zeros(model.n_estimators)
    for train, test in FOLDS.split(x):
        stages = model.fit(x[train, None], y[train]).staged_predict_proba(x[test, None])
        scores += [np.log(p[np.arange(len(test)), y[test]]).sum() for p in stages]
    model.set_params(n_estimators=int(scores.argmax()) + 1)
    return model.fit(x[:, None], y).predict_proba(new_x[:, None])[:, 1]


def lasso_stumps(x, y, new_x) -> np.ndarray:
    """The lasso on indicators of x past each of 200 quantiles."""
    cuts = np.quantile(x, np.linspace(0, 1, 202)[1:-1])
    model = LassoCV(eps=0.005, cv=FOLDS, tol=1e-3, max_iter=5000).fit(1.0 * (x[:, None] > cuts), y)
    return model.predict(1.0 * (new_x[:, None] > cuts)).clip(0, 1)


def svm(x, y, new_x) -> np.ndarray:
    """An RBF machine, Platt-scaled, with the length scale that gives the least log loss."""
    model = CalibratedClassifierCV(SVC(), cv=3, ensemble=False)
    grid = {"estimator__gamma": np.array([0.3, 3, 30, 300]) / x.var()}
    search = GridSearchCV(model, grid, cv=FOLDS, scoring="neg_log_loss")
    return search.fit(x[:, None], y).predict_proba(new_x[:, None])[:, 1]


def random_forest(x, y, new_x) -> np.ndarray:
    """A forest whose leaf size is chosen by its out-of-bag squared error."""
    forests = [
        RandomForestClassifier(60, min_samples_leaf=size, oob_score=True, random_state=0)
        for size in (15, 40, 100)
    ]
    for forest in forests:
        forest.fit(x[:, None], y)
    best = min(forests, key=lambda forest: np.mean((forest.oob_decision_function_[:, 1] - y) ** 2))
    return best.predict_proba(new_x[:, None])[:, 1]


def gradient_boosting(x, y, new_x) -> np.ndarray:
    """Histogram boosting of depth-two trees, stopped early on a fifth of the rows."""
    model = HistGradientBoostingClassifier(
        max_depth=2, max_iter=300, early_stopping=True, validation_fraction=0.2, random_state=0
    )
    return model.fit(x[:, None], y).predict_proba(new_x[:, None])[:, 1]


def bayesian_cart(x, y, new_x) -> np.ndarray:
    """stochtree's probit model with one tree."""
    return classification.stochtree(x[:, None], y, new_x[:, None], n_trees=1, n_draws=1000)


def stochtree(x, y, new_x) -> np.ndarray:
    """Probit BART, with stochtree's default numbers of trees and draws."""
    return classification.stochtree(x[:, None], y, new_x[:, None], n_trees=200, n_draws=100)


def pymc_bart(x, y, new_x) -> np.ndarray:
    """Logistic BART with 50 trees. It takes far longer than the others."""
    return classification.pymc_bart(x[:, None], y, new_x[:, None])


PEERS = {
    "cart": cart,
    "bagged-cart-full": bagged_cart,
    "bagged-cart-0.005": partial(bagged_cart, cp=0.005),
    "bagged-cart-0.01": partial(bagged_cart, cp=0.01),
    "kernel-smoother": kernel_smoother,
    "spline": spline,
    "boosted-stumps": boosted_stumps,
    "lasso-stumps": lasso_stumps,
    "svm": svm,
    "random-forest": random_forest,
    "gradient-boosting": gradient_boosting,
    "bayesian-cart": bayesian_cart,
    "stochtree": stochtree,
    "pymc-bart": pymc_bart,
}
