"""Three or more classes, each with a predictor of its own, joined by a softmax.

Given the others, a class's log odds against the rest are its predictor plus an offset, so the
binomial target serves each in turn.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np
from scipy.special import logsumexp, softmax

from bnpclass.base.vectors import allocating, copy, softplus
from bnpclass.inputs.observations import Observations
from bnpclass.likelihoods.binomial import Binomial, LogOdds
from bnpclass.likelihoods.likelihood import Likelihood, Target, weighted


class Categorical(Likelihood):
    name = "categorical"
    link_name = "log odds"
    regression_name = "multinomial logistic regression"
    measures = Binomial.measures
    ratio_name = "odds_ratio"
    mean_range = (0.0, 1.0)

    def n_outputs(self, data: Observations) -> int:
        return len(data.classes)

    def mean(self, f: np.ndarray) -> np.ndarray:
        return softmax(f, axis=-1)

    def link(self, mean: np.ndarray) -> np.ndarray:
        return np.log(mean)

    def compared(self, f: np.ndarray) -> np.ndarray:
        """Return each class's log odds against the rest."""
        rest = [logsumexp(np.delete(f, k, axis=-1), axis=-1) for k in range(f.shape[-1])]
        return f - np.stack(rest, axis=-1)

    def log_densities(self, data: Observations, mean: np.ndarray) -> np.ndarray:
        seen = np.take_along_axis(mean, data.outcomes[None, :, None], axis=2)[:, :, 0]
        return data.trials * np.log(seen.clip(np.finfo(float).tiny))

    def simulate(
        self, rng: np.random.Generator, data: Observations, mean: np.ndarray
    ) -> np.ndarray:
        return (rng.random((*mean.shape[:-1], 1)) >= mean[..., :-1].cumsum(axis=-1)).sum(axis=-1)

    def distribution(self, pm: Any, f: Any, trials: Any, data: Observations) -> Any:
        def dist(f: Any, **options: Any) -> Any:
            return pm.Categorical.dist(logit_p=f, **options)

        return weighted(pm, dist, (f,), trials, "(class)", "int64")

    def targets(self, data: Observations, index: np.ndarray) -> list[Target]:
        trials, classes = np.bincount(index, data.trials), range(len(data.classes))
        return [
            LogOdds(np.bincount(index, data.trials * (data.labels == k)), trials) for k in classes
        ]

    def offset(self, f: np.ndarray, output: int) -> np.ndarray:
        return -_log_total_odds(f, output)

    def logp(self, targets: Sequence[Any], f: np.ndarray) -> float:
        seen = sum((target.successes * own).sum() for target, own in zip(targets, f, strict=True))
        return float(seen - (targets[0].trials * _log_total_odds(f, -1)).sum())


@allocating
def _log_total_odds(f: np.ndarray, skipped: int) -> np.ndarray:
    """Return each row's log of the sum of exp(f) over the classes but `skipped`."""
    total, first = np.empty(f.shape[1]), int(skipped == 0)
    copy(f[first], total)
    for k in range(first + 1, len(f)):
        if k != skipped:
            for i in range(len(total)):
                total[i] += softplus(f[k, i] - total[i])
    return total
