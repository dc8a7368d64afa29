"""Turning an outcome column into successes and trials."""

from typing import Any

import numpy as np
import pandas as pd

from bnpclass.base import limits
from bnpclass.base.messages import mention
from bnpclass.inputs.columns import Column, counted, label_text, listing

WEIGHTS_REMEDY = mention(
    "If each row is one outcome with its frequency, pass the frequency as {weights=} in place of "
    "{trials=}."
)
_OPPOSITES = {"0": "1", "no": "yes", "false": "True"}
_MEANINGS = {"0": "0", "no": "0", "false": "0", "1": "1", "yes": "1", "true": "1"}


def read_labels(column: Column, positive: Any) -> tuple[np.ndarray, str]:
    """Return 0/1 values for a complete column, and the label that was counted as 1."""
    values = column.values
    if positive is None and values.dtype.kind in "biuf":
        # The usual case, without the cost of hashing every row.
        numbers = values.to_numpy()
        ones = numbers == 1
        if np.count_nonzero(ones) == np.count_nonzero(numbers):
            return ones.astype(np.int64), "True" if values.dtype.kind == "b" else "1"
    codes, distinct = pd.factorize(values)
    texts = [label_text(label) for label in distinct]
    labels: dict[str, str] = {}
    for text in texts:
        labels.setdefault(_meaning(text), text)
    if len(labels) > 2:
        raise ValueError(_too_many_labels(column, list(labels.values())))
    chosen = _choose(column.name, labels, positive)
    is_one = np.array([_meaning(text) == _meaning(chosen) for text in texts], dtype=np.int64)
    return is_one[codes], chosen


def read_classes(column: Column, positive: Any) -> tuple[np.ndarray | None, tuple[Any, ...]]:
    """Return each row's index into the classes, or None if there are under three, and the classes.

    They are in the order of a categorical column, and otherwise sorted.
    """
    name, values = column.name, column.values
    codes, distinct = pd.factorize(values, sort=True)
    index, meanings = pd.factorize(pd.Index([_meaning(label_text(label)) for label in distinct]))
    firsts = np.asarray(distinct, dtype=object)[np.unique(index, return_index=True)[1]]
    classes = tuple(map(_class_label, firsts))
    if len(meanings) < 3:
        return None, classes
    is_measured = any(isinstance(label, float) for label in classes)
    if is_measured or len(classes) > limits.MAX_CLASSES:
        raise ValueError(
            f"{name!r} has {len(classes):,} different values: {listing(classes)}. Classes must be "
            f"labels or whole numbers, and at most {limits.MAX_CLASSES}. "
            + mention("Group the values or, if they count successes, pass {trials=}.")
        )
    if positive is not None:
        raise ValueError(
            f"{name!r} has {len(classes)} labels: {listing(classes)}. "
            + mention(
                "Leave out {positive=} to fit them all, or recode the outcome to two labels and "
                "mark unknown outcomes as missing."
            )
        )
    return index[codes].astype(np.int64), classes


def _class_label(label: Any) -> Any:
    """Return a label as a number or as text, which a saved fit can hold."""
    label = label.item() if isinstance(label, np.generic) else label
    if isinstance(label, float) and label.is_integer():
        return int(label)
    return label if isinstance(label, int | float) else label_text(label)


def read_counts(successes: Column, trials: Column) -> tuple[np.ndarray, np.ndarray]:
    """Return successes and trials from complete columns."""
    option, remedy = mention("{trials=}"), "Give counts, not proportions or weights."
    totals = whole_numbers(trials, option, remedy)
    content = pd.api.types.infer_dtype(np.asarray(successes.values.unique()))
    if content in ("string", "bytes") or (content == "boolean" and totals.max(initial=0) > 1):
        raise ValueError(
            mention("With {trials=}, {!r} must hold counts, ", successes.name)
            + f"but it has values such as {listing(successes.values.unique()[:3])}. "
            + WEIGHTS_REMEDY
        )
    ones = whole_numbers(successes, option, remedy)
    if totals.sum(dtype=float) > limits.MAX_TRIALS:
        raise ValueError(
            f"{trials.name!r} adds up to {totals.sum(dtype=float):.3g} trials, and the limit is "
            f"{limits.MAX_TRIALS:.0e}."
        )
    if len(above := np.flatnonzero(ones > totals)):
        raise ValueError(
            f"Successes exceed trials in {counted(len(above), 'row')}, such as "
            f"{successes.name!r} = {ones[above[0]]} with {trials.name!r} = {totals[above[0]]}. "
            "Trials count successes and failures together."
        )
    return ones, totals


def _meaning(text: str) -> str:
    """Return "0" or "1" for the usual spellings of no and yes, and any other label unchanged."""
    return _MEANINGS.get(text.lower().removesuffix(".0"), text)


def _choose(name: str, labels: dict[str, str], positive: Any) -> str:
    if positive is None:
        if not labels.keys() <= {"0", "1"}:
            raise ValueError(
                f"{name!r} has the {'labels' if len(labels) > 1 else 'label'} "
                f"{listing(sorted(labels.values()))}. "
                + mention(
                    "Say which label counts as 1 with {positive=}, or recode the outcome as "
                    "0 and 1."
                )
            )
        return labels.get("1") or _OPPOSITES.get(labels.get("0", "0").lower(), "1")
    wanted = label_text(positive)
    if _meaning(wanted) in labels:
        return labels[_meaning(wanted)]
    # With one class only, the positive label may rightly be absent, unless it looks mistyped.
    if len(labels) == 2 or wanted.casefold() in map(str.casefold, labels):
        raise ValueError(
            mention(
                "{positive} is not a label of {!r}, which has {}.",
                name,
                listing(sorted(labels.values())),
                positive=wanted,
            )
        )
    return wanted


def _too_many_labels(column: Column, labels: list[str]) -> str:
    remedy = "Recode it to two labels, and mark unknown outcomes as missing."
    if column.values.dtype.kind in "iuf":
        if np.isinf(column.values.to_numpy(dtype=float)).any():
            return f"{column.name!r} has infinite values. {remedy}"
        remedy += mention(" If it counts successes, pass {trials=}.")
    remedy += mention(
        " To fit several classes, pass {likelihood='categorical'}. Adjusted fits, other priors "
        "than {Piecewise()} and a prior's likelihood take only two, so there compare one class "
        "with the rest."
    )
    return (
        f"{column.name!r} must have at most two labels, but it has {len(labels):,}: "
        f"{listing(labels)}. " + remedy
    )


def whole_numbers(column: Column, option: str, remedy: str) -> np.ndarray:
    """Return the counts in a complete column that `option` asks for. `remedy` is for fractions."""
    name, values = column.name, column.values
    if values.dtype.kind not in "biuf":
        values = pd.Series(values.tolist())  # numbers may be held as categories or objects
    if len(values) and values.dtype.kind not in "biuf":
        raise ValueError(
            mention("With {}, {!r} must hold counts, but it has values such as ", option, name)
            + f"{listing(values.unique()[:3])}."
        )
    numbers = values.to_numpy(dtype=float)
    if np.isinf(numbers).any():
        raise ValueError(f"{name!r} has infinite values, but it must hold counts.")
    if numbers.min(initial=0) < 0:
        raise ValueError(f"{name!r} holds {numbers.min():g}, but counts cannot be negative.")
    if numbers.max(initial=0) > limits.MAX_TRIALS:
        raise ValueError(
            f"{name!r} holds {numbers.max():.3g}, and the limit is {limits.MAX_TRIALS:.0e} trials."
        )
    whole = np.rint(numbers)
    # The slack admits a proportion that was multiplied back by its trials.
    if len(broken := numbers[np.abs(numbers - whole) > 1e-6]):
        raise ValueError(f"{name!r} must hold whole numbers, but it has {broken[0]:.10g}. {remedy}")
    return whole.astype(np.int64)
