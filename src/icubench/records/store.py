"""Reading a store: a MEDS dataset whose extra columns hold what the benchmarks need.

data/*.parquet           `EVENT_SCHEMA`, sorted by patient and time
metadata/codes.parquet   code, description, parent_codes (MEDS), and kind, relevance
metadata/stays.parquet   the fields of `Stay`, and the shard that holds the patient's events
metadata/hospital_feeds.parquet   what each hospital records, if stays have hospitals
"""

import glob
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from pathlib import Path

import duckdb
import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.core.errors import DamagedError, InputError
from icubench.core.integrity import REMAKE, RESTORE, check_count, checked, reading_parquet
from icubench.core.manifest import Manifest, read_manifest
from icubench.records.decoding import as_events, as_numpy, distinct
from icubench.records.events import Event, Relevance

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
HOSPITAL = pa.field("hospital", _TEXT)
"""A further column of the stays, where the source has several hospitals."""
HOSPITAL_FEEDS = "metadata/hospital_feeds.parquet"
STEP_DOWN = "Step-down or other unit"  # the care unit of a stay that is not intensive care
_CODES, _STAYS = "metadata/codes.parquet", "metadata/stays.parquet"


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
    hospital: str | None = None

    @property
    def hours(self) -> float:
        return (self.leave - self.enter).total_seconds() / 3600


@dataclass(frozen=True)
class Store:
    folder: Path
    manifest: Manifest

    @property
    def has_dates(self) -> bool:
        """If not, a patient's admissions are in no known order, and none is another's history."""
        return bool(self.manifest.details.get("has_dates", True))

    @cached_property
    def recorded_kinds(self) -> Mapping[str | None, list[str]]:
        """For each hospital, the kinds of treatment and test that it has a feed for."""
        kinds: dict[str | None, list[str]] = {}
        if HOSPITAL.name in self._stay_table.column_names:
            for row in self._table(HOSPITAL_FEEDS, ["hospital", "kind", "recorded"]).to_pylist():
                of_hospital = kinds.setdefault(row["hospital"], [])
                if row["recorded"]:
                    of_hospital.append(row["kind"])
        return kinds

    def connect(self, subjects: Collection[int] | None = None) -> duckdb.DuckDBPyConnection:
        """A database with the views `events`, `codes` and `stays`.

        Naming `subjects` limits `events` to their shards, which hold other patients too.
        """
        stays = self._stay_table
        if subjects is not None:
            stays = stays.filter(pc.is_in(stays["subject_id"], pa.array(subjects, _ID)))
        shards = sorted(stays["shard"].unique().to_pylist()) or [0]
        # Without a temporary folder, no patient row can be spilled into the working directory.
        db = duckdb.connect(config={"temp_directory": ""})
        db.execute("SET enable_progress_bar = false")
        for view, paths in {
            "events": [self._shard(shard) for shard in shards],
            "codes": [self._file(_CODES)],
            "stays": [self._file(_STAYS)],
        }.items():
            literal_paths = [glob.escape(str(path)) for path in paths]
            db.read_parquet(literal_paths, hive_partitioning=False).create_view(view)
        return db

    @cached_property
    def stays(self) -> tuple[Stay, ...]:
        """Every stay, in order of id."""
        return _as_stays(self._stay_table)

    def stay(self, name: str | int) -> Stay:
        """The stay named by its `stay_id`, or as `<subject_id>_<stay_id>`."""
        if ids := re.fullmatch(r"(?:(\d+)_)?(\d{1,18})", str(name).strip()):
            for stay in _as_stays(self._first_stay_with("stay_id", int(ids[2]))):
                if ids[1] in (None, str(stay.subject_id)):
                    return stay
        examples = ", ".join(map(str, self._stay_table["stay_id"][:3].to_pylist()))
        raise InputError(
            f"{self.folder} has no ICU stay {name}. Give a stay_id, such as {examples}. "
            f"{_STAYS} lists them all."
        )

    def events(self, subject_id: int, *, routine: bool = True) -> list[Event]:
        """A patient's record, future and all, in a fixed order by the time it happened.

        Routine charting is over half of it, so leaving that out halves the time.
        """
        if not len(shards := self._first_stay_with("subject_id", subject_id)["shard"]):
            return []
        with reading_parquet(shard := self._shard(shards[0].as_py())):
            rows = _read_patient(shard, subject_id)
        if not routine:
            rows = rows.filter(pc.invert(pc.is_in(rows["code"], self._routine_codes)))
        if self.manifest.files is None and not _are_described(rows, self._codes):
            raise DamagedError(self.folder / _CODES, f"lacks codes that {shard} uses", RESTORE)
        return as_events(rows, self._codes) if len(rows) else []

    def record_of(self, stay: Stay, *, routine: bool = True) -> list[Event]:
        """Those of the patient's `events` that can be placed in time around this stay."""
        events = self.events(stay.subject_id, routine=routine)
        return events if self.has_dates else [e for e in events if e.hadm_id == stay.hadm_id]

    def _first_stay_with(self, column: str, value: int) -> pa.Table:
        """A table of one row, or of none."""
        places = np.flatnonzero(as_numpy(self._stay_table[column].combine_chunks()) == value)
        return self._stay_table.slice(places[0], 1) if len(places) else self._stay_table[:0]

    @cached_property
    def _stay_table(self) -> pa.Table:
        stays = self._table(_STAYS, [*STAY_SCHEMA.names, "shard"], optional=[HOSPITAL.name])
        check_count(self.folder / _STAYS, self.manifest, "stays", len(stays))
        return stays

    @cached_property
    def _codes(self) -> pa.Table:
        return self._table(_CODES, ["code", "description", "kind", "relevance"])

    @cached_property
    def _routine_codes(self) -> pa.Array:
        is_routine = pc.match_like(self._codes["relevance"], Relevance.ROUTINE.value)
        return self._codes["code"].filter(is_routine).combine_chunks()

    def _table(self, name: str, columns: list[str], optional: Collection[str] = ()) -> pa.Table:
        with reading_parquet(path := self._file(name)):
            table = pq.ParquetFile(path).read()
            return table.select([*columns, *(c for c in optional if c in table.column_names)])

    def _shard(self, number: int) -> Path:
        return self._file(shard_path(Path(), number).as_posix())

    def _file(self, name: str) -> Path:
        return checked(self.folder, self.manifest, name)


def open_store(folder: Path) -> Store:
    manifest = read_manifest(folder, "store")
    shards = [shard_path(folder, number) for number in range(manifest.details["shards"])]
    for shard in shards:  # an interrupted copy shows at once, and not an hour into a build
        if not _is_whole_parquet(shard):
            cure = RESTORE if manifest.files is None else REMAKE
            raise DamagedError(shard, "is missing or cut short", cure)
    if manifest.files is None:  # then its counts are all there is to check
        events = 0
        for shard in shards:
            with reading_parquet(shard):
                events += pq.read_metadata(shard).num_rows
        check_count(folder / "data", manifest, "events", events)
    return Store(folder, manifest)


def shard_path(folder: Path, shard: int) -> Path:
    return folder / "data" / f"{shard:04}.parquet"


def _is_whole_parquet(path: Path) -> bool:
    try:
        with path.open("rb") as file:
            file.seek(-4, os.SEEK_END)
            return file.read() == b"PAR1"
    except OSError:
        return False


def _are_described(rows: pa.Table, codes: pa.Table) -> bool:
    used, _ = distinct(rows["code"].combine_chunks())
    return not pc.index_in(used, codes["code"]).null_count


def _as_stays(table: pa.Table) -> tuple[Stay, ...]:
    return tuple(Stay(**row) for row in table.drop_columns("shard").to_pylist())


def _read_patient(shard: Path, subject_id: int) -> pa.Table:
    with pq.ParquetFile(shard, read_dictionary=TEXT_COLUMNS) as file:
        ranges = (
            file.metadata.row_group(i).column(0).statistics for i in range(file.num_row_groups)
        )
        groups = [i for i, ids in enumerate(ranges) if ids and ids.min <= subject_id <= ids.max]
        rows = file.read_row_groups(groups, use_threads=False)
    if not len(rows):
        return rows
    subjects = as_numpy(rows["subject_id"].combine_chunks())
    return rows[subjects.searchsorted(subject_id) : subjects.searchsorted(subject_id, "right")]
