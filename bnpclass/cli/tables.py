"""Finding the header and the cells of a file. `values` interprets the cells."""

import csv
import datetime
import re
import unicodedata
import warnings
import zipfile
from array import array
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any, NamedTuple

import openpyxl
import pandas as pd
from openpyxl.utils.escape import unescape

from bnpclass.base import limits
from bnpclass.cli.summaries import Summaries
from bnpclass.inputs.columns import check_shape, counted, listing, one_column

_DELIMITERS = ",;\t|"
_HEADER_SEARCH_ROWS = 100
_XPORT_ZERO = 2.0**-260  # what pandas makes of a zero in a transport file
_TYPED_READERS: dict[str, Callable[[Path, str], pd.DataFrame]] = {
    ".dta": lambda path, _: pd.read_stata(path),
    ".parquet": lambda path, _: pd.read_parquet(path),
    ".sas7bdat": lambda path, _: pd.read_sas(path, encoding="infer"),
    ".xpt": lambda path, encoding: pd.read_sas(path, encoding=encoding).replace(_XPORT_ZERO, 0.0),
}

# A row's number in the file, from 1, and its cells: text, or a workbook's numbers.
Row = tuple[int, list[Any]]


@dataclass(frozen=True, kw_only=True)
class Layout:
    """The flags that say where the table is. None leaves it to be found."""

    delimiter: str | None = None
    header_row: int | None = None
    skip_footer: int | None = None
    summary_rows: str | None = None
    sheet: str | None = None
    encoding: str = "utf-8-sig"


class Table(NamedTuple):
    """Cells, indexed by their row in the file. Columns of objects are yet to be interpreted."""

    cells: pd.DataFrame
    delimiter: str | None  # None unless the file is text


class _Header(NamedTuple):
    n_wanted: int
    n_named: int
    row: int
    names: list[str]


def read_table(
    path: Path, wanted: Sequence[str], layout: Layout, *, keep_all: bool = False
) -> Table:
    """Read the wanted columns, or all. The header is the row that holds the wanted names.

    With `keep_all`, empty records stay too, so that the rows can be written back in their places.
    """
    suffix = path.suffix.lower()
    if suffix in (".xlsx", ".xlsm"):
        return _read_workbook(path, wanted, layout, keep_all)
    if suffix in (".xls", ".ods", ".sav", ".rds", ".gz", ".zip"):
        raise ValueError(f"Cannot read {suffix} files. Save the table as CSV, xlsx or Parquet.")
    if layout.sheet is not None:
        raise ValueError("--sheet applies only to xlsx files.")
    try:
        if suffix in _TYPED_READERS:
            return _read_typed(path, wanted, layout, keep_all)
        return _read_text(path, wanted, layout, keep_all)
    except UnicodeError as error:
        raise ValueError(
            f"{path} is not {layout.encoding.removesuffix('-sig')} text. Name its encoding, as "
            "in --encoding cp1252 or --encoding utf-16, or save it as UTF-8."
        ) from error


def tidy(name: Any) -> str:
    """Spell a column name as it looks, whatever its spacing or the form of its accents."""
    return " ".join(unicodedata.normalize("NFC", str(name)).split())


def _read_typed(path: Path, wanted: Sequence[str], layout: Layout, keep_all: bool) -> Table:
    try:
        frame = _TYPED_READERS[path.suffix.lower()](path, layout.encoding)
    except (FileNotFoundError, PermissionError, UnicodeError, MemoryError):
        raise
    except Exception as error:  # each reader fails in its own ways
        raise ValueError(f"Cannot read {path} ({error}). Save it again, or as CSV.") from error
    frame = frame.reset_index(drop=frame.index.names == [None] or frame.index.name in frame)
    header = _find_header([(1, list(frame))], wanted, Layout())
    _check_header(header._replace(n_wanted=1), wanted, path, "another file")
    spelling = {tidy(name): name for name in wanted}
    frame.columns = [spelling.get(name, name) for name in header.names]
    for name in wanted:
        values = one_column(frame[name], name).values
        is_text = values.dtype.kind in "OU" and values.dtype != "category"
        frame[name] = values.astype(object).where(values.notna(), "") if is_text else values
    frame.index += 1
    return Table(frame if keep_all else frame[list(wanted)], None)


def _read_text(path: Path, wanted: Sequence[str], layout: Layout, keep_all: bool) -> Table:
    csv.field_size_limit(2**31 - 1)
    with path.open(encoding=layout.encoding, newline="") as file:
        head = list(islice(file, layout.header_row or _HEADER_SEARCH_ROWS))
        headers = {}
        for delimiter in layout.delimiter or _DELIMITERS:
            rows = _text_rows(head, delimiter, strict=False)
            headers[delimiter] = _find_header(rows, wanted, layout)
        delimiter = max(headers, key=lambda candidate: headers[candidate][:2])
        header = headers[delimiter]
        if len(header.names) == 1 and layout.delimiter is None:
            delimiter = "\t"  # in a single column, a comma is part of a number
        _check_header(header, wanted, path, "--delimiter, --header-row or --encoding")
        body = islice(chain(head, file), header.row, None)
        rows = _text_rows(body, delimiter, offset=header.row)
        rows = _rectangular(_data_rows(rows, layout, header, keep_all), header)
        return Table(_collect(rows, header, wanted, layout, keep_all), delimiter)


def _text_rows(
    lines: Iterable[str], delimiter: str, *, offset: int = 0, strict: bool = True
) -> Iterator[Row]:
    # Strict parsing keeps a stray quote from swallowing rows, but refuses spaces after a quote.
    padding = re.compile(rf'" +(?={re.escape(delimiter)}|\r?$)')
    lines = (padding.sub('"', line) if '" ' in line else line for line in lines)
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=strict)
    row = offset
    try:
        for cells in reader:
            row = offset + reader.line_num
            yield row, cells
    except csv.Error as error:
        raise ValueError(
            f"Cannot read row {row + 1} ({error}). Look there for a quotation mark with no partner."
        ) from error


def _read_workbook(path: Path, wanted: Sequence[str], layout: Layout, keep_all: bool) -> Table:
    with warnings.catch_warnings():
        # openpyxl warns of styles and extensions that it would lose in saving.
        warnings.filterwarnings("ignore", module="openpyxl")
        try:
            book = openpyxl.load_workbook(path, read_only=True, data_only=True)
        except (zipfile.BadZipFile, KeyError) as error:
            raise ValueError(
                f"{path} is not an xlsx workbook, or is damaged or has a password. Save it again."
            ) from error
        with closing(book):
            if not book.worksheets:
                raise ValueError(
                    f"{path} has no sheet that can be read, as in a Strict Open XML workbook. "
                    "Save it as an ordinary Excel Workbook, or as CSV."
                )
            sheet, header = _find_sheet(book, wanted, layout)
            _check_header(header, wanted, path, "--sheet or --header-row")
            body = islice(_sheet_rows(sheet, len(header.names)), header.row, None)
            rows = _data_rows(_to_last_value(body), layout, header, keep_all)
            return Table(_collect(rows, header, wanted, layout, keep_all), None)


def _find_sheet(book: Any, wanted: Sequence[str], layout: Layout) -> tuple[Any, _Header]:
    sheets = {sheet.title: sheet for sheet in book.worksheets}
    if layout.sheet is not None and layout.sheet not in sheets:
        raise ValueError(f"There is no sheet {layout.sheet!r}. The sheets are {listing(sheets)}.")
    headers = {
        title: _find_header(_sheet_rows(sheets[title]), wanted, layout)
        for title in (sheets if layout.sheet is None else [layout.sheet])
    }
    fitting = [title for title, header in headers.items() if header.n_wanted == len(set(wanted))]
    if len(fitting) > 1:
        raise ValueError(f"The sheets {listing(fitting)} all have these columns. Choose a --sheet.")
    title = max(headers, key=lambda candidate: headers[candidate][:2])
    return sheets[title], headers[title]


def _sheet_rows(sheet: Any, width: int = 0) -> Iterator[Row]:
    sheet.reset_dimensions()  # some programs record too small a range, which would cut rows off
    for row, cells in enumerate(sheet.iter_rows(values_only=True), start=1):
        yield row, [_cell(value) for value in cells] + [""] * (width - len(cells))


def _to_last_value(rows: Iterable[Row]) -> Iterator[Row]:
    """Leave out the blank rows at the end of a sheet, which formatting alone can create."""
    held = []
    for row in rows:
        held.append(row)
        if not _is_blank(row[1]):
            yield from held
            held.clear()


def _is_blank(cells: list[Any]) -> bool:
    return not "".join(map(str, cells)).strip()


def _cell(value: Any) -> Any:
    if value is None:
        return ""
    if isinstance(value, datetime.datetime):
        return value.isoformat(sep=" ").removesuffix(" 00:00:00")
    return value if type(value) in (int, float) else unescape(str(value))


def _find_header(rows: Iterable[Row], wanted: Sequence[str], layout: Layout) -> _Header:
    """Return the first row with the most wanted names and, among such rows, the most cells."""
    keys = set(map(tidy, wanted))
    candidates = []
    for row, cells in islice(rows, layout.header_row or _HEADER_SEARCH_ROWS):
        if layout.header_row in (None, row):
            names = _respelled([tidy(cell) for cell in cells], keys)
            # Counting words alone keeps a row of numbers from outranking a header with a gap.
            n_named = sum(any(map(str.isalpha, name)) for name in names)
            candidates.append(_Header(len(keys.intersection(names)), n_named, row, names))
    return max(candidates, key=lambda header: header[:2], default=_Header(0, 0, 0, []))


def _respelled(names: list[str], wanted: set[str]) -> list[str]:
    """Respell a name that differs from a wanted one only in case or underscores, unless two do."""
    folded = [_fold(name) for name in names]
    for name in sorted(wanted.difference(names)):
        if (
            folded.count(_fold(name)) == 1
            and names[index := folded.index(_fold(name))] not in wanted
        ):
            names[index] = name
    return names


def _fold(name: str) -> str:
    return name.casefold().replace("_", " ")


def _check_header(header: _Header, wanted: Sequence[str], path: Path, flags: str) -> None:
    names = [name for name in header.names if name]
    if not names:
        raise ValueError(f"Found no column names in {path}. If it is not empty, set {flags}.")
    for name in wanted:
        count = names.count(tidy(name))
        if count > 1:
            raise ValueError(f"{count} columns of {path} are named {name!r}. Rename all but one.")
        if count == 0:
            hint = "" if header.n_wanted else f" If these are not its columns, set {flags}."
            raise ValueError(
                f"There is no column {name!r} in {path}. The columns are "
                f"{listing(names, 40)}.{hint}"
            )


def _data_rows(
    rows: Iterable[Row], layout: Layout, header: _Header, keep_empty: bool
) -> Iterator[Row]:
    """Leave out the footer and blank rows, except for empty records if those are to be kept."""
    width = len(header.names)
    held: deque[list[Row]] = deque()  # each row with the empty records above it
    empty: list[Row] = []
    n_written = 0
    for row, cells in rows:
        if not _is_blank(cells):
            held.append([*empty, (row, cells)])
            empty, n_written = [], 0
            if len(held) > (layout.skip_footer or 0):
                yield from held.popleft()
        elif keep_empty and (width == 1 or len(cells) >= width):
            empty.append((row, [""] * width))
            n_written = len(empty) if cells else n_written
    if width == 1 and not layout.skip_footer:
        yield from empty[:n_written]  # a last "" is a record, but a last blank line is not


def _rectangular(rows: Iterable[Row], header: _Header) -> Iterator[Row]:
    """Refuse rows whose fields may have shifted. A delimiter may end the header or every row."""
    n_names = max(index + 1 for index, name in enumerate(header.names) if name)
    width = None
    for row, cells in rows:
        if not any(cells):
            yield row, cells
            continue
        if width is None:
            width = max(len(cells), n_names)
        if len(cells) != width or "".join(cells[len(header.names) :]).strip():
            others = width if len(cells) == len(header.names) else len(header.names)
            raise ValueError(
                f"Row {row} has {counted(len(cells), 'field')}, but the rows above have {others}. "
                "Look there for a lost or unquoted delimiter, such as a decimal comma. "
                "--skip-footer leaves out notes below the table."
            )
        yield row, cells + [""] * (len(header.names) - width)


def _collect(
    rows: Iterable[Row], header: _Header, wanted: Sequence[str], layout: Layout, keep_all: bool
) -> pd.DataFrame:
    spelling = {tidy(name): name for name in wanted}
    columns: dict[int, list[Any]] = {
        index: [] for index, name in enumerate(header.names) if keep_all or name in spelling
    }
    most_rows = min(limits.MAX_ROWS, limits.MAX_VALUES // len(columns))
    numbers, summaries = array("q"), Summaries()
    for row, cells in islice(summaries.watch(rows), most_rows + 1):
        numbers.append(row)
        for index, column in columns.items():
            column.append(cells[index])
    check_shape(len(numbers), len(columns), "The table, as far as it was read,")
    if not numbers:
        raise ValueError(
            f"The table is empty: there are no rows below the header in row {header.row}."
        )
    frame = pd.DataFrame(columns, index=pd.Index(numbers), dtype=object)
    keep_last = layout.skip_footer == 0
    frame = summaries.settle(frame, layout.summary_rows, keep_last)
    names = [header.names[index] for index in columns]
    return frame.set_axis([spelling.get(name, name) for name in names], axis="columns")
