"""Opening a benchmark: ours, or the authors' published dataset, which has no manifest."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import cast

import pyarrow.parquet as pq

from icubench.core.errors import DamagedError, InputError
from icubench.core.files import digest, file_digest
from icubench.core.integrity import RESTORE, check_count, checked, reading_parquet
from icubench.core.manifest import Access, Manifest, find_manifest, read_manifest
from icubench.realicu.dataset.layout import (
    EVENTS,
    OUTCOMES,
    STAYS,
    BenchmarkStay,
    read_events,
    read_stays,
)
from icubench.realicu.windows import Course, Patient, split_into_windows
from icubench.records.events import Clock, Event, Kind
from icubench.records.origin import benchmark_origins

__all__ = [
    "BenchmarkStay",
    "RealIcuDataset",
    "is_authors_layout",
    "open_benchmark",
    "reveals_outcome",
]

_ENDINGS = frozenset({Kind.ICU_EXIT, Kind.DISCHARGE, Kind.DEATH, Kind.DISCHARGE_SUMMARY})


@dataclass(frozen=True)
class RealIcuDataset:
    folder: Path
    access: Access
    clock: Clock
    fingerprint: str
    stays: tuple[BenchmarkStay, ...]
    manifest: Manifest | None  # None for the authors' dataset

    @property
    def default_set(self) -> str | None:
        """The window set to predict and label if none is named. None means every fourth window."""
        name = self.manifest.settings.get("default_set") if self.manifest else None
        return str(name) if name else None

    @property
    def origins(self) -> list[str]:
        return benchmark_origins(self.manifest, (stay.subject_id for stay in self.stays))

    def stay(self, name: BenchmarkStay | str | int) -> BenchmarkStay:
        """The stay named by its `stay_id`, or as `<subject_id>_<stay_id>`."""
        if isinstance(name, BenchmarkStay):
            return name
        if stay := self._by_name.get(str(name).strip()):
            return stay
        raise InputError(f"{self.folder} has no ICU stay {name}. Give a stay_id from {STAYS}.")

    @cached_property
    def _by_name(self) -> dict[str, BenchmarkStay]:
        return {name: s for s in reversed(self.stays) for name in (s.name, str(s.stay_id))}

    @property
    def hospitals(self) -> dict[str, str | None]:
        """By stay; empty unless there are several."""
        by_stay = {stay.name: stay.hospital for stay in self.stays}
        return by_stay if len(set(by_stay.values())) > 1 else {}

    def file(self, name: str) -> Path:
        """The path of one of the benchmark's files, once it is known to be undamaged."""
        return checked(self.folder, self.manifest, name)

    def course(self, name: BenchmarkStay | str | int) -> Course:
        """All that a system may see of a stay."""
        stay = self.stay(name)
        events = read_events(self.file(EVENTS), stay.name)
        history = tuple(e for e in events if e.available < stay.enter and e.kind is not Kind.DEATH)
        sex = next((event.text for event in events if event.kind is Kind.SEX), None)
        # The authors' file holds the endings too; ours keeps them in the hindsight file.
        seen = (event for event in events if not reveals_outcome(event))
        return Course(
            stay=stay.name,
            patient=Patient(stay.enter, stay.age, sex, history),
            windows=split_into_windows(seen, stay.enter, stay.end),
        )


def reveals_outcome(event: Event) -> bool:
    return event.kind in _ENDINGS


def is_authors_layout(folder: Path) -> bool:
    return find_manifest(folder) is None and (folder / STAYS).exists()


def open_benchmark(folder: Path) -> RealIcuDataset:
    if is_authors_layout(folder):
        stays = read_stays(folder)
        if not (folder / EVENTS).is_file():
            raise InputError(f"{folder} has no {EVENTS}. Copy it from the RealICU dataset.")
        fingerprint = digest([file_digest(folder / name) for name in (STAYS, EVENTS)])
        return RealIcuDataset(folder, Access.RESTRICTED, "charted", fingerprint, stays, None)
    manifest = read_manifest(folder, "realicu")
    clock = cast(Clock, manifest.settings["clock"])
    checked(folder, manifest, STAYS)
    stays = read_stays(folder)
    if manifest.files is None:
        _check_counts(folder, manifest, stays)
    return RealIcuDataset(folder, manifest.access, clock, manifest.fingerprint, stays, manifest)


def _check_counts(folder: Path, manifest: Manifest, stays: tuple[BenchmarkStay, ...]) -> None:
    """Without digests: the files must be of the same stays, and hold what the manifest counts."""
    check_count(folder / STAYS, manifest, "stays", len(stays))
    names = {stay.name for stay in stays}
    for name in (OUTCOMES, EVENTS):
        with reading_parquet(path := folder / name):
            table = pq.ParquetFile(path).read(["stay_id", "icu_event_index"])
            found = set(table["stay_id"].unique().to_pylist())
            if not found <= names or (name == OUTCOMES and found != names):
                raise DamagedError(path, f"is of other stays than {folder / STAYS}", RESTORE)
            if name == EVENTS:  # only the events inside windows are numbered, and counted
                numbered = len(table) - table["icu_event_index"].null_count
                check_count(path, manifest, "events", numbered)
