"""How a run was last scored, kept so that its report shows the same numbers without being told."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ConfigDict

from icubench.core.errors import DamagedError, InputError, StoppedError, lack_of_room
from icubench.core.files import cache_folder, digest
from icubench.core.integrity import read_saved, write_saved
from icubench.core.manifest import (
    MANIFEST,
    Access,
    Plan,
    find_manifest,
    read_manifest,
    write_manifest,
)
from icubench.core.progress import note

_FILE = "scored_with.json"
_CURE = "Score the run again, with --matcher and any other flags that its report should follow."


class ScoreSettings(BaseModel):
    """The options of `icubench score`. None leaves the choice to the benchmark or the matcher."""

    model_config = ConfigDict(frozen=True)

    labels: str | None = None
    protocol: str = "strict"
    top_k: int = 5
    matcher: str | None = None
    threshold: float | None = None

    def overridden(self, **given: str | float | None) -> "ScoreSettings":
        """With the values that are not None."""
        changes: dict[str, object] = {
            name: value for name, value in given.items() if value not in (None, getattr(self, name))
        }
        if changes.keys() & {"matcher", "protocol"}:  # a threshold belongs to its matcher
            changes["threshold"] = given.get("threshold")
        return self.model_copy(update=changes)


class _Saved(ScoreSettings):
    # Not the file's own time, which a copy changes.
    scored_at: AwareDatetime = datetime.fromtimestamp(0, UTC)


def save_settings(settings: ScoreSettings, run_folder: Path) -> None:
    """In the run or, if that cannot be written, in the cache: a report must not use older ones."""
    saved = _Saved(**settings.model_dump(), scored_at=datetime.now(UTC))
    try:
        write_saved(run_folder / _FILE, saved)
    except OSError as error:
        _save_in_cache(saved, run_folder, error)
    else:
        with suppress(OSError):
            _place_in_cache(run_folder).unlink(missing_ok=True)


def latest_settings(run_folders: Iterable[Path]) -> ScoreSettings:
    """Those of the run that was scored last; the defaults if none has been."""
    saved = [settings for folder in run_folders for settings in _saved_for(folder)]
    latest = max(saved, key=lambda settings: settings.scored_at, default=_Saved())
    return ScoreSettings(**latest.model_dump(exclude={"scored_at"}))


def kept_from_last_time(given: ScoreSettings, run_folder: Path) -> dict[str, str | float]:
    """The labels and the matcher that the run was last scored with, where `given` names none."""
    try:
        last = latest_settings([run_folder])
    except InputError:
        if given.matcher is None:  # the default may not be the one that it had
            raise
        note(f"{run_folder / _FILE} is damaged, so no setting is kept from last time.")
        return {}
    names = ["labels", "matcher"]
    if given.matcher in (None, last.matcher) and given.protocol == last.protocol:
        names.append("threshold")  # which belongs to its matcher
    values = {name: getattr(last, name) for name in names if getattr(given, name) is None}
    return {name: value for name, value in values.items() if value is not None}


def _saved_for(run_folder: Path) -> list[_Saved]:
    in_cache = None
    with suppress(OSError):  # there may be no cache
        in_cache = find_manifest(_place_in_cache(run_folder).parent)
    found = [_Saved.model_validate(in_cache.settings)] if in_cache else []
    try:
        in_run = read_saved(run_folder / _FILE, _Saved, _CURE)
    except DamagedError:
        if not found:  # or else the write that failed has left it so
            raise
        return found
    return [*found, in_run] if in_run else found


def _save_in_cache(saved: _Saved, run_folder: Path, failure: OSError) -> None:
    problem = f"Cannot write {run_folder / _FILE} ({failure.strerror})"
    settings = saved.model_dump(mode="json")
    plan = Plan(kind="scoring", access=Access.RESTRICTED, input_fingerprint="", settings=settings)
    try:
        write_manifest(_place_in_cache(run_folder).parent, plan, {})
    except OSError as error:
        problem += " or the cache, so a report would use other settings than these."
        if no_room := lack_of_room(error):
            raise StoppedError(f"{problem} {no_room}") from error
        raise InputError(f"{problem} Set ICUBENCH_CACHE to a folder you can write to.") from error
    note(f"{problem}. These settings are kept in the cache, for your reports on this machine.")


def _place_in_cache(run_folder: Path) -> Path:
    """A manifest holds the settings there, since it shows its own damage."""
    run = [str(run_folder.resolve()), read_manifest(run_folder, "run").fingerprint]
    return cache_folder("scored-with") / digest(run) / MANIFEST
