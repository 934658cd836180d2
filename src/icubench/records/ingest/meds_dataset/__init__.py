"""MIMIC-IV as a MEDS dataset, made by MIMIC_IV_MEDS or by meds_etl.

Its rows are rebuilt into MIMIC-IV's tables and given to the raw reader's own queries, so that both
readers follow the same rules.
"""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePath
from typing import NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from icubench.core.errors import InputError
from icubench.core.files import digest
from icubench.core.manifest import Access
from icubench.core.progress import progress
from icubench.core.tables.layout import layout_of
from icubench.core.tables.reading import read_chunks
from icubench.core.user_files import UserFile
from icubench.records.ingest.files import files_in, fingerprint
from icubench.records.ingest.lookups import concept_lookup, query_over, with_partial_fluids
from icubench.records.ingest.meds_dataset.feeds import blank_tables, event_feeds, meds_sql
from icubench.records.ingest.meds_dataset.names import dictionaries
from icubench.records.ingest.mimic import COHORT, mimic_source, table_sql
from icubench.records.ingest.mimic.tables import RECORDS
from icubench.records.ingest.source import Source, conform, connect, feed_of

_COHORT_COLUMNS = layout_of(
    "subject_id hadm_id? icustay_id? visit_id?",
    times="time end?",
    texts="code insurance? language? marital_status? race?",
)
_COHORT_CODES = (
    r"^(MEDS_|HOSPITAL_|ICU_|(GENDER|INSURANCE|LANGUAGE|MARITAL_STATUS|RACE)//"
    r"|MIMIC_IV_(Gender|Admission|Discharge|Insurance|Language|Marital|Race|Transfer))"
)

_LACKS_RESULT_TIMES = (
    "This MEDS dataset has no result or charting times: lab results count as known 2 to 24 hours "
    "after the draw, bedside values at once, and orders from their start."
)
_LACKS_CHARTING_TIMES = (
    "This MEDS dataset has no charting times: bedside values count as known at once, and orders "
    "from their start."
)
_MIMIC_IV_MEDS_LACKS = (
    "It also has no cultures, lab comments, doses on the medication chart or order of diagnoses."
)
_MEDS_ETL_LACKS = (
    "This meds_etl dataset dates observations and lab results only by when they were stored, so "
    "the two clocks agree on them. It has no ICU stays: ours are made from ward transfers and "
    "numbered from 1. It has no amounts of inputs or times of death, and has lost the lab values "
    "that MIMIC-IV masks, which include critical ones. Its cultures and drugs named only by NDC "
    "are not read."
)
_NO_DICTIONARY = (
    "Without --dictionary, items that neither icubench nor the dataset names are dropped as "
    "unknown. Give it the folder of MIMIC-IV or of its open demo (icubench fetch open-demo)."
)


class MedsFiles(NamedTuple):
    shards: Sequence[UserFile]
    codes: UserFile | None


def find_meds(path: Path) -> MedsFiles | None:
    """The Parquet files under a `data/` that lies beside a `metadata/`.

    None if there are also raw tables, which know more than their MEDS copy.
    """
    files = {PurePath(str(file)): file for file in files_in(path)}
    parents = {name.parent.parent for name in files if name.parent.name.lower() == "metadata"}
    parquet = sorted(name for name in files if name.suffix == ".parquet" and name.name[0] != ".")
    roots = {root for root in parents if any(root / "data" in name.parents for name in parquet)}
    outermost = sorted(root for root in roots if roots.isdisjoint(root.parents))
    if not outermost or any(_is_raw_table(name, outermost) for name in files):
        return None
    root, *others = outermost
    if others:
        raise InputError(f"{root} and {others[0]} are both MEDS datasets. Give one of them.")
    shards = [files[name] for name in parquet if root / "data" in name.parents]
    return MedsFiles(shards, files.get(root / "metadata" / "codes.parquet"))


def _is_raw_table(name: PurePath, roots: Sequence[PurePath]) -> bool:
    """A converter's stage folders, beside its `data/`, hold Parquet files under MIMIC's names."""
    if not any(part.lower().partition(".")[0] == "icustays" for part in name.parts[-2:]):
        return False
    inside = [name.relative_to(root) for root in roots if root in name.parents]
    is_staged = any(place.parts[0].lower() not in ("icu", name.name.lower()) for place in inside)
    return not is_staged or ".csv" in name.suffixes


def open_meds(path: Path, files: MedsFiles, dictionary: Path | None) -> Source:
    shards = files.shards
    rows, codes = _scan(shards)
    from_meds_etl = any(code.startswith("MIMIC_IV_") for code in codes)
    if not from_meds_etl and not rows["icustay_id"].drop_null():
        raise InputError(
            f"{path} is a MEDS dataset without ICU_ADMISSION events that have an icustay_id. Only "
            "MIMIC-IV as written by MIMIC_IV_MEDS or meds_etl is read directly: give other records "
            "as a stays table and an events table, with --mapping."
        )
    cohort = _cohort_tables(rows, meds_sql("meds_etl_cohort") if from_meds_etl else "FROM data")
    names = dictionaries(files.codes, dictionary)
    queries = {name: table_sql(name) for name in cohort}
    if from_meds_etl:  # its boluses and transfusions have no amounts
        queries["admissions"] = with_partial_fluids(queries["admissions"])
    feeds = [feed_of(name, table, queries[name]) for name, table in cohort.items()]
    feeds += event_feeds(shards, meds_sql("meds_etl_events") if from_meds_etl else "FROM data")
    content = fingerprint({str(number): shard for number, shard in enumerate(shards)})
    source = mimic_source(
        {**cohort, **names},
        feeds,
        name="MIMIC-IV (MEDS)",
        access=Access.RESTRICTED,
        fingerprint=digest([content, *(table.to_pydict() for table in names.values())]),
    )
    notes = [_lacks(codes, from_meds_etl), *([] if dictionary else [_NO_DICTIONARY])]
    return replace(
        source,
        lookups={**source.lookups, **blank_tables(), "concepts": concept_lookup()},
        notes=[*source.notes, *notes],
    )


def _scan(shards: Sequence[UserFile]) -> tuple[pa.Table, set[str]]:
    """The rows about patients, admissions and stays, and all codes in use."""
    found, codes = [_COHORT_COLUMNS.schema.empty_table()], set()
    with progress("Finding stays", sum(shard.size for shard in shards)) as advance:
        for chunk in (c for shard in shards for c in read_chunks(shard, _COHORT_COLUMNS)):
            rows = chunk.load()
            codes.update(pc.unique(rows["code"]).drop_null().to_pylist())
            found.append(rows.filter(pc.match_substring_regex(rows["code"], _COHORT_CODES)))
            advance(chunk.size)
    return pa.concat_tables(found), codes


def _lacks(codes: set[str], from_meds_etl: bool) -> str:
    if from_meds_etl:
        return _MEDS_ETL_LACKS
    has_results = any(code.startswith("LAB//RESULT//") for code in codes)
    return f"{_LACKS_CHARTING_TIMES if has_results else _LACKS_RESULT_TIMES} {_MIMIC_IV_MEDS_LACKS}"


def _cohort_tables(rows: pa.Table, spelled: str) -> Mapping[str, pa.Table]:
    with connect({"data": rows}) as db:
        db.sql(query_over(meds_sql("parts"), spelled=spelled)).create("parts")
        return {
            name: conform(db.sql(meds_sql(name)).to_arrow_table(), RECORDS[name].schema)
            for name in COHORT
        }
