"""CLIF's rows as the queries see them: ids as numbers, times in UTC, categories in one spelling."""

import hashlib
import re
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from icubench.core.errors import InputError
from icubench.core.tables.cells import without_gaps
from icubench.core.tables.layout import ID, INSTANT, TEXT, TIME

_NUMBERED = {
    "patient_id": "subject_id",
    "hospitalization_id": "hadm_id",
    "med_order_id": "order_id",
}
_WHOLE_NUMBER = re.compile(r"([0-9]{1,15})(\.0+)?")
_CATEGORY = re.compile(r".*_(category|group|format)")


def number_of(name: str) -> int:
    """An id's own number, or else one from its digest. Either is exact in a browser or a sheet."""
    if digits := _WHOLE_NUMBER.fullmatch(name):
        return int(digits[1])
    return int(hashlib.sha256(name.encode()).hexdigest()[:13], 16)


def tidied(rows: pa.Table) -> pa.Table:
    columns = {}
    for name, column in zip(rows.column_names, rows.columns, strict=True):
        if column.type == TEXT:
            column = without_gaps(column, among_numbers=False)
        if name in _NUMBERED:
            columns[_NUMBERED[name]] = _mapped(column, number_of, ID)
        elif _CATEGORY.fullmatch(name):
            columns[name] = _mapped(column, _category, TEXT)
        else:
            columns[name] = column.cast(TIME) if column.type == INSTANT else column
    return pa.table(columns)


def _category(spelled: str) -> str:
    """Sites write `High Flow NC` or `high_flow_nc`."""
    return re.sub(r"[\W_]+", "_", spelled.lower()).strip("_")


def _mapped(
    column: pa.ChunkedArray, convert: Callable[[str], object], kind: pa.DataType
) -> pa.ChunkedArray:
    distinct = column.unique().drop_null()
    converted = pa.array(map(convert, distinct.to_pylist()), kind)
    return converted.take(pc.index_in(column, distinct))


@dataclass(frozen=True)
class Patients:
    """Whose each hospitalization is. Most tables name only the hospitalization."""

    admissions: NDArray[np.int64]  # sorted
    subjects: NDArray[np.int64]

    def added_to(self, rows: pa.Table) -> pa.Table:
        """With the column `subject_id`, which is empty for an unknown hospitalization."""
        if "subject_id" in rows.column_names:
            return rows
        wanted = rows["hadm_id"].fill_null(-1).to_numpy()
        places = np.searchsorted(self.admissions, wanted).clip(max=len(self.admissions) - 1)
        found = pa.array(self.subjects[places], mask=self.admissions[places] != wanted)
        return rows.append_column("subject_id", found)


def patients_of(hospitalizations: pa.Table, file: object) -> Patients:
    """`hospitalizations` is the table as it was read, before it is tidied."""
    ids = hospitalizations.select(["hospitalization_id", "patient_id"])
    numbers = tidied(ids)
    pairs = numbers.drop_null().group_by(numbers.column_names).aggregate([]).sort_by("hadm_id")
    if not len(pairs):
        raise InputError(f"{file} has no row with both of its ids. Export it again.")
    admissions = pairs["hadm_id"].to_numpy()
    if len(shared := admissions[1:][admissions[1:] == admissions[:-1]]):
        raise InputError(f"{file} gives hospitalization {shared[0]} to two patients. Keep one.")
    for name in ids.column_names:
        spellings = ids[name].filter(numbers[_NUMBERED[name]].is_valid()).unique()
        if len(spellings) > len(numbers[_NUMBERED[name]].drop_null().unique()):
            raise InputError(
                f"{file} has two values of {name} that read as one number, as 007 and 7 do. "
                "Put a letter before each id, in every table."
            )
    return Patients(admissions, pairs["subject_id"].to_numpy())
