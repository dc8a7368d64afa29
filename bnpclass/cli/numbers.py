"""Reading numbers as people write them: with either decimal mark, separators and a unit."""

import re
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.cli.cells import matches, refuse
from bnpclass.inputs.text import CURRENCY, UNIT

_SEPARATORS = "'\u2019 \u00a0\u202f\u2009"
_WITH_UNIT = re.compile(
    rf"(?P<sign>[-+\u2212(]?)\s*(?:(?P<before>{CURRENCY})\s*)?"
    rf"(?P<number>[-+\u2212(]?[.,]?\d(?:[\d.,{_SEPARATORS}]*\d)?\.?(?:[eE][-+]?\d+)?)"
    rf"\s*(?P<after>{UNIT})?(?P<close>\)?)"
)


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    whole = rf"\d+|[1-9]\d{{0,2}}(?:[{group}{_SEPARATORS}]\d{{3}})+"
    lakhs = rf"[1-9]\d?(?:[{group}]\d\d)+[{group}]\d{{3}}"
    number = rf"(?:(?:{whole}|{lakhs})(?:[{decimal}]\d*)?|[{decimal}]\d+)(?:[eE][-+]?\d+)?"
    return re.compile(rf"[-+\u2212]?(?:{number}|(?i:inf|infinity))")


NUMBERS = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}


def read_numbers(
    cells: pd.Series, decimal: str | None, usual_mark: str | None, advice: str
) -> tuple[pd.Series, str]:
    """Return the numbers and their unit, if any. `advice` is for a cell that holds no number."""
    is_text = np.array([isinstance(cell, str) for cell in cells.to_numpy()], dtype=bool)
    texts, unit = _without_unit(cells, is_text)
    entries = cells.to_numpy(copy=True)
    decimal = decimal or _decimal_mark(texts, usual_mark)
    entries[is_text] = _plain_numbers(texts, cells[is_text], decimal, advice)
    numbers = pd.Series(entries.astype(float), index=cells.index)
    if numbers.abs().max() > 2**53 and is_text.all():
        # Whole numbers this long stay exact, so that a fit can tell if rounding merges them.
        with suppress(OverflowError, ValueError):
            numbers = pd.Series(entries.astype(np.int64), index=cells.index, dtype="Int64")
    return numbers, unit


def evident_mark(cells: Iterable[Any], delimiter: str | None) -> str | None:
    """Return the decimal mark that these cells show beyond doubt, if there is one."""
    marks = set()
    for cell in cells:
        if isinstance(cell, str):
            number = _split_unit(cell.strip())[0]
            possible = [mark for mark in ".," if NUMBERS[mark].fullmatch(number)]
            marks.update(possible if len(possible) == 1 else [])
    if not marks and delimiter == ",":
        return "."
    return marks.pop() if len(marks) == 1 else None


def may_be_omitted(unit: str) -> bool:
    """Whether a bare number among others is in this unit too. Beside 15%, 0.2 may be 20%."""
    return not unit or re.fullmatch(CURRENCY, unit) is not None


def _split_unit(text: str) -> tuple[str, str]:
    if (match := _WITH_UNIT.fullmatch(text)) is None:
        return text, ""
    number = match["sign"] + match["number"] + match["close"]
    if match["before"] and number[0] + number[-1] == "()":  # an accountant's minus sign
        number = f"-{number[1:-1]}"
    return number, " ".join(filter(None, (match["before"], match["after"])))


def _without_unit(cells: pd.Series, is_text: np.ndarray) -> tuple[pd.Series, str]:
    """Return the cells of text without the one unit or currency that the column may have."""
    texts = cells[is_text]
    if not re.search(r"[^0-9.,+-]", "".join(texts.to_numpy())):
        return texts, ""
    split = {text: _split_unit(text) for text in texts.unique()}
    units = cells.map(lambda cell: split[cell][1] if cell in split else "")
    if not len(marked := units[units != ""]):
        return texts, ""
    unit = marked.iloc[0]
    is_other = ~units.isin([unit, ""] if may_be_omitted(unit) else [unit])
    # Cells that hold no number at all get their own message later.
    if len(others := cells[is_other & cells.map(lambda cell: bool(_WITH_UNIT.match(str(cell))))]):
        refuse(
            cells[marked.index],
            f"has another unit than {others.iloc[0]!r} in row {others.index[0]}. Write the whole "
            "column in one unit, or see --categorical",
        )
    return texts.map(lambda text: split[text][0]), unit


def _plain_numbers(texts: pd.Series, written: pd.Series, decimal: str, advice: str) -> Any:
    """Respell numbers as Python reads them. `written` has the cells as the file has them."""
    if decimal == "." and not re.search(r"[^0-9.eE+-]", "".join(texts.to_numpy())):
        with suppress(ValueError):
            texts.to_numpy().astype(float)
            return texts.to_numpy()  # the usual case, at a fraction of the cost
    other = "," if decimal == "." else "."
    if not (readable := matches(texts, NUMBERS[decimal])).all():
        if NUMBERS[other].fullmatch(texts[~readable].iloc[0]):
            problem = f"does not have the decimal mark {decimal!r}. Correct it, or see --decimal"
            refuse(written[~readable], problem)
        refuse(written[~readable], f"is not a number. {advice}")
    plain = str.maketrans({"\u2212": "-", decimal: "."} | dict.fromkeys(_SEPARATORS + other))
    return [text.translate(plain) for text in texts.to_numpy()]


def _decimal_mark(texts: pd.Series, usual_mark: str | None) -> str:
    """Return the mark under which more of the column reads. "1,234" alone reads under both."""
    joined = "".join(texts.to_numpy())
    if "," not in joined and ("." not in joined or usual_mark == "."):
        return "."
    with_point, with_comma = (matches(texts, NUMBERS[mark]) for mark in ".,")
    if not (with_point.all() and with_comma.all()):
        return "." if with_point.sum() >= with_comma.sum() else ","
    if usual_mark == ",":
        return ","
    refuse(
        texts[matches(texts, re.compile(".*[.,].*"))],
        "may have a decimal mark or a thousands separator. Pass --decimal . or --decimal , to "
        "name the decimal mark",
    )
