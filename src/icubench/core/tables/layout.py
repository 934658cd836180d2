"""The columns to read from a table, and finding the header row that names them."""

from collections import Counter
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import NamedTuple

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.user_files import UserFile, column_name

ID, NUMBER, TIME, TEXT = pa.int64(), pa.float64(), pa.timestamp("us"), pa.string()
WRITTEN_TIME = pa.struct({"time": TIME, "is_date": pa.bool_(), "utc_offset": pa.int32()})
"""A time with all that its cell says: whether it is only a date, and any offset in minutes."""
INSTANT = pa.timestamp("us", "UTC")
"""A time moved to UTC from its zone or offset. One that has neither is taken to be in UTC."""

LINE = " line"  # no column of a user's has this name, since names are trimmed
ROWS_SEARCHED_FOR_HEADER = 21
SHEET_ROWS = 1_048_576
_CELLS_AT_ONCE = 1_000_000

Record = tuple[int, Sequence[str]]
"""A row's line number and cells."""


class Picked(NamedTuple):
    rows: pa.Table
    picked_from: int  # this many rows


class Chunk(NamedTuple):
    """Part of a table. `load` may run on a worker thread, so the slow work belongs in it."""

    size: int  # its share of the table's bytes on disk
    load: Callable[[], pa.Table]
    pick: Callable[[str, pa.Array], Picked | None] = lambda column, ids: None
    """A shortcut to the rows that have one of `ids` in `column`, and maybe a few others.

    It gives None where the chunk has to be loaded whole.
    """


@dataclass(frozen=True)
class Layout:
    """The columns to read. An `optional` one that the file lacks is read as empty."""

    columns: Mapping[str, pa.DataType]
    optional: Collection[str] = ()
    others: bool = False  # also read all other columns, as text and under their own spelling
    may_be_list: bool = False  # without a header, each line is a cell of the first column
    numbered: bool = False  # add the column `LINE`; such a table is short and may be typed by hand

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.columns.items())

    @property
    def required(self) -> list[str]:
        return [name for name in self.columns if name not in self.optional]


def layout_of(
    ids: str,
    *,
    times: str = "",
    written_times: str = "",
    instants: str = "",
    numbers: str = "",
    texts: str = "",
) -> Layout:
    """Column names by type. A file may lack those that end in `?`."""
    typed = {ID: ids, TIME: times, WRITTEN_TIME: written_times, INSTANT: instants}
    typed |= {NUMBER: numbers, TEXT: texts}
    columns = {name: kind for kind, names in typed.items() for name in names.split()}
    return Layout(
        {name.rstrip("?"): kind for name, kind in columns.items()},
        optional=[name.rstrip("?") for name in columns if name.endswith("?")],
    )


@dataclass(frozen=True)
class Header:
    """A row's cells and its last line, counted from 1. That line is 0 in a list without header."""

    cells: Sequence[str]
    line: int
    delimiter: str = ","
    decimal_comma: bool = False  # whether numbers are likely to be written with one

    @cached_property
    def names(self) -> list[str]:
        return [column_name(cell) for cell in self.cells]

    def lacks(self, layout: Layout) -> list[str]:
        return [name for name in layout.required if name not in self.names]

    def places(self, layout: Layout) -> dict[str, int]:
        """Where the columns to read stand, by the name that they are read under."""
        return {name: place for place, name in enumerate(self._read_as(layout)) if name}

    def _read_as(self, layout: Layout) -> Iterator[str]:
        for name, cell in zip(self.names, self.cells, strict=True):
            if name in layout.columns:
                yield name
            else:  # pandas and R write their row numbers under no name, or under "Unnamed: 0"
                yield cell.strip() if layout.others and not name.startswith("unnamed:") else ""


def choose_header(file: UserFile, rows: Sequence[Header], layout: Layout) -> Header:
    """The first row that names all required columns; of two ways to split it, the finer."""
    required = ", ".join(layout.required)
    best = min(
        rows, key=lambda row: (len(row.lacks(layout)), row.line, -len(row.cells)), default=None
    )
    if layout.may_be_list and (best is None or best.lacks(layout)):
        return Header(layout.required, line=0, delimiter="\x1f")  # a separator that no one types
    if best is None:
        raise InputError(f"{file} is empty. It needs the columns {required}.")
    if lacking := best.lacks(layout):
        raise InputError(
            f"{file} has no column '{lacking[0]}'. Its header row must name: {required}."
        )
    uses, read = Counter(best.names), best.places(layout)
    if twice := [name for name in read if uses[column_name(name)] > 1]:
        raise InputError(f"{file} has two columns named '{twice[0]}'. Rename or delete one.")
    return best


def tables_of(records: Iterable[Record], header: Header, layout: Layout) -> Iterator[pa.Table]:
    """The rows' text in the columns to read, a batch at a time. Short rows end in empty cells."""
    places, remaining = header.places(layout), iter(records)
    while batch := list(islice(remaining, _CELLS_AT_ONCE // (len(header.cells) + 4))):
        columns = {
            name: pa.array([row[place] if place < len(row) else "" for _, row in batch], TEXT)
            for name, place in places.items()
        }
        yield pa.table({**columns, LINE: [line for line, _ in batch]})


def cut_off_by_a_spreadsheet(file: UserFile) -> InputError:
    return InputError(
        f"{file} ends at row {SHEET_ROWS:,}, where a spreadsheet cuts a table off. "
        "Use the original file, or export it again as CSV or Parquet."
    )
