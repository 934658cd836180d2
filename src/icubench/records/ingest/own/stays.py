"""A hospital's table of stays."""

from collections.abc import Mapping
from dataclasses import replace

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.tables.cells import without_gaps
from icubench.core.tables.layout import LINE, layout_of
from icubench.core.tables.reading import read_header, read_whole
from icubench.core.tables.rows import FLAGS
from icubench.core.user_files import UserFile
from icubench.records.ingest.own import tables

_COLUMNS = layout_of(
    "stay_id subject_id hadm_id?",
    written_times="enter leave admitted? discharged?",
    numbers="age?",
    texts="died_in_icu died_in_hospital? sex? care_unit?",
)
_LAYOUT = replace(_COLUMNS, numbered=True)
_OLDEST = 120
_SEXES = {"f": "F", "female": "F", "m": "M", "male": "M", "u": None, "unknown": None}
_NO_ADMISSION = (
    "Some stays have neither hadm_id nor discharged. Their diagnoses count as known at ICU exit, "
    "which is too early for a patient who returns in the same admission."
)


def read_stays(file: UserFile) -> tuple[pa.Table, list[str]]:
    """The stays as listed, and notes on what they lack.

    Where times have offsets from UTC, `clock` is the one at which all of the patient's times are
    stored, and `entry_offset` the one that the stay's entry was written with.
    """
    listed = read_whole(file, _LAYOUT)
    if not len(listed):
        raise InputError(f"{file} has no rows. Add one for each ICU stay.")
    _check(file, listed)
    columns = {name: listed[name] for name in _LAYOUT.columns} | _times(listed)
    units = pc.replace_substring(listed["care_unit"], "\N{NO-BREAK SPACE}", " ")
    columns["care_unit"] = without_gaps(units, among_numbers=False)
    columns["sex"] = _chosen(file, listed, "sex", _SEXES, "Write F or M, or leave it empty.")
    for name in ("died_in_icu", "died_in_hospital"):
        columns[name] = _chosen(file, listed, name, FLAGS, "Write 1 or 0.")
    _refuse(file, listed, columns["died_in_icu"].is_null(), "'died_in_icu' is empty. Fill it in.")
    columns["died_in_hospital"] = columns["died_in_hospital"].fill_null(False)

    notes = tables.unread_columns("stays", read_header(file, _LAYOUT).names, _LAYOUT.columns)
    if pc.any(pc.and_(columns["hadm_id"].is_null(), columns["discharged"].is_null())).as_py():
        notes.append(_NO_ADMISSION)
    return pa.table(columns), notes


def _check(file: UserFile, stays: pa.Table) -> None:
    for name in ("stay_id", "subject_id"):
        _refuse(file, stays, stays[name].is_null(), f"'{name}' is empty. Fill it in.")
    for name in ("enter", "leave"):  # windows are counted from entry and stop at exit
        midnights = pc.sum(tables.is_midnight(stays[name])).as_py()
        is_undated = tables.is_date(stays[name])
        if midnights > 1 and midnights == pc.count(pc.struct_field(stays[name], "time")).as_py():
            is_undated = tables.is_midnight(stays[name])
        cause = f"'{name}' gives no time of day. Write it as 2031-03-14 08:10."
        _refuse(file, stays, is_undated, cause)
    first_patient = stays["subject_id"].take(pc.index_in(stays["stay_id"], stays["stay_id"]))
    is_shared = pc.not_equal(first_patient, stays["subject_id"])
    _refuse(file, stays, is_shared, "the stay belongs to two patients. Give it its own id.")
    is_no_age = pc.or_(pc.less(stays["age"], 0), pc.greater(stays["age"], _OLDEST))
    _refuse(
        file, stays, is_no_age, f"'age' is not 0 to {_OLDEST}. Write it in years, or not at all."
    )


def _times(stays: pa.Table) -> dict[str, pa.ChunkedArray]:
    offset = tables.utc_offset(stays["enter"])
    offset = pc.coalesce(offset, tables.utc_offset(stays["leave"]))
    clock = offset.take(pc.index_in(stays["subject_id"], stays["subject_id"]))
    clock = pc.coalesce(clock, offset)
    # Where only their dates are known, an admission spans its first and last days whole.
    left = stays["discharged"]
    ends_day = dict.fromkeys(["enter", "leave", "admitted"], False)
    ends_day["discharged"] = pc.or_(tables.is_date(left), tables.is_midnight(left))
    times = {
        name: tables.on_clock(stays[name], ends_day=ends, clock=clock, usual_offset=offset)
        for name, ends in ends_day.items()
    }
    return times | {"clock": clock, "entry_offset": offset}


def _chosen(
    file: UserFile, stays: pa.Table, name: str, meanings: Mapping[str, object], cure: str
) -> pa.ChunkedArray:
    """What each cell of the column means, and null in a gap."""
    words = without_gaps(stays[name], among_numbers=True)
    places = pc.index_in(pc.utf8_lower(words), pa.array(meanings.keys()))
    is_unknown = pc.and_(words.is_valid(), places.is_null())
    if unknown := words.filter(is_unknown):
        _refuse(file, stays, is_unknown, f"'{name}' is '{unknown[0]}'. {cure}")
    return pa.array(meanings.values()).take(places)


def _refuse(file: UserFile, stays: pa.Table, wrong: pa.ChunkedArray, cause_and_cure: str) -> None:
    if lines := stays[LINE].filter(wrong):
        raise InputError(f"{file}, line {lines[0]}: {cause_and_cure}")
