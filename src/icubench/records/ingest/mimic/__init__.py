"""Raw MIMIC-IV 2.2 and 3.1. `sql/` has one query for each table."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.core.tables.layout import layout_of
from icubench.core.tables.reading import read_header, read_whole
from icubench.core.user_files import UserFile
from icubench.records.ingest.files import DEEPEST_NESTING, find_tables, fingerprint
from icubench.records.ingest.mimic.access import access_of
from icubench.records.ingest.mimic.icd_codes import check_icd_codes
from icubench.records.ingest.mimic.items import describe_items
from icubench.records.ingest.mimic.tables import DETAILS, DICTIONARIES, LAYOUTS, OPTIONAL, RECORDS
from icubench.records.ingest.source import Feed, Source, connect, feed_of, file_feed, read_sql

COHORT = ("patients", "admissions", "icustays")
COPIED_FROM_CHART = {
    "subject_id": "subject_id",
    "hadm_id": "hadm_id",
    "stay_id": "stay_id",
    "time": "charttime",
    "available_time": "storetime",
}
_ICD_DICTIONARY = {"diagnoses_icd": "d_icd_diagnoses", "procedures_icd": "d_icd_procedures"}


def open_mimic(path: Path) -> Source:
    """The MIMIC-IV download in a folder or zip file."""
    files = find_tables(path, LAYOUTS)
    _check_tables(path, files)
    feeds = [_feed(name, files.get(name)) for name in RECORDS]
    whole = {
        name: read_whole(files[name], layout) if name in files else layout.schema.empty_table()
        for name, layout in LAYOUTS.items()
        if name in (*COHORT, *DICTIONARIES)
    }
    for table, dictionary in _ICD_DICTIONARY.items():
        for name in (table, dictionary):
            if name in files:
                check_icd_codes(files[name], LAYOUTS[name], whole[dictionary])
    source = mimic_source(
        whole, feeds, name="MIMIC-IV", access=access_of(files), fingerprint=fingerprint(files)
    )
    lacks = [
        f"There is no {name} table, so the store has no {content}."
        for name, content in OPTIONAL.items()
        if name not in files
    ]
    return replace(source, notes=[*source.notes, *lacks])


def mimic_source(
    whole: Mapping[str, pa.Table],
    feeds: Sequence[Feed],
    *,
    name: str,
    access: Access,
    fingerprint: str,
) -> Source:
    """A source whose feeds use the queries of `sql/`. `whole` has `COHORT` and `DICTIONARIES`."""
    items, notes = describe_items(whole["d_items"], whole["d_labitems"])
    with connect({**whole, "items": items}) as db:
        stays = db.sql(table_sql("stays")).to_arrow_table()
        codes = db.sql(table_sql("known_codes")).to_arrow_table()
    if (unusable := len(whole["icustays"]["stay_id"].unique()) - len(stays)) > 0:
        notes.append(
            f"ICU stays left out: {unusable:,}. A stay needs a known patient and admission, and a "
            "start that comes before both its end and the patient's death."
        )
    views = {"admission_ends": table_sql("admission_ends")}
    return Source(name, access, fingerprint, stays, feeds, {"items": items}, codes, notes, views)


def table_sql(name: str) -> str:
    return read_sql(__package__, f"sql/{name}")


def _feed(name: str, file: UserFile | None) -> Feed:
    sql = None if name in DETAILS else table_sql(name)
    if file is None:
        return feed_of(name, RECORDS[name].schema.empty_table(), sql)
    feed = file_feed(name, file, RECORDS[name], sql)
    return replace(feed, copied=COPIED_FROM_CHART) if name == "chartevents" else feed


def _check_tables(path: Path, files: Mapping[str, UserFile]) -> None:
    if not files:
        raise InputError(
            f"{path} holds no MIMIC-IV tables within {DEEPEST_NESTING} folders down. Give the "
            "folder that holds hosp/ and icu/, with tables as csv.gz, csv or Parquet."
        )
    for name in set(COHORT) & set(files):
        header = read_header(files[name], layout_of("subject_id")).names
        if "row_id" in header and {"dob", "icustay_id", "diagnosis"} & set(header):
            raise InputError(
                f"{path} holds MIMIC-III, whose tables and item ids differ. "
                "Give MIMIC-IV 2.2 or 3.1."
            )
    if missing := [name for name in LAYOUTS if name not in files and name not in OPTIONAL]:
        others = f", and lacks {', '.join(missing[1:])} too" if missing[1:] else ""
        raise InputError(
            f"{path} has no {missing[0]} table (as csv.gz, csv or Parquet){others}. "
            "Give the folder that holds both hosp/ and icu/, or finish the download."
        )
    if re.search(r"mimic-?iv[/\\_-]v?3\.0[/\\.]", str(files["labevents"]), re.IGNORECASE):
        raise InputError(
            f"{path} holds MIMIC-IV 3.0, which changed lab item ids by accident. Use 3.1 or 2.2."
        )
