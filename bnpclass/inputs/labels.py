"""The one rule for when two labels are the same, and for the order in which they come.

A label is its text. Text that spells a number, a truth value or an ISO date also has that value,
which orders it and lets another spelling find it: 10 finds "010", and a date finds "2024-01-31".
"""

import re
import unicodedata
from collections.abc import Iterable
from contextlib import suppress
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

_NUMBER = re.compile(r"[-+]?(\d+\.?\d*|\.\d+)([eE][-+]\d{1,3})?")  # "12E3" is a code
_DATE = re.compile(r"\d{4}-\d\d(-\d\d([T ]\d\d:.*)?)?")
_TRUTHS = {"false": "0", "true": "1"}


def label_text(value: Any) -> str:
    """Spell a label so that 1 and 1.0, or "a" and " a", are the same."""
    if isinstance(value, bytes):
        value = value.decode()
    if isinstance(value, float | np.floating) and float(value).is_integer():
        value = int(value)
    return unicodedata.normalize("NFC", str(value).strip())


def label_value(label: Any) -> tuple[int, Any]:
    """Return what a label stands for, such that numbers sort first, then dates, then text."""
    text = label_text(label)
    if _NUMBER.fullmatch(number := _TRUTHS.get(text.lower(), text)):
        return 0, Decimal(number)
    if _DATE.fullmatch(text):
        with suppress(ValueError):
            date = pd.Timestamp(text)
            return 1 if date.tz is None else 2, date
    return 3, text


def in_order(values: pd.Series) -> list[Any]:
    """Return the labels that occur: in a categorical's own order, and otherwise by value."""
    if isinstance(values.dtype, pd.CategoricalDtype):
        return list(values.cat.remove_unused_categories().cat.categories)
    return sorted(values.dropna().unique(), key=lambda one: (label_value(one), label_text(one)))


def as_categories(values: pd.Series) -> pd.Series:
    """Return labels that came with no order of their own as a categorical."""
    return values.astype(pd.CategoricalDtype(in_order(values)))


def distinct_texts(labels: Iterable[Any]) -> tuple[str, ...]:
    """Return the labels as a fit keeps them."""
    return tuple(dict.fromkeys(map(label_text, labels)))


def find_labels(labels: Iterable[Any], known: Iterable[Any]) -> np.ndarray:
    """Return each label's place among the known ones, or -1.

    Where two known labels have one value, as "1.1" and "1.10" do, the spelling alone decides.
    """
    by_text = {label_text(label): place for place, label in enumerate(known)}
    texts = list(map(label_text, labels))
    if not by_text.keys() >= set(texts):
        by_value = {label_value(text): place for text, place in by_text.items()}
        if len(by_value) == len(by_text):
            return np.array([by_value.get(label_value(text), -1) for text in texts])
    return np.array([by_text.get(text, -1) for text in texts], dtype=np.int64)
