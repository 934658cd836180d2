"""How a run was last scored, kept so that its report shows the same numbers without being told."""

from collections.abc import Iterable
from contextlib import suppress
from datetime import UTC, datetime
from pathlib import Path

from pydantic import AwareDatetime, BaseModel, ConfigDict

from icubench.core.errors import InputError
from icubench.core.files import write_text
from icubench.core.manifest import read_saved

_FILE = "scored_with.json"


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
    saved = _Saved(**settings.model_dump(), scored_at=datetime.now(UTC))
    with suppress(OSError):  # a read-only run can still be scored
        write_text(run_folder / _FILE, saved.model_dump_json(indent=2) + "\n")


def latest_settings(run_folders: Iterable[Path]) -> ScoreSettings:
    """Those of the run that was scored last; the defaults if none has been."""
    cure = "Delete it, or score the run again."
    saved = filter(None, (read_saved(folder / _FILE, _Saved, cure) for folder in run_folders))
    latest = max(saved, key=lambda settings: settings.scored_at, default=_Saved())
    return ScoreSettings(**latest.model_dump(exclude={"scored_at"}))


def latest_matcher(run_folder: Path) -> str | None:
    try:
        return latest_settings([run_folder]).matcher
    except InputError:  # scoring again is what mends the file
        return None
