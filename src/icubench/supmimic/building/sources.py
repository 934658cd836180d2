"""The three things that a benchmark is built from: a store, a user's table, or case files."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from icubench.core.errors import InputError
from icubench.core.files import digest, file_digest
from icubench.core.manifest import Access, find_manifest
from icubench.records.store import open_store
from icubench.supmimic.building import authors_table, case_files, icd
from icubench.supmimic.building.cohort import Cohort, store_cohort
from icubench.supmimic.building.settings import Settings


@dataclass(frozen=True)
class Source:
    folder: Path
    diagnoses: Path | None  # the user's list or grouping
    access: Access
    fingerprint: str
    cohort: Callable[[], Cohort] | Sequence[Path]  # read on first use; or case files, to import


def is_store(folder: Path) -> bool:
    manifest = find_manifest(folder)
    return manifest is not None and manifest.kind == "store"


def open_source(folder: Path, diagnoses: Path | None, settings: Settings) -> Source:
    if is_store(folder):
        store = open_store(folder)
        grouping = icd.read_grouping(diagnoses) if diagnoses else icd.icd9_categories()
        fingerprint = digest([store.manifest.fingerprint, diagnoses and file_digest(diagnoses)])
        cohort = cache(lambda: store_cohort(store, grouping, settings))
        return Source(folder, diagnoses, store.manifest.access, fingerprint, cohort)

    table = authors_table.table_files(folder) if folder.is_dir() else []
    cases = case_files.case_files(folder)
    if not table and not cases:
        raise InputError(
            f"{folder} is not a store, and holds neither all.csv nor folders of case files. "
            "Give a folder in one of those layouts; `icubench ingest` makes a store."
        )
    if settings.split != "test" or settings.clock != "available" or settings.admission_codes:
        raise InputError(
            f"{folder} is used whole and as it is. "
            "Leave out --split, --clock and --admission-codes, which are for a store."
        )
    if diagnoses and table:
        table[1:] = _only_listed(table[1:], lambda path: path.stem, diagnoses)
    elif diagnoses:
        cases = _only_listed(cases, lambda path: path.parent.name, diagnoses)
    fingerprint = case_files.content_fingerprint(table or cases, folder)
    if not table:
        return Source(folder, diagnoses, case_files.access_of(folder), fingerprint, cases)
    cohort = cache(lambda: authors_table.table_cohort(table, settings.completeness))
    return Source(folder, diagnoses, Access.RESTRICTED, fingerprint, cohort)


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
