"""Finding the rows of a table that add up other rows, and would count them twice."""

import re
import warnings
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from bnpclass.inputs.columns import counted, listing

_CLUE = re.compile("total|all", re.IGNORECASE)
_SUMMARY = re.compile(r"(sub-?)?totals?\b.*|.* (sub-?)?totals?|all( \w+s)?|overall", re.IGNORECASE)
# These are common as ordinary values, so they count only in the last row.
_FOOTER = re.compile("sum|mean|average", re.IGNORECASE)


class Summaries:
    """The cells that label a row as a summary, in any column, noted as the rows are read."""

    def __init__(self) -> None:
        self._by_column: dict[int, dict[int, str]] = {}

    def watch(self, rows: Iterable[tuple[int, list[Any]]]) -> Iterator[tuple[int, list[Any]]]:
        """Pass on numbered rows."""
        first: list[Any] = []
        row, cells = 0, first
        for row, cells in rows:
            first = first or cells
            if _CLUE.search("".join(map(str, cells))):
                self._note(row, cells, _SUMMARY)
            yield row, cells
        changed = [cell if cell != above else "" for cell, above in zip(cells, first, strict=False)]
        self._note(row, changed, _FOOTER)

    def settle(self, frame: pd.DataFrame, choice: str | None, keep_last: bool) -> pd.DataFrame:
        """Keep or drop the summaries as chosen, or refuse them if there is no choice."""
        labels: dict[int, str] = {}
        for found in self._by_column.values():
            if len(found) < len(frame):  # a label that every row has sets none apart
                labels |= found
        if keep_last:
            labels.pop(frame.index[-1], None)
        if not labels or choice == "keep":
            return frame
        row, names = min(labels), listing(dict.fromkeys(labels.values()))
        if choice == "drop":
            warnings.warn(f"Dropped {counted(len(labels), 'summary row')}: {names}.", stacklevel=1)
            return frame.drop(index=list(labels))
        if row == frame.index[-1]:
            raise ValueError(
                f"The last row, {row}, says {names} and may be a summary. Pass --skip-footer 1 or "
                "--summary-rows drop to leave it out, or --summary-rows keep to keep it."
            )
        column = min(column for column, found in self._by_column.items() if row in found)
        raise ValueError(
            f"Found {names} in {counted(len(labels), 'row')}, first in row {row}, column "
            f"{column + 1}. Pass --summary-rows keep if these are ordinary rows, or "
            "--summary-rows drop if they add up others."
        )

    def _note(self, row: int, cells: list[Any], pattern: re.Pattern[str]) -> None:
        for column, cell in enumerate(cells):
            if isinstance(cell, str) and pattern.fullmatch(" ".join(cell.split()).rstrip(":")):
                self._by_column.setdefault(column, {})[row] = cell.strip()
