"""A user's cohort in the authors' input layout: all.csv, and a file of positives per diagnosis."""

import re
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pyarrow as pa
from pydantic import JsonValue

from icubench.core.errors import InputError
from icubench.core.files import digest, file_digest
from icubench.core.user_files import column_name
from icubench.records.origin import MIMIC, are_mimic_ids
from icubench.supmimic.building.cohort import Candidate, Cohort, complete_enough
from icubench.supmimic.building.icd import name_of
from icubench.supmimic.building.tables import column_names, identifiers, read_cells, typed_features
from icubench.supmimic.dataset import StayId, Values
from icubench.supmimic.outcome_columns import outcome_columns

ALL = "all.csv"
ID_COLUMNS = ("subject_id", "hadm_id", "stay_id", "dicom_id", "study_id", "case_id")
TELLING_COLUMNS = (
    "diseased", "label", "task", "pair_id", "similarity", "distance", "diagnosis_long_title1",
)  # fmt: skip
"""They give away the label, the task or the pair, so they are never features."""

SHOWS_OUTCOMES = "Models read"  # how that warning begins

_LABEL_COLUMNS = ("diseased", "label")
_NEGATIVE = re.compile(r"0([.,]0+)?|no?|false", re.IGNORECASE)


class Outcomes(NamedTuple):
    """The columns of a user's files that are named like outcomes, and what becomes of them."""

    names: Sequence[str] = ()
    are_kept: bool = False

    @classmethod
    def among(cls, files: Iterable[Path], key: str, *, are_kept: bool) -> "Outcomes":
        names = dict.fromkeys(name for path in files for name in column_names(path, key))
        features = (name for name in names if column_name(name) not in TELLING_COLUMNS)
        return cls(outcome_columns(features), are_kept)

    @property
    def left_out(self) -> Sequence[str]:
        return () if self.are_kept else self.names

    @property
    def settings(self) -> dict[str, JsonValue]:
        """For the plan. 0.1.0 kept them, so only a build that leaves some out is another."""
        return {"keep_outcomes": False} if self.left_out else {}

    @property
    def warnings(self) -> list[str]:
        names = ", ".join(self.names)
        if self.left_out:
            return [
                f"Left out, as named like outcomes: {names}. "
                "If one was known on the first day, rename it and build into another folder."
            ]
        shown = f"{SHOWS_OUTCOMES} {names}, which by name may be known only after the first day."
        return [f"{shown} Scores may be inflated."] if self.names else []


def table_files(folder: Path) -> list[Path]:
    """all.csv and then the diagnoses' files; nothing if the folder is not in this layout."""
    found = [p for p in folder.glob("*") if p.suffix.lower() == ".csv" and p.name[0] not in ".~"]
    found.sort(key=lambda path: (path.name.lower() != ALL, path.name))
    return found if found and found[0].name.lower() == ALL else []


def table_cohort(files: Sequence[Path], completeness: float, outcomes: Outcomes) -> Cohort:
    """One stay of each patient, the one with the lowest id."""
    path, *diagnosis_files = files
    if not diagnosis_files:
        raise InputError(
            f"{path.parent} holds only {path.name}. Add a file for each diagnosis, named after it "
            "(Sepsis.csv), whose stay_id column lists the stays that have it."
        )
    cells = read_cells(path, "stay_id", special=ID_COLUMNS + TELLING_COLUMNS)
    names = identifiers(cells["stay_id"])
    stays = _as_stay_ids(path, names)
    id_of = dict(zip(names, stays, strict=True))
    subjects = identifiers(cells["subject_id"]) if "subject_id" in cells.column_names else names
    patient_of = {stay: subject or stay for stay, subject in zip(stays, subjects, strict=True)}

    warnings = [
        f"The column {name} of {path.name} would give answers away, and was left out."
        for name in TELLING_COLUMNS
        if name in cells.column_names
    ]
    table, columns = typed_features(path, feature_cells(cells, outcomes))
    del cells
    origins = [_dataset(stays, table), file_digest(path)]
    table = table.add_column(0, "stay_id", pa.array(stays))
    table = complete_enough(table, [column.name for column in columns], completeness)
    first: dict[StayId, tuple[StayId, int]] = {}
    for stay, row in sorted((stay, row) for row, stay in enumerate(table["stay_id"].to_pylist())):
        first.setdefault(patient_of[stay], (stay, row))
    row_of = {stay: row for row, (stay, _) in enumerate(first.values())}
    return Cohort(
        features=table.take([row for _, row in first.values()]),
        columns=columns,
        candidates=[_candidate(file, id_of, row_of) for file in diagnosis_files],
        describe=describe_as_given,
        labels="the lists of positives that came with the table",
        origins=origins,
        counts={
            "stays": len(stays),
            "stays_too_incomplete": len(stays) - table.num_rows,
            "stays_of_same_patient": table.num_rows - len(first),
            "stays_kept": len(first),
        },
        warnings=[*warnings, *outcomes.warnings],
    )


def describe_as_given(values: Values) -> str:
    """Names and values as the user wrote them: we do not know their units."""
    lines = (
        f"{name}: {value:.7g}" if isinstance(value, float) else f"{name}: {value}"
        for name, value in values.items()
        if value is not None
    )
    # A value keeps to one line, so that no cell can pose as a heading.
    return "\n".join(["## Recorded values", *(" ".join(line.split()) for line in lines)])


def feature_cells(cells: pa.Table, outcomes: Outcomes) -> pa.Table:
    unwanted = {*ID_COLUMNS, *TELLING_COLUMNS, *outcomes.left_out}
    if "gender" in cells.column_names:
        unwanted.add("gender_encoded")  # the authors' builder adds this copy
    return cells.select([name for name in cells.column_names if name not in unwanted])


def _dataset(stays: Sequence[StayId], features: pa.Table) -> str:
    """The same however the table was saved. Ids alone may be row numbers, at any hospital."""
    if are_mimic_ids(stays):
        return MIMIC
    numbers = (column.drop_null() for column in features.columns if column.type == pa.float64())
    medians = sorted(f"{np.median(column):.5g}" for column in numbers if len(column))
    return digest([sorted(stays), medians])


def _as_stay_ids(path: Path, names: Sequence[str]) -> Sequence[StayId]:
    if not names:
        raise InputError(f"{path} has no rows. Add one for each stay.")
    numeric = all(name.isdecimal() and len(name) < 19 for name in names)
    stays: Sequence[StayId] = [int(name) for name in names] if numeric else names
    stay, times = Counter(stays).most_common(1)[0]
    if times > 1:
        raise InputError(f"{path} has {times} rows for stay {stay}. Keep one row for each stay.")
    return stays


def _candidate(path: Path, id_of: Mapping[str, StayId], row_of: Mapping[StayId, int]) -> Candidate:
    cells = read_cells(path, "stay_id", special=_LABEL_COLUMNS, features=False)
    for name in _LABEL_COLUMNS:
        marks = cells[name].drop_null().to_pylist() if name in cells.column_names else []
        if any(map(_NEGATIVE.fullmatch, marks)):
            raise InputError(
                f"{path} has negatives in its column '{name}', but every stay that it lists "
                "counts as a positive. Delete the rows of the negatives."
            )
    listed = identifiers(cells["stay_id"])
    # A positive that is not recognised would silently be mined as a negative.
    if unknown := [name for name in listed if name not in id_of]:
        raise InputError(
            f"{path} lists {len(unknown):,} stays that {ALL} lacks, such as {unknown[0]}. "
            "Spell the ids alike in both, or delete those rows."
        )
    rows = {row_of[id_of[name]] for name in listed if id_of[name] in row_of}
    return Candidate(name_of(path.stem), np.array(sorted(rows), np.intp), np.empty(0, np.intp))
