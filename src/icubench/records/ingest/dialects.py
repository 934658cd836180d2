"""Opening a large text table however it was packed, encoded and broken into lines."""

import codecs
import io
import re
from collections.abc import Collection
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc
from isal import igzip

from icubench.core.errors import InputError
from icubench.core.headers import HEAD_SIZE, Header, find_header
from icubench.core.user_files import GZIP
from icubench.records.ingest.files import TableFile

_PARQUET, _WORKBOOK = b"PAR1", b"PK\x03\x04"


def is_parquet(raw: io.BufferedIOBase) -> bool:
    """Content decides the format, since browsers unpack a download and keep its name."""
    return _start_of(raw).startswith(_PARQUET)


def is_compressed(raw: io.BufferedIOBase) -> bool:
    return _start_of(raw).startswith((GZIP, _PARQUET))


def open_text(
    file: TableFile, raw: io.BufferedIOBase, required: Collection[str]
) -> tuple[Header, io.BufferedIOBase]:
    """The header, and the rows below it as UTF-8 or Windows-1252 whose lines end in LF or CRLF."""
    if file.size == 0:
        raise file.damaged()
    head = _from_the_top(raw).read(HEAD_SIZE)
    if head.startswith(_WORKBOOK) or b"\0" in head.partition(b"\n")[0]:
        raise InputError(f"{file} is not a text table. Save it as 'CSV UTF-8'.")
    header = find_header(file, head.decode("utf-8-sig", errors="replace"), required)
    rows = _from_the_top(raw)
    rows.read(sum(map(len, head.splitlines(keepends=True)[: header.last_line])))
    return header, rows


def tidied(rows: bytes) -> bytes:
    """The rows in UTF-8, with those that hold only blanks and separators emptied."""
    try:
        rows.decode()
    except UnicodeDecodeError:
        rows = rows.decode("cp1252", errors="replace").encode()
    return re.sub(rb"(?m)^[ \t,;|]+\r*$", b"", rows)


def without_repeated_header(cells: pa.Table) -> pa.Table:
    """Files that were pasted together repeat their header."""
    first = cells.column_names[0]
    return cells.filter(pc.fill_null(pc.not_equal(pc.utf8_lower(cells[first]), first), True))


def _start_of(stream: io.BufferedIOBase, size: int = 4) -> bytes:
    stream.seek(0)
    start = stream.read(size)
    stream.seek(0)
    return start


def _from_the_top(raw: io.BufferedIOBase) -> io.BufferedIOBase:
    stream = raw
    if _start_of(raw).startswith(GZIP):
        stream = igzip.IGzipFile(fileobj=raw)  # type: ignore[no-untyped-call]
    start = _start_of(stream, HEAD_SIZE)
    if start.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):  # Excel's "Unicode text"
        return io.BufferedReader(_Recoded(stream, "utf-16", "utf-8"))
    if re.match(rb"[^\n]*\r[^\r\n]", start):  # lines end in CR alone; Latin-1 keeps other bytes
        return io.BufferedReader(_Recoded(stream, "latin-1", "latin-1"))
    return stream


class _Recoded(io.RawIOBase):
    """Text in another encoding, with LF for every line ending."""

    def __init__(self, stream: io.BufferedIOBase, encoding: str, to_encoding: str) -> None:
        decoder = codecs.getincrementaldecoder(encoding)()
        self._decoder = io.IncrementalNewlineDecoder(decoder, translate=True)
        self._stream, self._to_encoding = stream, to_encoding
        self._ready = io.BytesIO()

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        while not (size := self._ready.readinto(buffer)):
            block = self._stream.read(HEAD_SIZE)
            text = self._decoder.decode(block, final=not block)
            if not (block or text):
                break
            self._ready = io.BytesIO(text.encode(self._to_encoding))
        return size
