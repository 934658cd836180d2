"""CLIF 2.1, the Common Longitudinal ICU data Format. `sql/` has one query for each table."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.manifest import Access
from icubench.core.tables.layout import ID
from icubench.core.tables.reading import read_whole
from icubench.core.user_files import UserFile
from icubench.records.ingest.clif.names import name_lookups
from icubench.records.ingest.clif.rows import Patients, number_of, patients_of, tidied
from icubench.records.ingest.clif.tables import COHORT, EVENTS, LAYOUTS, MISSED
from icubench.records.ingest.files import find_tables, fingerprint
from icubench.records.ingest.lookups import query_over, with_partial_fluids
from icubench.records.ingest.source import (
    Feed,
    Source,
    connect,
    feed_of,
    file_feed,
    read_sql,
    reshaped_feed,
)

_NEEDED = ("hospitalization", "adt")
_COPIED_FROM_VITALS = {"subject_id": "subject_id", "hadm_id": "hadm_id", "time": "recorded_dttm"}
_FLUID_TABLES = ("output", "input", "intake_output")
_CLIF_LACKS = (
    "CLIF has no times of entry: what is seen or done at the bedside counts as known at once. It "
    "has no names for diagnosis codes, only the drugs and tests on its own lists, and too few "
    "fluids for a balance."
)


def is_clif(path: Path) -> bool:
    return bool(find_tables(path, [*(f"clif_{name}" for name in LAYOUTS), "hospitalization"]))


def open_clif(path: Path) -> Source:
    files = _find_files(path)
    whole = {
        name: read_whole(files[name], layout) if name in files else layout.schema.empty_table()
        for name, layout in COHORT.items()
    }
    patients = patients_of(whole["hospitalization"], files["hospitalization"])
    cohort = {name: patients.added_to(tidied(table)) for name, table in whole.items()}
    feeds = [feed_of(name, table, _query(name)) for name, table in cohort.items()]
    feeds += [_feed(name, files[name], patients) for name in EVENTS if name in files]
    present = {*files, "output"} if "intake_output" in files else set(files)
    lacks = [
        f"There is no {name} table, so the store has no {content}."
        for name, content in MISSED.items()
        if name not in present
    ]
    return Source(
        name="CLIF",
        access=Access.RESTRICTED,
        fingerprint=fingerprint(files),
        stays=_stays(cohort),
        feeds=feeds,
        lookups={**name_lookups(), "tables_read": pa.table({"name": sorted(files)})},
        notes=[_CLIF_LACKS, *lacks],
        views={"admissions": _sql("admissions"), "admission_ends": _sql("admission_ends")},
    )


def _find_files(path: Path) -> dict[str, UserFile]:
    """The files are named as `clif_vitals`, or else all without that prefix."""
    found = find_tables(path, [f"clif_{name}" for name in LAYOUTS]) or find_tables(path, LAYOUTS)
    files = {name.removeprefix("clif_"): file for name, file in found.items()}
    if missing := [name for name in _NEEDED if name not in files]:
        raise InputError(
            f"{path} holds CLIF tables, but no clif_{missing[0]} (as Parquet or csv). "
            "ICU stays are made from clif_hospitalization and clif_adt, so add it."
        )
    if "output" in files:  # it replaces intake_output, which would repeat its volumes
        files.pop("intake_output", None)
    return files


def _stays(cohort: Mapping[str, pa.Table]) -> pa.Table:
    with connect(cohort) as db:
        stays = db.sql(query_over(_sql("stays"), admissions=_sql("admissions"))).to_arrow_table()
    ids = pa.array(map(number_of, stays["stay_name"].to_pylist()), ID)
    return stays.append_column("stay_id", ids)


def _feed(name: str, file: UserFile, patients: Patients) -> Feed:
    feed = file_feed(name, file, EVENTS[name], _query(name))
    feed = reshaped_feed(feed, lambda rows: patients.added_to(tidied(rows)))
    return replace(feed, copied=_COPIED_FROM_VITALS) if name == "vitals" else feed


def _query(table: str) -> str:
    if table == "hospitalization":
        return with_partial_fluids(_sql(table))
    if table.startswith("medication_"):
        return query_over(_sql(table), charted=f"FROM {table}", drugs=_sql("drugs"))
    if table in _FLUID_TABLES:
        return query_over(_sql("fluids"), volumes=_sql(table))
    return _sql(table)


def _sql(name: str) -> str:
    return read_sql(__package__, f"sql/{name}")
