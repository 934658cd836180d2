"""Making a stage's folder: it appears whole or not at all, and never replaces anything."""

import errno
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from icubench.core.errors import InputError, StoppedError
from icubench.core.files import private_folder
from icubench.core.manifest import Manifest, Plan, describe, find_manifest, write_manifest
from icubench.core.progress import note

_FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


def build_stage(
    out: Path, plan: Plan, write: Callable[[Path], Mapping[str, Any]], *, resumable: bool = False
) -> Manifest:
    """Have `write` fill a work folder and return the manifest's details; then rename it to `out`.

    If `out` already holds the same plan's result, nothing is done. With `resumable`, `write` finds
    whatever an interrupted attempt at the same plan left in the work folder.
    """
    with only_writer(out):
        if finished := existing_stage(out, plan):
            note(f"{out} is up to date.")
            return finished
        target = out.resolve()
        work = target.with_name(f".{target.name}.{plan.fingerprint[:12]}.partial")
        if not resumable:
            shutil.rmtree(work, ignore_errors=True)
        try:
            manifest = write_manifest(work, plan, write(private_folder(work)))
        except BaseException as error:
            if not resumable or isinstance(error, InputError):
                shutil.rmtree(work, ignore_errors=True)
            if isinstance(error, OSError) and error.errno == errno.ENOSPC:
                raise StoppedError(
                    f"The disk holding {out} is full. Free some space and repeat the command."
                ) from error
            raise
        _take_place_of_empty(work, target)
        return manifest


def existing_stage(out: Path, plan: Plan) -> Manifest | None:
    """The manifest of `out` if it was made by `plan`, None if `out` is free, else a refusal."""
    if not out.exists():
        return None
    if not out.is_dir():
        raise InputError(f"{out} is a file. Give a new or empty folder.")
    manifest = find_manifest(out)
    if manifest is None:
        if others := sorted(p.name for p in out.iterdir() if p.name not in _FILE_MANAGER_LITTER):
            raise InputError(
                f"{out} already holds other files ({others[0]}). Give a new or empty folder."
            )
        return None
    if manifest.kind != plan.kind:
        raise InputError(
            f"{out} already holds {describe(manifest.kind)}. Give a new or empty folder."
        )
    if changes := manifest.differences(plan):
        raise InputError(
            f"{out} was made differently: {'; '.join(changes)}. "
            "Repeat the earlier settings, give another folder, or delete this one."
        )
    return manifest


@contextmanager
def only_writer(out: Path) -> Iterator[None]:
    """Hold the right to write `out`. The system frees it if the process dies."""
    target = out.resolve()
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        lock = FileLock(target.parent / f".{target.name}.lock", timeout=0)
        lock.acquire()
    except Timeout:
        raise InputError(
            f"Another icubench process is writing {out}. Wait for it, or give another folder."
        ) from None
    except OSError as error:
        raise InputError(
            f"Cannot write {out}: {error.strerror}. Give a folder in a place you can write to."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _take_place_of_empty(work: Path, target: Path) -> None:
    if target.exists():
        for name in _FILE_MANAGER_LITTER:
            if (target / name).exists():
                (target / name).rename(work / name)
        target.rmdir()
    work.rename(target)
