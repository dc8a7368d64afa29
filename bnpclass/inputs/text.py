"""Telling labels from numbers, dates and identifiers that are held as text."""

import re
import unicodedata
import warnings

import numpy as np
import pandas as pd

from bnpclass.inputs.columns import Column, listing
from bnpclass.inputs.labels import distinct_texts, label_text, label_value

_SIGN = "[$\u00a2-\u00a5\u058f\u060b\u09f3\u0e3f\u17db\u20a0-\u20c0\ufdfc\uff04\uffe0\uffe1\uffe5]"
# Any three capitals would also take in labels such as "ICD 10".
_CODES = (
    "AED ARS AUD BDT BRL CAD CHF CLP CNY COP CZK DKK EGP ETB EUR GBP GHS HKD HUF IDR ILS INR ISK "
    "JPY KES KRW MWK MXN MYR NGN NOK NZD PEN PHP PKR PLN RMB RON RUB SAR SEK SGD THB TRY TWD TZS "
    "UAH UGX USD VND XAF XOF ZAR Fr SFr KSh Ksh Rp Rs kr Kr zł Kč"
)
CURRENCY = rf"(?:[A-Z]{{0,3}}{_SIGN}|(?:{_CODES.replace(' ', '|')})\.?)"
_SYMBOL = rf"(?:[^\W\d]|[%‰°]|{_SIGN})+(?:(?<=m)[23]|\^-?\d|(?<=[a-zL])-1)?"
UNIT = rf"(?!(?:st|nd|rd|th)\b)/?{_SYMBOL}(?:(?: ?[/·] ?| per )(?:[\d.]+ ?)?{_SYMBOL})*"
# Loose on purpose: "1,5", "<0.1", "$1 200", "12:30" and "5 mg" are measurements, but "1st" is not.
NUMBER_LIKE = re.compile(
    rf"[-+\u2212<>≤≥=~(\s]*(?:{CURRENCY}[-+\u2212(\s]*)?[.,]?\d[\d.,:'\u2019\s]*([eE][-+]?\d+)?"
    rf"(?:{UNIT})?[/)]?"
)
MONTH = (
    "(?i:jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    "|oct(ober)?|nov(ember)?|dec(ember)?)"
)
YEAR, _MONTH_NUMBER, _WORD = r"(1[89]|20)\d\d", "(0?[1-9]|1[0-2])", r"[^\W\d]{3,12}"
DAY = r"\d\d?(st|nd|rd|th|er|\.)?"
DATE_LIKE = re.compile(
    # Days, perhaps after a weekday and before a time
    rf"({_WORD}(\.?,|\.)? )?"
    r"(\d{1,4}[-/. ]+(\d{1,2}|[A-Za-z]{3,9})[-/., ]+\d{1,4}"
    rf"|{_WORD}\.? {DAY},? ([\d:]+ (\w+ )?)?\d{{4}}|{DAY} (de |of )?{_WORD}\.?,? (de )?{YEAR}"
    rf"|\d\d?{MONTH}(\d\d|{YEAR})|{YEAR}{MONTH}\d\d|{YEAR}[年년] ?\d\d?[月월]( ?\d\d?[日일])?)"
    r"(([T,: ]+| at )\d{1,2}:\d\d.*)?|\d{4}-(0[1-9]|1[0-2])"
    # Months, quarters and weeks
    rf"|{MONTH}[-/.,' ]*(\d\d|{YEAR})|(\d\d|{YEAR})[-/ ]?{MONTH}"
    rf"|{_MONTH_NUMBER}[-/]{YEAR}|{YEAR}[-/Mm]{_MONTH_NUMBER}"
    rf"|{YEAR}[-/ ]?([Qq][1-4]|W\d\d)|[Qq][1-4][-/ ]?{YEAR}"
)
_MIN_ROWS = 20  # in a shorter table, any labels may happen to be distinct
_SEVERAL_NUMBERS = re.compile(rf"\d\D+\d|\b{YEAR}\b")
# Signs such as + and < set labels apart, and so does any mark before a digit.
_SLIPS = re.compile(r"[\s.,;:!*_'\"\u2019\u0300-\u036f\u200b\ufeff](?!\d)|(?<!\d)\s|-(?=[^\W\d])")


def check_is_text(column: Column) -> None:
    """Refuse to turn measurements or dates into unordered categories."""
    name, values = column.name, column.values
    content = pd.api.types.infer_dtype(values)
    if content not in ("string", "bytes") and not any(isinstance(item, str) for item in values):
        raise ValueError(
            f"{name!r} holds values such as {values.iloc[0]!r}. A covariate must be real numbers "
            "of at most 64 bits, dates, durations, text or categories."
        )
    counts = values.value_counts(sort=False)
    labels = np.array([label_text(label) for label in counts.index], dtype=object)
    for pattern, what, converter in [
        (DATE_LIKE, "dates", "pd.to_datetime"),
        (NUMBER_LIKE, "numbers", "pd.to_numeric"),
    ]:
        alike = np.array([pattern.fullmatch(label) is not None for label in labels])
        if alike.mean() >= 0.5 or np.average(alike, weights=counts) >= 0.5:
            others = "" if alike.all() else f", beside {listing(labels[~alike], 3)}"
            raise ValueError(
                f"{name!r} holds {what} as text, such as {labels[alike][0]!r}{others}. Convert "
                f"it with {converter}, or with .astype('category') if these are categories."
            )


def check_labels(column: Column, is_counts: bool, declare: str) -> None:
    """Check text that was not declared as categories. `declare` says how to declare it."""
    present = column.values.dropna()
    labels = distinct_texts(present.unique())
    # A table of counts rightly has a row per label, but hardly per label such as "3 de mayo, 2020".
    is_odd = not is_counts or 2 * sum(map(bool, map(_SEVERAL_NUMBERS.search, labels))) > len(labels)
    if len(present) >= _MIN_ROWS and len(labels) > 0.8 * len(present) and is_odd:
        raise ValueError(
            f"{column.name!r} has {len(labels):,} different labels in {len(present):,} rows, such "
            f"as {listing(labels[:3])}, so as categories they would show nothing. Write numbers "
            f"plainly and dates as YYYY-MM-DD, leave out identifiers, or {declare}."
        )
    warn_of_twins(column, declare)


def warn_of_twins(column: Column, declare: str) -> None:
    """Name labels that differ only in case, spacing, stray marks or the spelling of a value."""
    spellings: dict[object, list[str]] = {}
    for label in distinct_texts(column.values.dropna().unique()):
        if isinstance(key := label_value(label)[1], str):
            key = _SLIPS.sub("", unicodedata.normalize("NFKD", label).casefold())
        spellings.setdefault(key, []).append(label)
    if twins := [listing(sorted(each)) for each in spellings.values() if len(each) > 1]:
        warnings.warn(
            f"{column.name!r} has labels that are nearly the same, and each is fitted as its own "
            f"category: {'; '.join(twins[:5])}. Spell them alike or, if they do differ, {declare}.",
            stacklevel=5,
        )
