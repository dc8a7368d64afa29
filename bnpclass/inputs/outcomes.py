"""Turning an outcome column into successes and trials."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from bnpclass.base import limits
from bnpclass.base.messages import mention
from bnpclass.inputs.columns import Column, counted, listing
from bnpclass.inputs.labels import find_labels, in_order, label_text, label_value

WEIGHTS_REMEDY = mention(
    "If each row is one outcome with its frequency, pass the frequency as {weights=} in place of "
    "{trials=}."
)
_COUNTS_REMEDY = mention(
    "If it counts successes, pass {trials=}, and for counts with no upper limit, "
    "{likelihood='poisson'}. For a measurement pass {likelihood='normal'}, and for ordered levels "
    "{likelihood='ordinal'}."
)
_OPPOSITES = {"0": "1", "no": "yes", "false": "True"}
_MEANINGS = {"0": "0", "no": "0", "false": "0", "1": "1", "yes": "1", "true": "1"}


@dataclass(frozen=True)
class Reading:
    """The complete columns and the options from which a likelihood reads its outcome."""

    outcome: Column
    columns: Mapping[str, Column]  # by argument, such as "time"
    positive: Any = None
    censored: Any = None

    def refuse(self, likelihood: str, *arguments: str) -> None:
        """Raise an error if any of these arguments, which have no meaning here, was given."""
        for name in arguments:
            if name in self.columns or getattr(self, name, None) is not None:
                template = "{" + name + "=} has no meaning with {likelihood}. Leave it out."
                raise ValueError(mention(template, likelihood=likelihood))


def read_labels(column: Column, positive: Any, default: Any = None) -> tuple[np.ndarray, str]:
    """Return 0/1 values for a complete column, and the label that was counted as 1.

    `default` stands in for `positive` where the labels are not a no and a yes.
    """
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
        labels.setdefault(meaning(text), text)
    if len(labels) > 2:
        raise ValueError(_too_many_labels(column, list(labels.values())))
    if positive is None and not labels.keys() <= {"0", "1"}:
        positive = default
    chosen = _choose(column.name, labels, positive)
    is_one = np.array([meaning(text) == meaning(chosen) for text in texts], dtype=np.int64)
    return is_one[codes], chosen


def read_classes(
    column: Column, positive: Any, is_declared: bool = False
) -> tuple[np.ndarray | None, tuple[Any, ...]]:
    """Return each row's index into the classes, or None if there are under three, and the classes.

    Numbers are classes only if they are consecutive codes, or if the user has declared them so.
    """
    name, values = column.name, column.values
    distinct = in_order(values)
    index, meanings = pd.factorize(pd.Index([meaning(label_text(label)) for label in distinct]))
    firsts = [distinct[first] for first in np.unique(index, return_index=True)[1]]
    classes = tuple(map(_class_label, firsts))
    if len(meanings) < 3:
        return None, classes
    is_measured = any(isinstance(label, float) for label in classes)
    if is_measured or len(classes) > limits.MAX_CLASSES:
        raise ValueError(
            f"{name!r} has {len(classes):,} different values: {listing(classes)}. Classes must be "
            f"labels or whole numbers, and at most {limits.MAX_CLASSES}. "
            + "Group the values. "
            + _COUNTS_REMEDY
        )
    if values.dtype.kind in "iuf" and not is_declared and classes[-1] - classes[0] >= len(classes):
        raise ValueError(
            f"{name!r} holds {listing(classes)}, which are neither yes and no nor consecutive "
            "codes of classes. Mark any code for an unknown outcome as missing. "
            + _COUNTS_REMEDY
            + mention(" If they are classes, pass {likelihood='categorical'}.")
        )
    if positive is not None:
        raise ValueError(
            f"{name!r} has {len(classes)} labels: {listing(classes)}. "
            + mention(
                "Leave out {positive=} to fit them all, or recode the outcome to two labels and "
                "mark unknown outcomes as missing."
            )
        )
    return index[pd.Index(distinct).get_indexer(values)].astype(np.int64), classes


def read_levels(
    column: Column, positive: Any, weights: np.ndarray
) -> tuple[np.ndarray, tuple[Any, ...], int]:
    """Return each row's index into ordered levels, the levels, and the first to count as an event.

    That is `positive`, or else the level that splits the rows most evenly.
    """
    name, values, distinct = column.name, column.values, in_order(column.values)
    levels = tuple(map(_class_label, distinct))
    if not 2 <= len(levels) <= limits.MAX_CLASSES:
        raise ValueError(
            f"{name!r} has {counted(len(levels), 'level')}: {listing(levels)}. An ordinal outcome "
            f"needs from 2 to {limits.MAX_CLASSES}. "
            + mention("For a measurement, pass {likelihood='normal'}.")
        )
    is_declared = isinstance(values.dtype, pd.CategoricalDtype) and (
        values.cat.ordered or distinct != sorted(distinct, key=str)
    )
    if not is_declared and any(label_value(level)[0] for level in levels):
        raise ValueError(
            f"The levels of {name!r} are text with no order: {listing(levels)}. Number them, or "
            "give their order with pd.Categorical(..., categories=[...], ordered=True) or, on the "
            "command line, with --order."
        )
    codes = pd.Index(distinct).get_indexer(values).astype(np.int64)
    below = np.bincount(codes, weights).cumsum()
    split = 1 + int(abs(below[:-1] - below[-1] / 2).argmin())
    if positive is not None and (split := int(find_labels([positive], levels)[0])) < 1:
        raise ValueError(
            mention(
                "{positive} must be a level of {!r} above the lowest: ", name, positive=positive
            )
            + f"{listing(levels[1:])}. Results then speak of that level or a higher one."
        )
    return codes, levels, split


def class_codes(column: Column, classes: tuple[Any, ...]) -> np.ndarray:
    """Return each row's index into the classes that a fit knows."""
    codes, labels = pd.factorize(column.values)
    known = find_labels(labels, classes)
    if (known < 0).any():
        raise ValueError(
            f"{column.name!r} has classes that the fit never saw, in "
            f"{counted(int((known[codes] < 0).sum()), 'row')}: {listing(labels[known < 0])}. It "
            f"knows {listing(classes)}. Recode or remove those rows."
        )
    return known[codes]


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


def meaning(text: str) -> str:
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
    if meaning(wanted) in labels:
        return labels[meaning(wanted)]
    if (place := find_labels([wanted], labels.values())[0]) >= 0:
        return list(labels.values())[place]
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
        remedy += " " + _COUNTS_REMEDY
    remedy += mention(
        " To fit several classes, pass {likelihood='categorical'} or, if they have an order, "
        "{likelihood='ordinal'}. Adjusted fits and other priors than {Piecewise()} take no "
        "unordered classes, so there compare one class with the rest."
    )
    return (
        f"{column.name!r} must have at most two labels, but it has {len(labels):,}: "
        f"{listing(labels)}. " + remedy
    )


def real_numbers(column: Column, option: str, what: str = "numbers") -> np.ndarray:
    """Return the finite numbers in a complete column that `option` asks for."""
    name, values = column.name, column.values
    if values.dtype.kind not in "biuf":
        values = pd.Series(values.tolist())  # numbers may be held as categories or objects
    if len(values) and values.dtype.kind not in "biuf":
        raise ValueError(
            mention("With {}, {!r} must hold {}, but it has values such as ", option, name, what)
            + f"{listing(values.unique()[:3])}."
        )
    numbers = values.to_numpy(dtype=float, copy=True)
    if np.isinf(numbers).any():
        raise ValueError(f"{name!r} has infinite values, but it must hold {what}.")
    return numbers


def whole_numbers(column: Column, option: str, remedy: str) -> np.ndarray:
    """Return the counts in a complete column that `option` asks for. `remedy` is for fractions."""
    name, numbers = column.name, real_numbers(column, option, "counts")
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
