"""Finding the runs to report on. An experiment's or a sweep's folder stands for those in it."""

from collections.abc import Sequence
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.manifest import MANIFEST, find_manifest
from icubench.runs.folder import SUMMARY, Run, has_finished_before, has_lost_its_manifest, open_run


def find_runs(paths: Sequence[Path]) -> tuple[list[Run], list[str]]:
    """The finished runs, each once, and a note on each unfinished one."""
    if not paths:
        raise InputError("Name at least one run to report on.")
    found: dict[Path, Path] = {}
    notes = []
    for path in paths:
        inside = [] if find_manifest(path) else _runs_in(path)
        finished = [folder for folder in inside if _is_finished(folder)]
        notes += [f"{run} is unfinished, and left out." for run in inside if run not in finished]
        # With nothing finished, opening what there is gives the right message.
        found.update((folder.resolve(), folder) for folder in finished or inside or [path])
    return [open_run(folder) for folder in found.values()], notes


def _runs_in(folder: Path) -> list[Path]:
    """One or two levels down. The Oracle's replies are kept as a run too, with no `choice`."""
    files = sorted([*folder.glob(f"*/{MANIFEST}"), *folder.glob(f"*/*/{MANIFEST}")])
    manifests = {file.parent: find_manifest(file.parent) for file in files}
    runs = [run for run, m in manifests.items() if m and m.kind == "run" and "choice" in m.details]
    summaries = sorted([*folder.glob(f"*/{SUMMARY}"), *folder.glob(f"*/*/{SUMMARY}")])
    return [*runs, *(file.parent for file in summaries if has_lost_its_manifest(file.parent))]


def _is_finished(folder: Path) -> bool:
    """A damaged run counts, so that it is refused and not left out of a leaderboard."""
    return (folder / SUMMARY).is_file() or has_finished_before(folder)
