"""Recognising a published table by its content, in any file format and row order."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.files import digest
from icubench.core.tables.layout import NUMBER, Layout
from icubench.core.tables.reading import read_chunks
from icubench.core.user_files import UserFile


def signature(file: UserFile, columns: Mapping[str, pa.DataType]) -> str:
    """A digest of the number of rows and the sum of each of these columns, none of them text."""
    rows, sums = 0, np.zeros(len(columns), np.uint64)
    for chunk in read_chunks(file, Layout(columns)):
        table = chunk.load()
        rows += len(table)
        sums += np.array([_sum_of_whole_numbers(column) for column in table.columns])
    return digest([rows, *sums.tolist()])[:16]


def _sum_of_whole_numbers(column: pa.ChunkedArray) -> np.uint64:
    whole = pc.floor(column) if column.type == NUMBER else column
    return np.sum(whole.cast("int64", safe=False).fill_null(0).to_numpy(), dtype=np.uint64)
