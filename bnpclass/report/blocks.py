"""The pieces of a report. They hold plain text, which the template escapes."""

import base64
import io
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import matplotlib.pyplot as plt
import pandas as pd

_DPI = 150


@dataclass(frozen=True)
class Text:
    text: str
    style: str = ""
    kind = "text"


@dataclass(frozen=True, eq=False)
class Table:
    frame: pd.DataFrame
    style: str = ""
    kind = "table"


@dataclass(frozen=True)
class Picture:
    description: str
    png: str
    width: int
    kind = "figure"

    @classmethod
    def draw(cls, description: str, plot: Callable[[], Any]) -> "Picture":
        """Render the figure that `plot` opens, and leave the user's own figures as they were."""
        before, buffer = set(plt.get_fignums()), io.BytesIO()
        try:
            with plt.ioff():
                plot()
                figure = plt.gcf()
                figure.savefig(buffer, format="png", dpi=_DPI, metadata={"Software": None})
        finally:
            for number in set(plt.get_fignums()) - before:
                plt.close(number)
        png = base64.b64encode(buffer.getvalue()).decode()
        return cls(description, png, round(100 * figure.get_figwidth()))


Block = Text | Table | Picture
Section = tuple[str, list[Block]]  # a heading, and no blocks if it does not apply to the fit
