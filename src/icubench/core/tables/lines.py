"""Picking a block's lines by an id, which takes a fraction of the time that splitting them does."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from numpy.typing import NDArray

from icubench.core.tables.layout import ID

Places = NDArray[np.int64]

_LF, _CR, _QUOTE = b'\n\r"'
_CACHED_BYTES = 250_000  # pieces of this size stay in the processor's cache


class Lines(NamedTuple):
    text: memoryview
    picked_from: int  # this many lines


def count_of(character: str, block: bytes | memoryview) -> int:
    """Many times faster than `bytes.count`."""
    return sum(int(np.count_nonzero(piece == ord(character))) for piece in _pieces(block).values())


def lines_with(ids: pa.Array, place: int, delimiter: str, block: memoryview) -> Lines | None:
    """The lines whose cell at `place` is one of `ids`, and the last, which may be cut short.

    None unless each line is one row, with plain whole numbers up to that cell.
    """
    if (starts := _row_starts(block)) is None:
        return None
    cell_starts = starts
    try:
        for _ in range(place + 1):
            numbers, cell_starts = _numbers_at(cell_starts, delimiter, block)
    except pa.ArrowInvalid:
        return None
    is_picked = np.array(pc.is_in(numbers, ids))
    is_picked[-1] = True
    picked = _cut_at(np.append(starts, len(block)), block).filter(is_picked)
    size = pc.sum(pc.binary_length(picked)).as_py()
    return Lines(memoryview(picked.buffers()[2])[:size], len(starts))


def _row_starts(block: memoryview) -> Places | None:
    """None if a line ends inside quotes, or in a bare CR."""
    controls = _places(block, lambda piece: piece <= _CR)  # LF too, in the same pass
    content = np.frombuffer(block, np.uint8)
    ends, returns = controls[content[controls] == _LF], controls[content[controls] == _CR]
    lines_of_quotes = np.searchsorted(ends, _places(block, lambda piece: piece == _QUOTE))
    quotes_close = np.array_equal(lines_of_quotes[::2], lines_of_quotes[1::2])
    if not quotes_close or (content.take(returns + 1, mode="clip") != _LF).any():
        return None
    return np.append(0, ends[ends + 1 < len(block)] + 1)


def _numbers_at(starts: Places, delimiter: str, block: memoryview) -> tuple[pa.Array, Places]:
    """The numbers in the cells that begin at `starts`, and where the next cells begin."""
    lengths = pc.find_substring(_cut_at(np.append(starts, len(block)), block), delimiter)
    ends = starts + lengths.to_numpy().clip(min=0)  # without a delimiter, it is empty and no number
    cells_and_rests = _cut_at(np.column_stack([starts, ends]).ravel(), block)
    return cells_and_rests.take(np.arange(0, 2 * len(starts), 2)).cast(ID), ends + 1


def _cut_at(bounds: Places, block: memoryview) -> pa.Array:
    """The text between each bound and the next, without a copy."""
    buffers = [None, pa.py_buffer(bounds), pa.py_buffer(block)]
    return pa.Array.from_buffers(pa.large_binary(), len(bounds) - 1, buffers)


def _places(block: memoryview, fits: Callable[[NDArray[np.uint8]], NDArray[np.bool_]]) -> Places:
    pieces = _pieces(block).items()
    return np.concatenate([np.flatnonzero(fits(piece)) + start for start, piece in pieces])


def _pieces(block: bytes | memoryview) -> dict[int, NDArray[np.uint8]]:
    """By where each starts. There is at least one."""
    content = np.frombuffer(block, np.uint8)
    starts = range(0, len(content) + 1, _CACHED_BYTES)
    return {start: content[start : start + _CACHED_BYTES] for start in starts}
