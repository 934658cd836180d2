"""Cutting a request into pieces that other requests share, and joining them again.

A prompt that holds a whole stay repeats nearly all of the prompt before it. Whether a line ends a
piece depends on that line alone, so shared text gives the same pieces wherever it stands. A long
list of pieces' names is text that repeats too, and is cut in the same way.
"""

import binascii
import hashlib
from collections.abc import Callable, Iterator
from functools import lru_cache
from typing import NamedTuple

from isal.isal_zlib import crc32

Piece = tuple[str, bytes]
"""A name, which is a digest, and the content."""

_LINE_END = b"\\n"  # as JSON spells it
_BETWEEN_NAMES = " "
_MEAN_BYTES, _MEAN_BYTES_OF_NAMES = 512, 96
_MOST_NAMES = 16
_STRETCH = 16_384  # bytes that are cut at a time, and so the longest piece


class Cut(NamedTuple):
    names: list[str]
    depth: int  # how often the named pieces, once joined, are only another list of names
    pieces: dict[str, bytes]  # of every depth


def cut(content: bytes) -> Cut:
    found = list(_pieces(content, _LINE_END, _MEAN_BYTES))
    pieces, depth = dict(found), 0
    while len(found) > _MOST_NAMES:
        listed = _BETWEEN_NAMES.join(name for name, _ in found).encode()
        shorter = list(_pieces(listed, _BETWEEN_NAMES.encode(), _MEAN_BYTES_OF_NAMES))
        if len(shorter) >= len(found):  # one name over and over, which happens to end a piece
            break
        found, depth = shorter, depth + 1
        pieces.update(found)
    return Cut([name for name, _ in found], depth, pieces)


def joined(names: list[str], depth: int, content_of: Callable[[str], bytes]) -> bytes:
    for _ in range(depth):
        names = b"".join(map(content_of, names)).decode().split(_BETWEEN_NAMES)
    return b"".join(map(content_of, names))


def name_of(content: bytes) -> str:
    return binascii.b2a_base64(hashlib.sha256(content).digest()[:9], newline=False).decode()


def _pieces(content: bytes, line_end: bytes, mean_bytes: int) -> Iterator[Piece]:
    start = 0
    while len(content) - start > _STRETCH:
        length, pieces = _leading_pieces(content[start : start + _STRETCH], line_end, mean_bytes)
        yield from pieces
        start += length
    yield from _all_pieces(content[start:], line_end, mean_bytes)


@lru_cache(maxsize=512)  # a growing prompt begins with the same stretches, call after call
def _leading_pieces(stretch: bytes, line_end: bytes, mean_bytes: int) -> tuple[int, list[Piece]]:
    """The pieces that end inside `stretch`, after their length in all."""
    pieces = _all_pieces(stretch, line_end, mean_bytes)
    whole = pieces[:-1] or pieces
    return sum(len(content) for _, content in whole), whole


def _all_pieces(content: bytes, line_end: bytes, mean_bytes: int) -> list[Piece]:
    parts, start, end = [], 0, 0
    for line in content.split(line_end)[:-1]:
        end += len(line) + len(line_end)
        if not line or crc32(line) % mean_bytes < len(line):  # a paragraph often recurs whole
            parts.append(content[start:end])
            start = end
    return [(name_of(part), part) for part in (*parts, content[start:]) if part]
