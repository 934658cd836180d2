"""Finding tables in a download, however it was unpacked, and opening them."""

import io
import os
import re
import zipfile
import zlib
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import cast

import pyarrow as pa
from isal import isal_zlib

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.progress import note

DEEPEST_NESTING = 6
MOST_FILES = 100_000
_FORMATS = ("csv.gz", "csv", "tsv.gz", "tsv", "parquet", "xlsx", "txt")  # the best first
_ENDING = rf"\.({'|'.join(map(re.escape, _FORMATS))})"
_TABLE_FILE = re.compile(rf"(\w.*?){_ENDING}")
# Hidden folders, and the folders that hold a patient's ECG or X-ray images by the million.
_SKIPPED_FOLDER = re.compile(r"\..*|p\d+")
_DAMAGE: tuple[type[Exception], ...] = (
    EOFError,
    UnicodeDecodeError,  # UTF-16 that ends inside a character
    cast(type[Exception], isal_zlib.error),  # its stub calls the class an instance
    zlib.error,
    zipfile.BadZipFile,
    pa.ArrowInvalid,
)


@dataclass(frozen=True)
class TableFile:
    """A file on disk, or a member of the zip archive at `path`."""

    path: Path
    size: int
    member: str | None = None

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
                    yield stack.enter_context(_open_member(archive, self.member))
            except OSError as error:
                if error.errno:
                    raise InputError(f"Cannot read {self}: {error.strerror}.") from error
                raise self.damaged() from error
            except _DAMAGE as error:
                raise self.damaged() from error

    def damaged(self) -> InputError:
        return InputError(f"{self} is truncated or damaged. Download or copy it again.")


def _open_member(archive: zipfile.ZipFile, member: str) -> io.BufferedIOBase:
    try:
        return cast(io.BufferedIOBase, archive.open(member))
    except RuntimeError as error:
        raise InputError(
            f"{archive.filename} has a password or an unusual compression. Unpack it first."
        ) from error


def table_file(path: Path) -> TableFile:
    if not path.is_file():
        raise InputError(f"{path} is not a file. Check the path.")
    return TableFile(path, path.stat().st_size)


def find_tables(source: Path, names: Collection[str]) -> dict[str, TableFile]:
    """The files of the tables with these names, anywhere under a folder or in a zip archive.

    Names are in lower case with `_` for punctuation: `study_list` finds `Study-List.csv`.
    """
    found: dict[str, list[TableFile]] = defaultdict(list)
    for file in files_in(source):
        parts = _TABLE_FILE.fullmatch(PurePosixPath(file.member or file.path.name).name.lower())
        if parts and (name := re.sub(r"\W+", "_", parts[1])) in names:
            found[name].append(file)
    return {name: _only_copy(name, found[name]) for name in names if name in found}


def fingerprint(tables: Mapping[str, TableFile]) -> str:
    """Identifies the tables by their content, wherever they lie."""
    return digest({name: _content_digest(file) for name, file in tables.items()})


def _content_digest(file: TableFile) -> str:
    with file.open() as stream:
        checksum = 0
        while block := stream.read(1 << 20):
            checksum = isal_zlib.crc32(block, checksum)
    return f"{file.size}:{checksum}"


def files_in(source: Path) -> Iterable[TableFile]:
    if source.is_dir():
        return _files_under(source)
    if not source.exists():
        raise InputError(f"{source} does not exist. Give the folder or zip file of the records.")
    try:
        with zipfile.ZipFile(source) as archive:
            return [TableFile(source, item.file_size, item.filename) for item in archive.filelist]
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(
            f"{source} is neither a folder nor a whole zip file. Give the folder that holds "
            "hosp/ and icu/, or download the zip file again."
        ) from error


def _files_under(source: Path) -> Iterator[TableFile]:
    seen: set[Path] = set()
    entries = 0
    for name, folders, files in os.walk(source, followlinks=True):
        folder = Path(name)
        if folder.resolve() in seen:  # a link back to a folder already searched
            folders.clear()
            continue
        seen.add(folder.resolve())
        entries += len(folders) + len(files)
        if entries > MOST_FILES:
            raise InputError(
                f"{source} holds more than {MOST_FILES:,} files. Give the records' own folder."
            )
        deeper = len(folder.relative_to(source).parts) < DEEPEST_NESTING
        folders[:] = sorted(
            inner for inner in folders if deeper and not _SKIPPED_FOLDER.fullmatch(inner)
        )
        yield from (table_file(folder / file) for file in files if (folder / file).is_file())


def _only_copy(name: str, files: list[TableFile]) -> TableFile:
    """A table unpacked beside its archive is one table. Two in different places are not."""
    # Excel's "Unicode text" ends in .txt, but so may a list of patients beside the real table.
    files = [file for file in files if not str(file).lower().endswith(".txt")] or files
    files.sort(key=lambda file: [not str(file).lower().endswith(end) for end in _FORMATS])
    homes = {re.sub(rf"([/\\][^/\\]+{_ENDING})+$", "", str(file).lower()): file for file in files}
    if len(homes) > 1:
        first, second, *_ = homes.values()
        raise InputError(
            f"There are two {name} tables: {first} and {second}. "
            "Give the folder of one dataset, or move one of them away."
        )
    if len(files) > 1:
        note(f"Reading {files[0]}, and not {files[1].path.name} beside it.")
    return files[0]
