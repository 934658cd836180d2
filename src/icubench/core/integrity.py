"""Checking a folder's files against the digests in its manifest, as they are read."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TypeVar

from filelock import FileLock, Timeout
from pydantic import BaseModel, ValidationError

from icubench.core.errors import DamagedError, StoppedError
from icubench.core.files import file_digest, file_state, write_text
from icubench.core.manifest import (
    MANIFEST,
    Manifest,
    find_manifest,
    first_problem,
    format_version_of,
    save_manifest,
)

REMAKE = (
    "Restore it from a copy, or repeat the command that made the folder, with this file deleted."
)
"""The cure for any file that `build_stage` wrote."""
RESTORE = "Restore it from a copy, or repeat the command that made it, into a new folder."
"""The cure where there are no digests, by which to tell that a file has come out the same."""

_SECONDS_FOR_THE_LOCK = 60

_Saved = TypeVar("_Saved", bound=BaseModel)


def checked(folder: Path, manifest: Manifest | None, name: str, cure: str = REMAKE) -> Path:
    """The path of the file `name`, which is refused unless it is as the manifest records.

    A file without a recorded digest passes: it is someone else's, or icubench 0.1.0 wrote it.
    """
    path = folder / name
    if not is_intact(folder, manifest, name):
        if not path.is_file():
            raise DamagedError(path, "is missing", cure)
        raise DamagedError(path, f"is not the file that {folder / MANIFEST} records", cure)
    return path


def is_intact(folder: Path, manifest: Manifest | None, name: str) -> bool:
    recorded = manifest and (manifest.added.get(name) or (manifest.files or {}).get(name))
    if not recorded:
        return True
    if not (path := folder / name).is_file():
        return False
    return _digest_once(path.absolute(), file_state(path)) == recorded


def missing_files(folder: Path, manifest: Manifest) -> list[str]:
    return [name for name in manifest.files or () if not (folder / name).exists()]


def check_count(path: Path, manifest: Manifest, what: str, found: int, cure: str = RESTORE) -> None:
    """For a folder of icubench 0.1.0, which has counts in its `details` and no digests."""
    if manifest.files is None and found != (recorded := manifest.details.get(what, found)):
        raise DamagedError(path, f"holds {found:,} {what}, and its manifest says {recorded}", cure)


@contextmanager
def reading_parquet(path: Path) -> Iterator[None]:
    """Name the stored file that cannot be read, or that lacks a column."""
    from pyarrow import ArrowException

    try:
        yield
    except (OSError, KeyError, UnicodeDecodeError, ArrowException) as error:
        raise DamagedError(path, "is missing or damaged", RESTORE) from error


def digests_in(folder: Path) -> dict[str, str]:
    """For a manifest: the digest of every file in `folder` that is not hidden."""
    paths = {path.relative_to(folder).as_posix(): path for path in sorted(folder.rglob("*"))}
    return {
        name: file_digest(path)
        for name, path in paths.items()
        if path.is_file() and name != MANIFEST and "/." not in f"/{name}"
    }


def write_saved(path: Path, content: BaseModel) -> None:
    """Add a JSON file to a finished folder, or replace it, and record it in the manifest."""
    with _editing_digests(path.parent) as digests:
        write_text(path, content.model_dump_json(indent=1) + "\n")
        digests[path.name] = file_digest(path)


def read_saved(path: Path, model: type[_Saved], cure: str) -> _Saved | None:
    """What `write_saved` wrote, or None if it never has."""
    checked(path.parent, find_manifest(path.parent), path.name, cure)
    try:
        return model.model_validate_json(path.read_bytes()) if path.is_file() else None
    except ValidationError as error:
        raise DamagedError(path, f"is damaged ({first_problem(error)})", cure) from error


def discard_saved(path: Path) -> None:
    """Undo `write_saved`."""
    with _editing_digests(path.parent) as digests:
        path.unlink(missing_ok=True)
        digests.pop(path.name, None)


def raise_format_version(folder: Path) -> None:
    """Before adding to a folder what an earlier release would misread, so that it refuses to."""
    with editing_manifest(folder) as manifest:
        if manifest and manifest.format_version < (current := format_version_of(manifest.kind)):
            save_manifest(folder, manifest.model_copy(update={"format_version": current}))


@contextmanager
def editing_manifest(folder: Path) -> Iterator[Manifest | None]:
    """The manifest, which no other process changes until the block ends."""
    try:
        with FileLock(folder / f".{MANIFEST}.lock", timeout=_SECONDS_FOR_THE_LOCK, mode=0o600):
            yield find_manifest(folder)
    except Timeout:
        raise StoppedError(
            f"Another icubench process is changing {folder / MANIFEST}. Repeat the command."
        ) from None


@contextmanager
def _editing_digests(folder: Path) -> Iterator[dict[str, str]]:
    with editing_manifest(folder) as manifest:
        digests = dict(manifest.added) if manifest else {}
        yield digests
        if manifest:
            save_manifest(folder, manifest.model_copy(update={"added": digests}))


@cache
def _digest_once(path: Path, state: tuple[int, ...]) -> str:
    """`state` is part of the key, so that a file is hashed again only after it has changed."""
    return file_digest(path)
