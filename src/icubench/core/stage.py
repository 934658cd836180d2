"""Making a stage's folder: it appears whole or not at all, and never replaces anything."""

import re
import shutil
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager, suppress
from importlib.metadata import version
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout

from icubench.core.errors import DamagedError, InputError, StoppedError, lack_of_room
from icubench.core.files import private_folder
from icubench.core.integrity import checked, digests_in, missing_files
from icubench.core.manifest import Manifest, Plan, describe, find_manifest, write_manifest
from icubench.core.progress import note

_FILE_MANAGER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
_WORK_FOLDER = re.compile(r"\.(?P<target>.+)\.[0-9a-f]{12}\.(?P<suffix>partial|unfinished)")


def build_stage(
    out: Path, plan: Plan, write: Callable[[Path], Mapping[str, Any]], *, resumable: bool = False
) -> Manifest:
    """Have `write` fill a work folder and return the manifest's details; then rename it to `out`.

    If `out` already holds the same plan's result, only the files that it has lost are put back.
    With `resumable`, `write` finds whatever an interrupted attempt at the same plan left behind.
    """
    with only_writer(out):
        finished, target = existing_stage(out, plan), out.resolve()
        suffix = "partial" if resumable else "unfinished"
        work = target.with_name(f".{target.name}.{plan.fingerprint[:12]}.{suffix}")
        is_up_to_date = finished and not missing_files(out, finished)
        _remove_leftovers(target, keep=work if resumable and not is_up_to_date else None)
        if finished and is_up_to_date:
            note(f"{out} is up to date.")
            return finished
        try:
            details = write(private_folder(work))
            manifest = write_manifest(work, plan, details, digests_in(work))
        except BaseException as error:
            if not resumable or isinstance(error, InputError):
                shutil.rmtree(work, ignore_errors=True)
            if message := lack_of_room(error):
                raise StoppedError(f"Cannot write {out}. {message}") from error
            raise
        if finished:
            _put_back(out, finished, work, manifest)
        else:
            _take_place_of_empty(work, target)
        return finished or manifest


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
        cure = "Repeat the earlier settings, or give another folder."
        if manifest.icubench_version != version("icubench"):  # whose rules no setting brings back
            cure = (
                f"icubench {manifest.icubench_version} made it, and it can be used as it is. "
                "To make it again, give another folder."
            )
        raise InputError(f"{out} was made differently: {'; '.join(changes)}. {cure}")
    for name in manifest.files or ():
        if (out / name).exists():  # a changed file may hold someone's edits, and is never replaced
            checked(out, manifest, name)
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
        if message := lack_of_room(error):
            raise StoppedError(f"Cannot write {out}. {message}") from error
        raise InputError(
            f"Cannot write {out}: {error.strerror}. Give a folder in a place you can write to."
        ) from error
    try:
        yield
    finally:
        lock.release()


def _remove_leftovers(target: Path, keep: Path | None) -> None:
    """Delete the work folders that killed builds left beside `target`, whose lock is held."""
    for work in target.parent.glob(".*"):
        if work == keep or not (named := _WORK_FOLDER.fullmatch(work.name)):
            continue
        if named["target"] == target.name:
            shutil.rmtree(work, ignore_errors=True)
            continue
        with suppress(InputError), only_writer(other := target.with_name(named["target"])):
            if named["suffix"] == "unfinished":
                shutil.rmtree(work, ignore_errors=True)
            else:
                note(f"{work} holds an interrupted {other.name}. Finish that, or delete it.")


def _put_back(out: Path, manifest: Manifest, work: Path, remade: Manifest) -> None:
    """Move the files that `out` has lost from `work`, if they have come out the same."""
    recorded, again, lost = manifest.files or {}, remade.files or {}, missing_files(out, manifest)
    differing = [name for name in lost if again.get(name) != recorded[name]]
    for name in lost:
        if name not in differing:
            (out / name).parent.mkdir(parents=True, exist_ok=True)
            (work / name).rename(out / name)
            note(f"{out / name} was missing, and has been made again.")
    shutil.rmtree(work, ignore_errors=True)
    if differing:
        cure = "Restore it from a copy, or give another folder."
        raise DamagedError(out / differing[0], "is missing, and no longer comes out the same", cure)


def _take_place_of_empty(work: Path, target: Path) -> None:
    if target.exists():
        for name in _FILE_MANAGER_LITTER:
            if (target / name).exists():
                (target / name).rename(work / name)
        target.rmdir()
    work.rename(target)
