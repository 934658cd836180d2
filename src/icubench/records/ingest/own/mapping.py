"""The file that says what a hospital's own names and units mean."""

import difflib
import unicodedata
from collections.abc import Collection
from pathlib import Path

import pyarrow as pa

from icubench.core.errors import InputError
from icubench.core.tables.layout import NUMBER, TEXT
from icubench.core.tables.rows import Row, read_table
from icubench.core.user_files import column_name
from icubench.records.concepts import Concept, concepts
from icubench.records.ingest.own.tables import unread_columns

_KINDS = (
    *("chart", "lab", "output", "note", "study", "culture_result"),
    *("infusion", "bolus", "administration", "prescription", "home_medication", "procedure"),
    *("icd9", "icd10", "end_of_life", "ignore"),
)
_REQUIRED = ("name", "unit", "concept")
_OPTIONAL = ("kind", "factor", "offset", "to_unit", "specimen", "label", "midnight")
_SPECIMENS = ("arterial", "venous", "mixed_venous", "central_venous", "capillary")
_KIND_OF_GROUP = {"output": "output", "vasoactive": "infusion", "support": "procedure"}
_SCHEMA = pa.schema(
    dict.fromkeys(["key", "concept", "meaning", "label", "to_unit", "specimen", "midnight"], TEXT)
    | dict.fromkeys(["factor", "shift", "low", "high"], NUMBER)
)


def read_mapping(path: Path) -> tuple[pa.Table, list[str]]:
    """A row for each name and unit, and notes. A number is stored as `value * factor + shift`."""
    rows = read_table(path, _REQUIRED)
    entries: dict[str, dict[str, object]] = {}
    for row in rows:
        key = match_key(row.text("name"), row.optional("unit"))
        entry = {"key": key, **_entry(row)}
        if entries.setdefault(key, entry) != entry:
            raise row.error(f"'{row.cells['name']}' is mapped twice in this unit. Keep one row.")
    if not entries:
        raise InputError(f"{path} maps nothing. Add a row for each name and unit in the events.")
    notes = unread_columns("mapping", rows[0].cells, _REQUIRED + _OPTIONAL)
    return pa.Table.from_pylist(list(entries.values()), _SCHEMA), notes


def match_key(*words: str) -> str:
    """The same for spellings that look alike: in case, in spacing, or as µ and μ or ℃ and °C do."""
    plain = (unicodedata.normalize("NFKC", word).casefold() for word in words)
    return "\t".join(" ".join(word.split()) for word in plain)


def _entry(row: Row) -> dict[str, object]:
    concept = concepts().get(_choice(row, "concept", concepts()))
    kind = _choice(row, "kind", _KINDS) or (concept and _usual_kind(concept))
    if not kind:
        raise row.error(f"it has no concept and no kind. The kinds are: {', '.join(_KINDS)}.")
    unit, factor = row.optional("unit"), row.optional("factor")
    to_unit = (concept and concept.unit) or row.optional("to_unit") or unit
    if match_key(row.optional("to_unit") or to_unit) != match_key(to_unit):
        raise row.error(f"its concept is always stored in '{to_unit}'. Leave 'to_unit' empty.")
    if match_key(to_unit) != match_key(unit) and not factor:
        raise row.error(
            f"'{row.cells['name']}' is in '{unit}' and is stored in '{to_unit}'. "
            "Fill in 'factor', with 1 if they are the same."
        )
    low, high = (concept and concept.bounds) or (None, None)
    return {
        "concept": concept and concept.name,
        "meaning": kind,
        "label": row.optional("label") or (concept.label if concept else row.cells["name"]),
        "to_unit": to_unit or None,
        "specimen": _choice(row, "specimen", _SPECIMENS).replace("_", " ") or None,
        "midnight": _choice(row, "midnight", ("time", "date")) or None,
        "factor": row.number("factor") if factor else 1,
        "shift": row.number("offset") if row.optional("offset") else 0,
        "low": low,
        "high": high,
    }


def _choice(row: Row, column: str, choices: Collection[str]) -> str:
    """The cell, which is empty or one of `choices`."""
    word = column_name(row.optional(column))
    if word and word not in choices:
        nearest = " or ".join(difflib.get_close_matches(word, choices, n=3, cutoff=0))
        raise row.error(f"there is no {column} '{row.cells[column]}'. Did you mean {nearest}?")
    return word


def _usual_kind(concept: Concept) -> str:
    return _KIND_OF_GROUP.get(concept.group, "lab" if concept.items[0].is_lab else "chart")
