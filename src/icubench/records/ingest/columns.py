"""Grouping, deduplicating and sorting a million rows by working on integers alone.

SQL can do each of these in a line, but it moves every string, and that was most of an ingest.
"""

from collections.abc import Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Integers = NDArray[np.int64]
ENCODED = pa.dictionary(pa.int32(), pa.string())
"""Text held as indices into its distinct values."""

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_LARGEST_KEY = 2**62


def conform(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """The schema's columns with its types, empty where the table lacks them."""
    columns = []
    for field in schema:
        column = table[field.name] if field.name in table.column_names else None
        if column is None or column.null_count == len(table):
            column = pa.nulls(len(table), field.type)
        elif field.type == ENCODED and column.type != ENCODED:
            column = column.cast(pa.string()).dictionary_encode()
        columns.append(column.cast(field.type, safe=False))
    return pa.table(columns, schema=schema)


def without_duplicates(table: pa.Table) -> pa.Table:
    """The distinct rows. It compares only the few rows whose ids and times are not unique."""
    hashes = np.zeros(len(table), np.uint64)
    for column in table.columns:
        if pa.types.is_integer(column.type) or pa.types.is_timestamp(column.type):
            hashes ^= hashes >> np.uint64(32)
            hashes += column.cast(pa.int64()).fill_null(0).to_numpy().view(np.uint64)
            hashes *= _ODD_MULTIPLIER
    ordered = np.sort(hashes)
    repeated = ordered[1:][ordered[1:] == ordered[:-1]]
    if not len(repeated):
        return table
    suspect = pc.is_in(hashes, pa.array(repeated))
    unique = table.filter(suspect).group_by(table.column_names, use_threads=False).aggregate([])
    if len(unique) == suspect.true_count:
        return table
    return pa.concat_tables([table.filter(pc.invert(suspect)), unique])


def group_rows(table: pa.Table) -> tuple[pa.Array, Integers]:
    """A number for each row, shared by equal rows, and one row's position for each number."""
    groups = pc.dictionary_encode(_key(table)[0])
    examples = np.empty(len(groups.dictionary), np.int64)
    examples[groups.indices.to_numpy()] = np.arange(len(table))
    return groups.indices, examples


def sort_order(
    table: pa.Table, rows: Integers, leading: Sequence[str], ranks: Integers
) -> Integers:
    """`rows` sorted by the `leading` columns, then by `ranks`, then by the other columns."""
    key, size = _key(table.select(leading))
    key = _extend(key, size, ranks, int(ranks.max(initial=0)) + 1)[0]
    order = rows[np.argsort(key[rows])]
    key = key[order]
    same = key[1:] == key[:-1]
    if same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        others = _key(table.drop_columns(leading).take(order[tied]))[0]
        order[tied] = order[tied][np.lexsort([others, key[tied]])]
    return order


def row_ranks(table: pa.Table) -> Integers:
    """Each row's place among the distinct rows in sorted order."""
    return np.unique(_key(table)[0], return_inverse=True)[1]


def take(column: pa.ChunkedArray, rows: Integers) -> pa.Array:
    """Arrow's `take` for numbers, times and encoded text, at NumPy's speed."""
    whole = column.combine_chunks() if column.num_chunks != 1 else column.chunk(0)
    if whole.type == ENCODED:
        indices = take(pa.chunked_array([whole.indices]), rows)
        return pa.DictionaryArray.from_arrays(indices, whole.dictionary, safe=False)
    values = np.frombuffer(whole.buffers()[1], f"i{whole.type.byte_width}")[whole.offset :]
    present = None
    if whole.null_count:
        bits = np.unpackbits(np.frombuffer(whole.buffers()[0], np.uint8), bitorder="little")
        present = pa.py_buffer(np.packbits(bits[whole.offset :].take(rows), bitorder="little"))
    return pa.Array.from_buffers(whole.type, len(rows), [present, pa.py_buffer(values[rows])])


def _key(table: pa.Table) -> tuple[Integers, int]:
    """One integer for each row that compares as the row does, and a bound above them all."""
    key, size = np.zeros(len(table), np.int64), 1
    for column in table.columns:
        key, size = _extend(key, size, *_ranks(column))
    return key, size


def _extend(key: Integers, size: int, ranks: Integers, count: int) -> tuple[Integers, int]:
    """Append `ranks` to the key as its last digit, closing its gaps first if it would overflow."""
    if size * count > _LARGEST_KEY:
        used, key = np.unique(key, return_inverse=True)
        size = len(used)
    key *= count
    key += ranks
    return key, size * count


def _ranks(column: pa.ChunkedArray) -> tuple[Integers, int]:
    """Each value's place among the distinct ones (0 if missing), and the number of places."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    places = np.append(pc.rank(encoded.dictionary).to_numpy(), np.uint64(0)).view(np.int64)
    return places[encoded.indices.fill_null(-1).to_numpy()], len(places)
