"""Grouping and sorting a million rows by working on integers alone.

SQL can do either in a line, but it moves every string, which takes several times as long.
"""

from collections.abc import Callable, Iterable
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

Integers = NDArray[np.signedinteger[Any]]

_LARGEST_KEY = 2**63 - 1


class Ranks(NamedTuple):
    """A number for each row, shared by equal rows."""

    of_rows: Integers
    bound: int  # above them all

    def take(self, rows: Integers) -> "Ranks":
        return Ranks(self.of_rows.take(rows), self.bound)


def ranks_of(column: pa.ChunkedArray) -> Ranks:
    """They compare as the values do, and what is missing comes first."""
    encoded = pc.dictionary_encode(column).combine_chunks()
    ranks = np.append(pc.rank(encoded.dictionary), np.uint64(0)).astype(np.int32)
    return Ranks(ranks.take(encoded.indices.fill_null(-1).to_numpy()), len(ranks))


def row_ranks(table: pa.Table) -> Ranks:
    return _combined(map(ranks_of, table.columns))


def run_starts(table: pa.Table) -> NDArray[np.bool_]:
    """Whether each row differs from the one before. The columns hold ids or times."""
    starts = np.zeros(len(table), bool)
    starts[:1] = True
    for column in table.columns:
        values = column.cast(pa.int64()).fill_null(np.iinfo(np.int64).min).to_numpy()
        starts[1:] |= values[1:] != values[:-1]
    return starts


def group_rows(table: pa.Table) -> tuple[Integers, Integers]:
    """A number for each row, shared by equal rows, and one row's position for each number."""
    groups = pc.dictionary_encode(_combined(map(_in_any_order, table.columns)).of_rows)
    numbers = groups.indices.to_numpy()
    examples = np.empty(len(groups.dictionary), np.int64)
    examples[numbers] = np.arange(len(table))
    return numbers, examples


def sort_order(
    leading: Iterable[Ranks], rows: Integers, tiebreakers: Callable[[Integers], pa.Table]
) -> Integers:
    """`rows` sorted by `leading`, then by the columns that `tiebreakers` gives for tied rows."""
    key, bound = _combined(leading)
    row_bits = len(key).bit_length()
    key = key.take(rows)
    if bound << row_bits <= _LARGEST_KEY:  # a key that carries its row needs no slow `argsort`
        key <<= row_bits
        key |= rows
        key.sort()
        order = key & ((1 << row_bits) - 1)
        key >>= row_bits
    else:
        places = key.argsort()
        order, key = rows[places], key[places]
    same = key[1:] == key[:-1]
    if same.any():
        tied = np.flatnonzero(np.append(same, False) | np.append(False, same))
        rest = row_ranks(tiebreakers(order[tied]))
        order[tied] = order[tied][np.lexsort([rest.of_rows, key[tied]])]
    return order


def _in_any_order(column: pa.ChunkedArray) -> Ranks:
    if pa.types.is_dictionary(column.type):
        return ranks_of(column)
    encoded = pc.dictionary_encode(column, null_encoding="encode").combine_chunks()
    return Ranks(encoded.indices.to_numpy(), len(encoded.dictionary))


def _combined(columns: Iterable[Ranks]) -> Ranks:
    """One rank with the columns' ranks as its digits. Its gaps are closed before it overflows."""
    columns = iter(columns)
    first, bound = next(columns)
    key = first.astype(np.int64)
    for digit in columns:
        if bound * digit.bound > _LARGEST_KEY:
            used, key = np.unique(key, return_inverse=True)
            bound = len(used)
        key *= digit.bound
        key += digit.of_rows
        bound *= digit.bound
    return Ranks(key, bound)
