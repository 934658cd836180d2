"""Deduplicating and picking from a million rows without moving their text."""

from collections.abc import Callable
from functools import partial

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from icubench.records.ingest.sorting.ranks import Integers, group_rows
from icubench.records.ingest.source import ENCODED

_ODD_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_FEW_TEXTS = 256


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
    suspects = table.filter(suspect)
    _, examples = group_rows(suspects)
    if len(examples) == len(suspects):
        return table
    return pa.concat_tables([table.filter(pc.invert(suspect)), suspects.take(examples)])


def picker(column: pa.ChunkedArray) -> Callable[[Integers], pa.Array]:
    """Arrow's `take` for numbers, times and encoded text, at NumPy's speed."""
    whole = column.chunk(0) if column.num_chunks == 1 else column.combine_chunks()
    if whole.type == ENCODED:
        return partial(_pick_texts, whole.indices.fill_null(-1).to_numpy(), whole.dictionary)
    integers = whole.view(pa.int64() if whole.type.byte_width == 8 else pa.int32())
    # No id or time is so large, and as a float it is NaN.
    null = 2 ** (whole.type.bit_width - 1) - 1
    return partial(_pick_values, integers.fill_null(null).to_numpy(), null, whole.type)


def _pick_values(values: Integers, null: int, kind: pa.DataType, rows: Integers) -> pa.Array:
    picked = values.take(rows)
    return _array(kind, picked, picked != null)


def _pick_texts(places: Integers, texts: pa.Array, rows: Integers) -> pa.Array:
    """It leaves out the texts that no row uses, since Parquet repeats them in each row group."""
    picked = places.take(rows)
    present = picked >= 0
    if len(texts) > _FEW_TEXTS:
        old = picked.astype(np.intp)
        used = np.zeros(len(texts) + 1, bool)  # the last is that of null
        used[old] = True
        picked, texts = (used.cumsum(dtype=np.int32) - 1).take(old), texts.filter(used[:-1])
    return pa.DictionaryArray.from_arrays(_array(pa.int32(), picked, present), texts, safe=False)


def _array(kind: pa.DataType, values: Integers, present: NDArray[np.bool_]) -> pa.Array:
    buffers = np.packbits(present, bitorder="little"), values
    return pa.Array.from_buffers(kind, len(values), list(map(pa.py_buffer, buffers)))
