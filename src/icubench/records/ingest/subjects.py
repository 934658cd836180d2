"""Which patients to store: the list that `--subjects` names, and the sample of `--patients`."""

from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.tables.cells import CellError, as_ids, first_match
from icubench.core.tables.layout import TEXT, Layout
from icubench.core.tables.reading import read_header, read_whole
from icubench.core.user_files import user_file

_LAYOUT = Layout({"subject_id": TEXT}, may_be_list=True)
_SEPARATORS = r"""[\s,;"']+"""


@dataclass(frozen=True)
class Sample:
    patients: int
    seed: int

    def __post_init__(self) -> None:
        if self.patients < 1:
            raise InputError(f"--patients is {self.patients}. Give 1 or more.")

    def drawn_from(self, subjects: Iterable[int]) -> list[int]:
        """By the ids and the seed alone, so that a larger sample holds every smaller one."""
        by_lot = sorted(set(subjects), key=lambda subject: digest(["ingest", self.seed, subject]))
        return by_lot[: self.patients]


def read_subjects(path: Path) -> list[int]:
    """The ids in a table's `subject_id` column, or in a file that holds nothing else."""
    file = user_file(path)
    cells = read_whole(file, _LAYOUT)["subject_id"].drop_null()
    if len(cells) and not read_header(file, _LAYOUT).line:
        cells = _bare_ids(path, cells)
    try:
        subjects: list[int] = as_ids(cells).drop_null().unique().sort().to_pylist()
    except CellError as error:
        raise InputError(error.in_column(path, "subject_id")) from None
    if not subjects:
        raise InputError(f"{path} lists no patient. Write one subject_id on each line.")
    return subjects


def _bare_ids(path: Path, lines: pa.ChunkedArray) -> pa.ChunkedArray:
    """One id a line, or all on one line. Without a header, columns could be any kind of id."""
    lines = pc.replace_substring_regex(lines, r"[.,]0{1,2}\b", "")
    lines = pc.utf8_trim_whitespace(pc.replace_substring_regex(lines, _SEPARATORS, " "))
    lines = lines.filter(pc.not_equal(lines, ""))
    if first_match(lines, r"\pL") or (len(lines) > 1 and first_match(lines, " ")):
        raise InputError(
            f"{path} has no header 'subject_id', and is no plain list of ids. "
            "Write one id on each line, or head their column 'subject_id'."
        )
    return pc.list_flatten(pc.split_pattern(lines, " "))
