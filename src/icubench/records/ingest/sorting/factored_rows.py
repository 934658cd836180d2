"""Holding rows in two halves: an *occasion* (who, where and when) and a *statement* (what is said).

A million chart rows make only some 20,000 different statements, and a nurse charts many at once.
So the work on text and times is done once for each half, and only their numbers are sorted.
"""

from collections.abc import Collection, Sequence
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from icubench.records.ingest.sorting.ranks import Integers, group_rows, run_starts


class Half(NamedTuple):
    table: pa.Table
    places: Integers  # of each row's half in `table`


def distinct_halves(rows: pa.Table, occasion: Collection[str]) -> tuple[Half, Half]:
    """The occasions and statements of the distinct rows. `occasion` names columns of `rows`."""
    occasions = _in_runs(rows.select(list(occasion)))
    statements = _grouped(rows.drop_columns(list(occasion)))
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


def _grouped(table: pa.Table) -> Half:
    numbers, examples = group_rows(table)
    return Half(table.take(examples), numbers)


def _in_runs(table: pa.Table) -> Half:
    """Like `_grouped`, and faster where equal rows lie together."""
    starts = run_starts(table)
    runs = _grouped(table.filter(starts))
    return Half(runs.table, runs.places.repeat(np.diff(np.flatnonzero(starts), append=len(table))))
