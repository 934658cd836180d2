"""Where a benchmark's patients come from, so that results on the same ones are never pooled.

An origin is the name of a dataset that anyone may hold, or a digest of a whole source. None is made
from a few patients, so none can show that someone is among them.
"""

from collections.abc import Collection, Iterable
from datetime import datetime
from typing import TYPE_CHECKING

from icubench.core.files import digest
from icubench.core.manifest import Access, Manifest

if TYPE_CHECKING:  # it loads DuckDB, which a run does without
    from icubench.records.store import Store

MIMIC, EICU = "MIMIC-IV", "eICU"
PUBLISHED_DATASETS = (MIMIC, EICU)

StayKey = tuple[int, int, datetime]
"""A stay's `subject_id`, `stay_id` and time of entry."""

# MIMIC-IV's subject ids and stay ids, which its demo, its MEDS and its CLIF forms keep.
_MIMIC_IDS = (range(10_000_000, 20_000_000), range(30_000_000, 40_000_000))
_FIRST_MIMIC_YEAR = 2100  # its dates are shifted


def dataset_of(source_name: str, stays: Collection[StayKey]) -> str:
    """The same for any part of a published dataset, and for any packing of other records."""
    if source_name.startswith(EICU):
        return EICU
    subjects, stay_ids, entries = zip(*stays, strict=True)
    is_shifted = min(entries).year >= _FIRST_MIMIC_YEAR
    if is_shifted and (are_mimic_ids(subjects) or are_mimic_ids(stay_ids)):
        return MIMIC
    minutes = (entered.isoformat(timespec="minutes") for entered in entries)
    return digest(sorted(zip(subjects, stay_ids, minutes, strict=True)))


def are_mimic_ids(ids: Collection[int | str]) -> bool:
    numbers = [number for number in ids if isinstance(number, int)]
    is_numbered = bool(numbers) and len(numbers) == len(ids)
    return is_numbered and any(min(numbers) in span and max(numbers) in span for span in _MIMIC_IDS)


def store_origins(store: "Store") -> list[str]:
    """A store of 0.1.0 recorded no dataset, so the stays that it kept stand for its source's."""
    details = store.manifest.details
    dataset = details.get("dataset") or dataset_of(
        details["source"], [(stay.subject_id, stay.stay_id, stay.enter) for stay in store.stays]
    )
    return [dataset, store.manifest.input_fingerprint]


def benchmark_origins(manifest: Manifest | None, ids: Iterable[int | str]) -> list[str]:
    """`ids`, of its patients or stays, tell for a benchmark of 0.1.0 or of RealICU's authors."""
    if manifest and "origins" in manifest.details:
        return list(manifest.details["origins"])
    if manifest is None or manifest.access is Access.OPEN or are_mimic_ids(set(ids)):
        return [MIMIC]
    return [manifest.input_fingerprint]
