"""Taking a folder for a run: a new one, or one that the same run was begun in."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from icubench.core.errors import InputError, StoppedError, lack_of_room
from icubench.core.files import private_folder
from icubench.core.integrity import editing_manifest
from icubench.core.manifest import (
    MANIFEST,
    Manifest,
    Plan,
    find_manifest,
    read_manifest,
    save_manifest,
    write_manifest,
)
from icubench.core.progress import note
from icubench.core.stage import existing_stage, only_writer
from icubench.runs.folder import (
    PROMPT_VERSION,
    RETRYING,
    begun,
    has_finished_before,
    has_lost_its_manifest,
    is_outdated,
)
from icubench.runs.job import OWN_CODE
from icubench.runs.log import REPLIES
from icubench.runs.same_code import OwnCode


@contextmanager
def writing(folder: Path) -> Iterator[None]:
    """Hold the lock on a folder of replies. A stop, or a full disk, says how to go on."""
    try:
        with only_writer(folder):
            yield
    except StoppedError as error:
        raise StoppedError(
            f"{error} Replies so far are saved: repeat the command to go on."
        ) from error
    except OSError as error:
        if not (no_room := lack_of_room(error)):
            raise
        raise StoppedError(f"Cannot write {folder}. {no_room} Replies so far are saved.") from error


def check_folder(out: Path, plan: Plan) -> None:
    """Refuse a folder that holds anything but this run, or a run with nothing to lose."""
    earlier = find_manifest(out)
    if not earlier:
        for scratch in out.glob(f".{MANIFEST}.*.part"):  # left by a kill at the very start
            scratch.unlink()
    if has_lost_its_manifest(out):
        return
    if not earlier or earlier.kind != "run":
        existing_stage(out, plan)
    elif begun(out) and (changes := earlier.differences(_as_known_to(earlier, plan))):
        raise InputError(
            f"{out} was made differently: {'; '.join(changes)}. Give the earlier settings to "
            "resume it, or another folder."
        )


def _as_known_to(earlier: Manifest, plan: Plan) -> Plan:
    """`plan` without what an upgrade alone has changed, or what `own_code_of` checks instead."""
    known = dict(plan.settings)
    if is_outdated(earlier):
        known = {name: known.get(name, value) for name, value in earlier.settings.items()}
    for name in known.keys() & earlier.settings.keys() & {"prompt_version", OWN_CODE}:
        known[name] = earlier.settings[name]
    return plan.model_copy(update={"settings": known})


def own_code_of(out: Path, names: Sequence[str | Path], *, is_vouched_for: bool) -> OwnCode:
    has_answers = bool(names) and (
        (out / REPLIES).exists() or has_finished_before(out) or begun(out) is not None
    )
    cure = "To ask the new code, give another folder, or for labels another --name."
    return OwnCode(names, out / "code.json", has_answers, is_vouched_for, cure)


def begin(out: Path, plan: Plan, details: Mapping[str, Any], *, retrying: bool) -> None:
    """Start a run in `out`, or go on with the same one."""
    check_folder(out, plan)
    private_folder(out).chmod(0o700)
    if not (earlier := begun(out)):
        write_manifest(out, plan, details)
        return
    # The manifest goes on naming the version that began the run, and the settings that it had.
    kept = {**earlier.details, **details, "work": earlier.details["work"]}
    _rewrite_manifest(out, details={**kept, RETRYING: True} if retrying else kept)
    note_if_outdated(out, earlier)


def note_if_outdated(out: Path, manifest: Manifest) -> None:
    if is_outdated(manifest) and not has_finished_before(out):
        note(
            f"{out} was begun by icubench {manifest.icubench_version}, whose prompts and defaults "
            "differ. Every answer will be to today's prompts, so any that has changed is paid for "
            "again; --dry-run shows how many. To keep the earlier ones, finish with that version."
        )


def record_settings(out: Path, settings: Mapping[str, Any]) -> None:
    """An outdated run whose records are all written afresh becomes a run of today's settings."""
    if is_outdated(earlier := read_manifest(out, "run")):
        current = {**earlier.settings, **settings, "prompt_version": PROMPT_VERSION}
        details = {**earlier.details, "work": list(settings)}
        _rewrite_manifest(out, settings=current, details=details)


def _rewrite_manifest(out: Path, **changes: object) -> None:
    with editing_manifest(out):
        save_manifest(out, read_manifest(out, "run").model_copy(update=changes))
