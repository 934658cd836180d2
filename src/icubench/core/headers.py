"""Finding a table's header row: below any title lines, in any letter case, with any delimiter."""

import csv
import io
import itertools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass

from icubench.core.errors import InputError

MOST_ROWS_ABOVE_HEADER = 20
HEAD_SIZE = 1 << 18
"""The header ends within this many characters of the start of a file."""
_DELIMITERS = ",;\t|"


@dataclass(frozen=True)
class Header:
    """A row's trimmed cells, and its lines counted from 1. A quoted cell may span several."""

    cells: Sequence[str]
    first_line: int
    last_line: int
    delimiter: str = ","

    @property
    def names(self) -> list[str]:
        return [column_name(cell) for cell in self.cells]


def column_name(cell: str) -> str:
    """`Stay ID` and `stay_id` name the same column."""
    return re.sub(r"[\s_-]+", "_", cell.strip().lower())


def find_header(source: object, head: str, required: Collection[str]) -> Header:
    """The header of the delimited text that begins with `head`. Errors name `source`."""
    rows = []
    for delimiter in _DELIMITERS:
        filled = _filled_rows(head[:HEAD_SIZE], delimiter)
        for row in itertools.islice(filled, MOST_ROWS_ABOVE_HEADER + 1):
            rows.append(row)
            if not missing(row, required):
                break
    return choose_header(source, rows, required)


def choose_header(source: object, rows: Sequence[Header], required: Collection[str]) -> Header:
    """The first row that names all `required` columns; of two ways to split it, the finer."""
    if not rows:
        raise InputError(f"{source} is empty. It needs the columns {', '.join(required)}.")
    best = min(rows, key=lambda row: (len(missing(row, required)), row.first_line, -len(row.cells)))
    if lacking := missing(best, required):
        raise InputError(
            f"{source} has no column '{lacking[0]}'. "
            f"Its header row must name: {', '.join(required)}."
        )
    return best


def missing(header: Header, required: Collection[str]) -> list[str]:
    names = header.names
    return [name for name in required if name not in names]


def refuse_doubled(source: object, names: Iterable[str]) -> None:
    if twice := [name for name, count in Counter(names).items() if name and count > 1]:
        raise InputError(f"{source} has two columns named '{twice[0]}'. Rename or delete one.")


def _filled_rows(head: str, delimiter: str) -> Iterator[Header]:
    reader = csv.reader(io.StringIO(head, newline=""), delimiter=delimiter, skipinitialspace=True)
    lines_above = 0
    try:
        for cells in reader:
            if any(trimmed := [cell.strip() for cell in cells]):
                yield Header(trimmed, lines_above + 1, reader.line_num, delimiter)
            lines_above = reader.line_num
    except csv.Error:  # a cell without end: this is not the delimiter, or the rows below are bad
        return
