"""Dates without a time. Read as midnight, they would be known up to a day early."""

from collections import Counter
from collections.abc import Collection, Iterable

import pyarrow as pa
import pyarrow.compute as pc

from icubench.records.ingest.cells import TEXT

EVENT_TIMES = ("time", "available_time", "end_time")
DATE = r"^\s*(\d+[./-]\d+[./-]\d+)\s*$"
MIDNIGHT = r"[ T]0?0:00(:00(\.0+)?)?\s*$"


def end_of_day(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(times, DATE, r"\1 23:59:59")


def names_always_at_midnight(parts: Iterable[pa.Table]) -> dict[str, list[str]]:
    """For each time column, the names that have several times in it, all at 00:00.

    That is how Parquet files and databases keep a date in a column of timestamps.
    """
    midnights, others = Counter[tuple[str, str]](), set[tuple[str, str]]()
    for events in parts:
        for column in EVENT_TIMES:
            timed = events.filter(pc.match_substring_regex(events[column], ":"))
            at_midnight = pc.match_substring_regex(timed[column], MIDNIGHT)
            names = timed["name"].fill_null("")
            midnights.update((column, name) for name in names.filter(at_midnight).to_pylist())
            elsewhen = names.filter(pc.invert(at_midnight)).unique()
            others.update((column, name) for name in elsewhen.to_pylist())
    dated = sorted(key for key, rows in midnights.items() if rows > 1 and key not in others)
    return {column: [name for c, name in dated if c == column] for column in EVENT_TIMES}


def event_times(events: pa.Table, column: str, dated_names: Collection[str]) -> pa.ChunkedArray:
    """The column's text in whole seconds, with each date moved to the end of its day."""
    is_date = pc.is_in(events["name"], pa.array(dated_names, TEXT))
    text = events[column]
    text = pc.if_else(is_date, pc.replace_substring_regex(text, MIDNIGHT, ""), text)
    return pc.replace_substring_regex(end_of_day(text), r"(:\d\d)\.\d+", r"\1")
