"""What CLIF's categories mean, from `names.toml`, as lookups for the queries."""

import tomllib
from collections.abc import Mapping
from importlib.resources import files
from typing import Any

import pyarrow as pa

from icubench.core.tables.layout import NUMBER, TEXT
from icubench.records.concepts import concepts
from icubench.records.ingest.lookups import concept_lookup

_NAME_SCHEMA = pa.schema(
    dict.fromkeys(["clif_table", "category", "name", "concept", "unit", "specimen"], TEXT)
    | dict.fromkeys(["low", "high"], NUMBER)
)


def name_lookups() -> dict[str, pa.Table]:
    """`names` has a row for each category. `lab_units` says how a lab's unit reaches its own."""
    tables = tomllib.loads((files(__package__) / "names.toml").read_text(encoding="utf-8"))
    spellings = tables.pop("unit_spellings")
    entries = [
        (table, category, {"concept": entry} if isinstance(entry, str) else entry)
        for table, categories in tables.items()
        for category, entry in categories.items()
    ]
    units = [
        {"category": category, "spelled": unit, "factor": float(factor)}
        for table, category, entry in entries
        if table == "labs"
        for unit, factor in _factors(entry, spellings).items()
    ]
    return {
        "names": pa.Table.from_pylist([_name_row(*entry) for entry in entries], _NAME_SCHEMA),
        "lab_units": pa.Table.from_pylist(units),
        "concepts": concept_lookup(),
    }


def _name_row(table: str, category: str, entry: Mapping[str, Any]) -> dict[str, Any]:
    row: dict[str, Any] = {"clif_table": table, "category": category}
    if concept := concepts().get(entry.get("concept", "")):
        low, high = concept.bounds or (None, None)
        row |= {"name": concept.label, "unit": concept.unit, "low": low, "high": high}
    return row | dict(entry)


def _factors(entry: Mapping[str, Any], spellings: Mapping[str, list[str]]) -> dict[str, float]:
    """By a unit's spelling. A result without a unit is in CLIF's."""
    concept_unit = concepts()[entry["concept"]].unit or ""
    factors = dict.fromkeys([concept_unit.lower(), *spellings.get(concept_unit, [])], 1.0)
    clif_unit, factor = entry.get("written_in", ("", 1))
    return factors | {"": factor, clif_unit: factor}
