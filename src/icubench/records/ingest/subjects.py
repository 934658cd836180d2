"""The list of patients that `--subjects` names."""

import re
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.user_files import is_text, read_table, read_text

_ID = r"(\d{1,18})(?:\.0{1,2}|,0{1,2}(?!\d))?"


def read_subjects(path: Path) -> list[int]:
    """The ids in a table's `subject_id` column, or in a text file that holds nothing else."""
    if is_text(path):
        text = read_text(path)
        if not re.search(r"[^\d\s.,;\"']", text):
            return _at_least_one(path, _bare_ids(path, text))
    rows = read_table(path, ["subject_id"])
    return _at_least_one(path, [row.integer("subject_id") for row in rows])


def _bare_ids(path: Path, text: str) -> list[int]:
    """One id a line, or all on one line. Without a header, columns could be any kind of id."""
    lines = [found for line in text.splitlines() if (found := re.findall(_ID, line))]
    if len(lines) > 1 and any(len(line) > 1 for line in lines):
        raise InputError(
            f"{path} has several numbers on a line and no header. "
            "Write one id on each line, or head their column 'subject_id'."
        )
    return [int(number) for line in lines for number in line]


def _at_least_one(path: Path, subjects: list[int]) -> list[int]:
    if not subjects:
        raise InputError(f"{path} lists no patient. Write one subject_id on each line.")
    return sorted(set(subjects))
