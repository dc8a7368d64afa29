"""The axes that a figure is drawn on: the user's, or new ones."""

from typing import Any

import matplotlib.pyplot as plt
import numpy as np
from matplotlib.axes import Axes


def new_axes(ax: Axes | None) -> Axes:
    """Return `ax`, or the axes of a new figure."""
    return plt.subplots(figsize=(7, 4.2), layout="constrained")[1] if ax is None else ax


def new_panels(
    ax: Any, n_rows: int, n_columns: int, size: tuple[float, float], sharey: bool = False
) -> np.ndarray:
    """Return a matrix of axes. Given fewer than it has panels, a figure draws the first ones."""
    if ax is not None:
        return np.atleast_2d(ax)
    options: dict[str, Any] = {
        "figsize": (n_columns * size[0], n_rows * size[1]),
        "layout": "constrained",
    }
    return plt.subplots(n_rows, n_columns, squeeze=False, sharey=sharey, **options)[1]
