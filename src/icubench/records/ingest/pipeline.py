"""Writing a store from any source, in two passes that resume where they were interrupted."""

import json
import math
import shutil
from collections.abc import Collection, Sequence
from dataclasses import replace
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from icubench.core.errors import InputError
from icubench.core.files import digest, replacing, write_text
from icubench.core.manifest import Manifest, Plan
from icubench.core.progress import progress
from icubench.core.stage import build_stage
from icubench.records.ingest.resources import Resources, check_disk_space
from icubench.records.ingest.shards import write_shard
from icubench.records.ingest.source import READ, Source, Tally, connect, read_sql
from icubench.records.ingest.spill import PATIENTS_PER_SHARD, Spill, spill
from icubench.records.ingest.workers import in_order
from icubench.records.store import EVENT_SCHEMA, STAY_SCHEMA, shard_path

LONGEST_STAY_DAYS = 1000


def write_store(
    source: Source, out: Path, resources: Resources, subjects: Collection[int] | None = None
) -> Manifest:
    """Store the source's ICU patients, or only `subjects`."""
    chosen = _choose_stays(source, subjects)
    plan = Plan(
        kind="store",
        access=source.access,
        input_fingerprint=source.fingerprint,
        settings={"subjects": None if subjects is None else digest(sorted(subjects))[:12]},
    )
    write = partial(_write, chosen, resources, len(chosen.stays) / len(source.stays))
    return build_stage(out, plan, write, resumable=True)


def _choose_stays(source: Source, subjects: Collection[int] | None) -> Source:
    stays = source.stays.select(STAY_SCHEMA.names).cast(STAY_SCHEMA).sort_by("stay_id")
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
    _, patients = np.unique(stays["subject_id"].to_numpy(), return_inverse=True)
    stays = stays.append_column("shard", [patients // PATIENTS_PER_SHARD])
    return replace(source, stays=stays, notes=notes)


def _write(source: Source, resources: Resources, share: float, work: Path) -> dict[str, Any]:
    scratch = work / "scratch"
    for folder in (scratch, work / "data", work / "metadata"):
        folder.mkdir(exist_ok=True)
    check_disk_space(work, source.feeds, share)
    subjects = np.unique(source.stays["subject_id"].to_numpy())
    with progress("Reading tables", sum(feed.size for feed in source.feeds)) as advance:
        spills = [
            spill(feed, subjects, scratch, resources.workers, advance) for feed in source.feeds
        ]

    tally = Tally()
    outsider = "patient has no ICU stay" if share == 1 else "patient is not on the list"
    for table in spills:
        tally[table.feed.name, READ] = table.index.rows_read
        tally[table.feed.name, outsider] = table.index.rows_read - table.index.rows_kept
    shards = range(math.ceil(len(subjects) / PATIENTS_PER_SHARD))
    finish = partial(_finish_shard, source, spills, resources, work)
    with progress("Sorting events", len(shards)) as advance:
        for dropped in in_order(finish, shards, resources.workers):
            tally.update(dropped)
            advance(1)

    _write_metadata(source, work)
    shutil.rmtree(scratch)
    return {
        "source": source.name,
        "patients": len(subjects),
        "stays": len(source.stays),
        "events": sum(pq.read_metadata(shard_path(work, shard)).num_rows for shard in shards),
        "tables": {feed.name: _fates(tally, feed.name) for feed in source.feeds},
        "notes": list(source.notes),
    }


def _finish_shard(
    source: Source, spills: Sequence[Spill], resources: Resources, work: Path, shard: int
) -> Tally:
    receipt = work / "scratch" / f"{shard}.tally"
    if not receipt.exists():
        rows = {table.feed.name: table.rows_of(shard) for table in spills}
        stays = source.stays.filter(pc.field("shard") == shard).drop_columns("shard")
        with (
            connect({**source.lookups, "stays": stays}) as db,
            replacing(shard_path(work, shard)) as target,
        ):
            tally, codes = write_shard(db, source, rows, target)
        with replacing(receipt.with_suffix(".codes")) as target:
            pq.write_table(codes, target)
        write_text(receipt, json.dumps(list(tally.items())))
    return Tally({tuple(key): count for key, count in json.loads(receipt.read_text())})


def _fates(tally: Tally, table: str) -> dict[str, Any]:
    dropped = {why: rows for (name, why), rows in sorted((+tally).items()) if name == table}
    read = dropped.pop(READ, 0)
    return {"read": read, "kept": read - sum(dropped.values()), "dropped": dropped}


def _write_metadata(source: Source, work: Path) -> None:
    folder = work / "metadata"
    used = pa.concat_tables(map(pq.read_table, sorted((work / "scratch").glob("*.codes"))))
    known = used.slice(0, 0) if source.codes is None else source.codes
    with connect({"used": used, "known": known}) as db:
        codes = db.sql(read_sql(__package__, "codes")).to_arrow_table()
    codes = codes.append_column("parent_codes", pa.nulls(len(codes), pa.list_(pa.string())))
    pq.write_table(codes, folder / "codes.parquet")
    pq.write_table(source.stays, folder / "stays.parquet")
    dataset = {
        "dataset_name": source.name,
        "etl_name": "icubench",
        "etl_version": version("icubench"),
        "meds_version": version("meds"),
        "raw_source_id_columns": [name for name in EVENT_SCHEMA.names[1:] if name.endswith("_id")],
        "code_modifier_columns": ["unit", "specimen_type"],
        "other_extension_columns": ["available_time", "concept"],
    }
    write_text(folder / "dataset.json", json.dumps(dataset, indent=2) + "\n")
