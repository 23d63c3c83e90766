"""Dates as people write them. A column is read only if every spelling that fits all of it gives the same dates."""

import re
from collections.abc import Callable, Collection
from contextlib import suppress
from datetime import datetime, time
from functools import partial

from mirror.tabular.numbers import Unclear

_DATE = re.compile(
    r"(?:\d{1,4}([-./])\d\d?\1\d{1,4}|\d\d?\.?[- ][^\W\d]{3,9}\.?[- ]\d{2,4}|[^\W\d]{3,9}\.? \d\d?,? \d{4})"
    r"(?:[ T]\d\d?:\d\d[\d:. +\-APMZ]*)?"
)
_WITH_ISO_DAY = re.compile(r"(\D{0,30}\d.{0,50}) \((\d{4}-\d\d-\d\d)\)")
_CLOCK = re.compile(r"(\d\d?)(:\d\d(?::\d\d)?)(?: ?([AP])M?\b)?", re.IGNORECASE)
_DAYS = (
    *(f"%Y{mark}%m{mark}%d" for mark in "-/."),
    *(f"%d{mark}%m{mark}{year}" for mark in "-/." for year in ("%Y", "%y")),
    *(f"%m{mark}%d{mark}{year}" for mark in "-/" for year in ("%Y", "%y")),
    "%y-%m-%d",
    *(f"%d{mark}{month}{mark}{year}" for mark in "- " for month in ("%b", "%B") for year in ("%Y", "%y")),
    *(f"{month} %d{comma} %Y" for month in ("%b", "%B") for comma in (",", "")),
)
_TIMES = ("", " %H:%M", " %H:%M:%S", " %I:%M %p", " %I:%M:%S %p")


def looks_like_date(text: str) -> bool:
    return _DATE.fullmatch(text) is not None


def in_iso(text: str) -> str | None:
    """For a workbook's date, after which the mirror has added the day in ISO 8601: that day, with any time shown."""
    if not text.endswith(")") or not (match := _WITH_ISO_DAY.fullmatch(text)):
        return None
    if not (clock := _CLOCK.search(match[1])):
        return match[2]
    hour = int(clock[1]) if not clock[3] else int(clock[1]) % 12 + 12 * (clock[3].upper() == "P")
    return f"{match[2]} {hour:02}{clock[2]}"


def read_dates(values: Collection[str]) -> tuple[str, dict[str, str]]:
    """The SQL type, and each value in ISO 8601. Raises `Unclear`."""
    if odd := next((value for value in values if not looks_like_date(value)), None):
        raise Unclear(odd, "is not a date")
    misfits: list[tuple[int, str]] = []
    readings: list[dict[str, datetime]] = []
    for parse in _SPELLINGS:
        reading = _read_all(values, parse)
        if len(reading) < len(values):
            misfits.append((len(reading), next(value for value in values if value not in reading)))
            continue
        readings.append(reading)
        if parse is _SPELLINGS[0]:
            break
    if not readings:
        raise Unclear(max(misfits)[1], "is not a date, or is spelled unlike the others")
    dates = readings[0]
    if doubtful := next((value for value in values for other in readings if other[value] != dates[value]), None):
        raise Unclear(doubtful, "can be read in two ways, since the order of day, month and year is not clear")
    zoned = {date.tzinfo is not None: value for value, date in dates.items()}
    if len(zoned) > 1:
        raise Unclear(zoned[False], "has no time zone, while others have one")
    if True not in zoned and all(date.time() == time() for date in dates.values()):
        return "DATE", {value: date.date().isoformat() for value, date in dates.items()}
    return "TIMESTAMPTZ" if True in zoned else "TIMESTAMP", {value: date.isoformat() for value, date in dates.items()}


def _read_all(values: Collection[str], parse: Callable[[str], datetime]) -> dict[str, datetime]:
    """Up to the first that does not fit."""
    reading = {}
    with suppress(ValueError):
        for value in values:
            reading[value] = parse(value)
    return reading


def _parse(day: str, value: str) -> datetime:
    clock = _TIMES[min(value.count(":"), 2) + 2 * (":" in value and value.endswith("M"))]
    return datetime.strptime(value, day + clock)  # noqa: DTZ007 - the text names no zone


_SPELLINGS: list[Callable[[str], datetime]] = [datetime.fromisoformat, *(partial(_parse, day) for day in _DAYS)]
