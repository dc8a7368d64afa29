"""Reading a column of cells as numbers, dates or labels, and stopping where it is ambiguous."""

import re
import shlex
import unicodedata
import warnings
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, NoReturn

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bnpclass.cli.tables import Table
from bnpclass.inputs.columns import Column, label_text, listing, to_dates
from bnpclass.inputs.covariates import DATE_LIKE, NUMBER_LIKE
from bnpclass.inputs.observations import complete_rows

_MISSING = {"", "NA", "N/A", "n/a", "#N/A", "<NA>", "NaN", "nan", "NaT", "NULL", "null"}
# Among text these may be real labels, as in "None" and "Mild", or "-" and "+".
_MISSING_NUMBER = {"None", "none", "na", ".", "-", "--", "?", "\u2013", "\u2014"}
_ISO_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d.*)?)?")
_QUARTERS = [
    re.compile(r"(?P<year>\d{4})[-/ ]?[Qq](?P<quarter>[1-4])"),
    re.compile(r"[Qq](?P<quarter>[1-4])[-/ ]?(?P<year>\d{4})"),
]
_MONTH_FORMATS = [
    *(f"%{month}{gap}%Y" for month in "bBm" for gap in " -/"),
    *(f"%Y{gap}%{month}" for month in "bBm" for gap in " -/"),
    *("%b%Y", "%YM%m"),
]
_SAMPLE_SIZE = 1000


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}'\u2019 \u00a0\u202f\u2009]\d{{3}})+"
    number = rf"(?:(?:{whole})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"[-+\u2212]?[$€£]?(?:{number}|(?i:inf|infinity))(?:[ \u00a0]?[$€£])?")


_NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


@dataclass(frozen=True, kw_only=True)
class Spelling:
    """The flags that say how values are written. None leaves it to the evidence of the column."""

    decimal: str | None = None
    date_format: str | None = None
    missing_value: Sequence[str] = ()
    not_missing: Sequence[str] = ()


def read_values(table: Table, kinds: Mapping[str, str | None], spelling: Spelling) -> pd.DataFrame:
    """Interpret columns as "number", "date", "category" or "outcome", or, for None, by looks."""
    usual_mark = _usual_mark(table, list(kinds))
    frame = table.cells.copy(deep=False)
    for name, kind in kinds.items():
        frame[name] = _read_column(frame[name], kind, spelling, usual_mark).reindex(frame.index)
    return frame


def check_missing(
    table: Table, frame: pd.DataFrame, names: Sequence[str], spelling: Spelling, missing: str
) -> None:
    """Refuse missing values, naming the text that stood for them, or warn if it may be a label."""
    codes, doubtful = [], []
    undecided = _MISSING - {*spelling.missing_value, *spelling.not_missing}
    for name in names:
        cells = table.cells[name][frame[name].isna()]
        if found := sorted(set(map(label_text, cells.unique())) - {""}):
            codes.append(f"{listing(found)} in {name!r}")
        if isinstance(frame[name].dtype, pd.CategoricalDtype):
            doubtful += [text for text in found if text in undecided]
    note = f" Text taken as missing: {'; '.join(codes)}." if codes else ""
    if doubtful:
        note += f" If {doubtful[0]!r} is a label, pass --not-missing {shlex.quote(doubtful[0])}."
    try:
        complete_rows([Column(name, frame[name]) for name in names], missing)
    except ValueError as error:
        raise ValueError(error.args[0] + note) from None
    if doubtful:
        warnings.warn(note.strip(), stacklevel=1)


def _read_column(
    cells: pd.Series, kind: str | None, spelling: Spelling, usual_mark: str | None
) -> pd.Series:
    """Return the values that are not missing."""
    stripped = [cell.strip() if isinstance(cell, str) else cell for cell in cells.to_numpy()]
    cells = pd.Series(stripped, index=cells.index, name=cells.name, dtype=object)
    codes = spelling.missing_value
    cells = cells[~cells.isin(["", *codes, *_numbers_among(codes)])]
    labels = cells[~cells.isin(_MISSING - {*spelling.not_missing})]
    present = cells[~cells.isin(_MISSING)]
    measured = present[~present.isin(_MISSING_NUMBER)]
    if kind == "outcome":
        # A label of some covariate may still mean a missing value beside two outcomes.
        labels = present if present.nunique() > 1 else labels
        if measured.nunique() > 1 or len(measured) == len(labels):
            with suppress(ValueError):
                return _read_numbers(measured, spelling, usual_mark)
        return _read_labels(labels)
    kind = kind or _kind(measured, spelling, default="category" if len(labels) else "number")
    if kind == "category":
        return _read_labels(labels)
    if kind == "date":
        return _read_dates(measured.map(label_text), spelling.date_format)
    return _read_numbers(measured, spelling, usual_mark)


def _numbers_among(texts: Sequence[str]) -> list[float]:
    return [float(text) for text in texts if re.fullmatch(r"-?\d+(\.\d*)?", text)]


def _kind(cells: pd.Series, spelling: Spelling, default: str) -> str:
    """Go by the majority, so that a stray entry is reported and not made a category."""
    if cells.empty:
        return default
    sample = cells.iloc[:: len(cells) // _SAMPLE_SIZE + 1].map(label_text)

    def mostly(test: Callable[[str], Any]) -> bool:
        passed = sample.map(lambda text: bool(test(text)))
        return max(passed.mean(), passed[~sample.duplicated()].mean()) >= 0.5

    if spelling.date_format and _parse_dates(sample, spelling.date_format).notna().mean() >= 0.5:
        return "date"
    if mostly(lambda text: DATE_LIKE.fullmatch(text) and not _NUMBERS["."].fullmatch(text)):
        return "date"
    return "number" if mostly(NUMBER_LIKE.fullmatch) else "category"


def _read_labels(cells: pd.Series) -> pd.Series:
    labels = {cell: unicodedata.normalize("NFC", label_text(cell)) for cell in cells.unique()}
    return cells.map(labels).astype("category")


def _read_numbers(cells: pd.Series, spelling: Spelling, usual_mark: str | None) -> pd.Series:
    is_text = np.array([isinstance(cell, str) for cell in cells.to_numpy()], dtype=bool)
    texts = cells[is_text]
    decimal = spelling.decimal or _decimal_mark(texts, usual_mark)
    entries = cells.to_numpy(copy=True)
    entries[is_text] = _plain_numbers(texts, decimal)
    numbers = pd.Series(entries.astype(float), index=cells.index)
    if numbers.abs().max() > 2**53 and is_text.all():
        # Whole numbers this long stay exact, so that a fit can tell if rounding merges them.
        with suppress(OverflowError, ValueError):
            numbers = pd.Series(entries.astype(np.int64), index=cells.index, dtype="Int64")
    return numbers.mask(numbers.isin(_numbers_among(spelling.missing_value)))


def _plain_numbers(texts: pd.Series, decimal: str) -> Any:
    """Respell numbers as Python reads them."""
    if decimal == "." and not re.search(r"[^0-9.eE+-]", "".join(texts.to_numpy())):
        with suppress(ValueError):
            texts.to_numpy().astype(float)
            return texts.to_numpy()  # the usual case, at a fraction of the cost
    if not (readable := _matches(texts, _NUMBERS[decimal])).all():
        _refuse(
            texts[~readable],
            f"is not a number with the decimal mark {decimal!r}. Correct it, or see --decimal, "
            "--missing-value, --skip-footer and --categorical",
        )
    noise = "$€£'\u2019 \u00a0\u202f\u2009" + ("," if decimal == "." else ".")
    plain = str.maketrans({"\u2212": "-", decimal: "."} | dict.fromkeys(noise))
    return [text.translate(plain) for text in texts.to_numpy()]


def _usual_mark(table: Table, names: list[str]) -> str | None:
    """Return the decimal mark that the table shows beyond doubt, if there is one."""
    marks = set()
    for cell in table.cells[names].head(_SAMPLE_SIZE).to_numpy().flat:
        if isinstance(cell, str):
            possible = [mark for mark in ".," if _NUMBERS[mark].fullmatch(cell.strip())]
            marks.update(possible if len(possible) == 1 else [])
    if not marks and table.delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def _decimal_mark(texts: pd.Series, usual_mark: str | None) -> str:
    """Return the mark under which more of the column reads. "1,234" alone reads under both."""
    joined = "".join(texts.to_numpy())
    if "," not in joined and ("." not in joined or usual_mark == "."):
        return "."
    with_point, with_comma = (_matches(texts, _NUMBERS[mark]) for mark in ".,")
    if not (with_point.all() and with_comma.all()):
        return "." if with_point.sum() >= with_comma.sum() else ","
    if usual_mark == ",":
        return ","
    _refuse(
        texts[_matches(texts, re.compile(".*[.,].*"))],
        "may have a decimal mark or a thousands separator. Pass --decimal . or --decimal , to "
        "name the decimal mark",
    )


def _read_dates(texts: pd.Series, date_format: str | None) -> pd.Series:
    if texts.empty:
        return pd.to_datetime(texts)
    if date_format and (dates := _parse_dates(texts, date_format)).notna().all():
        return dates
    if any(pattern.fullmatch(texts.iloc[0]) for pattern in _QUARTERS):
        texts = texts.map(_first_month)
    is_iso = _matches(texts, _ISO_DATE)
    if is_iso.all() and _parse_dates(texts, "ISO8601").notna().all():
        return to_dates(texts)
    formats = [date_format] if date_format else ["ISO8601"] if is_iso[0] else _formats(texts)
    readings = {form: _parse_dates(texts, form) for form in formats}
    complete = {form: dates for form, dates in readings.items() if dates.notna().all()}
    if not complete:
        read = max((dates.notna() for dates in readings.values()), key=np.sum, default=None)
        _refuse(
            texts if read is None else texts[~read],
            "cannot be read as a date in one format with the rest. Correct it, or give the "
            "format, as in --date-format %d/%m/%y or, for Jan-20, --date-format %b-%y. For labels, "
            "see --categorical",
        )
    (form, dates), *others = complete.items()
    for other_form, other_dates in others:
        if (differ := dates != other_dates).any():
            _refuse(
                texts[differ],
                f"may put the day or the month first. Pass --date-format '{form}' or "
                f"--date-format '{other_form}'",
            )
    return dates


def _first_month(text: str) -> str:
    """Respell a quarter as its first month."""
    for pattern in _QUARTERS:
        if match := pattern.fullmatch(text):
            return f"{match['year']}-{3 * int(match['quarter']) - 2:02}"
    return text


def _formats(texts: pd.Series) -> list[str]:
    """List every format that the first values suggest, with the day first and the month first."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # pandas warns when only the other order is possible
        guesses = [
            guess_datetime_format(text, dayfirst=dayfirst)
            for text in texts.unique()[:50]
            for dayfirst in (True, False)
        ]
    # A short year hides the century and the order, and nobody writes year, day, month.
    forms = [form for form in guesses if form and "%Y" in form and not re.match("%Y.?%d", form)]
    months = [form for form in _MONTH_FORMATS if _parse_dates(texts.head(1), form).notna().all()]
    return list(dict.fromkeys(forms + months))


def _parse_dates(texts: pd.Series, form: str) -> pd.Series:
    utc = form == "ISO8601" or "%z" in form
    return pd.to_datetime(texts, format=form, errors="coerce", utc=utc)


def _matches(texts: pd.Series, pattern: re.Pattern[str]) -> np.ndarray:
    return np.array([pattern.fullmatch(text) is not None for text in texts.to_numpy()], dtype=bool)


def _refuse(cells: pd.Series, problem: str) -> NoReturn:
    raise ValueError(
        f"{cells.iloc[0]!r} in row {cells.index[0]} of column {cells.name!r} {problem}."
    )
