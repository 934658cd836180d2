"""The entries of several files, each with a name that tells its site from the others."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from icubench.report.shared.comparing import Entry
from icubench.report.shared.file_format import SharedFile, SharedRun

_HERE = "here"


def entries_of(files: Mapping[Path, SharedFile], own_runs: Sequence[SharedRun]) -> list[Entry]:
    """Of the report's own runs, only those on a benchmark that some file has too."""
    stems = Counter(path.stem for path, shared in files.items() if not shared.site)
    runs: list[tuple[str, Hashable, SharedRun]] = []
    for number, (path, shared) in enumerate(files.items(), start=1):
        site = shared.site or (path.stem if stems[path.stem] == 1 else f"{path.stem} {number}")
        sender = shared.site.casefold() if shared.site else path
        runs += [(site, sender, run) for run in shared.runs]
    shared_benchmarks = {run.benchmark for _, _, run in runs}
    runs += [(_HERE, None, run) for run in own_runs if run.benchmark in shared_benchmarks]
    entries = (
        Entry(f"{site} ({run.open_track})" if run.open_track else site, run, system, sender)
        for site, sender, run in runs
        for system in run.systems
    )
    return _told_apart(list({_identity(entry): entry for entry in entries}.values()))


def _identity(entry: Entry) -> Hashable:
    """A baseline that several of a site's runs have is listed once."""
    run = entry.run
    rows = (row for row in (*run.scores, *run.grades) if row.system == entry.system.name)
    made_on = run.benchmark, run.fingerprints.benchmark
    return entry.site, entry.contestant, made_on, frozenset(entry.conditions.items()), tuple(rows)


def _told_apart(entries: Sequence[Entry]) -> list[Entry]:
    places = [(entry.run.benchmark, entry.site, entry.contestant) for entry in entries]
    uses, seen, named = Counter(places), Counter[Hashable](), []
    for entry, place in zip(entries, places, strict=True):
        seen[place] += 1
        numbered = replace(entry, site=f"{entry.site} (run {seen[place]})")
        named.append(numbered if uses[place] > 1 else entry)
    return named
