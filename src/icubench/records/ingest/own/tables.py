"""What a hospital's tables share: dates without a time, time zones, and unknown columns."""

from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

_LAST_SECOND = pa.scalar(86_399, pa.duration("s"))


def is_date(written: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.struct_field(written, "is_date").fill_null(False)


def is_midnight(written: pa.ChunkedArray) -> pa.ChunkedArray:
    """Whether 00:00 is written. Parquet, workbooks and databases also keep a date that way."""
    time = pc.struct_field(written, "time")
    starts_day = pc.equal(time, pc.floor_temporal(time, unit="day")).fill_null(False)
    return pc.and_not(starts_day, is_date(written))


def utc_offset(written: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.struct_field(written, "utc_offset")


def on_clock(
    written: pa.ChunkedArray,
    *,
    ends_day: pa.ChunkedArray | bool,
    clock: pa.ChunkedArray,
    usual_offset: pa.ChunkedArray,
) -> pa.ChunkedArray:
    """The times in whole seconds, at the offset `clock`. One without an offset has the usual one.

    `ends_day` marks dates that mean their last second. As midnight, they would show a day early.
    """
    time = pc.floor_temporal(pc.struct_field(written, "time"), unit="second")
    time = pc.if_else(ends_day, pc.add(time, _LAST_SECOND), time)
    minutes = pc.subtract(clock, pc.coalesce(utc_offset(written), usual_offset)).fill_null(0)
    return pc.add(time, pc.multiply(minutes, 60).cast(pa.int64()).cast(pa.duration("s")))


def unread_columns(table: str, given: Iterable[str], known: Collection[str]) -> list[str]:
    """A note that names them, since a misspelt optional column would otherwise go unnoticed."""
    unread = [name for name in given if name and name not in known]
    return [f"Columns of the {table} that are not read: {', '.join(unread)}."] if unread else []
