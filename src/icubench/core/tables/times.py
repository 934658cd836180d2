"""Times as spreadsheets, statistics programs and databases write them, without guessing."""

import re
from collections.abc import Callable
from datetime import datetime, timedelta
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.tables.cells import CellError, first_match, trimmed, without_gaps
from icubench.core.tables.layout import INSTANT, TIME, WRITTEN_TIME

_MONTHS = (
    *("january", "february", "march", "april", "may", "june", "july", "august", "september"),
    *("october", "november", "december"),
)
_DATES = (
    r"(?P<year>\d{4})[-./ ](?P<month>\d\d?|[a-z]{3,})[-./ ](?P<day>\d\d?)",
    r"(?P<first>\d\d?)[-./] ?(?P<second>\d\d?)[-./] ?(?P<year>\d{4})",
    r"(?P<day>\d\d?)(?:st|nd|rd|th)?[-./ ]*(?P<month>[a-z]{3,})[-./, ]*(?P<year>\d{4})",
    r"(?P<month>[a-z]{3,})[-./ ]*(?P<day>\d\d?)(?:st|nd|rd|th)?[-./, ]+(?P<year>\d{4})",
    r"(?P<year>\d{4})(?P<month>\d\d)(?P<day>\d\d)",
)
_WEEKDAY = r"(?:(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? )?"
_CLOCK = r"""(?:
    (?: [t:_-] | ,?\ (?:at\ )? | (?<=\d{8}) )
    (?P<hour>\d\d?) (?: [:.h]? (?P<minute>\d\d)
        (?: [:.]? (?P<seconds>\d\d) (?: [.,:] (?P<fraction>\d+) )? )? )?
    \ ? (?: (?P<half>[ap]) \.?m\.? )?
    \ ? (?P<zone> z|utc|gmt )? (?: (?P<sign>[+-]) (?P<hours>\d\d?) :? (?P<minutes>\d\d)? )?
)?"""
_FORMS = [re.compile(f"{_WEEKDAY}{date}(?x:{_CLOCK})") for date in _DATES]
_SHORT_YEAR = re.compile(r"\d\d?([-./]\d\d?[-./]|[- ]?[a-z]{3}[- ]?)\d\d\b")
_ABOVE_12 = r"(1[3-9]|[23]\d)[-./]"
_CURE = "Write times as 2180-07-23 14:05:00."

DayFirst = Callable[[], bool | None]
"""Whether the table writes the day before the month; None if none of its dates shows that."""


def as_times(column: pa.ChunkedArray, day_first: DayFirst) -> pa.Array:
    """Times as written. A date is its midnight."""
    if pa.types.is_timestamp(column.type) and column.type.tz:
        column = pc.local_timestamp(column)
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(TIME, safe=False)
    written = as_written_times(column, day_first)
    if pc.count_distinct(written.field("utc_offset")).as_py() > 1:
        example = written.field("time").drop_null()[0]
        raise CellError(str(example), " and other times at differing offsets. Use one time zone.")
    return written.field("time")


def as_instants(column: pa.ChunkedArray, day_first: DayFirst) -> pa.Array:
    if pa.types.is_timestamp(column.type) or pa.types.is_date(column.type):
        return column.cast(TIME, safe=False).cast(INSTANT)
    try:
        return without_gaps(trimmed(column), among_numbers=False).cast(INSTANT)
    except pa.ArrowInvalid:
        written = as_written_times(column, day_first)
    seconds = pc.multiply(written.field("utc_offset").fill_null(0).cast("int64"), 60)
    return pc.subtract(written.field("time"), seconds.cast(pa.duration("s"))).cast(INSTANT)


def as_written_times(column: pa.ChunkedArray, day_first: DayFirst) -> pa.StructArray:
    """Times as `WRITTEN_TIME`, whose fields are null in a gap."""
    text = without_gaps(trimmed(column), among_numbers=False).combine_chunks()
    try:
        fields = [text.cast(TIME), pc.equal(pc.binary_length(text), len("2180-07-23"))]
        return pa.StructArray.from_arrays(
            [*fields, pa.nulls(len(text), pa.int32())], fields=list(WRITTEN_TIME)
        )
    except pa.ArrowInvalid:
        distinct = text.unique()
        parsed = [_parsed(cell, day_first) if cell else {} for cell in distinct.to_pylist()]
        return pa.array(parsed, WRITTEN_TIME).take(pc.index_in(text, distinct))


def shows_day_first(text: pa.ChunkedArray) -> bool | None:
    """Only a day above 12 can tell 03/04/2180 in March from the same in April."""
    if first_match(text, rf"^\s*{_ABOVE_12} ?\d\d?[-./] ?\d{{4}}"):
        return True
    return False if first_match(text, rf"^\s*\d\d?[-./] ?{_ABOVE_12} ?\d{{4}}") else None


def _parsed(cell: str, day_first: DayFirst) -> dict[str, Any]:
    text = " ".join(cell.lower().split())
    if text in ("none", "-"):
        return {}
    if found := next(filter(None, (form.fullmatch(text) for form in _FORMS)), None):
        parts = found.groupdict()
        if "first" in parts:
            parts["day"], parts["month"] = _day_and_month(cell, parts, day_first)
        try:
            time = _day(parts) + _time_of_day(parts)
            return {"time": time, "is_date": not parts["hour"], "utc_offset": _offset(parts)}
        except (ValueError, OverflowError):
            pass
    if _SHORT_YEAR.match(text):
        raise CellError(
            cell,
            ", whose year has lost its century. Export years in four digits: in SAS, with the "
            "format DATETIME20. or DATE9.; in a spreadsheet, with yyyy-mm-dd hh:mm.",
        )
    raise CellError(cell, f", which is not a time. {_CURE}")


def _day_and_month(cell: str, parts: dict[str, str], day_first: DayFirst) -> tuple[str, str]:
    first, second, order = parts["first"], parts["second"], day_first()
    if order is None and int(first) != int(second):
        raise CellError(
            cell, f", and no date shows whether the day or the month comes first. {_CURE}"
        )
    return (first, second) if order else (second, first)


def _day(parts: dict[str, str]) -> datetime:
    month = parts["month"]
    named = (number for number, name in enumerate(_MONTHS, start=1) if name.startswith(month))
    number = int(month) if month.isdigit() else next(named, 0)
    return datetime(int(parts["year"]), number, int(parts["day"]))


def _time_of_day(parts: dict[str, str]) -> timedelta:
    hour, minute, second = (int(parts[name] or 0) for name in ("hour", "minute", "seconds"))
    if minute > 59 or second > 59 or (hour, minute, second) > (24, 0, 0):
        raise ValueError("no clock shows this")
    if parts["half"]:
        if hour > 12:
            raise ValueError("no clock of 12 hours shows this")
        hour = hour % 12 + (12 if parts["half"] == "p" else 0)
    microseconds = int((parts["fraction"] or "").ljust(6, "0")[:6])
    return timedelta(hours=hour, minutes=minute, seconds=second, microseconds=microseconds)


def _offset(parts: dict[str, str]) -> int | None:
    if not parts["sign"]:
        return 0 if parts["zone"] else None
    minutes = 60 * int(parts["hours"]) + int(parts["minutes"] or 0)
    if minutes > 14 * 60:
        raise ValueError("no time zone has this offset")
    return -minutes if parts["sign"] == "-" else minutes
