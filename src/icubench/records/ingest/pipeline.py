"""Writing a store from any source, in two passes that resume where they were interrupted."""

import shutil
from collections.abc import Collection
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.manifest import Manifest, Plan
from icubench.core.progress import progress
from icubench.core.stage import build_stage
from icubench.records.ingest.hospital_feeds import write_hospital_feeds
from icubench.records.ingest.metadata import write_metadata
from icubench.records.ingest.resources import Resources, check_disk_space
from icubench.records.ingest.shards import Shards
from icubench.records.ingest.source import Source, Tally, read_sql
from icubench.records.ingest.spill import PATIENTS_PER_SHARD, Spill, spill_all
from icubench.records.ingest.subjects import Sample
from icubench.records.ingest.workers import in_order
from icubench.records.origin import dataset_of
from icubench.records.store import HOSPITAL, STAY_SCHEMA, shard_path

LONGEST_STAY_DAYS = 1000
_FEW = 0.5  # of the stays; below this share, finding their rows takes less than it saves


def write_store(
    source: Source,
    out: Path,
    resources: Resources,
    subjects: Collection[int] | None = None,
    sample: Sample | None = None,
) -> Manifest:
    """Store the source's ICU patients, or only `subjects`; and of those, perhaps a sample."""
    chosen = _choose_stays(source, subjects, sample)
    plan = Plan(
        kind="store",
        access=source.access,
        input_fingerprint=source.fingerprint,
        settings={
            "subjects": None if subjects is None else digest(sorted(subjects))[:12],
            "rules": _rules(source),
            **({"patients": sample.patients} if sample else {}),
        },
        seed=sample.seed if sample else None,
    )

    def write(work: Path) -> dict[str, Any]:
        details = _write(chosen, resources, len(chosen.stays) / len(source.stays), work)
        return {**details, "dataset": _dataset(source)}

    return build_stage(out, plan, write, resumable=True)


def _dataset(source: Source) -> str:
    """From all of its stays, so that every sample of it has the same."""
    names = ("subject_id", "stay_id", "enter")
    columns = (source.stays[name].cast(STAY_SCHEMA.field(name).type).to_pylist() for name in names)
    return dataset_of(source.name, list(zip(*columns, strict=True)))


def _choose_stays(
    source: Source, subjects: Collection[int] | None, sample: Sample | None
) -> Source:
    has_hospitals = HOSPITAL.name in source.stays.column_names
    schema = STAY_SCHEMA.append(HOSPITAL) if has_hospitals else STAY_SCHEMA
    stays = source.stays.select(schema.names).cast(schema).sort_by("stay_id")
    notes = list(source.notes)
    if not len(stays):
        raise InputError(f"{source.name} has no ICU stay with a start and a later end.")
    ids = stays["stay_id"].to_numpy()
    if len(twice := ids[1:][ids[1:] == ids[:-1]]):
        raise InputError(f"{source.name} has two stays with the id {twice[0]}. Keep one of them.")
    days = pc.days_between(stays["enter"], stays["leave"]).to_numpy()
    if days.max() > LONGEST_STAY_DAYS:
        raise InputError(
            f"Stay {ids[days.argmax()]} lasts {days.max():,} days, and the limit is "
            f"{LONGEST_STAY_DAYS:,}. Correct its dates or remove it."
        )
    if subjects is not None:
        stays = stays.filter(pc.is_in(stays["subject_id"], pa.array(subjects, pa.int64())))
        absent = sorted(set(subjects) - set(stays["subject_id"].to_pylist()))
        if not len(stays):
            raise InputError(
                f"None of the listed patients has an ICU stay in {source.name}. "
                "List subject_id values, not the ids of stays or admissions."
            )
        if absent:
            examples = ", ".join(map(str, absent[:5]))
            notes.append(f"Listed patients without an ICU stay: {len(absent):,} ({examples}).")
    if sample:
        eligible = stays["subject_id"].unique().to_pylist()
        drawn = pa.array(sample.drawn_from(eligible), pa.int64())
        stays = stays.filter(pc.is_in(stays["subject_id"], drawn))
        notes.append(
            f"The store holds {len(drawn):,} of {len(eligible):,} ICU patients, "
            f"drawn with seed {sample.seed}."
        )
    _, patients = np.unique(stays["subject_id"].to_numpy(), return_inverse=True)
    stays = stays.append_column("shard", [patients // PATIENTS_PER_SHARD])
    return replace(source, stays=stays, notes=notes)


def _rules(source: Source) -> str:
    """Changes with the queries and concepts, so that a store never mixes old rules with new."""
    shared = [read_sql(__package__, name) for name in ("macros", "codes")]
    queries = [*shared, *source.views.values(), *(feed.sql for feed in source.feeds)]
    if source.macros:
        queries.append(source.macros)
    lookups = [repr(table.to_pydict()) for table in source.lookups.values()]
    return digest([queries, lookups, PATIENTS_PER_SHARD])[:12]


def _write(source: Source, resources: Resources, share: float, work: Path) -> dict[str, Any]:
    # Only the version of icubench that set rows aside resumes from them.
    scratch, spent = work / "scratch" / version("icubench"), work / "spent"
    shutil.rmtree(spent, ignore_errors=True)
    for folder in (scratch, work / "data", work / "metadata"):
        folder.mkdir(parents=True, exist_ok=True)
    check_disk_space(work, source.feeds, share)
    subjects = np.unique(source.stays["subject_id"].to_numpy())
    with progress("Reading tables", sum(feed.size for feed in source.feeds)) as advance:
        spills = spill_all(
            source.feeds, subjects, scratch, resources.workers, advance, are_few=share < _FEW
        )

    shards = Shards(source, spills, work, scratch, resources.rows_per_worker)
    numbers = range(pc.max(source.stays["shard"]).as_py() + 1)
    tally, codes = Tally(), set[tuple[str | None, ...]]()
    with progress("Sorting events", len(numbers)) as advance:
        for dropped, used in in_order(shards.finish, numbers, resources.workers):
            tally.update(dropped)
            codes.update(map(tuple, used))
            advance(1)

    write_metadata(source, codes, work / "metadata")
    notes = list(source.notes)
    if HOSPITAL.name in source.stays.column_names:
        notes.append(write_hospital_feeds(work))
    shutil.rmtree(scratch.parent.rename(spent))  # half deleted, it must not be resumed
    outsider = "patient has no usable ICU stay" if share == 1 else "patient is not on the list"
    return {
        "source": source.name,
        "patients": len(subjects),
        "stays": len(source.stays),
        "events": sum(pq.read_metadata(shard_path(work, number)).num_rows for number in numbers),
        "shards": len(numbers),
        "rows": {
            table.feed.name: _fates(table, tally, outsider) for table in spills if table.feed.size
        },
        "notes": notes,
        **({} if source.has_dates else {"has_dates": False}),
    }


def _fates(table: Spill, tally: Tally, outsider: str) -> dict[str, Any]:
    read = table.index.rows_read
    dropped = {why: rows for (name, why), rows in tally.items() if name == table.feed.name}
    dropped[outsider] = read - sum(map(table.count, table.index.pieces))
    dropped = {why: rows for why, rows in sorted(dropped.items()) if rows}
    return {"read": read, "kept": read - sum(dropped.values()), "dropped": dropped}
