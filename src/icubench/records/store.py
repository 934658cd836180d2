"""Reading a store: a MEDS dataset whose extra columns hold what the benchmarks need.

data/*.parquet           subject_id, time, code, numeric_value, text_value (MEDS), and
                         available_time, concept, unit, hadm_id, stay_id, specimen_id,
                         specimen_type, order_id, link_order_id
metadata/codes.parquet   code, description, parent_codes (MEDS), and kind, relevance
metadata/stays.parquet   the fields of `Stay`
"""

from dataclasses import dataclass, fields
from datetime import datetime
from functools import cached_property
from pathlib import Path

import duckdb
import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.manifest import Manifest, read_manifest
from icubench.records.events import Event, Kind, Relevance

_ID, _TIME, _TEXT = pa.int64(), pa.timestamp("us"), pa.string()

EVENT_SCHEMA = pa.schema(
    {
        "subject_id": _ID,
        "time": _TIME,
        "code": _TEXT,
        "numeric_value": pa.float32(),
        "text_value": pa.large_string(),
        "available_time": _TIME,
        "concept": _TEXT,
        "unit": _TEXT,
        "hadm_id": _ID,
        "stay_id": _ID,
        "specimen_id": _ID,
        "specimen_type": _TEXT,
        "order_id": _ID,
        "link_order_id": _ID,
    }
)
TEXT_COLUMNS = ("code", "text_value", "concept", "unit", "specimen_type")
STAY_SCHEMA = pa.schema(
    dict.fromkeys(["stay_id", "subject_id", "hadm_id"], _ID)
    | {"enter": _TIME, "leave": _TIME, "care_unit": _TEXT, "age": pa.float64(), "sex": _TEXT}
    | dict.fromkeys(["admitted", "discharged", "death_time"], _TIME)
    | dict.fromkeys(["died_in_icu", "died_in_hospital"], pa.bool_())
)


@dataclass(frozen=True)
class Stay:
    """One ICU stay, outcome included: never hand this to a system under test."""

    stay_id: int
    subject_id: int
    hadm_id: int | None
    enter: datetime
    leave: datetime  # ICU exit or death, whichever came first
    care_unit: str | None  # at entry
    age: float | None  # at entry; MIMIC hides ages over 89, so 90 or more prints as "90+"
    sex: str | None
    admitted: datetime | None  # to the hospital
    discharged: datetime | None
    death_time: datetime | None  # within this admission
    died_in_icu: bool
    died_in_hospital: bool

    @property
    def hours(self) -> float:
        return (self.leave - self.enter).total_seconds() / 3600


@dataclass(frozen=True)
class Store:
    folder: Path
    manifest: Manifest

    def connect(self) -> duckdb.DuckDBPyConnection:
        """A database with the views `events`, `codes` and `stays`."""
        db = duckdb.connect()
        db.read_parquet(str(self.folder / "data" / "*.parquet")).create_view("events")
        for name in ("codes", "stays"):
            db.read_parquet(str(self.folder / "metadata" / f"{name}.parquet")).create_view(name)
        return db

    @cached_property
    def stays(self) -> tuple[Stay, ...]:
        """Every stay, in order of id."""
        columns = ", ".join(field.name for field in fields(Stay))
        with self.connect() as db:
            rows = db.sql(f"SELECT {columns} FROM stays ORDER BY stay_id").fetchall()
        return tuple(Stay(*row) for row in rows)

    def stay(self, name: str | int) -> Stay:
        """The stay named by its `stay_id`, or as `<subject_id>_<stay_id>`."""
        for stay in self.stays:
            if str(name).strip() in (str(stay.stay_id), f"{stay.subject_id}_{stay.stay_id}"):
                return stay
        raise InputError(f"{self.folder} has no ICU stay {name}. Give a stay_id from icustays.")

    def events(self, subject_id: int) -> list[Event]:
        """A patient's whole record, future and all, in a fixed order by the time it happened."""
        with self.connect() as db:
            rows = db.execute(
                """
                SELECT time, available_time, kind, description,
                       numeric_value::VARCHAR::DOUBLE, unit, text_value, concept, relevance, code,
                       hadm_id, stay_id, specimen_id, specimen_type, order_id, link_order_id
                FROM events JOIN codes USING (code) WHERE subject_id = ? ORDER BY ALL
                """,
                [subject_id],
            ).fetchall()
        return [
            Event._make((*row[:2], Kind(row[2]), *row[3:8], Relevance(row[8]), *row[9:], None))
            for row in rows
        ]


def shard_path(folder: Path, shard: int) -> Path:
    return folder / "data" / f"{shard:04}.parquet"


def open_store(folder: Path) -> Store:
    return Store(folder, read_manifest(folder, "store"))
