"""Delimited text. Arrow splits it; a block with rows that Arrow refuses is split row by row."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from functools import partial

import pyarrow as pa
import pyarrow.csv

from icubench.core.errors import InputError
from icubench.core.tables.layout import (
    ROWS_SEARCHED_FOR_HEADER,
    SHEET_ROWS,
    TEXT,
    Chunk,
    Header,
    Layout,
    Picked,
    Record,
    choose_header,
    cut_off_by_a_spreadsheet,
    tables_of,
)
from icubench.core.tables.lines import count_of, lines_with
from icubench.core.user_files import MIB, UserFile, decoded, pieces_of

_DELIMITERS = ",;\t|"
_USUAL_ROW, _LONGEST_ROW = 4096, MIB
_MOST_NUMBERED_LINES = 3_000_000
_UNCLOSED = "Look for a quote that is never closed."
_DECIMAL = r'(?m)(^|;)"?-?\d+[{}](\d\d?|\d{{4,}})"?(;|\r|$)'  # three digits may be thousands


def open_text(
    file: UserFile, raw: io.BufferedIOBase, layout: Layout
) -> tuple[Header, Iterator[Chunk]]:
    if file.size == 0 and file.path.suffix.lower() in (".gz", ".parquet", ".xlsx"):
        raise file.damaged()
    csv.field_size_limit(max(csv.field_size_limit(), _LONGEST_ROW))
    pieces = pieces_of(file, raw)
    lines = next(pieces, b"").splitlines(keepends=True)
    # The head may end inside a character, so its unfinished line is left out.
    head = b"".join(lines if len(lines) < 2 or lines[-1].endswith(b"\n") else lines[:-1])
    header = _find_header(file, decoded(file, head), layout)
    blocks = _blocks(file, b"".join(lines[header.line :]), pieces)
    # Arrow would keep the quotes of a cell that follows a space, as in `1, "a"`.
    is_spaced = header.line and f"{header.delimiter} ".encode() in lines[header.line - 1]

    def chunks() -> Iterator[Chunk]:
        position, line = 0, header.line + 1
        for block, quotes in blocks:
            next_line = line + count_of("\n", block)
            if layout.numbered and next_line > _MOST_NUMBERED_LINES:
                raise file.too_large(f"{_MOST_NUMBERED_LINES:,} lines, blank ones included")
            if layout.numbered:  # a batch at a time, so that the limit on rows soon stops the read
                for table in tables_of(_records(file, header, layout, block, line), header, layout):
                    yield Chunk(0, partial(pa.table, table))
            # Arrow would take the rest of a block for a cell whose quote is never closed.
            elif is_spaced or quotes % 2:
                load = partial(_split_row_by_row, file, header, layout, block, line)
                yield Chunk(raw.tell() - position, load)
            else:
                load = partial(_split, file, header, layout, block, line)
                yield Chunk(raw.tell() - position, load, partial(_pick, header, layout, block))
            position, line = raw.tell(), next_line
        if line - 1 == SHEET_ROWS:
            raise cut_off_by_a_spreadsheet(file)

    return header, chunks()


def _find_header(file: UserFile, head: str, layout: Layout) -> Header:
    rows, lines = [], io.StringIO(head, newline="")
    for delimiter in _DELIMITERS:
        lines.seek(0)
        reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
        filled = (cells for cells in reader if "".join(cells).strip())
        for cells in itertools.islice(filled, ROWS_SEARCHED_FOR_HEADER):
            rows.append(Header(cells, reader.line_num, delimiter))
            if not rows[-1].lacks(layout):
                break
    header = choose_header(file, rows, layout)
    if header.delimiter != ";":
        return header
    # Semicolons go with decimal commas, unless the first rows show only decimal points.
    commas, points = (re.search(_DECIMAL.format(mark), head) for mark in ",.")
    return replace(header, decimal_comma=bool(commas or not points))


def _blocks(
    file: UserFile, block: bytes, pieces: Iterator[bytes]
) -> Iterator[tuple[memoryview, int]]:
    """Whole rows, a few megabytes at a time, beginning with `block`; and their number of quotes."""
    for piece in pieces:
        if len(block) > _LONGEST_ROW:
            end, quotes = _end_of_rows(file, block)
            yield memoryview(block)[:end], quotes
            block = block[end:]
        block += piece
    yield memoryview(block), count_of('"', block)


def _end_of_rows(file: UserFile, block: bytes) -> tuple[int, int]:
    """Where the last row starts, and the quotes before it. A line break in quotes ends no row."""
    all_quotes = count_of('"', block)
    for reach in (_USUAL_ROW, _LONGEST_ROW):
        lines = block[-reach:].splitlines(keepends=True)[1:]
        end, quotes = len(block), all_quotes
        for line in reversed(lines):
            end, quotes = end - len(line), quotes - line.count(b'"')
            if quotes % 2 == 0:
                return end, quotes
    if not lines:
        raise file.too_large(f"{_LONGEST_ROW // MIB} MiB for a row")
    return len(block) - len(lines[-1]), 1  # a lone quote: `_records` tells an inch from a mistake


def _split(
    file: UserFile, header: Header, layout: Layout, block: memoryview, first_line: int
) -> pa.Table:
    """The quickest way that works: typed by Arrow, as text by Arrow, or row by row."""
    if (typed := _split_with_types(header, layout, block)) is not None:
        return typed
    texts = dict.fromkeys(header.places(layout), TEXT)
    with suppress(pa.ArrowInvalid):
        return _split_by_arrow(header, layout, texts, decoded(file, bytes(block)).encode())
    return _split_row_by_row(file, header, layout, block, first_line)


def _pick(
    header: Header, layout: Layout, block: memoryview, column: str, ids: pa.Array
) -> Picked | None:
    """Only where the rows are plain, since the reading of any others depends on all of them."""
    lines = lines_with(ids, header.places(layout)[column], header.delimiter, block)
    if lines is None or (rows := _split_with_types(header, layout, lines.text)) is None:
        return None
    return Picked(rows, lines.picked_from)


def _split_with_types(header: Header, layout: Layout, block: memoryview) -> pa.Table | None:
    if header.decimal_comma:  # Arrow would read the thousands of 1.200 as 1.2
        return None
    types = {name: layout.columns.get(name, TEXT) for name in header.places(layout)}
    types = {name: TEXT if pa.types.is_struct(kind) else kind for name, kind in types.items()}
    try:
        return _split_by_arrow(header, layout, types, block)
    except pa.ArrowInvalid:
        return None


def _split_row_by_row(
    file: UserFile, header: Header, layout: Layout, block: memoryview, first_line: int
) -> pa.Table:
    tables = list(tables_of(_records(file, header, layout, block, first_line), header, layout))
    no_rows = pa.schema(dict.fromkeys(header.places(layout), TEXT)).empty_table()
    return pa.concat_tables(tables or [no_rows])


def _split_by_arrow(
    header: Header, layout: Layout, types: Mapping[str, pa.DataType], block: bytes | memoryview
) -> pa.Table:
    places = {name: str(place) for name, place in header.places(layout).items()}
    table = pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(
            column_names=[str(place) for place in range(len(header.cells))],
            use_threads=False,
            block_size=len(block) + 1,
        ),
        pyarrow.csv.ParseOptions(delimiter=header.delimiter),
        # Only an empty field is missing: "None" and "NA" are things that nurses chart.
        pyarrow.csv.ConvertOptions(
            column_types={places[name]: kind for name, kind in types.items()},
            include_columns=list(places.values()),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )
    return table.rename_columns(list(places))


def _records(
    file: UserFile, header: Header, layout: Layout, block: memoryview, first_line: int
) -> Iterator[Record]:
    """The block's rows that are not blank. Messages never quote one, since it is a patient's."""
    # The blank line at the end is a row of its own, unless an open quote swallows it.
    text = io.StringIO(f"{decoded(file, bytes(block))}\n\n", None)
    reader = csv.reader(text, delimiter=header.delimiter, skipinitialspace=True)
    width, line, next_line = len(header.cells), first_line, first_line
    cells: list[str] = []
    try:
        for cells in reader:
            line, next_line = next_line, first_line + reader.line_num
            if not "".join(cells).strip():
                continue
            # People who type leave out the last separators, but in an export a short row is damage.
            if "".join(cells[width:]).strip() or (len(cells) < width and not layout.numbered):
                raise InputError(
                    f"{file}, line {line}: it has {len(cells)} cells and the header has {width}. "
                    f"Put quotes around cells that contain the separator. {_UNCLOSED} "
                    "If the file was cut short, copy it again."
                )
            yield line, cells
    except csv.Error as error:
        raise InputError(f"{file}, line {next_line}: {error}. {_UNCLOSED}") from error
    if cells:
        raise InputError(f"{file}, line {line}: the row has no end. {_UNCLOSED}")
