"""The store's `metadata/` folder."""

import json
from collections.abc import Collection
from importlib.metadata import version
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from icubench.core.files import write_text
from icubench.records.ingest.source import CODE_SCHEMA, Source, connect, read_sql
from icubench.records.splits import split_of
from icubench.records.store import EVENT_SCHEMA

_MEDS_VERSION = "0.4.1"  # the tests check a store against this release's schemas
_MEDS_SPLITS = {"test": "held_out", "dev": "tuning"}


def write_metadata(source: Source, used: Collection[tuple[str | None, ...]], folder: Path) -> None:
    """`used` holds the stored events' codes, as rows of `CODE_SCHEMA`."""
    pq.write_table(_describe_codes(source, used), folder / "codes.parquet")
    pq.write_table(source.stays, folder / "stays.parquet")
    subjects = sorted(set(source.stays["subject_id"].to_pylist()))
    splits = {"subject_id": subjects, "split": [_MEDS_SPLITS[split_of(s)] for s in subjects]}
    pq.write_table(pa.table(splits), folder / "subject_splits.parquet")
    dataset = {
        "dataset_name": source.name,
        "etl_name": "icubench",
        "etl_version": version("icubench"),
        "meds_version": _MEDS_VERSION,
        "raw_source_id_columns": [name for name in EVENT_SCHEMA.names[1:] if name.endswith("_id")],
        "code_modifier_columns": ["unit", "specimen_type"],
        "other_extension_columns": ["available_time", "concept"],
    }
    write_text(folder / "dataset.json", json.dumps(dataset, indent=2) + "\n")


def _describe_codes(source: Source, used: Collection[tuple[str | None, ...]]) -> pa.Table:
    rows = [dict(zip(CODE_SCHEMA.names, row, strict=True)) for row in used]
    known = CODE_SCHEMA.empty_table() if source.codes is None else source.codes
    with connect({"used": pa.Table.from_pylist(rows, CODE_SCHEMA), "known": known}) as db:
        codes = db.sql(read_sql(__package__, "codes")).to_arrow_table()
    return codes.append_column("parent_codes", pa.nulls(len(codes), pa.list_(pa.string())))
