"""Finding tables in a download, however it was unpacked or split."""

import os
import re
import zipfile
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping
from pathlib import Path, PurePath

from isal import isal_zlib

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.progress import note
from icubench.core.user_files import UserFile, user_file

DEEPEST_NESTING = 6
MOST_FILES = 100_000
_FORMATS = ("csv.gz", "csv", "tsv.gz", "tsv", "parquet", "xlsx", "xlsm", "txt")  # the best first
_ENDING = rf"\.({'|'.join(map(re.escape, _FORMATS))})"
_TABLE_FILE = re.compile(rf"([^\W_].*?){_ENDING}")
_PART_NUMBER = r"(_part)?_?\d{5,}$"  # as in chartevents-000000000001.csv
# Hidden folders, and the folders that hold a patient's ECG or X-ray images by the million.
_SKIPPED_FOLDER = re.compile(r"\..*|p\d+|_temporary")


def find_tables(source: Path, names: Collection[str]) -> dict[str, UserFile]:
    """The files of the tables with these names, anywhere under a folder or in a zip archive.

    Names are in lower case with `_` for punctuation: `study_list` finds `Study-List.csv`.
    A table may also be saved in parts: as `events/*.csv`, or as `events-00001.csv` and so on.
    """
    whole: dict[str, list[UserFile]] = defaultdict(list)
    parts: dict[str, list[UserFile]] = defaultdict(list)
    for file in files_in(source):
        place = PurePath(str(file)).relative_to(source)
        if not _TABLE_FILE.fullmatch(place.name.lower()):
            continue
        name, folder = _table_name(place.name), _table_name(_folder_of_part(place).name)
        if name in names:
            whole[name].append(file)
        elif (unnumbered := re.sub(_PART_NUMBER, "", name)) in names:
            parts[unnumbered].append(file)
        elif folder in names and place.suffix.lower() != ".txt":
            parts[folder].append(file)
    for name in whole.keys() & parts.keys():
        note(f"Reading {whole[name][0]}, and not parts such as {parts[name][0]}.")
    return {
        name: _only_copy(name, whole[name]) if name in whole else _joined(name, parts[name])
        for name in names
        if name in whole or name in parts
    }


def fingerprint(tables: Mapping[str, UserFile]) -> str:
    """Identifies the tables by their content, wherever they lie."""
    return digest({name: _content_digest(file) for name, file in tables.items()})


def _content_digest(file: UserFile) -> str:
    if file.parts:
        return digest([_content_digest(part) for part in file.parts])
    with file.open() as stream:
        checksum = 0
        while block := stream.read(1 << 20):
            checksum = isal_zlib.crc32(block, checksum)
    return f"{file.size}:{checksum}"


def files_in(source: Path) -> Iterable[UserFile]:
    if source.is_dir():
        return _files_under(source)
    if not source.exists():
        raise InputError(f"{source} does not exist. Give the folder or zip file of the records.")
    try:
        with zipfile.ZipFile(source) as archive:
            if len(archive.filelist) > MOST_FILES:
                raise user_file(source).too_large(f"{MOST_FILES:,} files")
            members = (item for item in archive.filelist if not item.filename.startswith("/"))
            return [UserFile(source, item.file_size, item.filename) for item in members]
    except (zipfile.BadZipFile, OSError) as error:
        raise InputError(
            f"{source} is neither a folder nor a whole zip file. Give the folder that holds "
            "hosp/ and icu/, or download the zip file again."
        ) from error


def _files_under(source: Path) -> Iterator[UserFile]:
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
        yield from (user_file(folder / file) for file in files if (folder / file).is_file())


def _table_name(file_name: str) -> str:
    return re.sub(r"\W+", "_", re.sub(f"{_ENDING}$", "", file_name.lower()))


def _folder_of_part(place: PurePath) -> PurePath:
    """Spark and Hive sort parts into folders such as `year=2031`, inside the table's folder."""
    return next(folder for folder in place.parents if "=" not in folder.name)


def _joined(name: str, parts: list[UserFile]) -> UserFile:
    """The parts in the order of their names. Spark also writes empty ones."""
    first, *others = sorted({_folder_of_part(PurePath(str(part))) for part in parts})
    if others:
        raise _two_tables(name, first, others[0])
    copies: dict[str, list[UserFile]] = defaultdict(list)
    for part in sorted([part for part in parts if part.size] or parts, key=str):
        copies[re.sub(f"{_ENDING}$", "", str(part).lower())].append(part)
    kept = tuple(_only_copy(name, files) for files in copies.values())
    return UserFile(Path(first), sum(part.size for part in kept), parts=kept)


def _two_tables(name: str, first: object, second: object) -> InputError:
    return InputError(
        f"There are two {name} tables: {first} and {second}. "
        "Give the folder of one dataset, or move one of them away."
    )


def _only_copy(name: str, files: list[UserFile]) -> UserFile:
    """A table unpacked beside its archive is one table. Two in different places are not."""
    # Excel's "Unicode text" ends in .txt, but so may a list of patients beside the real table.
    files = [file for file in files if not str(file).lower().endswith(".txt")] or files
    files.sort(key=lambda file: [not str(file).lower().endswith(end) for end in _FORMATS])
    homes = {re.sub(rf"([/\\][^/\\]+{_ENDING})+$", "", str(file).lower()): file for file in files}
    if len(homes) > 1:
        raise _two_tables(name, *list(homes.values())[:2])
    if len(files) > 1:
        note(f"Reading {files[0]}, and not {files[1].path.name} beside it.")
    return files[0]
