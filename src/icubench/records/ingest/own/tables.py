"""What a hospital's three tables share: typed columns, dates without a time, unknown columns."""

from collections.abc import Collection, Iterable, Sequence

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.user_files import Row
from icubench.records.ingest.cells import TEXT, TIME, CellError, convert

DATE = r"^\s*(\d+[./-]\d+[./-]\d+)\s*$"
MIDNIGHT = r"[ T]0?0(:00){0,2}(\.0+)?\s*$"
"""Parquet files, workbooks and databases also keep a date without a time this way."""


def text_table(rows: Sequence[Row], columns: Iterable[str]) -> pa.Table:
    """The rows' cells in `columns`, null where empty or absent."""
    return pa.table(
        {name: pa.array([row.cells.get(name) or None for row in rows], TEXT) for name in columns}
    )


def typed(source: object, name: str, cells: pa.ChunkedArray, kind: pa.DataType) -> pa.Array:
    """The text as `kind`. A date without a time means the end of its day."""
    try:
        return convert(_time_text(cells) if kind == TIME else cells, kind, decimal_comma=False)
    except CellError as error:
        raise InputError(f"{source}: the column '{name}' holds {error}") from None


def without_midnight(times: pa.ChunkedArray) -> pa.ChunkedArray:
    return pc.replace_substring_regex(times, MIDNIGHT, "")


def unread_columns(table: str, given: Iterable[str], known: Collection[str]) -> list[str]:
    """A note that names them, since a misspelt optional column would otherwise go unnoticed."""
    unread = [name for name in given if name and name not in known]
    return [f"Columns of the {table} that are not read: {', '.join(unread)}."] if unread else []


def _time_text(times: pa.ChunkedArray) -> pa.ChunkedArray:
    """In whole seconds. Read as midnight, a date would be known up to a day early."""
    times = pc.replace_substring_regex(times, DATE, r"\1 23:59:59")
    return pc.replace_substring_regex(times, r"(:\d\d)\.\d+", r"\1")
