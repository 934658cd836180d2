"""A hospital's table of events, read a chunk at a time for `events.sql`."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.tables.cells import NUMERAL, CellError, as_numbers, without_flags, without_gaps
from icubench.core.tables.layout import TEXT, Chunk, layout_of
from icubench.core.tables.reading import read_chunks, read_header
from icubench.core.user_files import UserFile
from icubench.records.icd_equivalences import equivalence_rows
from icubench.records.ingest.own import tables
from icubench.records.ingest.own.mapping import match_key
from icubench.records.ingest.source import Feed, file_feed, read_sql

_LAYOUT = layout_of(
    "stay_id rank?", written_times="time available_time? end_time?", texts="name value unit?"
)
_TIMES = ("time", "available_time", "end_time")
_KINDS_WITHOUT_TIME_OR_NUMBER = pa.array([None, "ignore", "icd9", "icd10"])
_MOST_NAMES_SHOWN = 10
_NO_AVAILABLE_TIME = (
    "The events have no available_time: lab results count as known 2 to 24 hours after their time, "
    "notes and studies after 24 hours, culture results after 7 days, and everything else at once."
)


def events_feed(file: UserFile, stays: pa.Table, mapping: pa.Table) -> tuple[Feed, list[str]]:
    """The feed, and notes on what the table lacks."""
    feed = file_feed("events", file, _LAYOUT, read_sql(__package__, "events"))
    with closing(read_chunks(file, _LAYOUT)) as first_chunks:
        if not any(len(chunk.load()) for chunk in first_chunks):
            raise InputError(f"{file} has no rows. Export the events again.")
    completed = partial(_completed, file, stays, mapping)

    def chunks() -> Iterator[Chunk]:
        for chunk in feed.chunks():
            yield Chunk(chunk.size, partial(completed, chunk))

    schema = completed(Chunk(0, feed.schema.empty_table)).schema
    columns = read_header(file, _LAYOUT).names
    notes = [] if "available_time" in columns else [_NO_AVAILABLE_TIME]
    notes += tables.unread_columns("events", columns, _LAYOUT.columns)
    return replace(feed, schema=schema, chunks=chunks), notes


def _completed(file: UserFile, stays: pa.Table, mapping: pa.Table, chunk: Chunk) -> pa.Table:
    """The chunk's rows with their patient, mapping key, times, and value as a number if it is."""
    events = chunk.load()
    value, unit = (without_gaps(events[name], among_numbers=False) for name in ("value", "unit"))
    keys = _keys(events["name"], unit)
    meant = mapping.select(["meaning", "high", "to_unit", "factor", "midnight"])
    meant = meant.take(pc.index_in(keys, mapping["key"]))
    is_read = pc.invert(pc.is_in(meant["meaning"], _KINDS_WITHOUT_TIME_OR_NUMBER))
    _check_midnights(file, events.filter(pc.and_(is_read, meant["midnight"].is_null())))
    _check_icd9_codes(file, value.filter(pc.equal(meant["meaning"], "icd9")))
    stay = stays.select(["subject_id", "clock", "entry_offset"])
    stay = stay.take(pc.index_in(events["stay_id"], stays["stay_id"]))
    return pa.table(
        {
            "subject_id": stay["subject_id"],
            **{name: events[name] for name in ("stay_id", "name", "rank")},
            **_times(events, stay, pc.equal(meant["midnight"], "date").fill_null(False)),
            "key": keys,
            "value": value,
            "unit": unit,
            "number": _numbers(file, pc.if_else(is_read, value, None), unit, meant),
        }
    )


def _times(
    events: pa.Table, stay: pa.Table, has_dates: pa.ChunkedArray
) -> dict[str, pa.ChunkedArray]:
    """A row's times on one clock: that of its stay, or else its own, which `events.sql` aligns."""
    clock = pc.coalesce(stay["clock"], *(tables.utc_offset(events[name]) for name in _TIMES))
    times = {"utc_offset": clock}
    for name in _TIMES:
        written = events[name]
        ends_day = pc.or_(tables.is_date(written), pc.and_(has_dates, tables.is_midnight(written)))
        times[name] = tables.on_clock(
            written, ends_day=ends_day, clock=clock, usual_offset=stay["entry_offset"]
        )
    return times


def _numbers(
    file: UserFile, values: pa.ChunkedArray, units: pa.ChunkedArray, meant: pa.Table
) -> pa.ChunkedArray:
    """The values that are numbers, also those written with a flag (4.2 H) or their unit (94%)."""
    units = pc.utf8_lower(units.fill_null(""))
    is_measured = pc.or_kleene(
        pc.equal(meant["meaning"], "lab"), meant["high"].is_valid()
    ).fill_null(False)
    may_be_litres = pc.and_(
        pc.match_substring_regex(units, r"^[mcd]?l(/|$)"), pc.ends_with(values, "L")
    )
    values = pc.if_else(pc.and_not(is_measured, may_be_litres), without_flags(values), values)
    written = pc.extract_regex(values, rf"^(?P<number>{NUMERAL})\s*(?P<unit>.*)$")
    suffix = pc.utf8_lower(pc.struct_field(written, "unit"))
    # 94% is 94 for any name that the mapping stores unscaled in percent, whatever its unit says.
    is_percent = pc.and_(pc.equal(meant["to_unit"], "%"), pc.equal(meant["factor"], 1))
    units = pc.if_else(is_percent.fill_null(False), "%", units)
    is_number = pc.or_(pc.equal(suffix, ""), pc.equal(suffix, units))
    try:
        numerals = pc.if_else(is_number, pc.struct_field(written, "number"), None)
        return as_numbers(numerals, decimal_comma=False)
    except CellError as error:
        raise InputError(error.in_column(file, "value")) from None


def _keys(names: pa.ChunkedArray, units: pa.ChunkedArray) -> pa.Array:
    """Each row's `match_key`, worked out once for each pair of name and unit."""
    pairs = pc.binary_join_element_wise(names.fill_null(""), units.fill_null(""), "\0")
    distinct = pairs.unique()
    keys = pa.array([match_key(*pair.split("\0")) for pair in distinct.to_pylist()], TEXT)
    return keys.take(pc.index_in(pairs, distinct))


def _check_midnights(file: UserFile, unexplained: pa.Table) -> None:
    """No count of rows can tell a stored date from midnight, and a wrong guess shows the future."""
    names: set[str] = set()
    for column in _TIMES:
        at_midnight = tables.is_midnight(unexplained[column])
        names.update(unexplained["name"].filter(at_midnight).unique().to_pylist())
    if names:
        shown = ", ".join(sorted(names)[:_MOST_NAMES_SHOWN])
        more = " and more" if len(names) > _MOST_NAMES_SHOWN else ""
        raise InputError(
            f"{file} has times of 00:00 for {shown}{more}, "
            "which may be midnight or a date whose time is unknown. Fill the mapping's column "
            "'midnight' for each name: 'time' if 00:00 is meant, or 'date' for the end of that day."
        )


def _check_icd9_codes(file: UserFile, codes: pa.ChunkedArray) -> None:
    """A spreadsheet saves 0389, which is sepsis, as 389, which is hearing loss."""
    written = codes.drop_null().unique().to_pylist()
    if any(code.startswith("0") for code in written):
        return
    for code in filter(str.isdigit, written):
        if code not in _icd9_codes() and _icd9_codes() & {f"0{code}", f"00{code}"}:
            raise InputError(
                f"{file} has the ICD-9 code '{code}', which may have lost a leading zero. "
                "Export whole codes with their point (038.9), and keep them as text."
            )


@cache
def _icd9_codes() -> frozenset[str]:
    return frozenset(code for code, *_ in equivalence_rows(9))
