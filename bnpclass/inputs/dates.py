"""Dates and their time zones."""

import datetime
import warnings
import zoneinfo

import pandas as pd


def parse_dates(values: pd.Series, form: str) -> pd.Series:
    """Return NaT for the values that are not in this format."""
    values = values.mask(values.isin(["today", "now"]))  # pandas reads these in any format
    utc = form == "ISO8601" or "%z" in form
    return pd.to_datetime(values, format=form, errors="coerce", utc=utc)


def to_dates(values: pd.Series) -> pd.Series:
    """Convert date objects or ISO 8601 text. Times with several UTC offsets come back in UTC."""
    values = values.astype(object)
    dates = parse_dates(values, "ISO8601")
    unread = values[dates.isna() & values.notna()]
    if len(unread):
        raise ValueError(f"Cannot read {str(unread.iloc[0])!r} as a date. Write it as YYYY-MM-DD.")
    found = (pd.Timestamp(value).tz for value in values.dropna().unique())
    zones = list({str(zone): zone for zone in found}.values())
    if len(zones) > 1 and None in zones:
        raise ValueError("Some dates have a time zone and some have none. Give one to all.")
    return dates.dt.tz_convert(zones[0]) if len(zones) == 1 else dates


def zone_name(dates: pd.Series, name: str) -> str | None:
    """Return a name for the dates' time zone that means the same on any machine."""
    if (zone := dates.dt.tz) is None:
        return None
    if (offset := zone.utcoffset(None)) is not None:
        return str(datetime.timezone(offset))
    # zoneinfo and pytz print the name, and dateutil a path that ends with it.
    path, known = (
        str(zone).replace("'", "/").rstrip("/)").split("/"),
        zoneinfo.available_timezones(),
    )
    for start in range(len(path)):
        if (ending := "/".join(path[start:])) in known - {"localtime"}:
            return ending
    warnings.warn(
        f"The time zone of {name!r}, {zone}, has no standard name, so results are in UTC and new "
        "times without a zone are read as UTC. Name the zone, as in .dt.tz_convert('Europe/Oslo').",
        stacklevel=6,
    )
    return "UTC"


def localize(dates: pd.Series, zone: str | None, name: str) -> pd.Series:
    """Read times that have no zone as local times in `zone`."""
    local = dates.dt.tz_localize(zone, ambiguous="NaT", nonexistent="NaT")
    if len(unclear := dates[local.isna() & dates.notna()]):
        time = unclear.iloc[0]
        is_skipped = pd.isna(time.tz_localize(zone, ambiguous=True, nonexistent="NaT"))
        example = time.tz_localize(zone, ambiguous=True, nonexistent="shift_forward")
        raise ValueError(
            f"{time} in {name!r} {'never happened' if is_skipped else 'happened twice'} in {zone}, "
            f"because the clocks changed. Give the times with their UTC offsets, as in {example}."
        )
    return local
