"""Holding rows in two halves: an *occasion* (who, where and when) and a *statement* (what is said).

A million chart rows make only some 20,000 different statements, and a nurse charts many at once.
So the work on text and times is done once for each half, and only their numbers are sorted.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from icubench.records.ingest.ranks import Integers, group_rows, run_starts


class Half(NamedTuple):
    table: pa.Table
    places: Integers  # of each row's half in `table`


def halved(rows: pa.Table, occasion: Collection[str]) -> pa.Table:
    """The rows as `subject_id` and two encoded columns, `occasion` and `statement`."""
    occasions, statements = rows.select(list(occasion)), rows.drop_columns(list(occasion))
    starts = run_starts(occasions)
    places, examples = group_rows(statements)
    return pa.table(
        {
            "subject_id": rows["subject_id"],
            "occasion": _encoded(starts.cumsum(dtype=np.int32) - 1, occasions.filter(starts)),
            "statement": _encoded(places, statements.take(examples)),
        }
    )


def distinct_rows(rows: pa.Table) -> tuple[Half, Half]:
    """The occasions and statements of `halved` tables that were concatenated."""
    occasions, statements = _decoded(rows["occasion"]), _decoded(rows["statement"])
    bits = len(statements.table).bit_length()
    pairs = occasions.places.astype(np.int64)
    pairs <<= bits
    pairs |= statements.places
    pairs.sort()
    if (repeats := np.flatnonzero(pairs[1:] == pairs[:-1])).size:
        pairs = np.delete(pairs, repeats)
    return Half(occasions.table, pairs >> bits), Half(statements.table, pairs & ((1 << bits) - 1))


def joined(halves: Sequence[Half]) -> Half:
    places, start = [], 0
    for half in halves:
        places.append(np.add(half.places, start, dtype=np.int32))
        start += len(half.table)
    table = pa.concat_tables(half.table for half in halves).combine_chunks()
    return Half(table, np.concatenate(places))


def _encoded(places: Integers, table: pa.Table) -> pa.DictionaryArray:
    return pa.DictionaryArray.from_arrays(places, table.to_struct_array().combine_chunks())


def _decoded(column: pa.ChunkedArray) -> Half:
    """Each chunk has its own table, and what several of them hold becomes one row."""
    tables = [pa.Table.from_struct_array(chunk.dictionary) for chunk in column.chunks]
    table, places = joined(
        [
            Half(table, chunk.indices.to_numpy())
            for table, chunk in zip(tables, column.chunks, strict=True)
        ]
    )
    numbers, examples = group_rows(table)
    return Half(table.take(examples), numbers.take(places))
