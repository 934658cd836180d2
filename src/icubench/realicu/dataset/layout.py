"""A benchmark's Parquet files: the authors' published columns, and ours beside them.

trajectories/icu_stay.parquet   a row for each stay
trajectories/events.parquet     what systems may see: the time before entry, then the windows
hindsight/stays.parquet         outcome and disease group
hindsight/events.parquet        what came after the last window
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path
from typing import Any

import pyarrow as pa
import pyarrow.parquet as pq

from icubench.core.errors import InputError
from icubench.realicu.dataset.authors_events import authors_columns, from_authors_row
from icubench.realicu.dataset.parquet_rows import read_rows, table_of_stay
from icubench.realicu.windows import Hindsight
from icubench.records.events import Event, Kind, Relevance

STAYS = "trajectories/icu_stay.parquet"
EVENTS = "trajectories/events.parquet"
OUTCOMES = "hindsight/stays.parquet"
LATER_EVENTS = "hindsight/events.parquet"

_YEAR = timedelta(days=365.25)
_TIME, _TEXT, _WHOLE = pa.timestamp("us"), pa.string(), pa.int64()
_AUTHORS_STAY = {
    "stay_id": _TEXT,
    "subject_id": _WHOLE,
    "icu_stay_id": _WHOLE,
    "enter_time": _TIME,
    "leave_time": _TIME,
    "birth_time": _TIME,
}
_AUTHORS_EVENT = {
    "stay_id": _TEXT,
    "time": _TIME,
    "code": _TEXT,
    "code_specifics": _TEXT,
    "numeric_value": pa.float64(),
    "text_value": _TEXT,
    "source_event_index": _WHOLE,
    "icu_event_index": _WHOLE,
}
# The fields of `Event` that the authors' columns lack, by the column that holds each.
_OUR_EVENT = {
    "charted_time": ("time", _TIME),
    "kind": ("kind", _TEXT),
    "name": ("name", _TEXT),
    "unit": ("unit", _TEXT),
    "concept": ("concept", _TEXT),
    "relevance": ("relevance", _TEXT),
    "store_code": ("code", _TEXT),
    "hadm_id": ("hadm_id", _WHOLE),
    "icu_stay_id": ("stay_id", _WHOLE),
    "specimen_id": ("specimen_id", _WHOLE),
    "specimen_type": ("specimen_type", _TEXT),
    "order_id": ("order_id", _WHOLE),
    "link_order_id": ("link_order_id", _WHOLE),
}
_SHARED_WITH_AUTHORS = {
    "available": "time",
    "value": "numeric_value",
    "text": "text_value",
    "id": "icu_event_index",
}
_EVENT_SCHEMA = pa.schema(_AUTHORS_EVENT | {name: of for name, (_, of) in _OUR_EVENT.items()})
_OUTCOME_SCHEMA = pa.schema({"stay_id": _TEXT, "died": pa.bool_(), "disease_group": _TEXT})


@dataclass(frozen=True)
class BenchmarkStay:
    """A row of the stay table. It tells how long the stay was, so no system is handed one."""

    name: str  # <subject_id>_<stay_id>
    subject_id: int
    stay_id: int
    enter: datetime
    leave: datetime
    end: datetime  # of the last window
    age: float | None
    hospital: str | None = None


def write_layout(folder: Path, stays: Iterable[tuple[BenchmarkStay, Hindsight]]) -> None:
    """Write the four files, holding one stay in memory at a time."""
    for name in (STAYS, OUTCOMES):
        (folder / name).parent.mkdir(exist_ok=True)
    rows, outcomes, hospitals = [], [], []
    with (
        pq.ParquetWriter(folder / EVENTS, _EVENT_SCHEMA, compression="zstd") as seen,
        pq.ParquetWriter(folder / LATER_EVENTS, _EVENT_SCHEMA, compression="zstd") as unseen,
    ):
        for stay, known in stays:
            in_windows = [event for window in known.course.windows for event in window.events]
            seen.write_table(_event_table(stay, [*known.course.patient.history, *in_windows]))
            unseen.write_table(_event_table(stay, known.later_events))
            born = None if stay.age is None else stay.enter - stay.age * _YEAR
            rows.append(
                (stay.name, stay.subject_id, stay.stay_id, stay.enter, stay.leave, born, stay.end)
            )
            outcomes.append((stay.name, known.died, known.disease_group))
            hospitals.append(stay.hospital)
    table = _table(pa.schema(_AUTHORS_STAY | {"windows_end_time": _TIME}), rows)
    if any(hospitals):
        table = table.append_column("hospital", pa.array(hospitals, _TEXT))
    pq.write_table(table, folder / STAYS)
    pq.write_table(_table(_OUTCOME_SCHEMA, outcomes), folder / OUTCOMES)


def read_stays(folder: Path) -> tuple[BenchmarkStay, ...]:
    """Every stay, in order of name."""
    path, stays = folder / STAYS, dict[str, BenchmarkStay]()
    for row in read_rows(path, _AUTHORS_STAY, may_be_empty={"birth_time"}):
        name, enter, leave = row["stay_id"], row["enter_time"], row["leave_time"]
        if name in stays:
            raise InputError(f"{path} lists stay {name} twice. Keep one row for each stay.")
        stays[name] = BenchmarkStay(
            name=name,
            subject_id=row["subject_id"],
            stay_id=row["icu_stay_id"],
            enter=enter,
            leave=leave,
            end=row.get("windows_end_time") or leave,
            age=row["birth_time"] and round((enter - row["birth_time"]) / _YEAR, 6),
            hospital=row.get("hospital"),
        )
    return tuple(stays[name] for name in sorted(stays))


def read_events(path: Path, stay: str) -> list[Event]:
    """A stay's events in clock order, from our columns or, lacking them, from the authors'."""
    optional = {"code_specifics", "numeric_value", "text_value", "icu_event_index"}
    table = table_of_stay(path, stay, _AUTHORS_EVENT, optional)
    table = table.sort_by([("time", "ascending"), ("source_event_index", "ascending")])
    if "store_code" not in table.column_names:
        return [from_authors_row(row) for row in table.to_pylist()]
    columns = {field: column for column, (field, _) in _OUR_EVENT.items()} | _SHARED_WITH_AUTHORS
    fields = {field: _values(table[column]) for field, column in columns.items()}
    for field, members in (("kind", Kind), ("relevance", Relevance)):
        member = {value: members(value) for value in set(fields[field])}
        fields[field] = [member[value] for value in fields[field]]
    return list(map(Event, *(fields[field] for field in Event._fields)))


def _values(column: Any) -> list[Any]:
    """As `to_pylist`, but several times faster: each distinct value is converted once."""
    if pa.types.is_dictionary(column.type):  # as pandas saves a category
        column = column.cast(column.type.value_type)
    encoded = column.combine_chunks().dictionary_encode(null_encoding="encode")
    distinct = encoded.dictionary.to_pylist()
    return [distinct[index] for index in encoded.indices.to_numpy().tolist()]


def _event_table(stay: BenchmarkStay, events: Sequence[Event]) -> Any:
    ours = [Event._fields.index(field) for field, _ in _OUR_EVENT.values()]
    rows = [
        (
            stay.name,
            e.available,
            *authors_columns(e),
            e.value,
            e.text,
            n,
            e.id,
            *(e[i] for i in ours),
        )
        for n, e in enumerate(events)
    ]
    return _table(_EVENT_SCHEMA, rows)


def _table(schema: Any, rows: Sequence[Sequence[object]]) -> Any:
    return pa.table([[row[i] for row in rows] for i in range(len(schema))], schema=schema)
