"""The likelihood of a row of f per class. Two classes share one, and the other's is zero."""

import numpy as np

from bnpclass.base.vectors import allocating, copy, softplus


@allocating
def log_total_odds(f: np.ndarray, skipped: int) -> np.ndarray:
    """Return each row's log of the sum of exp(f) over the classes, but for function `skipped`."""
    total, is_begun = np.zeros(f.shape[1]), len(f) == 1
    for k in range(len(f)):
        if k != skipped and is_begun:
            for i in range(len(total)):
                total[i] += softplus(f[k, i] - total[i])
        elif k != skipped:
            copy(f[k], total)
            is_begun = True
    return total


@allocating
def log_likelihood(successes: np.ndarray, trials: np.ndarray, f: np.ndarray) -> float:
    norms, total = log_total_odds(f, np.int64(-1)), 0.0
    for i in range(len(trials)):
        total -= trials[i] * norms[i]
    for k in range(len(f)):
        for i in range(len(trials)):
            total += successes[k, i] * f[k, i]
    return total
