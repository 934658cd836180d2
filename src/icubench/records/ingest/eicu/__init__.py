"""The eICU Collaborative Research Database 2.0. `sql/` has one query for each table."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.tables.layout import Layout
from icubench.core.tables.reading import read_header, read_whole
from icubench.core.user_files import UserFile
from icubench.records.ingest.eicu.access import access_of
from icubench.records.ingest.eicu.names import lookups, wording_macros
from icubench.records.ingest.eicu.placing import Placer, one_value_a_row
from icubench.records.ingest.eicu.tables import LAYOUTS, MONITORS, PATIENT, RECORDS, STAY
from icubench.records.ingest.files import find_tables, fingerprint
from icubench.records.ingest.lookups import query_over
from icubench.records.ingest.source import (
    Feed,
    Source,
    connect,
    feed_of,
    file_feed,
    read_sql,
    reshaped_feed,
)

_TELLING_TABLES = ("vitalperiodic", "nursecharting", "infusiondrug")  # no other source has these
_TIMES_OF_CHARTS = {
    "vitalperiodic": {"time": "observationtime"},
    "vitalaperiodic": {"time": "observationtime"},
    "nursecharting": {"time": "nursingcharttime", "available_time": "nursingchartentrytime"},
    "respiratorycharting": {"time": "respcharttime", "available_time": "respchartentrytime"},
}
# A sedation score means nothing without its scale, and a temperature is charted in both units.
_READ_TOGETHER = ["Sedation Scale", "Sedation Score", "Temperature (C)", "Temperature (F)"]


def is_eicu(path: Path) -> bool:
    files = find_tables(path, ["patient", *_TELLING_TABLES])
    if any(name in files for name in _TELLING_TABLES):
        return True
    return "patient" in files and _names_unit_stays(files["patient"])


def _names_unit_stays(file: UserFile) -> bool:
    try:
        read_header(file, Layout({STAY: PATIENT.columns[STAY]}))
    except InputError:  # the patient table of another source
        return False
    return True


def open_eicu(path: Path) -> Source:
    """The eICU tables in a folder or zip file. All but `patient` may be absent."""
    files = find_tables(path, LAYOUTS)
    if "patient" not in files:
        raise InputError(
            f"{path} holds eICU tables, but no patient table (as csv.gz, csv or Parquet). "
            "Put it beside them, or finish the download."
        )
    with connect({"patient": read_whole(files["patient"], PATIENT)}) as db:
        units = db.sql(_sql("units")).to_arrow_table()
    stays = units.filter(pc.field("leave") > pc.field("enter"))
    if not len(stays):
        raise InputError(
            f"{files['patient']} has no unit stay with its ids and a unitdischargeoffset above 0."
        )
    placer = Placer(units)
    feeds = [_feed(name, files.get(name), placer) for name in RECORDS]
    notes = ["eICU has no dates. Only the time between events of one hospital stay is real."]
    if unusable := len(units) - len(stays):
        notes.append(f"Unit stays left out, since they end no later than they start: {unusable:,}.")
    if absent := [name for name in RECORDS if name not in files]:
        notes.append(
            f"These tables are absent, so the store lacks their rows: {', '.join(absent)}."
        )
    return Source(
        name="eICU-CRD",
        access=access_of(files),
        fingerprint=fingerprint(files),
        stays=stays,
        feeds=[feed_of("patient", units, _sql("patient")), *feeds],
        lookups=lookups(),
        notes=notes,
        macros=wording_macros() + _sql("macros"),
        has_dates=False,
    )


def _sql(name: str) -> str:
    return read_sql(__package__, f"sql/{name}")


def _query(table: str) -> str | None:
    if table in MONITORS:
        return query_over(_sql("monitor"), monitor=f"FROM {table}")
    return None if table == "note" else _sql(table)  # a note only dates an examination


def _feed(name: str, file: UserFile | None, placer: Placer) -> Feed:
    def reshaped(rows: pa.Table) -> pa.Table:
        return one_value_a_row(placer.placed(rows)) if name in MONITORS else placer.placed(rows)

    sql = _query(name)
    if file is None:
        return feed_of(name, reshaped(RECORDS[name].schema.empty_table()), sql)
    feed = reshaped_feed(file_feed(name, file, RECORDS[name], sql), reshaped)
    if name in _TIMES_OF_CHARTS:
        ids = {column: column for column in ("subject_id", "hadm_id", "stay_id")}
        feed = replace(feed, copied=ids | _TIMES_OF_CHARTS[name])
    if name == "nursecharting":
        return replace(feed, uncopied=pc.field("nursingchartcelltypevalname").isin(_READ_TOGETHER))
    return feed
