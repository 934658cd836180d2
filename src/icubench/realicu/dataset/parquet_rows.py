"""Reading a benchmark's Parquet files, whole or a stay at a time, with their columns checked."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.core.errors import InputError
from icubench.core.files import file_state

Row = dict[str, Any]

_STAY = "stay_id"


class _Footer(NamedTuple):
    """It grows with the number of stays, so it is read once and not for each of them."""

    metadata: Any
    groups_of_stay: Mapping[str, list[int]]  # the row groups that hold one stay alone
    shared_groups: Sequence[tuple[int, tuple[str, str] | None]]  # with their first and last stay

    def groups(self, stay: str) -> list[int]:
        shared = (n for n, ends in self.shared_groups if not ends or ends[0] <= stay <= ends[1])
        return sorted([*self.groups_of_stay.get(stay, ()), *shared])


def read_rows(
    path: Path,
    required: Mapping[str, Any],
    *,
    may_be_empty: Collection[str] = (),
    where: tuple[str, Sequence[str]] | None = None,
) -> list[Row]:
    """A file's rows, with the `required` columns checked and cast to their types.

    With `where`, which picks a few rows of a large file, they have those columns alone.
    """
    with _reading(path), pq.ParquetFile(path) as file:
        _check_columns(path, file, required)
        if where:
            name, wanted = where[0], pa.array(where[1])
            batches = file.iter_batches(columns=[*required], use_threads=False)
            picked = [b.filter(pc.is_in(b[name].cast(pa.string()), wanted)) for b in batches]
            table = pa.Table.from_batches(picked) if picked else file.read([*required])
        else:
            table = file.read()
        rows: list[Row] = _cast(path, table, required, may_be_empty).to_pylist()
    return rows


def row_of_stay(path: Path, stay: str) -> Row:
    """From a file with one row for each stay."""
    with _reading(path):
        rows = _rows_by_stay(path, file_state(path))
    if stay not in rows:
        raise InputError(f"{path} has no row for stay {stay}. Restore the original file.")
    return rows[stay]


def table_of_stay(
    path: Path, stay: str, required: Mapping[str, Any], may_be_empty: Collection[str]
) -> Any:
    """As `read_rows`, for one stay, and as an Arrow table."""
    with _reading(path):
        footer = _footer(path, file_state(path))
        with pq.ParquetFile(path, metadata=footer.metadata) as file:
            _check_columns(path, file, required)
            groups = (file.read_row_group(n, use_threads=False) for n in footer.groups(stay))
            parts = [rows.filter(pc.equal(rows[_STAY].cast(pa.string()), stay)) for rows in groups]
            table = pa.concat_tables(parts or [file.schema_arrow.empty_table()])
        return _cast(path, table, required, may_be_empty)


@lru_cache(maxsize=4)
def _rows_by_stay(path: Path, _file_state: tuple[int, ...]) -> Mapping[str, Row]:
    return {row[_STAY]: row for row in read_rows(path, {_STAY: pa.string()})}


@lru_cache(maxsize=4)
def _footer(path: Path, _file_state: tuple[int, ...]) -> _Footer:
    with pq.ParquetFile(path) as file:
        _check_columns(path, file, [_STAY])
        metadata = file.metadata
    column = [metadata.schema.column(n).path for n in range(metadata.num_columns)].index(_STAY)
    groups_of_stay, shared = defaultdict(list), []
    for number in range(metadata.num_row_groups):
        if not (group := metadata.row_group(number)).num_rows:
            continue
        known = group.column(column).statistics
        has_ends = known is not None and known.has_min_max and isinstance(known.min, str)
        if has_ends and known.min == known.max:
            groups_of_stay[known.min].append(number)
        else:
            shared.append((number, (known.min, known.max) if has_ends else None))
    return _Footer(metadata, groups_of_stay, shared)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except (OSError, UnicodeDecodeError, pa.ArrowException) as error:
        cause = error if path.exists() else "it does not exist"
        raise InputError(f"Cannot read {path}: {cause}. Restore the original file.") from error


def _check_columns(path: Path, file: Any, required: Collection[str]) -> None:
    if missing := sorted({*required} - {*file.schema_arrow.names}):
        raise InputError(f"{path} has no column '{missing[0]}'. Restore the original file.")


def _cast(
    path: Path, table: Any, required: Mapping[str, Any], may_be_empty: Collection[str]
) -> Any:
    for name, wanted in required.items():
        column = table[name].cast(wanted)
        if column.null_count and name not in may_be_empty:
            raise InputError(f"{path} has rows with no '{name}'. Restore the original file.")
        table = table.set_column(table.column_names.index(name), name, column)
    return table
