"""The variance V of totals over PSUs that were drawn with replacement within strata."""

import numpy as np


def draw_multipliers(rng: np.random.Generator, strata: np.ndarray, degrees: int) -> np.ndarray:
    """Draw a factor for each PSU. Their sum over any totals is Student-t with variance V."""
    noise, sizes = rng.standard_normal(len(strata)), np.bincount(strata).clip(2)
    noise -= (np.bincount(strata, noise) / sizes)[strata]
    return noise * np.sqrt((sizes / (sizes - 1))[strata] * degrees / rng.chisquare(degrees))


def centered_totals(totals: np.ndarray, strata: np.ndarray) -> np.ndarray:
    """Return totals by PSU and column, changed so that their sum of squares is variance V."""
    sizes = np.bincount(strata).clip(2)[:, None]
    means = np.column_stack([np.bincount(strata, column) for column in totals.T]) / sizes
    return (totals - means[strata]) * np.sqrt(sizes / (sizes - 1))[strata]


def degrees_of_freedom(psus: np.ndarray, strata: np.ndarray) -> int:
    """Return the number of PSUs that hold rows, less that of their strata."""
    used = np.unique(psus)
    return max(len(used) - len(np.unique(strata[used])), 1)
