"""A hospital's table of stays."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.user_files import Row, read_table
from icubench.records.ingest.cells import TEXT, WORDS_FOR_MISSING
from icubench.records.ingest.mimic.tables import layout_of
from icubench.records.ingest.own import tables

_LAYOUT = layout_of(
    "stay_id subject_id hadm_id?",
    times="enter leave admitted? discharged?",
    numbers="age?",
    texts="died_in_icu died_in_hospital? sex? care_unit?",
)
_OLDEST = 120
_SEXES = {"": None, "f": "F", "female": "F", "m": "M", "male": "M", "u": None, "unknown": None}
_NO_ADMISSION = (
    "Some stays have neither hadm_id nor discharged. Their diagnoses count as known at ICU exit, "
    "which is too early for a patient who returns in the same admission."
)


def read_stays(path: Path) -> tuple[pa.Table, list[str]]:
    """The stays as listed, and notes on what they lack."""
    rows = list(map(_with_gaps_empty, read_table(path, _LAYOUT.required)))
    if not rows:
        raise InputError(f"{path} has no rows. Add one for each ICU stay.")
    for column in ("enter", "leave"):
        _check_time_of_day(rows, column)
    stays = _typed(path, rows)
    subjects: dict[int, int] = {}
    for row, age in zip(rows, stays["age"].to_pylist(), strict=True):
        stay, subject = row.integer("stay_id"), row.integer("subject_id")
        if subjects.setdefault(stay, subject) != subject:
            raise row.error(f"stay {stay} belongs to two patients. Give each stay its own id.")
        if age is not None and not 0 <= age <= _OLDEST:
            raise row.error(f"'age' is {age:g}. Write it in years, or leave it empty.")
    notes = tables.unread_columns("stays", rows[0].cells, _LAYOUT.columns)
    if pc.any(pc.and_(stays["hadm_id"].is_null(), stays["discharged"].is_null())).as_py():
        notes.append(_NO_ADMISSION)
    return stays, notes


def _with_gaps_empty(row: Row) -> Row:
    gaps = {name: "" for name, cell in row.cells.items() if cell in WORDS_FOR_MISSING}
    return replace(row, cells={**row.cells, **gaps})


def _check_time_of_day(rows: Sequence[Row], column: str) -> None:
    """Windows are counted from entry and stop at exit, so a date is not enough for either."""
    timed = [(row, row.cells[column]) for row in rows if row.cells[column]]
    all_midnight = len(timed) > 1 and all(re.search(tables.MIDNIGHT, cell) for _, cell in timed)
    for row, cell in timed:
        if all_midnight or re.match(tables.DATE, cell):
            raise row.error(f"'{cell}' gives no time of day. Write {column} as 2031-03-14 08:10.")


def _typed(path: Path, rows: Sequence[Row]) -> pa.Table:
    text = tables.text_table(rows, _LAYOUT.columns)
    cells = dict(zip(text.column_names, text.columns, strict=True))
    # Where only their dates are known, an admission spans its first and last days whole.
    cells["admitted"] = pc.replace_substring_regex(cells["admitted"], tables.DATE, r"\1 00:00")
    cells["discharged"] = tables.without_midnight(cells["discharged"])
    columns = {
        name: tables.typed(path, name, cells[name], kind) for name, kind in _LAYOUT.columns.items()
    }
    columns["died_in_icu"] = pa.array([row.flag("died_in_icu") for row in rows])
    columns["died_in_hospital"] = pa.array(list(map(_died_in_hospital, rows)))
    columns["sex"] = pa.array(list(map(_sex, rows)), TEXT)
    return pa.table(columns)


def _died_in_hospital(row: Row) -> bool:
    return bool(row.cells.get("died_in_hospital")) and row.flag("died_in_hospital")


def _sex(row: Row) -> str | None:
    cell = row.cells.get("sex", "")
    if cell.lower() not in _SEXES:
        raise row.error(f"'sex' is '{cell}'. Write F or M, or leave it empty.")
    return _SEXES[cell.lower()]
