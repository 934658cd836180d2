"""Computing the features: SQL summarises a batch of stays, and Python scores each of them."""

import os
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cache, partial
from importlib.resources import files
from math import nan
from operator import attrgetter, itemgetter
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa

from icubench.core.progress import progress
from icubench.records.concepts import Concept, concepts
from icubench.records.drugs import drugs_in
from icubench.records.events import Clock
from icubench.records.first_day.conventions import Conventions
from icubench.records.first_day.features import (
    BEYOND_LIMIT,
    ID_COLUMNS,
    SUMMARIES,
    XRAY_FINDINGS,
    Feature,
    catalogue,
    xray_feature,
)
from icubench.records.first_day.medications import medications, medications_in
from icubench.records.first_day.scores import add_scores

if TYPE_CHECKING:
    from duckdb import DuckDBPyConnection

    from icubench.records.store import Stay, Store

_STAYS_A_BATCH = 750  # memory follows this, not the size of the store
_BATCHES_AT_ONCE = 2  # so that Python scores one while DuckDB summarises the other
_THREADS_A_BATCH = max(1, (os.cpu_count() or 1) // _BATCHES_AT_ONCE)

# Each of these queries makes the table of its name, and may read the tables before it.
_TABLES = (
    "cohort", "known", "recorded", "ventilation", "gases", "gcs_assessments", "body", "patient",
)  # fmt: skip
# Each of these queries gives `stay_id` and some of that stay's values.
_VALUES = (
    "history", "bedside", "urine", "gcs", "support", "vasoactive", "treatments", "oxygenation",
    "kidney_injury", "infection",
)  # fmt: skip
_DRUG_CLASSES = {"antibiotic", "vasopressor", "sedative", "opioid", "paralytic", "blood product"}


def first_day_features(
    store: "Store",
    *,
    clock: Clock = "available",
    admission_codes: bool = False,
    look_back_hours: float = 6,
    stay_ids: Collection[int] | None = None,
) -> pa.Table:
    """One row a stay, by patient and stay id: `ID_COLUMNS`, then the catalogue. Gaps are null."""
    conventions = Conventions(clock, admission_codes, look_back_hours)
    return pa.Table.from_batches(first_day_batches(store, conventions, stay_ids), schema())


def first_day_batches(
    store: "Store", conventions: Conventions, stay_ids: Collection[int] | None = None
) -> Iterator[pa.RecordBatch]:
    """The rows of `first_day_features`, a batch at a time."""
    batches = _in_batches(store, stay_ids)
    pool = ThreadPoolExecutor(_BATCHES_AT_ONCE)
    try:
        with progress("First-day features", sum(map(len, batches))) as advance:
            for rows in pool.map(partial(_compute, store, conventions), batches):
                yield rows
                advance(len(rows))
    finally:
        pool.shutdown(cancel_futures=True)


def _in_batches(store: "Store", stay_ids: Collection[int] | None) -> list[list["Stay"]]:
    wanted = None if stay_ids is None else set(stay_ids)
    stays = [stay for stay in store.stays if wanted is None or stay.stay_id in wanted]
    stays.sort(key=attrgetter("subject_id"))  # as the store is, so that a batch reads little of it
    return [stays[start : start + _STAYS_A_BATCH] for start in range(0, len(stays), _STAYS_A_BATCH)]


def _compute(store: "Store", conventions: Conventions, stays: list["Stay"]) -> pa.RecordBatch:
    with store.connect(subjects=[stay.subject_id for stay in stays]) as db:
        db.execute(f"SET threads = {_THREADS_A_BATCH}")
        _set(
            db,
            **asdict(conventions),
            as_mimic_code=conventions.as_mimic_code,
            beyond_limit=BEYOND_LIMIT,
            stay_ids=[stay.stay_id for stay in stays],
            hospital_kinds=[store.recorded_kinds.get(stay.hospital) for stay in stays],
            has_dates=store.has_dates,
            first_patient=stays[0].subject_id,
            last_patient=stays[-1].subject_id,
        )
        _define_lookups(db)
        days = _summarise(db)
    return _as_batch([add_scores(days[stay.stay_id]) for stay in stays])


def schema() -> pa.Schema:
    """The table's columns. Each carries its label, type, unit and group as metadata."""
    ids = [pa.field(name, pa.int64()) for name in ID_COLUMNS]
    return pa.schema([*ids, *map(_field, catalogue())])


def _field(feature: Feature) -> pa.Field:
    facts = {key: getattr(feature, key) or "" for key in ("label", "type", "unit", "group")}
    return pa.field(feature.name, pa.string() if feature.is_text else pa.float64(), metadata=facts)


def _set(db: "DuckDBPyConnection", **variables: object) -> None:
    for name, value in variables.items():
        db.execute(f"SET VARIABLE {name} = ?", [value])


def _sql(name: str) -> str:
    return (files(__package__) / "sql" / f"{name}.sql").read_text(encoding="utf-8")


def _define_lookups(db: "DuckDBPyConnection") -> None:
    """Make `concept_groups`, `named_drugs` and `code_roles`, from our clinical tables."""
    names = db.sql(_sql("drug_names")).fetchall()
    table = concepts().values()
    signs = [(str(item.itemid), concept.name) for concept in table for item in concept.signs]
    _set(
        db,
        drugs=[row for (name,) in names for row in _drug_rows(name)],
        medications=[medication.feature for medication in medications()],
        signs=[{"itemid": itemid, "sign_of": name} for itemid, name in signs],
        xray_findings=[{"finding": name, "feature": xray_feature(name)} for name in XRAY_FINDINGS],
        concepts=list(map(_concept_row, table)),
    )
    db.execute(_sql("lookups"))


def _drug_rows(name: str) -> Iterator[dict[str, str]]:
    for drug in drugs_in(name):
        for drug_class in drug.classes & _DRUG_CLASSES:
            yield {"description": name, "drug": drug.name, "drug_class": drug_class}
    for feature in medications_in(name):
        yield {"description": name, "drug": name, "drug_class": feature}


def _concept_row(concept: Concept) -> dict[str, object]:
    low, high = concept.bounds or (nan, nan)
    converted = any(item.convert for item in concept.items)
    return {
        "concept": concept.name,
        "concept_group": concept.group,
        "concept_unit": concept.unit,
        "reads_limits": concept.bounds is not None and not converted,
        "low": float(low),
        "high": float(high),
    }


def _summarise(db: "DuckDBPyConnection") -> Mapping[int, dict[str, Any]]:
    """Every feature that is no score, and every input of the scores. What is absent is NaN."""
    for name in _TABLES:
        db.execute(f"CREATE TEMP TABLE {name} AS {_sql(name)}")
    gaps = {feature.name: nan for feature in catalogue() if not feature.is_text}
    days: dict[int, dict[str, Any]] = defaultdict(lambda: defaultdict(lambda: nan, gaps))
    for query in ("FROM patient", *map(_sql, _VALUES)):
        for row in db.sql(query).to_arrow_table().to_pylist():
            days[row["stay_id"]].update(item for item in row.items() if item[1] is not None)
    for stay_id, measure, *values in db.sql(_sql("summaries")).fetchall():
        days[stay_id].update(zip(_summary_names(measure), values, strict=True))
    for name in ("medications", "chest_xray"):
        for stay_id, feature, value in db.sql(_sql(name)).fetchall():
            days[stay_id][feature] = value
    return days


@cache
def _summary_names(measure: str) -> tuple[str, ...]:
    return tuple(f"{measure}_{summary}" for summary in (*SUMMARIES, "icu_min", "icu_max"))


def _as_batch(days: list[dict[str, Any]]) -> pa.RecordBatch:
    columns = schema()
    numeric = [field.name for field in columns if field.type == pa.float64()]
    matrix = np.array([*map(itemgetter(*numeric), days)], dtype=float).T
    arrays = {
        name: pa.array(values, mask=np.isnan(values))
        for name, values in zip(numeric, matrix, strict=True)
    }
    others = {name: [day.get(name) for day in days] for name in columns.names if name not in arrays}
    return pa.record_batch(arrays | others, schema=columns)
