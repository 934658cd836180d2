"""Writing a finished run's files again. They must come out as they were, or no score would hold."""

import json
from collections.abc import Mapping
from pathlib import Path

from icubench.core.errors import DamagedError
from icubench.core.files import file_digest
from icubench.core.manifest import Manifest
from icubench.runs.folder import is_outdated
from icubench.runs.summary import RunSummary


def files_to_mend(
    out: Path, manifest: Manifest, replayed: Mapping[str, Path], summary: RunSummary
) -> list[str]:
    """Which of the `replayed` files may replace those in `out`. Refuses any that would differ."""
    if manifest.files:
        for name, path in replayed.items():
            if file_digest(path) != manifest.files.get(name):
                raise _comes_out_differently(out / name)
        return list(replayed)

    # Without digests, the lines that are left are the only evidence of what a file held.
    asked_a_model = {usage.system for usage in summary.usage}
    baselines_changed = is_outdated(manifest) and set(manifest.details["systems"]) - asked_a_model
    names = []
    for name, path in replayed.items():
        left = _whole_lines(out / name)
        if is_outdated(manifest) and len(left) == summary.files[name]:
            continue  # it is whole, and stays as its release wrote it
        if not set(left) <= set(_whole_lines(path)) or (baselines_changed and not left):
            raise _comes_out_differently(out / name)
        names.append(name)
    return names


def _whole_lines(path: Path) -> list[bytes]:
    if not path.is_file():
        return []
    with path.open("rb") as file:
        return [line for line in file if line.endswith(b"\n") and _is_json(line)]


def _is_json(line: bytes) -> bool:
    try:
        json.loads(line)
    except (ValueError, RecursionError):
        return False
    return True


def _comes_out_differently(path: Path) -> DamagedError:
    return DamagedError(
        path,
        "cannot be written again as it was, since the run's systems or replies have changed",
        "Nothing was sent or replaced. Restore the run from a copy, repeat the command with the "
        "code that made it, or give another folder.",
    )
