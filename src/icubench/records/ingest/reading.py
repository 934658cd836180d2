"""Streaming a table of any size from CSV, gzipped CSV or Parquet, with declared types.

Nothing is inferred from the data and no row is skipped: a cell that does not fit stops the read.
"""

import io
import re
from collections.abc import Collection, Generator, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial, reduce

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.csv
import pyarrow.parquet as pq

from icubench.core.errors import InputError
from icubench.core.headers import Header, choose_header, column_name, refuse_doubled
from icubench.core.user_files import SHEET_ROWS
from icubench.records.ingest import dialects
from icubench.records.ingest.cells import TEXT, CellError, convert
from icubench.records.ingest.files import TableFile
from icubench.records.ingest.source import Chunk, Feed

BLOCK_BYTES = 8 << 20
LONGEST_ROW = 1 << 20
_PARQUET_ROWS = 100_000


@dataclass(frozen=True)
class Layout:
    """The columns to read. An `optional` one that the file lacks is read as empty."""

    columns: Mapping[str, pa.DataType]
    optional: Collection[str] = ()

    @property
    def schema(self) -> pa.Schema:
        return pa.schema(self.columns.items())

    @property
    def required(self) -> list[str]:
        return [name for name in self.columns if name not in self.optional]


def file_feed(name: str, file: TableFile, layout: Layout, sql: str | None) -> Feed:
    """A feed of the file. Its header is checked at once, before any long work starts."""
    column_names(file, layout)
    with file.open() as raw:
        compressed = dialects.is_compressed(raw)
    return Feed(name, layout.schema, file.size, partial(read_chunks, file, layout), sql, compressed)


def read_whole(file: TableFile, layout: Layout) -> pa.Table:
    parts = [chunk.load() for chunk in read_chunks(file, layout)]
    return pa.concat_tables([layout.schema.empty_table(), *parts])


def column_names(file: TableFile, layout: Layout) -> Sequence[str]:
    """All the file's columns, which must include those that `layout` needs."""
    with file.open() as raw:
        if dialects.is_parquet(raw):
            return _open_parquet(file, raw, layout)[1]
        return _open_text(file, raw, layout)[0].names


def read_chunks(file: TableFile, layout: Layout) -> Generator[Chunk, None, None]:
    with file.open() as raw:
        if dialects.is_parquet(raw):
            yield from _parquet_chunks(file, raw, layout)
            return
        header, stream = _open_text(file, raw, layout)
        position = lines = 0
        for block in _blocks(file, stream):
            if lines < SHEET_ROWS:
                lines += _count(block, "\n")
            yield Chunk(raw.tell() - position, partial(_parse, file, header, layout, block))
            position = raw.tell()
    if lines + 1 == SHEET_ROWS:
        raise InputError(
            f"{file} ends at row {SHEET_ROWS:,}, where a spreadsheet cuts a table off. "
            "Use the original file."
        )


def _open_text(
    file: TableFile, raw: io.BufferedIOBase, layout: Layout
) -> tuple[Header, io.BufferedIOBase]:
    header, rows = dialects.open_text(file, raw, layout.required)
    refuse_doubled(file, filter(layout.columns.__contains__, header.names))
    return header, rows


def _open_parquet(
    file: TableFile, raw: io.BufferedIOBase, layout: Layout
) -> tuple[pq.ParquetFile, list[str]]:
    parquet = pq.ParquetFile(raw, pre_buffer=False, buffer_size=1 << 20)
    names = choose_header(file, [Header(parquet.schema_arrow.names, 1, 1)], layout.required).names
    refuse_doubled(file, filter(layout.columns.__contains__, names))
    return parquet, names


def _parquet_chunks(file: TableFile, raw: io.BufferedIOBase, layout: Layout) -> Iterator[Chunk]:
    parquet, _ = _open_parquet(file, raw, layout)
    wanted = [name for name in parquet.schema_arrow.names if column_name(name) in layout.columns]
    for batch in parquet.iter_batches(_PARQUET_ROWS, columns=wanted, use_threads=False):
        table = pa.table(batch.columns, names=[column_name(name) for name in batch.schema.names])
        share = file.size * len(batch) // parquet.metadata.num_rows
        yield Chunk(share, partial(_typed, file, table, layout, decimal_comma=False))


def _blocks(file: TableFile, stream: io.BufferedIOBase) -> Iterator[memoryview]:
    """Whole rows, a few megabytes at a time. A line break inside quotes does not end a row."""
    while True:
        block = memoryview(pa.allocate_buffer(BLOCK_BYTES + 2 * LONGEST_ROW)).cast("B")
        if not (end := stream.readinto(block[:BLOCK_BYTES])):
            return
        quotes, limit = _count(block[:end], '"'), end + LONGEST_ROW
        while end < limit and (line := stream.readline(LONGEST_ROW)):
            block[end : end + len(line)] = line
            end, quotes = end + len(line), quotes + line.count(b'"')
            if quotes % 2 == 0:
                break
        if end >= limit or quotes % 2:
            raise InputError(
                f"{file} has a quote that is never closed, or a row longer than "
                f"{LONGEST_ROW:,} bytes. Download or export it again."
            )
        yield block[:end]


def _count(block: memoryview, character: str) -> int:
    """Many times faster than `bytes.count`, in pieces that fit the processor's cache."""
    pieces = np.array_split(np.frombuffer(block, np.uint8), len(block) // 250_000 + 1)
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in pieces)


def _parse(file: TableFile, header: Header, layout: Layout, block: memoryview) -> pa.Table:
    types = {name: kind for name, kind in layout.columns.items() if name in header.names}
    table = None
    decimal_comma = header.delimiter == ";"
    if not decimal_comma:  # there, Arrow would read the thousands of 1.200 as 1.2
        with suppress(pa.ArrowInvalid):
            table = _split(header, types, block)
    if table is None:  # not as PhysioNet writes it, so take the slow and tolerant way
        table = _split_as_text(file, header, types, block.tobytes())
    table = _typed(file, table, layout, decimal_comma=decimal_comma)
    if all(table[name].null_count for name in types):  # a spreadsheet's empty rows are ",,,"
        filled = [pc.is_valid(table[name]) for name in types]
        table = table.filter(reduce(pc.or_, filled))
    return table


def _split(header: Header, types: Mapping[str, pa.DataType], block: bytes | memoryview) -> pa.Table:
    return pyarrow.csv.read_csv(
        pa.py_buffer(block),
        pyarrow.csv.ReadOptions(
            column_names=header.names, use_threads=False, block_size=len(block) + 1
        ),
        pyarrow.csv.ParseOptions(delimiter=header.delimiter),
        # Only an empty field is missing: "None" and "NA" are things that nurses chart.
        pyarrow.csv.ConvertOptions(
            column_types=types,
            include_columns=list(types),
            null_values=[""],
            strings_can_be_null=True,
        ),
    )


def _split_as_text(
    file: TableFile, header: Header, names: Collection[str], block: bytes
) -> pa.Table:
    try:
        table = _split(header, dict.fromkeys(names, TEXT), dialects.tidied(block) + b"\n")
    except pa.ArrowInvalid as error:
        counts = re.search(r"Expected \d+ columns, got \d+", str(error))
        raise InputError(
            f"{file} has a row that does not fit its header"
            f"{f' ({counts[0].lower()})' if counts else ''}. "
            "The file is truncated or was edited: download or export it again."
        ) from None  # the parser's message quotes the patient's row
    return dialects.without_repeated_header(table)


def _typed(file: TableFile, table: pa.Table, layout: Layout, *, decimal_comma: bool) -> pa.Table:
    columns = []
    for name, kind in layout.columns.items():
        if name not in table.column_names:
            columns.append(pa.nulls(len(table), kind))
            continue
        try:
            columns.append(convert(table[name], kind, decimal_comma=decimal_comma))
        except CellError as error:
            raise InputError(f"{file}: the column '{name}' holds {error}") from None
    return pa.table(columns, schema=layout.schema)
