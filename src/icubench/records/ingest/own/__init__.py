"""A hospital's own records: a table of stays, a table of events, and a mapping of their names."""

import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.core.user_files import Row, read_table
from icubench.records.ingest.cells import NUMBER, TEXT, TIME, CellError, convert
from icubench.records.ingest.files import TableFile, find_tables, fingerprint, table_file
from icubench.records.ingest.mimic.tables import layout_of
from icubench.records.ingest.own import dates
from icubench.records.ingest.own.mapping import match_key, read_mapping
from icubench.records.ingest.reading import Layout, column_names, file_feed
from icubench.records.ingest.source import Chunk, Feed, Source, connect, feed_of, read_sql

_STAYS = layout_of(
    "stay_id subject_id hadm_id?",
    times="enter leave admitted? discharged?",
    numbers="age?",
    texts="died_in_icu died_in_hospital? sex? care_unit?",
)
# Times are read as text at first, since a parsed date cannot be told from midnight.
_EVENTS = layout_of("stay_id rank?", texts="time available_time? end_time? name value unit?")
_OLDEST = 120
_SEXES = {"": None, "f": "F", "female": "F", "m": "M", "male": "M", "u": None, "unknown": None}
_MISSING = ("NA", "N/A", "NaN", "nan", "NULL")  # as R, pandas and databases write an empty cell
_NUMERAL = r"^[+-]?([\d.,]*\d[.,]?)([eE][+-]?\d+)?$"


def open_own_tables(path: Path, mapping: Path) -> Source:
    """The tables in a folder, or on the sheets of one workbook."""
    names = ("stays", "events")
    files = dict.fromkeys(names, table_file(path)) if _is_xlsx(path) else find_tables(path, names)
    if missing := [name for name in names if name not in files]:
        raise InputError(
            f"{path} has no {missing[0]} table. With --mapping, give a folder that holds stays and "
            "events (as CSV, Parquet or xlsx), or a workbook with a sheet for each."
        )
    if zipped := [file for file in files.values() if file.member]:
        raise InputError(f"{zipped[0]} is inside a zip file. Unpack it first.")
    lookups = {"mapping": read_mapping(mapping)}
    listed = _read_stays(files["stays"].path)
    with connect({"listed_stays": listed}) as db:
        stays = db.sql(read_sql(__package__, "stays")).to_arrow_table()
    events, notes = _events_feed(files["events"], listed)
    return Source(
        name="Your own dataset",
        access=Access.RESTRICTED,
        fingerprint=fingerprint(files | {"mapping": table_file(mapping)}),
        stays=stays,
        feeds=[feed_of("listed_stays", listed, read_sql(__package__, "stay_events")), events],
        lookups=lookups,
        notes=[*notes, *_stay_notes(listed)],
    )


def _event_notes(columns: Sequence[str], dated: Mapping[str, Sequence[str]]) -> Iterator[str]:
    if "available_time" not in columns:
        yield (
            "The events have no available_time: lab results count as known 2 hours after their "
            "time, and everything else at once."
        )
    for column, names in dated.items():
        if names:
            yield (
                f"'{column}' is always 00:00 for {', '.join(names)}. It is taken as a date, which "
                "means the end of that day. If midnight is meant, write 00:00:01."
            )


def _stay_notes(stays: pa.Table) -> Iterator[str]:
    if pc.any(pc.and_(stays["hadm_id"].is_null(), stays["discharged"].is_null())).as_py():
        yield (
            "Some stays have neither hadm_id nor discharged. Their diagnoses count as known at ICU "
            "exit, which is too early for a patient who returns in the same admission."
        )


def _is_xlsx(path: Path) -> bool:
    return path.suffix.lower() == ".xlsx"


def _read_stays(path: Path) -> pa.Table:
    rows = read_table(path, _STAYS.required)
    _check_stay_times(rows)
    table = _typed(path, rows, _STAYS)
    subjects: dict[int, int] = {}
    for row, age in zip(rows, table["age"].to_pylist(), strict=True):
        stay, subject = row.integer("stay_id"), row.integer("subject_id")
        if subjects.setdefault(stay, subject) != subject:
            raise row.error(f"stay {stay} belongs to two patients. Give each stay its own id.")
        if age is not None and not 0 <= age <= _OLDEST:
            raise row.error(f"'age' is {age:g}. Write it in years, or leave it empty.")
        if row.cells.get("sex", "").lower() not in _SEXES:
            raise row.error(f"'sex' is '{row.cells['sex']}'. Write F or M, or leave it empty.")
    read = {
        "died_in_icu": pa.array([row.flag("died_in_icu") for row in rows], pa.bool_()),
        "died_in_hospital": pa.array(
            [bool(r.cells.get("died_in_hospital")) and r.flag("died_in_hospital") for r in rows],
            pa.bool_(),
        ),
        "sex": pa.array([_SEXES[row.cells.get("sex", "").lower()] for row in rows], TEXT),
    }
    return pa.table(dict(zip(table.column_names, table.columns, strict=True)) | read)


def _check_stay_times(rows: Sequence[Row]) -> None:
    """Windows are counted from entry and stop at exit, so a date is not enough for either."""
    times = [(row, row.cells[name]) for row in rows for name in ("enter", "leave")]
    times = [(row, cell) for row, cell in times if cell]
    all_midnight = len(rows) > 1 and all(re.search(dates.MIDNIGHT, cell) for _, cell in times)
    for row, cell in times:
        if all_midnight or re.match(dates.DATE, cell):
            raise row.error(
                f"'{cell}' gives no time of day. Write enter and leave as 2031-03-14 08:10."
            )


def _typed(path: Path, rows: Sequence[Row], columns: Layout) -> pa.Table:
    typed = {}
    for name, kind in columns.columns.items():
        cells = pa.chunked_array([[row.cells.get(name) or None for row in rows]], TEXT)
        if name == "discharged":
            cells = dates.end_of_day(cells)
        typed[name] = _converted(path, name, cells, kind)
    return pa.table(typed)


def _converted(path: object, name: str, cells: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    # "1,234" is a decimal only if a neighbour such as "37,2" shows that commas are.
    commas = pc.any(pc.match_substring_regex(cells, r"^-?(0,\d+|\d+,(\d\d?|\d{4,}))$")).as_py()
    try:
        return convert(cells, kind, decimal_comma=bool(commas))
    except CellError as error:
        raise InputError(f"{path}: the column '{name}' holds {error}") from None


def _events_feed(file: TableFile, stays: pa.Table) -> tuple[Feed, list[str]]:
    """The feed, and notes on how its times are read."""
    sql = read_sql(__package__, "events")
    if _is_xlsx(file.path):
        rows = read_table(file.path, _EVENTS.required)
        feed = feed_of("events", _typed(file.path, rows, _EVENTS), sql)
        columns: Sequence[str] = list(rows[0].cells) if rows else []
    else:
        feed, columns = file_feed("events", file, _EVENTS, sql), column_names(file, _EVENTS)

    if not any(len(chunk.load()) for chunk in feed.chunks()):
        raise InputError(f"{file} has no rows. Export the events again.")
    dated = dates.names_always_at_midnight(chunk.load() for chunk in feed.chunks())
    completed = partial(_completed, file, stays, dated)

    def chunks() -> Iterator[Chunk]:
        for chunk in feed.chunks():
            yield Chunk(chunk.size, partial(completed, chunk))

    schema = completed(Chunk(0, feed.schema.empty_table)).schema
    return replace(feed, schema=schema, chunks=chunks), list(_event_notes(columns, dated))


def _completed(
    file: TableFile, stays: pa.Table, dated: Mapping[str, Sequence[str]], chunk: Chunk
) -> pa.Table:
    """The chunk's rows with their times, mapping key, patient, and value as a number if it is."""
    events = chunk.load()
    for name in dates.EVENT_TIMES:
        text = dates.event_times(events, name, dated[name])
        events = events.drop_columns(name).append_column(name, _converted(file, name, text, TIME))
    for name in ("value", "unit"):
        text = pc.if_else(pc.is_in(events[name], pa.array(_MISSING)), None, events[name])
        events = events.drop_columns(name).append_column(name, text)
    keys = map(match_key, events["name"].to_pylist(), events["unit"].to_pylist())
    events = events.append_column("key", pa.array(keys, TEXT))
    subjects = stays["subject_id"].take(pc.index_in(events["stay_id"], stays["stay_id"]))
    value = pc.utf8_trim_whitespace(events["value"])
    numerals = pc.if_else(pc.match_substring_regex(value, _NUMERAL), value, None)
    numbers = _converted(file, "value", numerals, NUMBER)
    return events.append_column("subject_id", subjects).append_column("number", numbers)


def split_unmapped(dropped: Mapping[str, int]) -> tuple[dict[str, int], dict[str, int]]:
    """Rows by reason for dropping, with one for all unmapped names; and rows by such name."""
    reasons: Counter[str] = Counter()
    names: Counter[str] = Counter()
    for why, rows in dropped.items():
        reason, _, name = why.partition(": ")
        reasons[reason if reason == "unmapped" else why] += rows
        if reason == "unmapped":
            names[name] = rows
    return dict(reasons), dict(names.most_common())
