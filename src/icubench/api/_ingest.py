"""`icubench ingest`."""

from typing import TYPE_CHECKING

from icubench.api._arguments import StrPath, as_path, command
from icubench.core.garbage_collection import rare_garbage_collection
from icubench.core.result import Cell, Result, Table

if TYPE_CHECKING:
    from icubench.core.manifest import Manifest


@command
def ingest(
    source: StrPath,
    /,
    *,
    out: StrPath,
    subjects: StrPath | None = None,
    dictionary: StrPath | None = None,
    mapping: StrPath | None = None,
    memory: str = "3GB",
    threads: int | None = None,
) -> Result:
    """Read raw ICU records into a store, which both benchmarks are built from.

    Args:
        source: The folder or zip file of MIMIC-IV 2.2 or 3.1 (csv.gz, csv or Parquet, with any of
            its modules), of MIMIC-IV as a MEDS dataset, or of your own stays and events tables.
        out: The folder for the store. Repeating an interrupted command resumes it.
        subjects: A file that lists the subject_id of each patient to keep.
        dictionary: Names for a MEDS dataset's item ids: the folder of MIMIC-IV or its open demo, or
            one table with itemid, label and category.
        mapping: For your own tables, the file that maps their names and units to concepts.
        memory: The memory to plan for, at least 1GB.
        threads: The most worker threads to use. By default, one for each core.
    """
    with rare_garbage_collection():  # loading libraries makes many lasting objects
        from icubench.records.ingest.pipeline import write_store
        from icubench.records.ingest.readers import open_source
        from icubench.records.ingest.resources import plan_resources
        from icubench.records.ingest.subjects import read_subjects

    resources = plan_resources(memory, threads)
    listed = None if subjects is None else read_subjects(as_path(subjects))
    records = open_source(
        as_path(source),
        dictionary=None if dictionary is None else as_path(dictionary),
        mapping=None if mapping is None else as_path(mapping),
    )
    manifest = write_store(records, as_path(out), resources, listed)
    return _result(manifest, str(as_path(out)))


def _result(manifest: "Manifest", store: str) -> Result:
    from icubench.records.ingest.own import split_unmapped

    details = dict(manifest.details)
    notes = details.pop("notes")
    rows: list[list[Cell]] = []
    unmapped: dict[str, int] = {}
    for table, fates in details["rows"].items():
        fates["dropped"], names = split_unmapped(fates["dropped"])
        unmapped |= names
        reasons = "; ".join(f"{why}: {count:,}" for why, count in fates["dropped"].items())
        rows.append([table, fates["read"], fates["kept"], fates["read"] - fates["kept"], reasons])
    tables = [Table("Rows", ["table", "read", "kept", "dropped", "why"], rows)]
    if unmapped:
        tables.append(Table("Unmapped, so left out", ["name [unit]", "rows"], [*unmapped.items()]))
    return Result(
        data={"store": store, "access": manifest.access.value, **details, "unmapped": unmapped},
        text=(
            f"{store} holds {details['events']:,} events of {details['patients']:,} patients "
            f"with {details['stays']:,} ICU stays. Data access: {manifest.access.value}."
        ),
        tables=tables,
        notes=[*notes, *manifest.access.notices],
    )
