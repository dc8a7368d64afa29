"""Reading dates as people write them, and stopping where the order of day and month is open."""

import re
import warnings

import numpy as np
import pandas as pd
from pandas.tseries.api import guess_datetime_format

from bnpclass.cli.cells import matches, refuse
from bnpclass.cli.messages import quote
from bnpclass.inputs.dates import parse_dates, to_dates
from bnpclass.inputs.text import DAY, MONTH, YEAR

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
_WEEKDAY = re.compile(r"^(?i:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ")
# With the month in words and the whole year, a date has one reading in any order.
_IN_WORDS = re.compile(
    rf"({DAY}[-/ ]?(of )?{MONTH}\.?[-/, ]*{YEAR}|{MONTH}\.?[-/ ]{DAY}[-/, ]+{YEAR})"
    r"(([,: ]+| at )\d\d?:\d\d(:\d\d(\.\d+)?)?( ?[AaPp][Mm])?)?"
)
_SHORT_YEAR, _LONG_YEAR = (
    re.compile(rf"\d\d?[-/. ]\w+[-/. ]\d{{{digits}}}( .*)?") for digits in (2, 4)
)


def read_dates(texts: pd.Series, date_format: str | None) -> pd.Series:
    """Read a column in the given format, or in the only one that fits all of it."""
    if texts.empty:
        return pd.to_datetime(texts)
    if date_format and (dates := parse_dates(texts, date_format)).notna().all():
        return dates
    texts = texts.str.replace(_WEEKDAY, "", regex=True)
    if not date_format and matches(texts, _IN_WORDS).all():
        return _read_in_words(texts)
    if (is_short := matches(texts, _SHORT_YEAR)).any() and matches(texts, _LONG_YEAR).any():
        problem = "has a year of two digits, and other rows have four. Write every year in full"
        refuse(texts[is_short], problem)
    if any(pattern.fullmatch(texts.iloc[0]) for pattern in _QUARTERS):
        texts = texts.map(_first_month)
    return _read_in_one_format(texts, date_format)


def warn_of_dates(numbers: pd.Series, name: str) -> None:
    """Point out a column of numbers that seems to hold dates."""
    numbers = numbers.dropna()
    if numbers.empty:
        return
    if "date" in re.split(r"[\W_]+", name.lower()) and numbers.between(20_000, 60_000).all():
        remedy = "a spreadsheet's serial numbers for dates. Format them as dates and save again"
    elif numbers.between(19000101, 20991231).all() and _are_compact_dates(numbers):
        remedy = "dates. If they are, pass --date-format %Y%m%d"
    else:
        return
    warnings.warn(f"{name!r} is read as numbers, but they look like {remedy}.", stacklevel=1)


def _are_compact_dates(numbers: pd.Series) -> bool:
    return not parse_dates(numbers.drop_duplicates().map("{:.10g}".format), "%Y%m%d").hasnans


def _read_in_words(texts: pd.Series) -> pd.Series:
    # SAS puts a colon between the year and the hour.
    dates = parse_dates(texts.str.replace(r"(?<=\d{4}):", " ", regex=True), "mixed")
    if dates.hasnans:
        refuse(texts[dates.isna()], "is not a day of the calendar. Correct it")
    return dates


def _read_in_one_format(texts: pd.Series, date_format: str | None) -> pd.Series:
    is_iso = matches(texts, _ISO_DATE)
    if is_iso.all() and parse_dates(texts, "ISO8601").notna().all():
        return to_dates(texts)
    formats = [date_format] if date_format else ["ISO8601"] if is_iso[0] else _formats(texts)
    readings = {form: parse_dates(texts, form) for form in formats}
    complete = {form: dates for form, dates in readings.items() if dates.notna().all()}
    if not complete:
        read = max((dates.notna() for dates in readings.values()), key=np.sum, default=None)
        refuse(
            texts if read is None else texts[~read],
            "cannot be read as a date in one format with the rest. Correct it, or give the "
            "format, as in --date-format %d/%m/%y or, for Jan-20, --date-format %b-%y. For labels, "
            "see --categorical",
        )
    (form, dates), *others = complete.items()
    for other_form, other_dates in others:
        if (differ := dates != other_dates).any():
            refuse(
                texts[differ],
                f"may put the day or the month first. Pass --date-format {quote(form)} or "
                f"--date-format {quote(other_form)}",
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
    months = [form for form in _MONTH_FORMATS if parse_dates(texts.head(1), form).notna().all()]
    return list(dict.fromkeys(forms + months))
