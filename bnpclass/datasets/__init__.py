"""Five simulated truths and two small real tables."""

from collections.abc import Callable
from importlib.resources import files
from typing import Any

import numpy as np
import pandas as pd

__all__ = ["TRUTHS", "nhefs", "simulate", "thornton"]


def _steps(x: Any) -> np.ndarray:
    return np.array([0.2, 0.7, 0.4, 0.9])[np.searchsorted([0.25, 0.5, 0.8], x, side="right")]


def _smooth(x: Any) -> np.ndarray:
    return 0.5 + 0.4 * np.sin(2 * np.pi * np.asarray(x))


def _mixed(x: Any) -> np.ndarray:
    x = np.asarray(x)
    return np.select([x < 1 / 6, x < 1 / 2], [0.6, 0.4], 1 / (1 + np.exp(16 * (x - 0.75))))


def _null(x: Any) -> np.ndarray:
    return np.full(np.shape(x), 0.5)


def _spike(x: Any) -> np.ndarray:
    x = np.asarray(x)
    return np.where((x >= 0.6) & (x < 0.64), 0.85, 0.15)


TRUTHS: dict[str, Callable[[Any], np.ndarray]] = {
    "steps": _steps,
    "smooth": _smooth,
    "mixed": _mixed,
    "null": _null,
    "spike": _spike,
}


def simulate(truth: str, n: int = 1024, *, random_seed: Any = None) -> pd.DataFrame:
    """Draw x uniformly on [0, 1], and y as 1 with probability ``TRUTHS[truth](x)``.

    Parameters
    ----------
    truth : str
        "steps": 0.2, 0.7, 0.4 and 0.9, with jumps at 0.25, 0.5 and 0.8.
        "smooth": 0.5 + 0.4 sin(2 pi x).
        "mixed": 0.6 below 1/6, 0.4 below 1/2, then 1 / (1 + exp(16 (x - 0.75))).
        "null": 0.5.
        "spike": 0.15, but 0.85 on [0.60, 0.64).
    n : int
        Number of rows.
    random_seed : int or numpy.random.Generator, optional

    Returns
    -------
    pandas.DataFrame
        Columns `x` and `y`.

    Examples
    --------
    >>> fit = bnp.fit("x", "y", data=bnp.datasets.simulate("steps", random_seed=0))
    """
    if truth not in TRUTHS:
        raise ValueError(f"truth must be one of {', '.join(TRUTHS)}, not {truth!r}.")
    rng = np.random.default_rng(random_seed)
    x = rng.random(n)
    return pd.DataFrame({"x": x, "y": (rng.random(n) < TRUTHS[truth](x)).astype(np.int64)})


def thornton() -> pd.DataFrame:
    """Load Thornton's experiment in Malawi on collecting an HIV test result for a cash incentive.

    Returns
    -------
    pandas.DataFrame
        A row per `incentive` (US dollars): of the people `offered` it, how many `collected` their
        result. It holds the 2,834 people for whom both were recorded.

    References
    ----------
    Rebecca L. Thornton (2008). The Demand for, and Impact of, Learning HIV Status. American
    Economic Review 98 (5), 1829-63. Counted from `thornton_hiv` in Nick Huntington-Klein's
    MIT-licensed package `causaldata`.

    Examples
    --------
    >>> fit = bnp.fit("incentive", "collected", trials="offered", data=bnp.datasets.thornton())
    """
    with files(__name__).joinpath("thornton.csv").open() as table:
        return pd.read_csv(table)


def nhefs() -> pd.DataFrame:
    """Load 1,566 American smokers who were examined in 1971 to 1975, and again in 1982.

    Returns
    -------
    pandas.DataFrame
        A row per person: `death` by 1992 as 0 or 1 and, at the first examination, `smokeyrs` (years
        of smoking), `smokeintensity` (cigarettes a day), `age`, `sex`, `race` and `education`.

    References
    ----------
    The NHANES I Epidemiologic Follow-up Study of the US National Center for Health Statistics, a
    public-use survey. Miguel Hernan and James Robins chose these people for their book *Causal
    Inference: What If* (2020). The columns come from `nhefs_complete` in Nick Huntington-Klein's
    MIT-licensed package `causaldata`, with labels in place of its codes.

    Examples
    --------
    >>> fit = bnp.fit("smokeyrs", "death", data=bnp.datasets.nhefs(), adjust=["age", "sex"])
    """
    levels = {
        "sex": ["male", "female"],
        "race": ["white", "black or other"],
        "education": [
            "8th grade or less",
            "some high school",
            "high school",
            "some college",
            "college",
        ],
    }
    with files(__name__).joinpath("nhefs.csv").open() as table:
        return pd.read_csv(table, dtype={k: pd.CategoricalDtype(v) for k, v in levels.items()})
