"""The units in which priors read a column of numbers."""

import numpy as np


def typical_change(values: np.ndarray, masses: np.ndarray) -> float:
    """Return the standard deviation, or the distance between the values if there are only two."""
    if is_binary(values):
        return float(np.ptp(values)) or 1.0
    power = np.frexp(abs(values).max())[1]
    scaled = np.ldexp(values, -power)  # exact, and its squares neither overflow nor vanish
    variance = np.average((scaled - np.average(scaled, weights=masses)) ** 2, weights=masses)
    return float(np.ldexp(np.sqrt(variance), power)) or float(np.ptp(values))


def is_binary(values: np.ndarray) -> bool:
    """Return whether there are at most two distinct values, so that no curve can show."""
    return bool(((values == values.min()) | (values == values.max())).all())
