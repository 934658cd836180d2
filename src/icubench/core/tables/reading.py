"""Reading a table in any format with declared types, a chunk at a time or whole."""

import io
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cache, partial

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.core.errors import InputError
from icubench.core.tables.cells import CellError, as_ids, as_numbers, as_text, trimmed
from icubench.core.tables.delimited import open_text
from icubench.core.tables.layout import (
    ID,
    INSTANT,
    LINE,
    NUMBER,
    TEXT,
    TIME,
    WRITTEN_TIME,
    Chunk,
    Header,
    Layout,
    Picked,
    choose_header,
)
from icubench.core.tables.times import (
    DayFirst,
    as_instants,
    as_times,
    as_written_times,
    shows_day_first,
)
from icubench.core.tables.workbook import open_workbook
from icubench.core.user_files import GZIP, MIB, UserFile, start_of

_PARQUET, _WORKBOOK, _OLD_WORKBOOK = b"PAR1", b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_PARQUET_ROWS = 100_000
_SMALL_PARQUET = 16 * MIB  # from here on, the limit of expansion is above what memory holds
_MOST_COLUMNS = 20_000
_TIME_READERS = {TIME: as_times, WRITTEN_TIME: as_written_times, INSTANT: as_instants}
# The apostrophe that keeps a spreadsheet from running text as a formula, as our exports write it.
_GUARDED_FORMULA = r"^'('*\s*[=+@-])"


def read_header(file: UserFile, layout: Layout) -> Header:
    """The table's header, which must name the columns that `layout` needs."""
    headers = []
    for part in file.parts or [file]:
        with part.open() as raw:
            headers.append(_open(part, raw, layout)[0])
    return headers[0]


def read_chunks(file: UserFile, layout: Layout) -> Generator[Chunk, None, None]:
    """The rows that are not blank, in the layout's columns and types."""
    day_first = cache(partial(_day_first, file, layout))
    for part, header, chunk in _untyped_chunks(file, layout):
        yield _converting(chunk, partial(_typed, part, header, layout, day_first))


def read_whole(
    file: UserFile, layout: Layout, *, most_rows: int = 5_000_000, most_bytes: int = 512 * MIB
) -> pa.Table:
    tables, rows, size = [], 0, 0
    with closing(read_chunks(file, layout)) as chunks:
        for chunk in chunks:
            tables.append(chunk.load())
            rows, size = rows + len(tables[-1]), size + tables[-1].nbytes
            if rows > most_rows or size > most_bytes:
                raise file.too_large(f"{most_rows:,} rows and {most_bytes // MIB} MiB")
    if not tables:
        return layout.schema.empty_table()
    return pa.concat_tables(tables, promote_options="default")


def is_compressed(file: UserFile) -> bool:
    with (file.parts[0] if file.parts else file).open() as raw:
        return start_of(raw).startswith((GZIP, _PARQUET, _WORKBOOK))


def _untyped_chunks(
    file: UserFile, layout: Layout
) -> Generator[tuple[UserFile, Header, Chunk], None, None]:
    for part in file.parts or [file]:
        with part.open() as raw:
            header, chunks = _open(part, raw, layout)
            yield from ((part, header, chunk) for chunk in chunks)


def _open(file: UserFile, raw: io.BufferedIOBase, layout: Layout) -> tuple[Header, Iterator[Chunk]]:
    start = start_of(raw)
    if start == _OLD_WORKBOOK:
        raise InputError(f"{file} is an xls workbook, or has a password. Save it as plain xlsx.")
    open_format = {_PARQUET: _open_parquet, _WORKBOOK: open_workbook}.get(start, open_text)
    header, chunks = open_format(file, raw, layout)
    if len(header.cells) > _MOST_COLUMNS:
        raise file.too_large(f"{_MOST_COLUMNS:,} columns")
    return header, chunks


def _open_parquet(
    file: UserFile, raw: io.BufferedIOBase, layout: Layout
) -> tuple[Header, Iterator[Chunk]]:
    try:
        parquet = pq.ParquetFile(raw, pre_buffer=False, buffer_size=MIB)
    except pa.ArrowException as error:
        raise file.damaged() from error
    groups = map(parquet.metadata.row_group, range(parquet.num_row_groups))
    least_size = NUMBER.byte_width * parquet.metadata.num_rows  # a run of one value is kept once
    file.check_expansion(file.size, max(least_size, sum(group.total_byte_size for group in groups)))
    header = Header(parquet.schema_arrow.names, line=1)
    choose_header(file, [header], Layout(layout.columns, layout.optional, layout.others))
    wanted = {name: header.cells[place] for name, place in header.places(layout).items()}

    def chunks() -> Iterator[Chunk]:
        line = 2  # as if the names stood in a first row
        try:
            for batch in _parquet_batches(file, raw, parquet, list(wanted.values())):
                columns = {name: batch[spelled] for name, spelled in wanted.items()}
                if layout.numbered:
                    columns[LINE] = pa.array(range(line, line + len(batch)))
                line += len(batch)
                share = file.size * len(batch) // parquet.metadata.num_rows
                yield Chunk(share, partial(pa.table, columns))
        except pa.ArrowException as error:
            raise file.damaged() from error

    return header, chunks()


def _parquet_batches(
    file: UserFile, raw: io.BufferedIOBase, parquet: pq.ParquetFile, names: list[str]
) -> Iterator[pa.RecordBatch]:
    """Parquet keeps a repeated text once, so a small file's texts are measured before copying."""
    if file.size >= _SMALL_PARQUET:
        yield from parquet.iter_batches(_PARQUET_ROWS, columns=names, use_threads=False)
        return
    schema = pa.schema(map(parquet.schema_arrow.field, names))
    texts = [field.name for field in schema if field.type in (TEXT, pa.large_string(), pa.binary())]
    packed = pq.ParquetFile(raw, pre_buffer=False, read_dictionary=texts)
    for batch in packed.iter_batches(_PARQUET_ROWS, columns=names, use_threads=False):
        lengths = (
            pc.binary_length(column.dictionary).take(column.indices)
            for column in batch.columns
            if pa.types.is_dictionary(column.type)
        )
        file.check_expansion(file.size, sum(pc.sum(part, min_count=0).as_py() for part in lengths))
        yield batch.select(names).cast(schema)


def _day_first(file: UserFile, layout: Layout) -> bool | None:
    """What the first telling date in any column of times shows. It holds for the whole table."""
    times = [name for name, kind in layout.columns.items() if kind in _TIME_READERS]
    with closing(_untyped_chunks(file, layout)) as chunks:
        for _, _, chunk in chunks:
            cells = chunk.load()
            for name in filter(cells.column_names.__contains__, times):
                if (shown := shows_day_first(cells[name].cast(TEXT))) is not None:
                    return shown
    return None


def _converting(chunk: Chunk, convert: Callable[[pa.Table], pa.Table]) -> Chunk:
    def pick(column: str, ids: pa.Array) -> Picked | None:
        picked = chunk.pick(column, ids)
        return picked and picked._replace(rows=convert(picked.rows))

    return Chunk(chunk.size, lambda: convert(chunk.load()), pick)


def _typed(
    file: UserFile, header: Header, layout: Layout, day_first: DayFirst, cells: pa.Table
) -> pa.Table:
    given = list(header.places(layout))
    columns, name = {}, given[0]
    try:
        cells = _without_filler(cells, header, layout)
        for name in given if layout.others else layout.columns:
            column = cells[name] if name in given else pa.chunked_array([pa.nulls(len(cells))])
            columns[name] = _converted(column, layout.columns.get(name, TEXT), header, day_first)
    except CellError as error:
        raise InputError(error.in_column(file, name)) from None
    if header.line == 0:  # a list, whose lines a spreadsheet may have padded with separators
        columns[name] = trimmed(pc.utf8_trim(columns[name], '",;'))
        cells = cells.filter(columns[name].is_valid())
        columns[name] = columns[name].drop_null()
    if layout.others:  # such tables are edited by hand, and may have begun as an export of ours
        columns = {
            _as_meant(pa.array([name]))[0].as_py(): _as_meant(column)
            for name, column in columns.items()
        }
    return pa.table({**columns, LINE: cells[LINE]} if layout.numbered else columns)


def _converted(
    column: pa.ChunkedArray, kind: pa.DataType, header: Header, day_first: DayFirst
) -> pa.ChunkedArray:
    if kind == ID:
        return as_ids(column)
    if kind == NUMBER:
        return as_numbers(column, decimal_comma=header.decimal_comma)
    if kind == TEXT:
        return as_text(column, decimal_comma=header.decimal_comma)
    return _TIME_READERS[kind](column, day_first)


def _without_filler(cells: pa.Table, header: Header, layout: Layout) -> pa.Table:
    """Without blank rows, and without the header, which files that were pasted together repeat."""
    blank = repeated = pa.scalar(True)
    for name, place in header.places(layout).items():
        if cells[name].type == TEXT:
            text, heading = trimmed(cells[name]), header.cells[place].strip().lower()
            is_blank = text.is_null()
            is_heading = pc.equal(pc.utf8_lower(text), heading).fill_null(False)
        else:
            is_blank, is_heading = cells[name].is_null(), False
        blank, repeated = pc.and_(blank, is_blank), pc.and_(repeated, is_heading)
        if not pc.any(pc.or_(blank, repeated)).as_py():
            return cells
    return cells.filter(pc.invert(pc.or_(blank, repeated)))


def _as_meant(column: pa.ChunkedArray) -> pa.ChunkedArray:
    """Without guards against formulas, and with one spelling of accents and spaces."""
    if column.type != TEXT:
        return column
    if pc.any(pc.starts_with(column, "'")).as_py():
        column = pc.replace_substring_regex(column, _GUARDED_FORMULA, r"\1")
    if pc.all(pc.string_is_ascii(column), min_count=0).as_py():
        return column
    return pc.replace_substring(pc.utf8_normalize(column, "NFC"), "\N{NO-BREAK SPACE}", " ")
