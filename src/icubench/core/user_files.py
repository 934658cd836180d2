"""Opening the files that users hand us: in any usual encoding, packed or not, and within limits."""

import codecs
import io
import itertools
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import cast

from isal import igzip, isal_zlib

from icubench.core.errors import InputError

MIB = 1 << 20
HEAD_BYTES = MIB // 4
PIECE_BYTES = 8 * MIB
GZIP = b"\x1f\x8b"

_ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # of two that fit, the first is meant
_MOST_EXPANSION = 200  # tables of patients shrink to between a fifth and a thirtieth
_LONGEST_LINE = 16 * MIB
_MOST_LINES = 10_000_000
_LARGEST_LINES_FILE = 8192 * MIB
_DAMAGE: tuple[type[Exception], ...] = (
    EOFError,
    UnicodeDecodeError,  # UTF-16 that ends inside a character
    cast(type[Exception], isal_zlib.error),  # its stub calls the class an instance
    zlib.error,
    zipfile.BadZipFile,
)


@dataclass(frozen=True)
class UserFile:
    """A file on disk, a `member` of the zip archive at `path`, or a table saved in `parts`."""

    path: Path
    size: int
    member: str | None = None
    parts: tuple["UserFile", ...] = ()

    def __str__(self) -> str:
        return str(self.path / self.member if self.member else self.path)

    @contextmanager
    def open(self) -> Iterator[io.BufferedIOBase]:
        with ExitStack() as stack:
            try:
                if self.member is None:
                    yield stack.enter_context(self.path.open("rb"))
                else:
                    archive = stack.enter_context(zipfile.ZipFile(self.path))
                    yield stack.enter_context(self._open_member(archive, self.member))
            except OSError as error:
                if error.errno:
                    raise InputError(f"Cannot read {self}: {error.strerror}.") from error
                raise self.damaged() from error
            except _DAMAGE as error:
                raise self.damaged() from error

    def damaged(self) -> InputError:
        return InputError(f"{self} is truncated or damaged. Download or copy it again.")

    def too_large(self, limit: str) -> InputError:
        return InputError(f"{self} is past the limit of {limit}. Check that it is the right file.")

    def check_expansion(self, packed: int, unpacked: int) -> None:
        if unpacked > max(64 * MIB, _MOST_EXPANSION * packed):
            raise self.too_large(f"{_MOST_EXPANSION} times its packed size")

    def _open_member(self, archive: zipfile.ZipFile, member: str) -> io.BufferedIOBase:
        self.check_expansion(archive.getinfo(member).compress_size, self.size)
        try:
            return cast(io.BufferedIOBase, archive.open(member))
        except RuntimeError as error:
            raise InputError(
                f"{self.path} has a password or an unusual compression. Unpack it first."
            ) from error


def user_file(path: Path) -> UserFile:
    if not path.is_file():
        cause = "it is not a file" if path.exists() else "there is no such file"
        raise InputError(f"Cannot read {path}: {cause}. Check the path.")
    return UserFile(path, path.stat().st_size)


def column_name(written: str) -> str:
    """`Stay ID` and `stay_id` name the same column, key or choice."""
    return re.sub(r"[\s_-]+", "_", written.strip().lower())


def read_text(path: Path, most_bytes: int) -> str:
    """A whole text file, with LF for every line ending."""
    file, content = user_file(path), bytearray()
    with file.open() as raw:
        for piece in pieces_of(file, raw):
            content += piece
            if len(content) > most_bytes:
                raise file.too_large(f"{most_bytes // MIB} MiB")
    return re.sub(r"\r\r?\n|\r", "\n", decoded(file, bytes(content)))


def read_lines(path: Path) -> Iterator[tuple[int, str]]:
    """The lines of a text file that are not blank, each with its number. Few are held at once."""
    file, unfinished, lines_read = user_file(path), b"", 0
    if file.size > _LARGEST_LINES_FILE:
        raise file.too_large(f"{_LARGEST_LINES_FILE // 1024 // MIB} GiB")
    with file.open() as raw:
        for piece in itertools.chain(pieces_of(file, raw), [b"\n "]):  # which ends the last line
            *lines, unfinished = (unfinished + piece).splitlines(keepends=True) or [b""]
            if lines_read + len(lines) > _MOST_LINES:
                raise file.too_large(f"{_MOST_LINES:,} lines")
            if max(map(len, [*lines, unfinished])) > _LONGEST_LINE:
                raise file.too_large(f"{_LONGEST_LINE // MIB} MiB for a line")
            text = io.StringIO(decoded(file, b"".join(lines)), newline=None)
            yield from ((n, line) for n, line in enumerate(text, lines_read + 1) if line.strip())
            lines_read += len(lines)


def start_of(raw: io.BufferedIOBase) -> bytes:
    """The bytes that tell a format. A name does not: browsers unpack a download and keep it."""
    raw.seek(0)
    start = raw.read(4)
    raw.seek(0)
    return start


def pieces_of(file: UserFile, raw: io.BufferedIOBase) -> Iterator[bytes]:
    """A text file's head and then its rest, unpacked, in an encoding where LF is one byte."""
    pieces = _unpacked(file, raw)
    head = next(pieces)
    if _encoding(head[:1024]) == "utf_16":  # Excel's "Unicode text"
        return map(str.encode, codecs.iterdecode(itertools.chain([head], pieces), "utf_16"))
    return itertools.chain([head.removeprefix(codecs.BOM_UTF8)], pieces)


def decoded(file: UserFile, content: bytes) -> str:
    if b"\0" in content or not (encoding := _encoding(content)):
        raise InputError(f"{file} is not a text file. Save it as UTF-8 text.")
    return content.decode(encoding)


def _encoding(content: bytes) -> str | None:
    from charset_normalizer import from_bytes

    # The library's measures of likeness to prose mean nothing for tables, so they are not used.
    fitting = from_bytes(
        content,
        steps=1,
        chunk_size=8,
        threshold=1e9,
        cp_isolation=_ENCODINGS,
        preemptive_behaviour=False,
    )
    return min((match.encoding for match in fitting), key=_ENCODINGS.index, default=None)


def _unpacked(file: UserFile, raw: io.BufferedIOBase) -> Iterator[bytes]:
    stream = raw
    if start_of(raw).startswith(GZIP):
        stream = igzip.IGzipFile(fileobj=raw)  # type: ignore[no-untyped-call]
    yield stream.read(HEAD_BYTES)
    for piece in iter(partial(stream.read, PIECE_BYTES), b""):
        file.check_expansion(raw.tell(), stream.tell())
        yield piece
