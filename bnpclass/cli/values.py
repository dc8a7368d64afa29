"""Reading a column of cells as numbers, dates or labels, and stopping where it is ambiguous."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import pandas as pd

from bnpclass.cli.cells import refuse
from bnpclass.cli.dates import read_dates
from bnpclass.cli.messages import quote
from bnpclass.cli.numbers import NUMBERS, evident_mark, read_numbers
from bnpclass.cli.tables import Table
from bnpclass.inputs.columns import Column, listing
from bnpclass.inputs.dates import parse_dates
from bnpclass.inputs.labels import as_categories, find_labels, label_text
from bnpclass.inputs.reading import complete_rows
from bnpclass.inputs.text import DATE_LIKE, NUMBER_LIKE

_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}
# Among text these may be real labels, as in "None" and "Mild", or "-" and "+".
_MISSING_NUMBER = {"None", "none", "na", ".", "-", "--", "?", "\u2013", "\u2014"}
_SPREADSHEET_ERRORS = ["#DIV/0!", "#VALUE!", "#REF!", "#NAME?", "#NUM!", "#NULL!", "#SPILL!"]
_NUMBER_ADVICE = "Correct it, or see --missing-value, --skip-footer and --categorical"
_COUNT_ADVICE = (
    "It must be a count: correct it, or see --missing-value and --skip-footer. If each row is one "
    "outcome with its frequency, name the frequency with --weights and leave out --trials"
)
_TRUTHS = {"false": "0", "true": "1"}
_SAMPLE_SIZE = 1000


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """The flags that say how values are written. None leaves it to the evidence of the column."""

    decimal: str | None = None
    date_format: str | None = None
    missing_value: Sequence[str] = ()
    not_missing: Sequence[str] = ()


def read_values(table: Table, kinds: Mapping[str, str | None], spelling: Spelling) -> pd.DataFrame:
    """Interpret columns as "number", "count", "date", "category" or "outcome", or by their looks.

    `attrs["units"]` of the result has the unit that each column of numbers was written in.
    """
    sample = table.cells[list(kinds)].head(_SAMPLE_SIZE).to_numpy().flat
    usual_mark = evident_mark(sample, table.delimiter)
    frame, units = table.cells.copy(deep=False), {}
    for name, kind in kinds.items():
        values, unit = _read_column(frame[name], kind, spelling, usual_mark)
        if values.dtype.kind in "if":
            values, units[name] = (
                values.mask(values.isin(_numbers_among(spelling.missing_value))),
                unit,
            )
        frame[name] = values.reindex(frame.index)
    frame.attrs["units"] = units
    return frame


def check_missing(
    table: Table, frame: pd.DataFrame, names: Sequence[str], spelling: Spelling, missing: str
) -> None:
    """Refuse missing values, naming the text that stood for them, or warn if it may be a label."""
    codes, doubtful = [], []
    undecided = _MISSING - {*spelling.missing_value, *spelling.not_missing}
    for name in names:
        cells = table.cells[name][frame[name].isna()].dropna()
        if found := sorted(set(map(label_text, cells.unique())) - {""}):
            codes.append(f"{listing(found)} in {name!r}")
        if isinstance(frame[name].dtype, pd.CategoricalDtype):
            doubtful += [text for text in found if text in undecided]
    note = f" Text taken as missing: {'; '.join(codes)}." if codes else ""
    if doubtful:
        note += f" If {doubtful[0]!r} is a label, pass --not-missing {quote(doubtful[0])}."
    try:
        complete_rows([Column(name, frame[name]) for name in names], missing)
    except ValueError as error:
        raise ValueError(error.args[0] + note) from None
    if doubtful:
        warnings.warn(note.strip(), stacklevel=1)


def _read_column(
    cells: pd.Series, kind: str | None, spelling: Spelling, usual_mark: str | None
) -> tuple[pd.Series, str]:
    """Return the values that are not missing, and their unit."""
    if cells.dtype != object:  # the file gave its type
        labels = cells.dropna().unique() if spelling.missing_value else cells.array[:0]
        is_code = find_labels(labels, spelling.missing_value) >= 0
        cells = cells[cells.notna() & ~cells.isin(labels[is_code])]
        return as_categories(cells) if kind == "category" != cells.dtype else cells, ""
    stripped = [cell.strip() if isinstance(cell, str) else cell for cell in cells.to_numpy()]
    cells = pd.Series(stripped, index=cells.index, name=cells.name, dtype=object)
    codes = spelling.missing_value
    cells = cells[~cells.isin(["", *codes, *_numbers_among(codes)])]
    if len(errors := cells[cells.isin(_SPREADSHEET_ERRORS) & ~cells.isin(spelling.not_missing)]):
        refuse(
            errors,
            "is a spreadsheet's error. Correct the formula, or pass "
            f"--missing-value {quote(errors.iloc[0])}",
        )
    labels = cells[~cells.isin(_MISSING - {*spelling.not_missing})]
    present = cells[~cells.isin(_MISSING)]
    measured = present[~present.isin(_MISSING_NUMBER)]
    if kind == "outcome":
        # A label of some covariate may still mean a missing value beside two outcomes.
        labels = present if present.nunique() > 1 else labels
        if measured.nunique() > 1 or len(measured) == len(labels):
            with suppress(ValueError):
                numbers, unit = read_numbers(measured, spelling.decimal, usual_mark, "")
                if not unit:
                    return numbers, ""
        return _read_labels(labels), ""
    kind = kind or _kind(measured, spelling, default="category" if len(labels) else "number")
    if kind == "category":
        return _read_labels(labels), ""
    if kind == "date":
        return read_dates(measured.map(label_text), spelling.date_format), ""
    if kind == "number" and len(measured) and label_text(measured.iloc[0]).lower() in _TRUTHS:
        # A fit made in Python holds a boolean column as numbers.
        measured = measured.map(lambda cell: _TRUTHS.get(label_text(cell).lower(), cell))
    advice = _COUNT_ADVICE if kind == "count" else _NUMBER_ADVICE
    numbers, unit = read_numbers(measured, spelling.decimal, usual_mark, advice)
    if unit and kind == "count":
        refuse(
            measured[measured.astype(str).str.contains(unit.split()[0], regex=False)],
            f"has a unit. {advice}",
        )
    return numbers, unit


def _numbers_among(texts: Sequence[str]) -> list[float]:
    # A comma before three digits may mark thousands, so that code is matched only as text.
    pattern = r"-?\d+(\.\d*|,(?!\d{3}$)\d+)?"
    return [float(text.replace(",", ".")) for text in texts if re.fullmatch(pattern, text)]


def _kind(cells: pd.Series, spelling: Spelling, default: str) -> str:
    """Go by the majority, so that a stray entry is reported and not made a category."""
    if cells.empty:
        return default
    sample = cells.iloc[:: len(cells) // _SAMPLE_SIZE + 1].map(label_text)

    def mostly(test: Callable[[str], Any]) -> bool:
        passed = sample.map(lambda text: bool(test(text)))
        return max(passed.mean(), passed[~sample.duplicated()].mean()) >= 0.5

    if spelling.date_format and parse_dates(sample, spelling.date_format).notna().mean() >= 0.5:
        return "date"
    if mostly(lambda text: DATE_LIKE.fullmatch(text) and not NUMBERS["."].fullmatch(text)):
        return "date"
    return "number" if mostly(NUMBER_LIKE.fullmatch) else "category"


def _read_labels(cells: pd.Series) -> pd.Series:
    return as_categories(cells.map({cell: label_text(cell) for cell in cells.unique()}))
