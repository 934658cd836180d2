"""The three things that a benchmark is built from: a store, a user's table, or case files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.files import digest, file_digest, follow_ways, ways_to
from icubench.core.manifest import Access, Plan, find_manifest
from icubench.records.store import open_store
from icubench.supmimic.building import authors_table, case_files, icd
from icubench.supmimic.building.authors_table import Outcomes
from icubench.supmimic.building.cohort import Cohort, store_cohort
from icubench.supmimic.building.settings import (
    FOR_A_STORE,
    FOR_FILES,
    Flags,
    Settings,
    checked_settings,
    refuse_unused,
)
from icubench.supmimic.dataset import SupMimicDataset


@dataclass(frozen=True)
class Patients:
    """A store or a table, whose pairs are still to be mined."""

    folder: Path
    diagnoses: Path | None  # the user's list or grouping
    access: Access
    fingerprint: str
    settings: Settings
    cohort: Callable[[], Cohort]  # read on first use
    unused: frozenset[str] = frozenset()  # settings that say nothing true of this source
    outcomes: Outcomes = field(default_factory=Outcomes)

    @property
    def plan(self) -> Plan:
        unset = () if self.settings.ranks_by_auc else ("ranks_by_auc",)  # 0.1.0 recorded none
        settings = self.settings.model_dump(exclude={"seed", *FOR_FILES, *self.unused, *unset})
        return Plan(
            kind="supmimic",
            access=self.access,
            input_fingerprint=self.fingerprint,
            settings=settings | self.outcomes.settings,
            seed=self.settings.seed,
        )

    def places(self, benchmark: Path) -> dict[str, list[str]]:
        """For the manifest: where `source_of` looks, whether one folder has moved or all have."""
        paths = {"source": self.folder, "diagnoses_file": self.diagnoses}
        return {name: ways_to(path, benchmark) if path else [] for name, path in paths.items()}


@dataclass(frozen=True)
class Cases:
    """The authors' case files, whose pairs are taken as they are."""

    files: Sequence[Path]
    outcomes: Outcomes
    plan: Plan


def open_source(folder: Path, diagnoses: Path | None, flags: Flags) -> Patients | Cases:
    manifest = find_manifest(folder)
    if manifest and manifest.kind == "store":
        return _store(folder, diagnoses, flags)
    if table := authors_table.table_files(folder):
        return _table(folder, table, diagnoses, flags)
    if cases := case_files.case_files(folder):
        return _cases(folder, cases, diagnoses, flags)
    problem = "is none of these" if folder.exists() else "does not exist"
    raise InputError(
        "Give a store (made by `icubench ingest`), a folder with all.csv, or a folder of case "
        f"files: {folder} {problem}."
    )


def source_of(benchmark: SupMimicDataset) -> Patients:
    """The patients and settings that a benchmark was mined from."""
    manifest = benchmark.manifest
    if benchmark.is_imported:
        raise InputError(
            f"{benchmark.folder} was imported from case files, whose pairs cannot be mined again. "
            "Give a benchmark that was built from a store or a table."
        )

    def find(ways: Sequence[str]) -> Path:
        if path := next(filter(Path.exists, follow_ways(ways, benchmark.folder)), None):
            return path
        raise InputError(
            f"{benchmark.folder} was built from {ways[-1]}, which is no longer there. "
            "Put it back, or build a new benchmark from its new place."
        )

    folder, listing = find(manifest.details["source"]), manifest.details["diagnoses_file"]
    flags = {**manifest.settings, "seed": manifest.seed, "keep_outcomes": benchmark.shows_outcomes}
    source = open_source(folder, find(listing) if listing else None, flags)
    if not isinstance(source, Patients) or source.fingerprint != manifest.input_fingerprint:
        raise InputError(
            f"{folder} or the list of diagnoses has changed since {benchmark.folder} was built. "
            "Build a new benchmark, and give that."
        )
    return source


def _store(folder: Path, diagnoses: Path | None, flags: Flags) -> Patients:
    refuse_unused(flags, FOR_FILES, f"{folder} is a store, whose features hold no outcome")
    settings = checked_settings(flags, from_store=True, diagnoses_listed=bool(diagnoses))
    store = open_store(folder)
    grouping = icd.read_grouping(diagnoses) if diagnoses else icd.icd9_categories()
    fingerprint = digest([store.manifest.fingerprint, diagnoses and file_digest(diagnoses)])
    cohort = cache(lambda: store_cohort(store, grouping, settings))
    return Patients(folder, diagnoses, store.manifest.access, fingerprint, settings, cohort)


def _table(folder: Path, files: list[Path], diagnoses: Path | None, flags: Flags) -> Patients:
    refuse_unused(flags, FOR_A_STORE, f"{folder} holds a table, which is used whole and as it is")
    settings = checked_settings(flags, from_store=False, diagnoses_listed=bool(diagnoses))
    if diagnoses:
        files = [files[0], *_only_listed(files[1:], lambda path: path.stem, diagnoses)]
    fingerprint = case_files.content_fingerprint(files, folder)
    outcomes = Outcomes.among(files[:1], "stay_id", are_kept=settings.keep_outcomes)
    cohort = cache(lambda: authors_table.table_cohort(files, settings.completeness, outcomes))
    return Patients(
        folder, diagnoses, Access.RESTRICTED, fingerprint, settings, cohort, FOR_A_STORE, outcomes
    )


def _cases(folder: Path, files: list[Path], diagnoses: Path | None, flags: Flags) -> Cases:
    unused = flags.keys() - FOR_FILES
    refuse_unused(flags, unused, f"{folder} holds case files, whose cases are already chosen")
    if diagnoses:
        files = _only_listed(files, lambda path: path.parent.name, diagnoses)
    fingerprint = case_files.cases_fingerprint(files, folder)
    outcomes = Outcomes.among(files, "case_id", are_kept=bool(flags.get("keep_outcomes")))
    plan = Plan(
        kind="supmimic",
        access=case_files.access_of(folder),
        input_fingerprint=fingerprint,
        settings=outcomes.settings,
    )
    return Cases(files, outcomes, plan)


def _only_listed(
    files: Sequence[Path], name_of: Callable[[Path], str], listing: Path
) -> list[Path]:
    present = {name_of(path).casefold() for path in files}
    wanted = set()
    for row in icd.read_diagnoses(listing):
        if (name := row.text("diagnosis")).casefold() not in present:
            raise row.error(f"the folder has no diagnosis '{name}'. Spell it as the folder does.")
        wanted.add(name.casefold())
    return [path for path in files if name_of(path).casefold() in wanted]
