"""What the readers of numbers and of dates share. Cells are indexed by their row in the file."""

import re
from typing import NoReturn

import numpy as np
import pandas as pd


def matches(texts: pd.Series, pattern: re.Pattern[str]) -> np.ndarray:
    """Flag the cells that a pattern matches in full."""
    return np.array([pattern.fullmatch(text) is not None for text in texts.to_numpy()], dtype=bool)


def refuse(cells: pd.Series, problem: str) -> NoReturn:
    """Stop at the first of these cells, and say where it is."""
    raise ValueError(
        f"{cells.iloc[0]!r} in row {cells.index[0]} of column {cells.name!r} {problem}."
    )
