"""Reading how long each row was followed, and how that ended."""

from dataclasses import replace

import numpy as np
import pandas as pd

from bnpclass.base.messages import mention, option
from bnpclass.inputs.columns import Column, counted, listing
from bnpclass.inputs.labels import distinct_texts, find_labels, in_order, label_text
from bnpclass.inputs.outcomes import Reading, meaning, real_numbers

CENSORED, EVENT, COMPETING = range(3)
_MOST_CAUSES = 20


def read_times(reading: Reading) -> tuple[np.ndarray, np.ndarray]:
    """Return when each row's follow-up began and ended. Durations are taken in days."""
    time = _durations(reading.columns["time"], "time")
    if "entry" not in reading.columns:
        return np.zeros(len(time)), time
    entry = _durations(reading.columns["entry"], "entry")
    if len(late := np.flatnonzero(entry > time)):
        raise ValueError(
            f"Entry comes after exit in {counted(len(late), 'row')}, such as "
            f"{reading.columns['entry'].name!r} = {entry[late[0]]:g} with "
            f"{reading.columns['time'].name!r} = {time[late[0]]:g}. "
            + mention("Measure both from one origin: {time=} is the end, and not the length.")
        )
    return entry, time


def _durations(column: Column, argument: str) -> np.ndarray:
    if column.values.dtype.kind == "M":
        raise ValueError(
            f"{column.name!r} holds dates, but "
            + mention("{" + argument + "=} is the time since each row's origin. ")
            + "Subtract the date at which follow-up began."
        )
    if column.values.dtype.kind == "m":
        column = replace(column, values=column.values / pd.Timedelta(days=1))
    values = real_numbers(column, mention("{" + argument + "=}"))
    if (n_negative := int(np.count_nonzero(values < 0))) > 0:
        raise ValueError(
            f"{column.name!r} is negative in {counted(n_negative, 'row')}, as at {values.min():g}, "
            "but times start at zero. Correct those rows, or mark them as missing."
        )
    return values


def read_causes(reading: Reading) -> tuple[np.ndarray, str, str, tuple[str, ...]]:
    """Return each row's ending, and the labels of censoring, the event and competing events."""
    name, values = reading.outcome.name, reading.outcome.values
    codes, distinct = pd.factorize(values)
    labels = list({meaning(text): text for text in distinct_texts(in_order(values))}.values())
    if len(labels) > _MOST_CAUSES:
        raise ValueError(
            f"{name!r} has {len(labels):,} different values: {listing(labels)}. "
            + mention(
                "With {time=}, it must say how follow-up ended. For counts of events over that "
                "time, pass {likelihood='poisson'}."
            )
        )
    censored = _find(0 if reading.censored is None else reading.censored, labels)
    # Where no row is censored, a code such as 1 for "alive" could pass for a competing event.
    is_plain = len(labels) == 1 if reading.censored is None else _find(reading.censored, ["0"])
    if censored is None and not is_plain:
        raise ValueError(
            f"{name!r} has the labels {listing(labels)}. "
            + mention("Say which of them marks censored rows with {censored=}, or pass ")
            + mention("{censored=0} if no row is censored.")
        )
    others = [label for label in labels if label != censored]
    if not others:
        raise ValueError(
            f"There are no events: {name!r} is {censored!r}, which means censored, in every row. "
            "Hazards cannot be estimated without events."
        )
    if reading.positive is None and len(others) > 1:
        raise ValueError(
            f"{name!r} has the events {listing(others)}. "
            + mention("Say which one to study with {positive=}. The others then compete with it.")
        )
    event = others[0] if reading.positive is None else _find(reading.positive, others)
    if event is None:
        raise ValueError(
            "There are no events with "
            + option("positive", label_text(reading.positive))
            + f". Besides censored rows, {name!r} has {listing(others)}."
        )
    known = {meaning(event): EVENT, meaning(censored or "0"): CENSORED}
    causes = np.array([known.get(meaning(label_text(label)), COMPETING) for label in distinct])
    return causes[codes], censored or "0", event, tuple(one for one in others if one != event)


def _find(wanted: object, labels: list[str]) -> str | None:
    by_meaning, place = {meaning(label): label for label in labels}, find_labels([wanted], labels)
    return by_meaning.get(meaning(label_text(wanted)), labels[place[0]] if place[0] >= 0 else None)
