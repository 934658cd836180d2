"""The list of patients that `--subjects` names."""

from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.tables.cells import CellError, as_ids, first_match
from icubench.core.tables.layout import TEXT, Layout
from icubench.core.tables.reading import read_header, read_whole
from icubench.core.user_files import user_file

_LAYOUT = Layout({"subject_id": TEXT}, may_be_list=True)
_SEPARATORS = r"""[\s,;"']+"""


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
