"""Choosing the reader for what a folder holds."""

from pathlib import Path

from icubench.core.errors import InputError
from icubench.records.ingest.clif import is_clif, open_clif
from icubench.records.ingest.eicu import is_eicu, open_eicu
from icubench.records.ingest.files import find_tables
from icubench.records.ingest.meds_dataset import find_meds, open_meds
from icubench.records.ingest.mimic import open_mimic
from icubench.records.ingest.modules import with_modules
from icubench.records.ingest.own import is_workbook, open_own_tables
from icubench.records.ingest.source import Source


def open_source(path: Path, *, dictionary: Path | None, mapping: Path | None) -> Source:
    if (path / "manifest.json").is_file() and (path / "metadata" / "stays.parquet").is_file():
        raise InputError(f"{path} is already a store. Build a benchmark from it.")
    if mapping and not dictionary:
        return open_own_tables(path, mapping)
    if not mapping and (meds := find_meds(path)):
        return open_meds(path, meds, dictionary)
    if dictionary:
        raise InputError(
            "--dictionary is only for a MEDS dataset (data/ and metadata/), without --mapping. "
            f"Leave it out, or check that {path} is that dataset's own folder."
        )
    is_raw = find_tables(path, ["icustays"])
    if not is_raw and is_eicu(path):
        return open_eicu(path)
    if not is_raw and is_clif(path):
        return open_clif(path)
    if not is_raw and (is_workbook(path) or find_tables(path, ["events"])):
        raise InputError(f"{path} looks like your own tables. Say what they mean with --mapping.")
    return with_modules(open_mimic(path), path)
